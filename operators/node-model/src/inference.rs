//! 3CL's forward pass.
//!
//! The order of each sum is fixed by the row alone, and no multiply is fused with an add. So a row
//! has the same bits in any batch, and on any processor.

use std::array::from_fn;
use std::sync::OnceLock;

use soilflow_numeric::simd::{Isa, LANES, SetBits, Singles};
use soilflow_numeric::{add_scaled, dot, vectorised};

use crate::encoder::{EMBEDDING, Encoder, INPUTS, Unit, input};
use crate::linear::Span;
use crate::projection::{Ensemble, Member, Readout};

/// Hidden units that are tried together: one bit of a `u32` each.
const BLOCK_UNITS: usize = 32;
/// The vectors that hold a block's activations, or an output.
const VECTORS: usize = 4;
/// The permittivities from which each pruned network applies, up to the next.
const PERMITTIVITY_STEPS: [f64; 17] =
    [2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 12.0, 14.0, 16.0, 19.0, 22.0, 26.0, 30.0, 40.0, 50.0];

/// The range of each input but the constant.
type Bounds = [Span; INPUTS - 1];

/// A network for each step of permittivity in soil, made when a reading first needs it.
#[derive(Debug, Default)]
pub(crate) struct Pruned([OnceLock<Network>; PERMITTIVITY_STEPS.len() - 1]);

impl Pruned {
    /// The smallest network that is right for a reading. `usual` must be the same in every call.
    pub fn network<'a>(
        &'a self,
        ensemble: &'a Ensemble,
        usual: &[Span; 7],
        permittivity: f64,
        volts: &[f64; 7],
    ) -> &'a Network {
        let step = PERMITTIVITY_STEPS.partition_point(|&low| low <= permittivity).wrapping_sub(1);
        let is_usual = usual.iter().zip(volts).all(|(span, &volts)| span.contains(volts));
        let Some(network) = self.0.get(step).filter(|_| is_usual) else { return ensemble.whole() };
        network.get_or_init(|| {
            let own = Span { low: PERMITTIVITY_STEPS[step], high: PERMITTIVITY_STEPS[step + 1] };
            Network::new(ensemble, Some(&from_fn(|i| if i == 0 { own } else { usual[i - 1] })))
        })
    }
}

/// An ensemble, laid out for vector instructions.
#[derive(Debug)]
pub(crate) struct Network {
    members: Vec<(Layers, Readouts)>,
    ranges: [Span; 6],
}

impl Network {
    /// With `bounds`, it is smaller, and right only within them.
    pub fn new(ensemble: &Ensemble, bounds: Option<&Bounds>) -> Network {
        let member = |member: &Member| (Layers::new(&member.encoder, bounds), Readouts::of(member));
        Network { members: ensemble.members.iter().map(member).collect(), ranges: ensemble.ranges }
    }

    /// The six properties, which are NaN if the input is not finite or overflows.
    pub fn predict(&self, permittivity: f64, volts: &[f64; 7]) -> [f64; 6] {
        let input = input(permittivity, volts).map(|value| value as f32);
        if !input.iter().all(|value| value.is_finite()) {
            return [f64::NAN; 6];
        }
        let sums = vectorised!(|isa| self.sum_votes(isa, &input));
        from_fn(|i| self.ranges[i].clamp(sums[i] / self.members.len() as f64))
    }

    #[inline(always)]
    fn sum_votes<S: Isa>(&self, isa: S, input: &[f32; INPUTS]) -> [f64; LANES] {
        let mut sums = [0.0; LANES];
        for (layers, readouts) in &self.members {
            let vote = readouts.vote(isa, &layers.output(isa, input)).values();
            for (sum, vote) in sums.iter_mut().zip(vote) {
                *sum += f64::from(vote);
            }
        }
        sums
    }
}

/// One encoder.
#[derive(Debug)]
pub(crate) struct Layers {
    blocks: Vec<Block>,
    bias: [f32; EMBEDDING],
}

#[derive(Debug)]
#[repr(C, align(64))]
struct Block {
    incoming: [[f32; BLOCK_UNITS]; INPUTS],
    outgoing: [[f32; EMBEDDING]; BLOCK_UNITS],
}

