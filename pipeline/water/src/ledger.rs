//! Keeping the summaries of a section's days in step with its claims, which stay in the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use soilflow_engine::{ClaimOf, Epoch, State};
use soilflow_records::Day;

use crate::calendar::{Calendar, around};
use crate::summary::{Summaries, Summarised, summarise};

/// So many days of a series are stored together.
const BLOCK_DAYS: i32 = 16;

/// Some days of each of some series.
pub(crate) type Changed = BTreeMap<Arc<str>, BTreeSet<Day>>;
/// A series, a day, and the summary that it had.
type Replaced<S> = (Arc<str>, Day, Option<<S as Summarised>::Summary>);

pub(crate) fn by_series(days: impl Iterator<Item = (Arc<str>, Day)>) -> Changed {
    let mut all = Changed::new();
    for (series, day) in days {
        all.entry(series).or_default().insert(day);
    }
    all
}

fn prefix<S: Summarised>() -> String {
    format!("water/{}/", S::NAME)
}

pub(crate) fn restore<S: Summarised>(state: &State) -> Result<Summaries<S>> {
    let mut all = Summaries::<S>::new();
    let blocks = state.under::<(Arc<str>, Vec<(Day, S::Summary)>)>(&prefix::<S>())?;
    blocks.into_values().for_each(|(series, days)| all.entry(series).or_default().extend(days));
    Ok(all)
}

/// Sums up again the days that the epoch's claims bear on, or with `is_all` every day.
///
/// Returns those that have changed, in order.
pub(crate) fn update<S: Summarised>(
    all: &mut Summaries<S>,
    is_all: bool,
    epoch: &mut Epoch,
) -> Result<Vec<Replaced<S>>> {
    let (new, calendar) =
        (epoch.outputs.take::<ClaimOf<S>>(), Calendar::of(epoch.config.settings.time_zone));
    let Some(date) = S::DATED_BY.filter(|_| !new.is_empty() || is_all) else {
        return Ok(Vec::new());
    };
    // A daily row that was read in another zone may belong to the next day.
    let dates =
        new.iter().map(|claim| date(&claim.key)).map(|(own, time)| (own, calendar.day(time)));
    let mut due =
        by_series(dates.flat_map(|(own, day)| [(own.clone(), day), (own, Day(day.0 + 1))]));
    for (series, days) in all.iter().filter(|_| is_all) {
        let near = days.keys().flat_map(|day| day.0 - 1..=day.0 + 1).map(Day);
        due.entry(series.clone()).or_default().extend(near);
    }
    let spans =
        due.iter().flat_map(|(own, days)| days.iter().map(|day| (own.clone(), around(*day))));
    let stored = epoch.journal()?.during(S::NAME, spans)?;
    let mut claims: BTreeMap<Arc<str>, Vec<ClaimOf<S>>> = BTreeMap::new();
    for claim in stored.iter().map(|entry| entry.parse()).chain(new.into_iter().map(Ok)) {
        let claim: ClaimOf<S> = claim?;
        claims.entry(date(&claim.key).0).or_default().push(claim);
    }

    let mut replaced = Vec::new();
    for (series, due) in due {
        let mut fresh = summarise::<S>(&claims.remove(&series).unwrap_or_default(), calendar);
        let (days, mut blocks) = (all.entry(series.clone()).or_default(), BTreeSet::new());
        for day in due {
            let before = match fresh.remove(&day) {
                Some(summary) => days.insert(day, summary),
                None => days.remove(&day),
            };
            if before.as_ref() != days.get(&day) {
                blocks.insert(day.0.div_euclid(BLOCK_DAYS));
                replaced.push((series.clone(), day, before));
            }
        }
        for block in blocks {
            let own =
                Vec::from_iter(days.range(Day(block * BLOCK_DAYS)..Day((block + 1) * BLOCK_DAYS)));
            let own = (!own.is_empty()).then_some((&series, own));
            epoch.additions.set(format!("{}{block}/{series}", prefix::<S>()), &own)?;
        }
    }
    all.retain(|_, days| !days.is_empty());
    Ok(replaced)
}
