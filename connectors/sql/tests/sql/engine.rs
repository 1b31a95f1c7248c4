//! Answers, formats and versions.

use std::io::ErrorKind;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use soilflow_sql::{Engine, Format, Param};
use soilflow_tables::{Reading, Reject, Table};

use crate::support::*;

fn count(engine: &Engine, sql: &str, params: Vec<Param>) -> i64 {
    futures::executor::block_on(async {
        let batch = engine.rows(sql, params).await.unwrap().next().await.unwrap().unwrap();
        batch.column(0).as_primitive::<Int64Type>().value(0)
    })
}

#[test]
fn each_format_keeps_text_harmless() {
    let farm = Farm::with_two_readings();
    let engine = Engine::new(&farm.storage, layouts(), None).unwrap();
    let sql = "SELECT node_id, -moisture AS m, depth_cm AS d FROM readings ORDER BY 1";
    assert_eq!(
        printed(&engine, sql, Format::Csv).unwrap(),
        "node_id,m,d\n'=south,-0.5,\nnorth,-0.25,\n"
    );
    assert_eq!(
        printed(&engine, sql, Format::Json).unwrap(),
        "[{\"node_id\":\"=south\",\"m\":-0.5,\"d\":null},{\"node_id\":\"north\",\"m\":-0.25,\"d\":null}]\n"
    );
    assert!(printed(&engine, "SELECT chr(27) AS c", Format::Table).unwrap().contains("\\u{1b}"));

    let nothing = |format| printed(&engine, "SELECT rule FROM alerts", format).unwrap();
    assert_eq!(nothing(Format::Csv), "rule\n");
    assert_eq!(nothing(Format::Json), "[]\n");
    assert_eq!(nothing(Format::Table), "+------+\n| rule |\n+------+\n+------+\n");
}

#[test]
fn a_failure_to_write_stays_an_io_error() {
    let farm = Farm::new();
    let error = farm.engine(AMPLE).print("SELECT 1", Format::Csv, &mut &mut [0u8; 1][..]);
    assert_eq!(
        error.unwrap_err().downcast::<std::io::Error>().unwrap().kind(),
        ErrorKind::WriteZero
    );
}

#[test]
fn parameters_are_values() {
    let farm = Farm::with_two_readings();
    let engine = farm.engine(AMPLE);
    let sql = "SELECT count(*) FROM readings WHERE node_id = $1 AND time >= $2 AND moisture < $3";
    let with = |node: &str, time, most| {
        count(&engine, sql, vec![Param::Text(node.into()), Param::Time(time), Param::Number(most)])
    };
    assert_eq!(with("north", at(0, 0), 0.3), 1);
    assert_eq!(with("north", at(0, 1), 0.3), 0);
    assert_eq!(with("north", at(0, 0), 0.25), 0);
    assert_eq!(with("' OR ''='", at(0, 0), 1.0), 0);

    let number = |sql, number| count(&engine, sql, vec![Param::Number(number)]);
    assert_eq!(number("SELECT count(*) FROM (SELECT * FROM readings LIMIT $1)", 1.0), 1);
    assert_eq!(number("SELECT count(*) FROM generate_series(1, 9) WHERE value < $1", 2.5), 2);
}

#[test]
fn each_query_sees_the_newest_commit() {
    let farm = Farm::new();
    let engine = farm.engine(AMPLE);
    // Past a checkpoint of the log, and several merges of files.
    for commits in 0..45 {
        if commits % 11 < 2 {
            let both = "SELECT count(*), (SELECT count(DISTINCT time) FROM readings) FROM readings";
            assert_eq!(answer(&engine, both), format!("{commits},{commits}"));
        }
        farm.add(&[reading("north", 0, commits, 0.2)]);
    }
    assert_eq!(answer(&engine, "SELECT max(time) FROM readings"), "2026-01-01T00:44:00Z");
}

#[test]
fn a_query_keeps_its_version_while_commits_go_on() {
    let farm = Farm::with_two_readings();
    let engine = farm.engine(AMPLE);
    // The second read of the table starts only when the first part's rows have been taken.
    let sql = "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL \
               SELECT n + 1 FROM r, readings WHERE node_id = 'north' AND n < 12) SELECT n FROM r";
    let mut rows = futures::executor::block_on(engine.rows(sql, Vec::new())).unwrap();
    farm.add(&[reading("north", 0, 1, 0.2)]);
    let batches = std::iter::from_fn(|| futures::executor::block_on(rows.next()));
    assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 13);
}

#[test]
fn the_clock_moves_between_queries() {
    let farm = Farm::new();
    let engine = farm.engine(AMPLE);
    assert_ne!(answer(&engine, "SELECT now()"), answer(&engine, "SELECT now()"));
}

#[test]
fn filters_skip_files_and_row_groups() {
    let farm = Farm::new();
    for day in [0, 40, 80] {
        let node = |node| (0..100).map(move |m| reading(&format!("n{node:03}"), day, m, 0.2));
        farm.add(&(0..400).flat_map(node).collect::<Vec<_>>());
    }
    let engine = farm.engine(AMPLE);
    let filter = "FROM readings WHERE node_id IN ('n007', 'm') AND time >= '2026-03-01'";
    assert_eq!(answer(&engine, &format!("SELECT count(*) {filter}")), "100");
    assert_eq!(answer(&engine, "SELECT count(*) FROM readings WHERE node_id = 'n007'"), "300");
    assert_eq!(answer(&engine, "SELECT count(*) FROM readings WHERE time > '2027-01-01'"), "0");
    let plan = answer(&engine, &format!("EXPLAIN ANALYZE SELECT moisture {filter}"));
    assert_eq!(plan.matches(".parquet").count(), 1, "{plan}");
    assert!(plan.contains("row_groups_pruned_statistics=3 total → 1 matched"), "{plan}");
    assert!(plan.contains("pushdown_rows_matched=100,"), "{plan}");
}

