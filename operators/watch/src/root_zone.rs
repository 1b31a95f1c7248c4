//! The mean moisture of a node's root zone, and one rule's progress through it.

use soilflow_records::{Limit, Real, Time, real, record};
use soilflow_settings::{NodeRule, RootZone};
use soilflow_tables::LimitRow;

use crate::episode::{Episode, Episodes, Seen, Side};
use crate::sensor::Sensor;
use crate::soil::Allowance;
use crate::{CURRENT, Value};

record! {
    pub(crate) struct Zone {
        pub rule: String,
        pub episodes: Episodes,
        /// The time of a row that some current depth has yet to join.
        pub pending: Option<Time>,
        layers: Vec<Layer>,
    }

    /// A depth that has had a part in the mean. It is stored without its fields' names.
    #[serde(into = "(Real, Real, bool)")]
    struct Layer {
        depth_cm: Real,
        /// How much wetter than the mean it was, when it was last current.
        excess: Real,
        is_current: bool,
    }
}

impl From<Layer> for (Real, Real, bool) {
    fn from(Layer { depth_cm, excess, is_current }: Layer) -> Self {
        (depth_cm, excess, is_current)
    }
}

/// A root-zone rule, at a node where it has all that it needs.
pub(crate) struct Profile<'a> {
    pub rule: &'a NodeRule,
    pub settings: &'a RootZone,
    pub allowance: Allowance,
    /// All of the node's, from the top down.
    pub sensors: &'a [Sensor],
}

impl Profile<'_> {
    /// The moisture sensors in the root zone, each with its depth.
    pub fn members(&self) -> impl Iterator<Item = (Real, &Sensor)> {
        self.sensors.iter().filter_map(|sensor| {
            let depth = sensor.site.depth_cm?;
            let is_within = (0.0..=self.allowance.root_depth_cm).contains(&depth.0);
            let counts = self.rule.scope.covers_depth(Some(depth)) && sensor.reports("moisture");
            (is_within && counts).then_some((depth, sensor))
        })
    }

    /// Whether every member that still reports has done so at a time.
    pub fn is_complete(&self, time: Time) -> bool {
        self.members().all(|(_, sensor)| sensor.heard == time || sensor.heard + CURRENT < time)
    }

    /// The newest trusted moisture of each member that has one from a time on, with the share of
    /// the root zone that lies nearer to it than to any other.
    fn shares(&self, since: Time) -> impl Iterator<Item = (Real, f64, &Value)> {
        let values = self.members().filter_map(move |(depth, sensor)| {
            Some((depth, sensor.value("moisture").filter(|value| value.time >= since)?))
        });
        let (mut values, mut top) = (values.peekable(), 0.0);
        let root_depth_cm = self.allowance.root_depth_cm;
        std::iter::from_fn(move || {
            let (depth, value) = values.next()?;
            let bottom = values.peek().map_or(root_depth_cm, |(next, _)| (depth.0 + next.0) / 2.0);
            let thickness = bottom - std::mem::replace(&mut top, bottom);
            Some((depth, thickness / root_depth_cm, value))
        })
    }

    /// The mean of the current depths. Its interval takes their errors to be alike, as one model's are.
    fn mean(&self, time: Time) -> Seen {
        let (mut sums, mut is_estimate) = ([0.0; 3], false);
        for (_, share, moisture) in self.shares(time - CURRENT) {
            let (low, high) = moisture.interval.unwrap_or((moisture.value, moisture.value));
            for (sum, part) in sums.iter_mut().zip([moisture.value, low, high]) {
                *sum += share * part.0;
            }
            is_estimate |= moisture.interval.is_some();
        }
        let [value, low, high] = sums.map(rounded);
        Seen { time, value, interval: is_estimate.then_some((low, high)) }
    }

    /// The mean when a member last gave a trusted moisture.
    pub fn newest(&self) -> Option<Seen> {
        let times = self.members().filter_map(|(_, sensor)| Some(sensor.value("moisture")?.time));
        times.max().map(|time| self.mean(time))
    }

    /// Completes the row of the rule's limit.
    pub fn describe(&self, row: LimitRow, source: String, now: Time) -> LimitRow {
        let row = LimitRow { root_depth_cm: Some(real(self.allowance.root_depth_cm)), ..row };
        let depths = |is_current: bool| {
            let named = self.members().filter(|(_, sensor)| {
                is_current == sensor.value("moisture").is_some_and(|v| now <= v.time + CURRENT)
            });
            named.map(|(depth, _)| depth.to_string()).collect::<Vec<_>>().join(", ")
        };
        let (current, lost) = (depths(true), depths(false));
        if current.is_empty() && lost.is_empty() {
            let note = format!(
                "No sensor that the rule covers is known to be in the top {} cm: give the readings \
                 or the node a `depth_cm`, or the rule another `root_depth_cm`.",
                self.allowance.root_depth_cm
            );
            return LimitRow { note: Some(note), ..row };
        }
        let mut note = source;
        for (depths, words) in [(current, "Measured at"), (lost, "No trusted reading of late at")] {
            if !depths.is_empty() {
                note = format!("{note} {words} {depths} cm.");
            }
        }
        LimitRow { threshold: Some(self.allowance.limit), note: Some(note), ..row }
    }
}

