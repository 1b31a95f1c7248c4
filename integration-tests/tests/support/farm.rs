//! A farm in a scratch folder, and the binary run on it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tempfile::TempDir;

/// The tables that must not depend on how the input came.
const DERIVED: [&str; 29] = [
    "field_ndvi",
    "root_zone_readings",
    "rate_totals",
    "rates",
    "weather",
    "water_balance",
    "irrigation_advice",
    "moisture_forecasts",
    "field_changes",
    "nodes",
    "fields",
    "limits",
    "forecasts",
    "layers",
    "zones",
    "zone_cells",
    "zone_estimates",
    "photos",
    "maps",
    "phases",
    "readings",
    "node_estimates",
    "alerts",
    "latest",
    "samples",
    "scenes",
    "spectra",
    "field_estimates",
    "models",
];

pub struct Farm {
    scratch: TempDir,
}

impl Farm {
    pub fn new(settings: &str) -> Farm {
        let farm = Farm::unmade();
        farm.ok(&["init", farm.root().to_str().unwrap()]);
        farm.write("farm.toml", settings);
        farm
    }

    /// With no folder yet. Its name has what paths and URLs tend to trip over.
    pub fn unmade() -> Farm {
        Farm { scratch: tempfile::tempdir().unwrap() }
    }

    pub fn root(&self) -> PathBuf {
        self.scratch.path().join("Hof Müller #1 [50%]")
    }

    /// A path beside the farm.
    pub fn outside(&self, name: &str) -> String {
        self.scratch.path().join(name).to_str().unwrap().to_string()
    }

    /// Writes a file and dates it back, as one whose writer is long done.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let (path, staged) = (self.root().join(path), self.scratch.path().join("staged"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&staged, content).unwrap();
        File::open(&staged)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(600))
            .unwrap();
        fs::rename(staged, path).unwrap();
    }

    pub fn append(&self, path: &str, text: &str) {
        let mut file =
            File::options().create(true).append(true).open(self.root().join(path)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Copies a file, or all that is in a folder, into a folder of the farm.
    pub fn copy(&self, from: &Path, into: &str) {
        if from.is_file() {
            return self.write(
                &format!("{into}/{}", from.file_name().unwrap().display()),
                fs::read(from).unwrap(),
            );
        }
        for path in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().path()) {
            let below = format!("{into}/{}", path.file_name().unwrap().display());
            self.copy(&path, if path.is_dir() { &below } else { into });
        }
    }

    /// Writes text to a file beside the farm, and returns its path.
    pub fn script(&self, text: &str) -> String {
        let path = self.outside("typed.csv");
        fs::write(&path, text).unwrap();
        path
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(
            std::env::var_os("SOILFLOW_TEST_BINARY")
                .unwrap_or(env!("CARGO_BIN_EXE_soilflow").into()),
        );
        command
            .arg("--farm")
            .arg(self.root())
            .args(args)
            .env("TZ", "UTC")
            .env_remove("SOILFLOW_NOW")
            .env_remove("SOILFLOW_TOKEN");
        command
    }

    pub fn output(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// Runs a command that must succeed, and returns what it printed on standard output.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let output = self.output(args);
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail, and returns its message.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let output = self.output(args);
        assert_eq!(
            output.status.code(),
            Some(1),
            "{args:?}: {}",
            String::from_utf8_lossy(&output.stdout)
        );
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn run(&self) -> String {
        self.ok(&["run", "--once"])
    }

    pub fn start(&self, args: &[&str]) -> Live {
        let log = self.scratch.path().join("log");
        let file = File::create(&log).unwrap();
        Live {
            child: self
                .command(args)
                .stdout(file.try_clone().unwrap())
                .stderr(file)
                .spawn()
                .unwrap(),
            log,
        }
    }

    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<Value> {
        serde_json::from_str(&self.ok(&["sql", query, "--format", "json"])).unwrap()
    }

    /// A query's rows as lines of CSV, without the header.
    #[track_caller]
    pub fn lines(&self, query: &str) -> Vec<String> {
        self.ok(&["sql", query, "--format", "csv"]).lines().skip(1).map(String::from).collect()
    }

    #[track_caller]
    pub fn count(&self, from: &str) -> usize {
        self.lines(&format!("SELECT count(*) FROM {from}"))[0].parse().unwrap()
    }

    pub fn rejects(&self) -> String {
        self.text("SELECT concat(source, ', ', position, ': ', reason) AS line FROM rejects")
    }

    pub fn problems(&self) -> String {
        self.text("SELECT concat(subject, ': ', problem) AS line FROM problems")
    }

    fn text(&self, query: &str) -> String {
        let rows = self.sql(query);
        rows.iter().map(|row| format!("{}\n", row["line"].as_str().unwrap())).collect()
    }

    /// Every derived table's rows, sorted.
    pub fn tables(&self) -> BTreeMap<&'static str, Vec<String>> {
        // One process for all, since starting it costs more than the queries.
        let script =
            DERIVED.map(|table| format!("SELECT * FROM {table};\nSELECT 1 AS next_table;\n"));
        let path = self.outside("tables.sql");
        fs::write(&path, script.concat()).unwrap();
        let mut command = self.command(&["sql", "--format", "csv"]);
        let output = command.stdin(File::open(path).unwrap()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        let sorted = |csv: &str| {
            let mut rows: Vec<_> = csv.lines().skip(1).map(String::from).collect();
            rows.sort();
            rows
        };
        let tables: Vec<_> = text.split_terminator("next_table\n1\n").map(sorted).collect();
        assert_eq!(tables.len(), DERIVED.len(), "{text}");
        DERIVED.into_iter().zip(tables).collect()
    }

    #[track_caller]
    pub fn assert_tables_are(&self, expected: &BTreeMap<&'static str, Vec<String>>, case: &str) {
        for (table, rows) in self.tables() {
            let difference =
                rows.iter().zip(&expected[table]).find(|(found, wanted)| found != wanted);
            assert_eq!(difference, None, "{case}: {table} differs");
            assert_eq!(rows.len(), expected[table].len(), "{case}: the rows of {table}");
        }
    }
}

/// The binary, running. Dropping it is `kill -9`.
pub struct Live {
    child: Child,
    log: PathBuf,
}

impl Live {
    pub fn printed(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The word that follows some text, once the binary has printed that.
    pub fn printed_after(&self, text: &str) -> String {
        for _ in 0..6000 {
            let printed = self.printed();
            if let Some((word, _)) =
                printed.split_once(text).and_then(|(_, rest)| rest.split_once(['"', '\n']))
            {
                return word.into();
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("{text:?} is not in:\n{}", self.printed())
    }

    /// Its URL, which ends in a slash.
    pub fn dashboard(&self) -> String {
        self.printed_after("Dashboard: ")
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends SIGTERM, and checks that the binary ends well.
    pub fn stop(mut self) -> String {
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill {}", self.id()))
                .status()
                .unwrap()
                .success()
        );
        assert!(self.child.wait().unwrap().success(), "{}", self.printed());
        self.printed()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
