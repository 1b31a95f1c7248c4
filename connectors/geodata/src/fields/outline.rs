//! Making one valid boundary of a field's polygons.

use std::collections::BTreeSet;

use gdal::cpl::CslStringList;
use gdal::vector::ToGdal;
use geo::{Area, Coord, CoordsIter, Geometry, HasDimensions, Intersects, MultiPolygon, Polygon};

use crate::setup::cause;

/// The share of a field that may lie in loops of its outline. A slip of the mouse or an overlap of
/// the tractor's track is far less. Corners in the wrong order are more, and hide part of the field.
const MOST_IN_LOOPS: f64 = 0.1;

/// The polygons of a geometry, without its points and lines.
pub fn polygons(geometry: Geometry) -> Vec<Polygon> {
    match geometry {
        Geometry::Polygon(polygon) if !polygon.is_empty() => vec![polygon],
        Geometry::MultiPolygon(parts) => {
            parts.into_iter().flat_map(|part| polygons(part.into())).collect()
        }
        Geometry::GeometryCollection(parts) => parts.into_iter().flat_map(polygons).collect(),
        _ => Vec::new(),
    }
}

/// Adds a polygon to a boundary, dissolving it into the parts that it touches.
pub(super) fn join(boundary: &mut MultiPolygon, polygon: Polygon) -> Result<(), String> {
    for part in repaired(polygon)? {
        if boundary.intersects(&part) {
            let both = boundary.to_gdal().ok().zip(part.to_gdal().ok());
            let whole = both.and_then(|(whole, part)| whole.union(&part)?.to_geo().ok());
            boundary.0 = polygons(whole.ok_or("its parts cannot be joined")?);
        } else {
            boundary.0.push(part);
        }
    }
    Ok(())
}

/// The valid polygons that a polygon stands for. There are none if it encloses no area.
fn repaired(polygon: Polygon) -> Result<Vec<Polygon>, String> {
    let (shell, mut holes) = polygon.into_inner();
    if shell.0.len() < 4 {
        return Ok(Vec::new());
    }
    holes.retain(|hole| hole.0.len() >= 4);
    let ring = Polygon::new(shell.clone(), Vec::new());
    let filled = MultiPolygon(valid(&ring)?);
    // In the ring's own area, a loop counts against the rest, or twice.
    let in_loops = (filled.unsigned_area() - ring.unsigned_area()).abs() / 2.0;
    if in_loops > MOST_IN_LOOPS * filled.unsigned_area()
        && let Some(Coord { x, y }) = crossing(&ring, &filled)
    {
        return Err(format!(
            "its outline crosses itself at lon {x:.6}, lat {y:.6}, so that it is unclear which \
             land is meant; put its corners in order"
        ));
    }
    if holes.is_empty() { Ok(filled.0) } else { valid(&Polygon::new(shell, holes)) }
}

fn valid(polygon: &Polygon) -> Result<Vec<Polygon>, String> {
    let repair = || -> gdal::errors::Result<Vec<Polygon>> {
        let shape = polygon.to_gdal()?;
        if shape.is_valid() {
            return Ok(vec![polygon.clone()]);
        }
        // The default method would cut out land that the outline goes round twice.
        let mut options = CslStringList::new();
        options.set_name_value("METHOD", "STRUCTURE")?;
        let shape = shape.make_valid(&options)?;
        Ok(if shape.is_empty() { Vec::new() } else { polygons(shape.to_geo()?) })
    };
    repair().map_err(|error| format!("its outline cannot be repaired: {}", cause(&error)))
}

/// A corner that the repair added, or else one that the ring passes twice.
fn crossing(ring: &Polygon, repaired: &MultiPolygon) -> Option<Coord> {
    let key = |corner: &Coord| (corner.x.to_bits(), corner.y.to_bits());
    let drawn: BTreeSet<_> = ring.coords_iter().map(|corner| key(&corner)).collect();
    repaired.coords_iter().find(|corner| !drawn.contains(&key(corner))).or_else(|| {
        let mut passed = BTreeSet::new();
        ring.coords_iter().find(|corner| !passed.insert(key(corner)))
    })
}
