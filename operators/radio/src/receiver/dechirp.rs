//! The matched filter: each eighth of a chirp, at the full sample rate, becomes one complex sum.

use rustfft::num_complex::{Complex, Complex64};
use soilflow_numeric::simd::{Doubles, Isa, LANES, Number, Singles};
use soilflow_numeric::vectorised;

use super::aligned::Aligned;
use super::phasor::{add_product, conjugates, in_all_lanes, times, widened};
use super::samples::{PADDING, Recording};
use super::spectrum::Sweep;
use super::track::{BLOCKS_PER_CHIRP, Chirp, LANE_NUMBERS, Track};

/// The most samples that are summed on one single-precision phase recurrence.
const STRETCH: usize = 256;
/// The samples in one step of the recurrence. With two vectors, neither waits for its last step.
const STRIDE: usize = PADDING;
/// A symbol that explains this part of a chirp's energy leaves too little for any other.
const CLEAR_SHARE: f64 = 0.7;

type Stride = [[f32; LANES]; 2];

/// The conjugate of a chirp's quadratic phase, which is the same for every stretch: its cosine,
/// its sine for an up-chirp, and its sine for a down-chirp.
#[derive(Default)]
pub(super) struct Bend(Aligned<f32>);

/// A matched filter for one track.
pub(super) struct Dechirper<'a> {
    bend: &'a [[f32; STRETCH]],
    track: Track,
}

/// What each stretch of a chirp is correlated from.
struct Inputs<'a, S: Isa> {
    samples: [&'a [f32]; 2],
    mean: Complex<Singles<S>>,
    bend: [&'a [f32; STRETCH]; 2],
}

impl Bend {
    pub fn dechirper(&mut self, track: Track) -> Dechirper<'_> {
        self.0.reuse(3 * STRETCH);
        let tables = self.0.as_chunks_mut::<STRETCH>().0;
        let curvature = 0.5 / (track.samples_per_chirp() * track.samples_per_chip);
        let longest_block =
            (track.samples_per_chirp().abs() as usize / BLOCKS_PER_CHIRP + 2).min(STRETCH);
        vectorised!(|isa| {
            for first in (0..longest_block.next_multiple_of(STRIDE)).step_by(LANES) {
                let samples = Doubles::new(isa, LANE_NUMBERS) + Doubles::all(isa, first as f64);
                let Complex { re: cos, im: sin } = conjugates(isa, samples * samples, curvature);
                for (table, values) in tables.iter_mut().zip([cos, sin, sin.like(0.0) - sin]) {
                    table[first..first + LANES].copy_from_slice(&values.values());
                }
            }
        });
        Dechirper { bend: tables, track }
    }
}

impl Dechirper<'_> {
    /// The blocks of one chirp that carries a symbol. Phase is continuous from chirp to chirp.
    pub fn chirp(&self, recording: &Recording, chirp: isize, sweep: Sweep, symbol: f64) -> Chirp {
        vectorised!(|isa| self.blocks(isa, recording, chirp as f64, sweep, symbol))
    }

    /// The blocks of an up-chirp, for whichever of the symbols either side of a bin fits better.
    pub fn symbol_near(&self, recording: &Recording, chirp: isize, bin: f64) -> Chirp {
        let read = |symbol: f64| {
            let size = self.track.chips_per_chirp;
            let symbol = size * (symbol / size).centred_fraction();
            self.chirp(
                recording,
                chirp,
                Sweep::Up,
                if symbol < 0.0 { symbol + size } else { symbol },
            )
        };
        let nearest = read(bin.rounded());
        let (explained, energy) =
            vectorised!(|isa| (nearest.explained(isa), nearest.energies(isa).sum()));
        if explained > CLEAR_SHARE * energy {
            return nearest;
        }
        let other = read(bin.rounded() + bin.centred_fraction().signum());
        if vectorised!(|isa| other.explained(isa)) > explained { other } else { nearest }
    }

    #[inline(always)]
    fn blocks<S: Isa>(
        &self,
        isa: S,
        recording: &Recording,
        chirp: f64,
        sweep: Sweep,
        symbol: f64,
    ) -> Chirp {
        let Track { chips_per_chirp: size, samples_per_chip, .. } = self.track;
        let zero = Doubles::all(isa, 0.0);
        let [chirps_per_chip, chips_per_sample] =
            [zero.like(size.recip()), zero.like(samples_per_chip.recip())];
        let (start, half) = (zero.like(self.track.sample_at(chirp)), zero.like(0.5));
        let (sign, carrier) = (zero.like(sweep.sign()), zero.like(self.track.turns_per_sample));

        // In chips. A block in which the frequency wraps keeps only its longer side.
        let (width, wrap) = (zero.like(size / BLOCKS_PER_CHIRP as f64), zero.like(size - symbol));
        let low = Doubles::new(isa, LANE_NUMBERS) * width;
        let (centre, high) = (low + half * width, low + width);
        let (low, high) = (
            wrap.if_below(centre, low.max(wrap), low),
            wrap.if_below(centre, high, high.min(wrap)),
        );
        // Each block's frequency at the chirp's start.
        let lowest =
            zero.like(symbol) * chirps_per_chip - wrap.if_below(centre, zero.like(1.5), half);

        let mut from = sample_after(start + low * zero.like(samples_per_chip), recording);
        let to = sample_after(start + high * zero.like(samples_per_chip), recording).max(from);
        let middle = from.if_below(to, ((from + to) * half - half - start) * chips_per_sample, low);
        let (samples, risen) = (to - from, middle * chirps_per_chip);

        let [(i, mean_i), (q, mean_q)] = recording.samples();
        let inputs = Inputs {
            samples: [i, q],
            mean: Complex::new(Singles::all(isa, mean_i), Singles::all(isa, mean_q)),
            bend: [&self.bend[0], &self.bend[if sweep == Sweep::Up { 1 } else { 2 }]],
        };
        let mut sums = Complex::new(zero, zero);
        for _ in 0..whole(samples.largest()).div_ceil(STRETCH) {
            let chip = (from - start) * chips_per_sample;
            let (risen, end) = (chip * chirps_per_chip, (from + zero.like(STRETCH as f64)).min(to));
            let turns = sign * chip * (lowest + half * risen)
                + carrier * (from - zero.like(self.track.origin_sample));
            let turns_per_sample = sign * (lowest + risen) * chips_per_sample + carrier;
            let part = times(
                conjugates(isa, turns, 1.0),
                inputs.correlate(isa, [from, end], turns_per_sample),
            );
            let part = widened(isa, part);
            (sums, from) = (Complex::new(sums.re + part.re, sums.im + part.im), end);
        }
        Chirp {
            re: sums.re.values(),
            im: sums.im.values(),
            samples: samples.values(),
            middles: (zero.like(chirp) + risen).values(),
            turns_per_chip: (sign * (lowest + risen)).values(),
        }
    }
}

