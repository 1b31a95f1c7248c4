//! A small farm, and statements that several tests try.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use arrow::record_batch::RecordBatch;
use soilflow_records::{Day, Time};
use soilflow_sql::{Engine, Format, Limits};
use soilflow_store::{Outdated, Sink, Storage};
use soilflow_tables::{Alert, Layout, Reading, Reject, Table};

/// 2026-01-01.
const FIRST_DAY: i32 = 20_454;
pub const AMPLE: Limits = Limits { time: Duration::from_secs(600), memory_bytes: 256 << 20 };
pub const ENDLESS: &str = "SELECT sum(value) FROM generate_series(1, 9000000000000)";
/// Each reads most of its rows for each row, and would take hours over one batch.
pub const SLOW_WINDOWS: [&str; 2] = [
    "SELECT sum(m) FROM (SELECT median(value * 1.5) OVER \
     (ORDER BY value ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) AS m FROM range(400000))",
    "SELECT sum(m) FROM (SELECT nth_value(nullif(value % 9, 0), 300000) IGNORE NULLS OVER \
     (ORDER BY value ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) AS m FROM range(400000))",
];

pub struct Farm {
    pub storage: Storage,
    pub folder: tempfile::TempDir,
}

impl Farm {
    pub fn new() -> Farm {
        let folder = tempfile::tempdir().unwrap();
        Farm { storage: Storage::local(&folder.path().join("data")).unwrap(), folder }
    }

    /// Two nodes, with 0.25 and 0.5 at midnight on the first day.
    pub fn with_two_readings() -> Farm {
        let farm = Farm::new();
        farm.add(&[reading("north", 0, 0, 0.25), reading("=south", 0, 0, 0.5)]);
        farm
    }

    pub fn add(&self, rows: &[Reading]) {
        self.add_batch(&Reading::layout(), Reading::batch(&rows.iter().collect::<Vec<_>>()));
    }

    pub fn add_batch(&self, layout: &Layout, added: RecordBatch) {
        let mut sink = Sink::open(&self.storage, layout).unwrap();
        let none = Outdated { rows: added.slice(0, 0), spans: &BTreeMap::new(), resident: false };
        let staged = sink.stage(&none, [added]);
        sink.commit(staged.unwrap(), sink.epoch().map_or(0, |epoch| epoch + 1)).unwrap();
    }

    pub fn engine(&self, limits: Limits) -> Engine {
        Engine::new(&self.storage, layouts(), Some(limits)).unwrap()
    }
}

pub fn layouts() -> Vec<Layout> {
    vec![Reading::layout(), Alert::layout(), Reject::layout()]
}

pub fn at(day: i32, minute: u64) -> Time {
    Day(FIRST_DAY + day).start() + Duration::from_secs(60 * minute)
}

pub fn reading(node: &str, day: i32, minute: u64, moisture: f64) -> Reading {
    Reading {
        node_id: node.into(),
        depth_cm: None,
        field_id: Some("home".into()),
        time: at(day, minute),
        permittivity: None,
        moisture: Some(moisture.into()),
        moisture_low: None,
        moisture_high: None,
        flags: String::new(),
        trusted: true,
        method: None,
        soil_temperature: None,
        bulk_ec: None,
        tension: None,
    }
}

pub fn printed(engine: &Engine, sql: &str, format: Format) -> anyhow::Result<String> {
    let mut out = Vec::new();
    engine.print(sql, format, &mut out)?;
    Ok(String::from_utf8(out)?)
}

/// The rows as CSV, without the header.
pub fn answer(engine: &Engine, sql: &str) -> String {
    let csv = printed(engine, sql, Format::Csv).unwrap();
    csv.lines().skip(1).collect::<Vec<_>>().join("\n")
}

pub fn failure(engine: &Engine, sql: &str) -> String {
    printed(engine, sql, Format::Csv).expect_err(sql).to_string()
}

/// Statements that would write to the tables, or touch `written.csv` or `private.csv` in a folder.
pub fn forbidden(folder: &Path) -> Vec<String> {
    let (written, private) = (folder.join("written.csv"), folder.join("private.csv"));
    std::fs::write(&private, "word\nhidden\n").unwrap();
    let (written, private) = (written.display(), private.display());
    let plain = [
        format!("COPY readings TO '{written}'"),
        format!("COPY (SELECT 1) TO '{written}' STORED AS CSV"),
        format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{private}'"),
        format!("SELECT * FROM '{private}'"),
        format!("SELECT * FROM \"file://{private}\""),
        format!("SELECT * FROM read_csv('{private}')"),
        "INSERT INTO readings SELECT * FROM readings".into(),
        "INSERT INTO columns VALUES ('a', 'b', 'c', 'd')".into(),
        "WITH x AS (INSERT INTO columns SELECT * FROM columns) SELECT 1".into(),
        "UPDATE readings SET moisture = 0".into(),
        "DELETE FROM columns".into(),
        "TRUNCATE TABLE readings".into(),
        "DROP TABLE readings".into(),
        "CREATE VIEW v AS SELECT 1".into(),
        "SELECT 1 AS a INTO t".into(),
        "PREPARE p AS DELETE FROM columns".into(),
        "SET datafusion.execution.batch_size = 1".into(),
        "SET datafusion.runtime.memory_limit = '100G'".into(),
        "SET statement_timeout = 0".into(),
    ];
    plain.into_iter().flat_map(|sql| [format!("EXPLAIN ANALYZE {sql}"), sql]).collect()
}

/// Runs the calling test again in a process of its own. `None` in that process.
pub fn own_process() -> Option<std::process::Command> {
    const MARK: &str = "SOILFLOW_TEST_ALONE";
    std::env::var_os(MARK).is_none().then(|| {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command.env(MARK, "1");
        command
    })
}

/// Whether this is the test's own process. If not, the test has now passed in one.
pub fn is_alone() -> bool {
    let Some(mut command) = own_process() else { return true };
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
    false
}

/// Waits until this process has, or no longer has, any thread of a query.
pub fn wait_for_query_threads(present: bool, of: &str) {
    let is_query = |task: std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm")).is_ok_and(|name| name == "sql-query\n")
    };
    let started = Instant::now();
    while std::fs::read_dir("/proc/self/task").unwrap().flatten().any(is_query) != present {
        assert!(started.elapsed() < Duration::from_secs(60), "waited in vain on {of}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
