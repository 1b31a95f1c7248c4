//! The timely workers, and the driver's way of talking to them.
//!
//! Worker 0 feeds every input and gathers every output. The others only compute.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use differential_dataflow::consolidation::consolidate;
use differential_dataflow::logging::{DifferentialEvent, DifferentialEventBuilder};
use soilflow_graph::radio::{self, Measured};
use soilflow_graph::{Input, Inputs, Output};
use soilflow_records::Capture;
use timely::communication::WorkerGuards;
use timely::dataflow::operators::{Exchange, Input as _, Inspect, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle, Stream};
use timely::worker::Worker;
use timely::{CommunicationConfig, ExchangeData};

use crate::Options;

/// Records to add to the inputs, or with a negative count to remove.
pub(crate) type Updates = Vec<(Input, isize)>;

enum Command {
    Measure(Vec<Capture>, Sender<Vec<(u64, Measured)>>),
    Derive(Updates, Sender<Vec<(Output, u64, isize)>>),
}

pub(crate) struct Dataflow {
    // Dropped before the guards, which wait for the workers to end.
    commands: Sender<Command>,
    held: Arc<AtomicI64>,
    _workers: WorkerGuards<()>,
}

impl Dataflow {
    pub fn start(options: &Options) -> Result<Dataflow> {
        let communication = match options.serialise {
            true => CommunicationConfig::ProcessBinary(options.workers),
            false => CommunicationConfig::Process(options.workers),
        };
        let (commands, receiver) = channel();
        let receiver = Mutex::new(Some(receiver));
        let held = Arc::new(AtomicI64::new(0));
        let counter = Arc::clone(&held);
        let config = timely::Config { communication, worker: Default::default() };
        let workers = timely::execute(config, move |worker| {
            let _guard = ExitOnPanic;
            count_held(worker, Arc::clone(&counter));
            let commands = receiver
                .lock()
                .ok()
                .filter(|_| worker.index() == 0)
                .and_then(|mut only| only.take());
            serve(worker, commands);
            while worker.step_or_park(None) {}
        });
        Ok(Dataflow {
            commands,
            held,
            _workers: workers.map_err(|cause| anyhow!("cannot start workers: {cause}"))?,
        })
    }

    /// Each capture's phases, in the order given.
    pub fn measure(
        &self,
        captures: Vec<Capture>,
    ) -> Result<impl Iterator<Item = Measured> + use<>> {
        let mut measured = self.ask(|reply| Command::Measure(captures, reply))?;
        measured.sort_by_key(|(number, _)| *number);
        Ok(measured.into_iter().map(|(_, measured)| measured))
    }

    /// Runs one round, and returns its net changes.
    pub fn derive(&self, updates: Updates) -> Result<Vec<(Output, isize)>> {
        let changes = self.ask(|reply| Command::Derive(updates, reply))?;
        let mut changes = changes.into_iter().map(|(output, _, count)| (output, count)).collect();
        consolidate(&mut changes);
        Ok(changes)
    }

    /// Runs a round that closes days. What it puts out is their rows going, which stay stored.
    pub fn evict(&self, updates: Updates) -> Result<()> {
        self.ask(|reply| Command::Derive(updates, reply)).map(drop)
    }

    /// How many updates the arrangements of all workers hold.
    pub fn held(&self) -> i64 {
        self.held.load(Ordering::Relaxed)
    }

    fn ask<T>(&self, command: impl FnOnce(Sender<T>) -> Command) -> Result<T> {
        let (reply, answer) = channel();
        self.commands
            .send(command(reply))
            .ok()
            .and_then(|()| answer.recv().ok())
            .context("the workers have stopped")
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
            .exchange(|_| 0)
            .inspect(move |record| records.borrow_mut().push(record.clone()))
            .probe_with(&gathered.probe);
        gathered
    }

    fn before(&self, round: u64, worker: &mut Worker) -> Vec<D> {
        worker.step_or_park_while(None, || self.probe.less_than(&round));
        self.records.take()
    }
}

/// Builds the dataflows and, on worker 0, feeds them until the driver is gone.
fn serve(worker: &mut Worker, commands: Option<Receiver<Command>>) {
    let mut captures = InputHandleVec::new();
    let measured =
        worker.dataflow(|scope| Gathered::new(radio::measure(scope.input_from(&mut captures))));
    let (mut handles, derived) = worker.dataflow(|scope| {
        let (handles, inputs) = Inputs::new(scope);
        (handles, Gathered::new(soilflow_graph::derive(inputs, crate::tasks::MIN_SAMPLES).inner))
    });
    // A reply fails only if the driver has stopped, and then the next command ends the loop.
    for (round, command) in (1..).zip(commands.into_iter().flatten()) {
        match command {
            Command::Measure(batch, reply) => {
                (0..).zip(batch).for_each(|numbered| captures.send(numbered));
                captures.advance_to(round);
                drop(reply.send(measured.before(round, worker)));
            }
            Command::Derive(updates, reply) => {
                updates.into_iter().for_each(|(input, count)| handles.update(input, count));
                handles.advance_to(round);
                drop(reply.send(derived.before(round, worker)));
            }
        }
    }
}
