//! Copies of local rasters, kept by content hash.
//!
//! GDAL opens these copies and never the user's files. So what was checked is what is read later,
//! nothing is written beside the originals, and GDAL meets no sidecar but those chosen here.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use soilflow_records::Digest;
use tempfile::TempDir;

use crate::error::{Result, SceneError};

const STAGING_PREFIX: &str = ".staging-";
/// A staging folder this old was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A raster and its sidecars, copied but not yet kept. Dropping it removes the copies.
pub(crate) struct Staged {
    folder: TempDir,
    digest: Digest,
}

impl Staged {
    /// Copies the contents of each part to a file of the given name.
    pub(crate) fn new(archive: &Path, parts: Vec<(String, Box<dyn Read>)>) -> Result<Staged> {
        let stage = || {
            fs::create_dir_all(archive)?;
            let archive = archive.canonicalize()?;
            remove_abandoned(&archive)?;
            let folder = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(archive)?;
            let mut digests = Vec::new();
            for (name, content) in parts {
                let file = File::create(folder.path().join(&name))?;
                let mut copy = Hashing { file, hasher: blake3::Hasher::new() };
                io::copy(&mut BufReader::with_capacity(1 << 20, content), &mut copy)?;
                digests.push((name, Digest::from(copy.hasher.finalize())));
            }
            Ok(Staged { folder, digest: Digest::of(&digests) })
        };
        stage().map_err(failed)
    }

    /// Where a part is now.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Where a part will be, below the archive.
    pub(crate) fn kept_path(&self, name: &str) -> String {
        format!("{}/{name}", self.digest)
    }

    /// Makes the copies durable, under their hash. They replace any earlier, perhaps damaged, ones.
    pub(crate) fn keep(self, archive: &Path) -> Result<()> {
        let keep = || {
            let kept = archive.join(self.digest.to_string());
            fs::create_dir_all(&kept)?;
            for part in fs::read_dir(self.folder.path())?.collect::<io::Result<Vec<_>>>()? {
                File::open(part.path())?.sync_all()?;
                fs::rename(part.path(), kept.join(part.file_name()))?;
            }
            File::open(kept)?.sync_all()?;
            File::open(archive)?.sync_all()
        };
        keep().map_err(failed)
    }
}

pub(crate) fn failed(error: io::Error) -> SceneError {
    SceneError::transient(format!("the scene cannot be copied into the archive: {error}"))
}

fn remove_abandoned(archive: &Path) -> io::Result<()> {
    for entry in fs::read_dir(archive)?.flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(STAGING_PREFIX)
            && age().is_some_and(|age| age > ABANDONED_AFTER)
        {
            // Another thread may have been first.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

struct Hashing {
    file: File,
    hasher: blake3::Hasher,
}

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
