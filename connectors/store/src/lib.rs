//! Delta Lake tables, the journal and content-addressed blobs: all that a farm stores.
//!
//! Callers are synchronous. Files go through `object_store`, on a runtime that this crate owns.

mod blobs;
mod compaction;
mod definition;
mod entries;
mod exclusive;
mod files;
mod journal;
mod log;
mod parts;
mod sink;
mod snapshot;
mod synced;
mod writing;

use std::path::Path as FsPath;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::SpawnedReqwestConnector;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

pub use blobs::Blobs;
pub use files::DataFile;
pub use journal::{Entry, Journal};
pub use log::DeltaLog;
pub use parts::Parts;
pub use sink::{Outdated, Sink, Staged};
pub use synced::{check_room, sync_folder_of, write_synced};

/// A farm's `data` folder, or its place in an S3-compatible store.
#[derive(Clone)]
pub struct Storage {
    objects: Arc<dyn ObjectStore>,
    root: Path,
    /// Whether other machines can write here, so that no file lock keeps them out.
    is_shared: bool,
}

/// Whether the storage itself failed, as when it is full or down, and no file is just missing.
pub fn is_outage(error: &anyhow::Error) -> bool {
    let is_failure = |error| !matches!(error, &object_store::Error::NotFound { .. });
    error.is::<Unwritten>() || error.downcast_ref().is_some_and(is_failure)
}

/// A local file could not be written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unwritten(String);

/// object_store would call it a generic error, and give its cause twice.
fn unwritten(error: object_store::Error) -> anyhow::Error {
    match error {
        object_store::Error::Generic { store: "local", source } => {
            Unwritten(source.to_string()).into()
        }
        other => other.into(),
    }
}

/// Its blocking threads have no low limit, since delta-rs's wait for each other. They end soon instead.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let built = builder.enable_all().thread_keep_alive(Duration::from_secs(2)).build();
    built.expect("the system gives soilflow a few threads and file handles")
});

impl Storage {
    /// The storage in a local folder, which need not exist yet.
    pub fn local(data: &FsPath) -> Result<Storage> {
        let root = Path::from_absolute_path(std::path::absolute(data)?)
            .with_context(|| format!("cannot keep tables in {}", data.display()))?;
        let objects = Arc::new(synced::SyncedFiles::default());
        Ok(Storage { objects, root, is_shared: false })
    }

    /// The storage at `s3://BUCKET/PREFIX`. Keys and the region come from the `AWS_` variables.
    pub fn s3(url: &str, endpoint: Option<&str>) -> Result<Storage> {
        let place = url.trim_start_matches("s3://");
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let retry =
            RetryConfig { retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
        if let Some(endpoint) = endpoint {
            // Only Amazon's machines have the metadata service that would be asked for keys.
            ensure!(
                builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some(),
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for the store at {endpoint}"
            );
            builder =
                builder.with_endpoint(endpoint).with_allow_http(endpoint.starts_with("http:"));
        }
        // A query runs on a runtime of its own, which has no network and may be dropped at any time.
        let connector = SpawnedReqwestConnector::new(RUNTIME.handle().clone());
        let objects = builder.with_http_connector(connector).build();
        let objects = Arc::new(objects.with_context(|| format!("cannot use {url}"))?);
        Ok(Storage { objects, root: Path::parse(prefix)?, is_shared: true })
    }

    /// Checks that the store refuses to create a file twice. Every commit rests on that.
    pub fn check_exclusive_writes(&self) -> Result<()> {
        if !self.is_shared {
            return Ok(());
        }
        let probe = self.folder(&[&format!(".probe-{}", uuid::Uuid::new_v4())]);
        self.block_on(async {
            let cause = "cannot write to the store under [storage]";
            self.create(&probe, "first".into()).await.context(cause)?;
            let is_overwritten = self.create(&probe, "second".into()).await.context(cause)?;
            self.objects.delete(&probe).await?;
            ensure!(
                !is_overwritten,
                "the store under [storage] ignores If-None-Match, so two writers could overwrite each other"
            );
            Ok(())
        })
    }

    /// Deletes a table. Its log goes first, from the newest entry, so what is left is never ahead.
    pub fn drop_table(&self, name: &str) -> Result<()> {
        self.block_on(async {
            let listing = self.objects.list(Some(&self.folder(&["tables", name])));
            let mut files: Vec<Path> = listing.map_ok(|file| file.location).try_collect().await?;
            files.sort_by_key(|path| (path.as_ref().contains("/_delta_log/"), path.clone()));
            for path in files.iter().rev() {
                self.objects.delete(path).await?;
            }
            anyhow::Ok(())
        })
        .with_context(|| format!("cannot delete the table {name}"))
    }

    /// The store that [`DataFile::location`] refers to.
    pub fn objects(&self) -> Arc<dyn ObjectStore> {
        Arc::clone(&self.objects)
    }

    /// The runtime that storage is reached on, for servers to run on too.
    pub fn runtime(&self) -> &tokio::runtime::Handle {
        RUNTIME.handle()
    }

    /// Runs a future to its end. Not for use inside another future.
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        RUNTIME.block_on(future)
    }

    fn folder(&self, parts: &[&str]) -> Path {
        parts.iter().fold(self.root.clone(), |path, part| path.join(*part))
    }
}
