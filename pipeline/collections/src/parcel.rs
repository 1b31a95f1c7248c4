//! A record on its way to another worker.

use std::any::Any;
use std::hash::Hash;
use std::sync::Arc;

use differential_dataflow::Hashable;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Portable;
use crate::record::{ONE_TYPE, Record};

pub(crate) trait Content: Any + Send + Sync {
    fn to_bytes(&self) -> postcard::Result<Vec<u8>>;
}

impl<D: Portable> Content for D {
    fn to_bytes(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(self)
    }
}

#[derive(Clone)]
pub(crate) enum Parcel {
    Value(Arc<dyn Content>),
    /// It has come from another process.
    Bytes(Vec<u8>),
}

impl Serialize for Parcel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Parcel::Value(value) => {
                Content::to_bytes(&**value).map_err(S::Error::custom)?.serialize(serializer)
            }
            Parcel::Bytes(bytes) => bytes.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Parcel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Parcel, D::Error> {
        Vec::deserialize(deserializer).map(Parcel::Bytes)
    }
}

/// Which workers a record goes to.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// The one that this hash of its key picks.
    ByKey(fn(&Record) -> u64),
    First,
    All,
}

pub(crate) fn hash(key: &impl Hash) -> u64 {
    key.hashed()
}

/// How the records of one type become parcels, and records again.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub pack: fn(Record) -> Parcel,
    pub unpack: fn(Parcel) -> Record,
}

impl Packing {
    pub fn of<D: Portable>() -> Packing {
        Packing {
            pack: |record| Parcel::Value(Arc::new(record.take::<D>())),
            unpack: |parcel| {
                Record::new::<D>(match parcel {
                    Parcel::Value(value) => {
                        let value: Arc<dyn Any + Send + Sync> = value;
                        Arc::unwrap_or_clone(value.downcast().expect(ONE_TYPE))
                    }
                    Parcel::Bytes(bytes) => postcard::from_bytes(&bytes).expect(ONE_TYPE),
                })
            },
        }
    }
}
