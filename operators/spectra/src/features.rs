//! The description of a patch that models learn from: section 3.4 of the HyperSoilNet paper.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soilflow_records::{Band, Patch};

use crate::spatial::{Footprint, GRID_SIDE};
use crate::{Resampler, transforms};

/// Less work than this is not worth handing to another thread.
const PIXELS_PER_TASK: usize = 20_000;

/// Features of the usable pixels of one patch. Every number is finite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Features {
    /// Mean reflectance per band.
    pub mean: Vec<f32>,
    /// How many pixels were usable.
    pub pixels: usize,
    /// Derivatives 1 to 3 of the mean by wavelength in nm. Order n needs more than n bands.
    pub derivatives: Vec<Vec<f32>>,
    /// Discrete Meyer coefficients of the mean: A4, D4, D3, D2, D1. Empty below 16 bands.
    pub wavelet: Vec<Vec<f32>>,
    /// Real and imaginary parts of the mean's Fourier transform, from frequency zero up.
    pub fourier: Vec<[f32; 2]>,
    /// Per band, the five largest singular values of its image, with unusable pixels as zeros.
    pub singular_values: Vec<[f32; 5]>,
    /// Per band, each of those over the one before it; zero where that is zero.
    pub singular_ratios: Vec<[f32; 4]>,
    /// The mean spectrum of each cell of a square grid over the patch, row after row, with
    /// [`GRID_SIDE`] cells a side. Empty for a single pixel.
    pub grid: Vec<Vec<f32>>,
}

impl Features {
    /// Describes the pixels that are usable and finite in every band.
    ///
    /// `None` if there are none, or if the patch does not hold one value per band and pixel.
    pub fn of(bands: &[Band], patch: &Patch) -> Option<Features> {
        if !crate::fits(bands, patch) || patch.reflectance.is_empty() {
            return None;
        }
        let planes = || patch.reflectance.chunks_exact(patch.usable.len());
        let mut usable = patch.usable.clone();
        for plane in planes() {
            usable.iter_mut().zip(plane).for_each(|(usable, value)| *usable &= value.is_finite());
        }
        let footprint = Footprint::of(&usable, patch.width)?;
        let mean: Vec<f64> = planes().map(|plane| footprint.mean(plane)).collect();
        let singular_values = (patch.reflectance.par_chunks_exact(usable.len()))
            .with_min_len(PIXELS_PER_TASK / footprint.count())
            .map(|plane| footprint.singular_values(plane))
            .collect::<Option<_>>()?;
        let mut grid = Vec::new();
        if footprint.count() > 1 {
            let by_band: Vec<_> = planes().zip(&mean).map(|(p, &m)| footprint.grid(p, m)).collect();
            let spectrum = |cell: usize| by_band.iter().map(|cells| cells[cell]).collect();
            grid = (0..GRID_SIDE * GRID_SIDE).map(spectrum).collect();
        }
        let features = Features::derive(bands, &mean, footprint.count(), singular_values, grid);
        features.describes(bands).then_some(features)
    }

    /// Whether these are complete, finite features of a patch with this many bands.
    pub fn describes(&self, bands: &[Band]) -> bool {
        let count = bands.len();
        let lengths = [self.mean.len(), self.singular_values.len(), self.singular_ratios.len()];
        lengths.into_iter().chain(self.grid.iter().map(Vec::len)).all(|length| length == count)
            && self.derivatives.iter().map(Vec::len).eq((1..count.min(4)).map(|_| count))
            && self.wavelet.iter().map(Vec::len).sum::<usize>() == transforms::wavelet_length(count)
            && self.fourier.len() == count / 2 + 1
            && [0, GRID_SIDE * GRID_SIDE].contains(&self.grid.len())
            && (self.spectral().chain(self.spatial()))
                .chain(self.grid.iter().flatten().copied())
                .all(f32::is_finite)
    }

    /// The features of the same patch in other bands; `None` unless these are in the resampler's
    /// source bands. Singular values are averaged like reflectance, which approximates them.
    pub fn resampled(&self, resampler: &Resampler) -> Option<Features> {
        if !self.describes(resampler.source()) {
            return None;
        }
        if resampler.source() == resampler.bands() {
            return Some(self.clone());
        }
        let mean = resampler.apply(|band| self.mean[band]);
        let ranks: [Vec<f64>; 5] =
            std::array::from_fn(|rank| resampler.apply(|band| self.singular_values[band][rank]));
        let singular_values =
            (0..mean.len()).map(|band| ranks.each_ref().map(|rank| rank[band] as f32)).collect();
        let grid = self.grid.iter().map(|cell| narrow(&resampler.apply(|b| cell[b]))).collect();
        Some(Features::derive(resampler.bands(), &mean, self.pixels, singular_values, grid))
    }

    /// The mean spectrum and all that is computed from it, as one sequence.
    pub fn spectral(&self) -> impl Iterator<Item = f32> {
        let transforms = self.derivatives.iter().chain(&self.wavelet).flatten();
        self.mean.iter().chain(transforms).chain(self.fourier.as_flattened()).copied()
    }

    /// The singular values and their ratios, as one sequence.
    pub fn spatial(&self) -> impl Iterator<Item = f32> {
        let ratios = self.singular_ratios.as_flattened();
        self.singular_values.as_flattened().iter().chain(ratios).copied()
    }

    fn derive(
        bands: &[Band],
        mean: &[f64],
        pixels: usize,
        singular_values: Vec<[f32; 5]>,
        grid: Vec<Vec<f32>>,
    ) -> Features {
        let wavelengths_nm: Vec<f64> = bands.iter().map(|band| band.wavelength_nm.0).collect();
        let mut curve = mean.to_vec();
        let derivatives = (1..bands.len().min(4)).map(|_| {
            curve = transforms::gradient(&curve, &wavelengths_nm);
            narrow(&curve)
        });
        let ratios = |values: &[f32; 5]| {
            std::array::from_fn(|i| if values[i] > 0.0 { values[i + 1] / values[i] } else { 0.0 })
        };
        Features {
            mean: narrow(mean),
            pixels,
            derivatives: derivatives.collect(),
            wavelet: transforms::meyer_wavelet(mean).iter().map(|level| narrow(level)).collect(),
            fourier: transforms::fourier(mean),
            singular_ratios: singular_values.iter().map(ratios).collect(),
            singular_values,
            grid,
        }
    }
}

fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}
