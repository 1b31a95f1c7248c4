//! A recording as floats, at its own rate and at one sample a chip.

use soilflow_records::{Capture, SampleType};

use crate::RadioError;

/// How many sums run side by side, so that the compiler can use vector instructions.
pub(super) const LANES: usize = 8;

/// Complex samples, with I and Q apart for the same reason.
#[derive(Default)]
pub(super) struct Samples {
    pub i: Vec<f32>,
    pub q: Vec<f32>,
}

impl Samples {
    pub fn len(&self) -> usize {
        self.i.len()
    }

    /// Reads a capture, and removes its DC offset.
    pub fn decode(&mut self, capture: &Capture) -> Result<(), RadioError> {
        let iq = &capture.iq;
        match capture.sample_type {
            SampleType::Cf32 => {
                self.fill(iq, |bytes: [u8; 8]| {
                    let both = u64::from_le_bytes(bytes);
                    (f32::from_bits(both as u32), f32::from_bits((both >> 32) as u32))
                });
                self.normalise()?;
            }
            SampleType::Ci16 => self.fill(iq, |bytes: [u8; 4]| {
                let both = i32::from_le_bytes(bytes);
                ((both << 16 >> 16) as f32, (both >> 16) as f32)
            }),
            SampleType::Ci8 => self.fill(iq, |bytes: [u8; 2]| {
                let both = i16::from_le_bytes(bytes);
                (f32::from(both << 8 >> 8), f32::from(both >> 8))
            }),
            SampleType::Cu8 => self.fill(iq, |bytes: [u8; 2]| {
                let both = u16::from_le_bytes(bytes);
                (f32::from(both & 255), f32::from(both >> 8))
            }),
        }
        for part in [&mut self.i, &mut self.q] {
            let total: f64 = part.chunks(1024).map(|chunk| f64::from(sum(chunk))).sum();
            let mean = (total / part.len() as f64) as f32;
            part.iter_mut().for_each(|value| *value -= mean);
        }
        Ok(())
    }

    fn fill<const SIZE: usize>(&mut self, iq: &[u8], read: impl Fn([u8; SIZE]) -> (f32, f32)) {
        let samples = iq.as_chunks::<SIZE>().0;
        self.i.resize(samples.len(), 0.0);
        self.q.resize(samples.len(), 0.0);
        for ((i, q), bytes) in self.i.iter_mut().zip(&mut self.q).zip(samples) {
            (*i, *q) = read(*bytes);
        }
    }

    /// Scales floats to at most 1, so that their powers neither overflow nor vanish.
    fn normalise(&mut self) -> Result<(), RadioError> {
        // As integers, magnitudes keep their order, and infinity and NaN come last.
        let largest = |part: &[f32]| part.iter().fold(0, |top, x| x.abs().to_bits().max(top));
        let peak = f32::from_bits(largest(&self.i).max(largest(&self.q)));
        if !peak.is_finite() {
            return Err(RadioError::NonFinite);
        }
        let scale = peak.max(f32::MIN_POSITIVE).recip();
        self.i.iter_mut().chain(&mut self.q).for_each(|value| *value *= scale);
        Ok(())
    }

    /// Sums a recording over each chip. That filter is crude, but only the search reads its output.
    pub fn decimate(&mut self, recording: &Samples, samples_per_chip: f64) {
        for (chips, samples) in [(&mut self.i, &recording.i), (&mut self.q, &recording.q)] {
            chips.clear();
            if samples_per_chip == 2.0 {
                chips.extend(samples.as_chunks::<2>().0.iter().map(|[a, b]| a + b));
                continue;
            }
            let (mut next, mut taken) = (0, 0.0);
            chips.extend((1..=(samples.len() as f64 / samples_per_chip) as usize).map(|chip| {
                let end = chip as f64 * samples_per_chip;
                let whole = (end as usize).min(samples.len());
                let part = samples.get(whole).map_or(0.0, |x| x * (end - whole as f64) as f32);
                let total = samples[next..whole].iter().sum::<f32>() + part - taken;
                (next, taken) = (whole, part);
                total
            }));
        }
    }
}

/// The sum of a slice, in lanes.
pub(super) fn sum(values: &[f32]) -> f32 {
    let (chunks, tail) = values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane += value;
        }
    }
    lanes.iter().chain(tail).sum()
}
