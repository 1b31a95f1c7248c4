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

/// Why stored bytes could not be read. Each variant names what they were meant to be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The bytes are something else.
    #[error("this is not a {0}")]
    Foreign(&'static str),
    /// The bytes are in another format.
    #[error("the {0} has format {1}, which this version cannot read; fit it again")]
    Version(&'static str, u8),
    /// The bytes were cut short or changed.
    #[error("the {0} is damaged")]
    Damaged(&'static str),
}
