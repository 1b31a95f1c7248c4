//! Field boundaries and coordinates.

use gdal::DriverManager;
use gdal::spatial_ref::SpatialRef;
use gdal::vector::{
    Feature, Geometry, LayerAccess, LayerOptions, OGRFieldType, OGRwkbGeometryType,
};
use geo::{GeodesicArea, Intersects};
use serde_json::{Value, json};
use soilflow_geodata::{farm_boundaries, fields, to_lon_lat};
use soilflow_records::Field;

use crate::server::{Server, status};
use crate::support::*;

fn square(x: f64, y: f64, side: f64) -> Value {
    let ring = [
        [x, y, 9.0],
        [x + side, y, 9.0],
        [x + side, y + side, 9.0],
        [x, y + side, 9.0],
        [x, y, 9.0],
    ];
    json!({"type": "Polygon", "coordinates": [ring]})
}

fn collection(features: &[(Value, Value)]) -> Value {
    let feature = |(properties, geometry): &(Value, Value)| json!({"type": "Feature", "properties": properties, "geometry": geometry});
    json!({"type": "FeatureCollection", "features": features.iter().map(feature).collect::<Vec<_>>()})
}

fn load(name: &str, text: impl ToString) -> Result<Vec<Field>, String> {
    let farm = Farm::new();
    farm.put(name, text.to_string());
    fields(&farm.path(name)).map_err(|error| error.to_string())
}

#[test]
fn fields_are_named_and_joined() {
    let features = [
        (json!({"FIELD_ID": "north", "name": "x", "Crop": "maize"}), square(15.0, 52.0, 0.5)),
        (json!({"id": 7, "name": "y"}), square(16.0, 52.0, 0.5)),
        (json!({"name": "south", "land_use": "paddy"}), square(17.0, 52.0, 0.5)),
        (json!({}), square(18.0, 52.0, 0.5)),
        (json!({"FIELD_ID": "north"}), square(15.5, 52.0, 0.5)),
        (json!({"name": "south"}), square(19.0, 52.0, 0.5)),
    ];
    let found = load("fields.geojson", collection(&features)).unwrap();
    let summary: Vec<_> = found.iter().map(|it| (&*it.field_id, it.boundary.0.len())).collect();
    assert_eq!(summary, [("north", 1), ("7", 1), ("south", 2), ("4", 1)]);
    assert_eq!(geo::Area::unsigned_area(&*found[0].boundary), 0.5);
    assert_eq!(
        (found[0].crop.as_deref(), found[2].land_use.as_deref()),
        (Some("maize"), Some("paddy"))
    );
    assert_eq!(load("fields.geojson", collection(&[])), Ok(Vec::new()));
}

#[test]
fn ids_may_repeat_or_stand_beside_the_properties() {
    let properties = [
        json!({"id": 5}),
        json!({"id": 5}),
        json!({"name": "2024-05-01"}),
        json!({"name": "b"}),
        Value::Null,
    ];
    let squares = (0..).map(|index| square(f64::from(index), 52.0, 0.5));
    let mut document = collection(&properties.into_iter().zip(squares).collect::<Vec<_>>());
    for (index, id) in [(2, json!(0)), (3, json!("east")), (4, json!(12))] {
        document["features"][index]["id"] = id;
    }
    let found = load("fields.geojson", document).unwrap();
    let names: Vec<_> = found.iter().map(|field| &*field.field_id).collect();
    assert_eq!(names, ["5", "2024-05-01", "east", "12"]);
}

