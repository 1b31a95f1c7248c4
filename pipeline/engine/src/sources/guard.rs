//! Keeping an input from ending the run.
//!
//! A panic costs only its input, but a failed allocation or a crash in a C library ends the
//! process. So workbooks and small rasters and vector files are first read by a process of their
//! own, and so is any input that a run was reading when it died. Only that process's death condemns
//! it: a `kill -9` of the run does not.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use soilflow_inbox::{Bundle, Stamp};
use soilflow_records::Digest;

use super::erased::AnyFeed;
use super::feed::Shape;
use crate::Farm;

/// SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL (which a lack of memory brings) and SIGSEGV.
const FATAL_SIGNALS: [i32; 6] = [4, 6, 7, 8, 9, 11];
const LONGEST_TRIAL: Duration = Duration::from_secs(300);
const CHEAP_TO_READ_TWICE: u64 = 32 << 20;
/// A joint trial that fails has delayed all its files in vain, so it is kept short.
const LONGEST_JOINT_TRIAL: Duration = Duration::from_secs(10);
const MOST_JOINT_FILES: usize = 32;
const MOST_JOINT_BYTES: u64 = 64 << 20;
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
pub(super) fn needs_trial(feed: &dyn AnyFeed, Bundle { main, files }: &Bundle) -> bool {
    is_workbook(feed.format().shape, main)
        || feed.may_crash(main) && size(&stamps(files)) <= CHEAP_TO_READ_TWICE
}

/// Lets a file be read, or gives the reason to reject it. `version` differs whenever its bytes may.
pub(super) fn admit(
    farm: &Farm,
    feed: &dyn AnyFeed,
    bundle: &Bundle,
    version: Digest,
) -> Result<Marker, String> {
    if needs_trial(feed, bundle) || marker_path(farm, version).exists() {
        try_apart(farm, feed, bundle)?;
    }
    Ok(mark(farm, version))
}

fn marker_path(farm: &Farm, version: Digest) -> PathBuf {
    markers(farm).join(version.to_string())
}

fn mark(farm: &Farm, version: Digest) -> Marker {
    let marker = marker_path(farm, version);
    let _ = File::create(&marker);
    Marker(marker)
}

/// One trial of several files, since a process takes longer to start than to read a small file.
///
/// It condemns none of them: unless it ends well, each has a trial of its own.
#[derive(Default)]
pub(super) struct JointTrial {
    /// Each file with its companions, as they were before the trial.
    files: BTreeMap<PathBuf, Stamps>,
    has_passed: bool,
}

type Stamps = Vec<(PathBuf, Option<Stamp>)>;

fn stamps(files: &[PathBuf]) -> Stamps {
    files.iter().map(|file| (file.clone(), Stamp::of(file))).collect()
}

fn size(stamps: &Stamps) -> u64 {
    stamps.iter().filter_map(|own| own.1).map(|stamp| stamp.size).sum()
}

impl JointTrial {
    /// Tries a file with some of those that are read `next`, unless it was in the last joint trial.
    pub fn cover<'a>(
        &mut self,
        farm: &Farm,
        feed: &dyn AnyFeed,
        bundle: &'a Bundle,
        next: impl Iterator<Item = &'a Bundle>,
    ) {
        let path = &bundle.main;
        if self.files.contains_key(path) || !needs_trial(feed, bundle) {
            return;
        }
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        let all = std::iter::once(bundle).chain(next.filter(|other| needs_trial(feed, other)));
        for own in all.take(MOST_JOINT_FILES) {
            let stamps = stamps(&own.files);
            bytes += size(&stamps);
            if bytes > MOST_JOINT_BYTES {
                break;
            }
            files.insert(own.main.clone(), stamps);
        }
        let others = Vec::from_iter(files.keys().map(PathBuf::as_path).filter(|own| *own != path));
        let has_passed = !others.is_empty()
            && run_trial(farm, feed, path, &others, Some(LONGEST_JOINT_TRIAL))
                .is_ok_and(|ended| ended.is_some_and(|status| status.success()));
        *self = JointTrial { files, has_passed };
    }

    /// As [`admit`], with no further trial of a file that passed this one and is unchanged.
    pub fn admit(
        &self,
        farm: &Farm,
        feed: &dyn AnyFeed,
        bundle: &Bundle,
        version: Digest,
    ) -> Result<Marker, String> {
        match self.files.get(&bundle.main) {
            Some(tried) if self.has_passed && *tried == stamps(&bundle.files) => {
                Ok(mark(farm, version))
            }
            _ => admit(farm, feed, bundle, version),
        }
    }
}

/// Fails only if the file is shown to be at fault.
pub(super) fn try_apart(farm: &Farm, feed: &dyn AnyFeed, bundle: &Bundle) -> Result<(), String> {
    // A large scene may rightly take longer.
    let limit = needs_trial(feed, bundle).then_some(LONGEST_TRIAL);
    let advice = "It may be damaged: save or export it again";
    match run_trial(farm, feed, &bundle.main, &[], limit) {
        Ok(Some(status)) if status.signal().is_some_and(|own| FATAL_SIGNALS.contains(&own)) => Err(
            format!("reading it crashes the reader, or takes more memory than there is. {advice}"),
        ),
        Ok(None) => Err(format!("it was still not read after 5 minutes. {advice}")),
        Ok(Some(_)) | Err(_) => Ok(()),
    }
}

/// Reads files in another process. Returns how that ended, or `None` if it was killed at the limit.
fn run_trial(
    farm: &Farm,
    feed: &dyn AnyFeed,
    path: &Path,
    others: &[&Path],
    limit: Option<Duration>,
) -> std::io::Result<Option<ExitStatus>> {
    let mut command = farm.program()?;
    command.args(["inspect", "--trial", feed.format().kind.name()]).arg(path);
    for other in others {
        command.arg("--also").arg(other);
    }
    // The trial ends when its standard input does, so it does not outlive the run.
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, since) = (command.spawn()?, Instant::now());
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        if limit.is_some_and(|limit| since.elapsed() > limit) {
            let _ = child.kill().and_then(|()| child.wait());
            return Ok(None);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
