//! Reads every partition of some topics from given offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Message as _, Offset};
use soilflow_records::Fault;
use soilflow_settings::Kafka;

use crate::client::Client;
use crate::gap::{Gap, resume, rewind};
use crate::health::{Cause, Errors, Findings, Trouble, loses_nothing};
use crate::mark::mark;
use crate::progress::{Assigned, Partition, Position, Progress};
use crate::survey::{self, Survey, Wanted};
use crate::turns::Turns;
use crate::witness::Witness;
use crate::{Received, TIMEOUT};

/// How often to look for new topics and partitions, and at the health of the others.
const SURVEY_EVERY: Duration = Duration::from_secs(2);
/// How often to fetch old messages again during a backlog, when that is a batch for every partition.
const WITNESS_IN_A_BACKLOG: Duration = Duration::from_secs(30);
/// How long to wait idly for messages that the brokers say they have.
const STALL: Duration = Duration::from_secs(30);
/// The same, once a broker has denied the right to read some topic. It does not say which.
const STALL_IF_DENIED: Duration = Duration::from_secs(1);
/// A new consumer reads its certificates and looks the brokers up again.
const RECONNECT_AFTER: Duration = Duration::from_secs(60);
/// How long [`Reader::follow`] waits for the first survey, when there is nothing else to do.
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// What reading a partition brings.
pub enum Polled<'a> {
    /// The next message.
    Message(Received<'a>),
    /// Reading goes on from the oldest message that the broker has.
    Gap(Gap),
}

/// The brokers have changed under a reader. A new reader finds out how, and reads on.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outdated(&'static str);

/// A consumer of whole topics.
pub struct Reader {
    kafka: Kafka,
    consumer: Arc<Client<Errors>>,
    witness: Witness,
    wanted: Arc<Wanted>,
    assigned: Assigned,
    turns: Turns,
    will_end: bool,
    cluster: Option<String>,
    /// The survey that is under way, and when the last one ended.
    survey: Option<Receiver<KafkaResult<Survey>>>,
    surveyed: Instant,
    absent: Vec<String>,
    /// Assigned topics that the brokers have stopped describing.
    lost: BTreeSet<String>,
    findings: Findings,
    /// Since when no broker has answered, and why.
    outage: Option<(Instant, Cause)>,
    /// The time spent waiting for messages in vain.
    idle: Duration,
    is_denied: bool,
    /// The partitions that may have ended in offsets which never arrive, by their index.
    ended: BTreeSet<usize>,
    /// When the witness was last asked.
    witnessed: Instant,
}

