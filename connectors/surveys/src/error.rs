//! Why a layer cannot be read, or an export written.

/// A cause, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<gdal::errors::GdalError> for Error {
    fn from(error: gdal::errors::GdalError) -> Error {
        Error(soilflow_geodata::toolkit::cause(&error))
    }
}

macro_rules! from_message {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Error {
                Error(error.to_string())
            }
        }
    )*};
}
from_message!(
    &str,
    String,
    std::io::Error,
    serde_json::Error,
    zip::result::ZipError,
    soilflow_geodata::SceneError
);

/// Returns an [`Error`] with a formatted cause.
macro_rules! refuse {
    ($($cause:tt)*) => {
        return Err($crate::Error(format!($($cause)*)))
    };
}
pub(crate) use refuse;
