//! Recognising the surveys that are written without a header.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use soilflow_settings::Mapping;

use crate::columns::Columns;
use crate::table::Cell;

#[derive(Deserialize)]
struct Layouts {
    layouts: Vec<Layout>,
}

/// `vocabulary/survey-layouts.toml` describes the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Layout {
    name: String,
    #[serde(default)]
    file: String,
    widths: [usize; 2],
    #[serde(default)]
    cells: BTreeMap<String, String>,
    /// By kind of layer.
    columns: BTreeMap<String, BTreeMap<String, usize>>,
    #[serde(default)]
    units: BTreeMap<String, String>,
}

static LAYOUTS: LazyLock<Layouts> = LazyLock::new(|| {
    toml::from_str(include_str!("../../vocabulary/survey-layouts.toml"))
        .expect("the layouts are valid")
});

impl Layout {
    fn fits(&self, file: &str, row: &[Cell]) -> bool {
        let matches = |pattern: &str, text: &str| {
            Regex::new(pattern).expect("the layouts' patterns are valid").is_match(text)
        };
        let cell = |position: &str| row.get(position.parse::<usize>().ok()?.checked_sub(1)?);
        // A separator at the end of each line adds a blank cell.
        let filled = row.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |last| last + 1);
        self.widths[0] <= row.len()
            && filled <= self.widths[1]
            && matches(&self.file, file)
            && self.cells.iter().all(|(position, pattern)| {
                cell(position).is_some_and(|cell| matches(pattern, &cell.text))
            })
    }
}

/// The input's mapping with the columns of its layout, if it has one and the user has named none.
pub(super) fn mapping(columns: &Columns, first_row: &[Cell]) -> Option<Mapping> {
    let input = columns.input;
    if columns.has_header() || !input.mapping.columns.is_empty() {
        return None;
    }
    let file = input.context.name.rsplit('/').next().unwrap_or_default();
    let layout = LAYOUTS.layouts.iter().find(|layout| layout.fits(file, first_row))?;
    let positions = layout.columns.get(&input.kind?.to_string())?;
    input.infer(format!("it has no header, and is {}", layout.name));
    let mut mapping = input.mapping.clone();
    for (name, position) in positions {
        if *position <= first_row.len() && !columns.is_ignored(position - 1) {
            mapping.columns.insert(name.clone(), format!("#{position}"));
        }
    }
    if mapping.units.is_empty() {
        mapping.units.clone_from(&layout.units);
    }
    Some(mapping)
}
