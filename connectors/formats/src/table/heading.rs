//! The rows of a grid that are not data: titles, headers, units and comments.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cell, Knows};
use crate::header::{Header, squash};
use crate::input::Input;
use crate::limits::LONGEST_HEADER;
use crate::number::is_missing;
use crate::units::is_unit;

/// How far down the header may be.
pub(super) const HEAD_ROWS: usize = 100;

/// The words of a Campbell TOA5 file's fourth line.
const PROCESSING: [&str; 8] = ["", "Smp", "Avg", "Tot", "Min", "Max", "Std", "WVc"];
const SUMMARIES: [&str; 6] = ["total", "totals", "grand total", "sum", "average", "mean"];
const DETECTION_LIMITS: &str = "lod lor loq mdl dl rl detectionlimit reportinglimit";

/// The header in force, with the rows that qualify it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Heading {
    /// Shared, since every cursor has a copy.
    names: Arc<[String]>,
    units: Vec<String>,
    methods: Vec<String>,
    /// Cells in a row of data. A separator at the end of each line makes it differ from the header.
    row_width: usize,
    /// Units and methods come only before the first row of data.
    has_data: bool,
}

/// The likeliest header among some rows.
pub(super) struct Found {
    pub index: usize,
    /// How many of its names the decoder or the mapping knows.
    pub known: usize,
    pub fits_next_row: bool,
    pub heading: Heading,
}

pub(super) fn find(rows: &[Vec<Cell>], knows: Knows, input: Input) -> Option<Found> {
    let filled = |row: &[Cell]| row.iter().filter(|cell| !cell.text.is_empty()).count();
    let is_preamble = |row: &[Cell]| filled(row) == 0 || is_marker(row);
    let candidates = rows.iter().enumerate().filter(|(_, row)| !is_preamble(row));
    let scored = candidates.map(|(index, row)| (index, row, count_known(row, knows, input)));
    let scored: Vec<_> = scored.filter(|(_, row, known)| *known >= 2 || !is_comment(row)).collect();
    let (index, names, known) = match scored.iter().map(|(.., known)| *known).max()? {
        // One known word makes no header: a title can have that, and so can a row of data.
        0 | 1 => *scored.iter().min_by_key(|(_, row, _)| {
            Reverse(row.iter().filter(|cell| !cell.text.is_empty() && !is_figure(cell)).count())
        })?,
        most => {
            let best = *scored.iter().find(|(.., known)| *known == most)?;
            // A row of spectra can pass for a row of wavelengths, but comes after the real one.
            let is_numeric =
                best.1.iter().filter(|cell| is_figure(cell)).count() * 2 > filled(best.1);
            let as_full = |row| filled(row) * 5 >= filled(best.1) * 4;
            let earlier = scored.iter().find(|(_, row, known)| *known >= 2 && as_full(row));
            *earlier.filter(|_| is_numeric).unwrap_or(&best)
        }
    };

    let mut heading = Heading::new(names);
    let data: Vec<_> = rows[index + 1..].iter().filter(|row| row.iter().any(is_figure)).collect();
    let usual = data.iter().rev().map(|row| row.len());
    let usual = usual.max_by_key(|width| {
        (data.iter().filter(|row| row.len() == *width).count(), *width == names.len())
    });
    let named = heading.named();
    let only_padded = |width: &usize| {
        let mut rows = data.iter().filter(|row| row.len() == *width);
        *width >= named && rows.all(|row| filled(&row[named..]) == 0)
    };
    heading.row_width = usual.filter(only_padded).unwrap_or(names.len());
    Some(Found { index, known, fits_next_row: usual == Some(names.len()), heading })
}

fn count_known(row: &[Cell], knows: Knows, input: Input) -> usize {
    let mapping = input.mapping;
    let depths = mapping.depths.iter().map(|depth| &depth.moisture);
    let mapped: Vec<String> =
        mapping.columns.values().chain(depths).map(|name| Header::new(name).key).collect();
    let headers =
        row.iter().filter(|cell| !cell.text.is_empty()).map(|cell| Header::new(&cell.text));
    headers.filter(|header| knows(header) || mapped.contains(&header.key)).count()
}

/// Whether a cell starts as a number or a date does. A ratio such as 1:5 names a method.
#[inline]
fn is_figure(cell: &Cell) -> bool {
    let mut text = cell.text.as_bytes();
    while let [b'-' | b'+' | b'<' | b'>' | b'.' | b' ', rest @ ..] = text {
        text = rest;
    }
    matches!(text, [b'0'..=b'9', ..]) && !text.starts_with(b"1:")
}

