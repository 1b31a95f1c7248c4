use std::cell::RefCell;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use soilflow_records::{Network, Rgb};
use soilflow_vision::{Labelled, PhotoModel, Trainer, evaluate, train};

use crate::simulated::{images, photos, trainer};
use crate::strangers::strangers;

fn learns_reloads_and_knows_strangers(trainer: &Trainer) {
    let (model, report) = train(&photos(30, 1), trainer).expect("there are enough photos");
    let losses: Vec<f64> = report.curve().iter().map(|point| point.training[0]).collect();
    assert!(losses[losses.len() - 1] < 0.5 * losses[0], "{report}");
    assert!(model.skill().validated && model.skill().accuracy > 0.9, "{report}");
    assert_eq!((Some(model.network()), model.size()), (trainer.recipe.network, 16));

    let unseen = photos(8, 2);
    let results = model.classify(&images(&unseen));
    for (photo, result) in unseen.iter().zip(&results) {
        assert_eq!(model.classes()[result.class], photo.class);
        assert!((0.5..1.0).contains(&result.confidence), "{result:?}");
    }
    assert!(results.iter().filter(|result| result.is_familiar).count() >= 19, "{results:?}");

    let reloaded = PhotoModel::from_bytes(&model.to_bytes()).expect("it was just written");
    assert_eq!(reloaded.classify(&images(&unseen)), results);
    assert_eq!(reloaded.skill(), model.skill());
    for at in [0, 9, 23] {
        assert_eq!(model.classify(&[&unseen[at].image]), [results[at]], "alone in its batch");
    }

    for (kind, images) in strangers(&images(&unseen)[..4]) {
        let results = model.classify(&Vec::from_iter(&images));
        assert!(results.iter().all(|result| !result.is_familiar), "{kind}");
    }
    let shapes = [(0, 0, 0), (1, 1, 3), (50_000, 1, 150_000), (9, 9, 5), (usize::MAX, 2, 3)];
    let odd = shapes.map(|(width, height, bytes)| Rgb { width, height, pixels: vec![90; bytes] });
    let results = model.classify(&odd.each_ref());
    assert!(results.iter().all(|result| !result.is_familiar && result.confidence.is_finite()));
    assert_eq!(model.classify(&[]), []);
}

#[test]
fn the_papers_network_learns_reloads_and_knows_strangers() {
    learns_reloads_and_knows_strangers(&trainer(Network::Cnn, 15));
}

#[test]
fn the_head_learns_reloads_and_knows_strangers() {
    learns_reloads_and_knows_strangers(&trainer(Network::Resnet, 1));
}

/// The stored model, and every checkpoint on the way.
fn run(photos: &[Labelled], trainer: Trainer, resume: Option<&[u8]>) -> (Vec<u8>, Vec<Vec<u8>>) {
    let saved = RefCell::new(Vec::new());
    let checkpoint = |bytes: &[u8]| saved.borrow_mut().push(bytes.to_vec());
    let trainer = Trainer { checkpoint: &checkpoint, resume, ..trainer };
    let model = train(photos, &trainer).expect("there are enough photos").0;
    (model.to_bytes(), saved.into_inner())
}

#[test]
fn a_resumed_run_ends_in_the_same_model() {
    let (photos, cnn) = (photos(6, 1), |epochs| trainer(Network::Cnn, epochs));
    let (whole, saved) = run(&photos, cnn(3), None);
    assert_eq!(saved.len(), 3);
    for (at, state) in saved.iter().enumerate() {
        let (resumed, later) = run(&photos, cnn(3), Some(state));
        assert!(resumed == whole && later == saved[at + 1..], "after epoch {}", at + 1);
    }

    let mut relabelled = photos.clone();
    relabelled[0].class = "red".into();
    assert_eq!(run(&relabelled, cnn(3), Some(&saved[1])).1.len(), 3);
    assert_eq!(run(&photos, cnn(2), Some(&saved[0])).1.len(), 2);
    assert!(run(&photos, cnn(3), Some(&saved[1][..999])) == (whole, saved.clone()));

    let head = || trainer(Network::Resnet, 3);
    let (whole, described) = run(&photos, head(), Some(&saved[1]));
    assert!(run(&photos, head(), Some(&described[0])) == (whole, Vec::new()));
}

#[test]
fn neither_order_nor_threads_change_the_model() {
    for network in [Network::Cnn, Network::Resnet] {
        let mut photos = photos(16, 1);
        let on = |threads, photos: &[Labelled]| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| run(photos, trainer(network, 2), None).0)
        };
        let first = on(1, &photos);
        photos.reverse();
        assert!(on(3, &photos) == first, "{network:?}");
    }
}

fn mislabelled(per_class: usize) -> Vec<Labelled> {
    let mut photos = photos(per_class, 1);
    let mut classes: Vec<String> = photos.iter().map(|photo| photo.class.clone()).collect();
    classes.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    photos.iter_mut().zip(classes).for_each(|(photo, class)| photo.class = class);
    photos
}

#[test]
fn on_a_plateau_the_rate_halves_and_training_stops_at_the_best_epoch() {
    let photos = mislabelled(6);
    let (model, report) = train(&photos, &trainer(Network::Cnn, 60)).unwrap();
    let curve = report.curve();
    let best = curve.iter().min_by(|a, b| a.validation[0].total_cmp(&b.validation[0])).unwrap();
    assert_eq!(curve.len(), best.at as usize + 12, "{report}");
    assert_eq!(curve[0].rate, Some(0.0005));
    assert_eq!(curve[curve.len() - 1].rate, best.rate.map(|rate| rate / 4.0));

    let (stopped, _) = train(&photos, &trainer(Network::Cnn, best.at as usize)).unwrap();
    assert!(stopped.to_bytes() == model.to_bytes());
}

#[test]
fn random_labels_give_neither_skill_nor_confidence_even_with_copies() {
    let mut tripled = mislabelled(20);
    for turn in 1..3 {
        let copy = |photo: &Labelled| Labelled {
            image: crate::copies::turned(&photo.image, turn),
            ..photo.clone()
        };
        tripled.extend(Vec::from_iter(tripled[..60].iter().map(copy)));
    }
    let (model, report) = train(&tripled, &trainer(Network::Resnet, 1)).unwrap();
    assert!(!model.skill().validated && model.skill().accuracy < 0.5, "{report}");
    assert_eq!(model.skill().photos, 180);
    let results = model.classify(&images(&photos(5, 2)));
    assert!(results.iter().all(|result| result.confidence < 0.55), "{results:?}");
}

#[test]
fn the_default_is_the_head_if_there_are_weights() {
    for network in [Network::Resnet, Network::Cnn] {
        let mut trainer = trainer(network, 1);
        trainer.recipe.network = None;
        assert_eq!(train(&photos(5, 1), &trainer).unwrap().0.network(), network);
    }
}

#[test]
fn the_fewest_groups_can_be_split_and_stay_whole() {
    let mut photos = photos(9, 1);
    (0..27).for_each(|at| photos[at].group = Some(format!("sample {}", at % 9)));
    for network in [Network::Cnn, Network::Resnet] {
        let rows = evaluate(&photos, None, &trainer(network, 1)).unwrap().predictions();
        let mut groups =
            Vec::from_iter(rows.iter().map(|row| row.0[2..].parse::<u8>().unwrap() % 9));
        groups.sort_by_key(|group| (group % 3, *group));
        groups.dedup();
        assert_eq!((rows.len(), groups.len()), (9, 3), "one whole group of each class");
    }
}
