//! The evapotranspiration of reference grass, from as much weather as there is.
//!
//! Where ASCE's standardised equation (2005) fixes a detail that FAO-56 leaves open, it is followed.

use std::f64::consts::{PI, TAU};

use libm::{acos, cos, exp, log, pow, sin, tan};

/// Where a station stands.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// North of the equator.
    pub latitude_deg: f64,
    /// Above the sea, which is assumed if it is not known.
    pub elevation_m: Option<f64>,
}

/// What is known of one day's air.
#[derive(Clone, Copy, Debug, Default)]
pub struct Air {
    /// In °C.
    pub tmax: Option<f64>,
    /// In °C.
    pub tmin: Option<f64>,
    /// In °C.
    pub dew_point: Option<f64>,
    /// In percent.
    pub rhmax: Option<f64>,
    /// In percent.
    pub rhmin: Option<f64>,
    /// The day's mean, in percent.
    pub humidity: Option<f64>,
    /// In MJ/m².
    pub solar: Option<f64>,
    /// In m/s at 2 m.
    pub wind: Option<f64>,
}

/// The equation that gave a day's ET₀.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Et0Method {
    /// Equation 6.
    PenmanMonteith,
    /// Equation 52, where only temperatures are known.
    Hargreaves,
}

/// One day's ET₀.
#[derive(Clone, Debug)]
pub struct Et0 {
    /// Never negative.
    pub mm: f64,
    /// How it was computed.
    pub method: Et0Method,
    /// The inputs that were missing or impossible, and were estimated.
    pub estimated: Vec<&'static str>,
}

/// Equation 47.
pub fn wind_at_2m(speed: f64, height_m: f64) -> f64 {
    if height_m == 2.0 { speed } else { speed * 4.87 / log(67.8 * height_m - 5.42) }
}

/// In kPa: equation 11.
fn saturation_pressure(celsius: f64) -> f64 {
    0.6108 * exp(17.27 * celsius / (celsius + 237.3))
}

/// In MJ/m² a day: equations 21 to 25.
fn extraterrestrial_radiation(latitude_deg: f64, day_of_year: u32) -> f64 {
    let (latitude, angle) = (latitude_deg.to_radians(), TAU * f64::from(day_of_year) / 365.0);
    let declination = 0.409 * sin(angle - 1.39);
    let sunset = acos((-tan(latitude) * tan(declination)).clamp(-1.0, 1.0));
    let height =
        sunset * sin(latitude) * sin(declination) + cos(latitude) * cos(declination) * sin(sunset);
    24.0 / PI * 4.92 * (1.0 + 0.033 * cos(angle)) * height
}

/// In kPa, by the best of equations 14 and 17 to 19 that the day allows.
fn vapour_pressure(air: &Air, at_tmax: f64, at_tmin: f64) -> Option<f64> {
    match (air.dew_point, air.rhmax, air.rhmin, air.humidity) {
        (Some(dew_point), ..) => Some(saturation_pressure(dew_point)),
        (_, Some(most), Some(least), _) => Some((at_tmin * most + at_tmax * least) / 200.0),
        (_, Some(most), ..) => Some(at_tmin * most / 100.0),
        (.., mean) => Some((at_tmin + at_tmax) * mean? / 200.0),
    }
}

/// `None` without the day's highest and lowest temperature. Radiation under 3% of that above the
/// atmosphere, or over all of it, is a sensor's fault.
pub fn reference_et(location: Location, day_of_year: u32, air: &Air) -> Option<Et0> {
    let (tmax, tmin) = air.tmax.zip(air.tmin).filter(|(tmax, tmin)| tmax > tmin)?;
    let (mean, root_range) = ((tmax + tmin) / 2.0, (tmax - tmin).sqrt());
    let top = extraterrestrial_radiation(location.latitude_deg, day_of_year);
    let (at_tmax, at_tmin) = (saturation_pressure(tmax), saturation_pressure(tmin));
    let (solar, vapour) = (
        air.solar.filter(|solar| (0.03 * top..=top).contains(solar)),
        vapour_pressure(air, at_tmax, at_tmin),
    );
    if solar.is_none() && vapour.is_none() && air.wind.is_none() {
        let mm = (0.0023 * (mean + 17.8) * root_range * 0.408 * top).max(0.0);
        return Some(Et0 { mm, method: Et0Method::Hargreaves, estimated: Vec::new() });
    }

    let mut estimated = Vec::new();
    let mut given_or = |name, given: Option<f64>, estimate| {
        estimated.extend(given.is_none().then_some(name));
        given.unwrap_or(estimate)
    };
    let elevation = given_or("elevation", location.elevation_m, 0.0);
    let clear_sky = (0.75 + 2e-5 * elevation) * top;
    // Equations 50 and 48, and the mean wind of the world's stations.
    let solar = given_or("solar", solar, (0.16 * root_range * top).min(clear_sky));
    let vapour = given_or("humidity", vapour, at_tmin);
    let wind = given_or("wind", air.wind, 2.0);

    // Equations 7, 8, 13 and 38 to 40.
    let psychrometric = 0.000665 * 101.3 * pow((293.0 - 0.0065 * elevation) / 293.0, 5.26);
    let slope = 2503.0 * exp(17.27 * mean / (mean + 237.3)) / pow(mean + 237.3, 2.0);
    let clearness = if clear_sky > 0.0 { (solar / clear_sky).clamp(0.3, 1.0) } else { 1.0 };
    let emitted = 4.901e-9 * (pow(tmax + 273.16, 4.0) + pow(tmin + 273.16, 4.0)) / 2.0;
    let net = 0.77 * solar - emitted * (0.34 - 0.14 * vapour.sqrt()) * (1.35 * clearness - 0.35);

    let deficit = ((at_tmax + at_tmin) / 2.0 - vapour).max(0.0);
    let aerodynamic = psychrometric * 900.0 / (mean + 273.0) * wind * deficit;
    let mm = (0.408 * slope * net + aerodynamic) / (slope + psychrometric * (1.0 + 0.34 * wind));
    Some(Et0 { mm: mm.max(0.0), method: Et0Method::PenmanMonteith, estimated })
}
