//! Choosing one of the permittivities that fit a packet.

use soilflow_records::{Installation, Phases, Placement, Real, real};

use crate::Orientation;
use crate::array::{APEX, Aliases, Beam, INDEX_RANGE};
use crate::vector::Vector;

/// The standard deviation of the tilt of a node that was buried upright.
pub(crate) const TILT_SIGMA_RAD: f64 = 0.045;
/// No prior is trusted beyond this, since a soil unlike the training soil biases it.
const LEAST_PRIOR_SIGMA: f64 = 0.3;
/// The χ² up to which an alias fits the geometry: 1 in 10,000 on two degrees of freedom.
const GEOMETRY_GATE: f64 = 18.4;
/// The χ² up to which an alias fits the prior: four standard deviations.
const PRIOR_GATE: f64 = 16.0;
/// Every other alias must have at least this χ²...
const RIVAL_GATE: f64 = 20.0;
/// ...and exceed the chosen one's by this much, and by more as the chosen one strains the prior.
const RIVAL_MARGIN: f64 = 12.0;
/// By those rules, an alias with a greater χ² than this is never a rival.
const FARTHEST_RIVAL: f64 = GEOMETRY_GATE + RIVAL_MARGIN + 3.0 * PRIOR_GATE;

soilflow_records::record! {
    /// What is known of √ε without the radio.
    #[derive(Copy)]
    pub struct Prior {
        /// The expected √ε.
        pub sqrt_permittivity: Real,
        /// Its standard error. Values under 0.3 count as 0.3.
        pub sigma: Real,
    }

    /// One packet's phases, with the prior for that moment.
    pub struct Packet {
        /// From the receiver.
        pub phases: Phases,
        /// Absent without a VNIR reading.
        pub prior: Option<Prior>,
    }

    /// The soil's relative permittivity.
    #[derive(Copy)]
    pub struct Permittivity {
        /// The estimate.
        pub value: Real,
        /// Its standard error from radio noise.
        pub sigma: Real,
    }

    /// Why a packet gives no permittivity.
    #[derive(Copy)]
    pub enum Unresolved {
        /// Which way is up is not yet known.
        Unsettled,
        /// More than one permittivity fits.
        Ambiguous,
        /// The packet does not fit the orientation, the `upright` claim or the prior.
        Contradicts,
    }
}

impl Packet {
    /// The prior as far as it is trusted. One that is not a possible √ε counts as absent.
    pub(crate) fn trusted_prior(&self) -> Option<Prior> {
        let possible = 0.0..2.0 * INDEX_RANGE.end();
        self.prior
            .filter(|prior| possible.contains(&prior.sqrt_permittivity.0))
            .filter(|prior| possible.contains(&prior.sigma.0))
            .map(|prior| Prior { sigma: prior.sigma.max(real(LEAST_PRIOR_SIGMA)), ..prior })
    }
}

/// The permittivity of a packet, if exactly one value fits it.
///
/// `orientation` is what [`crate::OrientationFit`] has settled for this installation. An upright
/// node needs none.
pub fn permittivity(
    installation: &Installation,
    orientation: Option<&Orientation>,
    packet: &Packet,
) -> Result<Permittivity, Unresolved> {
    match (installation.placement, orientation) {
        (Placement::Any, None) => return Err(Unresolved::Unsettled),
        (Placement::Upright, Some(fitted)) if !fitted.may_be_upright() => {
            return Err(Unresolved::Contradicts);
        }
        _ => {}
    }
    let aliases = Aliases::of(&packet.phases, installation.antenna_spacing_m.0)
        .ok_or(Unresolved::Ambiguous)?;
    let prior = packet.trusted_prior();

    let (sigmas, wettest) = (FARTHEST_RIVAL.sqrt(), *INDEX_RANGE.end());
    let wettest = prior
        .map_or(wettest, |prior| (prior.sqrt_permittivity.0 + sigmas * prior.sigma.0).min(wettest));
    let beam = match orientation {
        Some(fitted) => fitted.beam(sigmas, aliases.sigma, wettest),
        None => {
            let radius = 1.0 + sigmas * upright_variance(wettest, aliases.sigma).sqrt();
            Beam { up: APEX, foot: Vector::default(), radius }
        }
    };

    let mut best: Option<(f64, f64, f64)> = None;
    let mut lowest = [f64::INFINITY; 2];
    aliases.visit(*INDEX_RANGE.start()..=wettest, Some(beam), |index| {
        let geometry = match orientation {
            Some(fitted) => fitted.misfit(index, aliases.sigma),
            None => upright_misfit(index, aliases.sigma),
        };
        let optics = prior.map_or(0.0, |prior| {
            ((index.length() - prior.sqrt_permittivity.0) / prior.sigma.0).powi(2)
        });
        let misfit = geometry + optics;
        if geometry <= GEOMETRY_GATE
            && optics <= PRIOR_GATE
            && best.is_none_or(|(least, ..)| misfit < least)
        {
            best = Some((misfit, optics, index.length()));
        }
        lowest = [lowest[0].min(misfit), lowest[1].min(lowest[0].max(misfit))];
    });

    let (misfit, optics, sqrt_permittivity) = best.ok_or(Unresolved::Contradicts)?;
    if lowest[1] < RIVAL_GATE.max(misfit + RIVAL_MARGIN + 2.0 * optics) {
        return Err(Unresolved::Ambiguous);
    }
    Ok(Permittivity {
        value: real(sqrt_permittivity.powi(2)),
        sigma: real(2.0 * sqrt_permittivity * aliases.noise),
    })
}

/// The χ² of a wave against Snell's law, by which its horizontal part is at most 1.
fn upright_misfit(index: Vector, sigma: f64) -> f64 {
    if index.dot(APEX) < 0.0 {
        return f64::INFINITY;
    }
    let excess = (index.across(APEX).length() - 1.0).max(0.0);
    excess.powi(2) / upright_variance(index.length(), sigma)
}

/// The variance of the horizontal part of an upright node's wave.
fn upright_variance(sqrt_permittivity: f64, sigma: f64) -> f64 {
    sigma.powi(2) + (sqrt_permittivity * TILT_SIGMA_RAD).powi(2)
}
