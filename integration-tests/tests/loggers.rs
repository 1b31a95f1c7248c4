//! Files as loggers write them.

use std::path::Path;

use crate::support::{Farm, assert_has};

const DRY: &str = "[[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.18\n";

/// A farm that has run on the files of some cases.
fn farm_of(cases: &[&str], settings: &str) -> Farm {
    let farm = Farm::new(settings);
    for case in cases {
        let folder =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../integration-tests/cases/loggers");
        for entry in std::fs::read_dir(folder.join(case)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let path = if name == "nodes.csv" { name } else { format!("inbox/probes/{name}") };
            farm.write(&path, std::fs::read(entry.path()).unwrap());
        }
    }
    farm.run();
    farm
}

fn readings(farm: &Farm) -> Vec<String> {
    farm.lines(
        "SELECT node_id, depth_cm, time, round(moisture, 4), soil_temperature, trusted \
         FROM readings ORDER BY node_id, depth_cm, time",
    )
}

fn mapping(file: &str, lines: &str) -> String {
    format!("[[mappings]]\nfiles = '{file}'\nkind = 'probes'\n{lines}\n")
}

#[test]
fn vendors_files_read_the_same_with_no_mapping_as_with_one() {
    let cases = [
        "toa5-temperature-per-depth",
        "zentra-temperature-dropped",
        "hobo-depth-labels",
        "scan-daily-blank-time",
        "headerless-logger",
    ];
    let expected = [
        "9001,5.08,2026-05-01T00:00:00Z,0.245,,true",
        "9001,5.08,2026-05-02T00:00:00Z,0.239,,true",
        "9001,20.32,2026-05-01T00:00:00Z,0.312,,true",
        "9001,20.32,2026-05-02T00:00:00Z,0.31,,true",
        "Hilltop,5.0,2026-05-01T01:00:00Z,0.231,,true",
        "Hilltop,5.0,2026-05-01T02:00:00Z,0.23,,true",
        "plot7,5.0,2026-01-10T06:00:00Z,0.281,1.5,true",
        "plot7,5.0,2026-01-11T06:00:00Z,0.072,-3.2,false",
        "plot7,20.0,2026-01-10T06:00:00Z,0.302,3.1,true",
        "plot7,20.0,2026-01-11T06:00:00Z,0.299,2.4,true",
        "west,10.0,2026-05-15T01:00:01Z,0.221,,true",
        "west,10.0,2026-05-15T01:30:01Z,0.2195,,true",
        "west,30.0,2026-05-15T01:00:01Z,0.312,,true",
        "west,30.0,2026-05-15T01:30:01Z,0.3118,,true",
        "z6-00002,,2026-01-14T06:00:00Z,0.231,1.2,true",
        "z6-00002,,2026-01-15T06:00:00Z,0.071,-2.6,false",
    ];
    let mappings = [
        mapping("profile.dat", "constants = { node_id = 'plot7' }"),
        mapping(
            "z6-00002.csv",
            "constants = { node_id = 'z6one' }\ncolumns = { moisture = 'm³/m³ Water Content' }",
        ),
        mapping(
            "hobo.csv",
            "constants = { node_id = 'west' }\ncolumns = { moisture = 'Water Content, m³/m³ (LGR S/N: 1001, SEN S/N: 2001, LBL: 30 cm)' }",
        ),
        mapping(
            "scan.csv",
            "units = { moisture = '%' }\ndepths = [{ depth_cm = 5, moisture = 'SMS.I-1:-2 (pct)  (silt)' }, { depth_cm = 20, moisture = 'SMS.I-1:-8 (pct)  (silt)' }]",
        ),
    ];
    let mapped = expected.map(|line| {
        line.replace("z6-00002", "z6one").replace("5.08", "5.0").replace("20.32", "20.0")
    });
    for (mappings, expected) in
        [(String::new(), expected.map(String::from)), (mappings.concat(), mapped)]
    {
        let farm = farm_of(&cases, &format!("{DRY}{mappings}"));
        assert_eq!((readings(&farm), farm.rejects()), (expected.to_vec(), String::new()));
        assert_eq!(
            (farm.count("readings WHERE flags LIKE '%frozen%'"), farm.count("alerts")),
            (2, 0)
        );
    }
}

