//! The stations' days, and the weather that they give a place.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_engine::Config;
use soilflow_records::{Day, Fault, LonLat, Real};
use soilflow_water_model::{self as model, Ahead, Air, Et0Method, Location, Usual, reference_et};

use crate::calendar::{Calendar, date, day_of_year};
use crate::feeds::{OPEN_METEO, Weather};
use crate::graph::centre;
use crate::summary::{StationDay, Summaries, Totals};
use crate::{WeatherRow, rounded};

/// Another station fills the nearest one's gaps if it is at most this much further away.
const FURTHER_M: f64 = 25_000.0;
const MOST_STATIONS: usize = 4;
/// Rain forecasts are judged by this many days.
const SCORED_DAYS: i32 = 60;

/// The middle of the farm's fields, or else of its nodes.
pub(crate) fn farm_centre(config: &Config) -> Option<LonLat> {
    let mut places = Vec::from_iter(config.fields.iter().map(|field| centre(field.bounds())));
    if places.is_empty() {
        places.extend(config.installations.iter().filter_map(|node| node.position));
    }
    let mean = |of: fn(&LonLat) -> Real| places.iter().map(of).sum::<Real>() / places.len() as f64;
    (!places.is_empty()).then(|| LonLat { lon: mean(|at| at.lon), lat: mean(|at| at.lat) })
}

/// Where a station stands, and the latitude and elevation that its ET₀ is computed with.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Site {
    position: Option<LonLat>,
    latitude_deg: Option<f64>,
    elevation_m: Option<f64>,
}

/// The stations that a place takes its weather from, in the order in which they are asked.
pub(crate) type Chain = Arc<[Arc<str>]>;

#[derive(Default)]
pub(crate) struct Stations {
    pub days: Summaries<Weather>,
    pub sites: BTreeMap<Arc<str>, Site>,
}

/// What some totals say of a day.
struct Read {
    rain: Option<f64>,
    et0: Result<(f64, &'static str, String), &'static str>,
    air: Air,
}

impl Read {
    fn et0(&self) -> Option<f64> {
        self.et0.as_ref().ok().map(|(mm, ..)| *mm)
    }
}

type Pick = fn(&StationDay) -> Option<&Totals>;
const OBSERVED: Pick = |day| day.observed.as_ref();
const FORECAST: Pick = |day| day.forecast.as_ref();

impl Stations {
    /// Where each station now stands. One that does not say stands in the middle of the farm.
    pub fn locate(&self, config: &Config) -> BTreeMap<Arc<str>, Site> {
        // To a tenth of a degree, so that one more field does not change every ET₀.
        let middle = farm_centre(config).map(|centre| rounded(centre.lat.0, 1).0);
        let site = |days: &BTreeMap<Day, StationDay>| {
            let position = days.values().rev().find_map(|day| day.position);
            let elevation_m = days.values().rev().find_map(|day| day.elevation_m);
            Site {
                position,
                latitude_deg: position.map(|at| at.lat.0).or(middle),
                elevation_m: elevation_m.or(config.settings.water.elevation_m),
            }
        };
        self.days.iter().map(|(id, days)| (id.clone(), site(days))).collect()
    }

    /// The station that is named, or else the nearest and those that stand in for it. Open-Meteo is last.
    pub fn chain(&self, named: Option<&str>, place: Option<LonLat>) -> Chain {
        let gauges = || self.sites.iter().filter(|(id, _)| &***id != OPEN_METEO);
        let is_named =
            |id: &str| named.is_some_and(|name| name.to_lowercase() == id.to_lowercase());
        let distance = |site: &Site| Some(site.position?.distance_m(place?));
        let nearest = gauges().filter_map(|(_, site)| distance(site)).fold(f64::INFINITY, f64::min);
        let mut near: Vec<_> = (gauges().filter(|(id, _)| named.is_none() || is_named(id)))
            .map(|(id, site)| (distance(site).unwrap_or(nearest + FURTHER_M), id))
            .filter(|(metres, _)| named.is_some() || *metres <= nearest + FURTHER_M)
            .collect();
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        let fetched = self.sites.get_key_value(OPEN_METEO).map(|(id, _)| id);
        near.into_iter().take(MOST_STATIONS).map(|(_, id)| id).chain(fetched).cloned().collect()
    }

