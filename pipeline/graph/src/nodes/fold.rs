//! A fold over each node's history, of which only the open days are present.

use differential_dataflow::ExchangeData;
use soilflow_records::{Day, NodeId, Time, record};

use super::{DayEnd, DayState, Mark, Part};
use crate::combine::group;
use crate::{Collection, Output};

/// The state of a fold, and how an item advances it.
pub(super) trait Fold: ExchangeData + Default {
    /// What the fold needs to know of the node.
    type Context: ExchangeData;
    /// What it goes through. Items must sort by time first.
    type Item: ExchangeData;
    /// What it says of an item.
    type Verdict: ExchangeData;

    fn time(item: &Self::Item) -> Time;
    fn step(&mut self, context: &Self::Context, item: &Self::Item) -> Option<Self::Verdict>;
    fn from_day(state: DayState) -> Self;
    fn into_part(self) -> Part;
}

record! {
    /// In the order in which a node's are taken.
    enum Event<C, S, I> {
        Context(C),
        Day(Day, InDay<S, I>),
    }

    enum InDay<S, I> {
        Start(Option<S>),
        Item(I),
    }

    enum Yield<S, V> {
        Verdict(V),
        End(Day, S),
    }
}

pub(super) struct Folded<'s, F: Fold> {
    pub verdicts: Collection<'s, (NodeId, F::Verdict)>,
    /// Each node's state after its last day, whether or not that day is open.
    pub heads: Collection<'s, (NodeId, F)>,
    /// The state after each open day, for the runtime to store.
    pub ends: Collection<'s, Output>,
}

pub(super) fn fold<'s, F: Fold>(
    items: Collection<'s, (NodeId, F::Item)>,
    marks: Collection<'s, (NodeId, Mark)>,
    contexts: Collection<'s, (NodeId, F::Context)>,
) -> Folded<'s, F> {
    let events = contexts
        .map(|(node, context)| (node, Event::Context(context)))
        .concat(marks.map(|(node, mark)| {
            (node, Event::Day(mark.day, InDay::Start(mark.seed.map(F::from_day))))
        }))
        .concat(
            items.map(|(node, item)| (node, Event::Day(F::time(&item).day(), InDay::Item(item)))),
        );
    let yields = group(events, |_, events| {
        let mut yields = Vec::new();
        let Some((Event::Context(context), events)) = events.split_first() else { return yields };
        let mut state = F::default();
        let mut today = None;
        for event in events {
            match event {
                Event::Day(day, InDay::Start(seed)) => {
                    yields
                        .extend(today.replace(*day).map(|ended| Yield::End(ended, state.clone())));
                    if let Some(seed) = seed {
                        state.clone_from(seed);
                    }
                }
                Event::Day(_, InDay::Item(item)) => {
                    yields.extend(state.step(context, item).map(Yield::Verdict))
                }
                Event::Context(_) => {}
            }
        }
        yields.extend(today.map(|day| Yield::End(day, state)));
        yields
    });
    let states = yields.clone().flat_map(|(node, found)| match found {
        Yield::End(day, state) => Some((node, day, state)),
        Yield::Verdict(_) => None,
    });
    Folded {
        verdicts: yields.flat_map(|(node, found)| match found {
            Yield::Verdict(verdict) => Some((node, verdict)),
            Yield::End(..) => None,
        }),
        heads: states
            .clone()
            .flat_map(|(node, day, state)| (day == Day::END).then_some((node, state))),
        ends: states.flat_map(|(node, day, state)| {
            (day != Day::END).then(|| Output::End(node, day, DayEnd(state.into_part())))
        }),
    }
}
