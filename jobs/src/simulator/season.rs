//! Weather, irrigation and the fields' moisture, which agree with each other.
//!
//! All follow from the date alone, so a demo that is started again carries on the same season.

use std::fmt::Write;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_records::{Day, Kind, Time};

use super::land::{CROPS, FIELDS, centre_of};

/// How long the crops have been growing when the demo starts.
pub const GROWN: Duration = Duration::from_secs(68 * 86_400);
/// Every field but the first has a probe, as well as its node.
pub const PROBED: std::ops::Range<usize> = 1..FIELDS.len();
const PROBE_HISTORY: Duration = Duration::from_secs(21 * 86_400);
const FORECAST_DAYS: i32 = 10;
/// A storm fills every field, so that no earlier day bears on a later one.
const STORM_EVERY_DAYS: i32 = 60;
const HOUR_US: i64 = 3_600_000_000;
/// Rain and irrigation come at this hour of their day.
const WATERED_AT: i64 = 2;
/// The field capacity and wilting point of silt loam, in m³/m³.
const SOIL: (f64, f64) = (0.29, 0.15);
const CROP_COEFFICIENT: f64 = 1.05;
/// As in the demo's settings.
const EFFICIENCY: f64 = 0.85;

/// A day's rain and reference evapotranspiration, in mm.
fn weather(day: Day) -> (f64, f64) {
    let mut random = ChaCha8Rng::seed_from_u64(day.0 as u64);
    match random.random_bool(0.15) {
        _ if day.0 % STORM_EVERY_DAYS == 0 => (55.0, 1.5),
        true => (random.random_range(2.0..12.0), random.random_range(1.5..2.5)),
        false => (0.0, random.random_range(3.2..4.6)),
    }
}

/// What a field's roots lack once a day's water has come, and what was applied that day, in mm.
fn watered(field: usize, day: Day) -> (f64, f64) {
    let (_, root_mm, depletion) = CROPS[field];
    let allowed = depletion * (SOIL.0 - SOIL.1) * root_mm;
    let step = |(lacking, _): (f64, f64), day: i32| {
        let lacking = lacking + CROP_COEFFICIENT * weather(Day(day - 1)).1;
        let lacking = (lacking - weather(Day(day)).0).max(0.0);
        if lacking > allowed { (0.0, lacking / EFFICIENCY) } else { (lacking, 0.0) }
    };
    (day.0 - day.0.rem_euclid(STORM_EVERY_DAYS)..=day.0).fold((0.0, 0.0), step)
}

/// The moisture of a field's root zone, in m³/m³.
pub fn moisture(field: usize, time: Time) -> f64 {
    let since = Time(time.0 - WATERED_AT * HOUR_US);
    let share = (since.0 - since.day().start().0) as f64 / (24 * HOUR_US) as f64;
    let used = CROP_COEFFICIENT * weather(since.day()).1 * share;
    SOIL.0 - (watered(field, since.day()).0 + used) / CROPS[field].1
}

/// A CSV of each kind that has rows after `from` and up to `to`.
pub fn tables(from: Time, to: Time) -> Vec<(Kind, &'static str, String)> {
    let (station, date) = (centre_of(0), |day: i32| Day(day).start().to_utc().date_naive());
    let mut observed = String::from("station_id,time,lon,lat,rain,et0\n");
    for day in from.day().0..to.day().0 {
        let (rain, et0) = weather(Day(day));
        let _ = writeln!(
            observed,
            "sim-station,{},{:.5},{:.5},{rain:.1},{et0:.1}",
            date(day),
            station.lon,
            station.lat
        );
    }
    let mut forecast = String::from("station_id,time,issued,rain,et0\n");
    for day in (to.day().0..to.day().0 + FORECAST_DAYS).filter(|_| from.day() < to.day()) {
        let (rain, et0) = weather(Day(day));
        let _ = writeln!(forecast, "sim-station,{},{to},{:.0},{et0:.0}", date(day), rain * 0.8);
    }

    let mut irrigation = String::from("field_id,time,applied (mm)\n");
    let mut probes = String::from(
        "node_id,time,moisture (m3/m3),tension (kPa),bulk_ec (dS/m),soil_temperature (°C)\n",
    );
    for hour in from.0 / HOUR_US + 1..=to.0 / HOUR_US {
        let time = Time(hour * HOUR_US);
        for (field, name) in FIELDS.iter().enumerate() {
            if hour % 24 == WATERED_AT
                && let (_, applied @ 0.1..) = watered(field, time.day())
            {
                let _ = writeln!(irrigation, "{name},{time},{applied:.1}");
            }
            if PROBED.contains(&field) && time > to - PROBE_HISTORY {
                let wet = moisture(field, time);
                // Campbell's (1974) retention curve, through 33 kPa at field capacity.
                let tension = 33.0 * (SOIL.0 / wet).powf(5.3);
                let celsius = 18.0 + 2.0 * (hour as f64 / 24.0 * std::f64::consts::TAU).cos();
                let _ = writeln!(
                    probes,
                    "{},{time},{wet:.4},{tension:.0},{:.2},{celsius:.1}",
                    probe(field),
                    2.2 * wet
                );
            }
        }
    }
    let tables = [
        (Kind::Weather, "weather", observed),
        (Kind::Weather, "forecast", forecast),
        (Kind::Irrigation, "irrigation", irrigation),
        (Kind::Probes, "probes", probes),
    ];
    tables.into_iter().filter(|(.., table)| table.lines().count() > 1).collect()
}

pub fn probe(field: usize) -> String {
    format!("probe-{field}")
}
