//! Kriging against PyKrige, simulation against GSTools, and both on fields with a known variogram and on awkward samples.

use std::process::Command;

use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use soilflow_geostat::{
    Block, Kriging, KrigingError, NEIGHBOURS, Node, Plane, Plausible, Point, Predictor, Shape,
    Transform, Variogram, distance_m,
};
use soilflow_numeric::Cholesky;
use soilflow_records::{LonLat, real};

const ROUND: Variogram = Variogram {
    shape: Shape::Exponential,
    sill: 2.0,
    nugget_share: 0.2,
    range_m: 300.0,
    direction_rad: 0.0,
    anisotropy: 1.0,
};

fn scatter(count: usize, rng: &mut ChaCha8Rng) -> Vec<Point> {
    (0..count).map(|_| rng.random::<Point>().map(|share| 1000.0 * share)).collect()
}

/// A Gaussian field about 10 with an exponential variogram.
fn field(truth: Variogram, points: &[Point], rng: &mut ChaCha8Rng) -> Vec<f64> {
    let (sin, cos) = truth.direction_rad.sin_cos();
    let covariance = Array2::from_shape_fn((points.len(), points.len()), |(i, j)| {
        let (east, north) = (points[i][0] - points[j][0], points[i][1] - points[j][1]);
        let lag_m = (east * cos + north * sin).hypot(truth.anisotropy * (north * cos - east * sin));
        let shared = (1.0 - truth.nugget_share) * (-3.0 * lag_m / truth.range_m).exp();
        truth.sill * if i == j { 1.0 } else { shared }
    });
    let noise = Array1::from_shape_simple_fn(points.len(), || rng.sample::<f64, _>(StandardNormal));
    let factor = Cholesky::of(covariance).expect("a covariance is positive definite");
    factor.upper().t().dot(&noise).iter().map(|value| 10.0 + value).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// What a script beside this file prints for a case.
fn python(script: &str, case: &serde_json::Value) -> Vec<u8> {
    let output = Command::new(std::env::var_os("SOILFLOW_TEST_PYTHON").expect("Python is named"))
        .arg(format!("{}/tests/{script}", env!("CARGO_MANIFEST_DIR")))
        .arg(case.to_string())
        .output()
        .expect("Python starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn means_and_variances_agree_with_pykrige() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let (points, targets) = (scatter(120, rng), scatter(50, rng));
    let values = field(ROUND, &points, rng);
    for (shape, anisotropy) in
        [(Shape::Exponential, 1.0), (Shape::Spherical, 2.5), (Shape::Matern, 1.5)]
    {
        let variogram = Variogram { shape, anisotropy, direction_rad: 0.6, ..ROUND };
        let case = serde_json::json!({
            "variogram": variogram, "points": points, "values": values, "targets": targets,
            "neighbours": NEIGHBOURS,
        });
        let expected: Vec<(f64, f64)> =
            serde_json::from_slice(&python("reference.py", &case)).unwrap();
        assert_eq!(expected.len(), targets.len());
        let kriging = Kriging::with(variogram, &points, &values).unwrap();
        let mut cursor = kriging.cursor();
        for (&target, (mean, variance)) in targets.iter().zip(expected) {
            let kriged = cursor.at(target);
            assert!((kriged.mean - mean).abs() < 1e-9, "{shape:?}: {kriged:?}, not {mean}");
            assert!(
                (kriged.variance - variance).abs() < 1e-9,
                "{shape:?}: {kriged:?}, not {variance}"
            );
        }
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn conditional_simulation_agrees_with_gstools() {
    const LIMIT: f64 = 10.5;
    let rng = &mut ChaCha8Rng::seed_from_u64(6);
    let variogram = Variogram { range_m: 500.0, anisotropy: 1.5, direction_rad: 0.6, ..ROUND };
    let points = scatter(NEIGHBOURS, rng);
    let values = field(variogram, &points, rng);
    let targets: Vec<Point> =
        (0..225).map(|i| [i % 15, i / 15].map(|n| 200.0 + 40.0 * f64::from(n))).collect();
    let case = serde_json::json!({
        "variogram": variogram, "points": points, "values": values, "targets": targets, "limit": LIMIT,
    });
    let expected: [Vec<f64>; 2] =
        serde_json::from_slice(&python("reference_simulation.py", &case)).unwrap();

    let kriging = Kriging::with(variogram, &points, &values).unwrap();
    let node = |&point: &Point| {
        let kriged = kriging.cursor().at(point);
        let (estimate, deviation) = (kriged.mean, kriged.variance.sqrt());
        let (share, margin) = (1.0 / targets.len() as f64, (estimate - LIMIT) / deviation);
        Node {
            point,
            share,
            estimate,
            deviation,
            margin,
            scale: 1.0,
            shared_error: 0.0,
            pixels: f64::INFINITY,
        }
    };
    let block = Block {
        nodes: &targets.iter().map(node).collect::<Vec<_>>(),
        kriging: &kriging,
        plausible: &Plausible::known(variogram),
        predictor: Predictor::Kriging,
        transform: Transform::fit(&[]),
    };
    let found = block.simulate(16, 0);
    assert_eq!(found, block.simulate(16, 0));
    let quantiles = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        [1, 10, 19].map(|twentieths| values[twentieths * values.len() / 20])
    };
    for (found, expected) in [found.means, found.shares_over].into_iter().zip(expected) {
        let (found, expected) = (quantiles(found), quantiles(expected));
        println!("5%, 50% and 95%: {found:.3?}, and by GSTools {expected:.3?}");
        // Three standard errors of an outer quantile of the reference's realisations.
        let tolerance = 0.045 * (expected[2] - expected[0]);
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found - expected).abs() < tolerance)
        );
    }
}

