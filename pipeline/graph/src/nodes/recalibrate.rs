//! Checking the node model against the lab samples that were taken beside nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use soilflow_node_model::{Pair, Recalibration};
use soilflow_records::{
    Digest, LonLat, NODE_PROPERTIES, NodeId, Place, Real, Shared, Time, real, record, unit_of,
};
use soilflow_tables::{Model, Row};

use super::estimate::Estimated;
use super::fold::{Fold, fold};
use super::setup::{NodeSettings, Setup, Stay};
use super::{DayState, Mark, Part};
use crate::combine::{cross, group, values};
use crate::soil::Located;
use crate::{Collection, Step};

/// How near a node a sample must be taken: about what a phone's position can tell.
const BESIDE_M: f64 = 10.0;
/// How far outside the sampled layer the node may lie.
const BESIDE_CM: f64 = 10.0;
/// How far in time from the sample a reading may be.
const NEAR_IN_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

record! {
    /// A lab result for one of the node model's outputs.
    pub(crate) struct LabValue {
        sample_id: String,
        time: Time,
        /// Its place in [`NODE_PROPERTIES`].
        property: usize,
        method: Option<String>,
        value: Real,
    }

    /// For each lab result, the node's reading that is nearest in time.
    #[derive(Default)]
    pub(super) struct Witnesses(Vec<Witness>);

    struct Witness {
        lab: LabValue,
        stay: Digest,
        gap: Duration,
        raw: Real,
    }

    /// How one property fares on this farm.
    pub(crate) struct Check {
        pub method: Option<String>,
        pairs: usize,
        /// The recalibration, or how many more samples it needs.
        pub fit: Result<Recalibration, usize>,
    }
}

/// By place in [`NODE_PROPERTIES`].
pub(crate) type Recalibrations = Shared<BTreeMap<usize, Check>>;

/// Each usable lab result with the nearest node beside it, and that node's stay.
pub(super) fn beside<'s>(
    stays: Collection<'s, Stay>,
    samples: Collection<'s, Located>,
) -> Collection<'s, (NodeId, Digest, LabValue)> {
    // Strips of latitude about 22 m wide, so that a sample meets few stays.
    let strip = |place: LonLat| (place.lat.0 * 5000.0).floor() as i64;
    let stays = stays.flat_map(move |stay| {
        let strips =
            stay.installation.position.map(strip).into_iter().flat_map(|own| own - 1..=own + 1);
        strips.map(move |strip| (strip, stay.clone()))
    });
    let samples = samples.flat_map(move |Located { sample, .. }| {
        let Place::Point(place) = sample.place else { return None };
        // A lab's moisture is by mass, and a node's by volume.
        let property = NODE_PROPERTIES
            .iter()
            .position(|name| *name == sample.property && *name != "moisture")?;
        let value = sample
            .value
            .filter(|_| sample.censored.is_none() && sample.unit == unit_of(&sample.property))?;
        let lab = LabValue {
            sample_id: sample.sample_id,
            time: sample.time?,
            property,
            method: sample.method,
            value,
        };
        Some((strip(place), (lab, place, sample.depth)))
    });
    let near = samples.join_core(stays.arrange_by_key(), |_, (lab, place, layer), stay| {
        let installation = &stay.installation;
        let distance_m = installation.position?.distance_m(*place);
        let in_layer = layer.zip(installation.depth_cm).is_none_or(|(layer, depth)| {
            (layer.top_cm.0 - BESIDE_CM..=layer.bottom_cm.0 + BESIDE_CM).contains(&depth.0)
        });
        // A sample is often taken just before the node goes in, or just after it comes out.
        let was_there = [lab.time - NEAR_IN_TIME, lab.time, lab.time + NEAR_IN_TIME]
            .map(|t| installation.covers(t));
        let candidate = (!was_there[1], real(distance_m), installation.node_id.clone(), stay.id);
        (distance_m <= BESIDE_M && in_layer && was_there.contains(&true))
            .then(|| (lab.clone(), candidate))
    });
    group(near, |_, candidates| candidates.first().map(|(_, _, node, stay)| (node.clone(), *stay)))
        .map(|(lab, (node, stay))| (node, stay, lab))
}

impl Fold for Witnesses {
    type Context = Setup;
    type Item = Arc<Estimated>;
    type Verdict = ();

    fn time(item: &Arc<Estimated>) -> Time {
        item.time
    }

