//! Recordings of LoRa packets. Each is measured on the thread that reads it, and only its phases are kept.

use std::cell::Cell;
use std::path::Path;

use soilflow_engine::sources::{Decoder, Failure, Feed, InputFormat, Preview, Shape};
use soilflow_radio::Receiver;
use soilflow_records::{Kind, Measurement, NodeKey, Sensor};

use crate::Nodes;

thread_local! {
    /// One that a panic has passed through is not put back.
    static RECEIVER: Cell<Option<Box<Receiver>>> = Cell::default();
}

pub(super) struct Chirps;

impl Feed for Chirps {
    type Section = Nodes;

    fn format(&self) -> InputFormat {
        let words = "chirp chirps sigmf recordings";
        InputFormat { is_stream: true, ..InputFormat::new(Kind::Chirps, Shape::Recording, words) }
    }

    fn decode(&self, parts: &[&[u8]], decoder: &mut Decoder<Nodes>) -> Result<(), Failure> {
        let [meta, data] = parts else {
            let reason = "not a SigMF recording, which is a pair of files, NAME.sigmf-meta and \
                          NAME.sigmf-data";
            return Err(Failure::Refused(reason.into()));
        };
        let (capture, iq) = soilflow_formats::capture_in(meta, data, &decoder.context)?;
        let mut receiver = RECEIVER.take().unwrap_or_default();
        let phases = receiver.measure_samples(&capture, iq);
        RECEIVER.set(Some(receiver));
        let phases = phases.map_err(|error| error.to_string())?;
        let key = NodeKey { node_id: capture.node_id, time: capture.time, sensor: Sensor::Radio };
        decoder.add(1, key, capture.revision, Measurement::Phases(phases));
        Ok(())
    }

    fn preview(&self, key: &NodeKey, value: &Measurement, _: &Path) -> Vec<Preview> {
        super::preview(key, value)
    }

    fn message_key(&self, metadata: &[u8]) -> Option<String> {
        let metadata: serde_json::Value = serde_json::from_slice(metadata).ok()?;
        metadata["global"]["soilflow:node_id"].as_str().map(String::from)
    }
}
