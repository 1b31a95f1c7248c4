//! What people mistype, and what they are told.

use crate::support::*;

#[test]
fn a_mistake_is_named_in_plain_words() {
    let farm = Farm::with_two_readings();
    let engine = farm.engine(AMPLE);
    for (start, cause) in [
        (
            "avg(node_id)",
            "in avg(node_id): avg cannot take text. Its forms are avg(interval), avg(number)",
        ),
        ("sum(node_id) OVER ()", "sum cannot take text"),
        ("stddev(time)", "stddev cannot take timestamp. Its forms are stddev(number)"),
        ("round(node_id), round(moisture)", "round cannot take text"),
        ("abs(moisture, 2)", "abs cannot take number and integer"),
        ("round()", "round needs an argument"),
        ("coalesce(time, trusted)", "coalesce cannot take timestamp and boolean"),
        ("node_id + 1", "cannot calculate text + integer"),
        ("node_id::int", "as a value of type integer"),
        ("'String'::int", "cannot read 'String' as"),
        ("1 / 0", "division by zero"),
        ("node_id, avg(moisture)", "readings.node_id must be in GROUP BY"),
        ("moistur", "Did you mean 'readings.moisture'?"),
        ("* FROM reading --", "the table \"reading\" was not found"),
        ("1 FROM readings WHERE upper(moisture) = 'A' --", "upper cannot take number"),
        ("1 FROM readings WHERE time > 5.5 --", "cannot compare timestamp > number"),
        ("1 FROM readings WHERE trusted AND node_id --", "cannot work out boolean AND text"),
        ("1 FROM readings WHERE moisture --", "must be true or false"),
        ("1 FROM readings WHERE moisture LIKE 'a' --", "LIKE compares text with text"),
        (
            "1 FROM readings WHERE moisture > 'dry' --",
            "cannot read 'dry' as a value of type number",
        ),
        ("1 FROM readings WHERE time > 'yesterday' --", "cannot read 'yesterday' as a time"),
        (
            "1 FROM readings WHERE time > '12-05-26 06:00' --",
            "cannot read '12-05-26 06:00' as a time",
        ),
    ] {
        let message = failure(&engine, &format!("SELECT {start} FROM readings"));
        assert!(message.contains(cause), "{start}: {message}");
        for jargon in
            ["DataFusion", "Optimizer", "coerc", "Utf8", "Float64", "error:", "UserDefined"]
        {
            assert!(!message.contains(jargon), "{start}: {message}");
        }
    }
}

#[test]
fn a_time_needs_no_seconds_and_text_stays_as_it_is() {
    let farm = Farm::new();
    farm.add(&[359, 360, 361].map(|minute| reading("2026-01-01 06:00", 0, minute, 0.25)));
    let engine = farm.engine(AMPLE);
    for (filter, count) in [
        ("time > '2026-01-01 06:00'", "1"),
        ("'2026-01-01T06:00Z' >= time", "2"),
        ("time = '2026-01-01 08:00+02:00'", "1"),
        ("time BETWEEN '2026-01-01 5:59' AND '2026-01-01 06:00'", "2"),
        ("time IN ('2026-01-01 06:01', '2026-01-01 06:00:00')", "2"),
        ("time < TIMESTAMP '2026-01-01 06:00' + INTERVAL '1 minute'", "2"),
        ("time < (SELECT to_timestamp('2026-01-01 06:00'))", "1"),
        ("date_bin(INTERVAL '1 hour', time, '2026-01-01 00:01') = '2026-01-01 05:01'", "2"),
        ("node_id = '2026-01-01 06:00'", "3"),
    ] {
        let sql = format!("SELECT count(*) FROM readings WHERE {filter}");
        assert_eq!(answer(&engine, &sql), count, "{filter}");
    }
    assert_eq!(answer(&engine, "SELECT '2026-01-01 06:00'::timestamp"), "2026-01-01T06:00:00");
}
