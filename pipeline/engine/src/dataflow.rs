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
use soilflow_collections::{Circuit, Update, count_held};
use soilflow_records::Fault;
use timely::CommunicationConfig;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::communication::{Hooks, WorkerGuards};
use timely::worker::Worker;

use crate::cluster::{self, Follower, Order, Parcel};
use crate::registry::BuildGraph;
use crate::sources::Delivery;
use crate::tasks::AnyTask;
use crate::{Event, Graph, Options, Outputs, Rows};

/// What a round puts out.
#[derive(Default)]
pub(crate) struct Round {
    pub rows: Rows,
    pub faults: Vec<(Fault, isize)>,
    pub tasks: Vec<(AnyTask, isize)>,
    pub outputs: Outputs,
}

enum Command {
    Order(Order, Sender<Vec<Parcel>>),
    Derive(Vec<Update>, Round, Sender<Round>),
}

pub(crate) struct Dataflow {
    /// It is dropped before the guards, which then wait for the workers to end.
    commands: Sender<Command>,
    held: Arc<AtomicI64>,
    has_followers: bool,
    followers_are_done: bool,
    _workers: WorkerGuards<()>,
}

impl Dataflow {
    /// `None` if the run is stopped while it waits for the other processes.
    pub fn start(
        graph: BuildGraph,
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
                let receiver = receiver.lock().ok().filter(|_| worker.index() == 0);
                let commands = receiver.and_then(|mut only| only.take());
                serve(worker, graph, commands, follower.clone());
                while worker.step_or_park(None) {}
            });
        Ok(Some(Dataflow {
            commands,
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

    /// Runs one round, which adds to `so_far`.
    pub fn derive(&self, updates: Vec<Update>, so_far: Round) -> Result<Round> {
        self.ask(|reply| Command::Derive(updates, so_far, reply))
    }

    /// How many updates this process's arrangements hold.
    pub fn held(&self) -> i64 {
        self.held.load(Ordering::Relaxed)
    }

    fn ask<T>(&self, command: impl FnOnce(Sender<T>) -> Command) -> Result<T> {
        let (reply, answer) = channel();
        let answer = self.commands.send(command(reply)).ok().and_then(|()| answer.recv().ok());
        answer.context("the workers have stopped")
    }
}

/// The other workers would wait for a failed one for ever. All that was committed is safe.
struct ExitOnPanic;

impl Drop for ExitOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            signal_hook::low_level::exit(101);
        }
    }
}

/// Builds the dataflows and, on worker 0, feeds them until the driver is gone.
fn serve(
    worker: &mut Worker,
    graph: BuildGraph,
    commands: Option<Receiver<Command>>,
    follower: Option<Arc<Follower>>,
) {
    let (parcels, round) = (Rc::new(RefCell::new(Vec::new())), Rc::new(RefCell::default()));
    let mut orders = Circuit::new(worker, &|ports| {
        let (follower, parcels) = (follower.clone(), Rc::clone(&parcels));
        let orders = ports.events::<Order>().broadcast();
        let answers = orders.flat_map(move |order| follower.as_ref()?.obey(order));
        ports.emit(answers, move |parcel| parcels.borrow_mut().push(parcel));
    });
    let mut circuit = Circuit::new(worker, &|ports| {
        graph(&Graph { ports: ports.clone(), round: Rc::clone(&round) })
    });
    // A reply fails only if the driver has stopped.
    for command in commands.into_iter().flatten() {
        match command {
            Command::Order(order, reply) => {
                orders.round(worker, vec![Update::event(order)]);
                drop(reply.send(parcels.take()));
            }
            Command::Derive(updates, so_far, reply) => {
                round.replace(so_far);
                circuit.round(worker, updates);
                drop(reply.send(round.take()));
            }
        }
    }
}
