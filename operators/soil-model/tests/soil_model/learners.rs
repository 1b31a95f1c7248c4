//! Each learner against a refit, a closed form or another library.

use forust_ml::objective::ObjectiveType;
use forust_ml::{GradientBooster, Matrix};
use ndarray::{Array2, Axis, array};
use rand::Rng;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::linear_regression::LinearRegression;
use soilflow_soil_model::learners::{
    Boosting, BoostingSettings, Forest, ForestSettings, Kernel, KernelRidge, Knn, Plsr, Splits,
    Table,
};

use crate::simulated::rng;

/// Four features, of which two matter; blocks of three rows.
struct Problem {
    features: Array2<f32>,
    targets: Vec<Vec<f64>>,
    blocks: Vec<usize>,
    folds: Vec<usize>,
}

impl Problem {
    fn new(rows: usize) -> Problem {
        let mut rng = rng(1);
        let features = Array2::from_shape_simple_fn((rows, 4), || rng.random_range(-1.0..1.0));
        let values = features.outer_iter().map(|x| f64::from(3.0 * x[0] + x[1] * x[1] + 5.0));
        let blocks: Vec<usize> = (0..rows).map(|row| row / 3).collect();
        let folds = blocks.iter().map(|block| block % 5).collect();
        Problem { targets: vec![values.collect()], features, blocks, folds }
    }

    fn table(&self) -> Table<'_> {
        Table::new(self.features.view(), &self.targets, &self.blocks, &self.folds).expect("a table")
    }

    fn error(&self, predictions: &[Option<f64>]) -> f64 {
        let errors =
            predictions.iter().zip(&self.targets[0]).map(|(p, y)| p.expect("held out") - y);
        (errors.map(|error| error * error).sum::<f64>() / predictions.len() as f64).sqrt()
    }
}

#[test]
fn kernel_ridge_holds_a_block_out_as_a_refit_does() {
    let (whole, kernel) = (Problem::new(60), Kernel { power: 1.4, decay: 0.5, ridge: 0.1 });
    let (_, held_out) = KernelRidge::fit(whole.table(), kernel).unwrap();
    let (refit, _) = KernelRidge::fit(Problem::new(57).table(), kernel).unwrap();
    for (held_out, value) in held_out[0].iter().zip(refit.predict(whole.features.view())).skip(57) {
        assert!((held_out.unwrap() - value).abs() < 1e-3);
    }
    assert!(whole.error(&held_out[0]) < 0.6);
}

#[test]
fn kernel_ridge_samples_a_large_table_and_still_predicts_every_row() {
    let problem = Problem::new(3300);
    let kernel = Kernel { power: 2.0, decay: 0.5, ridge: 0.01 };
    assert!(problem.error(&KernelRidge::fit(problem.table(), kernel).unwrap().1[0]) < 0.02);
}

#[test]
fn plsr_runs_from_the_covariance_direction_to_least_squares() {
    let problem = Problem::new(60);
    let fits = Plsr::fit(problem.table(), &[1, 4, 9]);
    let (x, y) = (problem.features.mapv(f64::from), &problem.targets[0]);
    let matrix = DenseMatrix::from_2d_vec(&x.outer_iter().map(|r| r.to_vec()).collect()).unwrap();
    let least_squares =
        LinearRegression::fit(&matrix, y, Default::default()).unwrap().predict(&matrix).unwrap();
    let (centred, y) = (&x - &x.mean_axis(Axis(0)).unwrap(), ndarray::arr1(y));
    let scores = centred.dot(&centred.t().dot(&y));
    let one_component = &scores * (scores.dot(&y) / scores.dot(&scores)) + y.mean().unwrap();
    for (row, features) in problem.features.outer_iter().enumerate() {
        let expected = [one_component[row], least_squares[row], least_squares[row]];
        for ((model, _), expected) in fits.iter().zip(expected) {
            assert!((model.predict(features)[0] - expected).abs() < 1e-8);
        }
    }
}

#[test]
fn knn_weighs_by_distance_and_skips_a_row_s_own_block() {
    let (features, targets) =
        (array![[0.0], [0.1], [1.0], [3.0], [9.0]], [vec![5.0, 6.0, 10.0, 30.0, 90.0]]);
    let table = Table::new(features.view(), &targets, &[0, 0, 1, 2, 3], &[0; 5]).unwrap();
    let (model, held_out) = Knn::fit(table, 2).unwrap();
    assert!((held_out[0][0].unwrap() - 15.0).abs() < 1e-9);
    assert!((model.predict(array![3.0].view())[0] - 30.0).abs() < 1e-9);
}

const FOREST: ForestSettings = ForestSettings {
    trees: 60,
    max_depth: 20,
    min_leaf: 2,
    feature_share: 1.0,
    splits: Splits::Best,
    balanced: false,
};

#[test]
fn forests_learn_and_keep_a_block_out_of_its_own_bag() {
    for splits in [Splits::Best, Splits::Random] {
        let (mut problem, settings) = (Problem::new(300), ForestSettings { splits, ..FOREST });
        let (_, before) = Forest::fit(problem.table(), settings);
        assert!(problem.error(&before[0]) < 0.3);
        problem.targets[0][..3].fill(1000.0);
        let (_, after) = Forest::fit(problem.table(), settings);
        assert!(after[0][..3].iter().all(|value| value.unwrap() < 9.0));
    }
}

#[test]
fn balancing_gives_rare_values_the_weight_of_common_ones() {
    let mut problem = Problem::new(300);
    problem.targets[0] = (0..300).map(|row| f64::from(row % 10 == 0)).collect();
    for (balanced, expected) in [(false, 0.1), (true, 0.5)] {
        let (stumps, _) =
            Forest::fit(problem.table(), ForestSettings { balanced, max_depth: 0, ..FOREST });
        assert!((stumps.predict(problem.features.row(0))[0] - expected).abs() < 0.03);
    }
}

#[test]
fn stored_boosting_predicts_as_forust_does_and_stops_early_on_noise() {
    let mut problem = Problem::new(150);
    let settings = BoostingSettings {
        rounds: 10,
        learning_rate: 0.3,
        max_depth: 5,
        l1: 0.0,
        l2: 1.0,
        patience: 5,
    };
    let (model, _) = Boosting::fit(problem.table(), settings).unwrap();
    let columns: Vec<f64> = problem.features.t().iter().map(|&value| value.into()).collect();
    let matrix = Matrix::new(&columns, 150, 4);
    let mut forust =
        GradientBooster::default().set_objective_type(ObjectiveType::SquaredLoss).set_nbins(32);
    forust.fit_unweighted(&matrix, &problem.targets[0], None).unwrap();
    for (features, expected) in problem.features.outer_iter().zip(forust.predict(&matrix, false)) {
        assert!((model.predict(features)[0] - expected).abs() < 1e-5);
    }

    let mut rng = rng(2);
    problem.targets[0].fill_with(|| rng.random());
    let (model, _) =
        Boosting::fit(problem.table(), BoostingSettings { rounds: 200, ..settings }).unwrap();
    let fitted: Vec<_> = problem.features.outer_iter().map(|x| Some(model.predict(x)[0])).collect();
    assert!(problem.error(&fitted) > 0.15);
}

#[test]
fn a_ragged_or_non_finite_table_is_refused() {
    let targets = [vec![1.0, 2.0]];
    assert!(Table::new(array![[0.0], [1.0]].view(), &targets, &[0], &[0, 1]).is_err());
    assert!(Table::new(array![[0.0], [f32::NAN]].view(), &targets, &[0, 1], &[0, 1]).is_err());
}
