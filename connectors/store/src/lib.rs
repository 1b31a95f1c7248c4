//! Delta Lake tables, the journal and content-addressed blobs: all that a farm stores.
//!
//! Callers are synchronous. Files go through `object_store`, on a runtime that this crate owns.

mod blobs;
mod compaction;
mod files;
mod journal;
mod log;
mod parts;
mod sink;
mod synced;
mod writing;

use std::path::Path as FsPath;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::SpawnedReqwestConnector;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::Runtime;

pub use blobs::Blobs;
pub use files::DataFile;
pub use journal::{Entry, Journal};
pub use log::DeltaLog;
pub use parts::Parts;
pub use sink::{Changes, Sink, Staged};
pub use synced::{check_room, write_synced};

/// A farm's `data` folder, or its place in an S3-compatible store.
#[derive(Clone)]
pub struct Storage {
    objects: Arc<dyn ObjectStore>,
    root: Path,
    runtime: Arc<Runtime>,
    /// Whether other machines can write here, so that no file lock keeps them out.
    is_shared: bool,
}

/// Whether the storage itself failed, as when it is full or down, and no file is just missing.
pub fn is_outage(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error| !matches!(error, object_store::Error::NotFound { .. }))
}

fn runtime() -> Result<Arc<Runtime>> {
    Ok(tokio::runtime::Builder::new_multi_thread().enable_all().build()?.into())
}

impl Storage {
    /// The storage in a local folder, which need not exist yet.
    pub fn local(data: &FsPath) -> Result<Storage> {
        let root = Path::from_absolute_path(std::path::absolute(data)?)
            .with_context(|| format!("cannot keep tables in {}", data.display()))?;
        let objects = Arc::new(synced::SyncedFiles::default());
        Ok(Storage { objects, root, runtime: runtime()?, is_shared: false })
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
        let runtime = runtime()?;
        let connector = SpawnedReqwestConnector::new(runtime.handle().clone());
        let objects = builder.with_http_connector(connector).build();
        let objects = Arc::new(objects.with_context(|| format!("cannot use {url}"))?);
        Ok(Storage { objects, root: Path::parse(prefix)?, runtime, is_shared: true })
    }

    /// Checks that the store refuses to create a file twice. Every commit rests on that.
    pub fn check_exclusive_writes(&self) -> Result<()> {
        if !self.is_shared {
            return Ok(());
        }
        let probe = self.folder(&[&format!(".probe-{}", uuid::Uuid::new_v4())]);
        let create = || self.objects.put_opts(&probe, "".into(), PutMode::Create.into());
        self.block_on(async {
            create().await.context("cannot write to the store under [storage]")?;
            let second = create().await;
            self.objects.delete(&probe).await?;
            ensure!(
                matches!(second, Err(object_store::Error::AlreadyExists { .. })),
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
        self.runtime.handle()
    }

    /// Runs a future to its end. Not for use inside another future.
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.runtime.block_on(future)
    }

    fn folder(&self, parts: &[&str]) -> Path {
        parts.iter().fold(self.root.clone(), |path, part| path.join(*part))
    }
}
