//! A local object store whose writes survive a power cut.
//!
//! `LocalFileSystem` never syncs, and half a commit file makes a Delta table unreadable.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path as FsPath;

use anyhow::Context;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    UploadPart,
};

/// Writes a file so that it is either whole and on disk, or absent.
///
/// Without `replace`, an existing file is an `AlreadyExists` error.
pub fn write_synced(path: &FsPath, mut content: impl Read, replace: bool) -> io::Result<()> {
    let folder = path.parent().unwrap_or(FsPath::new("."));
    create_folder(folder)?;
    let staged = folder.join(format!(".{}.tmp", uuid::Uuid::new_v4()));
    let written = (|| {
        let mut file = File::create_new(&staged)?;
        io::copy(&mut content, &mut file)?;
        file.sync_data()?;
        if replace { fs::rename(&staged, path) } else { fs::hard_link(&staged, path) }
    })();
    // Already gone after a rename; otherwise the error that matters is the one above.
    let _ = fs::remove_file(&staged);
    written?;
    sync_folder_of(path)
}

/// Makes the creation, renaming or removal of a file or folder outlast a power cut.
pub fn sync_folder_of(path: &FsPath) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// Checks that a folder takes another mebibyte. GDAL's errors do not say that a disk is full.
pub fn check_room(folder: &FsPath) -> anyhow::Result<()> {
    let probe = folder.join(format!(".{}.tmp", uuid::Uuid::new_v4()));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&probe, vec![1; 1 << 20]));
    let _ = fs::remove_file(&probe);
    written.with_context(|| format!("cannot write to {}", folder.display()))
}

fn create_folder(folder: &FsPath) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    fs::create_dir_all(folder)?;
    sync_folder_of(folder)
}

#[derive(Debug, Default)]
pub(crate) struct SyncedFiles(LocalFileSystem);

impl std::fmt::Display for SyncedFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("local files")
    }
}

async fn put(path: std::path::PathBuf, content: PutPayload, replace: bool) -> Result<PutResult> {
    let name = path.display().to_string();
    match tokio::task::spawn_blocking(move || write_synced(&path, &*Bytes::from(content), replace))
        .await?
    {
        Ok(()) => Ok(PutResult { e_tag: None, version: None }),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Err(Error::AlreadyExists { path: name, source: error.into() })
        }
        Err(error) => {
            let source = format!("cannot write {name}: {error}").into();
            Err(Error::Generic { store: "local", source })
        }
    }
}

/// Gathers the parts of a large checkpoint, to write them as any other file.
#[derive(Debug)]
struct Upload {
    path: std::path::PathBuf,
    parts: Vec<Bytes>,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.parts.extend(data);
        Box::pin(std::future::ready(Ok(())))
    }

    async fn complete(&mut self) -> Result<PutResult> {
        put(self.path.clone(), self.parts.drain(..).collect(), true).await
    }

    async fn abort(&mut self) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl ObjectStore for SyncedFiles {
    async fn put_opts(
        &self,
        at: &Path,
        data: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let replace = match options.mode {
            PutMode::Overwrite => true,
            PutMode::Create => false,
            PutMode::Update(_) => return self.0.put_opts(at, data, options).await,
        };
        put(self.0.path_to_filesystem(at)?, data, replace).await
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload { path: self.0.path_to_filesystem(at)?, parts: Vec::new() }))
    }

    async fn get_opts(&self, at: &Path, options: GetOptions) -> Result<GetResult> {
        self.0.get_opts(at, options).await
    }

    async fn get_ranges(&self, at: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.get_ranges(at, ranges).await
    }

    fn delete_stream(
        &self,
        at: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(at)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}
