//! A field's zones as outlines alone, which stay readable whatever becomes of their cells.

use geo::{BoundingRect, Coord, MapCoords, MultiPolygon};
use soilflow_formats::sheet_id;
use soilflow_geodata::toolkit::cells_inside;
use soilflow_records::{Digest, Place, Shared, record};

use crate::Zoned;

/// Two divisions of a field are compared at this many places along each side of it.
const PLACES_A_SIDE: usize = 160;

record! {
    /// One division of one field.
    pub struct ZoneMap {
        /// As in the table `zones`.
        pub zoning_id: String,
        /// By rising number.
        pub zones: Vec<Zone>,
        /// A hash of the boundary and cell size that it was drawn for.
        pub(crate) ground: Digest,
        /// As in the table `zones`.
        pub(crate) layers: String,
        /// As in the table `zones`.
        pub(crate) note: Option<String>,
    }

    /// One zone of a [`ZoneMap`].
    pub struct Zone {
        /// From 1.
        pub number: u8,
        /// The user's own name for it.
        pub name: Option<String>,
        /// In WGS 84.
        pub outline: Shared<MultiPolygon>,
    }
}

impl Zone {
    /// What a lab sheet calls it.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.number.to_string())
    }
}

impl ZoneMap {
    /// The outlines of some zones.
    pub fn of(zoned: &Zoned) -> ZoneMap {
        let zones = zoned.zones.iter().map(|(row, outline)| Zone {
            number: row.zone as u8,
            name: row.name.clone(),
            outline: outline.clone(),
        });
        let first = &zoned.zones[0].0;
        ZoneMap {
            zoning_id: first.zoning_id.clone(),
            zones: zones.collect(),
            ground: zoned.order.ground.digest(),
            layers: first.layers.clone(),
            note: first.note.clone(),
        }
    }

    /// Whether a sheet's `zoning_id` is its own.
    pub(crate) fn has_id(&self, written: &str) -> bool {
        sheet_id(&self.zoning_id).eq_ignore_ascii_case(&sheet_id(written.trim()))
    }

    /// The zone that a lab sheet names: by its name, or by its number unless some name is a number too.
    pub(crate) fn find(&self, written: &str) -> Option<&Zone> {
        let is_meant = |text: String| Place::zone_key(&text) == Place::zone_key(written);
        let mut names = self.zones.iter().flat_map(|zone| &zone.name);
        let has_numbers_as_names = names.any(|name| Place::zone_key(name).parse::<f64>().is_ok());
        let by_number = |zone: &&Zone| !has_numbers_as_names && is_meant(zone.number.to_string());
        let by_name = self.zones.iter().find(|zone| is_meant(zone.label()));
        by_name.or_else(|| self.zones.iter().find(by_number))
    }

    /// For each of its zones, at how many places it lies in each zone of another, and last in none.
    pub(crate) fn overlaps(&self, other: &ZoneMap) -> Vec<Vec<usize>> {
        let parts = self.zones.iter().flat_map(|zone| zone.outline.iter().cloned());
        let Some(extent) = MultiPolygon::from_iter(parts).bounding_rect() else {
            return Vec::new();
        };
        let in_cells = |at: Coord| {
            let Coord { x, y } = (at - extent.min()) * PLACES_A_SIDE as f64;
            Coord { x: x / extent.width(), y: y / extent.height() }
        };
        let places = |zone: &Zone| {
            cells_inside(&zone.outline.map_coords(in_cells), PLACES_A_SIDE, PLACES_A_SIDE)
        };
        let others = Vec::from_iter(other.zones.iter().map(places));
        let counts = |zone: &Zone| {
            let mut counts = vec![0; others.len() + 1];
            for (place, _) in places(zone).iter().enumerate().filter(|(_, is_inside)| **is_inside) {
                counts[others.iter().position(|cells| cells[place]).unwrap_or(others.len())] += 1;
            }
            counts
        };
        self.zones.iter().map(counts).collect()
    }

    /// The share of the land of both that would change its zone. Numbers play no part: zones are
    /// paired one to one, those with the most land in common first.
    pub(crate) fn share_moved(&self, other: &ZoneMap) -> f64 {
        let mut pairs = Vec::new();
        for (own, counts) in self.overlaps(other).into_iter().enumerate() {
            pairs.extend((0..other.zones.len()).map(|theirs| (counts[theirs], own, theirs)));
        }
        let (all, mut kept) = (pairs.iter().map(|pair| pair.0).sum::<usize>(), 0);
        while let Some(&(count, own, theirs)) = pairs.iter().max() {
            kept += count;
            pairs.retain(|pair| pair.1 != own && pair.2 != theirs);
        }
        (all - kept) as f64 / all.max(1) as f64
    }
}
