//! 3CL's estimates at speed: those of [`Ensemble::predict`], but for rounding.
//!
//! The order of each sum is fixed by the row alone, and no multiply is fused with an add. So a row
//! has the same bits in any batch, and on any processor.

use std::array::from_fn;
use std::sync::OnceLock;

use pulp::{Arch, Simd, WithSimd};

use crate::anchor::{AXES, Anchor, LANES, Layers, Output};
use crate::encoder::EMBEDDING;
use crate::linear::Span;
use crate::projection::{Ensemble, Member};

/// Inputs are divided into cells, each with an anchor at its middle: by permittivity, four to an
/// octave from 1 to 128, and by the sum of the voltages. The outermost take in all beyond them.
const PERMITTIVITY_CELLS: u64 = 28;
const BRIGHTNESS_CELLS: usize = 4;
/// Drops all of an `f64` but its exponent and the two bits after that.
const QUARTER_OCTAVE_SHIFT: u32 = 50;
const FIRST_QUARTER_OCTAVE: u64 = 1.0_f64.to_bits() >> QUARTER_OCTAVE_SHIFT;
/// Stands in for the range of a band that never varied.
const LEAST_WIDTH_VOLTS: f64 = 1e-3;

/// An ensemble, laid out for vector instructions.
#[derive(Debug)]
pub(crate) struct Inference {
    layers: Layers,
    readouts: Vec<Readouts>,
    ranges: [Span; 6],
    volts: [Span; 7],
    /// Of the sum of the voltages.
    brightness: Span,
    /// By cell. A farm's readings reach few of them.
    anchors: Vec<OnceLock<Anchor>>,
}

/// One encoder's readouts, with a lane for each property.
#[derive(Debug)]
struct Readouts {
    origins: [f32; LANES],
    scales: [[f32; LANES]; 3],
}

