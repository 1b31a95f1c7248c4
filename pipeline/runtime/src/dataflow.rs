//! The timely workers, and the driver's way of talking to them.
//!
//! Worker 0 feeds every input and gathers every output. The others compute, and in the other
//! processes of a cluster they also pass on what those have read.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use differential_dataflow::logging::{DifferentialEvent, DifferentialEventBuilder};
use soilflow_graph::radio::{self, Measured};
use soilflow_graph::{Input, Inputs, Output};
use soilflow_history::Revision;
use soilflow_records::{Capture, NodeId};
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::communication::{Hooks, WorkerGuards};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::{Broadcast, Map};
use timely::dataflow::operators::{Input as _, Operator, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle, Stream};
use timely::worker::Worker;
use timely::{CommunicationConfig, ExchangeData};

use crate::cluster::{self, Follower, Order, Parcel};
use crate::sources::Delivery;
use crate::{Event, Options};

/// Records to add to the inputs, or with a negative count to remove.
pub(crate) type Updates = Vec<(Input, isize)>;

enum Command {
    Measure(Vec<Capture>, Sender<Vec<(u64, Measured)>>),
    Order(Order, Sender<Vec<Parcel>>),
    Derive(Updates, Sender<Derived>),
    Stop,
}

/// A round's changes, which may cancel each other, and what it did to each node.
type Derived = (Vec<(Output, isize)>, Vec<(NodeId, Revision)>);

/// A way to the workers. Sources use it too, to have captures measured.
#[derive(Clone)]
pub(crate) struct Meter(Sender<Command>);

/// Captures that the workers have been given.
pub(crate) struct Measuring(Receiver<Vec<(u64, Measured)>>);

const STOPPED: &str = "the workers have stopped";

impl Meter {
    pub fn measure(&self, captures: Vec<Capture>) -> Result<Measuring> {
        self.ask(|reply| Command::Measure(captures, reply)).map(Measuring)
    }

    fn ask<T>(&self, command: impl FnOnce(Sender<T>) -> Command) -> Result<Receiver<T>> {
        let (reply, answer) = channel();
        self.0.send(command(reply)).ok().map(|()| answer).context(STOPPED)
    }
}

impl Measuring {
    /// Each capture's phases, in the order given.
    pub fn wait(self) -> Result<impl Iterator<Item = Measured>> {
        let mut measured = self.0.recv().context(STOPPED)?;
        measured.sort_by_key(|(number, _)| *number);
        Ok(measured.into_iter().map(|(_, measured)| measured))
    }
}

pub(crate) struct Dataflow {
    commands: Meter,
    held: Arc<AtomicI64>,
    has_followers: bool,
    followers_are_done: bool,
    _workers: WorkerGuards<()>,
}

impl Dataflow {
    /// `None` if the run is stopped while it waits for the other processes.
    pub fn start(
        options: &Options,
        follower: Option<Arc<Follower>>,
        report: &mut dyn FnMut(Event),
    ) -> Result<Option<Dataflow>> {
        let built = match &options.cluster {
            None if options.serialise => {
                CommunicationConfig::ProcessBinary(options.workers).try_build()
            }
            None => CommunicationConfig::Process(options.workers).try_build(),
            Some(cluster) => {
                let Some(links) = cluster::connect(cluster, options, report)? else {
                    return Ok(None);
                };
                report(Event::Notice(&format!("all {} processes are connected", links.len())));
                let (hooks, own) =
                    (Hooks::default(), links.iter().take_while(|link| link.is_some()).count());
                let local = ProcessBuilder::new_typed_vector(
                    options.workers,
                    hooks.refill.clone(),
                    hooks.spill.clone(),
                );
                let (builders, guard) =
                    initialize_networking_from_sockets(local, links, own, options.workers, hooks)?;
                Ok((
                    builders.into_iter().map(AllocatorBuilder::Tcp).collect(),
                    Box::new(guard) as _,
                ))
            }
        };
        let (builders, guard) = built.map_err(|cause| anyhow!("cannot start workers: {cause}"))?;
        let (commands, receiver) = channel();
        let receiver = Mutex::new(Some(receiver));
        let held = Arc::new(AtomicI64::new(0));
        let counter = Arc::clone(&held);
        let workers =
            timely::execute::execute_from(builders, guard, Default::default(), move |worker| {
                let _guard = ExitOnPanic;
                count_held(worker, Arc::clone(&counter));
                let commands = receiver
                    .lock()
                    .ok()
                    .filter(|_| worker.index() == 0)
                    .and_then(|mut only| only.take());
                serve(worker, commands, follower.clone());
                while worker.step_or_park(None) {}
            });
        Ok(Some(Dataflow {
            commands: Meter(commands),
            held,
            has_followers: options.cluster.is_some(),
            followers_are_done: options.cluster.is_none(),
            _workers: workers.map_err(|cause| anyhow!("cannot start workers: {cause}"))?,
        }))
    }

