//! The `observations` table: the one commit point, from which all else is derived.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{Array, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use soilflow_records::{NodeId, Time};
use soilflow_tables::journal_layout;

use crate::files::Fetched;
use crate::writing::Files;
use crate::{DataFile, DeltaLog, Storage};

/// An entry that was read back.
pub struct Entry {
    /// Its place in the order of arrival.
    pub sequence: i64,
    /// The commit that it came with.
    pub epoch: i64,
    /// In bookkeeping, what it is about.
    pub key: Option<String>,
    body: String,
}

impl Entry {
    /// Decodes the body.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).with_context(|| {
            format!("cannot read entry {} of the table observations", self.sequence)
        })
    }
}

/// The journal, open for writing.
pub struct Journal(DeltaLog);

impl Journal {
    /// Opens the journal, and creates it if need be.
    pub fn open(storage: &Storage) -> Result<Journal> {
        DeltaLog::open(storage, &journal_layout()).map(Journal)
    }

    /// Reads the journal as it is now, while a run may be writing it. `None` if there is none.
    pub fn read(storage: &Storage) -> Result<Option<Journal>> {
        Ok(storage.block_on(DeltaLog::read(storage, &journal_layout()))?.map(Journal))
    }

    /// Writes entries as files that are not the journal's until [`Journal::append`] is given them.
    pub fn stage(
        &self,
        pieces: impl IntoIterator<Item = Result<RecordBatch>>,
    ) -> Result<Vec<DataFile>> {
        let mut files = Files::new(&self.0.storage, &self.0.layout);
        pieces.into_iter().try_for_each(|piece| files.push(&piece?))?;
        files.finish()
    }

    /// Commits one epoch's entries, all or none.
    pub fn append(&mut self, epoch: i64, staged: Vec<DataFile>) -> Result<()> {
        self.0.commit(&[], staged, Some(epoch))
    }

    /// Fails if another run has taken the farm over. Ask before deleting what this one does not use.
    pub fn check_still_writer(&self) -> Result<()> {
        self.0.check_still_writer()
    }

    /// Merges small files, and drops bookkeeping that a later entry has replaced.
    pub fn compact(&mut self) -> Result<()> {
        self.0.compact(self.0.epoch(), |batch| {
            let Some(keys) = texts(&batch, "key") else { return Ok(batch) };
            let sequences = batch["sequence"].as_primitive::<Int64Type>();
            let entries = || keys.iter().zip(sequences.values());
            let mut newest = HashMap::new();
            for (key, sequence) in entries().filter_map(|(key, sequence)| Some((key?, sequence))) {
                newest
                    .entry(key)
                    .and_modify(|seen| *seen = sequence.max(*seen))
                    .or_insert(sequence);
            }
            let stays = entries()
                .map(|(key, sequence)| Some(key.is_none_or(|key| newest[key] == sequence)));
            Ok(filter_record_batch(&batch, &stays.collect::<BooleanArray>())?)
        })
    }

    /// All of a section.
    pub fn section(&self, section: &str) -> Result<Vec<Entry>> {
        entries(self.rows(section, |_| true, |file| file.all())?)
    }

    /// What some sources put into a section. This reads a column of the whole section.
    pub fn said_by(
        &self,
        section: &str,
        is_wanted: impl Fn(&str) -> bool + Clone + Send + 'static,
    ) -> Result<Vec<Entry>> {
        entries(self.rows_said_by(section, is_wanted)?)
    }

    /// A section's entries for some nodes in some spans of time.
    pub fn during(
        &self,
        section: &str,
        spans: impl IntoIterator<Item = (NodeId, Range<Time>)>,
    ) -> Result<Vec<Entry>> {
        entries(self.rows_during(section, spans)?)
    }

