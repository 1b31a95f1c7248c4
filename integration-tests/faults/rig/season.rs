//! A small simulated season, with input of every kind and some that must be rejected.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use soilflow_records::Rgb;

use super::nisshi::Nisshi;
use super::{Tables, run, walk};
use crate::support::survey::{eca_stripes, photo, soil};
use crate::support::{Farm, PROBE_HEADER, hour, land};

pub const NOW: &str = "2026-05-04T00:00:00Z";
pub const PARTITIONS: i32 = 3;
const FIELDS: usize = 2;

const SETTINGS: &str = "name = 'Simulated'
[[alerts]]
name = 'dry'
property = 'moisture'
below = 0.24
clear_at = 0.28
[[alerts]]
name = 'irrigate'
property = 'moisture'
limit = 'FAO-56'
[[recommendations]]
name = 'potash'
product = 'Potash'
unit = 'kg/ha'
rate = '400 - k'
by_cell = true
[notify]
old_after = '30days'
[maps]
properties = ['k']
cell_m = 20
[zones]
count = 2
cell_m = 8
[resnet]
weights = ''
[photos]
thresholds = { k = [199, 200] }
network = 'cnn'
size = 16
epochs = 2
";

/// One file, or a recording's two.
pub struct Piece {
    pub kind: &'static str,
    pub name: String,
    pub content: Vec<u8>,
    pub sigmf: Option<Vec<u8>>,
    /// How many records and rejects it makes.
    pub records: usize,
    /// Its partition, if there is a broker. Without one it goes into the inbox.
    pub partition: Option<i32>,
}

impl Piece {
    pub fn deliver(&self, farm: &Farm, broker: Option<&Nisshi>) {
        let Piece { kind, name, content, .. } = self;
        let file = ("file", name.as_bytes());
        match (broker.zip(self.partition), &self.sigmf) {
            (None, None) => farm.write(&format!("inbox/{kind}/{name}"), content),
            (None, Some(meta)) => {
                farm.write(&format!("inbox/{kind}/{name}.sigmf-data"), content);
                farm.write(&format!("inbox/{kind}/{name}.sigmf-meta"), meta);
            }
            (Some((broker, partition)), Some(meta)) => {
                broker.send(kind, partition, &[file, ("sigmf", meta)], content)
            }
            (Some((broker, partition)), None) if *kind == "scenes" => {
                farm.write(&format!("data/outbox/{name}"), content);
                broker.send(kind, partition, &[file, ("reference", name.as_bytes())], b"");
            }
            (Some((broker, partition)), None) => broker.send(kind, partition, &[file], content),
        }
    }
}

/// With the season's fields, nodes and settings, and these further settings.
pub fn farm(settings: &str) -> Farm {
    let farm = Farm::unmade();
    farm.write("farm.toml", format!("{SETTINGS}{settings}"));
    farm.write(
        "fields.geojson",
        land::fields(FIELDS).replace(
            r#""field_id""#,
            r#""crop":"maize","planted":"2026-04-25","texture":"loam","field_id""#,
        ),
    );
    let row = |(field, node)| {
        format!("{node},{},{},20\n", land::centre(field % FIELDS).0, land::centre(0).1)
    };
    let rows: String = ["sim-000", "p0", "p1", "p2"].into_iter().enumerate().map(row).collect();
    farm.write("nodes.csv", format!("node_id,lon,lat,depth_cm\n{rows}"));
    farm
}

/// One clean run's tables, with all input in the inbox or with most of it on a broker.
pub fn clean(broker: Option<&Nisshi>) -> Tables {
    let farm = farm(&broker.map(Nisshi::settings).unwrap_or_default());
    PIECES.iter().for_each(|piece| piece.deliver(&farm, broker));
    run(&farm);
    let tables = Tables::of(&farm);
    assert_eq!(tables.empty(), ["field_changes"], "the season has one campaign");
    assert_eq!(
        Tables::taken_in(&farm),
        PIECES.iter().map(|piece| piece.records).sum::<usize>(),
        "{tables:#?}"
    );
    tables
}

pub static CLEAN_WITH_BROKER: LazyLock<Tables> =
    LazyLock::new(|| clean(Some(&Nisshi::with_every_topic("127.0.0.1"))));

pub static PIECES: LazyLock<Vec<Piece>> = LazyLock::new(|| {
    let (scratch, mut pieces) = (Farm::unmade(), Vec::new());
    radio(&scratch, &mut pieces);
    probes(&mut pieces);
    water(&mut pieces);
    surveys(&scratch, &mut pieces);
    let sheet = land::sheet(21, land::potassium);
    tables(&mut pieces, "samples", &sheet, 7);
    for field in 0..14 {
        let light = if land::potassium(field) < 200.0 { 1.0 } else { 0.5 };
        add(&mut pieces, "photos", "jpg", photo(light, field as u64, Some(land::centre(field))), 1);
    }
    for (number, day) in [12, 20].into_iter().enumerate() {
        let path = scratch.outside(&format!("{number}.tif"));
        land::scene(Path::new(&path), &format!("2026-03-{day}T10:00:00Z"), &land::wavelengths());
        add(&mut pieces, "scenes", "tif", fs::read(path).unwrap(), 1);
    }
    for (kind, ending) in [("samples", "csv"), ("photos", "jpg"), ("eca", "csv"), ("eca", "csv")] {
        add(&mut pieces, kind, ending, "this,is\nnot,data\n", 1);
    }
    pieces
});

