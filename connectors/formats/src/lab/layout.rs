//! The layouts of particular labs and instruments, and what they leave unsaid.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use crate::header::{Header, squash};
use crate::vocabulary::Vocabulary;

static LAYOUTS: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::new(include_str!("../../vocabulary/lab-layouts.toml")));

/// One header may be a coincidence.
const MARKS_NEEDED: usize = 2;

/// Whose layout a sheet has, if anyone's.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub name: Option<&'static str>,
    pub customs: Option<Customs>,
}

/// What goes without saying in a layout. `lab-layouts.toml` describes each.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Customs {
    American,
    German,
    Xrf,
}

impl Layout {
    pub fn of(headers: &[Header]) -> Layout {
        let mut marks = BTreeMap::<&str, BTreeSet<usize>>::new();
        for (name, rank) in headers.iter().filter_map(|own| LAYOUTS.ranked("marks", &own.key)) {
            marks.entry(name).or_default().insert(rank);
        }
        let best = marks.into_iter().max_by_key(|(_, marks)| marks.len());
        let name = best.filter(|(_, marks)| marks.len() >= MARKS_NEEDED).map(|(name, _)| name);
        let customs = match name.and_then(|name| LAYOUTS.meaning("customs", &squash(name))) {
            Some("american") => Some(Customs::American),
            Some("german") => Some(Customs::German),
            Some("xrf") => Some(Customs::Xrf),
            _ => None,
        };
        Layout { name, customs }
    }

    pub fn is(self, customs: Customs) -> bool {
        self.customs == Some(customs)
    }

    /// A header as it would be spelled out.
    pub fn spelled_out(self, header: &str) -> &str {
        self.name.and_then(|name| LAYOUTS.meaning(name, &squash(header))).unwrap_or(header)
    }
}
