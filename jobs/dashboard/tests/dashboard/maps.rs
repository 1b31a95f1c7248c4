//! What the map is told to draw, and whether its images lie where they should.

use gdal::DriverManager;
use gdal::raster::Buffer;
use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};
use serde_json::{Value, from_value, json};
use soilflow_records::real;
use soilflow_tables::{FieldEstimate, FieldRow, Latest, LimitRow, Map, Model};

use crate::rows::{NOW, field, hours_ago, installation, latest, limit};
use crate::server::Server;

const SIDE: usize = 1500;

fn system(epsg: u32) -> SpatialRef {
    let mut system = SpatialRef::from_epsg(epsg).unwrap();
    system.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    system
}

pub fn project(from: u32, to: u32, (x, y): (f64, f64)) -> (f64, f64) {
    let (mut xs, mut ys) = ([x], [y]);
    let transform = CoordTransform::new(&system(from), &system(to)).unwrap();
    transform.transform_coords(&mut xs, &mut ys, &mut []).unwrap();
    (xs[0], ys[0])
}

/// A raster around the first field, whose quarters hold 1, 2, 3 and no data. Returns its row and its centre.
pub fn quarters(server: &Server, epsg: u32, cell: f64) -> (Map, (f64, f64)) {
    quarters_of(server, epsg, cell, "estimate", [1.0, 2.0, 3.0])
}

fn quarters_of(
    server: &Server,
    epsg: u32,
    cell: f64,
    layer: &str,
    values: [f32; 3],
) -> (Map, (f64, f64)) {
    let (x, y) = project(4326, epsg, (10.005, 60.005));
    let path = format!("{layer}-{epsg}.tif");
    let driver = DriverManager::get_driver_by_name("GTiff").unwrap();
    let mut file = driver
        .create_with_band_type::<f32, _>(server.folder.path().join(&path), SIDE, SIDE, 1)
        .unwrap();
    let half = cell * SIDE as f64 / 2.0;
    file.set_geo_transform(&[x - half, cell, 0.0, y + half, 0.0, -cell]).unwrap();
    file.set_spatial_ref(&system(epsg)).unwrap();
    let quarter = |index: usize| {
        [[values[0], values[1]], [values[2], -9999.0]][index / SIDE * 2 / SIDE]
            [index % SIDE * 2 / SIDE]
    };
    let mut band = file.rasterband(1).unwrap();
    band.set_no_data_value(Some(-9999.0)).unwrap();
    let mut cells = Buffer::<f32>::new((SIDE, SIDE), (0..SIDE * SIDE).map(quarter).collect());
    band.write((0, 0), (SIDE, SIDE), &mut cells).unwrap();
    let row = Map {
        property: "pb".into(),
        layer: layer.into(),
        path,
        unit: "mg/kg".into(),
        rule: None,
        time: None,
        model_id: "m".into(),
        scene_id: None,
        cell_m: real(cell),
        crs: format!("EPSG:{epsg}"),
        method: None,
        depth_from_cm: None,
        depth_cm: None,
        samples: None,
    };
    (row, (x, y))
}

/// The colours that a browser shows at some places, by PROJ's Web Mercator.
fn colours(server: &Server, image: &Value, epsg: u32, places: &[(f64, f64)]) -> Vec<[u8; 4]> {
    let png = server.get(&format!("/{}", image[0].as_str().unwrap()));
    let pixels = image::load_from_memory(&png.bytes).unwrap().into_rgba8();
    assert!(pixels.width().max(pixels.height()) <= 1024);
    let corner = |index: usize| {
        project(
            4326,
            3857,
            (image[1][index][1].as_f64().unwrap(), image[1][index][0].as_f64().unwrap()),
        )
    };
    let ((west, south), (east, north)) = (corner(0), corner(1));
    let colour = |place: &(f64, f64)| {
        let (x, y) = project(epsg, 3857, *place);
        let column = (x - west) / (east - west) * f64::from(pixels.width());
        let row = (north - y) / (north - south) * f64::from(pixels.height());
        pixels.get_pixel(column as u32, row as u32).0
    };
    places.iter().map(colour).collect()
}

