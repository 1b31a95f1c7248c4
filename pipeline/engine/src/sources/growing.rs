//! Reading a table that a logger may be appending to.
//!
//! Whole lines are read as soon as they are there. A last line without an end may be cut short,
//! so it is read only when its writer seems done, and is taken back if the file grows after all.

use std::fs::File;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use soilflow_formats::Bookmark;
use soilflow_inbox::Prefix;
use soilflow_records::Digest;

use super::context::SourceContext;
use super::decode::Input;
use super::delivery::{Delivery, Place, RejectChange, WHOLE_FILE};
use super::feed::RowBatch;
use super::file::{Arrival, MOST_FILE_BYTES, Unread, read_from};
use super::inbox::SETTLE;
use super::position::Position;
use super::run::Origin;

/// A file that has grown by whole lines before gets this long to end its last one.
const PATIENCE_WITH_A_LOGGER: Duration = Duration::from_secs(60);
/// A file up to this size is hashed whole at each change. A larger one that only seems to have
/// grown is hashed later: after a second for each time that this goes into its size.
const CHEAP_TO_HASH: u64 = 1 << 20;
/// A new file of such a size may be an export that was deleted and written again.
const EXPORT_BYTES: std::ops::Range<usize> = 1 << 10..4 << 20;

/// In fewer bytes than this, a last line that is still to come may make sense of the others.
const LONGEST_HEADER: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The bytes that `bookmark` refers to, by their length and hash.
    length: usize,
    pub digest: Digest,
    bookmark: Option<Bookmark>,
    /// The keys of the records of a last line that had no end.
    unended: Vec<Value>,
    /// The positions of the rejects that more bytes may mend: that line's, or the whole file's.
    provisional: Vec<String>,
    /// Whether an earlier version of the file ended where a line does.
    ends_its_lines: bool,
    /// Whether it has been rewritten, so that what is appended may be the rest of stored rows.
    is_rewritten: bool,
    /// Only of a file that is dear to hash.
    #[serde(skip)]
    prefix: Option<Box<Prefix>>,
    /// When to hash it whole, if it has been taken to have only grown.
    #[serde(skip)]
    check_at: Option<Instant>,
    /// A stamp under which all was read but a last line, and the rest that this line waits for.
    #[serde(skip)]
    waiting: Option<(Digest, Duration)>,
}

impl Position {
    /// Whether all that is left to read is a last line whose time has not come.
    pub(super) fn is_waiting_on(&self, arrival: &Arrival) -> bool {
        let waiting = self.progress.as_ref().and_then(|progress| progress.waiting);
        let awaited = Digest::of(&(arrival.stamp, arrival.settings.digest()));
        waiting.is_some_and(|(stamp, rest)| stamp == awaited && arrival.at_rest_for < rest)
    }

    pub(super) fn has_read_rows(&self) -> bool {
        self.progress.as_ref().is_some_and(|own| {
            own.bookmark.is_some() && own.ends_its_lines || !own.unended.is_empty()
        })
    }

    /// How many bytes the file has gained, if reading on from where it stopped may be enough.
    pub(super) fn growth(&self, arrival: &Arrival) -> Option<u64> {
        let progress = self.progress.as_ref().filter(|own| own.bookmark.is_some())?;
        let resume_at = progress.bookmark.as_ref().map_or(0, Bookmark::resume_at);
        let is_usual = !self.is_retried && self.mapping == arrival.settings.digest();
        arrival.size.checked_sub(resume_at as u64).filter(|_| is_usual && resume_at > 0)
    }
}

pub(super) fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).map_or(0, |end| end + 1)]
}

/// The part of a file that is to be decoded.
pub(super) struct Text {
    /// Where in the file `bytes` start.
    from: usize,
    bytes: Vec<u8>,
    /// What was read before, if the file still starts with it.
    intact: Option<Prefix>,
    /// The same file, with nothing read.
    empty: Prefix,
    check_at: Option<Instant>,
}

impl Text {
    pub fn read(arrival: &Arrival, position: &Position) -> Result<Text, Unread> {
        let (file, none) = (File::open(&arrival.parts[0])?, Progress::default());
        let progress = position.progress.as_ref().unwrap_or(&none);
        let may_resume = !position.is_retried && position.has_tried(arrival.settings.digest());
        let may_trust = may_resume && progress.check_at.is_none_or(|at| at > Instant::now());
        let (intact, check_at) = match &progress.prefix {
            _ if progress.bookmark.is_none() => (None, None),
            Some(own) if may_trust && own.seems_to_start(&file)? => {
                let wait = Duration::from_secs(own.length() / CHEAP_TO_HASH);
                (Some(Prefix::clone(own)), Some(progress.check_at.unwrap_or(Instant::now() + wait)))
            }
            _ => {
                let prefix = Prefix::read(&file, progress.length as u64)?;
                ((prefix.digest() == progress.digest).then_some(prefix), None)
            }
        };
        let resume = progress.bookmark.as_ref().filter(|_| may_resume && intact.is_some());
        let from = resume.map_or(0, Bookmark::resume_at);
        let bytes = read_from(&file, from as u64, MOST_FILE_BYTES)?;
        Ok(Text { from, bytes, intact, empty: Prefix::read(&file, 0)?, check_at })
    }

