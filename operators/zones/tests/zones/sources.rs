//! Each source's features, against values that are known.

use geo::{MultiPolygon, Rect};
use soilflow_records::{Band, Digest, SoilUnit, real};
use soilflow_zones::*;

use crate::support::*;

fn waves([east, north]: Place) -> f64 {
    25.0 + 8.0 * (east / 40.0).sin() + 5.0 * (north / 55.0).cos()
}

fn worst_error(grid: &soilflow_records::Grid, values: &[f32], truth: impl Fn(Place) -> f64) -> f64 {
    assert!(values.iter().all(|value| value.is_finite()));
    let errors = centres(grid).into_iter().zip(values).map(|(p, v)| f64::from(*v) - truth(p));
    errors.map(f64::abs).fold(0.0, f64::max)
}

#[test]
fn spikes_and_lost_contact_do_not_reach_the_cells() {
    let (grid, mut count) = (square(180.0), 0);
    let survey = tracks(180.0, |place| {
        count += 1;
        [0.0, 400.0].get(count % 53).copied().unwrap_or(waves(place))
    });
    let features = conductivity(&grid, vec![], vec![survey]);
    assert_near(worst_error(&grid, values(&features, "eca_deep"), waves), 0.0, 1.5);
}

#[test]
fn surveys_of_other_days_are_brought_to_one_level() {
    let grid = square(240.0);
    let part = |from_m: f64, to_m: f64, level: f64| {
        tracks(240.0, |p| if (from_m..to_m).contains(&p[0]) { level * waves(p) } else { f64::NAN })
    };
    for (from_m, level) in [(144.0, 1.0), (144.0, 1.8), (100.0, 0.6)] {
        let surveys = vec![part(from_m, 240.0, level), part(0.0, 144.0, 1.0)];
        let features = conductivity(&grid, surveys, vec![]);
        assert_near(worst_error(&grid, values(&features, "eca_shallow"), waves), 0.0, 2.0);
        assert_eq!(features.notes.len(), usize::from(level != 1.0), "{:?}", features.notes);
    }
}

#[test]
fn each_year_counts_relative_to_its_own_mean() {
    let grid = square(120.0);
    let year = |mean: f64, step: f64| {
        tracks(180.0, |[east, north]| match (east, north) {
            (120.0.., _) => 50_000.0,
            (_, ..4.0) => 0.0,
            _ => mean * if east < 60.0 { 1.0 - step } else { 1.0 + step },
        })
    };
    let features = relative_yield(&grid, vec![year(9.0, 0.1), year(3000.0, 0.3)]);
    for (place, expected) in [([20.0, 2.0], 0.8), ([110.0, 60.0], 1.2)] {
        assert_near(at(&grid, values(&features, "relative_yield"), place), expected, 0.02);
    }
}

#[test]
fn a_plane_has_its_slope_aspect_and_wetness_from_tiles_or_points() {
    let (grid, plane) = (square(120.0), |[_, north]: Place| 900.0 + 0.05 * north);
    let tile = |is_west: bool| {
        let own = move |p: Place| if (p[0] < 60.0) == is_west { plane(p) } else { f64::NAN };
        raster(terrain_lattice(&grid), 1.0, own)
    };
    let coarse = raster(terrain_lattice(&grid), 10.0, |place| plane(place) + 30.0);
    let whole = terrain(&grid, vec![tile(true), tile(false)]);
    assert_eq!(whole.columns.len(), 21);
    // The model starts 30 m north of the field.
    let wetness = ((150.0_f64 - 61.5) / 0.05).ln();
    assert_near(at(&grid, values(&whole, "wetness"), [61.0, 61.0]), wetness, 0.1);
    assert_near(at(&grid, values(&whole, "elevation_sd"), [61.0, 61.0]), 0.0408, 0.001);
    let points = terrain(&grid, vec![tracks(120.0, plane)]);
    for features in [whole, points, terrain(&grid, vec![coarse, tile(true)])] {
        for (name, expected, tolerance) in [
            ("elevation", 903.075, 0.02),
            ("slope", 0.05_f64.atan().to_degrees(), 0.05),
            ("northness", -1.0, 0.01),
            ("exposure", 1.0, 0.01),
            ("position", 0.0, 0.05),
        ] {
            assert_near(at(&grid, values(&features, name), [61.0, 61.0]), expected, tolerance);
        }
    }
}

