//! Whether a sensor still measures one of its properties.

use std::time::Duration;

use soilflow_records::{Fault, Time, record};

use crate::property::Property;
use crate::{CURRENT, Context, Flag, Flags, Site};

/// Untrusted values are a failure once a second has come, and this long has passed since the first.
const FAILS_AFTER: Duration = Duration::from_hours(1);

record! {
    /// What one sensor's readings say of the sensor itself.
    #[derive(Default)]
    #[serde(into = "StoredHealth")]
    pub(crate) struct Health {
        /// Its newest reading that showed it to work, or else its first.
        worked: Option<Time>,
        /// The first time after that at which the node worked without it.
        missed: Option<Time>,
        failure: Option<Failure>,
    }

    /// A run of untrusted values.
    #[derive(Copy)]
    pub(crate) struct Failure {
        since: Time,
        cause: Flag,
        is_repeated: bool,
    }
}

/// Every node-day stores several, so they go without their fields' names.
type StoredHealth = (Option<Time>, Option<Time>, Option<Failure>);

impl From<Health> for StoredHealth {
    fn from(Health { worked, missed, failure }: Health) -> StoredHealth {
        (worked, missed, failure)
    }
}

fn words(defect: Flag) -> &'static str {
    match defect {
        Flag::OutOfSoil => "it reads 0, as a probe does out of the soil",
        Flag::OutOfRange => "its moisture is outside 0 to 0.60 m3/m3",
        Flag::BadTemperature => "its temperature is impossible, so the soil may be frozen",
        Flag::BadEc => "its bulk_ec is outside 0 to 50 dS/m",
        Flag::BadTension => "its tension is outside 0 to 100,000 kPa",
        _ => "its values are none that the node model can speak for",
    }
}

impl Health {
    /// Takes the verdict on the sensor's next reading, and says whether it shows the sensor to work.
    ///
    /// Frost is no failure, and neither is a chirp that gives no moisture yet.
    pub fn judge(&mut self, property: Property, time: Time, flags: Flags, trusted: bool) -> bool {
        self.worked.get_or_insert(time);
        if trusted {
            self.failure = None;
        } else if flags.has(Flag::Frozen) {
            // Ice can read as 0, but so does a probe that lies in the open on a cold night.
            let is_doubtful = matches!(
                property.defect(flags),
                Some(Flag::OutOfSoil | Flag::OutOfRange | Flag::BadEc | Flag::BadTension)
            );
            self.failure.take_if(|failure| !(failure.is_repeated && is_doubtful));
        } else if let Some(cause) = property.defect(flags) {
            let first = Failure { since: time, cause, is_repeated: false };
            let failure = self.failure.get_or_insert(first);
            failure.is_repeated = failure.since < time;
            return false;
        }
        self.failure.is_none_or(|failure| !failure.is_repeated)
    }

    /// Notes that it has worked.
    pub fn work(&mut self, time: Time) {
        (self.worked, self.missed) = (Some(time), None);
    }

    /// Notes that the node has.
    pub fn miss(&mut self, time: Time) {
        if self.missed.is_none() && self.worked < Some(time) {
            self.missed = Some(time);
        }
    }

    /// When it last worked, and when the other depths had gone on without it for a span.
    /// `None` unless they had by `node_worked`.
    pub fn lapse(&self, span: Duration, node_worked: Time) -> Option<(Time, Time)> {
        self.worked.zip(self.missed.map(|missed| missed + span).filter(|due| *due <= node_worked))
    }

    /// What is wrong with it, and from when that holds. Giving no values is wrong only if `is_watched`.
    pub fn fault(
        &self,
        property: Property,
        site: &Site,
        is_watched: bool,
        node_worked: Time,
        context: &Context,
    ) -> Option<(Fault, Time)> {
        let name = property.name();
        let (cause, from) = match self.failure.filter(|failure| failure.is_repeated) {
            Some(failure) => (words(failure.cause).into(), failure.since + FAILS_AFTER),
            None => {
                let (_, due) = self.lapse(CURRENT, node_worked).filter(|_| is_watched)?;
                (format!("it gives no trusted {name}, while the node's other readings go on"), due)
            }
        };
        let at = site.depth_cm.map(|depth| format!(" at {depth} cm")).unwrap_or_default();
        let node = context.node_id;
        let problem = format!(
            "The sensor of node {node}{at} has failed: {cause}. No rule can watch its {name}. Check \
             the sensor. If it was taken out for good, end the node's row in nodes.csv with an \
             `until`, and add a row from then on if the node's other sensors remain."
        );
        Some((Fault::new(format!("node {node}"), problem), from))
    }
}
