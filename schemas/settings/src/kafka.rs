//! The `[kafka]` section.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use toml::Value;

/// The brokers. Any other key is a librdkafka property, such as `security.protocol`.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Kafka {
    /// A list, or addresses with commas between. It turns Kafka on.
    brokers: Option<Value>,
    /// What comes before the kind in a topic's name. Default: `"soil."`.
    topic_prefix: Option<String>,
    /// Topics that nothing is sent to. They are still read if they can be, but it is no problem
    /// when they cannot.
    unused_topics: Vec<String>,
    #[serde(flatten)]
    properties: BTreeMap<String, Value>,
}

impl Kafka {
    /// The brokers as librdkafka wants them. `None` means that Kafka is off.
    pub fn brokers(&self) -> Option<String> {
        self.brokers.as_ref().map(text).filter(|brokers| !brokers.trim().is_empty())
    }

    /// The topic of a kind of input, or of `alerts`.
    pub fn topic(&self, kind: impl fmt::Display) -> String {
        format!("{}{kind}", self.topic_prefix.as_deref().unwrap_or("soil."))
    }

    /// Whether it is no problem that a topic is missing, or may not be read.
    pub fn is_unused(&self, topic: &str) -> bool {
        self.unused_topics.iter().any(|unused| unused == topic)
    }

    /// The other keys. `sasl.username` means the same whether or not it is quoted.
    pub fn properties(&self) -> Vec<(String, String)> {
        let mut flat = Vec::new();
        let mut pending: Vec<_> = self.properties.iter().map(|(k, v)| (k.clone(), v)).collect();
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Table(table) => {
                    pending.extend(table.iter().map(|(k, v)| (format!("{key}.{k}"), v)));
                }
                value => flat.push((key, text(value))),
            }
        }
        flat
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        match self.properties.keys().next() {
            Some(key) if self.brokers.is_none() => {
                Err(format!("[kafka] sets `{key}`, but not `brokers`, which turns Kafka on"))
            }
            _ => Ok(()),
        }
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// Leaves out the properties, which may hold passwords.
impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kafka").field("brokers", &self.brokers).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use crate::Settings;

    #[test]
    fn properties_pass_through_quoted_or_not() {
        let text = "[kafka]\nbrokers = ['a:1', 'b:2']\nsasl.username = 'u'\n'linger.ms' = 5";
        let kafka = Settings::parse(text).unwrap().kafka;
        let mut properties = kafka.properties();
        properties.sort();
        assert_eq!(kafka.brokers().as_deref(), Some("a:1,b:2"));
        let expected = [("linger.ms", "5"), ("sasl.username", "u")];
        assert_eq!(properties, expected.map(|(k, v)| (k.to_string(), v.to_string())));
    }

    #[test]
    fn a_syntax_error_does_not_repeat_a_password() {
        let message =
            Settings::parse("[kafka]\nsasl.password = \"hunter2").unwrap_err().to_string();
        assert!(message.contains("line 2") && !message.contains("hunter2"), "{message}");
    }
}
