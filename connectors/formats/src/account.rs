//! The account of an input: what each column was read as, what was inferred, and what it needs.
//!
//! Readers write to a ledger in their context as they go, so a refused input has an account too.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use soilflow_records::Time;
use soilflow_settings::Mapping;

use crate::advice::Need;
use crate::columns::is_ignored;
use crate::date;
use crate::header::Header;
use crate::input::{Context, Input};
use crate::limits::{MOST_COLUMNS, MOST_NOTES};
use crate::number::is_missing;
use crate::table::Cell;

/// What a decoder made of an input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// Every column, in the order in which they appear.
    pub columns: Vec<ColumnAccount>,
    /// What was taken from the values or the layout, and not from a header or the mapping.
    pub inferred: Vec<String>,
    /// What the mapping must still say. [`Context::mapping_for`] writes it as TOML.
    pub needs: Vec<Need>,
    /// The earliest time that was rejected as being in the future.
    pub earliest_future: Option<Time>,
}

/// What became of one column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnAccount {
    /// From 1, as a mapping counts.
    pub position: usize,
    /// As the file spells it. In a file with no header, `column 1` and so on.
    pub header: String,
    /// The header with what the rows above and below it add, such as a port or a unit.
    pub label: String,
    /// soilflow's name for it, or `None` if it was not read.
    pub read_as: Option<String>,
    /// The unit that its values were taken to be in.
    pub unit: Option<String>,
    /// The depth that its values were given.
    pub depth_cm: Option<f64>,
    /// What its cells hold.
    pub holds: Holds,
    /// Whether the mapping's `ignore` names it.
    pub ignored: bool,
}

/// What the cells of a column hold. Of several, the last in this order counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holds {
    /// Only blanks and words for a missing value.
    #[default]
    Nothing,
    /// Words.
    Text,
    /// Numbers.
    Numbers,
    /// Dates or times of day.
    Dates,
}

impl Holds {
    pub(crate) fn of(cell: &Cell, input: Input) -> Holds {
        let text = cell.text.trim_start_matches(['<', '>', ' ']).trim_end_matches(['%', ' ']);
        let only = |marks: &str| {
            text.contains(|letter: char| letter.is_ascii_digit())
                && text.chars().all(|letter| letter.is_ascii_digit() || marks.contains(letter))
        };
        if is_missing(&cell.text, input) {
            Holds::Nothing
        } else if cell.typed || text.parse::<f64>().is_ok_and(f64::is_finite) {
            Holds::Numbers
        } else if !text.contains(|letter: char| letter.is_ascii_digit()) {
            Holds::Text
        } else if date::spelled(text).is_some() || (text.contains(':') && only(":. APMapm")) {
            Holds::Dates
        } else if only("+-−–., ") {
            Holds::Numbers
        } else {
            Holds::Text
        }
    }
}

impl ColumnAccount {
    /// Whether it holds numbers or dates that were neither read nor ignored.
    pub fn is_unread_data(&self) -> bool {
        self.read_as.is_none() && !self.ignored && self.holds >= Holds::Numbers
    }
}

impl Account {
    /// Adds the account of more rows of the same input.
    pub fn merge(&mut self, other: &Account) {
        let slots = self.slots(other.columns.iter().map(|column| column.label.as_str()));
        for (slot, new) in slots.into_iter().zip(&other.columns) {
            let own = &mut self.columns[slot];
            (own.position, own.holds) = (new.position, own.holds.max(new.holds));
            own.ignored |= new.ignored;
            if new.header != new.label {
                own.header.clone_from(&new.header);
            }
            if new.read_as.is_some() {
                (own.read_as, own.unit) = (new.read_as.clone(), new.unit.clone());
                own.depth_cm = new.depth_cm;
            }
        }
        other.inferred.iter().for_each(|fact| self.infer(fact.clone()));
        other.needs.iter().for_each(|need| self.need(need.clone()));
        self.earliest_future = self.earliest_future.into_iter().chain(other.earliest_future).min();
    }

    /// Notes which columns a mapping ignores, for an input that is not read again.
    pub fn ignore(&mut self, mapping: &Mapping) {
        let headers: Vec<_> =
            self.columns.iter().map(|column| Header::new(&column.label)).collect();
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.ignored = is_ignored(mapping, &headers, index);
        }
    }

    /// The index of each label's column, which is added if it is new and there is room.
    fn slots<'a>(&mut self, labels: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let mut unused = HashMap::<String, Vec<usize>>::new();
        for (index, column) in self.columns.iter().enumerate().rev() {
            unused.entry(column.label.clone()).or_default().push(index);
        }
        let slot = |(index, label): (usize, &str)| {
            unused.get_mut(label).and_then(Vec::pop).or_else(|| {
                (self.columns.len() < MOST_COLUMNS).then(|| {
                    let (header, label) = (label.into(), label.into());
                    let position = index + 1;
                    self.columns.push(ColumnAccount {
                        position,
                        header,
                        label,
                        ..Default::default()
                    });
                    self.columns.len() - 1
                })
            })
        };
        labels.enumerate().map_while(slot).collect()
    }

    fn infer(&mut self, fact: String) {
        if self.inferred.len() < MOST_NOTES && !self.inferred.contains(&fact) {
            self.inferred.push(fact);
        }
    }

    pub(crate) fn need(&mut self, need: Need) {
        let is_known = self.needs.iter().any(|own| own.settings == need.settings);
        if self.needs.len() < MOST_NOTES && !is_known {
            self.needs.push(need);
        }
    }
}