/// So that the mean of values at a limit is not past it.
fn rounded(moisture: f64) -> Real {
    real((moisture * 1e6).round() / 1e6)
}

impl Zone {
    pub fn new(rule: &NodeRule) -> Zone {
        let (episodes, layers) = (Episodes::default(), Vec::new());
        Zone { rule: rule.name.clone(), episodes, pending: None, layers }
    }

    /// Advances the rule by the profile at a time. Returns the alert that this resolves, if any.
    pub fn judge(&mut self, profile: &Profile, time: Time) -> Option<Episode> {
        self.pending = None;
        profile.shares(time).next()?;
        // A depth that is new, or back, can join a row that seemed complete without it.
        self.episodes.retract(time);
        let seen = profile.mean(time);
        let bridged = self.bridge(profile, time);
        let (driest, wettest) = (seen.value.min(bridged), seen.value.max(bridged));
        let Allowance { limit, clear_at, .. } = profile.allowance;
        let side = if wettest < limit {
            Side::Past { limit: Limit::Below(limit), since: time, hold: profile.settings.hold }
        } else if driest >= clear_at {
            Side::Clear
        } else {
            Side::Between
        };
        self.episodes.advance(&self.rule, side, seen)
    }

    /// The mean if each lost depth has kept its distance from it. Unlike the mean of the current
    /// depths, this does not step when one drops out.
    fn bridge(&mut self, profile: &Profile, time: Time) -> Real {
        let is_current = |moisture: &Value| time <= moisture.time + CURRENT;
        let (mut sum, mut current_share) = (0.0, 0.0);
        for (depth, share, moisture) in profile.shares(Time(i64::MIN)) {
            if is_current(moisture) {
                sum += share * moisture.value.0;
                current_share += share;
            } else if let Some(layer) = self.layers.iter().find(|layer| layer.depth_cm == depth) {
                sum += share * layer.excess.0;
            }
        }
        let mean = rounded(sum / current_share);
        for (depth_cm, _, moisture) in profile.shares(Time(i64::MIN)) {
            let found = self.layers.binary_search_by_key(&depth_cm, |layer| layer.depth_cm);
            let index = found.unwrap_or_else(|index| {
                self.layers.insert(index, Layer { depth_cm, excess: real(0.0), is_current: false });
                index
            });
            let layer = &mut self.layers[index];
            layer.is_current = is_current(moisture);
            if layer.is_current {
                layer.excess = rounded((moisture.value - mean).0);
            }
        }
        mean
    }
}
