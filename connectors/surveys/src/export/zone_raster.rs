//! Zones as a GeoTIFF of their numbers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gdal::Metadata;
use soilflow_records::Lattice;

use super::destination::{remove, suffixed};
use super::{ZonedField, file_part};
use crate::error::Result;
use crate::maps;

/// 30 km by 30 km at 3 m, in 100 MB.
const MOST_CELLS: f64 = 100e6;

/// One file if the fields' grids continue each other, else one for each field.
pub(super) fn write(fields: &[ZonedField], out: &Path) -> Result<Vec<PathBuf>> {
    if let Some(lattice) = shared_lattice(fields) {
        let mut labels = vec![0; lattice.cells()];
        for field in fields {
            for (cell, label) in field.labels.iter().enumerate().filter(|(_, label)| **label > 0) {
                if let Some(cell) = lattice.cell_at(field.lattice.centre(cell)) {
                    labels[cell] = *label;
                }
            }
        }
        return Ok(vec![write_one(&lattice, labels, out.to_owned())?]);
    }
    let mut taken = BTreeSet::new();
    let write_field = |field: &ZonedField| {
        let name = file_part(&field.first().field_id, &mut taken);
        write_one(
            &field.lattice,
            field.labels.clone(),
            suffixed(&out.with_extension(""), &format!("-{name}.tif")),
        )
    };
    fields.iter().map(write_field).collect()
}

fn shared_lattice(fields: &[ZonedField]) -> Option<Lattice> {
    let (lattices, first) = (|| fields.iter().map(|field| field.lattice), fields.first()?.lattice);
    let Lattice { epsg, cell_m, .. } = first;
    let west = lattices().map(|lattice| lattice.west).fold(first.west, f64::min);
    let north = lattices().map(|lattice| lattice.north).fold(first.north, f64::max);
    let (mut columns, mut rows) = (0.0_f64, 0.0_f64);
    for lattice in lattices() {
        let (left, top) = ((lattice.west - west) / cell_m, (north - lattice.north) / cell_m);
        let is_aligned = [left, top].iter().all(|cells| (cells - cells.round()).abs() < 1e-3);
        if (lattice.epsg, lattice.cell_m) != (epsg, cell_m) || !is_aligned {
            return None;
        }
        columns = columns.max(left.round() + lattice.columns as f64);
        rows = rows.max(top.round() + lattice.rows as f64);
    }
    (columns * rows <= MOST_CELLS).then_some(Lattice {
        epsg,
        west,
        north,
        cell_m,
        columns: columns as usize,
        rows: rows as usize,
    })
}

fn write_one(lattice: &Lattice, labels: Vec<u8>, out: PathBuf) -> Result<PathBuf> {
    // A GIS would show the earlier map's overviews and statistics.
    [".aux.xml", ".ovr", ".msk"].iter().try_for_each(|suffix| remove(&suffixed(&out, suffix)))?;
    maps::write(&out, lattice, [labels].into_iter(), |_, band| {
        band.set_description("zone")?;
        band.set_no_data_value(Some(0.0))
    })?;
    Ok(out)
}
