//! What each band of a patch looks like across its usable pixels, from one pass over them.

use rayon::prelude::*;
use soilflow_numeric::simd::{Isa, Number, Quad};
use soilflow_numeric::vectorised;

use crate::footprint::{CELLS, Footprint};
use crate::gram::Gram;
use crate::tridiagonal::RANKS;

/// Less work than this is not worth handing to another thread.
const PIXELS_PER_TASK: usize = 50_000;
/// The bands of a patch share its mask, so they take the same steps, one in each lane.
const LANES: usize = 4;

/// One band of a patch.
pub(crate) struct Summary {
    pub mean: f64,
    /// The mean in each grid cell, row after row. A cell with no pixel takes `mean`.
    pub cells: [f32; CELLS],
    /// The largest, with unusable pixels as zeros. Zero beyond the rank.
    pub singular_values: [f32; RANKS],
}

/// Summarises each plane of `pixels` values. `None` if one in the footprint is not finite.
pub(crate) fn summarise(
    footprint: &Footprint,
    planes: &[f32],
    pixels: usize,
) -> Option<Vec<Summary>> {
    // The same bands share a register, however many threads there are.
    let bands_per_task = (planes.len() / pixels)
        .div_ceil(rayon::current_num_threads())
        .max(PIXELS_PER_TASK / footprint.count())
        .next_multiple_of(LANES);
    let parts: Option<Vec<_>> = (planes.par_chunks(bands_per_task.saturating_mul(pixels)))
        .map(|planes| vectorised!(|isa| summarise_with(isa, footprint, planes, pixels)))
        .collect();
    Some(parts?.into_iter().flatten().collect())
}

#[inline(always)]
fn summarise_with<S: Isa>(
    isa: S,
    footprint: &Footprint,
    planes: &[f32],
    pixels: usize,
) -> Option<Vec<Summary>> {
    let zero = Quad::all(isa, 0.0);
    let mut image = vec![zero; 2 * footprint.spans.len() * footprint.line_step];
    let mut gram = Gram::new(zero, footprint);
    let mut summaries = Vec::with_capacity(planes.len() / pixels);
    for planes in planes.chunks(LANES * pixels) {
        let sums = copy(isa, footprint, planes, pixels, &mut image);
        if !sums.iter().flat_map(|sum| sum.values()).all(|sum| sum.is_finite()) {
            return None;
        }
        let squares = gram.largest_eigenvalues(&image);
        for lane in 0..planes.len() / pixels {
            let sums = sums.each_ref().map(|sum| sum.values()[lane]);
            let mean = sums.iter().sum::<f64>() / footprint.count() as f64;
            let cells = std::array::from_fn(|cell| match footprint.counts[cell] {
                0 => mean as f32,
                count => (sums[cell] / count as f64) as f32,
            });
            let singular_values = squares.each_ref().map(|s| s.values()[lane].sqrt() as f32);
            summaries.push(Summary { mean, cells, singular_values });
        }
    }
    Some(summaries)
}

/// Copies the usable pixels of one plane into each lane of the image, and sums them by cell.
/// Spare lanes repeat the last plane.
#[inline(always)]
fn copy<S: Isa>(
    isa: S,
    footprint: &Footprint,
    planes: &[f32],
    pixels: usize,
    image: &mut [Quad<S>],
) -> [Quad<S>; CELLS] {
    let zero = image[0].like(0.0);
    let last_plane = planes.len() - pixels;
    let mut sums = [zero; CELLS];
    for run in &footprint.runs {
        let length = run.pixels.len();
        let mut sources: [&[f32]; LANES] = [&[]; LANES];
        for (lane, source) in sources.iter_mut().enumerate() {
            *source = &planes[last_plane.min(lane * pixels) + run.pixels.start..][..length];
        }
        let mut sum = zero;
        for at in 0..length {
            let [a, b, c, d] = sources;
            let pixel = Quad::new(isa, [a[at].into(), b[at].into(), c[at].into(), d[at].into()]);
            image[run.place + at * footprint.pixel_step] = pixel;
            sum = sum + pixel;
        }
        sums[run.cell] = sums[run.cell] + sum;
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processors_without_vector_instructions_agree() {
        let usable: Vec<bool> = (0..40 * 30).map(|pixel| pixel % 30 < 5 + pixel / 30).collect();
        let planes: Vec<f32> = (0..5 * 1200).map(|at| 2.0 + ((at * at) as f32).sin()).collect();
        let footprint = Footprint::of(&usable, 30).unwrap();
        let plain =
            summarise_with(soilflow_numeric::simd::Portable, &footprint, &planes, 1200).unwrap();
        let fast = summarise(&footprint, &planes, 1200).unwrap();
        assert_eq!((plain.len(), fast.len()), (5, 5));
        for (plain, fast) in plain.iter().zip(fast) {
            assert_eq!((plain.mean, plain.cells), (fast.mean, fast.cells));
            let mut pairs = plain.singular_values.iter().zip(fast.singular_values);
            assert!(pairs.all(|(plain, fast)| (plain / fast - 1.0).abs() < 3e-7));
        }
    }
}
