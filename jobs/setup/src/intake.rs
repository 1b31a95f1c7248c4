//! Showing how an upload would be read, and putting it into the inbox.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use soilflow_engine::sources::{Inspection, inspect};
use soilflow_records::{Digest, Kind, Time};
use soilflow_settings::{Mapping, Settings};
use soilflow_store::write_synced;
use toml_edit::DocumentMut;

use crate::mappings::Keys;
use crate::{Choices, Editor, Version, files};

/// One setting that a file proves may bring out the need for another.
const MOST_READINGS: usize = 4;
/// A file in a folder whose name starts so counts as an edit of the one outside it.
const SENT_AGAIN: &str = "sent-again-";

/// What a run would make of an upload.
pub struct Review {
    /// Each piece of input in it. Only an upload of one piece can be given a mapping.
    pub pieces: Vec<Inspection>,
    /// What it was read by.
    pub mapping: Mapping,
    /// What taking it in would write into `farm.toml`, if anything.
    pub new_entry: Option<String>,
    /// Of that, and of the mapping that the farm has for it now.
    pub version: Version,
    /// Whether the inbox has these very files already.
    pub is_in_inbox: bool,
    /// Whether the inbox has another file of one of their names.
    pub has_namesake: bool,
    /// Below the kind's folder.
    folder: PathBuf,
    keys: Keys,
}

impl Review {
    /// How many records it gives.
    pub fn record_count(&self) -> usize {
        self.pieces.iter().map(|piece| piece.record_count).sum()
    }

    fn name(&self) -> String {
        mapped_name(&self.folder.join(&self.pieces[0].name))
    }

    fn pattern(&self, choices: &Choices) -> String {
        choices.files.clone().unwrap_or_else(|| globset::escape(&self.name()))
    }
}

impl Editor {
    /// Reads an upload by the farm's mapping, what the file itself proves, and a person's choices.
    pub fn review(&self, upload: &str, kind: Kind, choices: &Choices) -> Result<Review> {
        let (settings, parts) = (self.settings()?, self.uploaded(upload)?);
        let (source, inbox) = (self.upload_folder(upload)?, self.farm.inbox(kind));
        let namesakes = folders_with(&inbox, &parts);
        let holder = namesakes.iter().find(|own| holds_all(&inbox.join(own), &parts));
        let mut review = Review {
            pieces: inspect(&self.farm, settings.clone(), kind, &source, false)?,
            mapping: Mapping::default(),
            new_entry: None,
            version: Version::of(&()),
            is_in_inbox: holder.is_some(),
            has_namesake: holder.is_none() && !namesakes.is_empty(),
            folder: holder.cloned().unwrap_or_default(),
            keys: Keys::default(),
        };
        if review.pieces.len() == 1 {
            let stored = settings.mapping(kind, Some(&review.name()), None);

            review.mapping = stored.cloned().unwrap_or_default();
            review.keys = Keys::of(settings.mapping(kind, Some(&review.pieces[0].name), None));
            self.settle(&mut review, (kind, &source), &settings, choices)?;
            review.version = Version::of(&(stored, &review.mapping, &choices.files));
            if review.keys != Keys::of(stored) || choices.files.is_some() {
                if review.has_namesake {
                    // Here its mapping can be its own.
                    review.folder = format!("uploaded-{}", Digest::of(&upload).short()).into();
                }
                let entry = DocumentMut::from(review.keys.entry(&review.pattern(choices), kind));
                review.new_entry = Some(format!("[[mappings]]\n{entry}"));
            }
        }
        if review.has_namesake && review.new_entry.is_none() {
            review.folder = format!("{SENT_AGAIN}{}", Time::now().0).into();
        }
        Ok(review)
    }

