//! Polygons: repaired, clipped and projected.

use std::rc::Rc;

use gdal::cpl::CslStringList;
use gdal::vector::ToGdal;
use geo::{Coord, Geometry, MapCoords, MultiPolygon};
use soilflow_geodata::toolkit::Projection;
pub(crate) use soilflow_geodata::toolkit::polygons;

use crate::error::Result;

pub(crate) fn projection(epsg: u32) -> Result<Rc<Projection>> {
    Ok(Projection::named(&format!("EPSG:{epsg}"))?)
}

/// A place in degrees, in a CRS.
pub(crate) fn to_map(degrees: Coord, projection: &Projection) -> Result<Coord> {
    let beyond =
        || format!("longitude {}, latitude {} is too far from the field", degrees.x, degrees.y);
    Ok(projection.to_map(degrees).ok_or_else(beyond)?)
}

/// An area in degrees, in a CRS.
pub(crate) fn projected(area: &MultiPolygon, projection: &Projection) -> Result<MultiPolygon> {
    area.try_map_coords(|degrees| to_map(degrees, projection))
}

/// A geometry whose polygons are valid. Digitised maps often have rings that cross themselves.
pub(crate) fn repaired(geometry: Geometry) -> Result<Geometry> {
    if !matches!(
        geometry,
        Geometry::Polygon(_) | Geometry::MultiPolygon(_) | Geometry::GeometryCollection(_)
    ) {
        return Ok(geometry);
    }
    let shape = geometry.to_gdal()?;
    if shape.is_valid() {
        return Ok(geometry);
    }
    let parts = polygons(shape.make_valid(&CslStringList::new())?.to_geo()?);
    if parts.is_empty() {
        Err("its polygon encloses no area".into())
    } else {
        Ok(MultiPolygon(parts).into())
    }
}

/// The part of a valid area that is in another.
pub(crate) fn clipped(
    area: &MultiPolygon,
    within: &gdal::vector::Geometry,
) -> Result<MultiPolygon> {
    let common = area
        .to_gdal()?
        .intersection(within)
        .ok_or("a polygon is invalid, and cannot be clipped")?;
    Ok(MultiPolygon(if common.is_empty() { Vec::new() } else { polygons(common.to_geo()?) }))
}
