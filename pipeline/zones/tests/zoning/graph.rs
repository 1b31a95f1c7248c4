//! The graph of zones, round by round against from scratch, with faked tasks.

use std::cell::RefCell;
use std::rc::Rc;

use geo::{BoundingRect, MultiPolygon, Rect};
use serde_json::json;
use soilflow_engine::{ClaimOf, Graph, Harness};
use soilflow_records::{
    Change, Digest, Field, LocatedSample, LonLat, Place, Sample, Shared, Time, real,
};
use soilflow_settings::Settings;
use soilflow_tables::{Latest, Model, ZoneEstimate, ZoneRow};
use soilflow_zoning::{
    Campaign, DivideField, FitLockedZones, GridLayers, GridSpec, Layers, Lock, ZoneHistory,
    ZoneMap, ZoneSetup, Zoned,
};

fn graph(graph: &Graph) {
    let zones = soilflow_zoning::divide(graph, graph.input(), graph.input());
    let places = soilflow_places::derive(graph);
    soilflow_zoning::describe(
        graph,
        &zones,
        &places,
        graph.input(),
        graph.input(),
        graph.input(),
        graph.input(),
    );
}

/// From one share of the field at `west` to another, going east.
fn strip(west: f64, from: f64, to: f64) -> MultiPolygon {
    Rect::new((west + 0.003 * from, 52.0), (west + 0.003 * to, 52.002)).into()
}

fn setup(name: &str, west: f64, count: usize) -> Shared<ZoneSetup> {
    let settings = Settings::parse(&format!("[zones]\ncount = {count}")).unwrap();
    ZoneSetup::new(&Field::new(name, strip(west, 0.0, 1.0)), &settings)
}

fn layer(layer_id: &str, west: f64, east: f64) -> ClaimOf<Layers> {
    let layer = json!({
        "layer_id": layer_id,
        "kind": layer_id.split('/').next(),
        "bounds": [west, 52.0, east, 52.002],
        "content": "",
        "original": "",
        "recipe": {"Points": {"rows": "", "names": []}},
    });
    let change = Change::Assert {
        revision: None,
        value: Shared::new(serde_json::from_value(layer).unwrap()),
    };
    let (key, source, delivery) = (layer_id.into(), layer_id.into(), Digest::default());
    ClaimOf::<Layers> { key, sequence: 0, source, delivery, change }
}

fn sample(sample_id: &str, place: Place, ph: f64) -> LocatedSample {
    let sample = Sample {
        sample_id: sample_id.into(),
        time: None,
        depth: None,
        property: "ph".into(),
        place,
        value: Some(real(ph)),
        unit: "pH".into(),
        censored: None,
        method: None,
        revision: None,
    };
    LocatedSample { sample, field_id: Some("north".into()) }
}

fn point(share: f64) -> Place {
    Place::Point(LonLat { lon: real(9.0 + 0.003 * share), lat: real(52.001) })
}

fn zoned(task: &DivideField, zoning_id: &str, outlines: Vec<MultiPolygon>) -> Shared<Zoned> {
    let zones = (1..).zip(outlines).map(|(zone, outline)| {
        let row = json!({
            "field_id": task.field_id, "zone": zone, "zoning_id": zoning_id, "area_ha": 1.0,
            "layers": "", "outline": "",
        });
        (serde_json::from_value(row).unwrap(), Shared::new(outline))
    });
    Shared::new(Zoned {
        order: Shared::new(task.clone()),
        blob: Digest::of(task),
        zones: zones.collect(),
    })
}

/// Fields are cut into strips, and yield maps fail. The list is of the fields that were divided.
fn harness() -> (Harness, Rc<RefCell<Vec<String>>>) {
    let (mut harness, divided) = (Harness::new(graph), Rc::new(RefCell::new(Vec::new())));
    let list = Rc::clone(&divided);
    harness.fake(|task: &GridLayers| match task.layers[0].layer_id.starts_with("yield") {
        true => Err("it is damaged".into()),
        false => Ok(Some(Digest::of(task))),
    });
    harness.fake(move |task: &DivideField| {
        list.borrow_mut().push(task.field_id.to_string());
        let west = task.ground.boundary.bounding_rect().unwrap().min().x;
        let count = task.recipe.count.unwrap() as f64;
        let strips =
            (0..count as u8).map(f64::from).map(|at| strip(west, at / count, (at + 1.0) / count));
        Ok(zoned(task, &format!("of{count}"), strips.collect()))
    });
    harness.fake(|FitLockedZones { order, zones }| {
        let outlines = zones.zones.iter().map(|zone| (*zone.outline).clone());
        Ok(zoned(order, &zones.zoning_id, outlines.collect()))
    });
    (harness, divided)
}

