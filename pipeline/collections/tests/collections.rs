//! The operators against plain loops, round by round.

#![allow(clippy::unwrap_used)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use soilflow_collections::{AnyValue, Circuit, Update};
use timely::{CommunicationConfig, Config};

type Left = (String, u64);
type Right = (String, u32);
type Counts = BTreeMap<(String, u64, u64), isize>;

/// In each round, one pair comes on each side, and those of three rounds before go.
fn pairs(round: u64) -> (Left, Right) {
    let right = (format!("key {}", round * 5 % 2), round as u32 * 10);
    ((format!("key {}", round * 7 % 3), round), right)
}

/// For each left key, the greatest sum of a left and a right value, and the total of all sums.
fn from_scratch(round: u64) -> Counts {
    let (left, right): (Vec<_>, Vec<_>) = (round.saturating_sub(2)..=round).map(pairs).unzip();
    let (mut greatest, mut total) = (BTreeMap::new(), 0);
    for (key, a) in &left {
        let most = greatest.entry(key.clone()).or_insert(0);
        for (_, b) in right.iter().filter(|(other, _)| other == key) {
            *most = (a + u64::from(*b)).max(*most);
            total += a + u64::from(*b);
        }
    }
    greatest.into_iter().map(|(key, most)| ((key, most, total), 1)).collect()
}

#[test]
fn the_operators_follow_changes_on_any_workers() {
    for communication in [
        CommunicationConfig::Thread,
        CommunicationConfig::Process(3),
        CommunicationConfig::ProcessBinary(3),
    ] {
        let config = Config { communication, worker: Default::default() };
        let workers = timely::execute(config, |worker| {
            let counts = Rc::new(RefCell::new(Counts::new()));
            let mut circuit = Circuit::new(worker, &|ports| {
                let (left, counts) = (ports.input::<Left>(), Rc::clone(&counts));
                let sums = left
                    .clone()
                    .join(ports.input::<Right>(), |key, a, b| [(key.clone(), a + u64::from(*b))]);
                let total = sums.clone().gather(|all| all.iter().map(|(_, sum)| sum).sum::<u64>());
                let greatest = left.cogroup(sums, |_, _, sums| [sums.last().map_or(0, |it| **it)]);
                let rows =
                    greatest.with(&total, |(key, most), total| [(key.clone(), *most, *total)]);
                ports.output(rows, move |row, count| {
                    *counts.borrow_mut().entry(row).or_default() += count;
                });
            });
            let rounds = if worker.index() == 0 { 0..20_u64 } else { 0..0 };
            let run = |round: u64| {
                let steps = [(Some(round), 1), (round.checked_sub(3), -1)].into_iter();
                let updates = steps.filter_map(|(of, count)| {
                    let (a, b) = pairs(of?);
                    Some([AnyValue::new(a), AnyValue::new(b)].map(|one| Update::new(one, count)))
                });
                circuit.round(worker, updates.flatten().collect());
                counts.borrow_mut().retain(|_, count| *count != 0);
                counts.borrow().clone()
            };
            rounds.map(run).collect::<Vec<_>>()
        });
        let rounds = workers.unwrap().join().remove(0).unwrap();
        assert_eq!(rounds, (0..20).map(from_scratch).collect::<Vec<_>>());
    }
}

#[test]
fn a_step_sees_a_record_once_however_many_follow_it() {
    let config =
        Config { communication: CommunicationConfig::Process(2), worker: Default::default() };
    let workers = timely::execute(config, |worker| {
        let (seen, given) = (Rc::new(Cell::new(0)), Rc::new(RefCell::new(Vec::new())));
        let mut circuit = Circuit::new(worker, &|ports| {
            let seen = Rc::clone(&seen);
            let counted = ports.input::<u64>().map(move |number| {
                seen.set(seen.get() + 1);
                number
            });
            let doubled = counted.clone().flat_map(|number| [number, 2 * number]);
            for numbers in [counted.filter(|number| *number > 3), doubled.clone(), doubled] {
                let given = Rc::clone(&given);
                ports
                    .output(numbers, move |number, count| given.borrow_mut().push((number, count)));
            }
        });
        if worker.index() == 0 {
            let updates = [(3_u64, 1), (5, -2)];
            circuit.round(
                worker,
                updates.map(|(it, count)| Update::new(AnyValue::new(it), count)).into(),
            );
        }
        given.borrow_mut().sort();
        (seen.get(), given.take())
    });
    let (seen, given) = workers.unwrap().join().remove(0).unwrap();
    assert_eq!(seen, 2);
    let expected = [(3, 1), (3, 1), (5, -2), (5, -2), (5, -2), (6, 1), (6, 1), (10, -2), (10, -2)];
    assert_eq!(given, expected);
}
