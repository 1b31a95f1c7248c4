//! `soilflow backup`, and restoring what it wrote.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use super::{LOGGER, healthy_farm, open_alerts};
use crate::support::{Farm, assert_has, hour, wait_until};

const PAUSE: Duration = Duration::from_millis(200);

#[test]
fn a_backup_of_a_busy_farm_restores_to_the_same_tables() {
    let farm = healthy_farm();
    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    wait_until("the alerts open", || open_alerts(&farm).len() == 2);
    let copies = [(); 2].map(|()| Farm::unmade());
    std::thread::scope(|scope| {
        // The logger writes until this end of the channel is dropped.
        let (_busy, is_over) = channel::<()>();
        let farm = &farm;
        scope.spawn(move || {
            let goes_on = |_: &i64| is_over.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout);
            for at in (1..).take_while(goes_on) {
                farm.append(LOGGER, &format!("p2,{},0.3{}\n", hour(5 + at), at % 10));
            }
        });
        for copy in &copies {
            let stored = farm.count("readings");
            wait_until("more is committed", || farm.count("readings") > stored);
            farm.ok(&["backup", copy.root().to_str().unwrap()]);
            // Without its inbox, the copy can have only what was committed.
            std::fs::remove_dir_all(copy.root().join("inbox/probes")).unwrap();
            copy.run();
            assert!(copy.count("readings") > stored);
            assert_eq!(open_alerts(copy), ["dry", "lead"]);
        }
    });
    live.stop();
    farm.run();
    let tables = farm.tables();
    for copy in &copies {
        copy.copy(&farm.root().join(LOGGER), "inbox/probes");
        copy.run();
        copy.assert_tables_are(&tables, "restored");
        assert_eq!(copy.problems() + &copy.rejects(), "");
    }
}

#[test]
fn a_backup_has_the_unread_input_and_overwrites_nothing() {
    let (farm, copy) = (healthy_farm(), Farm::unmade());
    std::os::unix::fs::symlink("..", farm.root().join("inbox/probes/loop")).unwrap();
    let inside = farm.root().join("copies/monday");
    assert_has(&farm.fails(&["backup", inside.to_str().unwrap()]), "is inside the farm");
    farm.ok(&["backup", copy.root().to_str().unwrap()]);
    assert_has(&farm.fails(&["backup", copy.root().to_str().unwrap()]), "exists already");
    copy.run();
    assert_eq!(copy.count("readings"), 12);
}
