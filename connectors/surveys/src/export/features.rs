//! Zones as polygons with attributes, in WGS 84.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gdal::DriverManager;
use gdal::spatial_ref::AxisMappingStrategy;
use gdal::vector::{
    Feature, FieldDefn, LayerAccess, LayerOptions, OGRFieldType, OGRwkbGeometryType, ToGdal,
};
use geo::{GeodesicArea, MultiPolygon};
use soilflow_geodata::toolkit::parse_crs;
use soilflow_records::{Real, real};
use soilflow_tables::ZoneRow;

use super::destination::{Draft, failed, remove, suffixed};
use super::prescription::Application;
use super::{Prescription, ZonedField, file_part};
use crate::bundle::ending;
use crate::error::{Result, refuse};
use crate::outlines;

/// With `.shp` last: until it is there, no program opens the others.
const SHAPEFILE_PARTS: [&str; 5] = ["shx", "dbf", "prj", "cpg", "shp"];
/// What other programs add, and would go on trusting: spatial indexes and a second CRS.
const DERIVED_PARTS: [&str; 4] = ["qix", "sbn", "sbx", "qpj"];

enum Value<'a> {
    Text(Option<&'a str>),
    Whole(i64),
    Number(Option<f64>),
}

/// A polygon and its attributes. Every row of a file has the same names.
type Row<'a> = (MultiPolygon, Vec<(&'static str, Value<'a>)>);

/// A Shapefile's names have at most ten letters.
fn short(name: &str) -> &str {
    match name {
        "eca_shallow" => "eca_shal",
        "relative_yield" => "rel_yield",
        "soil_estimates" => "soil_est",
        other => other,
    }
}

fn identity(zone: &ZoneRow, area_ha: Real) -> Vec<(&'static str, Value<'_>)> {
    vec![
        ("field_id", Value::Text(Some(&zone.field_id))),
        ("zone", Value::Whole(zone.zone)),
        ("zoning_id", Value::Text(Some(&zone.zoning_id))),
        ("area_ha", Value::Number(Some(area_ha.0))),
    ]
}

