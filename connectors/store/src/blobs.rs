//! Large values, such as models and features, kept under the hash of their bytes.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use soilflow_records::Digest;

use crate::Storage;
use crate::log::RETAIN_FILES;

/// A folder of the storage.
#[derive(Clone)]
pub struct Blobs(Storage, &'static str);

impl Blobs {
    /// The blobs of a farm.
    pub fn new(storage: &Storage) -> Blobs {
        Blobs(storage.clone(), "blobs")
    }

    /// The photos of a farm. They are input, and so are kept apart from what can be made again.
    pub fn photos(storage: &Storage) -> Blobs {
        Blobs(storage.clone(), "photos")
    }

    /// Stores bytes, and returns the name to get them by.
    pub fn put(&self, bytes: Vec<u8>) -> Result<Digest> {
        let digest = Digest::of_bytes(&bytes);
        let location = self.0.folder(&[self.1, &digest.to_string()]);
        self.0.block_on(self.0.objects.put(&location, bytes.into())).map_err(crate::unwritten)?;
        Ok(digest)
    }

    /// Reads stored bytes, and checks them against their name.
    pub fn get(&self, digest: Digest) -> Result<Bytes> {
        let location = self.0.folder(&[self.1, &digest.to_string()]);
        let bytes = self.0.block_on(async { self.0.objects.get(&location).await?.bytes().await });
        let bytes = bytes.with_context(|| format!("cannot read data/{}/{digest}", self.1))?;
        ensure!(Digest::of_bytes(&bytes) == digest, "data/{}/{digest} is damaged", self.1);
        Ok(bytes)
    }

    /// Deletes the other blobs, but for those so new that their commit may be on its way.
    pub fn keep_only(&self, used: impl Iterator<Item = Digest>) -> Result<()> {
        let used: BTreeSet<String> = used.map(|digest| digest.to_string()).collect();
        let cutoff = chrono::Utc::now() - RETAIN_FILES;
        self.0.block_on(async {
            let mut listing = self.0.objects.list(Some(&self.0.folder(&[self.1])));
            while let Some(blob) = listing.try_next().await? {
                let is_used = blob.location.filename().is_some_and(|name| used.contains(name));
                if !is_used && blob.last_modified < cutoff {
                    self.0.objects.delete(&blob.location).await?;
                }
            }
            Ok(())
        })
    }
}
