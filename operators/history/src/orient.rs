//! Which way is up, for each stay of a node.

use std::collections::BTreeMap;

use soilflow_radio::{Orientation, OrientationFit, Packet, Prior};
use soilflow_records::{Digest, Phases, Vnir, real, record};

use crate::days::Part;
use crate::fold::State;
use crate::sense::{Sensed, What};
use crate::{DayState, Setup};

/// The settled orientations of a node's stays.
pub(crate) type Orientations = BTreeMap<Digest, Orientation>;

record! {
    /// The fit so far, by stay.
    #[derive(Default)]
    pub(crate) struct Fits(BTreeMap<Digest, OrientationFit>);
}

/// Ice changes the permittivity and not the colour, so frozen soil would mislead the radio.
fn is_frozen(vnir: &Vnir) -> bool {
    vnir.soil_temperature_c.is_some_and(soilflow_watch::is_freezing)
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
        let stay = setup.stay_at(sensed.time);
        let fit = self.0.entry(stay.id).or_default();
        if fit.settled().is_none() {
            fit.observe(&stay.installation, &packet(setup, phases, vnir));
        }
    }

    pub fn settled(&self) -> Orientations {
        self.0.iter().filter_map(|(stay, fit)| Some((*stay, fit.settled()?))).collect()
    }
}

impl State for Fits {
    fn within(state: &DayState) -> &Fits {
        &state.orientation
    }

    fn into_part(self) -> Part {
        Part::Orientation(self)
    }
}
