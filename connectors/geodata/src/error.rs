//! Why a scene cannot be used.

/// Why a scene cannot be taken in, read or searched for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct SceneError {
    reason: String,
    blame: Blame,
}

/// Whose fault a [`SceneError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// The scene's own, which lasts.
    Scene,
    /// That of the network or a server.
    Network,
    /// That of the archive's disk.
    Archive,
}

pub(crate) type Result<T, E = SceneError> = std::result::Result<T, E>;

impl SceneError {
    /// Whether the fault is the network's or the archive's disk's, so that a later try may succeed.
    pub fn is_transient(&self) -> bool {
        self.blame != Blame::Scene
    }

    /// Whose fault it is.
    pub fn blame(&self) -> Blame {
        self.blame
    }

    pub(crate) fn invalid(reason: impl Into<String>) -> SceneError {
        SceneError { reason: reason.into(), blame: Blame::Scene }
    }

    pub(crate) fn transient(reason: impl Into<String>) -> SceneError {
        SceneError { reason: reason.into(), blame: Blame::Network }
    }

    pub(crate) fn archive(reason: String) -> SceneError {
        SceneError { reason, blame: Blame::Archive }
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
