//! The operators. None is generic over a type, so each is compiled here and nowhere else.

use std::cell::RefCell;
use std::collections::BTreeMap;

use differential_dataflow::consolidation::consolidate;
use differential_dataflow::input::{Input, InputSession};
use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::operators::arrange::{Arranged, TraceAgent};
use differential_dataflow::trace::implementations::{ValBatcher, ValBuilder, ValSpine};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::vec::ToStream;
use timely::dataflow::operators::{Concat, Concatenate, OkErr, Operator, Probe};
use timely::dataflow::{ProbeHandle, Scope};

use crate::chain::{Chain, Step, Updates};
use crate::parcel::{Packing, Route};
use crate::record::Record;

type Spine = ValSpine<Record, Record, u64, isize>;
type Pair = (Record, Record);
type Changes = Vec<(Record, isize)>;
type GroupLogic = Box<dyn Fn(&Record, &[&Record]) -> Vec<Record>>;
type CogroupLogic = Box<dyn Fn(&Record, &[&Record], &[&Record]) -> Vec<Record>>;
type JoinLogic = Box<dyn Fn(&Record, &Record, &Record) -> Vec<Record>>;
/// From a round's changes to events, and to changes of a collection.
type RoundLogic = Box<dyn FnMut(Changes) -> (Vec<Record>, Changes)>;

pub(crate) struct Erased<'s>(RefCell<Chain<'s>>);

/// Records that split into keys and values, on the worker that is to index them.
pub(crate) struct Pairs<'s>(Erased<'s>, fn(Record) -> Pair);

/// Which of two collections a value is from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Left(Record),
    Right(Record),
}

#[derive(Clone)]
enum OfRound {
    Event((Record, u64, isize)),
    Change((Record, u64, isize)),
}

impl Clone for Erased<'_> {
    fn clone(&self) -> Self {
        Erased::new(self.0.borrow_mut().stream())
    }
}

impl<'s> Erased<'s> {
    fn new(records: Updates<'s, Record>) -> Self {
        Erased(Chain::new(records).into())
    }

    fn stream(self) -> Updates<'s, Record> {
        self.0.into_inner().stream()
    }

    fn then(self, step: Step) -> Self {
        Erased(self.0.into_inner().then(step).into())
    }

    pub fn input(scope: Scope<'s, u64>) -> (InputSession<u64, Record, isize>, Self) {
        let (session, records) = scope.new_collection();
        (session, Erased::new(records.inner))
    }

    /// A collection of one record, in the same dataflow.
    pub fn constant(&self, record: Record) -> Self {
        let scope = self.0.borrow().scope();
        Erased::new((scope.index() == 0).then_some((record, 0, 1)).to_stream(scope))
    }

    pub fn map(self, logic: Box<dyn FnMut(Record) -> Record>) -> Self {
        self.then(Step::Map(logic))
    }

    /// One record for each change.
    pub fn map_changes(self, logic: fn(Record, isize) -> Record) -> Self {
        self.then(Step::Change(logic))
    }

    pub fn flat_map(self, logic: Box<dyn FnMut(Record) -> Vec<Record>>) -> Self {
        self.then(Step::FlatMap(logic))
    }

    pub fn filter(self, test: Box<dyn FnMut(&Record) -> bool>) -> Self {
        self.then(Step::Filter(test))
    }

    pub fn concatenate(self, others: Vec<Self>) -> Self {
        let scope = self.0.borrow().scope();
        Erased::new(scope.concatenate([self].into_iter().chain(others).map(Erased::stream)))
    }

    /// Moves records between workers.
    pub fn send(self, packing: Packing, route: Route) -> Self {
        Erased(self.0.into_inner().send(packing, route).into())
    }

    pub fn split(self, split: fn(Record) -> Pair) -> Pairs<'s> {
        Pairs(self, split)
    }

    /// Joins each record, where it is, with all that its worker has of another collection.
    pub fn beside(self, other: Self, logic: JoinLogic) -> Self {
        let unkeyed = |record| (Record::new(()), record);
        self.split(unkeyed).join(other.split(unkeyed), logic)
    }

    /// Each round's net changes on this worker, in order.
    pub fn consolidate(self) -> Self {
        let logic = |mut changes: Changes| {
            consolidate(&mut changes);
            (Vec::new(), changes)
        };
        self.by_round("Consolidate", Box::new(logic)).1
    }

    pub fn by_round(self, name: &str, mut logic: RoundLogic) -> (Self, Self) {
        let both = self.stream().unary_frontier::<CapacityContainerBuilder<Vec<_>>, _, _, _>(
            Pipeline,
            name,
            |_, _| {
                let mut waiting = BTreeMap::new();
                move |(input, frontier), output| {
                    input.for_each(|capability, changes| {
                        for (record, round, count) in changes.drain(..) {
                            let hold = || (capability.delayed(&round, 0), Vec::new());
                            waiting.entry(round).or_insert_with(hold).1.push((record, count));
                        }
                    });
                    while let Some(first) = waiting.first_entry()
                        && !frontier.less_equal(first.key())
                    {
                        let (round, (capability, changes)) = first.remove_entry();
                        let (events, changes) = logic(changes);
                        let events = events.into_iter().map(|one| OfRound::Event((one, round, 1)));
                        let change = |(one, count)| OfRound::Change((one, round, count));
                        let all = events.chain(changes.into_iter().map(change));
                        output.session(&capability).give_iterator(all);
                    }
                }
            },
        );
        let (events, changes) = both.ok_err::<Vec<_>, _, Vec<_>, _, _>(|either| match either {
            OfRound::Event(event) => Ok(event),
            OfRound::Change(change) => Err(change),
        });
        (Erased::new(events), Erased::new(changes))
    }

    /// Hands each change over. The probe passes a round once all of that round have been.
    pub fn drain(self, probe: &ProbeHandle<u64>, mut take: Box<dyn FnMut(Record, isize)>) {
        let nothing = self.0.into_inner().finish(move |record, count| {
            take(record, count);
            None::<()>
        });
        nothing.probe_with(probe);
    }
}

