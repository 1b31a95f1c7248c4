//! A field's mean through time, from nodes that report at different rates.
//!
//! As in `latest`, each node counts once, with its newest value. Otherwise the mean would jump
//! whenever a slow node joined the others.

use std::collections::BTreeMap;
use std::time::Duration;

use soilflow_records::{Real, Time};
use soilflow_tables::{NODES_IN_STEP, NodeRow};

use super::Bin;

/// A daily reading may come half a day late.
pub const LONGEST_STEP: Duration = Duration::from_hours(36);

/// The bins of each series' mean, from those of single nodes. `left` are installations that end.
pub fn of(mut bins: Vec<Bin>, left: &[NodeRow]) -> Vec<Bin> {
    let series = |bin: &Bin| (bin.property.clone(), bin.depth_cm, bin.rule.clone());
    bins.sort_by_cached_key(|bin| (series(bin), bin.node_id.clone(), bin.bin));
    let all = bins.chunk_by(|one, other| series(one) == series(other));
    all.flat_map(|bins| of_series(bins, left)).collect()
}

/// `bins` are in order of node and time.
fn of_series(bins: &[Bin], left: &[NodeRow]) -> Vec<Bin> {
    let mut slots: BTreeMap<i64, (Time, Time, Vec<&Bin>)> = BTreeMap::new();
    for bin in bins {
        let (first, last, _) = slots.entry(bin.bin).or_insert((bin.first, bin.last, Vec::new()));
        (*first, *last) = (bin.first.min(*first), bin.last.max(*last));
    }
    let Some(&start) = slots.keys().next() else { return Vec::new() };
    let mut all_are_in = start;
    for own in bins.chunk_by(|one, other| one.node_id == other.node_id) {
        // A node that is first heard within its own step of the start was there from the start.
        if let [first, second, ..] = own
            && first.bin - start < second.bin - first.bin
            && first.last.distance(second.first) <= LONGEST_STEP
        {
            all_are_in = all_are_in.max(first.bin);
        }
        let stays = left.iter().filter(|row| Some(&row.node_id) == own[0].node_id.as_ref());
        let ends = Vec::from_iter(stays.filter_map(|row| row.until));
        for (index, bin) in own.iter().enumerate() {
            let next = own.get(index + 1);
            let goes_on = next.is_some_and(|next| next.first <= bin.last + LONGEST_STEP);
            let until = ends.iter().filter(|until| **until > bin.last).min();
            let before_next = bin.bin..next.map_or(i64::MAX, |next| next.bin);
            for (slot, (first, _, members)) in slots.range_mut(before_next) {
                let counts = (goes_on || *first <= bin.last + NODES_IN_STEP)
                    && until.is_none_or(|until| *first < *until);
                if *slot > bin.bin && !counts {
                    break;
                }
                members.push(bin);
            }
        }
    }
    slots.range(all_are_in..).filter_map(|(slot, it)| mean(*slot, it.0, it.1, &it.2)).collect()
}

/// It has an interval only if all its values have one.
fn mean(slot: i64, first: Time, last: Time, members: &[&Bin]) -> Option<Bin> {
    let mean_of = |part: fn(&Bin) -> Option<Real>| {
        let sum: Option<Real> = members.iter().map(|bin| part(bin)).sum();
        Some(sum? / members.len() as f64)
    };
    // A value that is carried over stands for all of this bin.
    let extremes = members.iter().map(|bin| match bin.bin == slot {
        true => (bin.least, bin.most),
        false => (bin.value, bin.value),
    });
    let (least, most) = extremes.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))?;
    Some(Bin {
        node_id: None,
        bin: slot,
        first,
        last,
        value: mean_of(|bin| Some(bin.value))?,
        low: mean_of(|bin| bin.low),
        high: mean_of(|bin| bin.high),
        least,
        most,
        ..(*members.first()?).clone()
    })
}
