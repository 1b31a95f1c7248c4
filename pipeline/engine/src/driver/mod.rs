//! The loop of epochs.

mod answer;
mod epoch;
mod report;
mod start;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_records::Fault;
use soilflow_settings::{Bucket, Server};
use soilflow_tables::Problem;

pub use start::{rebuild, run};

use crate::cluster::Order;
use crate::config::ConfigFiles;
use crate::dataflow::Dataflow;
use crate::sources::{Receipt, Sources};
use crate::tasks::Tasks;
use crate::{Epoch, Event, Farm, Options, Service, Summary, Until, requests};

/// How often an idle driver looks at the settings, requests and tasks.
const LOOK: Duration = Duration::from_millis(50);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);
const REVIEW_EVERY: Duration = Duration::from_millis(500);
/// A fault of the last run that no source has stated again by then is over.
const SOURCES_REPORT_WITHIN: Duration = Duration::from_secs(300);
/// A live farm counts as settled once no record has come for this long.
const QUIET: Duration = Duration::from_secs(1);

struct Driver<'a> {
    epoch: Epoch,
    report: &'a mut dyn FnMut(Event),
    dataflow: Dataflow,
    files: ConfigFiles,
    tasks: Tasks,
    services: Vec<Box<dyn Service>>,
    /// The settings that only a restart changes.
    started_with: (Server, Option<Bucket>),
    lag: BTreeMap<(String, i32), i64>,
    /// When a delivery last had records.
    heard_at: Instant,
    /// Whether this run's first epoch is still to come.
    is_first: bool,
    /// The problems that the commit under way adds and ends.
    committing: Option<[Vec<Problem>; 2]>,
    /// Those of the deliveries that are not committed yet, each with its epoch.
    receipts: Vec<(i64, Receipt)>,
}

pub(crate) fn run_locked(
    farm: &Farm,
    _lock: File,
    options: &Options,
    report: &mut dyn FnMut(Event),
) -> Result<Summary> {
    // The cluster comes first: a process that is cut off from the others must not take the farm over.
    let Some(dataflow) = Dataflow::start(farm.registry().graph, options, None, report)? else {
        return Ok(Summary::default());
    };
    let (mut driver, mut sources) = Driver::recover(farm, dataflow, options, report)?;
    let [started, mut reported, mut reviewed] = [Instant::now(); 3];
    while !options.stop.load(Ordering::Relaxed) {
        driver.follow_files(&sources)?;
        if let Some((path, command)) = requests::next(farm)? {
            driver.flush()?;
            let answer = driver.carry_out(command, &mut sources)?;
            driver.commit()?;
            requests::answer(path, &answer)?;
            continue;
        }
        driver.do_input_chores(&mut sources)?;
        let has_backlog = driver.backlog() > 0;
        driver.gather(&mut sources, has_backlog && !driver.is_behind())?;
        if has_backlog || driver.has_input() {
            driver.derive()?;
        } else if options.until != Until::Stopped && driver.is_finished(&mut sources)? {
            break;
        }
        if reviewed.elapsed() >= REVIEW_EVERY {
            if options.until == Until::Stopped {
                if started.elapsed() >= SOURCES_REPORT_WITHIN {
                    driver.epoch.problems.end_inherited();
                }
                driver.review(driver.heard_at.elapsed() >= QUIET && driver.epoch.unread == 0)?;
                driver.report_services(false);
            }
            driver.report_status();
            reviewed = Instant::now();
        }
        if reported.elapsed() >= PROGRESS_EVERY {
            driver.report_progress();
            driver.tidy()?;
            reported = Instant::now();
        }
    }
    driver.collect()?;
    driver.flush()?;
    driver.report_services(true);
    Ok(std::mem::take(&mut driver.epoch.summary))
}

