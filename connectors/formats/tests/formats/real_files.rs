//! Public data sets, read with the mappings in the manual and compared with a plain split.

use std::fs;
use std::path::PathBuf;

use soilflow_formats::{blends, capture, hyperview, installations, lab_sheet, library, node_rows};
use soilflow_records::{Kind, Measurement};
use soilflow_settings::Settings;

use crate::{context, layers};

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is not set"))
        .join(name)
}

fn text(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

fn manual() -> Settings {
    let (_, rest) = include_str!("../../../../docs/formats.md").split_once("```toml").unwrap();
    Settings::parse(rest.split_once("```").unwrap().0).unwrap()
}

/// The numbers in some columns, row after row.
fn plain(text: &str, columns: &[usize]) -> Vec<f64> {
    let rows = text.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>());
    let cells = rows.flat_map(|row| columns.iter().map(move |column| row[*column]));
    cells.filter_map(|cell| cell.trim().parse().ok()).filter(|value| *value > -99.0).collect()
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn probe_series_load_unmodified() {
    let files = [
        (
            "field/kansas-stations/kings_creek_2022_2023_hourly.csv",
            &[9, 10, 11][..],
            "2022-01-01T00:00:00Z",
        ),
        ("field/kansas-stations/KS_Manhattan_6_SSW.csv", &[18, 19, 20, 21, 22], "T06:00:00Z"),
        ("field/cook-farm/readings.csv", &[2, 5, 8, 11, 14], "2011-01-02T00:00:00Z"),
    ];
    let settings = manual();
    for (name, columns, first_time) in files {
        let (text, context) =
            (text(name), context(settings.mapping(Kind::Probes, Some(name), None)));
        let rows = node_rows(Kind::Probes, text.as_bytes(), None, usize::MAX, &context).unwrap();
        assert_eq!(rows.rejects, []);
        assert!(layers(&rows).iter().map(|layer| layer.1).eq(plain(&text, columns)), "{name}");
        assert!(layers(&rows).iter().any(|layer| layer.2.is_some()));
        assert!(rows.records[0].1.time.to_string().ends_with(first_time));
    }
    let (name, ..) = files[2];
    let (cook, mapped) = (text(name), context(settings.mapping(Kind::Probes, Some(name), None)));
    let rows = node_rows(Kind::Probes, cook.as_bytes(), None, usize::MAX, &mapped).unwrap();
    let bulk_ec = rows.records.iter().filter_map(|(_, record)| match &record.measurement {
        Measurement::Probe(probe) => Some(probe.bulk_ec?.0),
        _ => None,
    });
    assert!(bulk_ec.eq(plain(&cook, &[4, 7, 10, 13, 16])));
    let stations = text("field/cook-farm/stations.csv");
    assert_eq!(
        installations(stations.as_bytes(), &context(settings.nodes_mapping())).unwrap().len(),
        42
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn node_data_loads_unmodified() {
    let context = context(None);
    for (name, count) in [("soilx/training.csv", 43), ("soilx/test_lab.csv", 55)] {
        let blends = blends(text(name).as_bytes(), &context).unwrap();
        assert_eq!(blends.len(), count);
        assert!(blends.iter().map(|blend| blend.labels[0]).eq(plain(&text(name), &[1])));
    }
    let added = |(index, line)| match index {
        0 => format!("node_id,time,{line}\n"),
        _ => format!("n{index},2026-05-01,{line}\n"),
    };
    let lab: String = text("soilx/test_lab.csv").lines().enumerate().map(added).collect();
    for (file, count) in [(lab, 55), (text("chirps/drydown/vnir/vnir.csv"), 192)] {
        let rows = node_rows(Kind::Vnir, file.as_bytes(), None, usize::MAX, &context).unwrap();
        assert_eq!((rows.records.len(), rows.rejects), (count, Vec::new()));
    }
    assert_eq!(
        installations(text("chirps/drydown/nodes.csv").as_bytes(), &context).unwrap().len(),
        4
    );
    for (index, factor) in plain(&text("chirps/single/truth.csv"), &[1]).into_iter().enumerate() {
        let read = |part| {
            fs::read(path(&format!(
                "chirps/single/chirps/single-{index:03}-20260501T0000.sigmf-{part}"
            )))
            .unwrap()
        };
        assert_eq!(
            f64::from(capture(&read("meta"), read("data"), &context).unwrap().spreading_factor),
            factor
        );
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn meuse_needs_only_its_crs() {
    let (text, settings) = (text("spectra/meuse-pb/samples.csv"), manual());
    let mapping = settings.mapping(Kind::Samples, Some("samples.csv"), None);
    let sheet = lab_sheet(text.as_bytes(), &context(mapping)).unwrap();
    assert_eq!(
        (sheet.rejects, sheet.samples.len()),
        (Vec::new(), plain(&text, &[3, 4, 5, 6, 9]).len())
    );
    let lead = sheet.samples.iter().filter(|(_, sample)| sample.property == "pb");
    assert!(lead.map(|(_, sample)| sample.value.unwrap().0).eq(plain(&text, &[5])));
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn libraries_load_unmodified() {
    let read =
        |name| library(&fs::read(path(name)).unwrap(), &[], &[], None, &context(None)).unwrap().0;
    let (peru, original) =
        (read("spectra/peru-metals/samples.csv"), read("spectra/peru-metals/original.xlsx"));
    assert_eq!((peru.patches.len(), peru.bands.len(), peru.targets.len()), (190, 170, 7));
    assert_eq!((&peru.bands, original.targets.len()), (&original.bands, 7));
    let pixels = peru
        .patches
        .iter()
        .zip(&original.patches)
        .flat_map(|(a, b)| a.reflectance.iter().zip(&b.reflectance));
    assert!(pixels.into_iter().all(|(a, b)| (a - b).abs() < 1e-6 && (0.14..0.69).contains(a)));
    let brazil = read("spectra/limesoda-ssp460/samples.csv");
    assert_eq!((brazil.patches.len(), brazil.bands.len(), brazil.targets.len()), (460, 830, 3));
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn hyperview_patches_average_to_the_published_means() {
    let (library, unlabelled) = hyperview(&path("spectra/hyperview"), &context(None)).unwrap();
    assert_eq!((library.patches.len(), library.bands.len(), unlabelled.len()), (1732, 150, 1154));
    assert_eq!((library.patches[1213].height, library.patches[1213].width), (72, 89));
    let means = plain(&text("spectra/hyperview/train_mean_spectra.csv"), &[150]);
    for (patch, expected) in library.patches.iter().zip(means) {
        let last_band = patch.reflectance[149 * patch.usable.len()..].iter().zip(&patch.usable);
        let inside: Vec<f64> =
            last_band.filter(|(_, usable)| **usable).map(|(value, _)| f64::from(*value)).collect();
        assert!((inside.iter().sum::<f64>() / inside.len() as f64 - expected / 1e4).abs() < 1e-6);
    }
}
