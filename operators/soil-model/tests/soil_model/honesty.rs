//! Held-out figures must be what new samples will see.

use std::collections::BTreeSet;

use rand::Rng;
use soilflow_records::{LonLat, Target, real};
use soilflow_soil_model::{MIN_SAMPLES, Recipe, Training, compare, default_folds, evaluate, train};
use soilflow_spectra::Features;

use crate::quiet;
use crate::simulated::{Soil, every, planetscope, rng, select, spectra};

/// Thirty samples, each scanned three times with this much noise.
fn replicated(noise: f32) -> Training {
    let rows: Vec<usize> = (0..90).map(|row| row / 3).collect();
    let mut training = select(&spectra(&every(20, 400, 1000), 30, 1), &rows);
    let mut rng = rng(2);
    for features in &mut training.features {
        features.mean.iter_mut().for_each(|r| *r *= 1.0 + noise * rng.random_range(-1.0..1.0));
    }
    training
}

fn assert_learns_no_noise(training: &Training) {
    let model = train(training, Recipe::default(), &quiet).expect("a model");
    let noise = &model.skill()[1];
    assert!(!noise.validated && noise.r2 < 0.1, "{noise:?}");
}

#[test]
fn repeated_scans_do_not_leak() {
    for noise in [0.0, 0.0001, 0.003] {
        let training = replicated(noise);
        assert_learns_no_noise(&training);
        let folds = default_folds(&training);
        assert!(folds.chunks(3).all(|scans| scans == [scans[0]; 3]), "{noise}: {folds:?}");
    }
}

#[test]
fn repeats_do_not_train_for_a_fold_that_splits_them() {
    let folds: Vec<usize> = (0..90).map(|row| row % 9).collect();
    let training = replicated(0.0);
    let error = evaluate(
        &training,
        &(0..90).map(|row| row % 2).collect::<Vec<_>>(),
        Recipe::default(),
        &quiet,
    );
    assert!(error.unwrap_err().to_string().starts_with("without fold 0, carbon has 0 distinct"));
    let evaluation = evaluate(&training, &folds, "kernel-ridge".parse().unwrap(), &quiet).unwrap();
    assert!(evaluation.skill[1].r2 < 0.1 && evaluation.repeats == 90, "{evaluation}");
    assert!(evaluation.to_string().contains("90 rows repeat"));
}

/// Thirty fields of four samples, in which `noise` and the soil differ only between fields.
fn fields() -> Training {
    let bands = every(20, 400, 1000);
    let (mut training, mut rng) = (spectra(&bands, 120, 1), rng(2));
    for field in 0..30 {
        let (soil, level) = (Soil::random(&mut rng), rng.random::<f64>());
        for row in 4 * field..4 * field + 4 {
            training.features[row] = soil.features(&bands, &mut rng);
            training.targets[1].values[row] = Some(level + 0.01 * rng.random::<f64>());
        }
    }
    training
}

#[test]
fn groups_or_places_keep_neighbours_from_flattering_a_model() {
    let flattered = train(&fields(), Recipe::default(), &quiet).unwrap();
    assert!(flattered.skill()[1].validated);

    let groups = Some((0..120).map(|row| row / 4).collect());
    assert_learns_no_noise(&Training { groups, ..fields() });
    let place = |row: u32| LonLat {
        lon: real(10.0 + 0.01 * f64::from(row / 4) + 1e-4 * f64::from(row % 4)),
        lat: real(50.0),
    };
    let placed = Training { places: Some((0..120).map(place).collect()), ..fields() };
    assert_learns_no_noise(&placed);
    let folds = default_folds(&placed);
    assert!(folds.chunks(4).all(|field| field == [field[0]; 4]));
    assert_eq!(BTreeSet::from_iter(folds).len(), 5);
}

#[test]
fn a_fold_s_lab_values_have_no_bearing_on_its_predictions() {
    let mut training = spectra(&planetscope(), 30, 1);
    let folds = default_folds(&training);
    assert!(folds.iter().enumerate().all(|(row, &fold)| fold == row % 5));
    let before = evaluate(&training, &folds, Recipe::default(), &quiet).unwrap();
    let compared = compare(&training, &folds, &["knn".parse().unwrap(), Recipe::default()]);
    assert_eq!(compared.unwrap()[1].score, before.score);

    training.targets[0].values.iter_mut().step_by(5).for_each(|value| *value = Some(50.0));
    let after = evaluate(&training, &folds, Recipe::default(), &quiet).unwrap();
    for (a, b) in
        before.predictions.iter().zip(&after.predictions).filter(|p| p.0.target == "carbon")
    {
        let same = (a.predicted, a.low, a.high) == (b.predicted, b.low, b.high);
        assert_eq!(same, a.row % 5 == 0, "{a:?} became {b:?}");
    }
}

#[test]
fn the_fewest_samples_give_real_intervals_and_no_false_validation() {
    let bands = planetscope();
    let (mut covered, mut validated) = ([0; 2], [0; 2]);
    for seed in 0..100 {
        let model = train(&spectra(&bands, MIN_SAMPLES, seed), Recipe::default(), &quiet).unwrap();
        let fresh = spectra(&bands, 50, 1000 + seed);
        let estimates = |features: &Features| model.predict(&bands, features).unwrap();
        for (row, estimates) in fresh.features.iter().map(estimates).enumerate() {
            for (target, estimate) in estimates.into_iter().flatten().enumerate() {
                let observed = real(fresh.targets[target].values[row].unwrap());
                covered[target] += u32::from((estimate.low..=estimate.high).contains(&observed));
            }
        }
        (0..2).for_each(|target| validated[target] += u32::from(model.skill()[target].validated));
    }
    println!("of 5000 values, {covered:?} covered; of 100 models, {validated:?} validated");
    assert!(covered.iter().all(|count| (4350..=4700).contains(count)), "{covered:?}");
    assert_eq!(validated, [100, 0]);
}

#[test]
fn a_covariate_counts_only_when_asked_for() {
    let mut training = spectra(&planetscope(), 50, 1);
    training.targets.remove(0);
    let folds = default_folds(&training);
    let r2 =
        |training: &Training| compare(training, &folds, &[Recipe::default()]).unwrap()[0].r2[0];
    assert!(r2(&training) < 0.1);
    let values = training.targets[0].values.iter().map(|v| v.map(|v| 300.0 + 20.0 * v)).collect();
    training.covariates.push(Target { name: "elevation".into(), values });
    assert!(r2(&training) > 0.9);
}
