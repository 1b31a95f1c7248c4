//! The reader and the writer, against librdkafka's mock cluster.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use soilflow_kafka::{Message, Partition, Polled, Position, Reader, Writer};
use soilflow_settings::{Kafka, Settings};

const DEADLINE: Duration = Duration::from_secs(120);

type Positions = BTreeMap<Partition, Position>;

fn send(kafka: &Kafka, topic: &str, values: &[&str]) {
    let writer = Writer::connect(kafka, topic.into()).unwrap();
    for value in values {
        let file = Some(format!("{value}.csv"));
        writer.send(&Message { value: (*value).into(), file, ..Message::default() }).unwrap();
    }
    writer.flush().unwrap();
}

/// The messages and gaps after some positions, sorted. The positions move on.
fn catch_up(kafka: &Kafka, positions: &mut Positions) -> Vec<String> {
    let mut reader = Reader::connect(kafka, vec!["a".into(), "b".into()], true, |_| true).unwrap();
    let (mut found, started) = (Vec::new(), Instant::now());
    while started.elapsed() < DEADLINE {
        let gaps = reader.follow(|_, partition| positions.get(partition).copied()).unwrap();
        found.extend(gaps.into_iter().map(|gap| gap.cause));
        if reader.has_caught_up() {
            break;
        }
        match reader.poll(Duration::from_millis(100)).unwrap() {
            Some(Polled::Message(message)) => {
                let value = str::from_utf8(message.value()).unwrap();
                assert_eq!(message.headers().file.unwrap(), format!("{value}.csv"));
                found.push(format!("{}@{} {value}", message.topic, message.offset));
            }
            Some(Polled::Gap(gap)) => found.push(gap.cause),
            None => {}
        }
    }
    assert_eq!(reader.faults(), []);
    assert!(reader.has_caught_up() && reader.lag().values().all(|lag| *lag == 0));
    positions.extend(reader.take_moved());
    assert!(reader.take_moved().is_empty());
    found.sort();
    found
}

#[test]
fn reading_resumes_from_positions_and_starts_over_where_they_no_longer_fit() {
    let cluster = MockCluster::new(1).unwrap();
    let toml = format!("[kafka]\nbrokers = '{}'", cluster.bootstrap_servers());
    let kafka = Settings::parse(&toml).unwrap().kafka;
    for (topic, values) in [("a", &["one", "two"][..]), ("b", &["three"])] {
        cluster.create_topic(topic, 3, 1).unwrap();
        send(&kafka, topic, values);
    }
    let mut positions = Positions::new();
    assert_eq!(catch_up(&kafka, &mut positions), ["a@0 one", "a@1 two", "b@0 three"]);
    assert_eq!(positions.len(), 6);

    send(&kafka, "a", &["four"]);
    assert_eq!(catch_up(&kafka, &mut positions), ["a@2 four"]);

    let (a, b) = (("a".to_string(), 0), ("b".to_string(), 0));
    let right = positions.clone();
    positions.insert(a.clone(), Position { mark: right[&b].mark, ..right[&a] });
    positions.insert(b.clone(), Position { next: 9, ..Position::default() });
    let found = catch_up(&kafka, &mut positions);
    assert_eq!(found[..4], ["a@0 one", "a@1 two", "a@2 four", "b@0 three"]);
    assert!(found[4].starts_with("gap: offset 2 holds another message"), "{found:?}");
    assert!(found[5].starts_with("gap: offset 9 was next"), "{found:?}");
    assert!(right.iter().all(|(partition, position)| positions[partition].is_at(position)));

    // As after a run that read on in a topic made anew, and died before it had noticed.
    assert!(catch_up(&kafka, &mut positions).is_empty());
    positions.insert(a.clone(), Position { anchor: right[&b].anchor, ..right[&a] });
    let found = catch_up(&kafka, &mut positions);
    assert_eq!(found[..3], ["a@0 one", "a@1 two", "a@2 four"]);
    assert!(found[3].starts_with("gap: offset 0 holds another message"), "{found:?}");
}

/// The topics `a` and `b`, with 100 partitions each.
fn wide_topics() -> (MockCluster<'static, DefaultProducerContext>, Kafka) {
    let cluster = MockCluster::new(1).unwrap();
    ["a", "b"].iter().for_each(|topic| cluster.create_topic(topic, 100, 1).unwrap());
    let toml = format!("[kafka]\nbrokers = '{}'", cluster.bootstrap_servers());
    (cluster, Settings::parse(&toml).unwrap().kafka)
}

/// Sends each of some partitions its id.
fn send_ids(kafka: &Kafka, topic: &str, ids: Range<i32>) {
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", kafka.brokers().unwrap()).create().unwrap();
    for id in ids {
        let (value, file) = (id.to_string(), format!("{id}.csv"));
        let headers = OwnedHeaders::new().insert(Header { key: "file", value: Some(&file) });
        let record = BaseRecord::<(), _>::to(topic).partition(id).payload(&value);
        producer.send(record.headers(headers)).map_err(|(error, _)| error).unwrap();
    }
    producer.flush(DEADLINE).unwrap();
}

#[test]
fn very_many_partitions_take_turns_and_give_each_message_once() {
    let ((_cluster, kafka), mut positions) = (wide_topics(), Positions::new());
    for offset in 0..2 {
        let mut sent = Vec::new();
        for topic in ["a", "b"] {
            send_ids(&kafka, topic, 5..100);
            sent.extend((5..100).map(|id| format!("{topic}@{offset} {id}")));
        }
        sent.sort();
        assert_eq!(catch_up(&kafka, &mut positions), sent);
    }
    assert_eq!(positions.len(), 200);
}

#[test]
fn partitions_that_give_nothing_keep_no_other_from_its_turn() {
    let (cluster, kafka) = wide_topics();
    send_ids(&kafka, "a", 0..100);
    send_ids(&kafka, "b", 99..100);
    let denial = RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    cluster.request_errors(RDKafkaApiKey::Fetch, &[denial; 5000]);
    let mut reader = Reader::connect(&kafka, vec!["a".into(), "b".into()], true, |_| true).unwrap();
    let started = Instant::now();
    // Only a partition that has been tried can be found to be denied.
    while !reader.faults().iter().any(|fault| &*fault.subject == "b") {
        assert!(started.elapsed() < DEADLINE, "{:?}", reader.faults());
        reader.follow(|_, _| None).unwrap();
        assert!(reader.poll(Duration::from_millis(100)).unwrap().is_none());
    }
}
