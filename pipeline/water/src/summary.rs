//! From one day's claims to what is kept of that day.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use soilflow_engine::{ClaimOf, Section};
use soilflow_records::{Change, Day, LonLat, Time, winner};
use soilflow_water_model::Air;

use crate::calendar::Calendar;
use crate::feeds::Variable::{self, *};
use crate::feeds::{Applied, Irrigation, Weather};

/// Rows that span this much of a day stand for all of it.
const WHOLE_DAY_HOURS: f64 = 20.0;
const VARIABLES: usize = Elevation as usize + 1;
/// Forecasts are scored as they stood about this long before their day.
const SCORED_AHEAD: Duration = Duration::from_hours(72);

/// A section whose claims are kept as one summary for each series and day.
pub(crate) trait Summarised: Section {
    type Summary: PartialEq + Serialize + DeserializeOwned;

    fn is_daily(value: &Self::Value) -> bool;

    /// Of the keys and values that stand on a day, from the weakest claim to the strongest.
    fn summarise(standing: &[(&Self::Key, &Self::Value)], start: Time) -> Self::Summary;
}

/// The summary of each day that has any standing claim. The claims are of one series.
pub(crate) fn summarise<S: Summarised>(
    claims: &[ClaimOf<S>],
    calendar: Calendar,
) -> BTreeMap<Day, S::Summary> {
    let mut by_key: BTreeMap<&S::Key, Vec<&ClaimOf<S>>> = BTreeMap::new();
    claims.iter().for_each(|claim| by_key.entry(&claim.key).or_default().push(claim));
    let mut days: BTreeMap<Day, Vec<_>> = BTreeMap::new();
    for (key, mut claims) in by_key {
        claims.sort_by_key(|claim| claim.sequence);
        let Some((value, date)) = winner(claims.iter().copied()).zip(S::DATED_BY) else { continue };
        let rank = claims.iter().find_map(|claim| match &claim.change {
            Change::Assert { revision, value: own } if own == value => {
                Some((*revision, claim.sequence))
            }
            _ => None,
        });
        // A date may have been read in another zone than the farm's.
        let noon = Duration::from_hours(if S::is_daily(value) { 12 } else { 0 });
        days.entry(calendar.day(date(key).1 + noon)).or_default().push((rank, key, value));
    }
    let summaries = days.into_iter().map(|(day, mut own)| {
        own.sort_by_key(|(rank, ..)| *rank);
        let standing = Vec::from_iter(own.into_iter().map(|(_, key, value)| (key, value)));
        (day, S::summarise(&standing, calendar.start(day)))
    });
    summaries.collect()
}

impl Summarised for Irrigation {
    type Summary = Applied;

    fn is_daily(applied: &Applied) -> bool {
        applied.is_daily
    }

    fn summarise(standing: &[(&Self::Key, &Applied)], _: Time) -> Applied {
        let mut in_time = standing.to_vec();
        in_time.sort();
        let add = |sum: Applied, (_, one): (_, &Applied)| Applied {
            is_daily: true,
            mm: sum.mm + one.mm,
            m3: sum.m3 + one.m3,
        };
        in_time.into_iter().fold(Applied::default(), add)
    }
}

/// One station's day.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StationDay {
    pub observed: Option<Totals>,
    pub position: Option<LonLat>,
    pub elevation_m: Option<f64>,
    /// By the newest forecast.
    pub forecast: Option<Totals>,
    /// The rain that was forecast some days before.
    pub rain_foreseen: Option<f64>,
}

/// What a day's rows add up to.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    values: BTreeMap<Variable, f64>,
    /// The hours between its rows, if it has several.
    step_hours: Option<f64>,
    /// Whether they span the day, or one is dated by it.
    is_whole: bool,
    /// The first and last reading of a gauge's running total.
    counter: Option<[f64; 2]>,
    /// Whether what was read as rain looks like such a total.
    pub is_rain_suspect: bool,
}

type Values = [Option<f64>; VARIABLES];

