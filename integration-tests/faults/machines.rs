//! A cluster across network namespaces, with its tables in an S3-compatible store.

use rand::seq::SliceRandom;
use soilflow_store::{Journal, Storage};

use crate::rig::network::{HUB, Machine, Store, isolated};
use crate::rig::nisshi::Nisshi;
use crate::rig::season::{self, CLEAN_WITH_BROKER, PIECES, Piece};
use crate::rig::{self, LIVE, Process, Tables, soilflow};
use crate::support::{self, Farm, PROBE_HEADER, assert_has, hour};

const CONNECTED: &str = "processes are connected";

struct Cluster {
    /// Each has its own folder. Only the first knows of the store.
    machines: Vec<(Machine, Farm)>,
    broker: Nisshi,
    store: Store,
    undelivered: Vec<&'static Piece>,
    delivered: usize,
}

impl Cluster {
    fn new() -> Cluster {
        let (store, broker) = (Store::new(), Nisshi::with_every_topic(HUB));
        let farms = [
            season::farm(&(broker.settings() + &store.settings())),
            Farm::new(&broker.settings()),
            Farm::new(&broker.settings()),
        ];
        let machines = (0..3).map(Machine::new).zip(farms).collect();
        let mut undelivered: Vec<_> = PIECES.iter().collect();
        undelivered.shuffle(&mut rig::random());
        Cluster { machines, broker, store, undelivered, delivered: 0 }
    }

    fn farm(&self) -> &Farm {
        &self.machines[0].1
    }

    fn start(&self, process: usize, of: usize, options: &[&str]) -> Process {
        let addresses: Vec<_> = self.machines[..of]
            .iter()
            .map(|(machine, _)| format!("{}:7000", machine.host()))
            .collect();
        let (machine, farm) = &self.machines[process];
        let mut command = soilflow(
            farm,
            &["run", "--cluster", &addresses.join(","), "--process", &process.to_string()],
        );
        machine.start(command.args(["--epoch-records", "8"]).args(options))
    }

    fn deliver(&mut self, pieces: usize) {
        for piece in self.undelivered.split_off(self.undelivered.len().saturating_sub(pieces)) {
            piece.deliver(self.farm(), Some(&self.broker));
            self.delivered += piece.records;
        }
    }

    /// Delivers more, and returns once the cluster is at work on it.
    fn keep_busy(&mut self, leader: &mut Process) {
        let before = self.delivered;
        self.deliver(11);
        leader.runs_until(|| Tables::taken_in(self.farm()) > before);
    }

    /// Takes in the rest with `--once`.
    fn finish(&mut self, processes: usize, workers: &str) {
        self.deliver(usize::MAX);
        let start = |process| self.start(process, processes, &["--once", "--workers", workers]);
        Vec::from_iter((0..processes).map(start))
            .into_iter()
            .for_each(|process| drop(process.succeeds()));
        Tables::of(self.farm())
            .assert_are(&CLEAN_WITH_BROKER, &format!("with {processes} processes"));
        assert!(!self.farm().root().join("data/tables").exists());
    }
}

#[test]
#[ignore = "needs root, SOILFLOW_TEST_NISSHI, SOILFLOW_TEST_WEED and SOILFLOW_TEST_PYTHON"]
fn three_processes_give_the_tables_of_one_and_python_reads_them() {
    isolated(|| {
        let mut cluster = Cluster::new();
        cluster.finish(3, "2");
        let mut python = support::python("read_bucket.py");
        python.args([&cluster.store.endpoint, Store::URL, "readings", "zones"]);
        let counts =
            ["readings", "zones"].map(|table| format!("{}\n", CLEAN_WITH_BROKER.0[table].len()));
        assert_eq!(Process::start(python).succeeds(), counts.concat());
    });
}

#[test]
#[ignore = "needs root, SOILFLOW_TEST_NISSHI and SOILFLOW_TEST_WEED"]
fn the_cluster_resumes_after_kills_and_cuts_and_comes_back_with_two() {
    isolated(|| {
        let mut cluster = Cluster::new();
        let start = |cluster: &Cluster, process| cluster.start(process, 3, &["--workers", "1"]);
        let mut processes = Vec::from_iter((0..3).map(|process| start(&cluster, process)));
        for killed in [2, 0] {
            cluster.keep_busy(&mut processes[0]);
            drop(processes.remove(killed));
            processes.insert(killed, start(&cluster, killed));
        }
        for cut_off in [1, 0] {
            cluster.keep_busy(&mut processes[0]);
            let count = |text| {
                Vec::from_iter(
                    processes.iter().map(|process| process.printed().matches(text).count()),
                )
            };
            let (losses, connections) = (count("lost a process"), count(CONNECTED));
            cluster.machines[cut_off].0.set_connected(false);
            processes
                .iter_mut()
                .zip(losses)
                .for_each(|(process, seen)| process.says("lost a process", seen + 1));
            cluster.machines[cut_off].0.set_connected(true);
            processes
                .iter_mut()
                .zip(connections)
                .for_each(|(process, seen)| process.says(CONNECTED, seen + 1));
        }
        cluster.keep_busy(&mut processes[0]);
        // The others outlast an orderly stop of the first, too.
        processes[0].signal("TERM");
        processes.remove(0).succeeds();
        processes.insert(0, start(&cluster, 0));
        cluster.keep_busy(&mut processes[0]);
        drop(processes);
        cluster.finish(2, "2");
    });
}

#[test]
#[ignore = "needs root and SOILFLOW_TEST_WEED"]
fn a_stale_process_cannot_commit() {
    isolated(|| {
        let store = Store::new();
        let [old, new] = [(); 2].map(|()| Farm::new(&store.settings()));
        let reading = |farm: &Farm, at| {
            farm.write(
                &format!("inbox/probes/{at}.csv"),
                format!("{PROBE_HEADER}p0,{},0.3\n", hour(at)),
            )
        };
        let times = || Tables::rows(&new, "time FROM readings");
        reading(&old, 0);
        let mut stale = Process::start(soilflow(&old, &LIVE));
        stale.runs_until(|| times() == [hour(0)]);

        // The new one has nothing to commit, and must still shut the old one out.
        stale.signal("STOP");
        rig::run(&new);
        reading(&old, 1);
        stale.signal("CONT");
        assert_has(&stale.fails(), "taken this farm over");
        reading(&new, 2);
        rig::run(&new);
        assert_eq!((times(), Tables::taken_in(&new)), (vec![hour(0), hour(2)], 2));

        // One that has nothing to commit stops too, or it would tidy its successor's blobs away.
        let mut idle = Process::start(soilflow(&old, &LIVE));
        idle.runs_until(|| times().len() == 3);
        let storage = Storage::s3(Store::URL, Some(&store.endpoint)).unwrap();
        let mut overtaken = Journal::open(&storage).unwrap();
        assert_has(&idle.fails(), "taken this farm over");

        // The store itself refuses a writer that has not looked.
        Journal::open(&storage).unwrap();
        assert_has(
            &overtaken.append(1000, Vec::new()).unwrap_err().to_string(),
            "taken this farm over",
        );
    });
}
