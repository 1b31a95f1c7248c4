//! Keeps a current list of the files below a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use walkdir::WalkDir;

/// Network drives and links send no events, so the folder is also walked, this small a share of the time.
const WALK_EVERY_NTH: u32 = 50;
const WALK_AT_MOST_EVERY: Duration = Duration::from_secs(2);
/// What browsers, editors and copying tools call a file until it is whole.
const UNFINISHED: [&str; 7] =
    [".part", ".partial", ".tmp", ".crdownload", ".filepart", ".swp", "~"];

soilflow_records::record! {
    /// Differs whenever a file's content may.
    #[derive(Copy)]
    pub struct Stamp {
        /// In bytes.
        pub size: u64,
        modified: (i64, i64),
        changed: (i64, i64),
    }
}

impl Stamp {
    /// The stamp of a file, if it is there.
    pub fn of(path: &Path) -> Option<Stamp> {
        path.metadata().ok().filter(Metadata::is_file).as_ref().map(Stamp::from)
    }

    /// When the file was last written to.
    pub fn modified(&self) -> SystemTime {
        let (seconds, nanos) = self.modified;
        SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32)
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Stamp {
        Stamp {
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// Whether a file or folder of this name is read. Hidden and unfinished ones are not.
pub fn is_input(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    let is_litter = name.starts_with(['.', '~'])
        || ["thumbs.db", "desktop.ini", "__macosx"].contains(&name.as_str());
    !is_litter && !UNFINISHED.iter().any(|ending| name.ends_with(ending))
}

/// The files below one folder.
pub struct Folder {
    root: PathBuf,
    /// Each with when it was first seen with that stamp.
    files: BTreeMap<PathBuf, (Stamp, Instant)>,
    obstacles: BTreeMap<PathBuf, Obstacle>,
    events: Receiver<PathBuf>,
    next_walk: Instant,
    last_walk_took: Duration,
    _watcher: Option<RecommendedWatcher>,
}

/// What [`Folder::poll`] found.
#[derive(Default)]
pub struct Found {
    /// Files that are new or changed.
    pub changed: BTreeSet<PathBuf>,
    /// Files that are no longer there.
    pub gone: Vec<PathBuf>,
}

/// Why something in a folder cannot be read as input.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// A folder cannot be listed, or a file cannot be looked at, for this reason.
    Unlisted(String),
    /// A link leads to this path, where there is nothing.
    DanglingLink(PathBuf),
    /// It is a pipe, a socket or a device.
    NotAFile,
    /// A file stands where the folder itself should be.
    NotAFolder,
}

impl Obstacle {
    /// `None` for what has only been deleted meanwhile.
    fn of(error: &walkdir::Error, path: &Path) -> Option<Obstacle> {
        match error.io_error() {
            Some(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
                path.read_link().ok().map(Obstacle::DanglingLink)
            }
            Some(cause) => Some(Obstacle::Unlisted(cause.to_string())),
            None => Some(Obstacle::Unlisted("it links to a folder that holds it".into())),
        }
    }
}

impl Folder {
    /// Starts on a folder, given by its absolute path. Without `watch`, changes are found by walking alone.
    pub fn new(root: PathBuf, watch: bool) -> Folder {
        let (sender, events) = channel();
        let forward = move |event: notify::Result<notify::Event>| {
            let paths = event
                .into_iter()
                .filter(|event| !event.kind.is_access())
                .flat_map(|event| event.paths);
            // The receiver is gone only when the folder is.
            paths.for_each(|path| drop(sender.send(path)));
        };
        let start = || {
            let mut watcher = notify::recommended_watcher(forward).ok()?;
            watcher.watch(&root, RecursiveMode::Recursive).ok().map(|()| watcher)
        };
        let _watcher = if watch { start() } else { None };
        Folder {
            root,
            files: BTreeMap::new(),
            obstacles: BTreeMap::new(),
            events,
            next_walk: Instant::now(),
            last_walk_took: Duration::ZERO,
            _watcher,
        }
    }

    /// Brings the list up to date. The first call finds every file.
    pub fn poll(&mut self) -> Found {
        let mut found = Found::default();
        let touched: BTreeSet<PathBuf> = self.events.try_iter().collect();
        let started = Instant::now();
        if started >= self.next_walk {
            self.walk(&self.root.clone(), &mut found);
            self.next_walk = Instant::now() + self.pause_after_walk(started.elapsed());
        } else {
            for path in touched {
                if path.strip_prefix(&self.root).is_ok_and(|below| below.iter().all(is_input)) {
                    self.walk(&path, &mut found);
                }
            }
        }
        found
    }

    /// Goes by the quicker of the last two walks, since one stall does not make a folder slow.
    fn pause_after_walk(&mut self, took: Duration) -> Duration {
        let before = std::mem::replace(&mut self.last_walk_took, took);
        WALK_AT_MOST_EVERY.max(took.min(before) * WALK_EVERY_NTH)
    }

    fn walk(&mut self, from: &Path, found: &mut Found) {
        let below =
            self.files.range(from.to_path_buf()..).take_while(|(path, _)| path.starts_with(from));
        let mut gone: BTreeSet<PathBuf> = below.map(|(path, _)| path.clone()).collect();
        self.obstacles.retain(|path, _| !path.starts_with(from));
        let entries = WalkDir::new(from).follow_links(true).into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || is_input(entry.file_name()))
        {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((metadata, _)) if metadata.is_dir() => {}
                Ok((_, path)) if path == self.root => {
                    self.obstacles.insert(path, Obstacle::NotAFolder);
                }
                Ok((metadata, path)) if metadata.is_file() => {
                    gone.remove(&path);
                    let stamp = Stamp::from(&metadata);
                    if self.stamp(&path) != Some(stamp) {
                        self.files.insert(path.clone(), (stamp, Instant::now()));
                        found.changed.insert(path);
                    }
                }
                Ok((_, path)) => drop(self.obstacles.insert(path, Obstacle::NotAFile)),
                Err(error) => {
                    // A hidden link that dangles, as an editor's lock does, comes as an error.
                    let path = error.path().unwrap_or(from);
                    if path.file_name().is_some_and(is_input) {
                        let obstacle = Obstacle::of(&error, path);
                        self.obstacles.extend(obstacle.map(|own| (path.to_path_buf(), own)));
                    }
                }
            }
        }
        for path in gone {
            if !self.is_out_of_sight(&path) {
                self.files.remove(&path);
                found.gone.push(path);
            }
        }
    }

