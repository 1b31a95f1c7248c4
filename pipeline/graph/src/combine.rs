//! Small patterns that several steps share.

use std::hash::Hash;

use differential_dataflow::{Data, ExchangeData};

use crate::Collection;

/// Every record of one collection with every record of another, which should be small.
pub fn cross<'s, A, B, I>(
    left: Collection<'s, A>,
    right: Collection<'s, B>,
    logic: impl Fn(&A, &B) -> I + 'static,
) -> Collection<'s, I::Item>
where
    A: ExchangeData,
    B: ExchangeData,
    I: IntoIterator<Item: Data> + 'static,
{
    let right = right.map(|record| ((), record)).arrange_by_key();
    left.map(|record| ((), record)).join_core(right, move |(), a, b| logic(a, b))
}

/// Applies `logic` to each key's distinct values, which it gets in order.
pub fn group<'s, K, V, I>(
    records: Collection<'s, (K, V)>,
    logic: impl Fn(&K, &[&V]) -> I + 'static,
) -> Collection<'s, (K, I::Item)>
where
    K: ExchangeData + Hash,
    V: ExchangeData,
    I: IntoIterator<Item: Data>,
{
    records.reduce(move |key, input, output| {
        let values: Vec<&V> = input.iter().map(|(value, _)| *value).collect();
        output.extend(logic(key, &values).into_iter().map(|result| (result, 1)));
    })
}

/// Drops the keys.
pub fn values<K: Data, V: Data>(records: Collection<'_, (K, V)>) -> Collection<'_, V> {
    records.map(|(_, value)| value)
}
