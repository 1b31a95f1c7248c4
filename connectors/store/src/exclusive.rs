//! Creating a file that only one writer may create.

use std::time::Duration;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{Error, ObjectStoreExt, PutMode, Result};
use tokio::time::{sleep, timeout};

use crate::Storage;

/// The waits between tries double from this, and come to 25 s in all.
const FIRST_WAIT: Duration = Duration::from_millis(50);
const TRIES: u32 = 10;
/// A write to a store that is down has been tried for a minute already.
const CHECK_AFTER_FAILURE: Duration = Duration::from_secs(5);

impl Storage {
    /// Writes a file unless there is one. `false` if there is one with other bytes.
    ///
    /// S3's answer does not say who won. A request that is sent again after a 500 meets its own
    /// write, a 409 means "try again", and a broken connection may follow a write that succeeded.
    /// So after any of these, the file itself decides.
    pub(crate) async fn create(&self, location: &Path, content: Bytes) -> Result<bool> {
        let mut tries = 0;
        loop {
            let put =
                self.objects.put_opts(location, content.clone().into(), PutMode::Create.into());
            let Err(refusal) = put.await else { return Ok(true) };
            let read = async { self.objects.get(location).await?.bytes().await };
            let stored = match refusal {
                Error::AlreadyExists { .. } => read.await,
                Error::Generic { .. } if self.is_shared => {
                    match timeout(CHECK_AFTER_FAILURE, read).await {
                        Ok(stored @ (Ok(_) | Err(Error::NotFound { .. }))) => stored,
                        _ => return Err(refusal),
                    }
                }
                _ => return Err(refusal),
            };
            tries += 1;
            match stored {
                Err(Error::NotFound { .. }) if tries == TRIES => return Err(gave_up(refusal)),
                Err(Error::NotFound { .. }) => sleep(FIRST_WAIT * (1 << (tries - 1))).await,
                stored => return Ok(stored? == content),
            }
        }
    }
}

/// object_store would word a 409 as "already exists".
fn gave_up(refusal: Error) -> Error {
    match refusal {
        Error::AlreadyExists { source, .. } => Error::Generic { store: "S3", source },
        other => other,
    }
}
