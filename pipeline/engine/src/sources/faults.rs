//! What keeps the inbox from being read: obstacles in its folders, and files in no kind's folder.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use soilflow_inbox::{Folder, Obstacle, Stamp, is_input};
use soilflow_records::{Fault, Kind};

use super::context::{Reporter, SourceContext};
use super::erased::AnyFeed;
use super::feed::{InputFormat, Shape};
use super::growing::whole_lines;
use super::read_settings::ReadSettings;
use super::remap::Trial;

const LOOK_FOR_STRAYS: Duration = Duration::from_secs(1);
/// More would bury the farm's other problems.
const MOST_NAMED: usize = 20;
/// How much of a stray file is read to tell its kind.
const SAMPLE_BYTES: u64 = 1 << 14;

/// The faults of one kind's folder.
pub(super) struct FolderFaults(Reporter);

impl FolderFaults {
    pub fn new(kind: Kind) -> FolderFaults {
        FolderFaults(Reporter::new(format!("inbox/{kind}")))
    }

    /// States the folder's obstacles, with the faults of its files.
    pub fn state(
        &mut self,
        context: &SourceContext,
        folder: &Folder,
        of_files: impl Iterator<Item = Fault>,
    ) -> Result<()> {
        let mut faults = Vec::new();
        for (path, obstacle) in folder.obstacles() {
            let fault = Fault::new(context.farm.name_of(path), describe(obstacle));
            if self.0.stated.is_none() && matches!(obstacle, Obstacle::Unlisted(_)) {
                context.fail_if_once(&fault)?;
            }
            faults.push(fault);
        }
        faults.extend(of_files);
        let faults = first_few(&self.0.scope, faults);
        self.0.state(context, faults)
    }
}

fn describe(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Unlisted(cause) => {
            format!("it cannot be listed, so nothing in it is read: {cause}")
        }
        Obstacle::DanglingLink(target) => format!(
            "it is a link to {}, where there is nothing. Mount or restore that, or delete the link",
            target.display()
        ),
        Obstacle::NotAFile => "it is a pipe or a device, and only files are read. Delete it".into(),
        Obstacle::NotAFolder => "it is a file, and must be a folder. Move it away".into(),
    }
}

fn first_few(folder: &str, mut faults: Vec<Fault>) -> Vec<Fault> {
    if faults.len() > MOST_NAMED {
        faults.truncate(MOST_NAMED);
        faults.push(Fault::new(folder, "more of its files are at fault than are named here"));
    }
    faults
}

/// Watches for files that no source will read.
pub(super) fn watch_strays(context: &SourceContext) -> Result<()> {
    let (inbox, mut reporter) = (context.farm.root().join("inbox"), Reporter::new("inbox"));
    let mut folders: BTreeMap<PathBuf, Folder> = BTreeMap::new();
    loop {
        let entries = std::fs::read_dir(&inbox).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        names.sort();
        // Some file systems take `Probes` for `probes`.
        let is_read = |name: &str| {
            context.feeds.kinds().filter(|kind| name.eq_ignore_ascii_case(kind.name())).any(
                |kind| {
                    let is_listed = names.iter().any(|own| own == kind.name());
                    name == kind.name() || !is_listed && context.farm.inbox(kind).exists()
                },
            )
        };
        let (mut faults, mut earlier) = (Vec::new(), std::mem::take(&mut folders));
        for name in names.iter().filter(|name| is_input(name) && !is_read(&name.to_string_lossy()))
        {
            let path = inbox.join(name);
            let (problem, file) = if path.is_dir() {
                let known = earlier.remove(&path);
                let mut folder = known.unwrap_or_else(|| Folder::new(path.clone(), false));
                folder.poll();
                let first = folder.files().next().cloned();
                folders.insert(path.clone(), folder);
                let Some(first) = first else { continue };
                ("this is no kind's folder, so its files are not read. Move them", first)
            } else {
                ("it is in no kind's folder, so it is not read. Move it", path.clone())
            };
            let place = match kind_of(context, &name.to_string_lossy(), &file) {
                Some(kind) if name.eq_ignore_ascii_case(kind.name()) => {
                    format!("inbox/{kind}")
                }
                Some(kind) => format!("inbox/{kind}, if that is the right kind"),
                None => {
                    let all =
                        Vec::from_iter(context.feeds.kinds().map(|kind| format!("inbox/{kind}")));
                    format!("the right one of {}", all.join(", "))
                }
            };
            faults.push(Fault::new(context.farm.name_of(&path), format!("{problem} to {place}")));
            if faults.len() > MOST_NAMED {
                break;
            }
        }
        if inbox.symlink_metadata().is_ok() && !inbox.is_dir() {
            let obstacle = inbox.read_link().map_or(Obstacle::NotAFolder, Obstacle::DanglingLink);
            faults.push(Fault::new("inbox", describe(&obstacle)));
        }
        reporter.state(context, first_few("inbox", faults))?;
        if context.is_once() {
            return Ok(());
        }
        context.pause(LOOK_FOR_STRAYS)?;
    }
}

/// The kind that a stray file seems to be of. `name` is its own, or its folder's.
fn kind_of(context: &SourceContext, name: &str, file: &Path) -> Option<Kind> {
    // What loggers and labs are called is also in the names of other files, so bundles come first.
    let mut formats: Vec<InputFormat> = context.feeds.firsts().map(|feed| feed.format()).collect();
    formats.sort_by_key(|format| Reverse(format.shape.min(Shape::Recording)));
    let by_words = |text: &str| {
        let text = text.to_lowercase();
        let mut words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric()).collect();
        let joined = words.concat();
        words.push(&joined);
        let is_named = |own: &&InputFormat| own.words.split(' ').any(|word| words.contains(&word));
        formats.iter().find(is_named).map(|format| format.kind)
    };
    let open = Stamp::of(file).and_then(|_| File::open(file).ok());
    let start = open.and_then(|file| soilflow_inbox::read_part(&file, 0, SAMPLE_BYTES).ok());
    let start = start.filter(|bytes| soilflow_formats::is_line_based(bytes)).unwrap_or_default();
    let (lines, own_name) = (whole_lines(&start), file.file_name()?.to_string_lossy());
    let reads_it = |feed: &&Arc<dyn AnyFeed>| {
        let format = feed.format();
        let settings = ReadSettings::of(&context.config().settings, format, &own_name);
        let own = settings.context(&format, &own_name, context.options.now());
        matches!(format.shape, Shape::Table | Shape::Sheet)
            && Trial::of(&***feed, &[lines], &own, &mut |_| {}).has_records()
    };
    let header = lines.split(|byte| *byte == b'\n').next().unwrap_or_default();
    (name.parse().ok())
        .or_else(|| context.feeds.all.iter().find(reads_it).map(|feed| feed.format().kind))
        .or_else(|| by_words(name))
        .or_else(|| by_words(&own_name))
        .or_else(|| by_words(&String::from_utf8_lossy(header)))
}
