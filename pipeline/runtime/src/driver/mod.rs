//! The loop of epochs.

mod answer;
mod epoch;
mod intake;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use soilflow_records::Digest;
use soilflow_store::{Blobs, Journal, write_synced};

use crate::clock::Clock;
use crate::cluster::{self, Order};
use crate::dataflow::{Dataflow, Updates};
use crate::days::{Days, NodeDays};
use crate::journal::{Additions, State};
use crate::news::AlertNews;
use crate::notices::Desk;
use crate::resident::Resident;
use crate::sources::{KAFKA, Sources};
use crate::tables::Tables;
use crate::tasks::Tasks;
use crate::{Event, Farm, Options, Summary, Until, requests};

/// How often an idle driver looks at the settings, requests and tasks.
const LOOK: Duration = Duration::from_millis(50);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

const REVIEW_EVERY: Duration = Duration::from_millis(500);
/// With more unread messages than this, a node that looks silent may not be.
const LAG_THAT_HIDES_NODES: i64 = 10_000;
/// In `data/`, from when a rebuild is asked for until the journal knows of it.
const REBUILD: &str = "rebuild";

/// Runs a farm's pipeline, or in a cluster this process's part of it.
pub fn run(farm: &Farm, options: &Options, report: &mut dyn FnMut(Event)) -> Result<Summary> {
    if options.cluster.as_ref().is_some_and(|cluster| !cluster.is_leader()) {
        return cluster::follow(farm, options, report).map(|()| Summary::default());
    }
    run_locked(farm, lock(farm)?, options, report)
}

/// Derives every table again from the journal, and does every task again.
pub fn rebuild(farm: &Farm, options: &Options, report: &mut dyn FnMut(Event)) -> Result<Summary> {
    let lock = lock(farm).context("stop the farm first")?;
    // Without the journal, the tables would be all that is left.
    Journal::read(&farm.storage()?)?
        .context("the farm has no table observations to rebuild from")?;
    write_synced(&farm.data().join(REBUILD), std::io::empty(), true)?;
    run_locked(farm, lock, options, report)
}

fn lock(farm: &Farm) -> Result<File> {
    // `status` holds the lock for an instant.
    let first = farm.lock()?;
    let lock = match first {
        None => {
            std::thread::sleep(LOOK);
            farm.lock()?
        }
        held => held,
    };
    lock.with_context(|| format!("soilflow is already running on {}", farm.root().display()))
}

pub(crate) fn run_locked(
    farm: &Farm,
    _lock: File,
    options: &Options,
    report: &mut dyn FnMut(Event),
) -> Result<Summary> {
    // The cluster comes first: a process that is cut off from the others must not take the farm over.
    let Some(dataflow) = Dataflow::start(options, None, report)? else {
        return Ok(Summary::default());
    };
    let (mut driver, mut sources) = Driver::recover(farm, dataflow, options, report)?;
    let (mut reported, mut reviewed) = (Instant::now(), Instant::now());
    while !options.stop.load(Ordering::Relaxed) {
        if driver.resident.refresh(&mut driver.additions, options.now(), &mut driver.updates)? {
            sources.configure(driver.resident.config());
            driver.tasks.configure(driver.resident.config());
            driver.dataflow.order(Order::Configure(driver.resident.config().text.clone()))?;
            driver.configure()?;
        }
        if let Some((path, request)) = requests::next(farm)? {
            let answer = driver.carry_out(request, &mut sources)?;
            driver.epoch()?;
            requests::answer(path, &answer)?;
            continue;
        }
        let backlog = driver.days.backlog();
        driver.gather(&mut sources, backlog > 0 && !driver.is_behind())?;
        if backlog > 0 || driver.has_input() {
            driver.epoch()?;
        } else if options.until != Until::Stopped && driver.is_drained(&sources) {
            // A run that will end tells only what holds once all its input is in.
            driver.review()?;
            if !driver.has_input() && driver.desk.outbox.has_tried() {
                break;
            }
        }
        if reviewed.elapsed() >= REVIEW_EVERY {
            if options.until == Until::Stopped {
                driver.review()?;
                driver.alerts.report(true, driver.report);
            }
            driver.report_status(backlog);
            reviewed = Instant::now();
        }
        if reported.elapsed() >= PROGRESS_EVERY {
            driver.report_progress(backlog);
            driver.journal.check_still_writer()?;
            driver.tasks.tidy(driver.resident.blobs())?;
            reported = Instant::now();
        }
    }
    driver.collect()?;
    if driver.has_input() {
        driver.epoch()?;
    }
    driver.alerts.report(false, driver.report);
    Ok(driver.summary)
}

