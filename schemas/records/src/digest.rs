//! Content hashes, and large values that are compared by them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first 128 bits of a BLAKE3 hash. It is written as 32 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Aligned to 16 bytes, it would pad every reading that holds one.
#[repr(C, packed(8))]
pub struct Digest(u128);

impl Digest {
    /// The hash of some bytes.
    pub fn of_bytes(bytes: &[u8]) -> Digest {
        blake3::hash(bytes).into()
    }

    /// The hash of all that a reader yields.
    pub fn of_reader(reader: impl std::io::Read) -> std::io::Result<Digest> {
        Ok(blake3::Hasher::new().update_reader(reader)?.finalize().into())
    }

    /// The hash of a value's serialised form, which is the same on every machine.
    pub fn of(value: &impl Serialize) -> Digest {
        let bytes = postcard::to_extend(value, Vec::with_capacity(256));
        Digest::of_bytes(&bytes.expect("records have no unsized sequences"))
    }

    /// Its sixteen bytes, in the order of its digits.
    #[inline]
    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    /// The reverse of [`Digest::to_bytes`].
    #[inline]
    pub fn from_bytes(bytes: [u8; 16]) -> Digest {
        Digest(u128::from_be_bytes(bytes))
    }

    /// The first twelve digits, for names that people read.
    pub fn short(self) -> String {
        format!("{:012x}", self.0 >> 80)
    }

    #[inline]
    fn with_digits<T>(self, take: impl FnOnce(&str) -> T) -> T {
        let digit = |half: u8| b"0123456789abcdef"[usize::from(half & 15)];
        let pairs = self.to_bytes().map(|byte| [digit(byte >> 4), digit(byte)]);
        take(str::from_utf8(pairs.as_flattened()).expect("digits are ASCII"))
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Digest {
        Digest(u128::from_be_bytes(std::array::from_fn(|i| hash.as_bytes()[i])))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_digits(|digits| f.write_str(digits))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_digits(|digits| serializer.serialize_str(digits))
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = String::deserialize(deserializer)?;
        u128::from_str_radix(&digits, 16).map(Digest).map_err(D::Error::custom)
    }
}

/// A large value, such as a model, that is cheap to copy and is compared by its hash.
#[derive(Serialize, Deserialize)]
pub struct Shared<T> {
    digest: Digest,
    value: Arc<T>,
}

impl<T: Serialize> Shared<T> {
    /// Hashes and wraps a value.
    pub fn new(value: T) -> Self {
        Shared { digest: Digest::of(&value), value: Arc::new(value) }
    }
}

impl<T> Shared<T> {
    /// The hash of the value.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Shared { digest: self.digest, value: Arc::clone(&self.value) }
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared({})", self.digest)
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl<T> Eq for Shared<T> {}

impl<T> PartialOrd for Shared<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Shared<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.digest.cmp(&other.digest)
    }
}

impl<T> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}