#[test]
fn repeated_headers_are_named_by_their_ports() {
    let start = mapping(
        "z6-00001.csv",
        "constants = { node_id = 'z6' }\ncolumns = { moisture = 'm³/m³ Water Content' }",
    );
    let farm = farm_of(&["zentra-repeated-headers"], &start);
    assert_eq!(farm.count("readings"), 0);
    let rejects = farm.rejects();
    let asked = rejects.lines().find_map(|line| line.strip_prefix("# depths")).unwrap();
    let answered = asked.replacen('?', "10", 1).replacen('?', "30", 1);
    farm.write("farm.toml", format!("{start}depths{answered}\n"));
    farm.run();
    assert_eq!(
        readings(&farm),
        [
            "z6,10.0,2026-05-14T06:00:00Z,0.231,14.2,true",
            "z6,10.0,2026-05-14T07:00:00Z,0.229,14.6,true",
            "z6,30.0,2026-05-14T06:00:00Z,0.305,12.8,true",
            "z6,30.0,2026-05-14T07:00:00Z,0.304,12.8,true",
        ]
    );
}

#[test]
fn a_tension_or_an_impossible_temperature_fires_no_alert() {
    let farm = farm_of(&["tension-hint", "wrapped-negative-temperature"], DRY);
    assert_eq!(farm.rejects(), "");
    let tensions = farm.lines("SELECT tension FROM readings WHERE node_id = 'wm' ORDER BY time");
    assert_eq!(tensions, ["34.0", "36.0"]);
    assert_eq!(
        readings(&farm)[2..],
        ["wrap,,2026-01-14T06:00:00Z,0.28,0.4,true", "wrap,,2026-01-14T09:00:00Z,0.07,,false"]
    );
    assert_eq!(
        (farm.count("readings WHERE flags LIKE '%bad_temperature%'"), farm.count("alerts")),
        (1, 0)
    );
}

#[test]
fn a_probes_moisture_takes_its_offset() {
    assert_eq!(
        readings(&farm_of(&["probe-moisture-offset"], "")),
        ["off,,2026-05-14T06:00:00Z,0.23,,true"]
    );
}

#[test]
fn a_no_break_space_makes_no_second_node() {
    let farm = farm_of(&["nbsp-node-id"], "");
    assert_eq!(
        farm.lines("SELECT node_id, count(*) FROM readings GROUP BY node_id"),
        ["Top gate,2"]
    );
}

#[test]
fn a_failing_probe_and_a_typo_take_no_rows_or_alerts_away() {
    let rows = |hours: std::ops::Range<u32>, moisture| -> String {
        hours.map(|hour| format!("n,2026-05-14 {hour:02}:00,{moisture}\n")).collect()
    };
    let settings = format!("time_zone = 'America/Chicago'\n{DRY}");
    let (start, end) = (
        format!("node,time,moisture\n{}", rows(0..6, 0.12)),
        rows(6..10, 35.0) + "n,2026-05-14 1O:00,0.12\n",
    );
    let (grown, whole) = (Farm::new(&settings), Farm::new(&settings));
    grown.write("inbox/probes/log.csv", &start);
    grown.run();
    grown.append("inbox/probes/log.csv", &end);
    whole.write("inbox/probes/log.csv", start + &end);
    for farm in [grown, whole] {
        farm.run();
        assert_eq!(
            farm.lines("SELECT count(*), min(time) FROM readings"),
            ["6,2026-05-14T05:00:00Z"]
        );
        assert_eq!((farm.count("rejects"), farm.count("alerts")), (5, 1));
        assert_has(&farm.rejects(), "mend this line");
    }
}

#[test]
fn frost_that_ismn_flags_fires_no_alert() {
    let farm = Farm::new(DRY);
    let file = "NET NET Hill 45.1 3.2 210.0 0.05 0.05 X\n2026/01/10 01:00 0.28 G M\n\
                2026/01/10 02:00 0.07 C03,D01 M\n";
    farm.write("inbox/probes/hill.stm", file);
    farm.run();
    let found = farm.lines("SELECT moisture, trusted FROM readings ORDER BY time");
    assert_eq!(found, ["0.28,true", "0.07,false"]);
    assert_eq!((farm.count("readings WHERE flags LIKE '%frozen%'"), farm.count("alerts")), (1, 0));
}
