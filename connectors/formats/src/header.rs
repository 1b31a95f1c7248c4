//! Column headers, reduced to what tells them apart.

use crate::limits::LONGEST_HEADER;

/// A header, split into its name and what it has in brackets.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    /// As the file spells it.
    pub text: String,
    /// The part outside brackets, squashed.
    pub key: String,
    /// The parts inside brackets: units, depths, methods or zones.
    pub notes: Vec<String>,
}

impl Header {
    pub fn new(text: &str) -> Header {
        let text = text.char_indices().nth(LONGEST_HEADER).map_or(text, |(end, _)| &text[..end]);
        let (name, notes) = split_brackets(text);
        Header { text: text.into(), key: squash(&name), notes }
    }

    /// The rank of the first name in a space-separated list that this header has.
    pub fn rank(&self, names: &str) -> Option<usize> {
        names.split(' ').position(|name| name == self.key)
    }
}

/// The text outside brackets, and that inside each outermost pair.
pub(crate) fn split_brackets(text: &str) -> (String, Vec<String>) {
    let (mut name, mut notes, mut depth) = (String::new(), Vec::<String>::new(), 0_usize);
    for letter in text.chars() {
        match (letter, notes.last_mut()) {
            ('(' | '[', _) if depth == 0 => {
                depth = 1;
                name.push(' ');
                notes.push(String::new());
            }
            ('(' | '[', _) => depth += 1,
            (')' | ']', _) => depth = depth.saturating_sub(1),
            (_, Some(note)) if depth > 0 => note.push(letter),
            _ => name.push(letter),
        }
    }
    notes.retain(|note| !note.trim().is_empty());
    (name, notes)
}

/// Lower case, with plain digits, and without spaces or punctuation other than a decimal point.
///
/// The mark of an undecodable byte stays: without it, a garbled `µg/kg` would pass for `g/kg`.
pub(crate) fn squash(text: &str) -> String {
    let mut key = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            'a'..='z' | '0'..='9' | '%' | '‰' | '\u{fffd}' => key.push(letter),
            '.' | ',' => {
                let follows_digit = key.ends_with(|last: char| last.is_ascii_digit());
                if follows_digit && letters.peek().is_some_and(char::is_ascii_digit) {
                    key.push('.');
                }
            }
            'µ' | 'μ' | 'Μ' => key.push('u'),
            '０'..='９' => key.extend(char::from_digit(letter as u32 - '０' as u32, 10)),
            '¹' => key.push('1'),
            '²' | '₂' => key.push('2'),
            '³' | '₃' => key.push('3'),
            '₄' => key.push('4'),
            '₅' => key.push('5'),
            '℃' => key.push('c'),
            '℉' => key.push('f'),
            'º' => {}
            _ if letter.is_alphanumeric() => key.extend(letter.to_lowercase()),
            _ => {}
        }
    }
    key
}
