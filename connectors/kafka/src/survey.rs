//! Asking the brokers what topics and partitions they have.
//!
//! That is done on a thread of its own, so that a broker which does not answer holds up no reading.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};

use crate::Partition;
use crate::client::Client;
use crate::health::{Errors, Trouble};

/// How long one broker has to answer. A question that any can answer is asked twice.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a reader is to read.
pub(crate) struct Wanted {
    pub topics: Vec<String>,
    pub is_own: Box<dyn Fn(i32) -> bool + Send + Sync>,
}

/// The state of the wanted topics.
#[derive(Default)]
pub(crate) struct Survey {
    pub cluster: String,
    /// The oldest offset and the end of each partition that can be read.
    pub watermarks: Vec<(Partition, (i64, i64))>,
    pub absent: Vec<String>,
    pub of_topics: Vec<(String, Trouble)>,
    pub of_partitions: Vec<(Partition, Trouble)>,
}

/// Starts a survey. It brings an error if no broker answers.
pub(crate) fn start(
    consumer: Arc<Client<Errors>>,
    wanted: Arc<Wanted>,
) -> Result<Receiver<KafkaResult<Survey>>> {
    let (sender, receiver) = channel();
    let ask = move || drop(sender.send(survey(&consumer, &wanted)));
    std::thread::Builder::new().name("Kafka survey".into()).spawn(ask)?;
    Ok(receiver)
}

fn survey(consumer: &Client<Errors>, wanted: &Wanted) -> KafkaResult<Survey> {
    let mut survey = Survey::default();
    let mut by_leader = BTreeMap::<String, Vec<Partition>>::new();
    for name in &wanted.topics {
        // By name, since the list of all topics leaves out those that the user may not describe.
        let ask = || consumer.fetch_metadata(Some(name), PATIENCE);
        let metadata = ask().or_else(|_| ask())?;
        let topic = metadata.topics().iter().find(|topic| topic.name() == name);
        match topic.map(|topic| (topic, topic.error().map(RDKafkaErrorCode::from))) {
            None | Some((_, Some(RDKafkaErrorCode::UnknownTopicOrPartition))) => {
                survey.absent.push(name.clone());
            }
            Some((_, Some(RDKafkaErrorCode::TopicAuthorizationFailed))) => {
                survey.of_topics.push((name.clone(), Trouble::Denied));
            }
            Some((_, Some(code))) => {
                survey.of_topics.push((name.clone(), Trouble::Refused(code.to_string())));
            }
            Some((topic, None)) => {
                for own in topic.partitions().iter().filter(|it| (wanted.is_own)(it.id())) {
                    let partition = (name.clone(), own.id());
                    match metadata.brokers().iter().find(|broker| broker.id() == own.leader()) {
                        Some(leader) => {
                            let address = format!("{}:{}", leader.host(), leader.port());
                            by_leader.entry(address).or_default().push(partition);
                        }
                        None => survey.of_partitions.push((partition, Trouble::NoLeader)),
                    }
                }
            }
        }
    }
    survey.cluster = consumer.client().fetch_cluster_id(PATIENCE).unwrap_or_default();
    for (leader, partitions) in by_leader {
        for (found, partition) in
            consumer.watermarks(&partitions, PATIENCE).into_iter().zip(partitions)
        {
            match found {
                Ok(watermarks) => survey.watermarks.push((partition, watermarks)),
                Err(_) => survey.of_partitions.push((partition, Trouble::Silent(leader.clone()))),
            }
        }
    }
    Ok(survey)
}
