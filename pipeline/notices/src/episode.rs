//! Following one episode while late readings and corrections revise its row.

use serde::{Deserialize, Serialize};
use soilflow_tables::Alert;

/// An episode that people know of. Its `alert_id` changes with its start, so that cannot name it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Episode {
    /// As it last stood.
    pub alert: Alert,
    /// The row that resolved it.
    pub ended: Option<Alert>,
}

impl Episode {
    pub fn new(alert: &Alert) -> Episode {
        Episode { alert: alert.clone(), ended: None }
    }

    /// Takes a resolved row of the same rule and place, and says whether that is news of its end.
    pub fn note(&mut self, resolved: &Alert) -> bool {
        resolved.started_at <= self.alert.fired_at
            && resolved.resolved_at > self.alert.fired_at
            && self.ended.replace(resolved.clone()).as_ref() != Some(resolved)
    }

    /// Whether an open alert is this episode, and not one that has followed it.
    pub fn goes_on_as(&self, open: &Alert) -> bool {
        self.ended.is_none() || open.started_at <= self.alert.fired_at
    }

    /// Whether a lab result has made it worse, or has confirmed what was an estimate.
    pub fn is_worse_in(&self, open: &Alert) -> bool {
        let is_further = match &*open.direction {
            "below" => open.value < self.alert.value,
            _ => open.value > self.alert.value,
        };
        open.sample_id.is_some() && (self.alert.sample_id.is_none() || is_further)
    }

    /// Takes its revised row, and says whether that differs.
    pub fn revise(&mut self, open: &Alert) -> bool {
        let differs = self.ended.is_none() && self.alert != *open;
        if differs {
            self.alert = open.clone();
        }
        differs
    }
}
