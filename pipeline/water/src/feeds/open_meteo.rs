//! Fetching the farm's past and forecast weather from Open-Meteo.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use soilflow_engine::Config;
use soilflow_engine::sources::{Delivery, NewClaim, Origin, POLL, Reporter, SourceContext};
use soilflow_records::{Change, Digest, Fault, Time, real};
use ureq::tls::{RootCerts, TlsConfig};

use super::vocabulary::{WATER, scale};
use super::{Variable, Weather, WeatherKey, WeatherRecord};
use crate::calendar::Calendar;
use crate::stations::farm_centre;

/// The name of the source, and of the station that its weather is stored under.
pub(crate) const OPEN_METEO: &str = "open-meteo";
pub(super) const POSITIONS: &str = "fetch/";
const PUBLIC: &str = "https://api.open-meteo.com/v1/forecast";
const FOR_CUSTOMERS: &str = "https://customer-api.open-meteo.com/v1/forecast";
const EVERY: Duration = Duration::from_hours(6);
const RETRY: Duration = Duration::from_mins(15);
/// The most that the API gives, and the days that are asked for again since it revises them.
const PAST_DAYS: std::ops::RangeInclusive<i32> = 2..=92;
const VARIABLES: [(Variable, &str); 2] =
    [(Variable::Rain, "precipitation_sum"), (Variable::Et0, "et0_fao_evapotranspiration")];

/// The last fetch that worked.
#[derive(Serialize, Deserialize)]
pub(super) struct Fetched {
    request: Digest,
    time: Time,
}

#[derive(Deserialize)]
struct Reply {
    daily_units: BTreeMap<String, String>,
    daily: BTreeMap<String, serde_json::Value>,
}

/// The URL without the key and the span of days.
fn request(config: &Config) -> Result<String, String> {
    let water = &config.settings.water;
    let centre = farm_centre(config).ok_or("the farm has no position. Add its fields or nodes")?;
    let usual = if water.open_meteo_key_env.is_some() { FOR_CUSTOMERS } else { PUBLIC };
    Ok(format!(
        "{}?latitude={:.2}&longitude={:.2}&daily={}&timezone={}&forecast_days=8",
        water.open_meteo_url.as_deref().unwrap_or(usual),
        centre.lat,
        centre.lon,
        VARIABLES.map(|(_, name)| name).join(","),
        Calendar::of(config.settings.time_zone).0.name().replace('+', "%2B"),
    ))
}

fn download(url: &str, past_days: i32, key_env: Option<&str>) -> Result<Reply, String> {
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(Duration::from_secs(30)))
        .max_redirects(0)
        .http_status_as_error(false)
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
    let mut request = agent.build().new_agent().get(format!("{url}&past_days={past_days}"));
    if let Some(name) = key_env {
        let unset = |_| format!("the environment variable {name} is not set");
        request = request.query("apikey", std::env::var(name).map_err(unset)?);
    }
    let mut response = request.call().map_err(|error| match error {
        // Its own message would quote the key.
        ureq::Error::BadUri(_) => "open_meteo_url is not a URL".to_string(),
        error => error.to_string(),
    })?;
    let (status, body) = (response.status(), response.body_mut().read_json::<serde_json::Value>());
    if !status.is_success() {
        let reason =
            body.ok().and_then(|body| Some(format!(": {:.200}", body["reason"].as_str()?)));
        return Err(format!("it answered {status}{}", reason.unwrap_or_default()));
    }
    let reply = body.ok().and_then(|body| serde_json::from_value(body).ok());
    reply.ok_or_else(|| "its answer is not daily weather".into())
}

