//! A real Kafka-protocol broker of the test's own.

use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use soilflow_records::Kind;
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::Process;
use super::season::PARTITIONS;

const PATIENCE: Duration = Duration::from_secs(120);
/// Of every message, so that two brokers can hold the very same ones.
static TIMESTAMP_MS: LazyLock<i64> = LazyLock::new(|| chrono::Utc::now().timestamp_millis());

pub struct Nisshi {
    address: String,
    running: Option<(BaseProducer, Process)>,
    folder: TempDir,
    /// Bound and not listening, so that nobody is given the port while the broker is down.
    _port: TcpSocket,
}

fn topic(kind: &str) -> String {
    format!("soil.{kind}")
}

impl Nisshi {
    pub fn new(host: &str) -> Nisshi {
        let (port, folder) = (TcpSocket::new_v4().unwrap(), tempfile::tempdir().unwrap());
        port.set_reuseaddr(true).unwrap();
        port.bind(SocketAddr::new(host.parse().unwrap(), 0)).unwrap();
        let address = port.local_addr().unwrap().to_string();
        let mut broker = Nisshi { address, running: None, folder, _port: port };
        broker.start();
        broker
    }

    pub fn with_every_topic(host: &str) -> Nisshi {
        let broker = Nisshi::new(host);
        Kind::ALL.iter().for_each(|kind| broker.create(kind.name(), PARTITIONS));
        broker
    }

    /// With what it held when it was killed.
    pub fn start(&mut self) {
        let program =
            std::env::var_os("SOILFLOW_TEST_NISSHI").expect("SOILFLOW_TEST_NISSHI is not set");
        let (mut command, url) = (Command::new(program), format!("tcp://{}", self.address));
        command.args(["broker", "--listener-url", &url, "--advertised-listener-url", &url]);
        command.args(["--storage-engine", "sqlite://nisshi.db"]).current_dir(&self.folder);
        let mut process = Process::start(command);
        process.runs_until(|| TcpStream::connect(&self.address).is_ok());
        self.running = Some((self.config().create().unwrap(), process));
    }

    pub fn kill(&mut self) {
        self.running = None;
    }

    pub fn signal(&self, name: &str) {
        self.running.as_ref().unwrap().1.signal(name);
    }

    /// Comes back at its address with what another broker holds.
    pub fn become_like(&mut self, mut other: Nisshi) {
        other.kill();
        self.kill();
        self.folder = other.folder;
        self.start();
    }

    pub fn settings(&self) -> String {
        format!("[kafka]\nbrokers = '{}'\n", self.address)
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.address).set("linger.ms", "0").clone()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub fn create(&self, kind: &str, partitions: i32) {
        let name = topic(kind);
        let new = NewTopic::new(&name, partitions, TopicReplication::Fixed(1));
        block_on(self.admin().create_topics([&new], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    pub fn recreate(&self, kind: &str, partitions: i32) {
        block_on(self.admin().delete_topics(&[&topic(kind)], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.create(kind, partitions);
    }

    /// As retention does, in partition 0.
    pub fn delete_before(&self, kind: &str, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&topic(kind), 0, Offset::Offset(offset)).unwrap();
        let done = block_on(self.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
        done.elements()[0].error().unwrap();
    }

    pub fn send(&self, kind: &str, partition: i32, headers: &[(&str, &[u8])], value: &[u8]) {
        let (topic, producer) = (topic(kind), &self.running.as_ref().unwrap().0);
        let insert = |all: OwnedHeaders, (key, value): &(&str, &[u8])| {
            all.insert(Header { key, value: Some(*value) })
        };
        let record = BaseRecord::<(), _>::to(&topic)
            .partition(partition)
            .payload(value)
            .timestamp(*TIMESTAMP_MS);
        producer
            .send(record.headers(headers.iter().fold(OwnedHeaders::new(), insert)))
            .map_err(|(error, _)| error)
            .unwrap();
        producer.flush(PATIENCE).unwrap();
    }
}
