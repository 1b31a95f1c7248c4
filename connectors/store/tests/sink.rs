//! The sink against a plain set of rows, and the upkeep of a table over many commits.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use arrow::array::AsArray;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};
use soilflow_records::{Day, NodeId, Time};
use soilflow_store::{Blobs, DeltaLog, Journal, Outdated, Sink, Storage};
use soilflow_tables::{Layout, Observation, Table};

/// A row that its `body` tells from all others. Without a day, it is resident.
fn row(number: usize, node: &str, time: Option<Time>) -> Observation {
    let (section, node_id, body) = ("rows".into(), Some(node.into()), number.to_string());
    Observation { sequence: 0, epoch: 0, section, key: None, node_id, time, source: None, body }
}

fn commit(
    sink: &mut Sink,
    removed: &[Observation],
    added: &[Observation],
    replaced: &BTreeMap<(NodeId, Day), Time>,
) {
    let batch = |rows: &[Observation]| Observation::batch(&rows.iter().collect::<Vec<_>>());
    let outdated = Outdated { rows: batch(removed), spans: replaced, resident: false };
    let staged = sink.stage(&outdated, added.chunks(150).map(batch)).unwrap();
    sink.commit(staged, 0).unwrap();
}

fn live_files(storage: &Storage) -> Vec<PathBuf> {
    let log = storage.block_on(DeltaLog::read(storage, &Observation::layout())).unwrap().unwrap();
    log.files().iter().map(|file| Path::new("/").join(file.location.as_ref())).collect()
}

fn stored(storage: &Storage) -> Vec<String> {
    let mut bodies = Vec::new();
    for path in live_files(storage) {
        for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap())
            .unwrap()
            .build()
            .unwrap()
        {
            bodies.extend(
                batch.unwrap()["body"].as_string::<i32>().iter().flatten().map(String::from),
            );
        }
    }
    bodies.sort();
    bodies
}

#[test]
fn any_changes_leave_the_rows_that_a_set_would_have() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Storage::local(folder.path()).unwrap();
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let mut sink = Sink::open(&storage, &Observation::layout()).unwrap();
    let mut expected: BTreeSet<Observation> = BTreeSet::new();
    let mut numbers = 0..;
    for step in 0..60 {
        // Times at the very ends of days, on either side of a 32-day period's end.
        let new_row = |number| {
            let time =
                Time(Day(random.random_range(30..35)).start().0 + random.random_range(-1..=1));
            row(number, ["a", "b"][number % 2], random.random_bool(0.8).then_some(time))
        };
        let mut added: Vec<_> =
            numbers.by_ref().take(if step == 0 { 4000 } else { 20 }).map(new_row).collect();
        let spans: BTreeMap<_, _> = expected
            .iter()
            .filter_map(|row| row.node_day().zip(row.time))
            .choose_multiple(&mut random, step % 2)
            .into_iter()
            .collect();
        let is_replaced = |row: &Observation| {
            row.node_day()
                .and_then(|day| spans.get(&day))
                .is_some_and(|from| Some(*from) <= row.time)
        };
        let (mut replaced, others): (Vec<_>, Vec<_>) =
            expected.iter().cloned().partition(is_replaced);
        let removed = others.into_iter().choose_multiple(&mut random, step % 4);
        expected.retain(|row| !removed.contains(row) && replaced.binary_search(row).is_err());
        replaced.retain(|_| random.random_bool(0.99));
        added.extend(replaced);
        expected.extend(added.iter().cloned());

        commit(&mut sink, &removed, &added, &spans);
        if step % 10 == 9 {
            sink = Sink::open(&storage, &Observation::layout()).unwrap();
            let bodies: BTreeSet<_> = expected.iter().map(|row| row.body.clone()).collect();
            assert_eq!(stored(&storage), Vec::from_iter(bodies), "step {step}");
        }
    }
}

#[test]
fn vacuum_takes_old_orphans_and_leaves_live_files_and_those_that_a_query_may_be_reading() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Storage::local(folder.path()).unwrap();
    let mut sink = Sink::open(&storage, &Observation::layout()).unwrap();
    let (kept, replaced) = (row(0, "a", Some(Day(0).start())), row(1, "a", Some(Day(100).start())));
    commit(&mut sink, &[], &[kept, replaced.clone()], &BTreeMap::new());
    let old_files = live_files(&storage);
    let orphan = old_files[0].with_file_name("part-left-by-a-crash.parquet");
    std::fs::copy(&old_files[0], &orphan).unwrap();
    for path in old_files.iter().chain([&orphan]) {
        File::open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(86_400))
            .unwrap();
    }

    commit(&mut sink, &[replaced], &[], &BTreeMap::new());
    (2..400).for_each(|number| commit(&mut sink, &[], &[row(number, "a", None)], &BTreeMap::new()));
    assert!(!orphan.exists() && old_files.iter().all(|path| path.exists()));
    assert_eq!(stored(&storage).len(), 399);
    assert!(live_files(&storage).len() < 10);
}

