//! One node through its days: its sensors, its root zone and its balance.

use serde::{Deserialize, Serialize};

use crate::errors::{Errors, LEADS, Trial};
use crate::layer::{Path, Stores};
use crate::sensor::{PastDay, Sensor};
use crate::{Balance, BalanceDay, FORECAST_DAYS, Measured, Plot, Soil, Supply, Weather};

/// A sensor speaks for the soil this far above and below it.
const REACH_CM: f64 = 20.0;
/// A root zone is measured if its sensors speak for this share of it.
pub(crate) const MEASURED_SHARE: f64 = 0.65;
/// With less rain and irrigation than this in the days before, nothing explains a wetting.
const EXPLAINING_MM: f64 = 2.0;
/// A wetting adds at least this much water, and this many points to the soil that is measured.
const WETTING_MM: f64 = 5.0;
const WETTING_POINTS: f64 = 1.0;

/// One depth's mean on one day.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// Below the surface.
    pub depth_cm: Option<f64>,
    /// In m³/m³.
    pub moisture: f64,
    /// The mean hour of the day at which it was read.
    pub hour: f64,
}

impl Reading {
    pub(crate) fn points(&self) -> f32 {
        (100.0 * self.moisture) as f32
    }
}

/// What is known of a node's soil before it has reported.
#[derive(Clone, Copy, Debug, Default)]
pub struct NodeSoil {
    /// The field capacity of its texture, from which learning starts.
    pub capacity: Option<f64>,
    /// A field capacity that is not to be learnt.
    pub given_capacity: Option<f64>,
    /// Likewise, the moisture that moist soil loses for each mm of ET₀.
    pub given_drying_rate: Option<f64>,
}

impl NodeSoil {
    pub(crate) fn uptake(&self) -> Option<f32> {
        self.given_drying_rate.map(|rate| (100.0 * rate) as f32)
    }
}

/// All that one day brings a node.
#[derive(Clone, Copy)]
pub struct Today<'a> {
    /// The one after the node's last.
    pub day: i32,
    /// The weather.
    pub weather: &'a Weather,
    /// The irrigation.
    pub supply: Supply,
    /// One for each depth that has any.
    pub readings: &'a [Reading],
    /// Its soil.
    pub soil: &'a NodeSoil,
    /// How deep its root zone is.
    pub root_depth_cm: f64,
    /// The crop and soil of its field, on a day that has a balance.
    pub plot: Option<&'a Plot>,
}

/// A node's balance on one day, and what its field takes from that.
#[derive(Clone, Copy, Debug)]
pub struct NodeDay {
    /// The balance.
    pub balance: BalanceDay,
    /// What its sensors said.
    pub measured: Option<Measured>,
}

impl NodeDay {
    /// Stands in for a later day that the node has not gone through. Only its soil is known.
    pub fn idle(&self) -> NodeDay {
        NodeDay { balance: BalanceDay { irrigation: 0.0, ..self.balance }, measured: None }
    }
}

/// What a node's days have left behind.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Node {
    pub(crate) day: i32,
    pub(crate) stores: Stores,
    /// The last week and the day before it, oldest first.
    pub(crate) past: [PastDay; FORECAST_DAYS + 1],
    /// From the top down.
    pub(crate) sensors: Vec<Sensor>,
    pub(crate) root_errors: Errors,
    balance: Option<Balance>,
}

/// The sensors of a root zone.
pub(crate) struct Profile {
    /// The index of each, and the share of the root zone that lies nearer to it than to any other.
    pub shares: Vec<(usize, f64)>,
    /// The share that they speak for.
    pub coverage: f64,
}

impl Profile {
    /// Of the sensors, given from the top down by their index and depth, that lie within the roots' reach.
    pub fn of(
        depths: impl Iterator<Item = (usize, Option<f64>)>,
        root_depth_cm: f64,
    ) -> Option<Profile> {
        let within = |(index, depth): (usize, Option<f64>)| {
            Some((index, depth.filter(|depth| (0.0..=root_depth_cm).contains(depth))?))
        };
        let mut depths = depths.filter_map(within).peekable();
        let (mut profile, mut top) = (Profile { shares: Vec::new(), coverage: 0.0 }, 0.0_f64);
        while let Some((index, depth)) = depths.next() {
            let bottom = depths.peek().map_or(root_depth_cm, |(_, next)| (depth + next) / 2.0);
            profile.shares.push((index, (bottom - top) / root_depth_cm));
            profile.coverage +=
                (bottom.min(depth + REACH_CM) - top.max(depth - REACH_CM)) / root_depth_cm;
            top = bottom;
        }
        (!profile.shares.is_empty()).then_some(profile)
    }

    pub fn mean(&self, of: impl Fn(usize) -> f32) -> f32 {
        self.shares.iter().map(|&(index, share)| share as f32 * of(index)).sum()
    }

    pub fn path(&self, of: impl Fn(usize) -> Path) -> Path {
        Path {
            moisture: self.mean(|index| of(index).moisture),
            gained: self.mean(|index| of(index).gained),
            lost: self.mean(|index| of(index).lost),
        }
    }
}

impl Node {
    /// The day of its newest reading.
    pub fn newest(&self) -> Option<i32> {
        self.sensors.iter().map(|sensor| sensor.newest.day).max()
    }

