//! Maps from samples and a simulated scene, in which lead deepens two absorptions.

use rand::seq::SliceRandom;
use soilflow_map_model::{Cell, MapModel};

use crate::farm::{Farm, HOT_SPOT, LIMIT, PLANTED_NM, place, predict, raster};
use crate::fields::{holds, share};
use crate::kriged::fitted;

fn chosen_nm(model: &MapModel) -> Vec<f64> {
    let paper = model.candidates().iter().find(|candidate| candidate.name == "boruta-xgboost");
    let note = paper.and_then(|candidate| candidate.note.as_ref()).expect("the recipe took part");
    let words: Vec<&str> = note.split(' ').collect();
    words
        .windows(2)
        .filter(|pair| pair[1] == "nm")
        .filter_map(|pair| pair[0].parse().ok())
        .collect()
}

#[test]
fn the_planted_bands_are_found_and_the_hot_spot_is_mapped() {
    let mut farm = Farm::new(1);
    let fresh = fitted(&farm.survey_with_scene(80));
    let model = MapModel::from_bytes(&fresh.to_bytes()).unwrap();
    println!("{:?}", model.skill());
    model.candidates().iter().for_each(|candidate| println!("{candidate:?}"));
    assert!(model.validated() && model.uses_spectra() && model.skill().r2 > 0.8);
    assert_eq!(model.candidates().iter().filter(|candidate| candidate.chosen).count(), 1);
    let (chosen, near) = (chosen_nm(&model), |a: &f64, b: &f64| (a - b).abs() < 70.0);
    assert!(PLANTED_NM.iter().all(|planted| chosen.iter().any(|nm| near(nm, planted))));
    assert!(chosen.iter().all(|nm| PLANTED_NM.iter().any(|planted| near(nm, planted))));

    let places: Vec<_> = raster(50).into_iter().map(place).collect();
    let truth: Vec<f64> = raster(50).into_iter().map(|point| farm.lead(point)).collect();
    let spectra: Vec<Vec<f32>> = truth.iter().map(|&lead| farm.spectrum(lead)).collect();
    let spectra: Vec<_> = spectra.iter().map(Vec::as_slice).collect();
    let cells = predict(&model, &places, &spectra, Some(LIMIT));
    assert_eq!(cells, predict(&fresh, &places, &spectra, Some(LIMIT)));
    for at in (0..2500).step_by(7) {
        assert_eq!([cells[at]], *predict(&model, &[places[at]], &[spectra[at]], Some(LIMIT)));
    }
    let count = |is: &dyn Fn(Cell, f64) -> bool| {
        cells.iter().zip(&truth).filter(|(cell, lead)| is(cell.unwrap(), **lead)).count() as f64
    };
    let coverage = count(&|cell, lead| (cell.low..=cell.high).contains(&(lead as f32))) / 2500.0;
    let found = count(&|cell, lead| cell.exceeds > Some(0.5) && lead > LIMIT);
    let (recall, precision) = (
        found / count(&|_, lead| lead > LIMIT),
        found / count(&|cell, _| cell.exceeds > Some(0.5)),
    );
    println!("coverage {coverage}, recall {recall}, precision {precision}");
    // With 80 samples, a conformal interval's coverage follows Beta(73, 8): 99% of it is in this range.
    assert!((0.80..0.97).contains(&coverage) && recall > 0.85 && precision > 0.85);

    // Soil speaks for itself anywhere. Without it, or under a crop, only kriging is left.
    let (soil, far) = (farm.spectrum(200.0), place([-9000.0, 0.0]));
    let crop: Vec<f32> = (0..166).map(|band| if band < 38 { 0.04 } else { 0.45 }).collect();
    let at =
        |place, spectrum: Option<&[f32]>| predict(&model, &[place], spectrum.as_slice(), None)[0];
    assert!(at(far, Some(&soil)).unwrap().estimate > LIMIT as f32);
    assert!(at(place(HOT_SPOT), None).unwrap().estimate > LIMIT as f32);
    for unusable in [&crop[..], &soil[..100], &[f32::NAN; 166]] {
        assert_eq!(at(place(HOT_SPOT), Some(unusable)), at(place(HOT_SPOT), None));
        assert_eq!(at(far, Some(unusable)), None);
    }
    let garbled: Vec<f32> =
        soil.iter().map(|&value| if value == 0.0 { f32::NAN } else { value }).collect();
    assert_eq!(at(far, Some(&garbled)), at(far, Some(&soil)));
}

