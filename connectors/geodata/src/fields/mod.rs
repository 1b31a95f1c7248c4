//! The farm's field boundaries.

mod features;
mod naming;
mod outline;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use geo::MultiPolygon;
use soilflow_records::Field;

use crate::names::{extension, file_name};
use features::Outline;
pub(crate) use naming::is_name;
pub use outline::polygons;

/// The endings of the files that hold boundaries as they are.
const PLAIN: [&str; 4] = ["geojson", "shp", "gpkg", "kml"];
/// These count only where no plain file holds fields, since people unpack or convert them in place.
const PACKED: [&str; 3] = ["kmz", "zip", "json"];

/// Why a file of boundaries cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FieldsError(String);

/// What a file of boundaries holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Boundaries {
    /// The file's name. Empty if the farm has no boundaries.
    pub file: String,
    /// The usable fields, in the file's order.
    pub fields: Vec<Field>,
    /// The others.
    pub unusable: Vec<UnusableField>,
}

/// A field that was left out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("field {field_id:?}: {cause}")]
pub struct UnusableField {
    /// Its name.
    pub field_id: String,
    /// What is wrong with it, and where.
    pub cause: String,
}

/// The files in a farm's folder that are called `fields`, in any letter case and with any ending.
pub fn boundary_files(farm: &Path) -> Vec<PathBuf> {
    let is_named = |path: &PathBuf| {
        path.is_file() && path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("fields"))
    };
    let entries = std::fs::read_dir(farm).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(is_named).collect();
    files.sort();
    files
}

/// Reads the one of [`boundary_files`] that holds fields. An empty one beside it does not count.
pub fn farm_boundaries(farm: &Path) -> Result<Boundaries, FieldsError> {
    let files = boundary_files(farm);
    for endings in [&PLAIN[..], &PACKED[..]] {
        let mut found: Option<Boundaries> = None;
        for path in files.iter().filter(|path| endings.contains(&&*extension(path))) {
            if is_blank(path) {
                continue;
            }
            let read = boundaries(path)
                .map_err(|error| FieldsError(format!("{}: {error}", file_name(path))))?;
            match &found {
                _ if read.fields.is_empty() && read.unusable.is_empty() => {}
                Some(other) => {
                    let both = format!("{} and {}", other.file, read.file);
                    return Err(FieldsError(format!("both {both} hold fields; keep one")));
                }
                None => found = Some(read),
            }
        }
        if let Some(found) = found {
            return Ok(found);
        }
    }
    Ok(Boundaries::default())
}

/// Whether a file was saved with nothing in it.
fn is_blank(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() < 4096)
        && std::fs::read(path).is_ok_and(|bytes| bytes.trim_ascii().is_empty())
}

/// Reads a GeoJSON, Shapefile, GeoPackage, KML or KMZ file, or a zip archive of Shapefiles.
///
/// Features that share a name make one field. Pins and lines are passed over.
pub fn boundaries(path: &Path) -> Result<Boundaries, FieldsError> {
    let outlines = features::read(path).map_err(FieldsError)?;
    let mut parts: BTreeMap<String, Vec<&Outline>> = BTreeMap::new();
    for (name, outline) in naming::names(&outlines).into_iter().zip(&outlines) {
        parts.entry(name).or_default().push(outline);
    }
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort_by_key(|(_, parts)| parts[0].number);

    let mut read = Boundaries { file: file_name(path), ..Boundaries::default() };
    for (field_id, parts) in parts {
        match field(&field_id, &parts) {
            Ok(field) => read.fields.push(field),
            Err(cause) => read.unusable.push(UnusableField { field_id, cause }),
        }
    }
    Ok(read)
}

/// As [`boundaries`], for a file in which every field must be usable.
pub fn fields(path: &Path) -> Result<Vec<Field>, FieldsError> {
    let Boundaries { fields, unusable, .. } = boundaries(path)?;
    unusable.first().map_or(Ok(fields), |field| Err(FieldsError(field.to_string())))
}

/// Reads each feature's polygons, with the value of one of its attributes.
pub fn labelled_areas(
    path: &Path,
    label: &str,
) -> Result<Vec<(String, MultiPolygon)>, FieldsError> {
    let area = |feature: &Outline| -> Result<(String, MultiPolygon), String> {
        let number = feature.number;
        let value = feature
            .attribute(&[label])
            .ok_or_else(|| format!("feature {number} has no {label}"))?;
        let area = joined(&[feature]).map_err(|cause| format!("feature {number}: {cause}"))?;
        Ok((value.to_owned(), area))
    };
    features::read(path).and_then(|all| all.iter().map(area).collect()).map_err(FieldsError)
}

fn field(field_id: &str, parts: &[&Outline]) -> Result<Field, String> {
    let shared = |key: &str| {
        let mut values = parts.iter().filter_map(|part| part.attribute(&[key]));
        let first = values.next();
        match first.zip(values.find(|value| Some(*value) != first)) {
            Some((one, other)) => Err(format!("its parts differ in {key}: {one:?} and {other:?}")),
            None => Ok(first.map(String::from)),
        }
    };
    let mut values: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for (name, value) in parts.iter().flat_map(|part| &part.attributes) {
        values.entry(Field::attribute_key(name)).or_default().insert(value);
    }
    let attributes = values.into_iter().map(|(key, all)| (key, Vec::from_iter(all).join(" | ")));
    Ok(Field {
        crop: shared("crop")?,
        land_use: shared("land_use")?,
        texture: shared("texture")?,
        attributes: Arc::new(attributes.collect()),
        ..Field::new(field_id, joined(parts)?)
    })
}

fn joined(parts: &[&Outline]) -> Result<MultiPolygon, String> {
    let mut boundary = MultiPolygon::new(Vec::new());
    for part in parts {
        for polygon in part.polygons.clone()? {
            outline::join(&mut boundary, polygon)?;
        }
    }
    if boundary.0.is_empty() { Err("its outline encloses no area".into()) } else { Ok(boundary) }
}
