//! The fields file, in whatever format it is.

use std::os::unix::fs::PermissionsExt;

use super::{CORNERS, Site};
use crate::support::{Farm, Receiver, assert_has};

fn kml(name: &str, more: &str) -> String {
    format!(
        "<kml xmlns='http://www.opengis.net/kml/2.2'><Document>{more}<Placemark><name>{name}</name><Polygon>\
         <outerBoundaryIs><LinearRing><coordinates>-96.62,39.1 -96.615,39.1 -96.615,39.104 -96.62,39.1\
         </coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></Document></kml>"
    )
}

fn feature(properties: &str, lon: f64) -> String {
    let ring = format!("[[{lon}, 39.10], [{0}, 39.10], [{0}, 39.11], [{lon}, 39.10]]", lon + 0.25);
    format!(
        "{{ \"type\": \"Feature\", \"properties\": {properties},\n  \"geometry\": {{ \"type\": \"Polygon\", \"coordinates\": [{ring}] }} }}"
    )
}

#[test]
fn a_change_keeps_the_other_text_and_a_new_name_is_followed() {
    let features = [
        feature(
            "{ \"Name\": \"north\", \"yield\": 1.50, \"Planting_Date\": \"2025-04-01\" }",
            -97.0,
        ),
        feature("null", -98.0),
    ];
    let by_hand = format!(
        "{{ \"type\": \"FeatureCollection\", \"ours\": 1, \"features\": [\n{}\n] }}\n",
        features.join(" ,\n")
    );
    let settings = "[[alerts]]\nname = 'a'\nsilent_for = '1d'\nfields = ['North'] # ours\n\n# Sandy\n[water.fields.north]\ncrop = 'oat'\n";
    let farm = Farm::new(settings);
    farm.write("fields.geojson", &by_hand);
    let site = Site::start(farm);
    site.save("log-irrigation", &[("field", "north"), ("date", "2026-05-01"), ("applied", "20")]);
    let (logged, seen) = (
        "SELECT count(*) FROM observations WHERE section = 'irrigation'",
        site.version("fields&field=north"),
    );
    site.wait_for(logged, "1");

    let details = [
        ("subject", "north"),
        ("version", &seen),
        ("name", "top"),
        ("crop", "maize"),
        ("planted", "2026-04-20"),
    ];
    let allow = |mode| {
        std::fs::set_permissions(
            site.farm.root().join("farm.toml"),
            PermissionsExt::from_mode(mode),
        )
    };
    allow(0o444).unwrap();
    site.refuses("change-field", &details, 400, "farm.toml is read-only");
    assert_eq!(site.file("fields.geojson"), by_hand);
    allow(0o644).unwrap();
    site.save("change-field", &details);
    let properties = "\"top\", \"yield\": 1.50, \"Planting_Date\": \"2026-04-20\", \"crop\": \"maize\", \"field_id\": \"top\" }";
    assert_eq!(
        site.file("fields.geojson"),
        by_hand
            .replace("\"north\", \"yield\": 1.50, \"Planting_Date\": \"2025-04-01\" }", properties)
    );
    let followed = settings
        .replace("'North'", "\"top\"")
        .replace("north]", "top]")
        .replace("'oat'", "\"maize\"");
    assert_eq!(site.file("farm.toml"), followed);
    site.refuses("change-field", &details, 409, "meanwhile");
    // The row of the old name is withdrawn, and that of the new one stored.
    site.wait_for(logged, "3");
    assert_eq!(
        site.file("inbox/irrigation/logged.csv"),
        "field_id,time,applied (mm)\ntop,2026-05-01,20\n"
    );

    // The second is named by its place in the file, and keeps that name.
    site.save(
        "remove-field",
        &[("subject", "top"), ("version", &site.version("fields&field=top"))],
    );
    site.wait_for("SELECT field_id FROM fields", "2");
    site.save("remove-field", &[("subject", "2"), ("version", &site.version("fields&field=2"))]);
    site.wait_for("SELECT (SELECT count(*) FROM fields) + (SELECT count(*) FROM rejects)", "0");
}

