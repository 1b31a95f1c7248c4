//! Columns that were not read, and might say that a sheet's rows are not alike.

use std::collections::BTreeSet;

use super::depths::dashed;
use crate::account::Holds;
use crate::advice::Setting;
use crate::columns::{Columns, Source};
use crate::date::spelled;
use crate::input::quoted;
use crate::table::Cell;

const DEPTH_WORDS: [&str; 5] = ["depth", "dpth", "tiefe", "profond", "profund"];
/// Depths of other things than the sample.
const OTHER_DEPTHS: [&str; 7] = ["depthto", "rock", "root", "water", "plough", "plow", "till"];
const LAYER_WORDS: [&str; 3] = ["horizon", "layer", "schicht"];

/// Fails if one of the `unread` columns may hold the depth or the date that a sheet lacks.
///
/// Without them, subsoil would be averaged with topsoil, and one year with another.
pub(super) fn check(
    columns: &Columns,
    unread: &[usize],
    rows: &[&[Cell]],
    lacks_depth: bool,
    lacks_time: bool,
) -> Result<(), String> {
    let input = columns.input;
    for &index in unread {
        let (header, source) = (&columns.headers[index], Source::Column(index));
        let cells = rows.iter().map(|row| source.cell(row));
        let cells = cells.filter(|cell| Holds::of(cell, input) != Holds::Nothing);
        let values: BTreeSet<&str> = cells.map(|cell| cell.text.as_str()).collect();
        let has = |words: &[&str]| words.iter().any(|word| header.key.contains(word));
        let are_all = |test: fn(&str) -> bool| values.iter().all(|text| test(text));
        let is_depth = has(&DEPTH_WORDS) && !has(&OTHER_DEPTHS);
        let is_layer = (has(&LAYER_WORDS) && !header.key.contains("horizontal"))
            || (are_all(is_range) && values.iter().any(|text| text.starts_with('0')));
        let (what, name) = match values.len() {
            0 => continue,
            count if lacks_depth && (is_depth || (count > 1 && is_layer)) => ("depth", "depth_cm"),
            2.. if lacks_time && are_all(is_date) => ("date", "date"),
            _ => continue,
        };
        let problem = format!(
            "{} may hold the {what} of each sample, so nothing is stored without it",
            quoted(&header.text)
        );
        let reference = columns.reference(index);
        let read = Setting::entry("columns", name, reference.clone()).ask("if it does");
        let ignore = Setting::key("ignore", vec![reference]).ask("if it does not");
        return Err(input.need(&problem, [read, ignore]));
    }
    Ok(())
}

/// As `0-20` and `6 to 24 in` are.
fn is_range(text: &str) -> bool {
    let text = dashed(text);
    let end = |text: &str| {
        let number = text.trim_end_matches(|letter: char| !letter.is_ascii_digit()).trim();
        number.parse::<u8>().ok().filter(|_| number == "0" || !number.starts_with('0'))
    };
    let ends = text.split_once('-').and_then(|(top, bottom)| end(top).zip(end(bottom)));
    ends.is_some_and(|(top, bottom)| top < bottom)
}

/// A plain number is more often a code than a time.
fn is_date(text: &str) -> bool {
    text.parse::<f64>().is_err() && spelled(text).is_some()
}