    fn totals(&self, id: &str, day: Day, pick: Pick) -> Option<(&Totals, Option<&Totals>)> {
        let days = self.days.get(id)?;
        Some((pick(days.get(&day)?)?, days.get(&Day(day.0 - 1)).and_then(pick)))
    }

    fn read(&self, id: &str, day: Day, pick: Pick) -> Option<Read> {
        let ((totals, before), site) = (self.totals(id, day, pick)?, self.sites.get(id)?);
        let (rain, given, air) = totals.read(before);
        let computed = || {
            totals.is_whole(before).then_some(()).ok_or("the rest of the day")?;
            air.tmax.and(air.tmin).ok_or("tmax and tmin")?;
            let latitude_deg = site.latitude_deg.ok_or("the station's position")?;
            let location = Location { latitude_deg, elevation_m: site.elevation_m };
            let et0 = reference_et(location, day_of_year(day), &air).ok_or("a tmax above tmin")?;
            let method = match et0.method {
                Et0Method::PenmanMonteith => "penman-monteith",
                Et0Method::Hargreaves => "hargreaves",
            };
            Ok((et0.mm, method, et0.estimated.join(", ")))
        };
        let et0 = given.map_or_else(computed, |mm| Ok((mm, "given", String::new())));
        Some(Read { rain, et0, air })
    }

    pub fn row(&self, id: &Arc<str>, day: Day, calendar: Calendar) -> Option<WeatherRow> {
        let read = self.read(id, day, OBSERVED)?;
        let value = |value: Option<f64>| value.map(|value| rounded(value, 4));
        Some(WeatherRow {
            station_id: id.clone(),
            time: calendar.start(day),
            rain: value(read.rain),
            et0: value(read.et0()),
            et0_method: read.et0.as_ref().ok().map(|(_, method, _)| (*method).into()),
            et0_note: match &read.et0 {
                Ok((.., names)) => (!names.is_empty()).then(|| format!("estimated: {names}")),
                Err(lacking) => Some(format!("lacks {lacking}")),
            },
            tmax: value(read.air.tmax),
            tmin: value(read.air.tmin),
            solar: value(read.air.solar),
            rhmax: value(read.air.rhmax),
            rhmin: value(read.air.rhmin),
            wind: value(read.air.wind),
        })
    }

    /// The first day that any of some stations observed, and the last that one observed whole.
    pub fn span(&self, chain: &Chain) -> Option<(Day, Day)> {
        let span = |id: &Arc<str>| {
            let days = self.days.get(id)?.keys();
            let mut observed =
                days.filter_map(|day| Some((*day, self.totals(id, *day, OBSERVED)?)));
            let (first, _) = observed.clone().next()?;
            let (last, (totals, before)) = observed.next_back()?;
            Some((first, Day(last.0 - i32::from(!totals.is_whole(before)))))
        };
        chain.iter().filter_map(span).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    pub fn faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let unplaced =
            self.sites.iter().filter(|(id, at)| at.position.is_none() && &***id != OPEN_METEO);
        let observes = |id: &str| {
            self.days.get(id).is_some_and(|days| days.values().any(|day| day.observed.is_some()))
        };
        for (id, days) in &self.days {
            let mut fault = |problem| faults.push(Fault::warning(format!("station {id}"), problem));
            let is_suspect =
                |day: &StationDay| OBSERVED(day).is_some_and(|own| own.is_rain_suspect);
            if let Some((day, _)) = days.iter().find(|(_, day)| is_suspect(day)) {
                fault(format!(
                    "its rain on {} looks like a gauge's running total, and is left out. If it is \
                     one, name the column rain_total, in the file or in a mapping",
                    date(*day)
                ));
            }
            let last = days.keys().rev().find_map(|day| self.read(id, *day, OBSERVED));
            if last.is_some_and(|read| read.et0 == Err("the station's position")) {
                fault("it has no position, and so no ET₀. Give its rows lon and lat".into());
            }
        }
        let unplaced = Vec::from_iter(unplaced.map(|(id, _)| &**id).filter(|id| observes(id)));
        if let [first, _, ..] = unplaced[..] {
            let problem = format!(
                "the stations {} have no position, so a place that names none takes {first}'s \
                 weather. Give their rows lon and lat",
                unplaced.join(", ")
            );
            faults.push(Fault::warning("weather", problem));
        }
        faults
    }
}

/// The weather of one chain, worked out once for all who share it.
pub(crate) struct Climate<'a> {
    stations: &'a Stations,
    chain: Chain,
    /// As [`Stations::span`].
    pub span: Option<(Day, Day)>,
    observed: HashMap<i32, model::Weather>,
    usual: HashMap<i32, Usual>,
    ahead: HashMap<Day, Ahead>,
}

