//! The files of survey rigs and yield monitors, with no mapping.

use super::case;
use crate::support::{Farm, assert_has, number};

/// What each column of the one input was read as, by header.
fn read_as(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT header, read_as FROM input_columns WHERE read_as IS NOT NULL ORDER BY 2")
}

#[test]
fn cmd_veris_and_emagpy_files_give_their_points() {
    let cmd =
        ["Cond.2[mS/m],eca_deep", "Cond.1[mS/m],eca_shallow", "Latitude,lat", "Longitude,lon"];
    let veris = ["column 4,eca_deep", "column 3,eca_shallow", "column 2,lat", "column 1,lon"];
    let emagpy = ["HCP1.18f10000h0,eca_deep", "HCP0.32f10000h0,eca_shallow", "lat,lat", "lon,lon"];
    for (name, columns, edge, lon, south) in [
        ("cmd-nmea-positions", cmd, "east", -1.5, 52.166_667),
        ("cmd-short-rows", cmd, "east", -1.5, 52.166_667),
        ("headerless-survey", veris, "west", -93.5, 42.0),
        ("eca-inphase-suggested", emagpy, "west", -1.5, 52.17),
    ] {
        let farm = Farm::new("");
        farm.copy(&case(name), "inbox/eca");
        farm.run();
        assert_eq!(farm.rejects(), "", "{name}");
        let layer = farm.sql("SELECT * FROM layers").remove(0);
        assert_has(layer["content"].as_str().unwrap(), "6 points");
        let error = (number(&layer[edge]) - lon).abs() + (number(&layer["south"]) - south).abs();
        assert!(error < 1e-6, "{layer}");
        assert_eq!(read_as(&farm), columns, "{name}");
    }
}

#[test]
fn five_numbers_under_another_name_are_asked_about_and_then_read_by_position() {
    let farm = Farm::new("");
    let rows = std::fs::read(case("headerless-survey").join("VSEC0001.DAT")).unwrap();
    farm.write("inbox/eca/north.dat", rows);
    farm.run();
    assert_has(&farm.rejects(), "# columns = {");
    assert_eq!(farm.count("layers"), 0);
    let columns = "columns = { lon = 1, lat = 2, eca_shallow = 3, eca_deep = 4 }";
    farm.write("farm.toml", format!("[[mappings]]\nfiles = 'north.dat'\n{columns}\n"));
    farm.run();
    assert_has(&farm.lines("SELECT content FROM layers")[0], "6 points");
}

#[test]
fn ag_leader_flow_becomes_yield_whatever_the_speed() {
    let (farm, (lon, lat)) = (Farm::new(""), crate::support::land::centre(0));
    farm.write("fields.geojson", crate::support::land::fields(1));
    // The north yields twice as much, and is driven at half the speed, so the flow is even.
    let row = |index: i32| {
        let [east, north] = [index % 20, index / 20].map(|step| (f64::from(step) - 9.5) * 0.00004);
        let (inches, time) = (if north > 0.0 { 40 } else { 80 }, 1_760_000_000 + index);
        let (lon, lat, flow) = (lon + east, lat + north, 20.0 + 0.1 * f64::from(index * 7 % 5));
        format!(
            "{lon:.6},{lat:.6},{flow:.1},{time},1,{inches},240,15.5,33,1,2001,\"F1:Home\",\"L1:\",\"Corn\",7,0,310.2\r\n"
        )
    };
    farm.write("inbox/yield/home.txt", (0..400).map(row).collect::<String>());
    farm.run();
    assert_eq!(farm.rejects(), "");
    assert_has(&farm.lines("SELECT content FROM layers")[0], "400 points");
    let mean = |side: &str| {
        let query = format!("SELECT avg(relative_yield) AS mean FROM zone_cells WHERE {side}");
        number(&farm.sql(&query)[0]["mean"])
    };
    let ratio = mean(&format!("lat > {}", lat + 1e-4)) / mean(&format!("lat < {}", lat - 1e-4));
    assert!((ratio - 2.0).abs() < 0.05, "{ratio}");
}
