//! Reading one recording, table or sheet from the inbox.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_formats::Context;
use soilflow_inbox::Bundle;
use soilflow_records::{Digest, Time};

use super::context::SourceContext;
use super::decode::Input;
use super::delivery::{Delivery, Place, WHOLE_FILE};
use super::erased::AnyFeed;
use super::feed::{InputFormat, Shape};
use super::growing;
use super::guard;
use super::position::{KEY, Position};
use super::read_settings::ReadSettings;
use super::remap::Trial;
use super::run::Origin;
use crate::journal::{Columns, InputId};

/// What is new in a file is read at once, so this bounds the memory that one takes.
pub(super) const MOST_FILE_BYTES: u64 = 1 << 30;
const RETRY: Duration = Duration::from_secs(10);

/// The source that each table's present content was read as, by the hash of that content.
pub(super) type Contents = Arc<Mutex<HashMap<Digest, Arc<str>>>>;

/// A file that has changed, and what is known of its writer.
pub(super) struct Arrival {
    pub feed: Arc<dyn AnyFeed>,
    pub format: InputFormat,
    /// The file, or both halves of a recording.
    pub parts: Vec<PathBuf>,
    /// Its path from the farm's folder.
    pub file: String,
    /// Its path below its kind's folder, which is the same for all the versions that were sent.
    pub name: String,
    pub stamp: Digest,
    pub size: u64,
    pub settings: ReadSettings,
    /// For how long it has been closed and unchanged.
    pub at_rest_for: Duration,
    /// How long it must have been so, for a last line without an end to count as whole.
    pub patience: Duration,
    pub contents: Contents,
}

/// Why a file's bytes cannot be had.
pub(super) enum Unread {
    /// The file is at fault.
    Refused(String),
    /// The system is, perhaps not for long.
    Failed(std::io::Error),
}

impl From<std::io::Error> for Unread {
    fn from(error: std::io::Error) -> Unread {
        Unread::Failed(error)
    }
}

impl Unread {
    pub fn reason(&self) -> String {
        match self {
            Unread::Refused(reason) => reason.clone(),
            Unread::Failed(error) => format!("it cannot be read: {error}"),
        }
    }
}

impl Arrival {
    pub fn is_table(&self) -> bool {
        self.format.shape == Shape::Table
    }

    pub fn input(&self) -> InputId {
        InputId::new(&self.file)
    }

    pub fn source(&self) -> Arc<str> {
        format!("inbox/{}/{}", self.format.kind, self.name).into()
    }

    /// Whether `send` put it beside another version of itself.
    pub fn is_later_version(&self) -> bool {
        *self.source() != *self.file
    }

    pub fn context<'a>(&'a self, settings: &'a ReadSettings, now: Time) -> Context<'a> {
        settings.context(&self.format, &self.name, now)
    }

    pub fn columns(&self, position: &Position) -> Columns {
        let version = Digest::of(&(position.mapping, position.delivery));
        Columns::new(self.format.kind, Some(&self.name), version)
    }

    pub fn store(&self, position: &Position, delivery: &mut Delivery) -> Result<()> {
        delivery.set_position(format!("{KEY}{}", self.file), position)
    }

    /// Reads what is new in the file. Returns false if it must be looked at again.
    pub fn read(
        &self,
        context: &SourceContext,
        position: &mut Position,
        delivery: &mut Delivery,
    ) -> Result<bool> {
        position.look_again = None;
        let version = Digest::of(&(&self.file, self.stamp));
        let bundle = Bundle { main: self.parts[0].clone(), files: self.parts.clone() };
        let is_finished = match guard::admit(&context.farm, &*self.feed, &bundle, version) {
            Err(reason) => Err(Unread::Refused(reason)),
            Ok(_marker) if self.stays_replaced(context.options.now(), position) => Ok(true),
            Ok(_marker) if self.is_table() => match growing::Text::read(self, position) {
                Ok(text) => Ok(text.take_in(context, self, position, delivery)?),
                Err(cause) => Err(cause),
            },
            Ok(_marker) => self.read_whole(context.options.now(), position, delivery),
        };
        let is_finished = is_finished.unwrap_or_else(|cause| {
            // One that has just been deleted is not at fault.
            if self.parts.iter().any(|part| part.exists()) {
                self.reject(&cause, position, delivery);
            }
            true
        });
        if position.is_replaced {
            delivery.forget(self.input());
        }
        if is_finished || self.is_table() {
            self.store(position, delivery)?;
        }
        Ok(is_finished)
    }

    /// A version that gave nothing must not override its successors once new settings make it
    /// readable. But it may then turn out to be another field's, and is taken in after all.
    fn stays_replaced(&self, now: Time, position: &mut Position) -> bool {
        let is_void = position.is_replaced && position.subjects.is_empty();
        if !is_void || position.stamp != Some(self.stamp) {
            return false;
        }
        let mut found = Position::default();
        if let Ok(parts) = read_parts(&self.parts) {
            // A file that is still refused gives no subjects.
            let context = self.context(&self.settings, now);
            Trial::of(&*self.feed, &slices(&parts), &context, &mut |batch| {
                found.note_subjects(&*self.feed, batch, 0)
            });
        }
        position.is_replaced =
            found.subjects.is_empty() || !found.subjects.is_disjoint(&position.successors);
        if position.is_replaced {
            position.take_up_settings(self, false, |_| None);
        }
        position.is_replaced
    }