#[test]
fn a_ridge_curves_across_its_fall_line_and_a_hollow_passes_its_water_on() {
    let grid = square(60.0);
    let features = |height: fn(Place) -> f64| {
        terrain(&grid, vec![raster(terrain_lattice(&grid), 1.0, height)])
    };
    let ridge =
        features(|[east, north]| north - 0.005 * (east - 31.5).powi(2) + 0.001 * north * north);
    assert_near(at(&grid, values(&ridge, "plan_curvature"), [31.0, 31.0]), 0.01, 1e-4);
    assert_near(at(&grid, values(&ridge, "profile_curvature"), [31.0, 31.0]), -0.002, 1e-4);

    let dam = |north: f64| 0.3 * f64::from((28.0..32.0).contains(&north));
    let valley = |[east, north]: Place| 0.02 * north + 0.1 * (east - 30.5).abs() + dam(north);
    let lattice = grid.lattice.refined(3, 0);
    let model = (0..lattice.cells()).map(|pixel| valley(lattice.centre(pixel)) as f32);
    let mouth =
        Relief::new(lattice, model.collect(), 1.0).at(lattice.cell_at([30.5, 1.5]).unwrap());
    assert_near(mouth.unwrap()[4].exp(), 3300.0, 300.0);
}

#[test]
fn heights_rounded_to_whole_feet_give_an_even_slope() {
    let rounded =
        |[east, north]: Place| (0.016 * east / 0.3048 + 0.012 * north / 0.3048).round() * 0.3048;
    let grid = square(180.0);
    for survey in [raster(terrain_lattice(&grid), 1.0, rounded), tracks(180.0, rounded)] {
        let features = terrain(&grid, vec![survey]);
        for north in (45..135).step_by(3) {
            assert_near(at(&grid, values(&features, "slope"), [90.0, north.into()]), 1.146, 0.1);
        }
    }
}

#[test]
fn a_coarse_model_keeps_its_slope_up_to_its_edge() {
    let grid = square(120.0);
    let plane = |[east, _]: Place| if east > 0.0 { 0.1 * east } else { f64::NAN };
    let features = terrain(&grid, vec![raster(terrain_lattice(&grid), 30.0, plane)]);
    assert_near(worst_error(&grid, values(&features, "slope"), |_| 5.711), 0.0, 0.01);
}

fn unit(class: &str, texture: Option<[f64; 3]>, from_m: f64, to_m: f64) -> SoilUnit {
    let area = MultiPolygon(vec![Rect::new((from_m, -50.0), (to_m, 500.0)).to_polygon()]);
    SoilUnit { class: class.into(), texture, area }
}

#[test]
fn texture_blends_only_across_a_boundary_between_classes() {
    let (grid, sand, loam) = (square(180.0), Some([80.0, 15.0, 5.0]), Some([40.0, 40.0, 20.0]));
    let units = [
        ("S", sand, 0.0, 30.0),
        ("S", sand, 30.0, 90.0),
        ("L", loam, 90.0, 150.0),
        ("Mo", None, 150.0, 180.0),
    ];
    let features = texture(&grid, &[units.map(|(c, t, from, to)| unit(c, t, from, to)).into()]);
    let sand = |east| at(&grid, values(&features, "sand"), [east, 50.0]);
    for (east, expected) in
        [(31.5, 80.0), (73.5, 80.0), (82.5, 70.0), (88.5, 62.0), (91.5, 58.0), (148.5, 40.0)]
    {
        assert_near(sand(east), expected, 1e-4);
    }
    assert!(sand(160.0).is_nan());
    assert!(features.notes[0].contains("no texture for \"Mo\""));
}

#[test]
fn a_reference_gives_each_cell_its_largest_class_or_the_vote_of_nine() {
    let grid = square(30.0);
    let units = [
        unit("a", None, 0.0, 10.1),
        unit("b", None, 10.1, 10.9),
        unit("a", None, 10.9, 14.0),
        unit("c", None, 14.0, 24.0),
    ];
    let classes = classes_by_overlap(&grid, &units);
    assert_eq!(
        [10.5, 13.5, 16.5, 25.5].map(|e| at(&grid, &classes, [e, 9.0])),
        [Some(0), Some(0), Some(2), None]
    );

    let class = |p: Place| if p[0] < 15.0 && p != [7.5, 7.5] { "a" } else { "b" }.to_string();
    let points: Vec<_> = centres(&grid).into_iter().map(|place| (place, class(place))).collect();
    let classes = classes_by_vote(&grid, &points);
    assert_eq!([7.5, 13.5, 16.5].map(|e| at(&grid, &classes, [e, 7.5])), [0, 0, 1].map(Some));
    assert_eq!(classes_by_vote(&grid, &[([5e3, 0.0], "a".into())]), [None; 100]);
}

