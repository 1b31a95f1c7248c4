//! Rate sheets, and the prescriptions made from them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use geo::{Contains, Point};
use roxmltree::{Document, Node};
use soilflow_formats::Context;
use soilflow_geodata::to_lon_lat;
use soilflow_records::Time;
use soilflow_surveys::{
    Prescription, Result, ZoneRate, ZonedField, export_prescription, export_zones,
};

use crate::exports::check_polygons;
use crate::support::*;

const HEADER: &str = "field_id,zone,zoning_id,rate,unit,product\n";

fn export(fields: &[ZonedField], sheet: &str, out: PathBuf) -> Result<Vec<PathBuf>> {
    let context = Context::new("rates.csv", None, Time(0), &to_lon_lat);
    export_prescription(&Prescription::from_sheet(fields, sheet.as_bytes(), &context)?, &out)
}

/// For the field `north`, with zoning `abc`.
fn sheet(rates: [f64; 3], unit: &str) -> String {
    let rows = (1..)
        .zip(rates)
        .map(|(zone, rate)| format!("north,{zone},abc,{rate},{unit},KAS <27> & Mg\n"));
    HEADER.to_owned() + &rows.collect::<String>()
}

fn element<'a>(document: &'a Document, tag: &str) -> Node<'a, 'a> {
    document.descendants().find(|node| node.has_tag_name(tag)).unwrap()
}

fn number(node: Node, letter: &str) -> f64 {
    node.attribute(letter).unwrap().parse().unwrap()
}

/// The setpoint at a place, as a task controller finds it.
fn setpoint(document: &Document, cells: &[u8], at: Point) -> i32 {
    let [south, west, height, width, columns, rows, length] =
        ["A", "B", "C", "D", "E", "F", "H"].map(|letter| number(element(document, "GRD"), letter));
    assert_eq!([cells.len() as f64, length], [4.0 * columns * rows; 2]);
    let index = ((at.y() - south) / height).floor() * columns + ((at.x() - west) / width).floor();
    i32::from_le_bytes(cells[4 * index as usize..][..4].try_into().unwrap())
}

#[test]
fn a_sheet_keeps_names_as_text_and_reads_back() {
    let names = [
        "007",
        "7",
        "=1+1",
        "-north",
        "1-2",
        "Mar 3",
        "Süd, \"alt\"",
        "Total",
        "# 4",
        "a;=1",
        "NA",
        "'x",
        "1e3",
    ];
    let fields: Vec<_> = (0..)
        .zip(names)
        .map(|(index, name)| zoned(name, &format!("1234e56789{index:02}"), 0.0))
        .collect();
    let folder = Folder::new();
    export_zones(&fields, &folder.path("rates.csv")).unwrap();
    let blank = fs::read(folder.path("rates.csv")).unwrap();
    assert_refused(
        export(&fields, std::str::from_utf8(&blank).unwrap(), folder.path("a.shp")),
        "the rate is missing",
    );

    let (mut reader, mut filled) = (
        csv::Reader::from_reader(&blank[..]),
        csv::WriterBuilder::new().delimiter(b';').from_writer(Vec::new()),
    );
    let headers =
        ["field_id", "zone", "zoning_id", "area_ha", "eca_shallow", "rate", "unit", "product"];
    assert_eq!(reader.headers().unwrap(), &headers[..]);
    filled.write_record(headers).unwrap();
    let mut cells = Vec::new();
    for (index, row) in reader.records().map(Result::unwrap).enumerate() {
        assert!(row[2].starts_with('z'));
        cells.extend((index % 3 == 0).then(|| row[0].to_owned()));
        filled
            .write_record(row.iter().take(5).chain([&*format!("{index},5"), "Kg / Ha", ""]))
            .unwrap();
    }
    assert_eq!(
        cells[..8],
        ["=\"007\"", "7", "'=1+1", "'-north", "=\"1-2\"", "=\"Mar 3\"", "Süd, \"alt\"", "'Total"]
    );
    let filled = String::from_utf8(filled.into_inner().unwrap()).unwrap();
    export(&fields, &filled, folder.path("a.shp")).unwrap();
    let report = check_polygons(&folder, "a.shp", &fields);
    let rates =
        report.lines().filter_map(|line| line.strip_prefix("  rate (Real) = ")?.parse().ok());
    assert_eq!(
        rates.collect::<Vec<f64>>(),
        (0..39).map(|index| f64::from(index) + 0.5).collect::<Vec<_>>()
    );

    export_zones(&fields, &folder.path("rates.csv")).unwrap();
    folder.put("rates.csv", &filled);
    assert_refused(export_zones(&fields, &folder.path("rates.csv")), "not an untouched rate sheet");
}

