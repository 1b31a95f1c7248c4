//! Whether a spectrum resembles those that a model learnt from.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use soilflow_numeric::vectorised_fn;

use crate::axes::{Axes, project};
use crate::block::Scratch;
use crate::folds::{FOLDS, deal};
use crate::lanes::{LANES, Lanes};
use crate::{FitError, quantile};

const MAX_AXES: usize = 10;
/// Half a percent of reflectance: no sensor tells smaller differences apart.
const LEAST_DEVIATION: f64 = 0.005;
/// The core of a hot spot is more extreme than any sample of it, and must still be mapped.
const MARGIN: f64 = 2.0;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    axes: Axes,
    limits: [f64; 2],
}

impl Domain {
    /// Sets the limits from spectra that were held out. They must span two groups or more.
    pub fn of(logs: &[&[f32]], groups: &[usize]) -> Result<Domain, FitError> {
        let folds = deal(groups, FOLDS);
        let mut held_out = Vec::new();
        for fold in BTreeSet::from_iter(&folds) {
            let side = |inside: bool| {
                logs.iter()
                    .zip(&folds)
                    .filter(move |(_, f)| (*f == fold) == inside)
                    .map(|(l, _)| *l)
            };
            let axes = Axes::of(&side(false).collect::<Vec<_>>(), MAX_AXES)?;
            held_out.extend(distances_of(&axes, &side(true).collect::<Vec<_>>()));
        }
        let axes = Axes::of(logs, MAX_AXES)?;
        let usual = |kind: usize| quantile(held_out.iter().map(|d| d[kind]).collect(), 0.95);
        let furthest = distances_of(&axes, logs).iter().map(|d| d[0]).fold(usual(0), f64::max);
        Ok(Domain { axes, limits: [furthest, usual(1).max(LEAST_DEVIATION)].map(|d| MARGIN * d) })
    }

    /// Whether each of a block's log spectra is inside.
    pub fn contains(&self, logs: &[Lanes], scratch: &mut Scratch) -> [bool; LANES] {
        let [along, left] = distances(&self.axes, logs, scratch);
        std::array::from_fn(|l| {
            f64::from(along.0[l]) <= self.limits[0] && f64::from(left.0[l]) <= self.limits[1]
        })
    }
}

fn distances_of(axes: &Axes, logs: &[&[f32]]) -> Vec<[f64; 2]> {
    let of_block = |logs: &[&[f32]]| {
        let row = |band| Lanes::each(|l| logs[l % logs.len()][band]);
        let block: Vec<Lanes> = (0..logs[0].len()).map(row).collect();
        let both = distances(axes, &block, &mut Scratch::default());
        (0..logs.len()).map(move |l| both.map(|distance| distance.0[l].into()))
    };
    logs.chunks(LANES).flat_map(of_block).collect()
}

vectorised_fn! {
    /// The Mahalanobis distance along the axes, and the root mean square of what they leave out.
    fn distances(axes: &Axes, logs: &[Lanes], scratch: &mut Scratch) -> [Lanes; 2] {
        project(axes, logs, scratch);
        let (mut along, mut left) = (Lanes::default(), Lanes::default());
        for offset in &scratch.features {
            left = Lanes::each(|l| left.0[l] + offset.0[l] * offset.0[l]);
        }
        for (score, deviation) in scratch.scores.iter().zip(&axes.deviations) {
            let per_variance = deviation.max(LEAST_DEVIATION as f32).powi(2).recip();
            along = Lanes::each(|l| along.0[l] + score.0[l] * score.0[l] * per_variance);
            left = Lanes::each(|l| left.0[l] - score.0[l] * score.0[l]);
        }
        let bands = logs.len() as f32;
        [Lanes::each(|l| along.0[l].sqrt()), Lanes::each(|l| (left.0[l].max(0.0) / bands).sqrt())]
    }
}
