//! The advice for a table that lacks a node, a time or its values.

use serde_json::Value;
use soilflow_records::Kind;

use super::plan::{VOLTS, ask_unit};
use super::sensors::is_tension;
use super::vendors::hints_at;
use crate::account::Holds;
use crate::advice::Setting;
use crate::columns::Columns;
use crate::date;
use crate::header::Header;
use crate::table::Cell;
use crate::units::Quantity;

/// What a table lacks.
pub(super) struct Lacking {
    pub node: bool,
    pub time: bool,
    pub values: bool,
}

impl Lacking {
    /// Names it all at once. `row` is one of the table's.
    pub fn advice(&self, kind: Kind, columns: &Columns, row: &[Cell]) -> String {
        let (mut names, mut settings) = (Vec::new(), Vec::new());
        if self.time {
            names.push("time");
            settings.extend(time(columns, row));
        }
        if self.values && kind == Kind::Probes && columns.free().any(|(_, own)| is_tension(own)) {
            names.push("tension");
            settings
                .extend([question("tension", columns, is_tension), ask_unit(Quantity::Tension)]);
        } else if self.values && kind == Kind::Probes {
            names.push("moisture");
            settings.push(question("moisture", columns, |header| hints_at(header, "moisture")));
        } else if self.values {
            for volts in VOLTS {
                if matches!(columns.measure(volts, Quantity::Voltage), Ok(None)) {
                    let nm = volts.name.trim_start_matches("vnir_");
                    names.push(volts.name);
                    settings.push(question(volts.name, columns, |header| header.key.contains(nm)));
                }
            }
        }
        if self.node {
            names.push("node_id");
            settings.push(node(columns, row));
        }
        let names = names.join(" or ");
        if columns.has_header() {
            return columns.needs(&names, settings);
        }
        let problem = format!(
            "the file has no header row, so nothing says which of its {} columns holds {names}. Name \
             them by position, from 1",
            columns.headers.len()
        );
        columns.input.need(&problem, settings)
    }
}

/// Asks for a column, with the first that is likely as an example.
fn question(name: &str, columns: &Columns, is_likely: impl Fn(&Header) -> bool) -> Setting {
    let likely = columns.free().find(|(_, header)| is_likely(header));
    let example = match likely {
        Some((index, _)) => columns.reference(index),
        None if columns.has_header() => "ITS HEADER".into(),
        None => Value::Null,
    };
    Setting::entry("columns", name, example).ask(format!("which column holds {name}"))
}

/// The time is known where just one column holds dates, and at most one a time of day.
fn time(columns: &Columns, row: &[Cell]) -> Vec<Setting> {
    let cells =
        || columns.free().filter_map(|(index, header)| Some((index, header, row.get(index)?)));
    let names_time = |header: &Header| header.key.contains("date") || hints_at(header, "clock");
    let (mut dates, mut clocks) = (Vec::new(), Vec::new());
    for (index, header, cell) in cells() {
        let is_date = date::spelled(&cell.text).is_some();
        let is_named = names_time(header);
        match Holds::of(cell, columns.input) {
            Holds::Dates if is_date => dates.push(index),
            Holds::Dates => clocks.push(index),
            // Digits alone may as well be a serial number.
            _ if is_date && is_named => dates.push(index),
            _ if is_named => clocks.extend([index, index]),
            _ => {}
        }
    }
    let column = |name, index| Setting::entry("columns", name, columns.reference(index));
    match (&dates[..], &clocks[..]) {
        // A bare date under another name may be that of the installation.
        ([date], []) if row[*date].text.contains(':') || names_time(&columns.headers[*date]) => {
            vec![column("time", *date)]
        }
        ([date], [clock]) if !row[*date].text.contains(':') => {
            vec![column("date", *date), column("time", *clock)]
        }
        ([date, ..], _) => vec![column("time", *date).ask("which column holds time")],
        ([], _) => vec![question("time", columns, |header| hints_at(header, "clock"))],
    }
}

/// The file's name serves as the node's, unless a column that is not understood may name several.
fn node(columns: &Columns, row: &[Cell]) -> Setting {
    let context = columns.input.context;
    let file = context.name.rsplit('/').next().unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let constant = Setting::entry("constants", "node_id", stem);
    let may_name = |(index, header): &(usize, &Header)| {
        let is_text =
            row.get(*index).is_some_and(|cell| Holds::of(cell, columns.input) == Holds::Text);
        let is_id = header.key.ends_with("id") || hints_at(header, "node");
        (is_text || is_id) && !hints_at(header, "clock") && !hints_at(header, "moisture")
    };
    match columns.free().find(may_name) {
        Some((index, _)) => constant.ask(format!(
            "if all rows are one node's; else name their column, as in columns = {{ node_id = {} }}",
            columns.reference(index)
        )),
        None if context.from_topic => constant.ask("if all messages are one node's; else give each a key"),
        None => constant,
    }
}
