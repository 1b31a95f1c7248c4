//! Zone maps, rate sheets and prescriptions.

mod destination;
mod features;
mod isoxml;
mod prescription;
mod rate_grid;
mod rate_sheet;
mod rate_unit;
mod zone_raster;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use geo::MultiPolygon;
use soilflow_records::Lattice;
use soilflow_tables::ZoneRow;

use crate::bundle::ending;
use crate::error::{Result, refuse};
pub use destination::zipped;
pub use prescription::{Prescription, ZoneRate};
pub use rate_unit::RateUnit;

/// One field with its current zones.
#[derive(Clone, Debug)]
pub struct ZonedField {
    /// Its grid.
    pub lattice: Lattice,
    /// The zone of each cell of the lattice. 0 is outside, and see [`ZonedField::UNZONED`].
    pub labels: Vec<u8>,
    /// Of the whole field, in WGS 84.
    pub boundary: MultiPolygon,
    /// Each zone with its outline in WGS 84. Land without a zone comes last, as zone 0.
    pub zones: Vec<(ZoneRow, MultiPolygon)>,
    /// What the recommendations give its zones.
    pub rates: Vec<ZoneRate>,
    /// Whom the work on it is for.
    pub client: String,
    /// The name of its farm.
    pub farm: String,
}

impl ZonedField {
    /// The label of a cell that is in the field and has no zone.
    pub const UNZONED: u8 = u8::MAX;

    /// The row of the land without a zone, if there is any.
    pub fn unzoned(&self) -> Option<&ZoneRow> {
        self.zones.iter().map(|(row, _)| row).find(|row| row.zone == 0)
    }

    /// Where the zone of a label is among [`ZonedField::zones`].
    fn index_of(&self, label: u8) -> Result<usize> {
        let zone = if label == ZonedField::UNZONED { 0 } else { i64::from(label) };
        let index = self.zones.iter().position(|(row, _)| row.zone == zone);
        Ok(index.ok_or("the field's zones do not cover its boundary")?)
    }

    /// Its first zone, which has the field's name and zoning.
    fn first(&self) -> &ZoneRow {
        &self.zones[0].0
    }
}

/// A name as part of a file's, which is none of those that are `taken`.
fn file_part(name: &str, taken: &mut BTreeSet<String>) -> String {
    let mut part = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
    while !taken.insert(part.to_lowercase()) {
        part.push('_');
    }
    part
}

fn check(fields: &[ZonedField]) -> Result<()> {
    if fields.is_empty() || fields.iter().any(|field| field.zones.is_empty()) {
        refuse!("there are no zones to export");
    }
    match fields.iter().find(|field| field.labels.len() != field.lattice.cells()) {
        Some(field) => {
            refuse!("the labels of field {:?} do not fit its grid", field.first().field_id)
        }
        None => Ok(()),
    }
}

/// Writes the zones in the format that the name ends in, and gives the files written.
///
/// The formats are `.geojson`, `.gpkg`, `.shp`, `.tif`, and `.csv` for a rate sheet.
pub fn export_zones(fields: &[ZonedField], out: &Path) -> Result<Vec<PathBuf>> {
    check(fields)?;
    match ending(out).as_str() {
        "geojson" | "json" | "gpkg" | "shp" => features::write_zones(fields, out),
        "tif" | "tiff" => zone_raster::write(fields, out),
        "csv" => rate_sheet::write(fields, out),
        _ => refuse!(
            "{} must end in .geojson, .gpkg, .shp, .tif, or .csv for a rate sheet",
            out.display()
        ),
    }
}

/// Writes prescriptions, and gives the files written.
///
/// `out` is a `.shp` file, or for ISOXML a `.zip` file or a folder.
pub fn export_prescription(prescriptions: &[Prescription], out: &Path) -> Result<Vec<PathBuf>> {
    let write = match ending(out).as_str() {
        _ if out.is_dir() => isoxml::write_folder,
        "" => isoxml::write_folder,
        "zip" => isoxml::write_zip,
        "shp" => features::write_prescription,
        _ => refuse!(
            "{} must end in .shp, or for ISOXML in .zip or the folder TASKDATA",
            out.display()
        ),
    };
    write(prescriptions, out)
}
