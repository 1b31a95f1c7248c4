use soilflow_formats::{Bookmark, Rows, lab_sheet, library, node_rows};
use soilflow_records::Kind;

use crate::{assert_says, context, layers, probes};

const LOGGER: &str = "\"TOA5\",\"n\"\r\n\"TIMESTAMP\",\"node\",\"vwc_5cm\",\"vwc_20cm\"\r\n\"TS\",\"\",\"%\",\"%\"\r\n\
    \"\",\"\",\"Avg\",\"Avg\"\r\n30/04/2026,a,25,26\r\n\r\n01/05/2026,a,0.5,NAN\r\nbroken\r\n\
    TIMESTAMP,node,vwc_5cm,vwc_20cm\r\n02/05/2026,\"a\",24,23\r\n03/05/2026,a,22,21\r\n";
const LINES: &str = "{\"node\":\"a\",\"time\":1778765400,\"vwc\":0.2}\n{\"node\n\
    {\"node\":\"b\",\"rows\":[{\"time\":1778765400,\"vwc\":0.1},{\"time\":1778769000,\"vwc\":0.3}]}\n\
    {\"node\":\"a\",\"time\":1778769000,\"vwc\":0.2,\"depth\":5}\n";

/// Reads on to the end in batches, storing the bookmark between them.
fn read_on(all: &mut Rows, bytes: &[u8], limit: usize) {
    loop {
        let stored: Bookmark =
            serde_json::from_str(&serde_json::to_string(&all.bookmark).unwrap()).unwrap();
        let rows = node_rows(Kind::Probes, bytes, Some(&stored), limit, &context(None)).unwrap();
        assert!(rows.records.len() <= limit + 1);
        all.records.extend(rows.records);
        all.rejects.extend(rows.rejects);
        all.bookmark = rows.bookmark;
        if !rows.more {
            return;
        }
    }
}

#[test]
fn batches_and_growth_give_what_one_reading_gives() {
    for (file, count) in [(LOGGER, 7), (LINES, 4)] {
        let whole = probes(file, "").unwrap();
        assert_eq!((whole.records.len(), whole.rejects.len()), (count, 1));
        let ends: Vec<usize> = file.match_indices(['\r', '\n']).map(|(at, _)| at + 1).collect();
        for (limit, step) in [(1, 1), (1, 99), (3, 2), (99, 1), (99, 3)] {
            let mut all = Rows::default();
            for end in [0].iter().chain(ends.iter().step_by(step)).chain([&file.len()]) {
                read_on(&mut all, &file.as_bytes()[..*end], limit);
            }
            assert_eq!((&all.records, &all.rejects), (&whole.records, &whole.rejects));
        }
    }
}

#[test]
fn an_array_is_read_in_batches() {
    let items: Vec<_> =
        (0..5).map(|i| format!(r#"{{"node":"n{i}","time":1778765400,"vwc":0.2}}"#)).collect();
    let (file, mut all) = (format!("[{}]", items.join(",")), Rows::default());
    read_on(&mut all, file.as_bytes(), 2);
    assert_eq!(all.records.iter().map(|record| record.0).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
}

#[test]
fn the_bytes_before_a_bookmark_are_not_read_again() {
    let bookmark = probes(LOGGER, "").unwrap().bookmark;
    let grown = format!("{}\n04/05/2026,a,20,19\n", "?".repeat(LOGGER.len() - 1));
    let rows =
        node_rows(Kind::Probes, grown.as_bytes(), Some(&bookmark), 9, &context(None)).unwrap();
    assert_eq!(rows.records[0].1.time.to_string(), "2026-05-04T00:00:00Z");
    assert_eq!(layers(&rows), [(Some(5.0), 0.2, None), (Some(20.0), 0.19, None)]);
}

#[test]
fn appended_rows_that_show_percent_stop_the_file() {
    let start = "node,time,vwc\na,2026-05-01,0.9\n";
    let bookmark = probes(start, "").unwrap().bookmark;
    let grown = format!("{start}a,2026-05-02,14\n");
    let result = node_rows(Kind::Probes, grown.as_bytes(), Some(&bookmark), 9, &context(None));
    assert_says(&result.unwrap_err(), &["percent"]);
}

#[test]
fn damage_to_any_byte_of_a_row_spares_the_other_rows() {
    let rows = ["a,2026-05-01 10:00,0.1,5\n", "b,1 May 2026,0.2,6\n", "c,2026-05-01 12:00,0.3,7\n"];
    let start = format!("node,time,vwc,depth\n{}", rows[0]);
    for at in 0..rows[1].len() - 1 {
        for byte in *b"\",;\n#{-e9 \xff" {
            let mut file = [&start, rows[1], rows[2]].concat().into_bytes();
            file[start.len() + at] = byte;
            let found = layers(&probes(&file, "units = { moisture = 'm3/m3' }").unwrap());
            let spared = [(Some(5.0), 0.1, None), (Some(7.0), 0.3, None)];
            assert!(
                spared.iter().all(|layer| found.contains(layer)),
                "{}",
                String::from_utf8_lossy(&file)
            );
        }
    }
}

#[test]
fn a_file_cut_anywhere_gives_no_more_than_the_whole() {
    let sheet = "id;field;depth;Pb (µg/g);400;500\n1;süd;0–20;\"<0,5\";0,1;0,2\n";
    for end in 0..=sheet.len() {
        let bytes = &sheet.as_bytes()[..end];
        assert!(lab_sheet(bytes, &context(None)).map_or(0, |sheet| sheet.samples.len()) <= 1);
        assert!(
            library(bytes, &[], &[], None, &context(None)).map_or(0, |(l, _)| l.patches.len()) <= 1
        );
    }
}
