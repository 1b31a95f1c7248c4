//! Queries that would not end, or not fit.

use std::time::Duration;

use futures::FutureExt;
use futures::executor::block_on;
use soilflow_sql::{Engine, Limits};

use crate::support::*;

/// Each would run for hours. The joins give no row, and so never pause by themselves.
const RUNAWAYS: [&str; 7] = [
    ENDLESS,
    "SELECT count(*) FROM range(99999) a, range(99999) b, range(99999) c",
    "SELECT count(*) FROM range(200000) a JOIN range(900000000) b ON a.value + b.value < 0",
    "SELECT count(*) FROM range(200000) a JOIN range(900000000) b \
     ON a.value / 999999999 = b.value / 999999999 AND a.value + b.value < 0",
    "SELECT count(*) FROM range(200000) a \
     WHERE a.value / 999999999 IN (SELECT value / 999999999 FROM range(900000000000))",
    "SELECT count(*) FROM range(200000) a WHERE nullif(a.value / 999999999, 7) \
     NOT IN (SELECT nullif(value / 999999999, 7) FROM range(900000000000))",
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r",
];

#[test]
fn a_runaway_loses_its_threads_at_the_time_limit() {
    if !is_alone() {
        return;
    }
    let farm = Farm::new();
    let engine = farm.engine(Limits { time: Duration::from_millis(1500), ..AMPLE });
    for sql in RUNAWAYS.into_iter().chain(SLOW_WINDOWS) {
        assert!(failure(&engine, sql).contains("time limit of 1.5s"), "{sql}");
        wait_for_query_threads(false, sql);
    }
    // A reader that stalls cannot keep a query, and learns that its rows are not all.
    let mut unread = block_on(engine.rows("SELECT * FROM range(99999999)", Vec::new())).unwrap();
    wait_for_query_threads(false, "unread rows");
    assert!(std::iter::from_fn(|| block_on(unread.next())).last().unwrap().is_err());
}

#[test]
fn commits_and_queries_go_on_beside_runaways_which_end_when_dropped() {
    if !is_alone() {
        return;
    }
    let farm = Farm::with_two_readings();
    let engine = farm.engine(AMPLE);
    let running = RUNAWAYS.map(|sql| block_on(engine.rows(sql, Vec::new())).unwrap());
    farm.add(&[reading("north", 0, 1, 0.25)]);
    assert_eq!(answer(&engine, "SELECT sum(moisture) FROM readings"), "1.0");
    wait_for_query_threads(true, "the runaways");
    drop(running);
    wait_for_query_threads(false, "the runaways");
}

#[test]
fn threads_that_served_one_query_keep_the_limits_of_the_next() {
    let farm = Farm::new();
    let engine = farm.engine(AMPLE);
    for _ in 0..3 {
        for _ in 0..5 {
            assert_eq!(answer(&engine, "SELECT repeat('a', value) FROM range(2, 3)"), "aa");
        }
        let too_much = "SELECT repeat('a', value) FROM range(2000000000, 2000000001)";
        assert!(failure(&engine, too_much).contains("too much memory"));
    }
}

#[test]
fn a_source_waits_for_its_own_turns_and_leaves_the_others() {
    let farm = Farm::new();
    let engine = farm.engine(AMPLE);
    let console = engine.at_most(1);
    let first = block_on(console.rows("SELECT * FROM range(99999999)", Vec::new())).unwrap();
    let mut waiting: Vec<_> =
        (0..20).map(|_| console.rows("SELECT 2", Vec::new()).boxed()).collect();
    let mut none_has_started = || waiting.iter_mut().all(|query| query.now_or_never().is_none());
    assert!(none_has_started());
    assert_eq!(answer(&engine, "SELECT 1"), "1");
    assert!(none_has_started());
    drop(first);
    assert!(block_on(waiting.swap_remove(0)).is_ok());
}

#[test]
fn memory_is_shared_and_a_part_is_kept_for_small_queries() {
    let farm = Farm::with_two_readings();
    let engine = farm.engine(Limits { memory_bytes: 16 << 20, ..AMPLE });
    // A cross join holds its smaller side, here 8 MB, while its rows are being read.
    let holder = "SELECT a.value, b.value FROM range(1000000) a, range(999999999999) b";
    let start = |source: &Engine| {
        let mut rows = block_on(source.rows(holder, Vec::new())).unwrap();
        block_on(rows.next()).unwrap().map(|_| rows)
    };
    // A source's one turn comes back only when nothing of its last query is left.
    let (one, other) = (engine.at_most(1), engine.at_most(1));
    let first = start(&one).unwrap();
    assert!(start(&other).err().unwrap().to_string().contains("too much memory"));
    let small = "SELECT node_id, avg(moisture) FROM readings GROUP BY 1 ORDER BY 2";
    assert_eq!(answer(&other, small), "north,0.25\n'=south,0.5");
    drop(first);
    assert!(start(&one).is_ok(), "the memory was not given back");
}

