//! A kind of input: how it arrives, and how it is decoded.

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use soilflow_formats::RowBatch;
use soilflow_formats::{Bookmark, Context};
use soilflow_inbox::Bundle;
use soilflow_records::{Device, Digest, Kind, LonLat, Real, Time};
use soilflow_settings::{Mapping, Settings};
use soilflow_store::{Journal, Storage};

use super::decode::{Decoder, Failure};
use crate::{Config, Farm, Section};

/// The key of the claims that a feed makes.
pub type KeyOf<F> = <<F as Feed>::Section as Section>::Key;
/// The value of the claims that a feed makes.
pub type ValueOf<F> = <<F as Feed>::Section as Section>::Value;
/// The names and values of one row that `soilflow inspect` shows. A missing value is empty.
pub type Preview = Vec<(&'static str, String)>;
/// Turns a CRS, an easting and a northing into degrees.
pub type ToLonLat = fn(&str, f64, f64) -> Result<LonLat, String>;

/// The decoder of one kind of input.
///
/// A registered feed gets an inbox folder and a topic, and `send`, `inspect`, mappings, rejects and
/// retries work for it. It implements the `decode_` methods that its [`Shape`] names. A decoder
/// that fails or panics adds nothing.
pub trait Feed: Send + Sync + 'static {
    /// What its claims are about.
    type Section: Section;

    /// Its kind, and how that arrives.
    fn format(&self) -> InputFormat;

    /// Decodes a whole file or message. A recording has two parts, and anything else one.
    fn decode(&self, parts: &[&[u8]], decoder: &mut Decoder<Self::Section>) -> Result<(), Failure> {
        self.decode_rows(RowBatch::all(parts[0]), decoder).map(drop)
    }

    /// Decodes the next rows of a table. Returns where it stopped, and whether there are more.
    fn decode_rows(
        &self,
        _batch: RowBatch,
        _decoder: &mut Decoder<Self::Section>,
    ) -> Result<(Bookmark, bool), Failure> {
        Err(format!("{} are not read from tables", self.format().kind).into())
    }

    /// Decodes files that belong together.
    fn decode_files(
        &self,
        _files: Files<KeyOf<Self>>,
        _site: &Site,
        _decoder: &mut Decoder<Self::Section>,
    ) -> Result<(), Failure> {
        Err(format!("{} are not read from several files", self.format().kind).into())
    }

    /// Decodes a message of a feed with [`Inline::Document`].
    fn decode_document(
        &self,
        _json: &[u8],
        _site: &Site,
        _decoder: &mut Decoder<Self::Section>,
    ) -> Result<(), Failure> {
        Err(format!("{} are not read from documents", self.format().kind).into())
    }

    /// A record as people read it. `data` is where the decoder kept its copies.
    fn preview(&self, key: &KeyOf<Self>, value: &ValueOf<Self>, data: &Path) -> Vec<Preview>;

    /// The hash of the node, station or place that a record of a table or file is about. A file
    /// that is sent again corrects the one of its name only if they share a subject.
    fn subject(&self, _key: &KeyOf<Self>, _value: &ValueOf<Self>) -> Option<Digest> {
        None
    }

    /// The series and the time of a table's record. A small file may overtake a large one if their
    /// series do not overlap in time.
    fn series<'k>(&self, _key: &'k KeyOf<Self>) -> Option<(&'k str, Time)> {
        None
    }

    /// The key that a device's record is stored under if another device holds its name.
    fn key_apart(&self, _key: &KeyOf<Self>, _device: &Device) -> Option<KeyOf<Self>> {
        None
    }

    /// The Kafka key under which `send` sends a recording with this metadata.
    fn message_key(&self, _metadata: &[u8]) -> Option<String> {
        None
    }

    /// Groups files into the pieces of input that they make. Only for [`Shape::Bundle`].
    fn bundles(&self, files: Vec<PathBuf>) -> Vec<Bundle> {
        files.into_iter().map(Bundle::single).collect()
    }

    /// A file with those beside it that belong to it. Only for [`Shape::Bundle`].
    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        vec![path.to_path_buf()]
    }

    /// Whether it takes over a bundle from the feed that was registered first for its kind, as the
    /// feed of layers does an orthomosaic among the photos. Only that first one groups the files.
    fn takes_over(&self, _main: &Path) -> bool {
        false
    }

    /// Whether a bundle's main file goes to a library that a damaged one can crash. If it is small,
    /// another process then reads it first.
    fn may_crash(&self, _main: &Path) -> bool {
        false
    }

    /// The settings, besides its mapping, under which a rejected bundle may turn out readable.
    fn permissions(&self, _settings: &Settings) -> Vec<String> {
        Vec::new()
    }

    /// Called whenever the sources start, for a decoder that must know the stored claims.
    fn restore(&self, _journal: &Journal) -> Result<()> {
        Ok(())
    }
}

