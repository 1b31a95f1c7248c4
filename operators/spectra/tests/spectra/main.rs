//! Tests of features, bare-soil rules and resampling.

mod bare_soil;
mod features;
mod resample;
mod spatial;

use std::path::PathBuf;

use soilflow_records::{Band, Patch, real};

/// Centres and widths of Sentinel-2A's bands at 10 and 20 m.
const SENTINEL_2: [(f64, f64); 10] = [
    (492.0, 66.0),
    (560.0, 36.0),
    (665.0, 31.0),
    (704.0, 15.0),
    (740.0, 15.0),
    (783.0, 20.0),
    (833.0, 106.0),
    (865.0, 21.0),
    (1614.0, 91.0),
    (2202.0, 175.0),
];

fn at(wavelengths_nm: impl IntoIterator<Item = f64>) -> Vec<Band> {
    wavelengths_nm.into_iter().map(|nm| Band { wavelength_nm: real(nm), fwhm_nm: None }).collect()
}

fn every(step_nm: usize, from_nm: usize, to_nm: usize) -> Vec<Band> {
    at((from_nm..=to_nm).step_by(step_nm).map(|nm| nm as f64))
}

fn sensor(bands: &[(f64, f64)]) -> Vec<Band> {
    let band = |&(nm, fwhm)| Band { wavelength_nm: real(nm), fwhm_nm: Some(real(fwhm)) };
    bands.iter().map(band).collect()
}

/// One row of pixels, each given by its spectrum.
fn strip(pixels: &[impl AsRef<[f32]>]) -> Patch {
    let bands = 0..pixels[0].as_ref().len();
    let reflectance = bands.flat_map(|band| pixels.iter().map(move |p| p.as_ref()[band])).collect();
    Patch { height: 1, width: pixels.len(), reflectance, usable: vec![true; pixels.len()] }
}

fn data(path: &str) -> PathBuf {
    let folder = std::env::var_os("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is set");
    PathBuf::from(folder).join("spectra").join(path)
}

/// A CSV file's header, and its rows with NaN for what is not a number.
fn table(path: &str) -> (Vec<String>, Vec<Vec<f64>>) {
    let mut reader = csv::Reader::from_path(data(path)).expect("a table");
    let header = reader.headers().expect("a header").iter().map(String::from).collect();
    let numbers =
        |row: csv::StringRecord| row.iter().map(|c| c.parse().unwrap_or(f64::NAN)).collect();
    (header, reader.records().map(|row| numbers(row.expect("a row"))).collect())
}