/// A zone's means, under the names of their columns in `zones`.
pub(super) fn means(zone: &ZoneRow) -> [(&'static str, Option<Real>); 9] {
    [
        ("eca_shallow", zone.eca_shallow),
        ("eca_deep", zone.eca_deep),
        ("elevation", zone.elevation),
        ("slope", zone.slope),
        ("ndvi", zone.ndvi),
        ("sand", zone.sand),
        ("silt", zone.silt),
        ("clay", zone.clay),
        ("relative_yield", zone.relative_yield),
    ]
}

pub(super) fn write_zones(fields: &[ZonedField], out: &Path) -> Result<Vec<PathBuf>> {
    let rows = fields.iter().flat_map(|field| &field.zones).map(|(zone, outline)| {
        let mut attributes = identity(zone, zone.area_ha);
        attributes
            .extend(means(zone).map(|(name, mean)| (name, Value::Number(mean.map(|mean| mean.0)))));
        attributes.extend([
            ("soil_estimates", Value::Text(zone.soil_estimates.as_deref())),
            ("nodes", Value::Text(zone.nodes.as_deref())),
            ("layers", Value::Text(Some(&zone.layers))),
            ("note", Value::Text(zone.note.as_deref())),
            ("name", Value::Text(zone.name.as_deref())),
        ]);
        (outline.clone(), attributes)
    });
    write(&rows.collect::<Vec<_>>(), out)
}

/// A terminal reads one column of rates, in one unit that its driver sets. So each product has a file.
pub(super) fn write_prescription(
    prescriptions: &[Prescription],
    out: &Path,
) -> Result<Vec<PathBuf>> {
    let mut by_label = BTreeMap::<_, Vec<_>>::new();
    for Prescription { field, applications } in prescriptions {
        applications
            .iter()
            .for_each(|it| by_label.entry(it.label()).or_default().push((*field, it)));
    }
    let mut files = Vec::new();
    for (label, own) in by_label {
        let differs = |pair: &&[(_, &Application)]| {
            (pair[0].1.unit, &pair[0].1.product) != (pair[1].1.unit, &pair[1].1.product)
        };
        if let Some([one, other]) = own.windows(2).find(differs) {
            let [one, other] = [one, other].map(|(field, _)| &field.first().field_id);
            refuse!(
                "the fields {one:?} and {other:?} differ in unit or product, and a Shapefile has one column of \
                 rates; use a sheet for each, or ISOXML"
            );
        }
        let rows = own.iter().map(|(field, application)| rate_rows(field, application));
        files
            .push((label, Vec::from_iter(rows.collect::<Result<Vec<_>>>()?.into_iter().flatten())));
    }
    let (mut taken, mut written) = (BTreeSet::new(), Vec::new());
    for (label, rows) in &files {
        let suffix = format!("-{}.shp", file_part(label, &mut taken));
        let own = suffixed(&out.with_extension(""), &suffix);
        written.extend(write(rows, if files.len() == 1 { out } else { &own })?);
    }
    Ok(written)
}

/// One for each zone, or with rates by cell for each rate in each zone.
fn rate_rows<'a>(field: &'a ZonedField, application: &'a Application) -> Result<Vec<Row<'a>>> {
    let row = |zone: usize, rate: f64, outline: MultiPolygon| {
        let area_ha = real(outline.geodesic_area_signed().abs().round() / 1e4);
        let mut attributes = identity(&field.zones[zone].0, area_ha);
        attributes.extend([
            ("rate", Value::Number(Some(rate))),
            ("unit", Value::Text(Some(application.unit.name))),
            ("product", Value::Text(application.product.as_deref())),
            ("client", Value::Text(Some(&field.client))),
            ("farm", Value::Text(Some(&field.farm))),
        ]);
        (outline, attributes)
    };
    if application.cells.is_empty() {
        let zones = field.zones.iter().zip(&application.rates).enumerate();
        return Ok(zones.map(|(zone, ((_, area), rate))| row(zone, *rate, area.clone())).collect());
    }
    let (mut numbers, mut labels) = (BTreeMap::new(), vec![0_u32; field.labels.len()]);
    for (cell, label) in field.labels.iter().enumerate().filter(|(_, label)| **label > 0) {
        let (zone, next) = (field.index_of(*label)?, numbers.len() as u32 + 1);
        labels[cell] = *numbers.entry((zone, real(application.rate(zone, cell)))).or_insert(next);
    }
    let areas = outlines(&field.lattice, &labels, &field.boundary)?;
    let of_rate = |((zone, rate), number): ((usize, Real), u32)| {
        row(zone, rate.0, areas[number as usize - 1].clone())
    };
    Ok(numbers.into_iter().map(of_rate).collect())
}

fn write(rows: &[Row], out: &Path) -> Result<Vec<PathBuf>> {
    let (driver, name, options): (_, _, &[&str]) = match ending(out).as_str() {
        "shp" => ("ESRI Shapefile", "zones.shp", &["ENCODING=UTF-8"]),
        "gpkg" => ("GPKG", "zones.gpkg", &[]),
        // Rounded coordinates could make a thin part of a zone cross itself.
        _ => ("GeoJSON", "zones.geojson", &["SIGNIFICANT_FIGURES=17"]),
    };
    if driver == "GPKG" && ["-wal", "-journal"].iter().any(|log| suffixed(out, log).exists()) {
        refuse!(
            "{} is open in another program; close it there, or choose another name",
            out.display()
        );
    }
    let draft = Draft::beside(out)?;
    create(rows, &draft.path(name), driver, options).map_err(|error| failed(out, error))?;
    if driver != "ESRI Shapefile" {
        return Ok(vec![draft.publish(name, out)?]);
    }
    for part in SHAPEFILE_PARTS.iter().rev().chain(&DERIVED_PARTS) {
        remove(&out.with_extension(part))?;
        remove(&out.with_extension(part.to_uppercase()))?;
    }
    let is_upper = out.extension().is_some_and(|ending| ending == "SHP");
    let publish = |part: &&str| {
        let ending = if is_upper { part.to_uppercase() } else { part.to_string() };
        draft.publish(&format!("zones.{part}"), &out.with_extension(ending))
    };
    let mut written = SHAPEFILE_PARTS.iter().map(publish).collect::<Result<Vec<_>>>()?;
    written.rotate_right(1);
    Ok(written)
}

fn create(rows: &[Row], path: &Path, driver: &str, options: &[&str]) -> Result<()> {
    let mut degrees = parse_crs("EPSG:4326")?;
    degrees.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    let is_shapefile = driver == "ESRI Shapefile";
    let mut dataset = DriverManager::get_driver_by_name(driver)?.create_vector_only(path)?;
    let layer = dataset.create_layer(LayerOptions {
        name: "zones",
        srs: Some(&degrees),
        ty: OGRwkbGeometryType::wkbMultiPolygon,
        options: Some(options),
    })?;
    for (name, value) in rows.iter().take(1).flat_map(|(_, attributes)| attributes) {
        let kind = match value {
            Value::Text(_) => OGRFieldType::OFTString,
            Value::Whole(_) => OGRFieldType::OFTInteger,
            Value::Number(_) => OGRFieldType::OFTReal,
        };
        let field = FieldDefn::new(if is_shapefile { short(name) } else { name }, kind)?;
        if is_shapefile && kind == OGRFieldType::OFTReal {
            // GDAL's 24 digits are more than dBASE allows.
            field.set_width(18);
            field.set_precision(6);
        }
        field.add_to_layer(&layer)?;
    }
    for (outline, attributes) in rows {
        let mut feature = Feature::new(layer.defn())?;
        feature.set_geometry(outline.to_gdal()?)?;
        for (index, (_, value)) in attributes.iter().enumerate() {
            match value {
                Value::Text(Some(text)) => feature.set_field_string(index, text),
                Value::Whole(number) => feature.set_field_integer64(index, *number),
                Value::Number(Some(number)) => feature.set_field_double(index, *number),
                Value::Text(None) | Value::Number(None) => feature.set_field_null(index),
            }?;
        }
        feature.create(&layer)?;
    }
    dataset.flush_cache()?;
    Ok(dataset.close()?)
}
