//! `soilflow alerts`.

use anyhow::{Result, ensure};
use soilflow_engine::Farm;
use soilflow_notices::Acknowledge;
use soilflow_notify::Route;
use soilflow_sql::Format;

use crate::console;
use crate::server::DEFAULT_ADDRESS;

const OPEN: &str = "\
SELECT alert_id, severity, rule, subject, depth_cm, field_id, round(value, 3) AS value, direction, threshold, started_at,
       acknowledged_at, acknowledged_by
FROM alerts LEFT JOIN (SELECT alert_id, acknowledged_at, acknowledged_by FROM acknowledgements) USING (alert_id)
WHERE resolved_at IS NULL ORDER BY rule, subject, depth_cm";

#[derive(clap::Subcommand)]
pub enum Alerts {
    /// Show the open alerts
    List,
    /// Stop the repeats of open alerts, until they end or a lab result is worse
    Ack {
        /// An alert's id, or a rule and a node or field. One name alone means all its alerts
        #[arg(required = true, num_args = 1..=2, value_name = "ID | RULE SUBJECT")]
        names: Vec<String>,
        /// The name to store with it. The default is your login's
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
    },
    /// Send a test notice to each destination
    Test,
}

impl Alerts {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        match self {
            Alerts::List => {
                super::sql(farm, None)?.print(OPEN, Format::Table, &mut std::io::stdout())
            }
            Alerts::Ack { names, by } => {
                let by = by.or_else(|| std::env::var("USER").ok());
                super::submit(farm, &Acknowledge { names, by })
            }
            Alerts::Test => test(farm),
        }
    }
}

fn test(farm: &Farm) -> Result<()> {
    let settings = farm.settings()?;
    let routes = Route::all(&settings);
    ensure!(!routes.is_empty(), "farm.toml has no destination: add a [[notify.to]] section");
    let link = settings.server.url.clone().unwrap_or_else(|| format!("http://{DEFAULT_ADDRESS}/"));
    let (farm, mut failed) = (farm.name(&settings), Vec::new());
    for (name, outcome) in routes.iter().flat_map(|it| soilflow_notify::test(it, &farm, &link)) {
        match outcome {
            Ok(()) => console::say(&format!("{name}: delivered")),
            Err(failure) => console::say(&format!("{}: {failure}", failed.push_mut(name))),
        }
    }
    ensure!(failed.is_empty(), "the test did not reach {}", failed.join(", "));
    Ok(())
}
