//! The paper's five learners, and the settings among which each is tuned (its section 2.7).

use ndarray::{ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use soilflow_soil_model::learners::{Forest, ForestSettings, Plsr, Splits, Table};

use super::elm::Elm;
use super::{Booster, BoosterSettings, tuning};
use crate::FitError;
use crate::folds::{deal, pick};
use crate::lanes::{LANES, Lanes, weigh};
use crate::trees::Trees;

/// Folds on which a trial is judged.
const TUNING_FOLDS: usize = 3;
const MAX_COMPONENTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Method {
    Plsr,
    RandomForest,
    Elm,
    Gbdt,
    XgBoost,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Learner {
    Plsr(Plsr),
    Forest(Forest),
    Elm(Elm),
    Booster(Booster),
}

impl Learner {
    pub fn predict(&self, features: &[f32]) -> f64 {
        match self {
            Learner::Plsr(model) => model.predict(ArrayView1::from(features))[0],
            Learner::Forest(model) => model.predict(ArrayView1::from(features))[0],
            Learner::Elm(model) => model.predict(features),
            Learner::Booster(model) => model.predict(features),
        }
    }

    /// For blocks of this many features.
    pub fn flattened(&self, features: usize) -> FlatLearner<'_> {
        match self {
            Learner::Plsr(_) => {
                let at = |one| {
                    self.predict(&Vec::from_iter((0..features).map(|f| f32::from(Some(f) == one))))
                };
                let level = at(None);
                FlatLearner::Linear(
                    level,
                    (0..features).map(|f| (at(Some(f)) - level) as f32).collect(),
                )
            }
            Learner::Forest(model) => FlatLearner::Trees(Trees::of(model)),
            Learner::Elm(model) => FlatLearner::Elm(model),
            Learner::Booster(model) => FlatLearner::Trees(model.flattened()),
        }
    }
}

/// A learner in the form that predicts a block of pixels.
pub(crate) enum FlatLearner<'a> {
    Linear(f64, Vec<f32>),
    Trees(Trees),
    Elm(&'a Elm),
}

impl FlatLearner<'_> {
    pub fn predict(&self, features: &[Lanes], nodes: &mut Vec<Lanes>) -> [f64; LANES] {
        match self {
            FlatLearner::Linear(level, slopes) => {
                weigh(slopes, features).0.map(|sum| level + f64::from(sum))
            }
            FlatLearner::Trees(trees) => trees.predict(features, nodes),
            FlatLearner::Elm(model) => model.predict_block(features, nodes),
        }
    }
}

impl Method {
    pub const ALL: [Method; 5] =
        [Method::Plsr, Method::RandomForest, Method::Elm, Method::Gbdt, Method::XgBoost];

    pub fn name(self) -> &'static str {
        ["plsr", "random-forest", "elm", "gbdt", "xgboost"][self as usize]
    }

    /// Fits with the settings that cross-validate best. The rows must span three groups or more.
    pub fn tune(
        self,
        features: ArrayView2<f32>,
        values: &[f64],
        groups: &[usize],
        trials: usize,
    ) -> Result<Learner, FitError> {
        let folds = deal(groups, TUNING_FOLDS);
        let loss = |settings: &[f64]| {
            let mut squares = 0.0;
            for fold in 0..TUNING_FOLDS {
                let (unseen, seen): (Vec<_>, Vec<_>) =
                    (0..values.len()).partition(|&row| folds[row] == fold);
                let known = features.select(Axis(0), &seen);
                let learner = self.fit(known.view(), &pick(values, &seen), settings)?;
                let error =
                    |&row: &usize| learner.predict(&features.row(row).to_vec()) - values[row];
                squares += unseen.iter().map(|row| error(row).powi(2)).sum::<f64>();
            }
            Ok(squares)
        };
        let settings = [1, 4, 2, 3, 5][self as usize];
        self.fit(features, values, &tuning::minimise(settings, trials, loss)?)
    }

    /// Each setting runs from 0 to 1.
    fn fit(
        self,
        features: ArrayView2<f32>,
        values: &[f64],
        settings: &[f64],
    ) -> Result<Learner, FitError> {
        let whole = |at: usize, low: usize, high: usize| {
            low + (settings[at] * (high + 1 - low) as f64) as usize
        };
        let scaled = |at: usize, low: f64, high: f64| low * (high / low).powf(settings[at]);
        let (targets, rows, one_fold) =
            ([values.to_vec()], Vec::from_iter(0..values.len()), vec![0; values.len()]);
        let table = Table::new(features.view(), &targets, &rows, &one_fold)?;
        let gbdt = || BoosterSettings {
            rounds: whole(0, 20, 80),
            learning_rate: scaled(1, 0.04, 0.3) as f32,
            max_depth: whole(2, 1, 4),
            min_child_weight: 1.0,
            l2: 0.0,
            column_share: 1.0,
        };
        Ok(match self {
            Method::Plsr => {
                let components = whole(0, 1, features.ncols().min(MAX_COMPONENTS));
                Learner::Plsr(Plsr::fit(table, &[components]).remove(0).0)
            }
            Method::RandomForest => {
                let settings = ForestSettings {
                    trees: whole(0, 20, 50),
                    max_depth: whole(1, 3, 8),
                    min_leaf: whole(2, 1, 6),
                    feature_share: scaled(3, 0.2, 1.0),
                    splits: Splits::Best,
                    balanced: false,
                };
                Learner::Forest(Forest::fit(table, settings).0)
            }
            Method::Elm => {
                Learner::Elm(Elm::fit(features, values, whole(0, 50, 200), scaled(1, 1e-3, 30.0))?)
            }
            Method::Gbdt => Learner::Booster(Booster::fit(features, values, gbdt())?),
            Method::XgBoost => {
                let settings = BoosterSettings {
                    min_child_weight: whole(3, 1, 8) as f32,
                    column_share: scaled(4, 0.3, 1.0),
                    l2: 1.0,
                    ..gbdt()
                };
                Learner::Booster(Booster::fit(features, values, settings)?)
            }
        })
    }
}
