//! Sampling plans, on simulated farms.

use soilflow_geostat::{Point, distance_m};
use soilflow_map_model::{Survey, sampling_plan};

use crate::farm::{Farm, HOT_SPOT, LIMIT, place, predict, raster};
use crate::kriged::fitted;

/// Lead in patches of all sizes from a random sum of waves, with about a tenth over the limit.
fn patches(farm: &mut Farm) -> impl Fn(Point) -> f64 + use<> {
    let mut wave = |_| {
        let scale_m = 600.0 * farm.normal().abs();
        [farm.normal() / scale_m, farm.normal() / scale_m, 100.0 * farm.normal()]
    };
    let waves: [[f64; 3]; 100] = std::array::from_fn(&mut wave);
    move |[east, north]| {
        let height = waves.iter().map(|[a, b, phase]| (a * east + b * north + phase).cos());
        55.0 * (0.1 * height.sum::<f64>()).exp()
    }
}

#[test]
fn planned_samples_settle_more_land_than_random_ones() {
    let points = raster(40);
    let places: Vec<_> = points.iter().copied().map(place).collect();
    let (mut wrong, mut wins) = ([0; 3], 0);
    for seed in 0..40 {
        let mut farm = Farm::new(seed);
        let (lead, first) = (patches(&mut farm), farm.scatter(60));
        let map = |added: &[Point]| {
            let sampled = || first.iter().chain(added).copied();
            let (sites, values) = (sampled().map(place).collect(), sampled().map(&lead).collect());
            let model = fitted(&Survey { places: Some(sites), values, spectra: None });
            (predict(&model, &places, &[], Some(LIMIT)), model.informed_m())
        };
        let (before, reach_m) = map(&[]);
        let cells = places.iter().zip(&before).map(|(&at, cell)| {
            cell.map_or((at, 0.5, LIMIT as f32), |c| (at, c.exceeds.unwrap(), c.high - c.low))
        });
        let sampled: Vec<_> = first.iter().copied().map(place).collect();
        let plan = sampling_plan(&cells.collect::<Vec<_>>(), &sampled, reach_m, 20);
        let planned: Vec<Point> = plan.iter().map(|&cell| points[cell]).collect();
        let errors = [before, map(&farm.scatter(20)).0, map(&planned).0].map(|cells| {
            let likely = cells.iter().map(|cell| cell.is_some_and(|c| c.exceeds > Some(0.5)));
            likely.zip(&points).filter(|&(likely, &at)| likely != (lead(at) > LIMIT)).count()
        });
        wins += usize::from(errors[2] < errors[1]);
        wrong = std::array::from_fn(|at| wrong[at] + errors[at]);
    }
    println!("wrong cells before, after random and after planned samples: {wrong:?}; {wins} wins");
    assert!(10 * wrong[2] < 9 * wrong[1] && wins >= 30);
}

#[test]
fn a_plan_keeps_its_distance_and_ignores_the_order_of_cells() {
    let mut points = raster(320);
    let cell = |&point: &Point| {
        let exceeds = 1.0 / (1.0 + ((distance_m(point, HOT_SPOT) - 500.0) / 40.0).exp());
        (place(point), exceeds as f32, 50.0)
    };
    let old = Farm::new(1).scatter(40);
    let sampled: Vec<_> = old.iter().copied().map(place).collect();
    let plan = |points: &[Point], count| -> Vec<Point> {
        let cells: Vec<_> = points.iter().map(cell).collect();
        sampling_plan(&cells, &sampled, 600.0, count).iter().map(|&at| points[at]).collect()
    };
    let planned = plan(&points, 8);
    assert_eq!(planned.len(), 8);
    for (at, &point) in planned.iter().enumerate() {
        assert!((distance_m(point, HOT_SPOT) - 500.0).abs() < 120.0);
        assert!(old.iter().chain(&planned[..at]).all(|&other| distance_m(point, other) > 60.0));
    }
    points.reverse();
    assert_eq!(plan(&points, 3), planned[..3]);
    assert_eq!(plan(&points[..3], usize::MAX).len(), 1);
    assert!(plan(&[], 5).is_empty());
}
