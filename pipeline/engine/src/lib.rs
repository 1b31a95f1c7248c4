//! Epochs, the journal, tasks and the cluster: all that surrounds the dataflow. It knows no soil.
//!
//! Sources decode input on threads of their own. One driver gathers it into an epoch and runs a
//! round of the dataflow. Another thread then commits, while the next epoch is gathered: the
//! journal first, then each derived table. A slow commit holds up the driver, and that the sources.
//!
//! A feature adds to a [`Registry`] its tables, [`Section`]s, [feeds](sources::Feed), [`Service`]s
//! and [`Request`]s. Its functions on a [`Graph`] derive rows, and may ask for [`Task`]s.

mod backup;
mod cluster;
mod commit;
mod config;
mod dataflow;
mod driver;
mod farm;
mod graph;
mod harness;
mod journal;
mod parallel;
mod problems;
mod registry;
mod requests;
mod rows;
mod section;
pub mod send;
mod service;
pub mod sources;
mod stored;
mod tables;
mod tasks;
mod updates;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::{Deserialize, Serialize};
pub use soilflow_collections::{Collection, Data, Events, Message, Portable, Singleton};
use soilflow_records::{Kind, Time};
use soilflow_tables::{Alert, Problem, Reject};

pub use backup::backup;
pub use cluster::Cluster;
pub use config::{Config, FarmFile, READ_FIELDS, describe_fields};
pub use driver::{rebuild, run};
pub use farm::Farm;
pub use graph::Graph;
pub use harness::Harness;
pub use journal::{Additions, Journaled, State};
pub use parallel::in_parallel;
pub use problems::Problems;
pub use registry::{FieldsFile, PlaceReaders, Registry};
pub use requests::{Answer, Command, Request, submit};
pub use rows::{NodeDays, Row, Rows};
pub use section::{ClaimOf, Claims, Section, Withdrawal, retracted, retractions};
pub use service::{Epoch, Heard, Missing, Service};
pub use stored::Stored;
pub use tasks::{Progress, Task, Wanted, Workshop, guarded};
pub use updates::{Outputs, Updates};

/// How far two clocks that are both right may differ. Decoders take readings this far ahead.
pub const LEEWAY: Duration = Duration::from_secs(3600);

/// Whether a time shows that the clock is wrong, or that it was.
pub fn is_ahead(time: Time, now: Time) -> bool {
    time > now + LEEWAY
}

/// When a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// When [`Options::stop`] is set.
    Stopped,
    /// When all input that was there is taken in, and all that follows from it is done.
    Drained,
    /// As `Drained`, but with no input besides requests.
    Answered,
}

/// How to run a farm.
#[derive(Clone)]
pub struct Options {
    /// When to end.
    pub until: Until,
    /// How many timely workers.
    pub workers: usize,
    /// A fixed time, in place of the clock.
    pub now: Option<Time>,
    /// Once set, the run ends after the epoch that it is in.
    pub stop: Arc<AtomicBool>,
    /// How many records an epoch takes before it commits.
    pub epoch_records: usize,
    /// How many days of each node stay in the dataflow between epochs.
    pub open_days: usize,
    /// Whether workers serialise what they exchange, as separate processes would.
    pub serialise: bool,
    /// The other processes, if there are any.
    pub cluster: Option<Cluster>,
    /// The dashboard's URL, unless the settings give one.
    pub address: String,
    /// The path of the page about a node or a field, for notices to link to.
    pub page_of: fn(Option<&str>, Option<&str>) -> String,
}

impl Options {
    /// The defaults, with a worker for each core up to eight.
    pub fn new(until: Until) -> Options {
        Options {
            until,
            workers: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)),
            now: None,
            stop: Arc::default(),
            epoch_records: 80_000,
            open_days: 2,
            serialise: false,
            cluster: None,
            address: String::new(),
            page_of: |_, _| String::new(),
        }
    }

    /// The fixed time, or else the clock's.
    pub fn now(&self) -> Time {
        self.now.unwrap_or_else(Time::now)
    }
}

/// What a run tells its user. Alerts and rejects are committed by then.
pub enum Event<'a> {
    /// Episodes that have fired or been resolved.
    Alerts(&'a [Alert]),
    /// An open alert that corrected input or settings no longer support.
    Withdrawn(&'a Alert),
    /// The rows that one epoch added to `rejects`.
    Rejects(&'a [Reject]),
    /// The table `problems` has changed.
    Problems {
        /// The rows that are new.
        added: &'a [Problem],
        /// Those that are gone.
        ended: &'a [Problem],
    },
    /// Something that the user should know.
    Notice(&'a str),
    /// How long work is getting on. It comes every few seconds while there is any.
    Progress(&'a str),
    /// The settings, nodes and fields that are now in force.
    Configured(&'a Config),
    /// An epoch is in every table. It took this long to derive and commit.
    Committed(Duration),
    /// How the run is doing. It comes about once a second.
    Status(&'a Status),
}

/// How a run is doing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// The records that it has taken in.
    pub records: BTreeMap<Kind, u64>,
    /// The messages of each topic that are still to be read.
    pub lag: BTreeMap<String, i64>,
    /// The time of the newest trusted reading.
    pub newest_reading: Option<Time>,
    /// The stored node-days that are still to be revised.
    pub days_to_revise: usize,
    /// The tasks that wait or run.
    pub tasks: usize,
    /// The alerts that are open.
    pub open_alerts: usize,
    /// The notices that have not been delivered yet.
    pub notices: usize,
    /// The rows of `problems`.
    #[serde(skip)]
    pub problems: Vec<Problem>,
    /// The readings that the dataflow holds, and the updates in this process's arrangements.
    pub held: i64,
}

/// What a run did.
#[derive(Debug, Default)]
pub struct Summary {
    /// The records that it took in.
    pub records: BTreeMap<Kind, u64>,
    /// The rows that it added to each table or revised in it.
    pub rows: BTreeMap<&'static str, u64>,
    /// The tasks that it finished, by what they do.
    pub tasks: BTreeMap<&'static str, u64>,
    /// Its commits to the journal.
    pub epochs: u64,
    /// The most of [`Status::held`] between two epochs.
    pub most_held: i64,
    /// Why a source could not be read to its end.
    pub failures: Vec<String>,
}