impl Inference {
    /// `volts` are the ranges in which most rows will lie.
    pub fn new(ensemble: &Ensemble, volts: [Span; 7]) -> Inference {
        let mut layers = Layers::default();
        for (index, member) in ensemble.members.iter().enumerate() {
            layers.biases.push(projected(member, &member.encoder.bias));
            for unit in &member.encoder.units {
                layers.incoming.push((index, unit.incoming));
                layers.outgoing.push(projected(member, &unit.outgoing));
            }
        }
        let cells = PERMITTIVITY_CELLS as usize * BRIGHTNESS_CELLS;
        Inference {
            layers,
            readouts: ensemble.members.iter().map(Readouts::of).collect(),
            ranges: ensemble.ranges,
            volts,
            brightness: Span {
                low: volts.iter().map(|span| span.low).sum(),
                high: volts.iter().map(|span| span.high).sum(),
            },
            anchors: (0..cells).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Gives a function from permittivity and voltages to the six properties, which are NaN if the
    /// input is not finite or overflows.
    pub fn predictor(&self, arch: Arch) -> impl FnMut(f64, &[f64; 7]) -> [f64; 6] {
        let mut outputs = vec![Output::ZERO; self.readouts.len()];
        move |permittivity, volts| {
            let [a, b, c, d, e, f, g] = *volts;
            let sums = arch.dispatch(Row {
                arch,
                inference: self,
                anchor: self.anchor(permittivity, volts),
                input: &[permittivity, a, b, c, d, e, f, g],
                outputs: &mut outputs,
            });
            from_fn(|i| self.ranges[i].clamp(sums[i] / outputs.len() as f64))
        }
    }

    fn anchor(&self, permittivity: f64, volts: &[f64; 7]) -> &Anchor {
        let quarter = permittivity.max(1.0).to_bits() >> QUARTER_OCTAVE_SHIFT;
        let wetness = (quarter - FIRST_QUARTER_OCTAVE).min(PERMITTIVITY_CELLS - 1);
        let share = (volts.iter().sum::<f64>() - self.brightness.low) / self.brightness.width();
        let brightness = ((share * BRIGHTNESS_CELLS as f64) as usize).min(BRIGHTNESS_CELLS - 1);
        self.anchors[wetness as usize * BRIGHTNESS_CELLS + brightness].get_or_init(|| {
            let [low, high] = [wetness, wetness + 1]
                .map(|edge| f64::from_bits((FIRST_QUARTER_OCTAVE + edge) << QUARTER_OCTAVE_SHIFT));
            let share = (brightness as f64 + 0.5) / BRIGHTNESS_CELLS as f64;
            let (mut centre, mut widths) = ([low.midpoint(high); AXES], [high - low; AXES]);
            for (band, span) in self.volts.iter().enumerate() {
                centre[band + 1] = span.low + share * span.width();
                widths[band + 1] = span.width().max(LEAST_WIDTH_VOLTS);
            }
            // Where weights are alike in size, these lengths make Cauchy and Schwarz's bound tightest.
            Anchor::new(&self.layers, centre, widths.map(f64::sqrt))
        })
    }
}

/// A vector of the embedding's space, followed by its projection on each property's direction.
fn projected(member: &Member, vector: &[f32; EMBEDDING]) -> Output {
    let mut output = Output::ZERO;
    let (embedding, projections) = output.0.split_at_mut(EMBEDDING);
    embedding.copy_from_slice(vector);
    for (projection, readout) in projections.iter_mut().zip(&member.readouts) {
        let terms = readout.direction.iter().zip(vector).map(|(d, &v)| d * f64::from(v));
        *projection = terms.sum::<f64>() as f32;
    }
    output
}

impl Readouts {
    fn of(member: &Member) -> Readouts {
        let readout = |lane: usize| member.readouts.get(lane);
        let scale = |side: usize, lane| readout(lane).map_or(0.0, |r| r.scales[side] as f32);
        Readouts {
            origins: from_fn(|lane| readout(lane).map_or(0.0, |r| r.origin as f32)),
            scales: from_fn(|side| from_fn(|lane| scale(side, lane))),
        }
    }

    /// Adds the encoder's estimates to `sums`.
    #[inline(always)]
    fn vote(&self, output: &Output, sums: &mut [f64; LANES]) {
        let (embedding, projections) = output.0.split_at(EMBEDDING);
        let mut squares = [0.0_f32; LANES];
        for part in embedding.as_chunks::<LANES>().0 {
            squares.iter_mut().zip(part).for_each(|(square, value)| *square += value * value);
        }
        let norm = squares.iter().sum::<f32>().sqrt();
        let norm = if norm.is_finite() { norm } else { f32::NAN };
        let [constant, above, below] = &self.scales;
        for (lane, sum) in sums.iter_mut().enumerate() {
            let score = projections[lane] / norm - self.origins[lane];
            let rise = 0.5 * (score + score.abs());
            *sum += f64::from(constant[lane] + above[lane] * rise + below[lane] * (score - rise));
        }
    }
}

/// The work on one row, which `pulp` compiles for each instruction set.
struct Row<'a> {
    arch: Arch,
    inference: &'a Inference,
    anchor: &'a Anchor,
    input: &'a [f64; AXES],
    outputs: &'a mut [Output],
}

impl WithSimd for Row<'_> {
    /// The sum of the encoders' estimates of each property.
    type Output = [f64; LANES];

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> [f64; LANES] {
        self.anchor.evaluate(self.arch, self.input, &self.inference.layers.outgoing, self.outputs);
        let mut sums = [0.0; LANES];
        for (readouts, output) in self.inference.readouts.iter().zip(&*self.outputs) {
            readouts.vote(output, &mut sums);
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::NodeModel;

    #[test]
    fn it_agrees_with_the_plain_network_near_and_far_and_on_each_instruction_set() {
        let model = NodeModel::shipped();
        let (ensemble, inference) = (&model.predictor.ensemble, model.inference());
        let [mut best, mut scalar] = [Arch::new(), Arch::Scalar].map(|a| inference.predictor(a));
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut worst = 0.0_f64;
        for reach in [1.0, 1.0, 1.0, 0.3, 5.0, -1.0, 1000.0].into_iter().cycle().take(3500) {
            let permittivity = rng.random_range(-1.0..8.0_f64).exp2();
            let volts = inference.volts.map(|span| reach * rng.random_range(span.low..span.high));
            let (fast, plain) =
                (best(permittivity, &volts), ensemble.predict(permittivity, &volts));
            assert_eq!(fast.map(f64::to_bits), scalar(permittivity, &volts).map(f64::to_bits));
            for ((fast, plain), range) in fast.iter().zip(plain).zip(ensemble.ranges) {
                let error = (fast - plain).abs() / range.width();
                assert!(error < 1e-5, "{permittivity} {volts:?}: {fast} and {plain}");
                worst = worst.max(error);
            }
        }
        println!("they differ by at most {worst:e} of a property's range");
    }
}
