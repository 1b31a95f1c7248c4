//! Whole zonings.

use soilflow_records::{Clustering, Fusion, Grid, ZoneRecipe, ZoneSource, real};
use soilflow_zones::*;

use crate::support::*;

/// Three soils from west to east. The middle one conducts least.
fn soils([east, _]: Place) -> f64 {
    [20.0, 10.0, 40.0][(east / 100.0) as usize]
}

fn soil_zone([east, _]: Place) -> u8 {
    [2, 1, 3][(east / 100.0) as usize]
}

fn zone(grid: &Grid, sources: impl Into<Sources>) -> Division {
    divide(grid, &sources.into(), &ZoneRecipe::default()).unwrap()
}

#[track_caller]
fn assert_zones(grid: &Grid, division: &Division, truth: impl Fn(Place) -> u8, least: f64) {
    let pairs = centres(grid).into_iter().zip(&division.labels);
    let right = pairs.filter(|(place, label)| truth(*place) == **label).count();
    let share = right as f64 / grid.inside.len() as f64;
    assert!(share >= least, "{share} are right: {:?}", division.notes);
}

#[track_caller]
fn assert_noted(division: &Division, words: &str) {
    assert!(division.notes.iter().any(|note| note.contains(words)), "{:?}", division.notes);
}

#[test]
fn every_method_and_fusion_finds_three_soils_and_numbers_them_by_eca() {
    let (grid, mut noise) = (square(300.0), noise(1));
    let survey = tracks(300.0, |place| soils(place) * (1.0 + 0.1 * noise()));
    let ndvi = layer(&grid, "ndvi", |place| 0.4 + soils(place) / 200.0 + 0.03 * noise());
    let sources =
        [(ZoneSource::Eca, conductivity(&grid, vec![survey], vec![])), (ZoneSource::Scenes, ndvi)];
    for method in [Clustering::Kmeans, Clustering::Fcm, Clustering::Gmm] {
        for fusion in [Fusion::Concat, Fusion::Sum] {
            // A mixture that may choose gives the blurred boundaries components of their own.
            let count = (method == Clustering::Gmm).then_some(3);
            let (method, fusion) = (Some(method), Some(fusion));
            let recipe = ZoneRecipe { method, fusion, count, ..ZoneRecipe::default() };
            let division = divide(&grid, &sources.clone().into(), &recipe).unwrap();
            assert_zones(&grid, &division, soil_zone, if count.is_some() { 0.85 } else { 0.95 });
        }
    }
}

#[test]
fn without_eca_zones_rise_with_elevation_and_then_with_ndvi() {
    let grid = square(300.0);
    let height = layer(&grid, "elevation", |place| 200.0 - soils(place).ln());
    let ndvi = layer(&grid, "ndvi", |place| soils(place).ln() / 5.0);
    let mut scenes = ndvi.clone();
    scenes.push("ndvi_clear", ndvi.columns[0].values.clone());
    let both = zone(&grid, [(ZoneSource::Elevation, height), (ZoneSource::Scenes, scenes.clone())]);
    assert_zones(&grid, &both, |place| 4 - soil_zone(place), 0.97);
    assert_zones(&grid, &zone(&grid, [(ZoneSource::Scenes, scenes)]), soil_zone, 0.97);
}

#[test]
fn many_columns_do_not_drown_a_few() {
    let grid = square(300.0);
    let eca = layer(&grid, "eca_deep", |[east, _]| if east < 150.0 { 10.0 } else { 30.0 });
    let north = layer(&grid, "drone_ndvi", |[_, north]| f64::from(north < 150.0));
    let mut drone = north.clone();
    (1..=32).for_each(|axis| drone.push(format!("drone_{axis}"), north.columns[0].values.clone()));
    let sources = [(ZoneSource::Eca, eca), (ZoneSource::Drone, drone)].into();
    let mut recipe = ZoneRecipe { count: Some(2), ..ZoneRecipe::default() };
    let division = divide(&grid, &sources, &recipe).unwrap();
    assert_zones(&grid, &division, |[east, _]| 1 + u8::from(east > 150.0), 0.99);
    recipe.weights.insert(ZoneSource::Drone, real(2.0));
    let labels = divide(&grid, &sources, &recipe).unwrap().labels;
    assert_eq!(at(&grid, &labels, [50.0, 50.0]), at(&grid, &labels, [250.0, 50.0]));
    assert_ne!(at(&grid, &labels, [50.0, 50.0]), at(&grid, &labels, [50.0, 250.0]));
}