#[test]
fn a_raster_in_any_crs_lines_up_with_the_fields() {
    // UTM 33 is turned by 4° here, EPSG:3035 and 4326 put north first, and the last spans 3° of latitude.
    for (epsg, cell, page, reach) in [
        (32633, 1.0, "/?", [3.0, 250.0]),
        (3035, 1.0, "/field?id=a&", [3.0, 250.0]),
        (4326, 0.002, "/?", [3.0, 700.0]),
    ] {
        let server = Server::of(vec![field("a", 0)], vec![]);
        let (row, (x, y)) = quarters(&server, epsg, cell);
        server.write([row]);
        let page = server.get(&format!("{page}layer=Lead+map"));
        let [near, far] = reach.map(|cells| cells * cell);
        let places = [(-1.0, 1.0), (1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)].map(|(east, north)| {
            [(near, near), (near, far), (far, near)].map(|(dx, dy)| (x + east * dx, y + north * dy))
        });
        let shown =
            colours(&server, &page.specs("farm-map")[0]["images"][0], epsg, places.as_flattened());
        let quarters: Vec<_> = shown.chunks(3).map(|three| three[0]).collect();
        assert!(shown.chunks(3).all(|three| three == [three[0]; 3]), "{epsg}: {shown:?}");
        assert!(quarters[..3].is_sorted_by(|light, dark| light[1] > dark[1]), "{epsg}: {shown:?}");
        assert_eq!(quarters[3][3], 0, "no data is transparent");
        for [red, green, blue, _] in &quarters[..3] {
            assert!(
                page.text().contains(&format!("#{red:02x}{green:02x}{blue:02x}")),
                "in the legend"
            );
        }
    }
}

