//! Finding a value's column by its usual names or through the mapping.

use crate::header::{Header, squash};
use crate::input::{Input, quoted};
use crate::measure::{Measure, unknown_unit};
use crate::table::Cell;
use crate::units::{Quantity, Scale};

/// Something that a table can hold.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    /// Its name in a mapping.
    pub name: &'static str,
    /// Its usual headers, squashed and separated by spaces, the most telling first.
    pub headers: &'static str,
}

pub(crate) const fn role(name: &'static str, headers: &'static str) -> Role {
    Role { name, headers }
}

pub(crate) const REVISION: Role = role("revision", "revision rev");
pub(crate) const DEPTH: Role = role("depth_cm", "depth sensordepth probedepth soildepth");

/// What loggers add to a name to say how a value was sampled.
const SAMPLING: [&str; 4] = ["avg", "average", "mean", "smp"];

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Column(usize),
    Constant(Cell),
}

impl Source {
    pub fn constant(text: String) -> Source {
        Source::Constant(Cell { typed: text.parse::<f64>().is_ok(), text })
    }

    pub fn cell<'a>(&'a self, row: &'a [Cell]) -> &'a Cell {
        static BLANK: Cell = Cell { text: String::new(), typed: false };
        match self {
            Source::Column(index) => row.get(*index).unwrap_or(&BLANK),
            Source::Constant(cell) => cell,
        }
    }
}

/// The text of a name, such as a node's, or `None` where there is none.
pub(crate) fn name<'a>(
    source: Option<&'a Source>,
    row: &'a [Cell],
    input: Input,
) -> Result<Option<&'a str>, String> {
    let Some(text) = source.map(|source| source.cell(row).text.as_str()) else { return Ok(None) };
    if text.contains('\u{fffd}') {
        let problem = format!("{} is not UTF-8 text", quoted(text));
        return Err(input.advise(&problem, "encoding = \"windows-1252\""));
    }
    Ok((!crate::number::is_missing(text, input)).then_some(text))
}

/// What a header says beyond its name, as `vwc_5cm (%)` does.
#[derive(Default)]
struct Details {
    depth_cm: Option<f64>,
    scale: Option<Scale>,
    /// Something in brackets that is neither.
    unknown: Option<String>,
}

impl Details {
    /// Takes in a squashed depth and unit, if that is all that the text is.
    fn take(&mut self, text: &str, quantity: Quantity) -> bool {
        let text = SAMPLING.iter().fold(text, |text, word| {
            text.strip_prefix(word).or(text.strip_suffix(word)).unwrap_or(text)
        });
        if text.is_empty() {
            return true;
        }
        if let Some(scale) = quantity.scale(text) {
            self.scale = Some(scale);
            return true;
        }
        let text = text.strip_prefix("at").unwrap_or(text);
        let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let (Ok(depth), Quantity::Moisture | Quantity::Temperature) =
            (text[..text.len() - unit.len()].parse(), quantity)
        else {
            return false;
        };
        (1..=unit.len().min(6)).rev().filter_map(|end| unit.split_at_checked(end)).any(
            |(length, rest)| {
                let scale = Quantity::Length.scale(length).filter(|_| self.take(rest, quantity));
                self.depth_cm = scale.map(|scale| scale.apply(depth));
                scale.is_some()
            },
        )
    }

    fn with_notes(mut self, header: &Header, quantity: Quantity) -> Details {
        for note in &header.notes {
            if !self.take(&squash(note), quantity) {
                self.unknown = Some(note.clone());
            }
        }
        self
    }
}

impl Role {
    /// The rank of the name that a header starts with, and what the rest of it says.
    fn details(self, header: &Header, quantity: Quantity) -> Option<(usize, Details)> {
        self.headers.split(' ').enumerate().find_map(|(rank, name)| {
            let mut details = Details::default();
            let fits = details.take(header.key.strip_prefix(name)?, quantity);
            fits.then(|| (rank, details.with_notes(header, quantity)))
        })
    }

    pub fn is_measured_by(self, header: &Header, quantity: Quantity) -> bool {
        self.details(header, quantity).is_some()
    }

    pub fn is_named_by(self, header: &Header) -> bool {
        header.rank(self.headers).is_some()
    }
}

/// The headers of a table, and the mapping over them.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub headers: &'a [Header],
    pub input: Input<'a>,
    /// A JSON object may leave out a field that the mapping names.
    pub sparse: bool,
}