impl Layers {
    pub fn new(encoder: &Encoder, bounds: Option<&Bounds>) -> Layers {
        let pruned = bounds.map(|bounds| prune(encoder, bounds));
        let Encoder { units, bias } = pruned.as_ref().unwrap_or(encoder);
        let block = |units: &[Unit]| Block {
            incoming: from_fn(|i| from_fn(|at| units.get(at).map_or(0.0, |unit| unit.incoming[i]))),
            outgoing: from_fn(|at| units.get(at).map_or([0.0; EMBEDDING], |unit| unit.outgoing)),
        };
        Layers { blocks: units.chunks(BLOCK_UNITS).map(block).collect(), bias: *bias }
    }

    /// The output, scaled to unit length.
    pub fn embed(&self, input: &[f64; INPUTS]) -> [f64; EMBEDDING] {
        let input = input.map(|value| value as f32);
        let output = vectorised!(|isa| self.output(isa, &input)).map(f64::from);
        let norm = dot(&output, &output).sqrt();
        output.map(|value| value / norm)
    }

    #[inline(always)]
    fn output<S: Isa>(&self, isa: S, input: &[f32; INPUTS]) -> [f32; EMBEDDING] {
        let zero = Singles::all(isa, 0.0);
        let mut output = plus(isa, [zero; VECTORS], 1.0, &self.bias);
        for block in &self.blocks {
            let (mut sums, mut active) = ([zero; VECTORS], 0);
            for (&value, weights) in input.iter().zip(&block.incoming) {
                sums = plus(isa, sums, value, weights);
            }
            for (at, &sum) in sums.iter().enumerate() {
                active |= zero.below(sum).0 << (LANES * at);
            }
            let activations = flattened(sums);
            for at in SetBits(active) {
                output = plus(isa, output, activations[at], &block.outgoing[at]);
            }
        }
        flattened(output)
    }
}

#[inline(always)]
fn plus<S: Isa>(
    isa: S,
    mut sums: [Singles<S>; VECTORS],
    factor: f32,
    values: &[f32; VECTORS * LANES],
) -> [Singles<S>; VECTORS] {
    for (sum, &values) in sums.iter_mut().zip(values.as_chunks::<LANES>().0) {
        *sum = *sum + Singles::all(isa, factor) * Singles::new(isa, values);
    }
    sums
}

#[inline(always)]
fn flattened<S: Isa>(vectors: [Singles<S>; VECTORS]) -> [f32; VECTORS * LANES] {
    let mut values = [0.0; VECTORS * LANES];
    for (part, vector) in values.as_chunks_mut::<LANES>().0.iter_mut().zip(vectors) {
        *part = vector.values();
    }
    values
}

/// An encoder that is the same within some bounds, with fewer units, of which fewer are on.
///
/// As max(a, 0) = a + max(−a, 0), a unit that is on in the middle is a linear term and a unit that
/// is off there. The terms add up to one unit for each input. Units that never come on are dropped.
fn prune(encoder: &Encoder, bounds: &Bounds) -> Encoder {
    let lows: [f64; INPUTS] =
        from_fn(|i| bounds.get(i).map_or(1.0, |span| f64::from(span.low as f32)));
    let (mut slopes, mut bias) = ([[0.0; EMBEDDING]; INPUTS - 1], encoder.bias.map(f64::from));
    let mut units = Vec::new();
    for unit in &encoder.units {
        let (weights, outgoing) = (unit.incoming.map(f64::from), unit.outgoing.map(f64::from));
        let at_lows = dot(&weights, &lows);
        let rises = || weights.iter().zip(bounds).map(|(weight, span)| weight * span.width());
        let middle = at_lows + rises().sum::<f64>() / 2.0;
        if middle > 0.0 {
            add_scaled(&mut bias, at_lows, &outgoing);
            slopes.iter_mut().zip(weights).for_each(|(slope, w)| add_scaled(slope, w, &outgoing));
        }
        if rises().map(f64::abs).sum::<f64>() / 2.0 > middle.abs() {
            let sign: f32 = if middle > 0.0 { -1.0 } else { 1.0 };
            units.push(Unit { incoming: unit.incoming.map(|weight| sign * weight), ..*unit });
        }
    }
    units.extend(slopes.iter().enumerate().map(|(axis, slope)| Unit {
        incoming: from_fn(
            |i| if i == INPUTS - 1 { -lows[axis] as f32 } else { f32::from(i == axis) },
        ),
        outgoing: slope.map(|value| value as f32),
    }));
    Encoder { units, bias: bias.map(|value| value as f32) }
}

