//! A recipe's members, fitted and mixed per target.

use std::collections::BTreeSet;
use std::sync::Arc;

use ndarray::s;
use serde::{Deserialize, Serialize};
use soilflow_encoder::EncoderError;

use crate::inputs::{Inputs, View};
use crate::learners::BATCH;
use crate::members::{Candidate, Learner, Panel};
use crate::recipe::{Encoding, Member};
use crate::split::{FOLDS, Row, deal, gather};
use crate::training::Example;
use crate::{Recipe, TrainError, Training, mixing};

/// A learner, with the target and the weight that each of its outputs has.
#[derive(Debug, Serialize, Deserialize)]
struct Part {
    view: View,
    learner: Arc<Learner>,
    outputs: Vec<(usize, f64)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    pub inputs: Arc<Inputs>,
    parts: Vec<Part>,
    /// Per target, the least that it can be: zero if it was never negative. `None` if no row
    /// had a value.
    floors: Vec<Option<f64>>,
}

impl Ensemble {
    pub fn fit(training: &Training, rows: &[Row], recipe: Recipe) -> Result<Ensemble, TrainError> {
        Ok(Bench::fit(training, rows, &[recipe])?.mix(recipe))
    }

    /// For each example a value per target; NaN for a target that no training row had.
    pub fn predict(&self, examples: &[Example]) -> Result<Vec<Vec<f64>>, EncoderError> {
        let views: Vec<View> = self.parts.iter().map(|part| part.view).collect();
        let views = self.inputs.views(examples, &views)?;
        let mut mixed = vec![vec![0.0; self.floors.len()]; examples.len()];
        for (batch, mixed) in mixed.chunks_mut(BATCH).enumerate() {
            for parts in self.parts.chunk_by(|a, b| a.view == b.view) {
                let rows = views[&parts[0].view].slice(s![batch * BATCH.., ..]);
                let (rows, mut distances) = (rows.slice(s![..mixed.len(), ..]), None);
                for part in parts {
                    let values = part.learner.predict(rows, &mut distances);
                    for (mixed, values) in mixed.iter_mut().zip(values.chunks(part.outputs.len())) {
                        for (&(target, weight), value) in part.outputs.iter().zip(values) {
                            mixed[target] += weight * value;
                        }
                    }
                }
            }
        }
        for (value, floor) in mixed.iter_mut().flat_map(|row| row.iter_mut().zip(&self.floors)) {
            *value = floor.map_or(f64::NAN, |floor| value.clamp(floor, f64::INFINITY));
        }
        Ok(mixed)
    }
}

/// Every member of some recipes, fitted once and ready to be mixed.
pub(crate) struct Bench {
    inputs: Arc<Inputs>,
    panels: Vec<(Panel, Vec<Candidate>)>,
    targets: usize,
}

impl Bench {
    /// The recipes, of which there is at least one, must agree in their encoding.
    pub fn fit(training: &Training, rows: &[Row], recipes: &[Recipe]) -> Result<Bench, TrainError> {
        let wanted = |&member: &Member| recipes.iter().any(|recipe| recipe.has(member));
        let members: Vec<Member> = Member::ALL.into_iter().filter(wanted).collect();
        let views = BTreeSet::from_iter(members.iter().flat_map(|member| member.views()));
        let views: Vec<View> = views.into_iter().copied().collect();

        let folds = deal(rows, FOLDS);
        let indices: Vec<usize> = rows.iter().map(|row| row.index).collect();
        let outside_fold_0: Vec<usize> =
            indices.iter().zip(&folds).filter(|(_, fold)| **fold != 0).map(|(&i, _)| i).collect();
        let inputs = Inputs::fit(training, &indices, &outside_fold_0, recipes[0].encoding, &views)?;
        let views = inputs.views(&training.examples(indices), &views)?;

        let mut fitted = Vec::new();
        for panel in panels(training, rows, &folds) {
            let mut candidates = Vec::new();
            for member in &members {
                candidates.extend(member.fit(&panel, &views)?);
            }
            fitted.push((panel, candidates));
        }
        Ok(Bench { inputs: Arc::new(inputs), panels: fitted, targets: training.targets.len() })
    }

    pub fn mix(&self, recipe: Recipe) -> Ensemble {
        let (mut parts, mut floors) = (Vec::new(), vec![None; self.targets]);
        for (panel, candidates) in &self.panels {
            let candidates: Vec<&Candidate> =
                candidates.iter().filter(|candidate| recipe.has(candidate.member)).collect();
            let members: Vec<Member> = candidates.iter().map(|c| c.member).collect();
            let mut weights = Vec::new();
            for (output, values) in panel.values.iter().enumerate() {
                // An embedding has seen the lab values of every fold but 0.
                let unseen =
                    |&row: &usize| recipe.encoding == Encoding::Off || panel.folds[row] == 0;
                let errors = (0..values.len()).filter(unseen).filter_map(|row| {
                    let error = |c: &&Candidate| Some(c.held_out[output][row]? - values[row]);
                    Some((panel.blocks[row], candidates.iter().map(error).collect::<Option<_>>()?))
                });
                weights.push(mixing::weights(&errors.collect::<Vec<_>>(), &members));
                let signed = values.iter().any(|&value| value < 0.0);
                floors[panel.targets[output]] = Some(if signed { f64::MIN } else { 0.0 });
            }
            for (at, candidate) in candidates.iter().enumerate() {
                let outputs: Vec<(usize, f64)> =
                    panel.targets.iter().zip(&weights).map(|(&t, w)| (t, w[at])).collect();
                if outputs.iter().any(|&(_, weight)| weight > 0.0) {
                    let learner = Arc::clone(&candidate.learner);
                    parts.push(Part { view: candidate.view, learner, outputs });
                }
            }
        }
        Ensemble { inputs: Arc::clone(&self.inputs), parts, floors }
    }
}

fn panels(training: &Training, rows: &[Row], folds: &[usize]) -> Vec<Panel> {
    let values = |target: usize| rows.iter().map(move |r| training.targets[target].values[r.index]);
    let measured = |target: usize| -> Vec<usize> {
        values(target).enumerate().filter_map(|(at, value)| value.map(|_| at)).collect()
    };
    let panel = |targets: Vec<usize>| {
        let positions = measured(targets[0]);
        Panel {
            values: targets.iter().map(|&target| values(target).flatten().collect()).collect(),
            blocks: positions.iter().map(|&at| rows[at].block).collect(),
            folds: positions.iter().map(|&at| folds[at]).collect(),
            rows: positions,
            targets,
        }
    };
    let panels = gather((0..training.targets.len()).map(measured)).into_iter().map(panel);
    panels.filter(|panel| !panel.rows.is_empty()).collect()
}
