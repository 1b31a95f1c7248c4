//! Recordings that must not give phases, or at least not wrong ones.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_radio::synth::Transmitter;
use soilflow_radio::{RadioError, Receiver};
use soilflow_records::{Capture, SampleType, Time, real};

use crate::{errors, link, send};

/// Spoils captures at −10 to +30 dB. Fails on wrong phases, and gives the commonest error.
fn usual_error(
    name: &str,
    vary: impl Fn(&mut Transmitter, &mut ChaCha8Rng),
    spoil: impl Fn(&mut Capture),
) -> Option<RadioError> {
    let (mut rng, mut receiver) = (ChaCha8Rng::seed_from_u64(4), Receiver::default());
    let mut outcomes = BTreeMap::new();
    for snr_db in [-10.0, -5.0, 5.0, 30.0].repeat(40) {
        let mut link = Transmitter { snr_db, ..link(&mut rng) };
        vary(&mut link, &mut rng);
        let (mut capture, sent) = send(&link, &mut rng);
        spoil(&mut capture);
        let outcome = receiver.measure(&capture);
        if let Ok(phases) = &outcome {
            let (errors, limit) = (errors(phases, sent), 5.0 * phases.sigma_rad.0 + 0.02);
            assert!(errors.iter().all(|e| e.abs() < limit), "{name}: {errors:?} {sent:?} {link:?}");
        }
        *outcomes.entry(outcome.err()).or_insert(0) += 1;
    }
    println!("{name}: {outcomes:?}");
    outcomes.into_iter().max_by_key(|outcome| outcome.1)?.0
}

fn floats(samples: impl Iterator<Item = f32>) -> Capture {
    let link = Transmitter { sample_type: SampleType::Cf32, ..Transmitter::default() };
    let capture = link.capture("node".into(), Time(0), [0.0; 3], 0);
    Capture { iq: samples.flat_map(f32::to_le_bytes).collect(), ..capture }
}

#[test]
fn noise_silence_and_tones_have_no_preamble() {
    let noise = usual_error("noise", |link, _| link.antenna_gains = [0.0; 4], |_| {});
    assert_eq!(noise, Some(RadioError::NoPreamble));
    for rad_per_sample in [0.0, 0.01, 0.4, std::f32::consts::FRAC_PI_2] {
        let tone = (0..16_000).map(|n| n as f32 * rad_per_sample).flat_map(|x| [x.cos(), x.sin()]);
        assert_eq!(Receiver::default().measure(&floats(tone)), Err(RadioError::NoPreamble));
    }
}

#[test]
fn an_unswitched_packet_is_refused() {
    let (mut rng, mut receiver) = (ChaCha8Rng::seed_from_u64(5), Receiver::default());
    for snr_db in [-10.0, 0.0, 10.0, 40.0].repeat(150) {
        let drift_hz_per_s = rng.random_range(-100.0..100.0);
        let link = Transmitter { snr_db, drift_hz_per_s, ..link(&mut rng) };
        let outcome =
            receiver.measure(&link.capture("node".into(), Time(0), [0.0; 3], rng.random()));
        assert!(
            outcome == Err(RadioError::NoSwitching) || snr_db < 0.0 && outcome.is_err(),
            "{outcome:?} {link:?}"
        );
    }
}

#[test]
fn a_late_start_is_refused() {
    let anywhere = |link: &mut Transmitter, rng: &mut ChaCha8Rng| {
        link.lead_chirps = rng.random_range(-4.0..-0.1);
    };
    assert_eq!(usual_error("late", anywhere, |_| {}), Some(RadioError::StartsLate));
    let on_a_chirp = |link: &mut Transmitter, rng: &mut ChaCha8Rng| {
        (link.preamble_chirps, link.length_chirps) = (12, 18.0);
        link.lead_chirps = f64::from(rng.random_range(-4..0));
    };
    assert_eq!(
        usual_error("late by whole chirps", on_a_chirp, |_| {}),
        Some(RadioError::StartsLate)
    );
}

#[test]
fn a_short_recording_is_truncated() {
    let cut = |link: &mut Transmitter, rng: &mut ChaCha8Rng| {
        link.length_chirps = link.lead_chirps + rng.random_range(0.0..11.85);
    };
    assert_eq!(usual_error("cut", cut, |_| {}), Some(RadioError::Truncated));
    for bytes in [0, 3, 4, 63_487] {
        let mut capture =
            Transmitter::default().capture("node".into(), Time(0), [1.0, 2.0, 3.0], 0);
        capture.iq.truncate(bytes);
        assert_eq!(Receiver::default().measure(&capture), Err(RadioError::Truncated));
    }
}

#[test]
fn a_dead_antenna_is_refused() {
    for antenna in 0..4 {
        let name = format!("antenna {} dead", antenna + 1);
        assert!(usual_error(&name, |link, _| link.antenna_gains[antenna] = 0.0, |_| {}).is_some());
    }
}

