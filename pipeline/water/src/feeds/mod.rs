//! The kinds `weather` and `irrigation`.

mod irrigation;
mod open_meteo;
mod vocabulary;
mod weather;

use std::sync::Arc;

use soilflow_engine::sources::{Decoder, Failure, RowBatch};
use soilflow_engine::{Registry, Section};
use soilflow_formats::{Bookmark, Series, series_rows};
use soilflow_records::{Kind, LonLat, NodeId, Real, Time, record};

pub(crate) use open_meteo::OPEN_METEO;

/// Rows from before this year are taken to be misread.
const FIRST_YEAR: i32 = 1950;

record! {
    /// What a weather row can give, in mm, mm/h, °C, MJ/m², W/m², percent, m/s at 2 m, and m.
    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub(crate) enum Variable {
        Rain, RainRate, RainTotal, Et0, Tmax, Tmin, AirTemperature, DewPoint, Solar, Irradiance,
        Rhmax, Rhmin, Humidity, Wind, Elevation,
    }

    pub(crate) struct WeatherKey {
        pub station_id: Arc<str>,
        pub time: Time,
        /// When a forecast was made.
        pub issued: Option<Time>,
        /// A bit for each [`Variable`] that has a column, so that a file of rain leaves one of temperatures standing.
        pub columns: u16,
    }

    pub(crate) struct WeatherRecord {
        /// Whether its time is a date, so that it speaks for the whole day.
        pub is_daily: bool,
        pub position: Option<LonLat>,
        pub values: Vec<(Variable, Real)>,
    }

    pub(crate) struct IrrigationKey {
        /// As [`field_subject`] or [`node_subject`] gives it.
        pub subject: Arc<str>,
        pub time: Time,
    }

    #[derive(Copy, Default)]
    pub(crate) struct Applied {
        pub is_daily: bool,
        pub mm: Real,
        /// Over the whole field, where no depth is given.
        pub m3: Real,
    }
}

/// Names a field apart from a node. A log may spell it in any letter case.
pub(crate) fn field_subject(field_id: &str) -> Arc<str> {
    format!("field {}", field_id.to_lowercase()).into()
}

pub(crate) fn node_subject(node_id: &str) -> Arc<str> {
    format!("node {node_id}").into()
}

/// The section and the feed of weather.
pub(crate) struct Weather;

impl Section for Weather {
    const NAME: &'static str = "weather";
    type Key = WeatherKey;
    type Value = WeatherRecord;
    const DATED_BY: Option<fn(&WeatherKey) -> (NodeId, Time)> =
        Some(|key| (key.station_id.clone(), key.time));

    fn kind(_: &WeatherKey) -> Kind {
        Kind::Weather
    }
}

/// The section and the feed of irrigation logs.
pub(crate) struct Irrigation;

impl Section for Irrigation {
    const NAME: &'static str = "irrigation";
    type Key = IrrigationKey;
    type Value = Applied;
    const DATED_BY: Option<fn(&IrrigationKey) -> (NodeId, Time)> =
        Some(|key| (key.subject.clone(), key.time));

    fn kind(_: &IrrigationKey) -> Kind {
        Kind::Irrigation
    }
}

pub(crate) fn register(registry: &mut Registry) {
    registry.section::<Weather>().feed(Weather).section::<Irrigation>().feed(Irrigation);
    registry.source(OPEN_METEO, open_meteo::POSITIONS, open_meteo::follow);
}

/// A row's key, revision and value.
type Said<S> = (<S as Section>::Key, Option<i64>, <S as Section>::Value);

fn decode_rows<S: Section, P: Series<Record = Said<S>>>(
    batch: RowBatch,
    decoder: &mut Decoder<S>,
) -> Result<(Bookmark, bool), Failure> {
    let rows = series_rows::<P>(batch, &decoder.context)?;
    for (row, (key, revision, value)) in rows.records {
        decoder.add(row, key, revision, value);
    }
    decoder.reject_rows(rows.rejects);
    Ok((rows.bookmark, rows.more))
}
