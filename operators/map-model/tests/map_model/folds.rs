//! Kriged cells on six real surveys, under random and spatial folds, beside inverse distance.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use soilflow_geostat::{Point, distance_m};
use soilflow_map_model::{MapRecipe, evaluate};
use soilflow_records::{Library, Target};

use crate::farm::place;
use crate::real::table;

const METALS: &[&str] = &["lead", "zinc", "copper", "cadmium"];
const LIMESODA: &[&str] = &["SOC_target", "pH_target", "Clay_target"];
const SURVEYS: [(&str, &[&str]); 6] = [
    ("spectra/meuse-pb/samples.csv", METALS),
    ("field/limesoda/BB.250.csv", LIMESODA),
    ("field/limesoda/BB.72.csv", LIMESODA),
    ("field/limesoda/G.150.csv", LIMESODA),
    ("field/limesoda-sentinel2/B.204.csv", LIMESODA),
    ("field/limesoda-sentinel2/G.104.csv", LIMESODA),
];

/// Points about their mean, and each target's values.
fn survey(path: &str, targets: &[&str]) -> (Vec<Point>, Vec<Vec<f64>>) {
    let (header, rows) = table(path).expect("the survey is there");
    // Coordinates may carry their EPSG code, as in `x_25833`.
    let column = |name: &str| -> Vec<f64> {
        let is_named = |heading: &str| heading == name || heading.starts_with(&format!("{name}_"));
        let at = header.iter().position(is_named).expect("the column is there");
        rows.iter().map(|row| row[at].parse().expect("it holds numbers")).collect()
    };
    let [x, y] = ["x", "y"].map(column);
    let [east, north] = [&x, &y].map(|values| values.iter().sum::<f64>() / values.len() as f64);
    let points = x.iter().zip(&y).map(|(x, y)| [x - east, y - north]).collect();
    (points, targets.iter().map(|name| column(name)).collect())
}

fn at_random(points: &[Point]) -> Vec<usize> {
    let mut folds: Vec<usize> = (0..points.len()).map(|row| row % 5).collect();
    folds.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    folds
}

/// Five strips from south to north, each cut into three blocks. No neighbouring blocks share a fold.
fn by_blocks(points: &[Point]) -> Vec<usize> {
    let (strips, mut folds) = (by_strips(points), vec![0; points.len()]);
    for strip in 0..5 {
        let mut rows: Vec<usize> = (0..points.len()).filter(|&row| strips[row] == strip).collect();
        rows.sort_by(|a, b| points[*a][0].total_cmp(&points[*b][0]));
        for (rank, &row) in rows.iter().enumerate() {
            folds[row] = (strip + 2 * (3 * rank / rows.len())) % 5;
        }
    }
    folds
}

fn by_strips(points: &[Point]) -> Vec<usize> {
    let rank = |point: &Point| points.iter().filter(|other| other[1] < point[1]).count();
    points.iter().map(|point| 5 * rank(point) / points.len()).collect()
}

/// With squared distances, from this many of the nearest samples.
fn inverse_distance_rmse(points: &[Point], values: &[f64], folds: &[usize], nearest: usize) -> f64 {
    let squared_error = |row: usize| {
        let seen = (0..points.len()).filter(|&other| folds[other] != folds[row]);
        let mut terms: Vec<(f64, f64)> = seen
            .map(|other| (distance_m(points[row], points[other]).powi(-2), values[other]))
            .collect();
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        terms.truncate(nearest);
        let total: f64 = terms.iter().map(|term| term.0).sum();
        (terms.iter().map(|(weight, value)| weight * value).sum::<f64>() / total - values[row])
            .powi(2)
    };
    ((0..points.len()).map(squared_error).sum::<f64>() / points.len() as f64).sqrt()
}

/// Judges every target of every survey, and checks the geometric means of the errors' ratios.
fn check(name: &str, deal: fn(&[Point]) -> Vec<usize>, released_rmse: [f64; 19]) {
    let (mut logs, mut coverages, mut released) = ([0.0; 3], Vec::new(), released_rmse.into_iter());
    for (path, targets) in SURVEYS {
        let (points, columns) = survey(path, targets);
        let target = |(name, values): (&&str, &Vec<f64>)| Target {
            name: name.to_string(),
            values: values.iter().copied().map(Some).collect(),
        };
        let library = Library {
            patches: Vec::new(),
            bands: Vec::new(),
            places: Some(points.iter().copied().map(place).collect()),
            covariates: Vec::new(),
            targets: targets.iter().zip(&columns).map(target).collect(),
        };
        let folds = deal(&points);
        let judged =
            evaluate(&library, &folds, MapRecipe::Map, &|_, _| {}).expect("the survey is sound");
        for (target, values) in judged.targets.iter().zip(&columns) {
            let (skill, released) = (&target.skill, released.next().expect("each has a figure"));
            let [all, twelve] = [usize::MAX, 12]
                .map(|nearest| inverse_distance_rmse(&points, values, &folds, nearest));
            let ratios = [all, twelve, released].map(|other| skill.rmse / other);
            println!(
                "{name} {path} {}: RMSE {:.4}, {ratios:.3?} of the others, {:.3} held",
                skill.target, skill.rmse, skill.coverage
            );
            logs.iter_mut().zip(ratios).for_each(|(sum, ratio)| *sum += ratio.ln() / 19.0);
        }
        coverages.push(
            judged.targets.iter().map(|target| target.skill.coverage).sum::<f64>()
                / targets.len() as f64,
        );
    }
    let ratios = logs.map(f64::exp);
    println!("{name}: held by survey {coverages:.3?}; error over the others' {ratios:.4?}");
    assert!(coverages.iter().all(|coverage| (0.86..=0.94).contains(coverage)));
    // To three decimals: where nothing is skewed, the estimates are those of that version.
    assert!(ratios.iter().all(|ratio| *ratio < 1.0005));
}

// The third error to beat is that of version 91ec6ce, from its `soilflow evaluate soil`, on the same folds.

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn cells_hold_and_beat_inverse_distance_in_random_folds() {
    check(
        "random",
        at_random,
        [
            77.663, 266.86, 15.743, 2.6528, 0.19464, 0.2976, 1.7062, 0.22471, 0.38836, 1.9815,
            0.067251, 0.23054, 2.9287, 0.25684, 0.21467, 1.2119, 0.24599, 0.1933, 5.0681,
        ],
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn cells_hold_and_beat_inverse_distance_in_blocks() {
    check(
        "blocks",
        by_blocks,
        [
            91.918, 317.75, 19.515, 3.0329, 0.22175, 0.36948, 1.7479, 0.21886, 0.4068, 1.8718,
            0.068743, 0.21933, 3.1458, 0.27165, 0.23509, 1.3539, 0.2619, 0.18321, 5.6053,
        ],
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn cells_hold_and_beat_inverse_distance_in_strips() {
    check(
        "strips",
        by_strips,
        [
            105.54, 349.73, 19.633, 3.1888, 0.23356, 0.36901, 1.6856, 0.22581, 0.48613, 1.901,
            0.082569, 0.24351, 3.6076, 0.28868, 0.27125, 1.5466, 0.2836, 0.1958, 6.4014,
        ],
    );
}
