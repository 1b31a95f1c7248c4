//! One node's two steps: estimating its readings, and checking them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_records::{Day, Digest, NodeId, Time};
use soilflow_tables::Alert;

use crate::daily::{MoistureSums, offset_on};
use crate::days::{Days, Edit};
use crate::estimate::estimate;
use crate::findings::{self, findings, observe, set_aside};
use crate::orient::Orientations;
use crate::rows::Labels;
use crate::setup::has_root_zone;
use crate::{
    CalibrationPair, DayRows, DayState, DayUpdate, Finding, Recalibrations, Setup, changes,
};

/// Raise this when the same records give other rows, so that stored days are derived again.
const DERIVATION: u32 = 6;

/// One node's open days, and all that follows from them.
pub struct History {
    node: NodeId,
    setup: Arc<Setup>,
    days: Days,
    future_from: Option<Time>,
    orientations: Orientations,
    /// With a hash of all but its records that its rows depend on. `None` when any of that has changed.
    labels: Option<(Arc<Labels>, Digest)>,
    pairs: BTreeSet<CalibrationPair>,
    findings: BTreeSet<Finding>,
    held: usize,
}

/// What one round did to one node. A day that closes takes nothing back: its rows stay stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Revision {
    /// The node.
    pub node: NodeId,
    /// A hash of all but its records that its rows depend on. Days that were derived under another
    /// are out of date.
    pub context: Digest,
    /// The rows of the days that have new ones.
    pub rows: Vec<DayRows>,
    /// The states that the days which were run now leave the node in.
    pub ends: Vec<(Day, Arc<DayState>)>,
    /// The resolved alerts of open days that have come, or with −1 gone.
    pub resolved: Vec<(Alert, isize)>,
    /// How many more readings it holds.
    pub held: i64,
}

impl History {
    /// With no day open.
    pub fn new(node: NodeId, setup: Arc<Setup>) -> History {
        History {
            node,
            setup,
            days: Days::default(),
            future_from: None,
            orientations: Orientations::new(),
            labels: None,
            pairs: BTreeSet::new(),
            findings: BTreeSet::new(),
            held: 0,
        }
    }

    /// Takes another setup, for the next [`History::estimate`].
    pub fn set_up(&mut self, setup: Arc<Setup>) {
        (self.setup, self.labels) = (setup, None);
        self.days.edit_all();
    }

    /// The first step of a round. Returns the calibration pairs that come, or with −1 go.
    pub fn estimate(&mut self, update: Option<DayUpdate>) -> Vec<(CalibrationPair, isize)> {
        let History { setup, days, future_from, orientations, labels, pairs, .. } = self;
        if let Some(update) = update {
            if std::mem::replace(future_from, update.future_from) != *future_from {
                days.edit_all();
            }
            days.update(update, setup);
        }
        days.fold(
            |all| &all.orientation,
            |all| &mut all.orientation,
            |_, day, edit, fits| {
                if day.records.has_chirps {
                    day.records
                        .sensed(edit.resume(), setup)
                        .iter()
                        .for_each(|one| fits.step(setup, one));
                }
            },
        );
        let settled = days.head().map(|head| head.orientation.settled()).unwrap_or_default();
        if std::mem::replace(orientations, settled) != *orientations {
            *labels = None;
            days.edit_all();
        }

        for day in days.contents() {
            let Some(Edit { from, .. }) = day.edit else { continue };
            let readings = estimate(&day.records.sensed(from, setup), setup, orientations);
            day.readings.replace(from, readings);
        }

        days.fold(
            |all| &all.nearest,
            |all| &mut all.nearest,
            |_, day, edit, nearest| {
                if !setup.lab_values.is_empty() {
                    day.readings
                        .since(edit.resume())
                        .for_each(|reading| nearest.step(setup, reading));
                }
            },
        );
        let new = days.head().map(|head| head.nearest.pairs()).unwrap_or_default();
        changes(&std::mem::replace(pairs, new), pairs)
    }

    /// The second step, which other recalibrations call for by themselves.
    ///
    /// The node's findings that come, or with −1 go, are added to `news`.
    pub fn check(
        &mut self,
        recalibrations: &Recalibrations,
        news: &mut Vec<(Finding, isize)>,
    ) -> Revision {
        let History { node, setup, days, future_from, orientations, .. } = self;
        self.labels.take_if(|(labels, _)| labels.recalibrations != *recalibrations);
        let (labels, context) = &*self.labels.get_or_insert_with(|| {
            days.edit_all();
            let context = (DERIVATION, setup.digest(), &*orientations, recalibrations.digest());
            (Labels::new(node.clone(), setup, recalibrations).into(), Digest::of(&context))
        });

        let (mut rows, mut resolved) = (Vec::new(), Vec::new());
        let has_root_zone = has_root_zone(&setup.settings.rules);
        days.fold(
            |all| &all.watch,
            |all| &mut all.watch,
            |day, open, edit, watch| {
                let were_resolved = open.resolved.clone();
                if !edit.only_appends {
                    (open.resolved, open.moisture) = (BTreeSet::new(), MoistureSums::default());
                }
                let (mut verdicts, offset) = (Vec::new(), offset_on(day, setup.time_zone()));
                let mut root_zones = Vec::new();
                let mut readings = open.readings.since(edit.resume()).peekable();
                while let Some(reading) = readings.next() {
                    let verdict = match future_from.is_some_and(|from| from <= reading.time) {
                        true => Some(set_aside(reading)),
                        false => observe(watch, reading, setup, labels),
                    };
                    if reading.time >= edit.from {
                        verdicts
                            .push(verdict.as_ref().map(|verdict| (verdict.flags, verdict.trusted)));
                        if has_root_zone && readings.peek().is_none_or(|it| it.time > reading.time)
                        {
                            let context = findings::context(node, setup);
                            let newest = watch.root_zones(&context);
                            root_zones.extend(newest.filter(|row| row.time == reading.time));
                        }
                    }
                    let Some(verdict) = verdict else { continue };
                    if let Some(moisture) = reading.moisture.as_ref().filter(|_| verdict.trusted) {
                        open.moisture.add(
                            reading.depth_cm,
                            Time(reading.time.0 + offset),
                            moisture.value,
                        );
                    }
                    open.resolved.extend(verdict.resolved);
                }
                resolved.extend(changes(&were_resolved, &open.resolved));
                let replaces =
                    (open.has_rows && !edit.only_appends).then(|| edit.from.max(day.start()));
                if replaces.is_some() || !verdicts.is_empty() {
                    open.has_rows = true;
                    let (labels, readings) = (Arc::clone(labels), open.readings.tail(edit.from));
                    let has_chirps = open.records.has_chirps;
                    rows.push(DayRows {
                        day,
                        replaces,
                        labels,
                        has_chirps,
                        readings,
                        verdicts,
                        root_zones,
                    });
                }
            },
        );

        let new = days.head().map(|head| findings(&head.watch, node, setup)).unwrap_or_default();
        news.extend(changes(&self.findings, &new));
        self.findings = new;
        let ends = days.finish();
        let held = days.contents().map(|day| day.readings.len()).sum();
        let held = held as i64 - std::mem::replace(&mut self.held, held) as i64;
        Revision { node: node.clone(), context: *context, rows, ends, resolved, held }
    }
}
