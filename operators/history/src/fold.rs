//! A fold over a node's history, of which only the open days are present.

use std::collections::BTreeMap;

use soilflow_records::{Day, Time};

use crate::days::Part;
use crate::series::START;
use crate::{DayEnd, DayState, Mark};

/// The state of a fold.
pub(crate) trait State: Clone + Default + PartialEq {
    fn within(state: &DayState) -> &Self;
    fn into_part(self) -> Part;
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

    /// The time of the first item that the fold must go through.
    pub fn resume(self) -> Time {
        if self.only_appends { self.from } else { START }
    }
}

#[derive(Default)]
pub(crate) struct Fold<S> {
    /// The state before and after each open day.
    days: BTreeMap<Day, (S, S)>,
    /// The state after the node's last day, whether or not that is open.
    pub head: S,
}

impl<S: State> Fold<S> {
    /// Brings the states up to date, adds those that are new to `ends`, and says if the head is.
    ///
    /// `run` is to take a state through a day's items from [`Edit::resume`] on.
    pub fn advance(
        &mut self,
        marks: &[Mark],
        edit_of: impl Fn(Day) -> Option<Edit>,
        ends: &mut Vec<(Day, DayEnd)>,
        mut run: impl FnMut(Day, Edit, &mut S),
    ) -> bool {
        let mut known = std::mem::take(&mut self.days);
        let (nothing, mut is_new) = (S::default(), false);
        for Mark { day, seed } in marks {
            let before = self.days.last_key_value().map_or(&nothing, |(_, (_, end))| end);
            let start = seed.as_deref().map_or(before, S::within);
            if *day == Day::END {
                is_new = self.head != *start;
                if is_new {
                    self.head.clone_from(start);
                }
                break;
            }
            let (start, old_end, edit) = match known.remove(day) {
                Some((same, end)) if same == *start => match edit_of(*day) {
                    Some(edit) => (same, Some(end), edit),
                    None => {
                        self.days.insert(*day, (same, end));
                        continue;
                    }
                },
                other => (start.clone(), other.map(|(_, end)| end), Edit::ALL),
            };
            let mut end = old_end.as_ref().filter(|_| edit.only_appends).unwrap_or(&start).clone();
            run(*day, edit, &mut end);
            if old_end.as_ref() != Some(&end) {
                ends.push((*day, DayEnd(end.clone().into_part())));
            }
            self.days.insert(*day, (start, end));
        }
        is_new
    }
}
