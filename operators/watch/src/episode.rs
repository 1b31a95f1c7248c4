//! One rule's progress through a series of values.

use soilflow_records::{Real, Rule, Time, record};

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
    }
}

/// Advances a rule by one trusted value. Returns the alert that the value resolves, if any.
pub(crate) fn advance(
    open: &mut Option<Episode>,
    rule: &Rule,
    time: Time,
    value: Real,
) -> Option<Episode> {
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
            episode.fired = Some(Fired { at: time, value });
        }
    } else {
        // Hysteresis holds an alert open; it does not keep the clock of `for` running.
        *open = None;
    }
    None
}
