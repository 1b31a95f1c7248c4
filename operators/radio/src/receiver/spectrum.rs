//! The spectrum of one chirp's length of chips, after dechirping: a chirp shows as a peak.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::samples::{LANES, Samples, sum};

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
    up_chirp: Samples,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
    /// With the last bin repeated before the first, and the first after the last.
    power: Vec<f32>,
}

impl Analyser {
    pub fn new(spreading_factor: u8) -> Analyser {
        let size = 1_usize << spreading_factor;
        let fft = FftPlanner::new().plan_fft_forward(size);
        let (q, i) = (0..size)
            .map(|chip| (TAU * chip as f64 * (chip as f64 / size as f64 - 1.0) / 2.0).sin_cos())
            .map(|(sin, cos)| (sin as f32, cos as f32))
            .unzip();
        Analyser {
            up_chirp: Samples { i, q },
            bins: vec![Complex32::ZERO; size],
            scratch: vec![Complex32::ZERO; fft.get_inplace_scratch_len()],
            power: vec![0.0; size + 2],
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
    pub fn analyse(&mut self, chips: &Samples, start: isize, sweep: Sweep, out: &mut [f32]) {
        let size = self.size();
        let inside = |chip: isize| chip.clamp(0, chips.len() as isize) as usize;
        let (from, to) = (inside(start), inside(start + size as isize));
        let skipped = (-start).clamp(0, size as isize) as usize;
        if to - from < size {
            self.bins.fill(Complex32::ZERO);
        }
        let sign = sweep.sign() as f32;
        let received = chips.i[from..to].iter().zip(&chips.q[from..to]);
        let expected = self.up_chirp.i[skipped..].iter().zip(&self.up_chirp.q[skipped..]);
        for (bin, ((i, q), (cos, sin))) in
            self.bins[skipped..].iter_mut().zip(received.zip(expected))
        {
            let sin = sin * sign;
            *bin = Complex32::new(i * cos + q * sin, q * cos - i * sin);
        }
        self.fft.process_with_scratch(&mut self.bins, &mut self.scratch);

        for (power, bin) in self.power[1..].iter_mut().zip(&self.bins) {
            *power = bin.re * bin.re + bin.im * bin.im;
        }
        (self.power[0], self.power[size + 1]) = (self.power[size], self.power[1]);
        let scale = (to - from) as f32 / sum(&self.power[1..=size]).max(1e-20);
        let sides = self.power.iter().zip(&self.power[2..]);
        for ((out, middle), (below, above)) in out.iter_mut().zip(&self.power[1..]).zip(sides) {
            *out = (middle + 0.5 * (below + above)) * scale;
        }
    }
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
        let mut lanes = [0.0_f32; LANES];
        for chunk in spectrum.as_chunks::<LANES>().0 {
            for (lane, &value) in lanes.iter_mut().zip(chunk) {
                *lane = if value > *lane { value } else { *lane };
            }
        }
        let lane = (0..LANES).max_by(|&a, &b| lanes[a].total_cmp(&lanes[b]))?;
        let height = Some(lanes[lane]).filter(|&height| height > floor)?;
        let size = spectrum.len();
        let at = (lane..size).step_by(LANES).find(|&bin| spectrum[bin] == height)?;
        let (below, above) = (spectrum[(at + size - 1) % size], spectrum[(at + 1) % size]);
        let shift = (above - below) / (2.0 * (2.0 * height - above - below)).max(1e-6);
        Some(Peak { height, bin: at as f64 + f64::from(shift) })
    }
}

/// The same bin, between −size/2 and size/2.
pub(super) fn centred(bin: f64, size: usize) -> f64 {
    bin - (bin / size as f64).round() * size as f64
}
