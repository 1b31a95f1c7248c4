//! Feeds behind one type, so that the sources compile once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use soilflow_formats::{Bookmark, Context};
use soilflow_inbox::Bundle;
use soilflow_records::{Change, Digest, Time};
use soilflow_settings::Settings;
use soilflow_store::Journal;

use super::decode::{Failure, Input};
use super::delivery::Delivery;
use super::feed::{Feed, Files, InputFormat, KeyOf, Preview, RowBatch, Site, ValueOf};
use super::remap::{self, Misread};
use super::run::{NewClaim, Origin};

/// A [`Feed`] of any section. Keys are JSON here, as they are in the positions of files.
pub(crate) trait AnyFeed: Send + Sync {
    fn format(&self) -> InputFormat;
    fn decode(&self, input: &Input, parts: &[&[u8]], into: &mut Delivery) -> Result<(), Failure>;
    fn decode_rows(
        &self,
        input: &Input,
        batch: RowBatch,
        into: &mut Delivery,
    ) -> Result<(Bookmark, bool), Failure>;
    fn decode_files(
        &self,
        input: &Input,
        files: Files<&Value>,
        site: &Site,
        into: &mut Delivery,
    ) -> Result<(), Failure>;
    fn decode_document(
        &self,
        input: &Input,
        json: &[u8],
        site: &Site,
        into: &mut Delivery,
    ) -> Result<(), Failure>;

    /// How many claims of its section a delivery has.
    fn claim_count(&self, delivery: &mut Delivery) -> usize;
    /// Shows the records among them, from the claim `first` on.
    fn records(&self, delivery: &mut Delivery, first: usize, each: &mut dyn FnMut(&dyn Record));
    /// Takes back what a source has said of a key, if that is one of this feed's.
    fn withdraw(&self, origin: &Origin, key: &Value, into: &mut Delivery);
    /// Has the records of `source` left out where they repeat those stored for `original`.
    fn may_repeat(&self, source: &Arc<str>, original: &Arc<str>, into: &mut Delivery);
    /// See [`remap::compare_rows`].
    fn compare_rows(
        &self,
        bytes: &[u8],
        earlier_bytes: Option<usize>,
        contexts: [&Context; 2],
    ) -> (Option<String>, Misread);

    fn message_key(&self, metadata: &[u8]) -> Option<String>;
    fn bundles(&self, files: Vec<PathBuf>) -> Vec<Bundle>;
    fn companions(&self, path: &Path) -> Vec<PathBuf>;
    fn takes_over(&self, main: &Path) -> bool;
    fn may_crash(&self, main: &Path) -> bool;
    fn permissions(&self, settings: &Settings) -> Vec<String>;
    fn restore(&self, journal: &Journal) -> Result<()>;
}

/// A record that a feed has decoded.
pub(crate) trait Record {
    fn row(&self) -> u64;
    fn is_uplink(&self) -> bool;
    fn key(&self) -> Value;
    /// The hash of its key, revision and value.
    fn digest(&self) -> Digest;
    /// The hash that a `Shared` value is stored with. Of any other, [`Record::digest`].
    fn stored_digest(&self) -> Digest;
    fn subject(&self) -> Option<Digest>;
    fn series(&self) -> Option<(&str, Time)>;
    fn preview(&self, data: &Path) -> Vec<Preview>;
}

pub(super) struct Erased<F>(pub F);

impl<F: Feed> AnyFeed for Erased<F> {
    fn format(&self) -> InputFormat {
        self.0.format()
    }

    fn decode(&self, input: &Input, parts: &[&[u8]], into: &mut Delivery) -> Result<(), Failure> {
        input.decode(into, |decoder| self.0.decode(parts, decoder))
    }

    fn decode_rows(
        &self,
        input: &Input,
        batch: RowBatch,
        into: &mut Delivery,
    ) -> Result<(Bookmark, bool), Failure> {
        input.decode(into, |decoder| self.0.decode_rows(batch, decoder))
    }

