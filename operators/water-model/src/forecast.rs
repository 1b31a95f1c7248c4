//! A node's next days.

use crate::errors::{Band, Errors, Skill};
use crate::layer::{Forcing, Path};
use crate::node::MEASURED_SHARE;
use crate::sensor::Sensor;
use crate::{Ahead, Node, Source};

/// How far ahead moisture is forecast, and how old a reading it may start from.
pub const FORECAST_DAYS: usize = 7;

/// One day's mean moisture.
#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    /// The day.
    pub day: i32,
    /// How many days that is after the reading that it starts from.
    pub days_ahead: usize,
    /// In m³/m³.
    pub moisture: f64,
    /// The low end of the 90% interval.
    pub low: f64,
    /// The high end.
    pub high: f64,
    /// The least certain weather on the way.
    pub weather: Source,
}

/// The outlook of one depth, or of the root zone.
#[derive(Clone, Debug)]
pub struct Series {
    /// `None` for the root zone, and for a sensor that has no depth.
    pub depth_cm: Option<f64>,
    /// From the day after the node's newest reading, to a week after today.
    pub days: Vec<Forecast>,
    /// At each of [`crate::LEADS`], given the weather that followed.
    pub skill_given_rain: [Option<Skill>; 3],
    /// Likewise with the usual weather.
    pub skill_usual_rain: [Option<Skill>; 3],
    /// The field capacity that has been learnt, in m³/m³, and from how many soakings.
    pub capacity: (f64, u32),
    /// The moisture that moist soil loses for each mm of ET₀.
    pub drying_rate: f64,
}

/// A node's forecasts.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// Of the depths that have reported in the last week.
    pub depths: Vec<Series>,
    /// `None` unless they measure it.
    pub root_zone: Option<Series>,
}

/// The weather from a week ago to a week ahead.
struct Course {
    first: i32,
    days: Vec<(Forcing, Source)>,
    rain_error: Option<f64>,
}

impl Course {
    fn after(&self, day: i32) -> &[(Forcing, Source)] {
        &self.days[(day + 1 - self.first) as usize..]
    }

    /// A sensor's moisture on each day after its newest reading.
    fn paths(&self, sensor: &Sensor) -> Vec<Path> {
        let (start, mut path) = (&sensor.newest.start, sensor.newest.start.path());
        let next = |(forcing, _): &(Forcing, Source)| {
            start.advance(&mut path, forcing, None);
            path
        };
        self.after(sensor.newest.day).iter().map(next).collect()
    }

    /// `from` is the day and moisture of the reading.
    fn forecast(&self, errors: &Errors, from: (i32, f32), day: i32, path: &Path) -> Forecast {
        let lead = (day - from.0) as usize;
        let sources = self.after(from.0)[..lead].iter().map(|(_, source)| *source);
        let unknown = sources.clone().filter(|source| *source >= Source::Usual).count();
        let is_forecast = sources.clone().any(|source| source == Source::Forecast);
        let usual = errors.usual_rain.band(lead, from.1, path);
        let band = if unknown == lead {
            usual
        } else {
            // The error that the rain adds to the model's own, in as far as it is not known.
            let given = errors.given_rain.band(lead, from.1, path);
            let (missed, misjudged) = match self.rain_error {
                _ if !is_forecast => (0.0, 0.0),
                Some(share) => (share as f32, share.sqrt() as f32 * path.gained),
                None => (0.0, Ahead::UNSCORED_RAIN_ERROR as f32 * path.gained),
            };
            let share = missed + (1.0 - missed) * unknown as f32 / lead as f32;
            let reach = [0, 1].map(|side| {
                let [own, all] = [given, usual].map(|band| band.reach[side] * band.reach[side]);
                // A scored forecast's surplus of rain is in `missed` already.
                let misjudged = if side == 1 && missed > 0.0 { 0.0 } else { misjudged };
                (own + share * (all - own).max(0.0) + misjudged * misjudged).sqrt()
            });
            Band { reach, ..given }
        };
        let [low, moisture, high] = [-band.reach[0], 0.0, band.reach[1]]
            .map(|offset| (f64::from(band.moisture + offset) / 100.0).clamp(0.0, 1.0));
        let weather = sources.max().unwrap_or(Source::None);
        Forecast { day, days_ahead: lead, moisture, low, high, weather }
    }
}

