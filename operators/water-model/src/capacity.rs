//! Learning one depth's field capacity: the moisture at which it comes to rest after a soaking.
//!
//! The weights were chosen on 2017 and 2018, at the stations that `layer.rs` names.

use serde::{Deserialize, Serialize};

/// A rise of this many points is a wetting.
const WETTING: f32 = 2.0;
/// A smaller rise in a day is noise.
pub(crate) const NOISE: f32 = 0.3;
/// Soil that loses less than this in a day has stopped draining.
const AT_REST: f32 = 0.5;
/// Soil that drains loses at least this in its first two days.
const DRAINING: f32 = 1.0;

/// In points.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Capacity {
    pub value: f32,
    /// How many soakings it has learnt from.
    pub soakings: u32,
    /// How far the moisture rose in the last wetting.
    rise: f32,
    /// How far it has fallen on each day since, up to four.
    falls: Vec<f32>,
}

impl Capacity {
    pub fn new(prior: f32) -> Capacity {
        Capacity { value: prior, soakings: 0, rise: 0.0, falls: Vec::new() }
    }

    /// Takes a day's moisture, and that of the day before if it was measured.
    pub fn observe(&mut self, before: Option<f32>, moisture: f32) {
        let Some(fall) = before.map(|before| before - moisture) else {
            (self.rise, self.falls) = (0.0, Vec::new());
            return;
        };
        if fall < -NOISE {
            self.rise = if self.falls.is_empty() { self.rise - fall } else { -fall };
            self.falls.clear();
            return;
        }
        // Soil that rests above the capacity can hold more than was thought.
        if !self.falls.is_empty() && fall < AT_REST && moisture > self.value {
            self.value += 0.05 * (moisture - self.value);
        }
        if self.falls.len() == 4 {
            return;
        }
        self.falls.push(fall);
        // Drainage slows within days, and uptake does not: soil that only dried was never full.
        if let [first, second, third, fourth] = self.falls[..]
            && self.rise >= WETTING
            && first + second > (2.0 * (third + fourth)).max(DRAINING)
        {
            let drained = moisture + third + fourth;
            self.soakings += 1;
            // A shower also drains from the top soil without filling it, so lower values count less.
            let weight = if drained > self.value { 0.5 } else { 1.0 / (self.soakings + 1) as f32 };
            self.value += weight.max(0.2) * (drained - self.value);
        }
    }
}
