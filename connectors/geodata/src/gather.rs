//! The values of chosen pixels in a raster. Only blocks that hold one are read.

use std::collections::BTreeMap;

use gdal::errors::GdalError;
use gdal::raster::{GdalDataType, GdalType, RasterBand};
use soilflow_numeric::vectorised;

use crate::error::Result;
use crate::raster::Raster;

/// Rows per request, where blocks are thinner than this and hold one band.
const MIN_CHUNK_ROWS: usize = 32;
/// A block is read past GDAL's cache if more than this share of it is wanted. Reading it again for
/// a neighbour costs little, unless it must be decoded.
const DIRECT_SHARE: f64 = 1.0 / 16.0;
const DIRECT_SHARE_IF_COMPRESSED: f64 = 0.5;

/// A pixel that is wanted, and where its value goes.
#[derive(Clone, Copy)]
pub(crate) struct Pick {
    pub slot: usize,
    pub column: usize,
    pub row: usize,
}

/// Picks that are side by side both in the file and in the planes.
struct Run {
    first: Pick,
    length: usize,
}

/// What one request fetches: the rectangle around some runs.
struct Chunk {
    runs: Vec<Run>,
    corner: (usize, usize),
    size: (usize, usize),
    /// The column and row of its block, if that is read past the cache.
    direct: Option<(usize, usize)>,
}

/// Some pixels of a raster, grouped into requests that serve any of its bands.
pub(crate) struct Gathering<'a> {
    raster: &'a Raster,
    chunks: Vec<Chunk>,
}

impl<'a> Gathering<'a> {
    /// For bands with the same blocks as `like`.
    pub fn of(raster: &'a Raster, like: &RasterBand, picks: &[Pick]) -> Gathering<'a> {
        let (width, block_height) = like.block_size();
        let height =
            if raster.interleaved { block_height } else { block_height.max(MIN_CHUNK_ROWS) };
        let mut by_block: BTreeMap<_, Vec<Run>> = BTreeMap::new();
        let adjacent =
            |a: &Pick, b: &Pick| (a.slot + 1, a.column + 1, a.row) == (b.slot, b.column, b.row);
        for mut run in picks.chunk_by(adjacent) {
            while let Some(&first) = run.first() {
                let length = run.len().min(width - first.column % width);
                let block = by_block.entry((first.row / height, first.column / width));
                block.or_default().push(Run { first, length });
                run = &run[length..];
            }
        }
        let share = if raster.is_compressed { DIRECT_SHARE_IF_COMPRESSED } else { DIRECT_SHARE };
        let may_be_direct = !raster.interleaved && !raster.is_remote() && height == block_height;
        let chunk = |((row, column), runs): (_, Vec<Run>)| {
            let (corner, size) = envelope(&runs);
            let is_enough = (size.0 * size.1) as f64 > share * (width * height) as f64;
            Chunk {
                runs,
                corner,
                size,
                direct: (may_be_direct && is_enough).then_some((column, row)),
            }
        };
        Gathering { raster, chunks: by_block.into_iter().map(chunk).collect() }
    }

    /// Fills the picked slots of one plane per band.
    pub fn fill(&self, bands: &[RasterBand], planes: &mut [f32]) -> Result<()> {
        let (slots, mut buffer) = (planes.len() / bands.len().max(1), Vec::new());
        // All bands of a block are read before the next: GDAL keeps one such block decoded.
        for chunk in &self.chunks {
            for (band, plane) in bands.iter().zip(planes.chunks_mut(slots)) {
                let read = match chunk.direct.map(|block| (block, band.band_type())) {
                    Some((block, GdalDataType::Int16)) => chunk.read::<i16>(band, block, plane),
                    Some((block, GdalDataType::UInt16)) => chunk.read::<u16>(band, block, plane),
                    Some((block, GdalDataType::Float32)) => chunk.read::<f32>(band, block, plane),
                    _ => chunk.read_cached(band, &mut buffer, plane),
                };
                read.map_err(|error| self.raster.failed(&error))?;
            }
        }
        Ok(())
    }
}

impl Chunk {
    fn read<T: GdalType + Copy + Into<f32>>(
        &self,
        band: &RasterBand,
        block: (usize, usize),
        plane: &mut [f32],
    ) -> Result<(), GdalError> {
        let values = band.read_block::<T>(block)?;
        let (width, height) = values.shape();
        let corner = (block.0 * width, block.1 * height);
        vectorised!(|_| scatter(&self.runs, values.data(), corner, width, plane));
        Ok(())
    }

    fn read_cached(
        &self,
        band: &RasterBand,
        buffer: &mut Vec<f32>,
        plane: &mut [f32],
    ) -> Result<(), GdalError> {
        let Chunk { corner, size, .. } = *self;
        buffer.resize(size.0 * size.1, 0.0);
        band.read_into_slice((corner.0 as isize, corner.1 as isize), size, size, buffer, None)?;
        vectorised!(|_| scatter(&self.runs, buffer, corner, size.0, plane));
        Ok(())
    }
}

/// Copies runs to their slots, from a rectangle of values with this corner and width.
#[inline(always)]
fn scatter<T: Copy + Into<f32>>(
    runs: &[Run],
    values: &[T],
    corner: (usize, usize),
    width: usize,
    plane: &mut [f32],
) {
    for &Run { first, length } in runs {
        let start = (first.row - corner.1) * width + first.column - corner.0;
        for (slot, value) in plane[first.slot..][..length].iter_mut().zip(&values[start..]) {
            *slot = (*value).into();
        }
    }
}

/// The corner and size of the rectangle around some runs.
fn envelope(runs: &[Run]) -> ((usize, usize), (usize, usize)) {
    let (mut low, mut high) = ((usize::MAX, usize::MAX), (0, 0));
    for Run { first, length } in runs {
        low = (low.0.min(first.column), low.1.min(first.row));
        high = (high.0.max(first.column + length), high.1.max(first.row + 1));
    }
    (low, (high.0 - low.0, high.1 - low.1))
}
