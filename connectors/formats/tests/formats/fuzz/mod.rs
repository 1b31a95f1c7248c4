//! Mutated files through every decoder. `SOILFLOW_FUZZ_ROUNDS` sets how many through each.

mod cache;
mod mutate;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use soilflow_formats::{
    Context, Rows, SurveyRows, blends, capture, installations, is_line_based, lab_sheet, library,
    node_rows, rate_rows, soil_classes, survey_values,
};
use soilflow_records::{Kind, LonLat};

use crate::under;
use crate::uplinks::{chirpstack, dragino, milesight, raw, things_stack};

const VOLTS: &str = "vnir_460,vnir_620,vnir_1200,vnir_1300,vnir_1450,vnir_1550,vnir_1650";
/// Mappings that suit any table.
const MAPPINGS: [&str; 7] = [
    "",
    "",
    "",
    "time_zone = 'America/Chicago'\ndate_order = 'dmy'",
    "decimal = ','\nencoding = 'windows-1252'\ncrs = 'EPSG:32614'",
    "time_format = '%d/%m/%Y %H:%M'",
    "time_format = 'excel'",
];

fn rounds() -> u64 {
    std::env::var("SOILFLOW_FUZZ_ROUNDS").map_or(300, |count| count.parse().unwrap())
}

/// Gives `decode` mutations of the seeds. It must not panic, nor give a number that is not finite.
fn fuzz<T: Debug>(
    seeds: &[&str],
    mappings: &[&str],
    decode: impl Fn(&[u8], &Context, &mut ChaCha8Rng) -> Result<T, String>,
) {
    let rounds = rounds();
    let (mut accepted, mut finds) = (0, Vec::new());
    for round in 0..rounds {
        let mut random = ChaCha8Rng::seed_from_u64(round);
        let bytes = mutate::mutate(seeds.choose(&mut random).unwrap(), &mut random);
        let mapping = mappings.choose(&mut random).unwrap();
        let attempt = AssertUnwindSafe(|| {
            let result = under(mapping, |context| decode(&bytes, context, &mut random));
            result.inspect(assert_finite).is_ok()
        });
        match catch_unwind(attempt) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => finds.push(format!("{round}, {mapping:?}: b\"{}\"", bytes.escape_ascii())),
        }
        if finds.len() == 5 {
            break;
        }
    }
    assert!(finds.is_empty(), "these rounds failed:\n{}", finds.join("\n"));
    assert!(accepted > rounds / 20, "only {accepted} files got past the first checks");
}

fn assert_finite(value: &impl Debug) {
    let text = format!("{value:?}").replace("\\\\", "").replace("\\\"", "");
    let outside_strings = text.split('"').step_by(2);
    let mut words = outside_strings.flat_map(|part| part.split(|c: char| !c.is_alphabetic()));
    assert!(!words.any(|word| word == "inf" || word == "NaN"), "not finite: {text}");
}

/// Reads a file through a stored bookmark as it grows to each length. Only the last may fail.
fn resumed(kind: Kind, stages: &[&[u8]], limit: usize, context: &Context) -> Result<Rows, String> {
    let mut all = Rows::default();
    for (index, bytes) in stages.iter().enumerate() {
        loop {
            let stored = serde_json::from_str(&json!(all.bookmark).to_string()).unwrap();
            let rows = match node_rows(kind, bytes, Some(&stored), limit, context) {
                Err(_) if index + 1 < stages.len() => break,
                rows => rows?,
            };
            all.records.extend(rows.records);
            all.rejects.extend(rows.rejects);
            all.bookmark = rows.bookmark;
            if !rows.more {
                break;
            }
        }
    }
    Ok(contents(all))
}

fn contents(rows: Rows) -> Rows {
    Rows { records: rows.records, rejects: rows.rejects, ..Rows::default() }
}

/// A table's later lines may settle what its first ones meant, so only some files can `grow`.
fn rows(
    kind: Kind,
    grows: bool,
) -> impl Fn(&[u8], &Context, &mut ChaCha8Rng) -> Result<Rows, String> {
    move |bytes, context, random| {
        let whole = node_rows(kind, bytes, None, usize::MAX, context).map(contents);
        let limit = random.random_range(1..4);
        assert_eq!(resumed(kind, &[bytes], limit, context), whole);
        let ends = (1..bytes.len()).filter(|end| matches!(bytes[end - 1], b'\n' | b'\r'));
        let mut stages: Vec<&[u8]> = ends.map(|end| &bytes[..end]).collect();
        stages.push(bytes);
        let is_json_lines = |bytes: &&[u8]| is_line_based(bytes) && bytes.starts_with(b"{");
        if let (Ok(whole), true) = (&whole, grows && stages.iter().all(is_json_lines)) {
            assert_eq!(resumed(kind, &stages, limit, context).as_ref(), Ok(whole));
        }
        whole
    }
}

