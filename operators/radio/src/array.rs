//! The antenna tetrahedron, and the waves that fit its phases.
//!
//! A wave is given by its index vector: the wave vector over the free-space wave number, in the
//! array's frame. It points along the ray towards the gateway, and its length is √ε.

use std::f64::consts::{SQRT_2, TAU};
use std::ops::RangeInclusive;

use soilflow_numeric::simd::Number;
use soilflow_records::Phases;

use crate::vector::Vector;
use crate::wrap;

const LIGHT_M_PER_S: f64 = 299_792_458.0;
const SQRT_3: f64 = 1.732_050_807_568_877_2;

/// Antennas 2, 3 and 4 seen from antenna 1, in units of the spacing (SoilX, equation 10).
const EDGES: [Vector; 3] = [
    Vector([SQRT_3 / 3.0, 0.0, -SQRT_2 / SQRT_3]),
    Vector([-SQRT_3 / 6.0, -0.5, -SQRT_2 / SQRT_3]),
    Vector([-SQRT_3 / 6.0, 0.5, -SQRT_2 / SQRT_3]),
];

/// From the base towards antenna 1.
pub(crate) const APEX: Vector = Vector([0.0, 0.0, 1.0]);

/// The physically possible √ε, from air to water.
pub(crate) const INDEX_RANGE: RangeInclusive<f64> = 1.0..=9.0;

/// Spacings, in wavelengths in air, outside which the phases say nothing or fit anything.
const SPACING_RANGE: RangeInclusive<f64> = 0.001..=1.5;

/// An allowance for a real array's departure from the ideal one, used when testing a fit.
const ARRAY_ERROR_RAD: f64 = 0.03;

/// The phases of a wave (SoilX, equation 11).
pub(crate) fn phases_of(index: Vector, spacing_m: f64, carrier_hz: f64) -> [f64; 3] {
    EDGES.map(|edge| wrap(TAU * spacing_m * carrier_hz / LIGHT_M_PER_S * edge.dot(index)))
}

/// The waves that go upwards, and lie within some distance of a vertical line.
#[derive(Clone, Copy)]
pub(crate) struct Beam {
    pub up: Vector,
    /// The line's nearest point to the origin.
    pub foot: Vector,
    pub radius: f64,
}

impl Beam {
    /// The least and the most that a wave up to some height can have along a unit vector.
    fn extent(self, direction: Vector, height: f64) -> (f64, f64) {
        let (foot, rise) = (self.foot.dot(direction), self.up.dot(direction) * height);
        let width = self.radius * direction.across(self.up).length();
        (foot + rise.min(0.0) - width, foot + rise.max(0.0) + width)
    }
}

/// As `f64::floor`, without its library call on processors that lack a rounding instruction.
fn floor(value: f64) -> i32 {
    let value = value.clamp(-1e3, 1e3);
    value as i32 - i32::from(value < f64::from(value as i32))
}

/// The lattice of index vectors that fit one packet.
pub(crate) struct Aliases {
    turns: [f64; 3],
    /// The change of the index vector that adds one turn to each phase.
    steps: [Vector; 3],
    spacing_wavelengths: f64,
    /// The noise on each axis. It is the same on all three because the phases share antenna 1.
    pub noise: f64,
    /// The noise together with the array's own error.
    pub sigma: f64,
}

impl Aliases {
    /// `None` if the numbers are not finite, or the spacing does not suit the carrier.
    pub fn of(phases: &Phases, spacing_m: f64) -> Option<Aliases> {
        let spacing_wavelengths = spacing_m * phases.carrier_hz.0 / LIGHT_M_PER_S;
        let usable = SPACING_RANGE.contains(&spacing_wavelengths)
            && (0.0..1.0).contains(&phases.sigma_rad.0)
            && phases.radians.iter().all(|phase| phase.is_finite());
        let [a, b, c] = EDGES;
        let volume = a.dot(b.cross(c)) * spacing_wavelengths;
        usable.then(|| Aliases {
            turns: phases.radians.map(|phase| wrap(phase.0) / TAU),
            steps: [b.cross(c), c.cross(a), a.cross(b)].map(|face| face * volume.recip()),
            spacing_wavelengths,
            noise: phases.sigma_rad.0 / (TAU * spacing_wavelengths),
            sigma: phases.sigma_rad.hypot(ARRAY_ERROR_RAD) / (TAU * spacing_wavelengths),
        })
    }

    /// Visits every alias whose √ε is in a range. With a beam, some that lie outside it are left out.
    pub fn visit(
        &self,
        range: RangeInclusive<f64>,
        beam: Option<Beam>,
        mut visit: impl FnMut(Vector),
    ) {
        let reach = *range.end();
        let [firsts, seconds, thirds] = [0, 1, 2].map(|axis| {
            let (low, high) = beam.map_or((-reach, reach), |beam| beam.extent(EDGES[axis], reach));
            let turns = self.turns[axis];
            let whole = |along: f64| floor(along * self.spacing_wavelengths - turns);
            whole(low.max(-reach)) + 1..whole(high.min(reach)) + 1
        });
        let along =
            |axis: usize, whole: i32| self.steps[axis] * (self.turns[axis] + f64::from(whole));
        let squares = range.start().powi(2)..=reach.powi(2);
        for first in firsts {
            for second in seconds.clone() {
                let row = along(0, first) + along(1, second);
                for third in thirds.clone() {
                    let index = row + along(2, third);
                    if squares.contains(&index.dot(index)) {
                        visit(index);
                    }
                }
            }
        }
    }

    /// The least change of the wave that turns one packet's phases into another's.
    pub fn distance(&self, other: &Aliases) -> f64 {
        let change = |i: usize| self.steps[i] * (self.turns[i] - other.turns[i]).centred_fraction();
        (change(0) + change(1) + change(2)).length()
    }

    /// The volume that holds one alias.
    pub fn cell_volume(&self) -> f64 {
        SQRT_2 / self.spacing_wavelengths.powi(3)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use soilflow_records::real;

    use super::*;

    #[test]
    fn a_wave_is_among_the_aliases_of_its_phases_in_any_beam_that_holds_it() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..3000 {
            let mut direction = || Vector([(); 3].map(|()| rng.random_range(-1.0..1.0))).unit();
            let (up, foot, aside) = (direction(), direction(), direction());
            let (foot, radius) = (foot.across(up), rng.random_range(0.0..2.0));
            let wave =
                foot + aside.across(up).unit() * (0.99 * radius) + up * rng.random_range(1.0..8.0);
            let spacing_m = rng.random_range(0.02..0.3);
            let phases = Phases {
                radians: phases_of(wave, spacing_m, 915e6).map(real),
                sigma_rad: real(0.01),
                snr_db: real(0.0),
                carrier_hz: real(915e6),
                carrier_offset_hz: real(0.0),
            };
            let aliases = Aliases::of(&phases, spacing_m).unwrap();
            for beam in [None, Some(Beam { up, foot, radius })] {
                let mut found = 0;
                aliases.visit(1.0..=wave.length() + 0.01, beam, |index| {
                    found += u32::from((index - wave).length() < 1e-9);
                });
                assert_eq!(found, 1);
            }
        }
    }
}