#[test]
fn zones_and_their_values_are_those_of_a_run_from_scratch() {
    let (mut harness, _) = harness();
    harness
        .one_of([setup("north", 9.0, 2), setup("north", 9.0, 3), setup("north", 9.1, 2)])
        .vary([setup("south", 9.01, 2), setup("west", 8.0, 2)])
        .vary([layer("eca/a", 9.0, 9.002), layer("eca/b", 9.0, 9.2), layer("yield/c", 8.0, 9.002)])
        .vary([sample("a", point(0.1), 5.0), sample("b", point(0.6), 7.0)])
        .settle();
    let rows = harness.rows::<ZoneRow>();
    assert_eq!(rows.len(), 4);
    assert_eq!(rows[0].note.as_deref(), Some("yield left out: it is damaged"));
    assert_eq!(harness.rows::<Model>()[0].input, "west");
    let values =
        harness.rows::<ZoneEstimate>().into_iter().map(|row| (row.zone, row.value.unwrap().0));
    assert_eq!(Vec::from_iter(values), [(1, 5.0), (2, 7.0)]);
    harness.shuffle(1, 25);
}

#[test]
fn a_change_to_one_field_divides_no_other() {
    let (mut harness, divided) = harness();
    harness.vary([setup("north", 9.0, 2), setup("south", 9.01, 2)]);
    harness.vary([layer("eca/both", 9.0, 9.2)]).settle();
    assert_eq!(divided.take().len(), 2);
    harness.updates.insert(layer("elevation/north", 9.0, 9.002));
    harness.settle();
    assert_eq!(divided.take(), ["north"]);
}

/// The field `north` was sampled in two halves, and may be locked to them.
fn history(is_locked: bool) -> Shared<ZoneHistory> {
    let ground = GridSpec { boundary: Shared::new(strip(9.0, 0.0, 1.0)), cell_m: real(3.0) };
    let task = DivideField {
        field_id: "north".into(),
        ground,
        recipe: Default::default(),
        features: Vec::new(),
    };
    let halves = vec![strip(9.0, 0.0, 0.5), strip(9.0, 0.5, 1.0)];
    let zones = Shared::new(ZoneMap::of(&zoned(&task, "of2", halves)));
    let campaign = |sample_id: &str| Campaign {
        time: None,
        sample_id: Some(sample_id.into()),
        zoning_id: None,
    };
    Shared::new(ZoneHistory {
        field_id: task.field_id,
        lock: is_locked.then(|| Lock { zones: zones.clone(), declined: None }),
        changes: vec![(day(10), Some("of2".into())), (day(20), None)],
        kept: vec![zones],
        ties: ["a", "b"].map(|sample_id| (campaign(sample_id), "of2".into())).into(),
    })
}

#[test]
fn composites_count_for_the_ground_that_they_came_from() {
    let zone =
        |zone: &str| Place::Zone { field: "north".into(), zone: zone.into(), zoning_id: None };
    let (mut harness, _) = harness();
    harness
        .one_of([setup("north", 9.0, 3), setup("north", 9.0, 2), setup("renamed", 9.0, 2)])
        .one_of([history(false), history(true)])
        .vary([layer("eca/a", 9.0, 9.002)])
        .vary([
            sample("a", zone("1"), 5.0),
            sample("b", zone("Z2"), 7.0),
            sample("c", zone("4"), 6.0),
        ])
        .settle();
    let values = harness.rows::<ZoneEstimate>().into_iter().map(|row| {
        assert_eq!(row.rests_on, "earlier zones");
        [row.value, row.low, row.high].map(|figure| figure.map(|it| it.0))
    });
    let expected = [[Some(5.0), None, None], [6.0, 5.0, 7.0].map(Some), [Some(7.0), None, None]];
    assert_eq!(Vec::from_iter(values), expected);
    assert!(harness.faults()[0].problem.contains("names its zone \"4\""));
    harness.shuffle(2, 25);
}

fn day(number: u8) -> Time {
    format!("2026-03-{number:02}T00:00:00Z").parse().unwrap()
}

#[test]
fn a_date_finds_the_lock_of_its_day() {
    let history = history(false);
    let found = [9, 10, 19, 20].map(|number| history.locked_on(day(number)).is_some());
    assert_eq!(found, [false, true, true, false]);
}

#[test]
fn a_zone_takes_its_field_s_mean_unless_that_is_of_other_zones_alone() {
    let mean = json!({"field_id": "north", "property": "ph", "value": 5.0, "unit": "pH", "basis": "measured"});
    let zone = Place::Zone { field: "north".into(), zone: "1".into(), zoning_id: None };
    for (place, expected) in
        [(point(0.1), &["zone samples", "field mean"][..]), (zone, &["zone samples"])]
    {
        let (mut harness, _) = harness();
        harness
            .vary([setup("north", 9.0, 2)])
            .vary([history(true)])
            .vary([sample("a", place, 5.0)]);
        harness.vary([serde_json::from_value::<Latest>(mean.clone()).unwrap()]).settle();
        let rows = harness.rows::<ZoneEstimate>();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &*row.rests_on)), expected);
    }
}
