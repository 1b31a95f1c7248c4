//! `soilflow run`.

use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::low_level::exit;
use soilflow_engine::{Cluster, Event, Farm, Options, Until};
use soilflow_records::Time;

use super::status::StatusFile;
use crate::server::{DEFAULT_ADDRESS, Server};
use crate::{console, logs};

#[derive(clap::Args, Default)]
pub struct Run {
    /// Take in all that is there, finish the work that follows from it, and exit
    #[arg(long)]
    once: bool,
    /// How many dataflow workers [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    /// Where to serve the dashboard [default: 127.0.0.1:7645 or a free port; none with --once]
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// Where to serve SQL to PostgreSQL clients, such as 127.0.0.1:5433
    #[arg(long, value_name = "ADDR")]
    postgres: Option<String>,
    /// Report as JSON lines on standard error
    #[arg(long, env = "SOILFLOW_JSON_LOGS")]
    json_logs: bool,
    /// Where every process of a cluster listens, on a private network
    #[arg(long, value_name = "ADDR,ADDR...", value_delimiter = ',', requires = "process")]
    cluster: Vec<String>,
    /// Which of those this is, from 0. Process 0 commits
    #[arg(long, value_name = "N", requires = "cluster")]
    process: Option<usize>,
    #[command(flatten)]
    clock: Clock,

    // These change how the tables are reached, never what is in them. Tests check just that.
    #[arg(long, hide = true)]
    epoch_records: Option<NonZeroUsize>,
    #[arg(long, hide = true)]
    open_days: Option<usize>,
    #[arg(long, hide = true)]
    serialise: bool,
}

#[derive(clap::Args, Default)]
pub struct Clock {
    /// Judge times against this one, not the clock
    #[arg(long, value_name = "TIME", env = "SOILFLOW_NOW")]
    pub now: Option<Time>,
}

impl Run {
    pub fn once(now: Option<Time>) -> Run {
        Run { once: true, clock: Clock { now }, ..Run::default() }
    }

    pub fn serving(http: Option<String>) -> Run {
        Run { http, ..Run::default() }
    }

    pub fn execute(self, farm: &Farm) -> Result<()> {
        logs::start(self.json_logs);
        if !self.json_logs {
            return self.run(farm, console::report, console::warn, console::summarise);
        }
        self.run(farm, logs::report, logs::notice, logs::summarise).or_else(|error| {
            logs::error(&format!("{error:#}"));
            exit(1)
        })
    }

    fn options(&self) -> Result<Options> {
        let defaults = Options::new(if self.once { Until::Drained } else { Until::Stopped });
        let cluster =
            self.process.map(|process| Cluster::new(self.cluster.clone(), process)).transpose()?;
        Ok(Options {
            workers: self.workers.map_or(defaults.workers, usize::from),
            now: self.clock.now,
            epoch_records: self.epoch_records.map_or(defaults.epoch_records, NonZeroUsize::get),
            open_days: self.open_days.unwrap_or(defaults.open_days),
            serialise: self.serialise,
            cluster: cluster.filter(|_| self.cluster.len() > 1),
            address: format!("http://{DEFAULT_ADDRESS}"),
            page_of: soilflow_dashboard::page_of,
            ..defaults
        })
    }

    fn run(
        &self,
        farm: &Farm,
        report: fn(Event),
        tell: fn(&str),
        summarise: fn(&soilflow_engine::Summary),
    ) -> Result<()> {
        let mut options = self.options()?;
        if options.cluster.is_some() {
            start_again_when_a_peer_is_lost(Arc::clone(&options.stop), tell);
        }
        if options.cluster.as_ref().is_some_and(|cluster| !cluster.is_leader()) {
            // It stores nothing, so a signal may end it at once.
            ensure!(
                self.http.is_none() && self.postgres.is_none(),
                "only process 0 serves --http and --postgres"
            );
            return soilflow_engine::run(farm, &options, &mut |event| report(event)).map(drop);
        }
        for signal in [SIGINT, SIGTERM] {
            // The first signal lets the epoch finish. A second ends the process, which is safe too.
            signal_hook::flag::register_conditional_shutdown(
                signal,
                130,
                Arc::clone(&options.stop),
            )?;
            signal_hook::flag::register(signal, Arc::clone(&options.stop))?;
        }
        let root = farm.root().display();
        ensure!(!farm.is_running(), "soilflow is already running on {root}");
        if !farm.exists() {
            tell(&format!("{root} is not a farm yet, so it starts empty"));
        }
        let serves = !self.once || self.http.is_some() || self.postgres.is_some();
        let server = serves
            .then(|| {
                Server::start(farm, self.http.as_deref(), self.postgres.as_deref(), self.clock.now)
            })
            .transpose()?;
        if let Some(server) = &server {
            options.address.clone_from(&server.url);
            tell(&format!("Running {root}. Ctrl-C stops it."));
            tell(&format!("Dashboard: {}", server.url));
            server.postgres.iter().for_each(|address| tell(&format!("PostgreSQL: {address}")));
        }
        let mut status = StatusFile::new(farm, server.as_ref().map(|server| server.url.clone()));
        let summary = soilflow_engine::run(farm, &options, &mut |event| {
            server.iter().for_each(|server| server.observe(&event));
            status.observe(&event);
            if let Event::Status(_) = event {
                // The allocator gives freed memory back only when it is called, and an idle farm seldom does.
                mimalloc::collect(false);
            }
            report(event);
        })?;
        summarise(&summary);
        let mut failures = summary.failures;
        failures.sort();
        failures.dedup();
        if !failures.is_empty() {
            bail!("not all input could be read: {}", failures.join("; "));
        }
        Ok(())
    }
}

/// timely cannot go on without a peer, and panics. The process then becomes a fresh copy of itself,
/// which waits for the cluster and recovers from storage, as after any crash.
fn start_again_when_a_peer_is_lost(stop: Arc<AtomicBool>, tell: fn(&str)) {
    let (usual, program) = (std::panic::take_hook(), std::env::current_exe());
    std::panic::set_hook(Box::new(move |panic| {
        let cause = panic
            .payload_as_str()
            .and_then(|text| text.strip_prefix("timely communication error: "));
        let (Some(cause), Ok(program)) = (cause, &program) else { return usual(panic) };
        if stop.load(Ordering::Relaxed) {
            exit(0);
        }
        tell(&format!("lost a process of the cluster ({cause}); starting again"));
        let error = std::process::Command::new(program).args(std::env::args_os().skip(1)).exec();
        tell(&format!("cannot start again: {error}"));
        exit(1);
    }));
}