impl<S: Isa> Inputs<'_, S> {
    /// Correlates a stretch of each block with a chirp that starts at a frequency, by Horner's
    /// rule: within lanes, then across them.
    #[inline(always)]
    fn correlate(
        &self,
        isa: S,
        [from, to]: [Doubles<S>; 2],
        turns_per_sample: Doubles<S>,
    ) -> Complex<Singles<S>> {
        let step = conjugates(isa, turns_per_sample, 1.0);
        let steps = conjugates(isa, turns_per_sample, LANES as f64);
        let stride = times(steps, steps);
        let turns = [steps.re.values(), steps.im.values(), stride.re.values(), stride.im.values()];
        let (mut firsts, mut counts) = ([0; LANES], [0; LANES]);
        for (at, (first, count)) in from.values().into_iter().zip((to - from).values()).enumerate()
        {
            (firsts[at], counts[at]) = (whole(first), whole(count));
        }
        let (mut parts_re, mut parts_im) = ([[0.0; LANES]; LANES], [[0.0; LANES]; LANES]);
        for at in 0..BLOCKS_PER_CHIRP {
            let step =
                Complex::new(Singles::all(isa, turns[0][at]), Singles::all(isa, turns[1][at]));
            let stride =
                Complex::new(Singles::all(isa, turns[2][at]), Singles::all(isa, turns[3][at]));
            let [even, odd] = self.lane_sums(isa, firsts[at], counts[at], stride);
            let sums = add_product(even, odd, step);
            (parts_re[at], parts_im[at]) = (sums.re.values(), sums.im.values());
        }
        let mut total = in_all_lanes(isa, Complex64::ZERO);
        for (&re, &im) in isa.transpose(parts_re).iter().zip(&isa.transpose(parts_im)).rev() {
            total = add_product(
                Complex::new(Singles::new(isa, re), Singles::new(isa, im)),
                total,
                step,
            );
        }
        total
    }

    /// Each lane sums every sixteenth sample, without the bend, and turned by `stride` for each.
    #[inline(always)]
    fn lane_sums(
        &self,
        isa: S,
        first: usize,
        count: usize,
        stride: Complex<Singles<S>>,
    ) -> [Complex<Singles<S>>; 2] {
        // The limit never bites, but spares the checks of indices.
        let count = count.min(STRETCH);
        let (whole, left) = (count / STRIDE, count % STRIDE);
        let i = strides(&self.samples[0][first..][..(whole + 1) * STRIDE]);
        let q = strides(&self.samples[1][first..][..(whole + 1) * STRIDE]);
        let (cos, sin) = (strides(self.bend[0]), strides(self.bend[1]));
        let Complex { re: mean_i, im: mean_q } = self.mean;

        let mut sums = [in_all_lanes(isa, Complex64::ZERO); 2];
        if left > 0 {
            let kept = &strides(&[[1.0; STRIDE], [0.0; STRIDE]].as_flattened()[STRIDE - left..])[0];
            for (half, sum) in sums.iter_mut().enumerate() {
                let Complex { re, im } = load(isa, &i[whole], &q[whole], half);
                let kept = Singles::new(isa, kept[half]);
                let bend = load(isa, &cos[whole], &sin[whole], half);
                *sum = times(Complex::new((re - mean_i) * kept, (im - mean_q) * kept), bend);
            }
        }
        let (i, q, cos, sin) = (&i[..whole], &q[..whole], &cos[..whole], &sin[..whole]);
        for at in (0..whole).rev() {
            for (half, sum) in sums.iter_mut().enumerate() {
                let Complex { re, im } = load(isa, &i[at], &q[at], half);
                let bend = load(isa, &cos[at], &sin[at], half);
                *sum =
                    add_product(times(Complex::new(re - mean_i, im - mean_q), bend), *sum, stride);
            }
        }
        sums
    }
}

