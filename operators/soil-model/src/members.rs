//! The learners and settings behind each member of a recipe.

use std::sync::Arc;

use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use soilflow_numeric::mean;

use crate::TrainError;
use crate::inputs::{View, Views};
use crate::learners::{
    Boosting, BoostingSettings, Forest, ForestSettings, HeldOut, Kernel, KernelRidge, Knn, Plsr,
    Splits, Table,
};
use crate::recipe::Member;
use crate::split::gather;

/// From near-interpolation between close neighbours to an almost linear fit.
const KERNELS: [(View, Kernel); 9] = [
    (View::Fine, Kernel { power: 1.0, decay: 2.5, ridge: 0.03 }),
    (View::Fine, Kernel { power: 1.4, decay: 2.0, ridge: 0.2 }),
    (View::Fine, Kernel { power: 1.0, decay: 1.0, ridge: 0.5 }),
    (View::Fine, Kernel { power: 2.0, decay: 0.05, ridge: 0.03 }),
    (View::Broad, Kernel { power: 1.0, decay: 0.7, ridge: 0.1 }),
    (View::Broad, Kernel { power: 2.0, decay: 0.3, ridge: 0.03 }),
    (View::Broad, Kernel { power: 2.0, decay: 0.05, ridge: 0.003 }),
    (View::Broad, Kernel { power: 2.0, decay: 0.02, ridge: 0.00002 }),
    (View::Shape, Kernel { power: 1.0, decay: 1.0, ridge: 0.05 }),
];
const PLSR_COMPONENTS: [usize; 7] = [2, 4, 6, 9, 12, 16, 22];
const EXTRA_TREES: ForestSettings = ForestSettings {
    trees: 120,
    max_depth: 30,
    min_leaf: 2,
    feature_share: 0.1,
    splits: Splits::Random,
    balanced: false,
};

// Section 3.5 of the HyperSoilNet paper, which leaves the share of features open.
const FOREST: ForestSettings = ForestSettings {
    trees: 100,
    max_depth: 20,
    min_leaf: 5,
    feature_share: 0.1,
    splits: Splits::Best,
    balanced: true,
};
const BOOSTING: BoostingSettings = BoostingSettings {
    rounds: 100,
    learning_rate: 0.1,
    max_depth: 5,
    l1: 0.01,
    l2: 1.0,
    patience: 15,
};
const NEIGHBOURS: usize = 7;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Learner {
    Mean(Vec<f64>),
    KernelRidge(KernelRidge),
    Plsr(Plsr),
    Forest(Forest),
    Boosting(Boosting),
    Knn(Knn),
    /// Which of the encoder's outputs to pass on.
    Head(Vec<usize>),
}

/// The last kernel ridge to have measured its distances from a batch of rows, and those distances.
/// Kernels that were fitted to the same table need the same ones.
pub(crate) type Distances<'a> = Option<(&'a KernelRidge, Vec<Vec<f32>>)>;

impl Learner {
    /// The outputs for one row after another. `known` must be of these `rows`, or empty.
    pub fn predict<'a>(&'a self, rows: ArrayView2<f32>, known: &mut Distances<'a>) -> Vec<f64> {
        let each = rows.outer_iter();
        match self {
            Learner::Mean(means) => means.repeat(rows.nrows()),
            Learner::KernelRidge(model) => {
                known.take_if(|(other, _)| !model.shares_support(other));
                let (_, distances) = known.get_or_insert_with(|| (model, model.distances(rows)));
                model.predict_at(distances).into_iter().collect()
            }
            Learner::Plsr(model) => each.flat_map(|row| model.predict(row)).collect(),
            Learner::Forest(model) => each.flat_map(|row| model.predict(row)).collect(),
            Learner::Boosting(model) => each.flat_map(|row| model.predict(row)).collect(),
            Learner::Knn(model) => each.flat_map(|row| model.predict(row)).collect(),
            Learner::Head(outputs) => {
                each.flat_map(|row| outputs.iter().map(move |&at| f64::from(row[at]))).collect()
            }
        }
    }
}

