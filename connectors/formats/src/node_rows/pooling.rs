//! Rows that would be stored as one sensor's, though a column that is not read tells them apart.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use soilflow_records::Time;

use super::layers::Layer;
use super::plan::{Plan, Probes};
use crate::advice::Setting;
use crate::input::{Input, quoted};
use crate::table::Cell;

/// What the rows so far show of their sensors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pooling {
    /// By node, the first name in a column of sensors that is not read.
    sensors: BTreeMap<String, String>,
    /// Hashes of the last row's key, its values and its unread cells.
    last: Option<[u64; 3]>,
}

fn hash(start: impl Hash, indices: impl Iterator<Item = usize>, cells: &[Cell]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    start.hash(&mut hasher);
    indices.for_each(|index| cells[index].text.hash(&mut hasher));
    hasher.finish()
}

impl Pooling {
    /// Fails for a row whose readings would overwrite another sensor's, or be mixed with them.
    pub fn check(
        &mut self,
        plan: &Plan,
        probes: &Probes,
        (node_id, time, revision): (&str, Time, Option<i64>),
        cells: &[Cell],
        input: Input,
    ) -> Result<(), String> {
        if let Some((index, column)) = &probes.unread_sensor {
            self.check_name(node_id, &cells[*index].text, column, input)?;
        }
        let Some((_, first)) = plan.unread.first() else { return Ok(()) };
        let depth = probes.depth.iter().filter_map(|depth| depth.source.index());
        let values = probes.layers.iter().flat_map(Layer::columns);
        // A logger's row for an event has no value, and may share its time with a reading.
        if values.clone().all(|index| cells[index].text.is_empty()) {
            return Ok(());
        }
        let own = [
            hash((node_id, time.0, revision), depth, cells),
            hash((), values, cells),
            hash((), plan.unread.iter().map(|(index, _)| *index), cells),
        ];
        if !self
            .last
            .is_some_and(|last| last[0] == own[0] && last[1] != own[1] && last[2] != own[2])
        {
            self.last = Some(own);
            return Ok(());
        }
        let problem = "this row has the node, time and depth of the one before, and differs from it \
                       in its values and in a column that is not read";
        let all: Vec<Value> = plan.unread.iter().map(|(_, column)| column.clone()).collect();
        let settings = [
            Setting::entry("columns", "node_id", first.clone())
                .ask("the column that tells them apart; if it holds depths, make it depth_cm"),
            Setting::key("ignore", all).ask("or this, if the later row is a correction"),
        ];
        Err(input.need(problem, settings))
    }

    fn check_name(
        &mut self,
        node_id: &str,
        sensor: &str,
        column: &Value,
        input: Input,
    ) -> Result<(), String> {
        if sensor.is_empty() {
            return Ok(());
        }
        let first = self.sensors.entry(node_id.into()).or_insert_with(|| sensor.into());
        if first == sensor {
            return Ok(());
        }
        let [node_id, first, sensor] = [node_id, first.as_str(), sensor].map(quoted);
        let problem = format!(
            "node {node_id} has the sensors {first} and {sensor}, and no depth tells them apart"
        );
        let settings = [
            Setting::entry("columns", "node_id", column.clone()).ask("if each sensor is a node"),
            Setting::key("ignore", vec![column.clone()]).ask("or this, if one replaced the other"),
        ];
        Err(input.need(&problem, settings))
    }
}
