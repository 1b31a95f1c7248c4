//! `soilflow simulate`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use soilflow_records::Time;

use crate::console;
use crate::simulator::{Node, Outlet, drying};

#[derive(clap::Args)]
pub struct Simulate {
    /// How many nodes. They are named sim-000, sim-001 and so on
    #[arg(long, value_name = "N", default_value_t = 4)]
    nodes: u64,
    /// How long a history
    #[arg(long, value_name = "SPAN", default_value = "2days", value_parser = humantime::parse_duration)]
    span: Duration,
    /// The time between a node's readings
    #[arg(long, value_name = "SPAN", default_value = "1h", value_parser = humantime::parse_duration)]
    every: Duration,
    /// When the history ends [default: now]
    #[arg(long, value_name = "TIME")]
    end: Option<Time>,
    /// Signal to noise in the LoRa bandwidth
    #[arg(long, value_name = "DB", default_value_t = 10.0, allow_negative_numbers = true)]
    snr_db: f64,
    /// Decides how each node lies, and the noise
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write chirps/, vnir/ and truth.csv into this folder, and send nothing
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Simulate {
    pub fn execute(self, farm: &Path) -> Result<()> {
        ensure!(self.every >= Duration::from_secs(5), "--every must be 5s or more");
        let mut outlet = match &self.out {
            Some(folder) => Outlet::folder(folder)?,
            None => Outlet::farm(&super::existing(farm)?)?,
        };
        let nodes: Vec<_> =
            (0..self.nodes).map(|index| Node::new(index, self.seed, false)).collect();
        let end = self.end.unwrap_or_else(|| crate::simulator::whole_second(Time::now()));
        let steps = (self.span.as_secs() / self.every.as_secs()) as u32;
        console::with_progress(|progress| {
            (0..steps).try_for_each(|step| {
                progress("simulating", step as f32 / steps as f32);
                let time = end - self.every * (steps - step);
                nodes.iter().try_for_each(|node| {
                    outlet.put(node.report(time, drying(node, time), self.snr_db))
                })
            })
        })?;
        outlet.flush()?;
        console::say(&format!(
            "Simulated {} readings of {} nodes.",
            u64::from(steps) * self.nodes,
            self.nodes
        ));
        Ok(())
    }
}
