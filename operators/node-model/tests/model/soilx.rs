//! The SoilX authors' lab blends (github.com/ycucm/soilx_3CL), and a simulated dry-down.

use std::array::from_fn;
use std::path::Path;

use soilflow_node_model::{Blend, NodeModel};
use soilflow_records::{MoistureCurve, real};

use crate::estimates;

/// The numbers of a CSV file, after its first `labels` columns.
fn numbers(file: &str, labels: usize) -> Vec<Vec<f64>> {
    let folder = std::env::var("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is set");
    let mut reader = csv::Reader::from_path(Path::new(&folder).join(file)).expect("the file opens");
    let number = |cell: &str| cell.trim().parse().expect("a number");
    let rows = reader.records().map(|row| row.expect("a row"));
    rows.map(|row| row.iter().skip(labels).map(number).collect()).collect()
}

/// The columns are M, Al, C, N, P and K as fractions, then permittivity and volts.
fn blends(file: &str) -> Vec<Blend> {
    let blend = |row: Vec<f64>| Blend {
        labels: [row[0], row[3] * 1e6, row[4] * 1e6, row[5] * 1e6, row[2] * 1e6, row[1] * 1e6],
        permittivity: row[6],
        volts: from_fn(|band| row[7 + band]),
    };
    numbers(file, 1).into_iter().map(blend).collect()
}

fn raw(model: &NodeModel, row: &Blend) -> [f64; 6] {
    let estimates = estimates(model, Some(row.permittivity), row.volts.map(real));
    estimates.map(|estimate| estimate.expect("an estimate").value.0)
}

fn mean(rows: &[Blend], value: impl Fn(&Blend) -> f64) -> f64 {
    rows.iter().map(value).sum::<f64>() / rows.len() as f64
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn raw_3cl_is_within_a_tenth_of_the_authors_program() {
    let (model, rows) = (NodeModel::shipped(), blends("soilx/test_lab.csv"));
    let authors = [0.0377, 2580.0, 3610.0, 2740.0, 41_200.0, 17_500.0];
    let stored = model.skill().into_iter().filter(|skill| skill.method == "3cl");
    for (i, skill) in stored.enumerate() {
        let mae = mean(&rows, |row| (raw(&model, row)[i] - row.labels[i]).abs());
        println!("{}: MAE {mae}", skill.property);
        assert!(mae <= 1.1 * authors[i], "{}: {mae}", skill.property);
        assert!((skill.mae / mae - 1.0).abs() < 1e-6);
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn moisture_is_accurate_and_its_intervals_cover() {
    let (model, rows) = (NodeModel::shipped(), blends("soilx/test_lab.csv"));
    for (measured, most_error) in [(true, 0.028), (false, 0.04)] {
        let estimate = |row: &Blend| {
            let permittivity = measured.then_some((row.permittivity, 0.0));
            let volts = row.volts.map(real);
            model.moisture(permittivity, Some(&volts), MoistureCurve::default()).unwrap().estimate
        };
        assert!(mean(&rows, |row| (estimate(row).value.0 - row.labels[0]).abs()) <= most_error);
        assert!(rows.iter().all(|row| estimate(row).validated));
        let covers =
            |row: &Blend| (estimate(row).low.0..=estimate(row).high.0).contains(&row.labels[0]);
        assert!((0.88..=0.95).contains(&mean(&rows, |row| f64::from(covers(row)))));
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_vnir_prior_is_never_half_way_to_the_next_phase_candidate() {
    let model = NodeModel::shipped();
    for file in ["soilx/training.csv", "soilx/test_lab.csv"] {
        let rows = blends(file);
        let prior = |row: &Blend| model.sqrt_permittivity(&row.volts.map(real)).unwrap();
        let error = |row: &Blend| (prior(row).0 - row.permittivity.sqrt()).abs();
        let rmse = mean(&rows, |row| error(row).powi(2)).sqrt();
        println!("{file}: RMS error of √ε {rmse}, stated {}", prior(&rows[0]).1);
        if file.contains("test") {
            assert!((rmse - prior(&rows[0]).1).abs() < 1e-9);
        }
        assert!(rows.iter().all(|row| error(row) < 1.5));
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_default_curve_follows_the_dry_down() {
    let model = NodeModel::shipped();
    let mut dry = 0;
    for row in numbers("chirps/drydown/truth.csv", 2) {
        let moisture = model.moisture(Some((row[0], 0.0)), None, MoistureCurve::default()).unwrap();
        assert!((moisture.estimate.value.0 - row[1]).abs() < 0.001, "{row:?} {moisture:?}");
        dry += usize::from(moisture.estimate.value.0 < 0.18);
    }
    assert_eq!(dry, 77);
    for row in numbers("chirps/drydown/vnir/vnir.csv", 2) {
        assert!(model.sqrt_permittivity(&from_fn(|band| real(row[band]))).is_some(), "{row:?}");
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn training_gives_the_shipped_model() {
    let (training, test) = (blends("soilx/training.csv"), blends("soilx/test_lab.csv"));
    let (trained, shipped) =
        (NodeModel::train(&training, Some(&test)).unwrap(), NodeModel::shipped());
    // Another processor may round differently, and training amplifies that.
    for (trained, shipped) in trained.skill().iter().zip(shipped.skill()) {
        assert!((trained.mae / shipped.mae - 1.0).abs() < 0.1, "{trained:?} {shipped:?}");
        assert_eq!(trained.validated, shipped.validated);
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn blends_that_vary_one_property_each_do_not_validate_3cl() {
    let skill = NodeModel::train(&blends("soilx/training.csv"), None).unwrap().skill();
    let of = |property, method| {
        skill.iter().find(|skill| (skill.property, skill.method) == (property, method)).unwrap()
    };
    println!("{:?}", of("n", "3cl"));
    assert!(of("n", "3cl").r2 > 0.5, "cross-validation flatters it");
    assert!(skill.iter().all(|skill| !(skill.method.starts_with("3cl") && skill.validated)));
    assert!(of("moisture", "lab").validated);
}