#[test]
fn faulty_boundaries_are_explained() {
    let bow_tie =
        json!({"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]]});
    for (geometry, words) in [
        (square(41.9, -93.7, 0.01), "swapped"),
        (square(31.2, -84.7, 0.01), "swapped"),
        (square(EAST, NORTH, 100.0), "projected"),
        (bow_tie, "crosses itself at lon 0.500000, lat 0.500000"),
        (json!({"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [0, 0]]]}), "no area"),
        (Value::Null, "no geometry"),
    ] {
        let error =
            load("fields.geojson", collection(&[(json!({"id": "a"}), geometry)])).unwrap_err();
        assert!(error.contains(words) && error.contains("\"a\""), "{error}");
    }
    assert!(load("fields.geojson", "{}").unwrap_err().contains("not a readable .geojson"));
    assert!(load("fields.geojson", "{").unwrap_err().contains("JSON"));
    assert!(load("fields.gpkg", collection(&[])).unwrap_err().contains("not a readable .gpkg"));
}

#[test]
fn farm_software_names_its_fields_in_its_own_way() {
    let guid = "8f14e45f-ceea-467f-a0e6-1b2c3d4e5f60";
    let deere = |farm, name| json!({"FIELD_ID": guid, "FARM_NAME": farm, "FIELD_NAME": name});
    for (properties, expected) in [
        (
            vec![deere("Home", "North"), deere("Hill", "North"), deere("Hill", "Creek")],
            vec!["Home/North", "Hill/North", "Creek"],
        ),
        (vec![json!({"Id": 0, "Name": "a"}), json!({"Id": 0, "Name": "b"})], vec!["a", "b"]),
        (vec![json!({"fid": 1, "paddock_id": "2A"})], vec!["2A"]),
        (vec![json!({"name": "2"}), json!({})], vec!["2", "unnamed 2"]),
    ] {
        let squares = (0..).map(|index| square(f64::from(index), 52.0, 0.5));
        let document = collection(&properties.into_iter().zip(squares).collect::<Vec<_>>());
        let found = load("fields.geojson", document).unwrap();
        assert_eq!(found.iter().map(|it| &*it.field_id).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn land_that_an_outline_goes_round_twice_is_in_the_field_and_a_track_may_be_the_outline() {
    let overlapping =
        [[0, 0], [10, 0], [10, 10], [1, 10], [1, 8], [3, 8], [3, 11], [0, 11], [0, 0]];
    let area = |geometry: Value| {
        let found = load("fields.geojson", collection(&[(json!({}), geometry)]))?;
        Ok::<_, String>(geo::Area::unsigned_area(&*found[0].boundary))
    };
    assert_eq!(area(json!({"type": "Polygon", "coordinates": [overlapping]})), Ok(103.0));
    assert_eq!(area(json!({"type": "LineString", "coordinates": overlapping})), Ok(103.0));
    let pin = area(json!({"type": "Point", "coordinates": [15, 52]}));
    assert!(pin.unwrap_err().contains("only points"));
}

#[test]
fn a_zipped_shapefile_without_a_prj_counts_unless_it_has_been_unpacked() {
    let farm = Farm::new();
    let named =
        |name| collection(&[(json!({"Field": name}), square(15.0, 52.0, 0.01))]).to_string();
    farm.put("drawn.geojson", named("packed"));
    let script = "mkdir usb && ogr2ogr usb/a.shp drawn.geojson && rm usb/a.prj && python3 -m zipfile -c Fields.ZIP usb";
    let mut shell = std::process::Command::new("sh");
    assert!(shell.args(["-c", script]).current_dir(&farm.inbox).status().unwrap().success());
    let name = || farm_boundaries(&farm.inbox).unwrap().fields.remove(0).field_id.to_string();
    assert_eq!(name(), "packed");
    farm.put("fields.geojson", "\r\n");
    assert_eq!(name(), "packed");
    farm.put("fields.geojson", named("plain"));
    assert_eq!(name(), "plain");
}

#[test]
fn every_format_gives_the_same_hectare() {
    let farm = Farm::new();
    let (east, north) = (EAST + 100.0, NORTH + 100.0);
    let wkt = format!(
        "POLYGON(({EAST} {NORTH},{east} {NORTH},{east} {north},{EAST} {north},{EAST} {NORTH}))"
    );
    for (driver, name) in [
        ("ESRI Shapefile", "f.shp"),
        ("GPKG", "f.gpkg"),
        ("KML", "f.kml"),
        ("GeoJSON", "f.geojson"),
    ] {
        let (driver, srs) = (
            DriverManager::get_driver_by_name(driver).unwrap(),
            SpatialRef::from_epsg(32633).unwrap(),
        );
        let mut dataset = driver.create_vector_only(farm.path(name)).unwrap();
        let options = LayerOptions {
            name: "f",
            srs: Some(&srs),
            ty: OGRwkbGeometryType::wkbPolygon,
            options: None,
        };
        let layer = dataset.create_layer(options).unwrap();
        layer.create_defn_fields(&[("Name", OGRFieldType::OFTString)]).unwrap();
        let mut feature = Feature::new(layer.defn()).unwrap();
        feature.set_field_string(feature.field_index("Name").unwrap(), "home").unwrap();
        feature.set_geometry(Geometry::from_wkt(&wkt).unwrap()).unwrap();
        feature.create(&layer).unwrap();
        drop(feature);
        dataset.close().unwrap();

        let found = fields(&farm.path(name)).unwrap();
        // On its central meridian, UTM shrinks lengths by 0.9996.
        let area_m2 = found[0].boundary.geodesic_area_signed().abs() * 0.9996 * 0.9996;
        assert!(
            &*found[0].field_id == "home"
                && found[0].boundary.intersects(&place(50.0, -50.0).point()),
            "{name}"
        );
        assert!((area_m2 - 10_000.0).abs() < 1.0, "{name}: {area_m2}");
    }
    std::fs::remove_file(farm.path("f.prj")).unwrap();
    assert!(fields(&farm.path("f.shp")).unwrap_err().to_string().contains("no CRS"));
}

#[test]
fn a_crs_is_a_code_or_a_definition_and_never_a_file_or_url() {
    let wkt = SpatialRef::from_epsg(32633).unwrap().to_wkt().unwrap();
    for crs in [
        "epsg:32633",
        "32633",
        "urn:ogc:def:crs:EPSG::32633",
        "+proj=utm +zone=33 +datum=WGS84",
        &wkt,
    ] {
        let found = to_lon_lat(crs, 500_000.0, 0.0).unwrap();
        assert_close(&[found.lon.0, found.lat.0], &[15.0, 0.0]);
    }
    assert!(to_lon_lat("EPSG:4326", 41.9, -93.7).unwrap_err().contains("swapped"));
    assert!(to_lon_lat("EPSG:4326", f64::NAN, 0.0).is_err());

    let (farm, server) = (Farm::new(), Server::new(|_| status(404)));
    farm.put("crs.wkt", &wkt);
    for crs in [farm.path("crs.wkt").display().to_string(), server.url("/crs"), "EPSG:1".into()] {
        assert!(to_lon_lat(&crs, 500_000.0, 0.0).is_err(), "{crs}");
    }
    let mut linked = collection(&[(json!({}), square(15.0, 52.0, 0.1))]);
    linked["crs"] = json!({"type": "link", "properties": {"href": server.url("/crs")}});
    assert!(load("fields.geojson", linked).unwrap_err().contains("`crs`"));
    assert!(server.asked().is_empty());
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_boundaries_have_their_published_areas() {
    for (file, hectares) in
        [("georgia-cotton/boundary.geojson", 40.3), ("cook-farm/boundary.geojson", 38.65)]
    {
        let found = fields(&test_data("field").join(file)).unwrap();
        let area_m2: f64 = found.iter().map(|it| it.boundary.geodesic_area_signed().abs()).sum();
        assert!((area_m2 / 1e4 - hectares).abs() < 0.1, "{file}: {area_m2}");
    }
    assert_eq!(fields(&test_data("field/difm-simple1/boundary-simple1.shp")).unwrap().len(), 1);
}

#[test]
fn a_field_keeps_all_its_attributes() {
    let part = |soil: &str, lon| {
        let given =
            json!({"name": "a", "Target Yield": 9.5, "planting_d": "2026-04-15", "soil": soil});
        (given, square(lon, 52.0, 0.01))
    };
    let found =
        load("fields.geojson", collection(&[part("sand", 15.0), part("clay", 15.1)])).unwrap();
    let values =
        ["target_yield", "planting_date", "soil", "variety"].map(|key| found[0].attribute(key));
    assert_eq!(values, [Some("9.5"), Some("2026-04-15"), Some("clay | sand"), None]);
}
