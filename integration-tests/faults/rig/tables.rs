//! All that a farm must hold, whatever befell it.

use std::collections::BTreeMap;
use std::fs;
use std::sync::OnceLock;

use soilflow_records::Digest;

use super::{Process, soilflow, walk};
use crate::support::Farm;

/// The sections of `observations` that hold input.
const INPUT: &str = "section IN ('nodes', 'samples', 'scenes', 'layers', 'photos', 'weather', 'irrigation', 'rejects')";

/// Sorted lines by table. Each starts with its table's name.
#[derive(Debug)]
pub struct Tables(pub BTreeMap<String, Vec<String>>);

impl Tables {
    /// The names of those that have no rows.
    pub fn empty(&self) -> Vec<&str> {
        self.0.iter().filter(|(_, rows)| rows.is_empty()).map(|(name, _)| name.as_str()).collect()
    }

    /// Of `observations` it has the counts, of `rejects` and `problems` what does not depend on the order of
    /// arrival, and under `files` the archives and the maps.
    pub fn of(farm: &Farm) -> Tables {
        static NAMES: OnceLock<Vec<String>> = OnceLock::new();
        let names = NAMES
            .get_or_init(|| Tables::rows(farm, "min(table_name) FROM columns GROUP BY table_name"));
        let logs = ["observations", "rejects", "problems", "notifications", "acknowledgements"];
        let whole = names.iter().map(String::as_str).filter(|name| !logs.contains(name));
        let queries = whole.map(|name| (name, format!("* FROM {name}"))).chain([
            ("problems", "subject, severity FROM problems".into()),
            ("rejects", "source, reason FROM rejects".into()),
            (
                "observations",
                format!("section, count(*) FROM observations WHERE {INPUT} GROUP BY section"),
            ),
        ]);
        let mut tables = Tables::select(farm, queries);

        let cells = tables.0["maps"].iter().flat_map(|row| row.split(','));
        let maps: Vec<_> = cells
            .filter(|cell| cell.starts_with("data/"))
            .map(|path| farm.root().join(path))
            .collect();
        let archives = ["layers", "scenes"].map(|name| walk(&farm.root().join("data").join(name)));
        let name =
            |path: &std::path::Path| path.strip_prefix(farm.root()).unwrap().display().to_string();
        let files = archives
            .into_iter()
            .flatten()
            .filter(|path| path.is_file() && !name(path).contains("/."));
        let line = |path: std::path::PathBuf| {
            format!(
                "{} {:?}",
                name(&path),
                fs::read(&path).ok().map(|bytes| Digest::of_bytes(&bytes).short())
            )
        };
        tables.0.insert("files".into(), files.chain(maps).map(line).collect());
        tables
    }

    /// Each query is what follows `SELECT`. One process answers them all.
    pub fn select<'a>(farm: &Farm, queries: impl IntoIterator<Item = (&'a str, String)>) -> Tables {
        let (mut script, mut tables) = (String::new(), BTreeMap::new());
        for (name, query) in queries {
            script += &format!("SELECT '{name}' AS of_table, {query};\n");
            tables.insert(name.to_string(), Vec::new());
        }
        let mut shell = soilflow(farm, &["sql", "--format", "csv"]);
        shell.stdin(fs::File::open(farm.script(&script)).unwrap());
        let printed = Process::start(shell).succeeds();
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(printed.as_bytes());
        for row in reader.records().map(Result::unwrap).filter(|row| &row[0] != "of_table") {
            let line = Vec::from_iter(&row).join(",").replace('\n', " ");
            tables.get_mut(&row[0]).unwrap_or_else(|| panic!("{printed}")).push(line);
        }
        tables.values_mut().for_each(|rows| rows.sort());
        Tables(tables)
    }

    /// The rows of one query.
    pub fn rows(farm: &Farm, query: &str) -> Vec<String> {
        let mut tables = Tables::select(farm, [("row", query.to_string())]);
        tables
            .0
            .remove("row")
            .unwrap()
            .iter()
            .map(|line| line["row,".len()..].to_string())
            .collect()
    }

    /// How many records and rejects the journal has.
    pub fn taken_in(farm: &Farm) -> usize {
        Tables::rows(farm, &format!("count(*) FROM observations WHERE {INPUT}"))[0].parse().unwrap()
    }

    #[track_caller]
    pub fn assert_are(&self, expected: &Tables, case: &str) {
        let mut differences = Vec::new();
        for (name, wanted) in &expected.0 {
            let found = &self.0[name];
            if found != wanted {
                let only = |ours: &[String], theirs: &[String]| {
                    Vec::from_iter(ours.iter().filter(|row| !theirs.contains(row)).take(3).cloned())
                };
                let (extra, missing) = (only(found, wanted), only(wanted, found));
                differences.push(format!(
                    "{name} has {} rows for {}\nextra: {extra:#?}\nmissing: {missing:#?}",
                    found.len(),
                    wanted.len()
                ));
            }
        }
        assert!(differences.is_empty(), "{case}:\n{}", differences.join("\n"));
    }
}