/// A line that announces the format.
fn is_marker(row: &[Cell]) -> bool {
    let starts_sep =
        |text: &str| text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("sep="));
    row.first().is_some_and(|first| first.text == "TOA5" || starts_sep(&first.text))
}

/// Ids can start with `#` too, so `#7,0.3` is data while `# 7,0.3` is not.
fn is_comment(row: &[Cell]) -> bool {
    row.split_first().is_some_and(|(first, rest)| {
        let marked = first.text.strip_prefix('#').or(first.text.strip_prefix("//"));
        marked.is_some_and(|text| text.starts_with(' ') || !rest.iter().any(is_figure))
    })
}

fn texts(cells: &[Cell]) -> Vec<String> {
    cells.iter().map(|cell| cell.text.clone()).collect()
}

impl Heading {
    fn new(names: &[Cell]) -> Heading {
        Heading { names: texts(names).into(), row_width: names.len(), ..Heading::default() }
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    fn named(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    /// The names, each with its method and unit in brackets.
    pub fn headers(&self) -> Rc<[String]> {
        let header = |(index, name): (usize, &String)| {
            let notes = [self.methods.get(index), self.units.get(index)].into_iter().flatten();
            let notes = notes.filter(|note| !squash(note).is_empty());
            notes.fold(name.clone(), |header, note| format!("{header} ({note})"))
        };
        self.names.iter().enumerate().map(header).collect()
    }

    /// Takes in a row if it is anything but data.
    pub fn absorb(&mut self, row: &[Cell], knows: Knows, input: Input) -> bool {
        // Rules and rows of dashes say as little as empty rows do.
        let is_rule = |letter| matches!(letter, '-' | '–' | '—' | '=' | '_' | '*' | '`');
        let says_something = |cell: &&Cell| !cell.text.chars().all(is_rule);
        let Some(first) = row.iter().find(says_something) else { return true };
        let named = self.named();
        let repeats = named > 0
            && row.len() >= named
            && self.names.iter().zip(row).all(|(name, cell)| name.eq_ignore_ascii_case(&cell.text))
            && row[named..].iter().all(|cell| cell.text.is_empty());
        if repeats {
            self.has_data = false;
            return true;
        }
        if is_marker(row) || is_comment(row) {
            return true;
        }
        let all_words = !row.iter().any(is_figure);
        // No label has a digit outside brackets, and a row with a figure holds no units.
        let before_brackets = first.text.bytes().take_while(|byte| !matches!(byte, b'(' | b'['));
        let is_plainly_data =
            || !all_words && before_brackets.take(LONGEST_HEADER).any(|byte| byte.is_ascii_digit());
        if !self.has_data && !is_plainly_data() {
            let label = Header::new(&first.text);
            let without_label = || {
                let blank =
                    |cell: &Cell| if cell == first { String::new() } else { cell.text.clone() };
                row.iter().map(blank).collect()
            };
            if label.rank("unit units").is_some() {
                self.units = without_label();
                return true;
            } else if label.rank("method methods").is_some() {
                self.methods = without_label();
                return true;
            } else if label.rank(DETECTION_LIMITS).is_some()
                || row.iter().all(|cell| PROCESSING.contains(&cell.text.as_str()))
            {
                return true;
            }
            // A row with no id and no figure holds units, even if they are all unknown ones.
            let no_id = is_missing(&row[0].text, input) && !is_missing(&first.text, input);
            if all_words && (no_id || row.iter().any(|cell| is_unit(&cell.text))) {
                self.units = texts(row);
                return true;
            }
        }
        if all_words && count_known(row, knows, input) >= 2 {
            *self = Heading::new(row);
            return true;
        }
        self.has_data = true;
        false
    }

    /// One cell per header. With a cell too many or too few, nobody knows which is which.
    pub fn fit(&self, row: &mut Vec<Cell>) -> Result<(), String> {
        let first =
            row.iter().map(|cell| cell.text.trim_end_matches(':')).find(|text| !text.is_empty());
        if let Some(label) =
            first.filter(|text| SUMMARIES.iter().any(|word| word.eq_ignore_ascii_case(text)))
        {
            return Err(format!("the row is a summary ({label}), not a measurement"));
        }
        let (width, found) = (self.width(), row.len());
        let blank_from = |index: usize| row.iter().skip(index).all(|cell| cell.text.is_empty());
        let fits = if found == self.row_width {
            found == width || blank_from(self.named())
        } else if self.row_width > width {
            found == width && !blank_from(width.saturating_sub(1))
        } else {
            found == width && blank_from(self.named())
        };
        if !fits {
            let wanted = if found == width { self.row_width } else { width };
            return Err(format!("the row has {found} cells where {wanted} are expected"));
        }
        row.resize_with(width, Cell::default);
        Ok(())
    }
}
