//! soilflow's side of `integration-tests/benches/patches.py`, which makes the folder.
//!
//! `patches train FOLDER RECIPE` fits a model to the patches in `FOLDER/known`. It stores the model,
//! and writes it as JSON too, for the peer. `patches predict FOLDER` estimates the patches in
//! `FOLDER/new`, writes their features and estimates there, and prints the seconds that each took.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::time::Instant;

use ndarray::{Array1, Array2, s};
use ndarray_npy::{read_npy, write_npy};
use rayon::prelude::*;
use soilflow_records::{Band, Estimate, Library, Patch, Target, real};
use soilflow_soil_model::{SoilModel, Training, train};
use soilflow_spectra::Features;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.as_slice() {
        [command, folder, recipe] if command == "train" => fit(Path::new(folder), recipe),
        [command, folder] if command == "predict" => predict(Path::new(folder)),
        _ => Err("usage: patches train FOLDER RECIPE | patches predict FOLDER".into()),
    }
}

fn fit(folder: &Path, recipe: &str) -> Result<()> {
    let (bands, patches) = read(&folder.join("known"))?;
    let values: Array2<f64> = read_npy(folder.join("known/lab.npy"))?;
    let target = |at: usize| Target {
        name: format!("property {at}"),
        values: values.column(at).iter().copied().map(Some).collect(),
    };
    let targets = (0..values.ncols()).map(target).collect();
    let library = Library { bands, patches, places: None, covariates: Vec::new(), targets };
    let model = train(&Training::from_library(library, Vec::new())?, recipe.parse()?, &|_, _| {})?;
    fs::write(folder.join("model"), model.to_bytes())?;
    Ok(fs::write(folder.join("model.json"), serde_json::to_vec(&model)?)?)
}

fn predict(folder: &Path) -> Result<()> {
    let model = SoilModel::from_bytes(&fs::read(folder.join("model"))?)?;
    let (bands, patches) = read(&folder.join("new"))?;

    let started = Instant::now();
    let features = patches.par_iter().with_max_len(1).map(|patch| Features::of(&bands, patch));
    let features = features.collect::<Option<Vec<_>>>().ok_or("a patch has no usable pixel")?;
    let described = Instant::now();
    let estimates = model.predict_all(&bands, &features)?;
    println!("{} {}", (described - started).as_secs_f64(), described.elapsed().as_secs_f64());

    let flatten = |features: &Features| -> Vec<f32> {
        let grid = features.grid.iter().map(Vec::as_slice);
        let parts = features.spectral_parts().chain(features.spatial_parts()).chain(grid);
        parts.flatten().copied().collect()
    };
    let numbers = |estimate: &Option<Estimate>| match estimate {
        Some(e) => [e.value.0, e.low.0, e.high.0, e.validated.into()],
        None => [f64::NAN; 4],
    };
    let features = Array1::from_iter(features.iter().flat_map(flatten));
    let estimates = Array1::from_iter(estimates.iter().flatten().flat_map(numbers));
    write_npy(folder.join("soilflow-features.npy"), &features)?;
    Ok(write_npy(folder.join("soilflow-estimates.npy"), &estimates)?)
}

/// The pixels of one patch follow those of the last.
fn read(folder: &Path) -> Result<(Vec<Band>, Vec<Patch>)> {
    let wavelengths_nm: Array1<f64> = read_npy(folder.join("wavelengths.npy"))?;
    let shapes: Array2<i64> = read_npy(folder.join("shapes.npy"))?;
    let usable: Array1<bool> = read_npy(folder.join("usable.npy"))?;
    let reflectance: Array1<f32> = read_npy(folder.join("reflectance.npy"))?;
    let band = |&nm: &f64| Band { wavelength_nm: real(nm), fwhm_nm: None };
    let bands: Vec<Band> = wavelengths_nm.iter().map(band).collect();
    let (mut patches, mut start) = (Vec::new(), 0);
    for shape in shapes.outer_iter() {
        let (height, width) = (usize::try_from(shape[0])?, usize::try_from(shape[1])?);
        let end = start + height * width;
        let reflectance = reflectance.slice(s![start * bands.len()..end * bands.len()]).to_vec();
        let usable = usable.slice(s![start..end]).to_vec();
        patches.push(Patch { height, width, reflectance, usable });
        start = end;
    }
    Ok((bands, patches))
}
