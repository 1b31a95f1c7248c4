//! Which samples count, their weights, and the change between campaigns.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_lab::{History, Land, difference, mean};
use soilflow_records::Sample;

use crate::{at, composite, field, grid, result};

/// The field's value, from how many samples, and in how many campaigns.
fn figures(parts: &[&[Sample]]) -> (f64, usize, usize) {
    let (samples, field) = (parts.concat(), field());
    let land = Land::new(Some(&field), samples.len());
    let history = History::new(&Vec::from_iter(&samples), &land);
    let value = mean(history.current(), &land).value.unwrap().0;
    ((value * 100.0).round() / 100.0, history.current().len(), history.campaigns().len())
}

#[test]
fn a_sample_counts_for_the_land_that_is_nearest_to_it() {
    let (field, places) = (field(), [100.0, 200.0, 500.0]);
    let samples = places.map(|east| result("ph", 0, at(east, 300.0), 6));
    let weights = Land::new(Some(&field), 3).weights(&Vec::from_iter(&samples));
    for (weight, width_m) in weights.into_iter().zip([150.0, 200.0, 250.0]) {
        assert!((weight - width_m / 600.0).abs() < 0.015, "{weight}");
    }
}

#[test]
fn the_edge_of_a_dense_survey_does_not_stand_for_the_land_beyond_it() {
    let mut corner = grid("ph", 0, 15, 6.0);
    corner.truncate(45);
    // Of three columns of samples in fifteen, the last speaks for 4½ columns of land, and not for 13.
    corner[30..].iter_mut().for_each(|sample| sample.value = Some(7.0.into()));
    assert!((figures(&[&corner]).0 - (6.0 + 4.5 / 6.5)).abs() < 0.02);
}

#[test]
fn a_campaign_replaces_the_samples_of_the_land_that_it_covers() {
    let old = grid("ph", 0, 10, 6.5);
    assert_eq!(figures(&[&old, &grid("ph", 400, 3, 5.5)]), (5.5, 9, 2));
    assert_eq!(figures(&[&old, &grid("ph", 4000, 2, 5.5)]), (5.5, 4, 2));

    let new = grid("ph", 4000, 10, 5.5);
    let (value, _, campaigns) = figures(&[&old, &new[..50]]);
    assert!((value - 6.0).abs() < 0.06 && campaigns == 1, "{value}");
    assert_eq!(figures(&[&old, &new[..50], &grid("ph", 4060, 10, 5.5)[50..]]).0, 5.5);
}

#[test]
fn a_few_later_samples_are_no_campaign_and_lead_pools_across_years() {
    assert_eq!(figures(&[&grid("ph", 0, 10, 6.5), &grid("ph", 60, 2, 5.5)]).2, 1);
    assert_eq!(figures(&[&grid("pb", 0, 4, 50.0), &grid("pb", 4000, 5, 50.0)]), (50.0, 41, 1));
}

#[test]
fn a_composite_stands_for_the_whole_field() {
    let mixed = |day, ph: f64| [result("ph", day, composite(), ph)];
    let spot = [result("ph", 100, at(50.0, 50.0), 7.0)];
    // The spot speaks for one of 36 hectares.
    assert_eq!(figures(&[&mixed(0, 5.2), &spot]), (5.25, 2, 1));
    assert_eq!(figures(&[&mixed(0, 5.2), &grid("ph", 400, 3, 6.4)]), (6.4, 9, 2));
    assert_eq!(figures(&[&grid("ph", 0, 3, 6.4), &mixed(400, 5.2)]), (5.2, 1, 2));
    assert_eq!(figures(&[&spot, &[result("ph", 500, at(300.0, 300.0), 6.1)]]), (6.1, 1, 2));
}

#[test]
fn without_an_outline_the_change_has_the_intervals_of_scipys_t_tests() {
    let campaign = |north: f64, values: [f64; 5]| {
        let sample = |(index, ph)| result("ph", 0, at(100.0 * index as f64, north), ph);
        values.into_iter().enumerate().map(sample).collect::<Vec<_>>()
    };
    let before = campaign(0.0, [6.1, 6.4, 6.0, 6.9, 6.6]);
    // `ttest_rel` and `ttest_ind(equal_var=False)`, each with `confidence_interval(0.9)`.
    for (north, expected) in [(0.0, [-0.7507, -0.4493]), (300.0, [-0.9710, -0.2290])] {
        let after = campaign(north, [5.6, 5.7, 5.6, 6.1, 6.0]);
        let found =
            difference(&Vec::from_iter(&before), &Vec::from_iter(&after), &Land::new(None, 5));
        let (low, high) = found.unwrap().interval.unwrap();
        assert!((low.0 - expected[0]).abs() < 1e-3 && (high.0 - expected[1]).abs() < 1e-3);
    }
}

#[test]
fn on_simulated_fields_a_later_campaign_is_found_and_its_change_is_covered() {
    let (mut random, field) = (ChaCha8Rng::seed_from_u64(1), field());
    let (mut compared, mut covered) = (0, 0);
    for _ in 0..400 {
        let mut samples = Vec::new();
        for (day, level) in [(0, 6.4), (1500, 5.9)] {
            for _ in 0..random.random_range(6..20) {
                let [east, north] = [(); 2].map(|()| random.random_range(0.0..600.0));
                // A wave whose mean over the field is zero, and as much noise.
                let wave = 0.3 * (east / 200.0 * std::f64::consts::TAU).sin();
                let ph = level + wave + random.random_range(-0.35..0.35);
                samples.push(result("ph", day, at(east, north), ph));
            }
        }
        let land = Land::new(Some(&field), samples.len());
        let history = History::new(&Vec::from_iter(&samples), &land);
        if let [earlier, later] = history.campaigns()[..] {
            let (low, high) = difference(earlier, later, &land).unwrap().interval.unwrap();
            compared += 1;
            covered += usize::from((low.0..=high.0).contains(&-0.5));
        }
    }
    let coverage = covered as f64 / f64::from(compared);
    println!("{compared} of 400 compared, {coverage:.3} covered");
    assert!(compared >= 360 && (0.85..=0.95).contains(&coverage));
}
