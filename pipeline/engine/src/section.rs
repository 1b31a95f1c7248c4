//! Claims of one type, and the service that stores them unless their feature does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use soilflow_collections::Portable;
use soilflow_records::{Change, Claim, Digest, Kind, NodeId, Time, counted, winner};
use soilflow_store::{Entry, Journal};

use crate::sources::{Delivery, NewClaim, Origin};
use crate::{Answer, Epoch, Service};

pub(crate) const NO_MATCH: &str = "no stored record matches";

/// A part of the journal, which holds the claims of one type.
pub trait Section: 'static {
    /// Its `section` in the table `observations`.
    const NAME: &'static str;
    /// What a claim is about.
    type Key: Clone + Debug + Ord + Hash + Serialize + DeserializeOwned + Send + Sync + 'static;
    /// What it says.
    type Value: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// For claims that are too many to hold: the series and time by which [`Journal::during`] finds
    /// them. They stay out of the dataflow. Each epoch's new ones are in [`Epoch::outputs`] for the
    /// `before_round` of later services.
    const DATED_BY: Option<DatedBy<Self::Key>> = None;

    /// The kind of input that a record is counted as.
    fn kind(key: &Self::Key) -> Kind;
}

type DatedBy<K> = fn(&K) -> (NodeId, Time);

/// A claim of a section.
pub type ClaimOf<S> = Claim<<S as Section>::Key, <S as Section>::Value>;

/// The service of a section whose claims are journaled as JSON.
pub struct Claims<S: Section> {
    /// Those of the epoch that is under way, which the journal does not have yet.
    new: Vec<ClaimOf<S>>,
}

fn parse<S: Section>(entries: Vec<Entry>) -> Result<Vec<ClaimOf<S>>> {
    entries.iter().map(Entry::parse).collect()
}

impl<S: Section<Value: Portable>> Claims<S> {
    pub(crate) fn restore(epoch: &mut Epoch) -> Result<Self> {
        if S::DATED_BY.is_none() {
            let stored = Self::stored(epoch.journal()?)?;
            stored.into_iter().for_each(|claim| epoch.updates.insert(claim));
        }
        Ok(Claims { new: Vec::new() })
    }

    /// Every claim of the section, in order of arrival.
    pub fn stored(journal: &Journal) -> Result<Vec<ClaimOf<S>>> {
        parse::<S>(journal.section(S::NAME)?)
    }

    /// For a request: takes back all that has been said of the keys that pass a test.
    pub fn retract(
        &mut self,
        is_meant: impl Fn(&S::Key) -> bool,
        epoch: &mut Epoch,
    ) -> Result<Answer> {
        let stored = Self::stored(epoch.journal()?)?;
        let meant = stored.into_iter().filter(|claim| is_meant(&claim.key));
        self.retract_keys(retractions::<S>(meant).into_iter().map(|claim| claim.key), epoch)
    }

    /// The same for keys that are known to stand.
    pub fn retract_keys(
        &mut self,
        keys: impl IntoIterator<Item = S::Key>,
        epoch: &mut Epoch,
    ) -> Result<Answer> {
        let claims: Vec<_> = keys.into_iter().map(by_hand).collect();
        let answer = retracted(claims.len());
        self.journal(claims, epoch).map(|()| answer)
    }

    fn journal(&mut self, claims: Vec<NewClaim<S>>, epoch: &mut Epoch) -> Result<()> {
        for claim in claims {
            let claim = claim.numbered(epoch.additions.next_sequence());
            let entry = epoch.additions.claim(S::NAME, &claim)?;
            match S::DATED_BY {
                Some(date) => (entry.node_id, entry.time) = Some(date(&claim.key)).unzip(),
                None => epoch.updates.insert(claim.clone()),
            }
            epoch.count(S::kind(&claim.key), claim.change.is_assertion().into());
            self.new.push(claim);
        }
        Ok(())
    }
}

impl<S: Section<Value: Portable>> Service for Claims<S> {
    fn take(&mut self, delivery: &mut Delivery, epoch: &mut Epoch) -> Result<()> {
        let run = delivery.take_run::<S>()?;
        let is_doubtful = run.doubtful_keys().next().is_some();
        let stored = match S::DATED_BY {
            _ if !is_doubtful => Vec::new(),
            None => Self::stored(epoch.journal()?)?,
            Some(date) => {
                let dates = run.doubtful_keys().map(date);
                let spans = dates.map(|(series, time)| (series, time..Time(time.0 + 1)));
                parse::<S>(epoch.journal()?.during(S::NAME, spans)?)?
            }
        };
        let claims = run.settle(stored.iter().chain(self.new.iter().filter(|_| is_doubtful)));
        self.journal(claims, epoch)
    }

