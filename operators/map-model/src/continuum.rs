//! Continuum removal for a block of pixels, at the few bands that a model reads.
//!
//! Above a band, the upper convex hull is the highest chord from a band before it to one after.
//! Under any slope, the points that stand highest on either side give a chord that is no lower than
//! one of that slope, so a few such steps find it. They are the same for every pixel, whereas
//! building the whole hull takes a branch at each band that no processor can predict.

use multiversion::multiversion;

use crate::lanes::{LANES, Lanes};
use crate::spectrum::DARKEST;

/// A point counts as above a chord if it is this many times as high, which rounding cannot make it.
const CLEARLY_ABOVE: f32 = 1.0 + 4.0 * f32::EPSILON;

/// One chord for each pixel.
#[derive(Default)]
struct Chords {
    start_nm: Lanes,
    start: Lanes,
    slope: Lanes,
    /// The band at which it ends, if it is an edge of the hull; else zero.
    end: [usize; LANES],
}

impl Chords {
    #[inline(always)]
    fn at(&self, nm: f32) -> Lanes {
        Lanes::each(|l| self.start.0[l] + self.slope.0[l] * (nm - self.start_nm.0[l]))
    }
}

/// Sets `removed` at the `wanted` bands, which rise, for the pixels that are `live`.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(crate) fn remove_continuum(
    wavelengths_nm: &[f32],
    reflectance: &[Lanes],
    wanted: &[usize],
    live: &[bool; LANES],
    removed: &mut [Lanes],
) {
    let (mut chords, bands) = (Chords::default(), reflectance.len());
    for &band in wanted {
        if band == 0 || band + 1 == bands {
            removed[band] = Lanes([1.0; LANES]);
            continue;
        }
        let (nm, own) = (wavelengths_nm[band], &reflectance[band]);
        let mut open = *live;
        open.iter_mut().zip(&chords.end).for_each(|(open, end)| *open &= *end < band);
        for step in 0..bands {
            if open == [false; LANES] {
                break;
            }
            let (before, first) = highest(wavelengths_nm, reflectance, 0..band, nm, &chords.slope);
            let (after, last) =
                highest(wavelengths_nm, reflectance, band + 1..bands, nm, &chords.slope);
            let level = chords.at(nm);
            for (l, open) in open.iter_mut().enumerate().filter(|(_, open)| **open) {
                *open = step == 0 || before.0[l].max(after.0[l]) > level.0[l] * CLEARLY_ABOVE;
                if *open {
                    let (first, last) = (first.0[l] as usize, last.0[l] as usize);
                    let (x0, y0) = (wavelengths_nm[first], reflectance[first].0[l]);
                    let (x1, y1) = (wavelengths_nm[last], reflectance[last].0[l]);
                    // Overlapping detectors can put several bands at one wavelength.
                    chords.slope.0[l] = if x1 > x0 { (y1 - y0) / (x1 - x0) } else { 0.0 };
                    (chords.start_nm.0[l], chords.start.0[l], chords.end[l]) = (x0, y0, last);
                }
            }
        }
        let level = chords.at(nm);
        for (l, (removed, end)) in removed[band].0.iter_mut().zip(&mut chords.end).enumerate() {
            let is_vertex = (own.0[l] > level.0[l]) | (*end == band);
            *removed = if is_vertex { 1.0 } else { own.0[l] / level.0[l].max(DARKEST) };
            *end = if is_vertex { 0 } else { *end };
        }
    }
}

/// The height at `nm` of the highest line of this slope through one of the bands, and that band.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn highest(
    wavelengths_nm: &[f32],
    reflectance: &[Lanes],
    bands: std::ops::Range<usize>,
    nm: f32,
    slope: &Lanes,
) -> (Lanes, Lanes) {
    let mut band = bands.start as f32;
    let (mut best, mut best_band) = (Lanes([f32::MIN; LANES]), Lanes([band; LANES]));
    for (x, y) in wavelengths_nm[bands.clone()].iter().zip(&reflectance[bands]) {
        let height = Lanes::each(|l| y.0[l] + slope.0[l] * (nm - x));
        best_band = Lanes::each(|l| if height.0[l] > best.0[l] { band } else { best_band.0[l] });
        best = Lanes::each(|l| if height.0[l] > best.0[l] { height.0[l] } else { best.0[l] });
        band += 1.0;
    }
    (best, best_band)
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use soilflow_records::{Band, real};

    use super::*;
    use crate::spectrum::Window;

    #[test]
    fn any_choice_of_bands_is_as_under_the_whole_hull() {
        let mut rng = crate::seeded();
        for case in 0..300 {
            // Coarse steps give bands at one wavelength, and points on one line.
            let coarse = |rng: &mut rand_chacha::ChaCha8Rng| rng.random_range(0..40_u8);
            let bands: Vec<Band> = (0..1 + case % 60)
                .map(|_| 400.0 + 20.0 * f64::from(coarse(&mut rng)))
                .map(|nm| Band { wavelength_nm: real(nm), fwhm_nm: None })
                .collect();
            let window = Window::of(&bands);
            let spectra = [(); LANES].map(|()| {
                let value = |band: &Band| {
                    let arch = (band.wavelength_nm.0 as f32 / 400.0).sin() * (case % 2) as f32;
                    0.3 * arch + 0.002 * f32::from(coarse(&mut rng))
                };
                window.spectrum(&bands.iter().map(value).collect::<Vec<_>>()).unwrap()
            });
            let all = || 0..bands.len();
            let nm: Vec<f32> = all().map(|band| window.wavelength_nm(band)).collect();
            let reflectance: Vec<_> =
                all().map(|band| Lanes::each(|l| spectra[l].reflectance[band])).collect();
            let wanted: Vec<usize> = all().filter(|_| rng.random_bool(0.6)).collect();
            let mut removed = vec![Lanes::default(); bands.len()];
            remove_continuum(&nm, &reflectance, &wanted, &[true; LANES], &mut removed);
            for (band, (l, spectrum)) in
                wanted.iter().flat_map(|b| spectra.iter().enumerate().map(move |s| (*b, s)))
            {
                let (found, expected) = (removed[band].0[l], spectrum.removed[band]);
                assert!((found - expected).abs() < 1e-5, "{case}, {band}: {found}, {expected}");
            }
        }
    }
}
