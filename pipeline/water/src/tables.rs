//! The tables about water. A day is one of the farm's time zone, and `time` is its start.

use std::sync::Arc;

use soilflow_records::{NodeId, Real, Time};
use soilflow_tables::table;

table! {
    /// One station's observed weather on one day.
    WeatherRow in "weather" by (station_id, time) {
        /// The station, or `open-meteo`.
        station_id: Arc<str>,
        /// The start of the day.
        time: Time as "UTC",
        /// The day's rain.
        rain: Option<Real> as "mm",
        /// The evapotranspiration of reference grass.
        et0: Option<Real> as "mm",
        /// `given`, `penman-monteith` or `hargreaves`.
        et0_method: Option<Arc<str>>,
        /// The inputs that FAO-56's rules stood in for, separated by commas, or what `et0` lacks.
        et0_note: Option<String>,
        /// The highest air temperature.
        tmax: Option<Real> as "°C",
        /// The lowest air temperature.
        tmin: Option<Real> as "°C",
        /// The incoming solar radiation.
        solar: Option<Real> as "MJ/m2",
        /// The highest relative humidity.
        rhmax: Option<Real> as "%",
        /// The lowest relative humidity.
        rhmin: Option<Real> as "%",
        /// The mean wind speed at 2 m.
        wind: Option<Real> as "m/s",
    }
}

table! {
    /// The forecast of one day's mean moisture, at one node's depth or in its root zone.
    MoistureForecast in "moisture_forecasts" {
        /// The node.
        node_id: NodeId,
        /// Below the surface. NULL for the root zone, and for a node whose one sensor has no depth.
        depth_cm: Option<Real> as "cm",
        /// The start of the day.
        time: Time as "UTC",
        /// The day's mean.
        moisture: Real as "m3/m3",
        /// The low end of its 90% interval.
        low: Real as "m3/m3",
        /// The high end of that interval.
        high: Real as "m3/m3",
        /// The field that the node lies in.
        field_id: Option<Arc<str>>,
        /// How deep the root zone is. NULL in a row about one sensor.
        root_depth_cm: Option<Real> as "cm",
        /// How many days after the newest reading's this one is.
        days_ahead: i64,
        /// The least certain weather that led here: `observed`, `forecast`, `usual` or `none`.
        weather: Arc<str>,
    }
}

table! {
    /// The water in one field's or node's root zone on one day.
    WaterBalance in "water_balance" by (subject, time) {
        /// `field NAME` or `node NAME`.
        subject: Arc<str>,
        /// The field, or the one that the node lies in.
        field_id: Arc<str>,
        /// The node. NULL in a field's row.
        node_id: Option<NodeId>,
        /// The start of the day.
        time: Time as "UTC",
        /// Whether the day is still to come. Only fields have such rows, and they assume no irrigation.
        forecast: bool,
        /// The water in the root zone.
        water: Real as "mm",
        /// The low end of its 90% interval.
        low: Real as "mm",
        /// The high end of that interval.
        high: Real as "mm",
        /// What the root zone holds once it has drained.
        field_capacity: Real as "mm",
        /// With less than this the crop is stressed.
        refill: Real as "mm",
        /// The crop cannot draw it lower than this.
        wilting_point: Real as "mm",
        /// `field_capacity` less `water`.
        depletion: Real as "mm",
        /// How deep the roots reach on this day.
        root_depth_cm: Real as "cm",
        /// The rain. NULL if it is not known.
        rain: Option<Real> as "mm",
        /// The logged irrigation, as applied.
        irrigation: Real as "mm",
        /// Water that the probes saw arrive, and that no rain or logged irrigation explains.
        unlogged: Real as "mm",
        /// The reference evapotranspiration, or the season's usual one.
        et0: Real as "mm",
        /// What the crop and the soil's surface gave off.
        et: Real as "mm",
        /// What drained below the roots.
        drainage: Real as "mm",
        /// The basal crop coefficient.
        kcb: Real as "1",
        /// The share of its transpiration that the crop lost for lack of water.
        stress: Real as "1",
        /// `probes` if they measured the root zone, `partial` if only part of it, else `model`.
        basis: Arc<str>,
    }
}

table! {
    /// When one field needs water, and how much.
    IrrigationAdvice in "irrigation_advice" {
        /// The field.
        field_id: Arc<str>,
        /// The start of the newest day with weather or readings. NULL if a fact is missing.
        time: Option<Time> as "UTC",
        /// The start of the day on which the root zone reaches its refill line. NULL if that is not within 14 days.
        due: Option<Time> as "UTC",
        /// The early end of its 90% interval. NULL if even that is not within 14 days.
        due_earliest: Option<Time> as "UTC",
        /// The late end of that interval. NULL if it is not within 14 days.
        due_latest: Option<Time> as "UTC",
        /// The days from `time` to `due`. 0 means now.
        days: Option<i64>,
        /// What to apply on the day that it is due.
        amount_mm: Option<Real> as "mm",
        /// The low end of its 90% interval.
        amount_low_mm: Option<Real> as "mm",
        /// The high end of that interval.
        amount_high_mm: Option<Real> as "mm",
        /// That amount over the whole field.
        volume_m3: Option<Real> as "m3",
        /// The low end of its 90% interval.
        volume_low_m3: Option<Real> as "m3",
        /// The high end of that interval.
        volume_high_m3: Option<Real> as "m3",
        /// The share of the applied water that is taken to reach the roots.
        efficiency: Real as "1",
        /// The forecast rain that the advice allows for.
        rain_expected: Option<Real> as "mm",
        /// `probes`, `partial` or `model`, as in `water_balance`.
        basis: Option<Arc<str>>,
        /// The facts without which there is no advice, and where to give them.
        missing: Option<String>,
        /// What else bears on the advice.
        note: Option<String>,
    }
}