    fn reject(&self, cause: &Unread, position: &mut Position, delivery: &mut Delivery) {
        let first = delivery.rejects.len();
        delivery.reject(Place::file(&self.file), cause.reason());
        delivery.replace_rejects(first, self.input(), Some(vec![WHOLE_FILE.into()]));
        let may_pass = matches!(cause, Unread::Failed(_));
        position.is_retried = true;
        position.stamp = (!may_pass).then_some(self.stamp);
        position.look_again = may_pass.then(|| Instant::now() + RETRY);
        if position.is_new() {
            position.take_up_settings(self, false, |_| None);
        }
    }

    fn read_whole(
        &self,
        now: Time,
        position: &mut Position,
        delivery: &mut Delivery,
    ) -> Result<bool, Unread> {
        let (feed, contents) = (&*self.feed, read_parts(&self.parts)?);
        let (parts, is_sheet) = (slices(&contents), self.format.shape == Shape::Sheet);
        if is_sheet && is_cut_short(parts[0]) && self.at_rest_for < self.patience {
            return Ok(false);
        }
        let digest =
            Digest::of(&contents.iter().map(|bytes| Digest::of_bytes(bytes)).collect::<Vec<_>>());
        let (is_same, was_new) = (digest == position.delivery, position.is_new());
        let mut has_other_records = true;
        let is_remapped = position.take_up_settings(self, is_same, |old| {
            let [(old, before), (new, after)] = [old, &self.settings].map(|own| {
                let mut records = Vec::new();
                let trial = Trial::of(feed, &parts, &self.context(own, now), &mut |batch| {
                    feed.records(batch, 0, &mut |record| records.push(record.digest()))
                });
                (trial, records)
            });
            has_other_records = before != after;
            new.loss_since(&old)
        });
        position.stamp = Some(self.stamp);
        let is_retried = std::mem::take(&mut position.is_retried);
        // A file that was only touched, as by restoring a backup, must not undo its retraction.
        let has_news = is_remapped && (has_other_records || is_sheet);
        if is_same && !has_news && !is_retried {
            return Ok(true);
        }

        position.is_replaced &= is_same;
        position.delivery = digest;
        let settings = position.settings.clone().unwrap_or_default();
        let origin = Origin { source: self.source(), delivery: digest };
        let (place, context) = (&|| Place::file(&self.file), self.context(&settings, now));
        let (input, mut own) = (Input { origin: &origin, place, context }, Delivery::default());
        let (decoded, account) = input.accounted(|input| feed.decode(input, &parts, &mut own));
        if let Err(failure) = decoded {
            own.reject(place(), failure.to_string());
        }
        position.subjects.clear();
        position.note_subjects(feed, &mut own, 0);
        // A later version is given again, so that it stays ahead of the earlier ones.
        let is_given_again =
            is_same && is_remapped && (has_other_records || self.is_later_version());
        if is_given_again {
            // What the old settings made of it may have other keys, such as times in another zone.
            delivery.withdrawn.push(origin.clone());
        } else if self.format.may_repeat_rows() && (!was_new || self.is_later_version()) {
            feed.may_repeat(&origin.source, &origin.source, &mut own);
        }
        if is_given_again || !is_same || is_retried {
            delivery.append_claims(&mut own);
        }
        own.replace_rejects(0, self.input(), None);
        delivery.rejects.append(&mut own.rejects);
        delivery.account(self.input(), self.columns(position), account);
        Ok(true)
    }
}

/// A file's bytes from `start` on, unless they are more than `most_bytes`.
pub(super) fn read_from(file: &File, start: u64, most_bytes: u64) -> Result<Vec<u8>, Unread> {
    let size = file.metadata()?.len().saturating_sub(start);
    if size > most_bytes {
        let (size, limit) = (size >> 20, most_bytes >> 20);
        return Err(Unread::Refused(format!("it has {size} MiB, and the limit is {limit}")));
    }
    Ok(soilflow_inbox::read_part(file, start, most_bytes)?)
}

/// All of a file, or the reason to reject it.
pub fn read_at_most(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    read_file(path, most_bytes).map_err(|cause| cause.reason())
}

pub(super) fn read_parts(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, Unread> {
    paths.iter().map(|path| read_file(path, MOST_FILE_BYTES)).collect()
}

pub(super) fn slices(parts: &[Vec<u8>]) -> Vec<&[u8]> {
    parts.iter().map(Vec::as_slice).collect()
}

/// Opening a pipe would wait for its writer, so only a plain file is opened.
fn read_file(path: &Path, most_bytes: u64) -> Result<Vec<u8>, Unread> {
    if !path.is_file() {
        let name = path.file_name().unwrap_or_default().display();
        let cause = match super::recording(path) {
            Some(_) => "that half of the recording is missing. Put it beside the other",
            None => "there is no such file",
        };
        return Err(Unread::Refused(format!("cannot read {name}: {cause}")));
    }
    read_from(&File::open(path)?, 0, most_bytes)
}

fn is_cut_short(bytes: &[u8]) -> bool {
    soilflow_formats::is_line_based(bytes) && growing::whole_lines(bytes).len() < bytes.len()
}
