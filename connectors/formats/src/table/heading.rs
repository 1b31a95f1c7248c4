//! The rows of a grid that are not data: titles, headers, units and comments.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_records::Kind;

use super::preamble::{self, Layout, Preamble};
use super::{Cell, Knows};
use crate::account::Holds;
use crate::columns::unnamed;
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
/// Columns that are mostly empty: remarks, and the events of a HOBO logger.
const REMARKS: &str = "note notes comment comments remark remarks couplerattached couplerdetached \
                       hostconnected stopped started endoffile badbattery goodbattery";
const DETECTION_LIMITS: &str = "lod lor loq mdl dl rl detectionlimit reportinglimit";

/// The header in force, with the rows that qualify it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Heading {
    /// Shared, since every cursor has a copy.
    pub names: Arc<[String]>,
    units: Vec<String>,
    methods: Vec<String>,
    /// Cells in a row of data. A separator at the end of each line makes it differ from the header.
    row_width: usize,
    /// Units and methods come only before the first row of data.
    has_data: bool,
    /// Each column's port or depth, from a row above or below the names.
    #[serde(default)]
    places: Vec<String>,
    #[serde(default)]
    pub preamble: Arc<Preamble>,
}

/// The likeliest header among some rows.
pub(super) struct Found {
    /// The index of the first row after it.
    pub start: usize,
    /// How many of its names the decoder or the mapping knows.
    pub known: usize,
    pub fits_next_row: bool,
    /// Where the rows have no header, how many cells of the first are numbers or dates.
    pub values: usize,
    pub heading: Heading,
}

/// The layout of a logger that writes no header, if the rows have one.
pub(super) fn fixed(rows: &[Vec<Cell>], input: Input) -> Result<Option<Found>, String> {
    if input.kind != Some(Kind::Probes) {
        return Ok(None);
    }
    Ok(preamble::fixed(rows, input)?.map(|fixed| {
        let heading = Heading { preamble: fixed.preamble.into(), ..Heading::of_data(fixed.names) };
        Found { start: fixed.start, known: 0, fits_next_row: true, values: 0, heading }
    }))
}

/// The start of the data, where the likeliest header is data too, or only a title.
fn headerless(rows: &[Vec<Cell>], index: usize, known: usize, input: Input) -> Option<Found> {
    let count =
        |row: &[Cell], least| row.iter().filter(|cell| Holds::of(cell, input) >= least).count();
    let is_data = |row: &[Cell]| {
        count(row, Holds::Dates) > 0 && count(row, Holds::Numbers) >= 2
            || (known == 0 && count(row, Holds::Numbers) * 2 > row.len().max(2))
    };
    let start = rows.iter().position(|row| is_data(row) && !is_comment(row))?;
    let (first, width) = (&rows[start], rows[start].len());
    let is_title = start > index && known == 0 && count(&rows[index], Holds::Text) * 2 < width;
    (is_data(&rows[index]) || is_title).then(|| Found {
        start,
        known: 0,
        fits_next_row: rows.get(start + 1).is_some_and(|next| next.len() == width),
        values: count(first, Holds::Numbers),
        heading: Heading::of_data((0..width).map(unnamed).collect()),
    })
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
    if known < 2
        && input.kind.is_some()
        && let Some(found) = headerless(rows, index, known, input)
    {
        return Some(found);
    }

    let mut heading = Heading::new(names);
    if matches!(input.kind, Some(Kind::Probes | Kind::Vnir | Kind::Weather)) {
        let mut above = rows[..index].iter().rev();
        heading.places =
            above.clone().take(3).find_map(|row| preamble::places(row)).unwrap_or_default();
        let station = above.find_map(|row| preamble::station(row));
        heading.preamble = Preamble { station, ..Preamble::default() }.into();
    }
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
    // Some instruments leave off the last cells of a row when they are empty.
    // If other rows fill those cells, the short ones may as well lack one in the middle.
    let is_short = |width: &usize| {
        let is_filled = |row: &&Vec<Cell>| filled(row.get(*width..).unwrap_or_default()) > 0;
        *width < named && *width * 2 > named && !data.iter().any(is_filled)
    };
    heading.row_width =
        usual.filter(|own| is_short(own) || only_padded(own)).unwrap_or(names.len());
    let fits_next_row = usual == Some(heading.row_width) && heading.row_width <= names.len();
    Some(Found { start: index + 1, known, fits_next_row, values: 0, heading })
}

fn count_known(row: &[Cell], knows: Knows, input: Input) -> usize {
    let mapping = input.mapping;
    let depths = mapping.depths.iter().flat_map(|depth| depth.columns()).flatten();
    let mapped: Vec<String> = mapping
        .columns
        .values()
        .chain(depths)
        .filter(|name| !name.starts_with('#'))
        .map(|name| Header::new(name).key)
        .collect();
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

    /// For rows with no header above them.
    fn of_data(names: Vec<String>) -> Heading {
        Heading {
            row_width: names.len(),
            names: names.into(),
            has_data: true,
            ..Heading::default()
        }
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    fn named(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    /// The names, each with its port, method and unit in brackets.
    pub fn headers(&self) -> Rc<[String]> {
        let header = |(index, name): (usize, &String)| {
            let notes = [&self.places, &self.methods, &self.units].map(|row| row.get(index));
            let notes = notes.into_iter().flatten();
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
        let may_name_station =
            is_marker(row) || (self.preamble.station.is_some() && !is_figure(first));
        if let Some(preamble) = may_name_station.then(|| self.preamble.after(row)).flatten() {
            self.preamble = preamble.into();
            self.places = preamble::places(row).unwrap_or_default();
            return true;
        }
        if is_marker(row) || is_comment(row) {
            return true;
        }
        if !self.has_data
            && input.kind == Some(Kind::Probes)
            && !row.iter().any(|cell| Holds::of(cell, input) >= Holds::Numbers)
            && let Some(places) = preamble::places(row)
        {
            self.places = places;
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
            let preamble =
                Preamble { station: self.preamble.station.clone(), ..Preamble::default() };
            *self = Heading { preamble: preamble.into(), ..Heading::new(row) };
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
        let lacks_only_remarks = || {
            let is_remark =
                |name: &String| name.is_empty() || Header::new(name).rank(REMARKS).is_some();
            self.row_width == width
                && found < self.named()
                && self.names[found..].iter().all(is_remark)
        };
        let fits = if found == self.row_width {
            found == width || blank_from(self.named())
        } else if let Some(layout) = self.preamble.layout {
            // ISMN leaves off the provider's flag, and some of TOMST's lines end in a separator.
            blank_from(width) && found + usize::from(layout == Layout::Ismn) >= width
        } else if (self.row_width < self.named() && (self.row_width..=width).contains(&found))
            || lacks_only_remarks()
        {
            true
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
        self.preamble.check(row)
    }
}
