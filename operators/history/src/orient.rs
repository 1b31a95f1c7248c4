//! Which way is up, for each installation of a node.

use std::collections::BTreeMap;

use soilflow_radio::{Orientation, OrientationFit, Packet, Prior};
use soilflow_records::{Digest, Phases, Vnir, real, record};

use crate::Setup;
use crate::sense::{Sensed, What};

/// The settled orientations of a node's installations.
pub(crate) type Orientations = BTreeMap<Digest, Orientation>;

record! {
    /// The fit so far, by installation.
    #[derive(Default)]
    pub(crate) struct Fits(BTreeMap<Digest, OrientationFit>);
}

/// Ice changes the permittivity and not the colour, so frozen soil would mislead the radio.
fn is_frozen(vnir: &Vnir) -> bool {
    vnir.soil_temperature_c.is_some_and(soilflow_watch::may_be_frozen)
}

/// A chirp with what its VNIR row says of the permittivity.
pub(crate) fn packet(setup: &Setup, phases: &Phases, vnir: Option<&Vnir>) -> Packet {
    let thawed = vnir.filter(|vnir| !is_frozen(vnir));
    let prior =
        thawed.and_then(|vnir| setup.settings.model.sqrt_permittivity(vnir.volts.as_ref()?));
    let prior =
        prior.map(|(value, sigma)| Prior { sqrt_permittivity: real(value), sigma: real(sigma) });
    Packet { phases: phases.clone(), prior }
}

impl Fits {
    pub fn step(&mut self, setup: &Setup, sensed: &Sensed) {
        let What::Node { phases: Some(phases), vnir } = sensed.what else { return };
        if vnir.is_some_and(is_frozen) {
            return;
        }
        let placed = setup.installation_at(sensed.time);
        let fit = self.0.entry(placed.id).or_default();
        if fit.settled().is_none() {
            fit.observe(&placed.installation, &packet(setup, phases, vnir));
        }
    }

    pub fn settled(&self) -> Orientations {
        self.0.iter().filter_map(|(placed, fit)| Some((*placed, fit.settled()?))).collect()
    }
}
