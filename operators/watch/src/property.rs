//! What a sensor measures, and which findings count against each property.

use soilflow_records::{PROBE_PROPERTIES, record};

use crate::{Flag, Flags, Observed, Reading};

record! {
    /// In the order of [`PROBE_PROPERTIES`]. A sensor is there for the first that it reports.
    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub(crate) enum Property {
        Moisture,
        Tension,
        BulkEc,
        SoilTemperature,
    }
}

impl Property {
    pub const ALL: [Property; 4] =
        [Property::Moisture, Property::Tension, Property::BulkEc, Property::SoilTemperature];

    pub fn name(self) -> &'static str {
        PROBE_PROPERTIES[self as usize]
    }

    /// Its value in a reading, trusted or not.
    pub fn value_in<'a>(self, reading: &Reading<'a>) -> Option<Observed<'a>> {
        let value = match self {
            Property::Moisture => return reading.moisture,
            Property::Tension => reading.tension_kpa,
            Property::BulkEc => reading.bulk_ec,
            Property::SoilTemperature => reading.temperature_c,
        }?;
        let method = Some(if reading.is_probe { "probe" } else { "vnir" });
        Some(Observed { property: self.name(), value, interval: None, method })
    }

    /// The finding that shows its sensor to be at fault.
    pub fn defect(self, flags: Flags) -> Option<Flag> {
        use Flag::{
            BadEc, BadTemperature, BadTension, NotFinite, OutOfRange, OutOfSoil, Unvalidated,
        };
        let defects: &[Flag] = match self {
            Property::Moisture => &[OutOfSoil, OutOfRange, BadTemperature, Unvalidated, NotFinite],
            Property::Tension => &[BadTension, BadTemperature],
            Property::BulkEc => &[OutOfSoil, BadEc, BadTemperature],
            // Ice can read as a moisture of 0 too.
            Property::SoilTemperature if flags.has(Flag::Frozen) => &[BadTemperature],
            Property::SoilTemperature => &[OutOfSoil, BadTemperature],
        };
        defects.iter().copied().find(|flag| flags.has(*flag))
    }

    /// Whether its value counts. Ice reads as dry, and hardly conducts.
    pub fn is_trusted(self, flags: Flags) -> bool {
        match self {
            Property::Moisture => !flags.spoil_reading() && !flags.has(Flag::Unvalidated),
            Property::SoilTemperature => self.defect(flags).is_none(),
            _ => self.defect(flags).is_none() && !flags.has(Flag::Frozen),
        }
    }
}
