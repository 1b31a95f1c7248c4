//! Scores recipes on a public library, as in `docs/soil-model.md`.
//!
//! `ablation SET BLOCK [RECIPE...]` cross-validates with fold = (row / BLOCK) mod 5. The sets are
//! read from the folder that `SOILFLOW_TEST_DATA` names.

#[path = "../tests/suite/public_sets.rs"]
mod public_sets;

use std::error::Error;

use soilflow_soil_model::{Recipe, compare};

/// Beside every named recipe: the default without each member, and with each other one.
const VARIANTS: [&str; 7] = [
    "mean+plsr+extra-trees",
    "mean+kernel-ridge+extra-trees",
    "mean+kernel-ridge+plsr",
    "default+forest",
    "default+boosting",
    "default+knn",
    "default+encoder",
];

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
    let training = public_sets::load(set);
    let folds = public_sets::folds(&training, block.parse::<std::num::NonZeroUsize>()?.get());
    let targets: Vec<&str> = training.targets.iter().map(|target| target.name.as_str()).collect();
    println!("{:32} score  R² of {}", "recipe", targets.join(", "));
    for (name, result) in names.iter().zip(compare(&training, &folds, &recipes)?) {
        println!("{name:32} {:.3}  {:.3?}", result.score, result.r2);
    }
    Ok(())
}
