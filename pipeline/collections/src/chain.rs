//! Steps that keep no state, joined into one operator.
//!
//! Most of a graph is such steps, and each of timely's operators costs memory, time at the start,
//! and time in every round. So a step is only noted, until its records are needed as a stream.

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{Exchange, ParallelizationContract, Pipeline};
use timely::dataflow::operators::Operator;
use timely::dataflow::{Scope, Stream};

use crate::parcel::{Packing, Parcel, Route};
use crate::record::Record;

/// Each change with its round and count.
pub(crate) type Updates<'s, D> = Stream<'s, u64, Vec<(D, u64, isize)>>;
/// With the hash that picks its worker.
type Addressed = (u64, Parcel);

pub(crate) enum Step {
    Map(Box<dyn FnMut(Record) -> Record>),
    FlatMap(Box<dyn FnMut(Record) -> Vec<Record>>),
    Filter(Box<dyn FnMut(&Record) -> bool>),
    /// One record for each change.
    Change(fn(Record, isize) -> Record),
}

#[derive(Clone)]
enum Source<'s> {
    Here(Updates<'s, Record>),
    /// They have yet to go to their workers.
    Sent(Updates<'s, Addressed>, fn(Parcel) -> Record),
}

/// A stream, and the steps that its records have yet to take.
pub(crate) struct Chain<'s> {
    source: Source<'s>,
    steps: Vec<Step>,
}

impl<'s> Chain<'s> {
    pub fn new(records: Updates<'s, Record>) -> Self {
        Chain { source: Source::Here(records), steps: Vec::new() }
    }

    pub fn scope(&self) -> Scope<'s, u64> {
        match &self.source {
            Source::Here(records) => records.scope(),
            Source::Sent(parcels, _) => parcels.scope(),
        }
    }

    pub fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Moves records between workers.
    pub fn send(self, Packing { pack, unpack }: Packing, route: Route) -> Self {
        let workers = self.scope().peers() as u64;
        if workers == 1 {
            return self;
        }
        let parcels = self.finish(move |record, _| {
            let hash = if let Route::ByKey(hash) = route { hash(&record) } else { 0 };
            let copies = if let Route::All = route { workers } else { 1 };
            let parcels = std::iter::repeat_n(pack(record), copies as usize).zip(0..);
            parcels.map(move |(parcel, copy)| (hash + copy, parcel))
        });
        Chain { source: Source::Sent(parcels, unpack), steps: Vec::new() }
    }

    /// The records after all steps. However often it is asked for, each takes them once.
    pub fn stream(&mut self) -> Updates<'s, Record> {
        if let (Source::Here(records), []) = (&self.source, &self.steps[..]) {
            return records.clone();
        }
        let steps = std::mem::take(&mut self.steps);
        let records = Chain { source: self.source.clone(), steps }.finish(|record, _| [record]);
        self.source = Source::Here(records.clone());
        records
    }

    /// Makes the operator, with a last step that is shown each count and may give any type.
    pub fn finish<I: IntoIterator<Item: 'static>>(
        self,
        last: impl FnMut(Record, isize) -> I + 'static,
    ) -> Updates<'s, I::Item> {
        match self.source {
            Source::Here(records) => operator(records, Pipeline, |own| own, self.steps, last),
            Source::Sent(parcels, unpack) => {
                let by_hash = Exchange::new(|((hash, _), ..): &(Addressed, u64, isize)| *hash);
                operator(parcels, by_hash, move |(_, parcel)| unpack(parcel), self.steps, last)
            }
        }
    }
}

fn operator<'s, D: 'static, I: IntoIterator<Item: 'static>>(
    updates: Updates<'s, D>,
    pact: impl ParallelizationContract<u64, Vec<(D, u64, isize)>>,
    first: impl Fn(D) -> Record + 'static,
    mut steps: Vec<Step>,
    mut last: impl FnMut(Record, isize) -> I + 'static,
) -> Updates<'s, I::Item> {
    updates.unary::<CapacityContainerBuilder<Vec<_>>, _, _, _>(pact, "Steps", |_, _| {
        move |input, output| {
            input.for_each_stamp(|capability, batches| {
                let mut session = output.session(&capability);
                for (update, round, count) in batches.flat_map(|batch| batch.drain(..)) {
                    take(&mut steps, first(update), count, &mut |record, count| {
                        last(record, count)
                            .into_iter()
                            .for_each(|one| session.give((one, round, count)));
                    });
                }
            });
        }
    })
}

/// Takes a change through some steps, and gives what comes of it.
fn take(steps: &mut [Step], record: Record, count: isize, give: &mut dyn FnMut(Record, isize)) {
    let Some((step, rest)) = steps.split_first_mut() else { return give(record, count) };
    match step {
        Step::Map(logic) => take(rest, logic(record), count, give),
        Step::FlatMap(logic) => {
            logic(record).into_iter().for_each(|it| take(rest, it, count, give))
        }
        Step::Filter(test) => {
            if test(&record) {
                take(rest, record, count, give);
            }
        }
        Step::Change(logic) => take(rest, logic(record, count), 1, give),
    }
}