#[test]
fn ground_that_no_layer_covers_gets_no_zone() {
    let grid = square(300.0);
    let half = tracks(300.0, |place| if place[1] < 150.0 { soils(place) } else { f64::NAN });
    let division = zone(&grid, [(ZoneSource::Eca, conductivity(&grid, vec![half], vec![]))]);
    assert_eq!([50.0, 150.0, 250.0].map(|e| at(&grid, &division.labels, [e, 70.0])), [2, 1, 3]);
    assert_eq!(at(&grid, &division.labels, [150.0, 190.0]), 0);
    assert_noted(&division, "eca layer covers only 5");
    assert_noted(&division, "of the field has no zone");
}

#[test]
fn the_edge_of_a_survey_is_not_the_edge_of_a_zone() {
    let grid = square(300.0);
    let half = layer(&grid, "eca_deep", |p| if p[1] < 150.0 { soils(p) } else { f64::NAN });
    let ndvi = layer(&grid, "ndvi", |place| soils(place).ln() / 5.0);
    let division = zone(&grid, [(ZoneSource::Eca, half), (ZoneSource::Scenes, ndvi)]);
    assert_zones(&grid, &division, soil_zone, 0.97);
    assert_noted(&division, "eca layer covers only 50%");
}

#[test]
fn yield_counts_only_if_asked_for_or_if_nothing_else_covers_the_field() {
    let grid = square(300.0);
    let harvest = (ZoneSource::Yield, layer(&grid, "relative_yield", |place| soils(place) / 23.0));
    let both = [harvest.clone(), (ZoneSource::Eca, layer(&grid, "eca_deep", soils))];
    assert_eq!(zone(&grid, both.clone()).sources, [ZoneSource::Eca]);
    assert_zones(&grid, &zone(&grid, [harvest.clone()]), soil_zone, 0.95);
    let weighing = |weight| ZoneRecipe {
        weights: [(ZoneSource::Yield, real(weight))].into(),
        ..ZoneRecipe::default()
    };
    assert_eq!(divide(&grid, &both.into(), &weighing(1.0)).unwrap().sources.len(), 2);
    assert_eq!(divide(&grid, &[harvest].into(), &weighing(0.0)), Err(ZoneError::NoWeight));
    assert_eq!(divide(&grid, &Sources::new(), &weighing(1.0)), Err(ZoneError::NoData(vec![])));
}

#[test]
fn holes_and_separate_parts_are_zoned_like_the_rest() {
    let is_pond = |[east, north]: Place| (east - 100.0).hypot(north - 80.0) < 40.0;
    let is_road = |[_, north]: Place| (180.0..210.0).contains(&north);
    let grid = field(300.0, |place| !is_pond(place) && !is_road(place));
    let eca = conductivity(&grid, vec![tracks(300.0, soils)], vec![]);
    assert_zones(&grid, &zone(&grid, [(ZoneSource::Eca, eca)]), soil_zone, 0.95);
}

#[test]
fn a_uniform_field_is_one_zone_with_or_without_noise() {
    let grid = square(240.0);
    for (seed, size) in [(0, 0.0), (1, 0.2), (2, 1.0), (3, 1.0), (4, 3.0)] {
        let mut noise = noise(seed);
        let eca = tracks(240.0, |_| 20.0 + size * noise());
        let height = raster(terrain_lattice(&grid), 1.0, |_| 80.0 + 0.1 * size * noise());
        let pixels: Vec<f64> = (0..400).map(|_| 0.6 + 0.05 * size * noise()).collect();
        let pixel =
            |[east, north]: Place| pixels[(east / 12.0) as usize * 20 + north as usize / 12];
        let ndvi = Features { grain_m: 12.0, ..layer(&grid, "ndvi", pixel) };
        let sources = [
            (ZoneSource::Eca, conductivity(&grid, vec![eca], vec![])),
            (ZoneSource::Elevation, terrain(&grid, vec![height])),
            (ZoneSource::Scenes, ndvi),
        ];
        let recipe = ZoneRecipe { count: Some(3), ..ZoneRecipe::default() };
        let division = divide(&grid, &sources.into(), &recipe).unwrap();
        assert_zones(&grid, &division, |_| 1, 1.0);
        assert_noted(&division, "the field is uniform");
    }
}

