//! Boruta (Kursa and Rudnicki 2010) with boosted trees: a band counts if it beats every shuffled
//! band more often than chance allows.

use ndarray::{Array2, ArrayView2};
use rand::Rng;
use rand::seq::SliceRandom;

use super::BoosterSettings;
use crate::{FitError, seeded};

/// The chance of any wrong verdict, shared among the bands (Bonferroni).
const SIGNIFICANCE: f64 = 0.05;
/// Bands that are undecided after this many rounds are not kept.
const MAX_ROUNDS: usize = 30;
/// Few shadows would be easy to beat, once most bands have been rejected.
const MIN_SHADOWS: usize = 40;
const BINS: u16 = 12;
/// Each tree sees few bands, so that a band's neighbour cannot take all its credit.
const BOOSTER: BoosterSettings = BoosterSettings {
    rounds: 30,
    learning_rate: 0.1,
    max_depth: 2,
    min_child_weight: 3.0,
    l2: 1.0,
    column_share: 0.25,
};

/// The columns that are confirmed, in rising order.
pub(super) fn confirm(features: ArrayView2<f32>, values: &[f64]) -> Result<Vec<usize>, FitError> {
    let (rows, bands) = features.dim();
    let (level, mut rng) = (SIGNIFICANCE / bands as f64, seeded());
    let (mut alive, mut hits) = (Vec::from_iter(0..bands), vec![0; bands]);
    let mut confirmed = vec![false; bands];
    for round in 1..=MAX_ROUNDS {
        let mut columns: Vec<Vec<f32>> =
            alive.iter().map(|&b| features.column(b).to_vec()).collect();
        for shadow in 0..alive.len().max(MIN_SHADOWS) {
            let mut column = columns[shadow % alive.len()].clone();
            column.shuffle(&mut rng);
            columns.push(column);
        }
        let table = Array2::from_shape_fn((rows, columns.len()), |(row, at)| columns[at][row]);
        let booster = BOOSTER.grow(table.view(), values, BINS, rng.random())?;
        let mut gains = vec![0.0; columns.len()];
        for node in booster.trees.iter().flat_map(|tree| &tree.nodes).filter(|node| !node.is_leaf) {
            gains[node.split_feature] += node.split_gain;
        }
        let best_shadow = gains[alive.len()..].iter().copied().fold(0.0, f32::max);
        for (&band, &gain) in alive.iter().zip(&gains) {
            hits[band] += usize::from(gain > best_shadow);
            confirmed[band] |= at_most(round - hits[band], round) < level;
        }
        alive.retain(|&band| confirmed[band] || at_most(hits[band], round) >= level);
        if alive.iter().all(|&band| confirmed[band]) {
            break;
        }
    }
    Ok((0..bands).filter(|&band| confirmed[band]).collect())
}

/// The chance of at most this many heads from a fair coin.
fn at_most(heads: usize, tosses: usize) -> f64 {
    let (mut term, mut sum) = (0.5f64.powi(tosses as i32), 0.0);
    for count in 0..=heads {
        sum += term;
        term *= (tosses - count) as f64 / (count + 1) as f64;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binomial_tail_is_exact() {
        assert!((at_most(2, 10) - 56.0 / 1024.0).abs() < 1e-15);
        assert!((at_most(7, 7) - 1.0).abs() < 1e-15);
    }

    #[test]
    fn the_columns_that_matter_are_confirmed_among_noise() {
        let mut rng = seeded();
        let features = Array2::from_shape_fn((120, 60), |_| rng.random::<f32>());
        let values: Vec<f64> = features.outer_iter().map(|row| (row[7] - row[41]).into()).collect();
        assert_eq!(confirm(features.view(), &values).unwrap(), [7, 41]);
    }
}
