//! The time, as an input of the dataflow.

use std::time::Duration;

use anyhow::Result;
use soilflow_engine::{Epoch, State, is_ahead};
use soilflow_records::{Fault, Time, record};
use soilflow_settings::Trigger;
use soilflow_tables::Alert;

const KEY: &str = "clock";
const TICKS: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);
const BEHIND: &str = "This machine's clock is over an hour behind the newest reading. If it is \
    wrong, set it: until then new readings are refused, and no node can be found \
    silent. If it is right, the next reading sets aside those dated ahead of it";

record! {
    /// The graph's singleton for the time, to within a minute.
    #[derive(Copy)]
    pub struct Now(pub Time);
}

/// The time that the dataflow has, for silent nodes and failed sensors.
///
/// It is the machine's, unless a reading shows that to be behind. It then stands still, so that a
/// wrong clock ends no alert.
pub(crate) struct Clock {
    given: Option<Time>,
    /// A time by which every open alert about silence had fired.
    reached: Option<Time>,
    pub is_behind: bool,
}

impl Clock {
    pub fn restore(state: &State) -> Result<Clock> {
        Ok(Clock { given: None, reached: state.get(KEY)?, is_behind: false })
    }

    /// Moves it on, ten times within the shortest silence that a rule watches for.
    pub fn tick(
        &mut self,
        now: Time,
        newest_reading: Option<Time>,
        epoch: &mut Epoch,
    ) -> Result<()> {
        let ahead = newest_reading.filter(|newest| is_ahead(*newest, now));
        self.is_behind = ahead.is_some();
        epoch.problems.set("clock", self.is_behind.then(|| Fault::new("clock", BEHIND)));
        if !self.is_behind && self.reached.is_some_and(|reached| is_ahead(reached, now)) {
            self.reached = Some(now);
            epoch.additions.set(KEY.into(), &now)?;
        }
        let time = ahead.max(self.reached).map_or(now, |known| known.max(now));
        let silences =
            epoch.config.settings.alerts.nodes.iter().filter_map(|rule| match rule.trigger {
                Trigger::Silent(span) => Some(span / 10),
                _ => None,
            });
        let tick = silences.min().unwrap_or(Duration::MAX).clamp(*TICKS.start(), *TICKS.end());
        if self.given.is_none_or(|given| given.distance(time) >= tick) {
            self.given = Some(time);
            epoch.updates.set(Now(time));
        }
        Ok(())
    }

    /// Remembers how far the time must have come for a round's new alerts.
    pub fn observe(&mut self, epoch: &mut Epoch) -> Result<()> {
        let open = epoch.rows.added::<Alert>().filter(|alert| alert.resolved_at.is_none());
        let last = open
            .filter(|alert| alert.property == "silent")
            .filter_map(|alert| alert.fired_at)
            .max();
        if last > self.reached {
            self.reached = last;
            epoch.additions.set(KEY.into(), &last)?;
        }
        Ok(())
    }
}
