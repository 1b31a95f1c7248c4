//! What a header such as `Olsen P (mg/kg)` says: an analyte, a method and a unit.

use std::ops::Range;

use soilflow_records::unit_of;

use super::vocabulary::{self as words, factor, usual_median};
use crate::header::{split_brackets, squash};

/// A header with more words than this is a sentence.
const MOST_WORDS: usize = 12;
/// Per area, labs give these for the whole depth that was sampled, and not for a usual layer.
const STOCKS: [&str; 8] = ["n", "no3_n", "nh4_n", "no3", "nh4", "c", "soc", "om"];

/// How sure it is that a header names an analyte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    /// A known analyte, with nothing unexplained.
    Known,
    /// No known analyte, or one with unexplained words, as in `K leached`.
    Unknown,
    /// Something else for certain, as `Pb error` is.
    Never,
}

#[derive(Clone, Debug)]
pub(crate) struct Analyte {
    /// The usual name of a known analyte, else the header's own words.
    pub property: String,
    pub standing: Standing,
    pub method: Option<String>,
    /// As written. It may be no unit at all.
    pub unit: Option<String>,
}

fn split_words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace('%', " % ");
    let parts = text.split(|letter: char| letter.is_whitespace() || "_-,;".contains(letter));
    // A point separates words in `Pb.ppm`, but not in `1:2.5` or `0.01M`.
    let is_figure = |part: &str| part.contains(':') || part.starts_with("0.");
    let parts =
        parts.flat_map(|part| if is_figure(part) { vec![part] } else { part.split('.').collect() });
    parts.filter(|word| !squash(word).is_empty()).take(MOST_WORDS).map(String::from).collect()
}

/// Removes the longest run of words, and of those the first, that `read` accepts.
fn take<T>(words: &mut Vec<String>, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    let count = words.len();
    let mut runs = (1..=count.min(5))
        .rev()
        .flat_map(|length| (0..=count - length).map(move |start| start..start + length));
    let (run, value): (Range<usize>, T) =
        runs.find_map(|run| Some((run.clone(), read(&words[run].join(" "))?)))?;
    words.drain(run);
    Some(value)
}

/// Parts an analyte from a method or unit that is joined to it, as in `OlsenP` or `pHCaCl2`.
fn unjoin(rest: &[String]) -> Option<Vec<String>> {
    let [word] = rest else { return None };
    if words::analyte(&squash(word)).is_some() {
        return None;
    }
    let qualifies =
        |part: &str| part.len() > 2 && (words::method(part).is_some() || words::is_unit(part));
    let splits = (1..word.len()).filter_map(|at| word.split_at_checked(at));
    let mut splits = splits.flat_map(|(start, end)| [(start, end), (end, start)]);
    let (name, rest) =
        splits.find(|(name, rest)| words::analyte(name).is_some() && qualifies(rest))?;
    Some(vec![name.into(), rest.into()])
}

/// What a header marks its column as, if that is an error, a recommendation or bookkeeping.
pub(super) fn aside(header: &str) -> Option<&'static str> {
    if header.contains("+/-") || header.contains('±') {
        return Some("error");
    } else if header.to_lowercase().starts_with("target ") {
        // Elsewhere in a header, as in `pH_target`, the word marks what a model is to predict.
        return Some("recommendation");
    }
    let kinds = split_words(&header.replace(['(', ')', '[', ']'], " ")).into_iter();
    let mut kinds = kinds.filter_map(|word| words::no_analyte(&squash(&word)));
    kinds.find(|kind| *kind != "other").or(words::WORDS.meaning("asides", &squash(header)))
}

/// A method in one spelling, so that `Mehlich III` and `M3` count as the same.
pub(super) fn method_name(text: &str) -> String {
    words::method(&squash(text)).map_or_else(|| text.trim().to_lowercase(), String::from)
}

