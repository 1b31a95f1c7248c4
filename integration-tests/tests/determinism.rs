//! The same input gives the same tables, however it arrives and whatever befalls the run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Farm, PROBE_HEADER, VNIR_HEADER, data, hour, land, wait_until};

const RULES: &str = "[[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.24\nclear_at = 0.28\nfor = '5h'\n\
                     [[alerts]]\nname = 'wet'\nproperty = 'moisture'\nabove = 0.31\n";
const PROBES_HEADER: &str = "node_id,time,depth_cm,moisture,soil_temperature,revision";

#[derive(Clone)]
enum Record {
    Chirp { meta: Vec<u8>, iq: Vec<u8> },
    Vnir(String),
    Probe(String),
}

/// Three radio nodes and two probes over eight days, with gaps, frost, corrections and a bad row.
static RECORDS: LazyLock<Vec<Record>> = LazyLock::new(|| {
    let scratch = Farm::unmade();
    let folder = scratch.outside("simulated");
    // Readings at 23:59 and their VNIR rows at 00:01 lie in different days.
    scratch.ok(&[
        "simulate",
        "--nodes",
        "3",
        "--span",
        "8days",
        "--every",
        "6h",
        "--end",
        "2026-05-08T23:59:00Z",
        "--out",
        &folder,
    ]);
    let files = |kind: &str| {
        let mut paths: Vec<_> = fs::read_dir(Path::new(&folder).join(kind))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.sort();
        paths
    };
    let chirp = |pair: &[std::path::PathBuf]| Record::Chirp {
        iq: fs::read(&pair[0]).unwrap(),
        meta: fs::read(&pair[1]).unwrap(),
    };
    let mut records: Vec<_> = files("chirps").chunks(2).map(chirp).collect();
    records.extend(fs::read_to_string(&files("vnir")[0]).unwrap().lines().skip(1).map(|line| {
        let time = line.split(',').nth(1).unwrap();
        let later =
            chrono::DateTime::parse_from_rfc3339(time).unwrap() + chrono::TimeDelta::minutes(2);
        Record::Vnir(line.replace(time, &later.to_rfc3339()))
    }));
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for (node, depth) in [("p1", 10), ("p1", 30), ("p2", 10)] {
        for at in (0..192).step_by(3).filter(|at| !(70..125).contains(at)) {
            for revision in 0..if random.random_bool(0.2) { 3 } else { 1 } {
                let moisture = 0.26
                    + 0.07 * ((at + depth) as f64 / 14.0).sin()
                    + random.random_range(-0.02..0.02);
                let celsius = ["8", "8", "8", "8", "8", "", "", "-1"].choose(&mut random).unwrap();
                records.push(Record::Probe(format!(
                    "{node},{},{depth},{moisture:.3},{celsius},{revision}",
                    hour(at)
                )));
            }
        }
    }
    records.retain(|_| random.random_bool(0.95));
    records.push(Record::Probe("p1,yesterday,10,0.2,8,0".into()));
    records
});

static CLEAN: LazyLock<BTreeMap<&'static str, Vec<String>>> = LazyLock::new(|| {
    let farm = farm();
    deliver(&farm, "all", &RECORDS);
    farm.ok(&["run", "--once", "--workers", "1"]);
    assert!(farm.count("alerts") > 10 && farm.count("readings WHERE method = 'lab'") > 50);
    assert!(
        farm.count("readings WHERE flags LIKE '%frozen%'") > 10
            && farm.count("latest WHERE node_id IS NULL") > 1
    );
    farm.tables()
});

fn farm() -> Farm {
    let farm = Farm::new(RULES);
    let [(west, lat), (east, _)] = [land::centre(0), land::centre(1)];
    let rows = format!(
        "sim-000,{west},{lat},\np1,{west},{lat},\np2,{west},{lat},\np2,{east},{lat},{}\n",
        hour(140)
    );
    farm.write("nodes.csv", format!("node_id,lon,lat,since\n{rows}"));
    farm.write("fields.geojson", land::fields(2));
    farm
}

fn deliver(farm: &Farm, name: &str, records: &[Record]) {
    let (mut vnir, mut probes) = (format!("{VNIR_HEADER}\n"), format!("{PROBES_HEADER}\n"));
    for (index, record) in records.iter().enumerate() {
        match record {
            Record::Chirp { meta, iq } => {
                farm.write(&format!("inbox/chirps/{name}-{index}.sigmf-meta"), meta);
                farm.write(&format!("inbox/chirps/{name}-{index}.sigmf-data"), iq);
            }
            Record::Vnir(line) => vnir += &format!("{line}\n"),
            Record::Probe(line) => probes += &format!("{line}\n"),
        }
    }
    farm.write(&format!("inbox/vnir/{name}.csv"), vnir);
    farm.write(&format!("inbox/probes/{name}.csv"), probes);
}

/// Shuffles the records, doubles a fifth of them, and takes them in over four runs.
fn scattered(seed: u64, options: &[&str]) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut records = RECORDS.clone();
    records.extend(RECORDS.choose_multiple(&mut random, RECORDS.len() / 5).cloned());
    records.shuffle(&mut random);
    let farm = farm();
    // The last part is small, so that it revises closed days and opens few.
    for (run, part) in (seed..).zip(records.chunks(records.len() / 3 - 2)) {
        deliver(&farm, &format!("part-{run}"), part);
        let workers = (1 + run % 3).to_string();
        farm.ok(&[&["run", "--once", "--workers", &workers], options].concat());
    }
    farm.assert_tables_are(&CLEAN, &format!("seed {seed} with {options:?}"));
}