/// What a running total has gained. One that falls by half has been reset, and less is a gauge's noise.
fn gain(before: f64, after: f64) -> f64 {
    if after < before / 2.0 { after } else { after - before }
}

/// Rain does not rise, and then hold one value for hours on end.
fn looks_cumulative(rain: &[f64]) -> bool {
    let holds = rain.windows(4).any(|run| run[0] > 0.5 && run.iter().all(|mm| *mm == run[0]));
    let falls = rain.windows(2).skip(1).filter(|pair| pair[1] < pair[0]).count();
    let climbs = rain.windows(2).any(|pair| 0.0 < pair[0] && pair[0] < pair[1]);
    let starts = rain.contains(&0.0) || rain.iter().sum::<f64>() > 50.0;
    holds && (falls == 0 && starts || falls <= 1 && climbs)
}

impl Totals {
    /// `rows` are by time and whether they are daily. A daily row wins over the others' sum.
    fn of(rows: &BTreeMap<(Time, bool), Values>) -> Option<Totals> {
        let mut totals = Totals::default();
        let timed = Vec::from_iter(rows.iter().filter(|((_, is_daily), _)| !is_daily));
        let hours = |from: Time, to: Time| from.distance(to).as_secs_f64() / 3600.0;
        let series = |variable: Variable| {
            let own = timed.iter().filter_map(|(at, row)| Some((at.0, row[variable as usize]?)));
            own.unzip::<_, _, Vec<Time>, Vec<f64>>()
        };
        let step = |times: &[Time]| {
            let mut steps = Vec::from_iter(times.windows(2).map(|pair| hours(pair[0], pair[1])));
            steps.sort_by(f64::total_cmp);
            steps.get(steps.len() / 2).copied()
        };
        let spans = |times: &[Time]| {
            step(times).is_some_and(|step| step * times.len() as f64 >= WHOLE_DAY_HOURS)
        };
        let times = Vec::from_iter(timed.iter().map(|(at, _)| at.0));
        (totals.step_hours, totals.is_whole) = (step(&times), spans(&times));

        for variable in Variable::ALL {
            let (times, values) = series(variable);
            let (Some(first), Some(last)) = (values.first(), values.last()) else { continue };
            let (sum, all) = (values.iter().sum::<f64>(), values.iter().copied());
            let (most, least) = (all.clone().fold(*first, f64::max), all.fold(*first, f64::min));
            let mut set = |variable, value| {
                totals.values.entry(variable).or_insert(value);
            };
            match variable {
                Rain if looks_cumulative(&values) => totals.is_rain_suspect = true,
                Rain => set(Rain, sum),
                RainRate => match step(&times) {
                    Some(step) => set(Rain, sum * step),
                    None => set(RainRate, sum),
                },
                RainTotal => {
                    set(RainTotal, values.windows(2).map(|pair| gain(pair[0], pair[1])).sum());
                    totals.counter = Some([*first, *last]);
                }
                // A part of a day says too little of the rest.
                _ if timed.len() > 1 && !spans(&times) => {}
                Et0 | Solar => set(variable, sum),
                Tmax | Rhmax => set(variable, most),
                Tmin | Rhmin => set(variable, least),
                AirTemperature if values.len() > 1 => {
                    set(Tmax, most);
                    set(Tmin, least);
                }
                Humidity if values.len() > 1 => {
                    set(Rhmax, most);
                    set(Rhmin, least);
                }
                _ => set(variable, sum / values.len() as f64),
            }
        }
        for (_, row) in rows.iter().filter(|((_, is_daily), _)| *is_daily) {
            totals.is_whole = true;
            for (variable, value) in Variable::ALL.into_iter().zip(row) {
                match (variable, *value) {
                    (RainTotal, Some(total)) => totals.counter = Some([total; 2]),
                    (_, value) => totals.values.extend(value.map(|value| (variable, value))),
                }
            }
        }
        (!totals.values.is_empty() || totals.counter.is_some() || totals.is_rain_suspect)
            .then_some(totals)
    }

