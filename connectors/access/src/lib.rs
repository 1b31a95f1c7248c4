//! Who is let in, by HTTP and by PostgreSQL's protocol alike.
//!
//! A client trades a token or a session's cookie for a [`Pass`]. What a pass allows is looked up at
//! each use, so a change of users reaches clients that are connected already.

mod guesses;
mod sessions;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;
use blake3::Hash;
use soilflow_records::{Time, locked};
pub use soilflow_settings::{Account, Role};
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use guesses::Guesses;
pub use guesses::MOST_WAIT;
pub use sessions::SESSION_LIFE;
use sessions::Sessions;

/// Whom a request comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct User {
    /// `None` for the single token, and on a farm that is open.
    pub name: Option<String>,
    /// What they may do.
    pub role: Role,
    /// Whether they came by a session, which they can end.
    pub is_signed_in: bool,
}

impl User {
    /// Whether they may see pages and run queries.
    pub fn may_read(&self) -> bool {
        matches!(self.role, Role::Viewer | Role::Editor)
    }

    /// Whether they may change the farm and acknowledge alerts.
    pub fn may_edit(&self) -> bool {
        self.role == Role::Editor
    }

    /// Whether they may post data.
    pub fn may_post(&self) -> bool {
        matches!(self.role, Role::Device | Role::Editor)
    }
}

/// What a client has shown. The default is nothing, which is enough while the farm is open.
#[derive(Clone, Copy, Default)]
pub struct Pass {
    /// The [`key_of`] a token.
    key: Option<Hash>,
    session: Option<Hash>,
}

/// Why a token gave no pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Denial {
    /// It is nobody's.
    Wrong,
    /// So many guesses from the same address are waiting that it was not judged.
    TooManyGuesses,
}

/// The accounts in force, and their sessions.
pub struct Access {
    /// `None` while the farm is open. Its receivers are also woken when a session ends.
    accounts: watch::Sender<Option<Vec<(Hash, Account)>>>,
    sessions: Sessions,
    guesses: Mutex<Guesses>,
}

/// Keys are all of one length, so the time of a comparison tells nothing of a token.
fn key_of(token: &str) -> Hash {
    blake3::derive_key("soilflow token", token.trim().as_bytes()).into()
}

impl Access {
    /// Without accounts the farm is open: everyone is an editor. Sessions are kept in `folder`.
    ///
    /// Behind a proxy all clients have one address, which then vouches for none of them.
    pub fn new(accounts: Vec<Account>, folder: PathBuf, is_behind_proxy: bool) -> Access {
        let access = Access {
            accounts: watch::Sender::new(None),
            sessions: Sessions::load(folder),
            guesses: Mutex::new(Guesses::new(is_behind_proxy)),
        };
        if !accounts.is_empty() {
            access.set_accounts(accounts);
        }
        access
    }

    /// Puts these in force, and ends the sessions of those who are gone or have another token.
    ///
    /// The farm is then never open again: with no account, nobody is let in.
    pub fn set_accounts(&self, accounts: Vec<Account>) {
        let keyed = accounts.iter().map(|account| (key_of(&account.token), account.clone()));
        let before = self.accounts.send_replace(Some(keyed.collect())).unwrap_or_default();
        self.sessions.retain(|name| {
            let now = accounts.iter().find(|account| account.name.as_deref() == name);
            now.is_some_and(|now| {
                before.iter().all(|(_, was)| was.name != now.name || was.token == now.token)
            })
        });
    }

    /// Whether no token is needed.
    pub fn is_open(&self) -> bool {
        self.accounts.borrow().is_none()
    }

    fn find(&self, is_wanted: impl Fn(&Hash, &Account) -> bool) -> Option<(Hash, Account)> {
        let accounts = self.accounts.borrow();
        accounts.iter().flatten().find(|(key, account)| is_wanted(key, account)).cloned()
    }

    /// Whose pass this is now, if anyone's.
    pub fn user(&self, pass: Pass) -> Option<User> {
        if self.is_open() {
            return Some(User { name: None, role: Role::Editor, is_signed_in: false });
        }
        let (_, Account { name, role, .. }) = self.find(|key, _| Some(*key) == pass.key)?;
        let is_current = pass.session.is_none_or(|id| self.sessions.has(&id, Time::now()));
        is_current.then_some(User { name, role, is_signed_in: pass.session.is_some() })
    }

    /// Returns once a pass no longer lets its holder read.
    pub async fn revoked(&self, pass: Pass) {
        let mut changes = self.accounts.subscribe();
        while self.user(pass).is_some_and(|user| user.may_read()) {
            // The sender is in `self`, and so outlives this.
            let _ = changes.changed().await;
        }
    }

    /// The token of the user with this name, or else the single token, for a protocol in which the
    /// client only proves that it has one. Whether it did then goes to [`Access::judge`].
    pub fn token_for(&self, name: &str) -> Option<String> {
        let name = Some(name.to_lowercase());
        let named = self.find(|_, it| it.name.as_deref().map(str::to_lowercase) == name);
        named.or_else(|| self.find(|_, it| it.name.is_none())).map(|(_, account)| account.token)
    }

    /// Trades a token for a pass, in the turn of the address that it came from. `None` is a proof
    /// that failed.
    pub async fn judge(&self, token: Option<&str>, from: IpAddr) -> Result<Pass, Denial> {
        let given = token.map(key_of);
        let right = given
            .and_then(|given| self.find(|key, _| key.as_bytes().ct_eq(given.as_bytes()).into()));
        let shown = right.as_ref().map(|(key, account)| (*key, account.token.chars().count()));
        let wait = locked(&self.guesses).wait_for(from, shown, Instant::now());
        match wait.ok_or(Denial::TooManyGuesses)? {
            wait if wait.is_zero() => {}
            wait => tokio::time::sleep(wait).await,
        }
        let (key, _) = right.ok_or(Denial::Wrong)?;
        locked(&self.guesses).admit(from, key);
        Ok(Pass { key: Some(key), session: None })
    }

    /// Starts a session, and gives the value of its cookie. Blocks.
    pub fn sign_in(&self, pass: Pass) -> Option<String> {
        let (key, account) = self.find(|key, _| Some(*key) == pass.key)?;
        let cookie = Hash::from(rand::random::<[u8; 32]>()).to_string();
        self.sessions.add(session_id(&key, &cookie), account.name, Time::now());
        Some(cookie)
    }

    /// The pass of the session that a cookie belongs to.
    pub fn resume(&self, cookie: &str) -> Option<Pass> {
        let (key, _) =
            self.find(|key, _| self.sessions.has(&session_id(key, cookie), Time::now()))?;
        Some(Pass { key: Some(key), session: Some(session_id(&key, cookie)) })
    }

    /// Ends a session for good. Blocks.
    pub fn sign_out(&self, pass: Pass) -> Result<()> {
        let ended = pass.session.map_or(Ok(()), |id| self.sessions.end(&id));
        self.accounts.send_modify(|_| {});
        ended
    }
}

/// What is stored gives away neither the cookie nor the token, and fits no other token.
fn session_id(key: &Hash, cookie: &str) -> Hash {
    blake3::keyed_hash(key.as_bytes(), cookie.as_bytes())
}