impl Columns<'_> {
    /// The column with a header that the mapping names.
    pub fn named(&self, name: &str) -> Result<Option<usize>, String> {
        if self.sparse && self.like(name).is_empty() {
            Ok(None)
        } else {
            self.required(name).map(Some)
        }
    }

    /// The one column with a header.
    pub fn required(&self, name: &str) -> Result<usize, String> {
        match self.like(name)[..] {
            [] => Err(format!("there is no column {}. {}", quoted(name), self.list())),
            [index] => Ok(index),
            _ => Err(format!("several columns are called {}: rename all but one", quoted(name))),
        }
    }

    /// The columns with a header: spelled just so, else in any case, else apart from its brackets.
    fn like(&self, name: &str) -> Vec<usize> {
        let key = squash(name);
        let likeness = |header: &Header| {
            [header.text == name, squash(&header.text) == key, header.key == key]
                .iter()
                .position(|same| *same)
        };
        self.best(self.headers.iter().map(likeness).enumerate())
    }

    fn best(&self, ranks: impl Iterator<Item = (usize, Option<usize>)>) -> Vec<usize> {
        let ranked: Vec<_> = ranks.filter_map(|(index, rank)| Some((rank?, index))).collect();
        let least = ranked.iter().map(|(rank, _)| *rank).min();
        ranked
            .into_iter()
            .filter(|(rank, _)| Some(*rank) == least)
            .map(|(_, index)| index)
            .collect()
    }

    /// A sentence that lists the headers.
    pub fn list(&self) -> String {
        let shown: Vec<_> =
            self.headers.iter().take(40).map(|header| quoted(&header.text)).collect();
        let more = if shown.len() < self.headers.len() { ", …" } else { "" };
        format!("The columns are {}{more}", shown.join(", "))
    }

    /// What the mapping says. Its constant gives way only to a column with the role's very name.
    fn mapped(&self, role: Role) -> Result<Option<Source>, String> {
        if let Some(name) = self.input.mapping.columns.get(role.name) {
            return Ok(self.named(name)?.map(Source::Column));
        }
        let constant = self.input.mapping.constant(role.name);
        let overruled =
            |_: &String| self.headers.iter().any(|header| header.key == squash(role.name));
        Ok(constant.filter(|text| !overruled(text)).map(Source::constant))
    }

    /// The headers that the mapping has not given to something else.
    fn free(&self) -> impl Iterator<Item = (usize, &Header)> {
        let taken = |header: &Header| {
            self.input.mapping.columns.values().any(|name| name.eq_ignore_ascii_case(&header.text))
        };
        self.headers.iter().enumerate().filter(move |(_, header)| !taken(header))
    }

    fn only(&self, role: Role, found: &[usize]) -> Result<Option<usize>, String> {
        let [first, second, ..] = found else { return Ok(found.first().copied()) };
        let [first, second] = [first, second].map(|index| quoted(&self.headers[*index].text));
        let problem = format!("the columns {first} and {second} could both be {}", role.name);
        if first == second {
            return Err(format!("{problem}: rename one"));
        }
        Err(self.input.advise(&problem, &format!("columns = {{ {} = {first} }}", role.name)))
    }

    /// The source of a value that has no unit.
    pub fn find(&self, role: Role) -> Result<Option<Source>, String> {
        if let Some(source) = self.mapped(role)? {
            return Ok(Some(source));
        }
        let found =
            self.best(self.free().map(|(index, header)| (index, header.rank(role.headers))));
        Ok(self.only(role, &found)?.map(Source::Column))
    }

    /// The source of a value with a unit, whose header names no depth unless it is mapped.
    pub fn measure(&self, role: Role, quantity: Quantity) -> Result<Option<Measure>, String> {
        let source = match self.mapped(role)? {
            Some(source) => Some(source),
            None => self.at_depth(role, quantity, None)?,
        };
        source.map(|source| self.measure_of(source, role, quantity)).transpose()
    }

    /// The depths that headers name for a role, in the order of the columns.
    pub fn depths(&self, role: Role, quantity: Quantity) -> Vec<f64> {
        let mut depths = Vec::new();
        for depth in
            self.free().filter_map(|(_, header)| role.details(header, quantity)?.1.depth_cm)
        {
            if !depths.contains(&depth) {
                depths.push(depth);
            }
        }
        depths
    }

    /// The column whose header names a role and this depth.
    pub fn at_depth(
        &self,
        role: Role,
        quantity: Quantity,
        depth_cm: Option<f64>,
    ) -> Result<Option<Source>, String> {
        let rank = |header| {
            role.details(header, quantity)
                .filter(|(_, d)| d.depth_cm == depth_cm)
                .map(|(rank, _)| rank)
        };
        let found = self.best(self.free().map(|(index, header)| (index, rank(header))));
        Ok(self.only(role, &found)?.map(Source::Column))
    }

    /// A source with its unit: the mapping's, else the header's.
    pub fn measure_of(
        &self,
        source: Source,
        role: Role,
        quantity: Quantity,
    ) -> Result<Measure, String> {
        let (label, details) = match &source {
            Source::Column(index) => {
                let header = &self.headers[*index];
                let details = role.details(header, quantity).map(|(_, details)| details);
                (header.text.as_str(), details.unwrap_or_else(|| unusual_details(header, quantity)))
            }
            Source::Constant(_) => {
                (role.name, Details { scale: Some(Scale::times(1.0)), ..Details::default() })
            }
        };
        let units = &self.input.mapping.units;
        let family = || units.get("vnir").filter(|_| quantity == Quantity::Voltage);
        let scale = match (units.get(role.name).or_else(family), details.unknown) {
            (Some(unit), _) => {
                Some(quantity.scale(unit).ok_or_else(|| unknown_unit(role.name, unit, quantity))?)
            }
            (None, Some(unit)) => {
                let toml = format!(
                    "units = {{ {} = \"{}\" }}  # if that is its unit",
                    role.name,
                    quantity.units()[0]
                );
                return Err(self
                    .input
                    .advise(&unknown_unit(&quoted(label), &unit, quantity), &toml));
            }
            (None, None) => details.scale,
        };
        Ok(Measure { source, label: label.into(), depth_cm: details.depth_cm, scale, quantity })
    }

    /// The message for a table that lacks something: `toml` holds the lines that would supply it.
    pub fn lacks(&self, what: &str, toml: &str) -> String {
        self.input.advise(&format!("no column holds {what}. {}", self.list()), toml)
    }
}

/// The unit in a mapped header: in brackets, or a first or last word that cannot be a port's letter.
fn unusual_details(header: &Header, quantity: Quantity) -> Details {
    let mut words = header.text.split([' ', '_']).filter(|word| !word.starts_with(['(', '[']));
    let ends = [words.next(), words.next_back()].into_iter().flatten();
    let telling = |word: &&str| word.len() > 1 || *word == "%" || quantity == Quantity::Length;
    let scale = ends.filter(telling).find_map(|word| quantity.scale(word));
    Details { scale, ..Details::default() }.with_notes(header, quantity)
}
