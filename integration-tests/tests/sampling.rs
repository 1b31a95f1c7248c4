//! Sampling plans. `operators/sampling` tests their geometry.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use soilflow_records::{LonLat, real};

use crate::support::hot_spot::{self, collection, rectangle};
use crate::support::{Farm, assert_has, land, read_csv, survey};

type Row = HashMap<String, String>;

fn plan(farm: &Farm, options: &[&str]) -> Vec<Row> {
    farm.ok(&[&["export", "sampling-plan", "--out", &farm.outside("plan")][..], options].concat());
    read_csv(Path::new(&farm.outside("plan.csv")))
}

fn place(row: &Row) -> LonLat {
    LonLat { lon: real(row["lon"].parse().unwrap()), lat: real(row["lat"].parse().unwrap()) }
}

/// In metres east and south of the corner of [`hot_spot`]'s farm, whose grid points north.
fn metres(row: &Row) -> (f64, f64) {
    let (corner, at) = (hot_spot::place((0.0, 0.0)), place(row));
    let far = hot_spot::place((1000.0, 1000.0));
    let share = |at: f64, from: f64, to: f64| 1000.0 * (at - from) / (to - from);
    (share(at.lon.0, corner.lon.0, far.lon.0), share(at.lat.0, corner.lat.0, far.lat.0))
}

fn walk_m(rows: &[Row]) -> f64 {
    rows.windows(2).map(|step| place(&step[0]).distance_m(place(&step[1]))).sum()
}

#[test]
fn a_field_with_no_samples_and_no_run_gets_a_plan_that_a_gps_reads() {
    let farm = Farm::new("");
    assert_has(
        &farm.fails(&["export", "sampling-plan", "--out", &farm.outside("plan")]),
        "boundaries",
    );
    let field = |from, to, name| rectangle(from, to, json!({"field_id": name}), hot_spot::place);
    let fields = [
        field((0.0, 0.0), (600.0, 400.0), "=Ash & <Elm>"),
        field((700.0, 0.0), (716.0, 900.0), "Strip"),
    ];
    farm.write("fields.geojson", collection(fields));

    let rows = plan(&farm, &["-n", "30", "--field", "=ash & <elm>"]);
    assert_eq!((rows.len(), rows[0]["field_id"].as_str()), (30, "'=Ash & <Elm>"));
    let is_inside = |(east, south)| (14.5..585.5).contains(&east) && (14.5..385.5).contains(&south);
    assert!(rows.iter().map(metres).all(is_inside), "{rows:?}");
    // 27 places on 24 ha are 94 m apart, and three have a neighbour, which is visited next.
    assert!(walk_m(&rows) < 1.15 * 26.0 * 94.0, "{}", walk_m(&rows));
    let pairs = rows
        .windows(2)
        .filter(|step| !step[0]["pair"].is_empty() && step[0]["pair"] == step[1]["pair"]);
    assert_eq!(pairs.filter(|pair| (8.0..11.0).contains(&walk_m(pair))).count(), 3, "{rows:?}");
    assert_eq!(plan(&farm, &["-n", "30", "--field", "=ash & <elm>"]), rows);

    for layer in ["waypoints", "route_points"] {
        let options =
            ["-f", "CSV", "/vsistdout/", &farm.outside("plan.gpx"), layer, "-select", "name"];
        let read = Command::new("ogr2ogr")
            .args(options)
            .args(["-lco", "GEOMETRY=AS_XY"])
            .output()
            .unwrap();
        let expected = rows
            .iter()
            .map(|row| format!("{},{},{}", row["lon"], row["lat"], &row["sample_id"][1..]));
        let lines = String::from_utf8(read.stdout).unwrap();
        assert_eq!(Vec::from_iter(lines.lines().skip(1)), Vec::from_iter(expected));
    }

    let rows = plan(&farm, &[]);
    let strip: Vec<_> = rows.iter().filter(|row| row["field_id"] == "Strip").map(metres).collect();
    assert_eq!(rows.len(), 24 + 5);
    assert!(
        !strip.is_empty() && strip.iter().all(|(east, _)| (705.0..711.0).contains(east)),
        "{strip:?}"
    );
    let unknown = ["export", "sampling-plan", "--field", "Oak", "--out", &farm.outside("plan")];
    assert_has(&farm.fails(&unknown), "no field \"Oak\"; the farm has: =Ash & <Elm>, Strip");
}

#[test]
fn each_zone_gets_its_share() {
    let farm = Farm::new("[zones]\ncount = 2\n");
    farm.write("fields.geojson", land::fields(1));
    // A quarter of the field is the northern stripe.
    farm.write("inbox/eca/survey.csv", survey::eca_stripes(0, 0.0002));
    farm.run();
    let rows = plan(&farm, &["-n", "7", "--edge", "5"]);
    let is_north = |row: &Row| place(row).lat.0 > land::centre(0).1 + 0.0002;
    assert!(
        rows.iter().all(|row| row["zone"] == if is_north(row) { "1" } else { "2" }),
        "{rows:?}"
    );
    assert_eq!(rows.iter().filter(|row| is_north(row)).count(), 2, "{rows:?}");
}

#[test]
fn a_plan_from_a_map_keeps_off_the_edges_and_comes_in_walking_order() {
    let farm = hot_spot::farm(hot_spot::RULE);
    let samples = hot_spot::sampled().into_iter().map(hot_spot::lead);
    farm.write("inbox/samples/lab.csv", hot_spot::sheet(samples));
    farm.run();
    let rows = plan(&farm, &["-n", "25"]);
    assert!(
        rows.len() == 25 && rows[0]["rank"] == "1" && !rows[0]["probability"].is_empty(),
        "{rows:?}"
    );
    // Each field is 5 m inside a square of 400 m.
    let is_inside = |metres: f64| (19.5..380.5).contains(&(metres % 400.0));
    assert!(
        rows.iter().map(metres).all(|(east, south)| is_inside(east) && is_inside(south)),
        "{rows:?}"
    );
    let mut by_rank = rows.clone();
    by_rank.sort_by_key(|row| row["rank"].parse::<usize>().unwrap());
    assert!(walk_m(&rows) < 0.6 * walk_m(&by_rank));
    let gpx = std::fs::read_to_string(farm.outside("plan.gpx")).unwrap();
    assert_eq!(gpx.matches("<wpt ").count(), 25);

    assert!(plan(&farm, &["--field", "a1"]).iter().all(|row| row["field_id"] == "a1"));
    assert!(plan(&farm, &["--spread"]).iter().all(|row| row["probability"].is_empty()));

    // The hot spot lies in the east of b2, and a zone without a composite takes the map's mean.
    let half = |zone: u8, west: f64| {
        rectangle((west, 400.0), (west + 200.0, 800.0), json!({"zone": zone}), hot_spot::place)
    };
    let file = farm.outside("halves.geojson");
    std::fs::write(&file, collection([half(1, 400.0), half(2, 600.0)])).unwrap();
    farm.ok(&["zones", "lock", "--from", &file]);
    let mapped =
        "SELECT zone, rests_on FROM zone_estimates WHERE preferred AND low < value ORDER BY value";
    assert_eq!(farm.lines(mapped), ["1,map", "2,map"]);
}
