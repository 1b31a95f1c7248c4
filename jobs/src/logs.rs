//! What a run reports, as one JSON object to a line.

use soilflow_engine::{Event, Summary};
use tracing::{Level, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Sends the events of soilflow's crates to standard error. Libraries' own could quote a secret.
pub fn start(is_json: bool) {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    let lines = match is_json {
        true => lines.json().flatten_event(true).boxed(),
        false => lines.with_ansi(false).without_time().boxed(),
    };
    let own = Targets::new().with_target("soilflow", Level::INFO);
    tracing_subscriber::registry().with(lines).with(own).init();
}

pub fn notice(text: &str) {
    info!(event = "notice", "{text}");
}

pub fn error(text: &str) {
    tracing::error!(event = "error", "{text}");
}

pub fn report(event: Event) {
    match event {
        Event::Alerts(alerts) => {
            for alert in alerts {
                let event = if alert.resolved_at.is_none() { "alert" } else { "resolved" };
                let (id, rule, subject, severity) =
                    (&alert.alert_id, &alert.rule, &*alert.subject, &*alert.severity);
                let (value, threshold, message) =
                    (alert.value.0, alert.threshold.0, crate::console::describe_alert(alert));
                warn!(event, alert_id = id, rule, subject, severity, value, threshold, "{message}");
            }
        }
        Event::Withdrawn(alert) => {
            info!(
                event = "withdrawn",
                alert_id = alert.alert_id,
                rule = alert.rule,
                subject = &*alert.subject
            );
        }
        Event::Rejects(rejects) => {
            for reject in rejects {
                warn!(
                    event = "reject",
                    source = &*reject.source,
                    position = reject.position,
                    "{}",
                    reject.reason
                );
            }
        }
        Event::Problems { added, ended } => {
            for row in added {
                warn!(event = "problem", subject = row.subject, "{}", row.problem);
            }
            for row in ended {
                info!(event = "problem-ended", subject = row.subject, "{}", row.problem);
            }
        }
        Event::Notice(text) => notice(text),
        Event::Progress(text) => info!(event = "progress", "{text}"),
        Event::Committed(took) => info!(event = "commit", seconds = took.as_secs_f64()),
        Event::Configured(_) | Event::Status(_) => {}
    }
}

pub fn summarise(summary: &Summary) {
    let (records, commits) = (summary.records.values().sum::<u64>(), summary.epochs);
    info!(event = "stopped", records, commits);
}