#[test]
fn the_class_maps_of_all_fields_are_one_layer_with_named_classes() {
    let server = Server::of(vec![field("a", 0)], vec![]);
    let classes = |epsg| Map {
        property: "class".into(),
        layer: "class".into(),
        ..quarters(&server, epsg, 1.0).0
    };
    server.write([classes(32632), classes(32633)]);
    let note = Some("cnn; classes: 1 Pale, stony, 2 Moderately Fertile".into());
    server.write([Model {
        model_id: Some("m".into()),
        note,
        ..Model::new("photos", "own", "class", 9)
    }]);
    let page = server.get("/?layer=Soil+class+map");
    assert_eq!(
        page.says("Pale, stony Moderately Fertile").specs("farm-map")[0]["images"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn only_a_listed_map_is_served_and_a_lost_one_does_not_break_the_page() {
    let server = Server::of(vec![field("a", 0)], vec![]);
    let (row, _) = quarters(&server, 32633, 1.0);
    let status = |east| {
        server
            .get(&format!(
                "/layer.png?path=estimate-32633.tif&west=10&south=60&east={east}&north=60.01"
            ))
            .status
    };
    assert_eq!(status("10.01"), 404);
    server.write([row.clone()]);
    assert_eq!(["10.01", "9", "NaN"].map(status), [200, 400, 400]);
    std::fs::remove_file(server.folder.path().join(row.path)).unwrap();
    server.get("/?layer=Lead+map").says("This layer cannot be shown");
}

#[test]
fn a_stale_value_gets_no_colour() {
    let nodes = ["fresh", "old"].map(|node| installation(node, 10.005, 60.005));
    let server = Server::of(vec![field("a", 0)], nodes.into());
    server.write([latest("fresh", "a", NOW, 0.3), latest("old", "a", hours_ago(72.0), 0.3)]);
    let map = &server.get("/?layer=Moisture+%C2%B7+20%C2%A0cm").specs("farm-map")[0];
    let shapes = map["shapes"].as_array().unwrap().iter();
    let coloured: Vec<_> = shapes
        .map(|shape| (shape["tip"][0].as_str().unwrap(), shape["fill"].is_string()))
        .collect();
    assert_eq!(coloured, [("a", false), ("fresh", true), ("old", false)]);
}

/// A lead map whose quarters hold 119, 120 and 260 mg/kg, and the middle of each quarter of field `a`.
fn lead_map(limits: &[(&str, &str, f64)]) -> (Server, [(f64, f64); 4]) {
    let server = Server::of(vec![field("a", 0), field("b", 1)], vec![]);
    let layers = [
        ("estimate", [119.0, 120.0, 260.0]),
        ("low", [80.0, 90.0, 200.0]),
        ("high", [170.0, 160.0, 330.0]),
        ("probability", [0.48, 0.5, 0.999]),
    ];
    server.write(layers.map(|(layer, values)| Map {
        rule: (layer == "probability").then(|| "lead".into()),
        ..quarters_of(&server, 32632, 1.0, layer, values).0
    }));
    server.write(limits.iter().map(|&(field, direction, threshold)| LimitRow {
        node_id: None,
        depth_cm: None,
        property: "pb".into(),
        direction: direction.into(),
        threshold: Some(real(threshold)),
        ..limit("", field)
    }));
    (server, [(10.003, 60.007), (10.007, 60.007), (10.003, 60.003), (10.007, 60.003)])
}

/// Whether each quarter with a value is drawn in a warm colour, which must be in the legend.
fn warm_quarters(server: &Server, path: &str, places: &[(f64, f64); 4]) -> Vec<bool> {
    let page = server.get(path);
    let shown = colours(server, &page.specs("farm-map")[0]["images"][0], 4326, &places[..3]);
    let is_warm = |[red, green, blue, _]: [u8; 4]| {
        assert!(page.text().contains(&format!("#{red:02x}{green:02x}{blue:02x}")), "in the legend");
        red > blue
    };
    shown.into_iter().map(is_warm).collect()
}

#[test]
fn a_maps_colours_break_at_its_limit_and_the_legend_says_so() {
    let path = "/field?id=a&layer=Lead+map";
    for (direction, threshold, words, warm) in [
        ("above", 120.0, "Limit: at most 120 mg/kg", [false, false, true]),
        ("above", 119.5, "Limit: at most 119.5 mg/kg", [false, true, true]),
        ("above", 20.0, "Limit: at most 20 mg/kg", [true; 3]),
        ("above", 900.0, "Limit: at most 900 mg/kg", [false; 3]),
        ("below", 120.0, "Limit: at least 120 mg/kg", [true, false, false]),
    ] {
        let (server, places) = lead_map(&[("a", direction, threshold), ("b", "above", 70.0)]);
        server.get(path).says(words);
        assert_eq!(warm_quarters(&server, path, &places), warm, "{words}");
    }

    let (server, places) = lead_map(&[("a", "above", 170.0), ("b", "above", 70.0)]);
    server.get("/?layer=Lead+map").says("at most 70 mg/kg, at most 170 mg/kg").says("strictest");
    assert_eq!(warm_quarters(&server, "/?layer=Lead+map", &places), [true; 3]);

    let (server, _) = lead_map(&[("a", "above", 120.0)]);
    let is_cautioned =
        |page| server.get(page).words().contains("Not every field has the same limit");
    assert_eq!(["/?layer=Lead+map", path].map(is_cautioned), [true, false]);
}

#[test]
fn readings_are_coloured_by_a_limit_only_if_every_node_has_it() {
    let nodes = ["north", "south"].map(|node| installation(node, 10.005, 60.005));
    let server = Server::of(vec![field("a", 0)], nodes.into());
    server.write(["north", "south"].map(|node| latest(node, "a", NOW, 0.15)));
    let names_limit =
        || server.get("/?layer=Moisture+%C2%B7+20%C2%A0cm").words().contains("Limit: at least 18%");
    server.write([limit("north", "a")]);
    assert!(!names_limit());
    server.write([limit("south", "a")]);
    assert!(names_limit());
}

#[test]
fn each_field_of_a_report_has_its_own_limit_in_its_key() {
    let (server, _) = lead_map(&[("a", "above", 170.0), ("b", "above", 70.0)]);
    for (name, index) in [("a", 0), ("b", 1)] {
        let ring = field(name, index).boundary.0[0]
            .exterior()
            .coords()
            .map(|at| [at.x, at.y])
            .collect::<Vec<_>>();
        server.write([from_value::<FieldRow>(json!({
            "field_id": name, "area_ha": 62.0, "attributes": "{}",
            "outline": json!({"coordinates": [[ring]]}).to_string(),
        }))
        .unwrap()]);
        server.write([from_value::<FieldEstimate>(json!({
            "field_id": name, "property": "pb", "value": 150.0, "unit": "mg/kg", "validated": true,
            "model_id": "m", "mapped_share": 0.75,
        }))
        .unwrap()]);
    }
    let report = server.get("/download?file=report");
    report.says("up to 170 170–200 (past the limit)").says("up to 70 70–150 (past the limit)");
}

#[test]
fn a_spot_has_its_value_its_interval_and_its_own_fields_limit() {
    let (server, places) = lead_map(&[("a", "above", 120.0), ("b", "above", 70.0)]);
    let probe = server.get("/?layer=Lead+map").specs("farm-map")[0]["probe"].clone();
    let ask = |(lon, lat): (f64, f64)| {
        server.get(&format!("/{}&lon={lon}&lat={lat}", probe.as_str().unwrap()))
    };
    let lines = |at| serde_json::from_str::<Value>(&ask(at).text().replace('\u{a0}', " ")).unwrap();
    let chance = "Chance that it is past the limit of “lead”: 48%";
    // Not 120, which would put it on its limit.
    assert_eq!(
        lines(places[0]),
        json!(["Lead here: 119 mg/kg (80–170)", "Limit: at most 120 mg/kg", chance])
    );
    assert_eq!(lines(places[2])[0], "Lead here: 260 mg/kg (200–330)");
    assert_eq!(lines((10.012, 60.007))[1], "Limit: at most 70 mg/kg");
    for unmapped in [places[3], (10.1, 60.005), (-170.0, -60.0)] {
        assert_eq!(lines(unmapped), json!([]));
    }
    assert_eq!(ask((10.0, f64::NAN)).status, 400);
    assert_eq!(server.get("/value?path=farm.toml&lon=10&lat=60").status, 404);
}

#[test]
fn the_models_page_says_what_each_model_works_from_and_which_error_is_the_maps() {
    let server = Server::of(vec![], vec![]);
    let map = |input, status: &str, mae| Model {
        model_id: Some("m".into()),
        status: status.into(),
        mae: Some(real(mae)),
        baseline_mae: Some(real(27.0)),
        unit: Some("mg/kg".into()),
        validated: status == "ready",
        ..Model::new("map", input, "pb", 60)
    };
    server.write([
        map("samples", "ready", 7.7),
        map("kriging", "chosen", 7.3),
        map("boruta-plsr+kriging", "compared", 9.3),
        Model::new("soil", "any", "k", 0).waiting("a scene".into()),
        Model::new("soil", "Sentinel-2", "any", 0).waiting("more samples".into()),
        Model::new("zones", "north", "zone", 0).waiting("a survey".into()),
    ]);
    let page = server.get("/models");
    page.says("The map’s error is 7.7 mg/kg . The winner’s 7.3 mg/kg below was used to choose it")
        .says("PLSR on selected bands, with its residuals kriged 9.3 mg/kg")
        .says("Potassium Needs data No scene yet")
        .says("Soil properties Needs data From Sentinel-2 spectra")
        .says("Zones Needs data Field north");
    // With no fields, the command would fail.
    assert!(!page.words().contains("sampling-plan"));
}

#[test]
fn the_node_model_comes_first_only_on_a_farm_that_uses_it() {
    for (method, is_used) in [("lab", true), ("probe", false)] {
        let server = Server::of(vec![field("a", 0)], vec![installation("n", 10.005, 60.005)]);
        server.write([Latest { method: Some(method.into()), ..latest("n", "a", NOW, 0.3) }]);
        server.write([Model { validated: true, ..Model::new("node", "lab", "moisture", 55) }]);
        let words = server.get("/models").words();
        assert_eq!(
            words.contains("No model is in use yet. The model for radio"),
            !is_used,
            "{words}"
        );
    }
}
