//! Trying settings on a file, and storing nothing: what would they read, and what would they lose?

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use soilflow_formats::Context;
use soilflow_records::{Change, Digest, Time, counted};

use super::context::SourceContext;
use super::decode::{Failure, Input};
use super::delivery::{Delivery, Place};
use super::erased::{AnyFeed, Erased};
use super::feed::{Feed, RowBatch, Shape};
use super::run::{NewClaim, Origin};

const BATCH: usize = 100_000;

/// Decodes all of a file, and a table in batches. `each` is shown each batch.
pub(super) fn decode_all(
    feed: &dyn AnyFeed,
    input: &Input,
    parts: &[&[u8]],
    each: &mut dyn FnMut(&mut Delivery),
) -> Result<(), Failure> {
    let mut bookmark = None;
    loop {
        let (mut batch, mut more) = (Delivery::default(), false);
        if feed.format().shape == Shape::Table {
            let rows =
                RowBatch { resume: bookmark.as_ref(), limit: BATCH, ..RowBatch::all(parts[0]) };
            let read = feed.decode_rows(input, rows, &mut batch)?;
            (bookmark, more) = (Some(read.0), read.1);
        } else {
            feed.decode(input, parts, &mut batch)?;
        }
        each(&mut batch);
        if !more {
            return Ok(());
        }
    }
}

/// What some settings make of a file.
#[derive(Default)]
pub(super) struct Trial {
    /// For each record, the number of its row.
    rows: Vec<u64>,
    /// Each as its position and reason.
    rejects: Vec<(String, String)>,
    /// Why none of it can be read.
    fault: Option<String>,
    /// The sheet of a workbook. Rows of different sheets have nothing to do with each other.
    sheet: Option<String>,
}

impl Trial {
    /// `each` is shown each batch of the file's records.
    pub fn of(
        feed: &dyn AnyFeed,
        parts: &[&[u8]],
        context: &Context,
        each: &mut dyn FnMut(&mut Delivery),
    ) -> Trial {
        let sheet = context.mapping.and_then(|own| own.sheet.clone());
        let mut trial = Trial { sheet, ..Trial::default() };
        let origin = &Origin { source: context.name.into(), delivery: Digest::default() };
        let input = Input { origin, place: &|| Place::file(context.name), context: *context };
        let decoded = decode_all(feed, &input, parts, &mut |batch| {
            feed.records(batch, 0, &mut |record| trial.rows.push(record.row()));
            let rejects = batch.rejects_since(0);
            trial.rejects.extend(rejects.map(|(at, why)| (at.position.clone(), why.clone())));
            each(batch);
        });
        Trial { fault: decoded.err().map(|failure| failure.to_string()), ..trial }
    }

    pub fn has_records(&self) -> bool {
        !self.rows.is_empty()
    }

    /// What an earlier trial read and this one refuses. Values that a mapping calls missing, or
    /// columns that it ignores, are meant to go.
    pub fn loss_since(&self, old: &Trial) -> Option<String> {
        let told = |(position, reason): &(String, String)| format!("{position}: {reason}");
        if old.rows.is_empty() {
            return None;
        }
        if self.rows.is_empty() || self.fault.is_some() {
            let cause = self.fault.clone().or_else(|| self.rejects.first().map(told));
            return Some(format!(
                "It would give no record: {}",
                cause.unwrap_or("all are missing".into())
            ));
        }
        let known: HashSet<&str> = old.rejects.iter().map(|(at, _)| at.as_str()).collect();
        let first = self.rejects.iter().find(|(at, _)| !known.contains(at.as_str()))?;
        let mut balance: BTreeMap<u64, i64> = BTreeMap::new();
        for (rows, sign) in [(&old.rows, -1), (&self.rows, 1)] {
            rows.iter().for_each(|row| *balance.entry(*row).or_default() += sign);
        }
        let lost = balance.values().filter(|change| **change < 0).count();
        (lost > 0 && self.sheet == old.sheet)
            .then(|| format!("It would lose {}, as in {}", counted(lost, "row"), told(first)))
    }
}

/// Takes back the records that old settings made of a table, and that new ones do not.
pub(super) type Misread = Box<dyn FnOnce(&SourceContext, &Origin, &mut Delivery) -> Result<()>>;

/// What new settings lose of a table, if anything, and the old records that they replace.
///
/// `earlier_bytes` is how much of the file the old settings have read, unless it has been edited.
pub(super) fn compare_rows<F: Feed>(
    feed: &Erased<F>,
    bytes: &[u8],
    earlier_bytes: Option<usize>,
    [old, new]: [&Context; 2],
) -> (Option<String>, Misread) {
    let mut devices = HashMap::default();
    let new = Trial::of(feed, &[bytes], new, &mut |batch| {
        for NewClaim { key, device, .. } in batch.run::<F::Section>().claims.drain(..) {
            let (eui, is_mapped) = device.map(|own| (own.eui, own.is_mapped)).unzip();
            devices.insert((key, eui), is_mapped);
        }
    });
    let try_old = |bytes| {
        let mut misread = Vec::new();
        let trial = Trial::of(feed, &[bytes], old, &mut |batch| {
            for NewClaim { key, change, device, .. } in batch.run::<F::Section>().claims.drain(..) {
                let now = devices.get(&(key.clone(), device.as_ref().map(|own| own.eui.clone())));
                // It may have been kept apart from another device of its name.
                let unmapped =
                    device.as_ref().filter(|own| !own.is_mapped && now != Some(&Some(false)));
                let apart = unmapped.and_then(|device| feed.0.key_apart(&key, device));
                misread.extend(apart.map(|key| (key, Change::Withdraw)));
                // Where a key alone may be another row's, only this very record is taken back.
                let is_exact = device.is_some() || earlier_bytes.is_none();
                if now.is_none() {
                    misread.push((key, if is_exact { change } else { Change::Withdraw }));
                }
            }
        });
        (trial, misread)
    };
    let (mut old, mut misread) = try_old(bytes);
    if let Some(earlier) = earlier_bytes.filter(|_| old.fault.is_some()) {
        (old, misread) = try_old(&bytes[..earlier.min(bytes.len())]);
    }
    let take_back = move |context: &SourceContext, origin: &Origin, delivery: &mut Delivery| {
        misread.into_iter().try_for_each(|(key, change)| {
            delivery.run::<F::Section>().misread.push(NewClaim::new(origin.clone(), key, change));
            context.send_if_full(delivery)
        })
    };
    (new.loss_since(&old), Box::new(take_back))
}

/// The first and last time of each series in some rows.
pub(super) struct Extent(BTreeMap<String, (Time, Time)>);

impl Extent {
    /// `None` if the feed's records are in no series.
    pub fn of(feed: &dyn AnyFeed, bytes: &[u8], context: &Context) -> Option<Extent> {
        let (mut spans, mut is_known) = (BTreeMap::<String, (Time, Time)>::new(), true);
        Trial::of(feed, &[bytes], context, &mut |batch| {
            feed.records(batch, 0, &mut |record| match record.series() {
                None => is_known = false,
                Some((series, time)) => match spans.get_mut(series) {
                    Some((first, last)) => (*first, *last) = (time.min(*first), time.max(*last)),
                    None => drop(spans.insert(series.into(), (time, time))),
                },
            })
        });
        is_known.then_some(Extent(spans))
    }

    /// Whether the two may have records with one key.
    pub fn meets(&self, other: &Extent) -> bool {
        self.0.iter().any(|(series, (first, last))| {
            other.0.get(series).is_some_and(|(start, end)| start <= last && first <= end)
        })
    }
}
