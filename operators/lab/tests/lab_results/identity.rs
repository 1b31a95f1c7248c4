//! Which rows are one sample.

use soilflow_lab::{PlacedClaim, Resolved, SampleKey, resolve};
use soilflow_records::{Change, Claim, Digest, Place, Sample};

use crate::result;

/// A result from `ID FIELD VALUE`, and perhaps a method. The farm has every field but `nowhere`.
fn parse(row: &str) -> Sample {
    let words: Vec<_> = row.split(' ').collect();
    let method = words.get(3).map(|method| method.to_string());
    let sample = result("pb", 0, Place::Field(words[1].into()), words[2]);
    Sample { sample_id: words[0].into(), method, ..sample }
}

/// What stands after some sheets, each with its file name and its rows. A row may start with
/// `withdraw` or `retract`. The first `in_format_1` sheets have keys with no place or method.
fn standing(sheets: &[(&str, &str)], in_format_1: usize) -> String {
    let mut claims: Vec<PlacedClaim> = Vec::new();
    for (number, (source, rows)) in sheets.iter().enumerate() {
        for row in rows.split(", ") {
            let (value, change) = match row.split_once(' ').unwrap() {
                ("withdraw", row) => (parse(row), Some(Change::Withdraw)),
                ("retract", row) => (parse(row), Some(Change::Retract)),
                _ => (parse(row), None),
            };
            let mut key = serde_json::to_value(SampleKey::of(&value)).unwrap();
            if number < in_format_1 {
                key.as_object_mut().unwrap().retain(|name, _| name != "place" && name != "method");
            }
            let Place::Field(field) = value.place.clone() else { unreachable!() };
            let claim = Claim {
                key: serde_json::from_value(key).unwrap(),
                sequence: claims.len() as i64,
                source: (*source).into(),
                delivery: Digest::of_bytes(rows.as_bytes()),
                change: change.unwrap_or(Change::Assert { revision: None, value }),
            };
            claims.push((claim, (field != "nowhere").then(|| field.into())));
        }
    }
    let text = |resolved| {
        let Resolved::Stands(standing) = resolved else { return None };
        let Sample { sample_id, value, .. } = standing.sample;
        Some(format!("{sample_id} {} {}", standing.field_id.unwrap_or("nowhere".into()), value?))
    };
    let mut rows: Vec<_> = resolve(&Vec::from_iter(&claims)).into_iter().filter_map(text).collect();
    rows.sort();
    rows.join(", ")
}

#[test]
fn another_fields_sheet_stays_and_a_corrected_one_corrects() {
    let north = ("a", "1 n 512, 2 n 31");
    let both = "1 n 512, 1 s 20, 2 n 31, 2 s 31";
    let scenarios: [(&str, &[_], &str); 13] = [
        ("another field, with one value equal", &[north, ("b", "1 s 20, 2 s 31")], both),
        ("sent under the same name", &[north, ("a", "1 s 20, 2 s 31")], both),
        ("both in one sheet", &[("a", both)], both),
        ("a sheet that grows", &[north, ("a", both)], both),
        ("one equal value tells nothing", &[("a", "1 n 50"), ("b", "1 s 50")], "1 n 50, 1 s 50"),
        ("but does in an edit", &[("a", "1 n 50"), ("a", "1 s 50")], "1 s 50"),
        ("or for a sample in no field", &[("a", "1 nowhere 50"), ("b", "1 s 50")], "1 s 50"),
        ("a whole sheet moves", &[north, ("b", "1 s 512, 2 s 31")], "1 s 512, 2 s 31"),
        ("one row moves and changes", &[north, ("b", "1 s 51, 2 n 31")], "1 s 51, 2 n 31"),
        (
            "the first sheet, sent again, does not move it back",
            &[north, ("b", "1 s 512, 2 n 31"), ("c", north.1)],
            "1 s 512, 2 n 31",
        ),
        ("two methods", &[("a", "1 n 50 xrf"), ("b", "1 n 40 icp")], "1 n 40, 1 n 50"),
        ("an edit names the method", &[("a", "1 n 50"), ("a", "1 n 40 icp")], "1 n 40"),
        (
            "a withdrawn move uncovers the old place",
            &[("a", "1 nowhere 50"), ("b", "1 s 50"), ("b", "withdraw 1 s 50")],
            "1 nowhere 50",
        ),
    ];
    for (name, sheets, expected) in scenarios {
        for in_format_1 in [0, sheets.len()] {
            assert_eq!(standing(sheets, in_format_1), expected, "{name}");
        }
    }
}

#[test]
fn a_retraction_takes_back_one_fields_result_and_in_format_1_all() {
    let sheets = [("a", "1 n 512"), ("b", "1 s 20"), ("", "retract 1 s 20")];
    assert_eq!([0, 2, 3].map(|old| standing(&sheets, old)), ["1 n 512", "1 n 512", ""]);
}