/// One encoder's readouts, with a lane for each property.
#[derive(Debug)]
struct Readouts {
    directions: [[f32; LANES]; EMBEDDING],
    origins: [f32; LANES],
    scales: [[f32; LANES]; 3],
}

impl Readouts {
    fn of(member: &Member) -> Readouts {
        let lanes = |value: &dyn Fn(&Readout) -> f64| -> [f32; LANES] {
            from_fn(|lane| member.readouts.get(lane).map_or(0.0, value) as f32)
        };
        Readouts {
            directions: from_fn(|i| lanes(&|readout| readout.direction[i])),
            origins: lanes(&|readout| readout.origin),
            scales: from_fn(|side| lanes(&|readout| readout.scales[side])),
        }
    }

    /// The encoder's estimate of each property.
    #[inline(always)]
    fn vote<S: Isa>(&self, isa: S, output: &[f32; EMBEDDING]) -> Singles<S> {
        let (mut projections, mut squares) = (Singles::all(isa, 0.0), Singles::all(isa, 0.0));
        for (&value, &directions) in output.iter().zip(&self.directions) {
            projections = projections + Singles::all(isa, value) * Singles::new(isa, directions);
        }
        for &part in output.as_chunks::<LANES>().0 {
            squares = squares + Singles::new(isa, part) * Singles::new(isa, part);
        }
        let norm = squares.values().iter().sum::<f32>().sqrt();
        let norm = Singles::all(isa, if norm.is_finite() { norm } else { f32::NAN });
        let score = projections / norm - Singles::new(isa, self.origins);
        let rise = Singles::all(isa, 0.5) * (score + score.abs());
        let [constant, above, below] = self.scales;
        Singles::new(isa, constant)
            + Singles::new(isa, above) * rise
            + Singles::new(isa, below) * (score - rise)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::NodeModel;

    /// The sum of the members' estimates of one property, by definition and in double precision.
    fn plain(ensemble: &Ensemble, input: &[f64; INPUTS], property: usize) -> f64 {
        let vote = |member: &Member| {
            let mut output = member.encoder.bias.map(f64::from);
            for unit in &member.encoder.units {
                let activation = dot(&unit.incoming.map(f64::from), input).max(0.0);
                add_scaled(&mut output, activation, &unit.outgoing.map(f64::from));
            }
            let readout = &member.readouts[property];
            let score =
                dot(&output, &readout.direction) / dot(&output, &output).sqrt() - readout.origin;
            dot(&readout.scales, &[1.0, score.max(0.0), score.min(0.0)])
        };
        ensemble.members.iter().map(vote).sum()
    }

    #[test]
    fn pruned_and_whole_networks_agree_with_the_definition() {
        let (model, mut rng) = (NodeModel::shipped(), ChaCha8Rng::seed_from_u64(1));
        let (ensemble, usual) = (&model.predictor.ensemble, &model.domain.volts);
        for reach in [1.0, 1.0, 1.0, 0.3, 5.0, -1.0, 1000.0].into_iter().cycle().take(1400) {
            let permittivity = rng.random_range(-1.0..8.0_f64).exp2();
            let volts = usual.map(|span| reach * rng.random_range(span.low..span.high));
            let network = model.pruned.network(ensemble, usual, permittivity, &volts);
            for (property, found) in network.predict(permittivity, &volts).into_iter().enumerate() {
                let (sum, range) = (
                    plain(ensemble, &input(permittivity, &volts), property),
                    ensemble.ranges[property],
                );
                let expected = range.clamp(sum / ensemble.members.len() as f64);
                assert!(
                    (found - expected).abs() < 1e-5 * range.width(),
                    "{permittivity} {volts:?}"
                );
            }
        }
    }
}
