//! Kills of soilflow and restarts of Mosquitto, while uplinks are on their way.
//!
//! `SOILFLOW_SOAK=1` makes the run long, and `SOILFLOW_SEED` makes it different.

use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::mosquitto::{Mosquitto, signal};
use super::{ACKNOWLEDGED, RUN, SENT, SUBSCRIBED, chirpstack, reading, things_stack};
use crate::support::{Farm, hour, wait_until};

/// More than the 20 that Mosquitto sends before it waits for acknowledgements.
const READINGS_A_ROUND: usize = 30;
const NODES: usize = 10;

fn number_in(variable: &str) -> u64 {
    std::env::var(variable).map_or(0, |text| text.parse().unwrap())
}

#[test]
#[ignore = "needs Mosquitto"]
fn no_uplink_is_lost_or_doubled() {
    let rounds = if number_in("SOILFLOW_SOAK") == 1 { 120 } else { 8 };
    let mut random = ChaCha8Rng::seed_from_u64(number_in("SOILFLOW_SEED"));
    let mut broker = Mosquitto::new();
    let farm = Farm::new(&broker.settings());
    let mut live = farm.start(&RUN);
    broker.logs(SUBSCRIBED, 1);

    let mut expected = Vec::new();
    for round in 0..rounds {
        let mut messages = Vec::new();
        for number in round * READINGS_A_ROUND..(round + 1) * READINGS_A_ROUND {
            let (node, hours) = (format!("p{}", number % NODES), (number / NODES) as i64);
            let percent = random.random_range(10..40);
            let server = if number % 2 == 0 { chirpstack } else { things_stack };
            let message = server(&node, hours, reading(percent));
            // A network server that missed an acknowledgement publishes again.
            messages.extend(vec![message; if random.random_bool(0.1) { 2 } else { 1 }]);
            expected.push(format!("{node},{},{percent}.0", hour(hours)));
        }
        let unreadable = chirpstack("air", round as i64, json!({ "lux": 5 }));
        for bad in [(unreadable.0.clone(), format!("junk {round}")), unreadable] {
            messages.insert(random.random_range(0..messages.len()), bad);
        }

        // The first round is sure to leave messages unacknowledged. The others end just after one
        // was sent, or just after one was acknowledged, when it must be stored.
        let moment = if round % 2 == 0 { SENT } else { ACKNOWLEDGED };
        let before = broker.logged(moment);
        if round == 0 {
            signal(live.id(), "STOP");
        }
        broker.publish(&messages, false);
        broker.logs(moment, before + 1);
        if moment == SENT {
            std::thread::sleep(Duration::from_millis(random.random_range(0..200)));
        }
        let (is_killed, is_restarted) = [(true, false), (true, true), (false, true)][round % 3];
        if is_killed {
            signal(live.id(), "KILL");
        }
        if is_restarted {
            broker.stop();
            broker.start();
        }
        if is_killed {
            drop(live);
            live = farm.start(&RUN);
        }
    }

    // Messages come in order, so all are in once a last one is.
    broker.publish(&[chirpstack("last", 0, reading(20))], false);
    expected.push(format!("last,{},20.0", hour(0)));
    wait_until("the last uplink is in", || farm.count("readings WHERE node_id = 'last'") == 1);
    live.stop();
    farm.run();
    let mut stored = farm.lines("SELECT node_id, time, round(100 * moisture) FROM readings");
    stored.sort();
    expected.sort();
    assert_eq!(stored, expected);
    let rejects = ["source = 'mqtt'", "source LIKE 'inbox/probes/mqtt/%'"];
    let rejects = rejects.map(|source| farm.count(&format!("rejects WHERE {source}")));
    assert_eq!(rejects, [rounds; 2], "{}", farm.rejects());
    assert!(broker.logged("(d1, q1") > 0, "nothing was delivered twice");
}
