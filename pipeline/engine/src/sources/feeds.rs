//! The feeds and sources that features have registered.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use soilflow_inbox::{Bundle, Folder};
use soilflow_records::Kind;

use super::context::SourceContext;
use super::decode::{Failure, Input};
use super::delivery::Delivery;
use super::erased::{AnyFeed, Erased};
use super::feed::{Feed, Files, Shape, Site};
use super::inbox::recording;
use crate::guarded;
use crate::journal::State;

/// Starts a source's thread at its stored positions.
type Start = Box<dyn Fn(&SourceContext, &State) -> Result<()> + Send + Sync>;

/// Every way in which input can arrive.
#[derive(Default)]
pub struct Feeds {
    pub(super) all: Vec<Arc<dyn AnyFeed>>,
    pub(super) sources: Vec<Start>,
}

impl Feeds {
    /// Adds the decoder of a kind of input.
    pub fn add(&mut self, feed: impl Feed) {
        self.all.push(Arc::new(Erased(feed)));
    }

    /// Adds a thread that fetches input. It gets the stored positions whose keys start with
    /// `prefix`, by the rest of their key. `name` completes "cannot read".
    pub fn add_source<P: DeserializeOwned + Send + 'static>(
        &mut self,
        name: &'static str,
        prefix: &'static str,
        read: fn(&SourceContext, BTreeMap<String, P>) -> Result<()>,
    ) {
        self.sources.push(Box::new(move |context, state| {
            let positions = state.under(prefix)?;
            context.spawn(name, move |context| read(context, positions))
        }));
    }

    /// The kinds that have a feed.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.firsts().map(|feed| feed.format().kind)
    }

    /// See [`super::InputFormat::is_stream`].
    pub fn is_stream(&self, kind: Kind) -> bool {
        self.of(kind).any(|feed| feed.format().is_stream)
    }

    pub(super) fn of(&self, kind: Kind) -> impl Iterator<Item = &Arc<dyn AnyFeed>> {
        self.all.iter().filter(move |feed| feed.format().kind == kind)
    }

    /// The feed that a kind's input goes to, unless another takes it over.
    pub(crate) fn first(&self, kind: Kind) -> Result<&Arc<dyn AnyFeed>> {
        self.of(kind).next().with_context(|| format!("this soilflow cannot read {kind}"))
    }

    /// That of each kind.
    pub(super) fn firsts(&self) -> impl Iterator<Item = &Arc<dyn AnyFeed>> {
        Kind::ALL.into_iter().filter_map(|kind| self.of(kind).next())
    }

    /// Decodes a bundle by `first`, or by the feed that takes it over.
    pub(super) fn decode_files(
        &self,
        first: &dyn AnyFeed,
        input: &Input,
        files: Files<&Value>,
        site: &Site,
        into: &mut Delivery,
    ) -> Result<(), Failure> {
        let mut others = self.of(first.format().kind).skip(1);
        let other = guarded(|| others.find(|feed| feed.takes_over(&files.bundle.main)))?;
        other.map_or(first, Arc::as_ref).decode_files(input, files, site, into)
    }
}

impl dyn AnyFeed + '_ {
    /// The file, or both halves of the recording that it is one of.
    pub(super) fn parts(&self, path: &Path) -> Bundle {
        match recording(path).filter(|_| self.format().shape == Shape::Recording) {
            Some(halves) => Bundle { main: halves[0].clone(), files: halves.into() },
            None => Bundle::single(path.to_path_buf()),
        }
    }

    /// Each piece of input in a folder, or the one that a file is a part of.
    pub(crate) fn bundles_at(&self, path: &Path) -> Vec<Bundle> {
        let files = match path.is_dir() {
            true => Folder::new(path.to_path_buf(), false).poll().changed.into_iter().collect(),
            false => self.companions(path),
        };
        if self.format().shape.is_bundle() {
            return self.bundles(files);
        }
        let mut bundles: Vec<_> = files.iter().map(|file| self.parts(file)).collect();
        bundles.dedup();
        bundles
    }
}
