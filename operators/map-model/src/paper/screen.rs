//! Chooses the bands: Boruta, then the Pearson screen on continuum-removed spectra and their slope.

use std::collections::BTreeSet;
use std::f64::consts::FRAC_PI_2;
use std::fmt;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soilflow_numeric::vectorised_fn;

use super::boruta;
use crate::lanes::Lanes;
use crate::panel::Lessons;
use crate::spectrum::{Spectrum, Window};
use crate::{FitError, mean};

// Section 2.6 of the lead paper.
const MIN_CORRELATION: f64 = 0.4;
const MAX_P_VALUE: f64 = 0.01;

/// One transform of one band.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Index {
    Removed {
        band: usize,
    },
    /// Equation 3 of the lead paper, and one-sided at the ends of the spectrum.
    Slope {
        before: usize,
        after: usize,
        per_nm: f32,
    },
}

impl Index {
    fn both(window: &Window, band: usize) -> [Index; 2] {
        let (before, after) = (band.saturating_sub(1), (band + 1).min(window.bands.len() - 1));
        let run_nm = window.wavelength_nm(after) - window.wavelength_nm(before);
        let per_nm = if run_nm > 0.0 { run_nm.recip() } else { 0.0 };
        [Index::Removed { band }, Index::Slope { before, after, per_nm }]
    }

    /// From the continuum-removed value of each band.
    #[inline(always)]
    fn of(self, removed: impl Fn(usize) -> f32) -> f32 {
        match self {
            Index::Removed { band } => removed(band),
            Index::Slope { before, after, per_nm } => (removed(after) - removed(before)) * per_nm,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Feature {
    wavelength_nm: f32,
    index: Index,
    centre: f32,
    deviation: f32,
}

impl Feature {
    #[inline(always)]
    fn of(self, removed: impl Fn(usize) -> f32) -> f32 {
        (self.index.of(removed) - self.centre) / self.deviation
    }
}

/// The bands that passed, each in its best transform. There may be none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Selection {
    features: Vec<Feature>,
    /// How many bands Boruta confirmed.
    confirmed: usize,
}

impl Selection {
    /// The paper gives Boruta raw reflectance, in which differences of brightness can bury a
    /// shallow absorption, also beside one that shows. So it is given continuum-removed spectra too.
    pub fn of(lessons: &Lessons) -> Result<Selection, FitError> {
        let bands = lessons.window.bands.len();
        let confirm = |value: fn(&Spectrum, usize) -> f32| {
            let shape = (lessons.spectra.len(), bands);
            let table =
                Array2::from_shape_fn(shape, |(row, band)| value(lessons.spectra[row], band));
            boruta::confirm(table.view(), &lessons.scores)
        };
        let mut confirmed =
            BTreeSet::from_iter(confirm(|spectrum, band| spectrum.reflectance[band])?);
        // The second pass is pointless if the screen would let no band through.
        if (0..bands).any(|band| screen(lessons, band).is_some()) {
            confirmed.extend(confirm(|spectrum, band| spectrum.removed[band])?);
        }
        let features = confirmed.iter().filter_map(|&band| screen(lessons, band)).collect();
        Ok(Selection { features, confirmed: confirmed.len() })
    }

    pub fn is_empty(&self) -> bool {
        self.features.is_empty()
    }

    /// The chosen features of a spectrum, standardised.
    pub fn features(&self, spectrum: &Spectrum) -> Vec<f32> {
        self.features.iter().map(|feature| feature.of(|band| spectrum.removed[band])).collect()
    }

    /// The same for a block, from its continuum-removed values in [`Selection::bands`].
    pub fn features_of_block(&self, removed: &[Lanes], features: &mut Vec<Lanes>) {
        features.resize(self.features.len(), Lanes::default());
        standardise(&self.features, removed, features);
    }

    pub fn count(&self) -> usize {
        self.features.len()
    }

    /// The bands that the features are computed from, some of them twice.
    pub fn bands(&self) -> impl Iterator<Item = usize> {
        self.features.iter().flat_map(|feature| match feature.index {
            Index::Removed { band } => [band; 2],
            Index::Slope { before, after, .. } => [before, after],
        })
    }
}

vectorised_fn! {
    fn standardise(features: &[Feature], removed: &[Lanes], rows: &mut [Lanes]) {
        for (row, feature) in rows.iter_mut().zip(features) {
            *row = Lanes::each(|l| feature.of(|band| removed[band].0[l]));
        }
    }
}

/// The band's transform that correlates best with the scores, if that is well enough.
fn screen(lessons: &Lessons, band: usize) -> Option<Feature> {
    let (level, wavelength_nm) =
        (mean(lessons.scores.iter().copied()), lessons.window.wavelength_nm(band));
    let spread = mean(lessons.scores.iter().map(|score| (score - level).powi(2))).sqrt();
    let judge = |index: Index| {
        let values: Vec<f64> =
            lessons.spectra.iter().map(|s| index.of(|band| s.removed[band]).into()).collect();
        let centre = mean(values.iter().copied());
        let deviation = mean(values.iter().map(|value| (value - centre).powi(2))).sqrt();
        let products = values.iter().zip(&lessons.scores).map(|(v, s)| (v - centre) * (s - level));
        let r = (mean(products) / (deviation * spread)).abs();
        let feature =
            Feature { wavelength_nm, index, centre: centre as f32, deviation: deviation as f32 };
        (feature.deviation > 0.0 && r > MIN_CORRELATION && p_value(r, values.len()) < MAX_P_VALUE)
            .then_some((r, feature))
    };
    let passed = Index::both(lessons.window, band).into_iter().filter_map(judge);
    passed.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, feature)| feature)
}

/// The two-sided t-test of a correlation. With no true correlation, asin r has a density in
/// proportion to cos^(n − 3), which is summed by the midpoint rule.
fn p_value(r: f64, count: usize) -> f64 {
    const STEPS: u32 = 400;
    let beyond = |from: f64| {
        let step = (FRAC_PI_2 - from) / f64::from(STEPS);
        let density = |i| (from + (f64::from(i) + 0.5) * step).cos().powi(count as i32 - 3);
        step * (0..STEPS).map(density).sum::<f64>()
    };
    beyond(r.min(1.0).asin()) / beyond(0.0)
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |feature: &Feature| match feature.index {
            Index::Removed { .. } => format!("{:.0} nm (CR)", feature.wavelength_nm),
            Index::Slope { .. } => format!("{:.0} nm (CR-FD)", feature.wavelength_nm),
        };
        let (confirmed, passed) = (self.confirmed, self.features.len());
        match passed {
            0 => write!(
                f,
                "no band selected: Boruta confirmed {confirmed}, and none has \
                 |r| > {MIN_CORRELATION} with p < {MAX_P_VALUE}"
            ),
            _ => {
                let names = self.features.iter().map(name).collect::<Vec<_>>().join(", ");
                write!(f, "{passed} of the {confirmed} bands that Boruta confirmed: {names}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p_values_follow_students_t() {
        // The two-sided 1% points of t with 10, 30 and 60 degrees of freedom.
        for (t, freedom) in [(3.1693f64, 10), (2.7500, 30), (2.6603, 60)] {
            let r = t / (t * t + freedom as f64).sqrt();
            assert!((p_value(r, freedom + 2) - 0.01).abs() < 1e-5);
        }
    }
}
