//! Files as loggers and people leave them in the inbox.

mod losses;
mod rejects;

use std::io::Write;

use crate::support::{DRY_RULE, Farm, PROBE_HEADER, assert_has, hour, wait_until};

#[test]
fn a_file_that_a_logger_appends_to_is_read_line_by_line() {
    let farm = Farm::new(DRY_RULE);
    let live = farm.start(&["run"]);
    farm.append("inbox/probes/log.csv", PROBE_HEADER);
    farm.append("inbox/probes/log.csv", &format!("n,{},0.31\n", hour(0)));
    wait_until("the first row is in", || farm.count("readings") == 1);
    farm.append("inbox/probes/log.csv", &format!("n,{},0.32\nn,{},0.", hour(1), hour(2)));
    wait_until("the second row is in", || farm.count("readings") == 2);
    assert!(!live.stop().contains("ALERT"));

    assert_has(
        &String::from_utf8_lossy(&farm.output(&["run", "--once"]).stderr),
        "still being written",
    );
    farm.append("inbox/probes/log.csv", "33\n");
    assert_has(&farm.run(), "Records taken in: 1 probes");
    assert_eq!(farm.lines("SELECT moisture FROM readings ORDER BY time"), ["0.31", "0.32", "0.33"]);
    assert_eq!(farm.rejects(), "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_last_line_waits_while_its_writer_has_the_file_open() {
    let farm = Farm::new("");
    let mut file = std::fs::File::create(farm.root().join("inbox/probes/slow.csv")).unwrap();
    write!(file, "{PROBE_HEADER}n,{},0.31\nn,{},0.1", hour(0), hour(1)).unwrap();
    farm.run();
    assert_eq!(farm.lines("SELECT moisture FROM readings"), ["0.31"]);
}

#[test]
fn a_last_line_without_an_end_is_read_and_is_taken_back_if_it_goes_on() {
    let farm = Farm::new("");
    farm.write("inbox/probes/cut.csv", format!("moisture,time,node_id\n0.3,{},n1", hour(0)));
    farm.run();
    assert_eq!(farm.lines("SELECT node_id FROM readings"), ["n1"]);
    farm.append("inbox/probes/cut.csv", "2\n");
    farm.run();
    assert_eq!(farm.lines("SELECT node_id FROM readings"), ["n12"]);
}

#[test]
fn the_mapping_in_a_reject_makes_the_file_readable_and_changing_it_leaves_no_old_rows() {
    let farm = Farm::new("");
    farm.write("inbox/probes/creek.csv", "Stamp,Port1\n2026-05-01 06:00,0.3\n");
    farm.run();
    assert_has(&farm.rejects(), "[[mappings]]");

    let mapping = "[[mappings]]\nfiles = 'creek.csv'\nconstants = { node_id = 'creek' }\ncolumns = { time = 'Stamp', moisture = 'Port1' }\n";
    farm.write("farm.toml", mapping);
    farm.run();
    assert_eq!(farm.lines("SELECT node_id, time FROM readings"), [format!("creek,{}", hour(6))]);

    farm.write("farm.toml", format!("{mapping}time_zone = 'America/Chicago'\n"));
    farm.run();
    assert_eq!(farm.lines("SELECT node_id, time FROM readings"), [format!("creek,{}", hour(11))]);
}

#[test]
fn rows_that_later_ones_show_to_be_percent_do_not_stay_as_fractions() {
    let farm = Farm::new("");
    farm.write("inbox/probes/log.csv", format!("{PROBE_HEADER}n,{},0.5\n", hour(0)));
    farm.run();
    assert_eq!(farm.count("readings"), 1);
    farm.append("inbox/probes/log.csv", &format!("n,{},21.5\nn,{},24.0\n", hour(1), hour(2)));
    farm.run();
    assert_has(&farm.rejects(), "look like percent");
    assert_eq!(farm.count("readings"), 0);

    farm.write("farm.toml", "[[mappings]]\nfiles = 'log.csv'\nunits = { moisture = '%' }\n");
    farm.run();
    assert_eq!(
        farm.lines("SELECT moisture FROM readings ORDER BY time"),
        ["0.005", "0.215", "0.24"]
    );
    assert_eq!(farm.rejects(), "");
}

#[test]
fn files_as_people_save_them_read_alike_and_are_left_as_they_were() {
    let farm = Farm::new("");
    let files = [
        ("plain.csv", "node_id,time,moisture\nplain,2026-05-13T06:00:00Z,0.255\n"),
        (
            "german.csv",
            "\u{feff}Export vom Logger\r\n\r\nNode_ID;Time;Moisture (%)\r\ngerman;13.05.2026 06:00;25,5\r\n;;\r\n",
        ),
        ("american.txt", "NODE ID\tTimestamp\tVWC\namerican\t5/13/2026 6:00 AM\t0.255"),
        ("lines.jsonl", "{\"node_id\": \"lines\", \"time\": 1778652000, \"moisture\": 0.255}\n"),
    ];
    files.iter().for_each(|(name, content)| farm.write(&format!("inbox/probes/{name}"), content));
    farm.run();
    assert_eq!(
        farm.lines("SELECT time, moisture, count(*) FROM readings GROUP BY 1, 2"),
        ["2026-05-13T06:00:00Z,0.255,4"]
    );
    for (name, content) in files {
        assert_eq!(
            std::fs::read_to_string(farm.root().join("inbox/probes").join(name)).unwrap(),
            content
        );
    }

    std::fs::remove_dir_all(farm.root().join("inbox")).unwrap();
    farm.run();
    assert_eq!(farm.count("readings"), 4);
}
