//! A node's open days, and the state between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_records::{Day, Time, record};
use soilflow_tables::Alert;
use soilflow_watch::Watch;

use crate::daily::MoistureSums;
use crate::estimate::Estimated;
use crate::orient::Fits;
use crate::recalibrate::NearestReadings;
use crate::sense::Records;
use crate::series::{START, Series};
use crate::{Claims, Setup};

/// Open days, and then [`Day::END`] for the node as it now stands. Each has the state that it
/// starts in, unless the node's day before it is open too.
pub type OpenDays = Vec<(Day, Option<Arc<DayState>>)>;

/// What one round brings to one node.
#[derive(Clone, Serialize, Deserialize)]
pub struct DayUpdate {
    /// All its open days, in order.
    pub open: OpenDays,
    /// New claims, each under an open day that needs them.
    pub claims: Vec<(Day, Claims)>,
    /// The days that stay open after this round.
    pub kept: Vec<Day>,
    /// Its readings from this time on are dated ahead of the clock, and count for nothing yet.
    pub future_from: Option<Time>,
}

record! {
    /// What is stored at the end of each day of a node.
    #[derive(Default)]
    #[serde(default)]
    pub struct DayState {
        pub(crate) orientation: Fits,
        #[serde(alias = "witnesses")]
        pub(crate) nearest: NearestReadings,
        pub(crate) watch: Watch,
        /// The day's own. The next day starts without them.
        pub(crate) moisture: MoistureSums,
    }
}

impl DayState {
    /// The time of the newest reading that has counted.
    pub fn newest(&self) -> Option<Time> {
        self.watch.newest()
    }

    /// Whether the next day starts out the same after either.
    pub fn hands_on_same(&self, other: &DayState) -> bool {
        (&self.watch, &self.orientation, &self.nearest)
            == (&other.watch, &other.orientation, &other.nearest)
    }
}

/// How a day's items have changed.
#[derive(Clone, Copy)]
pub(crate) struct Edit {
    /// Those before this time are as they were.
    pub from: Time,
    /// Whether there were none from then on.
    pub only_appends: bool,
}

impl Edit {
    /// Any item may fare otherwise.
    pub const ALL: Edit = Edit { from: START, only_appends: false };

    /// The time of the first item that a fold must go through.
    pub fn resume(self) -> Time {
        if self.only_appends { self.from } else { START }
    }
}

/// What an open day holds.
pub(crate) struct Contents {
    pub records: Records,
    pub readings: Series<Estimated>,
    pub moisture: MoistureSums,
    /// The alerts that its readings resolved.
    pub resolved: BTreeSet<Alert>,
    /// Whether it has given rows since it was opened.
    pub has_rows: bool,
    /// What this round has done to it.
    pub edit: Option<Edit>,
}

struct OpenDay {
    contents: Contents,
    /// As in [`OpenDays`].
    seed: Option<Arc<DayState>>,
    start: DayState,
    end: DayState,
    /// Whether a fold has been through it in this round.
    has_run: bool,
}

/// The open days, as the owner of the node's days has listed them.
#[derive(Default)]
pub(crate) struct Days {
    open: BTreeMap<Day, OpenDay>,
    /// The state after the node's last day, unless that is open.
    last: Option<Arc<DayState>>,
    kept: Vec<Day>,
}

impl Days {
    /// Opens days, and adds claims to them.
    pub fn update(&mut self, update: DayUpdate, setup: &Setup) {
        self.kept = update.kept;
        for (day, seed) in update.open {
            if day == Day::END {
                self.last = seed;
            } else {
                self.open.entry(day).or_insert_with(|| OpenDay::new(day)).seed = seed;
            }
        }
        for (day, claims) in update.claims {
            let open =
                &mut self.open.get_mut(&day).expect("claims come under an open day").contents;
            let Some(time) = open.records.add(claims, setup) else { continue };
            let from = open.edit.map_or(time, |edit| edit.from.min(time));
            let only_appends = from != START && open.readings.ends_before(from);
            open.edit = Some(Edit { from, only_appends });
        }
    }

    pub fn contents(&mut self) -> impl Iterator<Item = &mut Contents> {
        self.open.values_mut().map(|open| &mut open.contents)
    }

    /// Has every reading done again.
    pub fn edit_all(&mut self) {
        self.contents().for_each(|day| day.edit = Some(Edit::ALL));
    }

    /// Takes one part of the state through the days that are edited, or that start out otherwise.
    ///
    /// `run` is to take it through a day's items from [`Edit::resume`] on.
    pub fn fold<S: Clone + PartialEq>(
        &mut self,
        part: fn(&DayState) -> &S,
        part_mut: fn(&mut DayState) -> &mut S,
        mut run: impl FnMut(Day, &mut Contents, Edit, &mut S),
    ) {
        let mut before: Option<&DayState> = None;
        for (day, OpenDay { contents, seed, start, end, has_run }) in &mut self.open {
            let given = part(seed.as_deref().or(before).expect("the first open day has a seed"));
            let mut edit = contents.edit;
            if given != part(start) {
                part_mut(start).clone_from(given);
                edit = Some(Edit::ALL);
            }
            if let Some(edit) = edit {
                if !edit.only_appends {
                    part_mut(end).clone_from(part(start));
                }
                run(*day, contents, edit, part_mut(end));
                *has_run = true;
            }
            before = Some(end);
        }
    }

    /// The state of the node as it now stands. `None` before its first update.
    pub fn head(&self) -> Option<&DayState> {
        self.last.as_deref().or_else(|| Some(&self.open.last_key_value()?.1.end))
    }

    /// Ends a round: returns the end states of the days that it ran, and closes those not kept.
    pub fn finish(&mut self) -> Vec<(Day, Arc<DayState>)> {
        let (mut ends, mut closed) = (Vec::new(), None);
        self.open.retain(|day, open| {
            open.contents.edit = None;
            if std::mem::take(&mut open.has_run) {
                open.end.moisture.clone_from(&open.contents.moisture);
                ends.push((*day, Arc::new(open.end.clone())));
            }
            open.seed = open.seed.take().or(closed.take());
            let is_kept = self.kept.contains(day);
            closed = (!is_kept).then(|| Arc::new(std::mem::take(&mut open.end)));
            is_kept
        });
        self.last = self.last.take().or(closed);
        ends
    }
}

impl OpenDay {
    fn new(day: Day) -> OpenDay {
        let contents = Contents {
            records: Records::new(day),
            readings: Series::default(),
            moisture: MoistureSums::default(),
            resolved: BTreeSet::new(),
            has_rows: false,
            edit: Some(Edit::ALL),
        };
        let (start, end) = Default::default();
        OpenDay { contents, seed: None, start, end, has_run: false }
    }
}
