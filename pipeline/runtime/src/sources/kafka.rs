//! The farm's topics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use soilflow_kafka::{Gap, Partition, Polled, Position, Reader};
use soilflow_records::Kind;
use soilflow_settings::Settings;

use super::delivery::{Delivery, Place};
use super::inbox::POLL;
use super::messages::decode;
use super::{Feed, QUICK_KINDS};

pub(crate) const KEY: &str = "partition/";
/// How often to look for new topics and partitions.
const REFRESH: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(5);
/// How long `--once` waits for messages that the brokers say they have.
const STALL: Duration = Duration::from_secs(60);

/// The topics of some kinds: each kind's own, and those that mappings name.
fn topics(settings: &Settings, kinds: &[Kind]) -> BTreeMap<String, Kind> {
    let mapped =
        settings.mappings.iter().filter_map(|mapping| mapping.topic.clone().zip(mapping.kind));
    let own = Kind::ALL.into_iter().map(|kind| (settings.kafka.topic(kind), kind));
    let mut topics: BTreeMap<_, _> = mapped.chain(own).collect();
    topics.retain(|_, kind| kinds.contains(kind));
    topics
}

/// `stored` has the positions that the driver has been sent, by cluster, topic and partition.
pub(super) fn read(
    feed: &Feed,
    kinds: &[Kind],
    mut stored: BTreeMap<String, Position>,
) -> Result<()> {
    let mut told = None;
    loop {
        let mut wait = POLL;
        if feed.config().settings.kafka.brokers().is_some()
            && let Err(error) = consume(feed, kinds, &mut stored, &mut told)
        {
            let cause = format!("{error:#}");
            if told.replace(cause.clone()).as_ref() != Some(&cause) {
                feed.trouble(cause)?;
            }
            wait = RETRY;
        }
        if feed.is_once() {
            return Ok(());
        }
        feed.pause(wait)?;
    }
}

/// Reads until the `[kafka]` settings or the topics change, or with `--once` until it has caught up.
fn consume(
    feed: &Feed,
    kinds: &[Kind],
    stored: &mut BTreeMap<String, Position>,
    told: &mut Option<String>,
) -> Result<()> {
    let first = feed.config().settings;
    let kind_of = topics(&first, kinds);
    let cluster = feed.options.cluster.as_ref().filter(|_| kinds == QUICK_KINDS);
    let is_own = |partition: i32| cluster.is_none_or(|cluster| cluster.reads(partition));
    let first_own = (0..).find(|partition| is_own(*partition)).unwrap_or_default();
    let name =
        |cluster: &str, (topic, partition): &Partition| format!("{cluster}/{topic}/{partition}");
    let mut lag = BTreeMap::new();
    let mut reader = Reader::connect(&first.kafka)?;
    let mut assigned: Option<Instant> = None;
    let mut heard = Instant::now();
    loop {
        let settings = feed.config().settings;
        if settings.kafka != first.kafka || topics(&settings, kinds) != kind_of {
            return Ok(());
        }
        let mut delivery = Delivery::default();
        let mut gaps = reader.replaced()?;
        if assigned.is_none_or(|at| !feed.is_once() && at.elapsed() > REFRESH) {
            let is_wanted =
                |(topic, partition): &Partition| kind_of.contains_key(topic) && is_own(*partition);
            gaps.extend(reader.assign(is_wanted, |cluster, partition| {
                stored.get(&name(cluster, partition)).copied()
            })?);
            assigned = Some(Instant::now());
            delivery.notices.extend(told.take().map(|_| "Kafka answers again".to_string()));
        }
        gaps.into_iter().for_each(|gap| reject_gap(gap, &mut delivery));

        let is_done = |reader: &Reader| feed.is_once() && reader.has_caught_up();
        let deadline = Instant::now() + POLL;
        while !is_done(&reader)
            && !feed.is_full(&mut delivery)?
            && let Some(patience) = deadline.checked_duration_since(Instant::now())
        {
            match reader.poll(patience)? {
                Some(Polled::Message(received)) => {
                    let Some(&kind) = kind_of.get(received.topic) else { continue };
                    decode(feed, &settings, kind, &received, &mut delivery)?;
                }
                Some(Polled::Gap(gap)) => reject_gap(gap, &mut delivery),
                None => {}
            }
        }
        // A partition that has had no message yet needs a position too, for a gap to show.
        for (partition, position) in reader.take_moved() {
            let key = name(reader.cluster(), &partition);
            if stored.get(&key) != Some(&position) {
                delivery.set_position(format!("{KEY}{key}"), &position)?;
                stored.insert(key, position);
                heard = Instant::now();
            }
        }
        if std::mem::replace(&mut lag, reader.lag()) != lag {
            delivery.lag =
                lag.iter().map(|(topic, lag)| ((topic.clone(), first_own), *lag)).collect();
        }
        feed.send(&mut delivery)?;
        if is_done(&reader) {
            return Ok(());
        }
        if feed.is_once() && heard.elapsed() > STALL {
            bail!("the Kafka brokers have more messages, but have sent none for a minute");
        }
        feed.pause(Duration::ZERO)?;
    }
}

fn reject_gap(Gap { partition: (topic, id), cause }: Gap, delivery: &mut Delivery) {
    delivery.reject(Place { source: topic, position: format!("partition {id}") }, cause);
}

/// See [`super::Sources::read_again`].
pub(super) fn read_again(
    feed: &Feed,
    partition: &Partition,
    offsets: &BTreeSet<i64>,
) -> Result<(Delivery, BTreeSet<i64>)> {
    let settings = feed.config().settings;
    let (mut delivery, mut found) = (Delivery::default(), BTreeSet::new());
    let kind = *topics(&settings, &Kind::ALL)
        .get(&partition.0)
        .with_context(|| format!("The farm no longer reads {}", partition.0))?;
    let mut reader = Reader::connect(&settings.kafka)?;
    reader.assign(
        |other| other == partition,
        |_, _| offsets.first().map(|first| Position { next: *first, mark: None }),
    )?;
    let mut heard = Instant::now();
    while !reader.has_caught_up() && !delivery.is_full(feed.options.epoch_records) {
        match reader.poll(POLL)? {
            Some(Polled::Message(received)) if offsets.last() < Some(&received.offset) => break,
            Some(Polled::Message(received)) if offsets.contains(&received.offset) => {
                found.insert(received.offset);
                decode(feed, &settings, kind, &received, &mut delivery)?;
            }
            None if heard.elapsed() > STALL => {
                bail!("The Kafka brokers have sent nothing for a minute")
            }
            None => continue,
            Some(_) => {}
        }
        heard = Instant::now();
    }
    Ok((delivery, found))
}
