//! Several processes as one pipeline.
//!
//! Process 0 assigns epochs, runs tasks and commits. Every process holds a share of the dataflow's
//! keys, and reads a share of the Kafka partitions. They share data through timely alone.

mod follower;
mod mesh;

use anyhow::{Result, ensure};

pub(crate) use follower::{Follower, Order, Parcel, follow};
pub(crate) use mesh::connect;

/// The processes of a cluster, and which of them this is.
#[derive(Clone, Debug)]
pub struct Cluster {
    addresses: Vec<String>,
    process: usize,
}

impl Cluster {
    /// `addresses` are where the processes listen, in the same order for all of them.
    pub fn new(addresses: Vec<String>, process: usize) -> Result<Cluster> {
        let count = addresses.len();
        ensure!(
            process < count,
            "--process must be from 0 to {}, for {count} addresses",
            count - 1
        );
        Ok(Cluster { addresses, process })
    }

    /// Whether this process commits.
    pub fn is_leader(&self) -> bool {
        self.process == 0
    }

    /// This process's number, and how many there are.
    pub(crate) fn place(&self) -> (usize, usize) {
        (self.process, self.addresses.len())
    }
}
