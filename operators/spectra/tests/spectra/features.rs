use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use ndarray::{Array3, Axis};
use ndarray_npy::NpzReader;
use soilflow_records::Patch;
use soilflow_spectra::Features;

use crate::{at, data, every, strip, table};

fn read_patch(path: &Path) -> Patch {
    let mut archive = NpzReader::new(File::open(path).expect("a file")).expect("an archive");
    let values: Array3<i16> = archive.by_name("data").expect("values");
    let outside: Array3<bool> = archive.by_name("mask").expect("a mask");
    Patch {
        height: values.dim().1,
        width: values.dim().2,
        reflectance: values.iter().map(|&value| f32::from(value) / 1e4).collect(),
        usable: outside.index_axis(Axis(0), 0).iter().map(|outside| !outside).collect(),
    }
}

fn columns<const N: usize>(rows: &[[f32; N]]) -> Vec<Vec<f32>> {
    (0..N).map(|column| rows.iter().map(|row| row[column]).collect()).collect()
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn real_patches_agree_with_numpy_scipy_and_pywavelets() {
    let paths: Vec<_> =
        fs::read_dir(data("hyperview/patches")).unwrap().map(|file| file.unwrap().path()).collect();
    let output = Command::new(std::env::var_os("SOILFLOW_TEST_PYTHON").unwrap())
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference.py"))
        .arg(data("hyperview/wavelengths.csv"))
        .args(&paths)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let references: Vec<BTreeMap<String, Vec<Vec<f64>>>> =
        serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(references.len(), 12);

    let bands = at(table("hyperview/wavelengths.csv").1.iter().map(|row| row[1]));
    for (path, reference) in paths.iter().zip(references) {
        let features = Features::of(&bands, &read_patch(path)).unwrap();
        for (name, arrays) in [
            ("mean", vec![features.mean]),
            ("derivatives", features.derivatives),
            ("wavelet", features.wavelet),
            ("fourier", columns(&features.fourier)),
            ("singular_values", columns(&features.singular_values)),
            ("singular_ratios", columns(&features.singular_ratios)),
        ] {
            assert_eq!(arrays.len(), reference[name].len(), "{name}");
            for (ours, theirs) in arrays.iter().zip(&reference[name]) {
                assert_eq!(ours.len(), theirs.len(), "{name}");
                let scale = theirs.iter().fold(0.0, |most, value| value.abs().max(most));
                for (&ours, theirs) in ours.iter().zip(theirs) {
                    let error = (f64::from(ours) - theirs).abs();
                    assert!(error <= 1e-6 * scale, "{path:?} {name}: {ours} against {theirs}");
                }
            }
        }
    }
}

#[test]
fn only_usable_finite_pixels_count() {
    let mut patch = strip(&[[0.2], [0.4], [f32::NAN], [0.9]]);
    patch.usable[3] = false;
    let features = Features::of(&at([665.0]), &patch).unwrap();
    assert!((features.mean[0] - 0.3).abs() < 1e-7);
    assert_eq!(features.pixels, 2);
    assert_eq!(Features::of(&at([665.0]), &strip(&[[0.2], [0.4]])), Some(features));

    patch.usable.fill(false);
    assert_eq!(Features::of(&at([665.0]), &patch), None);
}

#[test]
fn a_patch_of_the_wrong_size_has_no_features() {
    let patch = strip(&[[0.2, 0.3]]);
    assert_eq!(Features::of(&at([665.0]), &patch), None);
    assert_eq!(Features::of(&at([560.0, 665.0]), &Patch { height: 2, ..patch }), None);
    let empty = Patch { height: 0, width: 0, reflectance: Vec::new(), usable: Vec::new() };
    assert_eq!(Features::of(&at([665.0]), &empty), None);
}

#[test]
fn features_follow_the_band_count_and_survive_storage() {
    for (count, derivatives, levels) in [(1, 0, 0), (2, 1, 0), (4, 3, 0), (15, 3, 0), (16, 3, 5)] {
        let bands = every(10, 500, 490 + 10 * count);
        let ramp: Vec<f32> = (0..count).map(|band| 0.1 + 0.01 * band as f32).collect();
        let features = Features::of(&bands, &strip(&[&ramp, &ramp])).unwrap();
        assert_eq!((features.derivatives.len(), features.wavelet.len()), (derivatives, levels));
        let mut slopes = features.derivatives.iter().take(1).flatten();
        assert!(slopes.all(|slope| (slope - 0.001).abs() < 1e-8));
        let stored = postcard::to_stdvec(&features).unwrap();
        assert_eq!(postcard::from_bytes::<Features>(&stored).unwrap(), features);
    }
}

#[test]
fn two_bands_at_one_wavelength_give_finite_derivatives() {
    let bands = at([900.0, 910.0, 910.0, 920.0]);
    let features = Features::of(&bands, &strip(&[[0.2, 0.21, 0.22, 0.23]])).unwrap();
    assert!(features.derivatives.concat().iter().all(|slope| slope.abs() < 0.01));
}

#[test]
fn a_large_diagonal_image_has_its_diagonal_as_singular_values() {
    let side = 300;
    let mut reflectance = vec![0.0; side * side];
    (0..3).for_each(|i| reflectance[100 * i * (side + 1)] = 0.2 * (i + 1) as f32);
    let patch = Patch { height: side, width: side, reflectance, usable: vec![true; side * side] };
    let features = Features::of(&at([665.0]), &patch).unwrap();
    for (found, expected) in
        features.spatial_parts().flatten().zip([0.6, 0.4, 0.2, 0.0, 0.0, 2.0 / 3.0, 0.5, 0.0, 0.0])
    {
        assert!((found - expected).abs() < 1e-6, "{found} against {expected}");
    }
    let lit: Vec<usize> = (0..16).filter(|&cell| features.grid[cell][0] > 0.0).collect();
    assert_eq!(lit, [0, 5, 10]);
}
