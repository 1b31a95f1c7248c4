//! `soilflow status`, and the file that a run keeps for it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_dashboard::FarmTables;
use soilflow_engine::{Event, Farm, Status};
use soilflow_records::Time;
use soilflow_sql::Format;

use crate::console::say;

const WRITE_EVERY: Duration = Duration::from_secs(2);

const TABLES: &str = "\
SELECT (SELECT count(DISTINCT node_id) FROM latest) AS nodes,
       (SELECT max(time) FROM latest WHERE node_id IS NOT NULL) AS newest_reading,
       (SELECT count(*) FROM alerts WHERE resolved_at IS NULL) AS open_alerts,
       (SELECT count(CASE event WHEN 'queued' THEN 1 END) - count(CASE WHEN event IN ('delivered', 'dropped') THEN 1 END)
        FROM notifications) AS waiting_notices,
       (SELECT count(*) FROM problems) AS problems,
       (SELECT count(*) FROM rejects) AS rejects,
       (SELECT count(*) FROM models WHERE status IN ('waiting', 'failed')) AS models_not_ready";

/// What needs attention, a line for each.
const LISTS: [&str; 2] = ["\
SELECT concat('Problem with ', subject, ', since ', to_char(since, '%F %R UTC'), ': ', problem) AS line
FROM problems ORDER BY since, subject, problem", "\
SELECT concat('Not read in ', source, ': ', string_agg(label, ', ' ORDER BY position),
              '. `soilflow inspect` shows the mapping that reads or ignores them.') AS line
FROM input_columns WHERE needs_mapping GROUP BY source ORDER BY source"];

#[derive(Deserialize)]
struct Line {
    line: String,
}

#[derive(Serialize, Deserialize)]
struct Written {
    at: Time,
    process: u32,
    dashboard: Option<String>,
    status: Status,
}

/// Writes what a run says of itself.
pub struct StatusFile {
    path: PathBuf,
    dashboard: Option<String>,
    written: Option<Instant>,
}

impl StatusFile {
    pub fn new(farm: &Farm, dashboard: Option<String>) -> StatusFile {
        StatusFile { path: farm.status_file(), dashboard, written: None }
    }

    /// The file is only a convenience, so a run goes on without it.
    pub fn observe(&mut self, event: &Event) {
        let Event::Status(status) = event else { return };
        if self.written.is_none_or(|at| at.elapsed() >= WRITE_EVERY) {
            self.written = Some(Instant::now());
            let (dashboard, status) = (self.dashboard.clone(), (*status).clone());
            let json = serde_json::to_vec(&Written {
                at: Time::now(),
                process: std::process::id(),
                dashboard,
                status,
            });
            let staged = self.path.with_extension("tmp");
            drop(
                std::fs::write(&staged, json.unwrap_or_default())
                    .and_then(|()| std::fs::rename(staged, &self.path)),
            );
        }
    }
}

pub fn execute(farm: &Farm) -> Result<()> {
    let written = std::fs::read(farm.status_file())
        .ok()
        .and_then(|json| serde_json::from_slice::<Written>(&json).ok());
    let ago = |time: Time| {
        humantime::format_duration(Duration::from_secs(time.distance(Time::now()).as_secs()))
    };
    match (farm.is_running(), written) {
        (true, Some(Written { at, process, dashboard, status })) => {
            say(&format!("Running as process {process}, which last reported {} ago.", ago(at)));
            dashboard.iter().for_each(|url| say(&format!("Dashboard: {url}")));
            say(&format!(
                "Work in hand: {} tasks, {} stored node-days to revise.",
                status.tasks, status.days_to_revise
            ));
            status.lag.iter().for_each(|(topic, lag)| say(&format!("Unread in {topic}: {lag}")));
        }
        (true, None) => say("Starting."),
        (false, Some(Written { at, .. })) => {
            say(&format!("Not running. It last ran {} ago.", ago(at)))
        }
        (false, None) => say("Not running."),
    }
    let settings = farm.settings().inspect_err(|error| {
        say(&format!("The settings cannot be used, so soilflow will not start: {error:#}"))
    });
    let engine = super::sql(farm, None)?;
    engine.print(TABLES, Format::Table, &mut std::io::stdout())?;
    for query in LISTS {
        let mut json = Vec::new();
        engine.print(query, Format::Json, &mut json)?;
        serde_json::from_slice::<Vec<Line>>(&json)?.iter().for_each(|it| say(&it.line));
    }
    let view = super::report::view(farm, &settings.unwrap_or_default());
    let tables = FarmTables { root: farm.root().into(), engine };
    let fields = farm.storage()?.block_on(tables.statuses(&view))?;
    if !fields.is_empty() && !farm.is_running() {
        say("The fields when it last ran:");
    }
    fields.iter().for_each(|line| say(line));
    Ok(())
}
