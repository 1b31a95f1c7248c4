//! Soil properties, their units, and estimates of them.

use std::ops::RangeInclusive;

use crate::{Real, real};

/// The six outputs of a node model, in its order.
pub const NODE_PROPERTIES: [&str; 6] = ["moisture", "n", "p", "k", "c", "al"];

/// What a probe can measure. Labs and maps give none of them.
pub const PROBE_PROPERTIES: [&str; 4] = ["moisture", "tension", "bulk_ec", "soil_temperature"];

/// Soil water tensions that can be, from saturated to air-dry.
pub const TENSION_KPA: RangeInclusive<f64> = 0.0..=100_000.0;
/// Bulk conductivities that can be. Sea water itself has about 50 dS/m.
pub const BULK_EC_DS_M: RangeInclusive<f64> = 0.0..=50.0;
/// Outside this lie sensors' error codes, such as −127 and 85 from a DS18B20.
pub const SOIL_TEMPERATURE_C: RangeInclusive<f64> = -60.0..=80.0;

/// The one unit in which a property is stored.
pub fn unit_of(property: &str) -> &'static str {
    // A method may follow the name, as in `ph_cacl2`.
    let is = |name: &str| {
        property.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    };
    match property {
        "moisture" | "root_zone_moisture" => "m3/m3",
        "tension" => "kPa",
        "bulk_ec" => "dS/m",
        "soil_temperature" => "°C",
        "silent" | "stuck" => "h",
        "clay" | "silt" | "sand" | "caco3" => "%",
        _ if is("ph") || is("buffer_ph") => "pH",
        _ if is("om") || is("soc") || property.ends_with("_saturation") => "%",
        _ if is("ec") => "dS/m",
        _ if is("cec") => "cmol/kg",
        "bulk_density" => "g/cm3",
        _ => "mg/kg",
    }
}

crate::record! {
    /// A model's value for a property, with its error.
    #[derive(Copy)]
    pub struct Estimate {
        /// In the property's unit.
        pub value: Real,
        /// The low end of a 90% interval measured on held-out data.
        pub low: Real,
        /// The high end of that interval.
        pub high: Real,
        /// The model has shown skill on held-out data, and the input resembles its training data.
        pub validated: bool,
    }
}

impl Estimate {
    /// `None` unless all three numbers are finite.
    pub fn new(value: f64, low: f64, high: f64, validated: bool) -> Option<Estimate> {
        [value, low, high].iter().all(|number| number.is_finite()).then_some(Estimate {
            value: real(value),
            low: real(low),
            high: real(high),
            validated,
        })
    }
}
