//! One node's or field's rows in other tables, and which of them belong together.

use soilflow_records::{PROBE_PROPERTIES, Real};
use soilflow_tables::{Alert, Forecast, Latest, LimitRow, ROOT_ZONE};

use crate::Status;

/// What the tables hold about one node or field.
#[derive(Default)]
pub struct PlaceRows {
    /// Its rows in `latest`.
    pub values: Vec<Latest>,
    /// Its rows in `limits`.
    pub limits: Vec<LimitRow>,
    /// Its rows in `forecasts`.
    pub forecasts: Vec<Forecast>,
    /// Its open alerts.
    pub alerts: Vec<Alert>,
}

/// Whether it is the moisture at a depth, or of a root zone.
pub fn is_moisture(property: &str) -> bool {
    ["moisture", ROOT_ZONE].contains(&property)
}

/// Whether it tells how wet the soil is.
pub fn is_water(property: &str) -> bool {
    is_moisture(property) || property == "tension"
}

/// Whether nodes read it, and no lab does.
pub fn is_sensed(property: &str) -> bool {
    is_moisture(property) || PROBE_PROPERTIES.contains(&property)
}

impl PlaceRows {
    /// A node's newest value of each thing that it measures, at each depth.
    pub fn sensors(&self) -> impl Iterator<Item = &Latest> {
        self.values.iter().filter(|row| PROBE_PROPERTIES.contains(&&*row.property))
    }

    /// The sensors by which a node is judged: those of moisture, or else of tension, or else all.
    pub fn main_sensors(&self) -> impl Iterator<Item = &Latest> {
        let rank = |row: &Latest| (!is_moisture(&row.property), !is_water(&row.property));
        let best = self.sensors().map(rank).min();
        self.sensors().filter(move |row| Some(rank(row)) == best)
    }

    /// A node's newest mean of each rule's root zone.
    pub fn root_zones(&self) -> impl Iterator<Item = &Latest> {
        self.values.iter().filter(|row| &*row.property == ROOT_ZONE)
    }

    /// The limits that are set on a property at a depth.
    pub fn limits_on(
        &self,
        property: &str,
        depth_cm: Option<Real>,
    ) -> impl Iterator<Item = (&LimitRow, Real)> {
        let bears = move |limit: &&LimitRow| {
            limit.property == property && (limit.depth_cm.is_none() || limit.depth_cm == depth_cm)
        };
        self.limits.iter().filter(bears).filter_map(|limit| Some((limit, limit.threshold?)))
    }

    /// The limits that are set on one of its values.
    pub fn limits_of(&self, row: &Latest) -> impl Iterator<Item = (&LimitRow, Real)> {
        self.limits_on(&row.property, row.depth_cm).filter(move |(limit, _)| limit.bears_on(row))
    }

    /// The limit that a value is furthest past or nearest to, and how far it is on the safe side.
    pub fn nearest_limit(&self, row: &Latest) -> Option<(&LimitRow, Real)> {
        let value = row.value?;
        let margins = self.limits_of(row).filter_map(|(it, _)| Some((it, it.margin(value)?)));
        margins.min_by_key(|(_, margin)| *margin)
    }

    /// That limit's threshold.
    pub fn threshold_near(&self, row: &Latest) -> Option<Real> {
        self.nearest_limit(row)?.0.threshold
    }

    /// The open alerts that one of a field's soil values has a part in.
    ///
    /// An alert names the layer and method of its worst result. It is about another value only if
    /// that is past the same limit, or if the field has no value of the series that it names.
    pub fn alerts_on(&self, row: &Latest) -> impl Iterator<Item = &Alert> {
        self.alerts.iter().filter(move |alert| {
            let is_past = |(limit, _): (&LimitRow, Real)| {
                limit.rule == alert.rule && row.value.is_some_and(|it| limit.is_crossed_by(it))
            };
            *alert.property == *row.property
                && (self.value_of(alert).is_none_or(|own| own == row)
                    || self.limits_of(row).any(is_past))
        })
    }

    /// The most severe of those.
    pub fn alert_on(&self, row: &Latest) -> Option<&Alert> {
        self.alerts_on(row).max_by_key(|alert| Status::of(alert))
    }

    /// The field's value in the layer that an alert names, by the same method if it has one.
    pub fn value_of(&self, alert: &Alert) -> Option<&Latest> {
        let of_layer = self.values.iter().filter(|row| {
            (&*row.property, row.depth_from_cm, row.depth_cm)
                == (&*alert.property, alert.depth_from_cm, alert.depth_cm)
        });
        of_layer.min_by_key(|row| row.method.as_deref() != alert.method.as_deref())
    }
}
