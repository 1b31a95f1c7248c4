//! The account of a table's columns.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_formats::{Account, Holds, RowBatch, RowCache, lab_sheet, node_rows};
use soilflow_records::Kind;

use crate::{context, under};

fn account(file: &str, toml: &str) -> Account {
    let read = |context: &soilflow_formats::Context| {
        node_rows(Kind::Probes, file.as_bytes(), None, 9, context)
    };
    under(toml, |context| context.accounted(read).1)
}

#[test]
fn each_column_has_its_reading_unit_and_content() {
    let file = "TOA5,plot\nTIMESTAMP,RECORD,VWC_5cm,T_5cm,Checked,Note,Spare\nTS,RN,%,Deg F,,,\n\
                13/05/2026 06:00,1,25,50,2026-05-01,wet,\n";
    let found = account(file, "ignore = 2");
    let columns: Vec<_> = found
        .columns
        .iter()
        .map(|own| {
            (
                own.position,
                &*own.header,
                own.read_as.as_deref(),
                own.unit.as_deref(),
                own.holds,
                own.is_unread_data(),
            )
        })
        .collect();
    assert_eq!(
        columns,
        [
            (1, "TIMESTAMP", Some("time"), None, Holds::Dates, false),
            (2, "RECORD", None, None, Holds::Numbers, false),
            (3, "VWC_5cm", Some("moisture"), Some("%"), Holds::Numbers, false),
            (4, "T_5cm", Some("soil_temperature"), Some("F"), Holds::Numbers, false),
            (5, "Checked", None, None, Holds::Dates, true),
            (6, "Note", None, None, Holds::Text, false),
            (7, "Spare", None, None, Holds::Nothing, false),
        ]
    );
    assert_eq!(found.columns[3].depth_cm, Some(5.0));
    assert!(found.inferred.contains(&"dates have the day first".into()));
    assert_eq!(found.needs, []);
}

#[test]
fn a_plan_from_the_cache_gives_the_same_account() {
    let (file, mut cache) = ("node,time,vwc,battery\na,2026-05-14,0.2,3.6\n", RowCache::default());
    cache.node_rows(Kind::Probes, RowBatch::all(file.as_bytes()), &context(None)).unwrap();
    let warm = context(None).accounted(|context| {
        cache.node_rows(Kind::Probes, RowBatch::all(file.as_bytes()), context)
    });
    assert_eq!(warm.1, account(file, ""));
}

/// A header and its three cells.
type Column = (&'static str, [&'static str; 3]);

const NUMBERS: [&str; 3] = ["11", "12", "13"];
const FRACTIONS: [&str; 3] = ["0.21", "0.22", "0.23"];
const STRANGERS: [Column; 6] = [
    ("Battery", NUMBERS),
    ("Battery", FRACTIONS),
    ("Comment", ["wet", "", "dry"]),
    ("Serviced", ["2026-01-02", "", "2026-01-03"]),
    ("x7", FRACTIONS),
    ("", NUMBERS),
];
const LOGGER: [Column; 14] = [
    ("node", ["a", "a", "b"]),
    ("time", ["2026-05-14 06:00", "2026-05-14 07:00", "2026-05-14 06:00"]),
    ("VWC_5cm", FRACTIONS),
    ("T_5cm", NUMBERS),
    ("% Water Content 20 cm", ["31", "32", "33"]),
    ("Soil temp 20cm (°F)", ["50", "59", "68"]),
    ("moisture", ["0.11", "0.12", "0.13"]),
    ("vwc", ["0.41", "0.42", "0.43"]),
    ("temp", ["1", "2", "3"]),
    ("air_temp", ["4", "5", "6"]),
    ("depth", ["40", "40", "50"]),
    ("VWC_1", ["0.31", "0.32", "0.33"]),
    ("T_1", ["7", "8", "9"]),
    ("rev", ["1", "1", "2"]),
];
const LAB: [Column; 14] = [
    ("sample_id", ["a", "b", "c"]),
    ("field_id", ["f", "f", "g"]),
    ("pH", ["6.1", "6.2", "6.3"]),
    ("pH (CaCl2)", ["5.1", "5.2", "5.3"]),
    ("date", ["2026-03-14"; 3]),
    ("depth", ["0-20 cm", "0-20 cm", "20-40 cm"]),
    ("P Olsen (mg/kg)", NUMBERS),
    ("P Bray (mg/kg)", ["21", "22", "23"]),
    ("K (mg/kg)", ["156", "160", "170"]),
    ("%K", ["3.3", "3.4", "3.5"]),
    ("CEC", NUMBERS),
    ("Pb (ppm)", ["<5", "40", "50"]),
    ("Pb Error", ["1", "2", "3"]),
    ("OM (%)", ["2.1", "2.2", "2.3"]),
];

/// What a sheet stores, in a fixed order, or `None` if it is refused. Every header is in the account.
fn stored(kind: Kind, columns: &[Column]) -> Option<Vec<String>> {
    let headers: Vec<_> = columns.iter().map(|column| column.0).collect();
    let row = |row: usize| columns.iter().map(|column| column.1[row]).collect::<Vec<_>>().join(",");
    let file = [headers.join(","), row(0), row(1), row(2)].join("\n");
    let (values, account) = context(None).accounted(|context| match kind {
        Kind::Samples => lab_sheet(file.as_bytes(), context)
            .map(|own| own.samples.iter().map(|own| format!("{own:?}")).collect::<Vec<_>>()),
        _ => node_rows(kind, file.as_bytes(), None, 99, context)
            .map(|own| own.records.iter().map(|own| format!("{own:?}")).collect()),
    });
    let accounted: Vec<_> =
        account.columns.iter().map(|own| (own.position, &*own.header)).collect();
    assert_eq!(accounted, (1..).zip(headers).collect::<Vec<_>>(), "{file}");
    let mut values = values.ok()?;
    values.sort();
    Some(values)
}

#[test]
fn every_header_is_accounted_for_and_their_order_changes_no_value() {
    let (mut read, mut refused) = (0, 0);
    for seed in 0..200 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (kind, pool) =
            *[(Kind::Probes, &LOGGER), (Kind::Samples, &LAB)].choose(&mut random).unwrap();
        let mut columns = pool[..2].to_vec();
        columns.extend(pool[2..].iter().chain(&STRANGERS).filter(|_| random.random_ratio(2, 5)));
        let expected = stored(kind, &columns);
        for _ in 0..3 {
            columns.shuffle(&mut random);
            assert_eq!(stored(kind, &columns), expected, "{columns:?}");
        }
        read += usize::from(expected.as_ref().is_some_and(|values| !values.is_empty()));
        refused += usize::from(expected.is_none());
    }
    assert!(read > 100 && refused > 10, "{read} sheets were read, and {refused} refused");
}
