//! How much each source and each of its features counts.

use soilflow_records::ZoneSource;

/// The weight of a source that the recipe does not name.
///
/// In Soil4Climate's trials ECa with terrain matched the soil best, and imagery alone worst. A
/// soil map and one flight say less than a season of scenes. Yield is what zones are judged by.
pub(crate) fn default_weight(source: ZoneSource) -> f64 {
    match source {
        ZoneSource::Eca | ZoneSource::Elevation => 1.0,
        ZoneSource::Scenes => 0.75,
        ZoneSource::SoilMaps | ZoneSource::Drone => 0.5,
        ZoneSource::Yield => 0.0,
    }
}

/// The part that one feature plays in its source.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    /// Its share of the source's variance, relative to the other features'.
    pub share: f64,
    /// A smaller standard deviation is of no consequence to a crop, and is not magnified.
    pub least_spread: f64,
    /// It is compared by ratios, and `least_spread` is one.
    pub is_logarithmic: bool,
    /// It is measured, not derived, and so can show that the source has a pattern.
    pub is_witness: bool,
}

impl Role {
    pub fn of(name: &str) -> Role {
        let (share, least_spread, is_witness) = match name {
            "eca_shallow" | "eca_deep" => (1.0, 0.02, true),
            "sand" | "silt" | "clay" => (1.0, 0.5, true),
            "relative_yield" => (1.0, 0.02, true),

            // Height, steepness and water shape the soil; height has half of the whole.
            "elevation" => (60.0, 0.03, true),
            "slope" | "wetness" => (15.0, 0.2, false),
            "position" => (10.0, 0.03, false),
            "catchment" | "northness" | "eastness" => (2.0, 0.2, false),
            "profile_curvature" | "plan_curvature" => (2.0, 0.001, false),
            "ruggedness" => (2.0, 0.01, false),
            "exposure" => (1.0, 0.05, false),
            _ if name.ends_with("_sd") => {
                (0.7, Role::of(name.trim_end_matches("_sd")).least_spread / 4.0, false)
            }

            "ndvi" | "ndre" | "ndsi" => (1.0, 0.005, true),
            "bi" => (1.0, 0.002, true),
            "savi" | "ndwi" | "msi" | "bsi" | "rgr" => (1.0, 0.005, false),
            "ndvi_clear" => (0.0, 0.005, false),

            "drone_ndvi" => (0.0, 0.005, true),
            "drone_brightness" => (0.0, 0.002, true),
            _ => (1.0, 1e-6, false),
        };
        Role { share, least_spread, is_logarithmic: name.starts_with("eca_"), is_witness }
    }
}
