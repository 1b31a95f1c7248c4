//! Reading what a form posts.

use anyhow::{Context, Result, ensure};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use chrono_tz::Tz;
use serde::Deserialize;
use soilflow_records::{Day, LonLat, Time, real};
use soilflow_settings::Severity;
use soilflow_setup::Version;

/// How `datetime-local` spells a time.
pub const LOCAL_TIME: &str = "%Y-%m-%dT%H:%M";

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Posted(Vec<(String, String)>);

impl Posted {
    /// Each name with its value, unless that is blank.
    pub fn filled(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.0.iter().map(|(name, value)| (name.as_str(), value.trim()));
        all.filter(|(_, value)| !value.is_empty())
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.filled().filter(|(own, _)| *own == name).map(|(_, value)| value.into()).collect()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.filled().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// With the spaces around it, as a password or the key of something in a file needs.
    pub fn exact(&self, name: &str) -> &str {
        self.0.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn owned(&self, name: &str) -> Option<String> {
        self.text(name).map(String::from)
    }

    pub fn required(&self, name: &str, what: &str) -> Result<&str> {
        self.text(name).with_context(|| format!("give {what}"))
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        let read = |text: &str| number(text).with_context(|| format!("{text:?} is not a number"));
        self.text(name).map(read).transpose()
    }

    pub fn version(&self) -> Version {
        Version(self.exact("version").into())
    }

    pub fn severity(&self) -> Severity {
        Severity::named(self.exact("severity"))
    }

    pub fn day(&self, name: &str) -> Result<Option<Day>> {
        let read = |text: &str| {
            let date = text.parse::<NaiveDate>().ok();
            let date =
                date.with_context(|| format!("{text:?} is not a date such as 2026-04-20"))?;
            anyhow::Ok(Time::from(date.and_time(NaiveTime::MIN).and_utc()).day())
        };
        self.text(name).map(read).transpose()
    }

    /// A time on the farm's clocks. Where they show it twice, the first.
    pub fn time(&self, name: &str, zone: Tz) -> Result<Option<Time>> {
        let read = |text: &str| {
            let local = NaiveDateTime::parse_from_str(text, LOCAL_TIME).ok();
            let time = local.and_then(|local| local.and_local_timezone(zone).earliest());
            let time =
                time.with_context(|| format!("{text:?} is not a time on the clocks of {zone}"))?;
            anyhow::Ok(Time::from(time.to_utc()))
        };
        self.text(name).map(read).transpose()
    }

    /// A place on each line.
    pub fn places(&self, name: &str) -> Result<Vec<LonLat>> {
        self.exact(name).lines().map(str::trim).filter(|line| !line.is_empty()).map(place).collect()
    }
}

/// With either decimal mark. `1,500` could be either of two numbers, and so is none.
fn number(text: &str) -> Option<f64> {
    let may_be_thousands = |(whole, rest): (&str, &str)| rest.len() == 3 && whole != "0";
    decimal(text).filter(|_| !text.split_once(',').is_some_and(may_be_thousands))
}

fn decimal(text: &str) -> Option<f64> {
    let number = text.trim().replace(',', ".").replace('−', "-").parse::<f64>();
    number.ok().filter(|own| own.is_finite())
}

/// Latitude and then longitude, as map apps give them.
fn place(text: &str) -> Result<LonLat> {
    let plain = text.to_uppercase().replace(['°', '(', ')'], "");
    let degrees = |text: &str, [plus, minus]: [char; 2]| match text.trim().strip_suffix(minus) {
        Some(own) => decimal(own).map(|own| -own.abs()),
        None => decimal(text.trim().trim_end_matches(plus)),
    };
    let read = [";", ", ", "\t", " ", ","].into_iter().find_map(|separator| {
        // `39,5` may be one number.
        let (lat, lon) =
            plain.split_once(separator).filter(|_| separator != "," || plain.contains('.'))?;
        degrees(lat, ['N', 'S']).zip(degrees(lon, ['E', 'W']))
    });
    let (lat, lon) = read.with_context(|| {
        format!("{text:?} is not a latitude and a longitude, such as 39.1012, -96.6105")
    })?;
    ensure!(
        lat.abs() <= 90.0 && lon.abs() <= 180.0,
        "{text:?} is no place on Earth. The latitude comes first"
    );
    Ok(LonLat { lon: real(lon), lat: real(lat) })
}

/// A place as a person types it.
pub fn typed(LonLat { lon, lat }: LonLat) -> String {
    format!("{lat}, {lon}")
}