impl Reader {
    /// Makes a consumer of some topics' partitions, which [`Reader::follow`] starts on.
    ///
    /// One that `will_end` after its backlog may stop fetching a partition that has caught up. It also
    /// lets a fetch wait less: while its queue is full, a fetch may have only idle partitions, and
    /// holds up all others. An idle reader then asks more often.
    pub fn connect(
        kafka: &Kafka,
        topics: Vec<String>,
        will_end: bool,
        is_own: impl Fn(i32) -> bool + Send + Sync + 'static,
    ) -> Result<Reader> {
        let defaults = [
            // librdkafka assigns partitions only with a group id. The group is never joined.
            ("group.id", "soilflow"),
            ("fetch.wait.max.ms", if will_end { "5" } else { "100" }),
            // A full queue pauses fetching for this long, and must not run dry meanwhile.
            ("fetch.queue.backoff.ms", "5"),
            // This also caps the size of one fetch. Each worker has a reader.
            ("queued.max.messages.kbytes", "6144"),
            // A queued message takes some hundreds of bytes besides its own.
            ("queued.min.messages", "10000"),
            // Half of this passes between the first connection and the next.
            ("reconnect.backoff.ms", "20"),
            // Starting over resets that pause, so a wrong password would be tried without one.
            ("metadata.recovery.strategy", "none"),
        ];
        let fixed = [
            ("allow.auto.create.topics", "false"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        let consumer = crate::config(kafka, &defaults, &fixed)?
            .create_with_context(Errors::default())
            .map_err(crate::refused)?;
        let consumer = Arc::new(Client(consumer));
        let wanted = Arc::new(Wanted { topics, is_own: Box::new(is_own) });
        Ok(Reader {
            kafka: kafka.clone(),
            witness: Witness::new(kafka)?,
            survey: Some(survey::start(consumer.clone(), wanted.clone())?),
            surveyed: Instant::now(),
            consumer,
            wanted,
            assigned: Assigned::default(),
            turns: Turns::default(),
            will_end,
            cluster: None,
            absent: Vec::new(),
            lost: BTreeSet::new(),
            findings: Findings::default(),
            outage: None,
            idle: Duration::ZERO,
            is_denied: false,
            ended: BTreeSet::new(),
            witnessed: Instant::now(),
        })
    }

    /// Keeps up with the brokers: starts on new partitions, and returns the gaps that have shown.
    /// Call it between polls, several times a second. After an error, connect again.
    ///
    /// `stored` gives a partition's position. That means nothing on another cluster, so it is told
    /// which one this is.
    pub fn follow(
        &mut self,
        stored: impl Fn(&str, &Partition) -> Option<Position>,
    ) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        let mut wait = Duration::ZERO;
        if !self.ended.is_empty() {
            self.note_ends()?;
        }
        if self.cluster.is_none() {
            // There is nothing to read yet, but polling is how errors are heard.
            while self.consumer.poll(Duration::ZERO).is_some() {}
            wait = FIRST_WAIT;
        }
        match self.survey.as_ref().map(|survey| survey.recv_timeout(wait)) {
            Some(Ok(answer)) => {
                (self.survey, self.surveyed) = (None, Instant::now());
                match answer {
                    Ok(survey) => gaps = self.take_in(survey, stored)?,
                    Err(_) => self.note_silence()?,
                }
            }
            Some(Err(RecvTimeoutError::Disconnected)) => bail!("cannot ask the brokers for topics"),
            None if self.outage.is_some() || self.surveyed.elapsed() >= SURVEY_EVERY => {
                self.assigned.all.iter_mut().for_each(|it| it.reached_when_asked = it.reached);
                self.survey = Some(survey::start(self.consumer.clone(), self.wanted.clone())?);
                if !self.has_backlog() || self.witnessed.elapsed() >= WITNESS_IN_A_BACKLOG {
                    self.witnessed = Instant::now();
                    self.witness.ask(&mut self.assigned)?;
                }
            }
            _ => {}
        }
        while let Some((index, offset)) = self.witness.changed(&mut self.assigned)? {
            gaps.push(rewind(&self.consumer, &mut self.assigned, index, offset)?);
        }
        Ok(gaps)
    }

    /// The last offsets of a partition may be transaction markers, which never arrive.
    fn note_ends(&mut self) -> Result<()> {
        for at in self.consumer.position()?.elements() {
            let index = self.assigned.find(at.topic(), at.partition());
            let index = index.filter(|index| self.ended.contains(index));
            if let Some((index, offset)) = index.zip(at.offset().to_raw()) {
                self.assigned.reach(index, offset);
            }
        }
        self.ended.clear();
        Ok(())
    }

    fn note_silence(&mut self) -> Result<()> {
        // On a slow line, a question waits behind the messages.
        if self.assigned.all.iter().any(|it| it.reached > it.reached_when_asked) {
            self.outage = None;
            return Ok(());
        }
        let since = self.outage.as_ref().map_or_else(Instant::now, |(since, _)| *since);
        ensure!(since.elapsed() < RECONNECT_AFTER, Outdated("the brokers have long been silent"));
        self.outage = Some((since, self.consumer.context().cause().clone()));
        Ok(())
    }

    fn take_in(
        &mut self,
        survey: Survey,
        stored: impl Fn(&str, &Partition) -> Option<Position>,
    ) -> Result<Vec<Gap>> {
        let Survey { cluster, watermarks, absent, of_topics, of_partitions } = survey;
        self.outage = None;
        // An outage may have begun during the survey, and librdkafka seldom repeats its cause.
        if of_partitions.is_empty() {
            *self.consumer.context().cause() = Cause::default();
        }
        let known = self.cluster.get_or_insert_with(|| cluster.clone());
        ensure!(*known == cluster, Outdated("the brokers have another cluster id"));

        let (mut gaps, mut new) = (Vec::new(), Vec::new());
        let mut findings = Vec::new();
        let patience = if self.is_denied { STALL_IF_DENIED } else { STALL };
        for (partition, (low, high)) in watermarks {
            ensure!(!self.lost.contains(&partition.0), Outdated("a topic is back"));
            let Some(index) = self.assigned.find(&partition.0, partition.1) else {
                let (position, gap) = resume(stored(&cluster, &partition), low, high);
                gaps.extend(gap.map(|cause| Gap { partition: partition.clone(), cause }));
                let index = self.assigned.all.len();
                new.push((index, self.assigned.add(partition, position, (low, high))));
                continue;
            };
            let progress = &mut self.assigned.all[index];
            // Kafka refuses a fetch beyond a partition's end, but some brokers let it wait.
            ensure!(
                progress.reached_when_asked <= high,
                Outdated("a partition has become shorter")
            );
            progress.end = high;
            if progress.reached >= high || !progress.is_fetched {
                continue;
            }
            if self.idle - *progress.waiting_since.get_or_insert(self.idle) >= patience {
                findings.push(match self.is_denied {
                    true => (partition.0, Trouble::Denied, None),
                    false => (partition.0, Trouble::Stalled, Some(partition.1)),
                });
            }
        }
        self.turns.add(new, self.will_end, &self.consumer, &mut self.assigned)?;

        let undescribed = absent.iter().chain(of_topics.iter().map(|(topic, _)| topic));
        self.lost.extend(undescribed.filter(|it| self.assigned.topics.contains(it)).cloned());
        self.absent = absent;
        findings.extend(of_topics.into_iter().map(|(topic, trouble)| (topic, trouble, None)));
        for ((topic, id), trouble) in of_partitions {
            let progress = self.assigned.find(&topic, id).map(|index| &self.assigned.all[index]);
            if progress.is_none_or(|it| it.reached == it.reached_when_asked) {
                findings.push((topic, trouble, Some(id)));
            }
        }
        self.findings.replace(findings);
        Ok(gaps)
    }

    /// The id of the cluster, once [`Reader::follow`] has reached it.
    pub fn cluster(&self) -> Option<&str> {
        self.cluster.as_deref()
    }

    /// The wanted topics that the brokers do not have.
    pub fn absent(&self) -> &[String] {
        &self.absent
    }

    /// What keeps some or all of the topics from being read now.
    pub fn faults(&self) -> Vec<Fault> {
        match &self.outage {
            Some((_, cause)) => vec![cause.fault(&self.kafka)],
            None => self.findings.faults(&self.kafka),
        }
    }

    /// Whether [`Reader::faults`] is all there is: nothing is on its way to becoming one.
    pub fn is_settled(&self) -> bool {
        self.is_judged(|progress| progress.has_started)
    }

    /// Whether each partition has a fault, or has given all that it had when it was assigned.
    pub fn has_caught_up(&self) -> bool {
        self.is_judged(|progress| !progress.is_behind())
    }

    fn is_judged(&self, is_well: impl Fn(&Progress) -> bool) -> bool {
        let has_fault = |it: &Progress| {
            let (topic, id) = &it.partition;
            self.findings.concern(topic, *id) || self.absent.contains(topic)
        };
        let are_judged = || self.assigned.all.iter().all(|it| is_well(it) || has_fault(it));
        self.outage.is_some()
            || self.cluster.is_some() && self.findings.are_settled() && are_judged()
    }

    /// Whether any partition has yet to give all that it had when it was assigned.
    pub fn has_backlog(&self) -> bool {
        self.assigned.behind() > 0
    }

    /// The next message, if one comes in time. `None` may come sooner. After an error, connect again.
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Polled<'_>>> {
        let Reader { consumer, assigned, turns, idle, is_denied, ended, .. } = self;
        turns.advance(*idle, consumer, assigned)?;
        let message = match consumer.poll(timeout) {
            Some(Ok(message)) => message,
            Some(Err(KafkaError::PartitionEOF(id))) => {
                // The event does not name its topic.
                let with_id = assigned.topics.iter().filter_map(|topic| assigned.find(topic, id));
                ended
                    .extend(with_id.filter(|at| assigned.all[*at].reached < assigned.all[*at].end));
                return Ok(None);
            }
            Some(Err(KafkaError::MessageConsumption(Code::AutoOffsetReset))) => {
                bail!(Outdated("an offset is no longer in its partition"))
            }
            Some(Err(KafkaError::MessageConsumption(code))) if loses_nothing(code) => {
                *is_denied |= code == Code::TopicAuthorizationFailed;
                return Ok(None);
            }
            Some(Err(error)) => return Err(error).context("cannot read from Kafka"),
            None => {
                *idle += timeout;
                return Ok(None);
            }
        };
        let (partition, offset) = (message.partition(), message.offset());
        let Some(index) = assigned.find(message.topic(), partition) else { return Ok(None) };
        let progress = &mut assigned.all[index];
        if offset >= progress.next() {
            let topic_index = progress.topic_index;
            assigned.pass(index, &message);
            let topic = &assigned.topics[topic_index];
            return Ok(Some(Polled::Message(Received { topic, partition, offset, message })));
        }
        // It has been read before, and comes again to be checked: first the anchor, then the last.
        let position = progress.position();
        let mut landmarks = position.anchor.into_iter().chain(position.last());
        if landmarks.any(|known| known.offset == offset && known.mark != mark(&message)) {
            ended.remove(&index);
            return rewind(consumer, assigned, index, offset).map(|gap| Some(Polled::Gap(gap)));
        }
        match position.next - 1 - offset {
            0 => progress.anchor_at(position.last()),
            1 => {}
            _ => consumer.seek(
                message.topic(),
                partition,
                Offset::Offset(position.next - 1),
                TIMEOUT,
            )?,
        }
        assigned.reach(index, offset + 1);
        Ok(None)
    }

    /// The position of each partition that was assigned, read or rewound since the last call.
    pub fn take_moved(&mut self) -> Vec<(Partition, Position)> {
        self.assigned.take_moved()
    }

    /// How many messages of each topic are still to be read.
    pub fn lag(&self) -> BTreeMap<String, i64> {
        let mut lags = vec![0; self.assigned.topics.len()];
        for progress in &self.assigned.all {
            lags[progress.topic_index] += progress.lag();
        }
        self.assigned.topics.iter().cloned().zip(lags).collect()
    }
}
