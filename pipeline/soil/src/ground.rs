//! The land that a field's samples speak for.

use std::sync::Arc;

use geo::MultiPolygon;
use soilflow_engine::Collection;
use soilflow_lab::{Land, ZoneOutlines};
use soilflow_places::Fields;
use soilflow_records::{LocatedSample, Place, Shared, Time, record};

record! {
    /// The zone that the composites of one time and place were mixed from.
    pub struct SampledZone {
        /// Their field.
        pub field_id: Arc<str>,
        /// As in the samples.
        pub time: Option<Time>,
        /// As in the samples.
        pub place: Place,
        /// The zone as it was then.
        pub outline: Shared<MultiPolygon>,
    }

    /// All of a field that bears on its soil's figures and limits.
    pub(crate) struct Ground {
        /// `None` for a field that only a lab sheet names.
        pub boundary: Option<Shared<MultiPolygon>>,
        pub land_use: Option<String>,
        pub zones: Arc<ZoneOutlines>,
    }
}

impl Ground {
    /// For about so many samples.
    pub fn land(&self, samples: usize) -> Land<'_> {
        Land::new(self.boundary.as_deref(), samples).with_zones(&self.zones)
    }
}

/// One for each field that the farm has, or that a sample names.
pub(crate) fn grounds<'s>(
    fields: &Fields<'s>,
    samples: Collection<'s, LocatedSample>,
    zones: Collection<'s, SampledZone>,
) -> Collection<'s, (Arc<str>, Ground)> {
    let named = samples.flat_map(|located| Some((located.field_id?, None)));
    let known = fields.all().map(|field| (field.field_id, Some((field.boundary, field.land_use))));
    let zones = zones.map(|zone| (zone.field_id, ((zone.time, zone.place), zone.outline)));
    named.concat(known).cogroup(zones, |_, field, zones| {
        let (boundary, land_use) = (*field.last()?).clone().unzip();
        let zones = Arc::new(zones.iter().copied().cloned().collect());
        Some(Ground { boundary, land_use: land_use.flatten(), zones })
    })
}
