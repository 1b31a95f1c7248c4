//! What readings, flags and alerts come of what nodes send.

use std::fs;

use serde_json::Value;

use crate::support::{
    DRY_RULE, Farm, PROBE_HEADER, VNIR_HEADER, VOLTS, assert_has, hour, land, number, read_csv,
};

/// Simulates one node's hourly readings up to a time, and returns the folder that has them.
fn simulate(farm: &Farm, span: &str, end: &str) -> std::path::PathBuf {
    let folder = farm.outside("simulated");
    farm.ok(&["simulate", "--nodes", "1", "--span", span, "--end", end, "--out", &folder]);
    folder.into()
}

#[test]
fn chirps_alone_give_phases_and_their_vnir_rows_then_revise_them_into_readings() {
    let farm = Farm::new("");
    let simulated = simulate(&farm, "4days", &hour(96));
    farm.copy(&simulated.join("chirps"), "inbox/chirps");
    farm.run();
    assert_eq!(
        (farm.count("phases"), farm.count("readings"), farm.count("node_estimates")),
        (96, 96, 0)
    );

    farm.copy(&simulated.join("vnir"), "inbox/vnir");
    farm.run();
    let readings = farm.sql("SELECT permittivity FROM readings ORDER BY time");
    assert_eq!((readings.len(), farm.count("node_estimates")), (96, 96 * 6));
    for (found, truth) in readings.iter().zip(read_csv(&simulated.join("truth.csv"))) {
        let error =
            number(&found["permittivity"]) / truth["permittivity"].parse::<f64>().unwrap() - 1.0;
        assert!(error.abs() < 0.03, "{found} at {}", truth["time"]);
    }
}

#[test]
fn until_a_node_is_settled_its_moisture_comes_from_vnir_with_a_wider_interval() {
    let farm = Farm::new("");
    let first = "SELECT permittivity, flags, method, moisture_high - moisture_low AS width FROM readings ORDER BY time LIMIT 1";
    farm.ok(&["simulate", "--nodes", "1", "--span", "1h", "--end", &hour(1)]);
    farm.run();
    let before = farm.sql(first).remove(0);
    assert_eq!(
        (&before["permittivity"], &before["flags"], &before["method"]),
        (&Value::Null, &"unsettled".into(), &"vnir".into())
    );

    farm.ok(&["simulate", "--nodes", "1", "--span", "3days", "--end", &hour(120)]);
    farm.run();
    let after = farm.sql(first).remove(0);
    assert_eq!((&after["flags"], &after["method"]), (&"".into(), &"lab".into()));
    assert!(number(&after["width"]) < number(&before["width"]));
}

#[test]
fn a_chirp_pairs_with_a_vnir_row_across_midnight_but_not_with_a_distant_one() {
    let farm = Farm::new("");
    let simulated = simulate(&farm, "2h", "2026-05-02T00:59:59Z");
    farm.copy(&simulated.join("chirps"), "inbox/chirps");
    farm.run();
    let rows = ["2026-05-01T23:10:00Z", "2026-05-02T00:00:01Z"]
        .map(|time| format!("sim-000,{time},{VOLTS}\n"));
    farm.write("inbox/vnir/rows.csv", format!("{VNIR_HEADER}\n{}", rows.concat()));
    farm.run();
    let expected =
        ["2026-05-01T22:59:59Z,false", "2026-05-01T23:10:00Z,true", "2026-05-01T23:59:59Z,true"];
    assert_eq!(
        farm.lines("SELECT time, moisture IS NOT NULL FROM readings ORDER BY time"),
        expected
    );

    farm.ok(&["retract", "reading", "sim-000", "2026-05-01T23:59:59Z"]);
    assert_eq!(
        farm.lines("SELECT time, moisture IS NOT NULL FROM readings ORDER BY time"),
        expected[..2]
    );
}

#[test]
fn the_users_curve_and_offset_are_used_and_recorded() {
    let farm = Farm::new("[nodes]\ncurve = 'topp'\n");
    farm.write("nodes.csv", "node_id,lon,lat,curve,moisture_offset\nb,15,52,soilx,0.01\n");
    farm.write(
        "inbox/vnir/rows.csv",
        format!("node_id,time,permittivity\na,{0},16\nb,{0},16\n", hour(0)),
    );
    farm.run();
    // Topp: −0.053 + 0.4672 − 0.1408 + 0.0176. SoilX: 0.1138 × 4 − 0.1758, and the offset.
    assert_eq!(
        farm.lines("SELECT method, round(moisture, 4) FROM readings ORDER BY node_id"),
        ["topp,0.291", "soilx,0.2894"]
    );
}