    /// What cannot be read, as of the last poll.
    pub fn obstacles(&self) -> &BTreeMap<PathBuf, Obstacle> {
        &self.obstacles
    }

    /// Whether a file may still be there, behind an obstacle.
    pub fn is_out_of_sight(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.obstacles.contains_key(above))
    }

    /// Every file, as of the last poll.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    /// A file's stamp, as of the last poll.
    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.files.get(path).map(|(stamp, _)| *stamp)
    }

    /// For how long nothing has been written to a file, also if its clock runs ahead of ours.
    pub fn quiet_for(&self, path: &Path) -> Duration {
        match self.files.get(path) {
            Some((stamp, seen)) if Stamp::of(path) == Some(*stamp) => {
                stamp.modified().elapsed().unwrap_or_default().max(seen.elapsed())
            }
            _ => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_new_and_changed_files_and_passes_over_unfinished_ones() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("may/.sync")).unwrap();
        for name in ["a.csv", "may/b.csv", "c.csv.part", "~$d.xlsx", "may/.sync/e.csv"] {
            std::fs::write(root.path().join(name), "x").unwrap();
        }
        let mut folder = Folder::new(root.path().to_path_buf(), false);
        assert_eq!(
            Vec::from_iter(folder.poll().changed),
            ["a.csv", "may/b.csv"].map(|n| root.path().join(n))
        );

        std::fs::write(root.path().join("a.csv"), "xy").unwrap();
        std::fs::remove_file(root.path().join("may/b.csv")).unwrap();
        folder.next_walk = Instant::now();
        assert_eq!(Vec::from_iter(folder.poll().changed), [root.path().join("a.csv")]);
        assert_eq!(folder.files().count(), 1);
    }

    #[test]
    fn only_a_folder_that_is_slow_twice_running_is_walked_rarely() {
        let mut folder = Folder::new(PathBuf::new(), false);
        let pauses_s = [6, 0, 6, 7, 8, 0]
            .map(|took_s| folder.pause_after_walk(Duration::from_secs(took_s)).as_secs());
        assert_eq!(pauses_s, [2, 2, 2, 300, 350, 2]);
    }
}
