//! The logs: tables whose rows depend on the order in which input arrived.

use std::sync::Arc;

use arrow::datatypes::Schema;
use soilflow_records::{Digest, NodeId, Real, Time};

use crate::table::table;
use crate::{Layout, Table};

table! {
    /// One piece of input that could not be used.
    Reject in "rejects" {
        /// The file, from the farm's folder, or the topic.
        source: Arc<str>,
        /// Where in the source: a line, or a partition and offset.
        position: String,
        /// The cause.
        reason: String,
        /// When it was rejected.
        received_at: Time as "UTC",
    }
}

table! {
    /// One thing that happened to a notice about an alert or a problem.
    Notification in "notifications" {
        /// When it happened.
        time: Time as "UTC",
        /// `queued`, `delivered`, `failing` (at the first failure), `dropped` or `acknowledged`.
        event: String,
        /// The notice. Every try at every destination carries this id. NULL for an acknowledgement.
        notice_id: Option<String>,
        /// What the notice says: `firing`, `repeat`, `resolved` or `withdrawn`.
        status: Option<String>,
        /// The destination's name.
        destination: Option<String>,
        /// The episode, as in `alerts` at the time, or a name for the problem.
        alert_id: String,
        /// Its rule, or `problem`.
        rule: String,
        /// Its node, field or sample, or the problem's subject.
        subject: Arc<str>,
        /// The notice's text, or why it failed. For mail, the address comes first. For an acknowledgement, who gave it.
        detail: Option<String>,
        /// The depth of the alert's sensor, or the lower edge of its sampled layer.
        depth_cm: Option<Real> as "cm",
        /// The upper edge of that layer.
        depth_from_cm: Option<Real> as "cm",
    }
}

table! {
    /// One entry of the journal, from which every other table is derived.
    Observation in "observations" by (node_id, time) in files of section {
        /// The entry's place in the order of arrival.
        sequence: i64,
        /// The commit that it came with.
        epoch: i64,
        /// `nodes`, `samples`, `scenes`, `layers`, `photos`, `rejects` or `notices`; `days` or `state` for bookkeeping.
        section: Arc<str>,
        /// In bookkeeping, what the entry is about. A later entry with this key replaces it.
        key: Option<String>,
        /// The node that it is about.
        node_id: Option<NodeId>,
        /// The time of a node's record, or the start of a node-day.
        time: Option<Time> as "UTC",
        /// The file or message that it came from.
        source: Option<Arc<str>>,
        /// The entry itself, as JSON. NULL for a node's record, which has the columns that follow.
        body: String,
    }
}

table! {
    /// What an entry of the section `nodes` has in place of a body.
    NodeObservation in "observations" {
        /// What measured a node's record: `radio`, `vnir` or `probe`.
        sensor: Option<Arc<str>>,
        /// `withdraw` if its source took the record back, and `retract` if a person did.
        change: Option<Arc<str>>,
        /// Among records of one sensor and time, the highest wins.
        revision: Option<i64>,
        /// The hash of the message or file that brought it, by which a redelivery is known.
        delivery: Option<Digest>,
        /// A probe's depth, if its row gave one.
        depth_cm: Option<Real> as "cm",
        /// A probe's volumetric water content, before any offset.
        moisture: Option<Real> as "m3/m3",
        /// As a probe or a VNIR module reported it.
        soil_temperature: Option<Real> as "°C",
        /// The electrical conductivity of the bulk soil.
        bulk_ec: Option<Real> as "dS/m",
        /// Soil water tension.
        tension: Option<Real> as "kPa",
        /// Whether a probe's source says that the soil may be frozen.
        frozen: Option<bool>,
        /// The hash of a LoRaWAN uplink, which a repeat of it shares.
        frame: Option<Digest>,
        /// The relative permittivity that a VNIR row gave.
        permittivity: Option<Real> as "1",
        /// The photodiode voltage at 460 nm.
        vnir_460: Option<Real> as "V",
        /// The photodiode voltage at 620 nm.
        vnir_620: Option<Real> as "V",
        /// The photodiode voltage at 1200 nm.
        vnir_1200: Option<Real> as "V",
        /// The photodiode voltage at 1300 nm.
        vnir_1300: Option<Real> as "V",
        /// The photodiode voltage at 1450 nm.
        vnir_1450: Option<Real> as "V",
        /// The photodiode voltage at 1550 nm.
        vnir_1550: Option<Real> as "V",
        /// The photodiode voltage at 1650 nm.
        vnir_1650: Option<Real> as "V",
        /// The phase of antenna 2 against antenna 1.
        phase_2: Option<Real> as "rad",
        /// The phase of antenna 3 against antenna 1.
        phase_3: Option<Real> as "rad",
        /// The phase of antenna 4 against antenna 1.
        phase_4: Option<Real> as "rad",
        /// The standard error of each phase.
        phase_sigma: Option<Real> as "rad",
        /// Signal to noise in the LoRa bandwidth.
        snr_db: Option<Real> as "dB",
        /// The nominal carrier.
        carrier_hz: Option<Real> as "Hz",
        /// How far the received carrier was from the nominal one.
        carrier_offset_hz: Option<Real> as "Hz",
    }
}

/// All columns of the journal. Each of its files has only those that its entries use.
pub fn journal_layout() -> Layout {
    let (entries, records) = (Observation::layout(), NodeObservation::layout());
    let fields = entries.schema.fields().iter().chain(records.schema.fields()).map(|field| {
        field.as_ref().clone().with_nullable(field.is_nullable() || field.name() == "body")
    });
    Layout { schema: Arc::new(Schema::new(Vec::from_iter(fields))), ..entries }
}
