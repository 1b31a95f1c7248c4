//! Nodes that send nothing.

use soilflow_records::{Limit, Time, record};
use soilflow_settings::Trigger;
use soilflow_tables::{Alert, LimitRow};

use crate::episode::{Episode, Seen};
use crate::{Context, Reading, Site, hours};

record! {
    /// A node's newest reading, trusted or not.
    pub(crate) struct Heard {
        pub time: Time,
        /// The node as a whole, and so without a depth.
        pub site: Site,
        /// From when nothing more is expected of the node.
        pub until: Option<Time>,
    }
}

impl Heard {
    /// Notes a node's next reading.
    pub fn record(heard: &mut Option<Heard>, reading: &Reading) {
        let time = reading.time;
        let until = if reading.is_retired { Some(time) } else { reading.until };
        let site = || Site { field_id: None, depth_cm: None };
        let this = heard.get_or_insert_with(|| Heard { time, site: site(), until });
        (this.time, this.until) = (time, until);
        this.site.set_field(reading.field_id);
    }

    /// The alerts that the silence since raises by the next reading, or if none comes.
    pub fn silences(&self, context: &Context, next: Option<Time>, alerts: &mut Vec<Alert>) {
        for rule in context.rules {
            let Trigger::Silent(span) = rule.trigger else { continue };
            let fired_at = self.time + span;
            let excuses = |end: Option<Time>| end.is_some_and(|end| end <= fired_at);
            if excuses(next) || excuses(self.until) || !context.covers(rule, &self.site) {
                continue;
            }
            let value = hours(next.map_or(span, |next| next.distance(self.time)));
            let episode = Episode {
                rule: rule.name.clone(),
                limit: Limit::Above(hours(span)),
                started_at: self.time,
                fired: Some(Seen { time: fired_at, value, interval: None }),
            };
            alerts.extend(context.alert(&self.site, &episode, next));
        }
    }

    pub fn limits(&self, context: &Context) -> impl Iterator<Item = LimitRow> {
        context.rules_at(&self.site).filter_map(|rule| {
            let Trigger::Silent(span) = rule.trigger else { return None };
            Some(context.limit(rule, &self.site, Some(Limit::Above(hours(span)))))
        })
    }
}
