//! The description of a patch that models learn from: section 3.4 of the HyperSoilNet paper.

use serde::{Deserialize, Serialize};
use soilflow_records::{Band, Patch};

use crate::footprint::{CELLS, Footprint};
use crate::spatial::summarise;
use crate::{Resampler, transforms};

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
    /// [`crate::GRID_SIDE`] cells a side. Empty for a single pixel.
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
        let pixels = patch.usable.len();
        let attempt = |usable: &[bool]| {
            let footprint = Footprint::of(usable, patch.width)?;
            Some((footprint.count(), summarise(&footprint, &patch.reflectance, pixels)?))
        };
        // Usable pixels are nearly always finite, so the others are sought only once one is met.
        let (count, summaries) = attempt(&patch.usable).or_else(|| {
            let mut usable = patch.usable.clone();
            for plane in patch.reflectance.chunks_exact(pixels) {
                usable.iter_mut().zip(plane).for_each(|(keep, value)| *keep &= value.is_finite());
            }
            attempt(&usable)
        })?;
        let mean: Vec<f64> = summaries.iter().map(|band| band.mean).collect();
        let singular_values = summaries.iter().map(|band| band.singular_values).collect();
        let spectrum = |cell: usize| summaries.iter().map(|band| band.cells[cell]).collect();
        let grid = if count > 1 { (0..CELLS).map(spectrum).collect() } else { Vec::new() };
        let features = Features::derive(bands, &mean, count, singular_values, grid);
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
            && [0, CELLS].contains(&self.grid.len())
            && (self.spectral_parts().chain(self.spatial_parts()))
                .chain(self.grid.iter().map(Vec::as_slice))
                // Without an early exit, this takes vector instructions.
                .all(|part| part.iter().fold(true, |all, value| all & value.is_finite()))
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

    /// The mean spectrum and all that is computed from it, array after array.
    pub fn spectral_parts(&self) -> impl Iterator<Item = &[f32]> {
        let curves = [&self.mean].into_iter().chain(&self.derivatives).chain(&self.wavelet);
        curves.map(Vec::as_slice).chain([self.fourier.as_flattened()])
    }

    /// The singular values, and then their ratios.
    pub fn spatial_parts(&self) -> impl Iterator<Item = &[f32]> {
        [self.singular_values.as_flattened(), self.singular_ratios.as_flattened()].into_iter()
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
