//! Rows of weather.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use soilflow_engine::sources::{
    Decoder, Failure, Feed, InputFormat, Preview, RowBatch, Shape, preview_numbers, preview_text,
};
use soilflow_formats::{Bookmark, Context, HeaderParts, Series, SeriesColumn, SeriesRow, Setting};
use soilflow_records::{Digest, Kind, LonLat, Time, real};
use soilflow_water_model::wind_at_2m;

use super::Variable::{self, *};
use super::vocabulary::*;
use super::{FIRST_YEAR, Said, Weather, WeatherKey, WeatherRecord};

/// The station of rows that name none.
const UNNAMED: &str = "farm";
const FURTHEST_FORECAST: Duration = Duration::from_hours(366 * 24);
/// Values that share a unit, so that one impossible value casts doubt on the others.
const ALIKE: [&[Variable]; 2] =
    [&[Tmax, Tmin, AirTemperature, DewPoint], &[Rhmax, Rhmin, Humidity]];
/// Running totals that start again each day, and so in a daily row are that day's rain.
const DAY_TOTALS: [&str; 4] = ["dailyrain", "dailyrainin", "raintoday", "precipaccum"];

const HEADERS: &[(&str, &str)] = &[
    ("station_id", "stationid station stationname stnid stid wbanno wban site siteid"),
    ("issued", "issued issuedat issuetime issuedate forecastissued referencetime"),
    ("lon", "lon longitude lng long"),
    ("lat", "lat latitude"),
    ("elevation", "elevation altitude elev"),
    ("wind_height", "windheight anemometerheight"),
    (
        "rain",
        "rain rainfall precipitation precip prcp ppt precipitationsum rainsum pdailycalc pcalc \
         rainmmtot rainintot raintot raintotal totalrain totalprecip totalprecipitation \
         preciptotal precipitationtotal dailyprecipitation niederschlag regen pluie lluvia",
    ),
    ("rain_rate", "rainrate rainintensity precipitationrate preciprate rainfallrate"),
    (
        "rain_total",
        "cumulativerain raincumulative raincum cumrain accumulatedrain rainaccumulated \
         rainaccumulation cumulativeprecipitation precipitationaccumulation rainrunningtotal \
         raincounter dailyrain dailyrainin raintoday precipaccum yearlyrain",
    ),
    (
        "et0",
        "et0 eto etref etos etograss refet referenceet referenceevapotranspiration \
         et0faoevapotranspiration evapotranspiration et",
    ),
    (
        "tmax",
        "tmax tx maxtemp tempmax temperaturemax maxtemperature maximumtemperature tairmax \
         airtempmax maxairtemp airtemperaturemax maxairtemperature airtcmax tdailymax hightemp",
    ),
    (
        "tmin",
        "tmin tn mintemp tempmin temperaturemin mintemperature minimumtemperature tairmin \
         airtempmin minairtemp airtemperaturemin minairtemperature airtcmin tdailymin lowtemp",
    ),
    ("air_temperature", "airtemperature airtemp tair airtc temperature temp tempout tavg tmean"),
    ("dew_point", "dewpoint tdew dewpt dewpointtemperature"),
    (
        "solar",
        "solar solarradiation solarrad solrad srad rs radiation globalradiation solaraddaily \
         shortwaveradiationsum shortwaveradiation slrw slrmjtot slrmj irradiance",
    ),
    ("rhmax", "rhmax maxrh humiditymax maxhumidity relativehumiditymax maxrelhum rhdailymax"),
    ("rhmin", "rhmin minrh humiditymin minhumidity relativehumiditymin minrelhum rhdailymin"),
    ("humidity", "humidity rh relativehumidity relhum hum outhum rhavg rhmean"),
    ("wind", "wind windspeed windavg windmean wndsp wspd ws  u2"),
];

/// What the columns of one table mean.
struct Plan {
    station: Arc<str>,
    values: Vec<(Variable, Measure)>,
    position: Vec<Measure>,
    wind_height: (Option<Measure>, f64),
    has_day_total: bool,
}

