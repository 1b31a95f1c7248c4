//! The loop of epochs.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use soilflow_graph::nodes::{NodeClaim, NodeKey, Sensor};
use soilflow_graph::{Change, Input, Output};
use soilflow_records::{Kind, Measurement};
use soilflow_store::{Blobs, Journal};
use soilflow_tables::Row;

use crate::dataflow::{Dataflow, Updates};
use crate::days::{Days, NodeDays};
use crate::journal::{Additions, SAMPLES, SCENES, State};
use crate::news::AlertNews;
use crate::requests::{self, Answer, Request};
use crate::resident::Resident;
use crate::sources::{Delivery, Item, Sources};
use crate::tables::{RowChanges, Tables};
use crate::tasks::Tasks;
use crate::{Event, Farm, Options, Summary, Until, retraction};

/// How long an epoch waits for more input once it has some. Each commit costs files and syncs.
const GATHER: Duration = Duration::from_millis(300);
/// How often an idle driver looks at the settings, requests and tasks.
const LOOK: Duration = Duration::from_millis(50);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Runs a farm's pipeline.
pub fn run(farm: &Farm, options: &Options, report: &mut dyn FnMut(Event)) -> Result<Summary> {
    let lock = farm
        .lock()?
        .with_context(|| format!("soilflow is already running on {}", farm.root().display()))?;
    run_locked(farm, lock, options, report)
}

pub(crate) fn run_locked(
    farm: &Farm,
    _lock: File,
    options: &Options,
    report: &mut dyn FnMut(Event),
) -> Result<Summary> {
    let (mut driver, state) = Driver::recover(farm, options, report)?;
    let mut sources = Sources::start(farm, options, driver.resident.config(), &state)?;
    drop(state);
    let mut reported = Instant::now();
    while !options.stop.load(Ordering::Relaxed) {
        if driver.resident.refresh(&mut driver.additions, options.now(), &mut driver.updates)? {
            sources.configure(driver.resident.config());
            driver.tasks.configure(driver.resident.config());
        }
        if let Some((path, request)) = requests::next(farm)? {
            let answer = driver.carry_out(request)?;
            driver.epoch()?;
            requests::answer(path, &answer)?;
            continue;
        }
        let backlog = driver.days.backlog();
        driver.gather(&mut sources, backlog > 0)?;
        if backlog > 0 || driver.has_input() {
            driver.epoch()?;
        } else if options.until != Until::Stopped && sources.are_done() && driver.tasks.are_done() {
            break;
        }
        if reported.elapsed() >= PROGRESS_EVERY {
            driver.report_progress(backlog);
            driver.tasks.tidy(driver.resident.blobs())?;
            reported = Instant::now();
        }
    }
    driver.alerts.report(driver.report);
    Ok(driver.summary)
}

struct Driver<'a> {
    options: &'a Options,
    report: &'a mut dyn FnMut(Event),
    journal: Journal,
    tables: Tables,
    dataflow: Dataflow,
    resident: Resident,
    days: Days,
    tasks: Tasks,
    summary: Summary,
    alerts: AlertNews,
    // The epoch that is under way.
    additions: Additions,
    updates: Updates,
    claims: Vec<NodeClaim>,
    reopen: NodeDays,
}

impl<'a> Driver<'a> {
    /// Loads what is resident, and finishes the epoch that the last run may have died in.
    fn recover(
        farm: &Farm,
        options: &'a Options,
        report: &'a mut dyn FnMut(Event),
    ) -> Result<(Driver<'a>, State)> {
        let storage = farm.storage()?;
        let blobs = Blobs::new(&storage);
        let journal = Journal::open(&storage)?;
        let state = State::load(&journal)?;
        let (mut additions, mut updates) = (state.next_epoch(), Updates::new());
        let mut resident = Resident::restore(farm, &state, &journal, &blobs, &mut updates)?;
        resident.refresh(&mut additions, options.now(), &mut updates)?;

        let tables = Tables::open(&storage)?;
        let recovery = tables.recovery(state.last_commit()?, &journal)?;
        additions.rejects.extend(recovery.rejects);
        let mut days = Days::restore(&state, &journal, &mut updates)?;
        if recovery.all_days {
            days.revise_all();
        }
        let tasks = Tasks::restore(farm, &state, &blobs, resident.config(), options, &mut updates)?;

        let mut driver = Driver {
            dataflow: Dataflow::start(options)?,
            summary: Summary::default(),
            alerts: AlertNews::default(),
            claims: Vec::new(),
            reopen: recovery.days,
            options,
            report,
            journal,
            tables,
            resident,
            days,
            tasks,
            additions,
            updates,
        };
        driver.epoch()?;
        driver.tasks.tidy(driver.resident.blobs())?;
        Ok((driver, state))
    }