    fn step(&mut self, setup: &Setup, reading: &Arc<Estimated>) -> Option<()> {
        let properties = reading
            .properties
            .filter(|_| !reading.temperature_c.is_some_and(soilflow_watch::is_freezing))?;
        for (stay, lab) in setup.lab_values.iter().filter(|(stay, _)| *stay == reading.stay) {
            let gap = lab.time.distance(reading.time);
            let Some(raw) = properties[lab.property].filter(|_| gap <= NEAR_IN_TIME) else {
                continue;
            };
            let witness = Witness { lab: lab.clone(), stay: *stay, gap, raw: raw.value };
            match self.0.binary_search_by(|known| known.lab.cmp(lab)) {
                Ok(index) if gap < self.0[index].gap => self.0[index] = witness,
                Ok(_) => {}
                Err(index) => self.0.insert(index, witness),
            }
        }
        None
    }

    fn from_day(state: DayState) -> Witnesses {
        state.witnesses
    }

    fn into_part(self) -> Part {
        Part::Witnesses(self)
    }
}

/// The farm's one set of recalibrations, which is empty until there are samples beside nodes.
pub(crate) fn recalibrate<'s>(
    estimated: Collection<'s, (NodeId, Arc<Estimated>)>,
    marks: Collection<'s, (NodeId, Mark)>,
    setups: Collection<'s, (NodeId, Setup)>,
    settings: Collection<'s, NodeSettings>,
) -> Step<'s, Recalibrations> {
    let sampled =
        setups.clone().flat_map(|(node, setup)| (!setup.lab_values.is_empty()).then_some(node));
    let folded = fold::<Witnesses>(estimated.semijoin(sampled), marks, setups);
    let witnesses =
        folded.heads.flat_map(|(_, witnesses)| witnesses.0).map(|witness| ((), Some(witness)));
    let checks = group(witnesses.concat(settings.map(|_| ((), None))), |(), witnesses| {
        let mut sites = BTreeMap::new();
        let mut by_method: BTreeMap<_, Vec<Pair>> = BTreeMap::new();
        for Witness { lab, stay, raw, .. } in witnesses.iter().copied().flatten() {
            let next = sites.len() as u32;
            let pair = Pair { site: *sites.entry(stay).or_insert(next), raw: *raw, lab: lab.value };
            by_method.entry((lab.property, &lab.method)).or_default().push(pair);
        }
        // Methods are never pooled: a property follows the one with the most samples.
        let mut by_method: Vec<_> = by_method.into_iter().collect();
        by_method.sort_by_key(|(_, pairs)| pairs.len());
        let checks = by_method.into_iter().map(|((property, method), pairs)| {
            (
                property,
                Check {
                    method: method.clone(),
                    pairs: pairs.len(),
                    fit: Recalibration::fit(&pairs),
                },
            )
        });
        [Shared::new(checks.collect::<BTreeMap<_, _>>())]
    });
    Step { result: values(checks), outputs: folded.ends }
}

/// The name of the node model as one recalibration changes it.
pub(super) fn recalibrated_id(settings: &NodeSettings, fit: &Recalibration) -> String {
    format!("{}-{}", settings.model_id(), Digest::of(fit).short())
}

pub(crate) fn model_rows<'s>(
    settings: Collection<'s, NodeSettings>,
    recalibrations: Collection<'s, Recalibrations>,
) -> Collection<'s, Row> {
    cross(settings, recalibrations, |settings, recalibrations| {
        let figures =
            |figures: [f64; 4]| figures.map(|figure| figure.is_finite().then_some(real(figure)));
        let shipped = settings.model.skill().into_iter().map(|skill| {
            let [r2, mae, baseline_mae, coverage] =
                figures([skill.r2, skill.mae, skill.baseline_mae, skill.coverage]);
            let row = Model::new("node", skill.method, skill.property, skill.rows);
            Model {
                model_id: Some(settings.model_id()),
                r2,
                mae,
                baseline_mae,
                coverage,
                validated: skill.validated,
                ..row
            }
        });
        let local = recalibrations.iter().map(|(&property, check)| {
            let row =
                Model::new("node", "samples beside nodes", NODE_PROPERTIES[property], check.pairs);
            let row = Model { method: check.method.clone(), ..row };
            match &check.fit {
                Err(more) => row.waiting(format!("{more} more samples beside nodes")),
                Ok(fit) => {
                    let [r2, mae, baseline_mae, coverage] =
                        figures([fit.r2.0, fit.mae.0, fit.baseline_mae.0, fit.coverage.0]);
                    let model_id = Some(recalibrated_id(settings, fit));
                    Model {
                        model_id,
                        r2,
                        mae,
                        baseline_mae,
                        coverage,
                        validated: fit.validated,
                        ..row
                    }
                }
            }
        });
        shipped.chain(local).map(Row::Model).collect::<Vec<_>>()
    })
}
