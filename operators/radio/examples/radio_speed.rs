//! Times the receiver against one FFT pass over the same samples, and the orientation fit.

use std::hint::black_box;
use std::time::Instant;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;
use soilflow_radio::synth::{Burial, Transmitter};
use soilflow_radio::{OrientationFit, Packet, Prior, RadioError, Receiver, permittivity};
use soilflow_records::{Installation, Time, real};

/// The least of many timings, which other programs disturb least.
fn micros<T>(mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64() * 1e6
    };
    (0..300).map(time).fold(f64::INFINITY, f64::min)
}

fn main() -> Result<(), RadioError> {
    let (link, node) = (Transmitter::default(), Installation::unlisted("node".into()));
    let send = |index: f64| {
        let sent = Burial::random(1).phases(index * index, 0.132, link.carrier_hz);
        link.capture(node.node_id.clone(), Time(0), sent, index.to_bits())
    };
    let (capture, mut receiver) = (send(4.0), Receiver::default());
    let measure = micros(|| receiver.measure(&capture));

    let fft = FftPlanner::new().plan_fft_forward(1024);
    let mut samples = vec![Complex32::ZERO; 16 * 1024];
    let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
    let pass = micros(|| fft.process_with_scratch(&mut samples, &mut scratch)) * 15.5 / 16.0;
    println!("measure: {measure:.0} µs, or {:.1} passes of 1024-point FFTs", measure / pass);
    println!("simulate: {:.0} µs", micros(|| send(4.0)));

    let mut packets = Vec::new();
    for index in (0..100).map(|hour| 4.5 - 0.01 * f64::from(hour)) {
        let prior = Some(Prior { sqrt_permittivity: real(index), sigma: real(0.3) });
        packets.push(Packet { phases: receiver.measure(&send(index))?, prior });
    }
    let settle = || {
        let mut fit = OrientationFit::default();
        packets.iter().for_each(|packet| fit.observe(&node, packet));
        fit.settled()
    };
    println!("orientation, over a node's life: {:.0} µs", micros(settle));
    let orientation = settle();
    let resolve = micros(|| permittivity(&node, orientation.as_ref(), &packets[0]));
    println!("permittivity: {resolve:.1} µs");
    Ok(())
}
