//! Models as bytes, behind a signature, a format version and a checksum.

use serde::Serialize;
use serde::de::DeserializeOwned;
use soilflow_records::Digest;

use crate::ReadError;

const CHECKSUM_DIGITS: usize = 32;

pub(crate) struct Format {
    pub signature: &'static str,
    pub version: u8,
}

impl Format {
    pub fn write(&self, model: &impl Serialize) -> Vec<u8> {
        let body = postcard::to_stdvec(model).expect("a model has no unsized sequences");
        let checksum = Digest::of_bytes(&body).to_string();
        [self.signature.as_bytes(), &[self.version], checksum.as_bytes(), &body].concat()
    }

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
