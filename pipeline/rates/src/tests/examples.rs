//! The examples in `docs/recommendations`, as they are shipped, against AHDB's RB209 (2023).

use std::path::Path;

use soilflow_settings::{Recommendation, Settings};

use super::{row, value};

const LIME: &str = include_str!("../../../../docs/recommendations/ahdb-lime.toml");
const CEREALS: &str = include_str!("../../../../docs/recommendations/ahdb-cereals.toml");
const BUILD_UP: &str =
    include_str!("../../../../docs/recommendations/build-up-and-maintenance.toml");

/// The kg/ha of nutrient, or t/ha of lime, that an example gives for a soil's value.
fn gives(example: &str, property: &str, level: f64, attributes: &[(&str, &str)]) -> Option<f64> {
    let all = Settings::parse(example).unwrap().recommendations;
    let own = all.into_iter().find(|own| own.methods.contains_key(property)).unwrap();
    let round_to = own.round_to.filter(|_| own.nutrient_percent.is_none());
    let method = [("p", "olsen"), ("k", "nh4no3")].into_iter().find(|(of, _)| *of == property);
    let soil = value(property, method.map(|(_, method)| method), level);
    let of_nutrient = Recommendation { nutrient_percent: None, round_to, ..own };
    row(&of_nutrient, attributes, &[soil]).rate.map(|rate| rate.0)
}

#[test]
fn they_give_the_published_figures_for_wheat_on_clay() {
    let clay = [("land_use", "arable"), ("soil_type", "clay")];
    assert_eq!(
        [6.2, 6.0, 5.5, 5.0].map(|ph| gives(LIME, "ph", ph, &clay)),
        [4.0, 6.0, 10.0, 14.0].map(Some)
    );
    let wheat = [("crop", "winter wheat"), ("straw", "incorporated")];
    assert_eq!(
        [9.0, 10.0, 25.0, 26.0].map(|p| gives(CEREALS, "p", p, &wheat)),
        [110.0, 80.0, 50.0, 0.0].map(Some)
    );
    let potash = [60.0, 61.0, 121.0, 181.0, 241.0].map(|k| gives(CEREALS, "k", k, &wheat));
    assert_eq!(potash, [105.0, 75.0, 45.0, 20.0, 0.0].map(Some));

    // Worked example 4.6, and the same at index 1 and 0.
    let wheat = [("crop", "winter wheat"), ("straw", "removed"), ("target_yield", "10")];
    assert_eq!(
        [20.0, 12.0, 5.0].map(|p| gives(BUILD_UP, "p", p, &wheat)),
        [70.0, 100.0, 130.0].map(Some)
    );
    assert_eq!(
        [150.0, 100.0, 50.0].map(|k| gives(BUILD_UP, "k", k, &wheat)),
        [105.0, 135.0, 165.0].map(Some)
    );
}

#[test]
fn they_give_no_rate_for_a_crop_that_they_do_not_cover() {
    let maize = [("crop", "maize"), ("straw", "removed"), ("target_yield", "10")];
    for (example, property) in [(CEREALS, "p"), (CEREALS, "k"), (BUILD_UP, "p"), (BUILD_UP, "k")] {
        assert_eq!(
            [5.0, 200.0, 500.0].map(|level| gives(example, property, level, &maize)),
            [None; 3]
        );
    }
}

fn table(name: &str) -> Vec<Vec<String>> {
    let folder = std::env::var("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA names the data");
    let text = std::fs::read_to_string(Path::new(&folder).join("field/rb209").join(name)).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn they_give_every_cell_of_the_published_tables() {
    let mut cells = 0;
    let mut check = |example, property, level, attributes: &[(&str, &str)], published: f64| {
        let given = gives(example, property, level, attributes).unwrap_or(f64::NAN);
        assert!(
            (given - published).abs() < 1e-9,
            "{property} {level} {attributes:?}: {given}, not {published}"
        );
        cells += 1;
    };
    let number = |cell: &String| cell.parse::<f64>().unwrap();
    for row in table("lime.csv") {
        for soil in row[0].split(" and ") {
            let attributes = [("soil_type", soil.trim_end_matches('s')), ("land_use", &row[1])];
            for (ph, cell) in [6.2, 6.0, 5.5, 5.0].into_iter().zip(&row[4..]) {
                check(LIME, "ph", ph, &attributes, number(cell));
            }
        }
    }
    // Each index is tried at its lowest and its highest value.
    let indices = table("indices.csv");
    let ends = |column: usize, rows: &[usize]| {
        let tops: Vec<f64> = rows.iter().map(|row| number(&indices[*row][column])).collect();
        let bottoms = [0.0].into_iter().chain(tops.iter().map(|top| top + 1.0));
        bottoms.zip(&tops).map(|(bottom, top)| [bottom, *top]).collect::<Vec<_>>()
    };
    let levels = [("p", ends(1, &[0, 1, 2, 4])), ("k", ends(2, &[0, 1, 2, 3, 4]))];
    let levels: Vec<_> =
        levels.iter().flat_map(|(name, all)| all.iter().map(move |ends| (*name, ends))).collect();
    for row in table("cereals_pk.csv") {
        for crop in row[1].split('/') {
            for ((property, ends), cell) in levels.iter().zip(&row[3..]) {
                for level in *ends {
                    check(
                        CEREALS,
                        property,
                        *level,
                        &[("crop", crop), ("straw", &row[0])],
                        number(cell),
                    );
                }
            }
        }
    }
    let covered = ["winter wheat", "oilseed rape", "oats", "field beans", "potatoes", "sugar beet"];
    for row in table("offtake.csv") {
        if covered.contains(&row[0].as_str()) && !row[1].contains("tops") {
            let straw = if row[1].contains("straw") { "removed" } else { "incorporated" };
            let attributes = [("crop", row[0].as_str()), ("straw", straw), ("target_yield", "1")];
            check(BUILD_UP, "p", 20.0, &attributes, number(&row[2]));
            check(BUILD_UP, "k", 150.0, &attributes, number(&row[3]));
        }
    }
    assert_eq!(cells, 16 * 4 + 16 * 18 + 8 * 2);
}
