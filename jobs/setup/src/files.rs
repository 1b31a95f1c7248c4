//! The one way in which a farm's files are replaced.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use soilflow_engine::{Command, Farm, FarmFile};
use soilflow_inbox::read_if_present;
use soilflow_store::{sync_folder_of, write_synced};

use crate::Conflict;

/// A run with a long backlog takes a change up later than anyone would wait.
const PATIENCE: Duration = Duration::from_secs(120);

static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A file as it was when a change began.
pub struct Original {
    pub path: PathBuf,
    /// `None` if there was no such file.
    content: Option<Vec<u8>>,
}

/// What is to become of one file. With no content, it is removed.
pub struct Step {
    original: Original,
    content: Option<Vec<u8>>,
    /// Which of its permissions it keeps.
    mode_mask: u32,
}

impl Original {
    pub fn read(path: PathBuf) -> Result<Original> {
        let content =
            read_if_present(&path).with_context(|| format!("cannot read {}", name(&path)))?;
        Ok(Original { path, content })
    }

    pub fn bytes(&self) -> &[u8] {
        self.content.as_deref().unwrap_or_default()
    }

    pub fn replace(self, content: Vec<u8>) -> Step {
        Step { original: self, content: Some(content), mode_mask: !0 }
    }

    pub fn remove(self) -> Step {
        Step { original: self, content: None, mode_mask: !0 }
    }

    /// What can be known beforehand, so that a change to several files does not stop half-way.
    pub fn check_replaceable(&self) -> Result<()> {
        if let Ok(path) = self.path.canonicalize() {
            ensure!(
                !path.metadata()?.permissions().readonly(),
                "{} is read-only",
                name(&self.path)
            );
            let folder = path.parent().context("it is in no folder")?;
            tempfile::tempfile_in(folder)
                .with_context(|| format!("cannot write beside {}", name(&self.path)))?;
        }
        self.check_unchanged()
    }

    fn check_unchanged(&self) -> Result<()> {
        let now = Original::read(self.path.clone())?;
        ensure!(now.content == self.content, Conflict(name(&self.path)));
        Ok(())
    }
}

impl Step {
    /// For a file that gains a secret: only its owner and its group may then read it.
    pub fn private(self) -> Step {
        Step { mode_mask: !0o007, ..self }
    }

    fn changes_anything(&self) -> bool {
        self.content.as_deref() != Some(self.original.bytes())
    }

    fn take(&self) -> Result<()> {
        let Step { original, content, mode_mask } = self;
        match (&original.content, content) {
            _ if !self.changes_anything() => Ok(()),
            (_, None) => {
                fs::remove_file(&original.path)?;
                Ok(sync_folder_of(&original.path)?)
            }
            (None, Some(content)) if *mode_mask != !0 => {
                // Empty first, so that the secret is never in a file that others can open.
                write_synced(&original.path, io::empty(), false)?;
                let empty = Original { path: original.path.clone(), content: Some(Vec::new()) };
                swap(&empty, content, *mode_mask)
            }
            (None, Some(content)) => Ok(write_synced(&original.path, &**content, false)?),
            (Some(_), Some(content)) => swap(original, content, *mode_mask),
        }
    }
}

/// Replaces a file, or the one that it links to, by one with its owner and permissions.
fn swap(original: &Original, content: &[u8], mode_mask: u32) -> Result<()> {
    let path = original.path.canonicalize()?;
    let old = path.metadata()?;
    let folder = path.parent().context("it is in no folder")?;
    let mut staged = tempfile::Builder::new().prefix(".").suffix(".tmp").tempfile_in(folder)?;
    // Only root can give a file away, and others only to a group of their own.
    let _ = fchown(&staged, Some(old.uid()), None);
    let _ = fchown(&staged, None, Some(old.gid()));
    staged.as_file().set_permissions(Permissions::from_mode(old.mode() & mode_mask))?;
    staged.write_all(content)?;
    staged.as_file().sync_all()?;
    // Editors take no lock, so this is as late as an edit can be seen.
    original.check_unchanged()?;
    staged.persist(&path).map_err(|failed| failed.error)?;
    Ok(sync_folder_of(&path)?)
}

pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Takes the steps that `plan` gives, unless one of their files has changed since it was read, and
/// waits for the run to go by them.
pub fn change(farm: &Farm, plan: impl FnOnce() -> Result<Vec<Step>>) -> Result<()> {
    let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let steps = plan()?;
    let mut changing = steps.iter().filter(|step| step.changes_anything());
    changing.try_for_each(|step| step.original.check_replaceable())?;
    let mut changed = Vec::new();
    for step in &steps {
        let path = &step.original.path;
        step.take().map_err(|error| match error.is::<Conflict>() {
            true => error,
            false => error.context(format!("cannot write {}", name(path))),
        })?;
        let is_new = step.changes_anything() && path.parent() == Some(farm.root());
        changed.extend(FarmFile::named(&name(path)).filter(|_| is_new));
    }
    drop(turn);
    changed.dedup();
    changed.into_iter().try_for_each(|file| put_in_force(farm, file))
}

/// This also tells the run that a file which is now empty is meant to be.
fn put_in_force(farm: &Farm, file: FarmFile) -> Result<()> {
    if !farm.is_running() {
        return Ok(());
    }
    let (farm, (sender, answer)) = (farm.clone(), mpsc::channel());
    std::thread::spawn(move || {
        drop(sender.send(Command::Confirm(file).submit(&farm, &mut |_| {})))
    });
    answer
        .recv_timeout(PATIENCE)
        .ok()
        .transpose()
        .map(drop)
        .context("it was saved, but is not in force")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_between_reading_and_writing_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        for (file, exists) in [("old", true), ("new", false)] {
            let path = folder.path().join(file);
            if exists {
                fs::write(&path, "first").unwrap();
            }
            let step = Original::read(path.clone()).unwrap().replace("ours".into());
            fs::write(&path, "theirs").unwrap();
            assert!(step.take().is_err());
            assert_eq!(fs::read_to_string(&path).unwrap(), "theirs");
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
