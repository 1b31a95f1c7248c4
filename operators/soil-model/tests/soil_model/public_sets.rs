//! The public spectral libraries under `SOILFLOW_TEST_DATA`.

use std::path::PathBuf;

use soilflow_records::{Band, Library, Patch, Target, real};
use soilflow_soil_model::Training;

/// `hyperview`, `peru-metals` or `limesoda-ssp460`.
pub fn load(set: &str) -> Training {
    let (spectra, labels, full_scale, targets): (_, _, f64, &[&str]) = match set {
        "hyperview" => ("train_mean_spectra.csv", "train_gt.csv", 1e4, &["P", "K", "Mg", "pH"]),
        "peru-metals" => {
            ("samples.csv", "samples.csv", 100.0, &["Zn", "Cu", "Fe", "Mn", "P", "N", "C"])
        }
        "limesoda-ssp460" => {
            ("samples.csv", "samples.csv", 100.0, &["SOC_target", "pH_target", "Clay_target"])
        }
        _ => panic!("there is no set {set}"),
    };
    let (bands, patches) = patches(set, spectra, full_scale);
    let unlabelled = match set {
        "hyperview" => self::patches(set, "test_mean_spectra.csv", full_scale).1,
        _ => Vec::new(),
    };
    let mut columns = columns(set, labels);
    columns.retain(|column| targets.contains(&column.name.as_str()));
    columns.sort_by_key(|column| targets.iter().position(|name| *name == column.name));
    let library =
        Library { bands, patches, places: None, covariates: Vec::new(), targets: columns };
    Training::from_library(library, unlabelled).expect("a sound library")
}

/// Runs of `block` rows take the five folds in turn.
pub fn folds(training: &Training, block: usize) -> Vec<usize> {
    (0..training.features.len()).map(|row| row / block % 5).collect()
}

/// A CSV file in one of the folders under `spectra`.
pub fn open(folder: &str, file: &str) -> csv::Reader<std::fs::File> {
    let data = std::env::var_os("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is set");
    let path = PathBuf::from(data).join("spectra").join(folder).join(file);
    csv::Reader::from_path(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn columns(set: &str, file: &str) -> Vec<Target> {
    let mut reader = open(set, file);
    let names = reader.headers().expect("a header").clone();
    let records: Vec<_> = reader.records().map(|record| record.expect("a row")).collect();
    let column = |(at, name): (usize, &str)| Target {
        name: name.into(),
        values: records.iter().map(|record| record[at].parse().ok()).collect(),
    };
    names.iter().enumerate().map(column).collect()
}

fn patches(set: &str, file: &str, full_scale: f64) -> (Vec<Band>, Vec<Patch>) {
    let spectral = columns(set, file).into_iter().filter_map(|Target { name, values }| {
        let wavelength_nm = real(name.trim_start_matches("wl_").parse().ok()?);
        Some((Band { wavelength_nm, fwhm_nm: None }, values))
    });
    let (bands, values): (Vec<Band>, Vec<Vec<Option<f64>>>) = spectral.unzip();
    let patch = |row: usize| {
        let reflectance = values.iter().map(|band| band[row].expect("a number") / full_scale);
        let reflectance = reflectance.map(|value| value as f32).collect();
        Patch { height: 1, width: 1, reflectance, usable: vec![true] }
    };
    (bands, (0..values[0].len()).map(patch).collect())
}
