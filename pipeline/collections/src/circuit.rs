//! Where records enter a dataflow and leave it. The first worker does both.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use differential_dataflow::input::InputSession;
use differential_dataflow::logging::{DifferentialEvent, DifferentialEventBuilder};
use timely::dataflow::{ProbeHandle, Scope};
use timely::worker::Worker;

use crate::erased::Erased;
use crate::events::{Event, unwrap};
use crate::parcel::{Packing, Route};
use crate::record::{ONE_TYPE, Record};
use crate::{Collection, Data, Events, Message, Portable, Singleton, typed};

type Boxed = Arc<dyn Any + Send + Sync>;

/// A change to the input of its record's type.
#[derive(Clone)]
pub struct Update(Boxed, isize);

impl Update {
    /// Adds copies of a record, or with a negative count removes them.
    pub fn new(record: crate::AnyValue, count: isize) -> Update {
        Update(record.into_any(), count)
    }

    /// One event.
    pub fn event<T: Message>(event: T) -> Update {
        Update(Arc::new(Event(event)), 1)
    }
}

struct Input {
    session: InputSession<u64, Record, isize>,
    unbox: fn(Boxed) -> Record,
}

/// The inputs and outputs of a dataflow that is being built. There is one input for each type.
#[derive(Clone)]
pub struct Ports<'s> {
    scope: Scope<'s, u64>,
    inputs: Rc<RefCell<HashMap<TypeId, (Input, Erased<'s>)>>>,
    probe: ProbeHandle<u64>,
}

fn unbox<D: Data + Send + Sync>(record: Boxed) -> Record {
    Record::new::<D>(Arc::unwrap_or_clone(record.downcast().expect(ONE_TYPE)))
}

impl<'s> Ports<'s> {
    /// The input of a type of record.
    pub fn input<D: Data + Send + Sync>(&self) -> Collection<'s, D> {
        typed(self.erased_input(TypeId::of::<D>(), unbox::<D>))
    }

    /// The same, where it is given exactly one record.
    pub fn singleton<T: Data + Send + Sync>(&self) -> Singleton<'s, T> {
        Singleton(self.input())
    }

    /// The input of a type of event.
    pub fn events<T: Message>(&self) -> Events<'s, T> {
        Events::new(self.erased_input(TypeId::of::<Event<T>>(), unbox::<Event<T>>))
    }

    /// Calls `take` on the first worker for each of a round's net changes, in their order.
    pub fn output<D: Portable>(
        &self,
        records: Collection<'s, D>,
        mut take: impl FnMut(D, isize) + 'static,
    ) {
        let changes = records.0.send(Packing::of::<D>(), Route::First).consolidate();
        changes.drain(&self.probe, Box::new(move |record, count| take(record.take(), count)));
    }

    /// Calls `take` on the first worker for each event, in no certain order.
    pub fn emit<T: Message>(&self, events: Events<'s, T>, mut take: impl FnMut(T) + 'static) {
        let events = events.0.send(Packing::of::<Event<T>>(), Route::First);
        events.drain(&self.probe, Box::new(move |event, _| take(unwrap(event))));
    }

    fn erased_input(&self, id: TypeId, unbox: fn(Boxed) -> Record) -> Erased<'s> {
        let mut inputs = self.inputs.borrow_mut();
        let (_, records) = inputs.entry(id).or_insert_with(|| {
            let (session, records) = Erased::input(self.scope);
            (Input { session, unbox }, records)
        });
        records.clone()
    }
}

/// One worker's handle on a dataflow. Every worker but the first drops its own, and only steps.
pub struct Circuit {
    inputs: HashMap<TypeId, Input>,
    probe: ProbeHandle<u64>,
    round: u64,
}

impl Circuit {
    /// Builds a dataflow. Every worker must build the same.
    pub fn new(worker: &mut Worker, build: &dyn for<'s> Fn(&Ports<'s>)) -> Circuit {
        worker.dataflow(|scope| {
            let ports = Ports { scope, inputs: Rc::default(), probe: ProbeHandle::new() };
            build(&ports);
            let inputs = ports.inputs.take().into_iter().map(|(id, (input, _))| (id, input));
            Circuit { inputs: inputs.collect(), probe: ports.probe, round: 0 }
        })
    }

    /// Runs one round to its end. An update of a type that the dataflow does not read is dropped.
    pub fn round(&mut self, worker: &mut Worker, updates: Vec<Update>) {
        for Update(record, count) in updates {
            if let Some(Input { session, unbox }) = self.inputs.get_mut(&(*record).type_id()) {
                session.update(unbox(record), count);
            }
        }
        self.round += 1;
        for Input { session, .. } in self.inputs.values_mut() {
            session.advance_to(self.round);
            session.flush();
        }
        worker.step_or_park_while(None, || self.probe.less_than(&self.round));
    }
}

/// Keeps in `held` how many updates a worker's arrangements hold. Call it before any is built.
pub fn count_held(worker: &mut Worker, held: Arc<AtomicI64>) {
    let Some(mut register) = worker.log_register() else { return };
    register.insert::<DifferentialEventBuilder, _>("differential/arrange", move |_, events| {
        let change = events.iter().flatten().map(|(_, event)| match event {
            DifferentialEvent::Batch(batch) => batch.length as i64,
            DifferentialEvent::Drop(dropped) => -(dropped.length as i64),
            DifferentialEvent::Merge(merge) => merge
                .complete
                .map_or(0, |length| length as i64 - (merge.length1 + merge.length2) as i64),
            _ => 0,
        });
        held.fetch_add(change.sum(), Ordering::Relaxed);
    });
}
