//! Training, storing and applying a model.

use std::sync::Mutex;

use soilflow_records::ReadError;
use soilflow_records::{Band, Estimate};
use soilflow_soil_model::{ModelError, Recipe, SoilModel, Training, train};
use soilflow_spectra::Features;

use crate::quiet;
use crate::simulated::{Soil, every, patches, planetscope, rng, spectra};

fn fit(training: &Training) -> SoilModel {
    train(training, Recipe::default(), &quiet).expect("a model")
}

fn carbon(model: &SoilModel, bands: &[Band], soil: Soil) -> Estimate {
    let estimates = model.predict(bands, &soil.features(bands, &mut rng(9))).expect("covered");
    estimates[0].expect("finite")
}

fn assert_finds_carbon(model: &SoilModel, bands: &[Band]) {
    let estimate = carbon(model, bands, Soil::TYPICAL);
    assert!(estimate.validated && (estimate.value.0 - 2.0).abs() < 0.25, "{estimate:?}");
}

#[test]
fn it_learns_what_spectra_show_from_4_bands_to_830() {
    for bands in [planetscope(), every(2, 400, 2058)] {
        let mut training = spectra(&bands, 40, 1);
        training.targets[1].values[..10].fill(None);
        let model = fit(&training);
        let [carbon, noise] = model.skill() else { panic!("two targets") };
        assert!(carbon.validated && carbon.r2 > 0.9 && carbon.mae < carbon.baseline_mae / 3.0);
        assert_eq!((carbon.rows, noise.rows, noise.validated), (40, 30, false));
        assert_finds_carbon(&model, &bands);
    }
}

#[test]
fn strange_spectra_are_not_validated() {
    let bands = every(10, 400, 1000);
    let model = fit(&spectra(&bands, 60, 1));
    assert_finds_carbon(&model, &bands);
    for strange in [
        Soil { brightness: 2.0, ..Soil::TYPICAL },
        Soil { brightness: 1e4, ..Soil::TYPICAL },
        Soil { brightness: 0.0, ..Soil::TYPICAL },
        Soil { carbon: 9.0, ..Soil::TYPICAL },
        Soil { iron: 5.0, ..Soil::TYPICAL },
    ] {
        assert!(!carbon(&model, &bands, strange).validated);
    }
    let mut spiked = Soil::TYPICAL.patch(&bands, 1, &mut rng(9));
    spiked.reflectance[20] *= 1.3;
    let estimates = model.predict(&bands, &Features::of(&bands, &spiked).unwrap()).unwrap();
    assert!(!estimates[0].unwrap().validated);
}

#[test]
fn only_a_target_that_was_negative_may_go_below_zero() {
    let bands = planetscope();
    let model = fit(&spectra(&bands, 40, 1));
    let barren = Soil { carbon: -1.0, ..Soil::TYPICAL }.features(&bands, &mut rng(9));
    let estimates = model.predict(&bands, &barren).unwrap();
    let (carbon, noise) = (estimates[0].unwrap(), estimates[1].unwrap());
    assert!(carbon.low.0 == 0.0 && carbon.low <= carbon.value && carbon.value < carbon.high);
    assert!(noise.low.0 < 0.0);
}

#[test]
fn scenes_are_resampled_or_refused() {
    let model = fit(&spectra(&every(5, 450, 950), 60, 1));
    let mut finer = every(2, 401, 1101);
    finer.reverse();
    assert_finds_carbon(&model, &finer);

    let coarser = carbon(&model, &every(12, 400, 1000), Soil::TYPICAL);
    assert!(!coarser.validated && (coarser.value.0 - 2.0).abs() < 0.25);
    assert!(model.covers(&every(5, 450, 900)).unwrap_err().contains("905 to 950 nm"));
    let broad = Soil::TYPICAL.features(&planetscope(), &mut rng(9));
    assert!(matches!(model.predict(&planetscope(), &broad), Err(ModelError::Uncovered(_))));
    assert_eq!(model.predict(&finer, &broad), Err(ModelError::Features(finer.len())));
}

#[test]
fn a_stored_library_trains_a_model_for_another_sensor() {
    let library = spectra(&every(5, 350, 1500), 40, 1);
    let stored: Training = postcard::from_bytes(&postcard::to_stdvec(&library).unwrap()).unwrap();
    assert!(stored == library);
    let sensor = [planetscope(), every(1, 2200, 2200)].concat();
    let model = fit(&stored.resampled(&sensor).unwrap());
    assert_eq!(model.bands(), planetscope());
    assert_finds_carbon(&model, &sensor);
    assert!(library.resampled(&sensor[4..]).unwrap_err().to_string().contains("2200 nm"));
}

