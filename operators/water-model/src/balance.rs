//! The daily balance of a root zone, by FAO-56's dual crop coefficient, and its correction by probes.
//!
//! A Kalman filter carries the depletion, a factor on the crop's transpiration, and an offset
//! between the probes and the balance, as a field capacity that is a little off leaves. Without
//! probes the factor stays 1, and its uncertainty is what widens the interval. The filter's
//! constants were chosen on the first 32 plots of `tests/water_model/plots.rs`.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use crate::node::MEASURED_SHARE;
use crate::{Canopy, Weather};

/// The standard deviation of the factor at first, and of its change in a day.
const FACTOR_SD: f64 = 0.15;
const FACTOR_DRIFT: f64 = 0.02;
/// The standard deviation of the offset in m³/m³, and the share of it that lasts a day.
const OFFSET_SD: f64 = 0.01;
const OFFSET_MEMORY: f64 = 0.995;
/// The standard error of a day's ET and of the water that enters, as shares of them.
const ET_ERROR: f64 = 0.25;
const WATER_ERROR: f64 = 0.15;
/// Of a day's rain and ET₀ that were not measured, as multiples of the usual.
const UNKNOWN_RAIN_ERROR: f64 = 2.0;
const UNKNOWN_ET0_ERROR: f64 = 0.3;
/// Of a day's mean of probes, in m³/m³.
const PROBE_NOISE: f64 = 0.004;
/// Of a depletion of which nothing is known, as a share of the available water.
const UNKNOWN_SHARE: f64 = 0.3;
/// Of a texture's field capacity, in m³/m³.
const TEXTURE_ERROR: f64 = 0.04;

/// How a soil holds water.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Soil {
    /// Field capacity, in m³/m³.
    pub capacity: f64,
    /// Its standard error.
    pub capacity_sd: f64,
    /// In m³/m³.
    pub wilting_point: f64,
    /// The depth that evaporation dries.
    pub surface_cm: f64,
    /// What evaporates from that at the full rate.
    pub readily_evaporable_mm: f64,
}

impl Soil {
    /// With a surface layer as in table 19, where the readily evaporable water goes with the capacity.
    pub fn new(capacity: f64, wilting_point: f64) -> Soil {
        let readily_evaporable_mm = (2.0 + 24.0 * capacity).min(12.0);
        Soil {
            capacity,
            capacity_sd: TEXTURE_ERROR,
            wilting_point,
            surface_cm: 10.0,
            readily_evaporable_mm,
        }
    }

    pub(crate) fn available(&self) -> f64 {
        self.capacity - self.wilting_point
    }

    /// Equation 73.
    fn evaporable_mm(&self) -> f64 {
        10.0 * self.surface_cm * (self.capacity - 0.5 * self.wilting_point)
    }
}

/// A crop on its soil, on one day.
#[derive(Clone, Copy, Debug)]
pub struct Plot {
    /// The crop.
    pub canopy: Canopy,
    /// The soil.
    pub soil: Soil,
}

impl Plot {
    /// The water in the root zone at some moisture.
    pub fn mm(&self, moisture: f64) -> f64 {
        10.0 * self.canopy.root_depth_cm * moisture
    }
}

/// A day's irrigation.
#[derive(Clone, Copy, Debug)]
pub struct Supply {
    /// As applied.
    pub gross_mm: f64,
    /// The share of that which enters the soil.
    pub efficiency: f64,
    /// The share of the surface that it wets.
    pub wetted: f64,
}

impl Supply {
    /// No irrigation.
    pub const NONE: Supply = Supply { gross_mm: 0.0, efficiency: 1.0, wetted: 1.0 };

    pub(crate) fn net_mm(self) -> f64 {
        self.gross_mm * self.efficiency
    }
}

/// What probes say of a root zone.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    /// If all of it is as the part that they speak for.
    pub depletion: f64,
    /// That part's share.
    pub coverage: f64,
    /// The error that more readings do not reduce, as that of the field capacity.
    pub bias_sd: f64,
    /// Water that has arrived with no rain or logged irrigation.
    pub unlogged: f64,
}

/// What a day's balance rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// Probes measured the root zone.
    Probes,
    /// They measured only part of it.
    Partial,
    /// Only weather and logs.
    Model,
}