impl Analyte {
    pub fn parse(header: &str) -> Analyte {
        let (name, notes) = split_brackets(header);
        let mut rest = split_words(&name);
        rest = unjoin(&rest).unwrap_or(rest);
        // Fillers are dropped from units, so a run that starts with one would swallow `As` in `As ppm`.
        let is_unit =
            |run: &str| words::is_unit(run) && !run.split(' ').next().is_some_and(words::is_filler);
        // In `Mg M3` and `Mg_g_kg`, the first word is magnesium.
        let mut tail = rest.split_off(usize::from(rest.first().is_some_and(|word| word == "mg")));
        let mut unit = take(&mut tail, |run| is_unit(run).then(|| run.to_string()));
        rest.append(&mut tail);
        let own_name = rest.iter().map(|word| squash(word)).collect::<Vec<_>>().join("_");
        rest = unjoin(&rest).unwrap_or(rest);
        let mut property = take(&mut rest, |run| words::analyte(&squash(run)));
        let never = own_name.is_empty()
            || aside(header).is_some()
            || rest.iter().any(|word| words::no_analyte(&squash(word)).is_some());

        // In `Phosphorus as P2O5`, the second name is the form that the values are in.
        let form = |run: &str| {
            let other = words::analyte(squash(run).trim_start_matches("as"))
                .or(words::analyte(&squash(run)))?;
            let own = property?;
            match (own, other) {
                ("no3" | "no3_n", "n") => Some("no3_n"),
                ("nh4" | "nh4_n", "n") => Some("nh4_n"),
                ("so4_s", "s") | ("soc", "c") => Some(own),
                ("n", "no3_n" | "nh4_n") | ("p", "p2o5") | ("k", "k2o") => Some(other),
                ("mg", "mgo") | ("ca", "cao" | "caco3") => Some(other),
                _ => (other == own).then_some(own),
            }
        };
        let mut reformed = take(&mut rest, form);
        let (mut methods, mut unexplained) = (take_methods(&mut rest), Vec::new());
        for note in notes {
            let mut parts = split_words(&note);
            reformed = take(&mut parts, form).or(reformed);
            unit = unit.or_else(|| take(&mut parts, |run| is_unit(run).then(|| run.to_string())));
            let named = take_methods(&mut parts);
            if !parts.is_empty() && named.is_empty() && !words::is_unit(&note) {
                unexplained.push(if unit.is_some() {
                    parts.join(" ")
                } else {
                    note.trim().to_lowercase()
                });
            }
            methods.extend(named);
        }
        property = reformed.or(property);
        // What is left in brackets is the unit if one is needed, and otherwise the method.
        if unit.is_none() && property.is_none_or(|property| unit_of(property) != "pH") {
            unit = unexplained.pop();
        }
        methods.extend(
            unexplained
                .into_iter()
                .filter(|note| !["ph unit", "unit", "units"].contains(&note.as_str())),
        );
        // Only phosphorus is extracted so.
        let is_p = ["bray", "olsen"].iter().any(|method| own_name.contains(method));
        property = property.or(is_p.then_some("p"));
        let is_of_solution = matches!(property, Some("ph" | "ec"));
        if !is_of_solution && methods.len() > 1 {
            methods.retain(|method| !is_ratio(method));
        }
        // As in `K (% of CEC)`.
        let share =
            property.and_then(|own| words::analyte(&squash(&[own, &methods.concat()].concat())));
        if let Some(share) = share.filter(|share| share.ends_with("_saturation")) {
            (property, methods) = (Some(share), Vec::new());
        }
        // What a paste's water holds is no content of the soil, carbon that dissolves is a
        // hundredth of the rest, and Ksat is a rate of flow.
        let has_method = |name: &str| methods.iter().any(|method| method == name);
        let is_other = (!is_of_solution && has_method("paste"))
            || (matches!(property, Some("soc" | "c")) && has_method("h2o"))
            || (own_name == "ksat" && unit.as_deref() != Some("%"));

        let standing = match property {
            _ if never => Standing::Never,
            Some(_) if rest.is_empty() && !is_other => Standing::Known,
            _ => Standing::Unknown,
        };
        let property =
            property.filter(|_| standing == Standing::Known).map_or(own_name, String::from);
        let method = (!methods.is_empty()).then(|| methods.join(" "));
        let mut analyte = Analyte { property, standing, method, unit };
        // A lab's "moisture (%)" is by weight, and must not pass for a probe's.
        let by_volume = squash(header).contains("vwc") || squash(header).contains("vol");
        if analyte.is_known_as("moisture")
            && !by_volume
            && analyte.unit.as_deref().is_none_or(|unit| factor("pb", unit).is_some())
        {
            (analyte.property, analyte.standing) = ("lab_moisture".into(), Standing::Unknown);
        }
        analyte
    }

