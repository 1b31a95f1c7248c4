//! Look-ups by place, against a search of every field.

#![allow(clippy::unwrap_used)]

use geo::Rect;
use soilflow_engine::Harness;
use soilflow_places::Bounds;
use soilflow_records::{Digest, Field, Installation, LonLat, real};
use soilflow_tables::NodeRow;

/// From 0 to 1.
fn draw(seed: (usize, u8)) -> f64 {
    f64::from(u16::from_str_radix(&Digest::of(&seed).short()[..4], 16).unwrap()) / 65_535.0
}

/// Around the corner where the tiles of all grids meet, and from 100 m to 10° wide.
fn rectangle(seed: usize) -> Rect {
    let side = 0.001 * 10_f64.powi(seed as i32 % 5);
    let [x, y] = [0, 1].map(|axis| (draw((seed, axis)) - 0.7) * side.max(0.02));
    Rect::new((x, y), (x + side, y + side))
}

fn fields() -> Vec<Field> {
    (0..20)
        .map(|seed| Field::new(&format!("{:02}", seed % 5 * 20 + seed), rectangle(seed).into()))
        .collect()
}

fn node(name: &str, lon: f64, lat: f64) -> Installation {
    let position = Some(LonLat { lon: real(lon), lat: real(lat) });
    Installation { position, ..Installation::unlisted(name.into()) }
}

#[test]
fn each_node_gets_the_field_that_a_search_of_all_finds() {
    let centres = (0..40).map(|seed| (seed, rectangle(seed).center()));
    let nodes: Vec<_> = centres.map(|(seed, at)| node(&format!("{seed:02}"), at.x, at.y)).collect();
    let mut harness = Harness::new(|graph| _ = soilflow_places::derive(graph));
    let rows = harness.vary(fields()).vary(nodes.clone()).settle().rows::<NodeRow>();
    let fields = fields();
    let searched =
        nodes.iter().map(|node| Some(Field::at(&fields, node.position?)?.field_id.clone()));
    assert_eq!(Vec::from_iter(rows.into_iter().map(|row| row.field_id)), Vec::from_iter(searched));
    harness.shuffle(1, 8);
}

#[test]
fn rectangles_of_any_size_that_meet_are_paired_once() {
    let mut harness = Harness::new(|graph| {
        let fields = soilflow_places::derive(graph).fields;
        let pairs = fields.meeting(graph.input::<Bounds>(), |bounds| *bounds);
        graph.output(pairs.map(|(bounds, field)| (bounds, field.field_id.to_string())));
    });
    let others = (20..40).map(rectangle).chain([Rect::new((-180.0, -90.0), (180.0, 90.0))]);
    let (mut expected, mut all) = (Vec::new(), Vec::new());
    for other in others {
        let bounds = soilflow_records::bounds_of(&other.into());
        let met = fields()
            .into_iter()
            .filter(|field| geo::Intersects::intersects(&*field.boundary, &other));
        expected.extend(met.map(|field| ((bounds, field.field_id.to_string()), 1)));
        all.push(bounds);
    }
    let mut found =
        harness.vary(fields()).vary(all).settle().outputs.take::<((Bounds, String), isize)>();
    found.sort();
    expected.sort();
    assert!(expected.len() > 100 && expected.len() < 400, "{}", expected.len());
    assert_eq!(found, expected);
}

#[test]
fn a_node_in_no_field_is_a_problem_only_on_a_farm_that_has_fields() {
    let mut harness = Harness::new(|graph| _ = soilflow_places::derive(graph));
    harness.vary([
        node("a", 10.5, 50.5),
        node("b", 50.5, 10.5),
        node("c", -10.5, 50.5),
        node("d", 0.0, 0.0),
    ]);
    assert_eq!(harness.settle().faults(), []);
    harness.updates.insert(Field::new("north", Rect::new((10.0, 50.0), (11.0, 51.0)).into()));
    let faults = harness.settle().faults();
    assert_eq!(faults.len(), 3);
    for (fault, words) in
        faults.iter().zip(["look swapped", "the other sign", "counts towards none"])
    {
        assert!(fault.problem.contains(words), "{fault:?}");
    }
}
