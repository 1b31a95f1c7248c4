//! The tables `nodes` and `fields`, and what is said of places that are in no field.

use super::case;
use crate::support::{Farm, PROBE_HEADER, assert_has, hour, land, number};

/// A farm that has taken in a case's files.
fn farm(name: &str) -> Farm {
    let farm = Farm::new("");
    for entry in std::fs::read_dir(case(name)).unwrap().map(Result::unwrap) {
        let folder = match entry.file_name().to_str().unwrap() {
            "probes.csv" => "inbox/probes",
            "lab.csv" => "inbox/samples",
            _ => ".",
        };
        farm.copy(&entry.path(), folder);
    }
    farm.run();
    farm
}

fn fields_of(farm: &Farm, table: &str) -> Vec<String> {
    farm.lines(&format!("SELECT node_id, field_id FROM {table} ORDER BY 1"))
}

#[test]
fn a_kmz_and_an_outline_with_a_small_loop_give_each_node_its_field() {
    for name in ["fields-kmz-ignored", "kml-self-intersection"] {
        let farm = farm(name);
        for table in ["nodes", "readings"] {
            assert_eq!(fields_of(&farm, table), ["n0,North", "n1,South"], "{name}");
        }
        // 0.004° is 331.4 m from west to east at 42° N, and 444.3 m from south to north.
        let south = farm.sql("SELECT * FROM fields WHERE field_id = 'South'").remove(0);
        assert!((number(&south["area_ha"]) - 14.724).abs() < 0.03, "{south}");
        assert_has(south["outline"].as_str().unwrap(), "MultiPolygon");
        assert_eq!(farm.rejects(), "");
    }
}

#[test]
fn john_deere_fields_have_their_names() {
    let farm = farm("deere-field-name");
    assert_eq!(fields_of(&farm, "nodes"), ["n0,Home 80", "n1,Creek"]);
    assert_eq!(
        farm.lines("SELECT field_id FROM samples JOIN fields USING (field_id)"),
        ["Home 80"]
    );
}

#[test]
fn a_swapped_position_is_a_problem_until_it_is_put_right() {
    let farm = farm("swapped-position-no-hint");
    assert_eq!(farm.lines("SELECT node_id, lon, lat, field_id FROM nodes"), ["n1,52.1,13.4,"]);
    assert_has(&farm.problems(), "look swapped: the other way round it lies in the field \"f1\"");
    for (place, words) in [("-13.4,52.1", "the other sign"), ("13.5,52.1", "lies in no field, so")]
    {
        farm.write("nodes.csv", format!("node_id,lon,lat\nn1,{place}\n"));
        farm.run();
        assert_has(&farm.problems(), words);
    }
    farm.write("nodes.csv", "node_id,lon,lat\nn1,13.4,52.1\n");
    farm.run();
    assert_eq!(fields_of(&farm, "nodes"), ["n1,f1"]);
    assert!(!farm.problems().contains("no field"), "{}", farm.problems());
}

#[test]
fn corners_in_the_wrong_order_cost_no_other_field_and_no_reading() {
    let (folder, farm) = (case("kml-self-intersection"), Farm::new(""));
    let kml = std::fs::read_to_string(folder.join("fields.kml")).unwrap();
    let others = "<Placemark><name>Gate</name><Point><coordinates>-93.5,42</coordinates></Point></Placemark>\
        <Placemark><name>Track</name><LineString><coordinates>-93.5,42 -93.4,42</coordinates></LineString></Placemark>";
    let crossed = kml
        .replace("-93.488,41.998,0 -93.488,42.002,0", "-93.488,42.002,0 -93.488,41.998,0")
        .replace("-93.49199,41.99799,0 -93.49201,41.99801,0 ", "")
        .replace("</Document>", &format!("{others}</Document>"));
    farm.write("fields.kml", crossed);
    farm.copy(&folder.join("nodes.csv"), ".");
    farm.copy(&folder.join("probes.csv"), "inbox/probes");
    farm.run();
    assert_eq!(farm.lines("SELECT field_id FROM fields"), ["North"]);
    assert_eq!(fields_of(&farm, "readings"), ["n0,North", "n1,"]);
    assert_has(&farm.rejects(), "South");
    assert_has(&farm.rejects(), "crosses itself at lon -93.490000, lat 42.000000");
}

#[test]
fn nodes_lists_those_that_report_and_a_farm_without_fields_has_none_astray() {
    let farm = Farm::new("");
    farm.write("nodes.csv", "node_id,lon,lat\nlisted,52.1,13.4\n");
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}new,{},0.3\n", hour(0)));
    let nodes = || farm.lines("SELECT node_id, lon, listed FROM nodes ORDER BY 1");
    for _ in 0..2 {
        farm.run();
        assert_eq!(nodes(), ["listed,52.1,true", "new,,false"]);
    }
    assert!(!farm.problems().contains("no field"), "{}", farm.problems());
    farm.write("nodes.csv", "node_id,lon,lat\nnew,13.4,52.1\n");
    farm.run();
    assert_eq!(nodes(), ["new,13.4,true"]);
}

#[test]
fn samples_in_no_field_or_in_one_that_does_not_exist_are_problems() {
    let (farm, (lon, lat)) = (Farm::new(""), land::centre(0));
    farm.write("fields.geojson", land::fields(1));
    farm.write("inbox/samples/a.csv", format!("sample_id,lon,lat,pH\nturned,{lat},{lon},6\n"));
    farm.write("inbox/samples/b.csv", "sample_id,field_id,pH\nlost,Creek,6\n");
    farm.run();
    let problems = farm.problems();
    for words in ["turned", "look swapped", "lost", "the field \"Creek\", which does not exist"] {
        assert_has(&problems, words);
    }
}
