//! Decoding a file as a run would, and storing nothing.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use soilflow_formats::{Account, Need, Setting};
use soilflow_inbox::Bundle;
use soilflow_records::{Digest, Kind, Time};
use soilflow_settings::Settings;
use soilflow_store::Storage;
use soilflow_tables::InputColumn;

use super::decode::{Failure, Input};
use super::delivery::{Delivery, Place};
use super::erased::AnyFeed;
use super::feed::{Files, Preview, Site};
use super::feeds::Feeds;
use super::file::{read_parts, slices};
use super::read_settings::ReadSettings;
use super::remap::decode_all;
use super::run::Origin;
use super::{guard, name_below};
use crate::journal::{InputId, column_row};
use crate::{Config, Farm};

/// How many records and rejects are shown. All are counted.
const SHOWN: usize = 10;

/// What a run would make of one piece of input.
#[derive(Default)]
pub struct Inspection {
    /// Its main file, by the name that mappings know it by.
    pub name: String,
    /// Whether the farm has a mapping for it.
    pub is_mapped: bool,
    /// What each of its columns is read as.
    pub columns: Vec<InputColumn>,
    /// What is taken from its values or layout, and not from a header or the mapping.
    pub inferred: Vec<String>,
    /// How many records it gives.
    pub record_count: usize,
    /// The first of them.
    pub records: Vec<Preview>,
    /// How many rejects it gives.
    pub reject_count: usize,
    /// The first of them, each as its position and reason.
    pub rejects: Vec<(String, String)>,
    /// What its mapping must still say.
    pub needs: Vec<Need>,
    /// What to put into `farm.toml` for that, if anything.
    pub mapping_needed: Option<String>,
}

impl Inspection {
    /// The first rejects, without the lines of a mapping that `mapping_needed` has too.
    pub fn causes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rejects.iter().map(|(position, reason)| {
            let cause = reason.split_once(":\n").and_then(|(start, _)| start.rsplit_once(". "));
            let cause = cause.filter(|_| self.mapping_needed.is_some());
            (position.as_str(), cause.map_or(reason.as_str(), |(cause, _)| cause))
        })
    }
}

/// Inspects a file, or each piece of input in a folder, by some settings.
///
/// `is_trial` in the process that tries a file before another does. It reads without that guard.
pub fn inspect(
    farm: &Farm,
    settings: Settings,
    kind: Kind,
    path: &Path,
    is_trial: bool,
) -> Result<Vec<Inspection>> {
    ensure!(path.exists(), "there is no file {}", path.display());
    let path = std::path::absolute(path)?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let feeds = farm.registry().feeds();
    let (data, feed) = (scratch.path(), &**feeds.first(kind)?);
    let config = &Config { settings: settings.into(), ..Config::default() };
    let site = Site { farm, config, data, storage: &Storage::local(data)? };
    let (inspector, bundles) = (Inspector { site, feeds, feed, is_trial }, feed.bundles_at(&path));
    ensure!(!bundles.is_empty(), "{} holds no {kind}", path.display());
    bundles.iter().map(|bundle| inspector.inspect(bundle)).collect()
}

struct Inspector<'a> {
    site: Site<'a>,
    feeds: &'a Feeds,
    feed: &'a dyn AnyFeed,
    is_trial: bool,
}

impl Inspector<'_> {
    fn inspect(&self, bundle: &Bundle) -> Result<Inspection> {
        let format = self.feed.format();
        let inbox = self.site.farm.inbox(format.kind);
        let folder = bundle.main.parent().and_then(|folder| folder.canonicalize().ok());
        let file = PathBuf::from(bundle.main.file_name().unwrap_or_default());
        let name = match folder.filter(|folder| folder.starts_with(&inbox)) {
            Some(folder) => name_below(&inbox, &folder.join(file)),
            None => file.to_string_lossy().into_owned(),
        };
        let settings = ReadSettings::of(&self.site.config.settings, format, &name);
        let input = Input {
            origin: &Origin { source: name.as_str().into(), delivery: Digest::default() },
            place: &|| Place::file(&name),
            context: settings.context(&format, &name, Time::now()),
        };
        let is_mapped = settings.mapping.is_some();
        let mut seen = Inspection { name: name.clone(), is_mapped, ..Inspection::default() };
        let (decoded, account) = input.accounted(|own| self.decode(own, bundle, &mut seen));
        let mut refusal = Delivery::default();
        input.settle(decoded, &mut refusal)?;
        self.show(&mut refusal, &mut seen);
        let id = InputId::new(&name);
        seen.columns = account.columns.iter().map(|own| column_row(&id, own)).collect();
        let needs = needs(&account, seen.record_count > 0);
        seen.mapping_needed =
            (!needs.is_empty()).then(|| input.context.mapping_for(Some(format.kind), &needs));
        (seen.needs, seen.inferred) = (needs, account.inferred);
        Ok(seen)
    }

    fn decode(&self, input: &Input, bundle: &Bundle, seen: &mut Inspection) -> Result<(), Failure> {
        let Inspector { site, feeds, feed, is_trial } = self;
        if !is_trial && guard::needs_trial(*feed, bundle) {
            guard::try_apart(site.farm, *feed, bundle)?;
        }
        if !feed.format().shape.is_bundle() {
            let parts = read_parts(&bundle.files).map_err(|cause| cause.reason())?;
            return decode_all(*feed, input, &slices(&parts), &mut |batch| self.show(batch, seen));
        }
        let (root, mut delivery) = (&crate::send::common_folder(bundle), Delivery::default());
        let files = Files { bundle, root, earlier_key: None };
        feeds.decode_files(*feed, input, files, site, &mut delivery)?;
        self.show(&mut delivery, seen);
        Ok(())
    }

    fn show(&self, batch: &mut Delivery, seen: &mut Inspection) {
        for (place, reason) in batch.rejects_since(0) {
            seen.reject_count += 1;
            if seen.reject_count <= SHOWN {
                seen.rejects.push((place.position.clone(), reason.clone()));
            }
        }
        for feed in self.feeds.of(self.feed.format().kind) {
            feed.records(batch, 0, &mut |record| {
                seen.record_count += 1;
                if seen.records.len() < SHOWN {
                    seen.records.extend(record.preview(self.site.data));
                    seen.records.truncate(SHOWN);
                }
            });
        }
    }
}

/// What the decoder asked for, and a question about the columns that it left unread.
fn needs(account: &Account, has_records: bool) -> Vec<Need> {
    let mut needs = account.needs.clone();
    let unread = account.columns.iter().filter(|column| has_records && column.is_unread_data());
    let unread: Vec<String> = unread.map(|column| column.label.clone()).collect();
    if !unread.is_empty() {
        let setting = Setting::key("ignore", unread).ask("if these are of no use; else map them");
        needs.push(Need { problem: "some columns are not read".into(), settings: vec![setting] });
    }
    needs
}