#[test]
fn frost_is_flagged_and_raises_no_dry_alert() {
    let farm = Farm::new(DRY_RULE);
    let rows = format!("n,{},{VOLTS},20,3\nn,{},{VOLTS},4,-2\n", hour(0), hour(1));
    farm.write(
        "inbox/vnir/rows.csv",
        format!("{VNIR_HEADER},permittivity,soil_temperature\n{rows}"),
    );
    farm.run();
    assert_eq!(
        farm.lines("SELECT flags, trusted FROM readings ORDER BY time"),
        [",true", "frozen,false"]
    );
    assert_eq!(
        farm.lines("SELECT property, time FROM latest ORDER BY 1"),
        [format!("moisture,{}", hour(0)), format!("soil_temperature,{}", hour(1))]
    );
    assert_eq!(
        farm.count("alerts")
            + farm.count(&format!("node_estimates WHERE validated AND time = '{}'", hour(1))),
        0
    );
}

#[test]
fn a_value_that_hovers_makes_one_episode_and_it_is_printed() {
    let farm = Farm::new(DRY_RULE);
    let rows: String = (22..)
        .zip([0.19, 0.21, 0.19, 0.21])
        .map(|(at, value)| format!("n,{},{value}\n", hour(at)))
        .collect();
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}{rows}"));
    assert_has(&farm.run(), "ALERT  dry: n: moisture 0.190 m3/m3 (measured), below 0.2");
    assert!(!farm.run().contains("ALERT"));

    farm.write("inbox/probes/b.csv", format!("{PROBE_HEADER}n,{},0.24\n", hour(26)));
    assert_has(&farm.run(), "over   dry: n");
    assert_eq!(
        farm.lines("SELECT rule, subject, started_at, resolved_at FROM alerts"),
        [format!("dry,n,{},{}", hour(22), hour(26))]
    );
}

#[test]
fn a_late_dry_reading_is_stored_and_nobody_is_told_that_it_is_dry_now() {
    let farm = Farm::new(DRY_RULE);
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}n,{},0.30\n", hour(10)));
    farm.run();
    farm.write("inbox/probes/b.csv", format!("{PROBE_HEADER}n,{},0.10\n", hour(9)));
    assert!(!farm.run().contains("ALERT"));
    assert_eq!(farm.lines("SELECT moisture FROM readings ORDER BY time"), ["0.1", "0.3"]);
    assert_eq!(farm.lines("SELECT value, basis FROM latest"), ["0.3,measured"]);
    assert_eq!(farm.count("alerts WHERE resolved_at IS NULL"), 0);
}

#[test]
fn a_fields_moisture_is_the_mean_of_its_nodes_that_still_report() {
    let farm = Farm::new("");
    let (lon, lat) = land::centre(0);
    farm.write("fields.geojson", land::fields(1));
    farm.write(
        "nodes.csv",
        format!("node_id,lon,lat\na,{lon},{lat}\nb,{lon},{lat}\nsilent,{lon},{lat}\n"),
    );
    let rows =
        format!("a,{0},0.25\nb,{0},0.35\nsilent,{1},0.05\nunlisted,{0},0.5\n", hour(100), hour(0));
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}{rows}"));
    farm.run();
    assert_eq!(
        farm.lines("SELECT field_id, value, basis FROM latest WHERE node_id IS NULL"),
        ["f00,0.3,measured"]
    );
    assert_eq!(farm.lines("SELECT node_id FROM readings WHERE field_id IS NULL"), ["unlisted"]);
}

