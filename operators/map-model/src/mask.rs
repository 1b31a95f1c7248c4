//! The lead paper's mask of bare farmland soil: a random forest, trained on labelled polygons.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soilflow_records::{Band, Format, Patch, ReadError};
use soilflow_soil_model::learners::{Forest, ForestSettings, Splits, Table};

use crate::lanes::{LANES, Lanes};
use crate::spectrum::Window;
use crate::trees::Trees;
use crate::{FitError, mean};

const FORMAT: Format = Format { signature: "soilflow soil mask", version: 1 };
/// Land cover differs broadly, so this many bands across the spectrum are enough.
const MAX_BANDS: usize = 32;
/// Pixels of one polygon are much alike, and a large polygon must not outvote the rest.
const PIXELS_PER_POLYGON: usize = 200;
/// One polygon of a class to hold out, and one to learn from.
const MIN_POLYGONS: usize = 2;
/// A scene's band stands in for the mask's if it is this near, or within half its width.
const SAME_BAND_NM: f64 = 10.0;
/// On labels of 0 and 1, the split with the least squared error has the least Gini impurity.
const FOREST: ForestSettings = ForestSettings {
    trees: 60,
    max_depth: 12,
    min_leaf: 2,
    feature_share: 0.15,
    splits: Splits::Best,
    balanced: true,
};

/// Tells bare soil from all else, as the polygons that it learnt from did.
#[derive(Debug, Serialize, Deserialize)]
pub struct SoilMask {
    bands: Vec<Band>,
    forest: Forest,
    accuracy: f64,
}

impl SoilMask {
    /// Learns from pixels, each with its reflectance in `bands`, its label and its polygon's number.
    /// Pixels without data are skipped. Each class needs two polygons.
    pub fn train(
        bands: &[Band],
        pixels: &[Vec<f32>],
        is_bare: &[bool],
        polygon: &[u32],
    ) -> Result<SoilMask, FitError> {
        let window = Window::of(bands);
        if window.bands.len() < 2 {
            return Err(FitError::Invalid(
                "a mask needs two bands outside the water-vapour ranges".into(),
            ));
        }
        if is_bare.len() != pixels.len()
            || polygon.len() != pixels.len()
            || pixels.iter().any(|p| p.len() != bands.len())
        {
            return Err(FitError::Invalid(
                "each pixel needs a label, a polygon and a value in every band".into(),
            ));
        }
        let step = window.bands.len().div_ceil(MAX_BANDS);
        let mut polygons = BTreeMap::<(u32, bool), Vec<Vec<f32>>>::new();
        for ((pixel, &is_bare), &polygon) in pixels.iter().zip(is_bare).zip(polygon) {
            if let Some(kept) = window.keep(pixel) {
                let mut features = kept.into_iter().step_by(step).collect();
                describe(&mut features, contrast);
                polygons.entry((polygon, is_bare)).or_default().push(features);
            }
        }
        for (class, name) in [(true, "bare soil"), (false, "other cover")] {
            let count = polygons.keys().filter(|(_, is_bare)| *is_bare == class).count();
            if count < MIN_POLYGONS {
                return Err(FitError::Invalid(format!(
                    "a mask needs {MIN_POLYGONS} polygons of {name} with data in the scene, and there are {count}"
                )));
            }
        }

        let (mut rows, mut labels, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
        for (&(polygon, is_bare), pixels) in &mut polygons {
            pixels.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
            rows.extend(pixels.iter().step_by(pixels.len().div_ceil(PIXELS_PER_POLYGON)));
            labels.resize(rows.len(), f64::from(is_bare));
            blocks.resize(rows.len(), polygon as usize);
        }
        let features = Array2::from_shape_fn((rows.len(), rows[0].len()), |(i, j)| rows[i][j]);
        let labels = [labels];
        let (forest, votes) =
            Forest::fit(Table::new(features.view(), &labels, &blocks, &blocks)?, FOREST);
        let right =
            |row: usize| votes[0][row].is_some_and(|vote| (vote > 0.5) == (labels[0][row] > 0.5));
        let verdicts: Vec<(usize, bool)> =
            (0..rows.len()).map(|row| (blocks[row], right(row))).collect();
        let by_polygon = verdicts.chunk_by(|a, b| a.0 == b.0);
        let accuracy =
            mean(by_polygon.map(|pixels| mean(pixels.iter().map(|pixel| pixel.1.into()))));
        Ok(SoilMask { bands: window.bands.into_iter().step_by(step).collect(), forest, accuracy })
    }

    /// The share of a polygon's pixels that the trees grown without it get right, averaged over
    /// the polygons.
    pub fn accuracy(&self) -> f64 {
        self.accuracy
    }

    /// Clears `usable` for every pixel that is not bare soil. The scene must have the mask's bands.
    pub fn keep_bare_soil(&self, bands: &[Band], patch: &mut Patch) -> Result<(), FitError> {
        let pixels = patch.usable.len();
        let fits = pixels.checked_mul(bands.len()) == Some(patch.reflectance.len());
        let Some(positions) = self.positions(bands).filter(|_| fits) else {
            return Err(FitError::Invalid(
                "the scene lacks bands that the mask of bare soil was trained on".into(),
            ));
        };
        let (trees, mut features, mut stack) = (Trees::of(&self.forest), Vec::new(), Vec::new());
        for (first, usable) in (0..).step_by(LANES).zip(patch.usable.chunks_mut(LANES)) {
            if !usable.contains(&true) {
                continue;
            }
            let load = |band| Lanes::load(&patch.reflectance[band * pixels..][first..pixels]);
            features.clear();
            features.extend(positions.iter().map(load));
            describe(&mut features, |a, b| Lanes::each(|l| contrast(a.0[l], b.0[l])));
            // Zero times anything but a finite number is NaN.
            let zeros = (features.iter())
                .fold(Lanes::default(), |sum, row| Lanes::each(|l| sum.0[l] + 0.0 * row.0[l]));
            let votes = trees.predict(&features, &mut stack);
            for ((usable, vote), zero) in usable.iter_mut().zip(votes).zip(zeros.0) {
                *usable &= zero == 0.0 && vote > 0.5;
            }
        }
        Ok(())
    }

    /// The mask behind a signature, a format version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.write(self)
    }

    /// Reads what [`SoilMask::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<SoilMask, ReadError> {
        FORMAT.read(bytes)
    }

    fn positions(&self, scene: &[Band]) -> Option<Vec<usize>> {
        let position = |wanted: &Band| {
            let offsets =
                scene.iter().map(|band| (band.wavelength_nm.0 - wanted.wavelength_nm.0).abs());
            let (at, offset_nm) = offsets.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
            (offset_nm <= wanted.fwhm_nm.map_or(0.0, |fwhm| fwhm.0 / 2.0).max(SAME_BAND_NM))
                .then_some(at)
        };
        self.bands.iter().map(position).collect()
    }
}

/// Adds to reflectance the contrast of each band with the next.
fn describe<T: Copy>(features: &mut Vec<T>, contrast: impl Fn(T, T) -> T) {
    for band in 1..features.len() {
        features.push(contrast(features[band - 1], features[band]));
    }
}

/// The normalised difference, which shade leaves alone.
fn contrast(a: f32, b: f32) -> f32 {
    (b - a) / (a.abs() + b.abs()).max(f32::EPSILON)
}
