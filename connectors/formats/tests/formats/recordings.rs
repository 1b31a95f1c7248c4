use serde_json::{Value, json};
use soilflow_formats::{Context, capture, sigmf_meta};
use soilflow_records::{Capture, SampleType, real};

use crate::{assert_says, context, with};

fn example() -> Capture {
    Capture {
        node_id: "a".into(),
        time: "2026-05-01T00:00:00.25Z".parse().unwrap(),
        revision: Some(2),
        sample_type: SampleType::Ci16,
        sample_rate_hz: real(250e3),
        carrier_hz: real(868.1e6),
        bandwidth_hz: real(125e3),
        spreading_factor: 9,
        chirps_per_antenna: real(2.0),
        iq: (0..16).collect(),
    }
}

/// The example with one field changed. Null removes it.
fn changed(name: &str, value: Value, context: &Context) -> Result<Capture, String> {
    let mut meta: Value = serde_json::from_str(&sigmf_meta(&example())).unwrap();
    let is_global = meta["global"].get(name).is_some();
    (if is_global { &mut meta["global"] } else { &mut meta["captures"][0] })[name] = value;
    capture(meta.to_string().as_bytes(), example().iq, context)
}

#[test]
fn metadata_round_trips() {
    for sample_type in [SampleType::Cf32, SampleType::Ci16, SampleType::Ci8, SampleType::Cu8] {
        let sent = Capture { sample_type, ..example() };
        assert_eq!(
            capture(sigmf_meta(&sent).as_bytes(), sent.iq.clone(), &context(None)),
            Ok(sent)
        );
    }
}

#[test]
fn fields_that_move_the_samples_are_honoured() {
    let iq = |name, count: u8| changed(name, json!(count), &context(None)).unwrap().iq;
    assert_eq!(iq("core:header_bytes", 4), example().iq[4..]);
    assert_eq!(iq("core:sample_start", 2), example().iq[8..]);
    assert_eq!(iq("core:trailing_bytes", 4), example().iq[..12]);
}

#[test]
fn wrong_metadata_is_refused_by_name() {
    let cases = [
        ("core:datatype", json!("ci16_be"), "big-endian"),
        ("core:datatype", json!("rf32_le"), "real samples"),
        ("core:num_channels", json!(2), "core:num_channels"),
        ("core:header_bytes", json!(3), "truncated"),
        ("core:sample_start", json!(u64::MAX), "truncated"),
        ("core:sample_rate", json!(100e3), "below the bandwidth"),
        ("core:frequency", json!(915), "in Hz"),
        ("core:datetime", json!("2099-01-01T00:00:00Z"), "future"),
        ("soilflow:spreading_factor", json!(13), "7 to 12"),
        ("soilflow:bandwidth", Value::Null, "constants = { bandwidth"),
    ];
    for (name, value, cause) in cases {
        assert_says(&changed(name, value, &context(None)).unwrap_err(), &[cause]);
    }
    assert_says(
        &capture(b"{\"global\":", Vec::new(), &context(None)).unwrap_err(),
        &["broken JSON"],
    );
}

#[test]
fn the_key_and_then_constants_stand_in() {
    with("constants = { node_id = 'c', spreading_factor = 11 }", |mapped| {
        let keyed = Context { key: Some("k"), ..*mapped };
        assert_eq!(&*changed("soilflow:node_id", Value::Null, &keyed).unwrap().node_id, "k");
        assert_eq!(&*changed("soilflow:node_id", Value::Null, mapped).unwrap().node_id, "c");
        assert_says(
            &changed("soilflow:node_id", json!("a"), &keyed).unwrap_err(),
            &["contradicts"],
        );
        assert_eq!(
            changed("soilflow:spreading_factor", Value::Null, mapped).unwrap().spreading_factor,
            11
        );
        assert_eq!(
            changed("soilflow:chirps_per_antenna", Value::Null, mapped).unwrap().chirps_per_antenna,
            1.5
        );
    });
}
