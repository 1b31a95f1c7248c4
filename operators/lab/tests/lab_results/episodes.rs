//! When results alert, and what clears them.

use soilflow_lab::{Land, episodes};
use soilflow_records::{Limit, Sample, Time, real};

use crate::{at, composite, field, grid, result};

const OVER: Limit = Limit::Above(real(120.0));
const SHORT: Limit = Limit::Below(real(100.0));

/// Each episode's first and last day, and its worst value.
fn found(limit: Limit, samples: &[Sample]) -> Vec<(Option<i32>, Option<i32>, f64)> {
    let (field, day) = (field(), |time: Option<Time>| time.map(|time| time.day().0));
    let land = Land::new(Some(&field), samples.len());
    let all = episodes(&Vec::from_iter(samples), &land, &|_| limit, None);
    all.iter()
        .map(|it| (day(it.started_at), day(it.resolved_at), it.worst.value.unwrap().0))
        .collect()
}

#[test]
fn only_a_later_sample_of_the_same_spot_and_method_clears_a_hot_spot() {
    let lead = |day, east, cell| result("pb", day, at(east, 0.0), cell);
    let mut samples = vec![
        lead(0, 0.0, "300"),
        lead(1, 500.0, "400"),
        lead(100, 200.0, "20"),
        lead(100, 10.0, "<LOD"),
        Sample { method: Some("xrf".into()), ..lead(150, 500.0, "20") },
    ];
    assert_eq!(found(OVER, &samples), [(Some(0), None, 400.0)]);
    samples.extend([lead(200, 500.0, "120"), lead(300, 0.0, "121")]);
    assert_eq!(found(OVER, &samples), [(Some(0), Some(200), 400.0), (Some(300), None, 121.0)]);
    assert_eq!(found(OVER, &[lead(-1, 0.0, "300"), lead(9, 0.0, "20")]), [(None, None, 300.0)]);
}

#[test]
fn a_shortage_ends_when_the_fields_mean_does() {
    let mut samples = grid("k", 0, 3, 60.0);
    samples.push(result("k", 365, at(200.0, 200.0), 150));
    assert_eq!(found(SHORT, &samples), [(Some(0), None, 60.0)]);
    samples.extend(grid("k", 700, 4, 150.0));
    samples.push(result("k", 700, at(10.0, 10.0), 90));
    assert_eq!(found(SHORT, &samples), [(Some(0), Some(700), 60.0)]);

    let composites =
        [(0, 60), (400, 150), (800, 70)].map(|(day, k)| result("k", day, composite(), k));
    assert_eq!(found(SHORT, &composites), [(Some(0), Some(400), 60.0), (Some(800), None, 70.0)]);
}

#[test]
fn a_low_spot_in_a_sound_field_stands_until_its_land_is_sampled_again() {
    let mut samples = grid("k", 0, 3, 150.0);
    samples.extend([result("k", 0, at(10.0, 10.0), 50), result("k", 90, at(400.0, 400.0), 170)]);
    assert_eq!(found(SHORT, &samples), [(Some(0), None, 50.0)]);
    for later in [vec![result("k", 400, at(20.0, 10.0), 130)], grid("k", 400, 4, 130.0)] {
        assert_eq!(found(SHORT, &[samples.clone(), later].concat()), [(Some(0), Some(400), 50.0)]);
    }
}

#[test]
fn a_censored_result_alerts_only_if_it_must_be_past_the_limit() {
    let count = |limit, cell| found(limit, &[result("pb", 0, composite(), cell)]).len();
    let cells = ["<200", "<120", "<LOD", "120", ">100", ">120"];
    assert_eq!(cells.map(|cell| count(OVER, cell)), [0, 0, 0, 0, 0, 1]);
    assert_eq!(cells.map(|cell| count(Limit::Below(real(120.0)), cell)), [0, 1, 0, 0, 0, 0]);
}
