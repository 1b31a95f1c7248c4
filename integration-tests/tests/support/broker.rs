//! A broker for one test, with topics that no other test uses.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

pub struct Broker {
    mock: Option<MockCluster<'static, DefaultProducerContext>>,
    config: ClientConfig,
    prefix: String,
}

impl Broker {
    /// With three partitions in the topic of each of these kinds.
    pub fn new(kinds: &[&str]) -> Broker {
        let real =
            std::env::var("SOILFLOW_TEST_BROKERS").ok().filter(|address| !address.is_empty());
        Broker::start(real, 1, kinds)
    }

    /// Always a mock, of so many brokers, whose faults [`Broker::cluster`] sets.
    pub fn mock(brokers: i32, kinds: &[&str]) -> Broker {
        Broker::start(None, brokers, kinds)
    }

    pub fn cluster(&self) -> &MockCluster<'static, DefaultProducerContext> {
        self.mock.as_ref().unwrap()
    }

    fn start(real: Option<String>, brokers: i32, kinds: &[&str]) -> Broker {
        let mock = real.is_none().then(|| MockCluster::new(brokers).unwrap());
        let mut config = ClientConfig::new();
        config.set(
            "bootstrap.servers",
            real.or(mock.as_ref().map(MockCluster::bootstrap_servers)).unwrap(),
        );
        let broker = Broker { mock, config, prefix: format!("test{}.", rand::random::<u32>()) };
        for topic in kinds.iter().map(|kind| broker.topic(kind)) {
            if let Some(mock) = &broker.mock {
                mock.create_topic(&topic, 3, 1).unwrap();
                continue;
            }
            let admin: AdminClient<_> = broker.config.create().unwrap();
            let new = NewTopic::new(&topic, 3, TopicReplication::Fixed(1));
            futures::executor::block_on(admin.create_topics([&new], &AdminOptions::new()))
                .unwrap()
                .remove(0)
                .unwrap();
        }
        broker
    }

    pub fn topic(&self, kind: &str) -> String {
        format!("{}{kind}", self.prefix)
    }

    /// The `[kafka]` section of a farm that reads it.
    pub fn settings(&self) -> String {
        let brokers = self.config.get("bootstrap.servers").unwrap();
        format!("[kafka]\nbrokers = '{brokers}'\ntopic_prefix = '{}'\n", self.prefix)
    }

    /// The first message that any partition of a topic yields.
    pub fn first(&self, kind: &str) -> Vec<u8> {
        let consumer: BaseConsumer = self.config.clone().set("group.id", "test").create().unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&self.topic(kind), 0, 2);
        partitions.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        consumer.poll(Duration::from_secs(120)).unwrap().unwrap().payload().unwrap().to_vec()
    }

    /// Sends values to one partition, all with the same key and headers.
    pub fn send(
        &self,
        kind: &str,
        partition: i32,
        key: &str,
        headers: &[(&str, &[u8])],
        values: &[impl AsRef<[u8]>],
    ) {
        let producer: BaseProducer = self.config.create().unwrap();
        let topic = self.topic(kind);
        for value in values {
            let all = OwnedHeaders::new();
            let headers = headers
                .iter()
                .fold(all, |all, (key, value)| all.insert(Header { key, value: Some(*value) }));
            let record = BaseRecord::to(&topic)
                .partition(partition)
                .key(key)
                .payload(value.as_ref())
                .headers(headers);
            producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(Duration::from_secs(120)).unwrap();
    }
}
