//! Nodes, and depths of a node, that send nothing of use.

use std::time::Duration;

use soilflow_records::{Limit, Time, record};
use soilflow_settings::{NodeRule, Trigger};
use soilflow_tables::{Alert, LimitRow};

use crate::episode::{Episode, Seen};
use crate::sensor::Sensor;
use crate::{Context, Reading, Site, hours};

record! {
    /// A node's newest reading, trusted or not.
    pub(crate) struct Heard {
        pub time: Time,
        /// The node as a whole, and so without a depth.
        pub site: Site,
        /// From when nothing more is expected of the node.
        pub until: Option<Time>,
        /// If that reading is of a failed sensor: the last that was not, or else the node's first.
        #[serde(default)]
        worked: Option<Time>,
    }
}

fn silent_rules<'a>(
    context: &Context<'a>,
) -> impl Iterator<Item = (&'a NodeRule, Duration)> + use<'a> {
    context.rules.iter().filter_map(|rule| match rule.trigger {
        Trigger::Silent(span) => Some((rule, span)),
        _ => None,
    })
}

/// A silence that has fired, and that the reading at `next` ends.
fn episode(rule: &NodeRule, span: Duration, times: (Time, Time), next: Option<Time>) -> Episode {
    let (started_at, fired_at) = times;
    let value = hours(next.unwrap_or(fired_at).distance(started_at));
    Episode {
        rule: rule.name.clone(),
        limit: Limit::Above(hours(span)),
        started_at,
        fired: Some(Seen { time: fired_at, value, interval: None }),
    }
}

impl Heard {
    /// Notes a node's next reading, and whether that showed a sensor to work.
    pub fn record(heard: &mut Option<Heard>, reading: &Reading, works: bool) {
        let time = reading.time;
        let until = if reading.is_retired { Some(time) } else { reading.until };
        let site = || Site { field_id: None, depth_cm: None };
        let this = heard.get_or_insert_with(|| Heard { time, site: site(), until, worked: None });
        this.worked = (!works).then(|| this.worked());
        (this.time, this.until) = (time, until);
        this.site.set_field(reading.field_id);
    }

    /// When any of the node's sensors last worked.
    pub fn worked(&self) -> Time {
        self.worked.unwrap_or(self.time)
    }

    /// The alerts that the silence since raises by the next working reading, or if none comes.
    pub fn silences(&self, context: &Context, next: Option<Time>, alerts: &mut Vec<Alert>) {
        for (rule, span) in silent_rules(context) {
            let fired_at = self.worked() + span;
            let excuses = |end: Option<Time>| end.is_some_and(|end| end <= fired_at);
            if excuses(next) || excuses(self.until) || !context.covers(rule, &self.site) {
                continue;
            }
            let episode = episode(rule, span, (self.worked(), fired_at), next);
            alerts.extend(context.alert(&self.site, &episode, next));
        }
    }

    /// The alerts about one depth that the others have gone on without, until `next` or still.
    pub fn silences_of(
        &self,
        sensor: &Sensor,
        context: &Context,
        next: Option<Time>,
        alerts: &mut Vec<Alert>,
    ) {
        for (rule, span) in silent_rules(context) {
            if let Some(times) =
                sensor.health().and_then(|health| health.lapse(span, self.worked()))
                && sensor.site.depth_cm.is_some()
                && context.covers(rule, &sensor.site)
            {
                alerts.extend(context.alert(&sensor.site, &episode(rule, span, times, next), next));
            }
        }
    }

    pub fn limits(&self, context: &Context) -> impl Iterator<Item = LimitRow> {
        context.rules_at(&self.site).filter_map(|rule| {
            let Trigger::Silent(span) = rule.trigger else { return None };
            Some(context.limit(rule, &self.site, Some(Limit::Above(hours(span)))))
        })
    }
}
