//! What keeps topics from being read, in words that stay the same while it lasts.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use soilflow_records::Fault;
use soilflow_settings::Kafka;

/// Electing a leader, as for a new topic, takes a moment and is no fault.
const GRACE: Duration = Duration::from_secs(5);

/// Why connections fail. A later one says more.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    #[default]
    Unknown,
    ConnectionRefused,
    UnknownHost,
    Tls(String),
    Login(String),
}

/// The most telling of librdkafka's errors. A request that fails says only that it timed out.
#[derive(Default)]
pub(crate) struct Errors(Mutex<Cause>);

impl Errors {
    pub fn cause(&self) -> MutexGuard<'_, Cause> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for Errors {
    fn error(&self, error: KafkaError, reason: &str) {
        // Without the broker's name before it and the timing after it, which vary.
        let detail = || {
            let reason = reason.split_once(": ").map_or(reason, |(_, rest)| rest);
            reason.rsplit_once(" (after ").map_or(reason, |(first, _)| first).to_string()
        };
        let cause = match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::Authentication) => Cause::Login(detail()),
            Some(RDKafkaErrorCode::SSL) => Cause::Tls(detail()),
            Some(RDKafkaErrorCode::Resolve) => Cause::UnknownHost,
            // These share one code with every broken connection.
            _ if reason.contains("SSL handshake failed") => Cause::Tls(detail()),
            _ if reason.contains("Connection refused") => Cause::ConnectionRefused,
            _ => return,
        };
        let mut known = self.cause();
        *known = cause.max(known.clone());
    }
}

impl ConsumerContext for Errors {}

/// Whether librdkafka goes on from the same offset after an error. If it lasts, a survey shows it.
pub(crate) fn loses_nothing(code: RDKafkaErrorCode) -> bool {
    matches!(
        code,
        RDKafkaErrorCode::BrokerTransportFailure
            | RDKafkaErrorCode::AllBrokersDown
            | RDKafkaErrorCode::Resolve
            | RDKafkaErrorCode::SSL
            | RDKafkaErrorCode::Authentication
            | RDKafkaErrorCode::OperationTimedOut
            | RDKafkaErrorCode::TopicAuthorizationFailed
            | RDKafkaErrorCode::UnknownTopicOrPartition
            | RDKafkaErrorCode::UnknownTopic
            | RDKafkaErrorCode::UnknownPartition
            // It looks for the group's coordinator, which reading does not need.
            | RDKafkaErrorCode::GroupAuthorizationFailed
            | RDKafkaErrorCode::CoordinatorLoadInProgress
            | RDKafkaErrorCode::NotCoordinator
    )
}

impl Cause {
    pub fn fault(&self, kafka: &Kafka) -> Fault {
        let why = match self {
            Cause::Unknown => {
                "they are silent, or hang up. Check that they run, and `brokers` and \
                 `security.protocol`"
                    .to_string()
            }
            Cause::ConnectionRefused => {
                "connection refused. Check that they run, and `brokers`".to_string()
            }
            Cause::UnknownHost => {
                "a host name cannot be resolved. Check the names that the brokers advertise, and \
                 `brokers`"
                    .to_string()
            }
            Cause::Tls(detail) => format!(
                "TLS failed ({detail}). Check the certificates, `ssl.ca.location` and \
                 `security.protocol`"
            ),
            Cause::Login(detail) => format!(
                "authentication failed ({detail}). Check `sasl.username`, `sasl.password` and \
                 `sasl.mechanism`"
            ),
        };
        let problem = format!("{}: {why} under [kafka] in farm.toml", crate::unreachable(kafka));
        Fault::new("Kafka", problem)
    }
}

/// Why a topic, or some partitions of it, cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trouble {
    Denied,
    /// With the broker's error.
    Refused(String),
    NoLeader,
    /// With the leader's address.
    Silent(String),
    /// There are unread messages, and none comes.
    Stalled,
}

impl Trouble {
    fn fault(&self, topic: &str, ids: &[i32]) -> Fault {
        let numbers = ids.iter().map(i32::to_string).collect::<Vec<_>>().join(", ");
        let partitions = format!("partition{} {numbers}", if ids.len() == 1 { "" } else { "s" });
        let problem = match self {
            Trouble::Denied => format!(
                "the Kafka user is not authorized to read the topic {topic}. Give it the rights \
                 Describe and Read, or, if nothing is sent there, list the topic in \
                 `unused_topics` under [kafka] in farm.toml"
            ),
            Trouble::Refused(error) => format!("the brokers refuse the topic {topic}: {error}"),
            Trouble::NoLeader => format!(
                "there is no leader for {partitions} of the topic {topic}, so messages there are \
                 not read. Check that every broker runs"
            ),
            Trouble::Silent(leader) => format!(
                "the broker at {leader} does not answer for {partitions} of the topic {topic}, \
                 which it leads. Check that it runs, and can be reached at that address"
            ),
            Trouble::Stalled => format!(
                "the brokers have unread messages in {partitions} of the topic {topic}, but send \
                 none. Their log may say why"
            ),
        };
        Fault::new(topic, problem)
    }
}

/// A topic, its trouble, and the partition that has it if not all do.
pub(crate) type Finding = (String, Trouble, Option<i32>);

struct Seen {
    since: Instant,
    /// Whether a second survey has found it too. One slow answer is no fault.
    is_confirmed: bool,
}

/// The findings of the last survey.
#[derive(Default)]
pub(crate) struct Findings(BTreeMap<Finding, Seen>);

impl Findings {
    pub fn replace(&mut self, findings: Vec<Finding>) {
        let dated = findings.into_iter().map(|finding| {
            let earlier = self.0.get(&finding).map(|seen| seen.since);
            let since = earlier.unwrap_or_else(Instant::now);
            (finding, Seen { since, is_confirmed: earlier.is_some() })
        });
        self.0 = dated.collect();
    }

    fn lasting(&self) -> impl Iterator<Item = &Finding> {
        let has_lasted = |(finding, seen): &(&Finding, &Seen)| {
            matches!(finding.1, Trouble::Denied | Trouble::Stalled)
                || seen.is_confirmed && seen.since.elapsed() >= GRACE
        };
        self.0.iter().filter(has_lasted).map(|(finding, _)| finding)
    }

    /// Whether none is too new to count as a fault.
    pub fn are_settled(&self) -> bool {
        self.lasting().count() == self.0.len()
    }

    pub fn concern(&self, topic: &str, id: i32) -> bool {
        self.lasting().any(|(name, _, own)| name == topic && own.is_none_or(|own| own == id))
    }

    pub fn faults(&self, kafka: &Kafka) -> Vec<Fault> {
        let mut grouped = BTreeMap::<_, Vec<i32>>::new();
        for (topic, trouble, id) in self.lasting() {
            grouped.entry((topic, trouble)).or_default().extend(*id);
        }
        grouped
            .retain(|(topic, trouble), _| **trouble != Trouble::Denied || !kafka.is_unused(topic));
        grouped.iter().map(|((topic, trouble), ids)| trouble.fault(topic, ids)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_leader_is_a_fault_only_once_a_second_survey_finds_it_so() {
        let silent =
            || vec![("probes".to_string(), Trouble::Silent("broker:9092".into()), Some(0))];
        let mut findings = Findings::default();
        findings.replace(silent());
        findings.0.values_mut().for_each(|seen| seen.since -= GRACE);
        assert!(!findings.are_settled() && !findings.concern("probes", 0));

        findings.replace(silent());
        assert!(findings.are_settled() && findings.concern("probes", 0));
    }
}
