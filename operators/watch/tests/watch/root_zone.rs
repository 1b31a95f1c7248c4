//! Limits from crop and texture, and the mean that they apply to.

use soilflow_records::{Texture, real};
use soilflow_watch::{Reading, Soil, texture_class};

use crate::support::{Node, ROOTS, estimated, probe};

const LOST: f64 = f64::NAN;

fn field(rule: &str, crop: Option<&str>, texture: Option<Texture>) -> Node {
    let mut node = Node::new(&[format!("{ROOTS}{rule}")]);
    let texture = texture.map(|texture| (texture, "from the soil map".into()));
    node.soils.insert("North".into(), Soil { crop: crop.map(Into::into), texture });
    node
}

/// Roots to 40 cm, a limit of 0.25 − 0.35 × 0.13 = 0.2045, and an end to alerts at 0.2136.
fn potatoes() -> Node {
    field("", Some("Potatoes"), Some(Texture::Loam))
}

/// Sends the same hourly row, for 10 and 30 cm.
fn rows(node: &mut Node, hours: std::ops::Range<i32>, row: [f64; 2]) {
    for hour in hours {
        for (depth_cm, moisture) in [10.0, 30.0].into_iter().zip(row).filter(|(_, v)| !v.is_nan()) {
            node.observe(probe(hour.into(), depth_cm, moisture));
        }
    }
}

#[test]
fn depths_count_by_their_thickness_within_the_roots() {
    let mut node = potatoes();
    for (depth_cm, moisture) in [(5.0, 0.10), (15.0, 0.16), (35.0, 0.24), (60.0, 0.5)] {
        node.observe(estimated(probe(0.0, depth_cm, moisture)));
    }
    let alert = node.open().remove(0);
    assert_eq!((&*alert.property, alert.depth_cm), ("root_zone_moisture", None));
    // Layers of 10, 15 and 15 cm.
    assert_eq!((alert.value.0, alert.threshold.0), (0.175, 0.2045));
    assert_eq!((alert.low, alert.high), (Some(real(0.145)), Some(real(0.205))));
    assert_eq!(node.resolved, []);
}

#[test]
fn an_alert_ends_once_some_water_is_back() {
    let mut node = potatoes();
    for (hour, moisture) in (0..).zip([0.2045, 0.204, 0.213, 0.20, 0.214]) {
        rows(&mut node, hour..hour + 1, [moisture; 2]);
    }
    assert_eq!(node.episodes(), [(1.0, 1.0, Some(4.0))]);
}

#[test]
fn half_a_row_neither_fires_nor_clears() {
    let mut node = potatoes();
    rows(&mut node, 0..1, [0.12, 0.32]);
    rows(&mut node, 1..2, [0.32, 0.12]);
    rows(&mut node, 2..3, [0.12, LOST]);
    assert_eq!(node.episodes(), []);
    rows(&mut node, 2..3, [LOST, 0.32]);
    rows(&mut node, 3..4, [0.10, 0.28]);
    rows(&mut node, 4..5, [0.28, 0.10]);
    assert_eq!(node.episodes(), [(3.0, 3.0, None)]);
}

#[test]
fn a_row_that_lacks_a_depth_is_judged_when_the_next_comes() {
    let mut node = potatoes();
    rows(&mut node, 0..1, [0.22, 0.22]);
    rows(&mut node, 1..3, [0.10, LOST]);
    assert_eq!(node.episodes(), [(1.0, 1.0, None)]);
    rows(&mut node, 23..25, [0.30, LOST]);
    assert_eq!(node.episodes(), [(1.0, 1.0, Some(24.0))]);
}

