//! Points of ECa, elevation or yield. They are decoded once, and kept as four numbers each.

use std::io::BufRead;

use geo::{Centroid, Coord, CoordsIter, Geometry, Intersects};
use soilflow_formats::{Context, survey_values};
use soilflow_geodata::toolkit::extent_in_degrees;
use soilflow_records::{Kind, Lattice, Surface, counted};

use crate::error::Result;
use crate::inspect::{Rows, bounds};
use crate::rows::{Shape, decode};
use crate::shapes::projection;
use crate::source::StagedFiles;

/// Longitude, latitude and two values, with NaN for none.
type Point = [f64; 4];

/// The points of a layer, and the names of their values.
pub(crate) fn read(
    kind: Kind,
    source: &StagedFiles,
    context: &Context,
) -> Result<(Rows, Vec<String>)> {
    let (names, read) =
        decode(kind, source, context, |rows| survey_values(kind, rows, Shape::place, context))?;
    let mut points: Vec<Point> = Vec::new();
    for (Shape(shape), values) in read.rows {
        let [first, second] = values.map(|value| value.unwrap_or(f64::NAN));
        let point = |Coord { x, y }| [x, y, first, second];
        match shape {
            // Yield monitors draw each reading as its piece of the swath.
            Geometry::Polygon(_) | Geometry::MultiPolygon(_) => {
                points.extend(shape.centroid().map(|centre| point(centre.0)))
            }
            _ => points.extend(shape.coords_iter().map(point)),
        }
    }
    points.sort_by_key(|point| point.map(f64::to_bits));
    let rows = Rows {
        bytes: points.iter().flatten().flat_map(|number| number.to_le_bytes()).collect(),
        bounds: bounds(points.iter().map(|point| Coord { x: point[0], y: point[1] }))?,
        content: format!("{}; {}; {}", counted(points.len(), "point"), read.columns, read.unusable),
        unusable: read.unusable,
    };
    Ok((rows, names.iter().map(|name| name.to_string()).collect()))
}

/// The surfaces that have a point on a lattice.
pub(crate) fn surfaces(
    mut file: impl BufRead,
    names: &[String],
    around: &Lattice,
) -> Result<Vec<(String, Surface)>> {
    let (extent, projection) = (extent_in_degrees(around)?, projection(around.epsg)?);
    let (mut found, mut bytes) = (vec![Vec::new(); names.len()], [[0; 8]; 4]);
    while !file.fill_buf()?.is_empty() {
        file.read_exact(bytes.as_flattened_mut())?;
        let [x, y, values @ ..]: Point = bytes.map(f64::from_le_bytes);
        let near = Some(Coord { x, y }).filter(|degrees| extent.intersects(degrees));
        let place = near.and_then(|degrees| projection.to_map(degrees)).map(<[f64; 2]>::from);
        let Some(place) = place.filter(|place| around.cell_at(*place).is_some()) else { continue };
        for (points, value) in found.iter_mut().zip(values).filter(|(_, value)| value.is_finite()) {
            points.push((place, value));
        }
    }
    let found = names.iter().zip(found).filter(|(_, points)| !points.is_empty());
    Ok(found.map(|(name, points)| (name.clone(), Surface::Points(points))).collect())
}
