//! The farm's topics.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use soilflow_kafka::{Gap, Outdated, Partition, Polled, Position, Reader};
use soilflow_records::{Fault, Kind};
use soilflow_settings::Settings;

use super::context::{POLL, Reporter, SourceContext};
use super::delivery::{Delivery, Place};
use super::lanes::Share;
use super::messages::Topic;

pub(crate) const KEY: &str = "partition/";
const RETRY: Duration = Duration::from_secs(2);
/// A reader that has lasted this long, or has caught up, shows that an error has passed.
const STEADY: Duration = Duration::from_secs(10);
/// Such a message ends its delivery, since a file's next version is held only against earlier ones.
const CLAIMS_OF_A_LONG_FILE: usize = 200;
/// So many readers in a row may become outdated before they are steady.
const MOST_RESTARTS: u32 = 3;

/// The topics of some kinds: each kind's own, and those that mappings name.
fn topics(settings: &Settings, kinds: &[Kind]) -> BTreeMap<String, Kind> {
    let mapped =
        settings.mappings.iter().filter_map(|mapping| mapping.topic.clone().zip(mapping.kind));
    let own = Kind::ALL.into_iter().map(|kind| (settings.kafka.topic(kind), kind));
    let mut topics: BTreeMap<_, _> = mapped.chain(own).collect();
    topics.retain(|_, kind| kinds.contains(kind));
    topics
}

/// The name under which a position is stored.
fn key(cluster: &str, (topic, partition): &Partition) -> String {
    format!("{cluster}/{topic}/{partition}")
}

/// The cluster, topic and partition in a [`key`].
fn parts(key: &str) -> Option<(&str, &str, i32)> {
    let (rest, partition) = key.rsplit_once('/')?;
    let (cluster, topic) = rest.rsplit_once('/')?;
    Some((cluster, topic, partition.parse().ok()?))
}

/// Reads the topics of some kinds, through one reader after another.
struct Source<'a> {
    context: &'a SourceContext,
    kinds: Vec<Kind>,
    share: Share,
    /// The positions that the driver has been sent, by [`key`].
    stored: BTreeMap<String, Position>,
    reporter: Reporter,
    /// How many readers have failed since one was steady.
    failures: u32,
}

pub(super) fn read(
    context: &SourceContext,
    kinds: Vec<Kind>,
    share: Share,
    stored: BTreeMap<String, Position>,
    reporter: Reporter,
) -> Result<()> {
    Source { context, kinds, share, stored, reporter, failures: 0 }.read()
}

