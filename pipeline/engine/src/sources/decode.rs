//! What a decoder is given, and how it fails.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use soilflow_formats::{Account, Context, Reject};
use soilflow_records::Change;

use super::delivery::{Delivery, Place};
use super::run::{NewClaim, Origin};
use crate::{Section, guarded};

/// A raster is copied, and then perhaps retiled with less compression.
const ROOM_FOR_COPIES: u64 = 4;

/// Why an input gave nothing, by whose fault that is.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The input's. It is rejected.
    #[error("{0}")]
    Refused(String),
    /// That of a server which it refers to. A file is tried until that answers, and a message a few times.
    #[error("{0}")]
    Remote(String),
    /// That of the farm's own disk or store. The input stays unread until that is mended.
    #[error("{0}")]
    Local(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Failure {
        Failure::Refused(reason)
    }
}

/// Fails if a reason to reject some files may be no more than a full disk under their archive.
pub fn check_archive(archive: &Path, files: &[PathBuf]) -> Result<(), Failure> {
    soilflow_store::check_room(archive).map_err(|error| Failure::Local(format!("{error:#}")))?;
    let size: u64 = files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    match soilflow_inbox::free_bytes(archive) {
        Ok(free) if free / ROOM_FOR_COPIES < size => Err(Failure::Local(format!(
            "the disk of {} is too full to take it in",
            archive.display()
        ))),
        _ => Ok(()),
    }
}

/// One file or message that is about to be decoded.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// Whose claims it makes.
    pub origin: &'a Origin,
    /// Where it is. Asked only for a reject.
    pub place: &'a dyn Fn() -> Place,
    /// Its name and mapping.
    pub context: Context<'a>,
}

impl Input<'_> {
    /// Runs a decoder that adds to a delivery. If it fails or panics, it has added nothing.
    pub fn decode<S: Section, T>(
        &self,
        delivery: &mut Delivery,
        decode: impl FnOnce(&mut Decoder<S>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (claims, rejects) = (delivery.run::<S>().claims.len(), delivery.rejects.len());
        let Input { origin, place, context } = *self;
        let mut decoder = Decoder { context, origin, place, delivery, section: PhantomData };
        let decoded = guarded(|| decode(&mut decoder)).unwrap_or_else(|fault| Err(fault.into()));
        if decoded.is_err() {
            delivery.run::<S>().claims.truncate(claims);
            delivery.rejects.truncate(rejects);
        }
        decoded
    }

    /// Rejects the input if it is at fault. What is left is a fault that may pass.
    pub fn settle(
        &self,
        decoded: Result<(), Failure>,
        delivery: &mut Delivery,
    ) -> Result<(), Failure> {
        let Err(Failure::Refused(reason)) = decoded else { return decoded };
        delivery.reject((self.place)(), reason);
        Ok(())
    }

    /// Does some decoding, and gives the account of it.
    pub(super) fn accounted<T>(&self, decode: impl FnOnce(&Input) -> T) -> (T, Account) {
        self.context.accounted(|context| decode(&Input { context: *context, ..*self }))
    }
}

/// Takes the records and rejects of one file or message.
pub struct Decoder<'a, S> {
    /// For the readers of `soilflow-formats`.
    pub context: Context<'a>,
    origin: &'a Origin,
    place: &'a dyn Fn() -> Place,
    delivery: &'a mut Delivery,
    section: PhantomData<S>,
}

impl<S: Section> Decoder<'_, S> {
    /// Adds a record. `row` is the number of its line, sheet row or item, and 1 if there are none.
    pub fn add(
        &mut self,
        row: u64,
        key: S::Key,
        revision: Option<i64>,
        value: S::Value,
    ) -> &mut NewClaim<S> {
        let claim = NewClaim::new(self.origin.clone(), key, Change::Assert { revision, value });
        self.delivery.run::<S>().claims.push_mut(NewClaim { row, ..claim })
    }

    /// Lists the input as rejected, beside the records that it gave. To reject it whole, fail.
    pub fn reject(&mut self, reason: String) {
        self.delivery.reject((self.place)(), reason);
    }

    /// Rejects some of its rows.
    pub fn reject_rows(&mut self, rejects: Vec<Reject>) {
        for Reject { position, reason, .. } in rejects {
            self.delivery.reject((self.place)().within(&position), reason);
        }
    }
}
