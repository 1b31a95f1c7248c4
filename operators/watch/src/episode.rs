//! One rule's progress through a series of values.

use soilflow_records::{Real, Rule, Time, record};

use crate::Value;

record! {
    /// A spell past a rule's limit.
    pub struct Episode {
        /// The rule as it stood.
        pub rule: Rule,
        /// The first reading past the limit.
        pub started_at: Time,
        /// `None` until the limit has been crossed for the rule's `hold`.
        pub fired: Option<Fired>,
    }

    /// The reading that turned a spell into an alert.
    #[derive(Copy)]
    pub struct Fired {
        /// Its time.
        pub at: Time,
        /// Its value.
        pub value: Real,
        /// Whether that is a model's.
        pub is_estimate: bool,
    }
}

/// Advances a rule by one trusted value. Returns the alert that the value resolves, if any.
pub(crate) fn advance(open: &mut Option<Episode>, rule: &Rule, reading: &Value) -> Option<Episode> {
    let Value { time, value, interval, .. } = *reading;
    if open.as_ref().is_some_and(|episode| episode.fired.is_some()) {
        return open.take_if(|_| rule.is_cleared_by(value));
    }
    if rule.is_crossed_by(value) {
        let episode = open.get_or_insert_with(|| Episode {
            rule: rule.clone(),
            started_at: time,
            fired: None,
        });
        if episode.started_at + rule.hold <= time {
            episode.fired = Some(Fired { at: time, value, is_estimate: interval.is_some() });
        }
    } else {
        // Hysteresis holds an alert open; it does not keep the clock of `for` running.
        *open = None;
    }
    None
}
