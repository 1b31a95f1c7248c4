//! What each map's model is fitted to: one analyte's samples, and the scene that shows most of them bare.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use soilflow_engine::{Collection, Graph, Progress, Singleton, Wanted};
use soilflow_geodata::Scene;
use soilflow_lab::{History, Land, SEASON, is_lasting, newest};
use soilflow_map_model::MIN_SAMPLES;
use soilflow_records::{Digest, LocatedSample, LonLat, Sample, Shared, Time};
use soilflow_soil_model::Skill;
use soilflow_tables::Model;

use super::{FitMap, FittedMap, places, points};
use crate::models::{self, with_skill};
use crate::scenes::{BareSoil, SampleInScene, mistaken_for_soil};

/// A scene with fewer bands than this is used only if there is no other.
const HYPERSPECTRAL_BANDS: usize = 20;

/// Each mapped property with its model, and whether that is the newest to be had.
///
/// `samples` are the current ones of each field, and all that lie in none.
pub(crate) fn fit<'s>(
    graph: &Graph<'s>,
    samples: Collection<'s, LocatedSample>,
    shown: Collection<'s, SampleInScene>,
    mapped: &Singleton<'s, Arc<BTreeSet<String>>>,
) -> Collection<'s, (Shared<FittedMap>, bool)> {
    let mapped = mapped.flat_map(|all| all.iter().map(|it| (it.clone(), ())).collect::<Vec<_>>());
    let spots = samples.filter(|own| own.sample.is_topsoil() && own.sample.place.point().is_some());
    let spots = spots.key_by(|located| located.sample.property.clone());
    let spots = spots.join(mapped.clone(), |property, own, ()| [(property.clone(), own.clone())]);
    let shown = shown.filter(|(_, scene, _)| mistaken_for_soil(scene).is_none());
    let shown = shown.flat_map(|(core, scene, bare)| {
        let properties = core.results.iter().map(|(analyte, ..)| analyte.property.clone());
        let each = |property| Some((property, (scene.clone(), core.place.point()?, bare)));
        properties.filter_map(each).collect::<Vec<_>>()
    });
    let shown = shown.join(mapped, |property, own, ()| [(property.clone(), own.clone())]);
    let plans =
        spots.cogroup(shown, |property, spots, shown| plan(property, spots, shown)).values();

    graph.table(plans.clone().flat_map(|(task, row)| task.is_none().then_some(row)));
    let progress = graph.request(plans.flat_map(|(task, row)| Some((task?, row))));
    graph.table(progress.clone().flat_map(|(row, progress)| rows(row, &progress)));
    progress.flat_map(|(_, progress)| Some((progress.outcome()?.clone(), progress.is_done())))
}