    fn withdraw(&self, withdrawal: &mut Withdrawal, journal: &Journal) -> Result<()> {
        let stored = parse::<S>(journal.said_by(S::NAME, withdrawal.is_source())?)?;
        withdrawal.cancel::<S>(stored);
        Ok(())
    }

    fn before_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        std::mem::take(&mut self.new).into_iter().for_each(|claim| epoch.outputs.push(claim));
        Ok(())
    }
}

/// A retraction by hand of each key that has a standing value after these claims.
pub fn retractions<S: Section>(claims: impl IntoIterator<Item = ClaimOf<S>>) -> Vec<NewClaim<S>> {
    let mut by_key: BTreeMap<S::Key, Vec<_>> = BTreeMap::new();
    claims.into_iter().for_each(|claim| by_key.entry(claim.key.clone()).or_default().push(claim));
    let standing = by_key.into_iter().filter(|(_, claims)| winner(claims).is_some());
    standing.map(|(key, _)| by_hand(key)).collect()
}

fn by_hand<S: Section>(key: S::Key) -> NewClaim<S> {
    let origin = Origin { source: "soilflow retract".into(), delivery: Digest::default() };
    NewClaim::new(origin, key, Change::Retract)
}

/// The answer to a request that retracted this many records.
pub fn retracted(records: usize) -> Answer {
    match records {
        0 => Err(NO_MATCH.into()),
        _ => Ok(format!("Retracted {}.", counted(records, "record"))),
    }
}

/// Taking back what some sources have said, as when a file is retracted or is read anew.
pub struct Withdrawal {
    is_source: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// Only these of their deliveries.
    origins: Option<BTreeSet<Origin>>,
    /// Only the records of this series.
    series: Option<String>,
    /// The claims that carry it out.
    pub(crate) delivery: Delivery,
    /// The sources of those.
    pub(crate) sources: BTreeSet<String>,
}

impl Withdrawal {
    pub(crate) fn of_sources(is_source: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        let (is_source, delivery) = (Arc::new(is_source), Delivery::default());
        Withdrawal { is_source, origins: None, series: None, delivery, sources: BTreeSet::new() }
    }

    pub(crate) fn of_series(source: String, series: String) -> Self {
        Withdrawal { series: Some(series), ..Withdrawal::of_sources(move |own| own == source) }
    }

    pub(crate) fn of_origins(origins: Vec<Origin>) -> Self {
        let sources: BTreeSet<_> = origins.iter().map(|origin| origin.source.clone()).collect();
        let origins = Some(origins.into_iter().collect());
        Withdrawal { origins, ..Withdrawal::of_sources(move |source| sources.contains(source)) }
    }

    /// The test of whether a source is meant.
    pub fn is_source(&self) -> impl Fn(&str) -> bool + Clone + Send + use<> {
        let is_source = Arc::clone(&self.is_source);
        move |source| is_source(source)
    }

    /// Withdraws what still stands of those sources' claims, given in order of arrival.
    pub fn cancel<S: Section>(&mut self, claims: impl IntoIterator<Item = ClaimOf<S>>) {
        let mut said = BTreeMap::new();
        for Claim { key, source, delivery, change, .. } in claims {
            let origin = Origin { source: source.clone(), delivery };
            let is_of = |series: &str| S::DATED_BY.is_some_and(|date| &*date(&key).0 == series);
            let is_meant = self.origins.as_ref().is_none_or(|origins| origins.contains(&origin))
                && self.series.as_deref().is_none_or(is_of);
            match change {
                Change::Assert { .. } if is_meant => drop(said.insert((key, source), origin)),
                Change::Withdraw => drop(said.remove(&(key, source))),
                Change::Assert { .. } | Change::Retract => {}
            }
        }
        for ((key, source), origin) in said {
            self.sources.insert(source.to_string());
            self.delivery.run::<S>().claims.push(NewClaim::new(origin, key, Change::Withdraw));
        }
    }
}
