//! Which rejects are problems.

use std::time::Duration;

use soilflow_records::{Fault, Time};
use soilflow_tables::Reject;

use super::{Additions, InputId, Listed};
use crate::{Farm, FarmFile};

/// A bad reading or message is a problem for this long, and after that only a row of `rejects`.
/// Otherwise one glitch of a logger would be a problem for good.
const BAD_READING_IS_NEWS: Duration = Duration::from_hours(24);

impl Additions {
    /// Format 1 kept the rejects of deleted files. They stay in the table, and are no problem.
    pub(crate) fn forget_deleted_files(&mut self, farm: &Farm) {
        for (InputId { source, .. }, listed) in &mut self.rejects.standing {
            listed.is_gone = source.starts_with("inbox/") && !farm.root().join(&**source).exists();
        }
    }

    /// One fault for each source whose input is not all taken in. This costs by the inputs, however
    /// many rejects they have.
    pub(crate) fn reject_faults(&self, farm: &Farm, now: Time) -> Vec<Fault> {
        let inputs = Vec::from_iter(self.rejects.standing.iter().filter(|(_, own)| !own.is_gone));
        let fault = |inputs: &[(&InputId, &Listed)]| {
            let (source, lists) = (&*inputs[0].0.source, || inputs.iter().map(|(_, own)| own));
            if let Some(whole) = self.whole_reject_of(source) {
                return Some(Fault::new(source, &whole.reason));
            }
            let first = lists().filter_map(|own| Some(&own.rows.first_key_value()?.1.row));
            let Reject { position, reason, .. } = first.min_by_key(|row| row.received_at)?;
            let problem = format!(
                "not all of it was taken in; see the table rejects. At {position}: {reason}"
            );
            if is_mended_by_hand(farm, source) {
                return Some(Fault::new(source, problem));
            }
            let last = lists().filter_map(|own| Some(own.rows.last_key_value()?.1.row.received_at));
            (last.max()?.distance(now) < BAD_READING_IS_NEWS)
                .then(|| Fault::warning(source, problem))
        };
        inputs.chunk_by(|a, b| a.0.source == b.0.source).filter_map(fault).collect()
    }
}

/// Whether a source of rejects is a file that a person can be expected to mend, as a lab sheet is.
fn is_mended_by_hand(farm: &Farm, source: &str) -> bool {
    let folder = source.strip_prefix("inbox/").and_then(|below| below.split('/').next());
    let is_stream =
        |name: &str| name.parse().is_ok_and(|kind| farm.registry().feeds().is_stream(kind));
    FarmFile::ALL.iter().any(|file| file.name() == source)
        || folder.is_some_and(|own| !is_stream(own))
}