impl Source<'_> {
    fn read(mut self) -> Result<()> {
        loop {
            let outcome = match self.context.config().settings.kafka.brokers() {
                Some(_) => self.consume(),
                None => self.tell(Vec::new()),
            };
            let mut wait = POLL;
            if let Err(error) = outcome {
                self.failures += 1;
                if error.is::<Outdated>() && self.failures <= MOST_RESTARTS {
                    self.context.pause(POLL)?;
                    continue;
                }
                let faults = vec![Fault::new("Kafka", format!("{error:#}"))];
                self.fail_if_once(&faults)?;
                self.tell(faults)?;
                wait = RETRY;
            }
            if self.context.is_once() {
                return Ok(());
            }
            self.context.pause(wait)?;
        }
    }

    /// Reads until the `[kafka]` settings or the topics change, or with `--once` until it has caught up.
    fn consume(&mut self) -> Result<()> {
        let (context, share, started) = (self.context, self.share, Instant::now());
        let mut settings = context.config().settings;
        let kind_of = topics(&settings, &self.kinds);
        let names = kind_of.keys().cloned().collect();
        let mut reader =
            Reader::connect(&settings.kafka, names, context.is_once(), move |id| share.has(id))?;
        let (mut lag, mut is_reached) = (BTreeMap::new(), false);
        let mut decoders = decoders_of(context, &settings, &kind_of)?;
        loop {
            let earlier = std::mem::replace(&mut settings, context.config().settings);
            if !Arc::ptr_eq(&earlier, &settings) {
                if settings.kafka != earlier.kafka || topics(&settings, &self.kinds) != kind_of {
                    return Ok(());
                }
                decoders = decoders_of(context, &settings, &kind_of)?;
            }
            let mut delivery = Delivery::default();
            let stored = |cluster: &str, partition: &Partition| {
                self.stored.get(&key(cluster, partition)).copied()
            };
            for gap in reader.follow(stored)? {
                reject_gap(context, gap, &mut delivery);
            }
            if let Some(cluster) = reader.cluster().map(String::from) {
                if !std::mem::replace(&mut is_reached, true) {
                    self.leave_others(&cluster, &kind_of, &mut delivery)?;
                }
                // What came before an error of the reader's counts, so a bad batch costs no other.
                let polled = poll(context, &mut decoders, &mut reader, &mut delivery)?;
                // A partition that has had no message yet needs a position too, for a gap to show.
                for (partition, position) in reader.take_moved() {
                    self.store(key(&cluster, &partition), position, &mut delivery)?;
                }
                if std::mem::replace(&mut lag, reader.lag()) != lag {
                    let own = share.first();
                    delivery.lag =
                        lag.iter().map(|(topic, lag)| ((topic.clone(), own), *lag)).collect();
                }
                context.send(&mut delivery)?;
                polled.map_or(Ok(()), Err)?;
            }

            // Time alone makes a finding a fault, so the faults are read after what counts on them.
            let (has_caught_up, is_settled) = (reader.has_caught_up(), reader.is_settled());
            let mut faults = reader.faults();
            let is_done = context.is_once() && has_caught_up;
            if is_done {
                self.fail_if_once(&faults)?;
            }
            if has_caught_up || started.elapsed() > STEADY {
                self.failures = 0;
            }
            if !faults.is_empty() || self.failures == 0 && is_settled {
                faults.extend(self.missing_topics(&reader, &settings));
                self.tell(faults)?;
            }
            if is_done {
                return Ok(());
            }
            context.pause(Duration::ZERO)?;
        }
    }

    fn store(&mut self, key: String, position: Position, delivery: &mut Delivery) -> Result<()> {
        if !self.stored.get(&key).is_some_and(|stored| stored.is_at(&position)) {
            delivery.set_position(format!("{KEY}{key}"), &position)?;
            self.stored.insert(key, position);
        }
        Ok(())
    }

    /// Reports a gap in each topic that was last read from other brokers.
    fn leave_others(
        &mut self,
        cluster: &str,
        kind_of: &BTreeMap<String, Kind>,
        delivery: &mut Delivery,
    ) -> Result<()> {
        let (share, mut reported) = (self.share, BTreeSet::new());
        for (name, position) in self.stored.clone() {
            let Some((old, topic, id)) = parts(&name) else { continue };
            if old == cluster || position.is_left || !kind_of.contains_key(topic) {
                continue;
            }
            // Of a process's readers, the one with the topic's first partition reports it.
            let is_first =
                id % share.processes == share.process && reported.insert(topic.to_string());
            if !share.has(id) {
                continue;
            }
            if is_first {
                let cause = format!(
                    "gap: the brokers have the cluster id {cluster:?}, and had {old:?}. What was \
                     not read of this topic on the earlier brokers is missing"
                );
                reject_gap(self.context, Gap { partition: (topic.into(), id), cause }, delivery);
            }
            self.store(name, Position { is_left: true, ..position }, delivery)?;
        }
        Ok(())
    }

    /// The faults of topics that the brokers lack, though they had messages or a mapping names them.
    fn missing_topics(&self, reader: &Reader, settings: &Settings) -> Vec<Fault> {
        let fault = |topic: &String| {
            let prefix = format!("{}/{topic}/", reader.cluster()?);
            let stored = self.stored.range(prefix.clone()..);
            let mut own = stored.take_while(|(name, _)| name.starts_with(&prefix));
            let why = if own.any(|(_, position)| position.next > 0) {
                "which has had messages"
            } else if settings.mappings.iter().any(|it| it.topic.as_ref() == Some(topic)) {
                "which a mapping names"
            } else {
                return None;
            };
            let problem = format!(
                "the brokers have no topic {topic}, {why}. Create it, or, if nothing is sent \
                 there, list it in `unused_topics` under [kafka] in farm.toml"
            );
            Some(Fault::new(topic, problem))
        };
        let absent = reader.absent().iter().filter(|topic| !settings.kafka.is_unused(topic));
        absent.filter_map(fault).collect()
    }

    /// A run that was to take in everything fails if something could not be read.
    fn fail_if_once(&self, faults: &[Fault]) -> Result<()> {
        let causes: Vec<_> = faults.iter().map(|fault| fault.problem.as_str()).collect();
        let is_failed = self.context.is_once() && !causes.is_empty();
        self.context.fail(is_failed.then(|| causes.join("\n")))
    }

    /// States the faults, and tells the user of those that are new.
    fn tell(&mut self, faults: Vec<Fault>) -> Result<()> {
        let before = self.reporter.stated.as_deref().unwrap_or_default();
        if !self.context.is_once() {
            let new = faults.iter().filter(|fault| !before.contains(fault));
            let ended =
                (faults.is_empty() && !before.is_empty()).then(|| "Kafka answers again".into());
            self.context
                .notify(new.map(|it| format!("{}; trying again", it.problem)).chain(ended))?;
        }
        self.reporter.state(self.context, faults)
    }
}

