//! A file gives the same whether it is read whole or as it grows, and its later rows undo nothing.

use soilflow_formats::{Bookmark, Context, RowBatch, RowCache, Rows, node_rows};
use soilflow_records::Kind;

use crate::{assert_says, context, layers};

/// Reads a file whole, and line by line from only its new bytes.
fn both_ways(file: &str, context: &Context) -> Rows {
    let (mut grown, mut cache) = (Rows::default(), RowCache::default());
    for (end, _) in file.match_indices('\n') {
        let stored: Bookmark = serde_json::from_value(serde_json::json!(grown.bookmark)).unwrap();
        let from = stored.resume_at();
        let tail = &file.as_bytes()[from..=end];
        match cache.node_rows(
            Kind::Probes,
            RowBatch { from, bytes: tail, resume: Some(&stored), limit: 99 },
            context,
        ) {
            Ok(rows) => {
                grown.records.extend(rows.records);
                grown.rejects.extend(rows.rejects);
                grown.bookmark = rows.bookmark;
            }
            Err(reason) => assert!(grown.records.is_empty() || stored.is_final(), "{reason}"),
        }
    }
    assert_eq!(grown.bookmark.resume_at(), file.trim_end().len());
    let whole = node_rows(Kind::Probes, file.as_bytes(), None, usize::MAX, context).unwrap();
    assert_eq!((&grown.records, &grown.rejects), (&whole.records, &whole.rejects));
    whole
}

fn times(rows: &Rows) -> Vec<String> {
    rows.records.iter().map(|(_, record)| record.time.to_string()[5..16].into()).collect()
}

fn at(header: &str, times: &[&str]) -> String {
    format!("node,{header},vwc\n")
        + &times.iter().map(|time| format!("a,{time},0.2\n")).collect::<String>()
}

#[test]
fn a_probe_that_fails_costs_only_its_bad_rows() {
    let cells = ["0.2,9", "0.21,9", "0.22,9", "35,70", "36,70", "37,70", "38,70", "0.23,70"];
    let rows =
        cells.iter().enumerate().map(|(hour, cells)| format!("a,2026-05-14 {hour}:00,{cells}\r\n"));
    let file = format!("\u{feff}node,time,moisture,temp\r\n{}", rows.collect::<String>());
    let rows = both_ways(&file, &context(None));
    assert!(layers(&rows).iter().map(|layer| layer.1).eq([0.2, 0.21, 0.22, 0.23]));
    assert!(rows.rejects.iter().map(|reject| reject.row.unwrap()).eq(5..=9));
}

#[test]
fn a_mistyped_time_is_a_line_to_mend() {
    let file = at(
        "time",
        &["2026-05-1x 05:00", "2026-05-14 06:00", "2026-05-14 O7:00", "2026-05-14 08:00"],
    );
    let rows = both_ways(&file, &context(None));
    assert_eq!((rows.records.len(), rows.rejects.len()), (2, 2));
    for reject in rows.rejects {
        assert!(reject.reason.contains("mend this line") && !reject.reason.contains("time_format"));
    }
    assert_says(
        &crate::probes(at("time", &["2026 134 0600", "2026 134 0700"]), "").unwrap_err(),
        &["# time_format ="],
    );
}

#[test]
fn a_date_the_other_way_round_does_not_reopen_the_order() {
    let file = at("date", &["12/05/2026", "13/05/2026", "14/05/2026", "05/15/2026", "01/06/2026"]);
    let rows = both_ways(&file, &context(None));
    assert_eq!(times(&rows), ["05-12T00:00", "05-13T00:00", "05-14T00:00", "06-01T00:00"]);
    assert_eq!(rows.rejects[0].row, Some(5));

    let joined = [
        "13/04/2026",
        "14/04/2026",
        "15/04/2026",
        "04/28/2026",
        "04/29/2026",
        "04/30/2026",
        "05/01/2026",
    ];
    let rows = both_ways(&at("date", &joined), &context(None));
    assert_eq!(rows.records.len(), 3);
    assert_says(&rows.rejects[3].reason, &["05/01/2026", "ambiguous"]);
}

#[test]
fn a_stray_decimal_mark_does_not_reopen_the_others() {
    let depths = ["1,000", "1,000", "1,000", "1,000", "1,000"]
        .iter()
        .zip(["0.21", "0.22", "0.23", "0,24", "0.25"]);
    let rows =
        depths.enumerate().map(|(hour, (mm, vwc))| format!("a;2026-05-14 {hour}:00;{mm};{vwc}\n"));
    let file = format!("node;time;depth (mm);vwc\n{}", rows.collect::<String>());
    assert!(
        layers(&both_ways(&file, &context(None))).iter().map(|layer| layer.0).eq([Some(100.0); 5])
    );
}

fn in_chicago() -> Context<'static> {
    Context { time_zone: Some(chrono_tz::America::Chicago), ..context(None) }
}

#[test]
fn a_time_with_no_zone_is_the_farms() {
    for (header, expected) in [
        ("time", "05-14T11:00"),
        ("local time", "05-14T11:00"),
        ("Time (CST)", "05-14T12:00"),
        ("utc_time", "05-14T06:00"),
        ("Time (UTC)", "05-14T06:00"),
        ("\"Date Time, GMT-07:00\"", "05-14T13:00"),
    ] {
        assert_eq!(
            times(&both_ways(&at(header, &["2026-05-14 06:00"]), &in_chicago())),
            [expected]
        );
    }
    let file = at("time", &["2026-05-14 06:00"]);
    let mapped = crate::under("time_zone = '+02:00'", |own| {
        both_ways(&file, &Context { mapping: own.mapping, ..in_chicago() })
    });
    assert_eq!(times(&mapped), ["05-14T04:00"]);
}

#[test]
fn the_order_of_rows_tells_a_repeated_hour_apart() {
    let mut local = ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]
        .map(|own| format!("2025-11-02 {own}"));
    let mut utc =
        ["05:30", "06:00", "06:30", "07:00", "07:30", "08:00"].map(|own| format!("11-02T{own}"));
    for _newest_first in [false, true] {
        let rows = both_ways(&at("time", &local.each_ref().map(String::as_str)), &in_chicago());
        assert_eq!((times(&rows), rows.rejects), (utc.to_vec(), Vec::new()));
        local.reverse();
        utc.reverse();
    }
}

#[test]
fn an_hour_that_the_clocks_skip_asks_about_standard_time() {
    let file = at("time", &["2026-03-08 01:00", "2026-03-08 02:00", "2026-03-08 03:00"]);
    let rows = both_ways(&file, &in_chicago());
    assert_says(&rows.rejects[0].reason, &["does not exist", "# time_zone = \"-06:00\""]);
    let rows = crate::probes(file, "time_zone = '-06:00'").unwrap();
    assert_eq!(times(&rows), ["03-08T07:00", "03-08T08:00", "03-08T09:00"]);
}
