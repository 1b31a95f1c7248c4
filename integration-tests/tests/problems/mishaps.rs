//! Random mishaps on a running farm, each undone again.

use std::collections::BTreeSet;
use std::fs;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{FIELDS, LOGGER, healthy_farm, open_alerts, readings, settings};
use super::{wait_for_no_problems, wait_for_problem};
use crate::support::{Farm, PROBE_HEADER, hour, wait_until};

const RUN: [&str; 5] = ["run", "--http", "127.0.0.1:0", "--now", "2026-05-04T00:00:00Z"];
const NEWER: &str = "inbox/probes/newer.csv";

/// A file that is written, or with no content deleted, and words of the problem that this is.
struct Mishap {
    file: &'static str,
    content: Option<String>,
    words: &'static str,
}

fn mishaps() -> Vec<Mishap> {
    let write = |file, content: &str, words| Mishap { file, content: Some(content.into()), words };
    let delete = |file, words| Mishap { file, content: None, words };
    let set = |more: &str, words| write("farm.toml", &format!("{}{more}\n", settings()), words);
    let log = |more: &str, words| write(LOGGER, &format!("{}{more}\n", readings(6)), words);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let impossible = (6..9).map(|at| format!("p2,{},47", hour(at))).collect::<Vec<_>>();
    vec![
        set("belwo = 3", "belwo"),
        set("[server]\nquery_time = '1m'", "[server] has changed"),
        set("[[alerts]]\nname = 'x'\nproperty = 'ph'\nbelow = 6\nfields = ['nroth']", "nroth"),
        set(&format!("[kafka]\nbrokers = '{closed}'"), "127.0.0.1"),
        set("[[mappings]]\nfiles = 'logger.csv'\ntime_format = '%d.%m.%Y'", "logger.csv"),
        write("farm.toml", "", "confirm farm.toml"),
        delete("farm.toml", "confirm farm.toml"),
        write("nodes.csv", "", "confirm nodes.csv"),
        write("nodes.csv", "node_id,lon,lat\np1,ten,50\n", "nodes.csv"),
        delete("nodes.csv", "confirm nodes.csv"),
        write("fields.geojson", "", "confirm fields"),
        write("fields.geojson", &FIELDS[..90], "fields"),
        delete("fields.geojson", "confirm fields"),
        write("inbox/stray.csv", &readings(1), "inbox/stray.csv"),
        write("inbox/probe/misfiled.csv", &readings(1), "inbox/probe"),
        write("inbox/samples/damaged.xlsx", "PK\x03\x04 and no more", "damaged.xlsx"),
        log(&impossible.join("\n"), "logger.csv"),
        log("p2,2026-05-0l 09:00,0.3", "2026-05-0l"),
    ]
}

/// The stored rows, and the open alerts.
fn held(farm: &Farm) -> BTreeSet<String> {
    let query = "SELECT concat(node_id, ' ', time, ' ', moisture, ' ', field_id) FROM readings \
        UNION ALL SELECT concat(sample_id, ' ', value, ' ', field_id) AS sample FROM samples \
        UNION ALL SELECT alert_id FROM alerts WHERE resolved_at IS NULL";
    farm.lines(query).into_iter().collect()
}

#[test]
fn mishaps_lose_nothing_and_are_problems_while_they_last() {
    let seed = std::env::var("SOILFLOW_SEED").map_or(14, |seed| seed.parse().unwrap());
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (farm, mut to_come) = (healthy_farm(), mishaps());
    to_come.shuffle(&mut random);
    farm.write(NEWER, PROBE_HEADER);
    let mut live = farm.start(&RUN);
    wait_until("the alerts open", || open_alerts(&farm).len() == 2);
    let (mut before, mut hours) = (held(&farm), 24);

    while !to_come.is_empty() {
        // Up to three at once, each in another file.
        let (most, mut files) = (random.random_range(1..=3), BTreeSet::new());
        let is_next = |it: &mut Mishap| files.len() < most && files.insert(it.file);
        let lasting: Vec<_> = to_come.extract_if(.., is_next).collect();
        let path = |mishap: &Mishap| farm.root().join(mishap.file);
        let put = |mishap: &Mishap, content: &Option<String>| match content {
            Some(content) => farm.write(mishap.file, content),
            None => fs::remove_file(path(mishap)).unwrap(),
        };
        let originals: Vec<_> =
            lasting.iter().map(|it| fs::read_to_string(path(it)).ok()).collect();
        lasting.iter().for_each(|mishap| put(mishap, &mishap.content));
        lasting.iter().for_each(|mishap| wait_for_problem(&farm, mishap.words));
        if !files.contains("farm.toml") && random.random_bool(0.5) {
            drop(live);
            live = farm.start(&RUN);
        }

        // The farm goes on working meanwhile.
        hours += 1;
        farm.append(NEWER, &format!("p1,{},0.14\n", hour(hours)));
        let newest = format!("readings WHERE time = '{}'", hour(hours));
        wait_until("a new reading is stored", || farm.count(&newest) == 1);
        let (problems, words) = (farm.problems(), lasting.iter().map(|mishap| mishap.words));
        let case = format!("seed {seed}, with {:?}", words.clone().collect::<Vec<_>>());
        assert!(words.clone().all(|words| problems.contains(words)), "{case}: {problems}");

        let mut check = |when| {
            let now = held(&farm);
            assert_eq!(before.difference(&now).next(), None, "{case}: lost {when}");
            before = now;
        };
        check("while they lasted");
        lasting.iter().zip(&originals).for_each(|(mishap, original)| put(mishap, original));
        wait_for_no_problems(&farm);
        check("once they were undone");
    }

    let clean = healthy_farm();
    clean.copy(&farm.root().join(NEWER), "inbox/probes");
    clean.ok(&["run", "--once", RUN[3], RUN[4]]);
    let expected = clean.tables();
    // Forecasts and advice follow the last reading in a later epoch, which a stop does not wait for.
    wait_until(&format!("the tables are a clean run's, with seed {seed}"), || {
        farm.tables() == expected
    });
    live.stop();
    farm.assert_tables_are(&expected, &format!("seed {seed}"));
    assert_eq!(farm.problems() + &farm.rejects(), "");
}
