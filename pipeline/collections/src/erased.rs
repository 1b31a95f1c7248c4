//! The operators. None is generic over a type, so each is compiled here and nowhere else.

use std::collections::BTreeMap;

use differential_dataflow::consolidation::consolidate;
use differential_dataflow::input::{Input, InputSession};
use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::operators::arrange::{Arranged, TraceAgent};
use differential_dataflow::trace::implementations::{ValBatcher, ValBuilder, ValSpine};
use differential_dataflow::{AsCollection, VecCollection};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::vec::{Broadcast, Map, ToStream};
use timely::dataflow::operators::{Concat, Exchange, OkErr, Operator, Probe};
use timely::dataflow::{ProbeHandle, Scope, Stream};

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

#[derive(Clone)]
pub(crate) struct Erased<'s>(VecCollection<'s, u64, Record, isize>);

/// Keys and values, on the worker that is to index them.
pub(crate) struct Pairs<'s>(Stream<'s, u64, Vec<(Pair, u64, isize)>>);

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

impl<'s> Erased<'s> {
    pub fn input(scope: Scope<'s, u64>) -> (InputSession<u64, Record, isize>, Self) {
        let (session, records) = scope.new_collection();
        (session, Erased(records))
    }

    /// A collection of one record, in the same dataflow.
    pub fn constant(&self, record: Record) -> Self {
        let scope = self.0.inner.scope();
        Erased((scope.index() == 0).then_some((record, 0, 1)).to_stream(scope).as_collection())
    }

    pub fn map(self, logic: Box<dyn FnMut(Record) -> Record>) -> Self {
        Erased(self.0.map(logic))
    }

    /// One record for each change.
    pub fn map_changes(self, logic: fn(Record, isize) -> Record) -> Self {
        let changes =
            self.0.inner.map(move |(record, round, count)| (logic(record, count), round, 1));
        Erased(changes.as_collection())
    }

    pub fn flat_map(self, logic: Box<dyn FnMut(Record) -> Vec<Record>>) -> Self {
        Erased(self.0.flat_map(logic))
    }

    pub fn filter(self, test: Box<dyn FnMut(&Record) -> bool>) -> Self {
        Erased(self.0.filter(test))
    }

    pub fn concatenate(self, others: Vec<Self>) -> Self {
        Erased(self.0.concatenate(others.into_iter().map(|other| other.0)))
    }

    /// Moves records between workers.
    pub fn send(self, Packing { pack, unpack }: Packing, route: Route) -> Self {
        if self.0.inner.scope().peers() == 1 {
            return self;
        }
        let parcels = self.0.inner.map(move |(record, round, count)| {
            let hash = if let Route::ByKey(hash) = route { hash(&record) } else { 0 };
            (hash, pack(record), round, count)
        });
        let sent = match route {
            Route::All => parcels.broadcast(),
            Route::ByKey(_) | Route::First => parcels.exchange(|(hash, ..)| *hash),
        };
        Erased(
            sent.map(move |(_, parcel, round, count)| (unpack(parcel), round, count))
                .as_collection(),
        )
    }

    pub fn split(self, split: fn(Record) -> Pair) -> Pairs<'s> {
        Pairs(self.0.map(split).inner)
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
        let both = self.0.inner.unary_frontier::<CapacityContainerBuilder<Vec<_>>, _, _, _>(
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
        (Erased(events.as_collection()), Erased(changes.as_collection()))
    }

    /// Hands each change over. The probe passes a round once all of that round have been.
    pub fn drain(self, probe: &ProbeHandle<u64>, mut take: Box<dyn FnMut(Record, isize)>) {
        let nothing = self.0.inner.flat_map(move |(record, _, count)| {
            take(record, count);
            None::<()>
        });
        nothing.probe_with(probe);
    }
}

impl<'s> Pairs<'s> {
    pub fn group(self, logic: GroupLogic) -> Erased<'s> {
        let reduced = self.arrange().reduce_abelian::<_, ValBuilder<_, _, _, _>, Spine, _, _>(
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
        Erased(reduced.as_collection(|_, result| result.clone()))
    }

    pub fn cogroup(self, other: Self, logic: CogroupLogic) -> Erased<'s> {
        let tag = |pairs: Self, side: fn(Record) -> Side| {
            pairs.0.map(move |((key, value), round, count)| {
                ((key, Record::new(side(value))), round, count)
            })
        };
        let both = Pairs(tag(self, Side::Left).concat(tag(other, Side::Right)));
        both.group(Box::new(move |key, values| {
            let (mut left, mut right) = (Vec::new(), Vec::new());
            for value in values {
                match value.get() {
                    Side::Left(value) => left.push(value),
                    Side::Right(value) => right.push(value),
                }
            }
            logic(key, &left, &right)
        }))
    }

    pub fn join(self, other: Self, logic: JoinLogic) -> Erased<'s> {
        let (left, right) = (self.arrange(), other.arrange());
        Erased(left.join_core(right, move |key, left, right| logic(key, left, right)))
    }

    fn arrange(self) -> Arranged<'s, TraceAgent<Spine>> {
        arrange_core::<_, _, ValBatcher<_, _, _, _>, Spine>(
            self.0,
            Pipeline,
            "Arrange",
            ValBatcher::new,
        )
    }
}
