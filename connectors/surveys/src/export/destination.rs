//! Where an export goes. It is made beside its place, and moved there when whole.

use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::error::{Error, Result};

/// A folder for unfinished files, beside the place that they are for.
pub(super) struct Draft(TempDir);

pub(super) fn failed(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error(format!("{} cannot be written: {cause}", path.display()))
}

/// A name with more after its ending.
pub(super) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Removes a file of an earlier export, if there is one.
pub(super) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(path, error)),
        _ => Ok(()),
    }
}

impl Draft {
    pub fn beside(out: &Path) -> Result<Draft> {
        let folder = Path::new(".").join(out.parent().unwrap_or(Path::new("")));
        let made =
            fs::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(folder.canonicalize()?));
        made.map(Draft).map_err(|error| failed(out, error))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Syncs a file or folder, and gives it its name.
    pub fn publish(&self, name: &str, out: &Path) -> Result<PathBuf> {
        let publish = || -> io::Result<()> {
            File::open(self.path(name))?.sync_all()?;
            fs::rename(self.path(name), out)?;
            File::open(self.path(".."))?.sync_all()
        };
        publish().map(|()| out.to_owned()).map_err(|error| failed(out, error))
    }
}

/// A zip of some files, each with its name.
pub fn zipped(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, SimpleFileOptions::default())?;
        zip.write_all(&bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// Writes one file, in place of any earlier one.
pub(super) fn write_file(out: &Path, bytes: &[u8]) -> Result<Vec<PathBuf>> {
    let draft = Draft::beside(out)?;
    fs::write(draft.path("file"), bytes).map_err(|error| failed(out, error))?;
    Ok(vec![draft.publish("file", out)?])
}
