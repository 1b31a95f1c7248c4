//! The graph, in process and with faked tasks.

#![allow(clippy::unwrap_used)]

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use geo::Rect;
use serde_json::{Value, json};
use soilflow_engine::{Graph, Harness};
use soilflow_lab::{SampleClaim, SampleKey};
use soilflow_records::{
    Change, Claim, Day, Digest, Estimate, Field, LonLat, Place, Real, Sample, Shared, real,
};
use soilflow_settings::Settings;
use soilflow_soil_model::Skill;
use soilflow_tables::{Alert, FieldEstimate, Latest, Model, SampleRow, Spectrum};

use crate::maps::draw::{MapField, PastLimit};
use crate::models::predict::{Predict, Predicted};
use crate::models::train::Train;
use crate::*;

const FIELDS: usize = 6;
const DAY: Day = Day(20_000);

fn wire<'s>(graph: &Graph<'s>) -> Soil<'s> {
    let fields = soilflow_places::derive(graph).fields;
    let soil = derive(graph, &fields, &samples(graph, &fields), &scenes(graph), graph.input());
    latest(graph, &soil, graph.input(), graph.input());
    soil
}

/// They lie in a row, each `width` degrees wide.
fn field(number: usize, width: f64) -> Field {
    let west = 10.0 + 0.01 * number as f64;
    Field::new(&format!("f{number}"), Rect::new((west, 50.0), (west + width, 50.005)).into())
}

fn claim(sequence: usize, sample: Sample) -> SampleClaim {
    Claim {
        key: SampleKey::of(&sample),
        sequence: sequence as i64,
        source: "lab.csv".into(),
        delivery: Digest::default(),
        change: Change::Assert { revision: None, value: sample },
    }
}

fn result(id: &str, place: Place, property: &str, value: f64) -> Sample {
    Sample {
        sample_id: id.into(),
        time: Some(DAY.start()),
        depth: None,
        property: property.into(),
        place,
        value: Some(real(value)),
        unit: soilflow_records::unit_of(property).into(),
        censored: None,
        method: None,
        revision: None,
    }
}

/// Five spots of lead and a composite of pH in each field. Only the last field has too much lead.
fn lab_sheet() -> Vec<SampleClaim> {
    let of_field = |number: usize| {
        let spots = (0..5).map(move |spot| {
            let lon = real(10.0005 + 0.01 * number as f64 + 0.001 * f64::from(spot));
            let place = Place::Point(LonLat { lon, lat: real(50.002) });
            result(&format!("{number}-{spot}"), place, "pb", 20.0 * number as f64 + f64::from(spot))
        });
        spots.chain([result(&number.to_string(), Place::Field(format!("F{number}")), "ph", 6.2)])
    };
    (0..FIELDS).flat_map(of_field).enumerate().map(|(at, sample)| claim(at, sample)).collect()
}

fn scene_json(day: i32) -> Value {
    let bands = [490, 660, 840, 1600, 2200].map(|nm| json!({ "wavelength_nm": nm }));
    let grid = json!({ "transform": [0, 1, 0, 0, 0, -1], "width": 1, "height": 1 });
    json!({
        "scene_id": format!("scene {day}"), "time": Day(DAY.0 + day).start(), "sensor": "test",
        "bands": bands, "bounds": [9.9, 49.9, 10.1, 50.1], "pixel_m": 10, "crs": "EPSG:4326",
        "recipe": { "grid": grid, "files": [], "layers": [], "masks": [] },
    })
}

fn scene(day: i32) -> Claim<String, Shared<Scene>> {
    let value: Shared<Scene> = Shared::new(serde_json::from_value(scene_json(day)).unwrap());
    let (key, source) = (value.scene_id.clone(), value.scene_id.as_str().into());
    let change = Change::Assert { revision: None, value };
    Claim { key, sequence: day.into(), source, delivery: Digest::default(), change }
}

fn settings(limit: &str) -> SoilSettings {
    let text = format!("[[alerts]]\nname = 'lead'\nproperty = 'pb'\n{limit}");
    let rules = Settings::parse(&text).unwrap().alerts.fields.into();
    SoilSettings { rules, mapped: Arc::new(["pb".to_string()].into()), cell_m: None }
}

