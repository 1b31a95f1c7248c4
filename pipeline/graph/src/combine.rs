//! Small patterns that several steps share.

use std::collections::BTreeMap;
use std::hash::Hash;

use differential_dataflow::{AsCollection, Data, ExchangeData};
use soilflow_records::{Claim, winner};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::{OkErr, Operator};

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

/// The value that stands for each key.
pub fn winners<K, V>(claims: Collection<'_, Claim<K, V>>) -> Collection<'_, V>
where
    K: ExchangeData + Hash,
    V: ExchangeData,
{
    let by_key = claims.map(|claim| (claim.key.clone(), claim));
    values(group(by_key, |_, claims| winner(claims.iter().copied()).cloned()))
}

/// Records that are never taken back, each with its round.
pub type Rounds<'s, R> = Stream<'s, u64, Vec<(R, u64)>>;

/// What [`by_round`] puts out.
pub type ByRound<'s, R, D> = (Rounds<'s, R>, Collection<'s, D>);

/// Gives `logic` all that a round brings to this worker, once the round is complete there.
///
/// It returns results, and adds changes to a collection. This is for an operator that keeps its
/// own state, where an arrangement would cost too much.
pub fn by_round<'s, E: 'static, R: 'static, D: Data>(
    events: Stream<'s, u64, Vec<(E, u64, isize)>>,
    name: &str,
    mut logic: impl FnMut(Vec<(E, isize)>, &mut Vec<(D, isize)>) -> Vec<R> + 'static,
) -> ByRound<'s, R, D> {
    let both = events.unary_frontier::<CapacityContainerBuilder<Vec<_>>, _, _, _>(
        Pipeline,
        name,
        |_, _| {
            let mut waiting = BTreeMap::new();
            move |(input, frontier), output| {
                input.for_each(|capability, events| {
                    for (event, round, count) in events.drain(..) {
                        let hold = || (capability.delayed(&round, 0), Vec::new());
                        waiting.entry(round).or_insert_with(hold).1.push((event, count));
                    }
                });
                while let Some(first) = waiting.first_entry()
                    && !frontier.less_equal(first.key())
                {
                    let ((round, (capability, events)), mut changes) =
                        (first.remove_entry(), Vec::new());
                    let results =
                        logic(events, &mut changes).into_iter().map(|one| Ok((one, round)));
                    let changes = changes.into_iter().map(|(one, count)| Err((one, round, count)));
                    output.session(&capability).give_iterator(results.chain(changes));
                }
            }
        },
    );
    let (results, changes) = both.ok_err::<Vec<_>, _, Vec<_>, _, _>(|either| either);
    (results, changes.as_collection())
}