/// The second of each kind goes to the inbox, and then every fourth.
fn add<'a>(
    pieces: &'a mut Vec<Piece>,
    kind: &'static str,
    ending: &str,
    content: impl Into<Vec<u8>>,
    records: usize,
) -> &'a mut Piece {
    let number = pieces.iter().filter(|piece| piece.kind == kind).count() as i32;
    let partition = (number % 4 != 1).then_some(number % PARTITIONS);
    let name = format!("{kind}-{number}.{ending}");
    pieces.push_mut(Piece { kind, name, content: content.into(), sigmf: None, records, partition })
}

/// Cuts a table into files of so many rows.
fn tables(pieces: &mut Vec<Piece>, kind: &'static str, table: &str, rows: usize) {
    let lines: Vec<_> = table.lines().collect();
    for part in lines[1..].chunks(rows) {
        add(pieces, kind, "csv", format!("{}\n{}\n", lines[0], part.join("\n")), part.len());
    }
}

fn radio(scratch: &Farm, pieces: &mut Vec<Piece>) {
    let out = scratch.outside("simulated");
    scratch.ok(&[
        "simulate", "--nodes", "2", "--span", "3days", "--every", "12h", "--end", NOW, "--out",
        &out,
    ]);
    let read = |kind| {
        Vec::from_iter(walk(&Path::new(&out).join(kind)).iter().map(|path| fs::read(path).unwrap()))
    };
    for pair in read("chirps").chunks(2) {
        add(pieces, "chirps", "iq", pair[0].clone(), 1).sigmf = Some(pair[1].clone());
    }
    tables(pieces, "vnir", str::from_utf8(&read("vnir")[0]).unwrap(), 3);
}

/// Three probes that are wetted and then dry out, one after the other.
fn probes(pieces: &mut Vec<Piece>) {
    let mut table = String::from(PROBE_HEADER);
    for at in (-96..72_i64).step_by(6) {
        for node in 0..3 {
            let since_rain = (at + 96 + 30 * node) % 114;
            let moisture = 0.15 + 0.19 * (-since_rain as f64 / 60.0).exp();
            table += &format!("p{node},{},{moisture:.3}\n", hour(at));
        }
        if at % 42 == 0 {
            table += &format!("p0,day {at},0.2\n");
        }
    }
    tables(pieces, "probes", &table, 6);
}

fn water(pieces: &mut Vec<Piece>) {
    let row =
        |day: i64| format!("home,{},{},4\n", &hour(24 * day)[..10], 12 * i64::from(day % 5 == 0));
    let days: String = (-6..3).map(row).collect();
    tables(pieces, "weather", &format!("station_id,time,rain,et0\n{days}"), 3);
    tables(pieces, "irrigation", "field_id,time,applied\nf00,2026-04-28,10\nf01,2026-05-02,15", 1);
}

fn surveys(scratch: &Farm, pieces: &mut Vec<Piece>) {
    let fields = scratch.outside("fields.geojson");
    fs::write(&fields, land::fields(10)).unwrap();
    // The flights are over other land, since gridding them would need ResNet's weights.
    let flown = soilflow_geodata::fields(fields.as_ref()).unwrap().split_off(10 - FIELDS);
    for (number, field) in flown.iter().enumerate() {
        for (kind, column, shift) in [
            ("eca", "ECa shallow (mS/m)", 0.0),
            ("elevation", "Elevation (m)", 0.0001),
            ("yield", "Yield", -0.0001),
        ] {
            add(
                pieces,
                kind,
                "csv",
                eca_stripes(number, shift).replace("ECa shallow (mS/m)", column),
                1,
            );
        }
        let map =
            land::fields(number + 1).replace(r#""field_id""#, r#""symbol":"Sl3D","field_id""#);
        add(pieces, "soil-maps", "geojson", map, 1);
        let lattice = soilflow_surveys::grid(&field.boundary, 4.0).unwrap().lattice.refined(2, 0);
        let halves =
            [0.5, 1.0].map(|light| soil(light, 7, lattice.columns, lattice.rows / 2).pixels);
        let image = Rgb { width: lattice.columns, height: lattice.rows, pixels: halves.concat() };
        let path = scratch.outside("flight.tif");
        soilflow_surveys::write_rgb(path.as_ref(), &lattice, &image).unwrap();
        add(pieces, "drone", "tif", fs::read(path).unwrap(), 1);
    }
}
