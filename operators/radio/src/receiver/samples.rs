//! A recording as floats, at its own rate and at one sample a chip.

use std::ops::Range;

use soilflow_numeric::simd::{Isa, LANES, Singles};
use soilflow_numeric::vectorised;
use soilflow_records::SampleType;

use super::aligned::Aligned;
use crate::RadioError;

/// So many zeros follow a recording, so that its last samples too can be read as whole vectors.
pub(super) const PADDING: usize = 2 * LANES;
/// Chips are worked out this many at a time, when the search first asks for them.
const PAGE_CHIPS: usize = 128;

/// Complex samples. I and Q lie apart, which suits vector instructions.
#[derive(Default)]
pub(super) struct Recording {
    samples: [Aligned<f32>; 2],
    /// The DC offset that is still in the samples. Taking it out would cost a pass over them.
    mean: [f32; 2],
    samples_per_chip: f64,
    chips: [Aligned<f32>; 2],
    has_page: Vec<bool>,
}

impl Recording {
    pub fn decode(
        &mut self,
        iq: &[u8],
        sample_type: SampleType,
        samples_per_chip: f64,
    ) -> Result<(), RadioError> {
        let len = iq.len() / sample_type.bytes_per_sample();
        let chip_count = (len as f64 / samples_per_chip) as usize;
        self.samples_per_chip = samples_per_chip;
        self.chips.iter_mut().for_each(|part| part.reuse(chip_count));
        self.has_page.clear();
        self.has_page.resize(chip_count.div_ceil(PAGE_CHIPS), false);
        let [i, q] = self.samples.each_mut().map(|part| {
            part.reuse(len + PADDING);
            part[len..].fill(0.0);
            &mut part[..len]
        });
        self.mean = vectorised!(|isa| decode(isa, iq, sample_type, i, q))?;
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.samples[0].len().saturating_sub(PADDING)
    }

    /// I and Q with their padding, each with the DC offset that must be taken off it.
    #[inline(always)]
    pub fn samples(&self) -> [(&[f32], f32); 2] {
        [(&self.samples[0], self.mean[0]), (&self.samples[1], self.mean[1])]
    }

    pub fn chip_count(&self) -> usize {
        self.chips[0].len()
    }

    /// I and Q summed over each chip. That filter is crude, but only the search reads its output.
    pub fn chips(&mut self, range: Range<usize>) -> [&[f32]; 2] {
        for page in range.start / PAGE_CHIPS..range.end.div_ceil(PAGE_CHIPS) {
            if !std::mem::replace(&mut self.has_page[page], true) {
                vectorised!(|isa| self.decimate(isa, page * PAGE_CHIPS));
            }
        }
        self.chips.each_ref().map(|part| &part[range.clone()])
    }

    #[inline(always)]
    fn decimate<S: Isa>(&mut self, isa: S, first: usize) {
        let (ratio, end) = (self.samples_per_chip, self.chip_count().min(first + PAGE_CHIPS));
        for ((chips, samples), mean) in self.chips.iter_mut().zip(&self.samples).zip(self.mean) {
            let (chips, offset) = (&mut chips[first..end], mean * ratio as f32);
            match ratio {
                1.0 => sum_whole::<1>(samples, offset, first, chips),
                2.0 => sum_whole::<2>(samples, offset, first, chips),
                4.0 => sum_whole::<4>(samples, offset, first, chips),
                _ => sum_parts(isa, samples, ratio, offset, first, chips),
            }
        }
    }
}

/// Gives the DC offset that it leaves.
#[inline(always)]
fn decode<S: Isa>(
    isa: S,
    iq: &[u8],
    sample_type: SampleType,
    i: &mut [f32],
    q: &mut [f32],
) -> Result<[f32; 2], RadioError> {
    Ok(match sample_type {
        SampleType::Cf32 => decode_floats(iq, i, q).map(|()| [0.0; 2])?,
        SampleType::Ci16 => decode_integers(isa, iq, i, q, |bytes: [u8; 4]| {
            let both = i32::from_le_bytes(bytes);
            (both << 16 >> 16, both >> 16)
        }),
        SampleType::Ci8 => decode_integers(isa, iq, i, q, |bytes: [u8; 2]| {
            let both = i32::from(i16::from_le_bytes(bytes));
            (both << 24 >> 24, both >> 8)
        }),
        SampleType::Cu8 => decode_integers(isa, iq, i, q, |bytes: [u8; 2]| {
            let both = i32::from(u16::from_le_bytes(bytes));
            (both & 255, both >> 8)
        }),
    })
}

