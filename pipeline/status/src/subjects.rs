//! Nodes or fields, and which of them have to be judged again.

use std::collections::{BTreeMap, BTreeSet};

use soilflow_engine::{Row, Rows};

/// What is held of each subject, by its id.
#[derive(Default)]
pub(crate) struct Subjects<K, V> {
    /// An edit that is made directly here has no subject judged.
    pub all: BTreeMap<K, V>,
    changed: BTreeSet<K>,
}

/// An epoch's changes to a table: the removed rows with -1, and then the added ones with 1.
pub(crate) fn changes<R: Row>(rows: &Rows) -> impl Iterator<Item = (&R, i64)> {
    let removed = rows.removed::<R>().map(|row| (row, -1));
    removed.chain(rows.added::<R>().map(|row| (row, 1)))
}

impl<K: Ord + Clone, V: Default> Subjects<K, V> {
    /// A subject, which may be new, and which the next [`Subjects::judge`] visits.
    pub fn edit(&mut self, id: K) -> &mut V {
        self.changed.insert(id.clone());
        self.all.entry(id).or_default()
    }

    /// Keeps each row of a table under its subject, if it has one.
    pub fn file<R: Row>(
        &mut self,
        rows: &Rows,
        id_of: fn(&R) -> Option<K>,
        list: fn(&mut V) -> &mut Vec<R>,
    ) {
        for (row, count) in changes::<R>(rows) {
            let Some(id) = id_of(row) else { continue };
            let kept = list(self.edit(id));
            match count > 0 {
                true => kept.push(row.clone()),
                false => kept.retain(|own| own != row),
            }
        }
    }

    /// Visits those that were edited, or all once the clock has ticked, and returns their ids.
    ///
    /// `visit` says whether the subject is to be kept.
    pub fn judge(
        &mut self,
        has_ticked: bool,
        mut visit: impl FnMut(&K, &mut V) -> bool,
    ) -> BTreeSet<K> {
        let mut due = std::mem::take(&mut self.changed);
        if has_ticked {
            due.extend(self.all.keys().cloned());
        }
        for id in &due {
            if self.all.get_mut(id).is_some_and(|subject| !visit(id, subject)) {
                self.all.remove(id);
            }
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edited_subjects_are_judged_between_ticks() {
        let mut subjects = Subjects::<u8, u8>::default();
        (1..=3).for_each(|id| *subjects.edit(id) = 1);
        let is_kept = |_: &u8, rows: &mut u8| *rows > 0;
        assert_eq!(subjects.judge(false, is_kept), BTreeSet::from([1, 2, 3]));
        assert_eq!(subjects.judge(false, is_kept), BTreeSet::new());

        *subjects.edit(2) = 0;
        assert_eq!(subjects.judge(false, is_kept), BTreeSet::from([2]));
        assert_eq!(subjects.judge(true, is_kept), BTreeSet::from([1, 3]));
    }
}