#[test]
fn a_held_out_sample_is_kriged_as_if_the_hidden_ones_were_never_taken() {
    let rng = &mut ChaCha8Rng::seed_from_u64(7);
    let points = scatter(100, rng);
    let kriging = Kriging::with(ROUND, &points, &field(ROUND, &points, rng)).unwrap();
    let (target, gaps) = (kriging.points()[40], kriging.held_out(40, 50));
    assert!(gaps.len() >= 3 && gaps[0].hidden == 1);
    for gap in gaps {
        let samples = kriging.points().iter().zip(kriging.values());
        let (points, values): (Vec<Point>, Vec<f64>) = samples
            .filter(|(point, _)| distance_m(**point, target) >= gap.kriged.nearest_m)
            .unzip();
        assert_eq!(points.len(), 100 - gap.hidden);
        let expected = Kriging::with(ROUND, &points, &values).unwrap().cursor().at(target);
        let weighted: f64 =
            gap.weights.iter().map(|&(at, weight)| weight * kriging.values()[at]).sum();
        assert!(
            (gap.kriged.mean - expected.mean).abs() < 1e-9
                && (weighted - expected.mean).abs() < 1e-9
        );
        assert!((gap.kriged.variance - expected.variance).abs() < 1e-9);
    }
}

#[test]
fn a_fitted_variogram_predicts_as_well_as_the_true_one_and_knows_its_error() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let (mut fitted_error, mut true_error, mut claimed, mut ranges_m, mut round) =
        (0.0, 0.0, 0.0, vec![], 0);
    for _ in 0..15 {
        let points = scatter(300, rng);
        let values = field(ROUND, &points, rng);
        let fitted = Kriging::fit(&points[..200], &values[..200]).unwrap();
        let truth = Kriging::with(ROUND, &points[..200], &values[..200]).unwrap();
        for (&point, value) in points.iter().zip(&values).skip(200) {
            let kriged = fitted.cursor().at(point);
            fitted_error += (kriged.mean - value).powi(2);
            claimed += kriged.variance;
            true_error += (truth.cursor().at(point).mean - value).powi(2);
        }
        ranges_m.push(fitted.variogram().mean_range_m());
        round += usize::from(fitted.variogram().anisotropy == 1.0);
    }
    assert!(fitted_error < 1.05 * true_error, "{fitted_error} against {true_error}");
    assert!((claimed / fitted_error - 1.0).abs() < 0.12, "{claimed} against {fitted_error}");
    assert!((200.0..400.0).contains(&median(ranges_m)));
    assert!(round >= 12, "{round} of 15 are isotropic");
}

#[test]
fn a_direction_is_found() {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let truth = Variogram {
        range_m: 800.0,
        direction_rad: 1.0,
        anisotropy: 4.0,
        nugget_share: 0.05,
        ..ROUND
    };
    let points = scatter(300, rng);
    let found = *Kriging::fit(&points, &field(truth, &points, rng)).unwrap().variogram();
    assert!(found.anisotropy > 2.5 && (found.direction_rad - 1.0).abs() < 0.2, "{found}");
}

