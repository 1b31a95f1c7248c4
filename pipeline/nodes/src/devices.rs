//! Which LoRaWAN device is which node.
//!
//! A node is called what its device is called on the network server, where names need not be
//! unique. The first device to be heard under a name holds it for good, so no later one can mix
//! its readings into that node's history or end its alerts. A later one gets its EUI appended.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::{Additions, State};
use soilflow_records::{Device, Fault, NodeKey, Time};

const KEY: &str = "devices/";

/// The devices that have been heard, by their EUI in upper case.
pub(crate) struct Devices {
    known: BTreeMap<String, Known>,
    /// Whether the faults may differ from those last taken.
    has_changed: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Known {
    /// As the server described it most recently.
    device: Device,
    /// The time of the first reading with that description.
    since: Time,
    /// The names that are its node's.
    holds: BTreeSet<String>,
}

impl Devices {
    pub fn load(state: &State) -> Result<Devices> {
        Ok(Devices { known: state.under(KEY)?, has_changed: true })
    }

    /// Moves a reading to a node of its own if another device holds its device's name.
    pub fn place(
        &mut self,
        device: &Device,
        key: &mut NodeKey,
        additions: &mut Additions,
    ) -> Result<()> {
        let eui = device.eui.to_uppercase();
        let mut known = self.known.get(&eui).cloned().unwrap_or_else(|| Known {
            device: device.clone(),
            since: key.time,
            holds: BTreeSet::new(),
        });
        if known.device != *device && (key.time >= known.since || known.device.name == device.name)
        {
            (known.device, known.since) = (device.clone(), key.time.max(known.since));
        }
        if !known.holds.contains(&*key.node_id) {
            match self.rival(device, &key.node_id) {
                None => drop(known.holds.insert(key.node_id.to_string())),
                Some(_) if device.is_mapped => {}
                Some(_) => key.node_id = node_apart(device).into(),
            }
        }
        if self.known.get(&eui) != Some(&known) {
            additions.set(format!("{KEY}{eui}"), &known)?;
            self.known.insert(eui, known);
            self.has_changed = true;
        }
        Ok(())
    }

    /// The device that holds a name, unless `device` can only be its replacement.
    fn rival(&self, device: &Device, name: &str) -> Option<&Device> {
        let holders = || {
            let holders = self.known.values().filter(|known| known.holds.contains(name));
            holders.map(|known| &known.device)
        };
        let replaces = |old: &Device| old.unique_in.is_some() && old.unique_in == device.unique_in;
        holders().next().filter(|_| !holders().any(replaces))
    }

    /// One for each device that is kept apart, or `None` if they are as they were last taken.
    pub fn take_faults(&mut self) -> Option<Vec<Fault>> {
        if !std::mem::take(&mut self.has_changed) {
            return None;
        }
        let apart = self
            .known
            .values()
            .filter(|known| !known.device.is_mapped && !known.holds.contains(&known.device.name));
        let faults = apart.filter_map(|Known { device, .. }| {
            let Device { eui, name, .. } = device;
            let holder = &self.rival(device, name)?.eui;
            let problem = format!(
                "The devices {holder} and {eui} are both called {name:?}, so {eui} is the node \
                 {:?} for now. Rename it on the network server, or give it a node in the \
                 [[mappings]] entry of its input in farm.toml: devices = {{ {eui} = \"NAME\" }}. If \
                 it has replaced {holder}, the name is {name:?}",
                node_apart(device)
            );
            Some(Fault::new(format!("device {eui}"), problem))
        });
        Some(faults.collect())
    }
}

/// The node of a device whose name another holds.
pub(crate) fn node_apart(device: &Device) -> String {
    format!("{}-{}", device.name, device.eui)
}
