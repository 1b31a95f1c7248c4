//! What the headers of survey files say: which quantity, and for ECa which depth.

use std::sync::LazyLock;

use regex::Regex;

use super::units::Quantity;
use crate::header::{Header, split_brackets, squash};
use crate::vocabulary::Vocabulary;

pub(super) static VOCABULARY: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::new(include_str!("../../vocabulary/survey.toml")));

/// The words and numbers of a text, in lower case. `ECaDeep_0.5m` has `eca`, `deep`, `0.5` and `m`.
pub(super) fn words(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\d+(?:[.,]\d+)?|\p{Lu}+\p{Ll}*|\p{Ll}+|\u{fffd}")
            .expect("the expression is valid")
    });
    WORD.find_iter(text).map(|word| squash(word.as_str())).collect()
}

fn has_word(words: &[String], meaning: &str) -> bool {
    words.iter().any(|word| VOCABULARY.meaning("words", word) == Some(meaning))
}

/// Each way to cut a word into a start and a rest, from the longest start.
fn cuts(word: &str) -> impl Iterator<Item = (&str, &str)> {
    (0..=word.len()).rev().filter_map(|at| word.split_at_checked(at))
}

pub(super) fn is_in_phase(header: &Header) -> bool {
    has_word(&words(&header.text), "in_phase")
}

/// Which of the two ECa surfaces a column is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Shallow,
    Deep,
}

pub(super) fn depth_named(word: &str) -> Option<Depth> {
    match VOCABULARY.meaning("words", word)? {
        "shallow" => Some(Depth::Shallow),
        "deep" => Some(Depth::Deep),
        _ => None,
    }
}

/// What the header of an ECa column says.
pub(super) struct EcaName {
    pub is_resistivity: bool,
    /// It is one of an instrument's coils, so that its reach is no date or repeat.
    pub is_coil: bool,
    pub depth: Option<Depth>,
    /// Its last number that is no year or instrument: a depth or a coil spacing.
    pub reach: Option<f64>,
}

/// What an ECa word means, and the depth that it has or is joined to, as in `ecsh`.
fn stem(word: &str) -> Option<(&'static str, Option<Depth>)> {
    cuts(word).flat_map(|(start, end)| [(start, end), (end, start)]).find_map(|(stem, rest)| {
        let meaning = VOCABULARY.meaning("eca", stem)?;
        let is_alone = rest.is_empty() || VOCABULARY.meaning("words", rest) == Some("filler");
        Some((meaning, if is_alone { depth_named(stem) } else { Some(depth_named(rest)?) }))
    })
}

pub(super) fn eca_name(header: &Header) -> Option<EcaName> {
    // EMagPy ends a coil's name with its frequency and its height, as in `HCP0.32f10000h0`.
    static SETUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\d)f[\d.]+(?:h[\d.]+m?)?").expect("the expression is valid")
    });
    let words = words(&SETUP.replace(&header.text, "${1}"));
    let stems: Vec<_> = words.iter().filter_map(|word| stem(word)).collect();
    let is_bare_depth = ["shallow", "deep"].contains(&header.key.as_str());
    if (stems.is_empty() && !is_bare_depth) || has_word(&words, "derived") || is_in_phase(header) {
        return None;
    }
    // `hcp` and `prp` are depths themselves, so a word that says more comes first.
    let depths = words.iter().filter_map(|word| Some((word.len(), depth_named(word)?)));
    let worded = depths.max_by_key(|(length, _)| *length).map(|(_, depth)| depth);
    // In `EM38` and `mS m-1`, the number is no depth.
    let reaches = words.windows(2).filter(|pair| pair[0] != "em" && **pair != ["m", "1"]);
    Some(EcaName {
        is_resistivity: !is_bare_depth && stems.iter().all(|(kind, _)| *kind == "resistivity"),
        is_coil: stems.iter().any(|(kind, _)| *kind == "coil"),
        depth: worded.or(stems.iter().find_map(|(_, depth)| *depth)),
        reach: reaches.filter_map(|pair| pair[1].parse().ok()).rfind(|reach| *reach < 1000.0),
    })
}

/// How surely a header names a quantity; 0 is surest.
pub(super) fn rank(header: &Header, quantity: Quantity) -> Option<usize> {
    let name = match quantity {
        Quantity::Conductivity => return eca_name(header).map(|_| 0),
        Quantity::Elevation => "elevation",
        Quantity::Yield => "yield",
    };
    // Ag Leader's `Yld Vol(Dry)(bu/ac)` has a part of its name in brackets.
    let noted = header.notes.first().map(|note| header.key.clone() + &squash(note));
    let whole =
        noted.iter().chain([&header.key]).flat_map(|key| cuts(key)).find_map(|(start, unit)| {
            let (meaning, rank) = VOCABULARY.ranked("columns", start)?;
            (meaning == name && (unit.is_empty() || quantity.unit(unit).is_some())).then_some(rank)
        });
    let words = words(&split_brackets(&header.text).0);
    whole.or((has_word(&words, name) && !has_word(&words, "derived")).then_some(usize::MAX))
}

/// The shallow and the deep one among ECa columns, if their headers tell.
pub(super) fn by_depth(columns: &[(usize, EcaName)]) -> Option<[Option<usize>; 2]> {
    let at = |depth| Vec::from_iter(columns.iter().filter(|(_, name)| name.depth == Some(depth)));
    let (shallow, deep) = (at(Depth::Shallow), at(Depth::Deep));
    let is_one_kind = columns.windows(2).all(|pair| pair[0].1.depth == pair[1].1.depth);
    let are_coils = columns.iter().all(|(_, name)| name.is_coil);
    match (&shallow[..], &deep[..], columns) {
        ([shallow], [deep], _) => Some([Some(shallow.0), Some(deep.0)]),
        (_, [deep], [_]) => Some([None, Some(deep.0)]),
        (.., [only]) => Some([Some(only.0), None]),
        _ if is_one_kind && (are_coils || columns.len() == 2) => {
            Some(extremes(&Vec::from_iter(columns))?.map(Some))
        }
        _ if are_coils => Some([Some(extremes(&shallow)?[0]), Some(extremes(&deep)?[1])]),
        _ => None,
    }
}

/// The columns with the least and the greatest reach, if each has a reach of its own.
fn extremes(columns: &[&(usize, EcaName)]) -> Option<[usize; 2]> {
    let reaches = columns.iter().map(|(index, name)| Some((name.reach?, *index)));
    let mut reaches: Vec<(f64, usize)> = reaches.collect::<Option<_>>()?;
    reaches.sort_by(|a, b| a.0.total_cmp(&b.0));
    let are_apart = reaches.windows(2).all(|pair| pair[0].0 < pair[1].0);
    are_apart.then_some([reaches.first()?.1, reaches.last()?.1])
}