#[test]
fn probe_rows() {
    let seeds = [
        "node,time,vwc,depth,temp,rev\na,2026-05-01 10:00,0.1,5,9,1\nb,1 May 2026,0.2,6,-3,2\nc,1778765400,0.3,7,,",
        "Station 4\nnode;date;time;VWC (%);depth (ft);tz\na;30/04/2026;10:30;25,5;1;+02:00\na;01/05/2026;24:00;1,234;2;UTC",
        "TOA5,n\nTIMESTAMP,node,vwc_5cm,vwc_20cm\nTS,,%,%\n,,Avg,Avg\n30/04/2026 01:00,a,25,26\n01/05/2026 02:00,a,24,NAN",
        "node,year,month,day,hour,minute,vwc,unit\na,2026,5,1,6,30,25,%\nb,2026,12,1,0,0,0.2,m3/m3",
        "{\"node\":\"a\",\"time\":1778765400,\"vwc\":0.2}\n{\"node\":\"b\",\"rows\":[{\"time\":\"2026-05-01\",\"vwc\":\"10 %\"},{\"time\":1778769000,\"vwc\":0.3}]}",
        "[{\"node\":\"a\",\"time\":1778765400,\"soil\":{\"moisture\":0.2}},{\"node\":\"b\",\"time\":1778765400,\"vwc\":0.3}]",
    ];
    fuzz(&seeds, &MAPPINGS, rows(Kind::Probes, false));
}

#[test]
fn vnir_rows() {
    let row = "2026-05-01T06:00:00Z,1,2,3,4,5,6,7,16,20";
    let seed = format!("node,time,{VOLTS},permittivity,temp (K)\na,{row}\nb,{row}");
    fuzz(&[&seed], &MAPPINGS, rows(Kind::Vnir, false));
}

#[test]
fn uplinks() {
    let several = json!({ "water_SOIL1": 30, "water_SOIL2": "31", "soil": [{ "vwc": 0.3 }] });
    let history = json!({ "history": [{ "timestamp": 1_777_593_600, "moisture": 20, "ec": 1 }] });
    let stored = json!({ "result": things_stack(dragino()) });
    let smtc = raw(85, b"\x04\xca\x0a\x0a\x20\xce\x00\xed\xf3\x69\x09\x00\xc8\x00\xc4\x09");
    let seeds = [
        format!("{stored}\n{}", chirpstack(milesight())),
        format!("{}\n{}", things_stack(several), chirpstack(history)),
        format!("{}\n{smtc}", raw(2, b"\x0b\x45\0\0\x05\xdc\x80\0\0\0\x10")),
    ];
    let mappings = [
        "",
        "preset = 'dragino'",
        "preset = 'milesight'",
        "depths = [{ depth_cm = 5, moisture = 'water_SOIL2', soil_temperature = 'water_SOIL1' }]",
        "columns = { moisture = 'soil.0.vwc', depth_cm = 'deviceInfo.tags.depth', time = 'time' }\n\
         units = { moisture = 'm3/m3', depth_cm = 'ft' }",
    ];
    fuzz(&seeds.each_ref().map(String::as_str), &mappings, rows(Kind::Probes, true));
}

#[test]
fn lab_sheets() {
    let seeds = [
        "id,lon,lat,date,depth,pH,Pb (ppm),K cmol/kg,Uran (g/kg)\n1,-96.6,39.1,2026-05-01,0-20,6.5,<0.5,0.4,1\n2,96°36'W,39.2,14/05/2026,0 to 6 in,7,ND,1,2",
        "sample;field;top_cm;bottom_cm;analyte;value;unit;method\n1;süd;0;20;P2O5;12,3;mg/100g;CAL\n1;süd;0;20;pH;6,1;;CaCl2\n2;nord;0;30;EC;120;µS/cm;",
        "Report\nid,x,y,OM,Mg\nunits,,,%,mg/kg\n1,512345.5,4300000,3.1,200\n2,512400,4300100,2,180",
        "{\"id\":1,\"field\":\"a\",\"pH\":6.5}\n{\"id\":2,\"field\":\"a\",\"lead\":\"12 ppm\",\"rev\":2}",
    ];
    fuzz(&seeds, &MAPPINGS, |bytes, context, _| lab_sheet(bytes, context));
}

