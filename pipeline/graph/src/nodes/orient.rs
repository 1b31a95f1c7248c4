//! Which way is up, for each stay of each node.

use std::collections::BTreeMap;

use soilflow_radio::{Orientation, OrientationFit, Packet, Prior};
use soilflow_records::{Digest, NodeId, Phases, Time, Vnir, real, record};

use super::fold::{Fold, fold};
use super::sense::{Sensed, What};
use super::setup::Setup;
use super::{DayState, Mark, Part};
use crate::{Collection, Step};

/// The settled orientations of a node's stays.
pub(crate) type Orientations = BTreeMap<Digest, Orientation>;

record! {
    /// The fit so far, by stay.
    #[derive(Default)]
    pub(super) struct Fits(BTreeMap<Digest, OrientationFit>);
}

/// Ice changes the permittivity and not the colour, so frozen soil would mislead the radio.
fn is_frozen(vnir: &Vnir) -> bool {
    vnir.soil_temperature_c.is_some_and(soilflow_watch::is_freezing)
}

/// A chirp with what its VNIR row says of the permittivity.
pub(super) fn packet(setup: &Setup, phases: &Phases, vnir: Option<&Vnir>) -> Packet {
    let thawed = vnir.filter(|vnir| !is_frozen(vnir));
    let prior =
        thawed.and_then(|vnir| setup.settings.model.sqrt_permittivity(vnir.volts.as_ref()?));
    let prior =
        prior.map(|(value, sigma)| Prior { sqrt_permittivity: real(value), sigma: real(sigma) });
    Packet { phases: phases.clone(), prior }
}

impl Fold for Fits {
    type Context = Setup;
    type Item = Sensed;
    type Verdict = ();

    fn time(item: &Sensed) -> Time {
        item.time
    }

    fn step(&mut self, setup: &Setup, item: &Sensed) -> Option<()> {
        let What::Node { phases: Some(phases), vnir } = &item.what else { return None };
        if vnir.as_ref().is_some_and(is_frozen) {
            return None;
        }
        let stay = setup.stay_at(item.time);
        let fit = self.0.entry(stay.id).or_default();
        if fit.settled().is_none() {
            fit.observe(&stay.installation, &packet(setup, phases, vnir.as_ref()));
        }
        None
    }

    fn from_day(state: DayState) -> Fits {
        state.orientation
    }

    fn into_part(self) -> Part {
        Part::Orientation(self)
    }
}

pub(crate) fn orient<'s>(
    sensed: Collection<'s, (NodeId, Sensed)>,
    marks: Collection<'s, (NodeId, Mark)>,
    setups: Collection<'s, (NodeId, Setup)>,
) -> Step<'s, (NodeId, Orientations)> {
    let chirps =
        sensed.filter(|(_, sensed)| matches!(sensed.what, What::Node { phases: Some(_), .. }));
    let folded = fold::<Fits>(chirps, marks, setups);
    let result = folded.heads.map(|(node, fits)| {
        (node, fits.0.into_iter().filter_map(|(stay, fit)| Some((stay, fit.settled()?))).collect())
    });
    Step { result, outputs: folded.ends }
}