#[test]
fn of_two_writers_the_second_cannot_commit() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Storage::local(folder.path()).unwrap();
    let [mut first, mut second] =
        [(); 2].map(|()| Sink::open(&storage, &Observation::layout()).unwrap());
    commit(&mut first, &[], &[row(0, "a", None)], &BTreeMap::new());
    let added = Observation::batch(&[&row(1, "a", None)]);
    let outdated = Outdated { rows: added.slice(0, 0), spans: &BTreeMap::new(), resident: false };
    assert!(second.commit(second.stage(&outdated, [added]).unwrap(), 0).is_err());
    assert_eq!(stored(&storage), ["0"]);
}

#[test]
fn a_long_log_is_read_under_a_writer() {
    let folder = tempfile::tempdir().unwrap();
    let (storage, layout) = (Storage::local(folder.path()).unwrap(), Observation::layout());
    let mut sink = Sink::open(&storage, &layout).unwrap();
    // The system lists so many names in several parts, as it does a busy farm's log.
    let log = folder.path().join("tables").join(layout.name).join("_delta_log");
    for number in 0..2000 {
        File::create(log.join(format!(".{number:024}"))).unwrap();
    }
    let write = |number: usize| commit(&mut sink, &[], &[row(number, "a", None)], &BTreeMap::new());
    let is_over = AtomicBool::new(false);
    let reads = std::thread::scope(|scope| {
        scope.spawn(|| (0..).take_while(|_| !is_over.load(Ordering::Relaxed)).for_each(write));
        let reads = [(); 6].map(|()| storage.block_on(DeltaLog::read(&storage, &layout)));
        is_over.store(true, Ordering::Relaxed);
        reads
    });
    let rows =
        reads.map(|log| log.unwrap().unwrap().files().iter().map(|file| file.rows).sum::<usize>());
    assert!(rows.is_sorted(), "{rows:?}");
}

#[test]
fn a_copy_made_under_a_writer_is_of_one_commit() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Storage::local(&folder.path().join("live")).unwrap();
    assert_eq!(storage.copy_snapshot(&folder.path().join("early")).unwrap(), None);
    let layout = Layout { name: "derived", ..Observation::layout() };
    let (mut journal, mut sink) =
        (Journal::open(&storage).unwrap(), Sink::open(&storage, &layout).unwrap());
    // Each epoch's entry names a blob.
    let mut write = |epoch: i64| {
        let body =
            serde_json::to_string(&Blobs::new(&storage).put(epoch.to_string().into()).unwrap());
        let entry = Observation {
            sequence: epoch,
            body: body.unwrap(),
            ..row(0, "a", Some(Day(0).start()))
        };
        let added = Observation::batch(&[&entry]);
        journal.append(epoch, journal.stage([Ok(added.clone())]).unwrap()).unwrap();
        let (rows, spans) = (added.slice(0, 0), &BTreeMap::new());
        let staged = sink.stage(&Outdated { rows, spans, resident: false }, [added]);
        sink.commit(staged.unwrap(), epoch).unwrap();
        journal.compact().unwrap();
    };
    (0..45).for_each(&mut write);
    let is_over = AtomicBool::new(false);
    let copies = std::thread::scope(|scope| {
        scope.spawn(|| (45..).take_while(|_| !is_over.load(Ordering::Relaxed)).for_each(write));
        let copies =
            ["a", "b", "c"].map(|name| (name, storage.copy_snapshot(&folder.path().join(name))));
        is_over.store(true, Ordering::Relaxed);
        copies
    });
    for (name, epoch) in copies {
        let (epoch, copy) =
            (epoch.unwrap().unwrap(), Storage::local(&folder.path().join(name)).unwrap());
        // This goes by the files' bounds, which must have come along.
        let day = [(NodeId::from("a"), Day(0).start()..Day(1).start())];
        let entries = Journal::open(&copy).unwrap().during("rows", day).unwrap();
        assert_eq!(entries.len() as i64, epoch + 1);
        for entry in entries {
            assert_eq!(
                Blobs::new(&copy).get(entry.parse().unwrap()).unwrap(),
                entry.sequence.to_string()
            );
        }
        let derived = copy.block_on(DeltaLog::read(&copy, &layout)).unwrap().unwrap();
        let rows: usize = derived.files().iter().map(|file| file.rows).sum();
        assert_eq!(Sink::open(&copy, &layout).unwrap().epoch(), Some(rows as i64 - 1));
        assert!((epoch..=epoch + 1).contains(&(rows as i64)), "{rows} rows at epoch {epoch}");
        assert!(
            derived.files().iter().all(|file| Path::new("/").join(file.location.as_ref()).exists())
        );
    }
}
