//! The tables about survey layers, management zones and photos.

use std::sync::Arc;

use soilflow_records::{Real, Time};

use crate::table::table;

/// The `rests_on` of a value from samples in the zone itself.
pub const ZONE_SAMPLES: &str = "zone samples";
/// The `rests_on` of a zone's mean on a validated map.
pub const MAP: &str = "map";
/// The `rests_on` of a value from the composites of the zones that lay there before.
pub const EARLIER_ZONES: &str = "earlier zones";
/// The `rests_on` of a value that is only its field's.
pub const FIELD_MEAN: &str = "field mean";

table! {
    /// One survey layer or orthomosaic.
    LayerRow in "layers" {
        /// Its kind and file name.
        layer_id: String,
        /// `eca`, `elevation`, `soil-maps`, `drone`, `yield` or `photos`.
        kind: String,
        /// What was read from it: its points or pixels, columns and units.
        content: String,
        /// The least longitude that it covers.
        west: Real as "°",
        /// The least latitude that it covers.
        south: Real as "°",
        /// The greatest longitude that it covers.
        east: Real as "°",
        /// The greatest latitude that it covers.
        north: Real as "°",
    }
}

table! {
    /// One management zone of one field.
    ZoneRow in "zones" {
        /// The field.
        field_id: Arc<str>,
        /// From 1, by rising ECa, else elevation, else NDVI, or as your own polygons have it.
        zone: i64,
        /// Names this division of the field. Unless it is locked, it changes when any cell changes its zone.
        zoning_id: String,
        /// Its area.
        area_ha: Real as "ha",
        /// The mean shallow ECa.
        eca_shallow: Option<Real> as "mS/m",
        /// The mean deep ECa.
        eca_deep: Option<Real> as "mS/m",
        /// The mean elevation.
        elevation: Option<Real> as "m",
        /// The mean slope.
        slope: Option<Real> as "°",
        /// The mean of its cells' median NDVI.
        ndvi: Option<Real> as "1",
        /// The mean share of sand, from the soil map.
        sand: Option<Real> as "%",
        /// The mean share of silt, from the soil map.
        silt: Option<Real> as "%",
        /// The mean share of clay, from the soil map.
        clay: Option<Real> as "%",
        /// The mean yield, as a share of the field's.
        relative_yield: Option<Real> as "1",
        /// Its rows of `zone_estimates`, in words.
        soil_estimates: Option<String>,
        /// The nodes that lie in it now, separated by commas.
        nodes: Option<String>,
        /// The layers that the zoning was made from, separated by commas.
        layers: String,
        /// What to know about the zoning, such as a layer that was left out.
        note: Option<String>,
        /// Its outline: a GeoJSON MultiPolygon in WGS 84.
        outline: Arc<str>,
        /// Its name in your own polygons, unless that is its number.
        name: Option<String>,
        /// Whether the field's zones are locked.
        #[serde(default)]
        locked: bool,
    }
}

table! {
    /// One cell of one field's grid.
    ZoneCell in "zone_cells" in files of cells_id {
        /// The field.
        field_id: Arc<str>,
        /// WGS 84 longitude of its centre.
        lon: Real as "°",
        /// WGS 84 latitude of its centre.
        lat: Real as "°",
        /// Its zone, as in `zones`.
        zone: i64,
        /// Shallow ECa.
        eca_shallow: Option<Real> as "mS/m",
        /// Deep ECa.
        eca_deep: Option<Real> as "mS/m",
        /// Elevation.
        elevation: Option<Real> as "m",
        /// Slope.
        slope: Option<Real> as "°",
        /// The median NDVI over the clear dates.
        ndvi: Option<Real> as "1",
        /// Sand, from the soil map.
        sand: Option<Real> as "%",
        /// Silt, from the soil map.
        silt: Option<Real> as "%",
        /// Clay, from the soil map.
        clay: Option<Real> as "%",
        /// Yield, as a share of the field's mean.
        relative_yield: Option<Real> as "1",
        /// Names this version of the field's cells.
        cells_id: Arc<str>,
    }
}

table! {
    /// One property of one zone's topsoil, and what that rests on.
    ZoneEstimate in "zone_estimates" {
        /// The field.
        field_id: Arc<str>,
        /// The zone.
        zone: i64,
        /// The property.
        property: String,
        /// The mean of the zone's current samples, weighed by the land of each, or as `rests_on` says.
        value: Option<Real> as "see unit",
        /// The low end of a mapped mean's 90% interval, the least that censored results allow, or the least of the earlier zones.
        low: Option<Real> as "see unit",
        /// The high end of that interval, the most that censored results allow, or the greatest of the earlier zones.
        high: Option<Real> as "see unit",
        /// Of the value and its interval.
        unit: String,
        /// `measured` or `estimated`.
        basis: String,
        /// The lab method.
        method: Option<String>,
        /// The upper edge of the sampled layer.
        depth_from_cm: Option<Real> as "cm",
        /// The lower edge of that layer.
        depth_cm: Option<Real> as "cm",
        /// How many samples a measured value is the mean of, or the map was made from.
        samples: Option<i64>,
        /// When the newest of them was taken. NULL if they are undated.
        time: Option<Time> as "UTC",
        /// `zone samples`, `map`, `earlier zones` (the composites of those that lay here) or `field mean`.
        #[serde(default)]
        rests_on: String,
        /// Of the zone's rows for this property, method and layer, the one that rates use.
        #[serde(default)]
        preferred: bool,
    }
}

table! {
    /// One photo of soil.
    PhotoRow in "photos" {
        /// Its file name, or its place in a topic.
        photo_id: String,
        /// When it was taken, by EXIF.
        time: Option<Time> as "UTC",
        /// WGS 84 longitude, by EXIF.
        lon: Option<Real> as "°",
        /// WGS 84 latitude, by EXIF.
        lat: Option<Real> as "°",
        /// The field that it was taken in.
        field_id: Option<Arc<str>>,
        /// The likeliest class. NULL while there is no model.
        class: Option<String>,
        /// The chance that the class is right, calibrated on held-out photos.
        confidence: Option<Real> as "1",
        /// The model has shown skill on held-out photos, and this one is like its training photos.
        validated: bool,
        /// The model, as listed in `models`.
        model_id: Option<String>,
        /// Why it has no class, field or time, or is not validated.
        note: Option<String>,
        /// The class that the nearest lab sample gives it.
        label: Option<String>,
        /// That sample.
        sample_id: Option<String>,
    }
}
