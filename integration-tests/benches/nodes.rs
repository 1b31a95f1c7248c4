//! Captures from Kafka to committed tables.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::{Farm, GIB, measure};

/// The mock cluster silently keeps only 5 MiB of a partition, so each node has its own.
const NODES: usize = 256;
const PACKETS: usize = 70;
const RUNS: usize = 5;

/// SF9 captures at 250 kS/s, each with a VNIR row, from nodes whose orientation must be found.
pub fn captures() -> bool {
    let scratch = Farm::unmade();
    let folder = scratch.outside("simulated");
    scratch.ok(&[
        "simulate",
        "--nodes",
        &NODES.to_string(),
        "--span",
        &format!("{PACKETS}h"),
        "--out",
        &folder,
    ]);

    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("soil.chirps", NODES as i32, 1).unwrap();
    cluster.create_topic("soil.vnir", 1, 1).unwrap();
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).create().unwrap();
    for kind in ["chirps", "vnir"] {
        let mut files: Vec<_> = fs::read_dir(Path::new(&folder).join(kind))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        files.retain(|file| file.extension().unwrap() != "sigmf-meta");
        files.sort();
        for (index, file) in files.iter().enumerate() {
            let (topic, value) = (format!("soil.{kind}"), fs::read(file).unwrap());
            let meta = fs::read(file.with_extension("sigmf-meta")).ok();
            let headers = OwnedHeaders::new().insert(Header { key: "sigmf", value: meta.as_ref() });
            let record = BaseRecord::<(), _>::to(&topic)
                .partition((index / PACKETS) as i32)
                .payload(&value)
                .headers(headers);
            producer.send(record).map_err(|(error, _)| error).unwrap();
            while producer.in_flight_count() > 2000 {
                producer.poll(Duration::from_millis(1));
            }
        }
    }
    producer.flush(Duration::from_secs(120)).unwrap();

    let total = NODES * PACKETS;
    let run = |_| {
        let farm = Farm::new(&format!("[kafka]\nbrokers = '{}'\n", cluster.bootstrap_servers()));
        let cost = measure(&farm, &["run", "--once"]);
        assert_eq!(
            (farm.count("phases"), farm.count("readings"), farm.count("node_estimates")),
            (total, total, 6 * total)
        );
        assert!(farm.count("readings WHERE permittivity IS NOT NULL") > total * 95 / 100);
        cost
    };
    let mut costs: Vec<_> = (0..RUNS).map(run).collect();
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let rate = total as f64 / costs[RUNS / 2].seconds;
    let peak_mib = costs.iter().map(|cost| cost.peak_mib).fold(0.0, f64::max);
    println!(
        "captures: {rate:.0} a second (median of {RUNS} runs of {total}), {peak_mib:.0} MiB at most"
    );
    rate >= 1000.0 && peak_mib < GIB
}