impl<'a> Climate<'a> {
    pub fn new(stations: &'a Stations, chain: Chain) -> Climate<'a> {
        let (observed, usual, ahead) = Default::default();
        Climate { stations, span: stations.span(&chain), chain, observed, usual, ahead }
    }

    /// Each value is from the first station that has it.
    fn merged(stations: &Stations, chain: &Chain, day: Day, pick: Pick) -> model::Weather {
        let reads = chain.iter().filter_map(|id| stations.read(id, day, pick));
        reads.fold(model::Weather::default(), |known, read| model::Weather {
            rain: known.rain.or(read.rain),
            et0: known.et0.or(read.et0()),
            wind: known.wind.or(read.air.wind),
            rhmin: known.rhmin.or(read.air.rhmin),
            ..known
        })
    }

    pub fn on(&mut self, day: Day) -> model::Weather {
        let Climate { stations, chain, span: Some((first, _)), observed, usual, .. } = self else {
            return model::Weather::default();
        };
        let mut of = |day: i32| {
            *observed
                .entry(day)
                .or_insert_with(|| Self::merged(stations, chain, Day(day), OBSERVED))
        };
        let usual = *usual
            .entry(day.0)
            .or_insert_with(|| Usual::after(day.0, first.0, |day| [of(day).rain, of(day).et0]));
        model::Weather { usual, ..of(day.0) }
    }

    /// The days after `today`, of which `left` is the share that is still to come.
    pub fn ahead(&mut self, today: Day, left: f64) -> Ahead {
        let (stations, chain) = (self.stations, self.chain.clone());
        let forecast = |day| Self::merged(stations, &chain, Day(day), FORECAST);
        if !self.ahead.contains_key(&today) {
            let scored = (today.0 + 1 - SCORED_DAYS..=today.0).filter_map(|day| {
                let of = |id: &Arc<str>| stations.days.get(id)?.get(&Day(day))?.rain_foreseen;
                let is_over = self.span.is_some_and(|(_, last)| day <= last.0);
                chain.iter().find_map(of).filter(|_| is_over).zip(self.on(Day(day)).rain)
            });
            let rain_error = Ahead::score_rain(scored);
            let days = (1..=model::ADVICE_DAYS as i32).map(|ahead| forecast(today.0 + ahead));
            let days = days.map(|day| [day.rain, day.et0]).collect();
            let usual = self.on(today).usual;
            self.ahead.insert(today, Ahead { days, usual, rain_error });
        }
        let mut ahead = self.ahead[&today].clone();
        // Rain that today may yet bring is to come, and so is no part of today's balance.
        if left > 0.0 && self.span.is_none_or(|(_, last)| last < today) {
            let so_far = self.on(today).rain.unwrap_or(0.0);
            let rest = (forecast(today.0).rain.unwrap_or(0.0) - so_far).max(0.0);
            ahead.days[0][0] = ahead.days[0][0].map(|rain| rain + left * rest);
        }
        ahead
    }
}
