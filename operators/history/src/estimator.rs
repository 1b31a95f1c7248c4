//! One node's open days, from its claims to readings that have not been checked yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_records::{Day, Digest, Time};

use crate::estimate::{Estimated, estimate};
use crate::fold::{Edit, Fold};
use crate::orient::{Fits, Orientations};
use crate::recalibrate::Witnesses;
use crate::sense::Records;
use crate::series::{START, Series};
use crate::{DayEnd, Mark, Setup, Visit, Witness};

/// Raise this when the same records give other rows, so that stored days are derived again.
const DERIVATION: u32 = 3;

/// The first of a node's two stages.
pub struct Estimator {
    setup: Arc<Setup>,
    marks: Arc<[Mark]>,
    days: BTreeMap<Day, OpenDay>,
    fits: Fold<Fits>,
    orientations: Orientations,
    witnesses: Fold<Witnesses>,
    /// Of the setup and the orientations. `None` when either has changed.
    digest: Option<Digest>,
}

struct OpenDay {
    records: Records,
    readings: Series<Estimated>,
}

/// What one round changed, for the node's [`crate::Watcher`].
#[derive(Clone)]
pub struct Estimates {
    pub(crate) setup: Arc<Setup>,
    pub(crate) digest: Digest,
    pub(crate) marks: Arc<[Mark]>,
    /// Each day's readings from the start of its edit on.
    pub(crate) days: BTreeMap<Day, (Edit, Arc<[Estimated]>)>,
    pub(crate) ends: Vec<(Day, DayEnd)>,
}

impl Estimator {
    /// With no day open.
    pub fn new(setup: Arc<Setup>) -> Estimator {
        Estimator {
            setup,
            marks: Arc::default(),
            days: BTreeMap::new(),
            fits: Fold::default(),
            orientations: Orientations::new(),
            witnesses: Fold::default(),
            digest: None,
        }
    }

    /// Takes another setup, for the next [`Estimator::advance`].
    pub fn set_up(&mut self, setup: Arc<Setup>) {
        (self.setup, self.digest) = (setup, None);
    }

    /// Works out what follows from a visit, and from a new setup.
    ///
    /// The node's witnesses that come, or with −1 go, are added to `testimony`.
    pub fn advance(
        &mut self,
        visit: Option<Visit>,
        testimony: &mut Vec<(Witness, isize)>,
    ) -> Estimates {
        let mut changed = visit.map(|visit| self.take(visit)).unwrap_or_default();
        let Estimator { setup, marks, days, fits, orientations, witnesses, digest } = self;
        let mut ends = Vec::new();
        let edit =
            |day: &OpenDay, from| Edit { from, only_appends: day.readings.ends_before(from) };

        let edit_of = |day| match digest {
            Some(_) => Some(edit(&days[&day], *changed.get(&day)?)),
            None => Some(Edit::ALL),
        };
        let has_fitted = fits.advance(marks, edit_of, &mut ends, |day, edit, fits| {
            let records = &days[&day].records;
            if records.has_chirps {
                records.sensed(edit.resume(), setup).iter().for_each(|one| fits.step(setup, one));
            }
        });
        if has_fitted && std::mem::replace(orientations, fits.head.settled()) != *orientations {
            *digest = None;
        }
        if digest.is_none() {
            changed = days.keys().map(|day| (*day, START)).collect();
        }

        let mut edits = BTreeMap::new();
        for (day, open) in days.iter_mut() {
            let Some(&from) = changed.get(day) else { continue };
            let readings = estimate(&open.records.sensed(from, setup), setup, orientations);
            let edit = if from == START { Edit::ALL } else { edit(open, from) };
            open.readings.replace(from, Arc::clone(&readings));
            edits.insert(*day, (edit, readings));
        }

        let before = witnesses.head.clone();
        let edit_of = |day| edits.get(&day).map(|(edit, _)| *edit);
        witnesses.advance(marks, edit_of, &mut ends, |day, edit, witnesses| {
            if !setup.lab_values.is_empty() {
                let readings = days[&day].readings.since(edit.resume());
                readings.for_each(|reading| witnesses.step(setup, reading));
            }
        });
        testimony.extend(witnesses.head.changes_since(&before));
        Estimates {
            setup: Arc::clone(setup),
            digest: *digest
                .get_or_insert_with(|| Digest::of(&(DERIVATION, setup.digest(), &*orientations))),
            marks: Arc::clone(marks),
            days: edits,
            ends,
        }
    }

    /// Opens and closes days, and returns from when each senses something else.
    fn take(&mut self, Visit { marks, claims }: Visit) -> BTreeMap<Day, Time> {
        self.days.retain(|day, _| marks.iter().any(|mark| mark.day == *day));
        for day in marks.iter().map(|mark| mark.day).filter(|day| *day != Day::END) {
            let open = || OpenDay { records: Records::new(day), readings: Series::default() };
            self.days.entry(day).or_insert_with(open);
        }
        self.marks = marks;
        let mut changed = BTreeMap::new();
        for (day, claims) in claims {
            let open = self.days.get_mut(&day).expect("claims come under an open day");
            if let Some(time) = open.records.add(claims, &self.setup) {
                changed.entry(day).and_modify(|first| *first = time.min(*first)).or_insert(time);
            }
        }
        changed
    }
}
