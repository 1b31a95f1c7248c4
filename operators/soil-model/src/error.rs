//! What can go wrong in training and in using a model.

use soilflow_encoder::EncoderError;

use crate::{MIN_GROUPS, MIN_SAMPLES};

/// Why no model could be trained or judged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TrainError {
    /// A target has too few distinct samples.
    #[error("{target} has {samples} distinct samples, and a model needs {MIN_SAMPLES}")]
    TooFewSamples {
        /// Its name.
        target: String,
        /// How many it has.
        samples: usize,
    },
    /// A target's samples are not independent enough.
    #[error(
        "the samples of {target} fall into {groups} groups (rows that share a group, a place or \
         a spectrum), and a model needs {MIN_GROUPS}"
    )]
    TooFewGroups {
        /// Its name.
        target: String,
        /// How many groups have a value for it.
        groups: usize,
    },
    /// A target does not vary.
    #[error("every sample has the same {target}, so there is nothing to learn")]
    Constant {
        /// Its name.
        target: String,
    },
    /// The rest of the data cannot train a model while one fold is held out.
    #[error("without fold {fold}, {reason}")]
    Fold {
        /// The fold.
        fold: usize,
        /// What the rest lacks.
        reason: Box<TrainError>,
    },
    /// The training set or the folds are malformed.
    #[error("{0}")]
    Invalid(String),
    /// A learner failed.
    #[error("training failed: {0}")]
    Learner(String),
}

impl TrainError {
    /// The one target that is at fault, if there is one.
    pub fn target(&self) -> Option<&str> {
        match self {
            TrainError::TooFewSamples { target, .. }
            | TrainError::TooFewGroups { target, .. }
            | TrainError::Constant { target } => Some(target),
            TrainError::Fold { .. } | TrainError::Invalid(_) | TrainError::Learner(_) => None,
        }
    }
}

impl From<EncoderError> for TrainError {
    fn from(error: EncoderError) -> TrainError {
        TrainError::Learner(error.to_string())
    }
}

/// Why a model could not be applied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The scene lacks bands that the model needs.
    #[error("the scene has {0}")]
    Uncovered(#[from] soilflow_spectra::Uncovered),
    /// The features are not those of a patch in the bands given.
    #[error("the features do not match the {0} bands given")]
    Features(usize),
    /// The encoder failed.
    #[error(transparent)]
    Encoder(#[from] EncoderError),
}
