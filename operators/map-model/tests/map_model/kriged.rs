//! Maps from samples alone.

use rand::seq::SliceRandom;
use soilflow_map_model::{Cell, FitError, MapModel, MapRecipe, Survey, fit};
use soilflow_records::ReadError;

use crate::farm::{Farm, HOT_SPOT, LIMIT, place, predict, raster};

pub fn fitted(survey: &Survey) -> MapModel {
    fit(survey, &|_, _| {}).expect("the survey is sound")
}

fn map(model: &MapModel, side: u32) -> Vec<Option<Cell>> {
    let places: Vec<_> = raster(side).into_iter().map(place).collect();
    predict(model, &places, &[], Some(LIMIT))
}

#[test]
fn intervals_means_and_probabilities_hold_on_new_land() {
    let (mut cells, mut validated) = (Vec::new(), 0);
    for seed in 0..40 {
        let mut farm = Farm::new(seed);
        let model = fitted(&farm.survey(80));
        validated += usize::from(model.validated());
        let truth = raster(30).into_iter().map(|point| farm.lead(point) as f32);
        cells.extend(
            map(&model, 30).into_iter().zip(truth).filter_map(|(c, lead)| Some((c?, lead))),
        );
    }
    let mean = |of: &dyn Fn(&Cell, f32) -> f32| {
        cells.iter().map(|(cell, lead)| of(cell, *lead)).sum::<f32>() / cells.len() as f32
    };
    let coverage = mean(&|cell, lead| (cell.low..=cell.high).contains(&lead).into());
    let bias = mean(&|cell, _| cell.estimate) / mean(&|_, lead| lead) - 1.0;
    let (likely, over) =
        (mean(&|cell, _| cell.exceeds.unwrap()), mean(&|_, lead| (lead > LIMIT as f32).into()));
    println!(
        "{validated} farms, {} cells: coverage {coverage}, bias {bias}, {likely} likely and {over} over",
        cells.len()
    );
    assert!(validated >= 38 && cells.len() > 34_000);
    assert!((0.87..0.95).contains(&coverage) && bias.abs() < 0.05 && (likely - over).abs() < 0.02);
}

#[test]
fn shuffled_labels_are_not_validated() {
    for seed in 0..40 {
        let mut farm = Farm::new(seed);
        let mut survey = farm.survey(20 + 2 * seed as usize);
        survey.values.shuffle(&mut farm.rng);
        let model = fitted(&survey);
        assert!(!model.validated(), "seed {seed}: {:?}", model.skill());
        assert!(map(&model, 3).iter().all(Option::is_none));
    }
}

#[test]
fn subsamples_do_not_vouch_for_each_other() {
    let mut farm = Farm::new(1);
    let (mut places, mut values) = (Vec::new(), Vec::new());
    for [east, north] in farm.scatter(40) {
        let level = 50.0 + 10.0 * farm.normal();
        places.extend([0.0, 0.0, 2.0, 4.0].map(|offset| place([east + offset, north])));
        values.extend([(); 4].map(|()| level + farm.normal()));
    }
    assert!(!fitted(&Survey { places: Some(places), values, spectra: None }).validated());
}

#[test]
fn a_limit_at_either_end_of_the_interval_has_the_matching_probability() {
    let model = fitted(&Farm::new(1).survey(80));
    let at = |limit: Option<f32>| {
        predict(&model, &[place(HOT_SPOT)], &[], limit.map(f64::from))[0].unwrap()
    };
    let Cell { low, estimate, high, spread, exceeds, .. } = at(None);
    assert!(low < estimate && estimate < high && spread > 0.0 && exceeds.is_none());
    assert!((at(Some(low)).exceeds.unwrap() - 0.95).abs() < 1e-4);
    assert!((at(Some(high)).exceeds.unwrap() - 0.05).abs() < 1e-4);
}

#[test]
fn land_beyond_the_samples_has_no_value() {
    let model = fitted(&Farm::new(1).survey(80));
    let beyond = [[-1.01 * model.reach_m(), 0.0], [f64::NAN, 0.0], [-12.6e6, -11.3e6]].map(place);
    assert_eq!(predict(&model, &beyond, &[], None), [None; 3]);
    assert!((300.0..1500.0).contains(&model.reach_m()) && !model.uses_spectra());
}