fn decoders_of(
    context: &SourceContext,
    settings: &Arc<Settings>,
    kind_of: &BTreeMap<String, Kind>,
) -> Result<Vec<Topic>> {
    let topics = kind_of.iter();
    topics.map(|(name, kind)| Ok(Topic::new(name, context.feeds.first(*kind)?, settings))).collect()
}

/// Decodes the messages of one [`POLL`]. Returns the reader's error, if that ended it.
fn poll(
    context: &SourceContext,
    topics: &mut [Topic],
    reader: &mut Reader,
    delivery: &mut Delivery,
) -> Result<Option<anyhow::Error>> {
    let is_done =
        |reader: &Reader| context.is_once() && !reader.has_backlog() && reader.has_caught_up();
    let (deadline, now) = (Instant::now() + POLL, context.options.now());
    while !is_done(reader)
        && !context.is_full(delivery)
        && let Some(patience) = deadline.checked_duration_since(Instant::now())
    {
        match reader.poll(patience) {
            Ok(Some(Polled::Message(received))) => {
                let before = delivery.claim_count();
                if let Some(topic) = topics.iter_mut().find(|own| own.name == received.topic) {
                    topic.decode(context, &received, now, delivery)?;
                }
                if delivery.claim_count() >= before + CLAIMS_OF_A_LONG_FILE {
                    break;
                }
            }
            Ok(Some(Polled::Gap(gap))) => reject_gap(context, gap, delivery),
            Ok(None) => {}
            Err(error) => return Ok(Some(error)),
        }
    }
    Ok(None)
}

/// With its time, which tells it from an earlier gap at the same offset.
fn reject_gap(
    context: &SourceContext,
    Gap { partition: (topic, id), cause }: Gap,
    delivery: &mut Delivery,
) {
    let place = Place::part(&topic, format!("partition {id}"));
    delivery.reject(place, format!("{cause} (found at {})", context.options.now()));
}

/// See [`super::Sources::read_again`].
pub(super) fn read_again(
    context: &SourceContext,
    partition: &Partition,
    offsets: &BTreeSet<i64>,
) -> Result<(Delivery, BTreeSet<i64>)> {
    let settings = context.config().settings;
    let (mut delivery, mut found) = (Delivery::default(), BTreeSet::new());
    let (topic, id) = partition.clone();
    let kind = *topics(&settings, &Kind::ALL)
        .get(&topic)
        .with_context(|| format!("The farm no longer reads {topic}"))?;
    let mut decoder = Topic::new(&topic, context.feeds.first(kind)?, &settings);
    let mut reader = Reader::connect(&settings.kafka, vec![topic], true, move |other| other == id)?;
    let start = offsets.first().map(|first| Position { next: *first, ..Position::default() });
    while !reader.has_caught_up() && !context.is_full(&delivery) {
        reader.follow(|_, _| start)?;
        match reader.poll(POLL)? {
            Some(Polled::Message(received)) if offsets.last() < Some(&received.offset) => break,
            Some(Polled::Message(received)) if offsets.contains(&received.offset) => {
                found.insert(received.offset);
                decoder.decode(context, &received, context.options.now(), &mut delivery)?;
            }
            _ => {}
        }
    }
    if let Some(fault) = reader.faults().first() {
        bail!("{}", fault.problem);
    }
    Ok((delivery, found))
}
