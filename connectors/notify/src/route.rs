//! Handing notices to one destination.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{SmtpTransport, Transport};
use serde_json::Value;
use soilflow_kafka::Writer;
use soilflow_records::Time;
use soilflow_settings::{
    Channel, Destination, Kafka, Secret, Settings, Severity, TOPIC_DESTINATION,
};
use ureq::tls::{RootCerts, TlsConfig};

use crate::Notice;
use crate::formats::Message;

const TIMEOUT: Duration = Duration::from_secs(15);
/// A longer `Retry-After` is taken for a mistake.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);
/// Slack takes one post a second at each webhook.
const SLACK_SPACING: Duration = Duration::from_secs(1);
/// The places of this many fit in a chat message.
const MOST_IN_A_MESSAGE: usize = 200;

/// A place that notices go to.
#[derive(Clone, PartialEq)]
pub enum Route {
    /// The farm's topic `alerts`.
    Topic(Kafka),
    /// A `[[notify.to]]` section.
    To(Destination),
}

/// Why a message was not delivered. It never holds a secret.
#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// In words that are the same at each try.
    pub cause: String,
    /// What a mail server said besides.
    pub reply: Option<String>,
    /// How long the receiver asked to be left alone.
    pub retry_after: Option<Duration>,
    /// Whether the receiver objects to this message, and may take another or a smaller one.
    pub is_of_message: bool,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        Failure { cause: format!("{error:#}"), ..Failure::default() }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.cause)?;
        self.reply.iter().try_for_each(|reply| write!(f, " ({reply})"))
    }
}

impl Route {
    /// All of a farm's.
    pub fn all(settings: &Settings) -> Vec<Route> {
        let topic = settings.kafka.brokers().map(|_| Route::Topic(settings.kafka.clone()));
        topic.into_iter().chain(settings.notify.to.iter().cloned().map(Route::To)).collect()
    }

    /// Its name in the settings and the tables.
    pub fn name(&self) -> &str {
        match self {
            Route::Topic(_) => TOPIC_DESTINATION,
            Route::To(destination) => &destination.name,
        }
    }

    /// Whether it is to hear of alerts of a severity.
    pub fn wants(&self, severity: Severity) -> bool {
        !matches!(self, Route::To(destination) if severity < destination.severity)
    }

    /// Its mail addresses, each of which gets its own copy. Any other route has one `None`.
    pub fn recipients(&self) -> Vec<Option<String>> {
        match self {
            Route::To(Destination { channel: Channel::Email { to, .. }, .. }) => {
                let distinct = std::collections::BTreeSet::from_iter(to);
                distinct.into_iter().cloned().map(Some).collect()
            }
            _ => vec![None],
        }
    }

    /// Whether notices may wait for others, to go in one message. A topic has a message for each.
    pub fn groups(&self) -> bool {
        matches!(self, Route::To(destination) if destination.group)
    }

    /// How many notices one delivery takes at most.
    pub fn most_at_once(&self) -> usize {
        if matches!(self, Route::To(_)) && !self.groups() { 1 } else { MOST_IN_A_MESSAGE }
    }

    /// How long it must be left alone after each delivery.
    pub fn spacing(&self) -> Duration {
        match self {
            Route::To(Destination { channel: Channel::Slack(_), .. }) => SLACK_SPACING,
            _ => Duration::ZERO,
        }
    }

    /// What would fail every delivery to a recipient, and is known without trying one.
    pub fn check(&self, recipient: Option<&str>) -> Result<()> {
        let Route::To(destination) = self else { return Ok(()) };
        match &destination.channel {
            Channel::Webhook { url, token } => {
                [url].into_iter().chain(token).try_for_each(|secret| reveal(secret).map(drop))
            }
            Channel::Slack(url) => reveal(url).map(drop),
            Channel::Email { from, smtp, .. } => {
                reveal(smtp)?;
                recipient.into_iter().chain([&**from]).try_for_each(|one| mailbox(one).map(drop))
            }
        }
    }
}

/// Delivers along one route, and keeps its connection to Kafka.
pub struct Messenger {
    route: Route,
    writer: Option<Writer>,
}

impl Messenger {
    /// Reaches nobody yet.
    pub fn new(route: Route) -> Messenger {
        Messenger { route, writer: None }
    }

