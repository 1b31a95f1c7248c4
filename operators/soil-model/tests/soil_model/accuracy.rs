//! The default recipe's figures on public libraries, as `docs/soil-model.md` gives them.

use rand::seq::SliceRandom;
use soilflow_soil_model::{Evaluation, Recipe, evaluate, train};

use crate::public_sets::{folds, load, open};
use crate::quiet;
use crate::simulated::{rng, select};

fn cross_validate(set: &str, block: usize) -> Evaluation {
    let training = load(set);
    let evaluation = evaluate(&training, &folds(&training, block), Recipe::default(), &quiet)
        .expect("an evaluation");
    println!("{set}, fold = (row / {block}) mod 5\n{evaluation}");
    let measured = training.targets.iter().flat_map(|target| target.values.iter().flatten());
    assert_eq!(evaluation.predictions.len(), measured.count());
    // Without places, training cannot hold neighbours out together, so the intervals are too
    // narrow for a block that has none in training.
    let coverage = if block == 1 { 0.85..=0.95 } else { 0.80..=0.95 };
    assert!(evaluation.skill.iter().all(|skill| coverage.contains(&skill.coverage)));
    assert!(evaluation.baseline.iter().all(|skill| !skill.validated));
    evaluation
}

fn assert_beats_the_baselines(set: &str) {
    let entries: Vec<_> = open(set, "baselines.csv").records().flatten().collect();
    let skill = cross_validate(set, 1).skill;
    assert!(skill.iter().all(|skill| skill.validated) && !entries.is_empty());
    for entry in entries.iter().filter(|entry| entry[1] == *"mod5") {
        let ours = skill.iter().find(|skill| skill.target == entry[0]).expect("the target");
        assert!(ours.r2 >= entry[3].parse().expect("an R²"), "{ours:?} against {entry:?}");
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn peru_metals() {
    assert_beats_the_baselines("peru-metals");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn limesoda() {
    assert_beats_the_baselines("limesoda-ssp460");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn hyperview_by_rows() {
    assert!(cross_validate("hyperview", 1).score <= 0.815);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn hyperview_by_blocks() {
    assert!(cross_validate("hyperview", 50).score <= 0.945);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn shuffled_labels_validate_nothing() {
    for set in ["peru-metals", "limesoda-ssp460", "hyperview"] {
        let (mut whole, mut rng) = (load(set), rng(1));
        whole.targets.truncate(4);
        let mut rows: Vec<usize> = (0..whole.features.len()).collect();
        for count in [20, 20, 20, 30, 30, 50, 190] {
            let mut training = select(&whole, rows.partial_shuffle(&mut rng, count).0);
            training.targets.iter_mut().for_each(|target| target.values.shuffle(&mut rng));
            let model = train(&training, Recipe::default(), &quiet).unwrap();
            assert!(model.skill().iter().all(|skill| !skill.validated), "{:?}", model.skill());
        }
    }
    let mut training = load("peru-metals");
    training.targets.iter_mut().for_each(|target| target.values.shuffle(&mut rng(2)));
    let evaluation = evaluate(&training, &folds(&training, 1), Recipe::default(), &quiet).unwrap();
    assert!(evaluation.skill.iter().all(|skill| !skill.validated), "{evaluation}");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn a_model_knows_new_soils_of_its_region_from_those_of_another() {
    let peru = load("peru-metals");
    let (unseen, seen): (Vec<usize>, Vec<usize>) = (0..190).partition(|row| row % 5 == 0);
    let model = train(&select(&peru, &seen), Recipe::default(), &quiet).unwrap();
    let [home, abroad] = [select(&peru, &unseen), load("limesoda-ssp460")].map(|soils| {
        let zinc = |features| model.predict(&soils.bands, features).unwrap()[0].unwrap();
        soils.features.iter().filter(|features| zinc(features).validated).count()
    });
    println!("validated: {home} of 38 soils from Peru, {abroad} of 460 from Brazil");
    assert!(home >= 36 && abroad == 0);
}
