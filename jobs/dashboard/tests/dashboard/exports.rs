//! The report, exported maps, and the other downloads.

use gdal::Dataset;
use gdal::GeoTransformEx;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use soilflow_rates::{Rate, RateTotal};
use soilflow_records::real;
use soilflow_tables::{
    Alert, FieldChange, FieldEstimate, FieldRow, Latest, LimitRow, ZoneEstimate, ZoneRow,
};

use crate::maps::{project, quarters};
use crate::rows::{NOW, alert, field, hours_ago, latest, limit};
use crate::server::{Answer, Server};

/// A row whose other columns are NULL.
fn row<T: DeserializeOwned>(columns: Value) -> T {
    serde_json::from_value(columns).unwrap()
}

/// Part of the first field's square of 0.01°, which is 557 m wide.
fn outline(west: f64, east: f64) -> String {
    let ring = [[west, 60.0], [east, 60.0], [east, 60.01], [west, 60.01], [west, 60.0]];
    json!({"type": "MultiPolygon", "coordinates": [[ring]]}).to_string()
}

/// One field. Its western quarter is zone 1, with a rate. The next is zone 2, with none. The rest has no zone.
fn farm(name: &str) -> Server {
    let server = Server::of(vec![field(name, 0)], vec![]);
    let whole = json!({"field_id": name, "area_ha": 62.0, "crop": name, "attributes": "{}", "outline": outline(10.0, 10.01)});
    server.write([row::<FieldRow>(whole)]);
    server.write([(1, 10.0), (2, 10.0025)].map(|(zone, west)| {
        row::<ZoneRow>(json!({
            "field_id": name, "zone": zone, "zoning_id": "z", "area_ha": 15.5, "layers": "eca",
            "locked": true, "outline": outline(west, west + 0.0025), "name": (zone == 2).then_some(name),
        }))
    }));
    server.write([(0, Some(40.0), 31.0), (1, Some(122.5), 15.5), (2, None, 15.5)].map(|(zone, rate, area)| {
        row::<Rate>(json!({
            "field_id": name, "zone": zone, "name": "k", "product": name, "rate": rate, "unit": "kg/ha",
            "area_ha": area, "reason": rate.is_none().then_some("it has no result for k"),
            "basis": rate.map(|_| if zone == 0 { "field mean" } else { "zone samples" }),
        }))
    }));
    server.write([row::<RateTotal>(json!({
        "field_id": name, "name": "k", "product": name, "amount": 3138.75, "unit": "kg",
        "area_ha": 46.5, "area_without_rate_ha": 15.5,
    }))]);
    server
}

fn soil(property: &str, [value, low, high]: [Option<f64>; 3]) -> Latest {
    let [value, low, high] = [value, low, high].map(|part| part.map(real));
    let (property, unit, samples) = (property.into(), "mg/kg".into(), Some(12));
    Latest { node_id: None, property, unit, value, low, high, samples, ..latest("", "a", NOW, 0.0) }
}

#[test]
fn the_page_and_the_report_give_each_rate_and_value_with_what_it_rests_on() {
    let server = farm("a");
    let values =
        [(1, "zone samples", true, 90.0), (1, "map", false, 777.0), (2, "field mean", true, 150.0)];
    server.write(values.map(|(zone, rests_on, preferred, value)| {
        row::<ZoneEstimate>(json!({
            "field_id": "a", "zone": zone, "property": "mg", "value": value, "unit": "mg/kg",
            "basis": "measured", "samples": 2, "rests_on": rests_on, "preferred": preferred,
        }))
    }));
    for path in ["/field?id=a", "/download?file=report"] {
        let page = server.get(path);
        page.says("Management zones Locked")
            .says("90.0 mg/kg 2 own samples 150 mg/kg only the field’s mean");
        page.says("Zone 1 15.5 ha 122.5 kg/ha Own samples");
        page.says("Zone 2 (a) 15.5 ha No rate It has no result for k");
        page.says("Land in no zone 31 ha 40 kg/ha Only the field’s mean");
        page.says("In all 46.5 ha 3.14 t Leaves out 15.5 ha with no rate");
        assert!(!page.words().contains("777"));
    }
}