#[test]
fn a_sensor_that_drops_out_neither_fires_nor_clears_and_the_others_still_can() {
    // It falls silent, or reads as out of the soil.
    for lost in [LOST, 0.0] {
        let mut node = potatoes();
        rows(&mut node, 0..5, [0.16, 0.30]);
        rows(&mut node, 5..500, [0.16, lost]);
        assert_eq!(node.episodes(), []);
        let note = node.limits().remove(0).note.unwrap();
        assert!(
            note.ends_with("Measured at 10 cm. No trusted reading of late at 30 cm."),
            "{note}"
        );
        rows(&mut node, 500..501, [0.13, lost]);
        assert_eq!(node.episodes(), [(500.0, 500.0, None)]);

        let mut node = potatoes();
        rows(&mut node, 0..5, [0.10, 0.28]);
        rows(&mut node, 5..500, [lost, 0.28]);
        rows(&mut node, 500..501, [lost, 0.31]);
        assert_eq!(node.episodes(), [(0.0, 0.0, Some(500.0))]);
    }
}

#[test]
fn a_limit_says_where_it_is_from_or_what_to_add() {
    let (loam, own) = (Some(Texture::Loam), "root_depth_cm = 50\ndepletion = 0.5");
    for (rule, crop, texture, threshold, words) in [
        ("", Some("maize"), loam, Some(0.1785), "loam (from the soil map) holds 0.25"),
        ("texture = 'clay'", Some("maize"), loam, Some(0.283), "clay (the rule)"),
        (own, Some("triffid"), loam, Some(0.185), "50% of the available water in the top 50 cm"),
        ("", None, loam, None, "give the field or the rule a `crop`"),
        ("", Some("triffid"), loam, None, "\"triffid\"; give the rule root_depth_cm"),
        ("", Some("maize"), None, None, "a `texture`"),
        ("", Some("strawberry"), loam, None, "in the top 20 cm: give"),
    ] {
        let mut node = field(rule, crop, texture);
        node.observe(probe(0.0, 30.0, 0.01));
        let row = node.limits().remove(0);
        assert_eq!(row.threshold, threshold.map(real), "{row:?}");
        assert!(row.note.as_ref().unwrap().contains(words), "{row:?}");
        assert_eq!(node.open().len(), usize::from(threshold.is_some()));
    }
    let mut node = potatoes();
    node.observe(Reading { field_id: None, depth_cm: None, ..probe(0.0, 0.0, 0.1) });
    assert!(node.limits().remove(0).note.unwrap().starts_with("The node lies in no field."));
}

#[test]
fn the_triangle_follows_the_definition_of_each_class() {
    for (sand, clay) in (0..=100).flat_map(|sand| (0..=100 - sand).map(move |clay| (sand, clay))) {
        let silt = 100 - sand - clay;
        let is_coarse = silt + 2 * clay < 30;
        let definitions = [
            (Texture::Sand, 2 * silt + 3 * clay < 30),
            (Texture::LoamySand, 2 * silt + 3 * clay >= 30 && is_coarse),
            (Texture::SandyLoam, !is_coarse && (7..20).contains(&clay) && sand > 52),
            (Texture::SandyLoam, !is_coarse && clay < 7 && silt < 50),
            (Texture::Loam, (7..27).contains(&clay) && (28..50).contains(&silt) && sand <= 52),
            (Texture::SiltLoam, silt >= 50 && (12..27).contains(&clay)),
            (Texture::SiltLoam, (50..80).contains(&silt) && clay < 12),
            (Texture::Silt, silt >= 80 && clay < 12),
            (Texture::SandyClayLoam, (20..35).contains(&clay) && silt < 28 && sand > 45),
            (Texture::ClayLoam, (27..40).contains(&clay) && (21..=45).contains(&sand)),
            (Texture::SiltyClayLoam, (27..40).contains(&clay) && sand <= 20),
            (Texture::SandyClay, clay >= 35 && sand > 45),
            (Texture::SiltyClay, clay >= 40 && silt >= 40),
            (Texture::Clay, clay >= 40 && sand <= 45 && silt < 40),
        ];
        let met: Vec<_> = definitions.iter().filter(|(_, is_met)| *is_met).map(|d| d.0).collect();
        assert_eq!(Vec::from_iter(texture_class(sand.into(), clay.into())), met, "{sand}, {clay}");
    }
    for (sand, clay) in [(70.0, 40.0), (-1.0, 20.0), (f64::NAN, 20.0), (20.0, f64::INFINITY)] {
        assert_eq!(texture_class(sand, clay), None);
    }
}