#[test]
fn a_faint_pattern_under_heavy_noise_is_still_found() {
    let (grid, mut noise) = (square(300.0), noise(5));
    let ndvi = layer(&grid, "ndvi", |[east, _]| 0.04 * f64::from(east > 150.0) + 0.05 * noise());
    assert_zones(
        &grid,
        &zone(&grid, [(ZoneSource::Scenes, ndvi)]),
        |p| 1 + u8::from(p[0] > 150.0),
        0.95,
    );
}

#[test]
fn tiny_fields_get_zones_or_the_cause() {
    for side_m in [3.0, 6.0, 12.0, 30.0, 48.0] {
        let grid = square(side_m);
        let eca = tracks(60.0, |[east, _]| 10.0 + east);
        let height = raster(terrain_lattice(&grid), 1.0, |[east, _]| east / 10.0);
        let sources = [
            (ZoneSource::Eca, conductivity(&grid, vec![eca], vec![])),
            (ZoneSource::Elevation, terrain(&grid, vec![height])),
        ];
        let division = zone(&grid, sources.clone());
        assert!(division.labels.iter().all(|label| (1..=2).contains(label)));
        if side_m < 40.0 {
            assert_noted(&division, "too small for two");
        }
        let none = Some(real(0.0));
        for method in [Clustering::Kmeans, Clustering::Fcm, Clustering::Gmm].map(Some) {
            let recipe =
                ZoneRecipe { method, count: Some(12), min_area_m2: none, ..Default::default() };
            assert!(!divide(&grid, &sources.clone().into(), &recipe).unwrap().labels.contains(&0));
        }
    }
}

#[test]
fn narrow_strips_and_small_patches_are_merged() {
    let grid = square(300.0);
    let is_high = |[east, north]: Place| {
        let (strip, patch) =
            ((60.0..66.0).contains(&east), (east - 110.0).hypot(north - 90.0) < 15.0);
        east > 150.0 || strip || patch
    };
    let eca = layer(&grid, "eca_deep", |place| if is_high(place) { 30.0 } else { 10.0 });
    let (sources, none) = ([(ZoneSource::Eca, eca)].into(), Some(real(0.0)));
    let mut recipe = ZoneRecipe { count: Some(2), smoothing_m: none, ..ZoneRecipe::default() };
    let merged = divide(&grid, &sources, &recipe).unwrap();
    assert_zones(&grid, &merged, |[east, _]| 1 + u8::from(east > 150.0), 1.0);
    (recipe.min_area_m2, recipe.min_width_m) = (none, none);
    let kept = divide(&grid, &sources, &recipe).unwrap();
    assert_zones(&grid, &kept, |place| 1 + u8::from(is_high(place)), 1.0);
}

#[test]
fn the_order_of_readings_and_the_thread_count_change_nothing() {
    let (grid, mut noise) = (square(150.0), noise(6));
    let mut survey = |level: f64| tracks(150.0, |p| level * (soils(p) + p[1] / 20.0 + noise()));
    let mut surveys = vec![survey(1.0), survey(1.5)];
    let run = |surveys: &[Survey], threads: usize| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let eca = conductivity(&grid, surveys.to_vec(), vec![]);
            (eca.columns[0].values.clone(), zone(&grid, [(ZoneSource::Eca, eca)]))
        })
    };
    let first = run(&surveys, 1);
    surveys.reverse();
    for survey in &mut surveys {
        let soilflow_records::Surface::Points(points) = &mut survey.surface else { panic!() };
        points.reverse();
    }
    assert!(first == run(&surveys, 3));
}