/// Where the readers of one input write its account. [`Context::accounted`] makes one.
pub struct Ledger {
    /// Without this, only needs are kept.
    pub(crate) has_columns: bool,
    pub(crate) account: RefCell<Account>,
}

impl Ledger {
    pub(crate) fn new(has_columns: bool) -> Ledger {
        Ledger { has_columns, account: RefCell::default() }
    }
}

impl Context<'_> {
    /// Runs a decoder, and gives its account beside its result, also when it refuses the input.
    pub fn accounted<T>(&self, decode: impl FnOnce(&Context) -> T) -> (T, Account) {
        let ledger = Ledger::new(true);
        let result = decode(&Context { ledger: Some(&ledger), ..*self });
        (result, ledger.account.into_inner())
    }
}

impl<'a> Input<'a> {
    /// The account, if anyone asked for its columns.
    fn account(&self) -> Option<&'a RefCell<Account>> {
        self.context.ledger.filter(|ledger| ledger.has_columns).map(|ledger| &ledger.account)
    }

    pub fn is_accounted(&self) -> bool {
        self.account().is_some()
    }

    /// Notes something that was inferred, such as `dates have the day first`.
    pub fn infer(&self, fact: impl Into<String>) {
        if let Some(account) = self.account() {
            account.borrow_mut().infer(fact.into());
        }
    }

    /// Takes back what was noted of rows that were read on a wrong assumption.
    pub fn forget_needs(&self) {
        if let Some(ledger) = self.context.ledger {
            let mut account = ledger.account.borrow_mut();
            (account.needs, account.earliest_future) = (Vec::new(), None);
        }
    }

    /// Adds an account that was made earlier, or by hand.
    pub fn add_account(&self, other: &Account) {
        match self.context.ledger {
            Some(ledger) if ledger.has_columns => ledger.account.borrow_mut().merge(other),
            Some(ledger) => {
                other.needs.iter().for_each(|own| ledger.account.borrow_mut().need(own.clone()))
            }
            None => {}
        }
    }

    /// Changes the account of one column among some headers.
    pub fn edit_column(
        &self,
        headers: &[Header],
        index: usize,
        edit: impl FnOnce(&mut ColumnAccount),
    ) {
        let (Some(account), Some(header)) = (self.account(), headers.get(index)) else { return };
        let mut account = account.borrow_mut();
        let earlier = headers[..index].iter().filter(|own| own.text == header.text).count();
        let known = account.columns.iter().enumerate().filter(|(_, own)| own.label == header.text);
        let known = known.map(|(slot, _)| slot).nth(earlier);
        let added =
            || account.slots(headers.iter().map(|own| own.text.as_str())).get(index).copied();
        if let Some(slot) = known.or_else(added) {
            edit(&mut account.columns[slot]);
        }
    }

    /// Enters columns in the account. A `Table` does this by itself.
    ///
    /// `names` are the headers as the file spells them, and `labels` as the decoder gets them.
    pub fn watch(&self, names: &[String], labels: &[String]) -> Watch<'a> {
        let Some(account) = self.account() else {
            return Watch { input: *self, open: Vec::new(), rows: 0 };
        };
        let mut account = account.borrow_mut();
        let headers: Vec<_> = labels.iter().map(|label| Header::new(label)).collect();
        let slots = account.slots(headers.iter().map(|header| header.text.as_str()));
        for (index, slot) in slots.iter().enumerate() {
            let column = &mut account.columns[*slot];
            column.ignored = is_ignored(self.mapping, &headers, index);
            if let Some(name) = names.get(index).filter(|name| name.len() < column.label.len()) {
                column.header.clone_from(name);
            }
        }
        Watch { input: *self, open: slots.into_iter().enumerate().collect(), rows: 0 }
    }
}

/// Notes what the cells under some headers hold.
pub(crate) struct Watch<'a> {
    input: Input<'a>,
    /// The columns that have shown no number or date yet: their index in a row, and in the account.
    open: Vec<(usize, usize)>,
    rows: usize,
}

impl Watch<'_> {
    pub fn row(&mut self, cells: &[Cell]) {
        let (input, Some(account)) = (self.input, self.input.account()) else { return };
        let mut account = account.borrow_mut();
        // Telling an id from a date is slow, so a long column of text is only sampled.
        let skips_text = self.rows > 256 && !self.rows.is_multiple_of(64);
        self.rows += 1;
        self.open.retain(|(index, slot)| {
            let holds = &mut account.columns[*slot].holds;
            if skips_text && *holds == Holds::Text {
                return true;
            }
            *holds = cells.get(*index).map_or(*holds, |cell| Holds::of(cell, input).max(*holds));
            *holds < Holds::Numbers
        });
    }
}