#[test]
fn a_column_that_an_old_file_lacks_is_null() {
    let farm = Farm::new();
    let whole = Reading::batch(&[&reading("old", 0, 0, 0.1)]);
    let is_old =
        |index: &usize| !["trusted", "method"].contains(&&**whole.schema().field(*index).name());
    let old = whole.project(&(0..whole.num_columns()).filter(is_old).collect::<Vec<_>>()).unwrap();
    farm.add_batch(&soilflow_tables::Layout { schema: old.schema(), ..Reading::layout() }, old);

    let engine = farm.engine(AMPLE);
    let all = "SELECT node_id, trusted FROM readings ORDER BY time";
    assert_eq!(answer(&engine, all), "old,");
    assert_eq!(answer(&engine, "SELECT node_id FROM readings WHERE trusted IS NULL"), "old");
    assert_eq!(
        answer(&engine, "SELECT moisture, trusted FROM readings WHERE node_id = 'old'"),
        "0.1,"
    );
}

#[test]
fn one_node_has_the_rows_that_a_plain_filter_finds() {
    let farm = Farm::new();
    // Longer than the bounds that a page's index keeps.
    let name = |node: u64| format!("{}{node:02}", "é".repeat(if node < 57 { 1 } else { 40 }));
    // Nodes and days straddle pages and row groups. One column is NULL in only some of those.
    let rows = |day: i32| {
        (0..60).flat_map(move |node| {
            (0..node * node % 701).map(move |minute| Reading {
                soil_temperature: (day == 1 && node > 50 && minute % 3 == 0).then_some(9.5.into()),
                ..reading(&name(node), day, minute, (node + minute) as f64 / 1e4)
            })
        })
    };
    farm.add(&(0..3).flat_map(rows).collect::<Vec<_>>());
    farm.add(&rows(40).collect::<Vec<_>>());
    let engine = farm.engine(AMPLE);
    let mut compared = 0;
    for node in [0, 1, 20, 26, 52, 56, 57, 59, 60].map(name) {
        for (columns, rest) in [
            ("*", "ORDER BY time"),
            ("count(*)", ""),
            ("soil_temperature, node_id", "AND time >= '2026-01-02' ORDER BY time LIMIT 400"),
        ] {
            let query = |filter| format!("SELECT {columns} FROM readings WHERE {filter} {rest}");
            let [quick, plain] =
                [format!("'{node}' = node_id"), format!("node_id || '.' = '{node}.'")];
            let (quick, plain) = (query(quick), query(plain));
            let looks_up =
                |sql| answer(&engine, &format!("EXPLAIN {sql}")).contains("StreamingTable");
            assert!(looks_up(&quick) && !looks_up(&plain), "{quick}");
            let found = answer(&engine, &quick);
            assert_eq!(found, answer(&engine, &plain), "{quick}");
            compared += found.lines().count();
        }
    }
    assert!(compared > 10_000, "{compared}");
}

#[test]
fn a_small_table_is_kept_only_until_its_next_commit() {
    let farm = Farm::new();
    let add = |position: &str, reason: String| {
        let reject = Reject {
            source: "a.csv".into(),
            position: position.into(),
            reason,
            received_at: at(0, 0),
        };
        farm.add_batch(&Reject::layout(), Reject::batch(&[&reject]));
    };
    let engine = farm.engine(AMPLE);
    let sql = "SELECT position, length(reason) FROM rejects WHERE position <> 'b' ORDER BY 1";
    let reads_files = || answer(&engine, &format!("EXPLAIN {sql}")).contains("parquet");
    add("a", "short".into());
    assert_eq!(answer(&engine, sql), "a,5");
    add("b", "short".into());
    add("c", "longer".into());
    assert_eq!(answer(&engine, sql), "a,5\nc,6");
    assert!(!reads_files());
    // Small in its file, and large in memory.
    add("d", "x".repeat(3_000_000));
    assert_eq!(answer(&engine, sql), "a,5\nc,6\nd,3000000");
    assert!(reads_files());
}

#[test]
fn nothing_is_written_and_no_other_file_is_read() {
    let farm = Farm::with_two_readings();
    for engine in [farm.engine(AMPLE), Engine::new(&farm.storage, layouts(), None).unwrap()] {
        for sql in forbidden(farm.folder.path()) {
            let message = failure(&engine, &sql);
            let causes = ["read-only", "not found", "sql parser error"];
            assert!(causes.iter().any(|cause| message.contains(cause)), "{sql}: {message}");
        }
        assert!(failure(&engine, "SELECT 1; SELECT 2").contains("exactly one"));
        assert_eq!(answer(&engine, "SELECT sum(moisture) FROM readings"), "0.75");
    }
    assert!(!farm.folder.path().join("written.csv").exists());
}

#[test]
fn an_engine_can_end_inside_a_runtime_with_a_query_running() {
    let Farm { storage, folder: _folder } = Farm::with_two_readings();
    let engine = Engine::new(&storage, layouts(), Some(AMPLE)).unwrap();
    drop(storage);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let rows = runtime.block_on(runtime.spawn(async move {
        let endless = engine.rows(ENDLESS, Vec::new()).await.unwrap();
        let mut rows = engine.rows("SELECT * FROM readings", Vec::new()).await.unwrap();
        drop((engine, endless));
        rows.next().await.unwrap().unwrap().num_rows()
    }));
    assert_eq!(rows.unwrap(), 2);
}