fn variable(
    column: &SeriesColumn,
    context: &Context,
) -> Option<Result<(Variable, Measure), String>> {
    let is_in = |units| stated(&column.header).is_some_and(|unit| scale(units, unit).is_some());
    let (variable, units, possible) = match column.name {
        "rain" if !is_in(RAIN_RATE) => (Rain, WATER, 0.0..=1000.0),
        "rain" | "rain_rate" => (RainRate, RAIN_RATE, 0.0..=1000.0),
        "rain_total" => (RainTotal, WATER, 0.0..=1e6),
        "et0" => (Et0, WATER, -1.0..=25.0),
        "tmax" => (Tmax, TEMPERATURE, -80.0..=58.0),
        "tmin" => (Tmin, TEMPERATURE, -80.0..=42.0),
        "air_temperature" => (AirTemperature, TEMPERATURE, -80.0..=58.0),
        "dew_point" => (DewPoint, TEMPERATURE, -80.0..=40.0),
        "solar" if is_in(POWER) => (Irradiance, POWER, -20.0..=2000.0),
        "solar" => (Solar, ENERGY, -0.1..=80.0),
        "rhmax" => (Rhmax, PERCENT, 1.01..=105.0),
        "rhmin" => (Rhmin, PERCENT, 0.0..=105.0),
        "humidity" => (Humidity, PERCENT, 1.01..=105.0),
        "wind" => (Wind, SPEED, 0.0..=75.0),
        "elevation" => (Elevation, LENGTH, -450.0..=6000.0),
        _ => return None,
    };
    let measure = Measure::new(column, units, possible, (Kind::Weather, context));
    Some(measure.map(|measure| (variable, measure)))
}

impl Series for Plan {
    const KIND: Kind = Kind::Weather;
    const NAMES: &str = "station_id issued lon lat elevation wind_height rain rain_rate rain_total \
                         et0 tmax tmin air_temperature dew_point solar rhmax rhmin humidity wind";
    const TIMES: &[&str] = &["issued"];
    type Record = Said<Weather>;

    fn is_unit(text: &str) -> bool {
        let all = [WATER, RAIN_RATE, TEMPERATURE, ENERGY, POWER, PERCENT, SPEED, LENGTH, DEGREES];
        all.iter().any(|units| scale(units, text).is_some())
    }

    fn name_of(header: &HeaderParts) -> Option<(&'static str, usize)> {
        // A temperature at a depth in centimetres is the soil's.
        let is_in_soil = header.height_cm.is_some_and(|cm| cm < 100.0);
        if header.text.starts_with("rain_total") {
            Some(("rain_total", 0))
        } else if after_et0(header).is_some() || header.text.to_lowercase().starts_with("et₀") {
            Some(("et0", 0))
        } else {
            name_in(HEADERS, &header.key).filter(|_| !is_in_soil)
        }
    }

    fn plan(
        columns: &[SeriesColumn],
        station: Option<&str>,
        context: &Context,
    ) -> Result<Plan, String> {
        let values = columns.iter().filter_map(|column| variable(column, context));
        let values: Vec<_> = values.collect::<Result<_, _>>()?;
        if values.iter().all(|(variable, _)| *variable == Elevation) {
            let setting = Setting::entry("columns", "rain", "ITS HEADER");
            let problem = "no column of weather was found, such as rain, et0, tmax or tmin";
            return Err(context.need(
                Kind::Weather,
                problem,
                [setting.ask("which column holds rain")],
            ));
        }
        let named = |name: &str| columns.iter().find(|column| column.name == name);
        let measure = |name, units, possible| {
            named(name)
                .map(|column| Measure::new(column, units, possible, (Kind::Weather, context)))
        };
        let position = [("lon", 180.0), ("lat", 90.0)].into_iter();
        let position = position.filter_map(|(name, most)| measure(name, DEGREES, -most..=most));
        let height_cm = named("wind").and_then(|wind| wind.header.height_cm).unwrap_or(200.0);
        let total = named("rain_total").map(|column| column.header.key.as_str());
        Ok(Plan {
            station: station.unwrap_or(UNNAMED).into(),
            values,
            position: position.collect::<Result<_, _>>()?,
            wind_height: (
                measure("wind_height", LENGTH, 1.0..=100.0).transpose()?,
                height_cm / 100.0,
            ),
            has_day_total: total.is_some_and(|key| DAY_TOTALS.contains(&key)),
        })
    }

