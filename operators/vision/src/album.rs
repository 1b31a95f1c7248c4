//! Labelled photos, checked, grouped, and in an order that does not depend on how they came.

use std::collections::{BTreeMap, BTreeSet};

use soilflow_numeric::DisjointSets;
use soilflow_records::{Digest, Rgb};

use crate::array::select;
use crate::copies::near_copies;
use crate::picture::is_whole;
use crate::split::{Label, hold_out, strata};
use crate::{Labelled, MIN_GROUPS_PER_CLASS, MIN_PHOTOS_PER_CLASS, VisionError};

/// The paper's 80:20 split.
const TEST_SHARE: f64 = 0.2;

#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub photo: &'a Labelled,
    pub digest: Digest,
    pub group: usize,
    /// Whether another photo is the same one.
    pub has_copy: bool,
    is_test: bool,
}

/// Photos to learn from.
pub(crate) struct Album<'a> {
    pub classes: Vec<String>,
    pub entries: Vec<Entry<'a>>,
    pub labels: Vec<Label>,
}

/// The photos to train on, the photos to test on, and how many of the former had to be left out
/// because they share a group with one of the latter.
pub(crate) fn gather<'a>(
    training: &'a [Labelled],
    test: &'a [Labelled],
) -> Result<(Album<'a>, Vec<Entry<'a>>, usize), VisionError> {
    if let Some(photo) = training.iter().chain(test).find(|photo| !is_whole(&photo.image)) {
        return Err(VisionError::Image(photo.name.clone()));
    }
    let (test, mut kept): (Vec<_>, Vec<_>) =
        grouped(training, test).into_iter().partition(|entry| entry.is_test);
    let tested: BTreeSet<usize> = test.iter().map(|entry| entry.group).collect();
    kept.retain(|entry| !tested.contains(&entry.group));
    let left_out = training.len() - kept.len();
    let classes: BTreeSet<&String> = training.iter().map(|photo| &photo.class).collect();
    let album = Album::new(classes.into_iter().cloned().collect(), kept);
    match album.check() {
        Ok(()) => Ok((album, test, left_out)),
        Err(cause) if left_out > 0 => Err(VisionError::Overlap(left_out, Box::new(cause))),
        Err(cause) => Err(cause),
    }
}

fn grouped<'a>(training: &'a [Labelled], test: &'a [Labelled]) -> Vec<Entry<'a>> {
    let sides = training.iter().map(|photo| (photo, false)).chain(test.iter().map(|p| (p, true)));
    let entry = |(photo, is_test): (&'a Labelled, bool)| {
        let digest = Digest::of(&(photo.image.width, Digest::of_bytes(&photo.image.pixels)));
        Entry { photo, digest, group: 0, has_copy: false, is_test }
    };
    // The order of hashes is the one shuffle that every split uses.
    let mut entries: Vec<Entry> = sides.map(entry).collect();
    entries.sort_by_key(|entry| (entry.digest, &entry.photo.class, &entry.photo.name));

    let firsts = near_copies(&Vec::from_iter(entries.iter().map(|entry| &entry.photo.image)));
    let (mut sets, mut named) = (DisjointSets::new(entries.len()), BTreeMap::new());
    for (at, &first) in firsts.iter().enumerate().filter(|(at, first)| at != *first) {
        (entries[at].has_copy, entries[first].has_copy) = (true, true);
        sets.join(at, first);
    }
    for (at, entry) in entries.iter().enumerate() {
        if let Some(name) = &entry.photo.group {
            sets.join(at, *named.entry(name).or_insert(at));
        }
    }
    entries.iter_mut().zip(sets.firsts()).for_each(|(entry, group)| entry.group = group);
    entries
}

impl<'a> Album<'a> {
    /// Groups are numbered afresh, so that training does not depend on the test photos.
    fn new(classes: Vec<String>, entries: Vec<Entry<'a>>) -> Album<'a> {
        let mut firsts = BTreeMap::new();
        let label = |(at, entry): (usize, &Entry)| Label {
            class: classes.partition_point(|class| *class < entry.photo.class),
            group: *firsts.entry(entry.group).or_insert(at),
        };
        let labels = entries.iter().enumerate().map(label).collect();
        Album { classes, entries, labels }
    }

    fn check(&self) -> Result<(), VisionError> {
        if self.classes.len() < 2 {
            return Err(VisionError::FewClasses(self.classes.len()));
        }
        let strata = strata(&self.labels);
        for (at, class) in self.classes.iter().enumerate() {
            let photos = self.labels.iter().filter(|label| label.class == at).count();
            if photos < MIN_PHOTOS_PER_CLASS {
                return Err(VisionError::FewPhotos { class: class.clone(), photos });
            }
            let groups = strata.get(&at).map_or(0, Vec::len);
            if groups < MIN_GROUPS_PER_CLASS {
                return Err(VisionError::FewGroups { class: class.clone(), photos, groups });
            }
        }
        Ok(())
    }

    /// Four fifths to train on, and the rest to test on.
    pub fn split(&self) -> (Album<'a>, Vec<Entry<'a>>) {
        let split = hold_out(&self.labels, TEST_SHARE);
        let kept = Album::new(self.classes.clone(), select(&self.entries, &split.kept));
        (kept, select(&self.entries, &split.held))
    }

    pub fn images(&self) -> Vec<&'a Rgb> {
        self.entries.iter().map(|entry| &entry.photo.image).collect()
    }

    /// Changes with any pixel, class or group.
    pub fn digest(&self) -> Digest {
        let photos = self.entries.iter().zip(&self.labels);
        let photos = photos.map(|(entry, label)| (entry.digest, label.class, label.group));
        Digest::of(&Vec::from_iter(photos))
    }
}
