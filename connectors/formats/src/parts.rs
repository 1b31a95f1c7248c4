//! The one reader of headers: a name, with a unit before or after it, a depth, a port and a method.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::header::{Header, split_brackets, squash};
use crate::units::Quantity;

/// A header with more words than this is a sentence.
const MOST_WORDS: usize = 24;
/// Of a unit or a method, as in `mg P / 100 g`.
const LONGEST_RUN: usize = 5;

/// What loggers add to a name to say how a value was sampled.
pub(crate) const SAMPLING: [&str; 4] = ["avg", "average", "mean", "smp"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

/// As in HOBO's `LGR S/N: 1001, SEN S/N: 2001, LBL:`.
static SERIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\b(?:(?:lgr|sen) )?(?:s/n:?|sn:|serial(?: no| number)?:) *[0-9a-z-]+|\blbl:|#[0-9]{4,}|\bs-[a-z]{3} [0-9]+:[0-9-]+",
    )
});
static DEPTH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?i-u:(?:\bat|_at|@)[\ _]?)?
        ([0-9]+(?:[.,][0-9]+)?) (?:\ ?(?:-|–|to)\ ?([0-9]+(?:[.,][0-9]+)?))? [\ _.-]?
        ((?i-u:cm|mm|m|inches|inch|in|ft|feet)|") (?i-u:avg|smp)? ($|[\ _,;:)\].]|-[^0-9])"#,
    )
});
static PORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)(^|[ _,;(\[.-])(?:port|channel|ch)[ _#:]{0,2}([0-9]{1,2})([a-z _,;:)\].-]|$)")
});

/// The units and methods of one kind of input. Each is asked about runs of words, as written.
#[derive(Clone, Copy)]
pub(crate) struct Lexicon<'a> {
    pub is_unit: &'a dyn Fn(&str) -> bool,
    /// A method's usual name.
    pub method: &'a dyn Fn(&str) -> Option<String>,
}

/// What a header says. Serial numbers are left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Parts {
    /// The words outside brackets that are none of the rest, as written.
    pub words: Vec<String>,
    /// As written.
    pub unit: Option<String>,
    /// The top and the bottom, which are equal for one depth.
    pub depth_cm: Option<(f64, f64)>,
    /// The number in `Port 2` or `ch2`.
    pub port: Option<u32>,
    pub methods: Vec<String>,
    /// Whether a serial number was left out.
    pub has_serial: bool,
    /// What else is in brackets. It may be a unit that the lexicon lacks.
    pub notes: Vec<String>,
}

fn words(text: &str) -> Vec<String> {
    let text = text.replace('%', " % ");
    let parts = text.split(|letter: char| letter.is_whitespace() || "_,;".contains(letter));
    parts.filter(|word| !word.is_empty()).take(MOST_WORDS).map(String::from).collect()
}

/// Removes the longest run of words, and of those the last, that `read` accepts.
fn take<T>(
    words: &mut Vec<String>,
    mut read: impl FnMut(Range<usize>, &str) -> Option<T>,
) -> Option<T> {
    let count = words.len();
    let lengths = (1..=count.min(LONGEST_RUN)).rev();
    let mut runs = lengths.flat_map(|n| (0..=count - n).rev().map(move |start| start..start + n));
    let (run, value) =
        runs.find_map(|run| Some((run.clone(), read(run.clone(), &words[run].join(" "))?)))?;
    words.drain(run);
    Some(value)
}

impl Header {
    /// Takes the header apart. A unit is in brackets, or else first or last among the words.
    pub fn parts(&self, lexicon: Lexicon) -> Parts {
        let mut parts = Parts::default();
        let mut text = self.text.clone();
        if text.contains(|letter: char| letter.is_ascii_digit() || letter == ':') {
            parts.has_serial = SERIAL.is_match(&text);
            text = SERIAL.replace_all(&text, " ").into_owned();
            if let Some(found) = PORT.captures(&text) {
                parts.port = found[2].parse().ok();
                text = PORT.replace(&text, "$1 $3").into_owned();
            }
            if let Some(found) = DEPTH.captures(&text) {
                let cm = |number: &str| {
                    let scale = Quantity::Length.scale(&found[3])?;
                    Some(scale.apply(number.replace(',', ".").parse().ok()?))
                };
                let bottom = found.get(2).map_or(&found[1], |bottom| bottom.as_str());
                parts.depth_cm = cm(&found[1]).zip(cm(bottom));
                text = DEPTH.replace(&text, " $4").into_owned();
            }
        }
        let (name, notes) = split_brackets(&text);
        for note in notes {
            let mut rest = words(&note);
            if parts.unit.is_none() {
                let is_unit = |run: &str| (lexicon.is_unit)(run).then(|| run.to_string());
                // The `m` of `dS m-1` is no unit: a part of a note is one only beside a method.
                parts.take_methods(&mut rest, lexicon);
                parts.unit = is_unit(&rest.join(" ")).filter(|_| !rest.is_empty());
                if parts.unit.is_some() {
                    continue;
                }
            }
            parts.take_methods(&mut rest, lexicon);
            parts.notes.extend(Some(rest.join(" ")).filter(|note| !squash(note).is_empty()));
        }
        let mut rest = words(&name);
        rest.retain(|word| !["-", "–", ":"].contains(&word.as_str()));
        parts.take_methods(&mut rest, lexicon);
        let count = rest.len();
        let unit = take(&mut rest, |run, text| {
            let is_at_an_end = (run.start == 0) != (run.end == count);
            // Beside a unit in brackets, only a repeat of it is one.
            let fits = parts.unit.as_ref().is_none_or(|unit| squash(unit) == squash(text));
            (is_at_an_end && fits && (lexicon.is_unit)(text)).then(|| text.to_string())
        });
        rest.retain(|word| !squash(word).is_empty());
        Parts { words: rest, unit: parts.unit.take().or(unit), ..parts }
    }

    /// The same for a measured quantity, whose methods are ways to sample it.
    pub fn parts_of(&self, quantity: Quantity) -> Parts {
        self.parts(Lexicon {
            is_unit: &|text| quantity.scale(text).is_some(),
            method: &|text| Some(squash(text)).filter(|word| SAMPLING.contains(&word.as_str())),
        })
    }
}

impl Parts {
    /// The name, squashed.
    pub fn key(&self) -> String {
        squash(&self.words.join(" "))
    }

    fn take_methods(&mut self, words: &mut Vec<String>, lexicon: Lexicon) {
        while let Some(method) = take(words, |_, run| (lexicon.method)(run)) {
            self.methods.push(method);
        }
    }
}