impl Driver<'_> {
    /// Calls one hook of every service.
    fn each(&mut self, hook: fn(&mut dyn Service, &mut Epoch) -> Result<()>) -> Result<()> {
        self.services.iter_mut().try_for_each(|service| hook(&mut **service, &mut self.epoch))
    }

    /// Takes in edits to the farm's files.
    fn follow_files(&mut self, sources: &Sources) -> Result<()> {
        let now = self.epoch.now();
        if self.files.refresh(&mut self.epoch.additions, now)? {
            self.configure()?;
            sources.configure(&self.epoch.config);
            self.dataflow.order(Order::Configure(self.epoch.config.text.clone()))?;
        }
        Ok(())
    }

    /// Puts in force what has just been read of the farm's files.
    fn configure(&mut self) -> Result<()> {
        let Epoch { farm, options, config, updates, problems, .. } = &mut self.epoch;
        config.clone_from(&self.files.config);
        for (input, records) in &farm.registry().configured {
            updates.state(*input, records(config));
        }
        self.tasks.pool.configure(&config.settings);
        self.tasks.retry_failed()?;

        problems.set("settings", config.faults());
        let ((server, storage), now) = (&self.started_with, &config.settings);
        let mut waiting = now.server.faults_since(server);
        if *storage != now.storage {
            let problem =
                "[storage] has changed, but soilflow goes on with what it started with. Restart it";
            waiting.push(problem.into());
        }
        waiting.retain(|_| options.until == Until::Stopped);
        problems.set("restart", waiting.into_iter().map(|it| Fault::new("farm.toml", it)));
        (self.report)(Event::Configured(config));
        self.each(|service, epoch| service.configure(epoch))
    }

    fn backlog(&self) -> usize {
        self.services.iter().map(|service| service.backlog()).sum()
    }

    /// Whether the epoch has nothing for the journal so far.
    fn is_fresh(&self) -> bool {
        self.epoch.additions.is_empty() && !self.services.iter().any(|service| service.has_input())
    }

    fn has_input(&self) -> bool {
        let Epoch { updates, rows, problems, .. } = &self.epoch;
        !self.is_fresh() || !updates.is_empty() || !rows.is_empty() || problems.is_changed()
    }

    fn is_drained(&self, sources: &Sources) -> bool {
        sources.are_done() && self.dataflow.followers_are_done() && self.tasks.pool.is_idle()
    }

    fn services_are_done(&self) -> bool {
        self.services.iter().all(|service| service.is_done())
    }

    /// Whether a run that is to end can. It tells only what holds once all its input is in.
    fn is_finished(&mut self, sources: &mut Sources) -> Result<bool> {
        if !self.is_drained(sources) {
            return Ok(false);
        }
        self.finish_commit()?;
        self.do_input_chores(sources)?;
        if self.epoch.options.until == Until::Drained {
            self.epoch.problems.end_inherited();
        }
        self.review(true)?;
        Ok(!self.has_input() && self.is_drained(sources) && self.services_are_done())
    }

    /// Takes in what other threads have done.
    fn collect(&mut self) -> Result<()> {
        if !self.epoch.writer.is_busy() {
            self.finish_commit()?;
        }
        self.tasks.collect(&mut self.epoch)?;
        self.each(|service, epoch| service.collect(epoch))
    }

    fn review(&mut self, is_quiet: bool) -> Result<()> {
        self.check_rejects();
        let is_idle = !self.has_input() && self.backlog() == 0 && self.tasks.pool.is_idle();
        self.epoch.is_settled = is_quiet && is_idle;
        self.each(|service, epoch| service.review(epoch))
    }

    fn check_rejects(&mut self) {
        let faults = self.epoch.additions.reject_faults(&self.epoch.farm, self.epoch.now());
        self.epoch.problems.set("rejects", faults);
    }

    /// Fails if another run has taken the farm over. Else deletes what nothing refers to, if due.
    fn tidy(&mut self) -> Result<()> {
        let is_due = self.tasks.is_untidy();
        if is_due {
            self.flush()?;
        }
        // A commit makes this check itself.
        if !self.epoch.writer.is_busy() {
            self.epoch.journal()?.check_still_writer()?;
        }
        if is_due && self.tasks.is_untidy() {
            let blobs = self.services.iter().flat_map(|service| service.blobs()).collect();
            self.tasks.tidy(blobs, &self.epoch)?;
        }
        Ok(())
    }
}