/// The task, unless there are too few samples, and the row that stands for the model until it is done.
fn plan(
    property: &str,
    samples: &[&LocatedSample],
    shown: &[&(Shared<Scene>, LonLat, BareSoil)],
) -> Option<(Option<Wanted<FitMap>>, Model)> {
    let mut series: BTreeMap<_, (Vec<&Sample>, Vec<&Sample>)> = BTreeMap::new();
    for LocatedSample { sample, field_id } in samples {
        let (inside, outside) = series.entry((sample.analyte(), sample.depth)).or_default();
        if field_id.is_some() { inside.push(sample) } else { outside.push(sample) }
    }
    let mut scenes: BTreeMap<&Shared<Scene>, BTreeMap<LonLat, BareSoil>> = BTreeMap::new();
    for (scene, place, bare) in shown {
        scenes.entry(scene).or_default().insert(*place, *bare);
    }
    let surveys = series.into_iter().map(|((analyte, depth), (inside, outside))| {
        let samples = with_current(inside, &outside);
        let mut times: Vec<_> = samples.iter().map(|sample| sample.time).collect();
        times.sort();
        let (time, points) = (newest(&samples), points(&samples));
        (
            FitMap { analyte, depth, time, points, scene: None },
            times.get(times.len() / 2).copied().flatten(),
        )
    });
    let survey = choose(surveys.collect())?;
    let places: BTreeSet<LonLat> = survey.points.iter().map(|(place, _)| *place).collect();
    let count = places.len();
    let row = Model {
        kind: "map".into(),
        ..models::row("samples", survey.depth, &survey.analyte, count)
    };
    if count < MIN_SAMPLES {
        return Some((
            None,
            row.waiting(format!("samples from {} more places", MIN_SAMPLES - count)),
        ));
    }

    let is_pending = scenes.values().flatten().any(|(_, view)| *view == BareSoil::Pending);
    let bare = |views: &BTreeMap<LonLat, BareSoil>| {
        places.iter().filter(|place| views.contains_key(place)).count()
    };
    let usable = scenes.into_iter().filter(|(_, views)| bare(views) >= MIN_SAMPLES);
    let best = usable.max_by_key(|(scene, views)| {
        (scene.bands.len() >= HYPERSPECTRAL_BANDS, bare(views), scene.time)
    });
    let task = FitMap { scene: best.map(|(scene, _)| scene.clone()), ..survey };
    let slot = Digest::of(&("fit map", property));
    Some((Some(Wanted::new(slot, (!is_pending).then_some(task))), row))
}

/// The fields' samples, with those in no field that no later sample on the farm has replaced.
fn with_current<'a>(mut inside: Vec<&'a Sample>, outside: &[&'a Sample]) -> Vec<&'a Sample> {
    if !outside.is_empty() {
        let history = History::new(&[&inside[..], outside].concat(), &Land::new(None, 0));
        let outside: BTreeSet<&Sample> = outside.iter().copied().collect();
        inside.extend(history.current().iter().filter(|sample| outside.contains(**sample)));
    }
    inside
}

/// Methods and layers are never pooled, so a map follows one: that with most places, and for what
/// changes, of the newest season. Each comes with the date of its middle sample.
fn choose(surveys: Vec<(FitMap, Option<Time>)>) -> Option<FitMap> {
    let is_enough = |survey: &FitMap| places(&survey.points) >= MIN_SAMPLES;
    let times = surveys.iter().filter(|(survey, _)| is_enough(survey)).map(|(_, time)| *time);
    let since = times.max().flatten().map(|time| time - SEASON);
    let best = surveys.into_iter().max_by_key(|(survey, time)| {
        (
            is_enough(survey),
            is_lasting(&survey.analyte.property) || *time >= since,
            places(&survey.points),
        )
    });
    best.map(|(survey, _)| survey)
}

fn rows(planned: Model, progress: &Progress<Shared<FittedMap>>) -> Vec<Model> {
    let mut rows = Vec::new();
    match progress.serving() {
        Some(Ok(model)) => {
            let row = |input: &str, skill: Option<&Skill>| {
                let row = Model {
                    model_id: Some(model.id()),
                    kind: "map".into(),
                    ..models::row(input, model.depth, &model.analyte, 0)
                };
                skill.map_or(row.clone(), |skill| with_skill(row, skill))
            };
            let note = "no map is published, since it does not predict held-out samples; more samples, closer together, may help";
            rows.push(Model {
                note: (!model.skill.validated).then(|| note.into()),
                ..row("samples", Some(&model.skill))
            });
            rows.extend(model.candidates.iter().map(|candidate| Model {
                status: if candidate.chosen { "chosen" } else { "compared" }.into(),
                note: candidate.note.clone(),
                // A candidate's own figure was used to choose it, so only the whole is validated.
                validated: false,
                ..row(&candidate.name, candidate.skill.as_ref())
            }));
        }
        Some(Err(cause)) => rows.push(planned.clone().failed(cause.clone())),
        None => {}
    }
    if !progress.is_done() {
        rows.push(Model { status: "training".into(), ..planned });
    }
    rows
}
