use std::io::{Cursor, Write};

use serde_json::json;
use soilflow_formats::{LARGEST_RECORDING, capture, lab_sheet, library};
use zip::write::SimpleFileOptions;

use crate::uplinks::chirpstack;
use crate::{assert_says, context, probes};

const HEADER: &str = "node,time,vwc\n";
const ROW: &str = "a,2026-05-01,0.2\n";
const OBJECT: &str = "{\"node\":\"a\",\"time\":\"2026-05-01\",\"vwc\":0.2}\n";

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

#[test]
fn a_row_over_a_limit_costs_only_itself() {
    let nested = format!("{{\"a\":{}{}}}", "[".repeat(32), "]".repeat(32));
    let wide = format!("{{{}\"a\":1}}", numbered(16_384, |n| format!("\"f{n}\":1,")));
    let csv = [
        ("x".repeat((4 << 20) + 1), "4 MiB"),
        ("a,2026-05-02,1e308".into(), "1e18"),
        ("1,".repeat(16_384), "16384 columns"),
        (format!("{},2026-05-01,0.2", "n".repeat(257)), "256 bytes"),
    ];
    let lines = [
        (nested, "32 levels of nesting"),
        (wide, "16384 columns"),
        (format!("{{\"a\":[{}1]}}", "1,".repeat(2_000_000)), "2000000 values"),
        (json!({ "a".repeat(600): { "b".repeat(600): 1 } }).to_string(), "1000 bytes"),
        (chirpstack(json!({ "note": "n".repeat(1 << 18) })).to_string(), "262144 bytes"),
    ];
    let csv = csv.map(|(bad, limit)| (format!("{HEADER}{ROW}{bad}\n{ROW}"), limit));
    let lines = lines.map(|(bad, limit)| (format!("{OBJECT}{bad}\n{OBJECT}"), limit));
    for (file, limit) in csv.into_iter().chain(lines) {
        let rows = probes(file, "").unwrap();
        assert_eq!((rows.records.len(), rows.rejects.len()), (2, 1), "{limit}");
        assert_says(&rows.rejects[0].reason, &["over the limit", limit]);
    }
}

#[test]
fn a_file_over_a_limit_is_refused_by_its_name() {
    let depths = numbered(257, |depth| format!(",vwc_{depth}cm"));
    let shared = json!({ "note": "n".repeat(1 << 20), "rows": vec![json!({}); 600] });
    for (file, limit) in [
        ("[".repeat(100_000), "32 levels"),
        (format!("node,time,vwc{}\n", ",x".repeat(16_384)), "16384 columns"),
        (format!("node,time{depths}\na,2026-05-01{}\n", ",0.2".repeat(257)), "256 depths"),
        (format!("{shared:#}"), "512 MiB"),
    ] {
        assert_says(&probes(file, "").unwrap_err(), &["over the limit", limit]);
    }
    // Each line adds a column to all the others.
    let sparse = numbered(7_000, |n| format!("{{\"f{n}\":1}}\n"));
    assert_says(&lab_sheet(sparse.as_bytes(), &context(None)).unwrap_err(), &["20000000 cells"]);
}

#[test]
fn brackets_in_text_are_no_nesting() {
    let note = format!("\\\"{}", "[".repeat(99));
    let row = json!({ "node": "a", "time": "2026-05-01", "vwc": 0.2, "note": note });
    assert_eq!(probes(row.to_string(), "").unwrap().records.len(), 1);
}

#[test]
fn a_header_of_endless_depths_does_not_overflow_the_stack() {
    let file = format!("node,time,vwc,temp{}x\na,2026-05-01,0.2,1\n", "1m".repeat(200_000));
    assert_eq!(probes(file, "ignore = 4").unwrap().records.len(), 1);
}

#[test]
fn a_workbook_is_held_to_the_size_that_it_states() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("xl/sharedStrings.xml", SimpleFileOptions::default()).unwrap();
    archive.write_all(&[b' '; 10_000]).unwrap();
    let mut bytes = archive.finish().unwrap().into_inner();
    let size = bytes.windows(4).position(|start| start == b"PK\x01\x02").unwrap() + 24;
    for (stated, cause) in [(1_u32 << 30, "limit of 512 MiB"), (10, "larger than it states")] {
        bytes[size..size + 4].copy_from_slice(&stated.to_le_bytes());
        assert_says(&probes(&bytes, "").unwrap_err(), &[cause]);
    }
}

#[test]
fn a_recording_is_sized_up_before_it_is_read() {
    for (meta, samples, limit) in [
        (" ".repeat((1 << 20) + 1), 0, "metadata is over the limit of 1 MiB"),
        ("{\"a\":".repeat(33), 0, "32 levels"),
        ("{}".into(), LARGEST_RECORDING + 1, "256 MiB"),
    ] {
        let refusal = capture(meta.as_bytes(), vec![0; samples], &context(None)).unwrap_err();
        assert_says(&refusal, &[limit]);
    }
}

#[test]
fn a_spike_in_a_spectrum_does_not_become_infinite() {
    let file = format!("pH,400,500\n{}6,0.2,-1e308\n", "6,0.2,0.3\n".repeat(99));
    let refusal = library(file.as_bytes(), &[], &[], None, &context(None)).unwrap_err();
    assert_says(&refusal, &["line 101", "500 nm", "over the limit"]);
}