#[test]
fn acidity_and_negative_values_are_mapped() {
    let scales: [fn(f64) -> f64; 3] = [|pb| 10.0 - pb.ln(), |pb| pb - 500.0, |pb| pb * 1e-6];
    for scale in scales {
        let mut covered = 0;
        for mut farm in (100..110).map(Farm::new) {
            let mut survey = farm.survey(80);
            survey.values.iter_mut().for_each(|value| *value = scale(*value));
            let truth = raster(10).into_iter().map(|point| scale(farm.lead(point)) as f32);
            let cells = map(&fitted(&survey), 10).into_iter().zip(truth);
            covered +=
                cells.filter(|(c, v)| c.is_some_and(|c| (c.low..c.high).contains(v))).count();
        }
        assert!((850..950).contains(&covered), "{covered} of 1000");
    }
}

#[test]
fn repeated_places_transects_and_constants_give_finite_results() {
    let mut farm = Farm::new(3);
    let mut twice = farm.survey(80);
    twice.places.as_mut().unwrap().extend_from_within(..5);
    twice.values.extend([20.0, 25.0, 60.0, 45.0, 0.0]);
    assert!(map(&fitted(&twice), 10).iter().flatten().count() > 90);

    let line: Vec<_> = (0..60).map(|i| [50.0 * f64::from(i), HOT_SPOT[1]]).collect();
    let values = line.iter().map(|&point| farm.lead(point)).collect();
    let transect =
        Survey { places: Some(line.into_iter().map(place).collect()), values, spectra: None };
    let cells = predict(&fitted(&transect), &[place(HOT_SPOT), place([2000.0, 2500.0])], &[], None);
    assert!(cells[0].unwrap().estimate > 200.0 && cells[1].is_none());

    let constant = fitted(&Survey { values: vec![0.1; 60], ..transect });
    assert!(!constant.validated() && constant.skill().r2 == 0.0 && constant.skill().rmse < 1e-12);
}

#[test]
fn ten_thousand_samples_make_a_map() {
    let mut farm = Farm::new(4);
    let model = fitted(&farm.survey(10_000));
    assert!((model.skill().coverage - 0.9).abs() < 0.015, "{:?}", model.skill());
    farm.patchiness = 0.0;
    let errors = map(&model, 100)
        .into_iter()
        .zip(raster(100))
        .map(|(cell, point)| (f64::from(cell.unwrap().estimate) / farm.lead(point)).ln().abs());
    assert!(errors.sum::<f64>() / 1e4 < 0.05);
}

#[test]
fn bad_surveys_and_bytes_are_refused() {
    let survey = Farm::new(5).survey(30);
    let refusal = |change: &dyn Fn(&mut Survey)| {
        let mut survey = survey.clone();
        change(&mut survey);
        fit(&survey, &|_, _| {}).unwrap_err().to_string()
    };
    assert_eq!(
        refusal(&|s| s.places.as_mut().unwrap()[18..].fill(place(HOT_SPOT))),
        FitError::TooFewSamples(19).to_string()
    );
    assert!(refusal(&|s| s.values[3] = f64::NAN).contains("sample 3"));
    assert!(refusal(&|s| s.values.truncate(29)).contains("30 places for 29 values"));
    let huddle = |at: u32| place([f64::from(at / 5 * 500 + at % 5), 0.0]);
    assert!(refusal(&|s| s.places = Some((0..30).map(huddle).collect())).contains("6 spots"));
    assert!(refusal(&|s| s.places = None).contains("needs coordinates"));
    assert!(refusal(&|s| s.places.as_mut().unwrap()[7].lat.0 = 116.0).contains("sample 7"));

    let mut bytes = fitted(&survey).to_bytes();
    assert!(matches!(MapModel::from_bytes(&bytes[..bytes.len() - 1]), Err(ReadError::Damaged(_))));
    assert!(matches!(MapModel::from_bytes(b"lead"), Err(ReadError::Foreign(_))));
    bytes["soilflow map model".len()] = 99;
    assert!(matches!(MapModel::from_bytes(&bytes), Err(ReadError::Version(_, 99))));
}

#[test]
fn recipes_parse_and_print() {
    for name in MapRecipe::NAMES {
        assert_eq!(name.parse::<MapRecipe>().unwrap().to_string(), name);
    }
    assert!("krige".parse::<MapRecipe>().unwrap_err().contains("map, kriging, boruta"));
}
