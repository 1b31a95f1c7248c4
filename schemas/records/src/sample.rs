//! Lab results.

use std::sync::Arc;

use crate::{LonLat, Real, Time};

/// A layer that starts deeper than this is no topsoil, and does not show from above.
pub const TOPSOIL_FROM_CM: f64 = 5.0;

crate::record! {
    /// One analyte of one soil sample. Its key is the id, time, depth and property.
    pub struct Sample {
        /// The lab's or the grower's name for the sample.
        pub sample_id: String,
        /// When it was taken.
        pub time: Option<Time>,
        /// The layer that it came from.
        pub depth: Option<DepthRange>,
        /// The analyte, in lower case.
        pub property: String,
        /// Where it was taken.
        pub place: Place,
        /// The result, or the bound of a censored one. `None` where the lab gives no bound.
        pub value: Option<Real>,
        /// The unit of `value`, after conversion.
        pub unit: String,
        /// Set when the result is outside the method's range.
        pub censored: Option<Censored>,
        /// The lab's method, in lower case.
        pub method: Option<String>,
        /// Among records with one key, the highest wins. Any revision beats none.
        pub revision: Option<i64>,
    }

    /// Where a sample was taken.
    pub enum Place {
        /// At one spot.
        Point(LonLat),
        /// Mixed from all over the field of this name.
        Field(String),
        /// Mixed from all over one zone.
        Zone {
            /// The field's name.
            field: String,
            /// The zone's number or name, as the sheet writes it.
            zone: String,
            /// The zoning that it is a zone of, if the sheet says.
            zoning_id: Option<String>,
        },
    }

    /// A result that stands, with its field.
    pub struct LocatedSample {
        /// The result.
        pub sample: Sample,
        /// The field that it lies in or names, whether or not the farm has one of that name.
        pub field_id: Option<Arc<str>>,
    }

    /// A quantity that a lab reports. Values that differ in any of these are never pooled.
    pub struct Analyte {
        /// The property.
        pub property: String,
        /// Its unit.
        pub unit: String,
        /// The lab's method.
        pub method: Option<String>,
    }

    /// A layer of soil.
    #[derive(Copy)]
    pub struct DepthRange {
        /// Its upper edge, below the surface.
        pub top_cm: Real,
        /// Its lower edge.
        pub bottom_cm: Real,
    }

    /// The side of its bound on which a censored result lies.
    #[derive(Copy)]
    pub enum Censored {
        /// Under the detection limit.
        Below,
        /// Over the method's range.
        Above,
    }
}

impl Sample {
    /// What was measured, and how.
    pub fn analyte(&self) -> Analyte {
        let Sample { property, unit, method, .. } = self;
        Analyte { property: property.clone(), unit: unit.clone(), method: method.clone() }
    }

    /// Whether its layer starts at the surface, or is not known.
    pub fn is_topsoil(&self) -> bool {
        self.depth.is_none_or(|depth| depth.top_cm.0 <= TOPSOIL_FROM_CM)
    }
}

impl Place {
    /// The spot. `None` for a composite.
    pub fn point(&self) -> Option<LonLat> {
        match self {
            Place::Point(place) => Some(*place),
            Place::Field(_) | Place::Zone { .. } => None,
        }
    }

    /// The field that a composite names.
    pub fn field_name(&self) -> Option<&str> {
        match self {
            Place::Point(_) => None,
            Place::Field(field) | Place::Zone { field, .. } => Some(field),
        }
    }

    /// A zone's name without its spelling: `Zone 2`, `Z2`, `02` and `2.0` are all `2`.
    pub fn zone_key(zone: &str) -> String {
        let name = zone.trim().to_lowercase();
        let bare = name.strip_prefix("zone").or_else(|| name.strip_prefix('z')).unwrap_or(&name);
        let number = bare.trim_start_matches([' ', '_', '-', '#']).replace(',', ".").parse::<f64>();
        number.map_or(name, |number| number.to_string())
    }
}
