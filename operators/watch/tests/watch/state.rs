//! The state is small, forgets, and survives being stored.

use soilflow_records::{Digest, Texture, real};
use soilflow_watch::{Reading, Soil, Watch};

use crate::support::{DRY, Node, ROOTS, probe};

/// Three depths, watered every eleven days, under every kind of rule. The deepest dies on day 10.
/// Returns the state after each day, with one day's readings made wetter.
fn states(changed_day: Option<u32>, is_stored: bool) -> Vec<Watch> {
    let mut node =
        Node::new(&[DRY, ROOTS, "name='s'\nstuck_for='1d'", "name='q'\nsilent_for='6h'"]);
    let texture = Some((Texture::Loam, String::new()));
    node.soils.insert("North".into(), Soil { crop: Some("maize".into()), texture });
    let rounded = |moisture: f64| (moisture * 1e4).round() / 1e4;
    let mut states = Vec::new();
    for day in 0..30 {
        for hour in day * 24..day * 24 + 24 {
            let dried = 0.16 + 0.2 * (-f64::from(hour % 264) / 100.0).exp();
            let moisture = dried + if Some(day) == changed_day { 0.05 } else { 0.0 };
            for depth_cm in [10.0, 30.0, 60.0].into_iter().take(if day < 10 { 3 } else { 2 }) {
                node.observe(Reading {
                    frame: Some(Digest::of(&(hour, real(moisture)))),
                    temperature_c: Some(real((moisture * 500.0).round() / 10.0)),
                    ..probe(
                        f64::from(hour) + 490_008.0,
                        depth_cm,
                        rounded(moisture + depth_cm / 3e3),
                    )
                });
            }
        }
        if is_stored {
            node.watch =
                serde_json::from_str(&serde_json::to_string(&node.watch).unwrap()).unwrap();
        }
        states.push(node.watch.clone());
    }
    states
}

#[test]
fn a_correction_is_forgotten_within_a_week() {
    let original = states(None, false);
    // Day 9 has the dead sensor's newest value, and on day 11 the root zone gives it up. Those stay.
    for day in (0..23).filter(|day| ![9, 11].contains(day)) {
        let (changed, day) = (states(Some(day), false), day as usize);
        assert_ne!(changed[day], original[day]);
        assert_eq!(changed[day + 7..], original[day + 7..], "day {day}");
    }
}

#[test]
fn the_state_is_small_and_the_same_once_stored() {
    let stored = states(None, true);
    assert_eq!(stored, states(None, false));
    let bytes = stored.iter().map(|state| serde_json::to_string(state).unwrap().len()).max();
    println!("at most {} bytes for three depths and a root zone", bytes.unwrap());
    assert!(bytes < Some(3500));
}

#[test]
fn a_state_of_the_first_format_is_read() {
    let stored = r#"{"stay": "0000000000000000000000000000002a", "channels": [{
        "site": {"field_id": null, "depth_cm": 5.0}, "temperature": [0, 4.0], "latest": [],
        "episodes": [{"started_at": 0, "fired": null, "rule": {"name": "dry", "property": "moisture",
            "limit": {"Below": 0.2}, "clear_at": 0.2, "hold": {"secs": 60, "nanos": 0}}}]}]}"#;
    let mut node = Node::new(&[DRY]);
    node.watch = serde_json::from_str(stored).unwrap();
    node.hourly(&[0.1]);
    assert_eq!(node.episodes(), [(0.0, 0.0, None)]);
}
