//! The kinds of input.

use std::fmt;
use std::str::FromStr;

crate::record! {
    /// A kind of input. Each has an inbox folder and a topic of its name.
    #[derive(Copy)]
    #[serde(rename_all = "kebab-case")]
    pub enum Kind {
        /// SigMF recordings of one LoRa packet.
        Chirps,
        /// Rows of VNIR voltages.
        Vnir,
        /// Rows from commercial moisture probes.
        Probes,
        /// Lab sheets.
        Samples,
        /// Satellite or airborne reflectance.
        Scenes,
        /// Surveys of apparent electrical conductivity.
        Eca,
        /// Elevation models and levelled points.
        Elevation,
        /// Polygons of soil classes.
        SoilMaps,
        /// Drone orthomosaics.
        Drone,
        /// Yield maps.
        Yield,
        /// RGB photos of soil.
        Photos,
        /// Rows from weather stations, and forecasts.
        Weather,
        /// Water that was applied.
        Irrigation,
    }
}

impl Kind {
    /// Every kind.
    pub const ALL: [Kind; 13] = [
        Kind::Chirps,
        Kind::Vnir,
        Kind::Probes,
        Kind::Samples,
        Kind::Scenes,
        Kind::Eca,
        Kind::Elevation,
        Kind::SoilMaps,
        Kind::Drone,
        Kind::Yield,
        Kind::Photos,
        Kind::Weather,
        Kind::Irrigation,
    ];

    /// The kinds that are survey layers.
    pub const SURVEYS: [Kind; 5] =
        [Kind::Eca, Kind::Elevation, Kind::SoilMaps, Kind::Drone, Kind::Yield];

    /// The name of the inbox folder, and the end of the topic's name.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Chirps => "chirps",
            Kind::Vnir => "vnir",
            Kind::Probes => "probes",
            Kind::Samples => "samples",
            Kind::Scenes => "scenes",
            Kind::Eca => "eca",
            Kind::Elevation => "elevation",
            Kind::SoilMaps => "soil-maps",
            Kind::Drone => "drone",
            Kind::Yield => "yield",
            Kind::Photos => "photos",
            Kind::Weather => "weather",
            Kind::Irrigation => "irrigation",
        }
    }

    /// What a file of this kind holds, for a list to choose from.
    pub fn title(self) -> &'static str {
        match self {
            Kind::Chirps => "Buried nodes’ radio recordings",
            Kind::Vnir => "Buried nodes’ VNIR rows",
            Kind::Probes => "Readings of probes or loggers",
            Kind::Samples => "A lab sheet",
            Kind::Scenes => "A satellite scene",
            Kind::Eca => "A conductivity (ECa) survey",
            Kind::Elevation => "Elevation",
            Kind::SoilMaps => "A soil map",
            Kind::Drone => "A drone’s orthomosaic",
            Kind::Yield => "A yield map",
            Kind::Photos => "Photos of soil",
            Kind::Weather => "Weather",
            Kind::Irrigation => "An irrigation log",
        }
    }

    /// What a column of such a file is usually read as.
    pub fn columns(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Kind::Probes => "node_id time date moisture tension bulk_ec soil_temperature depth_cm",
            Kind::Vnir => {
                "node_id time date permittivity soil_temperature vnir_460 vnir_620 vnir_1200 vnir_1300 vnir_1450 vnir_1550 vnir_1650"
            }
            Kind::Samples => {
                "sample_id field_id zone lon lat time depth_cm top_cm bottom_cm analyte value unit method ph om p k mg ca s no3_n cec ec pb cd cu zn clay silt sand"
            }
            Kind::Weather => {
                "station_id time issued lon lat rain et0 tmax tmin air_temperature solar rhmax rhmin humidity wind"
            }
            Kind::Irrigation => "field_id node_id time applied volume",
            Kind::Eca => "lon lat eca_shallow eca_deep",
            Kind::Elevation => "lon lat elevation",
            Kind::Yield => "lon lat yield",
            Kind::SoilMaps => "lon lat symbol sand silt clay",
            Kind::Chirps | Kind::Scenes | Kind::Drone | Kind::Photos => "",
        };
        names.split_whitespace()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            format!("the kinds of input are {}", Kind::ALL.map(Kind::name).join(", "))
        })
    }
}
