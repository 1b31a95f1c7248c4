//! Mixing weights from held-out errors: bagged ensemble selection (Caruana et al. 2004).

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Exp1;

use crate::SEED;
use crate::recipe::Member;
use crate::split::{gather, ranks};

const BAGS: usize = 30;
const PICKS: usize = 12;
/// With this many rows, the data and the even-handed prior count the same.
const PRIOR_ROWS: f64 = 50.0;

/// Weights that are never negative and sum to one, from each row's block and its error under
/// each candidate. `members` says what kind of learner each candidate is.
///
/// Few rows rank learners poorly, so the weights lean towards an equal share for each kind.
pub(crate) fn weights(rows: &[(usize, Vec<f64>)], members: &[Member]) -> Vec<f64> {
    let mut kinds = gather(members.iter().map(|&member| member as u8));
    if kinds.len() > 1 {
        kinds.retain(|kind| members[kind[0]] != Member::Mean);
    }
    let prior = PRIOR_ROWS / (PRIOR_ROWS + rows.len() as f64);
    let mut weights = select(rows, members.len());
    weights.iter_mut().for_each(|weight| *weight *= 1.0 - prior);
    for kind in &kinds {
        let own = |(block, errors): &(usize, Vec<f64>)| {
            (*block, kind.iter().map(|&at| errors[at]).collect())
        };
        let own: Vec<_> = rows.iter().map(own).collect();
        for (&at, weight) in kind.iter().zip(select(&own, kind.len())) {
            weights[at] += prior * weight / kinds.len() as f64;
        }
    }
    weights
}

/// Each bag weighs the blocks at random and greedily picks, with repeats, the candidates whose
/// average errs least. Where the data are too few to rank the candidates, the bags disagree and
/// the weights spread out.
fn select(rows: &[(usize, Vec<f64>)], candidates: usize) -> Vec<f64> {
    if rows.is_empty() {
        return vec![1.0 / candidates as f64; candidates];
    }
    let blocks = ranks(rows.iter().map(|(block, _)| block));
    let mut rng = ChaCha8Rng::seed_from_u64(SEED);
    let mut picks = vec![0; candidates];
    for _ in 0..BAGS {
        let block_weights: Vec<f64> = rows.iter().map(|_| rng.sample(Exp1)).collect();
        let mut products = vec![vec![0.0; candidates]; candidates];
        for ((_, errors), &block) in rows.iter().zip(&blocks) {
            for (products, a) in products.iter_mut().zip(errors) {
                let a = a * block_weights[block];
                products.iter_mut().zip(errors).for_each(|(product, b)| *product += a * b);
            }
        }
        // Adding errors e to the picked sum s makes its square grow by 2 s·e + e·e.
        let mut growth: Vec<f64> = (0..candidates).map(|c| products[c][c]).collect();
        for _ in 0..PICKS {
            let best = (0..candidates).min_by(|&a, &b| growth[a].total_cmp(&growth[b]));
            let Some(best) = best else { break };
            picks[best] += 1;
            growth.iter_mut().zip(&products[best]).for_each(|(grown, p)| *grown += 2.0 * p);
        }
    }
    picks.into_iter().map(|count: u32| f64::from(count) / (BAGS * PICKS) as f64).collect()
}
