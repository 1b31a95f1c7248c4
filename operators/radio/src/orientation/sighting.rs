//! A kept packet with its candidate waves, and quick sieves over those.
//!
//! The sieves work in single precision, with slack for its rounding: they pass every candidate that
//! the exact test would, and few others.

use super::Orientation;
use crate::array::{Aliases, INDEX_RANGE};
use crate::lanes::{Isa, LANES, LaneSet, Number, Singles};
use crate::vector::Vector;
use crate::{Packet, Prior};

/// The χ² beyond which a packet is off a line: 1 in 1,000 on two degrees of freedom.
pub(super) const OUTLIER_GATE: f64 = 13.8;
/// The least √ε of a soil. A node in air has no moisture to show it a direction.
const DRIEST_SOIL: f64 = 1.4;
/// Aliases are tried this many standard errors either side of the prior.
const PRIOR_REACH: f64 = 6.0;
/// Several times the rounding error of a squared distance between two waves.
const SLACK: f64 = 5e-4;

/// Some candidates' three components, and their squared lengths.
type Group = [[f32; LANES]; 4];

/// A kept packet, ready for the search.
pub(super) struct Sighting {
    pub aliases: Aliases,
    pub prior: Option<Prior>,
    pub candidates: Vec<Vector>,
    /// The candidates again. Spare lanes lie far from everything.
    pub groups: Vec<Group>,
}

impl Sighting {
    pub fn of(packet: &Packet, spacing_m: f64) -> Option<Sighting> {
        let aliases = Aliases::of(&packet.phases, spacing_m)?;
        let (driest, wettest) = (DRIEST_SOIL, *INDEX_RANGE.end());
        let range = packet.prior.map_or(driest..=wettest, |prior| {
            let (centre, reach) = (prior.sqrt_permittivity.0, PRIOR_REACH * prior.sigma.0);
            (centre - reach).max(driest)..=(centre + reach).min(wettest)
        });
        let mut candidates = Vec::with_capacity(8 * LANES);
        aliases.visit(range, None, |index| candidates.push(index));
        let groups = candidates.chunks(LANES).map(|chunk| {
            let mut group = [[0.0; LANES], [0.0; LANES], [0.0; LANES], [1e20; LANES]];
            for (lane, index) in chunk.iter().enumerate() {
                let [x, y, z] = index.0;
                for (row, value) in group.iter_mut().zip([x, y, z, index.dot(*index)]) {
                    row[lane] = value as f32;
                }
            }
            group
        });
        Some(Sighting { aliases, prior: packet.prior, groups: groups.collect(), candidates })
    }
}

/// Passes the candidates that may lie on a line: see [`Orientation::misfit`].
pub(super) struct LineSieve<S: Isa> {
    isa: S,
    up: [Singles<S>; 3],
    twice_centre: [Singles<S>; 3],
    centre_height: Singles<S>,
    /// What a candidate's squared height adds to its allowed squared distance from the centre.
    flare: Singles<S>,
    allowance: f64,
}

impl<S: Isa> LineSieve<S> {
    #[inline(always)]
    pub fn new(isa: S, line: &Orientation) -> Self {
        let (up, centre) = (Vector::from(line.up), Vector::from(line.centre));
        let flare = 1.0 + OUTLIER_GATE * line.up_sigma_rad.powi(2);
        LineSieve {
            isa,
            up: spread(isa, up),
            twice_centre: spread(isa, centre * 2.0),
            centre_height: Singles::all(isa, centre.dot(up) as f32),
            flare: Singles::all(isa, flare as f32),
            allowance: OUTLIER_GATE * line.centre_sigma.powi(2) + SLACK * flare
                - centre.dot(centre),
        }
    }

