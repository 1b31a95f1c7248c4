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
