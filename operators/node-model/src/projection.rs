//! 3CL's estimates: an embedding projected on each property's direction (SoilX, equation 8).

use std::array::from_fn;
use std::sync::OnceLock;

use ndarray::{Array1, Array2, ArrayView1};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::blend::{Blend, median_labels};
use crate::encoder::{EMBEDDING, Encoder, INPUTS, input};
use crate::inference::{Layers, Network};
use crate::linear::{Span, pseudo_inverse};
use crate::loss::contrasts;

/// Encoders trained from different seeds, whose estimates are averaged.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    pub members: Vec<Member>,
    /// Of each property in training. No estimate leaves it.
    pub ranges: [Span; 6],
    #[serde(skip)]
    whole: OnceLock<Network>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Member {
    pub encoder: Encoder,
    pub readouts: [Readout; 6],
}

/// How one property is read from an embedding.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Readout {
    pub direction: [f64; EMBEDDING],
    /// The reference blend's embedding, projected.
    pub origin: f64,
    /// Multiplies [`sides`] of the score. Each side of the reference has its own scale.
    pub scales: [f64; 3],
}

impl Ensemble {
    pub fn train(rows: &[Blend], members: u64) -> Ensemble {
        let ranges = from_fn(|property| Span::of(rows.iter().map(|row| row.labels[property])));
        let rows = reference_first(rows, &ranges);
        let inputs: Vec<_> = rows.iter().map(|row| input(row.permittivity, &row.volts)).collect();
        let labels = labels_on_sphere(&rows, &ranges);
        let member = |seed| Member::train(&rows, &inputs, &labels, seed);
        let members = (0..members).into_par_iter().map(member).collect();
        Ensemble { members, ranges, whole: OnceLock::new() }
    }

    /// The network for any input.
    pub fn whole(&self) -> &Network {
        self.whole.get_or_init(|| Network::new(self, None))
    }
}

impl Member {
    fn train(rows: &[Blend], inputs: &[[f64; INPUTS]], labels: &Array2<f64>, seed: u64) -> Member {
        let encoder = Encoder::train(&Array2::from(inputs.to_vec()), labels, seed);
        let layers = Layers::new(&encoder, None);
        let embeddings = Array2::from(inputs.iter().map(|x| layers.embed(x)).collect::<Vec<_>>());
        // Projecting on the dual basis removes what overlap the regulariser has left.
        let duals = pseudo_inverse(&contrasts(labels).dot(&embeddings).reversed_axes());
        let readouts = from_fn(|property| {
            let values = rows.iter().map(|row| row.labels[property]).collect();
            Readout::fit(duals.row(property), &embeddings, &values)
        });
        Member { encoder, readouts }
    }
}

impl Readout {
    fn fit(direction: ArrayView1<f64>, embeddings: &Array2<f64>, values: &Array1<f64>) -> Readout {
        let projected = embeddings.dot(&direction);
        let origin = projected[0];
        let design = Array2::from(projected.iter().map(|p| sides(p - origin)).collect::<Vec<_>>());
        let scales = pseudo_inverse(&design).dot(values);
        Readout { direction: from_fn(|i| direction[i]), origin, scales: from_fn(|i| scales[i]) }
    }
}

/// A constant, and the parts of a score above and below the reference. NaN stays NaN.
fn sides(score: f64) -> [f64; 3] {
    [1.0, score.midpoint(score.abs()), score.midpoint(-score.abs())]
}

/// The min-max normalised difference of two sets of labels. A constant property gives 0.
fn difference(a: &[f64; 6], b: &[f64; 6], ranges: &[Span; 6]) -> [f64; 6] {
    from_fn(|i| if ranges[i].width() > 0.0 { (a[i] - b[i]) / ranges[i].width() } else { 0.0 })
}

/// Moves the reference blend, which is the one nearest the median labels, to the front.
fn reference_first(rows: &[Blend], ranges: &[Span; 6]) -> Vec<Blend> {
    let median = median_labels(rows);
    let distance = |row: &Blend| {
        let difference = difference(&row.labels, &median, ranges);
        soilflow_records::real(difference.iter().map(|value| value * value).sum())
    };
    let mut rows = rows.to_vec();
    rows.sort_by_cached_key(distance);
    rows
}

/// Normalised labels less the reference's, shrunk if need be to lie within 1 of it: blends that
/// differ in many properties would otherwise be further apart than the unit sphere allows.
fn labels_on_sphere(rows: &[Blend], ranges: &[Span; 6]) -> Array2<f64> {
    let labels = rows.iter().map(|row| difference(&row.labels, &rows[0].labels, ranges));
    let labels = Array2::from(labels.collect::<Vec<_>>());
    let reach = labels.rows().into_iter().map(|row| row.dot(&row).sqrt()).fold(1.0, f64::max);
    labels / reach
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blend::sorted;

    #[test]
    fn row_order_and_threads_move_no_weight() {
        let blend = |index: u8| {
            let (water, carbon) = (f64::from(index / 2), f64::from(index % 2));
            let labels = [0.1 * water, 0.0, 0.0, 0.0, 1e4 * carbon, 0.0];
            Blend { labels, permittivity: 4.0 + 5.0 * water, volts: [1.0 + carbon; 7] }
        };
        let weights = |order: [u8; 6], threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let ensemble = pool.install(|| Ensemble::train(&sorted(&order.map(blend)), 2));
            postcard::to_stdvec(&ensemble).unwrap()
        };
        assert!(weights([0, 1, 2, 3, 4, 5], 1) == weights([5, 3, 1, 4, 2, 0], 2));
    }
}