#[test]
fn every_member_gives_the_same_bytes_on_any_number_of_threads_and_reads_back() {
    let bands = every(30, 400, 1000);
    let training = patches(&bands, 24, 4, 1);
    let recipe = "default+extra-trees+paper+encoder".parse().unwrap();
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| train(&training, recipe, &quiet)).unwrap()
    });
    assert!(one.to_bytes() == three.to_bytes());

    let read = SoilModel::from_bytes(&one.to_bytes()).unwrap();
    let [alike, larger] = [4, 12]
        .map(|side| Features::of(&bands, &Soil::TYPICAL.patch(&bands, side, &mut rng(9))).unwrap());
    assert_eq!(read.predict(&bands, &alike), one.predict(&bands, &alike));
    assert!(read.predict(&bands, &alike).unwrap()[0].unwrap().validated);
    assert!(!read.predict(&bands, &larger).unwrap()[0].unwrap().validated);
}

#[test]
fn a_batch_gets_the_estimates_of_its_patches_one_by_one() {
    let bands = every(20, 400, 1000);
    let mut training = patches(&bands, 40, 3, 1);
    // Kernels for the two targets then have different training rows.
    training.targets[1].values[..10].fill(None);
    for recipe in ["default+forest", "kernel-ridge"] {
        let model = train(&training, recipe.parse().unwrap(), &quiet).unwrap();
        for bands in [bands.clone(), every(5, 380, 1020), every(35, 390, 1020)] {
            let mut patches = patches(&bands, 70, 3, 2).features;
            patches[40] = Soil { iron: 9.0, ..Soil::TYPICAL }.features(&bands, &mut rng(9));
            let singly = patches.iter().map(|patch| model.predict(&bands, patch)).collect();
            assert!(model.predict_all(&bands, &patches).is_ok_and(|all| all.len() == 70));
            assert_eq!(model.predict_all(&bands, &patches), singly);
            assert_eq!(model.predict_all(&bands, &[]), Ok(Vec::new()));
            patches[69].mean[0] = f32::NAN;
            assert_eq!(model.predict_all(&bands, &patches), Err(ModelError::Features(bands.len())));
        }
    }
}

#[test]
fn other_bytes_are_refused() {
    let bytes = fit(&spectra(&planetscope(), 20, 1)).to_bytes();
    let changed = |at: usize| {
        let mut bytes = bytes.clone();
        bytes[at] ^= 2;
        SoilModel::from_bytes(&bytes).unwrap_err()
    };
    assert_eq!(changed(0), ReadError::Foreign("soilflow soil model"));
    assert_eq!(changed("soilflow soil model".len()), ReadError::Version("soilflow soil model", 3));
    assert_eq!(changed(bytes.len() / 2), ReadError::Damaged("soilflow soil model"));
    for length in [19, 30, bytes.len() - 1] {
        assert_eq!(
            SoilModel::from_bytes(&bytes[..length]).unwrap_err(),
            ReadError::Damaged("soilflow soil model")
        );
    }
}

#[test]
fn progress_rises_from_zero_to_one() {
    let shares = Mutex::new(Vec::new());
    let report = |_: &str, done| shares.lock().unwrap().push(done);
    train(&spectra(&planetscope(), 20, 1), Recipe::default(), &report).unwrap();
    let shares = shares.into_inner().unwrap();
    assert!(shares.len() > 5 && shares.is_sorted());
    assert_eq!((shares[0], shares[shares.len() - 1]), (0.0, 1.0));
}

#[test]
fn recipes_print_as_they_parse() {
    for name in Recipe::NAMES.into_iter().chain(["default+encoder", "plsr+knn"]) {
        assert_eq!(name.parse::<Recipe>().unwrap().to_string(), name);
    }
    assert_eq!("forest+knn+boosting".parse::<Recipe>().unwrap().to_string(), "paper-no-encoder");
    assert!("default+".parse::<Recipe>().unwrap_err().contains("choose from default, paper"));
    assert!("paper".parse::<Recipe>().unwrap().pretrains() && !Recipe::default().pretrains());
}