#[test]
fn bad_input_of_every_sort_is_rejected_with_its_cause_and_the_rest_goes_on() {
    let farm = Farm::new("");
    let simulated = simulate(&farm, "1h", &hour(1));
    let good = simulated.join("chirps/sim-000-20260501T000000");
    let meta = fs::read_to_string(good.with_extension("sigmf-meta")).unwrap();
    let iq = fs::read(good.with_extension("sigmf-data")).unwrap();
    let noise: Vec<u8> =
        rand::Rng::random_iter(<rand_chacha::ChaCha8Rng as rand::SeedableRng>::seed_from_u64(1))
            .take(iq.len())
            .collect();
    for (name, meta, iq) in [
        ("good", meta.clone(), &iq[..]),
        ("odd", meta.clone(), &iq[..iq.len() - 1]),
        ("short", meta.clone(), &iq[..iq.len() / 3 / 4 * 4]),
        ("noise", meta.clone(), &noise),
        ("type", meta.replace("ci16_le", "ri16_le"), &iq),
        ("cut", meta[..40].to_string(), &iq),
    ] {
        farm.write(&format!("inbox/chirps/{name}.sigmf-meta"), meta);
        farm.write(&format!("inbox/chirps/{name}.sigmf-data"), iq);
    }
    farm.write("inbox/chirps/half.sigmf-data", &iq);
    farm.write("inbox/chirps/notes.txt", "buried on Monday\n");
    farm.write("inbox/probes/broken.json", "{\"node_id\": \"n\", \"time\": \n");
    farm.write("inbox/probes/prose.txt", "the probes were moved on Monday\n");
    farm.write(
        "inbox/probes/unit.csv",
        format!("node_id,time,moisture (furlongs)\nn,{},0.2\n", hour(0)),
    );
    let times =
        format!("n,1980-01-01T00:00:00Z,0.1\nn,2099-01-01T00:00:00Z,0.1\nn,{},0.3\n", hour(0));
    farm.write("inbox/probes/times.csv", format!("{PROBE_HEADER}{times}"));
    farm.run();

    let rejects = farm.rejects();
    for (place, cause) in [
        ("odd.sigmf-meta", "truncated"),
        ("short.sigmf-meta", "truncated"),
        ("noise.sigmf-meta", "preamble"),
        ("type.sigmf-meta", "ri16_le"),
        ("cut.sigmf-meta", "JSON"),
        ("half.sigmf-meta", "cannot read half.sigmf-meta"),
        ("notes.txt", "not a SigMF recording"),
        ("broken.json", "JSON"),
        ("prose.txt", "column"),
        ("unit.csv", "furlongs"),
        ("times.csv, line 2", "1980"),
        ("times.csv, line 3", "2099"),
    ] {
        assert!(
            rejects.lines().any(|line| line.contains(place) && line.contains(cause)),
            "{place}, {cause}:\n{rejects}"
        );
    }
    assert_eq!((farm.count("rejects"), farm.count("phases")), (12, 1));
    assert_eq!(
        farm.lines("SELECT time, value FROM latest WHERE node_id = 'n'"),
        [format!("{},0.3", hour(0))]
    );
    farm.run();
    assert_eq!(farm.count("rejects"), 12);
}

#[test]
fn samples_beside_nodes_let_a_nutrient_earn_validated() {
    let farm = Farm::new("");
    let places = (0..30).map(land::centre).enumerate();
    let nodes: String =
        places.clone().map(|(node, (lon, lat))| format!("n{node},{lon},{lat}\n")).collect();
    farm.write("nodes.csv", format!("node_id,lon,lat\n{nodes}"));
    let row = |node: usize| {
        let blue = 0.6 + 0.04 * node as f64;
        format!("n{node},2026-03-11T06:00:00Z,{blue},1.7,0.2,0.9,0.1,0.6,0.1,16\n")
    };
    farm.write(
        "inbox/vnir/rows.csv",
        format!("{VNIR_HEADER},permittivity\n{}", (0..30).map(row).collect::<String>()),
    );
    farm.run();
    let raw = farm.sql("SELECT value FROM node_estimates WHERE property = 'k' ORDER BY cast(substr(node_id, 2) AS int)");
    let lab = |node: usize| 150.0 + 0.02 * number(&raw[node]["value"]) + (node % 3) as f64;
    let validated = || farm.count("node_estimates WHERE property = 'k' AND validated");

    farm.write("inbox/samples/lab.csv", land::sheet(5, lab));
    farm.run();
    assert_eq!(
        farm.lines("SELECT note FROM models WHERE input = 'samples beside nodes'"),
        ["7 more samples beside nodes"]
    );
    assert_eq!(validated(), 0);

    farm.write("inbox/samples/lab.csv", land::sheet(30, lab));
    farm.run();
    assert_eq!(
        (validated(), farm.count("latest WHERE property = 'k' AND node_id IS NOT NULL")),
        (30, 30)
    );
    let error = number(
        &farm.sql("SELECT value FROM latest WHERE node_id = 'n4' AND property = 'k'")[0]["value"],
    ) - lab(4);
    assert!(error.abs() < 2.0, "{error}");

    farm.write("inbox/samples/lab.csv", land::sheet(30, |node| lab(node * 13 % 30)));
    farm.run();
    assert_eq!(validated(), 0);
}