#[test]
fn surveys() {
    let seeds = [
        "lon,lat,ECa shallow (mS/m),ECa deep (dS/m),Elevation (ft),yield\n-96.6,39.1,12.5,0.2,1100,80\n-96.7,39.2,14,0.3,1102,0\n-96.8,39.2,9,,1099,75",
        "Survey 3\nLongitude;Latitude;Resistivity (ohm m);Elevation (m);Dry_Yield\n15,1;52,1;80;51,2;7,1\n15,2;52,1;95;51,4;6,8",
    ];
    fuzz(&seeds, &MAPPINGS, |bytes, context, random| {
        let kind = *[Kind::Eca, Kind::Elevation, Kind::Yield].choose(random).unwrap();
        let read =
            survey_values(kind, SurveyRows::Table(bytes), |place: &LonLat| Some(*place), context);
        read.map(|(_, surveyed)| surveyed.rows)
    });
}

#[test]
fn soil_maps() {
    let seed = "lon,lat,symbol,sand,silt,clay\n8.1,52.3,Sl3D,79,15,6\n8.2,52.3,lS4Al,,,\n8.3,52.4,L,33,43,24";
    fuzz(&[seed], &MAPPINGS, |bytes, context, random| {
        soil_classes::<LonLat>(SurveyRows::Table(bytes), random.random(), context)
            .map(|surveyed| surveyed.rows)
    });
}

#[test]
fn rate_sheets() {
    let seed = "field_id,zone,zoning_id,rate,unit,product\nnorth,1,z12ab,120.5,kg/ha,urea\nnorth,2,z12ab,90,lb/ac,urea";
    fuzz(&[seed], &MAPPINGS, |bytes, context, _| rate_rows(bytes, context));
}

#[test]
fn node_lists() {
    let seed = "node_id,lon,lat,placement,since,until,depth (in),spacing,curve,offset\n\
        a,-96.6,39.1,upright,2026-01-01,2026-03-01,6,13.2,topp,0.01\na,96.7 W,39.2,,2026-04-01,,,,,\nb,,,,,,,,,";
    fuzz(&[seed], &MAPPINGS, |bytes, context, _| installations(bytes, context));
}

#[test]
fn recordings() {
    let global = json!({
        "core:datatype": "ci16_le", "core:sample_rate": 250e3, "core:trailing_bytes": 4,
        "soilflow:node_id": "a", "soilflow:spreading_factor": 9, "soilflow:bandwidth": 125e3,
        "soilflow:chirps_per_antenna": 1.5, "soilflow:revision": 1, "core:offset": 0,
    });
    let segment = json!({
        "core:sample_start": 1, "core:header_bytes": 4, "core:frequency": 915e6,
        "core:datetime": "2026-05-01T00:00:00Z",
    });
    let seed = json!({ "global": global, "captures": [segment], "annotations": [] }).to_string();
    fuzz(&[&seed], &MAPPINGS[..4], |bytes, context, _| {
        let capture = capture(bytes, vec![0; 64], context)?;
        assert!(capture.iq.len().is_multiple_of(capture.sample_type.bytes_per_sample()));
        Ok(capture)
    });
}

#[test]
fn training_tables() {
    let bands: String = (0..60).map(|band| format!(",{}", 400 + 10 * band)).collect();
    let spectrum = ",0.25".repeat(60);
    let seed = format!("id,lon,lat,pH{bands}\n1,5.1,52.1,6{spectrum}\n2,5.2,52.2,<7{spectrum}");
    fuzz(&[&seed], &MAPPINGS, |bytes, context, _| library(bytes, &[], &[], None, context));
    let seed =
        format!("M,Al (%),C,N,P ppm,K,permittivity,{VOLTS}\n0.3,4,0.1,0,400,0,16,1,2,3,4,5,6,7");
    fuzz(&[&seed], &MAPPINGS, |bytes, context, _| blends(bytes, context));
}
