//! What one band of a patch looks like across its usable pixels.

use std::ops::Range;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, Par, Side};

/// Cells along each side of the grid that summarises a patch for the encoder.
pub const GRID_SIDE: usize = 4;

/// The usable pixels of a patch, and the smallest rectangle around them.
pub(crate) struct Footprint {
    /// Each pixel's index in the patch, and its row and column in the rectangle.
    pixels: Vec<(usize, usize, usize)>,
    height: usize,
    width: usize,
}

impl Footprint {
    /// `None` if no pixel is usable.
    pub fn of(usable: &[bool], patch_width: usize) -> Option<Footprint> {
        let indices = || (0..usable.len()).filter(|&pixel| usable[pixel]);
        let span = |along: &dyn Fn(usize) -> usize| -> Option<Range<usize>> {
            Some(indices().map(along).min()?..indices().map(along).max()? + 1)
        };
        let (rows, columns) = (span(&|p| p / patch_width)?, span(&|p| p % patch_width)?);
        let place = |p| (p, p / patch_width - rows.start, p % patch_width - columns.start);
        let pixels = indices().map(place).collect();
        Some(Footprint { pixels, height: rows.len(), width: columns.len() })
    }

    pub fn count(&self) -> usize {
        self.pixels.len()
    }

    pub fn mean(&self, plane: &[f32]) -> f64 {
        self.pixels.iter().map(|&(p, ..)| f64::from(plane[p])).sum::<f64>() / self.count() as f64
    }

    /// The mean in each grid cell, row after row. A cell with no pixel takes `mean`.
    pub fn grid(&self, plane: &[f32], mean: f64) -> [f32; GRID_SIDE * GRID_SIDE] {
        let cells = |length| (0..length).map(|i| i * GRID_SIDE / length).collect::<Vec<_>>();
        let (down, across) = (cells(self.height), cells(self.width));
        let mut sums = [(0.0, 0.0); GRID_SIDE * GRID_SIDE];
        for &(pixel, row, column) in &self.pixels {
            let (sum, count) = &mut sums[down[row] * GRID_SIDE + across[column]];
            *sum += f64::from(plane[pixel]);
            *count += 1.0;
        }
        sums.map(|(sum, count)| if count > 0.0 { sum / count } else { mean } as f32)
    }

    /// The five largest singular values, with unusable pixels as zeros. Zero beyond the rank.
    ///
    /// They are the roots of the Gram matrix's eigenvalues, which cost a fraction of an SVD.
    pub fn singular_values(&self, plane: &[f32]) -> Option<[f32; 5]> {
        let (long, short) = (self.height.max(self.width), self.height.min(self.width));
        let mut image = Mat::<f64>::zeros(long, short);
        for &(pixel, row, column) in &self.pixels {
            let at = if self.width >= self.height { (column, row) } else { (row, column) };
            image[at] = f64::from(plane[pixel]);
        }
        let rising = if short == 1 {
            vec![image.squared_norm_l2()]
        } else {
            let mut gram = Mat::<f64>::zeros(short, short);
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            let (left, right) = (image.transpose(), image.as_ref());
            let out = gram.as_mut();
            triangular::matmul(out, lower, Accum::Replace, left, full, right, full, 1.0, Par::Seq);
            gram.self_adjoint_eigenvalues(Side::Lower).ok()?
        };
        let rounding = rising.last()? * 1e-12;
        let mut falling = rising.iter().rev().filter(|&&value| value > rounding);
        Some(std::array::from_fn(|_| falling.next().map_or(0.0, |value| value.sqrt() as f32)))
    }
}
