//! Tests of the radio, through its public interface. `--nocapture` prints the measured figures.

mod accuracy;
mod placements;
mod recordings;
mod refusals;

use std::f64::consts::{PI, TAU};

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use soilflow_radio::synth::Transmitter;
use soilflow_records::{Capture, Phases, Time};

fn wrap(radians: f64) -> f64 {
    (radians + PI).rem_euclid(TAU) - PI
}

fn errors(measured: &Phases, sent: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|i| wrap(measured.radians[i].0 - sent[i]))
}

fn rms(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

/// A link with random timing and sync word, and a crystal up to 20 ppm out.
fn link(rng: &mut ChaCha8Rng) -> Transmitter {
    let ppm = rng.random_range(-20.0..20.0);
    Transmitter {
        carrier_offset_hz: ppm * 915.0,
        clock_offset_ppm: ppm,
        lead_chirps: rng.random_range(0.0..3.0),
        stays_on_last_antenna: rng.random(),
        sync_word: rng.random(),
        ..Transmitter::default()
    }
}

/// A packet with random phases, and those phases.
fn send(link: &Transmitter, rng: &mut ChaCha8Rng) -> (Capture, [f64; 3]) {
    let sent = [(); 3].map(|()| rng.random_range(-PI..PI));
    (link.capture("node".into(), Time(0), sent, rng.random()), sent)
}
