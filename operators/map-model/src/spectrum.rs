//! The bands that models use, and the forms in which they see a spectrum.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use soilflow_records::Band;

/// Where water vapour leaves a satellite no signal (section 2.3 of the lead paper).
const WATER_VAPOUR_NM: [RangeInclusive<f64>; 2] = [1360.0..=1450.0, 1820.0..=1950.0];
/// Darker values are noise, which a logarithm or a ratio would blow up.
pub(crate) const DARKEST: f32 = 0.005;

/// The bands outside the water-vapour ranges, by rising wavelength.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Window {
    pub bands: Vec<Band>,
    /// Where each of them is among the sensor's bands.
    pub positions: Vec<usize>,
    pub sensor_bands: usize,
}

/// One spectrum in a window's bands.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(crate) struct Spectrum {
    pub reflectance: Vec<f32>,
    pub log: Vec<f32>,
    /// Reflectance over its continuum (equation 2 of the lead paper).
    pub removed: Vec<f32>,
}

impl Window {
    pub fn of(sensor: &[Band]) -> Window {
        let clear =
            |&at: &usize| !WATER_VAPOUR_NM.iter().any(|r| r.contains(&sensor[at].wavelength_nm.0));
        let mut positions: Vec<usize> = (0..sensor.len()).filter(clear).collect();
        positions.sort_by_key(|&at| sensor[at]);
        let bands = positions.iter().map(|&at| sensor[at]).collect();
        Window { bands, positions, sensor_bands: sensor.len() }
    }

    /// `None` unless there is a value for each of the sensor's bands, finite in the window's.
    pub fn keep(&self, sensed: &[f32]) -> Option<Vec<f32>> {
        if sensed.len() != self.sensor_bands || self.bands.is_empty() {
            return None;
        }
        let kept: Vec<f32> = self.positions.iter().map(|&at| sensed[at]).collect();
        kept.iter().all(|value| value.is_finite()).then_some(kept)
    }

    pub fn spectrum(&self, sensed: &[f32]) -> Option<Spectrum> {
        let mut reflectance = self.keep(sensed)?;
        reflectance.iter_mut().for_each(|value| *value = value.max(DARKEST));
        let log = reflectance.iter().map(|value| value.ln()).collect();
        Some(Spectrum { removed: self.remove_continuum(&reflectance), log, reflectance })
    }

    pub fn wavelength_nm(&self, band: usize) -> f32 {
        self.bands[band].wavelength_nm.0 as f32
    }

    /// The continuum is the upper convex hull (Clark and Roush 1984).
    fn remove_continuum(&self, reflectance: &[f32]) -> Vec<f32> {
        let mut hull: Vec<(usize, f32, f32)> = Vec::with_capacity(reflectance.len());
        for (band, &y) in reflectance.iter().enumerate() {
            let x = self.wavelength_nm(band);
            while let [.., (_, x0, y0), (_, x1, y1)] = hull[..]
                && (y1 - y0) * (x - x0) <= (y - y0) * (x1 - x0)
            {
                hull.pop();
            }
            hull.push((band, x, y));
        }
        let mut removed = vec![1.0; reflectance.len()];
        for (&(first, x0, y0), &(last, x1, y1)) in hull.iter().zip(&hull[1..]) {
            // Overlapping detectors can put two bands at one wavelength.
            let slope = if x1 > x0 { (y1 - y0) / (x1 - x0) } else { 0.0 };
            for band in first + 1..last {
                let continuum = y0 + slope * (self.wavelength_nm(band) - x0);
                removed[band] = reflectance[band] / continuum.max(DARKEST);
            }
        }
        removed
    }
}

#[cfg(test)]
mod tests {
    use soilflow_records::real;

    use super::*;

    #[test]
    fn water_vapour_is_dropped_and_a_trough_is_measured_from_the_hull() {
        let bands = [2000.0, 1400.0, 500.0, 1000.0, 750.0, 1900.0, 1500.0]
            .map(|nm| Band { wavelength_nm: real(nm), fwhm_nm: None });
        let sensed = [0.2, f32::NAN, 0.2, 0.4, 0.15, 9.0, 0.27];
        let spectrum = Window::of(&bands).spectrum(&sensed).unwrap();
        assert_eq!(spectrum.reflectance, [0.2, 0.15, 0.4, 0.27, 0.2]);
        for (removed, expected) in spectrum.removed.iter().zip([1.0, 0.5, 1.0, 0.9, 1.0]) {
            assert!((removed - expected).abs() < 1e-6, "{:?}", spectrum.removed);
        }
    }
}
