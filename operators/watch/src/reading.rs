//! What goes into the checks, and what comes out.

use std::sync::Arc;

use soilflow_records::{Digest, Real, Time, record};
use soilflow_tables::Alert;

use crate::Flags;

record! {
    /// Where a sensor is.
    pub struct Site {
        /// The field that it lies in.
        pub field_id: Option<Arc<str>>,
        /// Below the surface.
        pub depth_cm: Option<Real>,
    }

    /// One property's value at one time.
    #[serde(into = "StoredValue")]
    pub struct Value {
        /// The property.
        pub property: Arc<str>,
        /// When.
        pub time: Time,
        /// In the property's unit.
        pub value: Real,
        /// The 90% interval of an estimate. `None` for a measurement.
        pub interval: Option<(Real, Real)>,
        /// How it was obtained.
        pub method: Option<Arc<str>>,
    }
}

/// Every node-day stores several values, so they go without their fields' names. Either form is read.
type StoredValue = (Arc<str>, Time, Real, Option<(Real, Real)>, Option<Arc<str>>);

impl From<Value> for StoredValue {
    fn from(Value { property, time, value, interval, method }: Value) -> StoredValue {
        (property, time, value, interval, method)
    }
}

impl Site {
    /// Moves it to a field, which is most often the one that it is in.
    pub(crate) fn set_field(&mut self, field_id: Option<&str>) {
        set_name(&mut self.field_id, field_id);
    }
}

impl Value {
    pub(crate) fn new(time: Time, observed: &Observed) -> Value {
        let Observed { property, value, interval, method } = *observed;
        Value { property: property.into(), time, value, interval, method: method.map(Arc::from) }
    }

    /// Takes a newer value of the same property.
    pub(crate) fn update(&mut self, time: Time, observed: &Observed) {
        (self.time, self.value, self.interval) = (time, observed.value, observed.interval);
        set_name(&mut self.method, observed.method);
    }
}

/// Allocates only for a name that has changed.
pub fn set_name(kept: &mut Option<Arc<str>>, name: Option<&str>) {
    if kept.as_deref() != name {
        *kept = name.map(Arc::from);
    }
}

/// One property's value in a reading.
#[derive(Clone, Copy, Default)]
pub struct Observed<'a> {
    /// The property.
    pub property: &'a str,
    /// In the property's unit.
    pub value: Real,
    /// The 90% interval of an estimate. `None` for a measurement.
    pub interval: Option<(Real, Real)>,
    /// How it was obtained.
    pub method: Option<&'a str>,
}

/// One reading, before the checks that depend on the node's past.
pub struct Reading<'a> {
    /// When.
    pub time: Time,
    /// Names the node's installation: it changes when the node is moved.
    pub installation: Digest,
    /// The field that the node lies in.
    pub field_id: Option<&'a str>,
    /// Below the surface.
    pub depth_cm: Option<Real>,
    /// What earlier steps found.
    pub flags: Flags,
    /// Soil temperature, if the reading has one.
    pub temperature_c: Option<Real>,
    /// Soil water tension, if it has one.
    pub tension_kpa: Option<Real>,
    /// Bulk conductivity in dS/m, if it has one.
    pub bulk_ec: Option<Real>,
    /// Whether it is a probe's. Any other is meant to give a moisture.
    pub is_probe: bool,
    /// Moisture, if the reading gives one.
    pub moisture: Option<Observed<'a>>,
    /// The validated estimates of other properties.
    pub others: &'a [Observed<'a>],
    /// Names the uplink that carried it, as it does a repeat of that uplink.
    pub frame: Option<Digest>,
    /// The end of the installation, if one is set.
    pub until: Option<Time>,
    /// Whether it comes after a listed installation has ended, and before any next one.
    pub is_retired: bool,
}

/// What a reading turned out to be.
pub struct Verdict {
    /// All findings.
    pub flags: Flags,
    /// Whether its moisture counted.
    pub trusted: bool,
    /// The alerts that it ended. Each is resolved at the reading's time.
    pub resolved: Vec<Alert>,
}