#[inline(always)]
fn decode_integers<S: Isa, const SIZE: usize>(
    isa: S,
    iq: &[u8],
    i: &mut [f32],
    q: &mut [f32],
    read: impl Fn([u8; SIZE]) -> (i32, i32),
) -> [f32; 2] {
    /// The sum of so many samples cannot overflow.
    const CHUNK: usize = 256;
    /// Samples come from another core's cache, and the processor's own look-ahead stops at each page.
    const AHEAD_BYTES: usize = 4096;
    let samples = iq.as_chunks::<SIZE>().0;
    let (near, far) = iq.split_at(AHEAD_BYTES.min(iq.len()));
    isa.prefetch(near);
    let (mut ahead, mut totals) = (far.chunks(CHUNK * SIZE), [0_i64; 2]);
    for ((i, q), chunk) in i.chunks_mut(CHUNK).zip(q.chunks_mut(CHUNK)).zip(samples.chunks(CHUNK)) {
        isa.prefetch(ahead.next().unwrap_or_default());
        let (mut sum_i, mut sum_q) = (0_i32, 0_i32);
        for ((i, q), &bytes) in i.iter_mut().zip(q).zip(chunk) {
            let sample = read(bytes);
            (*i, *q) = (sample.0 as f32, sample.1 as f32);
            (sum_i, sum_q) = (sum_i.wrapping_add(sample.0), sum_q.wrapping_add(sample.1));
        }
        totals = [totals[0] + i64::from(sum_i), totals[1] + i64::from(sum_q)];
    }
    totals.map(|total| (total as f64 / samples.len().max(1) as f64) as f32)
}

/// Scales them to about 1, so that their powers neither overflow nor vanish, and centres them.
#[inline(always)]
fn decode_floats(iq: &[u8], i: &mut [f32], q: &mut [f32]) -> Result<(), RadioError> {
    // As integers, magnitudes keep their order, and infinity and NaN come last.
    let mut peak_bits = 0;
    for ((i, q), bytes) in i.iter_mut().zip(&mut *q).zip(iq.as_chunks::<8>().0) {
        let both = u64::from_le_bytes(*bytes);
        (*i, *q) = (f32::from_bits(both as u32), f32::from_bits((both >> 32) as u32));
        peak_bits = peak_bits.max(i.abs().to_bits().max(q.abs().to_bits()));
    }
    let peak = f32::from_bits(peak_bits);
    if !peak.is_finite() {
        return Err(RadioError::NonFinite);
    }
    let scale = peak.max(f32::MIN_POSITIVE).recip();
    for part in [i, q] {
        let (chunks, tail) = part.as_chunks::<{ 2 * LANES }>();
        let mut sums = [0.0; 2 * LANES];
        for chunk in chunks {
            for (sum, &value) in sums.iter_mut().zip(chunk) {
                *sum += f64::from(value);
            }
        }
        let total = sums.into_iter().chain(tail.iter().map(|&x| f64::from(x))).sum::<f64>();
        let mean = (total * f64::from(scale) / part.len() as f64) as f32;
        for value in part {
            *value = *value * scale - mean;
        }
    }
    Ok(())
}

#[inline(always)]
fn sum_whole<const RATIO: usize>(
    samples: &[f32],
    offset: f32,
    first_chip: usize,
    chips: &mut [f32],
) {
    for (chip, samples) in chips.iter_mut().zip(&samples.as_chunks::<RATIO>().0[first_chip..]) {
        *chip = samples.iter().sum::<f32>() - offset;
    }
}

/// A sample that lies in two chips is shared between them.
#[inline(always)]
fn sum_parts<S: Isa>(
    isa: S,
    samples: &[f32],
    ratio: f64,
    offset: f32,
    first_chip: usize,
    chips: &mut [f32],
) {
    let (whole, fraction) = (ratio as usize, ratio.fract() as f32);
    for (number, chip) in (first_chip as i64..).zip(chips) {
        let start = number as f64 * ratio;
        let first = start as i64;
        let taken = (start - first as f64) as f32;
        let samples = &samples[first as usize..][..whole + 2];
        let (chunks, tail) = samples[..whole].as_chunks::<LANES>();
        let beyond = taken + fraction;
        let next = if beyond < 1.0 { beyond } else { 1.0 };
        *chip = samples[whole] * next + samples[whole + 1] * (beyond - next) - samples[0] * taken
            + tail.iter().sum::<f32>()
            - offset;
        if !chunks.is_empty() {
            let mut sums = Singles::all(isa, 0.0);
            for &chunk in chunks {
                sums = sums + Singles::new(isa, chunk);
            }
            *chip += sums.sum();
        }
    }
}

#[cfg(test)]
mod tests {
    use soilflow_records::Time;

    use super::*;
    use crate::synth::Transmitter;

    #[test]
    fn a_chip_is_the_integral_of_the_samples_that_it_spans() {
        let link = Transmitter { dc_offset: 0.2, ..Transmitter::default() };
        let capture = link.capture("node".into(), Time(0), [1.0, 2.0, 3.0], 0);
        let mut recording = Recording::default();
        for ratio in [1.0, 1.04, 2.0, 3.0, 4.0, 8.192, 19.9] {
            recording.decode(&capture.iq, link.sample_type, ratio).unwrap();
            let range = 70..recording.chip_count();
            let chips = recording.chips(range.clone())[1].to_vec();
            let (samples, mean) = recording.samples()[1];
            assert!((mean / 32767.0 - 0.2).abs() < 0.01);
            for (number, chip) in range.zip(chips) {
                let (from, to) = (number as f64 * ratio, (number + 1) as f64 * ratio);
                let parts = (from as usize..=to as usize).map(|sample| {
                    let share = to.min(sample as f64 + 1.0) - from.max(sample as f64);
                    share * f64::from(samples[sample] - mean)
                });
                assert!((parts.sum::<f64>() - f64::from(chip)).abs() < 0.2, "{ratio} {number}");
            }
        }
    }
}