/// The first sample after each place, or else the nearer end of the recording.
#[inline(always)]
fn sample_after<S: Isa>(places: Doubles<S>, recording: &Recording) -> Doubles<S> {
    let one = places.like(1.0);
    let places = places.max(one.like(-1.0)).min(one.like(recording.len() as f64) - one);
    let nearest = places.rounded();
    places.if_below(nearest, nearest, nearest + one)
}

/// A whole number from 0 to 2⁵², without the checks of a cast.
#[inline(always)]
fn whole(value: f64) -> usize {
    const SHIFT: f64 = (1_u64 << 52) as f64;
    ((value + SHIFT).to_bits() ^ SHIFT.to_bits()) as usize
}

#[inline(always)]
fn strides(values: &[f32]) -> &[Stride] {
    values.as_chunks().0.as_chunks().0
}

#[inline(always)]
fn load<S: Isa>(isa: S, re: &Stride, im: &Stride, half: usize) -> Complex<Singles<S>> {
    Complex::new(Singles::new(isa, re[half]), Singles::new(isa, im[half]))
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use soilflow_records::Time;

    use super::*;
    use crate::synth::Transmitter;

    /// A block's sum, sample by sample in double precision.
    fn plain_sum(
        recording: &Recording,
        track: Track,
        chirp: &Chirp,
        at: usize,
        sweep: Sweep,
    ) -> Complex64 {
        let [(i, mean_i), (q, mean_q)] = recording.samples();
        let first =
            (track.sample_at(chirp.middles[at]) - (chirp.samples[at] - 1.0) / 2.0).round() as usize;
        let terms = (first..first + chirp.samples[at] as usize).map(|sample| {
            let since = sample as f64 - track.origin_sample;
            let part = (since / track.samples_per_chirp()).rem_euclid(1.0);
            let turns = sweep.sign() * track.chips_per_chirp * part * (part - 1.0) / 2.0
                + track.turns_per_sample * since;
            Complex64::new((i[sample] - mean_i).into(), (q[sample] - mean_q).into())
                * Complex64::cis(-TAU * turns)
        });
        terms.sum()
    }

    #[test]
    fn blocks_match_a_plain_correlation() {
        let link = Transmitter { dc_offset: 0.2, ..Transmitter::default() };
        let mut recording = Recording::default();
        recording
            .decode(&link.capture("node".into(), Time(0), [0.0; 3], 0).iq, link.sample_type, 2.0)
            .unwrap();
        for (chips_per_chirp, samples_per_chip) in [(128.0, 1.0), (512.0, 2.0), (1024.0, 8.192)] {
            let (origin_sample, turns_per_sample) = (100.3, 0.037);
            let track =
                Track { chips_per_chirp, origin_sample, samples_per_chip, turns_per_sample };
            let mut bend = Bend::default();
            let dechirper = bend.dechirper(track);
            for (chirp, sweep) in [(-1, Sweep::Up), (0, Sweep::Down), (1, Sweep::Up)] {
                let chosen = dechirper.chirp(&recording, chirp, sweep, 0.0);
                let portable = dechirper.blocks(
                    soilflow_numeric::simd::Portable,
                    &recording,
                    chirp as f64,
                    sweep,
                    0.0,
                );
                for (blocks, at) in (0..LANES).flat_map(|at| [(&chosen, at), (&portable, at)]) {
                    let sum = Complex64::new(blocks.re[at], blocks.im[at]);
                    let error = sum - plain_sum(&recording, track, blocks, at, sweep);
                    assert!(error.norm() <= 0.1 * blocks.samples[at], "{chips_per_chirp} {chirp}");
                }
                assert!((0..LANES).any(|at| chosen.re[at].hypot(chosen.im[at]) > 1e4));
            }
        }
    }
}