    /// Decodes it. Returns false if the file must be looked at again.
    pub fn take_in(
        self,
        context: &SourceContext,
        arrival: &Arrival,
        position: &mut Position,
        delivery: &mut Delivery,
    ) -> Result<bool> {
        let Text { from, bytes, intact, empty, check_at } = self;
        let is_line_based = from > 0 || soilflow_formats::is_line_based(&bytes);
        let body = if is_line_based { whole_lines(&bytes) } else { &bytes[..] };
        let earlier = position.progress.clone().unwrap_or_default();
        let added = earlier.length.checked_sub(from).and_then(|known| body.get(known..));
        let intact = intact.zip(added).filter(|(_, added)| is_line_based || added.is_empty());
        let was_cut_meanwhile = from > 0 && intact.is_none();
        // A stored last line is taken back only for what replaces it.
        let has_same_last_line =
            !earlier.unended.is_empty() && intact.as_ref().is_some_and(|(_, own)| own.is_empty());
        let is_at_rest = arrival.at_rest_for >= arrival.patience;
        if was_cut_meanwhile
            || has_same_last_line && !is_at_rest
            || !is_line_based && arrival.at_rest_for < SETTLE
        {
            return Ok(false);
        }

        let (now, is_intact, mut misread) = (context.options.now(), intact.is_some(), None);
        let is_remapped = position.take_up_settings(arrival, is_intact, |old| {
            let [old, new] = [old, &arrival.settings].map(|own| arrival.context(own, now));
            let read = earlier.bookmark.as_ref().filter(|_| is_intact).map(Bookmark::resume_at);
            let lines = if is_at_rest { &bytes[..] } else { body };
            let (loss, replaced) = arrival.feed.compare_rows(lines, read, [&old, &new]);
            misread = Some(replaced);
            loss
        });
        let (id, was_new) = (arrival.input(), position.is_new());
        let resumes = is_intact && !is_remapped && !position.is_retried;
        let (mut prefix, added) = intact.unwrap_or((empty, body));
        prefix.extend(added);
        let mut progress = if resumes { earlier.clone() } else { Progress::default() };
        (progress.length, progress.digest) = (from + body.len(), prefix.digest());
        progress.prefix = (prefix.length() > CHEAP_TO_HASH).then(|| Box::new(prefix));
        progress.check_at = check_at;
        progress.is_rewritten = earlier.is_rewritten || !is_intact && earlier.bookmark.is_some();
        progress.unended.clear();
        if !resumes {
            // Settings that are put back must count as an edit, and not as a redelivery.
            let content = Digest::of_bytes(&bytes);
            position.delivery =
                if is_remapped { Digest::of(&(content, position.mapping)) } else { content };
            position.is_replaced &= is_intact;
            position.subjects.clear();
            delivery.rejects.push(RejectChange::Rereading(id.clone(), None));
        } else if !progress.provisional.is_empty() {
            let parts = std::mem::take(&mut progress.provisional);
            delivery.rejects.push(RejectChange::Rereading(id.clone(), Some(parts)));
        }
        (position.stamp, position.is_retried) = (None, false);

        let settings = position.settings.clone().unwrap_or_default();
        let origin = &Origin { source: arrival.source(), delivery: position.delivery };
        let place = &|| Place::file(&arrival.file);
        for key in earlier.unended.iter().filter(|_| is_intact) {
            arrival.feed.withdraw(origin, key, delivery);
        }
        let original = {
            let mut contents = arrival.contents.lock().unwrap_or_else(PoisonError::into_inner);
            contents.remove(&earlier.digest);
            contents.insert(progress.digest, origin.source.clone()).filter(|_| was_new)
        };
        let may_repeat = match resumes {
            true => progress.is_rewritten,
            false => !was_new || arrival.is_later_version() || EXPORT_BYTES.contains(&bytes.len()),
        };
        let mut pass = Pass {
            context,
            arrival,
            input: Input { origin, place, context: arrival.context(&settings, now) },
            from,
            repeats: original.or_else(|| may_repeat.then(|| origin.source.clone())),
            position,
            progress,
            delivery,
        };
        // A file that is read again starts over after a crash, so that its old rejects are settled.
        let fault = pass.read_lines(body, resumes || was_new)?;
        let is_finished = pass.finish(&bytes, body.len(), fault);
        pass.delivery.rejects.push(RejectChange::Reread(id));
        if let Some(take_back) = misread.filter(|_| is_remapped) {
            take_back(context, origin, pass.delivery)?;
        }
        pass.position.progress = Some(pass.progress);
        Ok(is_finished)
    }
}

