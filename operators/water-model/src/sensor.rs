//! One depth of a node: its last week, and all that has been learnt of it.

use serde::{Deserialize, Serialize};

use crate::capacity::{Capacity, NOISE};
use crate::errors::{Errors, LEADS, Trial};
use crate::layer::{Forcing, Layer, Start};
use crate::{FORECAST_DAYS, NodeSoil, Reading};

/// Stands in for a depth and a field capacity that are not known.
const PLAIN_DEPTH_CM: f64 = 20.0;
const PLAIN_CAPACITY: f64 = 0.27;
/// The weight of a day's moisture in the recent level.
const LEVEL_WEIGHT: f32 = 0.27;
/// Means whose readings are centred further apart in the day than this do not span whole days.
const SAME_HOURS: f32 = 3.0;

/// One of a node's last days.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct PastDay {
    pub forcing: Forcing,
    pub is_rain_known: bool,
    /// The rain and net irrigation.
    pub water: f64,
    /// The usual rain and ET₀, as known then.
    pub usual: [f64; 2],
}

/// A day with a reading.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub day: i32,
    pub hour: f32,
    pub start: Start,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sensor {
    pub depth_cm: Option<f64>,
    pub layer: Layer,
    pub capacity: Capacity,
    pub errors: Errors,
    pub newest: Seen,
    /// Those of the week before that, oldest first.
    earlier: Vec<Seen>,
}

impl Sensor {
    pub fn new(day: i32, reading: &Reading, soil: &NodeSoil) -> Sensor {
        let capacity = 100.0 * soil.given_capacity.or(soil.capacity).unwrap_or(PLAIN_CAPACITY);
        let (moisture, depth_cm) = (reading.points(), reading.depth_cm.unwrap_or(PLAIN_DEPTH_CM));
        let mut layer = Layer::new(depth_cm.max(1.0) as f32, moisture, capacity as f32);
        layer.constrain(moisture, soil.uptake());
        Sensor {
            depth_cm: reading.depth_cm,
            newest: Seen { day, hour: reading.hour as f32, start: layer.start(moisture, moisture) },
            layer,
            capacity: Capacity::new(capacity as f32),
            errors: Errors::default(),
            earlier: Vec::new(),
        }
    }

    /// The reading of one day before the newest's.
    pub fn on(&self, day: i32) -> Option<&Seen> {
        self.earlier.iter().find(|seen| seen.day == day)
    }

    /// The reading before the newest, if it is of the last week.
    pub fn previous(&self) -> Option<&Seen> {
        self.earlier.last()
    }

    /// Takes a day's mean, and scores the forecasts of it. `past` ends with that day.
    pub fn observe(
        &mut self,
        day: i32,
        reading: &Reading,
        past: &[PastDay],
        soil: &NodeSoil,
    ) -> [Option<Trial>; 3] {
        let (moisture, hour, last) = (reading.points(), reading.hour as f32, self.newest);
        self.earlier.push(last);
        self.earlier.retain(|seen| day - seen.day <= FORECAST_DAYS as i32);
        self.layer.drift();

        let mut trials = [None; 3];
        for (index, seen) in self.earlier.iter().enumerate().rev() {
            let lead = (day - seen.day) as usize;
            let scored = LEADS.iter().position(|known| *known == lead);
            if (scored.is_none() && seen.day != last.day) || (seen.hour - hour).abs() > SAME_HOURS {
                continue;
            }
            let days = &past[past.len() - lead - 1..];
            let is_rain_known = days[1..].iter().all(|day| day.is_rain_known);
            let mut forcings = [Forcing::default(); FORECAST_DAYS];
            forcings.iter_mut().zip(&days[1..]).for_each(|(own, day)| *own = day.forcing);
            if let Some(scored) = scored {
                let trial = trial(&seen.start, days, moisture, is_rain_known);
                self.errors.add(scored, &trial);
                trials[scored] = Some(trial);
            }
            // Water that nobody measured would pass for slow drying.
            let since = self.earlier[index..].iter().map(|seen| seen.start.moisture);
            let most = if is_rain_known && days.iter().all(|day| day.water < 1.0) {
                2.0
            } else if is_rain_known {
                f32::INFINITY
            } else {
                NOISE
            };
            if since.chain([moisture]).is_sorted_by(|before, after| after - before <= most) {
                self.layer.learn(&seen.start, &forcings[..lead], moisture);
            }
        }
        self.layer.constrain(moisture, soil.uptake());

        let gap = day - last.day;
        self.capacity.observe((gap == 1).then_some(last.start.moisture), moisture);
        let kept = (0..gap.min(30)).fold(1.0, |kept, _| kept * (1.0 - LEVEL_WEIGHT));
        let level = moisture + kept * (last.start.level - moisture);
        self.newest = Seen { day, hour, start: self.layer.start(moisture, level) };
        trials
    }
}

/// What was forecast from the first of some days for the last, with what had been learnt by then.
fn trial(start: &Start, days: &[PastDay], outcome: f32, is_rain_known: bool) -> Trial {
    let (mut given, mut usual_rain) = (start.path(), start.path());
    let (mut usual, [rain, et0]) = (days[0].forcing, days[0].usual);
    for day in &days[1..] {
        usual = usual.then_usual(rain, et0);
        start.advance(&mut usual_rain, &usual, None);
        if is_rain_known {
            start.advance(&mut given, &day.forcing, None);
        }
    }
    Trial { start: start.moisture, outcome, given_rain: is_rain_known.then_some(given), usual_rain }
}