/// One day of a balance, in mm.
#[derive(Clone, Copy, Debug)]
pub struct BalanceDay {
    /// The crop and soil.
    pub plot: Plot,
    /// Below field capacity, at the end of the day.
    pub depletion: f64,
    /// Its standard error.
    pub sd: f64,
    /// The part of that which the next measurement would reveal.
    pub drift_sd: f64,
    /// The depletion at which stress starts: equation 83.
    pub readily_available: f64,
    /// As measured or forecast.
    pub rain: Option<f64>,
    /// As applied.
    pub irrigation: f64,
    /// As in [`Measured`].
    pub unlogged: f64,
    /// Or the usual one.
    pub et0: f64,
    /// Transpiration and evaporation.
    pub et: f64,
    /// Below the roots.
    pub drainage: f64,
    /// 1 − Ks.
    pub stress: f64,
    /// What it rests on.
    pub basis: Basis,
}

/// A root zone between two days.
#[derive(Clone, Serialize, Deserialize)]
pub struct Balance {
    depletion: f64,
    factor: f64,
    offset: f64,
    /// Of those three.
    covariance: [[f64; 3]; 3],
    surface_depletion: f64,
    wetted: f64,
    /// The last day's water, part of which probes have yet to show.
    water: f64,
    /// The share of the root zone that probes last spoke for, where that was too little to correct
    /// the balance, and how much drier they found it.
    partial: (f64, f64),
    bias_sd: Option<f64>,
}

impl Balance {
    /// From a known depletion, under a dry surface.
    pub fn new(plot: &Plot, depletion: f64, sd: f64) -> Balance {
        let sds = [sd, FACTOR_SD, plot.mm(OFFSET_SD)];
        Balance {
            depletion,
            factor: 1.0,
            offset: 0.0,
            covariance: from_fn(|i| from_fn(|j| if i == j { square(sds[i]) } else { 0.0 })),
            surface_depletion: plot.soil.evaporable_mm(),
            wetted: 1.0,
            water: 0.0,
            partial: (0.0, 0.0),
            bias_sd: None,
        }
    }

    /// Of a root zone of which nothing is known yet. Crops are planted into moist soil.
    pub(crate) fn unknown(plot: &Plot) -> Balance {
        let available = plot.mm(plot.soil.available());
        Balance::new(plot, 0.2 * available, UNKNOWN_SHARE * available)
    }

    /// Allows for water that may come or fail to.
    pub(crate) fn doubt(&mut self, sd: f64) {
        self.covariance[0][0] += sd * sd;
    }

    /// The evaporation coefficient, with the surface taken through the day: equations 71 to 79.
    fn evaporate(&mut self, plot: &Plot, weather: &Weather, rain: f64, supply: Supply) -> f64 {
        let Plot { canopy, soil } = plot;
        let wind = weather.wind.unwrap_or(2.0).clamp(1.0, 6.0);
        let rhmin = weather.rhmin.unwrap_or(45.0).clamp(20.0, 80.0);
        let climate = 0.04 * (wind - 2.0) - 0.004 * (rhmin - 45.0);
        let kc_max = (1.2 + climate * libm::pow(canopy.height_m / 3.0, 0.3)).max(canopy.kcb + 0.05);
        if supply.gross_mm > 0.0 {
            self.wetted = supply.wetted;
        } else if rain >= 3.0 {
            self.wetted = 1.0;
        }
        let exposed = (1.0 - canopy.cover(kc_max)).min(self.wetted).max(0.01);
        let (evaporable, before) = (soil.evaporable_mm(), self.surface_depletion);
        let slowing = (evaporable - soil.readily_evaporable_mm).max(0.1);
        let reduction = ((evaporable - before) / slowing).clamp(0.0, 1.0);
        let ke = (reduction * (kc_max - canopy.kcb)).min(exposed * kc_max);
        let wetted = (before - rain - supply.net_mm() / self.wetted).max(0.0);
        self.surface_depletion = (wetted + ke * weather.et0_or_usual() / exposed).min(evaporable);
        ke
    }

