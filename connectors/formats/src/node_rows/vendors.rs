//! What `vocabulary/` says about loggers: their words, their coded headers and TOMST's curves.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::decimal::to_12_digits;
use crate::header::{Header, squash};
use crate::input::{Input, quoted};
use crate::vocabulary::Vocabulary;

pub(super) static WORDS: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::new(include_str!("../../vocabulary/loggers.toml")));

#[derive(Deserialize)]
struct Codes {
    headers: Vec<Code>,
    tomst: BTreeMap<String, [f64; 3]>,
}

#[derive(Deserialize)]
struct Code {
    pattern: String,
    means: String,
    /// The vendor leaves the time of day blank in a row for a whole day.
    #[serde(default)]
    has_daily_rows: bool,
}

static CODES: LazyLock<Codes> = LazyLock::new(|| {
    toml::from_str(include_str!("../../vocabulary/logger-codes.toml")).expect("the file is fixed")
});
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let pattern = |code: &Code| Regex::new(&code.pattern).expect("the pattern is fixed");
    CODES.headers.iter().map(pattern).collect()
});

fn code_of(header: &Header) -> Option<(&'static Regex, &'static Code)> {
    PATTERNS.iter().zip(&CODES.headers).find(|(pattern, _)| pattern.is_match(&header.text))
}

/// A coded header in plain words.
pub(super) fn decoded(header: &Header) -> Option<Header> {
    let (pattern, code) = code_of(header)?;
    Some(Header::new(&pattern.replace(&header.text, code.means.as_str())))
}

pub(super) fn has_daily_rows(header: &Header) -> bool {
    code_of(header).is_some_and(|(_, code)| code.has_daily_rows)
}

/// Whether a header has a word that hints at something, such as `depth`.
pub(super) fn hints_at(header: &Header, meaning: &str) -> bool {
    let key = squash(&header.text);
    WORDS.spellings("hints", meaning).any(|spelling| key.contains(spelling))
}

/// Whether a temperature's header puts it somewhere else than in the soil.
pub(super) fn is_not_soil(header: &Header) -> bool {
    let has_hint = |word: &str| {
        let word = word.to_lowercase();
        let starts = ["", "t", "temp", "temperature"].map(|name| word.strip_prefix(name));
        let mut hints = WORDS.spellings("hints", "not_soil_word");
        hints.any(|hint| starts.iter().flatten().any(|start| start.starts_with(hint)))
    };
    hints_at(header, "not_soil")
        || header.text.split(|own: char| !own.is_alphabetic()).any(has_hint)
}

/// The way from a TOMST logger's count to moisture.
#[derive(Clone, Copy)]
pub(super) struct Calibration([f64; 3]);

impl Calibration {
    /// The mapping's curve, else the universal one.
    pub fn of(input: Input) -> Result<Calibration, String> {
        let name = input.mapping.calibration.as_deref().unwrap_or("universal");
        let Some((_, curve)) = CODES.tomst.iter().find(|(own, _)| squash(own) == squash(name))
        else {
            let names: Vec<_> = CODES.tomst.keys().map(String::as_str).collect();
            return Err(format!("calibration {} is none of {}", quoted(name), names.join(", ")));
        };
        input.infer(format!("TOMST counts become moisture by the curve {}", quoted(name)));
        Ok(Calibration(*curve))
    }

    /// The count is first brought to 24 °C, by a drift between that in air and that in water, as
    /// myClim's `mc_calc_vwc` does. A probe in the air gives 0.
    pub fn moisture(self, count: f64, celsius: Option<f64>) -> Result<f64, String> {
        const DRIFT_IN_AIR: f64 = 1.911_326_891_180_83;
        const DRIFT_IN_WATER: f64 = 0.641_08;
        if !(1.0..=4095.0).contains(&count) {
            return Err(format!("the count {count} is none that a TOMST moisture sensor gives"));
        }
        let [a, b, c] = self.0;
        let curve = |count: f64| (a * count + b) * count + c;
        let drift = DRIFT_IN_AIR + (DRIFT_IN_WATER - DRIFT_IN_AIR) * curve(count);
        let count = count + celsius.map_or(0.0, |celsius| (24.0 - celsius) * drift);
        Ok(to_12_digits(curve(count).max(0.0)))
    }
}
