//! A fitted map: what it holds, and how it is stored.

use serde::{Deserialize, Serialize};
use soilflow_geostat::Plane;
use soilflow_records::{Format, ReadError};
use soilflow_soil_model::Skill;

use crate::domain::Domain;
use crate::forecast::Calibration;
use crate::joint::JointErrors;
use crate::spectrum::Window;
use crate::surface::Surface;

const FORMAT: Format = Format { signature: "soilflow map model", version: 2 };

/// One way to make the map, and how it fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// `kriging`, `ensemble`, or `boruta-` and a learner; with `+kriging` if residuals are kriged.
    pub name: String,
    /// Whether it won.
    pub chosen: bool,
    /// Its held-out accuracy; `None` if it dropped out. The winner's is flattered by having won.
    pub skill: Option<Skill>,
    /// The chosen wavelengths, the variogram, or why it dropped out.
    pub note: Option<String>,
}

/// Predicts one analyte at any place, with an interval. [`crate::fit`] makes one.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapModel {
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) skill: Skill,
    pub(crate) plane: Option<Plane>,
    pub(crate) window: Window,
    pub(crate) surface: Surface,
    /// The same candidate, fitted without each fold.
    pub(crate) fold_surfaces: Vec<Surface>,
    /// Whether kriging alone is validated.
    pub(crate) trusts_kriging: bool,
    /// Present if a spectral candidate won and is validated.
    pub(crate) spectral: Option<(Calibration, Domain)>,
    /// Of the kriged cells. Present if the survey has places.
    pub(crate) kriged_errors: Option<JointErrors>,
    /// Of the cells that come from spectra. Present if there are such, and the survey has places.
    pub(crate) spectral_errors: Option<JointErrors>,
    pub(crate) reach_m: f64,
    pub(crate) informed_m: f64,
}

impl MapModel {
    /// All that competed.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// The accuracy of the whole procedure, on folds that had no part in choosing the winner.
    /// A survey does not name its analyte, so `target` is empty.
    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    /// Whether the map clearly beats the mean. If not, it predicts nothing.
    pub fn validated(&self) -> bool {
        self.skill.validated
    }

    /// Whether spectra bear on its predictions.
    pub fn uses_spectra(&self) -> bool {
        self.spectral.is_some()
    }

    /// How far from a sample kriging speaks; zero for a survey without places.
    pub fn reach_m(&self) -> f64 {
        self.reach_m
    }

    /// How far a new sample would inform the map. It is no further than [`MapModel::reach_m`].
    pub fn informed_m(&self) -> f64 {
        self.informed_m
    }

    /// The model behind a signature, a format version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.write(self)
    }

    /// Reads what [`MapModel::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<MapModel, ReadError> {
        FORMAT.read(bytes)
    }
}
