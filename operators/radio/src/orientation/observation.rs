//! A kept packet with its candidate waves.

use crate::array::{Aliases, INDEX_RANGE};
use crate::vector::Vector;
use crate::{Packet, Prior};

/// The least √ε of a soil. A node in air has no moisture to show it a direction.
const DRIEST_SOIL: f64 = 1.4;
/// Aliases are tried this many standard errors either side of the prior.
const PRIOR_REACH: f64 = 6.0;

/// A kept packet, ready for the search.
pub(super) struct Observation {
    pub aliases: Aliases,
    pub prior: Option<Prior>,
    pub candidates: Vec<Vector>,
    /// Each candidate's components and length, in single precision.
    pub rounded: Vec<[f32; 4]>,
}

impl Observation {
    pub fn of(packet: &Packet, spacing_m: f64) -> Option<Observation> {
        let aliases = Aliases::of(&packet.phases, spacing_m)?;
        let (driest, wettest) = (DRIEST_SOIL, *INDEX_RANGE.end());
        let range = packet.prior.map_or(driest..=wettest, |prior| {
            let (centre, reach) = (prior.sqrt_permittivity.0, PRIOR_REACH * prior.sigma.0);
            (centre - reach).max(driest)..=(centre + reach).min(wettest)
        });
        let mut candidates = Vec::with_capacity(64);
        aliases.visit(range, None, |index| candidates.push(index));
        let rounded = candidates
            .iter()
            .map(|index @ &Vector([x, y, z])| [x as f32, y as f32, z as f32, index.length() as f32])
            .collect();
        Some(Observation { aliases, prior: packet.prior, candidates, rounded })
    }
}
