//! Runs on the failing disk of `disk.c`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rand::Rng;

use super::{ONCE, Process, soilflow, walk};
use crate::support::Farm;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("failing-disk.so");
    let staged = library.with_extension(std::process::id().to_string());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../integration-tests/faults/rig/disk.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wall", source, "-ldl", "-o"]).arg(&staged);
    Process::start(compiler).succeeds();
    fs::rename(staged, &library).unwrap();
    library
});

fn start(farm: &Farm, folder: &str, fault: Option<(&str, usize)>) -> Process {
    let mut command = soilflow(farm, &ONCE);
    command.env("LD_PRELOAD", &*LIBRARY).env("FAULT_LOG", farm.outside("calls"));
    command.env("FAULT_UNDER", farm.root().canonicalize().unwrap().join(folder));
    command.envs(fault.map(|(name, step)| (name, step.to_string())));
    Process::start(command)
}

fn log(farm: &Farm) -> String {
    fs::read_to_string(farm.outside("calls")).unwrap()
}

/// Runs with no fault, and counts the calls that change files.
pub fn steps(farm: &Farm) -> usize {
    start(farm, "data", None).succeeds();
    steps_taken(farm)
}

/// Of the farm's last run on this disk.
pub fn steps_taken(farm: &Farm) -> usize {
    log(farm).lines().filter(|line| *line == "call").count()
}

/// Whether the run got as far as that step, and was killed there.
pub fn kill_at(farm: &Farm, step: usize) -> bool {
    let mut process = start(farm, "data", Some(("FAULT_KILL_AT", step)));
    let status = process.ends();
    assert!(status.success() || status.signal() == Some(9), "{}", process.printed());
    !status.success()
}

/// Starts a run in which one of the farm's folders has no space from that step on.
pub fn fill_at(farm: &Farm, folder: &str, step: usize) -> Process {
    start(farm, folder, Some(("FAULT_FULL_FROM", step)))
}

/// As [`kill_at`]. Then content that was not synced is cut short, and a share of such names is lost.
pub fn cut_power_at(farm: &Farm, step: usize, names_lost: f64, random: &mut impl Rng) -> bool {
    let name = |path: &Path| format!("name {}", path.display());
    let content = |path: &Path| {
        let file = path.metadata().unwrap();
        format!("content {} {} {}.{}", file.ino(), file.size(), file.mtime(), file.mtime_nsec())
    };
    let root = farm.root().canonicalize().unwrap();
    let mut durable: BTreeSet<_> =
        walk(&root).iter().flat_map(|path| [name(path), content(path)]).collect();
    let was_killed = kill_at(farm, step);
    durable.extend(log(farm).lines().map(String::from));
    for path in
        walk(&root).iter().filter(|path| path.starts_with(root.join("data")) && path.exists())
    {
        if !durable.contains(&name(path)) && random.random_bool(names_lost) {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
        } else if path.is_file() && !durable.contains(&content(path)) {
            let kept = random.random_range(0..=path.metadata().unwrap().len() / 2);
            File::options().write(true).open(path).unwrap().set_len(kept).unwrap();
        }
    }
    was_killed
}
