//! How the daily mean moisture at one depth follows the weather. Moisture is in points (percent) here.
//!
//! Water reaches a depth through three stores of different sizes, which fill with rain and empty
//! with ET₀, so a shower wets only what lies shallow. The depth then drains above a threshold,
//! falls back towards its recent level, and dries towards a floor. The 12 parameters are learnt
//! by recursive least squares on the errors of forecasts, linearised as in an extended Kalman filter.
//!
//! The constants were chosen on the years 2012 to 2018 of the stations in `tests/water_model/stations.rs`.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

const COUNT: usize = 12;
type Vector = [f32; COUNT];

// The parameters. The first six weigh the overflow of each store, today and yesterday.
const YESTERDAY: usize = 3;
const SATURATION: usize = 6;
const DRAINS_ABOVE: usize = 7;
const DRAINAGE: usize = 8;
const UPTAKE: usize = 9;
const FLOOR: usize = 10;
const RELAXATION: usize = 11;

/// Each store's capacity in mm, and the share of ET₀ that it loses when full.
const STORES: [(f32, f32); 3] = [(0.3, 1.0), (19.0, 1.04), (100.0, 0.47)];
/// The share of a season's rain that overflows each.
const USUAL_OVERFLOW: [f32; 3] = [0.6, 0.3, 0.1];
/// This far above the floor, uptake is half of what it would be in endlessly wet soil.
const HALF_UPTAKE: f32 = 8.0;
/// How far each parameter may wander in a day, in its prior standard deviations.
const DRIFT: Vector = [0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.022, 0.026, 0.015, 0.11, 0.026, 0.015];
/// An error of √this standard deviations counts half.
const OUTLIER: f32 = 20.0;

/// What one day's weather does to every depth.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Forcing {
    overflow: [f32; 3],
    overflow_before: [f32; 3],
    et0: f32,
}

/// The stores above a node's sensors.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Stores {
    held: [f32; 3],
    overflow: [f32; 3],
}

impl Stores {
    pub fn pass(&mut self, water: f64, et0: f64) -> Forcing {
        let (overflow_before, et0) = (self.overflow, et0 as f32);
        for (index, (capacity, loss)) in STORES.into_iter().enumerate() {
            let held = self.held[index] * capacity / (capacity + loss * et0) + water as f32;
            (self.held[index], self.overflow[index]) =
                (held.min(capacity), (held - capacity).max(0.0));
        }
        Forcing { overflow: self.overflow, overflow_before, et0 }
    }
}

impl Forcing {
    /// The next day's, if it has a season's mean rain.
    pub fn then_usual(&self, rain: f64, et0: f64) -> Forcing {
        let overflow = USUAL_OVERFLOW.map(|share| share * rain as f32);
        Forcing { overflow, overflow_before: self.overflow, et0: et0 as f32 }
    }
}

/// The moisture on one day, with all that a forecast from it needs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Start {
    pub moisture: f32,
    /// A running mean of the last days.
    pub level: f32,
    parameters: Vector,
}

/// Where a forecast has got to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Path {
    pub moisture: f32,
    /// All that water has added on the way.
    pub gained: f32,
    /// All that drainage and drying have taken.
    pub lost: f32,
}

/// A smooth `max(x, 0)`, and its slope.
fn ramp(x: f32, width: f32) -> (f32, f32) {
    let hypotenuse = (x * x + width * width).sqrt();
    (0.5 * (x + hypotenuse), 0.5 * (1.0 + x / hypotenuse))
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Start {
    pub fn path(&self) -> Path {
        Path { moisture: self.moisture, ..Path::default() }
    }

    /// Takes a path through one day, and with it the derivatives of its moisture by the parameters.
    pub fn advance(&self, path: &mut Path, day: &Forcing, gradient: Option<&mut Vector>) {
        let (w, x) = (&self.parameters, path.moisture);
        let inflow = dot(&w[..YESTERDAY], &day.overflow)
            + dot(&w[YESTERDAY..SATURATION], &day.overflow_before);
        let filled = inflow / (1.0 + inflow);
        let (room, by_room) = ramp(w[SATURATION] - x, 1.0);
        let (excess, by_excess) = ramp(x - w[DRAINS_ABOVE], 0.5);
        let (available, by_available) = ramp(x - w[FLOOR], 1.0);
        let demand = day.et0 * available / (available + HALF_UPTAKE);
        let fresh = (x - self.level).max(0.0);
        if let Some(gradient) = gradient {
            let sum = available + HALF_UPTAKE;
            let by_floor = w[UPTAKE] * day.et0 * by_available * HALF_UPTAKE / (sum * sum);
            let relaxing = if fresh > 0.0 { w[RELAXATION] } else { 0.0 };
            let kept = 1.0 - by_room * filled - w[DRAINAGE] * by_excess - by_floor - relaxing;
            *gradient = gradient.map(|slope| slope * kept);
            let by_inflow = room / ((1.0 + inflow) * (1.0 + inflow));
            for (slope, water) in
                gradient.iter_mut().zip(day.overflow.iter().chain(&day.overflow_before))
            {
                *slope += by_inflow * water;
            }
            gradient[SATURATION] += by_room * filled;
            gradient[DRAINS_ABOVE] += w[DRAINAGE] * by_excess;
            gradient[DRAINAGE] -= excess;
            gradient[UPTAKE] -= demand;
            gradient[FLOOR] += by_floor;
            gradient[RELAXATION] -= fresh;
        }
        let lost = (w[DRAINAGE] * excess + w[UPTAKE] * demand + w[RELAXATION] * fresh).min(x);
        let gained = room * filled;
        *path = Path {
            moisture: x + gained - lost,
            gained: path.gained + gained,
            lost: path.lost + lost,
        };
    }
}

/// What has been learnt of one depth.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layer {
    parameters: Vector,
    covariance: [Vector; COUNT],
    prior_sd: Vector,
}

