//! What a source hands to the driver.

use std::any::Any;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_formats::Account;
use soilflow_records::{Fault, Time};

use super::run::{AnyRun, Origin, Run};
use crate::Section;
use crate::journal::{Columns, InputId};

/// Bounds the memory of the deliveries that wait.
const MOST_ITEMS: usize = 10_000;

/// The position of a reject that is of all of a file.
pub(crate) const WHOLE_FILE: &str = "file";

/// Input that is committed all or not at all.
#[derive(Default, Serialize, Deserialize)]
pub struct Delivery {
    /// Earlier deliveries whose records no longer hold. They are withdrawn before all else.
    pub(crate) withdrawn: Vec<Origin>,
    /// At most one for each section.
    #[serde(skip)]
    runs: Vec<Box<dyn AnyRun>>,
    /// The runs from another process, by their section's name, each with its length.
    packed: BTreeMap<String, (usize, Vec<u8>)>,
    pub(crate) rejects: Vec<RejectChange>,
    /// What the columns of inputs were read as. `None` forgets an input's.
    pub(crate) columns: Vec<(InputId, Option<Columns>)>,
    /// Inputs that had times which were still to come, each with the earliest of those.
    pub(crate) due: Vec<(InputId, Time)>,
    /// The folders of `data/outbox` that have been read.
    pub(crate) spent: Vec<(InputId, String)>,
    /// Where sources stand after this delivery, as JSON by key in the journal's state.
    pub(crate) positions: BTreeMap<String, String>,
    /// The unread messages, by topic and by the first partition of those that they are counted in.
    pub(crate) lag: BTreeMap<(String, i32), i64>,
    pub(crate) notices: Vec<String>,
    /// For each scope, all that is wrong in it now. An empty list ends its faults.
    pub(crate) faults: BTreeMap<String, Vec<Fault>>,
    /// Why the source cannot be read to its end.
    pub(crate) failure: Option<String>,
    /// Confirmed once the delivery is committed.
    #[serde(skip)]
    pub(crate) receipt: Option<super::Receipt>,
}

/// One step in the list of an input's rejects.
#[derive(Serialize, Deserialize)]
pub(crate) enum RejectChange {
    Add(Place, String),
    /// An input is being read again: all of it, or the parts at these positions.
    Rereading(InputId, Option<Vec<String>>),
    /// That reading is over, and the rejects that it did not repeat go.
    Reread(InputId),
}

/// Where the original of a reject is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub(crate) input: InputId,
    pub(crate) position: String,
    /// The partition and offset of its message.
    pub(crate) message: Option<(i32, i64)>,
    /// Whether it is all of a file or message.
    pub(crate) is_whole: bool,
}

impl Delivery {
    /// How many claims and changes to rejects it holds.
    pub(crate) fn len(&self) -> usize {
        self.claim_count() + self.rejects.len()
    }

    pub(super) fn claim_count(&self) -> usize {
        let packed = self.packed.values().map(|(length, _)| *length);
        self.runs.iter().map(|run| run.len()).chain(packed).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        let is_silent = self.notices.is_empty()
            && self.failure.is_none()
            && self.lag.is_empty()
            && self.faults.is_empty()
            && self.columns.is_empty()
            && self.spent.is_empty();
        is_silent && self.withdrawn.is_empty() && self.len() == 0 && self.positions.is_empty()
    }

    /// How many rows a decoder may add at once.
    pub(super) fn room(epoch_records: usize) -> usize {
        MOST_ITEMS.min(epoch_records)
    }

    /// Its claims of one section.
    pub fn run<S: Section>(&mut self) -> &mut Run<S> {
        let known = self.runs.iter().position(|run| (&**run as &dyn Any).is::<Run<S>>());
        let run = match known {
            Some(index) => &mut self.runs[index],
            None => self.runs.push_mut(Box::new(Run::<S>::default())),
        };
        (&mut **run as &mut dyn Any).downcast_mut().expect("it was found by its type")
    }

