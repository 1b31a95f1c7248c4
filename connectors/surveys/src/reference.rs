//! Files of classes: those that zones are judged against, and zones that users drew.

use std::collections::BTreeMap;
use std::path::Path;

use geo::MultiPolygon;
use soilflow_geodata::Bundle;
use soilflow_records::{Kind, SoilUnit, UnusableRows};
use soilflow_settings::Mapping;

use crate::bundle::companions;
use crate::error::{Result, refuse};
use crate::inspect::context;
use crate::rows::check_farmed;
use crate::shapes::{projected, projection};
use crate::soil_map::{Classes, unit};
use crate::source::StagedFiles;

/// Known classes, in a metric CRS.
#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    /// Eastings and northings, each with its class.
    Points(Vec<([f64; 2], String)>),
    /// Areas, each with its class.
    Polygons(Vec<SoilUnit>),
}

fn classes(
    path: &Path,
    column: Option<&str>,
    mapping: Option<&Mapping>,
) -> Result<(Classes, UnusableRows)> {
    let mut chosen = mapping.cloned();
    if let Some(column) = column {
        chosen.get_or_insert_default().columns.insert("symbol".into(), column.into());
    }
    let (name, scratch) = (path.to_string_lossy(), tempfile::tempdir()?);
    let context = context(&name, chosen.as_ref());
    let bundle = Bundle { main: path.into(), files: companions(path) };
    let source = StagedFiles::stage(Kind::SoilMaps, &bundle, scratch.path(), &context)?;
    if source.is_raster() {
        refuse!("it is a raster, and points or polygons are needed");
    }
    let (classes, _, unusable) = Classes::of(&source, column.is_some(), &context)?;
    check_farmed(classes.bounds()?)?;
    Ok((classes, unusable))
}

/// The polygons of a vector file in WGS 84, each with its text in a column.
pub fn zone_polygons(
    path: &Path,
    column: &str,
    mapping: Option<&Mapping>,
) -> Result<Vec<(String, MultiPolygon)>> {
    let (classes, unusable) = classes(path, Some(column), mapping)?;
    if unusable.count() > 0 {
        refuse!("it has {unusable}");
    }
    if classes.areas.is_empty() {
        refuse!("it has points, and zones are polygons");
    }
    Ok(classes.areas.into_iter().map(|(class, area)| (class.symbol, area)).collect())
}

/// Reads a table or vector file of classes. `column` holds them; the default is as for a soil map.
pub fn reference(
    path: &Path,
    column: Option<&str>,
    mapping: Option<&Mapping>,
    epsg: u32,
) -> Result<Reference> {
    let (classes, _) = classes(path, column, mapping)?;
    // What the projection cannot reach is far from the field.
    let projection = projection(epsg)?;
    Ok(if classes.areas.is_empty() {
        let points = classes
            .points
            .into_iter()
            .filter_map(|(class, at)| Some((projection.to_map(at)?.into(), class.symbol)));
        Reference::Points(points.collect())
    } else {
        let areas = classes
            .areas
            .into_iter()
            .filter_map(|(class, area)| Some((class, projected(&area, &projection).ok()?)));
        Reference::Polygons(
            areas.map(|(class, area)| unit(class, area, &BTreeMap::new())).collect(),
        )
    })
}
