//! The tables that show how `nodes.csv` and the field boundaries were understood.

use std::sync::Arc;

use soilflow_records::{NodeId, Real, Time};

use crate::table::table;

table! {
    /// One node in one place: a row of nodes.csv, or a node that reports and is not listed there.
    NodeRow in "nodes" {
        /// The node.
        node_id: NodeId,
        /// WGS 84 longitude.
        lon: Option<Real> as "°",
        /// WGS 84 latitude.
        lat: Option<Real> as "°",
        /// The field that it lies in.
        field_id: Option<Arc<str>>,
        /// Its depth, for readings that give none.
        depth_cm: Option<Real> as "cm",
        /// When it was put there. NULL for from the start.
        since: Option<Time> as "UTC",
        /// When it was taken away. NULL while it is there.
        until: Option<Time> as "UTC",
        /// Whether nodes.csv lists it.
        listed: bool,
    }
}

table! {
    /// One field, as read from the farm's boundaries.
    FieldRow in "fields" {
        /// Its name.
        field_id: Arc<str>,
        /// Its area on the WGS 84 ellipsoid.
        area_ha: Real as "ha",
        /// What grows on it.
        crop: Option<String>,
        /// Such as `paddy`.
        land_use: Option<String>,
        /// The texture class that the boundaries give its soil.
        texture: Option<String>,
        /// Its outline: a GeoJSON MultiPolygon in WGS 84.
        outline: Arc<str>,
        /// All that the boundaries say of it: a JSON object of texts.
        attributes: String,
    }
}
