//! The columns that hold no analyte: ids, places, dates, depths and the like.

use super::vocabulary::WORDS;
use crate::advice::Setting;
use crate::columns::{self, Columns, Source};
use crate::header::Header;
use crate::input::{Input, quoted};
use crate::place::is_coordinate;
use crate::table::Cell;
use crate::times::is_time;
use crate::units::{Quantity, Scale};

/// The names in a mapping that are not analytes.
pub(super) const STRUCTURE: &str = "sample_id field_id zone zoning_id lon lat time date year month \
    day hour minute time_zone depth_cm top_cm bottom_cm depth_unit method revision analyte value \
    unit qualifier";

/// What the vocabulary makes of a header.
pub(super) struct Usual {
    pub name: &'static str,
    rank: usize,
    /// Of a depth whose unit ends its name, as in `DepthInches`.
    pub scale: Option<Scale>,
}

pub(super) fn usual(header: &Header) -> Option<Usual> {
    let key = &header.key;
    if let Some((name, rank)) = WORDS.ranked("columns", key) {
        return Some(Usual { name, rank, scale: None });
    }
    (1..=6).find_map(|length| {
        let (start, unit) = key.split_at_checked(key.len().checked_sub(length)?)?;
        let (name, rank) = WORDS.ranked("columns", start).filter(|own| own.0.ends_with("_cm"))?;
        Some(Usual { name, rank, scale: Some(Quantity::Length.scale(unit)?) })
    })
}

pub(super) fn is_structure(header: &Header) -> bool {
    usual(header).is_some() || is_time(header) || is_coordinate(header)
}

/// The sources of one value, the most telling first. A row takes the first that it fills.
pub(super) struct Sources(pub Vec<Source>);

impl Sources {
    /// The mapping's column or else the usual ones, and then the mapping's constant.
    pub fn find(columns: &Columns, name: &str) -> Result<Sources, String> {
        let mapping = columns.input.mapping;
        let found = match mapping.columns.get(name) {
            Some(header) => vec![(0, columns.required(header)?)],
            None => {
                let named = columns.free().filter_map(|(index, header)| {
                    usual(header).filter(|own| own.name == name).map(|own| (own.rank, index))
                });
                let mut named: Vec<_> = named.collect();
                named.sort_by_key(|(rank, index)| (*rank, &columns.headers[*index].text));
                named
            }
        };
        if let [(rank, first), (next, second), ..] = found[..]
            && rank == next
            && STRUCTURE.split(' ').any(|own| own == name)
        {
            let [one, other] = [first, second].map(|index| quoted(&columns.headers[index].text));
            let problem = format!("the columns {one} and {other} could both be {name}");
            let setting = Setting::entry("columns", name, columns.reference(first));
            let question = format!("or {}", columns.reference(second));
            return Err(columns.input.need(&problem, [setting.ask(question)]));
        }
        let constant = mapping.constant(name).map(Source::constant);
        Ok(Sources(found.into_iter().map(|own| Source::Column(own.1)).chain(constant).collect()))
    }

    /// The same, entered in the account as read.
    pub fn read(columns: &Columns, name: &str) -> Result<Sources, String> {
        let sources = Sources::find(columns, name)?;
        sources.account(columns, name);
        Ok(sources)
    }

    pub fn account(&self, columns: &Columns, name: &str) {
        for (place, source) in self.0.iter().enumerate() {
            if let Source::Column(index) = source {
                let spare = if place > 0 { "spare " } else { "" };
                columns.read_as(*index, &format!("{spare}{name}"), None);
            }
        }
    }

    /// The text in a row, or `None` where all its sources are blank.
    pub fn text<'a>(&'a self, row: &'a [Cell], input: Input) -> Result<Option<&'a str>, String> {
        self.0.iter().find_map(|own| columns::name(Some(own), row, input).transpose()).transpose()
    }
}
