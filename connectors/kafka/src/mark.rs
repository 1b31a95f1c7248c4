//! What tells a message from another at its offset.

use rdkafka::Message;
use soilflow_records::Digest;

/// How many bytes of a value count, from each end.
const MARKED_BYTES: usize = 256;

/// The parts of a message that its mark is the hash of.
///
/// Only the last message before a position is stored needs a mark, and copying these parts costs
/// far less than hashing them.
#[derive(Default)]
pub(crate) struct Marked {
    has_key: bool,
    key: Vec<u8>,
    length: usize,
    start: Vec<u8>,
    end: Vec<u8>,
    timestamp_ms: Option<i64>,
}

impl Marked {
    pub fn keep(&mut self, message: &impl Message) {
        let (key, value) = (message.key(), message.payload().unwrap_or_default());
        let marked = MARKED_BYTES.min(value.len());
        (self.has_key, self.length) = (key.is_some(), value.len());
        key.unwrap_or_default().clone_into(&mut self.key);
        value[..marked].clone_into(&mut self.start);
        value[value.len() - marked..].clone_into(&mut self.end);
        self.timestamp_ms = message.timestamp().to_millis();
    }

    pub fn mark(&self) -> Digest {
        let key = self.has_key.then_some(&self.key);
        Digest::of(&(key, self.length, &self.start, &self.end, self.timestamp_ms))
    }
}

pub(crate) fn mark(message: &impl Message) -> Digest {
    let mut marked = Marked::default();
    marked.keep(message);
    marked.mark()
}

#[cfg(test)]
mod tests {
    use rdkafka::Timestamp::CreateTime;
    use rdkafka::message::OwnedMessage;

    use super::*;

    #[test]
    fn a_mark_is_the_hash_that_stored_positions_hold() {
        let mut marked = Marked::default();
        for (key, length) in [(Some(&b"n1"[..]), 700), (None, 0), (Some(b""), 256), (None, 130)] {
            let value: Vec<u8> = (0..length).map(|index| (index * 7 % 251) as u8).collect();
            let (payload, own_key) = (Some(value.clone()), key.map(Vec::from));
            marked.keep(&OwnedMessage::new(
                payload,
                own_key,
                "t".into(),
                CreateTime(9),
                0,
                0,
                None,
            ));
            let ends = value.len().min(256);
            let parts = (key, value.len(), &value[..ends], &value[length - ends..], Some(9_i64));
            assert_eq!(marked.mark(), Digest::of(&parts));
        }
    }
}