/// Targets that were measured in the same rows, and so can share the work of a fit.
pub(crate) struct Panel {
    /// Which of the training set's targets.
    pub targets: Vec<usize>,
    /// Which rows of the views; the fields below have one entry for each.
    pub rows: Vec<usize>,
    pub values: Vec<Vec<f64>>,
    pub blocks: Vec<usize>,
    pub folds: Vec<usize>,
}

/// One fitted learner that the mix may draw on.
pub(crate) struct Candidate {
    pub member: Member,
    pub view: View,
    pub learner: Arc<Learner>,
    pub held_out: HeldOut,
}

impl Member {
    pub(crate) fn views(self) -> &'static [View] {
        match self {
            Member::Mean | Member::Plsr => &[View::Spectrum],
            Member::KernelRidge => &[View::Fine, View::Broad, View::Shape],
            Member::ExtraTrees => &[View::Shape],
            Member::Forest | Member::Boosting => &[View::Paper],
            Member::Knn => &[View::Spectral],
            Member::Head => &[View::Head],
        }
    }

    /// Fits the member under each of its settings.
    pub(crate) fn fit(self, panel: &Panel, views: &Views) -> Result<Vec<Candidate>, TrainError> {
        let mut candidates = Vec::new();
        for &view in self.views() {
            let features = views[&view].select(Axis(0), &panel.rows);
            let table = Table::new(features.view(), &panel.values, &panel.blocks, &panel.folds)?;
            let mut add = |(learner, held_out)| {
                let learner = Arc::new(learner);
                candidates.push(Candidate { member: self, view, learner, held_out });
            };
            match self {
                Member::Mean => add(means(panel)),
                Member::KernelRidge => {
                    for &(_, kernel) in KERNELS.iter().filter(|(of, _)| *of == view) {
                        add(wrap(Learner::KernelRidge, KernelRidge::fit(table, kernel)?));
                    }
                }
                Member::Plsr => (Plsr::fit(table, &PLSR_COMPONENTS).into_iter())
                    .for_each(|fit| add(wrap(Learner::Plsr, fit))),
                Member::ExtraTrees => add(wrap(Learner::Forest, Forest::fit(table, EXTRA_TREES))),
                Member::Forest => add(wrap(Learner::Forest, Forest::fit(table, FOREST))),
                Member::Boosting => add(wrap(Learner::Boosting, Boosting::fit(table, BOOSTING)?)),
                Member::Knn => add(wrap(Learner::Knn, Knn::fit(table, NEIGHBOURS)?)),
                Member::Head => {
                    // The encoder saw the lab values of every fold but 0.
                    let unseen = |&target: &usize| {
                        let outputs = features.column(target).into_iter().zip(&panel.folds);
                        outputs.map(|(&value, &fold)| (fold == 0).then_some(value.into())).collect()
                    };
                    let held_out = panel.targets.iter().map(unseen).collect();
                    add((Learner::Head(panel.targets.clone()), held_out));
                }
            }
        }
        Ok(candidates)
    }
}

fn wrap<M>(variant: fn(M) -> Learner, (model, held_out): (M, HeldOut)) -> (Learner, HeldOut) {
    (variant(model), held_out)
}

fn means(panel: &Panel) -> (Learner, HeldOut) {
    let blocks = gather(&panel.blocks);
    let without_each_block = |values: &Vec<f64>| {
        let (total, mut held_out) = (values.iter().sum::<f64>(), vec![None; values.len()]);
        for block in blocks.iter().filter(|block| block.len() < values.len()) {
            let rest = total - block.iter().map(|&row| values[row]).sum::<f64>();
            let others = (values.len() - block.len()) as f64;
            block.iter().for_each(|&row| held_out[row] = Some(rest / others));
        }
        held_out
    };
    let means = panel.values.iter().map(|values| mean(values.iter().copied())).collect();
    (Learner::Mean(means), panel.values.iter().map(without_each_block).collect())
}
