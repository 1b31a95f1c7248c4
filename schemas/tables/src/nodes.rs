//! The tables that follow from nodes and probes.

use std::sync::Arc;

use soilflow_records::{NodeId, Real, Time};

use crate::table::table;

table! {
    /// The antenna phases of one packet.
    PhasesRow in "phases" by (node_id, time) {
        /// The node that sent the packet.
        node_id: NodeId,
        /// When the recording starts.
        time: Time as "UTC",
        /// The phase of antenna 2 against antenna 1.
        phase_2: Real as "rad",
        /// The phase of antenna 3 against antenna 1.
        phase_3: Real as "rad",
        /// The phase of antenna 4 against antenna 1.
        phase_4: Real as "rad",
        /// Signal to noise in the LoRa bandwidth.
        snr_db: Real as "dB",
        /// The standard error of each phase.
        phase_sigma: Real as "rad",
        /// The nominal carrier.
        carrier_hz: Real as "Hz",
        /// How far the received carrier was from the nominal one.
        carrier_offset_hz: Real as "Hz",
    }
}

table! {
    /// What was measured at one node, depth and time.
    Reading in "readings" by (node_id, time) {
        /// The node or probe.
        node_id: NodeId,
        /// Below the surface.
        depth_cm: Option<Real> as "cm",
        /// The field that the node lay in at the time.
        field_id: Option<Arc<str>>,
        /// When it was measured. A chirp paired with a VNIR row has the chirp's time.
        time: Time as "UTC",
        /// Relative permittivity, from the radio or as given.
        permittivity: Option<Real> as "1",
        /// Volumetric water content.
        moisture: Option<Real> as "m3/m3",
        /// The low end of the 90% interval. NULL for a probe.
        moisture_low: Option<Real> as "m3/m3",
        /// The high end of the 90% interval. NULL for a probe.
        moisture_high: Option<Real> as "m3/m3",
        /// What the checks found, separated by commas. Empty if nothing.
        flags: String,
        /// Whether the moisture passed the checks, and so reaches `latest` and alerts. False without a moisture.
        trusted: bool,
        /// Where the moisture comes from: `probe`, `vnir` or the name of a permittivity curve.
        method: Option<Arc<str>>,
        /// As reported. NULL if it is impossible, with the flag `bad_temperature`.
        soil_temperature: Option<Real> as "°C",
        /// The electrical conductivity of the bulk soil. NULL if it is impossible, with the flag `bad_ec`.
        bulk_ec: Option<Real> as "dS/m",
        /// Soil water tension, which rises as the soil dries. NULL if it is impossible, with the flag `bad_tension`.
        tension: Option<Real> as "kPa",
    }
}

table! {
    /// The mean moisture of one node's root zone at one time, as a rule with `limit = "FAO-56"` judges it.
    RootZoneReading in "root_zone_readings" by (node_id, time) {
        /// The node.
        node_id: NodeId,
        /// The field that the node lay in at the time.
        field_id: Option<Arc<str>>,
        /// The rule's name.
        rule: Arc<str>,
        /// When one of the depths within it gave a trusted moisture.
        time: Time as "UTC",
        /// The mean of those depths, each for the layer that is nearest to it.
        moisture: Real as "m3/m3",
        /// The low end of the 90% interval. NULL for probes.
        moisture_low: Option<Real> as "m3/m3",
        /// The high end of the 90% interval. NULL for probes.
        moisture_high: Option<Real> as "m3/m3",
        /// The rule's limit.
        threshold: Real as "m3/m3",
        /// How deep the root zone is.
        root_depth_cm: Real as "cm",
    }
}

table! {
    /// One output of the node model for one reading.
    NodeEstimate in "node_estimates" by (node_id, time) {
        /// The node.
        node_id: NodeId,
        /// The time of the reading.
        time: Time as "UTC",
        /// `moisture`, `n`, `p`, `k`, `c` or `al`.
        property: Arc<str>,
        /// The estimate. NULL if the model gave no finite number.
        value: Option<Real> as "see unit",
        /// The low end of the 90% interval.
        low: Option<Real> as "see unit",
        /// The high end of the 90% interval.
        high: Option<Real> as "see unit",
        /// Of the value and its interval.
        unit: Arc<str>,
        /// The model has shown skill on held-out data, and this input is like its training data.
        validated: bool,
        /// The model, as listed in `models`.
        model_id: Arc<str>,
    }
}
