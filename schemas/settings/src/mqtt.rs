//! The `[mqtt]` section.

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;

use crate::Secret;

/// The uplinks of ChirpStack v4, and of The Things Stack.
const UPLINK_TOPICS: [&str; 2] = ["application/+/device/+/event/up", "v3/+/devices/+/up"];
const PLAIN_PORT: u16 = 1883;
const TLS_PORT: u16 = 8883;

/// The MQTT broker that a LoRaWAN network server publishes uplinks to.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mqtt {
    /// `mqtts://HOST` for TLS, or `mqtt://HOST`. The port is 8883 or 1883 unless `:PORT` follows.
    #[serde(alias = "brokers", alias = "server", alias = "url")]
    pub broker: Option<String>,
    /// On The Things Stack, the application's id with its tenant, such as `soil@ttn`.
    pub username: Option<String>,
    /// On The Things Stack, an API key that may read the application's traffic.
    pub password: Option<Secret>,
    /// The topic filters to subscribe to. Default: those of ChirpStack's and The Things Stack's uplinks.
    #[serde(alias = "topic", deserialize_with = "crate::one_or_more")]
    pub topics: Vec<String>,
    /// The name of the farm's session on the broker. Default: one that is made once, and stored with the tables.
    pub client_id: Option<String>,
    /// A PEM file of the authorities to trust, by its path from the farm's folder. Default: the system's authorities.
    pub ca_cert: Option<PathBuf>,
    /// A PEM file of the client certificate, for a broker that asks for one.
    pub tls_cert: Option<PathBuf>,
    /// A PEM file of that certificate's key.
    pub tls_key: Option<PathBuf>,
}

/// Where an MQTT broker listens.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokerAddress {
    /// A name or an IP address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Whether the connection is encrypted.
    pub is_tls: bool,
}

impl fmt::Display for BrokerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_tls { "mqtts" } else { "mqtt" };
        write!(f, "{scheme}://{}:{}", self.host, self.port)
    }
}

impl Mqtt {
    /// The broker. `None` means that MQTT is off.
    pub fn address(&self) -> Option<BrokerAddress> {
        self.parse_address(self.broker.as_ref()?).ok()
    }

    /// The topic filters to subscribe to.
    pub fn filters(&self) -> Vec<String> {
        match self.topics.is_empty() {
            true => UPLINK_TOPICS.map(String::from).into(),
            false => self.topics.clone(),
        }
    }

    /// An error never quotes the address, which may hold a password.
    fn parse_address(&self, text: &str) -> Result<BrokerAddress, &'static str> {
        const MALFORMED: &str = "broker must be like \"mqtts://HOST:8883\" or \"mqtt://HOST:1883\"";
        let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
        let (scheme, place) = text.split_once("://").unwrap_or(("", &text));
        if place.contains('@') {
            return Err("the login goes in username and password, not in broker");
        }
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse::<u16>().map_err(|_| MALFORMED)?)),
            None => (place, None),
        };
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_ipv6 = ipv6.is_some_and(|host| host.parse::<std::net::Ipv6Addr>().is_ok());
        if host.is_empty() || !(is_name || is_ipv6) || port == Some(0) {
            return Err(MALFORMED);
        }
        let has_certificates = self.ca_cert.is_some() || self.tls_cert.is_some();
        let is_tls = match scheme {
            "mqtts" | "ssl" | "tls" => true,
            "mqtt" | "tcp" if has_certificates => {
                return Err("certificates are for TLS, so broker must start with mqtts://");
            }
            "mqtt" | "tcp" => false,
            // A password is not sent in the clear unless the address asks for that.
            "" if self.password.is_some() && port != Some(PLAIN_PORT) => true,
            "" => has_certificates || port == Some(TLS_PORT),
            _ => return Err(MALFORMED),
        };
        let port = port.unwrap_or(if is_tls { TLS_PORT } else { PLAIN_PORT });
        Ok(BrokerAddress { host: host.into(), port, is_tls })
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let fail = |cause: &str| Err(format!("[mqtt]: {cause}"));
        let Some(broker) = &self.broker else {
            let is_off = *self == Mqtt::default();
            return if is_off { Ok(()) } else { fail("broker is not set, which turns MQTT on") };
        };
        if let Err(cause) = self.parse_address(broker) {
            return fail(cause);
        }
        if self.password.is_some() && self.username.is_none() {
            return fail("a password needs a username");
        }
        if self.tls_cert.is_some() != self.tls_key.is_some() {
            return fail("tls_cert and tls_key go together");
        }
        if self.client_id.as_ref().is_some_and(|id| id.trim().is_empty()) {
            return fail("client_id is empty. Leave it out, and one is made");
        }
        match self.topics.iter().find(|filter| !is_filter(filter)) {
            Some(filter) => fail(&format!(
                "{filter:?} is not a topic filter, in which + stands for one whole level, and # \
                 for all the last"
            )),
            None => Ok(()),
        }
    }
}

/// By MQTT 3.1.1, section 4.7. A template's braces are a placeholder that was not filled in.
fn is_filter(filter: &str) -> bool {
    let is_level = |level: &str| level == "+" || !level.contains(['+', '#', '{', '\0']);
    let (first, last) = filter.rsplit_once('/').unwrap_or(("", filter));
    !filter.is_empty() && first.split('/').all(is_level) && (last == "#" || is_level(last))
}
