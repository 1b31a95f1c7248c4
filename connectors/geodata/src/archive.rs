//! Copies of local files, kept by content hash.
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

/// A file and its sidecars, copied but not yet kept. Dropping it removes the copies.
pub struct Staged {
    folder: TempDir,
    digests: Vec<(String, Digest)>,
}

impl Staged {
    /// Starts an entry with no parts.
    pub fn new(archive: &Path) -> Result<Staged> {
        let stage = || {
            fs::create_dir_all(archive)?;
            let archive = archive.canonicalize()?;
            remove_abandoned(&archive)?;
            tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(archive)
        };
        Ok(Staged { folder: stage().map_err(failed)?, digests: Vec::new() })
    }

    /// Copies the contents of a part to a file of the given name.
    pub fn add(&mut self, name: &str, content: impl Read) -> Result<()> {
        let file = File::create(self.path(name)).map_err(failed)?;
        let mut copy = Hashing { file, hasher: blake3::Hasher::new() };
        io::copy(&mut BufReader::with_capacity(1 << 20, content), &mut copy).map_err(failed)?;
        self.digests.push((name.into(), copy.hasher.finalize().into()));
        Ok(())
    }

    /// The name of the folder that will keep its parts, directly under the archive.
    pub fn entry(&self) -> String {
        Digest::of(&self.digests).to_string()
    }

    /// Where a part is now.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Where a part will be, below the archive.
    pub(crate) fn kept_path(&self, name: &str) -> String {
        format!("{}/{name}", self.entry())
    }

    /// Makes the copies durable, under their hash. They replace any earlier, perhaps damaged, ones.
    pub fn keep(self, archive: &Path) -> Result<()> {
        let keep = || {
            let kept = archive.join(self.entry());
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
    SceneError::archive(format!("it cannot be copied into the archive: {error}"))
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
