//! Rows from probes and VNIR modules, and probes' uplinks.

use std::cell::Cell;
use std::path::Path;

use soilflow_engine::sources::{Decoder, Failure, Feed, InputFormat, Preview, RowBatch, Shape};
use soilflow_formats::{Bookmark, RowCache};
use soilflow_records::{Device, Digest, Kind, Measurement, NodeKey, NodeRecord, Sensor, Time};

use crate::Nodes;
use crate::devices::node_apart;

thread_local! {
    /// One that a panic has passed through is not put back.
    static CACHE: Cell<Option<Box<RowCache>>> = Cell::default();
}

pub(super) struct Rows(pub Kind);

impl Feed for Rows {
    type Section = Nodes;

    fn format(&self) -> InputFormat {
        let words =
            if self.0 == Kind::Vnir { "vnir" } else { "probe probes logger loggers sensors" };
        InputFormat { is_stream: true, ..InputFormat::new(self.0, Shape::Table, words) }
    }

    fn decode_rows(
        &self,
        batch: RowBatch,
        decoder: &mut Decoder<Nodes>,
    ) -> Result<(Bookmark, bool), Failure> {
        let mut cache = CACHE.take().unwrap_or_default();
        let rows = cache.node_rows(self.0, batch, &decoder.context);
        CACHE.set(Some(cache));
        let rows = rows?;
        for (row, NodeRecord { node_id, time, revision, measurement, device }) in rows.records {
            let key = NodeKey { node_id, time, sensor: Sensor::of(&measurement) };
            decoder.add(row, key, revision, measurement).device = device;
        }
        decoder.reject_rows(rows.rejects);
        Ok((rows.bookmark, rows.more))
    }

    fn preview(&self, key: &NodeKey, value: &Measurement, _: &Path) -> Vec<Preview> {
        super::preview(key, value)
    }

    fn subject(&self, key: &NodeKey, _: &Measurement) -> Option<Digest> {
        Some(Digest::of(&key.node_id))
    }

    fn series<'k>(&self, key: &'k NodeKey) -> Option<(&'k str, Time)> {
        Some((&key.node_id, key.time))
    }

    fn key_apart(&self, key: &NodeKey, device: &Device) -> Option<NodeKey> {
        Some(NodeKey { node_id: node_apart(device).into(), ..key.clone() })
    }
}
