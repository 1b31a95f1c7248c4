//! Items in order of time, in pieces that are shared and never copied whole.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_records::Time;

/// Earlier than any item.
pub(crate) const START: Time = Time(i64::MIN);

pub(crate) trait Timed: Clone {
    fn time(&self) -> Time;
}

/// No piece is empty.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Series<T> {
    pieces: Vec<Arc<[T]>>,
    len: usize,
}

impl<T> Default for Series<T> {
    fn default() -> Self {
        Series { pieces: Vec::new(), len: 0 }
    }
}

impl<T: Timed> Series<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.pieces.iter().flat_map(|piece| piece.iter())
    }

    /// Whether all its items come before this time.
    pub fn ends_before(&self, time: Time) -> bool {
        self.pieces.last().and_then(|piece| piece.last()).is_none_or(|last| last.time() < time)
    }

    /// The first piece that reaches `time`, and how many of its items come before that.
    fn find(&self, time: Time) -> (usize, usize) {
        let piece = self.pieces.partition_point(|piece| piece[piece.len() - 1].time() < time);
        let before = |piece: &Arc<[T]>| piece.partition_point(|item| item.time() < time);
        (piece, self.pieces.get(piece).map_or(0, before))
    }

    /// The items from `time` on.
    pub fn since(&self, time: Time) -> impl Iterator<Item = &T> {
        let (piece, before) = self.find(time);
        self.pieces[piece..].iter().flat_map(|piece| piece.iter()).skip(before)
    }

    /// The same items as a series.
    pub fn tail(&self, time: Time) -> Series<T> {
        let (piece, before) = self.find(time);
        let mut pieces = self.pieces[piece..].to_vec();
        if before > 0 {
            pieces[0] = pieces[0][before..].into();
        }
        Series { len: count(&pieces), pieces }
    }

    /// Puts other items, none of them earlier, in place of those from `time` on.
    pub fn replace(&mut self, time: Time, items: Arc<[T]>) {
        let (piece, before) = self.find(time);
        let kept = (before > 0).then(|| self.pieces[piece][..before].into());
        self.len = self.len - count(&self.pieces[piece..]) + before + items.len();
        self.pieces.truncate(piece);
        self.pieces.extend(kept.into_iter().chain((!items.is_empty()).then_some(items)));
    }
}

fn count<T>(pieces: &[Arc<[T]>]) -> usize {
    pieces.iter().map(|piece| piece.len()).sum()
}
