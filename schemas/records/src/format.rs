//! Models as bytes, behind a signature, a format version and a checksum.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Digest;

const CHECKSUM_DIGITS: usize = 32;

/// How one kind of model is stored.
pub struct Format {
    /// What it is, in words. The bytes start with this.
    pub signature: &'static str,
    /// Raise it whenever a stored type changes.
    pub version: u8,
}

/// Why stored bytes could not be read. Each variant names what they were meant to be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The bytes are something else.
    #[error("this is not a {0}")]
    Foreign(&'static str),
    /// The bytes are in another format.
    #[error("the {0} has format {1}, which this version cannot read; train it again")]
    Version(&'static str, u8),
    /// The bytes were cut short or changed.
    #[error("the {0} is damaged")]
    Damaged(&'static str),
}

impl Format {
    /// A model's bytes.
    pub fn write(&self, model: &impl Serialize) -> Vec<u8> {
        let body = postcard::to_stdvec(model).expect("a model has no unsized sequences");
        let checksum = Digest::of_bytes(&body).to_string();
        [self.signature.as_bytes(), &[self.version], checksum.as_bytes(), &body].concat()
    }

    /// Reads what [`Format::write`] wrote.
    pub fn read<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, ReadError> {
        let name = self.signature;
        let rest = bytes.strip_prefix(name.as_bytes()).ok_or(ReadError::Foreign(name))?;
        let (&version, rest) = rest.split_first().ok_or(ReadError::Damaged(name))?;
        if version != self.version {
            return Err(ReadError::Version(name, version));
        }
        rest.split_at_checked(CHECKSUM_DIGITS)
            .filter(|(checksum, body)| *checksum == Digest::of_bytes(body).to_string().as_bytes())
            .and_then(|(_, body)| postcard::from_bytes(body).ok())
            .ok_or(ReadError::Damaged(name))
    }
}
