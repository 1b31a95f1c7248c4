//! The reader and the writer, against librdkafka's mock cluster.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::mocking::MockCluster;
use soilflow_kafka::{Message, Partition, Polled, Position, Reader, Writer};
use soilflow_settings::{Kafka, Settings};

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
    let mut reader = Reader::connect(kafka).unwrap();
    let gaps = reader.assign(|_| true, |_, partition| positions.get(partition).copied()).unwrap();
    let mut found: Vec<_> = gaps.into_iter().map(|gap| gap.cause).collect();
    for _ in 0..600 {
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
    positions.insert(a, Position { next: 3, mark: right[&b].mark });
    positions.insert(b, Position { next: 9, mark: None });
    let found = catch_up(&kafka, &mut positions);
    assert_eq!(found[..4], ["a@0 one", "a@1 two", "a@2 four", "b@0 three"]);
    assert!(found[4].starts_with("gap: offset 2 holds another message"), "{found:?}");
    assert!(found[5].starts_with("gap: offset 9 was next"), "{found:?}");
    assert_eq!(positions, right);
}
