//! Recalibration on simulated pairs.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_node_model::{Pair, Recalibration};
use soilflow_records::real;

/// lab = 50 + raw / 10, give or take 20, for raw from 0 to 2000.
fn pairs(count: u32, sites: u32, rng: &mut ChaCha8Rng) -> Vec<Pair> {
    let pair = |index| {
        let raw: f64 = rng.random_range(0.0..2000.0);
        let lab = 50.0 + raw / 10.0 + rng.random_range(-20.0..20.0);
        Pair { site: index % sites, raw: real(raw), lab: real(lab) }
    };
    (0..count).map(pair).collect()
}

#[test]
fn a_real_relation_is_found_and_trusted_only_near_its_range() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for sites in [1, 3, 8] {
        let mut rows = pairs(80, sites, &mut rng);
        let fit = Recalibration::fit(&rows).unwrap();
        assert!(fit.validated && fit.r2.0 > 0.9 && fit.mae < fit.baseline_mae / 3.0);
        assert!(fit.rows == 80 && (0.85..=0.95).contains(&fit.coverage.0));
        let estimate = fit.apply(1000.0).unwrap();
        assert!(estimate.validated && (estimate.value.0 - 150.0).abs() < 4.0);
        assert!((estimate.high.0 - estimate.value.0 - 18.0).abs() < 3.0);
        assert!(!fit.apply(3000.0).unwrap().validated);
        assert_eq!(fit.apply(-5000.0).unwrap().low, 0.0);
        assert_eq!(fit.apply(f64::NAN), None);
        rows.shuffle(&mut rng);
        assert_eq!(Recalibration::fit(&rows), Ok(fit));
    }
}

#[test]
fn shuffled_labels_validate_less_than_once_in_two_hundred() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let mut validated = 0;
    for (count, sites) in [(12, 1), (12, 12), (20, 5), (40, 8)] {
        for _ in 0..250 {
            let mut rows = pairs(count, sites, &mut rng);
            let mut labs: Vec<_> = rows.iter().map(|pair| pair.lab).collect();
            labs.shuffle(&mut rng);
            rows.iter_mut().zip(labs).for_each(|(pair, lab)| pair.lab = lab);
            validated += usize::from(Recalibration::fit(&rows).unwrap().validated);
        }
        println!("{count} pairs at {sites} sites: {validated} so far");
    }
    assert!(validated < 5, "{validated} of 1000");
}

#[test]
fn many_samples_at_each_site_do_not_make_a_chance_relation_convincing() {
    // The sites' levels correlate (r² = 0.43), but five of them predict the sixth badly.
    let sites = [(1.0, 3.0), (2.0, 1.0), (3.0, 2.0), (4.0, 6.0), (5.0, 4.0), (6.0, 5.0)];
    let fit = |site: fn(u32) -> u32| {
        let pair = |index: u32| {
            let ((raw, lab), jitter) = (sites[index as usize % 6], f64::from(index) * 1e-4);
            Pair { site: site(index), raw: real(raw + jitter), lab: real(lab + jitter) }
        };
        Recalibration::fit(&(0..120).map(pair).collect::<Vec<_>>()).unwrap()
    };
    assert!(!fit(|index| index % 6).validated);
    assert!(fit(|index| index).validated);
}

#[test]
fn repeats_and_missing_values_do_not_count_as_samples() {
    let mut rows = pairs(9, 2, &mut ChaCha8Rng::seed_from_u64(3)).repeat(5);
    rows.push(Pair { site: 0, raw: real(f64::INFINITY), lab: real(1.0) });
    assert_eq!(Recalibration::fit(&rows), Err(3));
    assert_eq!(Recalibration::fit(&[]), Err(12));
}

#[test]
fn a_constant_on_either_side_is_not_validated() {
    let rows = pairs(20, 20, &mut ChaCha8Rng::seed_from_u64(4));
    let edits: [fn(&Pair) -> Pair; 2] =
        [|pair| Pair { raw: real(0.1), ..*pair }, |pair| Pair { lab: real(0.1), ..*pair }];
    for edit in edits {
        let fit = Recalibration::fit(&rows.iter().map(edit).collect::<Vec<_>>()).unwrap();
        assert!(!fit.validated && fit.r2.is_finite() && !fit.apply(0.1).unwrap().validated);
    }
}
