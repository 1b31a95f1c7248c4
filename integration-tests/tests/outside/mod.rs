//! Agreement with other readers, stores and PostgreSQL.

mod bucket;

use std::path::Path;
use std::process::Command;

use bucket::Bucket;
use chrono::{DateTime, TimeDelta};

use crate::support::{Farm, PROBE_HEADER, hour, python};

fn project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// What a command printed.
#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{out}{errors}");
    out
}

#[test]
#[ignore = "needs SOILFLOW_TEST_PYTHON"]
fn deltalake_filters_the_files_that_format_1_wrote() {
    let farm = Farm::unmade();
    std::fs::create_dir(farm.root()).unwrap();
    let stored = project("integration-tests/stored/format-1/farm.tar.gz");
    succeeds(Command::new("tar").arg("-xzf").arg(stored).arg("-C").arg(farm.root()));
    farm.run();
    succeeds(python("compare_delta.py").arg(env!("CARGO_BIN_EXE_soilflow")).arg(farm.root()));
}

#[test]
fn a_store_that_fails_after_writing_or_asks_for_a_retry_is_not_another_writer() {
    let bucket = Bucket::start();
    let farm =
        Farm::new(&format!("[storage]\nurl = 's3://soil/farm'\nendpoint = '{}'\n", bucket.url));
    let with_keys = |arguments: &[&str]| {
        let keys = [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test")];
        succeeds(farm.command(arguments).envs(keys))
    };
    for at in 0..2 {
        farm.write(
            &format!("inbox/probes/{at}.csv"),
            format!("{PROBE_HEADER}a,{},0.3\n", hour(at)),
        );
        with_keys(&["run", "--once"]);
    }
    let times = with_keys(&["sql", "SELECT time FROM readings ORDER BY 1", "--format", "csv"]);
    assert_eq!(times, format!("time\n{}\n{}\n", hour(0), hour(1)));
    assert!(bucket.mishaps() > 60, "{}", bucket.mishaps());
}

/// Three nodes over the two nights on which Europe's clocks changed in 2025, and some samples.
fn farm_for_queries() -> Farm {
    let farm = Farm::new("");
    let mut rows = String::from("node_id,time,depth_cm,moisture\n");
    for (node, depth, minutes) in [("north-1", "10", 30), ("north-2", "25", 47), ("South", "", 185)]
    {
        for start in ["2025-03-28T22:00:00Z", "2025-10-24T22:00:00Z"] {
            for step in 0..3000 / minutes {
                let time = DateTime::parse_from_rfc3339(start).unwrap()
                    + TimeDelta::minutes(step * minutes)
                    + TimeDelta::milliseconds(minutes % 5 * step * 625);
                let moisture = (200 + step * minutes % 23 * 5) as f64 / 1000.0;
                rows += &format!("{node},{},{depth},{moisture}\n", time.to_rfc3339());
            }
        }
    }
    farm.write("inbox/probes/nights.csv", rows);
    farm.write(
        "inbox/samples/lab.csv",
        "sample_id,date,lon,lat,pH,K (mg/kg)\nA1,2025-03-10,15,52,6.5,120\nA2,2025-03-31,15.1,52,5.5,\n\
         B7,2024-12-30,15.2,52,7.25,98.5\n",
    );
    farm.run();
    assert_eq!((farm.count("readings"), farm.count("samples")), (358, 5), "{}", farm.rejects());
    farm
}

#[test]
#[ignore = "needs SOILFLOW_TEST_PYTHON, and installs PostgreSQL"]
fn each_answer_over_the_wire_is_postgresqls_or_an_error() {
    let postgres = succeeds(Command::new(project("scripts/server")).arg("postgres"));
    let farm = farm_for_queries();
    let live = farm.start(&["run", "--postgres", "127.0.0.1:0"]);
    let mut compare = python("compare_postgres.py");
    compare.args([postgres.trim(), &live.printed_after("PostgreSQL: ")]);
    println!("{}", succeeds(compare.arg(project("integration-tests/cases/outside/queries.sql"))));
}
