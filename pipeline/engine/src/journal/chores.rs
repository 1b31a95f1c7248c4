//! What is still to be done about input that has been read.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_records::{Digest, Time};

use super::{Additions, InputId, State};

const KEY: &str = "chores";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Chores {
    /// Inputs to read again at some time, as when they had times that were still to come.
    pub due: Vec<(InputId, Time)>,
    /// The folders of `data/outbox` that have been read, each with its input and its epoch.
    pub outbox: BTreeMap<String, (InputId, i64)>,
    /// The hash of the mappings that stored columns and rejected messages were last held against.
    pub mappings: Option<Digest>,
}

impl Chores {
    pub(super) fn load(state: &State) -> Result<Chores> {
        Ok(state.get(KEY)?.unwrap_or_default())
    }
}

impl Additions {
    pub(crate) fn chores(&self) -> &Chores {
        &self.chores
    }

    /// They are journaled with the next commit.
    pub(crate) fn edit_chores(&mut self) -> &mut Chores {
        self.has_new_chores = true;
        &mut self.chores
    }

    /// Has an input read again at that time, or at an earlier one that is set already.
    pub(crate) fn set_due(&mut self, input: InputId, time: Time) {
        if !self.chores.due.iter().any(|(own, at)| *own == input && *at <= time) {
            let due = &mut self.edit_chores().due;
            due.retain(|(own, _)| *own != input);
            due.push((input, time));
        }
    }

    pub(super) fn journal_chores(&mut self) -> Result<()> {
        match std::mem::take(&mut self.has_new_chores) {
            true => self.set_json(KEY.into(), serde_json::to_string(&self.chores)?),
            false => Ok(()),
        }
    }
}
