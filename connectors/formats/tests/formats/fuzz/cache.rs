//! A cache that has seen other inputs must change no result.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_formats::{Context, RowBatch, RowCache, node_rows};
use soilflow_records::Kind;
use soilflow_settings::Settings;

use super::mutate::mutate;
use super::{MAPPINGS, VOLTS, rounds};
use crate::context;

fn seeds() -> Vec<(Kind, String)> {
    let values = ["1.250", "0.30000000000000004", "2", "1e-1", "0.00002", "3.0", "-0"];
    let fields = VOLTS.split(',').zip(values).map(|(name, value)| format!("\"{name}\": {value}, "));
    let (fields, time) = (fields.collect::<String>(), "2026-05-01T06:00:00Z");
    let vnir = [
        format!(r#"{{"node_id": "n1", "time": "{time}", {fields}"permittivity": 12.125}}"#),
        format!(r#"{{"node_id":7.50,"permittivity":"9,5","temp":null,"time":"{time}"}}"#),
        format!("node_id,time,{VOLTS}\nn1,{time},{}", values.join(",")),
    ];
    let probes = [
        r#"{"node":" n1 ","ok":true,"rev":2,"time":1778765400,"vwc":0.25}"#,
        r#"{"time":"13/05/2026 10:00","vwc":0.2,"vwc":0.3},"#,
        r#"{"node":"é","time":"2026-05-01 06:00:00","vwc (%)":25.5,"depth (mm)":"1.250"}"#,
        r#"{"node":"n2","soil":{"moisture":0.2},"time":1778765400}"#,
        "node,time,vwc\nn1,2026-05-01 06:00:00,0.25",
        "time,vwc,battery\n2026-05-01 06:00:00,0.25,3.3",
        "node;time;vwc (%)\nn1;01/05/2026;25,5\nn2;13/05/2026;1.234",
        "node\ttime\tvwc\nn1\t1778765400\t0.2\nn2\t1778765400\t0.3",
    ];
    let vnir = vnir.into_iter().map(|seed| (Kind::Vnir, seed));
    vnir.chain(probes.map(|seed| (Kind::Probes, seed.into()))).collect()
}

/// The seed, or a copy with a byte or a part changed.
fn message(seed: &str, random: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = seed.as_bytes().to_vec();
    let at = random.random_range(0..bytes.len());
    let byte = *b"0019.,;-e\"\\ {}n\t\n\0\xff".choose(random).unwrap();
    match random.random_range(0..8) {
        0 | 1 => {}
        2 => bytes[at] = byte,
        3 => bytes.insert(at, byte),
        4 => drop(bytes.remove(at)),
        _ => return mutate(seed, random),
    }
    bytes
}

#[test]
fn a_warm_cache_gives_what_a_cold_one_gives() {
    let others = ["constants = { node_id = 'z' }\nmissing = ['0.25']", "columns = { time = 'ok' }"];
    let mapping = |toml: &&str| {
        let mut settings = Settings::parse(&format!("[[mappings]]\nfiles = '*'\n{toml}")).unwrap();
        settings.mappings.pop().filter(|_| !toml.is_empty())
    };
    let mappings: Vec<_> = MAPPINGS.iter().chain(&others).map(mapping).collect();
    let (seeds, mut cache, mut records) = (seeds(), RowCache::default(), 0);
    for round in 0..rounds() {
        let mut random = ChaCha8Rng::seed_from_u64(round);
        let (kind, seed) = seeds.choose(&mut random).unwrap();
        let mapping = mappings.choose(&mut random).unwrap().as_ref();
        for _ in 0..12 {
            let context = Context {
                name: ["north", "south"].choose(&mut random).unwrap(),
                from_topic: random.random(),
                key: random.random_ratio(1, 4).then_some("keyed"),
                ..context(mapping)
            };
            let bytes = message(seed, &mut random);
            let (limit, mut resume) = (*[1, usize::MAX].choose(&mut random).unwrap(), None);
            loop {
                let warm = cache.node_rows(
                    *kind,
                    RowBatch { from: 0, bytes: &bytes, resume: resume.as_ref(), limit },
                    &context,
                );
                let cold = node_rows(*kind, &bytes, resume.as_ref(), limit, &context);
                // Unlike equality, the text tells 0 from -0.
                assert_eq!(format!("{warm:?}"), format!("{cold:?}"), "{}", bytes.escape_ascii());
                records += warm.as_ref().map_or(0, |rows| rows.records.len() as u64);
                let Some(rows) = warm.ok().filter(|rows| rows.more) else { break };
                resume = Some(rows.bookmark);
            }
        }
    }
    assert!(records > rounds(), "only {records} records");
}