#[test]
fn neither_the_order_of_samples_nor_that_of_cells_matters() {
    // On a grid, many samples are equally far from a cell.
    let mut points: Vec<Point> =
        (0..400).map(|i| [i % 20, i / 20].map(|n| 50.0 * f64::from(n))).collect();
    let mut values = field(ROUND, &points, &mut ChaCha8Rng::seed_from_u64(4));
    let kriging = Kriging::fit(&points, &values).unwrap();
    points.reverse();
    values.reverse();
    let reversed = Kriging::fit(&points, &values).unwrap();
    let centre = |cell: i32| [cell % 100, cell / 100].map(|n| 12.5 * f64::from(n) - 150.0);
    let mut cells: Vec<Point> = (0..10_000).map(centre).collect();
    cells.extend((0..3000).map(|step| [400.0 + 0.125 * f64::from(step), 310.0]));
    cells.insert(11_000, [f64::NAN, 0.0]);
    let mut together = kriging.cursor().at_each(&cells);
    assert!(cells.remove(11_000)[0].is_nan() && together.remove(11_000).mean.is_nan());
    assert_eq!(together, Vec::from_iter(cells.iter().map(|cell| reversed.cursor().at(*cell))));
}

#[test]
fn awkward_samples_give_finite_results() {
    let line: Vec<Point> = (0..60).map(|i| [f64::from(i) * 10.0; 2]).collect();
    let ramp: Vec<f64> = (0..60).map(f64::from).collect();
    let close: Vec<Point> =
        (0..60).map(|i| [f64::from(i / 2) * 10.0, f64::from(i % 2) * 1e-9]).collect();
    let cases: [(&[Point], &[f64], f64); 6] = [
        (&line, &ramp, 10.5),
        (&line, &[0.1; 60], 0.1),
        (&[[5.0, 5.0]; 60], &ramp, 29.5),
        (&line[..1], &[-3.0], -3.0),
        (&line[10..12], &[1.0, 2.0], 1.5),
        (&close, &ramp, 21.5),
    ];
    for (points, values, expected) in cases {
        let kriged = Kriging::fit(points, values).unwrap().cursor().at([105.0, 105.0]);
        assert!(
            (kriged.mean - expected).abs() <= 0.2 * expected.abs(),
            "{kriged:?}, not {expected}"
        );
        assert!((0.0..f64::INFINITY).contains(&kriged.variance));
    }
}

#[test]
fn bad_input_is_named() {
    assert_eq!(Kriging::fit(&[], &[]).err(), Some(KrigingError::NoSamples));
    assert_eq!(Kriging::fit(&[[0.0; 2]], &[]).err(), Some(KrigingError::Lengths(1, 0)));
    assert_eq!(
        Kriging::fit(&[[0.0; 2]; 2], &[1.0, f64::NAN]).err(),
        Some(KrigingError::NotFinite(1))
    );
    let flat = Variogram { range_m: 0.0, ..ROUND };
    assert_eq!(Kriging::with(flat, &[[0.0; 2]], &[1.0]).err(), Some(KrigingError::Variogram));
    assert!(Kriging::fit(&[[0.0; 2]], &[1.0]).unwrap().cursor().at([f64::NAN, 0.0]).mean.is_nan());
}

#[test]
fn skewed_values_come_back_with_their_mean() {
    let rng = &mut ChaCha8Rng::seed_from_u64(5);
    let normal: Vec<f64> = (0..5000).map(|_| rng.sample(StandardNormal)).collect();
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    for offset in [0.0, -50.0] {
        let values: Vec<f64> = normal.iter().map(|z| offset + 30.0 * (0.8 * z).exp()).collect();
        let transform = Transform::fit(&values);
        let scores: Vec<f64> = values.iter().map(|&value| transform.forward(value)).collect();
        let centre = mean(&scores);
        let variance = mean(&scores.iter().map(|s| (s - centre).powi(2)).collect::<Vec<_>>());
        assert!((transform.mean(centre, variance) - mean(&values)).abs() < 1.0);
        assert!((transform.mean(centre, 100.0) - mean(&values)).abs() < 1.0);
        assert!(transform.back(centre) < mean(&values) - 8.0);
        for value in [offset, offset + 0.01, offset + 7.0, 1e4] {
            assert!((transform.back(transform.forward(value)) - value).abs() < 1e-8);
        }
    }
    let ph: Vec<f64> = normal.iter().map(|z| 6.5 + 0.5 * z).collect();
    assert_eq!(Transform::fit(&ph).forward(7.0), 7.0);
    assert_eq!(Transform::fit(&ph).back(-1.0), 0.0);
}

#[test]
fn the_plane_measures_metres_across_the_antimeridian() {
    let places = [(179.995, 60.0), (-179.995, 60.0), (179.995, 60.01)]
        .map(|(lon, lat)| LonLat { lon: real(lon), lat: real(lat) });
    let [west, east, north] = places.map(|place| Plane::around(&places).project(place));
    assert!((distance_m(west, east) - 555.98).abs() < 0.1 && east[0] > west[0]);
    assert!((distance_m(west, north) - 1111.95).abs() < 0.1 && north[1] > west[1]);
}