/// The days before today count as observed, and the others as a forecast made now.
fn claims(reply: &Reply, calendar: Calendar, now: Time) -> Result<Vec<NewClaim<Weather>>, String> {
    let column = |name: &str| {
        let values = reply.daily.get(name).and_then(|values| values.as_array());
        values.ok_or_else(|| format!("its answer lacks {name}"))
    };
    let origin = Origin { source: OPEN_METEO.into(), delivery: Digest::of(&now) };
    let mut claims = Vec::new();
    for (index, date) in column("time")?.iter().enumerate() {
        let date = date.as_str().and_then(|date| date.parse::<NaiveDate>().ok());
        let midnight =
            date.ok_or("its answer has a day that is no date")?.and_time(Default::default());
        let day = Time::from(midnight.and_utc()).day();
        let (mut values, mut columns) = (Vec::new(), 0);
        for (variable, name) in VARIABLES {
            let unit = reply.daily_units.get(name).and_then(|unit| scale(WATER, unit));
            let (factor, _) = unit.ok_or_else(|| format!("its answer has no {name} in mm"))?;
            let value = column(name)?.get(index).and_then(|value| value.as_f64());
            let value = value.map(|value| value * factor).filter(|mm| (0.0..=1000.0).contains(mm));
            values.extend(value.map(|mm| (variable, real(mm))));
            columns |= 1 << variable as u16;
        }
        let (time, issued) = (calendar.start(day), (day >= calendar.day(now)).then_some(now));
        let key = WeatherKey { station_id: OPEN_METEO.into(), time, issued, columns };
        if !values.is_empty() {
            let value = WeatherRecord { is_daily: true, position: None, values };
            claims.push(NewClaim::new(
                origin.clone(),
                key,
                Change::Assert { revision: None, value },
            ));
        }
    }
    Some(claims).filter(|all| !all.is_empty()).ok_or_else(|| "its answer has no values".into())
}

/// Fetches, if that is due. The inner error is a fault that may pass.
fn poll(source: &SourceContext, last: &mut Option<Fetched>) -> Result<Result<(), String>> {
    let (config, now) = (source.config(), source.options.now());
    let calendar = Calendar::of(config.settings.time_zone);
    let url = match request(&config) {
        Ok(url) => url,
        Err(cause) => return Ok(Err(cause)),
    };
    let fetched = Fetched { request: Digest::of(&url), time: now };
    let since = last.as_ref().filter(|last| last.request == fetched.request).map(|last| last.time);
    if since.is_some_and(|since| since.distance(now) < EVERY) {
        return Ok(Ok(()));
    }
    let missed = since.map_or(i32::MAX, |since| now.day().0 - since.day().0 + PAST_DAYS.start());
    let past_days = missed.clamp(*PAST_DAYS.start(), *PAST_DAYS.end());
    let reply = download(&url, past_days, config.settings.water.open_meteo_key_env.as_deref());
    let mut delivery = Delivery::default();
    match reply.and_then(|reply| claims(&reply, calendar, now)) {
        Ok(claims) => delivery.run::<Weather>().claims = claims,
        Err(cause) => return Ok(Err(cause)),
    }
    delivery.set_position(format!("{POSITIONS}{OPEN_METEO}"), &fetched)?;
    *last = Some(fetched);
    source.send(&mut delivery).map(Ok)
}

pub(super) fn follow(source: &SourceContext, mut stored: BTreeMap<String, Fetched>) -> Result<()> {
    let (mut last, mut reporter) = (stored.remove(OPEN_METEO), Reporter::new(OPEN_METEO));
    // The last failure, with when it was and under which settings.
    let mut failed: Option<(Fault, Instant, _)> = None;
    loop {
        let water = source.config().settings.water.clone();
        failed.take_if(|(_, at, settings)| at.elapsed() >= RETRY || *settings != water);
        if water.open_meteo
            && failed.is_none()
            && let Err(cause) = poll(source, &mut last)?
        {
            let fault = Fault::new("Open-Meteo", format!("the weather cannot be fetched: {cause}"));
            source.fail_if_once(&fault)?;
            failed = Some((fault, Instant::now(), water));
        }
        reporter.state(source, failed.iter().map(|(fault, ..)| fault.clone()).collect())?;
        if source.is_once() {
            return Ok(());
        }
        source.pause(POLL)?;
    }
}
