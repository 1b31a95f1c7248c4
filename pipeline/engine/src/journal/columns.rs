//! What each column of each input was read as: the rows of `input_columns`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_formats::{Account, ColumnAccount, Holds};
use soilflow_records::{Digest, Kind, real};
use soilflow_settings::Settings;
use soilflow_tables::InputColumn;

use super::{Additions, InputId, State};
use crate::Rows;

const KEY: &str = "columns/";

/// The columns of one input, or of some of its rows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Columns {
    kind: Kind,
    /// The name by which its mapping is found. A topic's messages may have none.
    file: Option<String>,
    /// Columns of one version add up, and those of another replace them.
    version: Digest,
    pub list: Vec<ColumnAccount>,
}

impl Columns {
    pub fn new(kind: Kind, file: Option<&str>, version: Digest) -> Columns {
        Columns { kind, file: file.map(String::from), version, list: Vec::new() }
    }

    fn edited(&self, edit: impl FnOnce(&mut Account)) -> Columns {
        let mut account = Account { columns: self.list.clone(), ..Account::default() };
        edit(&mut account);
        Columns { list: account.columns, file: self.file.clone(), ..*self }
    }
}

/// A column as the table shows it.
pub(crate) fn column_row(input: &InputId, column: &ColumnAccount) -> InputColumn {
    let holds = match column.holds {
        Holds::Nothing => "nothing",
        Holds::Text => "text",
        Holds::Numbers => "numbers",
        Holds::Dates => "dates",
    };
    InputColumn {
        source: input.name(),
        header: column.header.clone(),
        read_as: column.read_as.clone(),
        unit: column.unit.clone(),
        depth_cm: column.depth_cm.map(real),
        position: column.position as i64,
        label: column.label.clone(),
        holds: holds.into(),
        ignored: column.ignored,
        needs_mapping: column.is_unread_data(),
    }
}

#[derive(Default)]
pub(super) struct Accounts {
    known: BTreeMap<InputId, Columns>,
    /// The rows that the table has of each input that has changed since.
    stored: BTreeMap<InputId, BTreeSet<InputColumn>>,
}

impl Accounts {
    pub fn load(state: &State) -> Result<Accounts> {
        let known = state.under::<(InputId, Columns)>(KEY)?.into_values().collect();
        Ok(Accounts { known, stored: BTreeMap::new() })
    }

    fn rows(&self, input: &InputId) -> BTreeSet<InputColumn> {
        let columns = self.known.get(input).into_iter().flat_map(|own| &own.list);
        columns.map(|column| column_row(input, column)).collect()
    }

    /// Hands over the table's changes, or with `all` every row that it is to hold.
    pub fn take_rows(&mut self, all: bool, rows: &mut Rows) {
        let stored = std::mem::take(&mut self.stored);
        if all {
            return self
                .known
                .keys()
                .flat_map(|input| self.rows(input))
                .for_each(|row| rows.add(row));
        }
        for (input, old) in stored {
            let new = self.rows(&input);
            new.difference(&old).for_each(|row| rows.add(row.clone()));
            old.difference(&new).for_each(|row| rows.remove(row.clone()));
        }
    }
}

impl Additions {
    /// Takes in the columns of some more of an input. `None` forgets the input.
    pub(crate) fn note_columns(&mut self, input: InputId, columns: Option<Columns>) -> Result<()> {
        let columns = match (self.accounts.known.get(&input), columns) {
            (Some(old), Some(new)) if old.version == new.version => {
                let more = Account { columns: new.list, ..Account::default() };
                Some(old.edited(|account| account.merge(&more)))
            }
            (_, new) => new.filter(|own| !own.list.is_empty()),
        };
        self.set_columns(input, columns)
    }

    fn set_columns(&mut self, input: InputId, columns: Option<Columns>) -> Result<()> {
        if self.accounts.known.get(&input) == columns.as_ref() {
            return Ok(());
        }
        self.set(format!("{KEY}{}", input.name()), &columns.as_ref().map(|own| (&input, own)))?;
        let rows = self.accounts.rows(&input);
        self.accounts.stored.entry(input.clone()).or_insert(rows);
        match columns {
            Some(columns) => self.accounts.known.insert(input, columns),
            None => self.accounts.known.remove(&input),
        };
        Ok(())
    }

    /// The inputs whose columns are known.
    pub(crate) fn accounted_inputs(&self) -> impl Iterator<Item = &InputId> {
        self.accounts.known.keys()
    }

    /// Applies each mapping's `ignore`, also to files and messages that cannot be read again.
    pub(crate) fn ignore_columns(&mut self, settings: &Settings) -> Result<()> {
        let is_unread = |column: &ColumnAccount| column.read_as.is_none();
        let mut changed = Vec::new();
        for (input, own) in
            self.accounts.known.iter().filter(|(_, own)| own.list.iter().any(is_unread))
        {
            let mapping = settings.mapping(own.kind, own.file.as_deref(), Some(&input.source));
            if let Some(mapping) = mapping.filter(|mapping| !mapping.ignore.is_empty()) {
                changed.push((input.clone(), own.edited(|account| account.ignore(mapping))));
            }
        }
        changed.into_iter().try_for_each(|(input, own)| self.set_columns(input, Some(own)))
    }
}