    /// Returns once one of [`Route::recipients`] has accepted some notices of one rule and status.
    pub fn deliver(&mut self, recipient: Option<&str>, notices: &[Notice]) -> Result<(), Failure> {
        let Destination { name, channel, .. } = match &self.route {
            _ if notices.is_empty() => return Ok(()),
            Route::To(destination) => destination,
            Route::Topic(kafka) => {
                let writer = match self.writer.take() {
                    Some(writer) => writer,
                    None => Writer::connect(kafka, kafka.topic("alerts"))?,
                };
                for notice in notices {
                    let key = Some(notice.about.subject().to_string());
                    let value = notice.as_record().to_string().into();
                    writer.send(&soilflow_kafka::Message { key, value, ..Default::default() })?;
                }
                writer.flush()?;
                self.writer = Some(writer);
                return Ok(());
            }
        };
        let message = Message(notices);
        match channel {
            Channel::Webhook { url, token } => {
                post(url, token.as_ref(), &message.id(), &message.as_alertmanager(name))
            }
            Channel::Slack(url) => post(url, None, &message.id(), &message.as_slack()),
            Channel::Email { to, from, smtp } => {
                send_mail(smtp, &mail(to, recipient.unwrap_or_default(), from, &message)?)
            }
        }
    }
}

fn reveal(secret: &Secret) -> Result<String> {
    secret.reveal().map_err(|cause| anyhow!(cause))
}

fn post(url: &Secret, token: Option<&Secret>, id: &str, body: &Value) -> Result<(), Failure> {
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(TIMEOUT))
        // A redirect would turn the POST into a GET, and lose the notice.
        .max_redirects(0)
        .http_status_as_error(false)
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .build()
        .new_agent();
    let mut request = agent.post(reveal(url)?).header("Idempotency-Key", id);
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {}", reveal(token)?));
    }
    match request.send_json(body) {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => {
            let asked = response.headers().get("Retry-After").and_then(|value| value.to_str().ok());
            Err(Failure {
                cause: format!("the receiver answered {}", response.status()),
                reply: None,
                retry_after: asked.and_then(retry_after),
                is_of_message: [400, 413, 422].contains(&response.status().as_u16()),
            })
        }
        // These two may quote the URL or the token.
        Err(ureq::Error::BadUri(_) | ureq::Error::Http(_)) => {
            Err(anyhow!("the URL or the token is not usable").into())
        }
        Err(error) => Err(anyhow!("cannot reach the receiver: {error}").into()),
    }
}

/// Reads the header as RFC 9110 gives it: in seconds, or as a date.
fn retry_after(header: &str) -> Option<Duration> {
    let seconds = header.trim().parse().ok().and_then(|all| Duration::try_from_secs_f64(all).ok());
    let until_date = || {
        let date = chrono::DateTime::parse_from_rfc2822(header.trim()).ok()?;
        (date.to_utc() - Time::now().to_utc()).to_std().ok()
    };
    Some(seconds.or_else(until_date)?.min(LONGEST_RETRY_AFTER))
}

fn mailbox(address: &str) -> Result<Mailbox> {
    address.parse().with_context(|| format!("{address:?} is not a mail address"))
}

/// One recipient's copy. It names them all, so that each knows who else was told.
fn mail(all: &[String], recipient: &str, from: &str, message: &Message) -> Result<lettre::Message> {
    let from = mailbox(from)?;
    let mut mail = lettre::Message::builder()
        .envelope(Envelope::new(Some(from.email.clone()), vec![mailbox(recipient)?.email])?)
        .from(from)
        .subject(message.title())
        .message_id(Some(format!("<{}@soilflow.invalid>", message.id())))
        .header(ContentType::TEXT_PLAIN);
    for address in all.iter().filter_map(|address| mailbox(address).ok()) {
        mail = mail.to(address);
    }
    Ok(mail.body(message.as_mail())?)
}

fn send_mail(smtp: &Secret, mail: &lettre::Message) -> Result<(), Failure> {
    let mut url = reveal(smtp)?;
    // A password never travels in the clear.
    if url.starts_with("smtp:") && url.contains('@') && !url.contains("tls=") {
        url += if url.contains('?') { "&tls=required" } else { "?tls=required" };
    }
    let transport =
        SmtpTransport::from_url(&url).map_err(|_| anyhow!("the smtp URL is not usable"))?;
    let sent = transport.timeout(Some(TIMEOUT)).build().send(mail);
    sent.map(drop).map_err(|error| match error.status() {
        // A reply often has a number that differs at each try.
        Some(code) => Failure {
            cause: format!("the mail server refused it with code {code}"),
            reply: Some(error.to_string()),
            ..Failure::default()
        },
        None => anyhow!("the mail server did not take it: {error}").into(),
    })
}
