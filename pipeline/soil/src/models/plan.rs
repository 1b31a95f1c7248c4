//! Which models the farm's own samples can train, and what is missing for the others.
//!
//! There is one model for each set of bands and each sampled layer, with an output per analyte.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use soilflow_engine::{Collection, Graph, Progress, Wanted};
use soilflow_records::{
    Analyte, Band, Censored, DepthRange, Digest, LocatedSample, Place, Real, Shared, Time,
};
use soilflow_soil_model::{MIN_GROUPS, MIN_SAMPLES};
use soilflow_tables::Model;

use super::train::{Example, Train};
use super::{TrainedModel, row};
use crate::scenes::{BareSoil, Core, NEAR_IN_DAYS, SampleInScene, Scenes};

/// A sample is learned from this many scenes at most: those nearest to its date.
const SCENES_PER_SAMPLE: usize = 3;
/// Beyond this share of censored results, putting half the limit for them would shape the model.
const MOST_CENSORED: f64 = 0.25;

type Key = (Vec<Band>, Option<DepthRange>);
/// A sample in a scene, with the scene's distance from it in seconds, and the scene's time.
type Shown = (Arc<Core>, (u64, Time), BareSoil);

/// The models that serve. Those that are not ready say why in the table `models`.
pub(crate) fn train<'s>(
    graph: &Graph<'s>,
    examples: Collection<'s, SampleInScene>,
    scenes: &Scenes<'s>,
    samples: Collection<'s, LocatedSample>,
) -> Collection<'s, Shared<TrainedModel>> {
    let sensors = scenes.standing.clone().map(|scene| (scene.bands.clone(), scene.sensor.clone()));
    let sensors = sensors.gather(|all| all.iter().copied().cloned().collect::<Vec<_>>());
    let topsoil = samples.map(|located| located.sample).filter(|sample| sample.is_topsoil());
    let analytes = topsoil.map(|sample| (sample.depth, sample.analyte())).distinct();
    let analytes = analytes.gather(|all| all.iter().copied().cloned().collect::<Vec<_>>());
    let both = sensors.zip(&analytes, |sensors, analytes| (sensors.clone(), analytes.clone()));
    graph.table(both.flat_map(|(sensors, analytes)| one_sided(&sensors, &analytes)));

    let wanted = both.flat_map(|(sensors, analytes)| {
        let pairs = sensors.iter().flat_map(|sensor| analytes.iter().map(move |own| (sensor, own)));
        let pairs = pairs.map(|((bands, sensor), (depth, analyte))| {
            ((bands.clone(), *depth), (sensor.clone(), analyte.clone()))
        });
        pairs.collect::<Vec<_>>()
    });
    let shown = examples.map(|(core, scene, bare)| {
        let gap = core.time.map_or(0, |time| time.distance(scene.time).as_secs());
        ((scene.bands.clone(), core.depth), (core, (gap, scene.time), bare))
    });
    let plans = wanted.cogroup(shown, plan).values();
    graph.table(plans.clone().filter(|(task, _)| task.is_none()).flat_map(|(_, rows)| rows));

    let progress = graph.request(plans.flat_map(|(task, rows)| Some((task?, rows))));
    graph.table(progress.clone().flat_map(|(rows, progress)| {
        rows.into_iter().filter_map(move |row| match &progress {
            Progress::Pending(_) => Some(Model { status: "training".into(), ..row }),
            Progress::Done(Err(cause)) => Some(row.failed(cause.clone())),
            Progress::Done(Ok(_)) => None,
        })
    }));
    progress.flat_map(|(_, progress)| progress.outcome().cloned())
}

fn more_samples(count: usize) -> String {
    format!("{count} more sample{} on bare soil", if count == 1 { "" } else { "s" })
}

/// What is missing on a farm that has scenes and no samples, or samples and no scenes.
fn one_sided(
    sensors: &[(Vec<Band>, String)],
    analytes: &[(Option<DepthRange>, Analyte)],
) -> BTreeSet<Model> {
    let no_samples = sensors
        .iter()
        .filter(|_| analytes.is_empty())
        .map(|(_, sensor)| Model::new("soil", sensor, "any", 0).waiting(more_samples(MIN_SAMPLES)));
    let no_scenes = analytes.iter().filter(|_| sensors.is_empty()).map(|(depth, analyte)| {
        row("any", *depth, analyte, 0).waiting(format!(
            "a scene that shows the samples on bare soil within {NEAR_IN_DAYS} days of their date"
        ))
    });
    no_samples.chain(no_scenes).collect()
}