#[test]
fn a_new_name_withdraws_only_the_irrigations_of_the_old_one() {
    let farm = Farm::new("");
    let features =
        [feature("{ \"name\": \"North\" }", -97.0), feature("{ \"name\": \"south\" }", -98.0)];
    farm.write(
        "fields.geojson",
        format!("{{ \"type\": \"FeatureCollection\", \"features\": [{}] }}", features.join(",")),
    );
    farm.write(
        "inbox/irrigation/logged.csv",
        "field_id,time,applied (mm)\nNorth,2026-05-01,20\nsouth,2026-05-01,15\n",
    );
    let site = Site::start(farm);
    let logged = "SELECT count(*) FROM observations WHERE section = 'irrigation'";
    site.wait_for(logged, "2");
    site.wait_for("SELECT count(*) FROM fields", "2");

    let seen = site.version("fields&field=North");
    site.save("change-field", &[("subject", "North"), ("version", &seen), ("name", "top")]);
    site.wait_for(&format!("{logged} AND body LIKE '%field top%'"), "1");
    let withdrawn = format!("{logged} AND body LIKE '%withdraw%'");
    site.wait_for(&format!("{withdrawn} AND body LIKE '%field north%'"), "1");
    assert_eq!(site.rows(&withdrawn), "1");
}

#[test]
fn another_format_becomes_geojson_and_uploads_read_nothing_but_themselves() {
    let (farm, elsewhere) = (Farm::new(""), Receiver::new());
    farm.write("fields.kml", kml("old", ""));
    let site = Site::start(farm);
    let seen = site.version("fields&field=old");
    site.save(
        "change-field",
        &[("subject", "old"), ("version", &seen), ("name", "old"), ("crop", "pea")],
    );
    let kept =
        std::fs::read_dir(site.farm.root().join("originals")).unwrap().next().unwrap().unwrap();
    assert_eq!(std::fs::read_to_string(kept.path().join("fields.kml")).unwrap(), kml("old", ""));
    assert!(!site.farm.root().join("fields.kml").exists());

    assert_has(&site.save("draw-field", &[("name", "drawn"), ("corners", CORNERS)]), "of 19.2");
    let crossed = "39.100, -96.610\n39.104, -96.605\n39.100, -96.605\n39.104, -96.610";
    site.refuses("draw-field", &[("name", "bow"), ("corners", crossed)], 400, "crosses itself");

    let url = elsewhere.settings("webhook").split('\'').nth(3).unwrap().to_string();
    let link = format!("<NetworkLink><Link><href>{url}.kml</href></Link></NetworkLink>");
    site.save("import-fields", &[("upload", &site.upload("New.KML", &kml("new", &link)).1)]);
    site.refuses(
        "import-fields",
        &[("upload", &site.upload("a.kml", &kml("old", "")).1)],
        400,
        "already",
    );
    let own = site.farm.root().join("fields.geojson");
    let virtual_file = format!(
        "<OGRVRTDataSource><OGRVRTLayer name='fields'><SrcDataSource>{}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
        own.display()
    );
    for (name, cause) in
        [("a.vrt", "no boundaries"), ("a.gpkg", "not a readable"), ("a.shp", "only part")]
    {
        let upload = site.upload(name, &virtual_file).1;
        site.refuses("import-fields", &[("upload", &upload), ("reshape", "yes")], 400, cause);
    }
    assert!(elsewhere.arrivals().is_empty());
    site.wait_for("SELECT field_id, crop FROM fields ORDER BY 1", "drawn,\nnew,\nold,pea");

    site.farm.write("inbox/irrigation/ours.csv", "field_id,time,applied\nOld,2026-05-01,9\n");
    site.farm.write("inbox/samples/lab.csv", "sample_id,field_id,ph\ns1,old,6.5\n");
    site.wait_for("SELECT (SELECT count(*) FROM samples) AS samples, count(*) FROM observations WHERE section = 'irrigation'", "1,1");
    let renamed =
        [("subject", "old"), ("version", &site.version("fields&field=old")), ("name", "older")];
    let holders = "1 lab sample with no position; the irrigations in inbox/irrigation/ours.csv";
    site.refuses("change-field", &renamed, 400, holders);
}