struct Driver<'a> {
    farm: Farm,
    options: &'a Options,
    report: &'a mut dyn FnMut(Event),
    journal: Journal,
    blobs: Blobs,
    tables: Tables,
    dataflow: Dataflow,
    resident: Resident,
    clock: Clock,
    days: Days,
    tasks: Tasks,
    desk: Desk,
    /// The stored zonings that `zone_cells` is to hold.
    zonings: BTreeSet<Digest>,
    lag: BTreeMap<(String, i32), i64>,
    summary: Summary,
    alerts: AlertNews,
    // The epoch that is under way.
    additions: Additions,
    updates: Updates,
    reopen: NodeDays,
}

impl<'a> Driver<'a> {
    /// Loads what is resident, finishes the epoch that the last run may have died in, and starts to read.
    fn recover(
        farm: &Farm,
        dataflow: Dataflow,
        options: &'a Options,
        report: &'a mut dyn FnMut(Event),
    ) -> Result<(Driver<'a>, Sources)> {
        let storage = farm.storage_to_write()?;
        let blobs = Blobs::new(&storage);
        let journal = Journal::open(&storage)?;
        let state = State::load(&journal)?;
        let (mut additions, mut updates) = (state.next_epoch(), Updates::new());
        let mut resident = Resident::restore(farm, &state, &journal, &blobs, &mut updates)?;
        resident.refresh(&mut additions, options.now(), &mut updates)?;

        let mut tasks =
            Tasks::restore(farm, &state, &storage, resident.config(), options, &mut updates)?;
        let rebuild = Some(farm.data().join(REBUILD)).filter(|marker| marker.exists());
        if rebuild.is_some() {
            Tables::drop_all(&storage)?;
            tasks.redo_all();
        }
        let mut tables = Tables::open(&storage)?;
        let recovery = tables.recovery(state.last_commit()?, &journal)?;
        additions.logged.extend(recovery.logged);
        let mut days = Days::restore(&state, &journal)?;
        if recovery.all_days || rebuild.is_some() {
            days.revise_all();
        }

        let mut driver = Driver {
            farm: farm.clone(),
            desk: Desk::restore(&state, options)?,
            clock: Clock::default(),
            zonings: BTreeSet::new(),
            lag: BTreeMap::new(),
            summary: Summary::default(),
            alerts: AlertNews::default(),
            reopen: recovery.days,
            options,
            report,
            journal,
            blobs,
            tables,
            dataflow,
            resident,
            days,
            tasks,
            additions,
            updates,
        };
        driver.configure()?;
        driver.epoch()?;
        rebuild.map_or(Ok(()), std::fs::remove_file)?;
        driver.tasks.tidy(driver.resident.blobs())?;
        driver.report_status(driver.days.backlog());

        let config = driver.resident.config();
        let (settings, is_once) = (config.text.clone(), options.until != Until::Stopped);
        let sources = Sources::start(
            farm,
            options,
            config,
            &state,
            (Blobs::photos(&storage), driver.dataflow.meter()),
        )?;
        driver.dataflow.order(Order::Start {
            settings,
            positions: state.under(KAFKA)?,
            is_once,
        })?;
        Ok((driver, sources))
    }

    /// Follows the farm's files, which have just been read.
    fn configure(&mut self) -> Result<()> {
        let (config, now) = (self.resident.config(), self.options.now());
        (self.report)(Event::Configured(config));
        config.doubts().iter().for_each(|doubt| (self.report)(Event::Notice(doubt)));
        self.clock.tick(&config.settings, now, &mut self.updates);
        self.desk.outbox.configure(config, now, &mut self.additions)
    }

    fn unread(&self) -> i64 {
        self.lag.values().sum()
    }

    fn has_input(&self) -> bool {
        !self.additions.is_empty() || !self.updates.is_empty()
    }

    fn is_drained(&self, sources: &Sources) -> bool {
        sources.are_done() && self.dataflow.followers_are_done() && self.tasks.are_done()
    }

    /// Takes in what tasks and couriers have done.
    fn collect(&mut self) -> Result<()> {
        let now = self.options.now();
        for name in self.tasks.collect(&mut self.additions, now, &mut self.updates)? {
            *self.summary.tasks.entry(name).or_default() += 1;
        }
        let troubles = self.desk.outbox.collect(now, &mut self.additions)?;
        troubles.iter().for_each(|trouble| (self.report)(Event::Notice(trouble)));
        Ok(())
    }

    /// Makes the notices that are due, and moves the dataflow's clock on.
    fn review(&mut self) -> Result<()> {
        let config = self.resident.config();
        let hides_nodes = self.unread() > LAG_THAT_HIDES_NODES;
        if self.options.until == Until::Stopped {
            self.clock.tick(&config.settings, self.options.now(), &mut self.updates);
        }
        match self.options.until {
            Until::Answered => Ok(()),
            _ => self.desk.review(config, self.options, hides_nodes, &mut self.additions),
        }
    }
}