    /// As [`Journal::said_by`], in no order, and with the columns that the rows were stored with.
    pub fn rows_said_by(
        &self,
        section: &str,
        is_wanted: impl Fn(&str) -> bool + Clone + Send + 'static,
    ) -> Result<Vec<RecordBatch>> {
        let select = |file: &Fetched| {
            let is_wanted = is_wanted.clone();
            file.select(&["source"], move |batch| {
                let sources = batch.column(0).as_string::<i32>().iter();
                sources.map(|source| Some(source.is_some_and(&is_wanted))).collect()
            })
        };
        self.rows(section, |_| true, select)
    }

    /// As [`Journal::during`], in no order, and with the columns that the rows were stored with.
    pub fn rows_during(
        &self,
        section: &str,
        spans: impl IntoIterator<Item = (NodeId, Range<Time>)>,
    ) -> Result<Vec<RecordBatch>> {
        let mut by_node: HashMap<NodeId, Vec<Range<Time>>> = HashMap::new();
        for (node, span) in spans {
            by_node.entry(node).or_default().push(span);
        }
        let all = Spans::new(by_node.values().flatten().cloned().collect());
        let by_node: Arc<HashMap<_, _>> =
            Arc::new(by_node.into_iter().map(|(node, spans)| (node, Spans::new(spans))).collect());
        self.rows(
            section,
            |file| file.times.as_ref().is_some_and(|times| all.meet(*times.start(), *times.end())),
            |file| {
                let by_node = Arc::clone(&by_node);
                file.select_by_key(move |keys, rows| {
                    let mut spans = keys.by_day(|node, _| by_node.get(node));
                    let is_in =
                        |(time, own): (_, Option<&Spans>)| own.is_some_and(|s| s.meet(time, time));
                    (0..rows).map(|row| spans(row).is_some_and(is_in)).collect()
                })
            },
        )
    }

    fn rows(
        &self,
        section: &str,
        is_wanted: impl Fn(&DataFile) -> bool,
        select: impl Fn(&Fetched) -> Result<RecordBatch>,
    ) -> Result<Vec<RecordBatch>> {
        let files = self.0.files().iter().filter(|file| file.section.as_deref() == Some(section));
        let fetched = files
            .filter(|file| is_wanted(file))
            .map(|file| file.fetch(&self.0.storage, &self.0.layout));
        fetched.map(|file| select(&file?)).collect()
    }
}

fn texts<'a>(batch: &'a RecordBatch, column: &str) -> Option<&'a StringArray> {
    Some(batch.column_by_name(column)?.as_string())
}

/// In order of arrival; of those with one key, only the last.
fn entries(batches: Vec<RecordBatch>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut keyed: BTreeMap<String, Entry> = BTreeMap::new();
    for batch in batches {
        let number = |name: &str| batch[name].as_primitive::<Int64Type>();
        let (sequences, epochs) = (number("sequence"), number("epoch"));
        let (keys, bodies) =
            texts(&batch, "key").zip(texts(&batch, "body")).context("the entries have no body")?;
        for row in 0..batch.num_rows() {
            let entry = Entry {
                sequence: sequences.value(row),
                epoch: epochs.value(row),
                key: keys.is_valid(row).then(|| keys.value(row).to_string()),
                body: bodies.value(row).to_string(),
            };
            match &entry.key {
                None => entries.push(entry),
                Some(key) if keyed.get(key).is_some_and(|seen| seen.sequence > entry.sequence) => {}
                Some(key) => drop(keyed.insert(key.clone(), entry)),
            }
        }
    }
    entries.extend(keyed.into_values());
    entries.sort_by_key(|entry| entry.sequence);
    Ok(entries)
}

/// Spans of time, sorted and merged.
struct Spans(Vec<Range<Time>>);

impl Spans {
    fn new(mut spans: Vec<Range<Time>>) -> Spans {
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            if joins {
                last.end = last.end.max(next.end);
            }
            joins
        });
        Spans(spans)
    }

    fn meet(&self, first: Time, last: Time) -> bool {
        self.0
            .get(self.0.partition_point(|span| span.end <= first))
            .is_some_and(|span| span.start <= last)
    }
}
