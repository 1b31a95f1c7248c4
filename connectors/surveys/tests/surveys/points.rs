//! Columns and units of points.

use soilflow_records::{Kind, Surface};

use crate::support::*;

/// One point with some columns.
fn table(headers: &str, cells: &str) -> Folder {
    let (folder, point) = (Folder::new(), place(10.0, 20.0));
    folder.put("a.csv", format!("lon,lat,{headers}\n{},{},{cells}\n", point.x(), point.y()));
    folder
}

#[test]
fn headers_tell_quantity_depth_and_unit() {
    let both = |shallow, deep| vec![("eca_shallow", shallow), ("eca_deep", deep)];
    for (kind, headers, cells, expected) in [
        (Kind::Eca, "Depth,EC_0_2", "1,20", vec![("eca_shallow", 20.0)]),
        (Kind::Eca, "EM38", "20", vec![("eca_shallow", 20.0)]),
        (Kind::Eca, "ECa deep", "20", vec![("eca_deep", 20.0)]),
        (Kind::Eca, "ECa_deep,ECa_shallow", "30,20", both(20.0, 30.0)),
        (Kind::Eca, "EC SH,EC DP,EC Ratio", "20,30,1.5", both(20.0, 30.0)),
        (Kind::Eca, "ECSH,ECDP", "20,30", both(20.0, 30.0)),
        (Kind::Eca, "CV-1.0m,IV-1.0m,CV-0.5m,IV-0.5m", "30,1,20,1", both(20.0, 30.0)),
        (
            Kind::Eca,
            "Cond.1[mS/m],Inph.1[ppt],Cond.2[mS/m],Cond.3[mS/m],Inv.Cond.1[mS/m]",
            "20,1,25,30,9",
            both(20.0, 30.0),
        ),
        (
            Kind::Eca,
            "HCP1.18f10000h0,HCP0.32f10000h0_inph,HCP0.32f10000h0",
            "30,1,20",
            both(20.0, 30.0),
        ),
        (Kind::Eca, "HCP1QP,HCP1IP,PRP1QP,HCP2QP,PRP2QP", "25,1,20,30,22", both(20.0, 30.0)),
        (Kind::Yield, "Flow,Interval,Distance,Swath,Moisture", "10,2,4,2,20", vec![("yield", 2.0)]),
        (Kind::Eca, "EC90 (mS m-1),EC30 (mS m-1)", "30,20", both(20.0, 30.0)),
        (Kind::Eca, "ECa 0-30 cm (dS/m),ECa 0-90 cm", "0.2,0.3", both(20.0, 30.0)),
        (Kind::Eca, "eca_shallow_mS_m,eca_deep_dSm", "20,0.3", both(20.0, 30.0)),
        (Kind::Eca, "Conductivity [µS/cm]", "200", vec![("eca_shallow", 20.0)]),
        (Kind::Eca, "ERa", "50", vec![("eca_shallow", 20.0)]),
        (Kind::Eca, "ECa (Ω·m)", "50", vec![("eca_shallow", 20.0)]),
        (Kind::Elevation, "Elevation (ft)", "100", vec![("elevation", 30.48)]),
        (Kind::Elevation, "elev_ft,height", "100,2", vec![("elevation", 30.48)]),
        (Kind::Elevation, "ELEVFT", "100", vec![("elevation", 30.48)]),
        (Kind::Elevation, "Höhe (m ü. NN)", "100", vec![("elevation", 100.0)]),
        (Kind::Elevation, "z", "100", vec![("elevation", 100.0)]),
        (Kind::Yield, "Wet_Yield,Dry_Yield,Moisture", "9,8,14", vec![("yield", 8.0)]),
        (Kind::Yield, "Yld Mass(Wet)(lb/ac),Yld Vol(Dry)(bu/ac)", "9,8", vec![("yield", 8.0)]),
        (Kind::Yield, "Yld Vol(Dry)(bu/ac)", "0", vec![("yield", 0.0)]),
    ] {
        let found = table(headers, cells).surfaces(kind, "a.csv", "");
        let names: Vec<&str> = found.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(names, expected.iter().map(|(name, _)| *name).collect::<Vec<_>>(), "{headers}");
        for ((_, surface), (_, value)) in found.iter().zip(expected) {
            assert_close(&values(surface), &[value], 1e-9);
        }
    }
    let content = table("EC_0_2", "20").take(Kind::Eca, "a.csv", "").unwrap().content;
    assert_eq!(content, "1 point; eca_shallow from \"EC_0_2\", assumed mS/m; 0 rows unusable");
}

