//! Locked zones, the user's own zones, and lab results by zone.

use serde_json::json;

use super::surveyed;
use crate::support::survey::eca_stripes;
use crate::support::{Farm, assert_has, land, number};

const ZONES: &str = "SELECT zone, zoning_id, area_ha, outline FROM zones ORDER BY 1";
const PH: &str = "SELECT zone, value, rests_on FROM zone_estimates WHERE preferred ORDER BY 1";

/// Rectangles, by their west, south, east and north edges as shares of the first field of [`land`].
fn rectangles(column: &str, all: &[(&str, [f64; 4])]) -> String {
    let (lon, lat) = land::centre(0);
    let feature = |(name, [west, south, east, north]): &(&str, [f64; 4])| {
        let ring = [(west, south), (east, south), (east, north), (west, north), (west, south)]
            .map(|(x, y)| [lon + 0.0008 * (x - 0.5), lat + 0.0008 * (y - 0.5)]);
        let geometry = json!({"type": "Polygon", "coordinates": [ring]});
        json!({"type": "Feature", "properties": {column: name}, "geometry": geometry})
    };
    json!({"type": "FeatureCollection", "features": Vec::from_iter(all.iter().map(feature))})
        .to_string()
}

fn area_ha(farm: &Farm, table: &str) -> f64 {
    number(&farm.sql(&format!("SELECT sum(area_ha) AS ha FROM {table}"))[0]["ha"])
}

#[test]
fn locked_zones_outlast_new_data_a_rebuild_a_new_boundary_and_the_field_itself() {
    let farm = surveyed("");
    farm.run();
    let cells = || farm.lines("SELECT lon, lat, zone FROM zone_cells ORDER BY 1, 2");
    let (before, cells_before) = (farm.lines(ZONES), cells());
    assert_has(&farm.ok(&["zones", "lock"]), "Locked 2 zones of field f00");

    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.00028));
    farm.run();
    assert_has(
        &farm.problems(),
        "field f00: new data or settings would draw its locked zones very",
    );
    farm.ok(&["zones", "lock", "--field", "F00"]);
    assert_eq!(farm.problems(), "");
    assert_eq!(farm.count("zones WHERE locked AND note LIKE '%in another zone'"), 2);
    // Old blobs that nothing refers to are deleted, such as the features that the zones came from.
    let blobs =
        || std::fs::read_dir(farm.root().join("data/blobs")).unwrap().map(|it| it.unwrap().path());
    let count = blobs().count();
    blobs().for_each(|blob| {
        std::fs::File::open(blob).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap()
    });
    farm.run();
    assert!(blobs().count() < count);
    farm.ok(&["rebuild"]);
    assert_eq!((farm.lines(ZONES), cells()), (before.clone(), cells_before));

    // The field loses its west, and gains land in the east.
    farm.write("fields.geojson", rectangles("name", &[("f00", [0.5, 0.0, 2.0, 1.0])]));
    farm.run();
    assert_eq!(farm.count("zones WHERE locked AND note LIKE '%some land has no zone%'"), 2);
    let share = area_ha(&farm, "zones") / area_ha(&farm, "fields");
    assert!((0.45..0.55).contains(&share), "{share}");

    farm.write("fields.geojson", rectangles("name", &[("other", [5.0, 0.0, 6.0, 1.0])]));
    farm.run();
    assert_has(&farm.problems(), "field f00: its zones are locked, and the farm has no such field");
    farm.write("fields.geojson", land::fields(2));
    farm.run();
    assert_eq!(farm.lines(ZONES), before);

    assert_has(
        &farm.fails(&["zones", "unlock", "--field", "f01"]),
        "are not locked; these are: f00",
    );
    farm.ok(&["zones", "unlock"]);
    assert_ne!(farm.lines(ZONES), before);
    assert_eq!((farm.count("zones WHERE locked"), farm.problems()), (0, String::new()));
}