    /// Whether it stands for all of its day. One row does, unless the station reports more often.
    pub fn is_whole(&self, before: Option<&Totals>) -> bool {
        let is_spot = self.values.contains_key(&AirTemperature) && !self.values.contains_key(&Tmax);
        let is_often = self.step_hours.or(before.and_then(|day| day.step_hours)).is_some();
        self.is_whole || !(is_often || is_spot)
    }

    /// The rain so far, and for a whole day the given ET₀ and the air.
    pub fn read(&self, before: Option<&Totals>) -> (Option<f64>, Option<f64>, Air) {
        let get = |variable| self.values.get(&variable).copied();
        let step_before = before.and_then(|day| day.step_hours);
        let is_whole = self.is_whole(before);
        let overnight = before.and_then(|day| day.counter).zip(self.counter);
        let overnight = overnight.map(|([_, last], [first, _])| gain(last, first));
        let counted = match self.step_hours {
            Some(_) => get(RainTotal).map(|within| within + overnight.unwrap_or(0.0)),
            None => overnight,
        };
        let rated = get(RainRate).zip(if is_whole { Some(24.0) } else { step_before });
        let rain = get(Rain).or(counted).or(rated.map(|(rate, hours)| rate * hours));

        let get = |variable| get(variable).filter(|_| is_whole);
        let air = Air {
            tmax: get(Tmax),
            tmin: get(Tmin),
            dew_point: get(DewPoint),
            rhmax: get(Rhmax),
            rhmin: get(Rhmin),
            humidity: get(Humidity),
            solar: get(Solar).or(get(Irradiance).map(|watts| watts * 0.0864)),
            wind: get(Wind),
        };
        (rain.map(|mm| mm.max(0.0)), get(Et0), air)
    }
}

impl Summarised for Weather {
    type Summary = StationDay;

    fn is_daily(record: &Self::Value) -> bool {
        record.is_daily
    }

    fn summarise(standing: &[(&Self::Key, &Self::Value)], start: Time) -> StationDay {
        let mut standing = standing.to_vec();
        standing.sort_by_key(|(key, _)| key.issued);
        // Each variable has the value of the last row that gives one.
        let totals = |is_meant: &dyn Fn(Option<Time>) -> bool| {
            let mut rows: BTreeMap<_, Values> = BTreeMap::new();
            for (key, record) in standing.iter().filter(|(key, _)| is_meant(key.issued)) {
                for (variable, value) in record.values.iter().filter(|own| own.0 != Elevation) {
                    let row = rows.entry((key.time, record.is_daily)).or_default();
                    row[*variable as usize] = Some(value.0);
                }
            }
            Totals::of(&rows)
        };
        let issues = standing.iter().filter_map(|(key, _)| key.issued.filter(|at| *at <= start));
        let scored = issues.min_by_key(|issued| issued.distance(start - SCORED_AHEAD));
        let foreseen = scored.and_then(|_| totals(&|issued| issued == scored));
        let values = standing.iter().flat_map(|(_, record)| &record.values);
        StationDay {
            observed: totals(&|issued| issued.is_none()),
            position: standing.iter().filter_map(|(_, record)| record.position).max(),
            elevation_m: values
                .filter(|own| own.0 == Elevation)
                .map(|own| own.1)
                .max()
                .map(f64::from),
            forecast: totals(&|issued| issued.is_some()),
            rain_foreseen: foreseen.and_then(|totals| totals.read(None).0),
        }
    }
}

impl Variable {
    const ALL: [Variable; VARIABLES] = [
        Rain,
        RainRate,
        RainTotal,
        Et0,
        Tmax,
        Tmin,
        AirTemperature,
        DewPoint,
        Solar,
        Irradiance,
        Rhmax,
        Rhmin,
        Humidity,
        Wind,
        Elevation,
    ];
}

/// The summaries of each series' days.
pub(crate) type Summaries<S> =
    BTreeMap<std::sync::Arc<str>, BTreeMap<Day, <S as Summarised>::Summary>>;