#[test]
fn shuffled_doubled_and_split_across_runs_and_workers() {
    (1..=4).for_each(|seed| scattered(seed, &[]));
}

#[test]
fn in_small_epochs() {
    scattered(5, &["--epoch-records", "15"]);
}

#[test]
fn evicting_every_day_after_every_epoch() {
    scattered(6, &["--epoch-records", "15", "--open-days", "0"]);
}

#[test]
fn serialising_all_that_workers_exchange() {
    scattered(7, &["--epoch-records", "60", "--serialise"]);
}

fn commits(farm: &Farm, table: &str) -> usize {
    fs::read_dir(farm.root().join("data/tables").join(table).join("_delta_log"))
        .map_or(0, Iterator::count)
}

#[test]
fn killed_again_and_again() {
    let mut random = ChaCha8Rng::seed_from_u64(8);
    let mut records = RECORDS.clone();
    records.shuffle(&mut random);
    let farm = farm();
    deliver(&farm, "all", &records);
    let mut kills = 0;
    for workers in ["1", "2", "3"].iter().cycle().take(12) {
        let before = commits(&farm, "observations");
        let mut live =
            farm.start(&["run", "--once", "--workers", workers, "--epoch-records", "12"]);
        // Just after the journal's commit, the other tables are still behind it.
        let more = random.random_range(1..4);
        while commits(&farm, "observations") < before + more && !live.has_ended() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_millis(
            *[0, 2, 5, 10, 40, 150].choose(&mut random).unwrap(),
        ));
        kills += usize::from(!live.has_ended());
    }
    assert!(kills >= 8, "only {kills} runs were still going");
    farm.run();
    farm.assert_tables_are(&CLEAN, "after the kills");
    assert_eq!(
        (farm.count("rejects"), farm.count("observations WHERE section = 'nodes'")),
        (1, records.len() - 1)
    );
}

#[test]
fn a_crash_between_the_journal_and_the_tables_is_made_good() {
    let farm = farm();
    let (late, early): (Vec<_>, Vec<_>) = RECORDS
        .iter()
        .cloned()
        .partition(|record| matches!(record, Record::Probe(line) if line.starts_with("p1")));
    deliver(&farm, "early", &early);
    farm.run();
    let tables = ["readings", "alerts", "latest", "rejects"];
    let logs = tables.map(|table| {
        (farm.root().join("data/tables").join(table).join("_delta_log"), commits(&farm, table))
    });
    deliver(&farm, "late", &late);
    // It has only a header, but another thread reads it, so it may get an epoch of its own.
    fs::remove_file(farm.root().join("inbox/vnir/late.csv")).unwrap();
    assert!(farm.run().contains("Commits: 1;"));
    for (log, kept) in logs {
        let mut entries: Vec<_> =
            fs::read_dir(log).unwrap().map(|entry| entry.unwrap().path()).collect();
        entries.sort();
        assert!(entries.len() > kept);
        entries[kept..].iter().for_each(|entry| fs::remove_file(entry).unwrap());
    }
    farm.run();
    farm.assert_tables_are(&CLEAN, "after the recovery");
    assert_eq!(farm.count("rejects"), 1);
}

/// A farm that has taken in so many days of five probes, a day to an epoch, and what it then held.
fn aged(days: i64) -> (Farm, f64) {
    let farm = Farm::new(RULES);
    let row = |at: i64, node: i64| {
        format!(
            "n{node},{},{:.3}\n",
            hour(at - 8760),
            0.27 + 0.07 * ((at + 9 * node) as f64 / 40.0).sin()
        )
    };
    let rows: String =
        (0..days * 24).step_by(6).flat_map(|at| (0..5).map(move |node| row(at, node))).collect();
    farm.write("inbox/probes/log.csv", format!("{PROBE_HEADER}{rows}"));
    let printed = farm.ok(&["run", "--once", "--epoch-records", "20"]);
    (farm, printed.trim_end().rsplit(' ').next().unwrap().parse().unwrap())
}

#[test]
fn the_dataflow_holds_no_more_after_300_days_than_after_30_and_files_follow_data() {
    let ((_, young), (farm, old)) = (aged(30), aged(300));
    println!("most records held: {young} in 30 days, {old} in 300");
    assert!(young > 50.0 && old <= 1.5 * young, "{young}, then {old}");
    assert_eq!(farm.count("readings"), 300 * 4 * 5);
    let plan =
        farm.ok(&["sql", "EXPLAIN ANALYZE SELECT sum(moisture) FROM readings", "--format", "csv"]);
    let files: usize = plan
        .split("files_ranges_pruned_statistics=")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(files < 40, "{files} files after 300 commits");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA and SOILFLOW_TEST_PYTHON"]
fn pythons_deltalake_reads_the_same_rows() {
    let farm = farm();
    deliver(&farm, "all", &RECORDS);
    farm.copy(&data("chirps/drydown/vnir"), "inbox/vnir");
    land::scene(
        Path::new(&farm.outside("scene.tif")),
        "2026-03-12T10:00:00Z",
        &land::wavelengths(),
    );
    farm.ok(&["send", "scenes", &farm.outside("scene.tif")]);
    farm.write("inbox/samples/lab.csv", land::sheet(25, land::potassium));
    // Enough commits for rewritten files, compaction and a checkpoint.
    let mut live = farm.start(&["run", "--once", "--epoch-records", "8"]);
    wait_until("it ends", || live.has_ended());
    assert!(
        farm.root().join("data/tables/readings/_delta_log/_last_checkpoint").exists(),
        "{}",
        live.printed()
    );

    let mut python = crate::support::python("compare_delta.py");
    let output = python.arg(env!("CARGO_BIN_EXE_soilflow")).arg(farm.root()).output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