#[test]
fn the_report_judges_results_by_their_limits_and_leaves_out_what_is_not_validated() {
    let server = farm("a");
    let results = [
        ("cd", [None, Some(0.0), Some(150.0)], "< 150 mg/kg", "May be past it"),
        ("cu", [Some(90.0), Some(70.0), Some(120.0)], "90 mg/kg (70–120)", "May be past it"),
        ("pb", [Some(60.0), None, None], "60.0 mg/kg", "Alert open"),
        ("as", [Some(100.04), None, None], "100.04 mg/kg", "Past it"),
        ("zn", [Some(60.0), Some(50.0), Some(70.0)], "60 mg/kg (50–70)", "Within it"),
    ];
    server.write(results.map(|(property, numbers, ..)| soil(property, numbers)));
    let (direction, threshold) = (|| "above".into(), real(100.0));
    server.write(results.map(|(property, ..)| LimitRow {
        node_id: None,
        property: property.into(),
        direction: direction(),
        threshold: Some(threshold),
        ..limit("", "a")
    }));
    let (property, sample_id) = ("pb".into(), Some("s7".into()));
    let open = alert("a", "a", 310.0);
    server.write([Alert {
        node_id: None,
        property,
        direction: direction(),
        threshold,
        sample_id,
        low: None,
        ..open
    }]);
    server.write([(9000.0, 11.0), (0.0, -22.0)].map(|(age, change)| {
        row::<FieldChange>(json!({
            "field_id": "a", "property": "zn", "earlier_time": hours_ago(age + 9000.0), "time": hours_ago(age),
            "change": change, "unit": "mg/kg", "basis": "measured", "earlier_samples": 1, "samples": 12,
        }))
    }));
    server.write([quarters(&server, 32632, 1.0).0]);
    let mean = |validated| {
        row::<FieldEstimate>(json!({
            "field_id": "a", "property": "pb", "value": 4444.0, "unit": "mg/kg", "validated": validated,
            "model_id": "m", "mapped_share": 0.75,
        }))
    };
    server.write([mean(false)]);

    let report = server.get("/download?file=report&field=a");
    for (.., shown, verdict) in results {
        report.says(&format!(
            "{shown} at most 100 mg/kg Scene, by a model of 12 samples 2026-05-20 {verdict}"
        ));
    }
    report
        .says("Lab result of 310 mg/kg in sample s7")
        .says("-22.0 mg/kg too few samples")
        .says("21 May 2026");
    assert!(
        ["4444", "4440", "Lead map", "11.0"]
            .iter()
            .all(|left_out| !report.words().contains(left_out))
    );
    server.write([mean(true)]);
    let report = server.get("/download?file=report&field=a");
    assert!(report.says("Lead map 200 m N").text().contains("href=\"data:image/png"));
    for attribute in ["href=\"", "src=\"", "url("] {
        let mut links = report.text().split(attribute).skip(1);
        assert!(
            links.all(|link| link.starts_with("data:") || link.starts_with('#')),
            "{attribute}"
        );
    }
}

#[test]
fn any_name_stays_text_in_the_report_and_in_the_names_of_files() {
    for (name, file) in [
        (
            "</style></svg><script>alert(1)</script>",
            "style---svg--script-alert-1---script--task.zip",
        ),
        ("=cmd()\"\r\n../Süd", "cmd-----..-S%C3%BCd-task.zip"),
    ] {
        let server = farm(name);
        let query = url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
        let get = |file: &str| server.get(&format!("/download?field={query}&file={file}"));
        for page in [get("report"), server.get(&format!("/field?id={query}")), get("shapefile")] {
            page.says(name.split_whitespace().next().unwrap());
            assert!(!page.text().contains("<script>") && !page.text().contains("<b>Client"));
        }
        get("report").says("For <b>Client");
        assert_eq!(get("shapefile").says("has no rate").status, 409);
        let task = get("isoxml");
        assert_eq!(
            task.header("content-disposition"),
            format!("attachment; filename*=UTF-8''{file}")
        );
        assert_eq!(task.text(), name);
    }
}