fn composite(scenes: &[[Option<Vec<f32>>; 6]]) -> Features {
    let mut composite = Composite::default();
    for (at, colours) in scenes.iter().enumerate() {
        composite.add(SceneBands::new(colours.clone(), 3.0).unwrap(), Digest::of(&at));
    }
    composite.features()
}

#[test]
fn indices_are_computed_only_from_bands_that_a_scene_has() {
    let bands = |nm: &[f64]| {
        index_bands(
            &nm.iter()
                .map(|&nm| Band { wavelength_nm: real(nm), fwhm_nm: None })
                .collect::<Vec<_>>(),
        )
    };
    let sentinel = [443.0, 490.0, 560.0, 665.0, 705.0, 740.0, 783.0, 842.0, 865.0, 1610.0, 2190.0];
    assert_eq!(bands(&sentinel), Some([1, 2, 3, 4, 7, 9].map(Some)));
    assert_eq!(bands(&[490.0, 2190.0]), None);

    let mut colours = [0.05, 0.08, 0.1, 0.2, 0.3, 0.24].map(|value| Some(vec![value]));
    let all = composite(std::slice::from_ref(&colours));
    let expected = [0.5, 0.5, 0.3333, 0.2, -0.5789, 0.8, -0.1111, -0.0145, 0.0906, 1.25];
    assert_eq!(all.columns.len(), expected.len());
    all.columns.iter().zip(expected).for_each(|(column, e)| assert_near(column.values[0], e, 1e-4));
    (colours[3], colours[5]) = (None, None);
    let names: Vec<String> = composite(&[colours]).columns.into_iter().map(|c| c.name).collect();
    assert_eq!(names, ["ndvi", "ndvi_clear", "savi", "ndwi", "bi", "rgr"]);
}

#[test]
fn the_edge_of_a_cloud_leaves_no_step_in_the_median() {
    let scene = |ndvi: f32, clear: usize| {
        let band =
            |value| Some((0..10).map(|at| if at < clear { value } else { f32::NAN }).collect());
        [None, None, band(0.25 * (1.0 - ndvi)), None, band(0.25 * (1.0 + ndvi)), None]
    };
    let features = composite(&[scene(0.2, 10), scene(0.6, 10), scene(0.8, 5)]);
    values(&features, "ndvi").iter().for_each(|&ndvi| assert_near(ndvi, 0.6, 1e-3));
    assert_near(values(&features, "ndvi_clear")[9], 0.4, 1e-3);
    assert!(SceneBands::new(scene(0.5, 2), 3.0).is_none());
}

#[test]
fn embeddings_of_a_few_cells_zone_the_field_and_noise_does_not() {
    let (grid, mut noise) = (square(240.0), noise(7));
    let (stride, cells) = patch_cells(&grid, &grid.inside, 500);
    assert_eq!((stride, cells.len()), (4, 400));
    for (contrast, zones) in [(1.0, [1, 2]), (0.0, [1, 1])] {
        let patch = |&cell: &u32| {
            let signal = contrast * f64::from(grid.lattice.centre(cell as usize)[0] > 120.0);
            let embedding = (0..64).map(|_| (signal + 0.5 * noise()) as f32).collect();
            let nir = (0.3 + 0.2 * signal + 0.03 * noise()) as f32;
            PatchSample { cell, embedding, reflectance: [0.1, 0.1, 0.2, nir] }
        };
        let features = drone(&grid, stride, &cells.iter().map(patch).collect::<Vec<_>>());
        assert_eq!(features.columns.len(), 34);
        let sources = [(soilflow_records::ZoneSource::Drone, features)].into();
        let labels = divide(&grid, &sources, &Default::default()).unwrap().labels;
        assert_eq!([30.0, 200.0].map(|east| at(&grid, &labels, [east, 100.0])), zones);
        assert_eq!(labels.iter().max(), Some(&zones[1]));
    }
}
