//! What a source hands to the driver.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_graph::photos::Photo;
use soilflow_graph::radio::Measured;
use soilflow_graph::soil::{SampleKey, Scene};
use soilflow_graph::zones::Layer;
use soilflow_history::{NodeKey, Sensor};
use soilflow_records::{Capture, Change, Claim, Digest, Measurement, Sample, Shared, Time};

use super::measuring::InFlight;

/// Bounds the memory of the deliveries that wait.
const MOST_ITEMS: usize = 10_000;
const MOST_IQ_BYTES: usize = 8 << 20;

/// Input that is committed all or not at all.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Delivery {
    /// Earlier deliveries whose records no longer hold.
    pub withdrawn: Vec<Origin>,
    pub items: Vec<Item>,
    /// Where sources stand after these items, as JSON by key in the journal's state.
    pub positions: BTreeMap<String, String>,
    /// The unread messages, by topic and by the first partition of those that they are counted in.
    pub lag: BTreeMap<(String, i32), i64>,
    pub notices: Vec<String>,
    /// Why the source cannot be read to its end.
    pub failure: Option<String>,
    /// Of the captures that have not been handed to the workers.
    pub iq_bytes: usize,
    #[serde(skip)]
    pub in_flight: InFlight,
}

/// As in [`Claim`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub source: Arc<str>,
    pub delivery: Digest,
}

/// Where the original of a reject is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Place {
    pub source: String,
    pub position: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Item {
    Node(Origin, NodeKey, Change<Measurement>),
    Sample(Origin, SampleKey, Change<Sample>),
    Scene(Origin, String, Change<Shared<Scene>>),
    Layer(Origin, String, Change<Shared<Layer>>),
    Photo(Origin, (String, Option<Time>), Change<Shared<Photo>>),
    /// Becomes a record or a reject once it is measured.
    Capture {
        origin: Origin,
        place: Place,
        capture: Capture,
    },
    Reject(Place, String),
}

impl Delivery {
    pub fn is_empty(&self) -> bool {
        let is_silent = self.notices.is_empty() && self.failure.is_none() && self.lag.is_empty();
        is_silent && self.withdrawn.is_empty() && self.items.is_empty() && self.positions.is_empty()
    }

    /// How many rows a decoder may add at once.
    pub fn room(epoch_records: usize) -> usize {
        MOST_ITEMS.min(epoch_records)
    }

    pub fn is_full(&self, epoch_records: usize) -> bool {
        self.items.len() >= Delivery::room(epoch_records) || self.iq_bytes >= MOST_IQ_BYTES
    }

    pub fn reject(&mut self, place: Place, reason: String) {
        self.items.push(Item::Reject(place, reason));
    }

    pub fn set_position(&mut self, key: String, position: &impl Serialize) -> Result<()> {
        self.positions.insert(key, serde_json::to_string(position)?);
        Ok(())
    }
}

impl Origin {
    pub fn claim<K, V>(self, sequence: i64, key: K, change: Change<V>) -> Claim<K, V> {
        Claim { key, sequence, source: self.source, delivery: self.delivery, change }
    }
}

impl Place {
    /// All of a file.
    pub fn file(source: String) -> Place {
        Place { source, position: WHOLE_FILE.into() }
    }

    /// A line or cell of this file or message.
    pub fn within(&self, part: &str) -> Place {
        let position = match (self.position.as_str(), part) {
            (own, WHOLE_FILE) | (WHOLE_FILE, own) => own.to_string(),
            (own, part) => format!("{own}, {part}"),
        };
        Place { source: self.source.clone(), position }
    }
}

const WHOLE_FILE: &str = "file";

impl Item {
    /// The source of a claim.
    pub fn source(&self) -> Option<&str> {
        match self {
            Item::Node(origin, ..)
            | Item::Sample(origin, ..)
            | Item::Scene(origin, ..)
            | Item::Layer(origin, ..)
            | Item::Photo(origin, ..) => Some(&origin.source),
            Item::Capture { .. } | Item::Reject(..) => None,
        }
    }

    /// Turns a capture into the record or the reject that measuring it gave.
    pub fn settle(&mut self, measured: Measured) {
        let Item::Capture { origin, place, capture } = self else { return };
        let key =
            NodeKey { node_id: capture.node_id.clone(), time: capture.time, sensor: Sensor::Radio };
        *self = match measured.map(Measurement::Phases) {
            Ok(value) => Item::Node(
                origin.clone(),
                key,
                Change::Assert { revision: capture.revision, value },
            ),
            Err(reason) => Item::Reject(place.clone(), reason),
        };
    }

    /// A capture with its samples, which the item then no longer holds.
    pub fn take_capture(&mut self) -> Option<Capture> {
        let Item::Capture { capture, .. } = self else { return None };
        Some(Capture { iq: std::mem::take(&mut capture.iq), ..capture.clone() })
    }
}
