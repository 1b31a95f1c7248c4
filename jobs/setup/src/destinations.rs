//! The `[[notify.to]]` of `farm.toml`.
//!
//! A destination is added or removed, and never changed: its secrets are not shown, and so must
//! not be sent to another address.

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use soilflow_notify::Route;
use soilflow_settings::{Channel, Severity};
use toml_edit::{Table, Value};
use url::Url;
use uuid::Uuid;

use crate::settings_file::{At, SettingsFile, table};
use crate::{Conflict, Editor, Version, check_name, files};

const LIST: [At; 2] = [At::Key("notify"), At::Key("to")];
/// Here a mail server speaks TLS from the start (RFC 8314).
const IMPLICIT_TLS_PORT: u16 = 465;

/// Keeps a version from confirming a guess at a secret.
static SALT: LazyLock<u128> = LazyLock::new(|| Uuid::new_v4().as_u128());

/// What may be shown of a destination.
pub struct Destination {
    /// Unique on the farm.
    pub name: String,
    /// `webhook`, `slack` or `email`.
    pub channel: &'static str,
    /// Those of its mail.
    pub recipients: Vec<String>,
    /// The least that it hears of.
    pub severity: Severity,
    /// Of all its settings.
    pub version: Version,
}

/// Where a new destination's notices go. Each text is written as it is, never as a variable's name.
pub enum Address {
    /// A POST in Alertmanager's format.
    Webhook {
        /// Where to.
        url: String,
        /// Sent as a bearer token.
        token: Option<String>,
    },
    /// The URL of an incoming webhook of Slack's.
    Slack(String),
    /// Mail.
    Email {
        /// The recipients.
        to: Vec<String>,
        /// The sender.
        from: String,
        /// The mail server's name and port.
        server: (String, u16),
        /// The user name and password, if it wants them.
        login: Option<(String, String)>,
    },
}

impl Address {
    fn keys(&self) -> Result<Vec<(&'static str, Option<Value>)>> {
        let web = |url: &str| {
            let parsed =
                Url::parse(url).ok().filter(|own| ["http", "https"].contains(&own.scheme()));
            let parsed = parsed.context("the address must start with https:// or http://")?;
            anyhow::Ok(Some(Value::from(parsed.as_str())))
        };
        Ok(match self {
            Address::Webhook { url, token } => {
                vec![("webhook", web(url)?), ("token", token.as_ref().map(Value::from))]
            }
            Address::Slack(url) => vec![("slack", web(url)?)],
            Address::Email { to, from, server: (host, port), login } => {
                let is_plain =
                    |letter: char| letter.is_ascii_alphanumeric() || ".-".contains(letter);
                ensure!(
                    host.chars().all(is_plain),
                    "the mail server is a name such as mail.example.org"
                );
                let encoded = |text: &str| {
                    let encoded = url::form_urlencoded::byte_serialize(text.as_bytes());
                    encoded.collect::<String>().replace('+', "%20")
                };
                let login = login
                    .iter()
                    .map(|(user, word)| format!("{}:{}@", encoded(user), encoded(word)));
                let scheme = if *port == IMPLICIT_TLS_PORT { "smtps" } else { "smtp" };
                let smtp = format!("{scheme}://{}{host}:{port}", login.collect::<String>());
                let to = Some(Value::from_iter(to));
                vec![("email", to), ("from", Some(from.into())), ("smtp", Some(smtp.into()))]
            }
        })
    }
}

fn version(entry: &Table) -> Version {
    Version::of(&(*SALT, entry.clone().into_inline_table().to_string()))
}

impl Editor {
    /// The destinations, in the file's order.
    pub fn destinations(&self) -> Result<Vec<Destination>> {
        let file = SettingsFile::open(self)?;
        let entries = file.entries(&LIST)?;
        let shown = file.settings.notify.to.into_iter().zip(entries).map(|(own, entry)| {
            let (channel, recipients) = match own.channel {
                Channel::Webhook { .. } => ("webhook", Vec::new()),
                Channel::Slack(_) => ("slack", Vec::new()),
                Channel::Email { to, .. } => ("email", to),
            };
            let (name, severity) = (own.name, own.severity);
            Destination { name, channel, recipients, severity, version: version(&entry) }
        });
        Ok(shown.collect())
    }

    /// Adds a destination that hears of alerts of at least a severity.
    pub fn add_destination(&self, name: &str, address: &Address, least: Severity) -> Result<()> {
        let name = check_name(name)?;
        let severity = (least != Severity::Info).then(|| Value::from(least.to_string()));
        let keys =
            [vec![("name", Some(name.into()))], address.keys()?, vec![("severity", severity)]];
        files::change(&self.farm, || {
            let mut file = SettingsFile::open(self)?;
            ensure!(file.named(&LIST, name)?.is_none(), "another destination is named {name:?}");
            file.add(&LIST, table(keys.concat()), None)?;
            let route = Route::To(file.edited()?.notify.to.pop().context("it was not added")?);
            route
                .recipients()
                .iter()
                .try_for_each(|recipient| route.check(recipient.as_deref()))?;
            Ok(vec![file.finish()?.private()])
        })
    }

    /// Removes a destination.
    pub fn remove_destination(&self, name: &str, seen: &Version) -> Result<()> {
        self.change_settings(|file| {
            let what = format!("The destination {name:?}");
            let Some((index, entry)) = file.named(&LIST, name)? else { bail!(Conflict(what)) };
            seen.check(&version(&entry), &what)?;
            file.remove(&LIST, At::Index(index))
        })
    }

    /// Sends a test notice. It links to `link`, unless the settings give the dashboard's address.
    pub fn test_destination(&self, name: &str, link: &str) -> Result<()> {
        let settings = self.settings()?;
        let route = Route::all(&settings).into_iter().find(|route| route.name() == name);
        let route = route.ok_or_else(|| anyhow!("there is no destination {name:?}"))?;
        let link = settings.server.url.as_deref().unwrap_or(link);
        let outcomes = soilflow_notify::test(&route, &self.farm.name(&settings), link).into_iter();
        let failures = outcomes.filter_map(|(who, own)| Some(format!("{who}: {}", own.err()?)));
        let failures: Vec<_> = failures.collect();
        ensure!(failures.is_empty(), "the test did not reach {}", failures.join("; "));
        Ok(())
    }
}