    /// Goes through one more day. Those before its first reading leave no trace.
    pub fn advance(&mut self, today: &Today) -> Option<NodeDay> {
        if self.sensors.is_empty() && today.readings.is_empty() {
            return None;
        }
        let Today { day, weather, supply, .. } = *today;
        let water = weather.rain.unwrap_or(0.0) + supply.net_mm();
        self.day = day;
        self.past.rotate_left(1);
        self.past[FORECAST_DAYS] = PastDay {
            forcing: self.stores.pass(water, weather.et0_or_usual()),
            is_rain_known: weather.rain.is_some(),
            water,
            usual: [weather.usual.rain.unwrap_or(0.0), weather.usual.et0],
        };
        self.observe(today);

        // A balance starts on a day with an ET₀.
        let can_run = self.balance.is_some() || weather.et0.is_some();
        let Some(plot) = today.plot.filter(|_| can_run) else {
            self.balance = None;
            return None;
        };
        let profile = self.profile(day, today.root_depth_cm);
        let plot = Plot { soil: self.soil(today, plot.soil), ..*plot };
        let measured = profile.map(|profile| self.measure(&profile, today, &plot));
        let balance = self.balance.get_or_insert_with(|| Balance::unknown(&plot));
        Some(NodeDay { balance: balance.advance(&plot, weather, supply, measured), measured })
    }

    /// Of the sensors that have reported since a day.
    pub(crate) fn profile(&self, since: i32, root_depth_cm: f64) -> Option<Profile> {
        let current = self.sensors.iter().enumerate().filter(|(_, one)| one.newest.day >= since);
        Profile::of(current.map(|(index, sensor)| (index, sensor.depth_cm)), root_depth_cm)
    }

    fn observe(&mut self, today: &Today) {
        let mut trials = vec![[None; 3]; self.sensors.len()];
        for reading in today.readings {
            let index = self.sensors.partition_point(|one| one.depth_cm < reading.depth_cm);
            match self.sensors.get_mut(index).filter(|one| one.depth_cm == reading.depth_cm) {
                Some(sensor) => {
                    trials[index] = sensor.observe(today.day, reading, &self.past, today.soil);
                }
                None => {
                    self.sensors.insert(index, Sensor::new(today.day, reading, today.soil));
                    trials.insert(index, [None; 3]);
                }
            }
        }
        let Some(profile) = self.profile(today.day, today.root_depth_cm) else { return };
        let complete =
            |lead: &usize| profile.shares.iter().all(|own| trials[own.0][*lead].is_some());
        for lead in (0..LEADS.len()).filter(complete) {
            let of = |index: usize| trials[index][lead].unwrap_or_default();
            let given_rain = profile.path(|index| of(index).given_rain.unwrap_or_default());
            let trial = Trial {
                start: profile.mean(|index| of(index).start),
                outcome: profile.mean(|index| of(index).outcome),
                given_rain: of(profile.shares[0].0).given_rain.map(|_| given_rain),
                usual_rain: profile.path(|index| of(index).usual_rain),
            };
            self.root_errors.add(lead, &trial);
        }
    }

    /// The field's soil, moved to the capacity that is set or learnt here. The water available stays the same.
    fn soil(&self, today: &Today, soil: Soil) -> Soil {
        let all = self.profile(i32::MIN, today.root_depth_cm);
        let learnt =
            all.map(|all| f64::from(all.mean(|index| self.sensors[index].capacity.value)) / 100.0);
        let own = today.soil.given_capacity.or(learnt);
        let Some(capacity) = own.filter(|own| *own != soil.capacity) else { return soil };
        let wilting_point = (capacity - soil.available()).max(0.3 * capacity.min(soil.capacity));
        Soil { capacity, wilting_point, ..soil }
    }

    fn measure(&self, profile: &Profile, today: &Today, plot: &Plot) -> Measured {
        // A point of moisture over a centimetre is a tenth of a millimetre.
        let mm = |points: f32| f64::from(points) * plot.canopy.root_depth_cm / 10.0;
        let sensor = |index: usize| &self.sensors[index];
        let given = today.soil.given_capacity.map(|capacity| (100.0 * capacity) as f32);
        let capacity = profile.mean(|index| given.unwrap_or(sensor(index).capacity.value));
        let soakings = profile.mean(|index| sensor(index).capacity.soakings.min(3) as f32);
        let rise = profile.mean(|index| {
            let before = sensor(index).previous().unwrap_or(&sensor(index).newest);
            sensor(index).newest.start.moisture - before.start.moisture
        });
        let before = profile.shares.iter().filter_map(|&(index, _)| sensor(index).previous());
        let days = before.map(|seen| today.day - seen.day).max().unwrap_or(0) as usize + 2;
        let recent = &self.past[self.past.len().saturating_sub(days)..];
        let is_unexplained = recent.iter().map(|day| day.water).sum::<f64>() < EXPLAINING_MM
            && recent.iter().rev().skip(1).all(|day| day.is_rain_known);
        let risen_mm = mm(rise) * profile.coverage;
        let is_wetting = risen_mm >= WETTING_MM && f64::from(rise) >= WETTING_POINTS;
        Measured {
            depletion: mm(capacity - profile.mean(|index| sensor(index).newest.start.moisture)),
            coverage: profile.coverage,
            bias_sd: mm(if given.is_some() { 1.0 } else { 3.5 - 0.5 * soakings }),
            unlogged: if is_unexplained && is_wetting { risen_mm } else { 0.0 },
        }
    }
}
