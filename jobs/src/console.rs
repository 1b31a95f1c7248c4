//! What the user reads in the terminal.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use soilflow_engine::{Event, Summary};
use soilflow_records::unit_of;
use soilflow_sql::printable;
use soilflow_tables::{Alert, Reject};

/// Loading a history can add thousands of rows in one epoch; the tables have them all.
const MOST_LINES: usize = 10;

/// Prints a line. A run goes on if nobody is reading.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{}", printable(line));
}

/// Prints a line to standard error.
pub fn warn(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

/// Whether the cause is only that the reader of our output has seen enough, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Prints what a run reports.
pub fn report(event: Event) {
    match event {
        Event::Alerts(alerts) => {
            let (open, mut resolved): (Vec<_>, Vec<_>) =
                alerts.iter().partition(|alert| alert.resolved_at.is_none());
            resolved.sort_by_key(|alert| alert.resolved_at);
            let earlier = resolved.len().saturating_sub(MOST_LINES);
            if earlier > 0 {
                say(&format!("past   {earlier} earlier episodes are in the table alerts"));
            }
            resolved[earlier..].iter().chain(&open).for_each(|alert| say(&describe_alert(alert)));
        }
        Event::Withdrawn(alert) => {
            say(&format!(
                "void   {}: {}: corrected data or rules do not support it",
                alert.rule,
                place(alert)
            ));
        }
        Event::Rejects(rejects) => {
            for Reject { source, position, reason, .. } in rejects.iter().take(MOST_LINES) {
                warn(&format!("rejected {source}, {position}: {reason}"));
            }
            if rejects.len() > MOST_LINES {
                warn(&format!(
                    "rejected {} more; see the table rejects",
                    rejects.len() - MOST_LINES
                ));
            }
        }
        Event::Problems { added, .. } => {
            added.iter().for_each(|row| warn(&format!("problem {}: {}", row.subject, row.problem)))
        }
        Event::Notice(text) | Event::Progress(text) => warn(text),
        Event::Configured(_) | Event::Committed(_) | Event::Status(_) => {}
    }
}

fn place(alert: &Alert) -> String {
    let mut place = alert.subject.to_string();
    place.extend(alert.depth_cm.map(|depth| format!(" at {depth} cm")));
    place.extend(
        alert
            .field_id
            .iter()
            .filter(|_| alert.node_id.is_some())
            .map(|field| format!(" in {field}")),
    );
    place
}

/// An alert in one line.
pub fn describe_alert(alert: &Alert) -> String {
    let Alert { rule, property, value, direction, threshold, basis, .. } = alert;
    let (place, unit) = (place(alert), unit_of(property));
    let threshold = (threshold.0 * 1e4).round() / 1e4;
    let since = alert.started_at.map(|time| format!(" since {time}")).unwrap_or_default();
    if property == "silent" {
        return match alert.resolved_at {
            Some(end) => format!("over   {rule}: {place}: no trusted reading{since}, until {end}"),
            None => format!(
                "ALERT  {rule}: {place}: no trusted reading for over {threshold} hours{since}"
            ),
        };
    }
    if let Some(advice) = alert.advice.as_ref().filter(|_| alert.resolved_at.is_none()) {
        return format!("ALERT  {rule}: {place}: {advice}");
    }
    // The value is the hours when it fired, which says nothing of how long it has lasted since.
    if property == "stuck" {
        return match alert.resolved_at {
            Some(end) => format!("over   {rule}: {place}: stuck{since}, until {end}"),
            None => format!("ALERT  {rule}: {place}: stuck for over {threshold} {unit}{since}"),
        };
    }
    if let Some(resolved_at) = alert.resolved_at {
        return format!(
            "over   {rule}: {place}: {property} was {direction} {threshold}{since}, until {resolved_at}"
        );
    }
    let decimals = if value.abs() < 10.0 { 3 } else { 0 };
    let mut line = format!(
        "ALERT  {rule}: {place}: {property} {value:.decimals$} {unit} ({basis}), {direction} {threshold}{since}"
    );
    line.extend(alert.sample_id.iter().map(|sample| format!(", in sample {sample}")));
    line.extend(alert.probability.map(|chance| format!(", with probability {chance:.2}")));
    line.extend(alert.area_ha.map(|area| format!(", on about {area:.2} ha")));
    line
}

/// Prints what a run did.
pub fn summarise(summary: &Summary) {
    fn list(counts: impl Iterator<Item = (impl std::fmt::Display, u64)>) -> String {
        let parts: Vec<_> = counts
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| format!("{count} {name}"))
            .collect();
        if parts.is_empty() { "none".into() } else { parts.join(", ") }
    }
    say(&format!(
        "Records taken in: {}",
        list(summary.records.iter().map(|(kind, count)| (kind, *count)))
    ));
    say(&format!(
        "Rows added or revised: {}",
        list(summary.rows.iter().map(|(table, count)| (table, *count)))
    ));
    if !summary.tasks.is_empty() {
        say(&format!("Tasks: {}", list(summary.tasks.iter().map(|(task, count)| (task, *count)))));
    }
    say(&format!(
        "Commits: {}; most records held in the dataflow: {}",
        summary.epochs, summary.most_held
    ));
}

/// Runs long work with a bar on a terminal, and elsewhere with a line for each tenth.
pub fn with_progress<T>(work: impl FnOnce(&(dyn Fn(&str, f32) + Sync)) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% ({eta} left)");
    let bar =
        ProgressBar::new(100).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let is_terminal = std::io::stderr().is_terminal();
    let last_tenth = AtomicU64::new(0);
    let done = work(&|stage, share| {
        let percent = (share * 100.0) as u64;
        if is_terminal {
            bar.set_message(stage.to_string());
            bar.set_position(percent);
        } else if last_tenth.swap(percent / 10, Ordering::Relaxed) != percent / 10 {
            warn(&format!("{stage}: {percent}%"));
        }
    });
    bar.finish_and_clear();
    done
}