#[test]
fn over_several_farms_the_intervals_of_pixels_and_of_fields_hold() {
    let (mut coverages, mut means, mut areas) = (Vec::new(), Vec::new(), Vec::new());
    for mut farm in (1..=6).map(Farm::new) {
        let model = fitted(&farm.survey_with_scene(80));
        // Fields of 600 m by 600 m, each with its own limit, which a quarter of it is over.
        let (mut fields, mut covered) = (vec![Vec::new(); 25], 0);
        for point in raster(60) {
            let [column, row] = point.map(|metres| (metres / 600.0) as usize);
            fields[5 * row + column].push((place(point), farm.lead(point)));
        }
        for pixels in fields {
            let (places, truth): (Vec<_>, Vec<f64>) = pixels.into_iter().unzip();
            let spectra: Vec<Vec<f32>> = truth.iter().map(|&lead| farm.spectrum(lead)).collect();
            let mut sorted = truth.clone();
            sorted.sort_by(f64::total_cmp);
            let limit = (0.1 * farm.normal()).exp() * sorted[108];
            let spectra: Vec<_> = spectra.iter().map(Vec::as_slice).collect();
            let (mut land, mut mapped) = (model.land(&places, 36e4), Vec::new());
            let cells = predict(&model, &places, &spectra, Some(limit));
            for ((place, cell), lead) in places.iter().zip(cells).zip(truth) {
                let Some(cell) = cell else { continue };
                covered += usize::from((cell.low..=cell.high).contains(&(lead as f32)));
                land.add(*place, &cell);
                mapped.push(lead);
            }
            let figures = model.figures(&[(&land, None)])[0].unwrap();
            means.push(holds(figures.mean, mapped.iter().sum::<f64>() / mapped.len() as f64));
            let over = mapped.iter().filter(|lead| **lead > limit).count();
            areas.push(holds(figures.cells_over.unwrap(), over as f64));
        }
        coverages.push(covered as f64 / 3600.0);
    }
    let (means, areas) = (share(&means), share(&areas));
    println!(
        "coverage of pixels by farm {coverages:.3?}, of means {means:.3}, of areas {areas:.3}"
    );
    assert!((0.85..0.95).contains(&(coverages.iter().sum::<f64>() / 6.0)));
    // The fields of a farm share its model's errors, so these are not 150 independent trials.
    assert!((0.8..0.98).contains(&means) && (0.8..0.98).contains(&areas));
}

#[test]
fn shuffled_labels_make_no_map() {
    let mut farm = Farm::new(1);
    let mut survey = farm.survey_with_scene(80);
    survey.values.shuffle(&mut farm.rng);
    let model = fitted(&survey);
    println!("{:?}", model.skill());
    assert!(!model.validated() && chosen_nm(&model).is_empty());
    assert!(model.candidates().iter().flat_map(|c| &c.skill).all(|skill| !skill.validated));
    assert!(
        model
            .candidates()
            .iter()
            .flat_map(|c| &c.note)
            .any(|note| note.contains("no band selected"))
    );
    assert_eq!(predict(&model, &[place(HOT_SPOT)], &[&farm.spectrum(200.0)], None), [None]);
}

#[test]
fn residuals_are_kriged_where_the_spectra_miss_a_trend() {
    let mut farm = Farm::new(2);
    let mut survey = farm.survey_with_scene(60);
    // Shuffled against the places, the spectra's share of the value cannot be kriged.
    survey.places.as_mut().unwrap().shuffle(&mut farm.rng);
    for (value, place) in survey.values.iter_mut().zip(survey.places.iter().flatten()) {
        *value = value.ln() + 60.0 * (place.lat.0 - 51.0);
    }
    let model = fitted(&survey);
    let chosen = model.candidates().iter().find(|candidate| candidate.chosen).unwrap();
    assert!(chosen.name.ends_with("+kriging") && model.uses_spectra(), "{:?}", model.candidates());
    let soil = farm.spectrum(40.0);
    let cells =
        predict(&model, &[[1500.0, 300.0], [1500.0, 2700.0]].map(place), &[&soil[..]; 2], None);
    let rise = cells[1].unwrap().estimate - cells[0].unwrap().estimate;
    assert!((rise - 1.3).abs() < 0.5, "{rise}");
}

#[test]
fn neither_order_nor_threads_matter_and_a_candidate_may_drop_out() {
    let mut survey = Farm::new(3).survey_with_scene(40);
    survey.spectra.as_mut().unwrap().features[26..].fill(None);
    let on = |threads, survey: &_| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| fitted(survey))
    };
    let model = on(1, &survey);
    let ensemble =
        model.candidates().iter().find(|candidate| candidate.name == "ensemble").unwrap();
    assert!(ensemble.skill.is_none() && ensemble.note.as_ref().unwrap().contains("needs 20"));
    assert!(model.candidates().iter().any(|c| c.name == "boruta-elm" && c.skill.is_some()));
    survey.values.reverse();
    survey.places.as_mut().unwrap().reverse();
    survey.spectra.as_mut().unwrap().features.reverse();
    assert!(on(3, &survey).to_bytes() == model.to_bytes());
}

#[test]
fn a_scene_that_misses_the_samples_leaves_the_map_to_kriging() {
    let mut survey = Farm::new(4).survey_with_scene(80);
    survey.spectra.as_mut().unwrap().features[5..].fill(None);
    let model = fitted(&survey);
    assert!(model.validated() && !model.uses_spectra());
    assert_eq!(model.candidates().iter().filter(|candidate| candidate.skill.is_none()).count(), 6);
    let features = &mut survey.spectra.as_mut().unwrap().features;
    *features = vec![features[0].clone(); 80];
    assert!(fitted(&survey).validated());
}