#[test]
fn wrong_metadata_is_refused() {
    let error = usual_error("SF8", |_, _| {}, |capture| capture.spreading_factor = 8);
    assert_eq!(error, Some(RadioError::WrongSpreadingFactor { declared: 8, found: 9 }));
    type Spoil = fn(&mut Capture);
    let spoils: [(&str, Spoil); 7] = [
        ("SF10", |capture| capture.spreading_factor = 10),
        ("bandwidth", |capture| capture.bandwidth_hz = real(250e3)),
        ("same slope", |capture| {
            (capture.spreading_factor, capture.bandwidth_hz) = (7, real(62.5e3))
        }),
        ("rate", |capture| capture.sample_rate_hz = real(256e3)),
        ("ci8", |capture| capture.sample_type = SampleType::Ci8),
        ("cf32", |capture| capture.sample_type = SampleType::Cf32),
        ("I and Q swapped", |capture| capture.iq.chunks_mut(4).for_each(|iq| iq.rotate_left(2))),
    ];
    for (name, spoil) in spoils {
        assert!(usual_error(name, |_, _| {}, spoil).is_some(), "{name}");
    }
}

#[test]
fn wrong_chirps_per_antenna_are_refused_where_the_steps_show() {
    let (mut rng, mut receiver) = (ChaCha8Rng::seed_from_u64(11), Receiver::default());
    for (snr_db, most_wrong) in [(10.0, 1), (-10.0, 6)] {
        let wrong = [1.0, 2.0].repeat(150).into_iter().filter(|&declared| {
            let (capture, sent) = send(&Transmitter { snr_db, ..link(&mut rng) }, &mut rng);
            let outcome =
                receiver.measure(&Capture { chirps_per_antenna: real(declared), ..capture });
            outcome.is_ok_and(|phases| {
                errors(&phases, sent).iter().any(|error| error.abs() > 4.0 * phases.sigma_rad.0)
            })
        });
        let wrong = wrong.count();
        println!("wrong chirps per antenna, {snr_db} dB: {wrong} of 300 give wrong phases");
        assert!(wrong <= most_wrong);
    }
}

#[test]
fn a_schedule_that_nearly_fits_is_refused_and_the_true_one_is_not() {
    let mut receiver = Receiver::default();
    let cases = [
        // A short dwell fits the last turns, as if the preamble began later.
        (2.0, 1.0, [0.61, 0.04, -2.89], false, 0.0),
        (1.96, 1.29, [-1.22, 2.69, -3.02], false, 0.0),
        (2.0, 1.0, [-1.23, -0.41, 2.9], false, -10.0),
        (2.0, 1.0, [2.8, 0.58, 2.36], true, -10.0),
        // The dwell is out by less than an eighth of a chirp.
        (1.5, 1.558, [0.77, 2.27, -3.05], true, 20.0),
        (1.5, 1.577, [-0.33, 0.34, -0.25], true, 20.0),
    ];
    for (sent_chirps, declared, sent, stays_on_last_antenna, snr_db) in cases {
        for seed in 0..20 {
            let link = Transmitter {
                chirps_per_antenna: sent_chirps,
                stays_on_last_antenna,
                snr_db,
                lead_chirps: 1.0 + seed as f64 / 20.0,
                ..Transmitter::default()
            };
            let capture = link.capture("node".into(), Time(0), sent, seed);
            assert!(receiver.measure(&capture).is_ok(), "{seed} {link:?}");
            let outcome =
                receiver.measure(&Capture { chirps_per_antenna: real(declared), ..capture });
            assert!(outcome.is_err(), "{declared} {seed} {outcome:?} {link:?}");
        }
    }
}

#[test]
fn impossible_numbers_are_named() {
    let good = Transmitter::default().capture("node".into(), Time(0), [1.0, 2.0, 3.0], 0);
    for bad in [0.0, -1.0, 1e300, f64::INFINITY, f64::NAN].map(real) {
        for (name, capture) in [
            ("sample rate", Capture { sample_rate_hz: bad, ..good.clone() }),
            ("bandwidth", Capture { bandwidth_hz: bad, ..good.clone() }),
            ("carrier", Capture { carrier_hz: bad, ..good.clone() }),
            ("each antenna", Capture { chirps_per_antenna: bad, ..good.clone() }),
            ("spreading factor", Capture { spreading_factor: bad.0 as u8, ..good.clone() }),
        ] {
            let error = Receiver::default().measure(&capture).unwrap_err();
            assert!(matches!(&error, RadioError::ImpossibleParameters(why) if why.contains(name)));
        }
    }
    for bad in [f32::NAN, f32::NEG_INFINITY] {
        let capture = floats((0..32_000).map(|n| if n == 777 { bad } else { 0.5 }));
        assert_eq!(Receiver::default().measure(&capture), Err(RadioError::NonFinite));
    }
}

#[test]
fn floats_of_any_scale_give_the_same_phases() {
    let link = Transmitter { sample_type: SampleType::Cf32, ..Transmitter::default() };
    let iq = link.capture("node".into(), Time(0), [1.0, 2.0, 3.0], 0).iq;
    for scale in [1e-30, 1e30] {
        let scaled = iq.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes) * scale);
        let phases = Receiver::default().measure(&floats(scaled)).unwrap();
        assert!(errors(&phases, [1.0, 2.0, 3.0]).iter().all(|error| error.abs() < 0.05));
    }
}
