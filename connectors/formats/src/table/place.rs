//! Where a row is, in messages.

use crate::input::Reject;

/// The word for a row in one format.
#[derive(Clone, Copy)]
pub(crate) struct Place(pub &'static str);

impl Place {
    pub fn of(self, number: u64) -> String {
        format!("{} {number}", self.0)
    }

    pub fn reject(self, number: u64, reason: String) -> Reject {
        Reject { position: self.of(number), reason, row: Some(number) }
    }

    /// A reason for which a row fails its whole file.
    pub fn blame(self, number: u64, reason: &str) -> String {
        format!("{}: {reason}", self.of(number))
    }
}