#[test]
fn results_stay_with_the_zones_that_they_were_taken_in() {
    let farm = surveyed("");
    farm.run();
    // The sheet comes with a survey that is high in the north, which turns the numbers round.
    let sheet =
        "sample_id,field_id,zone,date,pH\na,f00,1,2026-03-01,5.2\nb,f00,Zone 2,2026-03-01,6.8\n";
    farm.write("inbox/samples/lab.csv", format!("{sheet}c,f00,7,2026-03-01,6.0\n"));
    let turned = eca_stripes(0, 0.0)
        .replace(",19.", ",119.")
        .replace(",20.", ",120.")
        .replace(",21.", ",121.");
    farm.write("inbox/eca/survey.csv", turned);
    farm.run();
    // Their border has moved by a cell, so one takes a little of the other's value.
    let rounded = farm.lines(&PH.replace("value", "round(value)"));
    assert_eq!(rounded, ["1,7.0,earlier zones", "2,5.0,earlier zones"]);
    assert_has(&farm.problems(), "names its zone \"7\", and the zones are 1, 2");

    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0));
    farm.ok(&["retract", "sample", "c"]);
    farm.run();
    assert_eq!(farm.lines(PH), ["1,5.2,zone samples", "2,6.8,zone samples"]);
    assert_eq!(farm.problems(), "");

    // They were in fact taken in a west and an east half.
    let halves = [("1", [0.0, 0.0, 0.5, 1.0]), ("2", [0.5, 0.0, 1.0, 1.0])];
    let file = farm.outside("halves.geojson");
    std::fs::write(&file, rectangles("zone", &halves)).unwrap();
    assert_has(&farm.ok(&["zones", "lock", "--from", &file]), "--with-samples");
    assert_eq!(
        farm.count("zone_estimates WHERE rests_on = 'earlier zones' AND abs(value - 6) < 0.2"),
        2
    );
    farm.ok(&["zones", "lock", "--field", "f00", "--with-samples"]);
    assert_eq!(farm.lines(PH), ["1,5.2,zone samples", "2,6.8,zone samples"]);
}

#[test]
fn own_polygons_are_sampled_and_spread_under_names_that_stay_text() {
    let recommendation =
        "[[recommendations]]\nname = 'lime'\nproduct = '=1+1'\nunit = 't/ha'\nrate = '7 - ph'";
    let farm = Farm::new(&format!("client = '<script>'\n{recommendation}"));
    farm.write("fields.geojson", rectangles("name", &[("=cmd()", [0.0, 0.0, 1.0, 1.0])]));
    farm.run();
    let (file, task) = (farm.outside("own.geojson"), farm.outside("TASKDATA"));
    let lock = ["zones", "lock", "--from", &file];
    for (zones, words) in [
        (&[("1", [0.0, 0.0, 0.7, 1.0]), ("2", [0.3, 0.0, 1.0, 1.0])][..], "overlap on 40%"),
        (&[("1", [3.0, 0.0, 4.0, 1.0])], "cover none of the farm's fields"),
    ] {
        std::fs::write(&file, rectangles("zone", zones)).unwrap();
        assert_has(&farm.fails(&lock), words);
    }
    // One reaches past the boundary, and the other stops short of it.
    let zones = [("wet", [-0.2, -0.2, 0.25, 1.2]), ("@dry", [0.25, 0.02, 0.97, 0.98])];
    std::fs::write(&file, rectangles("Zone", &zones)).unwrap();
    farm.ok(&lock);
    let shares = format!("zone, round(area_ha / {}, 2)", area_ha(&farm, "fields"));
    assert_eq!(
        farm.lines(&format!("SELECT {shares} FROM zones ORDER BY name")),
        ["1,0.75", "2,0.25"]
    );

    farm.ok(&[
        "export",
        "sampling-plan",
        "--by-zone",
        "--edge",
        "3",
        "--out",
        &farm.outside("plan"),
    ]);
    let read = |name: &str| std::fs::read_to_string(farm.outside(name)).unwrap();
    let sheet = read("plan-lab.csv");
    farm.write("inbox/samples/lab.csv", sheet.replacen(",15,", ",15,5.5", 1));
    farm.run();
    assert_eq!(
        (farm.rejects(), farm.lines(PH)),
        (String::new(), vec!["1,5.5,zone samples".into()])
    );
    let export = ["export", "prescription", "--out", &task];
    assert_has(&farm.fails(&export), "zone 2 of field \"=cmd()\" has no rate of \"lime\"");

    let rates = farm.outside("rates.csv");
    farm.ok(&["export", "zones", "--out", &rates]);
    for text in [sheet, read("plan.csv"), read("rates.csv")] {
        assert!(!text.split([',', '\n']).any(|cell| cell.starts_with(['=', '@'])), "{text}");
    }
    std::fs::write(&rates, read("rates.csv").replace(",,t/ha", ",2,t/ha")).unwrap();
    farm.ok(&[&export[..], &["--rates", &rates]].concat());
    let xml = read("TASKDATA/TASKDATA.XML");
    ["B=\"&lt;script&gt;\"", "B=\"=1+1\"", "C=\"=cmd()\""]
        .iter()
        .for_each(|text| assert_has(&xml, text));
    let grid = std::fs::read(format!("{task}/GRD00001.BIN")).unwrap();
    let setpoints = grid.chunks(4).map(|bytes| i32::from_le_bytes(bytes.try_into().unwrap()));
    assert_eq!(
        std::collections::BTreeSet::from_iter(setpoints.filter(|it| *it > 0)),
        [150_000, 200_000].into()
    );
}
