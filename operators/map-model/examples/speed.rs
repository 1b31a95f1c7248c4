//! Times fitting and mapping on one core, on the tests' simulated farm.

#[allow(dead_code)]
#[path = "../tests/suite/farm.rs"]
mod farm;

use std::time::Instant;

use farm::{Farm, LIMIT, bands, pixel, place, raster};
use soilflow_map_model::{MapRecipe, default_folds, evaluate, fit};
use soilflow_records::{Library, Target};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let mut farm = Farm::new(1);
    let with_scene = farm.survey_with_scene(80);
    let places: Vec<_> = raster(500).into_iter().map(place).collect();
    let soils: Vec<Vec<f32>> =
        (0..5000).map(|at| farm.spectrum(f64::from(20 + at % 100))).collect();
    let spectra: Vec<_> = soils.iter().cycle().take(places.len()).map(|s| Some(&s[..])).collect();
    for survey in [farm.survey(80), farm.survey(10_000), with_scene] {
        let start = Instant::now();
        let model = fit(&survey, &|_, _| {})?;
        let fitting = start.elapsed();
        let cells = model.predict(&places, &spectra, &vec![Some(LIMIT); places.len()]);
        let per_cell = (start.elapsed() - fitting) / u32::try_from(cells.len())?;
        let winner = model.candidates().iter().find(|c| c.chosen).map_or("", |c| &c.name);
        let samples = survey.values.len();
        println!(
            "{samples} samples, {winner}: fit {fitting:.2?}, {per_cell:.1?} for each of {} cells",
            cells.len()
        );
    }

    let lead = farm.survey(200);
    let library = Library {
        bands: bands(),
        patches: lead.values.iter().map(|&lead| pixel(farm.spectrum(lead))).collect(),
        places: lead.places,
        covariates: Vec::new(),
        targets: vec![Target {
            name: "pb".into(),
            values: lead.values.into_iter().map(Some).collect(),
        }],
    };
    let start = Instant::now();
    let evaluation = evaluate(&library, &default_folds(&library), MapRecipe::Map, &|_, _| {})?;
    println!("{evaluation}\nevaluated in {:.1?}", start.elapsed());
    Ok(())
}
