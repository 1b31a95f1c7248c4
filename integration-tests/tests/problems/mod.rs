//! What is wrong now, and who hears of it.

mod backup;
mod files;
mod mishaps;

use crate::support::{DRY_RULE, Farm, PROBE_HEADER, hour, wait_until};

const NODES: &str = "node_id,lon,lat\np1,10.001,50.001\np2,10.002,50.001\n";
const FIELDS: &str = r#"{"type": "FeatureCollection", "features": [{"type": "Feature",
"properties": {"name": "north"}, "geometry": {"type": "Polygon",
"coordinates": [[[10, 50], [10.003, 50], [10.003, 50.002], [10, 50.002], [10, 50]]]}}]}"#;
const LOGGER: &str = "inbox/probes/logger.csv";

/// Each rule needs the farm's other files in order to fire.
fn settings() -> String {
    format!(
        "{DRY_RULE}fields = ['north']\n\
         [[alerts]]\nname = 'lead'\nproperty = 'pb'\nabove = 100\nfields = ['north']\n"
    )
}

/// So many hours of a dry probe and a moist one.
fn readings(hours: i64) -> String {
    let rows = (0..hours).map(|at| format!("p1,{0},0.15\np2,{0},0.3{1}\n", hour(at), at % 10));
    rows.fold(PROBE_HEADER.to_string(), |all, row| all + &row)
}

/// A farm with nothing wrong, on which `dry` and `lead` will open.
fn healthy_farm() -> Farm {
    let farm = Farm::new(&settings());
    farm.write("nodes.csv", NODES);
    farm.write("fields.geojson", FIELDS);
    farm.write(LOGGER, readings(6));
    farm.write(
        "inbox/samples/lab.csv",
        "sample_id,lon,lat,date,Pb (mg/kg)\ns1,10.001,50.0015,2026-04-01,300\n",
    );
    farm
}

fn open_alerts(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT rule FROM alerts WHERE resolved_at IS NULL ORDER BY rule")
}

fn wait_for_problem(farm: &Farm, words: &str) {
    wait_until(&format!("a problem says {words:?}"), || farm.problems().contains(words));
}

fn wait_for_no_problems(farm: &Farm) {
    wait_until("the problems end", || farm.problems().is_empty() && farm.rejects().is_empty());
}