/// The value to learn from, and whether it stands in for a censored one.
fn label(core: &Core, analyte: &Analyte) -> Option<(Option<Real>, bool)> {
    let (_, value, censored) = core.results.iter().find(|(own, ..)| own == analyte)?;
    let value =
        if *censored == Some(Censored::Below) { value.map(|limit| limit / 2.0) } else { *value };
    Some((value, censored.is_some()))
}

/// The rows of the analytes that wait, and the task for the others, with the rows that stand until it is done.
fn plan(
    (bands, depth): &Key,
    wanted: &[&(String, Analyte)],
    shown: &[&Shown],
) -> Vec<(Option<Wanted<Train>>, Vec<Model>)> {
    let Some((sensor, _)) = wanted.first() else { return Vec::new() };
    let analytes: BTreeSet<_> = wanted.iter().map(|(_, analyte)| analyte).collect();
    let mut seen: BTreeMap<&Core, Vec<BareSoil>> = BTreeMap::new();
    for (core, _, bare) in shown {
        seen.entry(core).or_default().push(*bare);
    }
    seen.values_mut().for_each(|views| views.truncate(SCENES_PER_SAMPLE));

    let mut plans = Vec::new();
    let (mut targets, mut rows) = (Vec::new(), Vec::new());
    for analyte in analytes {
        let labels: Vec<_> =
            seen.keys().filter_map(|core| Some((&core.place, label(core, analyte)?))).collect();
        let censored = labels.iter().filter(|(_, (_, is_censored))| *is_censored).count();
        // Samples from one place show the same pixels, so they count once.
        let places: BTreeSet<_> =
            labels.iter().filter_map(|(place, (value, _))| value.map(|_| place)).collect();
        let row = row(sensor, *depth, analyte, places.len());
        if censored as f64 > MOST_CENSORED * labels.len() as f64 {
            let note = format!(
                "a method with a wider range: {censored} of {} results are censored",
                labels.len()
            );
            plans.push((None, vec![row.waiting(note)]));
        } else if places.len() < MIN_SAMPLES {
            plans.push((None, vec![row.waiting(more_samples(MIN_SAMPLES - places.len()))]));
        } else {
            targets.push(analyte.clone());
            rows.push(row);
        }
    }
    if !targets.is_empty() {
        let task = examples(&seen, &targets).map(|examples| Train {
            sensor: sensor.clone(),
            bands: bands.clone(),
            depth: *depth,
            targets,
            examples,
        });
        plans.push((Some(Wanted::new(Digest::of(&("train", bands, depth)), task)), rows));
    }
    plans
}

/// `None` while any of them is still being measured.
///
/// A model is applied to fields that it has no samples from, so it is judged on whole fields held
/// out, where there are enough of them. Otherwise it is judged on neighbourhoods held out.
fn examples(seen: &BTreeMap<&Core, Vec<BareSoil>>, targets: &[Analyte]) -> Option<Vec<Example>> {
    let value = |core: &Core, analyte| label(core, analyte).and_then(|(value, _)| value);
    let by_field = targets.iter().all(|analyte| {
        let sampled = seen.keys().filter(|core| value(core, analyte).is_some());
        sampled.filter_map(|core| core.field_id.as_ref()).collect::<BTreeSet<_>>().len()
            >= MIN_GROUPS
    });
    let mut groups = BTreeMap::new();
    let mut examples = Vec::new();
    for (core, views) in seen {
        let values: Vec<_> = targets.iter().map(|analyte| value(core, analyte)).collect();
        if values.iter().all(Option::is_none) {
            continue;
        }
        let next = groups.len() as u32;
        let group = *groups
            .entry(core.field_id.as_ref().filter(|_| by_field).ok_or(&core.place))
            .or_insert(next);
        let place = match core.place {
            Place::Point(place) if !by_field => Some(place),
            _ => None,
        };
        for view in views {
            let BareSoil::Found(features) = *view else { return None };
            examples.push(Example { features, group, place, values: values.clone() });
        }
    }
    Some(examples)
}