impl<'s> Pairs<'s> {
    pub fn group(self, logic: GroupLogic) -> Erased<'s> {
        group(self.stream(|value| value), logic)
    }

    pub fn cogroup(self, other: Self, logic: CogroupLogic) -> Erased<'s> {
        let left = self.stream(|value| Record::new(Side::Left(value)));
        let right = other.stream(|value| Record::new(Side::Right(value)));
        group(
            left.concat(right),
            Box::new(move |key, values| {
                let (mut left, mut right) = (Vec::new(), Vec::new());
                for value in values {
                    match value.get() {
                        Side::Left(value) => left.push(value),
                        Side::Right(value) => right.push(value),
                    }
                }
                logic(key, &left, &right)
            }),
        )
    }

    pub fn join(self, other: Self, logic: JoinLogic) -> Erased<'s> {
        let (left, right) = (self.stream(|value| value), other.stream(|value| value));
        let joined = arrange(left)
            .join_core(arrange(right), move |key, left, right| logic(key, left, right));
        Erased::new(joined.inner)
    }

    fn stream(self, wrap: fn(Record) -> Record) -> Updates<'s, Pair> {
        let Pairs(records, split) = self;
        records.0.into_inner().finish(move |record, _| {
            let (key, value) = split(record);
            [(key, wrap(value))]
        })
    }
}

fn group(pairs: Updates<'_, Pair>, logic: GroupLogic) -> Erased<'_> {
    let reduced = arrange(pairs).reduce_abelian::<_, ValBuilder<_, _, _, _>, Spine, _, _>(
        "Group",
        move |key: &Record, input: &[(&Record, isize)], output: &mut Vec<(Record, isize)>| {
            let values: Vec<_> = input.iter().map(|(value, _)| *value).collect();
            output.extend(logic(key, &values).into_iter().map(|result| (result, 1)));
        },
        |chunk, key, updates| {
            chunk.clear();
            let keyed = |(value, round, count)| ((key.clone(), value), round, count);
            chunk.extend(updates.drain(..).map(keyed));
        },
    );
    Erased::new(reduced.as_collection(|_, result| result.clone()).inner)
}

fn arrange(pairs: Updates<'_, Pair>) -> Arranged<'_, TraceAgent<Spine>> {
    arrange_core::<_, _, ValBatcher<_, _, _, _>, Spine>(pairs, Pipeline, "Arrange", ValBatcher::new)
}