impl Layer {
    /// Before anything is learnt. `capacity` is the field capacity that the soil is thought to have.
    pub fn new(depth_cm: f32, moisture: f32, capacity: f32) -> Layer {
        let (wetted, dried) = (27.0 / (27.0 + depth_cm), 60.0 / (60.0 + depth_cm));
        // At 5 cm water comes from the smallest store, and at 50 cm from the largest.
        let deep = libm::log10f(depth_cm / 5.0).clamp(0.0, 1.0);
        let shares = [(1.0 - deep) * (1.0 - deep), 2.0 * deep * (1.0 - deep), deep * deep];
        let capacity = (capacity + moisture) / 2.0;
        let prior = |index| match index {
            SATURATION => ((capacity + 12.0).max(moisture), 7.5),
            DRAINS_ABOVE => (capacity, 8.0),
            DRAINAGE => (0.28 * wetted, 0.042),
            UPTAKE => (0.24 * dried, 0.15 * dried),
            FLOOR => (0.37 * moisture.min(capacity), 5.2),
            RELAXATION => (0.06, 0.04),
            store => (0.029 * shares[store % YESTERDAY] * wetted, 0.012 * wetted),
        };
        let prior_sd: Vector = from_fn(|index| prior(index).1);
        let variance = |row, column| if row == column { prior(row).1 * prior(row).1 } else { 0.0 };
        Layer {
            parameters: from_fn(|index| prior(index).0),
            covariance: from_fn(|row| from_fn(|column| variance(row, column))),
            prior_sd,
        }
    }

    pub fn start(&self, moisture: f32, level: f32) -> Start {
        Start { moisture, level, parameters: self.parameters }
    }

    /// Lets a day pass, in which roots grow and the soil changes.
    pub fn drift(&mut self) {
        for (index, sd) in self.prior_sd.into_iter().enumerate() {
            let (variance, step) = (&mut self.covariance[index][index], DRIFT[index] * sd);
            *variance += if *variance < sd * sd { step * step } else { 0.0 };
        }
    }

    /// Learns from the moisture that some days led to.
    pub fn learn(&mut self, start: &Start, days: &[Forcing], moisture: f32) {
        let (mut path, mut gradient) = (start.path(), Vector::default());
        days.iter().for_each(|day| start.advance(&mut path, day, Some(&mut gradient)));
        let learnt_since: Vector = from_fn(|i| self.parameters[i] - start.parameters[i]);
        let error = moisture - path.moisture - dot(&gradient, &learnt_since);
        let gain = self.covariance.map(|row| dot(&row, &gradient));
        let noise = if days.len() > 3 { 1.7 } else { 0.9 } * (1.0 + 0.37 * path.gained);
        let variance = dot(&gain, &gradient).max(0.0) + noise * noise + error * error / OUTLIER;
        for (index, row) in self.covariance.iter_mut().enumerate() {
            self.parameters[index] += gain[index] * error / variance;
            *row = from_fn(|column| row[column] - gain[index] * gain[column] / variance);
        }
    }

    /// Keeps the parameters physical, given a moisture that the soil has had.
    pub fn constrain(&mut self, moisture: f32, uptake: Option<f32>) {
        let w = &mut self.parameters;
        w[..SATURATION].iter_mut().for_each(|weight| *weight = weight.clamp(0.0, 1.0));
        w[SATURATION] = w[SATURATION].min(70.0).max(moisture);
        w[FLOOR] = w[FLOOR].max(0.0).min(moisture);
        w[DRAINS_ABOVE] = w[DRAINS_ABOVE].max(w[FLOOR]).min(w[SATURATION]);
        w[DRAINAGE] = w[DRAINAGE].clamp(0.01, 0.7);
        w[UPTAKE] = uptake.map_or(w[UPTAKE].clamp(0.0, 2.0), |given| given / Self::WET_SHARE);
        w[RELAXATION] = w[RELAXATION].clamp(0.0, 0.3);
    }

    /// The share of the greatest uptake at 16 points above the floor, which stands for moist soil.
    const WET_SHARE: f32 = 16.0 / (16.0 + HALF_UPTAKE);

    /// The points that moist soil loses for each mm of ET₀.
    pub fn uptake(&self) -> f32 {
        self.parameters[UPTAKE] * Self::WET_SHARE
    }
}
