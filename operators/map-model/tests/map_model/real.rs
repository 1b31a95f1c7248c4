//! Evaluation on real samples: lead on the Meuse, and zinc and copper with spectra from Peru.

use std::error::Error;
use std::path::PathBuf;

use soilflow_map_model::{MapEvaluation, MapRecipe, default_folds, evaluate};
use soilflow_records::{Band, Library, Target, real};
use soilflow_soil_model::{Recipe, Training, compare};

use crate::farm::{pixel, place};

/// The header and rows of a file among the test data.
pub fn table(path: &str) -> Result<(csv::StringRecord, Vec<csv::StringRecord>), Box<dyn Error>> {
    let mut reader =
        csv::Reader::from_path(PathBuf::from(std::env::var("SOILFLOW_TEST_DATA")?).join(path))?;
    Ok((reader.headers()?.clone(), reader.records().collect::<Result<_, _>>()?))
}

/// Places from the columns `x` and `y`, and spectra from those that a wavelength names.
fn library(set: &str, targets: &[&str]) -> Result<Library, Box<dyn Error>> {
    let (header, rows) = table(&format!("spectra/{set}/samples.csv"))?;
    let column = |name: &str| -> Option<Vec<Option<f64>>> {
        let at = header.iter().position(|heading| heading == name)?;
        Some(rows.iter().map(|row| row[at].parse().ok()).collect())
    };
    let bands: Vec<(usize, Band)> = (header.iter().enumerate())
        .filter_map(|(at, nm)| {
            Some((at, Band { wavelength_nm: real(nm.parse().ok()?), fwhm_nm: None }))
        })
        .collect();
    let spectrum = |row: &csv::StringRecord| {
        bands
            .iter()
            .map(|&(at, _)| row[at].parse().map(|percent: f32| percent / 100.0))
            .collect::<Result<_, _>>()
            .map(pixel)
    };
    let places = column("x").zip(column("y")).map(|(x, y)| {
        x.iter()
            .flatten()
            .zip(y.iter().flatten())
            .map(|(x, y)| place([x - 180e3, y - 332e3]))
            .collect()
    });
    let target = |name: &&str| Some(Target { name: name.to_string(), values: column(name)? });
    Ok(Library {
        patches: rows
            .iter()
            .filter(|_| !bands.is_empty())
            .map(spectrum)
            .collect::<Result<_, _>>()?,
        bands: bands.iter().map(|&(_, band)| band).collect(),
        places,
        covariates: Vec::new(),
        targets: targets.iter().filter_map(target).collect(),
    })
}

fn by_row_mod_5(library: &Library, recipe: MapRecipe) -> MapEvaluation {
    let folds: Vec<usize> = (0..library.targets[0].values.len()).map(|row| row % 5).collect();
    evaluate(library, &folds, recipe, &|_, _| {}).expect("the library is sound")
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn meuse_lead_is_kriged_from_coordinates_alone() {
    let library = library("meuse-pb", &["lead", "zinc", "copper", "cadmium", "om"]).unwrap();
    let evaluation = by_row_mod_5(&library, MapRecipe::Map);
    println!("{evaluation}");
    let lead: Vec<_> = evaluation.predictions.iter().filter(|p| p.target == "lead").collect();
    assert!(lead.iter().map(|p| p.row).eq(0..164));
    let centre = lead.iter().map(|p| p.observed).sum::<f64>() / 164.0;
    let errors: f64 = lead.iter().map(|p| (p.observed - p.predicted).powi(2)).sum();
    let r2 = 1.0 - errors / lead.iter().map(|p| (p.observed - centre).powi(2)).sum::<f64>();
    let coverage =
        lead.iter().filter(|p| (p.low..=p.high).contains(&p.observed)).count() as f64 / 164.0;
    assert!(r2 >= 0.5 && (0.85..=0.95).contains(&coverage), "R² {r2}, coverage {coverage}");
    let skill = &evaluation.targets[0].skill;
    assert!(skill.validated && (skill.r2 - r2).abs() < 1e-9 && skill.coverage == coverage);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn no_lab_value_bears_on_its_own_fold() {
    let mut library = library("meuse-pb", &["lead"]).unwrap();
    let folds = default_folds(&library);
    let forecasts = |library: &Library| -> Vec<[f64; 3]> {
        let predictions =
            evaluate(library, &folds, MapRecipe::Kriging, &|_, _| {}).unwrap().predictions;
        predictions
            .iter()
            .filter(|p| folds[p.row] == 2)
            .map(|p| [p.low, p.predicted, p.high])
            .collect()
    };
    let before = forecasts(&library);
    let held_out = library.targets[0].values.iter_mut().zip(&folds).filter(|(_, fold)| **fold == 2);
    held_out.for_each(|(value, _)| *value = Some(-5000.0));
    assert!(before.len() > 25 && before == forecasts(&library));
    let refusal = evaluate(&library, &folds, MapRecipe::Boruta, &|_, _| {}).unwrap_err();
    assert!(refusal.to_string().starts_with("lead: the boruta recipe needs bands"));
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_five_learners_are_compared_on_peruvian_zinc_and_copper() {
    let evaluation =
        by_row_mod_5(&library("peru-metals", &["Zn", "Cu"]).unwrap(), MapRecipe::Boruta);
    println!("{evaluation}");
    assert_eq!(evaluation.predictions.len(), 2 * 190);
    assert!(evaluation.predictions.iter().all(|p| p.low <= p.predicted && p.predicted <= p.high));
    for target in &evaluation.targets {
        assert_eq!(target.candidates.iter().flat_map(|c| &c.skill).count(), 5);
        assert!((0.85..=0.95).contains(&target.skill.coverage));
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_distilled_ensemble_keeps_most_of_the_originals_skill() {
    let library = library("peru-metals", &["Zn"]).unwrap();
    let evaluation = by_row_mod_5(&library, MapRecipe::Map);
    let ensemble = evaluation.targets[0].candidates.iter().find(|c| c.name == "ensemble").unwrap();
    let folds: Vec<usize> = (0..190).map(|row| row % 5).collect();
    let mut clear = library.bands.clone();
    clear.retain(|band| !matches!(band.wavelength_nm.0, 1360.0..=1450.0 | 1820.0..=1950.0));
    let training = Training::from_library(library, Vec::new()).unwrap().resampled(&clear).unwrap();
    let original = compare(&training, &folds, &[Recipe::default()]).unwrap()[0].r2[0];
    println!("{evaluation}\nthe original ensemble's R² is {original:.3}");
    assert!(ensemble.skill.as_ref().unwrap().r2 > 0.75 * original && ensemble.chosen);
}
