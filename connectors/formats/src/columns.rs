//! Finding a value's column by its usual names or through the mapping.

use serde_json::Value;
use soilflow_settings::Mapping;

use crate::advice::Setting;
use crate::header::{Header, squash};
use crate::input::{Input, quoted};
use crate::measure::{Measure, unknown_unit};
use crate::role::{Details, Role, unusual_details};
use crate::table::Cell;
use crate::units::{Quantity, Scale};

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

    pub fn index(&self) -> Option<usize> {
        match self {
            Source::Column(index) => Some(*index),
            Source::Constant(_) => None,
        }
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
    crate::limits::check_name(text)?;
    if text.contains('\u{fffd}') {
        return Err(input.not_utf8(text));
    }
    Ok((!crate::number::is_missing(text, input)).then_some(text))
}

/// Advice names a column with a longer header by its position.
const LONGEST_REFERENCE: usize = 120;

/// The header of a column in a file that has none.
pub(crate) fn unnamed(index: usize) -> String {
    format!("column {}", index + 1)
}

/// The indices with the least rank.
fn best(ranks: impl Iterator<Item = (usize, Option<usize>)>) -> Vec<usize> {
    let ranked: Vec<_> = ranks.filter_map(|(index, rank)| Some((rank?, index))).collect();
    let least = ranked.iter().map(|(rank, _)| *rank).min();
    ranked.into_iter().filter(|(rank, _)| Some(*rank) == least).map(|(_, index)| index).collect()
}

/// How well a mapping's name fits a column: spelled just so, as a position, in any case, apart from
/// the brackets, or with some of what is in them.
fn likeness(name: &str, key: &str, index: usize, header: &Header) -> Option<usize> {
    let position = name.strip_prefix('#').and_then(|digits| digits.parse::<usize>().ok());
    if header.text == name {
        return Some(0);
    } else if let Some(position) = position {
        return (position == index + 1).then_some(1);
    } else if key.is_empty() {
        return None;
    }
    let rest = key.strip_prefix(&header.key).or(key.strip_suffix(&header.key));
    let has_note = rest.is_some_and(|rest| header.notes.iter().any(|note| squash(note) == rest));
    let ways = [squash(&header.text) == key, header.key == key, has_note];
    ways.iter().position(|fits| *fits).map(|way| way + 2)
}

fn like(headers: &[Header], name: &str) -> Vec<usize> {
    let key = squash(name);
    best(headers.iter().enumerate().map(|(index, own)| (index, likeness(name, &key, index, own))))
}

