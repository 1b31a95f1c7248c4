//! What can go wrong in fitting a model, and in reading one back.

use crate::MIN_SAMPLES;

/// Why no model could be fitted or judged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FitError {
    /// There are only this many distinct places or, without places, distinct spectra.
    #[error("there are {0} distinct samples, and a map needs {MIN_SAMPLES}")]
    TooFewSamples(usize),
    /// The input is malformed.
    #[error("{0}")]
    Invalid(String),
    /// A learner failed.
    #[error("fitting failed: {0}")]
    Learner(String),
    /// One of a library's targets could not be judged.
    #[error("{target}: {reason}")]
    Target {
        /// Its name.
        target: String,
        /// Why not.
        reason: Box<FitError>,
    },
}

impl From<soilflow_geostat::KrigingError> for FitError {
    fn from(error: soilflow_geostat::KrigingError) -> FitError {
        FitError::Learner(error.to_string())
    }
}

impl From<soilflow_soil_model::TrainError> for FitError {
    fn from(error: soilflow_soil_model::TrainError) -> FitError {
        match error {
            soilflow_soil_model::TrainError::Learner(reason) => FitError::Learner(reason),
            other => FitError::Invalid(other.to_string()),
        }
    }
}
