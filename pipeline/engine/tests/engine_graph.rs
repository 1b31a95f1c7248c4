//! A small feature on the harness: tasks in the graph, and the check against a run from scratch.

use anyhow::Result;
use soilflow_engine::{Graph, Harness, Task, Wanted, Workshop};
use soilflow_records::{Digest, Fault, record};

record! {
    struct Share {
        slot: u8,
        of: i64,
        among: i64,
    }
}

impl Task for Share {
    type Outcome = i64;
    const STORED_AS: &'static str = "share";
    const DOING: &'static str = "Dividing";
    const DONE: &'static str = "shares";
    const PRIORITY: u8 = 0;

    fn inputs(&self) -> Digest {
        Digest::of(self)
    }

    fn run(&self, _: &Workshop) -> Result<i64> {
        unreachable!("the harness fakes it")
    }
}

/// Shows where each task stands. One with nothing to share is waiting for its inputs.
fn shares(graph: &Graph) {
    let wanted =
        graph.input::<(u8, i64)>().with(&graph.singleton::<i64>(), |&(slot, of), &among| {
            let task = (of > 0).then_some(Share { slot, of, among });
            [(Wanted::<Share>::new(Digest::of(&slot), task), slot)]
        });
    graph.faults(graph.request(wanted).map(|(slot, it)| Fault::new(slot, format!("{it:?}"))));
}

fn harness() -> Harness {
    let mut harness = Harness::new(shares);
    harness.fake(|task: &Share| task.of.checked_div(task.among).ok_or("nobody".into()));
    harness
}

#[test]
fn an_outcome_serves_until_its_successor_is_done() {
    let mut harness = harness();
    let mut after = |of: i64, among: i64| {
        harness.updates.set((1_u8, of));
        harness.updates.set(among);
        (harness.settle().faults().remove(0).problem, harness.differences().len())
    };
    assert_eq!(after(6, 2), ("Done(Ok(3))".into(), 0));
    // A new dataflow has no earlier outcome, and the harness notices that.
    assert_eq!(after(0, 2), ("Pending(Some(Ok(3)))".into(), 2));
    assert_eq!(after(6, 0), ("Done(Err(\"nobody\"))".into(), 0));
}

#[test]
fn tasks_follow_their_inputs() {
    harness().vary((0..6_u8).map(|slot| (slot, 12_i64))).one_of([2_i64, 3, 0]).shuffle(1, 20);
}
