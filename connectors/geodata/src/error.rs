//! Why a scene cannot be used.

/// Why a scene cannot be taken in, read or searched for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct SceneError {
    reason: String,
    transient: bool,
}

pub(crate) type Result<T, E = SceneError> = std::result::Result<T, E>;

impl SceneError {
    /// Whether the fault is the network's or the archive's disk's, so that a later try may succeed.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    pub(crate) fn invalid(reason: impl Into<String>) -> SceneError {
        SceneError { reason: reason.into(), transient: false }
    }

    pub(crate) fn transient(reason: impl Into<String>) -> SceneError {
        SceneError { reason: reason.into(), transient: true }
    }

    /// Says which file or item the fault is in.
    pub(crate) fn within(self, subject: &str) -> SceneError {
        SceneError { reason: format!("{subject}: {}", self.reason), ..self }
    }
}

/// Returns a lasting [`SceneError`] with a formatted reason.
macro_rules! reject {
    ($($reason:tt)*) => {
        return Err($crate::SceneError::invalid(format!($($reason)*)))
    };
}
pub(crate) use reject;
