//! Which alerts are acknowledged: the one state behind the reminders and the table `acknowledgements`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::{Additions, Journaled, Rows, State};
use soilflow_records::Time;
use soilflow_tables::{Acknowledgement, Alert};

use crate::episode::Episode;

#[derive(Serialize, Deserialize)]
struct Acknowledged {
    episode: Episode,
    at: Time,
    by: Option<String>,
}

/// Each is by what its alert watches.
pub(crate) struct Acknowledgements {
    given: Journaled<Acknowledged>,
    /// What the table has been given.
    rows: BTreeMap<String, Acknowledgement>,
}

impl Acknowledgements {
    pub fn restore(state: &State) -> Result<Acknowledgements> {
        let given = Journaled::restore(state, "acknowledged/")?;
        Ok(Acknowledgements { given, rows: BTreeMap::new() })
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.given.keys()
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// The first acknowledgement of an episode stands.
    pub fn give(&mut self, key: &str, episode: Episode, at: Time, by: Option<String>) {
        if !self.has(key) {
            self.given.insert(key, Acknowledged { episode, at, by });
        }
    }

    pub fn forget(&mut self, key: &str) {
        self.given.remove(key);
    }

    pub fn note(&mut self, key: &str, resolved: &Alert) {
        self.given.edit(key, |given| given.episode.note(resolved));
    }

    /// Carries an acknowledgement over to a revised alert, or ends it at a new episode or a worse
    /// result. One whose alert is gone is kept but not shown, since a revision may bring that back.
    pub fn follow(&mut self, key: &str, open: Option<&Alert>, table: &mut Rows) {
        let Some(Acknowledged { episode, at, by }) = self.given.get(key) else { return };
        let covered = open.filter(|open| episode.goes_on_as(open) && !episode.is_worse_in(open));
        let row = covered.map(|alert| Acknowledgement {
            alert_id: alert.alert_id.clone(),
            rule: alert.rule.clone(),
            subject: alert.subject.clone(),
            acknowledged_at: *at,
            acknowledged_by: by.clone(),
        });
        match covered {
            Some(alert) => self.given.edit(key, |given| given.episode.revise(alert)),
            None if open.is_some() => self.forget(key),
            None => {}
        }
        if self.rows.get(key) != row.as_ref() {
            self.rows.remove(key).into_iter().for_each(|old| table.remove(old));
            row.iter().for_each(|new| table.add(new.clone()));
            self.rows.extend(row.map(|row| (key.to_string(), row)));
        }
    }

    pub fn save(&mut self, additions: &mut Additions) -> Result<()> {
        self.given.save(additions)
    }
}
