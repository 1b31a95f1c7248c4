//! A message that still lies in librdkafka's buffer.

use std::borrow::Cow;

use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers as _};

/// A message, and where it was. Nothing of it has been copied.
pub struct Received<'a> {
    /// Its topic.
    pub topic: &'a str,
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    pub(crate) message: BorrowedMessage<'a>,
}

/// The headers of a received message. [`crate::Message`] says what each means.
#[derive(Default)]
pub struct Headers<'a> {
    /// The header `sigmf`.
    pub sigmf: Option<&'a [u8]>,
    /// The header `file`.
    pub file: Option<Cow<'a, str>>,
    /// The header `reference`.
    pub reference: Option<Cow<'a, str>>,
}

impl Received<'_> {
    /// The node that it is from.
    pub fn key(&self) -> Option<Cow<'_, str>> {
        self.message.key().filter(|key| !key.is_empty()).map(String::from_utf8_lossy)
    }

    /// The record, file or IQ samples.
    pub fn value(&self) -> &[u8] {
        self.message.payload().unwrap_or_default()
    }

    /// Of several with one name, the first counts.
    pub fn headers(&self) -> Headers<'_> {
        let Some(all) = self.message.headers() else { return Headers::default() };
        let header = |name: &str| all.iter().find(|header| header.key == name)?.value;
        Headers {
            sigmf: header("sigmf"),
            file: header("file").map(String::from_utf8_lossy),
            reference: header("reference").map(String::from_utf8_lossy),
        }
    }
}