pub(crate) fn is_ignored(mapping: &Mapping, headers: &[Header], index: usize) -> bool {
    let header = &headers[index];
    mapping.ignore.iter().any(|name| match name.strip_suffix('*') {
        Some(start) => header.text.to_lowercase().starts_with(&start.to_lowercase()),
        None => {
            likeness(name, &squash(name), index, header).is_some()
                && like(headers, name).contains(&index)
        }
    })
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
            ref several => {
                let positions: Vec<_> =
                    several.iter().map(|index| (index + 1).to_string()).collect();
                Err(format!(
                    "several columns are called {}: name one by its position, {}",
                    quoted(name),
                    positions.join(" or ")
                ))
            }
        }
    }

    /// The columns that a mapping's name for one may mean.
    pub fn like(&self, name: &str) -> Vec<usize> {
        like(self.headers, name)
    }

    /// How a mapping names a column: by its header, or by its position if that is not enough.
    pub fn reference(&self, index: usize) -> Value {
        let Header { text, key, .. } = &self.headers[index];
        let is_clear = !key.is_empty()
            && *text != unnamed(index)
            && text.len() <= LONGEST_REFERENCE
            && !text.contains(['\u{fffd}', '\n', '\r', '*'])
            && self.like(text) == [index];
        if is_clear { text.as_str().into() } else { (index + 1).into() }
    }

    /// Whether the mapping's `ignore` names a column.
    pub fn is_ignored(&self, index: usize) -> bool {
        is_ignored(self.input.mapping, self.headers, index)
    }

    /// Notes in the account what a column is read as. `find` and `measure` do this by themselves.
    pub fn read_as(&self, index: usize, name: &str, unit: Option<&str>) {
        self.input.edit_column(self.headers, index, |column| {
            (column.read_as, column.unit) = (Some(name.into()), unit.map(String::from));
        });
    }

    /// Notes in the account that a source that was found is not read after all.
    pub fn not_read(&self, source: &Source) {
        if let Source::Column(index) = source {
            self.input.edit_column(self.headers, *index, |column| {
                (column.read_as, column.unit) = (None, None);
            });
        }
    }

    /// Whether the file names its columns. If not, they are called `column 1` and so on.
    pub fn has_header(&self) -> bool {
        self.headers.iter().enumerate().any(|(index, header)| header.text != unnamed(index))
    }

    /// A sentence that lists the headers.
    pub fn list(&self) -> String {
        let shown: Vec<_> =
            self.headers.iter().take(40).map(|header| quoted(&header.text)).collect();
        let more = if shown.len() < self.headers.len() { ", …" } else { "" };
        format!("The columns are {}{more}", shown.join(", "))
    }

    /// The mapping's column, else the one with the least of these ranks, else the mapping's constant.
    pub fn ranked(
        &self,
        name: &str,
        ranks: impl Iterator<Item = (usize, Option<usize>)>,
    ) -> Result<Option<Source>, String> {
        if let Some(header) = self.input.mapping.columns.get(name) {
            return Ok(self.named(header)?.map(Source::Column));
        }
        let constant = self.input.mapping.constant(name).map(Source::constant);
        // A column such as `site` is only a guess at an id, and must not overrule the user.
        let is_named = || self.headers.iter().any(|header| header.key == squash(name));
        if constant.is_some() && ["node_id", "station_id"].contains(&name) && !is_named() {
            return Ok(constant);
        }
        Ok(self.only(name, &best(ranks))?.map(Source::Column).or(constant))
    }

    /// The headers that the mapping has neither given to something else nor ignored.
    pub fn free(&self) -> impl Iterator<Item = (usize, &Header)> {
        let names = self.input.mapping.columns.values();
        let taken: Vec<usize> = names.flat_map(|name| self.like(name)).collect();
        let headers = self.headers.iter().enumerate();
        headers.filter(move |(index, _)| !taken.contains(index) && !self.is_ignored(*index))
    }

    fn only(&self, name: &str, found: &[usize]) -> Result<Option<usize>, String> {
        let [first, second, ..] = found else { return Ok(found.first().copied()) };
        let [one, other] = [first, second].map(|index| quoted(&self.headers[*index].text));
        let problem = format!("the columns {one} and {other} could both be {name}");
        let setting = Setting::entry("columns", name, self.reference(*first));
        Err(self.input.need(&problem, [setting.ask(format!("or {}", self.reference(*second)))]))
    }

    /// The source of a value that has no unit.
    pub fn find(&self, role: Role) -> Result<Option<Source>, String> {
        let source = self.peek(role)?;
        if let Some(Source::Column(index)) = source {
            self.read_as(index, role.name, None);
        }
        Ok(source)
    }

    /// The same, for a source that may not be read: the account is left as it is.
    pub fn peek(&self, role: Role) -> Result<Option<Source>, String> {
        self.ranked(
            role.name,
            self.free().map(|(index, header)| (index, header.rank(role.headers))),
        )
    }

    /// The source of a value with a unit, whose header names no depth unless it is mapped.
    pub fn measure(&self, role: Role, quantity: Quantity) -> Result<Option<Measure>, String> {
        let rank = |header| {
            let (rank, details) = role.details(header, quantity)?;
            details.depth_cm.is_none().then_some(rank)
        };
        let source =
            self.ranked(role.name, self.free().map(|(index, header)| (index, rank(header))))?;
        source.map(|source| self.measure_of(source, role, quantity)).transpose()
    }

    /// A source with its unit: the mapping's, else the header's.
    pub fn measure_of(
        &self,
        source: Source,
        role: Role,
        quantity: Quantity,
    ) -> Result<Measure, String> {
        let details = match &source {
            Source::Column(index) => {
                let header = &self.headers[*index];
                let details = role.details(header, quantity).map(|(_, details)| details);
                details.unwrap_or_else(|| unusual_details(header, quantity))
            }
            Source::Constant(_) => Details { scale: Some(Scale::times(1.0)), ..Details::default() },
        };
        self.measure_with(source, role, quantity, details)
    }

    /// The same, given what the header says.
    pub fn measure_with(
        &self,
        source: Source,
        role: Role,
        quantity: Quantity,
        details: Details,
    ) -> Result<Measure, String> {
        let label = source.index().map_or(role.name, |index| &self.headers[index].text);
        let units = &self.input.mapping.units;
        let family = || units.get("vnir").filter(|_| quantity == Quantity::Voltage);
        let scale = match (units.get(role.name).or_else(family), details.unknown) {
            (Some(unit), _) => {
                Some(quantity.scale(unit).ok_or_else(|| unknown_unit(role.name, unit, quantity))?)
            }
            (None, Some(unit)) => {
                let setting = Setting::entry("units", role.name, "ITS UNIT");
                let setting = setting.ask(format!("one of {}", quantity.units().join(", ")));
                return Err(self
                    .input
                    .need(&unknown_unit(&quoted(label), &unit, quantity), [setting]));
            }
            (None, None)
                if details.scale.is_none()
                    && quantity == Quantity::Temperature
                    && [" F", "_F", "_f"].iter().any(|end| label.ends_with(end)) =>
            {
                let problem =
                    format!("the F in {} may be Fahrenheit or a port's name", quoted(label));
                let setting = Setting::entry("units", role.name, "F").ask("or \"C\"");
                return Err(self.input.need(&problem, [setting]));
            }
            (None, None) => details.scale,
        };
        if let Source::Column(index) = source {
            self.read_as(index, role.name, Some(quantity.unit_of(scale)));
        }
        Ok(Measure { source, label: label.into(), depth_cm: details.depth_cm, scale, quantity })
    }

    /// The message for a table that lacks something, which `settings` would supply.
    pub fn needs(&self, what: &str, settings: impl Into<Vec<Setting>>) -> String {
        self.input.need(&format!("no column holds {what}. {}", self.list()), settings)
    }
}