    /// Goes through one day: equations 80 to 88.
    pub fn advance(
        &mut self,
        plot: &Plot,
        weather: &Weather,
        supply: Supply,
        measured: Option<Measured>,
    ) -> BalanceDay {
        let (et0, unlogged) = (weather.et0_or_usual(), measured.map_or(0.0, |seen| seen.unlogged));
        let rain = weather.rain.unwrap_or(0.0) + unlogged;
        let (water, kcb) = (rain + supply.net_mm(), plot.canopy.kcb);
        let evaporation = et0 * self.evaporate(plot, weather, rain, supply);
        let available = plot.mm(plot.soil.available());
        let demand = self.factor * kcb * et0;
        // The note under table 22.
        let share = (plot.canopy.depletion + 0.04 * (5.0 - demand - evaporation)).clamp(0.1, 0.8);
        let stressed = (1.0 - share) * available;
        let ks = ((available - self.depletion) / stressed).clamp(0.0, 1.0);
        let et = ks * demand + evaporation;
        let drainage = (water - et - self.depletion).max(0.0);
        self.depletion = (self.depletion - water + et).clamp(0.0, available.max(self.depletion));

        let mut noise = square(ET_ERROR * et) + square(WATER_ERROR * water) + square(unlogged);
        if weather.rain.is_none() {
            noise += square(UNKNOWN_RAIN_ERROR * weather.usual.rain.unwrap_or(2.0));
        }
        if weather.et0.is_none() {
            noise += square(UNKNOWN_ET0_ERROR * et);
        }
        // Stress makes a dry root zone use less, and so forget its error. Drainage wipes it out.
        let kept = if 0.0 < ks && ks < 1.0 { (1.0 - demand / stressed).max(0.0) } else { 1.0 };
        self.propagate([kept, ks * kcb * et0], noise, drainage, plot);

        let basis = measured.map_or(Basis::Model, |seen| self.correct(plot, &seen, water));
        if measured.is_none() {
            self.partial =
                (0.9 * self.partial.0, if drainage > 0.0 { 0.0 } else { self.partial.1 });
        }
        self.water = water;
        let drift_sd = (1.0 - self.partial.0) * self.variance().sqrt();
        let bias_sd = self.bias_sd.unwrap_or(plot.mm(plot.soil.capacity_sd));
        BalanceDay {
            plot: *plot,
            depletion: self.depletion + self.offset + self.partial.1,
            sd: (square(drift_sd) + square(bias_sd)).sqrt(),
            drift_sd,
            readily_available: share * available,
            rain: weather.rain,
            irrigation: supply.gross_mm,
            unlogged,
            et0,
            et,
            drainage,
            stress: 1.0 - ks,
            basis,
        }
    }

    /// `slopes` are those of the new depletion by the old one and by the factor.
    fn propagate(&mut self, [kept, by_factor]: [f64; 2], noise: f64, drainage: f64, plot: &Plot) {
        let step = |[depletion, factor, offset]: [f64; 3]| {
            [kept * depletion + by_factor * factor, factor, OFFSET_MEMORY * offset]
        };
        let half = self.covariance.map(step);
        let mut all: [[f64; 3]; 3] = from_fn(|column| step(half.map(|row| row[column])));
        let own = all[0][0] + noise + 0.01;
        let most = square(UNKNOWN_SHARE * plot.mm(plot.soil.available())) + noise;
        let left = (own / (own + square(drainage))).min(most / own);
        all[0] = [own, all[0][1], all[0][2]].map(|value| left * value);
        (all[1][0], all[2][0]) = (all[0][1], all[0][2]);
        all[1][1] = (all[1][1] + square(FACTOR_DRIFT)).min(square(FACTOR_SD));
        all[2][2] += (1.0 - square(OFFSET_MEMORY)) * square(plot.mm(OFFSET_SD));
        (self.covariance, self.offset) = (all, OFFSET_MEMORY * self.offset);
    }

    /// Of the depletion that probes would find.
    fn variance(&self) -> f64 {
        (self.covariance[0][0] + 2.0 * self.covariance[0][2] + self.covariance[2][2]).max(0.01)
    }

    fn correct(&mut self, plot: &Plot, measured: &Measured, water: f64) -> Basis {
        let surprise = measured.depletion - self.depletion - self.offset;
        // A day's mean shows only part of that day's water, and some of the day before's.
        let lag = square(0.5 * water) + square(0.1 * self.water);
        if measured.coverage < MEASURED_SHARE {
            let weight = measured.coverage * self.variance() / (self.variance() + lag);
            self.partial = (measured.coverage, weight * surprise);
            return Basis::Partial;
        }
        let noise = square(plot.mm(PROBE_NOISE)) + lag;
        // Far more than the model can be off means that it lacked something, which is not the crop's doing.
        self.covariance[0][0] += (square(surprise / 3.0) - noise - self.variance()).max(0.0);
        let (total, all) = (self.variance() + noise, self.covariance);
        let shared = all.map(|row| row[0] + row[2]);
        let [depletion, factor, offset] = shared.map(|part| part / total * surprise);
        (self.depletion, self.offset) = (self.depletion + depletion, self.offset + offset);
        self.factor = (self.factor + factor).clamp(0.5, 1.5);
        self.covariance = from_fn(|i| from_fn(|j| all[i][j] - shared[i] * shared[j] / total));
        (self.partial, self.bias_sd) = ((0.0, 0.0), Some(measured.bias_sd));
        Basis::Probes
    }
}

pub(crate) fn square(value: f64) -> f64 {
    value * value
}