    fn read(&self, row: &mut SeriesRow) -> Result<Option<Said<Weather>>, String> {
        let named = row.text("station_id")?.or(row.context().key);
        let station_id = named.map_or_else(|| self.station.clone(), Arc::from);
        let ((time, is_daily), issued) = (row.time(&station_id)?, row.other_time("issued")?);
        row.check_past(issued.unwrap_or(time), FIRST_YEAR)?;
        if issued.is_some_and(|issued| issued.distance(time) > FURTHEST_FORECAST) {
            return Err(format!("{time} is over a year from when its forecast was issued"));
        }
        let wind_height =
            self.wind_height.0.as_ref().map_or(Ok(None), |height| height.read(row))?;

        let (mut values, mut columns, mut doubted) = (Vec::new(), 0, Vec::new());
        for (variable, measure) in &self.values {
            let is_rain = *variable == RainTotal && self.has_day_total && is_daily;
            let variable = if is_rain { Rain } else { *variable };
            columns |= 1 << variable as u16;
            let value = measure.read(row).unwrap_or_else(|fault| {
                row.faults.push(fault);
                doubted.extend(
                    ALIKE.into_iter().filter(|alike| alike.contains(&variable)).flatten().copied(),
                );
                None
            });
            let value = value.map(|value| match variable {
                Wind => wind_at_2m(value, wind_height.unwrap_or(self.wind_height.1)),
                Rhmax | Rhmin | Humidity => value.min(100.0),
                Et0 | Solar | Irradiance => value.max(0.0),
                _ => value,
            });
            values.extend(value.map(|value| (variable, real(value))));
        }
        values.retain(|(variable, _)| !doubted.contains(variable));
        if values.is_empty() {
            return Ok(None);
        }
        let position = match &self.position[..] {
            [lon, lat] => lon.read(row)?.zip(lat.read(row)?),
            _ => None,
        };
        let position = position.map(|(lon, lat)| LonLat { lon: real(lon), lat: real(lat) });
        let key = WeatherKey { station_id, time, issued, columns };
        Ok(Some((key, row.revision()?, WeatherRecord { is_daily, position, values })))
    }
}

impl Feed for Weather {
    type Section = Weather;

    fn format(&self) -> InputFormat {
        let words = "weather rain rainfall meteo forecast";
        InputFormat { is_stream: true, ..InputFormat::new(Kind::Weather, Shape::Table, words) }
    }

    fn decode_rows(
        &self,
        batch: RowBatch,
        decoder: &mut Decoder<Weather>,
    ) -> Result<(Bookmark, bool), Failure> {
        super::decode_rows::<Weather, Plan>(batch, decoder)
    }

    fn preview(&self, key: &WeatherKey, record: &WeatherRecord, _: &Path) -> Vec<Preview> {
        let mut row = vec![
            ("station_id", key.station_id.to_string()),
            ("time", key.time.to_string()),
            ("issued", preview_text(key.issued)),
        ];
        let names = "rain rain_rate rain_total et0 tmax tmin air_temperature dew_point solar \
                     irradiance rhmax rhmin humidity wind elevation";
        for (index, name) in
            (0..).zip(names.split(' ')).filter(|(bit, _)| key.columns >> bit & 1 == 1)
        {
            let own = record.values.iter().filter(|(variable, _)| *variable as u16 == index);
            row.push((name, preview_numbers(own.map(|(_, value)| *value))));
        }
        vec![row]
    }

    fn subject(&self, key: &WeatherKey, _: &WeatherRecord) -> Option<Digest> {
        Some(Digest::of(&key.station_id))
    }

    fn series<'k>(&self, key: &'k WeatherKey) -> Option<(&'k str, Time)> {
        Some((&key.station_id, key.time))
    }
}
