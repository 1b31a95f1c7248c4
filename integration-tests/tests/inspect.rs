//! The table `input_columns`, and `soilflow inspect`.

use std::fs;

use crate::support::survey::{eca_stripes, photo};
use crate::support::{Broker, Farm, assert_has, hour, land};

const LOG: &str = "node_id,time,VWC (%),Gizmo,Note\nn,2026-05-01 06:00,25.5,3.2,fine\n";

fn columns(farm: &Farm, source: &str) -> Vec<String> {
    farm.lines(&format!(
        "SELECT header, read_as, needs_mapping FROM input_columns WHERE source = '{source}' ORDER BY position"
    ))
}

#[test]
fn every_header_is_accounted_for_also_once_its_file_is_gone() {
    let farm = Farm::new("");
    farm.write("inbox/probes/log.csv", LOG);
    farm.write("inbox/probes/refused.csv", "Stamp,Gizmo\nsoon,3\n");
    farm.write("inbox/samples/k.csv", land::sheet(2, land::potassium));
    farm.write("inbox/eca/survey.csv", eca_stripes(0, 0.0));
    farm.run();
    let mut expected = [
        "node_id,node_id,false",
        "time,time,false",
        "VWC (%),moisture,false",
        "Gizmo,,true",
        "Note,,false",
    ];
    assert_eq!(columns(&farm, "inbox/probes/log.csv"), expected);
    assert_eq!(columns(&farm, "inbox/probes/refused.csv").len(), 2);
    assert_eq!(columns(&farm, "inbox/samples/k.csv")[4], "K (mg/kg),k,false");
    assert_eq!(columns(&farm, "inbox/eca/survey.csv")[2], "ECa shallow (mS/m),eca_shallow,false");

    fs::remove_file(farm.root().join("inbox/probes/log.csv")).unwrap();
    farm.run();
    farm.ok(&["rebuild"]);
    assert_eq!(columns(&farm, "inbox/probes/log.csv"), expected);
    farm.write("farm.toml", "[[mappings]]\nfiles = 'log.csv'\nignore = ['Gizmo']\n");
    farm.run();
    expected[3] = "Gizmo,,false";
    assert_eq!(columns(&farm, "inbox/probes/log.csv"), expected);

    farm.ok(&["retract", "file", "log.csv"]);
    assert!(columns(&farm, "inbox/probes/log.csv").is_empty());
}

#[test]
fn a_topic_has_the_columns_of_all_its_messages() {
    let broker = Broker::new(&["probes"]);
    let farm = Farm::new(&broker.settings());
    let message = |hours, more| format!(r#"{{"time": "{}", "moisture": 0.25{more}}}"#, hour(hours));
    broker.send(
        "probes",
        0,
        "k",
        &[],
        &[message(0, ""), message(1, r#", "gizmo": 3"#), message(2, "")],
    );
    farm.run();
    let mut found = columns(&farm, &broker.topic("probes"));
    found.sort();
    assert_eq!(found, ["gizmo,,true", "moisture,moisture,false", "time,time,false"]);
}

#[test]
fn the_inputs_page_shows_unread_columns() {
    let farm = Farm::new("");
    farm.write("inbox/probes/log.csv", LOG.replace("Gizmo", "<b>Gizmo"));
    farm.run();
    let live = farm.start(&["run", "--http", "127.0.0.1:0"]);
    let page = ureq::get(format!("{}inputs", live.dashboard())).call().unwrap();
    let page = page.into_body().read_to_string().unwrap();
    assert_has(&page, "Columns that were not read");
    assert_has(&page, "&lt;b&gt;Gizmo");
    live.stop();
}

#[test]
fn inspect_goes_by_the_farm_s_settings_and_stores_nothing() {
    let farm = Farm::new("time_zone = 'America/Chicago'\n");
    let shown = farm.ok(&["inspect", "probes", &farm.script(LOG)]);
    for part in [
        "1 record and 0 rejects",
        "2026-05-01T11:00:00Z",
        "| 0.255",
        "(NOT READ)",
        "ignore = [\"Gizmo\"]",
    ] {
        assert_has(&shown, part);
    }
    assert!(!farm.root().join("data").exists());

    farm.write("farm.toml", "[[mappings]]\nfiles = 'typed.csv'\nignore = ['Gizmo']\n");
    let shown = farm.ok(&["inspect", "probes", &farm.script(LOG)]);
    ["2026-05-01T06:00:00Z", "(ignored)", "needs no further"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
}

#[test]
fn inspect_reads_every_kind_with_no_farm() {
    let (folder, simulated) = (Farm::unmade(), Farm::new(""));
    simulated.ok(&["simulate", "--nodes", "1", "--span", "1h"]);
    folder.copy(&simulated.root().join("inbox"), "simulated");
    folder.write("k.csv", land::sheet(2, land::potassium));
    folder.write("survey.csv", eca_stripes(0, 0.0));
    folder.write("soil.jpg", photo(0.5, 1, Some(land::centre(0))));
    folder.write("odd.csv", "Stamp,Port1\n2026-05-01 06:00,0.3\n");
    land::scene(&folder.root().join("scene.tif"), "2026-03-10T10:00:00Z", &land::wavelengths());
    let entries = || fs::read_dir(folder.root()).unwrap().count();
    let before = entries();
    for (kind, file, part) in [
        ("chirps", "simulated/chirps", "snr_db"),
        ("vnir", "simulated/vnir", "volts"),
        ("samples", "k.csv", "| 185"),
        ("eca", "survey.csv", "400 points"),
        ("photos", "soil.jpg", "2026-03-10T12:00:00Z"),
        ("scenes", "scene.tif", "2026-03-10T10:00:00Z"),
        ("probes", "odd.csv", "[[mappings]]"),
    ] {
        assert_has(
            &folder.ok(&["inspect", kind, folder.root().join(file).to_str().unwrap()]),
            part,
        );
    }
    assert_eq!(entries(), before);
    assert_has(&folder.fails(&["inspect", "probes", "absent.csv"]), "there is no file");
}
