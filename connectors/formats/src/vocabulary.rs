//! Vendors' words, which are kept in the files of `vocabulary/`.
//!
//! A file has sections, and each gives the spellings of some meanings, the most telling first:
//! `[columns]`, then `moisture = ["VWC", "water content"]`. Spellings match as headers do, whatever
//! their case, spaces and punctuation.

use std::collections::{BTreeMap, HashMap};

use crate::header::squash;

pub(crate) struct Vocabulary {
    /// By section and squashed spelling: the meaning, and the spelling's place in its list.
    sections: HashMap<String, HashMap<String, (String, usize)>>,
}

impl Vocabulary {
    /// For a `LazyLock` over `include_str!`.
    pub fn new(text: &str) -> Vocabulary {
        let file: BTreeMap<String, BTreeMap<String, Vec<String>>> =
            toml::from_str(text).expect("a vocabulary is sections of lists of spellings");
        let section = |(name, meanings): (String, BTreeMap<String, Vec<String>>)| {
            let entries = meanings.iter().flat_map(|(meaning, spellings)| {
                let ranked = spellings.iter().enumerate();
                ranked.map(move |(rank, spelling)| (squash(spelling), (meaning.clone(), rank)))
            });
            (name, entries.collect())
        };
        Vocabulary { sections: file.into_iter().map(section).collect() }
    }

    /// What a squashed spelling means, and its place in that meaning's list.
    pub fn ranked(&self, section: &str, key: &str) -> Option<(&str, usize)> {
        let (meaning, rank) = self.sections.get(section)?.get(key)?;
        Some((meaning, *rank))
    }

    /// The squashed spellings of a meaning.
    pub fn spellings(&self, section: &str, meaning: &str) -> impl Iterator<Item = &str> {
        let entries = self.sections.get(section).into_iter().flatten();
        entries.filter(move |(_, (own, _))| own == meaning).map(|(spelling, _)| spelling.as_str())
    }

    /// What a squashed spelling means.
    pub fn meaning(&self, section: &str, key: &str) -> Option<&str> {
        self.ranked(section, key).map(|(meaning, _)| meaning)
    }
}
