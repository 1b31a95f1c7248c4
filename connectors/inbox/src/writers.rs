//! Which files some process still has open for writing.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// The real paths of the files that are open for writing.
///
/// Linux shows this for the processes that the user may inspect: each link in `/proc/PID/fd` has
/// its owner's write bit set if the file was opened so (see `proc_pid_fd(5)`). Elsewhere the set
/// is empty, and only a file's being quiet says that it is whole.
pub fn open_for_writing() -> HashSet<PathBuf> {
    let entries = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    entries("/proc".into())
        .flat_map(|process| entries(process.join("fd")))
        .filter(|link| {
            link.symlink_metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
        })
        .filter_map(|link| link.read_link().ok())
        .collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn tells_a_writer_from_a_reader() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().canonicalize().unwrap();
        assert!(super::open_for_writing().contains(&path));
        let _kept = file.into_temp_path();
        let _reader = std::fs::File::open(&path).unwrap();
        assert!(!super::open_for_writing().contains(&path));
    }
}
