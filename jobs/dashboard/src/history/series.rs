//! Which bins, limits and alerts go on one chart.

use std::collections::BTreeSet;

use soilflow_records::{PROBE_PROPERTIES, Real};
use soilflow_tables::{Latest, LimitRow};

use super::Bin;
use crate::farm::Rows;
use crate::words;

/// What one chart is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series<'a> {
    pub property: &'a str,
    pub depth_cm: Option<Real>,
    /// That of a root zone.
    pub rule: Option<&'a str>,
}

impl<'a> Series<'a> {
    pub fn of(bin: &'a Bin) -> Series<'a> {
        Series { property: &bin.property, depth_cm: bin.depth_cm, rule: bin.rule.as_deref() }
    }

    pub fn of_value(row: &'a Latest) -> Series<'a> {
        Series { property: &row.property, depth_cm: row.depth_cm, rule: row.root_zone_rule() }
    }

    /// Those that some bins are of: root zones first, and then by property and depth.
    pub fn all(bins: &'a [Bin]) -> Vec<Series<'a>> {
        let mut all = Vec::from_iter(BTreeSet::from_iter(bins.iter().map(Series::of)));
        all.sort_by_key(|it| PROBE_PROPERTIES.iter().position(|known| *known == it.property));
        all
    }

    /// Whether a limit or an alert of this rule, property and depth is about it.
    pub fn is_judged_by(self, rule: &str, property: &str, depth_cm: Option<Real>) -> bool {
        (self.property, self.depth_cm) == (property, depth_cm)
            && self.rule.is_none_or(|own| own == rule)
    }

    /// The limits on it among those of one node.
    pub fn limits(self, rows: &'a Rows) -> impl Iterator<Item = (&'a LimitRow, Real)> {
        let own = rows
            .limits
            .iter()
            .filter(move |it| self.is_judged_by(&it.rule, &it.property, it.depth_cm));
        own.filter_map(|limit| Some((limit, limit.threshold?)))
    }

    pub fn title(self) -> String {
        let rule = self.rule.map(|rule| format!(", by the rule “{rule}”"));
        words::property_at(self.property, self.depth_cm) + &rule.unwrap_or_default()
    }
}
