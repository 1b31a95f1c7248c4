//! The antenna tetrahedron, and the waves that fit its phases.
//!
//! A wave is given by its index vector: the wave vector over the free-space wave number, in the
//! array's frame. It points along the ray towards the gateway, and its length is √ε.

use std::f64::consts::{SQRT_2, TAU};
use std::ops::RangeInclusive;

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
        let volume = EDGES[0].dot(EDGES[1].cross(EDGES[2])) * spacing_wavelengths;
        usable.then(|| Aliases {
            turns: phases.radians.map(|phase| wrap(phase.0) / TAU),
            steps: [0, 1, 2].map(|i| EDGES[(i + 1) % 3].cross(EDGES[(i + 2) % 3]) * volume.recip()),
            spacing_wavelengths,
            noise: phases.sigma_rad.0 / (TAU * spacing_wavelengths),
            sigma: phases.sigma_rad.hypot(ARRAY_ERROR_RAD) / (TAU * spacing_wavelengths),
        })
    }

    /// Every alias whose √ε is in a range.
    pub fn within(&self, range: RangeInclusive<f64>) -> Vec<Vector> {
        let reach = range.end() * self.spacing_wavelengths;
        let along = |axis: usize| {
            let turns = self.turns[axis];
            ((-reach - turns).ceil() as i32..=(reach - turns).floor() as i32)
                .map(move |whole| self.steps[axis] * (turns + f64::from(whole)))
        };
        let squares = range.start().powi(2)..=range.end().powi(2);
        let mut found = Vec::new();
        for first in along(0) {
            for second in along(1) {
                let row = along(2).map(|third| first + second + third);
                found.extend(row.filter(|index| squares.contains(&index.dot(*index))));
            }
        }
        found
    }

    /// The least change of the wave that turns one packet's phases into another's.
    pub fn distance(&self, other: &Aliases) -> f64 {
        let change = [0, 1, 2].map(|i| {
            let turns = self.turns[i] - other.turns[i];
            self.steps[i] * (turns - turns.round())
        });
        (change[0] + change[1] + change[2]).length()
    }

    /// The volume that holds one alias.
    pub fn cell_volume(&self) -> f64 {
        SQRT_2 / self.spacing_wavelengths.powi(3)
    }
}
