//! The encoders' layers, rewritten about one input so that little is left to do near it.
//!
//! A ReLU network is linear until a unit switches. As max(a, 0) = a + max(−a, 0), each unit that is
//! on at the anchor is a linear term plus a unit that is off there. The linear terms add up to one
//! small matrix. The other units are sorted by how far off they switch on, and a row need only try
//! those that are nearer than it is. That holds at any distance, so nothing is approximated.

use std::array::from_fn;

use pulp::Arch;

use crate::encoder::{EMBEDDING, INPUTS};

/// The inputs but the constant.
pub(crate) const AXES: usize = INPUTS - 1;
/// Six properties, padded to a vector.
pub(crate) const LANES: usize = 8;
/// Units that are tried together: one bit of a `u64` each.
const BLOCK_UNITS: usize = 64;

/// An embedding before it is scaled to unit length, and then its projection for each property.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Output(pub [f32; EMBEDDING + LANES]);

impl Output {
    pub const ZERO: Output = Output([0.0; _]);

    #[inline(always)]
    fn plus(mut self, factor: f32, other: &Output) -> Output {
        self.0.iter_mut().zip(&other.0).for_each(|(sum, value)| *sum += factor * value);
        self
    }
}

/// The units of all encoders.
#[derive(Debug, Default)]
pub(crate) struct Layers {
    /// By unit, with the index of its encoder.
    pub incoming: Vec<(usize, [f32; INPUTS])>,
    /// By unit.
    pub outgoing: Vec<Output>,
    /// By encoder.
    pub biases: Vec<Output>,
}

#[derive(Debug)]
pub(crate) struct Anchor {
    centre: [f64; AXES],
    /// Turns a step along each axis into a distance.
    per_length: [f32; AXES],
    /// For each encoder, the slope of its output along each axis, and then its output at the centre.
    linear: Vec<[Output; INPUTS]>,
    /// Nearest first.
    blocks: Vec<Block>,
}

#[derive(Debug)]
#[repr(C, align(64))]
struct Block {
    /// The units' slopes along each axis, and then their activations at the centre, none above 0.
    weights: [[f32; BLOCK_UNITS]; INPUTS],
    /// Each one's encoder, and its index in [`Layers`].
    units: [(u32, u32); BLOCK_UNITS],
    /// Within this distance of the centre they are all off.
    clearance: f32,
}

/// A unit as seen from the centre, negated if it is on there.
struct Switch {
    weights: [f32; INPUTS],
    unit: (u32, u32),
    distance: f32,
}

impl Anchor {
    /// `lengths` are the steps along each axis that count as a distance of 1. Any positive ones
    /// will do: they decide only how many units are tried in vain.
    pub fn new(layers: &Layers, centre: [f64; AXES], lengths: [f64; AXES]) -> Anchor {
        let constant = |bias: &Output| from_fn(|i| if i < AXES { Output::ZERO } else { *bias });
        let widened = |rows: [Output; INPUTS]| rows.map(|row| row.0.map(f64::from));
        let mut linear: Vec<_> = layers.biases.iter().map(constant).map(widened).collect();
        let mut switches = Vec::with_capacity(layers.incoming.len());
        for (unit, &(encoder, incoming)) in layers.incoming.iter().enumerate() {
            let mut weights = incoming.map(f64::from);
            weights[AXES] += weights.iter().zip(centre).map(|(w, x)| w * x).sum::<f64>();
            if weights[AXES] > 0.0 {
                for (sums, weight) in linear[encoder].iter_mut().zip(&mut weights) {
                    let terms = sums.iter_mut().zip(&layers.outgoing[unit].0);
                    terms.for_each(|(sum, &outgoing)| *sum += *weight * f64::from(outgoing));
                    *weight = -*weight;
                }
            }
            let squares = weights.iter().zip(lengths).map(|(w, length)| (w * length).powi(2));
            let distance = weights[AXES].abs() / squares.sum::<f64>().sqrt();
            switches.push(Switch {
                weights: weights.map(|weight| weight as f32),
                unit: (encoder as u32, unit as u32),
                // A unit without weights gives 0/0, and never switches.
                distance: (distance as f32).min(f32::MAX),
            });
        }
        switches.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        let narrowed = |sums: [f64; _]| Output(sums.map(|sum| sum as f32));
        Anchor {
            centre,
            per_length: lengths.map(|length| length.recip() as f32),
            linear: linear.into_iter().map(|rows| rows.map(narrowed)).collect(),
            blocks: switches.chunks(BLOCK_UNITS).map(Block::new).collect(),
        }
    }

    /// Sets each encoder's output for an input. `outgoing` is that of the anchor's [`Layers`].
    #[inline(always)]
    pub fn evaluate(
        &self,
        arch: Arch,
        input: &[f64; AXES],
        outgoing: &[Output],
        outputs: &mut [Output],
    ) {
        let (mut steps, mut square) = ([0.0; AXES], 0.0);
        for (axis, step) in steps.iter_mut().enumerate() {
            *step = (input[axis] - self.centre[axis]) as f32;
            square += (*step * self.per_length[axis]).powi(2);
        }
        for (output, linear) in outputs.iter_mut().zip(&self.linear) {
            let mut sum = linear[AXES];
            for (&step, slope) in steps.iter().zip(linear) {
                sum = sum.plus(step, slope);
            }
            *output = sum;
        }
        let distance = f32::sqrt(square);
        for block in self.blocks.iter().take_while(|block| block.clearance < distance) {
            let activations = block.activations(&steps);
            let mut on = !signs(arch, &activations);
            while on != 0 {
                let index = on.trailing_zeros() as usize;
                let (encoder, unit) = block.units[index];
                let output = &mut outputs[encoder as usize];
                *output = output.plus(activations[index], &outgoing[unit as usize]);
                on &= on - 1;
            }
        }
    }
}

impl Block {
    /// Takes at least one unit, and pads with ones that are never on.
    fn new(switches: &[Switch]) -> Block {
        let off = from_fn(|axis| if axis < AXES { 0.0 } else { -1.0 });
        let weight = |axis: usize, i| switches.get(i).map_or(off, |s: &Switch| s.weights)[axis];
        Block {
            weights: from_fn(|axis| from_fn(|i| weight(axis, i))),
            units: from_fn(|i| switches.get(i).map_or((0, 0), |switch| switch.unit)),
            clearance: switches[0].distance,
        }
    }

    #[inline(always)]
    fn activations(&self, steps: &[f32; AXES]) -> [f32; BLOCK_UNITS] {
        let mut sums = self.weights[AXES];
        for (step, slopes) in steps.iter().zip(&self.weights) {
            sums.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += step * slope);
        }
        sums
    }
}

/// A bit for each value, set if its sign is negative.
#[inline(always)]
fn signs(arch: Arch, values: &[f32; BLOCK_UNITS]) -> u64 {
    let mut bits = 0;
    for (index, values) in values.as_chunks::<8>().0.iter().enumerate() {
        let byte = match arch {
            // The compiler does not find this instruction by itself.
            #[cfg(target_arch = "x86_64")]
            Arch::V3(simd) => simd.avx._mm256_movemask_ps(pulp::cast(*values)) as u8,
            _ => {
                values.iter().rfold(0, |bits, value| bits << 1 | u8::from(value.is_sign_negative()))
            }
        };
        bits |= u64::from(byte) << (8 * index);
    }
    bits
}