#[test]
fn rates_that_could_be_wrong_are_refused_with_the_cause() {
    let (folder, fields) =
        (Folder::new(), [zoned("north", "abc", 0.0), zoned("south", "def", 300.0)]);
    let good = sheet([100.0, 150.0, 200.0], "kg/ha");
    for (from, to, words) in [
        ("2,abc", "2,abd", "line 3: the rate was written for zoning abd"),
        ("2,abc", "2,def", "the current zoning of field \"north\" is abc"),
        ("2,abc", "2,", "zoning_id is missing"),
        ("zoning_id", "note", "zoning_id is missing"),
        ("north,2", "west,2", "\"west\" is not among"),
        ("north,2", "north,1", "line 2 gives it a rate too"),
        ("north,2", "north,4", "no such zone"),
        ("north,2,abc,150,kg/ha,KAS <27> & Mg\n", "", "zone 2 of field \"north\" is missing"),
        ("150", "", "the rate is missing"),
        ("150", "-150", "negative"),
        ("150", "lots", "not a number"),
        ("150,kg/ha", "150,", "no unit"),
        ("150,kg/ha", "150,kg", "\"kg\" is none of"),
        ("150,kg/ha", "150,t/ha", "both kg/ha and t/ha"),
        (",rate,", ",rate (lb/ac),", "both kg/ha and lb/ac"),
        ("150,kg/ha,KAS", "150,kg/ha,Urea", "is missing from the sheet for \"KAS"),
        ("150,kg/ha,KAS", "150,kg/ha,\nnorth,2,abc,1,kg/ha,Urea", "the product is missing"),
    ] {
        assert_refused(export(&fields, &good.replace(from, to), folder.path("a.shp")), words);
    }
    let south =
        sheet([1.0; 3], "l/ha").replace(HEADER, "").replace("north", "south").replace("abc", "def");
    assert_refused(export(&fields, &(good + &south), folder.path("a.shp")), "differ in unit");
    assert_refused(
        export(&fields, &sheet([300.0; 3], "m3/ha"), folder.path("a.zip")),
        "more than the 215",
    );
    assert_refused(export(&fields, &sheet([15.0; 3], "g/ha"), folder.path("a.zip")), "too fine");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn units_become_the_setpoints_of_the_data_dictionary() {
    let (folder, fields) = (Folder::new(), [zoned("north", "abc", 0.0)]);
    // 1 lb/ac is 1.120851 kg/ha, 1 gal/ac is 9.353956 l/ha, and 1 ha is 2.471054 ac.
    for (rate, unit, ddi, expected) in [
        (150.0, "kg/ha", "0006", 15_000),
        (2.5, "t ha-1", "0006", 250_000),
        (3.0, "dt/ha", "0006", 30_000),
        (100.0, "lbs per acre", "0006", 11_209),
        (1.0, "ton/ac", "0006", 224_170),
        (200.0, "L/ha", "0001", 2_000_000),
        (20.0, "m³/ha", "0001", 200_000_000),
        (10.0, "gal/ac", "0001", 935_396),
        (32.0, "fl oz/ac", "0001", 23_385),
        (85_000.0, "seeds/ha", "000B", 8_500),
        (300.0, "Körner/m²", "000B", 300_000),
        (32_000.0, "seeds/ac", "000B", 7_907),
        (32.0, "ksds/ac", "000B", 7_907),
    ] {
        export(&fields, &sheet([rate; 3], unit), folder.path("a.zip")).unwrap();
        let mut zip = zip::ZipArchive::new(File::open(folder.path("a.zip")).unwrap()).unwrap();
        let (mut text, mut cells) = (String::new(), Vec::new());
        zip.by_name("TASKDATA/TASKDATA.XML").unwrap().read_to_string(&mut text).unwrap();
        zip.by_name("TASKDATA/GRD00001.BIN").unwrap().read_to_end(&mut cells).unwrap();
        let document = Document::parse(&text).unwrap();
        let found = (
            element(&document, "PDV").attribute("A").unwrap(),
            setpoint(&document, &cells, place(20.0, 20.0)),
        );
        assert_eq!(found, (ddi, expected), "{unit}");
        assert_close(
            &[f64::from(expected) * number(element(&document, "VPN"), "C") / rate],
            &[1.0],
            1e-4,
        );
    }
}

#[test]
fn a_task_has_each_rate_where_its_zone_lies() {
    let (folder, fields) =
        (Folder::new(), [zoned("south", "def", 300.0), zoned("north", "abc", 0.0)]);
    let rates = sheet([100.0, 150.0, 200.0], "kg/ha");
    let written = export(&fields, &rates, folder.path("stick")).unwrap();
    assert_eq!(
        written,
        ["TASKDATA.XML", "GRD00001.BIN"].map(|name| folder.path("stick/TASKDATA").join(name))
    );
    let (text, cells) = (fs::read_to_string(&written[0]).unwrap(), fs::read(&written[1]).unwrap());
    let document = Document::parse(&text).unwrap();
    let places =
        [(20.0, 20.0), (90.0, 20.0), (140.0, 20.0), (20.0, 70.0), (40.0, 40.0), (140.0, 70.0)];
    let found = places.map(|(east, south)| setpoint(&document, &cells, place(east, south)));
    assert_eq!(found, [10_000, 15_000, 15_000, 20_000, 0, 0]);

    let [south, west, height, width, columns] =
        ["A", "B", "C", "D", "E"].map(|letter| number(element(&document, "GRD"), letter));
    for index in 0..cells.len() / 4 {
        let (row, column) = ((index / columns as usize) as f64, (index % columns as usize) as f64);
        let centre = Point::new(west + (column + 0.5) * width, south + (row + 0.5) * height);
        let zone = fields[1].zones.iter().position(|(_, outline)| outline.contains(&centre));
        assert_eq!(
            setpoint(&document, &cells, centre),
            zone.map_or(0, |zone| [10_000, 15_000, 20_000][zone])
        );
    }
    assert_eq!(element(&document, "PDT").attribute("B"), Some("KAS <27> & Mg"));
    let rings = document
        .descendants()
        .filter(|node| node.has_tag_name("LSG"))
        .map(|ring| number(ring, "A"));
    assert_eq!(document.descendants().filter(|node| node.has_tag_name("PLN")).count(), 1);
    assert_eq!(rings.collect::<Vec<_>>(), [1.0, 2.0, 2.0, 1.0]);
    assert_close(
        &[number(element(&document, "PFD"), "D") / 1e4],
        &[fields[1].zones.iter().map(|(zone, _)| zone.area_ha.0).sum()],
        0.01,
    );
    assert_refused(export(&fields, &rates, folder.path("stick/TASKDATA")), "is not empty");
}

/// The field `north` with lime for every zone, and potash for all but the third.
fn recommended() -> ZonedField {
    let rate = |name: &str, zone: i64, rate: Result<f64, &str>| ZoneRate {
        zone,
        name: name.into(),
        product: name.to_uppercase(),
        unit: "kg/ha".into(),
        rate: rate.map_err(Into::into),
        cell_rates: None,
    };
    let lime = (1..=3).map(|zone| rate("lime", zone, Ok(1000.0 * zone as f64)));
    let potash =
        (1..).zip([Ok(50.0), Ok(80.0), Err("no k")]).map(|(zone, own)| rate("potash", zone, own));
    let boron = (1..=3).map(|zone| rate("boron", zone, Err("no b")));
    ZonedField { rates: lime.chain(potash).chain(boron).collect(), ..zoned("north", "abc", 0.0) }
}

/// The different setpoints of the cells of a task with two products.
fn pairs(grid: &Path) -> Vec<[i32; 2]> {
    let bytes = fs::read(grid).unwrap();
    let setpoints = Vec::from_iter(bytes.as_chunks().0.iter().map(|it| i32::from_le_bytes(*it)));
    Vec::from_iter(std::collections::BTreeSet::from_iter(setpoints.as_chunks().0.iter().copied()))
}

#[test]
fn recommended_rates_go_into_one_task_and_a_gap_is_zero_only_when_asked() {
    let (folder, fields) = (Folder::new(), [recommended()]);
    assert_refused(
        Prescription::recommended(&fields, false).map(drop),
        "zone 3 of field \"north\" has no rate of \"potash\": no k",
    );
    let (prescriptions, warnings) = Prescription::recommended(&fields, true).unwrap();
    assert!(
        warnings[0].contains("\"boron\" is left out")
            && warnings[1].starts_with("Nothing is applied")
    );
    let task = export_prescription(&prescriptions, &folder.path("stick")).unwrap();
    assert_eq!(pairs(&task[1]), [[0, 0], [100_000, 5_000], [200_000, 8_000], [300_000, 0]]);
    export_prescription(&prescriptions, &folder.path("a.shp")).unwrap();
    assert!(check_polygons(&folder, "a-lime.shp", &fields).contains("product (String) = LIME"));
    assert!(check_polygons(&folder, "a-potash.shp", &fields).contains("client (String) = Client"));

    // The sheet may be written again until somebody changes it.
    (0..2).for_each(|_| drop(export_zones(&fields, &folder.path("rates.csv")).unwrap()));
    let sheet = fs::read_to_string(folder.path("rates.csv")).unwrap();
    let lines = sheet.lines().filter(|line| !line.contains("boron"));
    let sheet = Vec::from_iter(lines).join("\n").replace(",,kg/ha", ",65,kg/ha");
    let task = export(&fields, &sheet, folder.path("other")).unwrap();
    assert_eq!(pairs(&task[1])[1..], [[100_000, 5_000], [200_000, 8_000], [300_000, 6_500]]);
    folder.put("rates.csv", sheet);
    assert_refused(export_zones(&fields, &folder.path("rates.csv")), "not an untouched");
}

#[test]
fn rates_by_cell_take_the_place_of_their_zone_s() {
    let (folder, mut field) = (Folder::new(), recommended());
    let by_cell = |_, east: f64, _| if east < 21.0 { 700.5 } else { f64::NAN };
    folder.raster("cells.tif", &LATTICE, &["rate"], by_cell);
    field.rates.retain(|rate| rate.name == "lime");
    field.rates.iter_mut().for_each(|rate| rate.cell_rates = Some(folder.path("cells.tif")));
    let fields = [field];
    let (prescriptions, _) = Prescription::recommended(&fields, false).unwrap();
    let task = export_prescription(&prescriptions, &folder.path("stick")).unwrap();
    let (text, cells) = (fs::read_to_string(&task[0]).unwrap(), fs::read(&task[1]).unwrap());
    let document = Document::parse(&text).unwrap();
    let places = [(12.0, 20.0), (14.0, 70.0), (30.0, 20.0), (90.0, 20.0)];
    let found = places.map(|(east, south)| setpoint(&document, &cells, place(east, south)));
    assert_eq!(found, [70_050, 70_050, 100_000, 200_000]);

    export_prescription(&prescriptions, &folder.path("a.shp")).unwrap();
    let report = folder.run("ogrinfo -al a.shp");
    let column = |name: &str| {
        Vec::from_iter(
            report.lines().filter_map(|line| line.strip_prefix(name)?.parse::<f64>().ok()),
        )
    };
    assert_eq!(column("  rate (Real) = "), [700.5, 1000.0, 2000.0, 700.5, 3000.0]);
    let area_ha = fields[0].zones.iter().map(|(zone, _)| zone.area_ha.0).sum();
    assert_close(&[column("  area_ha (Real) = ").iter().sum()], &[area_ha], 0.01);
}
