//! Times the receiver against one FFT pass over the same samples, and the work that follows it.
//!
//! Prints JSON, which `integration-tests/benches/radio_kernel.py` reads.

use std::error::Error;
use std::f64::consts::PI;
use std::hint::black_box;
use std::time::Instant;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustfft::num_complex::Complex32;
use serde_json::{Value, json};
use soilflow_radio::synth::{Burial, Transmitter};
use soilflow_radio::{OrientationFit, Packet, Prior, Receiver, permittivity};
use soilflow_records::{Capture, Installation, Phases, SampleType, Time, real};

const NODES: u64 = 64;
const PACKETS_PER_NODE: u32 = 70;

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    let result = black_box(work());
    (result, start.elapsed().as_secs_f64() * 1e6)
}

fn floats(capture: &Capture) -> impl Iterator<Item = Complex32> {
    let part = |bytes: &[u8]| match (capture.sample_type, bytes) {
        (SampleType::Cf32, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]),
        (SampleType::Ci16, &[a, b]) => f32::from(i16::from_le_bytes([a, b])),
        (SampleType::Ci8, _) => f32::from(bytes[0] as i8),
        _ => f32::from(bytes[0]) - 127.5,
    };
    let size = capture.sample_type.bytes_per_sample();
    let samples = capture.iq.chunks_exact(size).map(move |sample| sample.split_at(size / 2));
    samples.map(move |(i, q)| Complex32::new(part(i), part(q)))
}

/// The microseconds of one FFT pass over each capture, whose samples are floats in the cache already.
fn fft_passes(captures: &[Capture], length: usize) -> Vec<f64> {
    let fft = soilflow_numeric::plan_fft(length);
    let pass = |capture: &Capture| {
        let count = floats(capture).count();
        let whole = count / length * length;
        // The FFT is at its fastest on buffers that start on a cache line.
        let mut buffer = vec![Complex32::ZERO; 8 + whole + fft.get_inplace_scratch_len()];
        let start = buffer.as_ptr().align_offset(64).min(8);
        let (samples, scratch) = buffer[start..].split_at_mut(whole);
        let times = (0..3).map(|_| {
            samples.iter_mut().zip(floats(capture)).for_each(|(sample, value)| *sample = value);
            timed(|| fft.process_with_scratch(black_box(samples), scratch)).1
        });
        times.fold(f64::INFINITY, f64::min) * count as f64 / whole as f64
    };
    captures.iter().map(pass).collect()
}

/// Measures different captures once each, as `soilflow simulate` makes them but for the link.
fn kernel(name: &str, count: usize, link: Transmitter) -> Value {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut send = |_| {
        let sent = [(); 3].map(|()| rng.random_range(-PI..PI));
        let link = Transmitter { lead_chirps: rng.random_range(0.2..1.8), ..link };
        (link.capture("node".into(), Time(0), sent, rng.random()), sent)
    };
    let mut receiver = Receiver::default();
    black_box(receiver.measure(&send(0).0).ok());
    let (captures, sent): (Vec<_>, Vec<_>) = (0..count).map(send).unzip();
    let (measured, measure_us): (Vec<_>, Vec<_>) =
        captures.iter().map(|capture| timed(|| receiver.measure(capture).ok())).unzip();
    let chips = f64::from(link.spreading_factor).exp2();
    let fft_us = fft_passes(&captures, (chips * link.sample_rate_hz / link.bandwidth_hz) as usize);
    json!({"name": name, "sent": sent, "measured": measured, "measure_us": measure_us, "fft_us": fft_us})
}

/// A node's hourly packets with their permittivity, in soil that is irrigated every 60 hours.
fn history(node: &Installation, seed: u64) -> Vec<(f64, Packet)> {
    let (burial, mut rng) = (Burial::random(seed), ChaCha8Rng::seed_from_u64(seed));
    let packet = |hour: u32| {
        let hours = (f64::from(hour) + seed as f64 * 7.0) % 60.0;
        let truth = 12.6 + 5.6 * (-hours / 30.0).exp();
        let sent = burial.phases(truth, node.antenna_spacing_m.0, 915e6);
        let phases = Phases {
            radians: sent.map(|phase| real(phase + rng.random_range(-0.02..0.02))),
            sigma_rad: real(0.014),
            snr_db: real(10.0),
            carrier_hz: real(915e6),
            carrier_offset_hz: real(0.0),
        };
        let sqrt_permittivity = real(truth.sqrt() + rng.random_range(-0.05..0.05));
        (truth, Packet { phases, prior: Some(Prior { sqrt_permittivity, sigma: real(0.3) }) })
    };
    (0..PACKETS_PER_NODE).map(packet).collect()
}

/// Fits each node's orientation, and then chooses each of its packets' permittivity.
fn nodes() -> Value {
    let node = Installation::unlisted("node".into());
    let life = |seed| {
        let (truths, packets): (Vec<_>, Vec<_>) = history(&node, seed).into_iter().unzip();
        let (orientation, orient_us) = timed(|| {
            let mut fit = OrientationFit::default();
            packets.iter().find_map(|packet| {
                fit.observe(&node, packet);
                fit.settled()
            })
        });
        let choose = |packet| Some(permittivity(&node, orientation.as_ref(), packet).ok()?.value);
        let (found, choose_us) = timed(|| packets.iter().map(choose).collect::<Vec<_>>());
        json!({"true": truths, "found": found, "orient_us": orient_us, "choose_us": choose_us})
    };
    (0..NODES).map(life).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let usual = Transmitter::default();
    let mut links = vec![kernel("SF9, ci16, 250 kS/s, +10 dB", 400, usual.clone())];
    let mut vary = |name: &str, count, link| links.push(kernel(name, count, link));
    for snr_db in [0.0, -10.0] {
        vary(&format!("{snr_db} dB"), 60, Transmitter { snr_db, ..usual });
    }
    for (spreading_factor, count) in [(7, 100), (8, 60), (10, 30), (11, 20), (12, 20)] {
        vary(&format!("SF{spreading_factor}"), count, Transmitter { spreading_factor, ..usual });
    }
    for sample_type in [SampleType::Cf32, SampleType::Ci8, SampleType::Cu8] {
        vary(&format!("{sample_type:?}").to_lowercase(), 60, Transmitter { sample_type, ..usual });
    }
    for (kilo, count) in [(125.0, 60), (375.0, 30), (1000.0, 20)] {
        vary(&format!("{kilo} kS/s"), count, Transmitter { sample_rate_hz: kilo * 1e3, ..usual });
    }
    vary("40 chirps long", 30, Transmitter { length_chirps: 40.0, ..usual });
    Ok(serde_json::to_writer(std::io::stdout().lock(), &json!({"links": links, "nodes": nodes()}))?)
}
