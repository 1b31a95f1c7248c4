use soilflow_formats::installations;
use soilflow_records::{Curve, Installation, Placement, real};

use crate::{assert_says, with};

fn read(text: &str, toml: &str) -> Result<Vec<Installation>, String> {
    with(toml, |context| installations(text.as_bytes(), context))
}

#[test]
fn a_later_stay_ends_an_open_one() {
    let file = "Node,Longitude,Latitude,since,placement,antenna_spacing_cm,curve,moisture_offset,depth (in)\n\
        b,-99,39,,,,,,\n#c,1,1,,,,,,\na,96°30'W,39.25 N,2026-05-01,Upright,10,Topp,-0.02,4\na,5,50,,,,,,\n";
    let stays = read(file, "").unwrap();
    assert_eq!(stays.iter().map(|stay| &*stay.node_id).collect::<Vec<_>>(), ["a", "a", "b"]);
    let (moved, place) = (&stays[1], stays[1].position.unwrap());
    assert_eq!((stays[0].until, moved.until), ("2026-05-01T00:00:00Z".parse().ok(), None));
    assert_eq!((place.lon.0, place.lat.0, moved.placement), (-96.5, 39.25, Placement::Upright));
    assert_eq!((moved.antenna_spacing_m.0, moved.depth_cm), (0.1, Some(real(10.16))));
    assert_eq!(
        (moved.moisture_curve.curve, moved.moisture_curve.offset.0),
        (Some(Curve::Topp), -0.02)
    );
    assert_eq!(stays[2].position.unwrap().lon.0, -99.0);
}

#[test]
fn an_empty_file_lists_no_nodes() {
    for file in ["", "\n", "# none yet\n", "node_id,lon,lat\n", "# node_id,lon,lat\n# a,1,2\n"] {
        assert_eq!(read(file, ""), Ok(Vec::new()), "{file}");
    }
}

#[test]
fn a_bad_row_fails_the_file() {
    let cases = [
        ("b,37.36,-120.42,,", "latitude and longitude look swapped"),
        ("b,493383.1,5180586.1,,", "crs ="),
        ("b,0,0,,", "without a fix"),
        ("b,5,,,", "only one"),
        ("b,5,50", "3 cells"),
        ("b,5,50,2026-05-02,2026-05-01", "not after"),
        ("a,6,50,2026-04-01,", "overlap"),
        ("a,6,50,,", "overlap"),
    ];
    for (row, cause) in cases {
        let file = format!("node_id,lon,lat,since,until\na,5,50,,2026-05-01\n{row}\n");
        assert_says(&read(&file, "").unwrap_err(), &["line 3", cause]);
    }
    assert_says(&read("node_id,curve\na,top\n", "").unwrap_err(), &["lab, topp, soilx"]);
    assert_says(&read("node_id,breite,laenge\na,50,5\n", "").unwrap_err(), &["# columns = { lat"]);
}

#[test]
fn a_grid_needs_its_crs() {
    let stays = read("id,Easting,Northing\na,500000,5000000\n", "crs = 'EPSG:32632'").unwrap();
    assert_eq!(stays[0].position.map(|place| (place.lon.0, place.lat.0)), Some((5.0, 50.0)));
    assert_says(&read("id,x,y\na,10,20.5\n", "").unwrap_err(), &["crs ="]);
}
