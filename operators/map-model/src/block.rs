//! A block of neighbouring pixels, in the forms in which models see them.

use std::collections::BTreeSet;
use std::ops::Range;

use soilflow_numeric::vectorised_fn;
use soilflow_records::Patch;

use crate::continuum::remove_continuum;
use crate::lanes::{LANES, Lanes, ln};
use crate::spectrum::{DARKEST, Window};

/// Pixels that are copied from a patch at once. Its bands lie far apart, so short reads are slow.
const SPAN: usize = 9 * LANES;

/// What [`crate::spectrum::Spectrum`] is to one pixel. It is filled again for each block.
pub(crate) struct Block<'a> {
    window: &'a Window,
    patch: &'a Patch,
    /// Some of its pixels, and their values in each of the window's bands.
    span: (Range<usize>, Vec<[f32; SPAN]>),
    wavelengths_nm: Vec<f32>,
    /// The bands that `removed` is computed for, in rising order.
    wanted: Vec<usize>,
    reflectance: Vec<Lanes>,
    pub log: Vec<Lanes>,
    pub removed: Vec<Lanes>,
}

/// Room for what a model computes on the way, so that no block allocates.
#[derive(Default)]
pub(crate) struct Scratch {
    pub features: Vec<Lanes>,
    pub scores: Vec<Lanes>,
    pub nodes: Vec<Lanes>,
}

impl<'a> Block<'a> {
    pub fn new(
        window: &'a Window,
        patch: &'a Patch,
        wanted: impl Iterator<Item = usize>,
    ) -> Block<'a> {
        let blank = || vec![Lanes::default(); window.bands.len()];
        Block {
            window,
            patch,
            span: (0..0, vec![[0.0; SPAN]; window.bands.len()]),
            wavelengths_nm: (0..window.bands.len()).map(|at| window.wavelength_nm(at)).collect(),
            wanted: BTreeSet::from_iter(wanted).into_iter().collect(),
            reflectance: blank(),
            log: blank(),
            removed: blank(),
        }
    }

    /// Takes the pixels from `first` on, and tells which are finite in all the window's bands.
    pub fn load(&mut self, first: usize) -> [bool; LANES] {
        let (pixels, (held, rows)) = (self.patch.usable.len(), &mut self.span);
        if !held.contains(&first) || first + LANES > held.start + SPAN {
            *held = first..pixels.min(first + SPAN);
            for (row, band) in rows.iter_mut().zip(&self.window.positions) {
                row[..held.len()]
                    .copy_from_slice(&self.patch.reflectance[band * pixels..][held.clone()]);
            }
        }
        let zeros = take_logs(rows, first - held.start, &mut self.reflectance, &mut self.log);
        zeros.0.map(|zero| zero == 0.0)
    }

    pub fn remove_continuum(&mut self, live: &[bool; LANES]) {
        let Block { wavelengths_nm, reflectance, wanted, removed, .. } = self;
        remove_continuum(wavelengths_nm, reflectance, wanted, live, removed);
    }
}

vectorised_fn! {
    /// Raises the darkest values first. Gives zero for a pixel that is finite throughout, else NaN.
    fn take_logs(
        span: &[[f32; SPAN]],
        first: usize,
        reflectance: &mut [Lanes],
        logs: &mut [Lanes],
    ) -> Lanes {
        let mut zeros = Lanes::default();
        for (row, held) in reflectance.iter_mut().zip(span) {
            let sensed = Lanes::load(&held[first..first + LANES]);
            zeros = Lanes::each(|l| zeros.0[l] + 0.0 * sensed.0[l]);
            *row = Lanes::each(|l| if sensed.0[l] > DARKEST { sensed.0[l] } else { DARKEST });
        }
        for (log, row) in logs.iter_mut().zip(reflectance) {
            *log = Lanes::each(|l| ln(row.0[l]));
        }
        zeros
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use soilflow_records::{Band, real};

    use super::*;
    use crate::MapRecipe;
    use crate::panel::{Lessons, Panel};

    #[test]
    fn every_candidate_scores_a_block_as_it_does_each_pixel() {
        const PIXELS: usize = 100;
        let mut rng = crate::seeded();
        let band = |at| Band { wavelength_nm: real(500.0 + 25.0 * f64::from(at)), fwhm_nm: None };
        let window = Window::of(&(0..41).map(band).collect::<Vec<_>>());
        let depths: Vec<f32> = (0..PIXELS).map(|_| rng.random()).collect();
        let mut value = |at: usize| {
            let (band, depth) = ((at / PIXELS) as f32, depths[at % PIXELS]);
            let dip = 0.2 * depth * (-(band - 15.0).powi(2) / 8.0).exp();
            (0.1 + 0.04 * band.sqrt()) * (1.0 - dip) + 0.004 * rng.random::<f32>()
        };
        let reflectance = (0..41 * PIXELS).map(&mut value).collect();
        let patch = Patch { height: 1, width: PIXELS, reflectance, usable: vec![true; PIXELS] };
        let spectrum = |pixel| window.spectrum(&Vec::from_iter(patch.spectrum(pixel))).unwrap();
        let spectra: Vec<_> = (0..PIXELS).map(spectrum).collect();
        let values: Vec<f64> = depths[..60].iter().map(|&depth| depth.into()).collect();
        let mut panel = Panel {
            transform: soilflow_geostat::Transform::fit(&values),
            mean: 0.5,
            kriging: None,
            selection: None,
            regressions: Default::default(),
        };
        let (seen, groups) = (spectra[..60].iter().collect(), (0..60).collect());
        let lessons =
            Lessons { window: &window, spectra: seen, scores: values.clone(), values, groups };
        panel.learn(&lessons, MapRecipe::Map);
        assert_eq!(panel.regressions.len(), 6);

        let mut scratch = Scratch::default();
        for (entrant, regression) in panel.regressions {
            let regression = regression.unwrap();
            assert!(!regression.is_constant());
            let mut block = Block::new(&window, &patch, regression.removed_bands().into_iter());
            for first in (0..PIXELS).step_by(LANES) {
                let live = block.load(first);
                block.remove_continuum(&live);
                let scores = regression.scorer().scores(&block, &mut scratch);
                for (score, spectrum) in scores.iter().zip(&spectra[first..]) {
                    let plain = regression.score(spectrum);
                    assert!((score - plain).abs() < 1e-4, "{entrant:?}: {score}, {plain}");
                }
            }
        }
    }
}
