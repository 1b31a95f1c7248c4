//! Copying a farm, whether or not it is running.

use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::Farm;

/// What is in `data/` but is not copied file by file: the store, and what belongs to one run.
const NOT_COPIED: [&str; 10] = [
    "tables",
    "blobs",
    "photos",
    "storage.json",
    "lock",
    "status.json",
    "requests",
    "reading",
    "sessions",
    "uploads",
];

/// Makes `destination` a farm that holds all that this one has committed, and its unread input.
///
/// Returns why any part of the inbox was left out: what a run cannot read must not stop a backup.
pub fn backup(farm: &Farm, destination: &Path) -> Result<Vec<String>> {
    let shown = destination.display();
    let is_free = fs::read_dir(destination).map_or(!destination.exists(), |it| it.count() == 0);
    ensure!(is_free, "{shown} exists already; name a new or empty folder");
    let destination = std::path::absolute(destination)?;
    let parent = destination.parent().context("name a folder to back up into")?;
    let existing = parent.ancestors().find_map(|folder| folder.canonicalize().ok());
    ensure!(
        !existing.is_some_and(|folder| folder.starts_with(farm.root())),
        "{shown} is inside the farm; name a folder outside it"
    );

    // Until it is whole it lies in a hidden folder, so that half a backup is never taken for one.
    fs::create_dir_all(&destination).with_context(|| format!("cannot make {shown}"))?;
    let staged = tempfile::Builder::new().prefix(".unfinished-").tempdir_in(&destination)?;
    // A file that the snapshot needs is there before it, if it is tidied away meanwhile, or after.
    copy_files(farm, staged.path())?;
    farm.storage()?.copy_snapshot(&staged.path().join("data"))?;
    let left_out = copy_files(farm, staged.path())?;

    for entry in WalkDir::new(staged.path()) {
        File::open(entry?.path())?.sync_all()?;
    }
    for entry in fs::read_dir(staged.path())?.collect::<Result<Vec<_>, _>>()? {
        fs::rename(entry.path(), destination.join(entry.file_name()))?;
    }
    staged.close()?;
    File::open(&destination)?.sync_all()?;
    Ok(left_out)
}

/// Copies the files that `into` lacks or has in another version.
fn copy_files(farm: &Farm, into: &Path) -> Result<Vec<String>> {
    let (passed_over, inbox) =
        (NOT_COPIED.map(|it| farm.data().join(it)), farm.root().join("inbox"));
    let entries = WalkDir::new(farm.root()).follow_links(true).into_iter();
    let mut left_out = Vec::new();
    for entry in entries.filter_entry(|entry| !passed_over.iter().any(|path| path == entry.path()))
    {
        let (path, opened) = match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                fs::create_dir_all(into.join(entry.path().strip_prefix(farm.root())?))?;
                continue;
            }
            Ok(entry) if !entry.file_type().is_file() => continue,
            Ok(entry) => (entry.path().to_path_buf(), File::open(entry.path())),
            Err(error) => (error.path().unwrap_or(farm.root()).to_path_buf(), Err(error.into())),
        };
        let failed = || format!("cannot copy {}", farm.name_of(&path));
        match opened {
            Ok(file) => {
                copy_file(file, &into.join(path.strip_prefix(farm.root())?)).with_context(failed)?
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) if path.starts_with(&inbox) => {
                left_out.push(format!("{}: {error}", failed()))
            }
            Err(error) => return Err(error).with_context(failed),
        }
    }
    Ok(left_out)
}

/// The copy keeps the time of the last change, which decides between files that disagree.
fn copy_file(mut file: File, to: &Path) -> std::io::Result<()> {
    let original = file.metadata()?;
    let version = |of: &Metadata| (of.len(), of.modified().ok());
    match to.metadata() {
        Ok(copied) if version(&copied) == version(&original) => return Ok(()),
        // It may be read-only, as its original is.
        Ok(_) => fs::remove_file(to)?,
        Err(_) => {}
    }
    let mut copy = File::options().write(true).create_new(true).mode(original.mode()).open(to)?;
    std::io::copy(&mut file, &mut copy)?;
    copy.set_modified(original.modified()?)
}
