//! Passwords, tokens, and URLs that hold one.

use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// Text that is never printed or stored. It is written out, or as `{ env = "NAME" }`.
#[derive(Clone, PartialEq, Eq)]
pub enum Secret {
    /// Written in the settings.
    Text(String),
    /// In the environment variable of this name. Commands that need no secret work without it.
    Variable(String),
}

impl Secret {
    /// The text itself.
    pub fn reveal(&self) -> Result<String, String> {
        match self {
            Secret::Text(text) => Ok(text.clone()),
            Secret::Variable(name) => std::env::var(name).map_err(|_| {
                // What is not spelled as a variable may be the secret itself, in the wrong place.
                let is_name = name.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
                let name = if is_name { name } else { "that `env` names" };
                format!("the environment variable {name} is not set")
            }),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Secret, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let variable = value.get("env").and_then(toml::Value::as_str).map(String::from);
        let text = value.as_str().map(String::from);
        let secret = text.map(Secret::Text).or(variable.map(Secret::Variable));
        secret.ok_or_else(|| D::Error::custom("expected text in quotes, or { env = \"NAME\" }"))
    }
}
