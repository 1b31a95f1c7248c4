//! Zones as polygons that fill their field.

use std::collections::{BTreeMap, VecDeque};

use gdal::vector::ToGdal;
use geo::orient::Direction;
use geo::{BooleanOps, ChamberlainDuquetteArea, Coord, MapCoords, MultiPolygon, Orient};
use soilflow_geodata::toolkit::cells_inside;
use soilflow_records::{Grid, Lattice};

use crate::error::{Result, refuse};
use crate::shapes::{clipped, polygons, projected, projection, repaired};
use crate::trace::{neighbours, trace};

/// Zones that were drawn by hand, or for an earlier boundary, may miss this much at their edges.
const GAP_M: f64 = 10.0;
/// Less land than this beyond them joins them too.
const LEAST_REST_M2: f64 = 200.0;

/// The outline of each zone from 1 to the greatest label, in WGS 84. A label of 0 is outside.
///
/// The outlines are valid, do not overlap, and follow the boundary itself at the field's edge.
pub fn outlines(
    lattice: &Lattice,
    labels: &[impl Into<u32> + Copy],
    boundary: &MultiPolygon,
) -> Result<Vec<MultiPolygon>> {
    let (wider, labels) = spread(lattice, labels, usize::MAX)?;
    let (projection, field) = (projection(lattice.epsg)?, boundary.to_gdal()?);
    let outline = |area: MultiPolygon| {
        let degrees = area.try_map_coords(|point| projection.to_degrees(point))?;
        Ok(clipped(&degrees, &field)?.orient(Direction::Default))
    };
    trace(&wider, &labels).into_iter().map(outline).collect()
}

/// The lattice with a rim of one cell, and for each of its cells the nearest label within so many steps.
pub(crate) fn spread(
    lattice: &Lattice,
    labels: &[impl Into<u32> + Copy],
    most_steps: usize,
) -> Result<(Lattice, Vec<u32>)> {
    if labels.len() != lattice.cells() {
        refuse!("there are {} labels for {} cells", labels.len(), lattice.cells());
    }
    let wider = lattice.refined(1, 1);
    let (mut zones, mut open) = (vec![0; wider.cells()], VecDeque::new());
    for (cell, label) in labels.iter().map(|label| (*label).into()).enumerate() {
        zones[within_rim(lattice, cell)] = label;
        open.extend((label > 0).then(|| (within_rim(lattice, cell), 0)));
    }
    while let Some((cell, steps)) = open.pop_front().filter(|(_, steps)| *steps < most_steps) {
        for next in neighbours(&wider, cell) {
            if zones[next] == 0 {
                zones[next] = zones[cell];
                open.push_back((next, steps + 1));
            }
        }
    }
    Ok((wider, zones))
}

/// A cell's number once its lattice has a rim.
fn within_rim(lattice: &Lattice, cell: usize) -> usize {
    (cell / lattice.columns + 1) * (lattice.columns + 2) + cell % lattice.columns + 1
}

/// Lays numbered areas in WGS 84 over a field. Of two that overlap, the first counts.
///
/// Gives the number of each cell inside the field, or 0, and the outline of each number from 1 on.
/// The areas are cut at the boundary, and with `fills_gaps` take the land within 10 m of them.
pub fn fit(
    areas: &[(u8, &MultiPolygon)],
    grid: &Grid,
    boundary: &MultiPolygon,
    fills_gaps: bool,
) -> Result<(Vec<u8>, Vec<MultiPolygon>)> {
    let Lattice { epsg, west, north, cell_m, columns, rows } = grid.lattice;
    let (projection, field) = (projection(epsg)?, boundary.to_gdal()?);
    let (mut labels, mut taken) = (vec![0; columns * rows], MultiPolygon(Vec::new()));
    let mut own = BTreeMap::new();
    for (number, area) in areas {
        let area = clipped(area, &field)?.difference(&taken);
        let in_cells = projected(&area, &projection)?
            .map_coords(|at| Coord { x: at.x - west, y: north - at.y } / cell_m);
        for (label, is_inside) in labels.iter_mut().zip(cells_inside(&in_cells, columns, rows)) {
            *label = if is_inside && *label == 0 { *number } else { *label };
        }
        taken = taken.union(&area);
        own.insert(*number, area);
    }
    let reaching = |steps| -> Result<Vec<u8>> {
        let (_, near) = spread(&grid.lattice, &labels, steps)?;
        let of_cell = |cell: &u32| near[within_rim(&grid.lattice, *cell as usize)] as u8;
        Ok(grid.inside.iter().map(of_cell).collect())
    };
    let mut inside = reaching(if fills_gaps { (GAP_M / cell_m).ceil() as usize } else { 0 })?;
    let rest = inside.iter().filter(|label| **label == 0).count() as f64;
    if rest > 0.0 && rest * cell_m * cell_m < LEAST_REST_M2 {
        inside = reaching(usize::MAX)?;
    }
    let most = inside.iter().copied().max().unwrap_or(0);
    for (cell, label) in grid.inside.iter().zip(&inside) {
        labels[*cell as usize] = if *label > 0 { *label } else { most + 1 };
    }
    let filled =
        (1..=most).zip(outlines(&grid.lattice, &labels, boundary)?).map(|(number, cells)| {
            let area = own.get(&number).filter(|_| inside.contains(&number));
            let whole =
                area.map_or(MultiPolygon(Vec::new()), |it| it.union(&cells.difference(&taken)));
            // Rounding leaves specks along the edges that the areas share.
            let parts =
                whole.into_iter().filter(|part| part.chamberlain_duquette_unsigned_area() >= 1.0);
            let parts = repaired(MultiPolygon::from_iter(parts).into())?;
            Ok(MultiPolygon(polygons(parts)).orient(Direction::Default))
        });
    let filled = filled.collect::<Result<_>>()?;
    Ok((inside, filled))
}
