//! Phase errors on simulated captures.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_radio::Receiver;
use soilflow_radio::synth::Transmitter;
use soilflow_records::SampleType;

use crate::{errors, link, rms, send};

struct Outcome {
    rms_rad: f64,
    /// The RMS of the errors, each over its reported sigma.
    rms_sigmas: f64,
    refused: f64,
}

/// Measures many captures, and fails on any that is far out for its reported sigma.
fn trial(name: &str, count: u32, vary: impl Fn(&mut Transmitter, &mut ChaCha8Rng)) -> Outcome {
    let (mut rng, mut receiver) = (ChaCha8Rng::seed_from_u64(1), Receiver::default());
    let (mut radians, mut sigmas, mut refusals) = (Vec::new(), Vec::new(), BTreeMap::new());
    for _ in 0..count {
        let mut link = link(&mut rng);
        vary(&mut link, &mut rng);
        let (capture, sent) = send(&link, &mut rng);
        match receiver.measure(&capture) {
            Ok(phases) => {
                let errors = errors(&phases, sent);
                let limit = 6.0 * phases.sigma_rad.0 + 0.02;
                assert!(
                    errors.iter().all(|e| e.abs() < limit),
                    "{name}: {errors:?} {phases:?} {link:?}"
                );
                assert!(
                    (phases.carrier_offset_hz.0 - link.carrier_offset_hz).abs() < 100.0,
                    "{name}: {errors:?} {phases:?} {link:?}"
                );
                radians.extend(errors);
                sigmas.extend(errors.map(|error| error / phases.sigma_rad.0));
            }
            Err(error) => *refusals.entry(error).or_insert(0) += 1,
        }
    }
    let (rms_rad, rms_sigmas) = (rms(&radians), rms(&sigmas));
    println!("{name}: {rms_rad:.4} rad, {rms_sigmas:.2} sigmas, of {count} refused {refusals:?}");
    Outcome {
        rms_rad,
        rms_sigmas,
        refused: f64::from(refusals.values().sum::<u32>()) / f64::from(count),
    }
}

#[test]
fn sf9_meets_its_targets_with_an_honest_sigma() {
    for (snr_db, target_rad, refused) in
        [(10.0, 0.02, 0.002), (0.0, 0.06, 0.005), (-10.0, 0.2, 0.03)]
    {
        let outcome = trial(&format!("SF9 {snr_db} dB"), 1000, |link, _| link.snr_db = snr_db);
        assert!(outcome.rms_rad < target_rad && outcome.refused <= refused);
        assert!((0.8..1.15).contains(&outcome.rms_sigmas));
    }
}

#[test]
fn weak_signals_are_measured_or_refused() {
    for snr_db in [-12.5, -15.0, -18.0] {
        let outcome = trial(&format!("SF9 {snr_db} dB"), 400, |link, _| link.snr_db = snr_db);
        assert!(outcome.refused > 0.9 || outcome.rms_sigmas < 1.3);
    }
}

#[test]
fn every_spreading_factor_rate_and_sample_type_works() {
    for spreading_factor in 7..=12 {
        let outcome = trial(&format!("SF{spreading_factor} 0 dB"), 60, |link, rng| {
            link.spreading_factor = spreading_factor;
            link.snr_db = 0.0;
            link.sample_rate_hz =
                [125e3, 130e3, 200e3, 250e3, 375e3, 1024e3][rng.random_range(0..6)];
            link.sample_type =
                [SampleType::Cf32, SampleType::Ci16, SampleType::Ci8, SampleType::Cu8]
                    [rng.random_range(0..4)];
            // Not every radio takes its carrier and its clock from one crystal.
            link.clock_offset_ppm = rng.random_range(-40.0..40.0);
        });
        assert!(outcome.refused < 0.04 && outcome.rms_sigmas < 1.25);
    }
}

#[test]
fn imperfect_and_unusual_links_work() {
    type Change = fn(&mut Transmitter, &mut ChaCha8Rng);
    let changes: [(&str, Change); 10] = [
        ("6 chirps", |link, _| link.preamble_chirps = 6),
        ("long preamble", |link, rng| {
            link.preamble_chirps = rng.random_range(9..70);
            link.length_chirps = f64::from(link.preamble_chirps) + 9.0;
        }),
        ("long recording", |link, rng| {
            (link.lead_chirps, link.length_chirps) = (rng.random_range(0.0..40.0), 80.0);
        }),
        ("tightly cut", |link, _| (link.lead_chirps, link.length_chirps) = (0.2, 12.25)),
        ("other turns", |link, rng| link.chirps_per_antenna = rng.random_range(1.0..2.0)),
        ("unequal gains", |link, rng| {
            link.antenna_gains = [(); 4].map(|()| rng.random_range(0.35..1.4));
        }),
        ("DC and clipping", |link, _| (link.level, link.dc_offset) = (2.0, 0.3)),
        ("large offset", |link, rng| link.carrier_offset_hz = rng.random_range(-45e3..45e3)),
        ("drift", |link, rng| link.drift_hz_per_s = rng.random_range(-60.0..60.0)),
        ("no noise", |link, _| link.snr_db = 100.0),
    ];
    for (name, change) in changes {
        let outcome = trial(name, 100, change);
        assert!(
            outcome.refused <= 0.01 && outcome.rms_rad < 0.04 && outcome.rms_sigmas < 1.5,
            "{name}"
        );
        trial(&format!("{name}, -10 dB"), 100, |link, rng| {
            change(link, rng);
            link.snr_db = -10.0;
        });
    }
}

/// A long recording is always scanned in full.
#[test]
fn a_short_recording_gives_the_phases_of_a_long_one() {
    let (mut rng, mut receiver) = (ChaCha8Rng::seed_from_u64(8), Receiver::default());
    let mut sigmas = Vec::new();
    for snr_db in [0.0, 10.0, 20.0].repeat(50) {
        let link =
            Transmitter { spreading_factor: 8, snr_db, length_chirps: 24.0, ..link(&mut rng) };
        let (mut capture, _) = send(&link, &mut rng);
        let long = receiver.measure(&capture).unwrap();
        capture.iq.truncate(capture.iq.len() / 3 * 2);
        let short = receiver.measure(&capture).unwrap();
        sigmas.extend(errors(&short, long.radians.map(f64::from)).map(|e| e / long.sigma_rad.0));
    }
    assert!(rms(&sigmas) < 0.2, "{}", rms(&sigmas));
}

#[test]
fn snr_is_in_the_lora_bandwidth() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for (snr_db, sample_rate_hz) in [(-8.0, 125e3), (0.0, 1e6), (15.0, 300e3)] {
        let (capture, _) =
            send(&Transmitter { snr_db, sample_rate_hz, ..link(&mut rng) }, &mut rng);
        let phases = Receiver::default().measure(&capture).unwrap();
        assert!((phases.snr_db.0 - snr_db).abs() < 1.5, "{phases:?}");
    }
}

#[test]
fn a_result_does_not_depend_on_earlier_captures() {
    let (mut rng, mut used) = (ChaCha8Rng::seed_from_u64(3), Receiver::default());
    for _ in 0..80 {
        let link = Transmitter {
            spreading_factor: rng.random_range(7..=10),
            sample_rate_hz: rng.random_range(125e3..400e3),
            length_chirps: rng.random_range(5.0..30.0),
            snr_db: rng.random_range(-20.0..10.0),
            ..link(&mut rng)
        };
        let (capture, _) = send(&link, &mut rng);
        assert_eq!(used.measure(&capture), Receiver::default().measure(&capture));
    }
}