/// A number from 0 to 120 that changes with any input.
fn figure(inputs: &impl serde::Serialize) -> Real {
    real(
        f64::from(u8::from_str_radix(&Digest::of(inputs).short()[..2], 16).unwrap()) * 120.0
            / 255.0,
    )
}

fn estimate(value: Real) -> Estimate {
    Estimate { value, low: value - 5.0, high: value + 5.0, validated: true }
}

/// As format 1 stored it.
fn skill() -> Skill {
    let stored = r#"{"samples": 30, "r2": 0.5, "mae": 1.0, "baseline_mae": 2.0, "coverage": null, "validated": true}"#;
    serde_json::from_str(stored).unwrap()
}

fn mapped(task: &DrawMap, field: &MapField) -> MappedField {
    let mean = estimate(figure(&(&task.model, &field.boundary)));
    let past_limit = field.limit.map(|limit| PastLimit {
        limit,
        likely_cells: if mean.value > limit.value() { 10 } else { 0 },
        area_ha: None,
        highest_chance: real(0.9),
        furthest: mean.high,
        interval: None,
        was_open_by_lab: field.is_open_by_lab,
    });
    let field_id = field.field_id.clone();
    MappedField { field_id, cells: 10, mapped_share: real(1.0), mean, change: None, past_limit }
}

/// Returns how many areas have been measured.
fn fake_tasks(harness: &mut Harness) -> Rc<Cell<usize>> {
    let measured = Rc::new(Cell::new(0));
    let count = Rc::clone(&measured);
    harness.fake(move |task: &Measure| {
        count.set(count.get() + 1);
        let (clear_reflectance, bare_reflectance, features) = (None, None, Some(Digest::of(task)));
        Ok(Some(Measured {
            clear_pixels: 9,
            clear_reflectance,
            bare_pixels: 9,
            bare_reflectance,
            features,
            ndvi: None,
            rules: 2,
        }))
    });
    harness.fake(|task: &Train| {
        Ok(Shared::new(TrainedModel {
            blob: Digest::of(task),
            input: task.sensor.clone(),
            for_bands: Some(Digest::of(&task.bands)),
            depth: task.depth,
            targets: task.targets.iter().map(|analyte| (analyte.clone(), skill())).collect(),
            left_out: Vec::new(),
        }))
    });
    harness.fake(|Predict { model, features, .. }: &Predict| {
        let found = |blob: &Digest| {
            (*blob, vec![Some(estimate(figure(&(model, blob)))); model.targets.len()])
        };
        Ok(Predicted {
            model: model.clone(),
            estimates: features.iter().map(found).collect(),
            not_applied: None,
        })
    });
    harness.fake(|task: &FitMap| {
        Ok(Shared::new(FittedMap {
            blob: Digest::of(task),
            analyte: task.analyte.clone(),
            depth: task.depth,
            time: task.time,
            corners: [task.points[0].0; 2],
            scene: task.scene.clone(),
            skill: skill(),
            candidates: Vec::new(),
        }))
    });
    harness.fake(|task: &DrawMap| {
        Ok(Shared::new(Drawn {
            model: task.model.clone(),
            rule: task.rule.clone(),
            is_first: task.is_first,
            layers: vec![("estimate".into(), Digest::of(task).short())],
            cell_m: real(10.0),
            crs: "EPSG:32632".into(),
            fields: task.fields.iter().map(|field| mapped(task, field)).collect(),
            cells: None,
        }))
    });
    measured
}

