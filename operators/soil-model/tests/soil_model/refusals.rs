//! Training sets that cannot give a model, and awkward ones that can.

use soilflow_records::{Library, Target};
use soilflow_soil_model::{Recipe, Training, default_folds, evaluate, train};

use crate::quiet;
use crate::simulated::{Soil, every, planetscope, rng, select, spectra};

#[test]
fn each_fault_is_named() {
    type Fault = fn(&mut Training);
    let faults: [(Fault, &str); 14] = [
        (|t| t.targets[1].values[..11].fill(None), "noise has 19 distinct samples"),
        (|t| *t = select(t, &[]), "carbon has 0 distinct samples"),
        (|t| *t = select(t, &[0, 1, 2].repeat(10)), "carbon has 3 distinct samples"),
        (|t| t.groups = Some((0..30).map(|row| row % 9).collect()), "fall into 9 groups"),
        (|t| t.features = vec![t.features[0].clone(); 30], "fall into 1 groups"),
        (|t| t.targets[0].values.fill(Some(2.0)), "every sample has the same carbon"),
        (|t| t.targets[0].values[3] = Some(f64::NAN), "carbon in row 3 is not a number"),
        (|t| t.targets[0].values.truncate(29), "carbon has 29 values for 30 rows"),
        (|t| t.targets[1].name = "carbon".into(), "carbon is given twice"),
        (|t| t.features[5].fourier.clear(), "row 5 does not have finite features"),
        (|t| t.targets.clear(), "at least one band and one target"),
        (|t| t.features[4].mean.truncate(3), "row 4 does not have finite features in 4 bands"),
        (|t| t.features.iter_mut().for_each(|f| f.mean[..2].fill(-1.0)), "not reflectance"),
        (|t| t.covariates.extend(t.targets.pop()), "cannot use the covariate noise"),
    ];
    for (fault, message) in faults {
        let mut training = spectra(&planetscope(), 30, 1);
        fault(&mut training);
        let error = train(&training, Recipe::default(), &quiet).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(default_folds(&training).len(), training.features.len());
    }
}

#[test]
fn unusable_folds_are_refused() {
    let training = spectra(&planetscope(), 30, 1);
    let halves: Vec<usize> = (0..30).map(|row| 7 + row % 2).collect();
    for (folds, message) in [
        (vec![0, 1], "2 folds for 30 rows"),
        (vec![3; 30], "at least two folds"),
        (halves, "without fold 7, carbon has 15 distinct samples"),
    ] {
        let error = evaluate(&training, &folds, Recipe::default(), &quiet).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn a_patch_with_no_usable_pixel_is_named() {
    let bands = planetscope();
    let mut patches = vec![Soil::TYPICAL.patch(&bands, 2, &mut rng(1)); 2];
    patches[1].usable.fill(false);
    let targets = vec![Target { name: "ph".into(), values: vec![Some(6.0), Some(7.0)] }];
    let library = Library { bands, patches, places: None, covariates: Vec::new(), targets };
    let error = Training::from_library(library, Vec::new()).unwrap_err();
    assert!(error.to_string().starts_with("row 1 has no usable pixel"));
}

#[test]
fn awkward_sets_still_train() {
    type Quirk = fn(&mut Training);
    let quirks: [Quirk; 5] = [
        |t| *t = spectra(&every(1, 665, 665), 30, 1),
        |t| t.features.iter_mut().for_each(|features| features.mean[0] = 0.0),
        |t| t.targets[1].values[1..].fill(Some(0.0)),
        |t| t.targets[1].values.iter_mut().flatten().for_each(|value| *value *= 1e12),
        |t| t.targets[1].values.iter_mut().flatten().for_each(|v| *v = f64::from(*v > 0.0)),
    ];
    for quirk in quirks {
        let mut training = spectra(&planetscope(), 30, 1);
        quirk(&mut training);
        let model =
            train(&training, "default+extra-trees+paper-no-encoder".parse().unwrap(), &quiet)
                .unwrap();
        let estimates = model.predict(&training.bands, &training.features[0]).unwrap();
        assert!(estimates.iter().all(Option::is_some) && !model.skill()[1].validated);
    }
}