    /// Takes its claims of one section, whichever process made them.
    pub fn take_run<S: Section>(&mut self) -> Result<Run<S>> {
        match self.packed.remove(S::NAME) {
            Some((_, bytes)) => Ok(postcard::from_bytes(&bytes)?),
            None => Ok(std::mem::take(self.run())),
        }
    }

    /// For the way to another process, where `postcard::from_bytes` gives it back.
    pub(crate) fn pack(mut self) -> Result<Vec<u8>> {
        for run in std::mem::take(&mut self.runs) {
            self.packed.insert(run.section().into(), (run.len(), run.pack()?));
        }
        Ok(postcard::to_stdvec(&self)?)
    }

    /// Adds the claims of a delivery that was decoded apart.
    pub(super) fn append_claims(&mut self, other: &mut Delivery) {
        for later in other.runs.drain(..) {
            match self.runs.iter_mut().find(|run| run.section() == later.section()) {
                Some(run) => run.append(later),
                None => self.runs.push(later),
            }
        }
    }

    /// Adds a row to `rejects`.
    pub fn reject(&mut self, place: Place, reason: String) {
        self.rejects.push(RejectChange::Add(place, reason));
    }

    /// The rejects that were added since it held `count` changes to them.
    pub(super) fn rejects_since(&self, count: usize) -> impl Iterator<Item = (&Place, &String)> {
        self.rejects[count..].iter().filter_map(|change| match change {
            RejectChange::Add(place, reason) => Some((place, reason)),
            _ => None,
        })
    }

    /// Says that the rejects which it holds are now all that there are at one place.
    pub fn replace_rejects_at(&mut self, place: Place) {
        self.replace_rejects(0, place.input, Some(vec![place.position]));
    }

    pub(super) fn clear_rejects_at(&mut self, place: Place) {
        self.replace_rejects(self.rejects.len(), place.input, Some(vec![place.position]));
    }

    /// Says that the changes from `first` on give all the rejects of an input, or of some positions.
    pub(super) fn replace_rejects(
        &mut self,
        first: usize,
        input: InputId,
        at: Option<Vec<String>>,
    ) {
        self.rejects.insert(first, RejectChange::Rereading(input.clone(), at));
        self.rejects.push(RejectChange::Reread(input));
    }

    pub(super) fn clear_rejects(&mut self, input: InputId) {
        self.replace_rejects(self.rejects.len(), input, None);
    }

    /// Clears the rejects and the columns of an input that another has replaced.
    pub(super) fn forget(&mut self, input: InputId) {
        self.columns.push((input.clone(), None));
        self.clear_rejects(input);
    }

    /// Passes on a decoder's account of an input. `columns` says whose they are.
    pub(super) fn account(&mut self, input: InputId, mut columns: Columns, account: Account) {
        self.due.extend(account.earliest_future.map(|time| (input.clone(), time)));
        columns.list = account.columns;
        self.columns.push((input, Some(columns)));
    }

    /// Has a source's position committed with it, under a key of the journal's state.
    pub fn set_position(&mut self, key: String, position: &impl Serialize) -> Result<()> {
        self.positions.insert(key, serde_json::to_string(position)?);
        Ok(())
    }
}

impl Place {
    /// All of a file.
    pub fn file(source: &str) -> Place {
        Place { is_whole: true, ..Place::part(source, WHOLE_FILE.into()) }
    }

    /// One of the things that a source gave, such as an item of a search.
    pub fn part(source: &str, position: String) -> Place {
        Place { input: InputId::new(source), position, message: None, is_whole: false }
    }

    /// A line or cell of this file or message.
    pub(crate) fn within(self, part: &str) -> Place {
        let position = match (self.position.as_str(), part) {
            (_, WHOLE_FILE) => return self,
            (WHOLE_FILE, part) => part.to_string(),
            (own, part) => format!("{own}, {part}"),
        };
        Place { position, is_whole: false, ..self }
    }
}