#[test]
fn what_names_cannot_tell_is_asked_for_and_the_advice_is_a_valid_mapping() {
    for (kind, headers, cells, words) in [
        (Kind::Eca, "F3,F4", "20,30", "no column holds eca_shallow or eca_deep"),
        (Kind::Eca, "ECa_2019,ECa_2020", "20,30", "could each be"),
        (Kind::Eca, "EM38,EM31", "20,30", "could each be"),
        (Kind::Eca, "EC1,EC2,EC3", "20,30,40", "could each be"),
        (Kind::Eca, "ECa", "0.2", "may be in dS/m or mS/m"),
        (Kind::Eca, "ECa (mS/ft)", "20", "\"mS/ft\""),
        (Kind::Elevation, "grid_code", "154", "one of m, ft"),
        (Kind::Yield, "yield_2019,yield_2020", "1,2", "could each be"),
    ] {
        let cause = table(headers, cells).take(kind, "a.csv", "").unwrap_err();
        assert!(cause.contains(words), "{cause}");
        let advice = &cause[cause.find("[[mappings]]").unwrap()..];
        assert!(soilflow_settings::Settings::parse(advice).is_ok(), "{advice}");
    }
    let toml =
        "columns = { eca_shallow = 'F3', eca_deep = 'F4' }\nunits = { eca_shallow = 'ohm m' }";
    let found = table("F3,F4", "20,40").surfaces(Kind::Eca, "a.csv", toml);
    assert_eq!((values(&found[0].1), values(&found[1].1)), (vec![50.0], vec![25.0]));
}

#[test]
fn the_in_phase_signal_is_no_conductivity_even_if_it_is_mapped() {
    let mapped = table("Cond.1,Inph.1", "20,2").take(
        Kind::Eca,
        "a.csv",
        "columns = { eca_deep = 'Inph.1' }",
    );
    assert_refused(mapped, "in-phase");
}

#[test]
fn ag_leader_text_is_told_by_its_cells_and_a_lifted_header_yields_nothing() {
    let (folder, at) = (Folder::new(), format!("{},{}", place(9.0, 9.0).x(), place(9.0, 9.0).y()));
    let row =
        |flow, status| format!("{at},{flow},43200,1,50,100,20,{status},1,0,F1: Home,L1:,Corn,NA\n");
    folder.put("advanced.txt", row(1, 32) + &row(10, 33));
    folder.put("basic.txt", format!("{at},181.5,16.2,2001,F1:Home,L1:,Corn\n").repeat(2));
    let yields = |name| values(&folder.surfaces(Kind::Yield, name, "")[0].1);
    assert_close(&yields("advanced.txt"), &[0.0016], 1e-12);
    assert_eq!(folder.take(Kind::Yield, "advanced.txt", "").unwrap().unusable.count(), 0);
    assert_eq!(yields("basic.txt"), [181.5; 2]);
}

#[test]
fn a_veris_file_may_end_each_line_with_a_tab() {
    let (folder, at) = (Folder::new(), place(9.0, 9.0));
    folder.put("VSEC0002.DAT", format!("{}\t{}\t20\t30\t301\t\r\n", at.x(), at.y()).repeat(2));
    let found = folder.surfaces(Kind::Eca, "VSEC0002.DAT", "");
    assert_eq!((values(&found[0].1), values(&found[1].1)), (vec![20.0; 2], vec![30.0; 2]));
}

#[test]
fn degrees_and_minutes_are_told_by_their_digits_and_letters() {
    let folder = Folder::new();
    for (position, lon, lat) in [
        ("00130.0W,5210.5N", -1.5, 52.175),
        ("130.0W,5210.5N", -1.5, 52.175),
        ("E14712.0,S0330.0", 147.2, -3.5),
        ("130.25E,32.5N", 130.25, 32.5),
    ] {
        folder.put("a.csv", format!("Longitude,Latitude,ECa\n{position},20\n"));
        let [west, south, ..] = folder.take(Kind::Eca, "a.csv", "").unwrap().bounds;
        assert_close(&[west.0, south.0], &[lon, lat], 1e-9);
    }
    folder.put("a.csv", "Longitude,Latitude,ECa\n130.0,5210.5,20\n");
    assert_refused(folder.take(Kind::Eca, "a.csv", ""), "end each with its N, S, E or W");
}

#[test]
fn heights_without_a_unit_are_not_taken_for_metres_where_feet_are_used() {
    let folder = Folder::new();
    folder.put("a.csv", "lon,lat,Altitude\n-96.61,39.1,1100\n");
    assert_refused(folder.take(Kind::Elevation, "a.csv", ""), "may be in m or ft");
    assert!(
        folder
            .take(Kind::Elevation, "a.csv", "units = { elevation = 'ft' }")
            .unwrap()
            .content
            .contains("in ft")
    );
    folder.put("a.csv", "lon,lat,elevation\n-96.61,39.1,330\n");
    assert!(folder.take(Kind::Elevation, "a.csv", "").unwrap().content.contains("assumed m"));
}