#[test]
fn every_download_that_a_field_offers_is_served_or_says_why_not() {
    let server = farm("a");
    let page = server.get("/field?id=a");
    let links = page.text().split("href=\"download?").skip(1);
    let links = links.map(|link| link.split('"').next().unwrap().replace("&amp;", "&"));
    let answers = links.filter(|link| !link.contains("png")).map(|link| {
        let status = server.get(&format!("/download?{link}")).status;
        format!("{} {status}", link.replace("field=a&file=", ""))
    });
    // The stand-in for the pipeline makes only ISOXML.
    let expected = "report 200, zones 409, sampling-plan 409, rate-sheet 409, isoxml 200, shapefile 409, \
                    tif&layer=zones 200, tif&layer=rate-k 200";
    assert_eq!(Vec::from_iter(answers).join(", "), expected);
    server
        .get("/download?file=png&layer=ph")
        .says("There is no layer \"ph\"")
        .says("rate-k Rate of a (k)");
    server.get("/download?file=report&field=b").says("There is no field \"b\"");
}

/// A GeoTIFF's values at some longitudes and latitudes, and its size.
fn values<const N: usize>(
    server: &Server,
    file: Answer,
    places: [(f64, f64); N],
) -> ([f32; N], (usize, usize)) {
    let path = server.folder.path().join("exported.tif");
    std::fs::write(&path, &file.bytes).unwrap();
    let file = Dataset::open(path).unwrap();
    let epsg = file.spatial_ref().unwrap().auth_code().unwrap() as u32;
    let (to_cell, band) =
        (file.geo_transform().unwrap().invert().unwrap(), file.rasterband(1).unwrap());
    assert_eq!(band.no_data_value(), Some(-9999.0));
    let value = |place| {
        let (x, y) = project(4326, epsg, place);
        let (column, row) = to_cell.apply(x, y);
        band.read_as((column as isize, row as isize), (1, 1), (1, 1), None).unwrap().data()[0]
    };
    (places.map(value), file.raster_size())
}

#[test]
fn a_geotiff_has_each_value_in_its_place_and_never_0_for_none() {
    let server = farm("a");
    let tif = |query: &str| server.get(&format!("/download?file=tif&{query}"));
    let across = [10.001, 10.004, 10.008].map(|lon| (lon, 60.005));
    assert_eq!(values(&server, tif("layer=rate-k"), across).0, [122.5, -9999.0, 40.0]);
    assert_eq!(values(&server, tif("layer=zones&field=a"), across).0, [1.0, 2.0, -9999.0]);

    // UTM 33 is turned by 4° here, so the cut has cells beside the field, such as the last.
    server.write([quarters(&server, 32633, 1.0).0]);
    let places = [(10.002, 60.008), (10.008, 60.008), (10.002, 60.002), (9.9998, 60.008)];
    let (cut, size) = values(&server, tif("layer=pb&field=a"), places);
    assert!(cut == [1.0, 2.0, 3.0, -9999.0] && size.0 < 700, "{cut:?} {size:?}");
    assert_eq!(values(&server, tif("layer=PB"), places), ([1.0, 2.0, 3.0, 1.0], (1500, 1500)));
}

#[test]
fn a_png_is_north_up_and_its_scale_bar_is_true() {
    let server = farm("a");
    server.write([quarters(&server, 32633, 1.0).0]);
    let png = server.get("/download?file=png&layer=pb&field=a");
    let pixels = image::load_from_memory(&png.bytes).unwrap().into_rgb8();
    let is_ink = |x, y| pixels.get_pixel(x, y).0 == [0x1c, 0x23, 0x20];
    let edges: Vec<_> = (0..pixels.width()).filter(|&x| is_ink(x, 400)).collect();
    let (west, east) = (edges[0], edges[edges.len() - 1]);
    let bar = (0..pixels.height())
        .map(|y| (30..west + 150).take_while(|&x| is_ink(x, y)).count())
        .max()
        .unwrap();
    // A hundredth of a degree of longitude is 558 m at 60° N on WGS 84, so the bar is of 200 m.
    let metres = 558.0 * bar as f64 / f64::from(east - west);
    assert!((metres - 200.0).abs() < 3.0, "{metres}");
    let green = |x, y| pixels.get_pixel(x, y)[1];
    let quarters = [green(west + 100, 300), green(east - 100, 300), green(west + 100, 1000)];
    assert!(quarters.is_sorted_by(|light, dark| light > dark), "{quarters:?}");
}
