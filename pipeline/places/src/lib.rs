//! A farm's fields and installed nodes: the tables `fields` and `nodes`, and look-ups by place.

mod fields;
mod overlap;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use geo::orient::Direction;
use geo::{LineString, MultiPolygon, Orient, Polygon};
use soilflow_engine::{Collection, FieldsFile, Graph, PlaceReaders, Registry};
use soilflow_records::{Day, Fault, Field, Installation, NodeId};
use soilflow_tables::{FieldRow, NodeRow};

pub use fields::Fields;
pub use overlap::{Bounds, overlapping};

/// The attributes that may give a field's planting date.
pub const PLANTED: [&str; 6] =
    ["planted", "planting_date", "plant_date", "sown", "sowing_date", "seeding_date"];

/// Where things are.
pub struct Places<'s> {
    /// The fields.
    pub fields: Fields<'s>,
    /// Each row of `nodes.csv`, with the id of the field that it lies in.
    pub installations: Collection<'s, (Installation, Option<Arc<str>>)>,
}

/// Adds the readers of the fields file and of positions, and the two tables.
pub fn register(registry: &mut Registry) {
    registry
        .place_readers(PlaceReaders {
            to_lon_lat: soilflow_geodata::to_lon_lat,
            field_files: soilflow_geodata::boundary_files,
            fields: read_fields,
        })
        .configured(|config| config.fields.to_vec())
        .configured(|config| config.installations.to_vec())
        .table::<FieldRow>()
        .table::<NodeRow>();
}

fn read_fields(farm: &Path) -> Result<FieldsFile> {
    let read = soilflow_geodata::farm_boundaries(farm).map_err(|error| anyhow!("{error}"))?;
    let unusable = read.unusable.into_iter().map(|field| (field.field_id, field.cause));
    Ok(FieldsFile { name: read.file, fields: read.fields, unusable: unusable.collect() })
}

/// Finds each node's field. A node whose last place is in none is a problem.
pub fn derive<'s>(graph: &Graph<'s>) -> Places<'s> {
    let (fields, listed) = (Fields(graph.input()), graph.input::<Installation>());
    let installations = fields.at(listed.clone(), |installation| installation.position);
    let installations = installations.map(|(own, field)| (own, field.map(|field| field.field_id)));
    graph.table(fields.all().map(field_row));
    graph.table(installations.clone().map(|(own, field_id)| NodeRow { field_id, ..node_row(own) }));

    let misplaced = fields.misplaced(listed, |own| own.position.filter(|_| own.until.is_none()));
    graph.faults(misplaced.flat_map(|(installation, cause)| {
        let (node, place) = (format!("node {}", installation.node_id), installation.position?);
        let what = format!("{node} (lon {}, lat {})", place.lon, place.lat);
        Some(Fault::warning(node, cause.problem(&what, "nodes.csv")))
    }));
    Places { fields, installations }
}

/// Adds to the table `nodes` those that report, and that `nodes.csv` does not list.
pub fn unlisted_nodes<'s>(
    graph: &Graph<'s>,
    places: &Places<'s>,
    reporting: Collection<'s, NodeId>,
) {
    let listed = places.installations.clone().map(|(installation, _)| (installation.node_id, ()));
    let unlisted = reporting.map(|node| (node, ())).cogroup(listed, |node, _, listed| {
        let row = || NodeRow { listed: false, ..node_row(Installation::unlisted(node.clone())) };
        listed.is_empty().then(row)
    });
    graph.table(unlisted.values());
}

/// The day on which a field was planted, if the fields file says, or why that cannot be read.
pub fn planted(field: &Field) -> Result<Option<Day>, String> {
    let given = PLANTED.iter().find_map(|key| Some((key, field.attribute(key)?)));
    let read = |(key, text)| {
        soilflow_formats::calendar_date(text).map_err(|cause| {
            format!("its {key} cannot be used: {cause}. Write it as YYYY-MM-DD in the fields file")
        })
    };
    given.map(read).transpose()
}

/// An outline as a GeoJSON MultiPolygon.
pub fn geojson(outline: &MultiPolygon) -> String {
    let ring = |ring: &LineString| Vec::from_iter(ring.coords().map(|at| [at.x, at.y]));
    let rings = |polygon: &Polygon| {
        Vec::from_iter([polygon.exterior()].into_iter().chain(polygon.interiors()).map(ring))
    };
    let coordinates = Vec::from_iter(outline.iter().map(rings));
    serde_json::json!({ "type": "MultiPolygon", "coordinates": coordinates }).to_string()
}

fn node_row(installation: Installation) -> NodeRow {
    NodeRow {
        node_id: installation.node_id,
        lon: installation.position.map(|place| place.lon),
        lat: installation.position.map(|place| place.lat),
        field_id: None,
        depth_cm: installation.depth_cm,
        since: installation.since,
        until: installation.until,
        listed: true,
    }
}

fn field_row(field: Field) -> FieldRow {
    FieldRow {
        area_ha: field.area_ha(),
        outline: geojson(&field.boundary.orient(Direction::Default)).into(),
        attributes: serde_json::json!(field.attributes).to_string(),
        field_id: field.field_id,
        crop: field.crop,
        land_use: field.land_use,
        texture: field.texture,
    }
}
