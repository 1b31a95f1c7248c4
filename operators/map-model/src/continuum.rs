//! Continuum removal for a block of pixels, at the few bands that a model reads.
//!
//! Above a band, the upper convex hull is the highest chord from a band before it to one after.
//! Under any slope, the points that stand highest on either side give a chord that is no lower than
//! one of that slope, so a few such steps find it. From there the hull is followed to the bands close
//! by, taking the steepest way on from each vertex (Jarvis 1973). These steps are the same for every
//! pixel, whereas a stack of vertices takes a branch at each band that no processor can predict.

use std::ops::Range;

use soilflow_numeric::vectorised_fn;

use crate::lanes::{LANES, Lanes};
use crate::spectrum::DARKEST;

/// The share of a line's height that rounding cannot reach.
const ROUNDING: f32 = 4.0 * f32::EPSILON;
/// The hull is followed over this many bands. Further on, a new search is quicker.
const MOST_FOLLOWED: usize = 10;
/// A search starts within this many bands, which costs little and mostly holds the answer.
const NEARBY: usize = 20;

/// One line for each pixel.
#[derive(Default)]
struct Edges {
    start_nm: Lanes,
    start: Lanes,
    slope: Lanes,
}

impl Edges {
    #[inline(always)]
    fn at(&self, nm: f32) -> Lanes {
        Lanes::each(|l| self.start.0[l] + self.slope.0[l] * (nm - self.start_nm.0[l]))
    }

    /// Each point over its line, and exactly 1 if it reaches that.
    #[inline(always)]
    fn ratios(&self, nm: f32, points: &Lanes) -> Lanes {
        let level = self.at(nm);
        Lanes::each(|l| {
            let (own, level) = (points.0[l], level.0[l]);
            let ratio = own / if level > DARKEST { level } else { DARKEST };
            if own + ROUNDING * (own + self.start.0[l]) >= level { 1.0 } else { ratio }
        })
    }
}

vectorised_fn! {
    /// Sets `removed` at the `wanted` bands, which rise, for the pixels that are `live`.
    pub(crate) fn remove_continuum(
        wavelengths_nm: &[f32],
        reflectance: &[Lanes],
        wanted: &[usize],
        live: &[bool; LANES],
        removed: &mut [Lanes],
    ) {
        let (mut edges, mut reached) = (Edges::default(), None);
        for &band in wanted {
            if band == 0 || band + 1 == reflectance.len() {
                removed[band] = Lanes([1.0; LANES]);
                continue;
            }
            let Some(from) = reached.replace(band).filter(|from| band - from <= MOST_FOLLOWED) else {
                edges = search(wavelengths_nm, reflectance, band, live);
                removed[band] = edges.ratios(wavelengths_nm[band], &reflectance[band]);
                continue;
            };
            for at in from..band {
                let (nm, own, ratios) = (wavelengths_nm[at], reflectance[at], removed[at]);
                if ratios.0.iter().zip(live).fold(false, |any, (r, live)| any | ((*r == 1.0) & live)) {
                    let slope = steepest(wavelengths_nm, reflectance, at);
                    let from_vertices = |new: &Lanes, old: &Lanes| {
                        Lanes::each(|l| if ratios.0[l] == 1.0 { new.0[l] } else { old.0[l] })
                    };
                    edges = Edges {
                        start_nm: from_vertices(&Lanes([nm; LANES]), &edges.start_nm),
                        start: from_vertices(&own, &edges.start),
                        slope: from_vertices(&slope, &edges.slope),
                    };
                }
                removed[at + 1] = edges.ratios(wavelengths_nm[at + 1], &reflectance[at + 1]);
            }
        }
    }
}

/// The edge of the hull that leads on from a band's wavelength, or else ends there.
#[inline(always)]
fn search(
    wavelengths_nm: &[f32],
    reflectance: &[Lanes],
    band: usize,
    live: &[bool; LANES],
) -> Edges {
    let (mut edges, bands, nm) = (Edges::default(), reflectance.len(), wavelengths_nm[band]);
    // Overlapping detectors can put several bands at one wavelength. They stay on one side.
    let longest_nm = wavelengths_nm[bands - 1];
    let split = wavelengths_nm.partition_point(|other| *other <= nm && *other < longest_nm);
    if split == 0 {
        return edges;
    }
    let join = |edges: &mut Edges, l: usize, first: usize, last: usize| {
        let (x0, y0) = (wavelengths_nm[first], reflectance[first].0[l]);
        let (x1, y1) = (wavelengths_nm[last], reflectance[last].0[l]);
        (edges.start_nm.0[l], edges.start.0[l], edges.slope.0[l]) = (x0, y0, (y1 - y0) / (x1 - x0));
    };
    let around = |reach: usize| (split.saturating_sub(reach), bands.min(split + reach));
    let (start, end) = around(NEARBY / 2);
    (0..LANES).for_each(|l| join(&mut edges, l, start, end - 1));
    for (start, end) in [around(NEARBY), around(bands)] {
        for _ in 0..bands {
            let (before, firsts) =
                highest(wavelengths_nm, reflectance, start..split, nm, &edges.slope);
            let (after, lasts) = highest(wavelengths_nm, reflectance, split..end, nm, &edges.slope);
            let (level, mut open) = (edges.at(nm), 0_u32);
            for (l, live) in live.iter().enumerate() {
                let clear = level.0[l] + ROUNDING * (level.0[l] + edges.start.0[l]);
                open |= u32::from(live & ((before.0[l] > clear) | (after.0[l] > clear))) << l;
            }
            if open == 0 {
                break;
            }
            while open != 0 {
                let l = open.trailing_zeros() as usize;
                join(&mut edges, l, firsts.0[l] as usize, lasts.0[l] as usize);
                open &= open - 1;
            }
        }
    }
    edges
}

vectorised_fn! {
    /// The greatest slope from a band to one of a longer wavelength, or zero if there is none.
    fn steepest(wavelengths_nm: &[f32], reflectance: &[Lanes], band: usize) -> Lanes {
        let (nm, own) = (wavelengths_nm[band], reflectance[band]);
        let next = wavelengths_nm.partition_point(|other| *other <= nm);
        let (mut best, mut rise, mut run) =
            (Lanes([f32::MIN; LANES]), Lanes::default(), Lanes([1.0; LANES]));
        for (x, y) in wavelengths_nm[next..].iter().zip(&reflectance[next..]) {
            let (across, per_nm) = (x - nm, (x - nm).recip());
            let up = Lanes::each(|l| y.0[l] - own.0[l]);
            let slope = Lanes::each(|l| up.0[l] * per_nm);
            rise = Lanes::each(|l| if slope.0[l] > best.0[l] { up.0[l] } else { rise.0[l] });
            run = Lanes::each(|l| if slope.0[l] > best.0[l] { across } else { run.0[l] });
            best = Lanes::each(|l| if slope.0[l] > best.0[l] { slope.0[l] } else { best.0[l] });
        }
        // Rounded as in fitting, since a tree's thresholds are the very values of its samples.
        Lanes::each(|l| rise.0[l] / run.0[l])
    }
}

vectorised_fn! {
    /// The height at `nm` of the highest line of this slope through one of the bands, and that band.
    fn highest(
        wavelengths_nm: &[f32],
        reflectance: &[Lanes],
        bands: Range<usize>,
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
                .map(|at| if at == 0 { 380.0 } else { 400.0 + 20.0 * f64::from(coarse(&mut rng)) })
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
            let wanted: Vec<usize> =
                all().filter(|_| rng.random_bool([0.6, 0.1, 0.2][case % 3])).collect();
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
