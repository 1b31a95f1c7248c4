//! Means, grids and singular values against their definitions and a full SVD.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linalg::traits::svd::SVDDecomposable;
use soilflow_records::Patch;
use soilflow_spectra::{Features, GRID_SIDE};

use crate::at;

/// Bands that converge at different rates share a register, and the last one is partly empty.
const BANDS: usize = 11;

fn value(band: usize, row: usize, column: usize, noise: f32) -> f32 {
    let (y, x) = (row as f32, column as f32);
    match band {
        0 => 0.2 + 0.05 * (y / 7.0).sin() * (x / 5.0).cos() + 0.004 * noise,
        1 => 0.3 + 0.004 * noise,
        2 => 0.25,
        3 => 0.0,
        // Equal blocks repeat a singular value, which iteration from one vector would miss.
        4 => 0.4 * f32::from(row / 6 == column / 6),
        5 => f32::from(row == column) * (1.0 + 1e-5 * noise),
        // A few bright pixels that the first rows to be reduced know nothing of.
        6 => 1e-3 * noise + f32::from(row == column && row < 7),
        7 => 1e-30 * noise,
        8 => 1e30 * noise,
        _ => noise - 0.5,
    }
}

fn patch(height: usize, width: usize, mask: usize, rng: &mut impl Rng) -> Patch {
    let places = || (0..height).flat_map(|row| (0..width).map(move |column| (row, column)));
    let mut is_usable = |(row, column): (usize, usize)| {
        let (y, x) = (row as f32 / height as f32 - 0.5, column as f32 / width as f32 - 0.5);
        match mask {
            0 => true,
            1 => (x + 0.6 * y).abs() < 0.3 && (y - 0.4 * x).abs() < 0.35,
            2 => y.abs() > 0.2 && x.abs() > 0.1,
            _ => rng.random_bool(0.6),
        }
    };
    let mut usable: Vec<bool> = places().map(&mut is_usable).collect();
    usable[height / 2 * width + width / 2] = true;
    let mut reflectance = Vec::new();
    for band in 0..BANDS {
        reflectance.extend(places().zip(&usable).map(|((row, column), usable)| match usable {
            true => value(band, row, column, rng.random()),
            false => f32::NAN,
        }));
    }
    Patch { height, width, reflectance, usable }
}

fn describe(patch: &Patch) -> Features {
    Features::of(&at((0..BANDS).map(|band| 500.0 + band as f64)), patch).expect("features")
}

fn cases() -> impl Iterator<Item = Patch> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let sizes = [(1, 9), (9, 1), (2, 2), (3, 7), (11, 11), (30, 25), (45, 110), (101, 62)];
    let cases = sizes.into_iter().flat_map(|size| (0..4).map(move |mask| (size, mask)));
    cases.map(move |((height, width), mask)| patch(height, width, mask, &mut rng))
}

#[test]
fn singular_values_are_those_of_a_full_svd() {
    for (case, patch) in cases().enumerate() {
        let planes = patch.reflectance.chunks(patch.usable.len());
        for (band, (plane, found)) in planes.zip(describe(&patch).singular_values).enumerate() {
            let kept = |(&value, &usable): (&f32, &bool)| if usable { value.into() } else { 0.0 };
            let image: Vec<f64> = plane.iter().zip(&patch.usable).map(kept).collect();
            // smartcore's SVD wants the longer side down, and entries of about 1.
            let scale = image.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
            let (long, short) = (patch.height.max(patch.width), patch.height.min(patch.width));
            let image = image.iter().map(|value| value / scale).collect();
            let image = DenseMatrix::new(long, short, image, patch.width > patch.height).unwrap();
            let mut expected = Vec::from_iter(image.svd().unwrap().s.iter().map(|s| s * scale));
            expected.resize(5, 0.0);
            for (&found, &exact) in found.iter().zip(&expected) {
                let is_right = match exact > 1e-5 * expected[0] {
                    true => (f64::from(found) / exact - 1.0).abs() < 1e-6,
                    false => f64::from(found) <= 2.0 * exact,
                };
                assert!(is_right, "case {case}, band {band}: {found} against {expected:?}");
            }
        }
    }
}

#[test]
fn each_cell_has_the_mean_of_its_pixels() {
    for patch in cases() {
        let features = describe(&patch);
        let pixels: Vec<usize> = (0..patch.usable.len()).filter(|&p| patch.usable[p]).collect();
        let cells = |places: Vec<usize>| -> Vec<usize> {
            let (first, last) = (places.iter().min().unwrap(), places.iter().max().unwrap());
            places.iter().map(|place| (place - first) * GRID_SIDE / (last + 1 - first)).collect()
        };
        let down = cells(pixels.iter().map(|pixel| pixel / patch.width).collect());
        let across = cells(pixels.iter().map(|pixel| pixel % patch.width).collect());
        let mean = |keep: &dyn Fn(usize) -> bool| {
            let kept = (0..pixels.len()).filter(|&at| keep(at));
            let values: Vec<f64> = kept.map(|at| patch.reflectance[pixels[at]].into()).collect();
            (!values.is_empty()).then(|| (values.iter().sum::<f64>() / values.len() as f64) as f32)
        };
        assert_eq!((features.pixels, Some(features.mean[0])), (pixels.len(), mean(&|_| true)));
        for (cell, spectrum) in features.grid.iter().enumerate() {
            let expected = mean(&|at| down[at] * GRID_SIDE + across[at] == cell);
            assert_eq!(spectrum[0], expected.unwrap_or(features.mean[0]));
        }
    }
}

#[test]
fn threads_do_not_change_the_features() {
    let patch = patch(100, 90, 0, &mut ChaCha8Rng::seed_from_u64(1));
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| describe(&patch))
    });
    assert!(one == three);
}
