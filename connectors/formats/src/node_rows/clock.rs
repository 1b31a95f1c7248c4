//! The hour that comes twice as the clocks go back, told apart by the order of a file's rows.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use soilflow_records::Time;

/// A row further from the repeated hour says nothing about it.
const NEAR: Duration = Duration::from_hours(26);

/// What the rows so far show of where the clock stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Clock {
    /// The last time that could be only one instant.
    last_certain: Option<Time>,
    /// For each series with a row in the latest repeated hour, the instant of its last.
    repeated: BTreeMap<String, Time>,
}

impl Clock {
    #[inline]
    pub fn saw(&mut self, time: Time) {
        self.last_certain = Some(time);
    }

    /// Which of two instants a series' row is at: the next in the direction that the file runs.
    pub fn choose(&mut self, series: String, earlier: Time, later: Time) -> Option<Time> {
        let is_near = |time: &Time| earlier < *time + NEAR && *time < later + NEAR;
        let runs_forward = self.last_certain.filter(is_near)? < earlier;
        self.repeated.retain(|_, time| is_near(time));
        let last = self.repeated.get(&series);
        let chosen = match runs_forward {
            true => [earlier, later].into_iter().find(|own| last.is_none_or(|last| own > last)),
            false => [later, earlier].into_iter().find(|own| last.is_none_or(|last| own < last)),
        }?;
        self.repeated.insert(series, chosen);
        Some(chosen)
    }
}