#[test]
fn what_would_not_fit_is_refused() {
    let farm = Farm::with_two_readings();
    let engine = farm.engine(Limits { memory_bytes: 16 << 20, ..AMPLE });
    for sql in [
        "SELECT * FROM range(99999999999) ORDER BY value % 7",
        "SELECT sum(value) OVER () FROM range(99999999999)",
        "SELECT array_agg(value) FROM range(99999999999)",
        "SELECT array_agg(value) OVER () FROM range(99999)",
        "SELECT repeat('x', 2000000000)",
        "SELECT lpad('x', 2000000000, 'y')",
        "SELECT rpad(node_id, 2000000000, 'y') FROM readings",
        "SELECT range(1, 100000000000)",
        "SELECT generate_series(0, value * 100000) FROM range(5000)",
        "SELECT range(TIMESTAMP '2000-01-01', TIMESTAMP '2100-01-01', INTERVAL '1 microsecond')",
        "SELECT array_repeat(array_repeat(1, 100000), 100000)",
        "SELECT list_resize([1], 100000000000, 0)",
        "SELECT replace(repeat('x', 9000), 'x', repeat('x', 9000))",
        "SELECT NULL::INT[2000000000]",
        "SELECT arrow_cast(NULL, 'FixedSizeBinary(2000000000)')",
        "WITH RECURSIVE r(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT 1 FROM r WHERE s = ''",
        "SELECT s, value FROM (SELECT string_agg('x', ',') AS s FROM range(99999)), range(99999)",
    ] {
        let message = failure(&engine, sql);
        assert!(message.contains("too much memory"), "{sql}: {message}");
    }
    let modest = "SELECT repeat('ab', 2), lpad('7', 3, '0'), range(2), array_repeat(1, 2), \
                  node_id || 1, [1] || [2], concat_ws('-', 1, NULL, 2), replace(node_id, 'n', 'w'), \
                  cardinality(range(DATE '2026-01-01', DATE '2026-01-03', INTERVAL '1 day')) \
                  FROM readings WHERE node_id || '' = 'north'";
    assert_eq!(
        answer(&engine, modest),
        r#"abab,007,"[0, 1]","[1, 1]",north1,"[1, 2]",1-2,worth,2"#
    );
}

#[test]
fn what_could_not_be_planned_is_refused() {
    let farm = Farm::new();
    let engine = farm.engine(AMPLE);
    let chain = |step: &str| {
        let steps =
            (0..40).map(|i| format!(", a{} AS ({})", i + 1, step.replace('#', &format!("a{i}"))));
        let steps: String = steps.collect();
        format!(
            "WITH a0 AS (SELECT moisture AS x FROM readings){steps} SELECT * FROM a40 WHERE x < 0"
        )
    };
    for (sql, cause) in [
        (format!("SELECT '{}'", "x".repeat(300_000)), "longer than"),
        (format!("SELECT 1{}", "+1".repeat(100_000)), "words and operators"),
        (format!("SELECT 1{}", "+1".repeat(3_990)), "chains more than"),
        (format!("SELECT {}1", "(".repeat(3_000)), "recursion limit"),
        (["SELECT 1"; 1_990].join(" UNION "), "reads tables"),
        (chain("SELECT a.x FROM # a, # b"), "reads tables"),
        (chain("SELECT x + x AS x FROM #"), "too large to plan"),
        (format!("SELECT 1 FROM readings GROUP BY CUBE ({})", ["time"; 40].join(",")), "CUBE"),
    ] {
        let message = failure(&engine, &sql);
        assert!(message.contains(cause), "{cause}: {message}");
    }
    assert_eq!(answer(&engine, &format!("SELECT NULL::INT{} IS NULL", "[]".repeat(1_990))), "true");
}

#[test]
fn guarded_windows_give_the_same_rows() {
    let farm = Farm::new();
    let engine = farm.engine(AMPLE);
    for (call, frame, values) in [
        ("median(x * 1.0)", "ROWS 1 PRECEDING", "0.0 0.0 2.0 2.5"),
        ("count(x)", "ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING", "0 1 1 1"),
        ("sum(x)", "DESC", "5 5 5 3"),
        ("count(DISTINCT x / 2)", "", "1 1 2 2"),
        ("last_value(x) IGNORE NULLS", "", "0 0 2 3"),
        (
            "first_value(x) IGNORE NULLS",
            "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
            "0 2 2 3",
        ),
    ] {
        let sql = format!(
            "SELECT {call} OVER (ORDER BY value {frame}) \
             FROM (SELECT value, nullif(value, 1) AS x FROM range(4)) ORDER BY value"
        );
        assert_eq!(answer(&engine, &sql).replace('\n', " "), values, "{call}");
    }
}

#[test]
fn guarded_joins_give_the_same_rows() {
    let farm = Farm::with_two_readings();
    let engine = farm.engine(AMPLE);
    let count =
        |filter: &str| answer(&engine, &format!("SELECT count(*) FROM range(10) a {filter}"));
    assert_eq!(count("WHERE value IN (SELECT value % 3 FROM range(9))"), "3");
    assert_eq!(count("WHERE value NOT IN (SELECT nullif(value, 0) FROM range(3))"), "0");
    assert_eq!(count("WHERE value NOT IN (SELECT nullif(value % 3, 9) FROM range(9))"), "7");
    assert_eq!(
        count("WHERE nullif(value, 0) NOT IN (SELECT value FROM range(9) WHERE value > 9)"),
        "10"
    );
    assert_eq!(count("WHERE NOT EXISTS (SELECT 1 FROM range(4) b WHERE a.value = b.value)"), "6");
    assert_eq!(count("WHERE value = 9 OR value IN (SELECT value FROM range(2))"), "3");
    assert_eq!(count("LEFT JOIN range(3) b ON a.value < b.value"), "11");
    assert_eq!(answer(&engine, "SELECT * FROM range(3) EXCEPT SELECT * FROM range(2)"), "2");
}