#[test]
fn a_survey_gives_the_same_points_however_it_is_saved() {
    let folder = Folder::new();
    let rows = [(10.0, 20.0, 12.5), (50.0, 70.0, 30.25), (500.0, 20.0, 99.0)];
    let lines = rows.map(|(east, south, eca)| {
        format!("{},{},{eca}\n", place(east, south).x(), place(east, south).y())
    });
    folder.put("a.csv", format!("lon,lat,ECa\n{}", lines.concat()));
    let german =
        [&lines[2], "\n", &lines[1], &lines[0]].concat().replace(',', ";").replace('.', ",");
    folder.put("b.csv", format!("Messung Nord\n\nLongitude;Latitude;ECa (mS/m)\r\n{german}"));
    let metres = rows.map(|(east, south, eca)| {
        format!("{}\t{}\t{eca}\n", LATTICE.west + east, LATTICE.north - south)
    });
    folder.put("c.txt", format!("Easting\tNorthing\tECa\n{}", metres.concat()));
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet().write_row(0, 0, ["lon", "lat", "eca"]).unwrap();
    for (row, (east, south, eca)) in (1..).zip(rows) {
        sheet.write_row(row, 0, [place(east, south).x(), place(east, south).y(), eca]).unwrap();
    }
    workbook.save(folder.path("d.xlsx")).unwrap();
    let from_table = "a.csv -oo X_POSSIBLE_NAMES=lon -oo Y_POSSIBLE_NAMES=lat -oo AUTODETECT_TYPE=YES -s_srs EPSG:4326";
    for (name, epsg) in [
        ("e.shp", 25833),
        ("f.gpkg", 3857),
        ("g.geojson", 32632),
        ("h.json", 4326),
        ("i.shp.zip", 3035),
    ] {
        folder.run(&format!("ogr2ogr {name} {from_table} -t_srs EPSG:{epsg}"));
    }
    for name in
        ["a.csv", "b.csv", "c.txt", "d.xlsx", "e.shp", "f.gpkg", "g.geojson", "h.json", "i.shp.zip"]
    {
        let found = folder.surfaces(
            Kind::Eca,
            name,
            if name == "c.txt" { "crs = 'EPSG:32633'" } else { "" },
        );
        let [(_, Surface::Points(points))] = &found[..] else { panic!("{name}: {found:?}") };
        let numbers = points
            .iter()
            .flat_map(|([east, north], eca)| [east - LATTICE.west, LATTICE.north - north, *eca]);
        assert_close(&numbers.collect::<Vec<_>>(), &[10.0, 20.0, 12.5, 50.0, 70.0, 30.25], 0.01);
    }
    assert_refused(folder.take(Kind::Eca, "c.txt", ""), "need a crs");
    std::fs::remove_file(folder.path("e.prj")).unwrap();
    assert_refused(folder.take(Kind::Eca, "e.shp", ""), "states no CRS");
    assert_eq!(
        values(&folder.surfaces(Kind::Eca, "e.shp", "crs = 'EPSG:25833'")[0].1),
        [12.5, 30.25]
    );
}

#[test]
fn unusable_rows_are_counted_and_a_file_of_them_is_refused() {
    let (folder, at) = (Folder::new(), format!("{},{}", place(9.0, 9.0).x(), place(9.0, 9.0).y()));
    let good = format!("{at},20\n").repeat(4);
    folder
        .put("a.csv", format!("lon,lat,eca\n{good}0,0,20\n{at},\n{at},-9999\n{at},0\n{at},high\n"));
    let content = folder.take(Kind::Eca, "a.csv", "").unwrap().content;
    assert!(
        content.starts_with("4 points") && content.contains("5 rows unusable (2 without a value"),
        "{content}"
    );
    assert!(content.contains("line 6: the position 0, 0"), "{content}");
    for (text, words) in [
        ("lon,lat,eca\n39.1,-96.61,20\n", "look swapped"),
        ("lon,lat,eca\n31.19,-84.76,20\n", "look swapped"),
        ("lon,lat,eca\n", "no rows"),
        ("lon,lat,eca\n13.1,52.2,\n", "none of its 1 rows has a value"),
        ("lon;lat;eca\n13;52;20\n13;52;21\n13;52;1,234\n", "ambiguous"),
    ] {
        folder.put("a.csv", text);
        assert_refused(folder.take(Kind::Eca, "a.csv", ""), words);
    }
}

#[test]
fn swaths_count_at_their_centres_and_geojson_heights_are_metres() {
    let (folder, point) = (Folder::new(), place(30.0, 30.0));
    let swath: Vec<_> = ring(&[(0.0, 0.0), (6.0, 0.0), (6.0, 2.0), (0.0, 2.0), (0.0, 0.0)])
        .coords()
        .map(|at| [at.x, at.y])
        .collect();
    let feature = |properties: &str, geometry: String| {
        format!(r#"{{"type":"Feature","properties":{{{properties}}},"geometry":{geometry}}}"#)
    };
    folder.put(
        "a.geojson",
        feature(r#""yield":7.5"#, format!(r#"{{"type":"Polygon","coordinates":[{swath:?}]}}"#)),
    );
    let Surface::Points(points) = &folder.surfaces(Kind::Yield, "a.geojson", "")[0].1 else {
        panic!()
    };
    assert_close(&points[0].0, &[LATTICE.west + 3.0, LATTICE.north - 1.0], 0.01);
    folder.put(
        "b.geojson",
        feature(
            "",
            format!(r#"{{"type":"Point","coordinates":[{},{},41.5]}}"#, point.x(), point.y()),
        ),
    );
    assert_eq!(values(&folder.surfaces(Kind::Elevation, "b.geojson", "")[0].1), [41.5]);
}
