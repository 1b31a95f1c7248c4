//! Keeping an input from ending the run.
//!
//! A panic costs only its input, but a failed allocation or a crash in a C library ends the
//! process. So workbooks and small rasters and vector files are first read by a process of their
//! own, and so is any input that a run was reading when it died. Only that process's death condemns
//! it: a `kill -9` of the run does not.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use soilflow_records::Digest;

use super::erased::AnyFeed;
use super::feed::Shape;
use crate::Farm;

/// SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL (which a lack of memory brings) and SIGSEGV.
const FATAL_SIGNALS: [i32; 6] = [4, 6, 7, 8, 9, 11];
const LONGEST_TRIAL: Duration = Duration::from_secs(300);
const CHEAP_TO_READ_TWICE: u64 = 32 << 20;
/// A marker this old is of an input that is long gone.
const MARKERS_LAST: Duration = Duration::from_secs(7 * 24 * 3600);

/// Says, for as long as it is kept, that an input is being read.
pub(super) struct Marker(PathBuf);

impl Drop for Marker {
    fn drop(&mut self) {
        // One that is left only has its input tried apart once more.
        let _ = fs::remove_file(&self.0);
    }
}

fn markers(farm: &Farm) -> PathBuf {
    farm.data().join("reading")
}

/// Makes the markers' folder, and deletes the old ones. A run goes on without them.
pub(super) fn prepare(farm: &Farm) {
    let _ = fs::create_dir_all(markers(farm));
    for entry in fs::read_dir(markers(farm)).into_iter().flatten().flatten() {
        let age = entry.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > MARKERS_LAST) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Whether a table starts as a zip or a compound file does. A few such bytes can claim any size.
pub(super) fn is_container(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0")
}

/// Whether a table or a sheet is a workbook.
pub(super) fn is_workbook(shape: Shape, path: &Path) -> bool {
    let start = || File::open(path).and_then(|file| soilflow_inbox::read_part(&file, 0, 4));
    matches!(shape, Shape::Table | Shape::Sheet)
        && path.is_file()
        && start().is_ok_and(|own| is_container(&own))
}

/// Whether a file is always tried first: a workbook, or a risky file that is cheap to read twice.
pub(super) fn needs_trial(feed: &dyn AnyFeed, path: &Path) -> bool {
    let size = || -> u64 {
        feed.companions(path).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    };
    is_workbook(feed.format().shape, path) || feed.may_crash(path) && size() <= CHEAP_TO_READ_TWICE
}

/// Lets a file be read, or gives the reason to reject it. `version` differs whenever its bytes may.
pub(super) fn admit(
    farm: &Farm,
    feed: &dyn AnyFeed,
    path: &Path,
    version: Digest,
) -> Result<Marker, String> {
    let marker = markers(farm).join(version.to_string());
    if needs_trial(feed, path) || marker.exists() {
        try_apart(farm, feed, path)?;
    }
    let _ = File::create(&marker);
    Ok(Marker(marker))
}

/// Fails only if the file is shown to be at fault.
pub(super) fn try_apart(farm: &Farm, feed: &dyn AnyFeed, path: &Path) -> Result<(), String> {
    // A large scene may rightly take longer.
    let (limit, kind) = (needs_trial(feed, path).then_some(LONGEST_TRIAL), feed.format().kind);
    let started = farm.program().and_then(|mut command| {
        command.args(["inspect", "--trial", kind.name()]).arg(path);
        // The trial ends when its standard input does, so it does not outlive the run.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    });
    let (Ok(mut child), since) = (started, Instant::now()) else { return Ok(()) };
    let advice = "It may be damaged: save or export it again";
    loop {
        match child.try_wait().map(|ended| ended.map(|status| status.signal())) {
            Ok(Some(Some(signal))) if FATAL_SIGNALS.contains(&signal) => {
                return Err(format!(
                    "reading it crashes the reader, or takes more memory than there is. {advice}"
                ));
            }
            Ok(None) if limit.is_some_and(|limit| since.elapsed() > limit) => {
                let _ = child.kill().and_then(|()| child.wait());
                return Err(format!("it was still not read after 5 minutes. {advice}"));
            }
            Ok(None) => std::thread::sleep(Duration::from_millis(5)),
            Ok(Some(_)) | Err(_) => return Ok(()),
        }
    }
}