    /// Reads the one piece again until its keys hold the choices, and all that it proves.
    fn settle(
        &self,
        review: &mut Review,
        (kind, source): (Kind, &Path),
        settings: &Settings,
        choices: &Choices,
    ) -> Result<()> {
        let mut proven = Keys::of(Some(&review.mapping));
        for _ in 0..MOST_READINGS {
            let keys = proven.clone().with(choices)?;
            if keys != review.keys {
                let entry = DocumentMut::from(keys.entry("*", kind));
                let mappings = Settings::parse(&format!("[[mappings]]\n{entry}"))?.mappings;
                review.mapping = mappings.first().cloned().unwrap_or_default();
                let settings = Settings { mappings, ..settings.clone() };
                review.pieces = inspect(&self.farm, settings, kind, source, false)?;
                review.keys = keys;
            }
            let needed = review.pieces[0].needs.iter().flat_map(|need| &need.settings);
            needed.filter(|own| own.question.is_none()).for_each(|own| proven.set(own));
        }
        Ok(())
    }

    /// A node or field that is said of one file must not move the records of the others.
    fn check_others(&self, kind: Kind, own: &str, settings: [&Settings; 2]) -> Result<()> {
        let inbox = self.farm.inbox(kind);
        let entries = walkdir::WalkDir::new(&inbox).into_iter().flatten();
        for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
            let name = mapped_name(entry.path().strip_prefix(&inbox)?);
            let [old, new] = settings.map(|settings| {
                let mapping = settings.mapping(kind, Some(&name), None);
                mapping.map(|own| own.constants.clone()).unwrap_or_default()
            });
            ensure!(
                name == own || old == new,
                "this mapping would also give {name} the values that are set for all rows. \
                 Choose a pattern that leaves that file out"
            );
        }
        Ok(())
    }

    /// Saves an upload's mapping, and then puts its files into the inbox.
    pub fn take_in(
        &self,
        upload: &str,
        kind: Kind,
        choices: &Choices,
        seen: &Version,
    ) -> Result<Review> {
        let review = self.review(upload, kind, choices)?;
        ensure!(
            *seen == review.version,
            "a choice or the farm's mapping has changed since it was shown, so it was not taken in. Read it again"
        );
        ensure!(
            review.record_count() > 0,
            "read like this, it gives no record, so it was not taken in"
        );
        if review.new_entry.is_some() {
            let pattern = review.pattern(choices);
            self.change_settings(|file| {
                review.keys.save(file, kind, &review.name(), &pattern)?;
                self.check_others(kind, &review.name(), [&file.settings, &file.edited()?])
            })?;
        }
        let folder = self.farm.inbox(kind).join(&review.folder);
        let mut copies = Vec::new();
        for part in self.uploaded(upload)?.iter().filter(|_| !review.is_in_inbox) {
            let copy = folder.join(files::name(part));
            if let Err(error) = File::open(part).and_then(|own| write_synced(&copy, own, false)) {
                // Half a Shapefile or scene is of no use, and would be in the way of the next try.
                copies.into_iter().for_each(|own| drop(std::fs::remove_file(own)));
                return Err(error)
                    .context(format!("cannot put {} into the inbox", files::name(part)));
            }
            copies.push(copy);
        }
        self.discard(upload);
        Ok(review)
    }
}

/// The name by which mappings know a file, given its path below its kind's folder.
fn mapped_name(path: &Path) -> String {
    let name = path.to_string_lossy();
    let sent = name.split_once('/').filter(|(folder, _)| folder.starts_with(SENT_AGAIN));
    sent.map_or(&*name, |(_, rest)| rest).into()
}

/// The folders below an inbox that hold a file of one of these names, in any letter case.
fn folders_with(inbox: &Path, parts: &[PathBuf]) -> BTreeSet<PathBuf> {
    let names: BTreeSet<_> = parts.iter().map(|part| files::name(part).to_lowercase()).collect();
    let entries = walkdir::WalkDir::new(inbox).min_depth(1).into_iter().flatten();
    let namesakes = entries.filter(|own| names.contains(&files::name(own.path()).to_lowercase()));
    namesakes
        .filter_map(|own| Some(own.path().parent()?.strip_prefix(inbox).ok()?.into()))
        .collect()
}

fn holds_all(folder: &Path, parts: &[PathBuf]) -> bool {
    let digest = |path: &Path| File::open(path).and_then(Digest::of_reader).ok();
    parts.iter().all(|part| {
        let there = folder.join(files::name(part));
        there.is_file() && digest(&there) == digest(part)
    })
}
