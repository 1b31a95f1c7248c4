//! Where the usable pixels of a patch lie, worked out once for all its bands.

use std::ops::Range;

/// Cells along each side of the grid that summarises a patch for the encoder.
pub const GRID_SIDE: usize = 4;
pub(crate) const CELLS: usize = GRID_SIDE * GRID_SIDE;

/// The usable pixels, within the smallest rectangle around them.
///
/// That rectangle is copied into an image whose lines run along its longer side, so that the
/// Gram matrix of the lines is the smaller of the two.
pub(crate) struct Footprint {
    pub runs: Vec<Run>,
    /// Usable pixels in each cell of the grid.
    pub counts: [usize; CELLS],
    pub lines: usize,
    /// From one line of the image to the next.
    pub line_step: usize,
    /// From one pixel of a run to the next, in the image.
    pub pixel_step: usize,
    /// The stretch outside which each pair of lines is zero. Empty pairs fill up the last four lines.
    pub spans: Vec<Range<usize>>,
}

/// Usable pixels that are neighbours in one row and one cell.
pub(crate) struct Run {
    pub pixels: Range<usize>,
    pub cell: usize,
    /// Where the first goes in the image.
    pub place: usize,
}

impl Footprint {
    /// `None` if no pixel is usable.
    pub fn of(usable: &[bool], patch_width: usize) -> Option<Footprint> {
        let stretches = stretches(usable, patch_width);
        let (top, bottom) = (stretches.first()?.0, stretches.last()?.0);
        let left = stretches.iter().map(|(_, columns)| columns.start).min()?;
        let width = stretches.iter().map(|(_, columns)| columns.end).max()? - left;
        let height = bottom + 1 - top;

        let (is_wide, lines) = (width >= height, width.min(height));
        // Lines a power of two apart would compete for the same places in the cache.
        let line_step = width.max(height) | 1;
        let (row_step, pixel_step) = if is_wide { (line_step, 1) } else { (1, line_step) };
        let (mut runs, mut counts) = (Vec::new(), [0; CELLS]);
        let mut spans = vec![0..0; lines.next_multiple_of(4) / 2];
        for (row, columns) in stretches {
            let origin = row * patch_width + left;
            let (row, columns) = (row - top, columns.start - left..columns.end - left);
            let (crossed, along) = match is_wide {
                true => (row..row + 1, columns.clone()),
                false => (columns.clone(), row..row + 1),
            };
            for span in &mut spans[crossed.start / 2..crossed.end.div_ceil(2)] {
                *span = hull(span, &along);
            }
            for across in 0..GRID_SIDE {
                let edge = |cell: usize| (cell * width).div_ceil(GRID_SIDE);
                let Range { start, end } = overlap(&columns, &(edge(across)..edge(across + 1)));
                if start < end {
                    let cell = row * GRID_SIDE / height * GRID_SIDE + across;
                    let place = row * row_step + start * pixel_step;
                    counts[cell] += end - start;
                    runs.push(Run { pixels: origin + start..origin + end, cell, place });
                }
            }
        }
        Some(Footprint { runs, counts, lines, line_step, pixel_step, spans })
    }

    pub fn count(&self) -> usize {
        self.counts.iter().sum()
    }
}

/// Each unbroken stretch of usable pixels: its row and its columns.
fn stretches(usable: &[bool], width: usize) -> Vec<(usize, Range<usize>)> {
    let mut stretches = Vec::new();
    for (row, usable) in usable.chunks_exact(width).enumerate() {
        let mut column = 0;
        for alike in usable.chunk_by(|a, b| a == b) {
            if alike[0] {
                stretches.push((row, column..column + alike.len()));
            }
            column += alike.len();
        }
    }
    stretches
}

pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The shortest range that holds both.
pub(crate) fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}