    /// Gives the other processes an order, and returns what they have read if it is a poll.
    pub fn order(&mut self, order: Order) -> Result<Vec<Delivery>> {
        if !self.has_followers {
            return Ok(Vec::new());
        }
        let is_poll = matches!(order, Order::Poll);
        let mut parcels = self.ask(|reply| Command::Order(order, reply))?;
        self.followers_are_done = is_poll && parcels.iter().all(|parcel| parcel.is_done);
        parcels.sort_by_key(|parcel| parcel.number);
        let packed = parcels.into_iter().filter_map(|parcel| parcel.delivery.transpose());
        packed
            .map(|bytes| {
                Ok(postcard::from_bytes(
                    &bytes.map_err(|cause| anyhow!("in another process: {cause}"))?,
                )?)
            })
            .collect()
    }

    /// Whether the other processes have sent all that they will.
    pub fn followers_are_done(&self) -> bool {
        self.followers_are_done
    }

    pub fn meter(&self) -> Meter {
        self.commands.clone()
    }

    /// Runs one round.
    pub fn derive(&self, updates: Updates) -> Result<Derived> {
        let (outputs, revisions) = self.ask(|reply| Command::Derive(updates, reply))?;
        let readings = revisions.iter().map(|(_, revision)| revision.held).sum();
        self.held.fetch_add(readings, Ordering::Relaxed);
        Ok((outputs, revisions))
    }

    /// How many readings the workers hold, and updates in this process's arrangements.
    pub fn held(&self) -> i64 {
        self.held.load(Ordering::Relaxed)
    }

    fn ask<T>(&self, command: impl FnOnce(Sender<T>) -> Command) -> Result<T> {
        self.commands.ask(command)?.recv().context(STOPPED)
    }
}

/// The guards then wait for the workers to end, whatever source still has a [`Meter`].
impl Drop for Dataflow {
    fn drop(&mut self) {
        drop(self.commands.0.send(Command::Stop));
    }
}

/// The other workers would wait for a failed one for ever. All that was committed is safe.
struct ExitOnPanic;

impl Drop for ExitOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::exit(101);
        }
    }
}

fn count_held(worker: &mut Worker, held: Arc<AtomicI64>) {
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

/// A stream's records, as they reach worker 0.
struct Gathered<D> {
    records: Rc<RefCell<Vec<D>>>,
    probe: ProbeHandle<u64>,
}

impl<D: ExchangeData + Clone> Gathered<D> {
    fn new(stream: Stream<'_, u64, Vec<D>>) -> Gathered<D> {
        let gathered = Gathered { records: Rc::default(), probe: ProbeHandle::new() };
        let records = Rc::clone(&gathered.records);
        stream
            .unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(
                Exchange::new(|_| 0),
                "Gather",
                |_, _| {
                    move |input, _| {
                        input.for_each(|_, some: &mut Vec<D>| records.borrow_mut().append(some))
                    }
                },
            )
            .probe_with(&gathered.probe);
        gathered
    }

    fn before(&self, round: u64, worker: &mut Worker) -> Vec<D> {
        worker.step_or_park_while(None, || self.probe.less_than(&round));
        self.records.take()
    }
}

/// Builds the dataflows and, on worker 0, feeds them until the driver is gone.
fn serve(
    worker: &mut Worker,
    commands: Option<Receiver<Command>>,
    follower: Option<Arc<Follower>>,
) {
    let mut orders = InputHandleVec::new();
    let parcels = worker.dataflow(|scope| {
        let mut receiver = radio::Receiver::default();
        let obey = move |order| follower.as_ref()?.obey(order, &mut receiver);
        Gathered::new(scope.input_from(&mut orders).broadcast().flat_map(obey))
    });
    let mut captures = InputHandleVec::new();
    let measured =
        worker.dataflow(|scope| Gathered::new(radio::measure(scope.input_from(&mut captures))));
    let (mut handles, outputs, revisions) = worker.dataflow(|scope| {
        let (handles, inputs) = Inputs::new(scope);
        let (outputs, revisions) = soilflow_graph::derive(inputs, crate::tasks::LEARNERS);
        let outputs = outputs.inner.map(|(output, _, count)| (output, count));
        (handles, Gathered::new(outputs), Gathered::new(revisions.map(|(revision, _)| revision)))
    });
    // A reply fails only if whoever asked has stopped.
    for (round, command) in (1..).zip(commands.into_iter().flatten()) {
        match command {
            Command::Measure(batch, reply) => {
                (0..).zip(batch).for_each(|numbered| captures.send(numbered));
                captures.advance_to(round);
                drop(reply.send(measured.before(round, worker)));
            }
            Command::Order(order, reply) => {
                orders.send(order);
                orders.advance_to(round);
                drop(reply.send(parcels.before(round, worker)));
            }
            Command::Derive(updates, reply) => {
                updates.into_iter().for_each(|(input, count)| handles.update(input, count));
                handles.advance_to(round);
                drop(reply.send((outputs.before(round, worker), revisions.before(round, worker))));
            }
            Command::Stop => break,
        }
    }
}
