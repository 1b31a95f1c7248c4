//! One reject, with the facts about it that its row has only as text.

use serde::{Deserialize, Serialize};
use soilflow_records::{Digest, Time};
use soilflow_tables::Reject;

use super::InputId;
use crate::sources::{Place, WHOLE_FILE};

/// A reject, as the journal has it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Standing {
    #[serde(flatten)]
    pub(super) row: Reject,
    /// As in [`InputId`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    /// The partition and offset of its message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<(i32, i64)>,
    /// Only format 1 has none.
    #[serde(default)]
    pub(super) of: Option<Extent>,
}

/// What a reject is of.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Extent {
    Part,
    /// All of a file or message.
    Whole,
    Task,
}

impl Standing {
    pub(super) fn new(place: Place, reason: String, received_at: Time) -> Standing {
        let Place { input: InputId { source, file }, position, message, is_whole } = place;
        let of = Some(if is_whole { Extent::Whole } else { Extent::Part });
        Standing { row: Reject { source, position, reason, received_at }, file, message, of }
    }

    /// Format 1 kept only the position's text: `partition 0, offset 7 (a.csv), line 2`.
    pub(super) fn upgrade(&mut self) {
        let position = self.row.position.as_str();
        let message =
            position.strip_prefix("partition ").and_then(|own| own.split_once(", offset "));
        let mut is_whole = position == WHOLE_FILE;
        if let Some((partition, rest)) = message {
            let (offset, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            self.message = partition.parse().ok().zip(offset.parse().ok());
            let named = rest.strip_prefix(" (").unwrap_or_default();
            let of_part = named.split_once("), ").map(|(file, _)| file);
            self.file = of_part.or(named.strip_suffix(')')).map(String::from);
            is_whole = rest.is_empty() || self.file.is_some() && of_part.is_none();
        }
        self.of = Some(match position {
            "scene" | "map" | "layer" | "class map" => Extent::Task,
            _ if is_whole => Extent::Whole,
            _ => Extent::Part,
        });
    }

    /// Whether it is of all of a file or message.
    pub fn is_whole(&self) -> bool {
        self.of == Some(Extent::Whole)
    }

    pub(super) fn input(&self) -> InputId {
        InputId { source: self.row.source.clone(), file: self.file.clone() }
    }

    pub(super) fn fingerprint(&self) -> Digest {
        Digest::of(&(&self.row.position, &self.row.reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_positions_give_their_facts() {
        let message = Some((3, 70));
        for (position, file, message, extent) in [
            ("file", None, None, Extent::Whole),
            ("line 2", None, None, Extent::Part),
            ("class map", None, None, Extent::Task),
            ("partition 3", None, None, Extent::Part),
            ("partition 3, offset 70", None, message, Extent::Whole),
            ("partition 3, offset 70, line 2", None, message, Extent::Part),
            ("partition 3, offset 70 (a (1).csv)", Some("a (1).csv"), message, Extent::Whole),
            ("partition 3, offset 70 (a.csv), line 2 (P)", Some("a.csv"), message, Extent::Part),
        ] {
            let mut own = Standing::new(Place::part("t", position.into()), "".into(), Time(0));
            own.upgrade();
            assert!((own.file.as_deref(), own.message) == (file, message), "{position}");
            assert!(own.of == Some(extent), "{position}");
        }
    }
}
