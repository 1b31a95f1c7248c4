//! Grouping and retrying, in simulated time.

#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant};

use soilflow_notify::{About, Failure, Notice, Queue, Route, Status};
use soilflow_records::Time;
use soilflow_settings::Settings;
use soilflow_tables::Problem;

/// Whether a receiver refuses a message, by the keys of its notices.
type Refuses = fn(&[String]) -> bool;

fn queue(more: &str) -> Queue {
    let text = format!("[[notify.to]]\nname = 'a'\nwebhook = 'http://localhost'\n{more}");
    let settings = Settings::parse(&text).unwrap();
    let mut queue = Queue::new(&Route::all(&settings)[0], Duration::ZERO);
    queue.group_interval = settings.notify.group_interval;
    queue
}

fn push(queue: &mut Queue, subject: u64, status: Status) {
    let (id, time) = (format!("{status} {subject}"), Time(0));
    let problem = Problem {
        subject: subject.to_string(),
        problem: String::new(),
        since: time,
        severity: "critical".into(),
    };
    let (about, farm, link) = (About::Problem(problem), String::new(), String::new());
    queue.push(id.clone(), Notice { id, status, time, farm, about, latest: None, link });
}

/// Sends all that is due to a receiver that refuses some messages. Returns those that it took.
fn send(queue: &mut Queue, now: Instant, refuses: Refuses) -> Vec<Vec<String>> {
    let mut taken = Vec::new();
    while let Some((batch, _)) = queue.next(now) {
        let keys = queue.keys(&batch);
        if refuses(&keys) {
            queue.failed(&batch, &Failure { is_of_message: true, ..Failure::default() }, now);
        } else {
            queue.delivered(&batch, now);
            taken.push(keys);
        }
    }
    taken
}

#[test]
fn a_few_go_singly_and_a_burst_together() {
    for (count, more, sizes) in [
        (3, "", vec![1; 3]),
        (100, "", vec![100]),
        (450, "", vec![200, 200, 50]),
        (9, "group = false", vec![1; 9]),
    ] {
        let mut queue = queue(more);
        (0..count).for_each(|node| push(&mut queue, node, Status::Firing));
        let taken = send(&mut queue, Instant::now(), |_| false);
        assert_eq!(taken.iter().map(Vec::len).collect::<Vec<_>>(), sizes);
    }
}

#[test]
fn a_hundred_nodes_that_fall_silent_over_an_hour_take_about_a_dozen_messages() {
    let (mut queue, mut taken) = (queue(""), Vec::new());
    let start = Instant::now();
    for second in 0..=3600 + 900 {
        if second % 36 == 0 && second < 3600 {
            push(&mut queue, second, Status::Firing);
        }
        taken.extend(send(&mut queue, start + Duration::from_secs(second), |_| false));
    }
    assert_eq!(taken.concat().len(), 100);
    assert!(taken.len() <= 12, "{}", taken.len());
}

#[test]
fn an_end_does_not_pass_its_beginning_while_that_waits_for_company() {
    let mut queue = queue("");
    let start = Instant::now();
    (0..3).for_each(|node| push(&mut queue, node, Status::Firing));
    send(&mut queue, start, |_| false);
    push(&mut queue, 3, Status::Firing);
    push(&mut queue, 3, Status::Resolved);
    push(&mut queue, 0, Status::Resolved);
    assert_eq!(send(&mut queue, start, |_| false), [["resolved 0"]]);
    let later = start + Duration::from_secs(5);
    assert_eq!(send(&mut queue, later, |_| false), [["firing 3"], ["resolved 3"]]);
}

#[test]
fn a_notice_that_is_refused_holds_up_no_other_and_a_large_message_is_halved() {
    let refusals: [(Refuses, usize); 2] =
        [(|keys| keys.contains(&"firing 0".into()), 99), (|keys| keys.len() > 30, 100)];
    for (refuses, count) in refusals {
        let mut queue = queue("");
        queue.group_interval = Duration::ZERO;
        (0..100).for_each(|node| push(&mut queue, node, Status::Firing));
        let taken = send(&mut queue, Instant::now(), refuses);
        assert_eq!(taken.concat().len(), count);
        assert!(taken.len() <= 4 && queue.has_tried(), "{taken:?}");
    }
}