fn series(errors: &Errors, days: Vec<Forecast>, capacity: (f32, u32), uptake: f32) -> Series {
    Series {
        depth_cm: None,
        days,
        skill_given_rain: [0, 1, 2].map(|index| errors.given_rain.skill(index)),
        skill_usual_rain: [0, 1, 2].map(|index| errors.usual_rain.skill(index)),
        capacity: (f64::from(capacity.0) / 100.0, capacity.1),
        drying_rate: f64::from(uptake) / 100.0,
    }
}

impl Node {
    fn course(&self, ahead: &Ahead) -> Course {
        let lacking = if ahead.usual.rain.is_some() { Source::Usual } else { Source::None };
        let past = (self.past.iter())
            .map(|day| (day.forcing, if day.is_rain_known { Source::Observed } else { lacking }));
        let (mut stores, mut forcing) = (self.stores, self.past[FORECAST_DAYS].forcing);
        let coming = (0..FORECAST_DAYS).map(|index| {
            let (rain, et0) = (ahead.rain(index), ahead.et0(index).unwrap_or(ahead.usual.et0));
            let passed = stores.pass(rain.unwrap_or(0.0), et0);
            let usual = forcing.then_usual(ahead.usual.rain.unwrap_or(0.0), et0);
            forcing = if rain.is_some() { passed } else { usual };
            (forcing, if rain.is_some() { Source::Forecast } else { lacking })
        });
        let (first, days) = (self.day - FORECAST_DAYS as i32, past.chain(coming).collect());
        Course { first, days, rain_error: ahead.rain_error }
    }

    /// The forecasts as of the last day that it has gone through.
    pub fn outlook(&self, ahead: &Ahead, root_depth_cm: f64) -> Outlook {
        let course = self.course(ahead);
        let Some(newest) = self.newest() else { return Outlook::default() };
        let days = newest + 1..=self.day + FORECAST_DAYS as i32;
        let is_current = |sensor: &Sensor| sensor.newest.day >= course.first;
        let paths: Vec<_> = (self.sensors.iter())
            .map(|sensor| if is_current(sensor) { course.paths(sensor) } else { Vec::new() })
            .collect();
        let sensor = |index: usize| &self.sensors[index];
        let path =
            |index: usize, day: i32| paths[index][(day - sensor(index).newest.day - 1) as usize];

        let of_depth = |(index, own): (usize, &Sensor)| {
            let from = (own.newest.day, own.newest.start.moisture);
            let forecast = |day| course.forecast(&own.errors, from, day, &path(index, day));
            let (days, capacity) = (days.clone().map(forecast).collect(), &own.capacity);
            let capacity = (capacity.value, capacity.soakings);
            let series = series(&own.errors, days, capacity, own.layer.uptake());
            Series { depth_cm: own.depth_cm, ..series }
        };
        let depths = self.sensors.iter().enumerate().filter(|(_, own)| is_current(own));

        let profile = self.profile(course.first, root_depth_cm);
        let root_zone = profile.filter(|all| all.coverage >= MEASURED_SHARE).map(|profile| {
            let members = || profile.shares.iter().map(|&(index, _)| sensor(index));
            let oldest = members().map(|own| own.newest.day).min().unwrap_or(newest);
            let from = (oldest, profile.mean(|index| sensor(index).newest.start.moisture));
            let forecast = |day| {
                course.forecast(&self.root_errors, from, day, &profile.path(|own| path(own, day)))
            };
            let capacity = profile.mean(|index| sensor(index).capacity.value);
            let soakings = members().map(|own| own.capacity.soakings).min().unwrap_or(0);
            let uptake = profile.mean(|index| sensor(index).layer.uptake());
            let days = days.clone().map(forecast).collect();
            series(&self.root_errors, days, (capacity, soakings), uptake)
        });
        Outlook { depths: depths.map(of_depth).collect(), root_zone }
    }
}
