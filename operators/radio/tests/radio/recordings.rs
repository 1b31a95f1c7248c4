//! Recordings that this project did not make: simulated elsewhere, or real.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use soilflow_radio::{OrientationFit, Packet, Prior, RadioError, Receiver, permittivity};
use soilflow_records::{Capture, Installation, Placement, SampleType, Time, real};

use crate::{errors, rms};

type Row = BTreeMap<String, String>;

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA")).join(path)
}

fn rows(path: &str) -> Vec<Row> {
    let mut reader = csv::Reader::from_path(data(path)).expect("a CSV file");
    reader.deserialize().map(|row| row.expect("a row")).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].trim().parse().expect("a number")
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).expect("a file")).expect("JSON")
}

/// Every SigMF recording in a folder, by node and time.
fn captures(folder: &str) -> Vec<Capture> {
    let paths =
        fs::read_dir(data(folder)).expect("a folder").map(|entry| entry.expect("a file").path());
    let read = |path: PathBuf| {
        let meta = json(&path);
        let (global, first) = (&meta["global"], &meta["captures"][0]);
        Some(Capture {
            node_id: global["soilflow:node_id"].as_str()?.into(),
            time: first["core:datetime"].as_str()?.parse().ok()?,
            revision: None,
            sample_type: match global["core:datatype"].as_str()? {
                "cf32_le" => SampleType::Cf32,
                "ci16_le" => SampleType::Ci16,
                "cu8" => SampleType::Cu8,
                _ => return None,
            },
            sample_rate_hz: real(global["core:sample_rate"].as_f64()?),
            carrier_hz: real(first["core:frequency"].as_f64()?),
            bandwidth_hz: real(global["soilflow:bandwidth"].as_f64()?),
            spreading_factor: global["soilflow:spreading_factor"].as_u64()? as u8,
            chirps_per_antenna: real(1.5),
            iq: fs::read(path.with_extension("sigmf-data")).ok()?,
        })
    };
    let metas = paths.filter(|path| path.extension().is_some_and(|end| end == "sigmf-meta"));
    let mut captures: Vec<Capture> = metas.map(|path| read(path).expect("SigMF")).collect();
    captures.sort();
    captures
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn single_captures_meet_the_targets() {
    let mut groups: BTreeMap<(u8, i32), Vec<f64>> = BTreeMap::new();
    for (capture, truth) in
        captures("chirps/single/chirps").iter().zip(rows("chirps/single/truth.csv"))
    {
        assert_eq!(*capture.node_id, truth["node_id"]);
        let phases = Receiver::default().measure(capture).expect(&capture.node_id);
        let errors =
            errors(&phases, ["phase_2", "phase_3", "phase_4"].map(|name| number(&truth, name)));
        assert!(
            errors.iter().all(|error| error.abs() < 4.0 * phases.sigma_rad.0),
            "{truth:?} {phases:?}"
        );
        assert!((phases.snr_db.0 - number(&truth, "snr_db")).abs() < 2.0, "{truth:?} {phases:?}");
        groups
            .entry((capture.spreading_factor, number(&truth, "snr_db") as i32))
            .or_default()
            .extend(errors);
    }
    for ((spreading_factor, snr_db), errors) in &groups {
        println!(
            "single, SF{spreading_factor} {snr_db} dB: {:.4} rad of {}",
            rms(errors),
            errors.len() / 3
        );
    }
    for (snr_db, target_rad) in [(10, 0.02), (0, 0.06), (-10, 0.2)] {
        assert!(rms(&groups[&(9, snr_db)]) < target_rad);
    }
}

/// The least-squares line of √ε on the 1450 nm voltage, on the SoilX training samples.
fn vnir_line() -> impl Fn(f64) -> f64 {
    let points: Vec<(f64, f64)> = rows("soilx/training.csv")
        .iter()
        .map(|row| (number(row, "vnir_1450"), number(row, "dielectric_permittivity").sqrt()))
        .collect();
    let mean = |term: &dyn Fn(f64, f64) -> f64| {
        points.iter().map(|&(x, y)| term(x, y)).sum::<f64>() / points.len() as f64
    };
    let (volts, index) = (mean(&|x, _| x), mean(&|_, y| y));
    let slope = mean(&|x, y| (x - volts) * (y - index)) / mean(&|x, _| (x - volts).powi(2));
    move |x| index + slope * (x - volts)
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn every_drydown_reading_is_within_3_percent() {
    let (line, mut receiver) = (vnir_line(), Receiver::default());
    let captures = captures("chirps/drydown/chirps");
    let (vnir, truth) = (rows("chirps/drydown/vnir/vnir.csv"), rows("chirps/drydown/truth.csv"));
    for node in rows("chirps/drydown/nodes.csv") {
        let id = node["node_id"].as_str();
        let column = |rows: &[Row], name| -> Vec<f64> {
            rows.iter().filter(|row| row["node_id"] == id).map(|row| number(row, name)).collect()
        };
        let placement =
            if node["placement"] == "upright" { Placement::Upright } else { Placement::Any };
        let installation = Installation { placement, ..Installation::unlisted(id.into()) };
        let own = captures.iter().filter(|capture| *capture.node_id == *id);
        let phases: Vec<_> = own.map(|capture| receiver.measure(capture).unwrap()).collect();
        assert_eq!(phases.len(), 48);

        for (sigma, bias) in
            [(0.22, 0.0), (0.3, 0.0), (0.4, 0.0), (0.5, 0.0), (0.22, 0.5), (0.4, -0.3)]
        {
            let packets: Vec<Packet> = (phases.iter().zip(column(&vnir, "vnir_1450")))
                .map(|(phases, volts)| Packet {
                    phases: phases.clone(),
                    prior: Some(Prior {
                        sqrt_permittivity: real(line(volts) + bias),
                        sigma: real(sigma),
                    }),
                })
                .collect();
            let mut fit = OrientationFit::default();
            let settled_at = packets.iter().position(|packet| {
                fit.observe(&installation, packet);
                fit.settled().is_some()
            });
            let mut relative = Vec::new();
            for (packet, truth) in packets.iter().zip(column(&truth, "permittivity")) {
                let found = permittivity(&installation, fit.settled().as_ref(), packet);
                relative.push(found.expect(id).value.0 / truth - 1.0);
                if placement == Placement::Upright {
                    assert_eq!(permittivity(&installation, None, packet), found);
                }
            }
            let worst = relative.iter().fold(0.0, |worst, error| error.abs().max(worst));
            println!(
                "drydown {id}, prior {bias:+} ± {sigma}: settled at {settled_at:?}, RMS {:.4}, worst {worst:.4}",
                rms(&relative)
            );
            assert!(worst < 0.03);
        }
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn steps_imposed_on_real_packets_are_recovered() {
    let (mut rng, mut receiver) = (ChaCha8Rng::seed_from_u64(6), Receiver::default());
    let measured = json(&data("field/lora-sf11/measured.json"));
    for (name, facts) in measured.as_object().unwrap() {
        let untouched = Capture {
            node_id: "meter".into(),
            time: Time(0),
            revision: None,
            sample_type: SampleType::Ci8,
            sample_rate_hz: real(2e6),
            carrier_hz: real(470e6),
            bandwidth_hz: real(125e3),
            spreading_factor: 11,
            chirps_per_antenna: real(1.5),
            iq: fs::read(data("field/lora-sf11").join(name)).unwrap(),
        };
        assert_eq!(receiver.measure(&untouched), Err(RadioError::NoSwitching));

        let start = facts["preamble_start_sample"].as_u64().unwrap() as usize;
        let (mut all, mut sigma) = (Vec::new(), 0.0);
        for rest in [0, 3].repeat(4) {
            let sent = [(); 3].map(|()| rng.random_range(-3.0..3.0));
            let turns = [0.0, sent[0], sent[1], sent[2]].map(f64::sin_cos);
            let iq = untouched.iq.as_chunks().0.iter().enumerate().flat_map(|(sample, &[i, q])| {
                let (sin, cos) =
                    turns.get(sample.saturating_sub(start) / 49_152).unwrap_or(&turns[rest]);
                let (i, q) = (f64::from(i as i8) * 100.0, f64::from(q as i8) * 100.0);
                [i * cos - q * sin, i * sin + q * cos].map(|part| (part as i16).to_le_bytes())
            });
            let stepped = Capture {
                sample_type: SampleType::Ci16,
                iq: iq.flatten().collect(),
                ..untouched.clone()
            };
            let phases = receiver.measure(&stepped).unwrap();
            assert!((phases.carrier_offset_hz.0 - facts["cfo_hz"].as_f64().unwrap()).abs() < 61.0);
            all.extend(errors(&phases, sent));
            sigma = phases.sigma_rad.0;
        }
        println!("{name}: {:.4} rad, sigma {sigma:.4}", rms(&all));
        assert!(rms(&all) < 0.05 && rms(&all) < 2.5 * sigma);
    }
}
