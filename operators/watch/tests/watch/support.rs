//! A node under rules as `farm.toml` gives them.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_records::{Digest, NodeId, Time, real};
use soilflow_settings::{NodeRule, Settings};
use soilflow_tables::{Alert, LimitRow};
use soilflow_watch::{Context, Flags, Observed, Reading, Soil, Verdict, Watch};

pub const DRY: &str = "name = 'dry'\nproperty = 'moisture'\nbelow = 0.20\n";
pub const ROOTS: &str = "name = 'roots'\nproperty = 'moisture'\nlimit = 'FAO-56'\n";

pub fn at(hour: f64) -> Time {
    Time((hour * 3.6e9).round() as i64)
}

pub fn hour_of(time: Time) -> f64 {
    time.0 as f64 / 3.6e9
}

/// A reading in the field "North".
pub fn probe(hour: f64, depth_cm: f64, moisture: f64) -> Reading<'static> {
    Reading {
        time: at(hour),
        installation: Digest::default(),
        field_id: Some("North"),
        depth_cm: Some(real(depth_cm)),
        flags: Flags::default(),
        temperature_c: None,
        tension_kpa: None,
        bulk_ec: None,
        is_probe: true,
        moisture: Some(Observed {
            property: "moisture",
            value: real(moisture),
            ..Observed::default()
        }),
        others: &[],
        frame: None,
        until: None,
        is_retired: false,
    }
}

/// The same reading as a model's, give or take 0.03.
pub fn estimated(mut reading: Reading) -> Reading {
    let moisture = reading.moisture.as_mut().unwrap();
    moisture.interval = Some((moisture.value - 0.03, moisture.value + 0.03));
    reading
}

pub struct Node {
    pub id: NodeId,
    pub watch: Watch,
    pub soils: BTreeMap<Arc<str>, Soil>,
    pub resolved: Vec<Alert>,
    rules: Vec<NodeRule>,
}

impl Node {
    /// Each rule is the body of an `[[alerts]]` section.
    pub fn new(rules: &[impl AsRef<str>]) -> Node {
        let text: String = rules.iter().map(|r| format!("[[alerts]]\n{}\n", r.as_ref())).collect();
        Node {
            id: "N1".into(),
            watch: Watch::default(),
            soils: BTreeMap::new(),
            resolved: Vec::new(),
            rules: Settings::parse(&text).unwrap().alerts.nodes,
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context { node_id: &self.id, rules: &self.rules, soils: &self.soils }
    }

    pub fn observe(&mut self, reading: Reading) -> Option<Verdict> {
        let mut watch = std::mem::take(&mut self.watch);
        let verdict = watch.observe(&reading, &self.context());
        self.watch = watch;
        self.resolved.extend(verdict.iter().flat_map(|verdict| verdict.resolved.clone()));
        verdict
    }

    /// Takes values at 10 cm from hour 0 on, and returns their flags.
    pub fn hourly(&mut self, values: &[f64]) -> Vec<String> {
        let verdicts =
            (0..).zip(values).map(|(hour, &v)| self.observe(probe(hour.into(), 10.0, v)));
        verdicts.map(|verdict| verdict.unwrap().flags.text().into_owned()).collect()
    }

    pub fn open(&self) -> Vec<Alert> {
        self.watch.alerts(&self.context())
    }

    pub fn silences(&self) -> Vec<Alert> {
        self.watch.silences(&self.context())
    }

    pub fn limits(&self) -> Vec<LimitRow> {
        self.watch.limits(&self.context())
    }

    /// The hours of the resolved alerts, and then of the open ones.
    pub fn episodes(&self) -> Vec<(f64, f64, Option<f64>)> {
        self.resolved.iter().chain(&self.open()).map(hours).collect()
    }
}

/// The hours at which an alert started, fired and was resolved.
pub fn hours(alert: &Alert) -> (f64, f64, Option<f64>) {
    let hour = |time: Option<Time>| time.map(hour_of);
    (hour(alert.started_at).unwrap(), hour(alert.fired_at).unwrap(), hour(alert.resolved_at))
}
