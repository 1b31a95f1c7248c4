use crate::{assert_says, probes};

/// Each row's time, or the reason for which it was rejected.
fn read(header: &str, cells: &[&str], toml: &str) -> Result<Vec<String>, String> {
    let lines: String = cells.iter().map(|cell| format!("a;0.2;{cell}\n")).collect();
    let rows = probes(format!("node;vwc;{header}\n{lines}"), toml)?;
    let times = rows.records.iter().map(|(_, record)| record.time.to_string());
    Ok(times.chain(rows.rejects.into_iter().map(|reject| reject.reason)).collect())
}

#[test]
fn spellings_of_one_instant() {
    let spellings = [
        "2026-05-14T13:30:00Z",
        "2026-05-14 13:30",
        "2026/5/14 13:30:00.000",
        "2026-05-14T08:30:00-0500",
        "2026-05-14 15:30 +02",
        "2026-05-14 13:30:00 UTC",
        "14/05/2026 13:30",
        "5/14/26 1:30 PM",
        "14.05.2026, 13.30",
        "14 May 2026 13:30",
        "May 14th, 2026 at 1:30 p.m.",
        "14-MAY-26 13:30",
        "Thu, 14 May 2026 13:30:00 GMT",
        "14MAY2026:13:30:00",
        "20260514T133000Z",
        "202605141330",
        "20260514133000",
        "1778765400",
        "1778765400.0",
        "1778765400000",
        "1778765400000000000",
    ];
    let single = spellings.map(|cell| ("time", cell, ""));
    let others = [
        ("Date;Time", "14/05/2026;1:30:00 PM", ""),
        ("utc_date;utc_time", "20260514;1330", ""),
        ("date;time", "2026-05-14 00:00:00;13:30", ""),
        ("year;month;day;hour;minute", "2026;5;14;13;30", ""),
        ("Date Time, GMT-05:00", "05/14/26 08:30:00 AM", ""),
        ("time;timezone", "2026-05-14 15:30;Europe/Berlin", ""),
        ("time", "2026-05-14 08:30", "time_zone = 'America/Chicago'"),
        ("time", "2026-05-14 19:00", "time_zone = 'UTC+5:30'"),
        ("time", "2026 134 1330", "time_format = '%Y %j %H%M'"),
        ("time", "46156.5625", "time_format = 'excel'"),
        ("time", "26/05/14 13:30", "date_order = 'ymd'"),
    ];
    for (header, cell, toml) in single.into_iter().chain(others) {
        assert_eq!(read(header, &[cell], toml), Ok(vec!["2026-05-14T13:30:00Z".into()]), "{cell}");
    }
    let midnights = ["20260514", "2026-05-13 24:00", "5/14/2026 12:00 AM"];
    assert_eq!(read("date", &midnights, "").unwrap(), ["2026-05-14T00:00:00Z"; 3]);
}

#[test]
fn the_whole_file_settles_day_and_month() {
    let first = |header, cells: &[&str], toml| {
        read(header, cells, toml).map(|times| times[0][..10].to_string())
    };
    assert_eq!(first("date", &["01/02/2024", "13/02/2024"], "").unwrap(), "2024-02-01");
    assert_eq!(first("date", &["01/02/2024", "01/13/2024"], "").unwrap(), "2024-01-02");
    assert_eq!(first("date", &["01/02/2024"], "date_order = 'dmy'").unwrap(), "2024-02-01");
    assert_eq!(first("Date (mm/dd/yyyy)", &["01/02/2024"], "").unwrap(), "2024-01-02");
    for cells in [&["01/01/2024", "01/02/2024"][..], &["13/01/2024", "01/02/2024", "01/13/2024"]] {
        assert_says(
            &first("date", cells, "").unwrap_err(),
            &["line 3", "01/02/2024", "date_order"],
        );
    }
    assert_says(&first("date", &["26/05/01", "26/05/02"], "").unwrap_err(), &["ymd"]);
}

#[test]
fn daylight_saving_merges_no_hours() {
    let cells =
        ["2025-11-02 01:30 CDT", "2025-11-02 01:30 CST", "2024-11-03 01:30", "2025-03-09 02:30"];
    let found = read("time", &cells, "time_zone = 'America/Chicago'").unwrap();
    assert_eq!(found[..2], ["2025-11-02T06:30:00Z", "2025-11-02T07:30:00Z"]);
    assert_says(&found[2], &["comes twice"]);
    assert_says(&found[3], &["does not exist"]);
    assert_says(&read("time", &cells[..1], "").unwrap()[0], &["CDT", "time_zone"]);
    assert_says(&read("Time (CST)", &cells[2..], "").unwrap_err(), &["time_zone"]);
}

#[test]
fn absurd_and_partial_times_are_rejected() {
    let cells = [
        "1980-01-01",
        "2099-01-01",
        "2026-12-01 09:00",
        "2026-02-30",
        "2026-05-14 1",
        "2026-12-01 00:59",
    ];
    let found = read("time", &cells, "").unwrap();
    assert_eq!(found[0], "2026-12-01T00:59:00Z");
    for (reason, cause) in
        found[1..].iter().zip(["before 1990", "future", "time_zone", "not a valid", "not a valid"])
    {
        assert_says(reason, &[cause]);
    }
    assert!(!found[2].contains("time_zone"));
    assert_says(&read("date;time", &["2026-05-14;"], "").unwrap()[0], &["missing"]);
}
