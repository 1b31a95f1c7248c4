//! What the user has trained: a mask of bare soil, and models from spectral libraries.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::{Answer, Epoch, Request, Service, State};
use soilflow_records::{Digest, Shared, record};

use crate::{Mask, TrainedModel};

const MASK: &str = "mask";
const LIBRARY: &str = "library/";

record! {
    /// The graph's input for the user's mask.
    pub struct FarmMask(pub Option<Mask>);
}

/// Keeps them in the journal's state, and gives them to the graph.
pub struct Trained {
    mask: Option<Mask>,
    /// By the library's name.
    libraries: BTreeMap<String, TrainedModel>,
}

impl Trained {
    pub(crate) fn restore(state: &State, epoch: &mut Epoch) -> Result<Trained> {
        let mask = state.get::<Option<Mask>>(MASK)?.flatten();
        let trained = Trained { mask, libraries: state.under(LIBRARY)? };
        trained.give(epoch);
        Ok(trained)
    }

    fn give(&self, epoch: &mut Epoch) {
        epoch.updates.set(FarmMask(self.mask));
        epoch.updates.set_all(self.libraries.values().cloned().map(Shared::new));
    }
}

impl Service for Trained {
    fn blobs(&self) -> Vec<Digest> {
        let models = self.libraries.values().map(|model| model.blob);
        models.chain(self.mask.map(|mask| mask.blob)).collect()
    }
}

/// Find bare soil with this mask, or with the spectral-index rules.
#[derive(Serialize, Deserialize)]
pub struct UseMask(pub Option<Mask>);

impl Request for UseMask {
    const NAME: &'static str = "use mask";
    type Service = Trained;

    fn carry_out(self, trained: &mut Trained, epoch: &mut Epoch) -> Result<Answer> {
        trained.mask = self.0;
        epoch.additions.set(MASK.into(), &self.0)?;
        trained.give(epoch);
        let done = match self.0 {
            Some(_) => "The farm now finds bare soil with it, in every scene that has these bands.",
            None => "The farm now finds bare soil with the spectral-index rules.",
        };
        Ok(Ok(done.into()))
    }
}

/// Apply this model to scenes, in place of any from a library of the same name.
#[derive(Serialize, Deserialize)]
pub struct AddLibrary(pub TrainedModel);

impl Request for AddLibrary {
    const NAME: &'static str = "add library";
    type Service = Trained;

    fn carry_out(self, trained: &mut Trained, epoch: &mut Epoch) -> Result<Answer> {
        let (id, name) = (self.0.id(), self.0.input.clone());
        epoch.additions.set(format!("{LIBRARY}{name}"), &self.0)?;
        trained.libraries.insert(name, self.0);
        trained.give(epoch);
        Ok(Ok(format!("The farm now applies {id} to every scene whose bands cover it.")))
    }
}

/// Stop applying the model from the library of this name.
#[derive(Serialize, Deserialize)]
pub struct RemoveLibrary(pub String);

impl Request for RemoveLibrary {
    const NAME: &'static str = "remove library";
    type Service = Trained;

    fn carry_out(self, trained: &mut Trained, epoch: &mut Epoch) -> Result<Answer> {
        let RemoveLibrary(name) = self;
        if trained.libraries.remove(&name).is_none() {
            let cause =
                format!("no model was trained on {name:?}; see the `input` column of `models`");
            return Ok(Err(cause));
        }
        epoch.additions.unset(format!("{LIBRARY}{name}"))?;
        trained.give(epoch);
        Ok(Ok(format!("The model from {name} and its estimates are withdrawn.")))
    }
}