    fn has_input(&self) -> bool {
        !self.additions.is_empty() || !self.updates.is_empty()
    }

    /// Takes input and finished tasks for one epoch. With other work waiting, it takes only what is ready.
    fn gather(&mut self, sources: &mut Sources, is_busy: bool) -> Result<()> {
        let started = Instant::now();
        let mut records = 0;
        while records < self.options.epoch_records && started.elapsed() < GATHER {
            let patience = if is_busy { Duration::ZERO } else { LOOK };
            let next = sources.next(patience, self.additions.is_empty())?;
            for name in
                self.tasks.collect(&mut self.additions, self.options.now(), &mut self.updates)?
            {
                *self.summary.tasks.entry(name).or_default() += 1;
            }
            match next {
                Some(delivery) => {
                    records += delivery.items.len();
                    self.take(delivery)?;
                }
                None if is_busy || !self.has_input() || sources.is_waiting() => break,
                None if sources.are_done() && self.tasks.are_done() => break,
                None => {}
            }
        }
        Ok(())
    }

    fn take(&mut self, delivery: Delivery) -> Result<()> {
        let Delivery { withdrawn, items, positions, notices, failure, .. } = delivery;
        if !withdrawn.is_empty() {
            self.take_items(retraction::withdraw_deliveries(&self.journal, withdrawn)?)?;
        }
        self.take_items(items)?;
        positions.into_iter().try_for_each(|(key, position)| self.additions.set(key, &position))?;
        notices.iter().for_each(|notice| (self.report)(Event::Notice(notice)));
        self.summary.failures.extend(failure);
        Ok(())
    }

    fn take_items(&mut self, mut items: Vec<Item>) -> Result<()> {
        let captures: Vec<_> = items.iter_mut().filter_map(Item::take_capture).collect();
        let mut measured =
            (!captures.is_empty()).then(|| self.dataflow.measure(captures)).transpose()?;
        for item in items {
            let item = match item {
                Item::Capture { origin, place, capture } => {
                    match measured
                        .as_mut()
                        .and_then(Iterator::next)
                        .context("a capture was not measured")?
                    {
                        Ok(phases) => Item::Node(
                            origin,
                            NodeKey {
                                node_id: capture.node_id,
                                time: capture.time,
                                sensor: Sensor::Radio,
                            },
                            Change::Assert {
                                revision: capture.revision,
                                value: Measurement::Phases(phases),
                            },
                        ),
                        Err(reason) => Item::Reject(place, reason),
                    }
                }
                other => other,
            };
            self.journal_item(item)?;
        }
        Ok(())
    }

    fn journal_item(&mut self, item: Item) -> Result<()> {
        let additions = &mut self.additions;
        let (kind, is_record) = match item {
            Item::Node(origin, key, change) => {
                let claim =
                    self.claims.push_mut(origin.claim(additions.next_sequence(), key, change));
                additions.node_claim(claim)?;
                (claim.key.sensor.kind(), claim.change.is_assertion())
            }
            Item::Sample(origin, key, change) => {
                let claim = origin.claim(additions.next_sequence(), key, change);
                additions.claim(SAMPLES, &claim)?;
                let is_record = claim.change.is_assertion();
                self.updates.push((Input::Sample(claim), 1));
                (Kind::Samples, is_record)
            }
            Item::Scene(origin, key, change) => {
                let claim = origin.claim(additions.next_sequence(), key, change);
                additions.claim(SCENES, &claim)?;
                let is_record = claim.change.is_assertion();
                self.updates.push((Input::Scene(claim), 1));
                (Kind::Scenes, is_record)
            }
            Item::Reject(place, reason) => {
                return additions.reject(&place.source, place.position, reason, self.options.now());
            }
            Item::Capture { .. } => anyhow::bail!("a capture was not measured"),
        };
        *self.summary.records.entry(kind).or_default() += u64::from(is_record);
        Ok(())
    }

