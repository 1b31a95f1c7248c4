//! The text of one cell.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// One value, without padding.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cell {
    pub text: String,
    /// The file stores it as a number, so its point is a decimal point.
    pub typed: bool,
}

impl Cell {
    /// Replaces the value, in the same allocation.
    #[inline]
    pub(super) fn set(&mut self, text: &str, typed: bool) {
        self.text.clear();
        self.text.push_str(text);
        self.typed = typed;
    }
}

/// Text without padding or invisible marks, and with plain spaces and composed accents, so that
/// ids which look alike are equal.
#[inline]
pub(crate) fn tidy(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.trim().into();
    }
    let visible =
        text.chars().filter(|own| !matches!(own, '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{ad}'));
    let plain = visible.map(|own| if own.is_whitespace() && !own.is_ascii() { ' ' } else { own });
    plain.nfc().collect::<String>().trim().to_string().into()
}
