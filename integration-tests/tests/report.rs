//! `export report`, `export map`, and the downloads of a field's page.

use crate::support::survey::eca_stripes;
use crate::support::{Farm, assert_has, http, land};

const SETTINGS: &str = "client = 'Smith & <Sons>'
[[alerts]]
name = 'low k'
property = 'k'
below = 120
[[recommendations]]
name = 'potash'
product = 'MOP'
unit = 'kg/ha'
rate = '400 - 2 * k'";

#[test]
fn a_farms_report_and_maps_follow_its_tables_and_names_stay_text() {
    let farm = Farm::new(SETTINGS);
    let [report, png, tif] = ["report.html", "map.png", "map.tif"].map(|name| farm.outside(name));
    assert_has(&farm.fails(&["export", "report", "--out", &report]), "no field to report on");
    farm.write(
        "fields.geojson",
        land::fields(3).replace("f00", "=cmd()").replace("f01", "<script>"),
    );
    farm.write("inbox/samples/k.csv", land::sheet(2, |field| [100.0, 165.0][field]));
    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0));
    farm.run();

    farm.ok(&["export", "report", "--out", &report]);
    let html = std::fs::read_to_string(&report).unwrap();
    let [summary, script, formula, unsampled] =
        html.split("<table class=\"field\"").collect::<Vec<_>>()[..]
    else {
        panic!("{html}");
    };
    for (part, phrases) in [
        (
            summary,
            [
                "For Smith &amp; &lt;Sons&gt;",
                "3 fields",
                "2026-03-10",
                "Products for the whole farm",
            ],
        ),
        (script, ["<h2>&lt;script&gt;</h2>", "Within it", "has had 1 lab sample", "70\u{a0}kg/ha"]),
        (formula, ["Potassium below 120", "Past it", "Zone 2", "200\u{a0}kg/ha"]),
        (unsampled, ["<h2>f02</h2>", "Boundary", "no lab result", "No rate"]),
    ] {
        phrases.iter().for_each(|phrase| assert_has(part, phrase));
    }
    assert!(!html.contains("<script"));

    assert_has(&farm.fails(&["export", "map", "--out", &png]), "rate-potash");
    assert_has(
        &farm.fails(&["export", "map", "--layer", "zones", "--out", &report]),
        ".png or .tif",
    );
    for (out, magic) in [(&png, &b"\x89PNG"[..]), (&tif, b"II*")] {
        farm.ok(&["export", "map", "--layer", "rate-potash", "--field", "=cmd()", "--out", out]);
        assert!(std::fs::read(out).unwrap().starts_with(magic));
    }

    let live = farm.start(&["run"]);
    let (status, sheet) =
        http(&format!("{}download?file=rate-sheet&field=%3Dcmd()", live.dashboard()), &[], None);
    assert!(status == 200 && sheet.contains("'=cmd()") && sheet.contains("200"), "{sheet}");
}
