//! The decoders of what nodes and probes report.

mod chirps;
mod rows;

use soilflow_engine::Registry;
use soilflow_engine::sources::{Preview, preview_numbers};
use soilflow_records::{Kind, Measurement, NodeKey};

pub(crate) fn register(registry: &mut Registry) {
    registry.feed(chirps::Chirps).feed(rows::Rows(Kind::Probes)).feed(rows::Rows(Kind::Vnir));
}

/// A record under the names of the tables' columns.
fn preview(key: &NodeKey, measurement: &Measurement) -> Vec<Preview> {
    let mut row = vec![("node_id", key.node_id.to_string()), ("time", key.time.to_string())];
    match measurement {
        Measurement::Probe(probe) => row.extend([
            ("depth_cm", preview_numbers(probe.depth_cm)),
            ("moisture", preview_numbers(probe.moisture)),
            ("soil_temperature", preview_numbers(probe.soil_temperature_c)),
            ("bulk_ec", preview_numbers(probe.bulk_ec)),
            ("tension", preview_numbers(probe.tension_kpa)),
        ]),
        Measurement::Vnir(vnir) => row.extend([
            ("volts", preview_numbers(vnir.volts.into_iter().flatten())),
            ("permittivity", preview_numbers(vnir.permittivity)),
            ("soil_temperature", preview_numbers(vnir.soil_temperature_c)),
        ]),
        Measurement::Phases(phases) => row.extend([
            ("phases", preview_numbers(phases.radians)),
            ("sigma", preview_numbers([phases.sigma_rad])),
            ("snr_db", preview_numbers([phases.snr_db])),
        ]),
    }
    vec![row]
}
