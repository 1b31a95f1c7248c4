//! A prescription on the grid in degrees that an ISOXML task has.

use geo::{BoundingRect, Coord, Distance, Haversine, MapCoords, MultiPolygon};
use soilflow_geodata::toolkit::cells_inside;

use super::Prescription;
use crate::error::Result;
use crate::outlines::spread;
use crate::shapes::{projection, to_map};

/// Positions have nine decimals.
const PER_DEGREE: f64 = 1e9;

/// Rates on a grid in degrees. Rows run from south to north, and each from west to east.
pub(super) struct RateGrid {
    pub south_west: Coord,
    pub cell: Coord,
    pub columns: usize,
    pub rows: usize,
    /// For each cell, a little-endian 32-bit setpoint of each product. They are 0 outside the field.
    pub bytes: Vec<u8>,
    /// Each product's mean setpoint in the field.
    pub means: Vec<i32>,
}

impl RateGrid {
    pub fn of(Prescription { field, applications }: &Prescription) -> Result<RateGrid> {
        let extent = field.boundary.bounding_rect().ok_or("the field has no boundary")?;
        let rounded = |point: Coord| {
            Coord { x: (point.x * PER_DEGREE).floor(), y: (point.y * PER_DEGREE).floor() }
                / PER_DEGREE
        };
        let degrees_per_cell = |step: Coord| {
            let middle = extent.center();
            1e-3 * field.lattice.cell_m
                / Haversine.distance(middle.into(), (middle + step * 1e-3).into())
        };
        let cell = rounded(Coord {
            x: degrees_per_cell((1.0, 0.0).into()),
            y: degrees_per_cell((0.0, 1.0).into()),
        });
        let south_west = rounded(extent.min());
        let in_cells = |point: Coord| Coord {
            x: (point.x - south_west.x) / cell.x,
            y: (point.y - south_west.y) / cell.y,
        };
        let (columns, rows) =
            (in_cells(extent.max()).x.ceil() as usize, in_cells(extent.max()).y.ceil() as usize);

        let inside = |area: &MultiPolygon| cells_inside(&area.map_coords(in_cells), columns, rows);
        let in_zones = Vec::from_iter(field.zones.iter().map(|(_, outline)| inside(outline)));
        let numbers =
            (1..).zip(&field.labels).map(|(at, label)| if *label > 0 { at } else { 0_u32 });
        let (lattice, nearest) = spread(&field.lattice, &Vec::from_iter(numbers), usize::MAX)?;
        let projection = projection(lattice.epsg)?;

        let mut bytes = Vec::with_capacity(4 * columns * rows * applications.len());
        let (mut sums, mut count) = (vec![0.0; applications.len()], 0.0);
        for (index, is_inside) in inside(&field.boundary).into_iter().enumerate() {
            if !is_inside {
                bytes.resize(bytes.len() + 4 * applications.len(), 0);
                continue;
            }
            let (column, row) = ((index % columns) as f64 + 0.5, (index / columns) as f64 + 0.5);
            let centre = south_west + Coord { x: column * cell.x, y: row * cell.y };
            let own = lattice.cell_at(to_map(centre, &projection)?.into());
            let own = own.and_then(|at| nearest[at].checked_sub(1));
            let own = own.ok_or("the field's zones do not cover its boundary")? as usize;
            // Rounding may leave a hair's width between two outlines.
            let zone = in_zones.iter().position(|cells| cells[index]);
            let zone = zone.map_or_else(|| field.index_of(field.labels[own]), Ok)?;
            for (application, sum) in applications.iter().zip(&mut sums) {
                let setpoint = application.unit.setpoint(application.rate(zone, own))?;
                bytes.extend(setpoint.to_le_bytes());
                *sum += f64::from(setpoint);
            }
            count += 1.0;
        }
        let means = sums.iter().map(|sum| (sum / count).round() as i32).collect();
        Ok(RateGrid { south_west, cell, columns, rows, bytes, means })
    }
}