#[test]
fn changes_give_the_tables_that_a_fresh_start_gives() {
    let mut harness = Harness::new(|graph| _ = wire(graph));
    fake_tasks(&mut harness);
    let mask = Mask { blob: Digest::of(&"mask"), for_bands: Digest::of(&bands()) };
    harness
        .one_of(["limit = 'GB15618'", "above = 50"].map(settings))
        .one_of([None, Some(mask)].map(FarmMask));
    harness.vary((1..FIELDS).map(|number| field(number, 0.005))).vary([scene(1), scene(90)]);
    harness.one_of([field(0, 0.005), field(0, 0.002), field(0, 0.013)]);
    let corrected = claim(100, result("5", Place::Field("F5".into()), "ph", 7.9));
    let (varied, fixed): (Vec<_>, _) = lab_sheet().into_iter().partition(|it| it.sequence % 3 == 2);
    fixed.into_iter().for_each(|claim| harness.updates.insert(claim));
    harness.vary(varied).vary([corrected]).settle();

    let ready = harness.rows::<Model>().into_iter().filter(|model| model.validated);
    assert_eq!(
        ready.map(|model| model.kind).collect::<BTreeSet<_>>(),
        ["map", "soil"].map(String::from).into()
    );
    assert_eq!(harness.rows::<SampleRow>().len(), 6 * FIELDS);
    assert_eq!(harness.rows::<Spectrum>().len(), 2 * FIELDS);
    assert_eq!(harness.rows::<FieldEstimate>().len(), 3 * FIELDS);
    // At the corrected pH the limit is 170 mg/kg, and before it 90.
    let by_lab = |harness: &Harness| {
        harness.rows::<Alert>().iter().filter(|it| &*it.basis == "measured").count()
    };
    assert_eq!(by_lab(&harness), 0);
    harness.updates.remove(claim(100, result("5", Place::Field("F5".into()), "ph", 7.9)));
    assert_eq!(by_lab(harness.settle()), 1);
    harness.updates.insert(claim(100, result("5", Place::Field("F5".into()), "ph", 7.9)));
    harness.shuffle(1, 6);
}

fn bands() -> Vec<soilflow_records::Band> {
    serde_json::from_value(scene_json(0)["bands"].take()).unwrap()
}

#[test]
fn a_change_to_one_field_leaves_the_work_of_the_others_alone() {
    /// The fields whose means were worked out, whether or not they came out the same.
    static TOUCHED: Mutex<BTreeSet<Arc<str>>> = Mutex::new(BTreeSet::new());
    let mut harness = Harness::new(|graph| {
        graph.output(wire(graph).lab.map(|row| TOUCHED.lock().unwrap().extend(row.field_id)));
    });
    let measured = fake_tasks(&mut harness);
    let work = |harness: &mut Harness| {
        harness.settle();
        let touched = std::mem::take(&mut *TOUCHED.lock().unwrap());
        (Vec::from_iter(touched).join(" "), measured.take())
    };
    harness
        .one_of([settings("above = 50")])
        .one_of([FarmMask(None)])
        .vary([scene(1)])
        .vary(lab_sheet());
    harness.vary((0..FIELDS).map(|number| field(number, 0.005)));
    assert_eq!(work(&mut harness), ("f0 f1 f2 f3 f4 f5".into(), 6 * FIELDS));

    harness.updates.remove(field(2, 0.005));
    harness.updates.insert(field(2, 0.006));
    assert_eq!(work(&mut harness), ("f2".into(), 1));
    harness.updates.remove(field(3, 0.005));
    harness.updates.insert(Field { crop: Some("oats".into()), ..field(3, 0.005) });
    assert_eq!(work(&mut harness), (String::new(), 0));
    harness.updates.insert(claim(100, result("4", Place::Field("F4".into()), "ph", 5.0)));
    assert_eq!(work(&mut harness), ("f4".into(), 0));
    let ph = |row: &Latest| (&*row.property == "ph").then(|| row.value.unwrap().0);
    assert_eq!(
        Vec::from_iter(harness.rows().iter().filter_map(ph)),
        [6.2, 6.2, 6.2, 6.2, 5.0, 6.2]
    );
}

#[test]
fn a_scene_of_format_1_is_read_and_keeps_its_hash_when_its_file_comes_again() {
    let mut stored = scene_json(0);
    (stored["recipe"], stored["mask"]) = (scene_json(0).to_string().into(), Value::Null);
    let old: Shared<Scene> =
        serde_json::from_value(json!({ "digest": Digest::of(&"format 1"), "value": stored }))
            .unwrap();
    let [same, other] = [0, 1].map(|day| serde_json::from_value::<Scene>(scene_json(day)).unwrap());
    assert_eq!(*old, same);

    let change = Change::Assert { revision: None, value: old.clone() };
    scenes::feed::remember(vec![Claim { change, ..scene(0) }]);
    assert_eq!(scenes::feed::as_stored(same), old);
    assert_eq!(scenes::feed::as_stored(other.clone()), Shared::new(other));
}
