//! The `[server]` section.

use std::fmt;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::Secret;

/// The environment variable that takes the place of `token`.
pub const TOKEN_VARIABLE: &str = "SOILFLOW_TOKEN";

/// The dashboard, and SQL over the network. A change to `token` or `users` takes effect at once,
/// and any other at the next start.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// Where people reach the dashboard, if not at the address that it listens on.
    pub url: Option<String>,
    /// The token of an editor who has no name. Listening beyond loopback needs it, or a user.
    pub token: Option<Secret>,
    /// The people and devices that may connect.
    pub users: Vec<ServerUser>,
    /// How long a query may take, until its last row has been read. Default: `"30s"`.
    #[serde(deserialize_with = "crate::duration")]
    pub query_time: Duration,
    /// How much memory all queries together may use. Default: `512`.
    pub query_memory_mib: usize,
}

/// One of `[[server.users]]`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerUser {
    /// Shown beside what they acknowledge. It is also their user name in a PostgreSQL client.
    pub name: String,
    /// What they sign in with. No two may be the same.
    pub token: Secret,
    /// `viewer`, `editor` or `device`.
    pub role: Role,
}

/// What a user may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads.
    Viewer,
    /// Reads, changes the farm, acknowledges alerts and posts data.
    Editor,
    /// Only posts data.
    Device,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Role::Viewer => "viewer",
            Role::Editor => "editor",
            Role::Device => "device",
        })
    }
}

/// serde's own message would quote the text, which may be a token on the wrong line.
impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Role, D::Error> {
        let text = String::deserialize(deserializer)?;
        [Role::Viewer, Role::Editor, Role::Device]
            .into_iter()
            .find(|role| text.eq_ignore_ascii_case(&role.to_string()))
            .ok_or_else(|| D::Error::custom("role must be \"viewer\", \"editor\" or \"device\""))
    }
}

/// A token that lets somebody in, read from wherever it is kept.
#[derive(Clone, PartialEq, Eq)]
pub struct Account {
    /// `None` for the single token.
    pub name: Option<String>,
    /// What it allows.
    pub role: Role,
    /// Without spaces around it.
    pub token: String,
}

/// How a message names the holder of a token.
fn holder(name: Option<&str>) -> String {
    name.map_or("the single token".into(), |name| format!("user {name:?}"))
}

fn same_token(one: Option<&str>, other: Option<&str>) -> String {
    format!(
        "[server]: {} and {} have the same token. Give each its own",
        holder(one),
        holder(other)
    )
}

impl Default for Server {
    fn default() -> Self {
        Server {
            url: None,
            token: None,
            users: Vec::new(),
            query_time: Duration::from_secs(30),
            query_memory_mib: 512,
        }
    }
}

impl Server {
    /// The accounts that can be used, and why each of the others cannot.
    pub fn accounts(&self) -> (Vec<Account>, Vec<String>) {
        let variable = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
        let single = variable.map(Secret::Text).or_else(|| self.token.clone());
        let (mut read, mut faults) = (Vec::new(), Vec::new());
        for (name, role, token) in self.tokens(single.as_ref()) {
            match token.reveal().map(|token| token.trim().to_owned()) {
                Ok(token) if !token.is_empty() => {
                    read.push(Account { name: name.map(String::from), role, token });
                }
                Ok(_) => faults.push(format!("[server]: {}: the token is empty", holder(name))),
                Err(cause) => faults.push(format!("[server]: {}: {cause}", holder(name))),
            }
        }
        let mut usable = read.clone();
        for (index, account) in read.iter().enumerate() {
            if let Some(twin) = read[..index].iter().find(|twin| twin.token == account.token) {
                faults.push(same_token(twin.name.as_deref(), account.name.as_deref()));
                usable.retain(|other| other.token != account.token);
            }
        }
        (usable, faults)
    }

    /// What a run that began with `started` cannot put in force of these settings.
    pub fn faults_since(&self, started: &Server) -> Vec<String> {
        let (accounts, mut faults) = self.accounts();
        if accounts.is_empty() && faults.is_empty() && !started.accounts().0.is_empty() {
            faults.push(
                "[server] has no token or user now, so nobody is let in. Add one, or restart \
                 soilflow to open it to everyone on this machine"
                    .into(),
            );
        }
        let fixed = |it: &Server| (it.url.clone(), it.query_time, it.query_memory_mib);
        if fixed(self) != fixed(started) {
            faults.push(
                "[server] has changed, but soilflow goes on with what it started with. Restart it"
                    .into(),
            );
        }
        faults
    }

    fn tokens<'a>(
        &'a self,
        single: Option<&'a Secret>,
    ) -> Vec<(Option<&'a str>, Role, &'a Secret)> {
        let users = self.users.iter().map(|user| (Some(user.name.trim()), user.role, &user.token));
        single.map(|token| (None, Role::Editor, token)).into_iter().chain(users).collect()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let is_plain = |url: &String| matches!(url.split_once("://"), Some(("http" | "https", rest)) if !rest.is_empty() && !rest.contains(['@', '?', '#']));
        if !self.url.iter().all(is_plain) {
            return Err("[server]: url must be like \"https://farm.example.org\"".into());
        }
        if self.query_time.is_zero() || !(16..=1 << 20).contains(&self.query_memory_mib) {
            return Err(
                "[server]: query_time must be above 0, and query_memory_mib at least 16".into()
            );
        }
        self.check_users()
    }

    /// Tokens in the environment are compared when they are read.
    fn check_users(&self) -> Result<(), String> {
        let tokens = self.tokens(self.token.as_ref());
        for (index, &(name, _, token)) in tokens.iter().enumerate() {
            let Some(own) = name else { continue };
            if own.is_empty() || own.contains(char::is_control) {
                return Err("[server]: each user needs a name, on one line".into());
            }
            if matches!(token, Secret::Text(text) if text.trim().is_empty()) {
                return Err(format!("[server]: {}: the token is empty", holder(name)));
            }
            for &(other, _, other_token) in &tokens[..index] {
                if other.is_some_and(|other| other.to_lowercase() == own.to_lowercase()) {
                    return Err(format!("[server]: two users have the name {own:?}. Rename one"));
                }
                if other_token == token {
                    return Err(same_token(other, name));
                }
            }
        }
        Ok(())
    }
}
