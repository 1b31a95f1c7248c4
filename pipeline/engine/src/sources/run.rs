//! A delivery's claims of one section, before they have their place in the order of arrival.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use soilflow_records::{Change, Claim, Device, Digest};

use crate::Section;

/// Who makes a claim.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// As [`Claim::source`].
    pub source: Arc<str>,
    /// As [`Claim::delivery`].
    pub delivery: Digest,
}

/// A [`Claim`] that has no sequence number yet.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct NewClaim<S: Section> {
    /// Who makes it.
    pub origin: Origin,
    /// What it is about.
    pub key: S::Key,
    /// What it says.
    pub change: Change<S::Value>,
    /// The LoRaWAN device that sent it, which may settle its key.
    pub device: Option<Box<Device>>,
    /// The number of its row in its input.
    #[serde(skip)]
    pub(super) row: u64,
}

impl<S: Section> NewClaim<S> {
    /// One that no device sent.
    pub fn new(origin: Origin, key: S::Key, change: Change<S::Value>) -> Self {
        NewClaim { origin, key, change, device: None, row: 0 }
    }

    /// Gives it its place in the order of arrival.
    pub fn numbered(self, sequence: i64) -> Claim<S::Key, S::Value> {
        let NewClaim { origin: Origin { source, delivery }, key, change, .. } = self;
        Claim { key, sequence, source, delivery, change }
    }
}

/// Claims of one section, in order.
///
/// Before they are journaled, [`Run::settle`] must be given the stored claims about
/// [`Run::doubtful_keys`].
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Run<S: Section> {
    /// The claims.
    pub claims: Vec<NewClaim<S>>,
    /// Records that earlier settings made of a file, to be taken back if they are its last word on
    /// their key. [`Change::Withdraw`] stands for any record.
    pub(super) misread: Vec<NewClaim<S>>,
    /// For each source whose records may be stored already, the source that they are stored under:
    /// itself, or the file that it is a copy of.
    pub(super) repeats: BTreeMap<Arc<str>, Arc<str>>,
}

impl<S: Section> Default for Run<S> {
    fn default() -> Self {
        Run { claims: Vec::new(), misread: Vec::new(), repeats: BTreeMap::new() }
    }
}

impl<S: Section> Run<S> {
    /// The keys whose stored claims bear on this run. Usually there are none.
    pub fn doubtful_keys(&self) -> impl Iterator<Item = &S::Key> {
        let claims = self.claims.iter().take_while(|_| !self.repeats.is_empty());
        let repeats = claims.filter(|claim| self.repeats.contains_key(&claim.origin.source));
        repeats.chain(&self.misread).map(|claim| &claim.key)
    }

    /// The claims to journal. A rewritten export gives only what changed.
    ///
    /// `stored` are in order of arrival, with those of the epoch that is under way.
    pub fn settle<'a>(
        self,
        stored: impl IntoIterator<Item = &'a Claim<S::Key, S::Value>>,
    ) -> Vec<NewClaim<S>> {
        let Run { mut claims, misread, repeats } = self;
        let mut earlier: HashMap<(&str, &S::Key), Vec<_>> = HashMap::default();
        for claim in stored {
            earlier.entry((&claim.source, &claim.key)).or_default().push(claim);
        }
        if earlier.is_empty() {
            return claims;
        }

        let mut new: HashMap<(&str, &S::Key), Vec<usize>> = HashMap::default();
        for (index, NewClaim { origin, key, .. }) in claims.iter().enumerate() {
            if repeats.contains_key(&origin.source) {
                new.entry((&origin.source, key)).or_default().push(index);
            }
        }
        let mut is_repeat = vec![false; claims.len()];
        for (said, places) in new {
            let old = earlier.get(&said).into_iter().flatten().rev().map(|claim| &claim.change);
            if old.take(places.len()).eq(places.iter().rev().map(|at| &claims[*at].change)) {
                places.into_iter().for_each(|at| is_repeat[at] = true);
            }
        }
        let mut is_repeat = is_repeat.into_iter();
        claims.retain(|_| is_repeat.next() == Some(false));

        // A copy's record is a redelivery of the original's, whichever version gave that.
        for NewClaim { origin, key, change, .. } in &mut claims {
            let original = repeats.get(&origin.source).filter(|of| **of != origin.source);
            let last = original.and_then(|of| earlier.get(&(&**of, &*key))?.last());
            if let Some(last) = last.filter(|last| last.change == *change) {
                origin.delivery = last.delivery;
            }
        }
        for NewClaim { origin, key, change, .. } in misread {
            let last = earlier.get(&(&*origin.source, &key)).and_then(|own| own.last());
            if last.is_some_and(|last| {
                last.change.is_assertion() && (!change.is_assertion() || change == last.change)
            }) {
                claims.push(NewClaim::new(origin, key, Change::Withdraw));
            }
        }
        claims
    }
}

/// A [`Run`] of any section.
pub(super) trait AnyRun: Any + Send {
    fn section(&self) -> &'static str;
    fn len(&self) -> usize;
    fn pack(&self) -> Result<Vec<u8>>;
    /// Adds a run of the same section.
    fn append(&mut self, later: Box<dyn AnyRun>);
}

impl<S: Section> AnyRun for Run<S> {
    fn section(&self) -> &'static str {
        S::NAME
    }

    fn len(&self) -> usize {
        self.claims.len() + self.misread.len()
    }

    fn pack(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_stdvec(self)?)
    }

    fn append(&mut self, later: Box<dyn AnyRun>) {
        let later = (later as Box<dyn Any>).downcast::<Self>();
        let Run { claims, misread, repeats } = *later.expect("sections have names of their own");
        self.claims.extend(claims);
        self.misread.extend(misread);
        self.repeats.extend(repeats);
    }
}
