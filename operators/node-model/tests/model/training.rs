//! Training on simulated tables.

use std::array::from_fn;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_node_model::{Blend, NodeModel, TrainError};
use soilflow_records::{MoistureCurve, real};

use crate::estimates;

/// Random mixtures. Moisture, N and C show in the signals, P and K do not, and Al is constant.
fn mixtures(rows: usize, seed: u64) -> Vec<Blend> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut mixture = || {
        let [water, n, p, k, c]: [f64; 5] = from_fn(|_| rng.random());
        let clean = [2.0 - c, 1.5, 0.8 - 0.6 * n, 1.0, 0.35 - 0.3 * water, 0.5, 0.1 + 0.2 * c];
        Blend {
            labels: [0.5 * water, 5e3 * n, 5e3 * p, 5e3 * k, 1e5 * c, 4e4],
            permittivity: (1.8 + 3.5 * water + rng.random_range(-0.1..0.1)).powi(2),
            volts: clean.map(|volts| volts + rng.random_range(-0.02..0.02)),
        }
    };
    (0..rows).map(|_| mixture()).collect()
}

#[test]
fn a_large_random_design_validates_what_the_signals_show_and_covers_new_rows() {
    let model = NodeModel::train(&mixtures(2000, 1), None).unwrap();
    let skill: Vec<_> = model.skill().into_iter().filter(|skill| skill.method == "3cl").collect();
    let validated: Vec<_> = skill.iter().map(|skill| skill.validated).collect();
    assert_eq!(validated, [true, true, false, false, true, false], "{skill:#?}");
    assert!([0, 1, 4].iter().all(|&i| skill[i].r2 > 0.9), "{skill:#?}");

    let mut covered = [0; 6];
    for row in mixtures(1000, 2) {
        let estimates = estimates(&model, Some(row.permittivity), row.volts.map(real));
        for (i, estimate) in estimates.map(Option::unwrap).iter().enumerate() {
            covered[i] += usize::from((estimate.low.0..=estimate.high.0).contains(&row.labels[i]));
        }
    }
    println!("inside the interval, of 1000: {covered:?}");
    assert!(covered[..5].iter().all(|count| (870..=990).contains(count)), "{covered:?}");
    assert_eq!(covered[5], 1000);

    let moisture = model.moisture(Some((3.55 * 3.55, 0.0)), None, MoistureCurve::default());
    assert!((moisture.unwrap().estimate.value.0 - 0.25).abs() < 0.005);
}

#[test]
fn an_unusable_table_is_refused_with_its_cause() {
    let error = |edit: fn(&mut Vec<Blend>)| {
        let mut rows = mixtures(20, 7);
        edit(&mut rows);
        NodeModel::train(&rows, None).unwrap_err().to_string()
    };
    assert!(error(Vec::clear).contains("has 0 rows"));
    assert!(error(|rows| *rows = vec![rows[0]; 20]).contains("20 rows of 1 different"));
    assert!(
        error(|rows| rows[2].labels[0] = 30.0).starts_with("row 3 of the training table: moisture")
    );
    assert!(error(|rows| rows[0].labels[3] = -1.0).contains("k is -1 mg/kg"));
    assert!(error(|rows| rows[0].permittivity = f64::NAN).contains("permittivity is NaN"));
    assert!(error(|rows| rows[0].volts[1] = 1500.0).contains("1500"));
    let no_curve = TrainError::NoMoistureCurve.to_string();
    assert_eq!(error(|rows| rows.iter_mut().for_each(|row| row.labels[0] = 0.3)), no_curve);
    assert_eq!(error(|rows| rows.iter_mut().for_each(|row| row.permittivity = 9.0)), no_curve);
    let small_test = NodeModel::train(&mixtures(20, 7), Some(&mixtures(3, 8))).unwrap_err();
    assert_eq!(small_test, TrainError::TooFew { table: "test", rows: 3, blends: 3 });
}
