//! The outlines in a file of boundaries, in degrees, each with its attributes.

use std::path::Path;

use gdal::vector::{Feature, FieldValue, Layer, LayerAccess};
use geo::{Geometry, MapCoords, Polygon};

use super::outline::polygons;
use crate::crs::{self, Projection};
use crate::geojson;
use crate::vector::{self, FARMED_LATITUDES};

/// A feature that is drawn as an area.
pub(super) struct Outline {
    /// Its place among all of the file's features, from 1.
    pub number: usize,
    /// Those that are not blank.
    pub attributes: Vec<(String, String)>,
    pub polygons: Result<Vec<Polygon>, String>,
}

impl Outline {
    /// The value of the first of these attributes that it has, in any letter case.
    pub fn attribute(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| {
            let found = self.attributes.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
            found.map(|(_, value)| value.as_str())
        })
    }
}

/// A file's polygons. In a file that has none, lines that end where they start stand for them.
pub(super) fn read(path: &Path) -> Result<Vec<Outline>, String> {
    let (mut areas, mut loops, mut number) = (Vec::new(), Vec::new(), 0);
    for dataset in vector::open_all(path, geojson::name_feature)? {
        let is_kml = dataset.driver().short_name().ends_with("KML");
        // A GeoPackage may also hold plain tables, such as the styles that QGIS saves.
        let has_shapes = |layer: &Layer| layer.defn().geom_fields().next().is_some();
        for mut layer in dataset.layers().filter(has_shapes) {
            let projection = projection(&layer);
            for feature in layer.features() {
                number += 1;
                let projection = projection.as_ref().map_err(String::clone)?;
                let outline = |drawn: Result<Vec<Polygon>, String>| Outline {
                    number,
                    attributes: attributes(&feature),
                    polygons: drawn.and_then(|drawn| {
                        drawn.iter().map(|polygon| in_degrees(polygon, projection)).collect()
                    }),
                };
                match shape(&feature) {
                    Ok(Geometry::LineString(line)) if line.is_closed() => {
                        loops.push(outline(Ok(vec![Polygon::new(line, Vec::new())])));
                    }
                    shape => match shape.map(polygons) {
                        Ok(drawn) if drawn.is_empty() => {}
                        drawn => areas.push(outline(drawn)),
                    },
                }
            }
        }
        // GDAL gives the frame of a picture that is laid over the map as a polygon with an icon.
        areas.retain(|area| !is_kml || area.attribute(&["icon"]).is_none());
    }
    match (areas.is_empty(), loops.is_empty()) {
        (false, _) => Ok(areas),
        (true, true) if number > 0 => {
            Err("it holds only points and open lines; draw each field as a polygon".into())
        }
        (true, _) => Ok(loops),
    }
}

/// Machinery terminals write Shapefiles in WGS 84 and leave out the `.prj`. No farm that is drawn in
/// metres or feet fits into a few units.
fn projection(layer: &Layer) -> Result<Projection, String> {
    let is_in_degrees = || {
        layer.get_extent().is_ok_and(|extent| {
            let span = (extent.MaxX - extent.MinX).max(extent.MaxY - extent.MinY);
            span < 3.0 && extent.MinX.abs() <= 180.0 && extent.MinY.abs() <= 180.0
        })
    };
    match vector::stated_crs(layer) {
        Some(system) => Projection::of(system),
        None if is_in_degrees() => Projection::of(crs::parse("EPSG:4326")?),
        None => Err("the file states no CRS (a Shapefile's is in the .prj file beside it)".into()),
    }
}

fn attributes(feature: &Feature) -> Vec<(String, String)> {
    let text = |(name, value): (String, Option<FieldValue>)| {
        let text = match value? {
            FieldValue::StringValue(text) => text.trim().replace('\u{a0}', " "),
            FieldValue::IntegerValue(number) => number.to_string(),
            FieldValue::Integer64Value(number) => number.to_string(),
            FieldValue::RealValue(number) => number.to_string(),
            FieldValue::DateValue(date) => date.to_string(),
            FieldValue::DateTimeValue(time) => time.date_naive().to_string(),
            _ => return None,
        };
        (!text.is_empty()).then_some((name, text))
    };
    feature.fields().filter_map(text).collect()
}

fn shape(feature: &Feature) -> Result<Geometry, String> {
    let shape = feature.geometry().filter(|shape| !shape.is_empty());
    let mut shape = shape.ok_or("it has no geometry")?.clone();
    shape.flatten_to_2d();
    shape.to_geo().map_err(|_| format!("it is a {}, not a polygon", shape.geometry_name()))
}

fn in_degrees(polygon: &Polygon, projection: &Projection) -> Result<Polygon, String> {
    polygon.try_map_coords(|point| {
        let degrees = projection.to_degrees(point)?;
        if FARMED_LATITUDES.contains(&degrees.y) {
            Ok(degrees)
        } else if degrees == point {
            Err(crs::swapped(point))
        } else {
            Err(format!("it lies at latitude {:.1}: is the CRS right?", degrees.y))
        }
    })
}
