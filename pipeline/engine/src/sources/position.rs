//! What is stored of a recording, table or sheet in the inbox.

use std::collections::BTreeSet;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use soilflow_records::Digest;

use super::delivery::Delivery;
use super::erased::AnyFeed;
use super::feed::Shape;
use super::file::Arrival;
use super::growing::Progress;
use super::inbox::FilePosition;
use super::read_settings::{ReadSettings, refusal};

pub(super) const KEY: &str = "file/";
/// Enough to tell whether two files are about the same nodes or places.
const MOST_SUBJECTS: usize = 8;

/// How far a file has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Position {
    /// Of its parts, when all of it had been read.
    pub stamp: Option<Digest>,
    /// The hash of `settings`.
    pub mapping: Digest,
    pub delivery: Digest,
    /// For a table that may grow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// Those that it was read by. Format 1 kept only their hash.
    pub settings: Option<ReadSettings>,
    /// The hash of newer settings that would lose rows of it, and what they would lose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<(Digest, String)>,
    /// The least hashes of the nodes or places that it has records of.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub subjects: BTreeSet<Digest>,
    /// Whether `send` has brought a later version of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_replaced: bool,
    /// Of a version that gave no record: the subjects of those that have replaced it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub successors: BTreeSet<Digest>,
    /// Whether it is to be read from its start, though it may not have changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_retried: bool,
    /// Whether a person has said that the refused settings are right.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_forced: bool,
    #[serde(skip)]
    pub look_again: Option<Instant>,
}

impl Position {
    /// Whether reading the file would bring nothing new.
    pub fn covers(&self, stamp: Digest, settings: Digest) -> bool {
        self.stamp == Some(stamp) && self.has_tried(settings)
    }

    /// Whether these are the settings that it last took up or refused.
    pub fn has_tried(&self, settings: Digest) -> bool {
        self.refusal.as_ref().map_or(self.mapping, |(refused, _)| *refused) == settings
    }

    pub fn is_new(&self) -> bool {
        self.delivery == Digest::default()
    }

    /// Notes what a delivery's records are about, from the claim `first` on.
    pub fn note_subjects(&mut self, feed: &dyn AnyFeed, delivery: &mut Delivery, first: usize) {
        let mut last_series = String::new();
        feed.records(delivery, first, &mut |record| {
            match record.series() {
                Some((series, _)) if series == last_series => return,
                Some((series, _)) => series.clone_into(&mut last_series),
                None => {}
            }
            self.subjects.extend(record.subject());
            if self.subjects.len() > MOST_SUBJECTS {
                self.subjects.pop_last();
            }
        });
    }

    /// Takes up the arrival's settings if they lose no row, and says whether it did.
    ///
    /// `loss` compares the old settings with the new.
    pub fn take_up_settings(
        &mut self,
        arrival: &Arrival,
        is_intact: bool,
        loss: impl FnOnce(&ReadSettings) -> Option<String>,
    ) -> bool {
        let (wanted, is_forced) = (arrival.settings.digest(), std::mem::take(&mut self.is_forced));
        let earlier = self.refusal.take().filter(|(refused, _)| is_intact && *refused == wanted);
        let is_changed = self.mapping != wanted && !self.is_new();
        if is_changed {
            self.refusal = earlier.filter(|_| !is_forced).or_else(|| {
                let loss = loss(&self.settings.clone().unwrap_or_default())?;
                (!is_forced).then(|| (wanted, refusal(&loss)))
            });
        }
        if self.refusal.is_none() {
            (self.mapping, self.settings) = (wanted, Some(arrival.settings.clone()));
        }
        is_changed && self.refusal.is_none()
    }
}

impl FilePosition for Position {
    const KEY: &str = KEY;

    /// A version that gave nothing is no correction, nor is one about other nodes or places.
    fn yield_to(&mut self, later: &Position, feed: &dyn AnyFeed) -> bool {
        let before = (self.is_replaced, self.successors.len());
        if self.subjects.is_empty() {
            self.successors.extend(&later.subjects);
            self.is_replaced |=
                !later.subjects.is_empty() || feed.format().shape == Shape::Recording;
        } else {
            self.is_replaced |= !self.subjects.is_disjoint(&later.subjects);
        }
        before != (self.is_replaced, self.successors.len())
    }
}
