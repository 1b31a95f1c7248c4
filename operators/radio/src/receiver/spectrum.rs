//! The spectrum of one chirp's length of chips, after dechirping: a chirp shows as a peak.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::Fft;
use rustfft::num_complex::Complex32;
use soilflow_numeric::simd::{Isa, LANES, Number, Singles};
use soilflow_numeric::{plan_fft, vectorised};

use super::aligned::Aligned;
use super::samples::Recording;

/// Which way a chirp sweeps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sweep {
    Up,
    Down,
}

impl Sweep {
    pub fn sign(self) -> f64 {
        match self {
            Sweep::Up => 1.0,
            Sweep::Down => -1.0,
        }
    }
}

/// The plan and buffers for one spreading factor.
pub(super) struct Analyser {
    fft: Arc<dyn Fft<f32>>,
    /// Its cosine and sine.
    up_chirp: [Vec<f32>; 2],
    dechirped: Aligned<Complex32>,
    bins: Aligned<Complex32>,
    scratch: Aligned<Complex32>,
    /// From `LANES` on, with the last bin repeated before the first, and the first after the last.
    power: Aligned<f32>,
}

impl Analyser {
    pub fn new(spreading_factor: u8) -> Analyser {
        let size = 1_usize << spreading_factor;
        let fft = plan_fft(size);
        let (sin, cos) = (0..size)
            .map(|chip| (TAU * chip as f64 * (chip as f64 / size as f64 - 1.0) / 2.0).sin_cos())
            .map(|(sin, cos)| (sin as f32, cos as f32))
            .unzip();
        Analyser {
            up_chirp: [cos, sin],
            dechirped: Aligned::zeros(size),
            bins: Aligned::zeros(size),
            scratch: Aligned::zeros(fft.get_outofplace_scratch_len()),
            power: Aligned::zeros(LANES + size + 1),
            fft,
        }
    }

    /// Chips in a chirp.
    pub fn size(&self) -> usize {
        self.bins.len()
    }

    /// Writes the power in each bin plus half that in its neighbours, over the mean power.
    ///
    /// The neighbours hold what an antenna switch, or a peak between two bins, spills. Chips
    /// outside the recording count as zero.
    pub fn analyse(
        &mut self,
        recording: &mut Recording,
        start: isize,
        sweep: Sweep,
        out: &mut [f32],
    ) {
        let size = self.size();
        let inside = |chip: isize| chip.clamp(0, recording.chip_count() as isize) as usize;
        let (from, to) = (inside(start), inside(start + size as isize));
        let skipped = (-start).clamp(0, size as isize) as usize;
        if to - from < size {
            self.dechirped.fill(Complex32::ZERO);
        }
        let chips = recording.chips(from..to);
        vectorised!(|_isa| self.dechirp(chips, skipped, sweep.sign() as f32));
        self.fft.process_outofplace_with_scratch(
            &mut self.dechirped,
            &mut self.bins,
            &mut self.scratch,
        );
        vectorised!(|isa| self.smooth_power(isa, to - from, out));
    }

    #[inline(always)]
    fn dechirp(&mut self, [i, q]: [&[f32]; 2], skipped: usize, sign: f32) {
        let (cos, sin) = (&self.up_chirp[0][skipped..], &self.up_chirp[1][skipped..]);
        let chips = i.iter().zip(q).zip(cos.iter().zip(sin));
        for (out, ((i, q), (cos, sin))) in self.dechirped[skipped..].iter_mut().zip(chips) {
            let sin = sin * sign;
            *out = Complex32::new(i * cos + q * sin, q * cos - i * sin);
        }
    }

    #[inline(always)]
    fn smooth_power<S: Isa>(&mut self, isa: S, chips: usize, out: &mut [f32]) {
        let size = self.size();
        let power = &mut self.power[LANES - 1..];
        for (power, bin) in power[1..].iter_mut().zip(&*self.bins) {
            *power = bin.re * bin.re + bin.im * bin.im;
        }
        (power[0], power[size + 1]) = (power[size], power[1]);
        let mut total = Singles::all(isa, 0.0);
        for group in groups(&power[1..=size]) {
            let [a, b, c, d] = load(isa, group);
            total = total + ((a + b) + (c + d));
        }
        let scale = chips as f32 / total.sum().max(1e-20);
        let sides = power.iter().zip(&power[2..]);
        for ((out, middle), (below, above)) in out.iter_mut().zip(&power[1..]).zip(sides) {
            *out = (middle + 0.5 * (below + above)) * scale;
        }
    }
}

/// A spectrum in fours of vectors, which can be combined without each waiting for the last.
#[inline(always)]
fn groups(spectrum: &[f32]) -> &[[[f32; LANES]; 4]] {
    spectrum.as_chunks().0.as_chunks().0
}

#[inline(always)]
fn load<S: Isa>(isa: S, &[a, b, c, d]: &[[f32; LANES]; 4]) -> [Singles<S>; 4] {
    [Singles::new(isa, a), Singles::new(isa, b), Singles::new(isa, c), Singles::new(isa, d)]
}

/// The first bin with the highest value, if that is over `floor`.
#[inline(always)]
fn highest_bin<S: Isa>(isa: S, floor: f32, spectrum: &[f32]) -> Option<usize> {
    let mut tops = Singles::all(isa, floor);
    for group in groups(spectrum) {
        let [a, b, c, d] = load(isa, group);
        tops = tops.max(a.max(b).max(c.max(d)));
    }
    let height = tops.largest();
    if height > floor {
        let just_under = tops.like(height.next_down().into());
        for (chunk, &values) in spectrum.as_chunks().0.iter().enumerate() {
            if let Some(lane) = just_under.below(Singles::new(isa, values)).next() {
                return Some(chunk * LANES + lane);
            }
        }
    }
    None
}

/// The highest point of a spectrum.
#[derive(Clone, Copy, Default)]
pub(super) struct Peak {
    pub height: f32,
    /// Interpolated between bins.
    pub bin: f64,
}

impl Peak {
    /// The peak, if it is higher than `floor`.
    pub fn above(floor: f32, spectrum: &[f32]) -> Option<Peak> {
        let at = vectorised!(|isa| highest_bin(isa, floor, spectrum))?;
        let (height, size) = (spectrum[at], spectrum.len());
        let (below, above) =
            (spectrum[(at + size - 1) & (size - 1)], spectrum[(at + 1) & (size - 1)]);
        let shift = (above - below) / (2.0 * (2.0 * height - above - below)).max(1e-6);
        Some(Peak { height, bin: at as f64 + f64::from(shift) })
    }
}

/// The same bin, between −size/2 and size/2.
pub(super) fn centred(bin: f64, size: usize) -> f64 {
    bin - (bin / size as f64).rounded() * size as f64
}