    fn carry_out(&mut self, request: Request) -> Result<Answer> {
        let (additions, updates) = (&mut self.additions, &mut self.updates);
        match request {
            Request::Retract(retraction) => match retraction
                .resolve(&self.journal, self.resident.config().settings.nodes.pair_within)?
            {
                Ok(items) => {
                    let count = items.len();
                    self.take_items(items)?;
                    Ok(Ok(format!(
                        "Retracted {count} record{}.",
                        if count == 1 { "" } else { "s" }
                    )))
                }
                Err(cause) => Ok(Err(cause)),
            },
            Request::UseNodeModel(blob) => self.resident.use_node_model(blob, additions, updates),
            Request::UseMask(mask) => self.resident.use_mask(mask, additions, updates),
            Request::AddLibrary(model) => {
                self.resident.set_library(model.input.clone(), Some(model), additions, updates)
            }
            Request::RemoveLibrary(name) => {
                self.resident.set_library(name, None, additions, updates)
            }
        }
    }

    /// Derives and commits what has been gathered, and the next days that are out of date.
    fn epoch(&mut self) -> Result<()> {
        let (claims, reopen) = (std::mem::take(&mut self.claims), std::mem::take(&mut self.reopen));
        let epoch = self.additions.epoch;
        let whole_days = self.days.open(claims, reopen, epoch, &self.journal, &mut self.updates)?;

        let mut rows = RowChanges { whole_days, ..RowChanges::default() };
        let (mut ends, mut contexts, mut tasks) = (Vec::new(), Vec::new(), Vec::new());
        for (output, count) in self.dataflow.derive(std::mem::take(&mut self.updates))? {
            match output {
                Output::Row(row) if count > 0 => rows.added.push(row),
                Output::Row(row) => {
                    if let Row::Alert(alert) = &row {
                        self.alerts.remove(alert);
                    }
                    rows.removed.push(row);
                }
                Output::End(node, day, end) if count > 0 => ends.push((node, day, end)),
                Output::Context(node, context) if count > 0 => contexts.push((node, context)),
                Output::End(..) | Output::Context(..) => {}
                Output::Task(task) => tasks.push((task, count)),
            }
        }
        self.days.settle(ends, contexts, &mut self.additions)?;
        self.tasks.want(tasks, &mut self.additions, &mut self.updates)?;
        rows.added.extend(self.additions.rejects.drain(..).map(Row::Reject));
        let news = self.tables.commit(rows, &mut self.additions, &mut self.journal)?;
        self.summary.epochs += (self.additions.epoch - epoch) as u64;
        self.report_news(news);

        let mut closing = Updates::new();
        self.days.evict(self.options.open_days, &mut closing);
        if !closing.is_empty() {
            self.dataflow.evict(closing)?;
        }
        self.summary.most_held = self.summary.most_held.max(self.dataflow.held());
        Ok(())
    }

    fn report_news(&mut self, news: Vec<Row>) {
        let mut rejects = Vec::new();
        for row in news {
            *self.summary.rows.entry(row.table()).or_default() += 1;
            match row {
                Row::Alert(alert) => self.alerts.add(alert),
                Row::Reject(reject) => rejects.push(reject),
                _ => {}
            }
        }
        (self.report)(Event::Rejects(&rejects));
        // A run that will end tells only what holds once all its input is in.
        if self.options.until == Until::Stopped {
            self.alerts.report(self.report);
        }
    }

    fn report_progress(&mut self, backlog: usize) {
        let mut parts = self.tasks.progress();
        if backlog > 0 {
            parts.push(format!("{backlog} stored node-days to revise"));
        }
        if self.options.until == Until::Drained {
            let counts: BTreeMap<_, _> =
                self.summary.records.iter().filter(|(_, count)| **count > 0).collect();
            parts
                .extend(counts.into_iter().map(|(kind, count)| format!("{count} {kind} taken in")));
        }
        if !parts.is_empty() {
            (self.report)(Event::Progress(&parts.join("; ")));
        }
    }
}