/// One reading of what is new in a file.
struct Pass<'a> {
    context: &'a SourceContext,
    arrival: &'a Arrival,
    input: Input<'a>,
    from: usize,
    /// The source whose stored records these rows may repeat.
    repeats: Option<std::sync::Arc<str>>,
    position: &'a mut Position,
    progress: Progress,
    delivery: &'a mut Delivery,
}

impl Pass<'_> {
    fn batch(&mut self, bytes: &[u8], limit: usize) -> Result<(Bookmark, bool), String> {
        let Pass { arrival, input, from, position, progress, delivery, .. } = self;
        let (feed, before) = (&*arrival.feed, arrival.feed.claim_count(delivery));
        let batch = RowBatch { from: *from, bytes, resume: progress.bookmark.as_ref(), limit };
        let (read, account) = input.accounted(|own| feed.decode_rows(own, batch, delivery));
        position.note_subjects(feed, delivery, before);
        delivery.account(arrival.input(), arrival.columns(position), account);
        if let Some(original) = &self.repeats {
            feed.may_repeat(&input.origin.source, original, delivery);
        }
        read.map_err(|failure| failure.to_string())
    }

    /// Returns why the lines cannot be read on, if they cannot.
    fn read_lines(&mut self, body: &[u8], can_resume: bool) -> Result<Option<String>> {
        loop {
            let (bookmark, more) =
                match self.batch(body, Delivery::room(self.context.options.epoch_records)) {
                    Ok(read) => read,
                    Err(reason) => return self.doubt_first_rows().map(|()| Some(reason)),
                };
            self.progress.bookmark = Some(bookmark);
            if !more {
                return Ok(None);
            }
            if can_resume {
                let progress = Some(self.progress.clone());
                self.arrival
                    .store(&Position { progress, ..self.position.clone() }, self.delivery)?;
            }
            self.context.send_if_full(self.delivery)?;
        }
    }

    /// One or two rows settle nothing. If the next show them to be misread, as when all turn out
    /// to be percent, they are taken back, as they would not have been stored from the whole file.
    fn doubt_first_rows(&mut self) -> Result<()> {
        let is_doubtful =
            |own: &mut Bookmark| !own.is_final() && (1..LONGEST_HEADER).contains(&own.resume_at());
        if self.progress.bookmark.take_if(is_doubtful).is_some() {
            self.context.send(self.delivery)?;
            self.delivery.withdrawn.push(self.input.origin.clone());
        }
        Ok(())
    }

    /// Reads a last line that has no end, if its time has come. Returns whether nothing is left.
    fn finish(&mut self, bytes: &[u8], body_length: usize, mut fault: Option<String>) -> bool {
        let arrival = self.arrival;
        let has_unended_line = !bytes[body_length..].trim_ascii().is_empty();
        let rest_needed = match has_unended_line {
            true if self.progress.ends_its_lines => PATIENCE_WITH_A_LOGGER,
            true => arrival.patience,
            false => Duration::ZERO,
        };
        let is_finished = arrival.at_rest_for >= rest_needed;
        if is_finished && has_unended_line {
            let claims = arrival.feed.claim_count(self.delivery);
            let rejects = self.delivery.rejects.len();
            fault = self.batch(bytes, usize::MAX).err();
            // An uplink that can be read is whole.
            let (Progress { unended, provisional, .. }, mut is_whole) = (&mut self.progress, false);
            arrival.feed.records(self.delivery, claims, &mut |record| {
                is_whole |= record.is_uplink();
                unended.extend((!is_whole).then(|| record.key()));
            });
            let places = self.delivery.rejects_since(rejects).filter(|_| !is_whole);
            provisional.extend(places.map(|(place, _)| place.position.clone()));
        }
        let is_past_header = self.progress.length >= LONGEST_HEADER;
        if let Some(reason) = fault.filter(|_| is_finished || is_past_header) {
            self.delivery.reject(Place::file(&arrival.file), reason);
            self.progress.provisional.push(WHOLE_FILE.into());
        }
        if is_finished {
            self.progress.ends_its_lines = !has_unended_line && self.progress.length > 0;
            self.position.stamp = self.progress.check_at.is_none().then_some(arrival.stamp);
            self.position.look_again = self.progress.check_at;
        }
        let awaited = Digest::of(&(arrival.stamp, arrival.settings.digest()));
        self.progress.waiting = (!is_finished).then_some((awaited, rest_needed));
        is_finished
    }
}
