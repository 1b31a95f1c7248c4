use soilflow_records::{Digest, Kind};
use soilflow_settings::Settings;

use crate::{assert_says, probes};

fn parse(entries: &[&str]) -> Result<Settings, String> {
    let text: String = entries.iter().map(|entry| format!("[[mappings]]\n{entry}\n")).collect();
    Settings::parse(&text).map_err(|error| error.to_string())
}

#[test]
fn the_first_mapping_that_fits_is_chosen() {
    let entries = [
        "files = 'east/*.csv'\nkind = 'probes'",
        "files = 'log_*.csv'",
        "topic = 't'\nkind = 'vnir'",
        "kind = 'samples'",
        "files = 'nodes.csv'",
    ];
    let settings = parse(&entries).unwrap();
    let cases = [
        (Kind::Probes, Some("east/log_1.csv"), None, Some(0)),
        (Kind::Vnir, Some("east/LOG_1.CSV"), None, Some(1)),
        (Kind::Vnir, None, Some("t"), Some(2)),
        (Kind::Samples, None, Some("soil.samples"), Some(3)),
        (Kind::Probes, None, Some("t"), None),
        (Kind::Probes, Some("west/a.csv"), None, None),
    ];
    for (kind, file, topic, index) in cases {
        assert_eq!(
            settings.mapping(kind, file, topic),
            index.map(|index| &settings.mappings[index])
        );
    }
    assert_eq!(settings.nodes_mapping(), settings.mappings.last());
}

#[test]
fn constants_come_back_as_text_and_count_in_the_hash() {
    let entry = "kind = 'scenes'\nconstants = { time = 2026-05-01T10:00:00Z, scale = 1e-4, wavelengths = [490, 560.5] }";
    let mapping = &parse(&[entry]).unwrap().mappings[0];
    let constants = ["time", "scale", "wavelengths", "offset"]
        .map(|name| mapping.constant(name).unwrap_or_default());
    assert_eq!(constants, ["2026-05-01T10:00:00Z", "0.0001", "490,560.5", ""]);
    assert_ne!(
        Digest::of(mapping),
        Digest::of(&parse(&[&entry.replace("490", "491")]).unwrap().mappings[0])
    );
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("crs = 'EPSG:4326'", "needs files"),
        ("topic = 't'", "needs a kind"),
        ("files = '[a'", "files"),
        ("kind = 'probes'\ncolumns = { tiem = 'x' }", "tiem"),
        ("kind = 'probes'\ntime_zone = 'Kansas'", "not a time zone"),
        ("kind = 'probes'\ntime_format = 'dd/mm/yyyy'", "%d/%m/%Y"),
        ("kind = 'probes'\ndecimal = ';'", "decimal"),
        ("kind = 'vnir'\ndepths = [{ depth_cm = 5, moisture = 'a' }]", "for probes"),
        (
            "files = '*'\ndepths = [{ depth_cm = 5, moisture = 'a' }, { depth_cm = 5, moisture = 'b' }]",
            "twice",
        ),
    ];
    for (entry, cause) in cases {
        assert_says(&parse(&[entry]).unwrap_err(), &[cause]);
    }
    let file = "node,time,vwc\na,2026-05-01,0.2\n";
    assert_says(&probes(file, "units = { temperature = 'F' }").unwrap_err(), &["soil_temperature"]);
    assert_says(
        &probes(file, "columns = { moisture = 'vwx' }").unwrap_err(),
        &["no column \"vwx\""],
    );
}

#[test]
fn a_mapping_without_the_newer_keys_keeps_its_stored_hash() {
    let entry =
        "files = 'a'\ncolumns = { time = 't' }\ndepths = [{ depth_cm = 5, moisture = 'm' }]";
    let (none, empty) = (None::<u8>, Vec::<u8>::new());
    // The fields of a mapping in a farm of format 1, in their order.
    let start =
        (Some("a"), none, none, vec![("time", "t")], &empty, vec![(5.0, "m", none)], &empty);
    let stored = (start, [none; 4], &empty, [none; 3]);
    assert_eq!(Digest::of(&parse(&[entry]).unwrap().mappings[0]), Digest::of(&stored));
}
