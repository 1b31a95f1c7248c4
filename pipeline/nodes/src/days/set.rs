//! A set of days whose size follows its gaps, not its length.

use serde::{Deserialize, Serialize};
use soilflow_records::Day;

/// Runs of days, as their first and last, in order and apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DaySet(Vec<(Day, Day)>);

impl DaySet {
    /// The first run that does not end before `day`.
    fn run_from(&self, day: Day) -> usize {
        self.0.partition_point(|(_, last)| *last < day)
    }

    pub fn contains(&self, day: Day) -> bool {
        self.from(day).next() == Some(day)
    }

    pub fn insert(&mut self, day: Day) {
        if self.contains(day) {
            return;
        }
        self.0.insert(self.run_from(day), (day, day));
        self.0.dedup_by(|next, run| {
            let joins = run.1.0 + 1 == next.0.0;
            if joins {
                run.1 = next.1;
            }
            joins
        });
    }

    /// The days from this one on.
    pub fn from(&self, day: Day) -> impl Iterator<Item = Day> {
        self.0[self.run_from(day)..]
            .iter()
            .flat_map(move |(first, last)| first.0.max(day.0)..=last.0)
            .map(Day)
    }

    pub fn after(&self, day: Day) -> Option<Day> {
        self.from(day).find(|other| *other > day)
    }

    pub fn before(&self, day: Day) -> Option<Day> {
        let (_, last) = self.0[..self.0.partition_point(|(first, _)| *first < day)].last()?;
        Some(Day(last.0.min(day.0 - 1)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set() {
        let (mut runs, mut plain) = (DaySet::default(), BTreeSet::new());
        for inserted in (0..60).map(|step| Day(step * 17 % 41)) {
            runs.insert(inserted);
            plain.insert(inserted);
            for day in (-1..43).map(Day).chain([Day::END]) {
                assert!(runs.from(day).eq(plain.range(day..).copied()));
                assert_eq!(runs.before(day), plain.range(..day).next_back().copied());
                assert_eq!(runs.after(day), plain.iter().copied().find(|other| *other > day));
            }
        }
        assert_eq!(runs.0, [(Day(0), Day(40))]);
    }
}
