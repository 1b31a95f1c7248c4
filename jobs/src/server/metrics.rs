//! What Prometheus reads.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use soilflow_engine::{Event, Status};
use soilflow_records::Time;

type Label = [(&'static str, String); 1];
type Seconds = Gauge<f64, AtomicU64>;

/// The name, the meaning and the value of each plain count of the status.
type Count = (&'static str, &'static str, fn(&Status) -> i64);
const COUNTS: [Count; 6] = [
    ("problems", "Rows of the table problems", |status| status.problems.len() as i64),
    ("days_to_revise", "Stored node-days that are still to be revised", |status| {
        status.days_to_revise as i64
    }),
    ("tasks", "Tasks that wait or run", |status| status.tasks as i64),
    ("open_alerts", "Alerts that are open", |status| status.open_alerts as i64),
    ("waiting_notices", "Notices that have not been delivered", |status| status.notices as i64),
    ("dataflow_records", "Records that the dataflow holds", |status| status.held),
];

pub struct Metrics {
    registry: Registry,
    records: Family<Label, Counter>,
    rejects: Counter,
    lag: Family<Label, Gauge>,
    /// It has no sample until there is a reading.
    reading_age: Family<[(&'static str, &'static str); 0], Seconds>,
    commit: Histogram,
    counts: [Gauge; COUNTS.len()],
}

impl Metrics {
    pub fn new() -> Metrics {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("soilflow");
        let all = &mut registry;
        Metrics {
            records: add(all, "records", "Records taken in", Family::default()),
            rejects: add(all, "rejects", "Rows added to rejects", Counter::default()),
            lag: add(all, "kafka_lag", "Messages that are still to be read", Family::default()),
            reading_age: add(
                all,
                "newest_reading_age_seconds",
                "Age of the newest trusted reading",
                Family::default(),
            ),
            commit: add(
                all,
                "commit_seconds",
                "Time to derive and commit an epoch",
                Histogram::new(exponential_buckets(0.01, 2.0, 13)),
            ),
            counts: COUNTS.map(|(name, help, _)| add(all, name, help, Gauge::default())),
            registry,
        }
    }

    pub fn observe(&self, event: &Event, now: Time) {
        match event {
            Event::Rejects(rejects) => drop(self.rejects.inc_by(rejects.len() as u64)),
            Event::Committed(took) => self.commit.observe(took.as_secs_f64()),
            Event::Status(status) => {
                for (kind, count) in &status.records {
                    let counter = self.records.get_or_create(&[("kind", kind.to_string())]);
                    counter.inc_by(count - counter.get());
                }
                for (topic, lag) in &status.lag {
                    self.lag.get_or_create(&[("topic", topic.clone())]).set(*lag);
                }
                if let Some(newest) = status.newest_reading {
                    self.reading_age.get_or_create(&[]).set((now.0 - newest.0) as f64 / 1e6);
                }
                for (gauge, (.., count)) in self.counts.iter().zip(COUNTS) {
                    gauge.set(count(status));
                }
            }
            _ => {}
        }
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .map_or(String::new(), |()| text)
    }
}
