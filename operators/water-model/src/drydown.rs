//! When drying soil will reach a limit, if no water comes.

use serde::{Deserialize, Serialize};

use crate::capacity::NOISE;
use crate::node::Profile;
use crate::sensor::Sensor;
use crate::{Ahead, FORECAST_DAYS, Node};

/// No limit is forecast that lies further off.
const DAYS: usize = 14;
/// The weights of the model's fall and of the last two days' straight line. They add up to over 1
/// because the model alone is late, and were chosen with the constants of `layer.rs`.
const WEIGHTS: [f32; 2] = [0.7, 0.4];
/// In points a day. Slower than this is a sensor's drift.
const SLOWEST: f32 = 0.05;
/// Soil that has just been wetted has no line yet. The model then stands alone, if it has seen this many days.
const FEWEST_DAYS: u32 = 14;
/// The interval starts at this share of the forecast, and ends at this multiple of it and a day.
const LOW: f64 = 0.5;
const HIGH: f64 = 4.0;

/// The time until a limit is reached.
#[derive(Clone, Copy, Debug)]
pub struct Hours {
    /// The forecast.
    pub hours: f64,
    /// The low end of its 90% interval.
    pub low: f64,
    /// The high end.
    pub high: f64,
}

/// How one depth will dry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Drydown {
    /// How far it will have fallen after each day, in millionths of a m³/m³.
    falls: [i32; DAYS],
    /// Whether it is drying, or has just been wetted and will.
    is_drying: bool,
}

impl Drydown {
    fn of(sensor: &Sensor, node: &Node, ahead: &Ahead) -> Drydown {
        let (newest, lag) = (&sensor.newest, (node.day - sensor.newest.day) as usize);
        let rate = |back: i32| {
            let seen = sensor.on(newest.day - back)?;
            let days = (back as f32 + (newest.hour - seen.hour) / 24.0).max(0.25);
            Some((seen.start.moisture - newest.start.moisture) / days)
        };
        let last_gap = sensor.previous().map(|seen| newest.day - seen.day);
        let (last, line) = match (last_gap.and_then(rate), rate(2)) {
            (Some(last), Some(both)) if 2.0 * both - last > -NOISE => (last, (last + both) / 2.0),
            (last, _) => (last.unwrap_or(0.0), last.unwrap_or(0.0)),
        };
        let is_wetted = last < -NOISE;
        let weights = if is_wetted { [1.0, 0.0] } else { WEIGHTS };
        let has_learnt = sensor.errors.usual_rain.skill(0).is_some_and(|s| s.count >= FEWEST_DAYS);

        let (mut path, mut forcing) = (newest.start.path(), node.past[FORECAST_DAYS - lag].forcing);
        let falls = std::array::from_fn(|index| {
            let et0 = index.checked_sub(lag).and_then(|index| ahead.et0(index));
            forcing = forcing.then_usual(0.0, et0.unwrap_or(ahead.usual.et0));
            newest.start.advance(&mut path, &forcing, None);
            let by_model = newest.start.moisture - path.moisture;
            ((weights[0] * by_model + weights[1] * line * (index + 1) as f32) * 1e4) as i32
        });
        Drydown { falls, is_drying: if is_wetted { has_learnt } else { line >= SLOWEST } }
    }

    /// The mean moisture and dry-down of a root zone, from those of its depths from the top down.
    pub fn of_root_zone(
        depths: &[(Option<f64>, f64, &Drydown)],
        root_depth_cm: f64,
    ) -> Option<(f64, Drydown)> {
        let profile = Profile::of(depths.iter().map(|depth| depth.0).enumerate(), root_depth_cm)?;
        let moisture = profile.shares.iter().map(|&(index, share)| share * depths[index].1).sum();
        let fall = |day: usize| profile.mean(|index| depths[index].2.falls[day] as f32) as i32;
        let is_drying = profile.shares.iter().any(|&(index, _)| depths[index].2.is_drying);
        Some((moisture, Drydown { falls: std::array::from_fn(fall), is_drying }))
    }

    /// Until it has fallen by so much. `None` if that is no fall, or if it does not within two weeks.
    pub fn hours(&self, fall: f64) -> Option<Hours> {
        let wanted = Some(fall * 1e6).filter(|wanted| *wanted > 0.0 && self.is_drying)?;
        let day = self.falls.iter().position(|fall| f64::from(*fall) >= wanted)?;
        let before = day.checked_sub(1).map_or(0.0, |day| f64::from(self.falls[day]));
        let hours = 24.0 * (day as f64 + (wanted - before) / (f64::from(self.falls[day]) - before));
        Some(Hours { hours, low: LOW * hours, high: HIGH * hours + 24.0 })
    }
}

impl Node {
    /// Of each depth, from the top down, that reported on the node's newest day or the one before.
    pub fn drydowns(&self, ahead: &Ahead) -> Vec<(Option<f64>, Drydown)> {
        let since = (self.newest().unwrap_or(self.day) - 1).max(self.day - FORECAST_DAYS as i32);
        let current = self.sensors.iter().filter(|sensor| sensor.newest.day >= since);
        current.map(|sensor| (sensor.depth_cm, Drydown::of(sensor, self, ahead))).collect()
    }
}
