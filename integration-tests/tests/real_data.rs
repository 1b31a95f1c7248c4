//! The binary on other people's measurements.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};

use serde_json::json;

use crate::support::{Broker, Farm, assert_has, data, hour, number, read_csv};

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_soilx_test_rows_come_through_kafka_as_accurately_as_their_authors_program() {
    let rows = read_csv(&data("soilx/test_lab.csv"));
    let record = |(index, row): (i64, &std::collections::HashMap<String, String>)| {
        let mut record =
            json!({"time": hour(index), "permittivity": row["dielectric_permittivity"]});
        row.iter()
            .filter(|(name, _)| name.starts_with("vnir_"))
            .for_each(|(name, volts)| record[name] = json!(volts));
        record.to_string()
    };
    let broker = Broker::new(&["vnir"]);
    broker.send("vnir", 0, "blend", &[], &(0..).zip(&rows).map(record).collect::<Vec<_>>());
    let farm = Farm::new(&broker.settings());
    farm.run();

    let error = |query: &str, column: &str, to_unit: f64| {
        let found = farm.sql(query);
        assert_eq!(found.len(), 55);
        let label = |row: &std::collections::HashMap<String, String>| {
            row[column].parse::<f64>().unwrap() * to_unit
        };
        mean(
            found
                .iter()
                .zip(&rows)
                .map(|(found, row)| (number(&found["value"]) - label(row)).abs()),
        )
    };
    let moisture = error("SELECT moisture AS value FROM readings ORDER BY time", "M", 1.0);
    println!("moisture MAE {moisture:.4}");
    assert!(moisture <= 0.028, "{moisture}");
    let authors = [
        ("M", 0.0377),
        ("N", 2580.0),
        ("P", 3610.0),
        ("K", 2740.0),
        ("C", 41_200.0),
        ("Al", 17_500.0),
    ];
    for (column, theirs) in authors {
        let (property, to_unit) =
            if column == "M" { ("moisture".into(), 1.0) } else { (column.to_lowercase(), 1e6) };
        let query =
            format!("SELECT value FROM node_estimates WHERE property = '{property}' ORDER BY time");
        let ours = error(&query, column, to_unit);
        println!("3CL {column}: {:.4} of the authors' error", ours / theirs);
        assert!(ours <= 1.1 * theirs, "{column}: {ours}");
    }
    assert_eq!(
        farm.lines("SELECT DISTINCT property FROM node_estimates WHERE validated"),
        ["moisture"]
    );
    assert_eq!(farm.lines("SELECT property FROM latest"), ["moisture"]);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn independently_simulated_captures_give_their_phases() {
    let farm = Farm::new("");
    farm.ok(&["send", "chirps", data("chirps/single/chirps").to_str().unwrap()]);
    farm.run();
    let found = farm.sql("SELECT * FROM phases ORDER BY node_id");
    let truth = read_csv(&data("chirps/single/truth.csv"));
    assert_eq!(found.len(), truth.len(), "{}", farm.rejects());
    for (snr_db, limit) in [("10", 0.02), ("0", 0.06), ("-10", 0.2)] {
        let captures = found
            .iter()
            .zip(&truth)
            .filter(|(_, truth)| truth["sf"] == "9" && truth["snr_db"] == snr_db);
        let errors = captures.flat_map(|(found, truth)| {
            ["phase_2", "phase_3", "phase_4"]
                .map(|name| number(&found[name]) - truth[name].parse::<f64>().unwrap())
        });
        let rms = mean(errors.map(|error| ((error + PI).rem_euclid(TAU) - PI).powi(2))).sqrt();
        println!("{snr_db} dB: RMS {rms:.4} rad");
        assert!(rms <= limit, "{snr_db} dB: {rms}");
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn every_reading_of_the_dry_down_ends_near_its_true_permittivity() {
    let farm = Farm::new("");
    farm.copy(&data("chirps/drydown/nodes.csv"), ".");
    farm.copy(&data("chirps/drydown/chirps"), "inbox/chirps");
    farm.copy(&data("chirps/drydown/vnir"), "inbox/vnir");
    farm.run();
    let found = farm.sql("SELECT * FROM readings ORDER BY node_id, time");
    let mut truth = read_csv(&data("chirps/drydown/truth.csv"));
    truth.sort_by_key(|row| (row["node_id"].clone(), row["time"].clone()));
    assert_eq!(found.len(), truth.len());
    let errors = found.iter().zip(&truth).map(|(found, truth)| {
        assert_eq!(
            (found["time"].as_str(), &found["flags"]),
            (Some(&*truth["time"]), &json!("")),
            "{found}"
        );
        (number(&found["permittivity"]) / truth["permittivity"].parse::<f64>().unwrap() - 1.0).abs()
    });
    let worst = errors.fold(0.0, f64::max);
    println!("worst permittivity error {:.2}%", worst * 100.0);
    assert!(worst <= 0.03, "{worst}");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn kings_creek_gives_the_dry_episodes_of_a_plain_loop() {
    let file = data("field/kansas-stations/kings_creek_2022_2023_hourly.csv");
    let farm = Farm::new(
        "[[mappings]]\nfiles = 'kings_creek*'\nconstants = { node_id = 'kings-creek' }\n\
         [[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.25\nclear_at = 0.27\nfor = '6h'\n",
    );
    farm.copy(&file, "inbox/probes");
    farm.run();
    let rows = read_csv(&file);
    for depth in [5, 20, 40] {
        let mut expected = Vec::new();
        let mut spell: Option<(usize, bool)> = None;
        let time = |index: usize| format!("{}Z", rows[index]["datetime"].replace(' ', "T"));
        for (index, row) in rows.iter().enumerate() {
            let is_frozen = row[&format!("soiltemp_{depth}cm")]
                .parse()
                .is_ok_and(|celsius: f64| celsius <= 0.0);
            let Some(moisture) =
                row[&format!("vwc_{depth}cm")].parse::<f64>().ok().filter(|_| !is_frozen)
            else {
                continue;
            };
            spell = match spell {
                Some((start, true)) if moisture >= 0.27 => {
                    expected.push(format!("{},{}", time(start), time(index)));
                    None
                }
                Some((_, true)) => spell,
                _ if moisture >= 0.25 => None,
                Some((start, false)) => Some((start, index - start >= 6)),
                None => Some((index, false)),
            };
        }
        expected.extend(
            spell.filter(|(_, has_fired)| *has_fired).map(|(start, _)| format!("{},", time(start))),
        );
        println!("{depth} cm: {} episodes", expected.len());
        assert!(!expected.is_empty());
        let query = format!(
            "SELECT started_at, resolved_at FROM alerts WHERE depth_cm = {depth} ORDER BY 1"
        );
        assert_eq!(farm.lines(&query), expected, "{depth} cm");
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn cook_farm_loads_with_its_stations_in_their_field() {
    let depth = |port| {
        format!(
            "{{ depth_cm = {}, moisture = 'Port{port}VW', soil_temperature = 'Port{port}C' }}",
            port * 30
        )
    };
    let farm = Farm::new(&format!(
        "[[mappings]]\nfiles = 'nodes.csv'\ncrs = 'EPSG:26911'\ncolumns = {{ node_id = 'SOURCEID' }}\n\
         [[mappings]]\nfiles = 'readings.csv'\ncolumns = {{ node_id = 'SOURCEID' }}\ndepths = [{}]\n",
        (1..=5).map(depth).collect::<Vec<_>>().join(", ")
    ));
    farm.write("nodes.csv", std::fs::read(data("field/cook-farm/stations.csv")).unwrap());
    farm.write("fields.geojson", std::fs::read(data("field/cook-farm/boundary.geojson")).unwrap());
    farm.copy(&data("field/cook-farm/readings.csv"), "inbox/probes");
    farm.run();

    let mut expected = BTreeMap::new();
    for row in read_csv(&data("field/cook-farm/readings.csv")) {
        for port in (1..=5).filter(|port| row[&format!("Port{port}VW")].parse::<f64>().is_ok()) {
            *expected.entry(port * 30).or_insert(0) += 1;
        }
    }
    println!("{} readings", expected.values().sum::<usize>());
    let expected: Vec<_> =
        expected.iter().map(|(depth, count)| format!("{depth}.0,{count}")).collect();
    assert_eq!(
        farm.lines("SELECT depth_cm, count(moisture) FROM readings GROUP BY 1 ORDER BY 1"),
        expected
    );
    assert_eq!(
        farm.lines(
            "SELECT property, count(*) FROM latest WHERE node_id IS NULL GROUP BY 1 ORDER BY 1"
        ),
        ["bulk_ec,5", "moisture,5", "soil_temperature,5"]
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn a_newly_trained_node_model_revises_the_past_until_it_is_retracted() {
    let (training, test) = (data("soilx/training.csv"), data("soilx/test_lab.csv"));
    let farm = Farm::new("");
    farm.copy(&data("chirps/drydown/vnir"), "inbox/vnir");
    farm.run();
    let shipped = farm.tables();
    assert_has(&farm.ok(&["evaluate", "node", test.to_str().unwrap()]), "2.59");

    farm.ok(&["train", "node", test.to_str().unwrap(), "--test", training.to_str().unwrap()]);
    let ids = farm.lines("SELECT DISTINCT model_id FROM node_estimates");
    assert_eq!(ids, farm.lines("SELECT DISTINCT model_id FROM models"));
    assert!(ids.len() == 1 && !shipped["models"][0].contains(&ids[0]), "{ids:?}");
    assert_eq!(farm.count("node_estimates"), 192 * 6);

    farm.ok(&["retract", "model", "node"]);
    farm.assert_tables_are(&shipped, "with the shipped model again");
}
