//! The `[notify]` section: where notices go, and when.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;

use crate::{Secret, Severity};

/// The name of the destination that a farm with brokers has by itself.
pub const TOPIC_DESTINATION: &str = "kafka";

/// When people are told, and where.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// How often an open alert is told again until it is acknowledged. `"0s"` is never. Default:
    /// `"12h"`.
    #[serde(deserialize_with = "crate::duration")]
    pub repeat: Duration,
    /// A node's first load is history, and pages nobody, if it ends longer ago than this. Default:
    /// `"12h"`.
    #[serde(deserialize_with = "crate::duration")]
    pub old_after: Duration,
    /// How long notices wait at most to share a message, while a rule keeps sending them. Default:
    /// `"15m"`.
    #[serde(deserialize_with = "crate::duration")]
    pub group_interval: Duration,
    /// How long a problem must last before people are told of it. Default: `"5m"`.
    #[serde(deserialize_with = "crate::duration")]
    pub problem_after: Duration,
    /// The destinations.
    pub to: Vec<Destination>,
}

impl Default for Notify {
    fn default() -> Self {
        let half_day = Duration::from_secs(12 * 3600);
        Notify {
            repeat: half_day,
            old_after: half_day,
            group_interval: Duration::from_mins(15),
            problem_after: Duration::from_mins(5),
            to: Vec::new(),
        }
    }
}

/// One `[[notify.to]]` section.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Section")]
pub struct Destination {
    /// Unique on the farm. Notices wait under it.
    pub name: String,
    /// How it is reached.
    pub channel: Channel,
    /// It hears of alerts that are at least this severe.
    pub severity: Severity,
    /// Whether many notices may share a message.
    pub group: bool,
}

/// A way to deliver a notice.
#[derive(Clone, Debug, PartialEq)]
pub enum Channel {
    /// A POST in the format of Alertmanager's webhooks, version 4.
    Webhook {
        /// Where to.
        url: Secret,
        /// Sent as a bearer token.
        token: Option<Secret>,
    },
    /// A POST in the format of Slack's incoming webhooks, to this URL.
    Slack(Secret),
    /// Mail.
    Email {
        /// The recipients.
        to: Vec<String>,
        /// The sender.
        from: String,
        /// The server, as a URL that may hold a user name and password.
        smtp: Secret,
    },
}

/// One destination. It has one of `webhook`, `slack` and `email`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    /// Unique on the farm.
    name: String,
    /// It hears of alerts that are at least this severe. Default: `"info"`.
    severity: Option<Severity>,
    /// Whether many notices may share a message. Default: `true`.
    group: Option<bool>,
    /// The URL that gets a POST in Alertmanager's format.
    webhook: Option<Secret>,
    /// Sent to the webhook as a bearer token.
    token: Option<Secret>,
    /// The URL of an incoming webhook of Slack or Mattermost.
    slack: Option<Secret>,
    /// One address or a list. It needs `from` and `smtp`.
    #[serde(default, deserialize_with = "crate::one_or_more")]
    email: Vec<String>,
    /// The sender of mail.
    from: Option<String>,
    /// The mail server. `smtps://user:password@host` uses TLS, on port 465 unless one is given.
    /// `smtp://user:password@host:587` insists on STARTTLS. `smtp://host` is in the clear, as for a
    /// relay on the same machine.
    smtp: Option<Secret>,
}

impl TryFrom<Section> for Destination {
    type Error = String;

    fn try_from(section: Section) -> Result<Destination, String> {
        let Section { name, severity, group, webhook, token, slack, email, from, smtp } = section;
        let is_url = |secret: &Secret, schemes: [&str; 2]| match secret {
            Secret::Text(url) => {
                url.split_once("://").is_some_and(|(own, _)| schemes.contains(&own))
            }
            Secret::Variable(_) => true,
        };
        let channel = match (webhook, token, slack, email.is_empty(), from, smtp) {
            (Some(url), _, None, true, None, None) | (None, None, Some(url), true, None, None)
                if !is_url(&url, ["http", "https"]) =>
            {
                Err("its URL must start with http:// or https://")
            }
            (Some(url), token, None, true, None, None) => Ok(Channel::Webhook { url, token }),
            (None, None, Some(url), true, None, None) => Ok(Channel::Slack(url)),
            (None, None, None, false, Some(from), Some(smtp)) => {
                match is_url(&smtp, ["smtp", "smtps"]) {
                    true => Ok(Channel::Email { to: email, from, smtp }),
                    false => Err("smtp must start with smtp:// or smtps://"),
                }
            }
            _ => Err(
                "give either `webhook` (with an optional `token`), or `slack`, or `email` with `from` and `smtp`",
            ),
        };
        match channel {
            Ok(channel) => Ok(Destination {
                name,
                channel,
                severity: severity.unwrap_or(Severity::Info),
                group: group.unwrap_or(true),
            }),
            Err(cause) => Err(format!("destination {name:?}: {cause}")),
        }
    }
}

impl Notify {
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.group_interval > Duration::from_hours(24) {
            return Err("group_interval must be at most 24h".into());
        }
        let mut names = BTreeSet::from([TOPIC_DESTINATION]);
        match self.to.iter().find(|destination| !names.insert(&destination.name)) {
            Some(Destination { name, .. }) => {
                Err(format!("destination {name:?}: this name is taken"))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Settings;

    #[test]
    fn secrets_are_neither_stored_nor_printed() {
        let text = "[server]\ntoken = 'hunter2-hunter2-hunter2'\n[[notify.to]]\nname = 'a'\n\
                    slack = 'https://example.org/hunter2'";
        assert!(!format!("{:?}", Settings::parse(text).unwrap()).contains("hunter2"));
        assert!(!Settings::without_secrets(text).contains("hunter2"));
        let message = Settings::parse(&text.replace("https:", "")).unwrap_err().to_string();
        assert!(
            message.contains("must start with http") && !message.contains("hunter2"),
            "{message}"
        );
    }
}
