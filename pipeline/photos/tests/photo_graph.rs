//! The graph of photos, round by round against from scratch, with a faked model.

#![allow(clippy::unwrap_used)]

use geo::Rect;
use soilflow_engine::{ClaimOf, Graph, Harness};
use soilflow_photos::{
    ChosenModel, Classified, Classify, Photo, PhotoModel, PhotoSettings, Photos, TrainPhotos,
};
use soilflow_records::{Change, Digest, Field, LocatedSample, LonLat, Place, Sample, Shared, real};
use soilflow_settings::Settings;
use soilflow_tables::{FieldEstimate, Model, PhotoRow};
use soilflow_vision::{MIN_GROUPS_PER_CLASS, MIN_PHOTOS_PER_CLASS};

fn graph(graph: &Graph) {
    let places = soilflow_places::derive(graph);
    soilflow_photos::derive(graph, &places.fields, graph.input(), graph.input());
}

/// Spots are 68 m apart.
fn place(spot: usize, north_m: f64) -> LonLat {
    LonLat { lon: real(9.0 + 0.001 * spot as f64), lat: real(52.0 + north_m / 111_250.0) }
}

fn photo(number: usize, place: LonLat) -> ClaimOf<Photos> {
    let (photo_id, blob, notes) = (format!("{number:03}.jpg"), Digest::of(&number), Vec::new());
    let (key, place) = ((photo_id.clone(), None), Some(place));
    let photo = Photo {
        photo_id,
        time: None,
        place,
        original: blob,
        thumbnail: blob,
        is_grey: false,
        notes,
    };
    let change = Change::Assert { revision: None, value: Shared::new(photo) };
    ClaimOf::<Photos> {
        key,
        sequence: number as i64,
        source: "camera".into(),
        delivery: blob,
        change,
    }
}

/// Even spots are poor, and odd ones rich.
fn sample(spot: usize) -> LocatedSample {
    let sample = Sample {
        sample_id: format!("s{spot}"),
        time: None,
        depth: None,
        property: "k".into(),
        place: Place::Point(place(spot, 0.0)),
        value: Some(real([50.0, 300.0][spot % 2])),
        unit: "mg/kg".into(),
        censored: None,
        method: None,
        revision: None,
    };
    LocatedSample { sample, field_id: None }
}

fn model(input: &str, blob: Digest) -> Shared<PhotoModel> {
    Shared::new(PhotoModel {
        blob,
        input: input.into(),
        network: "faked".into(),
        classes: vec!["Poor".into(), "Rich".into()],
        photos: 20,
        accuracy: real(0.9),
        baseline_accuracy: real(0.5),
        validated: true,
    })
}

#[test]
fn labels_classes_and_shares_are_those_of_a_run_from_scratch() {
    let settings = |within_m: u32| {
        let text = format!("[photos]\nwithin_m = {within_m}\nthresholds = {{ k = [100, 200] }}");
        PhotoSettings::new(&Settings::parse(&text).unwrap())
    };
    let field = |east: f64| Field::new("north", Rect::new((8.99, 51.99), (east, 52.01)).into());
    let spots = 2 * MIN_GROUPS_PER_CLASS + 2;
    let near = spots * MIN_PHOTOS_PER_CLASS.div_ceil(MIN_GROUPS_PER_CLASS);
    let mut harness = Harness::new(graph);
    for number in 4..near {
        harness.updates.insert(photo(number, place(number % spots, 14.0)));
    }
    harness
        .fake(|task: &TrainPhotos| Ok(model("own", Digest::of(task))))
        .fake(|Classify { model, pixels }| {
            let (class, confidence) = (usize::from(*pixels < model.blob), real(0.8));
            Ok(Classified { model: model.clone(), class, confidence, is_familiar: true })
        })
        .vary((0..4).map(|number| photo(number, place(number, 14.0))))
        .vary([photo(near, place(0, 16.0))])
        .vary((0..spots).map(sample))
        .one_of([settings(15), settings(60)])
        .one_of([ChosenModel(None), ChosenModel(Some(model("folder", Digest::default())))])
        .one_of([field(10.0), field(9.0025)])
        .settle();

    let rows = harness.rows::<PhotoRow>();
    let labels =
        [0, 1, near].map(|at| rows[at].label.as_deref().zip(rows[at].sample_id.as_deref()));
    assert_eq!(labels, [Some(("Infertile", "s0")), Some(("Fertile", "s1")), None]);
    assert!(rows.iter().all(|row| row.validated && row.field_id.as_deref() == Some("north")));
    assert_eq!(harness.rows::<Model>()[0].input, "own");
    assert_eq!(harness.rows::<FieldEstimate>().len(), 2);
    harness.shuffle(1, 20);
}
