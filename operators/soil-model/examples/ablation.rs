//! Scores recipes on a public library, as in `docs/soil-model.md`.
//!
//! `ablation SET BLOCK [RECIPE...]` cross-validates with fold = (row / BLOCK) mod 5. The sets are
//! read from the folder that `SOILFLOW_TEST_DATA` names. `SET@planetscope` first resamples the
//! set to four broad bands.

#[path = "../tests/soil_model/public_sets.rs"]
mod public_sets;

use std::error::Error;

use soilflow_records::{Band, real};
use soilflow_soil_model::{Recipe, compare};

/// Beside every named recipe: the default with extra trees, and that less or plus one member.
const VARIANTS: [&str; 7] = [
    "default+extra-trees",
    "mean+plsr+extra-trees+knn",
    "mean+kernel-ridge+extra-trees+knn",
    "mean+kernel-ridge+plsr+extra-trees",
    "default+extra-trees+forest",
    "default+extra-trees+boosting",
    "default+extra-trees+encoder",
];

const PLANETSCOPE: [Band; 4] =
    [band(490.0, 50.0), band(565.0, 36.0), band(665.0, 31.0), band(865.0, 40.0)];

const fn band(wavelength_nm: f64, fwhm_nm: f64) -> Band {
    Band { wavelength_nm: real(wavelength_nm), fwhm_nm: Some(real(fwhm_nm)) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [set, block, names @ ..] = arguments.as_slice() else {
        return Err("usage: ablation SET BLOCK [RECIPE...]".into());
    };
    let names: Vec<&str> = match names {
        [] => Recipe::NAMES.into_iter().chain(VARIANTS).collect(),
        names => names.iter().map(String::as_str).collect(),
    };
    let recipes = names.iter().map(|name| name.parse()).collect::<Result<Vec<Recipe>, _>>()?;
    let training = match set.strip_suffix("@planetscope") {
        Some(set) => public_sets::load(set).resampled(&PLANETSCOPE)?,
        None => public_sets::load(set),
    };
    let folds = public_sets::folds(&training, block.parse::<std::num::NonZeroUsize>()?.get());
    let targets: Vec<&str> = training.targets.iter().map(|target| target.name.as_str()).collect();
    println!("{:36} score  R² of {}", "recipe", targets.join(", "));
    for (name, result) in names.iter().zip(compare(&training, &folds, &recipes)?) {
        println!("{name:36} {:.3}  {:.3?}", result.score, result.r2);
    }
    Ok(())
}
