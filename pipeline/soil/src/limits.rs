//! The limit that each rule sets in each field.

use std::cmp::Reverse;
use std::sync::Arc;

use soilflow_engine::{Collection, Graph, Singleton};
use soilflow_lab::limit_for;
use soilflow_records::{Limit, Real, TOPSOIL_FROM_CM, record};
use soilflow_settings::{FieldRule, Threshold};
use soilflow_tables::{Alert, FieldEstimate, Latest, LimitRow};

use crate::ground::Ground;

/// The rules on fields.
pub(crate) type Rules<'s> = Singleton<'s, Arc<[FieldRule]>>;

record! {
    /// All that a field's limits depend on.
    pub(crate) struct FieldSoil {
        pub ground: Ground,
        /// A lab's mean, or else the low end of an estimate.
        pub ph: Option<Real>,
    }

    /// A rule, in one of the farm's fields that it covers.
    pub(crate) struct Watch {
        pub rule: FieldRule,
        pub field_id: Arc<str>,
        pub limit: Limit,
    }
}

impl FieldSoil {
    pub fn limit(&self, rule: &FieldRule) -> Limit {
        limit_for(rule.threshold, self.ph, self.ground.land_use.as_deref())
    }
}

/// Each ground with its pH: a lab's before an estimate, then the newest, then the lowest.
pub(crate) fn soils<'s>(
    grounds: Collection<'s, (Arc<str>, Ground)>,
    lab: Collection<'s, Latest>,
    estimates: Collection<'s, FieldEstimate>,
) -> Collection<'s, (Arc<str>, FieldSoil)> {
    let measured = lab.flat_map(|row| {
        let is_topsoil_ph =
            &*row.property == "ph" && row.depth_from_cm.is_none_or(|top| top.0 <= TOPSOIL_FROM_CM);
        Some((row.field_id.filter(|_| is_topsoil_ph)?, (true, row.time, row.value?)))
    });
    let estimated = estimates.flat_map(|row| {
        let low = row.low.filter(|_| row.validated && row.property == "ph")?;
        Some((row.field_id, (false, row.time, low)))
    });
    grounds.cogroup(measured.concat(estimated), |_, ground, found| {
        let best = found.iter().max_by_key(|(is_lab, time, ph)| (is_lab, time, Reverse(ph)));
        Some(FieldSoil { ground: (*ground.first()?).clone(), ph: best.map(|(_, _, ph)| *ph) })
    })
}

/// Each rule in each field. They are the rows of `limits` that are about fields.
pub(crate) fn watches<'s>(
    graph: &Graph<'s>,
    soils: Collection<'s, (Arc<str>, FieldSoil)>,
    rules: &Rules<'s>,
) -> Collection<'s, Watch> {
    let soils = soils.filter(|(_, soil)| soil.ground.boundary.is_some());
    let watches = soils.with(rules, |(field_id, soil), rules| {
        let covering = rules.iter().filter(|rule| rule.scope.covers(Some(field_id), None));
        let watch = |rule: &FieldRule| {
            (
                Watch { rule: rule.clone(), field_id: field_id.clone(), limit: soil.limit(rule) },
                soil.ph,
            )
        };
        covering.map(watch).collect::<Vec<_>>()
    });
    graph.table(watches.clone().map(|(Watch { rule, field_id, limit }, ph)| {
        let standard = match ph {
            Some(ph) => format!("GB 15618-2018, at pH {ph:.1}"),
            None => "GB 15618-2018, at its strictest, since the field's pH is not known".into(),
        };
        LimitRow {
            note: (!matches!(rule.threshold, Threshold::Fixed(_))).then_some(standard),
            rule: rule.name,
            node_id: None,
            depth_cm: None,
            field_id: Some(field_id),
            property: rule.property,
            direction: Alert::direction(limit),
            threshold: Some(limit.value()),
            root_depth_cm: None,
        }
    }));
    watches.map(|(watch, _)| watch)
}
