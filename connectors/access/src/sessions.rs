//! The sessions that are open, each as a file, so that they outlast a restart.
//!
//! Only what is listed lets anyone in. So a lost file signs somebody out and never back in, and
//! signing out works on a full disk.

use std::collections::HashMap;
use std::fs::{self, DirEntry, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use blake3::Hash;
use serde::{Deserialize, Serialize};
use soilflow_records::{Time, locked};

/// How long a person stays signed in.
pub const SESSION_LIFE: Duration = Duration::from_secs(30 * 86_400);
/// A user's next session ends their oldest.
const MOST_OF_A_USER: usize = 200;

#[derive(Serialize, Deserialize)]
struct Session {
    name: Option<String>,
    ends_at: Time,
}

pub(crate) struct Sessions {
    folder: PathBuf,
    open: Mutex<HashMap<Hash, Session>>,
}

impl Sessions {
    pub fn load(folder: PathBuf) -> Sessions {
        let read = |file: DirEntry| {
            let id = file.file_name().to_str()?.parse().ok()?;
            Some((id, serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?))
        };
        let files = fs::read_dir(&folder).into_iter().flatten().flatten();
        Sessions { open: Mutex::new(files.filter_map(read).collect()), folder }
    }

    fn file(&self, id: &Hash) -> PathBuf {
        self.folder.join(id.to_string())
    }

    pub fn has(&self, id: &Hash, now: Time) -> bool {
        locked(&self.open).get(id).is_some_and(|session| session.ends_at > now)
    }

    /// One that cannot be stored lasts until a restart: people must get in to see that a disk is full.
    pub fn add(&self, id: Hash, name: Option<String>, now: Time) {
        let mut own = Vec::from_iter(
            locked(&self.open).values().filter(|it| it.name == name).map(|it| it.ends_at),
        );
        own.sort();
        let too_old = own.iter().rev().nth(MOST_OF_A_USER - 1).copied();
        self.end_all(|it| it.ends_at <= now || it.name == name && Some(it.ends_at) <= too_old);

        let session = Session { name, ends_at: now + SESSION_LIFE };
        let store = || {
            fs::create_dir_all(&self.folder)?;
            fs::write(self.file(&id), serde_json::to_vec(&session)?)
        };
        if let Err(error) = store() {
            tracing::warn!("cannot store a session in {}: {error}", self.folder.display());
        }
        locked(&self.open).insert(id, session);
    }

    pub fn end(&self, id: &Hash) -> Result<()> {
        locked(&self.open).remove(id);
        let file = self.file(id);
        match fs::remove_file(&file).and_then(|()| File::open(&self.folder)?.sync_all()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| {
                format!("a restart would open the session again: cannot remove {}", file.display())
            }),
        }
    }

    /// Keeps only the sessions of some users.
    pub fn retain(&self, is_kept: impl Fn(Option<&str>) -> bool) {
        self.end_all(|session| !is_kept(session.name.as_deref()));
    }

    fn end_all(&self, is_over: impl Fn(&Session) -> bool) {
        let over = Vec::from_iter(
            locked(&self.open).iter().filter(|(_, session)| is_over(session)).map(|(id, _)| *id),
        );
        for error in over.iter().filter_map(|id| self.end(id).err()) {
            tracing::warn!("{error:#}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_lasts_its_life_and_one_users_many_end_no_other_users() {
        let folder = tempfile::tempdir().unwrap();
        let (sessions, start) = (Sessions::load(folder.path().into()), Time::now());
        let id = |number: usize| blake3::hash(&number.to_le_bytes());
        for number in 0..=MOST_OF_A_USER + 1 {
            let name = (number > 0).then(|| "ana".to_owned());
            sessions.add(id(number), name, start + Duration::from_secs(number as u64));
        }
        let sessions = Sessions::load(folder.path().into());
        assert_eq!([0, 1, 2].map(|number| sessions.has(&id(number), start)), [true, false, true]);
        assert_eq!(
            [0, 2].map(|number| sessions.has(&id(number), start + SESSION_LIFE)),
            [false, true]
        );
    }
}