    fn decode_files(
        &self,
        input: &Input,
        Files { bundle, root, earlier_key }: Files<&Value>,
        site: &Site,
        into: &mut Delivery,
    ) -> Result<(), Failure> {
        let earlier_key = earlier_key.and_then(|key| KeyOf::<F>::deserialize(key).ok());
        let files = Files { bundle, root, earlier_key };
        input.decode(into, |decoder| self.0.decode_files(files, site, decoder))
    }

    fn decode_document(
        &self,
        input: &Input,
        json: &[u8],
        site: &Site,
        into: &mut Delivery,
    ) -> Result<(), Failure> {
        input.decode(into, |decoder| self.0.decode_document(json, site, decoder))
    }

    fn claim_count(&self, delivery: &mut Delivery) -> usize {
        delivery.run::<F::Section>().claims.len()
    }

    fn records(&self, delivery: &mut Delivery, first: usize, each: &mut dyn FnMut(&dyn Record)) {
        for claim in &delivery.run::<F::Section>().claims[first..] {
            if let Change::Assert { value, .. } = &claim.change {
                each(&Decoded { feed: &self.0, claim, value });
            }
        }
    }

    fn withdraw(&self, origin: &Origin, key: &Value, into: &mut Delivery) {
        let key = KeyOf::<F>::deserialize(key).ok();
        let claim = key.map(|key| NewClaim::new(origin.clone(), key, Change::Withdraw));
        into.run::<F::Section>().claims.extend(claim);
    }

    fn may_repeat(&self, source: &Arc<str>, original: &Arc<str>, into: &mut Delivery) {
        into.run::<F::Section>().repeats.insert(source.clone(), original.clone());
    }

    fn compare_rows(
        &self,
        bytes: &[u8],
        earlier_bytes: Option<usize>,
        contexts: [&Context; 2],
    ) -> (Option<String>, Misread) {
        remap::compare_rows(self, bytes, earlier_bytes, contexts)
    }

    fn message_key(&self, metadata: &[u8]) -> Option<String> {
        self.0.message_key(metadata)
    }

    fn bundles(&self, files: Vec<PathBuf>) -> Vec<Bundle> {
        self.0.bundles(files)
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        self.0.companions(path)
    }

    fn takes_over(&self, main: &Path) -> bool {
        self.0.takes_over(main)
    }

    fn may_crash(&self, main: &Path) -> bool {
        self.0.may_crash(main)
    }

    fn permissions(&self, settings: &Settings) -> Vec<String> {
        self.0.permissions(settings)
    }

    fn restore(&self, journal: &Journal) -> Result<()> {
        self.0.restore(journal)
    }
}

struct Decoded<'a, F: Feed> {
    feed: &'a F,
    claim: &'a NewClaim<F::Section>,
    value: &'a ValueOf<F>,
}

impl<F: Feed> Record for Decoded<'_, F> {
    fn row(&self) -> u64 {
        self.claim.row
    }

    fn is_uplink(&self) -> bool {
        self.claim.device.is_some()
    }

    fn key(&self) -> Value {
        serde_json::to_value(&self.claim.key).expect("the journal stores keys as JSON")
    }

    fn digest(&self) -> Digest {
        Digest::of(&(&self.claim.key, &self.claim.change))
    }

    fn stored_digest(&self) -> Digest {
        let stored = serde_json::to_value(self.value).unwrap_or_default();
        Digest::deserialize(&stored["digest"]).unwrap_or_else(|_| self.digest())
    }

    fn subject(&self) -> Option<Digest> {
        self.feed.subject(&self.claim.key, self.value)
    }

    fn series(&self) -> Option<(&str, Time)> {
        self.feed.series(&self.claim.key)
    }

    fn preview(&self, data: &Path) -> Vec<Preview> {
        self.feed.preview(&self.claim.key, self.value, data)
    }
}
