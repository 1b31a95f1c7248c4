//! Files from a browser, which wait in `data/uploads` until a person has seen how they are read.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use uuid::Uuid;

use crate::Editor;

/// As for any file in the inbox.
const LARGEST_FILE: u64 = 1 << 30;
/// An upload must not fill the disk under the tables.
const LEAST_FREE_BYTES: u64 = 256 << 20;
const LONGEST_FILE_NAME: usize = 200;
const ABANDONED_AFTER: Duration = Duration::from_hours(6);

impl Editor {
    /// Adds a file to an upload, or starts one, and gives the upload's id.
    pub fn receive<B: AsRef<[u8]>>(
        &self,
        upload: Option<&str>,
        name: &str,
        chunks: impl Iterator<Item = Result<B>>,
    ) -> Result<String> {
        let is_odd = |letter: char| letter.is_control() || "/\\".contains(letter);
        ensure!(
            (1..=LONGEST_FILE_NAME).contains(&name.len())
                && !name.contains(is_odd)
                && soilflow_inbox::is_input(name.as_ref()),
            "{name:?} is the name of a folder, or of a hidden or unfinished file. Rename the file"
        );
        self.remove_abandoned();
        let upload = upload.map_or_else(|| Uuid::new_v4().to_string(), String::from);
        let folder = self.upload_folder(&upload)?;
        fs::create_dir_all(&folder).context("cannot write to data/uploads")?;
        let mut file = tempfile::Builder::new().prefix(".").tempfile_in(&folder)?;
        let mut size = 0;
        for chunk in chunks {
            let chunk = chunk.context("the upload broke off")?;
            size += chunk.as_ref().len() as u64;
            ensure!(size <= LARGEST_FILE, "a file may have 1 GiB at most");
            let has_room = soilflow_inbox::free_bytes(&folder)? > LEAST_FREE_BYTES;
            ensure!(has_room, "the farm's disk is nearly full");
            file.write_all(chunk.as_ref())?;
        }
        let kept = file.persist_noclobber(folder.join(name)).ok();
        kept.map(|_| upload).with_context(|| format!("two of the files are named {name:?}"))
    }

    fn uploads(&self) -> PathBuf {
        self.farm.data().join("uploads")
    }

    pub(crate) fn upload_folder(&self, upload: &str) -> Result<PathBuf> {
        let id = Uuid::parse_str(upload).ok().context("choose a file first")?;
        Ok(self.uploads().join(id.to_string()))
    }

    /// An upload's whole files, in order.
    pub(crate) fn uploaded(&self, upload: &str) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(self.upload_folder(upload)?).into_iter().flatten().flatten();
        let whole = entries.filter(|entry| soilflow_inbox::is_input(&entry.file_name()));
        let mut files: Vec<_> = whole.map(|entry| entry.path()).collect();
        ensure!(!files.is_empty(), "this upload is gone. Choose the file again");
        files.sort();
        Ok(files)
    }

    /// What cannot be removed now goes once it is abandoned.
    pub(crate) fn discard(&self, upload: &str) {
        let _ = self.upload_folder(upload).map(fs::remove_dir_all);
    }

    fn remove_abandoned(&self) {
        for entry in fs::read_dir(self.uploads()).into_iter().flatten().flatten() {
            let age = entry.metadata().ok().and_then(|own| own.modified().ok()?.elapsed().ok());
            if age.is_some_and(|age| age > ABANDONED_AFTER) {
                self.discard(&entry.file_name().to_string_lossy());
            }
        }
    }
}