    /// The same in a unit, which may make it another property.
    pub(super) fn in_unit(mut self, unit: Option<String>) -> Analyte {
        if unit.as_deref().is_some_and(words::is_per_area) && STOCKS.contains(&&*self.property) {
            self.property += "_stock";
            self.standing = Standing::Unknown;
        }
        Analyte { unit, ..self }
    }

    pub fn is_known_as(&self, property: &str) -> bool {
        self.standing == Standing::Known && self.property == property
    }

    /// Whether it is known, or has a unit that only an analyte would have.
    pub fn is_analyte(&self) -> bool {
        let has_unit =
            self.unit.as_deref().is_some_and(|unit| words::is_unit(unit) || unit.contains("g/"));
        self.standing == Standing::Known || (self.standing != Standing::Never && has_unit)
    }

    /// The stored unit and the factor to it, for values in a unit.
    ///
    /// An unknown analyte keeps its unit, % included, unless that is a mass per mass.
    pub fn conversion(&self, unit: &str) -> Option<(String, f64)> {
        let stored = unit_of(&self.property);
        match factor(&self.property, unit) {
            Some(1e4) if self.standing != Standing::Known => Some(("%".into(), 1.0)),
            Some(factor) => Some((stored.into(), factor)),
            None if self.standing == Standing::Known || unit.contains('\u{fffd}') => None,
            None if words::is_per_area(unit) => Some((words::unit(unit)?.into(), 1.0)),
            None => Some((unit.into(), 1.0)),
        }
    }
}

/// Whether a word gives the ratio of soil to water.
pub(super) fn is_ratio(word: &str) -> bool {
    word.starts_with("1:") || word == "2:1"
}

/// Removes the methods and fillers from some words, and gives the methods.
fn take_methods(rest: &mut Vec<String>) -> Vec<String> {
    let mut methods = Vec::new();
    while let Some(method) = take(rest, |run| words::method(&squash(run))) {
        methods.push(method.to_string());
    }
    methods.extend(rest.extract_if(.., |word| is_ratio(word)));
    rest.retain(|word| !words::is_filler(&squash(word)));
    methods
}

/// What a lab sheet would make of a header: its property, stored unit, factor to that, and method.
///
/// `None` if it is no analyte, has a unit that cannot be converted, or lacks one that it needs.
pub fn property_of(header: &str) -> Option<(String, String, f64, Option<String>)> {
    let analyte = Some(Analyte::parse(header)).filter(Analyte::is_analyte)?;
    let (unit, factor) = match &analyte.unit {
        Some(unit) => analyte.conversion(unit)?,
        None => {
            usual_median(&analyte.property).map(|_| (unit_of(&analyte.property).into(), 1.0))?
        }
    };
    Some((analyte.property, unit, factor, analyte.method))
}

/// The property that a user means by a name, as the table `samples` has it: `Lead` is `pb`.
///
/// A name that is no known analyte is more often a slip than a rare analyte, so it needs its unit.
pub fn property_named(name: &str) -> Result<String, String> {
    match Analyte::parse(name) {
        Analyte { standing: Standing::Known, method: Some(_), unit: None, .. } => {
            Ok(name.to_lowercase())
        }
        Analyte { standing: Standing::Known, method: None, unit: None, property } => Ok(property),
        Analyte { standing: Standing::Known, property, .. } => Err(format!(
            "write {name:?} as {property:?}: its values and limits are in {}",
            unit_of(&property)
        )),
        Analyte { unit: Some(_), property, .. } => Ok(property),
        _ => Err(format!(
            "{name:?} is not a property that soilflow knows. If a lab sheet has a column of that name, \
             add its unit as the table samples has it: \"{name} (mg/kg)\""
        )),
    }
}
