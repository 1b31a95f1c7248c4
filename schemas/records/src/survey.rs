//! Survey layers as zoning sees them: in metres, on or around one field's grid.

use std::fmt;

use geo::MultiPolygon;
use serde::{Deserialize, Serialize};

/// Square cells in a metric coordinate system, numbered row after row from the north-west.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lattice {
    /// The coordinate system.
    pub epsg: u32,
    /// The easting of its west edge.
    pub west: f64,
    /// The northing of its north edge.
    pub north: f64,
    /// The side of a cell.
    pub cell_m: f64,
    /// Cells in a row.
    pub columns: usize,
    /// Rows of cells.
    pub rows: usize,
}

impl Lattice {
    /// How many cells it has.
    pub fn cells(&self) -> usize {
        self.columns * self.rows
    }

    /// The easting and northing of a cell's centre.
    pub fn centre(&self, cell: usize) -> [f64; 2] {
        let (row, column) = ((cell / self.columns) as f64, (cell % self.columns) as f64);
        [self.west + (column + 0.5) * self.cell_m, self.north - (row + 0.5) * self.cell_m]
    }

    /// The cell that holds a place.
    pub fn cell_at(&self, [east, north]: [f64; 2]) -> Option<usize> {
        let (column, row) = ((east - self.west) / self.cell_m, (self.north - north) / self.cell_m);
        let is_inside =
            (0.0..self.columns as f64).contains(&column) && (0.0..self.rows as f64).contains(&row);
        is_inside.then(|| row as usize * self.columns + column as usize)
    }

    /// The same ground and `margin` more cells on every side, with each cell cut into `parts`².
    pub fn refined(&self, parts: usize, margin: usize) -> Lattice {
        Lattice {
            epsg: self.epsg,
            west: self.west - margin as f64 * self.cell_m,
            north: self.north + margin as f64 * self.cell_m,
            cell_m: self.cell_m / parts as f64,
            columns: (self.columns + 2 * margin) * parts,
            rows: (self.rows + 2 * margin) * parts,
        }
    }
}

/// A field's reference grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// A rectangle around the field.
    pub lattice: Lattice,
    /// The cells whose centres lie in the field, in rising order.
    pub inside: Vec<u32>,
}

/// One quantity as a survey measured it, in the grid's coordinate system.
#[derive(Clone, Debug, PartialEq)]
pub enum Surface {
    /// Eastings and northings, each with a finite value.
    Points(Vec<([f64; 2], f64)>),
    /// A value for every cell of a lattice. NaN is no data.
    Raster(Lattice, Vec<f32>),
}

/// One polygon of a soil map, in the grid's coordinate system.
#[derive(Clone, Debug, PartialEq)]
pub struct SoilUnit {
    /// Its symbol or name. Neighbours of one class have no boundary between them.
    pub class: String,
    /// Sand, silt and clay in percent, if the map or its symbol gives them.
    pub texture: Option<[f64; 3]>,
    /// Where it lies.
    pub area: MultiPolygon,
}

crate::record! {
    /// The rows of a survey that were left out.
    #[derive(Default)]
    pub struct UnusableRows {
        /// How many have no value.
        pub blank: usize,
        /// How many cannot be read.
        pub faulty: usize,
        /// Where the first of those is, and what is wrong with it.
        pub first_fault: Option<String>,
    }
}

impl UnusableRows {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.blank + self.faulty
    }
}

impl fmt::Display for UnusableRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} unusable", crate::counted(self.count(), "row"))?;
        let blank = (self.blank > 0).then(|| format!("{} without a value", self.blank));
        let fault = self.first_fault.as_ref().map(|fault| format!("the first fault is in {fault}"));
        let causes = Vec::from_iter(blank.into_iter().chain(fault));
        if causes.is_empty() { Ok(()) } else { write!(f, " ({})", causes.join("; ")) }
    }
}

/// An image with 8 bits each of red, green and blue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rgb {
    /// Pixels in a row.
    pub width: usize,
    /// Rows of pixels.
    pub height: usize,
    /// Pixel after pixel, from the top left.
    pub pixels: Vec<u8>,
}
