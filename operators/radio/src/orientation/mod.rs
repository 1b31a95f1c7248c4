//! Learning which way is up from a node's history.
//!
//! By Snell's law the horizontal part of the index vector is fixed, and at most 1 long. Moisture
//! moves only the vertical part. So the true aliases of a node's packets lie on one vertical line.

mod evidence;
mod guesses;
mod line;
mod observation;
mod verdict;

use soilflow_records::{Installation, Real, real};

use crate::Packet;
use crate::array::{APEX, Aliases, Beam};
use crate::permittivity::TILT_SIGMA_RAD;
use crate::vector::Vector;
use observation::Observation;
use verdict::Verdict;

/// How many packets are kept.
const CAPACITY: usize = 12;
/// A packet tells something new if its wave is this far from that of every kept one...
const LEAST_GAP: f64 = 0.05;
/// ...and this many standard errors.
const LEAST_GAP_SIGMAS: f64 = 3.0;

soilflow_records::record! {
    /// The vertical line on which a node's waves lie, in the frame of its array.
    pub struct Orientation {
        /// A unit vector.
        up: [Real; 3],
        /// The best known point of the line.
        centre: [Real; 3],
        /// The standard error of `up` about each axis.
        up_sigma_rad: Real,
        /// The standard error of `centre` on each axis.
        centre_sigma: Real,
    }

    /// The state of a fold over one installation's packets, in time order.
    #[derive(Default)]
    pub struct OrientationFit {
        /// Oldest first. Empty once settled.
        telling: Vec<Packet>,
        settled: Option<Orientation>,
    }
}

impl Orientation {
    /// The χ² of a wave's distance from the line, given its error on each axis.
    pub(crate) fn misfit(&self, index: Vector, sigma: f64) -> f64 {
        let up = Vector::from(self.up);
        if index.dot(up) < 0.0 {
            return f64::INFINITY;
        }
        let offset = index - self.centre.into();
        let (height, aside) = (offset.dot(up), offset.across(up));
        aside.dot(aside) / self.variance(height, sigma)
    }

    /// Holds the waves up to some √ε that are within so many standard errors of the line.
    pub(crate) fn beam(&self, sigmas: f64, sigma: f64, wettest: f64) -> Beam {
        let (up, centre) = (Vector::from(self.up), Vector::from(self.centre));
        let farthest = centre.dot(up).max(wettest - centre.dot(up));
        Beam { up, foot: centre.across(up), radius: sigmas * self.variance(farthest, sigma).sqrt() }
    }

    /// The variance of a wave's distance from the line, at a height above the centre.
    fn variance(&self, height: f64, sigma: f64) -> f64 {
        sigma.powi(2) + self.centre_sigma.powi(2) + (height * self.up_sigma_rad.0).powi(2)
    }

    /// Whether the tilt is within what an upright node may have.
    pub(crate) fn may_be_upright(&self) -> bool {
        self.tilt_rad() < 4.0 * self.up_sigma_rad.hypot(TILT_SIGMA_RAD)
    }

    fn tilt_rad(&self) -> f64 {
        APEX.dot(self.up.into()).clamp(-1.0, 1.0).acos()
    }
}

impl OrientationFit {
    /// Takes in the next packet. One that tells nothing new changes nothing.
    pub fn observe(&mut self, installation: &Installation, packet: &Packet) {
        if self.settled.is_some() {
            return;
        }
        let spacing_m = installation.antenna_spacing_m.0;
        if !self.keep(packet, spacing_m) {
            return;
        }
        let observations: Vec<Observation> =
            self.telling.iter().filter_map(|kept| Observation::of(kept, spacing_m)).collect();
        let kept = self.telling.len();
        match verdict::judge(&observations, installation.placement) {
            Verdict::Settled(orientation) => {
                *self = OrientationFit { telling: Vec::new(), settled: Some(orientation) };
            }
            Verdict::NoLine if kept >= CAPACITY => drop(self.telling.drain(..CAPACITY / 3)),
            Verdict::Stray(position) if kept >= CAPACITY => drop(self.telling.remove(position)),
            Verdict::Crowded(position) if kept > CAPACITY => drop(self.telling.remove(position)),
            _ => {}
        }
    }

    /// The orientation, once one line fits far better than any other. It never changes after that.
    pub fn settled(&self) -> Option<Orientation> {
        self.settled.clone()
    }

    /// Adds a packet if it is unlike the kept ones, or better than those that it resembles.
    fn keep(&mut self, packet: &Packet, spacing_m: f64) -> bool {
        let Some(new) = Aliases::of(&packet.phases, spacing_m) else { return false };
        let prior = packet.trusted_prior();
        // A full set asks for more, so that a node that can never settle is seldom fitted again.
        let least_gap = if self.telling.len() < CAPACITY { LEAST_GAP } else { 2.0 * LEAST_GAP };
        let gap = least_gap.max(LEAST_GAP_SIGMAS * new.sigma);
        let mut superseded = None;
        for (position, kept) in self.telling.iter().enumerate() {
            let Some(old) = Aliases::of(&kept.phases, spacing_m) else { continue };
            if new.distance(&old) < gap {
                let better = match (prior.is_some(), kept.prior.is_some()) {
                    (true, false) => true,
                    (false, true) => false,
                    _ => new.sigma < old.sigma / 2.0,
                };
                if !better {
                    return false;
                }
                superseded = Some(position);
            }
        }
        if let Some(position) = superseded {
            self.telling.remove(position);
        }
        // The fit has no use for these two, and JSON could not hold them if they were infinite.
        let phases = soilflow_records::Phases {
            snr_db: real(0.0),
            carrier_offset_hz: real(0.0),
            ..packet.phases.clone()
        };
        self.telling.push(Packet { phases, prior });
        true
    }
}
