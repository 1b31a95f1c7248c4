//! `kill -9` at random moments, while input of every kind flows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::rig::nisshi::Nisshi;
use crate::rig::season::{self, CLEAN_WITH_BROKER, PIECES};
use crate::rig::{self, LIVE, Process, Tables, soilflow};
use crate::support::{Farm, Receiver, assert_has};

#[derive(Debug, Default)]
struct Kills {
    /// The journal lacked input that had been delivered.
    with_input_unread: usize,
    /// All input was in, but the next run had more to commit.
    with_work_left: usize,
    idle: usize,
    notices: usize,
}

#[test]
#[ignore = "needs SOILFLOW_TEST_NISSHI"]
fn leave_the_tables_of_a_clean_run_and_lose_no_notice() {
    let wanted = rig::number_in("SOILFLOW_KILLS").unwrap_or(if rig::is_soak() { 200 } else { 1 });
    let (mut random, mut kills) = (rig::random(), Kills::default());
    while kills.with_input_unread + kills.with_work_left < wanted {
        season_of_kills(&mut random, &mut kills);
        println!("{kills:?}");
    }
}

/// A short run gets through the season in fewer lives.
fn pace() -> usize {
    if rig::is_soak() { 1 } else { 3 }
}

fn season_of_kills(random: &mut impl Rng, kills: &mut Kills) {
    let (broker, receiver) = (Nisshi::with_every_topic("127.0.0.1"), Receiver::new());
    let farm = season::farm(&(broker.settings() + &receiver.settings("webhook")));
    let mut pieces: Vec<_> = PIECES.iter().collect();
    pieces.shuffle(random);
    let (mut portions, mut delivered, mut is_unread) = (pieces.chunks(3 * pace()), 0, true);
    let mut is_undecided = false;
    loop {
        let portion = portions.next().unwrap_or_default();
        portion.iter().for_each(|piece| piece.deliver(&farm, Some(&broker)));
        delivered += portion.iter().map(|piece| piece.records).sum::<usize>();
        let is_live = is_unread || !portion.is_empty();
        receiver.set_down(is_live && random.random_bool(0.3));

        let before = commits(&farm);
        let was_killed = live_and_die(&farm, is_live, random);
        if std::mem::take(&mut is_undecided) {
            *if commits(&farm) > before { &mut kills.with_work_left } else { &mut kills.idle } += 1;
        }
        if !was_killed {
            break;
        }
        is_unread = Tables::taken_in(&farm) < delivered;
        match (is_unread, portions.len()) {
            (true, _) => kills.with_input_unread += 1,
            (false, 0) => is_undecided = true,
            (false, _) => kills.idle += 1,
        }
    }
    Tables::of(&farm).assert_are(&CLEAN_WITH_BROKER, &format!("after {kills:?}"));
    kills.notices += check_notices(&farm, &receiver);
}

/// Of the journal.
fn commits(farm: &Farm) -> usize {
    let log = rig::walk(&farm.root().join("data/tables/observations/_delta_log"));
    let version =
        |path: &std::path::PathBuf| path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok();
    log.iter().filter_map(version).max().unwrap_or(0)
}

/// Kills a run at some moment after it has begun to write. False if it was done before that.
fn live_and_die(farm: &Farm, is_live: bool, random: &mut impl Rng) -> bool {
    let mode = if is_live { &LIVE[..3] } else { &["run", "--once"] };
    let workers = *["1", "1", "2", "3"].choose(random).unwrap();
    let epoch_records = (random.random_range(2..8) * pace()).to_string();
    let mut command = soilflow(farm, mode);
    command.args(["--workers", workers, "--epoch-records", &epoch_records]);
    let journal = farm.root().join("data/tables/observations");
    let files = || std::fs::read_dir(&journal).map_or(0, Iterator::count);
    let (files_before, commits_before) = (files(), commits(farm));

    let mut process = Process::start(command);
    process.watch(|| files() > files_before.max(1));
    let (more, began) = (random.random_range(0..3), Instant::now());
    process.watch(|| commits(farm) >= commits_before + more || began.elapsed().as_secs() >= 3);
    let within_ms = *[1, 10, 100, 500].choose(random).unwrap();
    std::thread::sleep(Duration::from_millis(random.random_range(0..within_ms)));
    let status = process.watch(|| true);
    assert!(status.is_none_or(|status| status.success() && !is_live), "{}", process.printed());
    status.is_none()
}

/// Returns how many different notices the receiver has had.
fn check_notices(farm: &Farm, receiver: &Receiver) -> usize {
    let (mut ids, mut firing) = (BTreeSet::new(), BTreeMap::new());
    for body in receiver.alerts() {
        let id = body["annotations"]["notice_id"].as_str().unwrap().to_string();
        let label = |name: &str| body["labels"][name].as_str().unwrap();
        let (watched, is_firing) =
            (format!("{},{}", label("alertname"), label("subject")), body["status"] == "firing");
        if ids.insert(id) {
            let was_firing = firing.insert(watched, is_firing).unwrap_or(false);
            assert_ne!(was_firing, is_firing, "one event has a second id: {:#?}", receiver.heard());
        }
    }
    firing.retain(|_, is_firing| *is_firing);
    let open = Tables::rows(farm, "rule, subject FROM alerts WHERE resolved_at IS NULL");
    assert!(open.len() >= 2);
    assert_eq!(Vec::from_iter(firing.into_keys()), open);
    for event in ["queued", "delivered"] {
        let query = format!(
            "notice_id FROM notifications WHERE destination = 'webhook' AND event = '{event}'"
        );
        assert_eq!(Tables::rows(farm, &query), Vec::from_iter(ids.iter().cloned()), "{event}");
    }
    ids.len()
}

#[test]
fn a_second_run_is_refused_until_the_first_is_killed() {
    let farm = season::farm("");
    let mut first = Process::start(soilflow(&farm, &LIVE));
    first.runs_until(|| commits(&farm) > 0);
    for second in [&rig::ONCE[..], &LIVE, &["rebuild"]] {
        assert_has(&Process::start(soilflow(&farm, second)).fails(), "already running");
    }
    drop(first);
    rig::run(&farm);
}