/// What the sources must know of a kind of input.
#[derive(Clone, Copy)]
pub struct InputFormat {
    /// It names the inbox folder and the topic.
    pub kind: Kind,
    /// How it arrives.
    pub shape: Shape,
    /// Words in a stray file's name or header that give its kind away, with spaces between them.
    pub words: &'static str,
    /// Whether the farm's time zone bears on it, so that it is read again when that changes.
    pub has_local_times: bool,
    /// Whether machines write it. Nobody mends their bad rows, so those are a problem only for a day.
    pub is_stream: bool,
    /// For positions that are not in degrees.
    pub to_lon_lat: ToLonLat,
}

impl InputFormat {
    /// Of files that people make, with local times, and with positions in degrees if any.
    pub fn new(kind: Kind, shape: Shape, words: &'static str) -> InputFormat {
        let to_lon_lat = |_: &str, _, _| Err("its positions must be in degrees".into());
        InputFormat { kind, shape, words, has_local_times: true, is_stream: false, to_lon_lat }
    }

    /// How a decoder is to read the file of this name, on a farm with no time zone.
    pub(super) fn context<'a>(
        &'a self,
        name: &'a str,
        mapping: Option<&'a Mapping>,
        now: Time,
    ) -> Context<'a> {
        Context::new(name, mapping, now, &self.to_lon_lat)
    }

    /// Whether a new version of a file is likely to repeat most rows of the last.
    pub(super) fn may_repeat_rows(&self) -> bool {
        self.shape == Shape::Table || self.shape == Shape::Sheet && self.is_stream
    }
}

/// How a kind of input arrives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    /// Rows that a logger may be appending to. Only what is new is read, by [`Feed::decode_rows`].
    Table,
    /// A sheet that is read whole at each change, by [`Feed::decode`].
    Sheet,
    /// A SigMF pair of metadata and samples, read by [`Feed::decode`].
    Recording,
    /// Files that belong together and may come in any order, read by [`Feed::decode_files`]. These
    /// may take minutes, so they have Kafka readers of their own.
    Bundle(Inline),
}

/// What a Kafka message of a [`Shape::Bundle`] holds, unless it refers to files in the outbox.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inline {
    /// JSON that says where the data is, such as a STAC Item.
    Document,
    /// A file whose format only its name tells.
    NamedFile,
    /// A file that needs no name, such as a photo. Without one, its hash is its name.
    File,
}

impl Shape {
    pub(crate) fn is_bundle(self) -> bool {
        matches!(self, Shape::Bundle(_))
    }
}

/// The files of one piece of input.
pub struct Files<'a, K> {
    /// Their paths.
    pub bundle: &'a Bundle,
    /// The folder in which they may refer to each other.
    pub root: &'a Path,
    /// The key of the first record that the very same main file gave, if it has been read before.
    pub earlier_key: Option<K>,
}

/// The farm that a bundle is read for.
pub struct Site<'a> {
    /// Its folder.
    pub farm: &'a Farm,
    /// What is in force. `soilflow inspect` gives only the settings.
    pub config: &'a Config,
    /// The folder to keep copies in: the farm's `data`, or for `soilflow inspect` a temporary one.
    pub data: &'a Path,
    /// Where to keep blobs, in the same way.
    pub storage: &'a Storage,
}

/// A cell of a [`Preview`].
pub fn preview_text(value: Option<impl ToString>) -> String {
    value.map(|own| own.to_string()).unwrap_or_default()
}

/// A cell of a [`Preview`], without the noise that converting a unit leaves in the last digits.
pub fn preview_numbers(values: impl IntoIterator<Item = Real>) -> String {
    let round = |own: Real| format!("{:.9e}", own.0).parse::<f64>().ok();
    values.into_iter().map(|own| preview_text(round(own))).collect::<Vec<_>>().join(" ")
}
