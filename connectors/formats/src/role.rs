//! The things that a column can hold, and how a header says which.

use crate::header::{Header, squash};
use crate::units::{Quantity, Scale};

/// Something that a table can hold.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    /// Its name in a mapping.
    pub name: &'static str,
    /// Its usual headers, squashed and separated by spaces, the most telling first.
    pub headers: &'static str,
}

pub(crate) const fn role(name: &'static str, headers: &'static str) -> Role {
    Role { name, headers }
}

pub(crate) const REVISION: Role = role("revision", "revision rev");
pub(crate) const DEPTH: Role = role("depth_cm", "depth sensordepth probedepth soildepth");

/// What loggers add to a name to say how a value was sampled.
const SAMPLING: [&str; 4] = ["avg", "average", "mean", "smp"];

/// What a header says beyond its name, as `vwc_5cm (%)` does.
#[derive(Default)]
pub(crate) struct Details {
    pub depth_cm: Option<f64>,
    pub scale: Option<Scale>,
    /// Something in brackets that is neither.
    pub unknown: Option<String>,
}

impl Details {
    /// Takes in a squashed depth and unit, if that is all that the text is.
    fn take(&mut self, text: &str, quantity: Quantity) -> bool {
        let text = SAMPLING.iter().fold(text, |text, word| {
            text.strip_prefix(word).or(text.strip_suffix(word)).unwrap_or(text)
        });
        if text.is_empty() {
            return true;
        }
        if let Some(scale) = quantity.scale(text) {
            self.scale = Some(scale);
            return true;
        }
        let text = text.strip_prefix("at").unwrap_or(text);
        let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let (Ok(depth), Quantity::Moisture | Quantity::Temperature) =
            (text[..text.len() - unit.len()].parse(), quantity)
        else {
            return false;
        };
        (1..=unit.len().min(6)).rev().filter_map(|end| unit.split_at_checked(end)).any(
            |(length, rest)| {
                let scale = Quantity::Length.scale(length).filter(|_| self.take(rest, quantity));
                self.depth_cm = scale.map(|scale| scale.apply(depth));
                scale.is_some()
            },
        )
    }

    fn with_notes(mut self, header: &Header, quantity: Quantity) -> Details {
        for note in &header.notes {
            if !self.take(&squash(note), quantity) {
                self.unknown = Some(note.clone());
            }
        }
        self
    }
}

impl Role {
    /// The rank of the name that a header starts with, and what the rest of it says.
    pub(crate) fn details(self, header: &Header, quantity: Quantity) -> Option<(usize, Details)> {
        self.headers.split(' ').enumerate().find_map(|(rank, name)| {
            let mut details = Details::default();
            let fits = details.take(header.key.strip_prefix(name)?, quantity);
            fits.then(|| (rank, details.with_notes(header, quantity)))
        })
    }

    pub fn is_measured_by(self, header: &Header, quantity: Quantity) -> bool {
        self.details(header, quantity).is_some()
    }

    pub fn is_named_by(self, header: &Header) -> bool {
        header.rank(self.headers).is_some()
    }
}

/// The unit in a mapped header: in brackets, or a first or last word that cannot be a port's letter.
pub(crate) fn unusual_details(header: &Header, quantity: Quantity) -> Details {
    let mut words = header.text.split([' ', '_']).filter(|word| !word.starts_with(['(', '[']));
    let ends = [words.next(), words.next_back()].into_iter().flatten();
    let telling = |word: &&str| word.len() > 1 || *word == "%" || quantity == Quantity::Length;
    let scale = ends.filter(telling).find_map(|word| quantity.scale(word));
    Details { scale, ..Details::default() }.with_notes(header, quantity)
}