    #[inline(always)]
    pub fn pass(&self, group: &Group, sigma: f64) -> LaneSet {
        let square = Singles::new(self.isa, group[3]);
        let depth = less_dot(self.isa, self.centre_height, group, self.up);
        let allowed = square.like(self.allowance + OUTLIER_GATE * sigma * sigma);
        less_dot(self.isa, square, group, self.twice_centre)
            .below(allowed.add_product(depth * depth, self.flare))
    }
}

/// Passes the candidates whose moment with a wave may be at most their distance from it plus `more`.
#[inline(always)]
pub(super) fn pass_in_line<S: Isa>(isa: S, group: &Group, from: Vector, more: f64) -> LaneSet {
    let square = Singles::new(isa, group[3]);
    let own_square = square.like(from.dot(from));
    let opposed = less_dot(isa, square.like(0.0), group, spread(isa, from));
    let step = (square + own_square + opposed + opposed + square.like(SLACK)).root();
    let limit = step + square.like(more);
    let slack = square.like(SLACK * INDEX_RANGE.end().powi(2));
    (square * own_square).sub_product(opposed, opposed).below(slack.add_product(limit, limit))
}

#[inline(always)]
fn spread<S: Isa>(isa: S, Vector([x, y, z]): Vector) -> [Singles<S>; 3] {
    [Singles::all(isa, x as f32), Singles::all(isa, y as f32), Singles::all(isa, z as f32)]
}

/// A value less each candidate's dot product with a vector.
#[inline(always)]
fn less_dot<S: Isa>(
    isa: S,
    value: Singles<S>,
    group: &Group,
    [x, y, z]: [Singles<S>; 3],
) -> Singles<S> {
    value
        .sub_product(Singles::new(isa, group[0]), x)
        .sub_product(Singles::new(isa, group[1]), y)
        .sub_product(Singles::new(isa, group[2]), z)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use soilflow_records::{Phases, real};

    use super::*;
    use crate::lanes::vectorised;

    #[test]
    fn the_sieves_pass_all_that_fit_and_few_more() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let (mut fitting, mut passed) = ([0; 2], [0; 2]);
        for _ in 0..2000 {
            let phases = Phases {
                radians: [(); 3].map(|()| real(rng.random_range(-3.0..3.0))),
                sigma_rad: real(rng.random_range(0.0..0.2)),
                snr_db: real(0.0),
                carrier_hz: real(915e6),
                carrier_offset_hz: real(0.0),
            };
            let sighting = Sighting::of(&Packet { phases, prior: None }, 0.132).unwrap();
            let mut near = |size: f64| Vector([(); 3].map(|()| rng.random_range(-size..size)));
            let (sigma, from) = (sighting.aliases.sigma, near(5.0));
            let line = Orientation {
                up: (from + near(1.0)).unit().stored(),
                centre: from.stored(),
                up_sigma_rad: real(near(0.1).length()),
                centre_sigma: real(0.02),
            };
            for (group, indices) in sighting.groups.iter().zip(sighting.candidates.chunks(LANES)) {
                let sieved = vectorised!(|isa| {
                    [
                        LineSieve::new(isa, &line).pass(group, sigma),
                        pass_in_line(isa, group, from, 0.3),
                    ]
                });
                let sieved = sieved.map(Vec::from_iter);
                for (lane, &index) in indices.iter().enumerate() {
                    let fits = [
                        line.misfit(index, sigma) < OUTLIER_GATE,
                        from.cross(index).length() <= (index - from).length() + 0.3,
                    ];
                    for sieve in 0..2 {
                        assert!(!fits[sieve] || sieved[sieve].contains(&lane));
                        fitting[sieve] += u32::from(fits[sieve]);
                        let is_above = sieve == 1 || index.dot(line.up.into()) > 0.0;
                        passed[sieve] += u32::from(is_above && sieved[sieve].contains(&lane));
                    }
                }
            }
        }
        for (fitting, passed) in fitting.into_iter().zip(passed) {
            assert!(fitting > 500 && passed < fitting + fitting / 20, "{fitting} {passed}");
        }
    }
}
