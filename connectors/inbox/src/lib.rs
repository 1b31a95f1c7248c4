//! The watched inbox folder: which files are there, which changed, and which are still being written.

mod folder;
mod prefix;
mod writers;

use std::path::{Path, PathBuf};

pub use folder::{Folder, Found, Obstacle, Stamp, is_input};
pub use prefix::{Prefix, read_part};
pub use writers::open_for_writing;

/// The files of one piece of input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bundle {
    /// The file or folder that stands for it.
    pub main: PathBuf,
    /// All its files, with `main` among them unless that is a folder.
    pub files: Vec<PathBuf>,
}

impl Bundle {
    /// A file that stands alone.
    pub fn single(main: PathBuf) -> Bundle {
        Bundle { files: vec![main.clone()], main }
    }
}

/// A file's bytes, or `None` if there is no such file.
pub fn read_if_present(path: &Path) -> std::io::Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// How many more bytes this user may write to the disk that a folder is on.
pub fn free_bytes(folder: &Path) -> std::io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}
