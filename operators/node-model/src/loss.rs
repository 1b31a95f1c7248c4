//! The compound contrastive loss of 3CL (SoilX, equations 4 to 7), and its gradient.

use ndarray::{Array2, Axis};

use crate::linear::pseudo_inverse;

/// The paper's λ_sep.
const SEPARATION_WEIGHT: f64 = 0.82;
/// The paper's λ_ort.
const ORTHOGONALITY_WEIGHT: f64 = 0.18;

/// The matrix that turns embeddings into one direction per property: the least-squares slope of
/// z − z⁰ on the labels, which are normalised and less those of the reference blend in row 0.
///
/// This is equation 4 with each blend weighted by its signed distance from the reference, so that
/// blends on opposite sides of it do not cancel, and any design of blends will do.
pub(crate) fn contrasts(labels: &Array2<f64>) -> Array2<f64> {
    let mut contrasts = pseudo_inverse(labels);
    let reference = -contrasts.sum_axis(Axis(1));
    contrasts.column_mut(0).assign(&reference);
    contrasts
}

/// What the loss needs to know of a batch's labels.
pub(crate) struct Geometry {
    /// Between each two rows' labels.
    distances: Array2<f64>,
    contrasts: Array2<f64>,
    /// What the directions' dot products should be: the identity, less the properties that the
    /// batch does not vary.
    overlaps: Array2<f64>,
}

impl Geometry {
    /// Takes labels as [`contrasts`] does.
    pub fn new(labels: &Array2<f64>) -> Geometry {
        let rows = labels.nrows();
        let distances = Array2::from_shape_fn((rows, rows), |(i, j)| {
            let squares = labels.row(i).into_iter().zip(labels.row(j));
            squares.map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
        });
        let contrasts = contrasts(labels);
        Geometry { distances, overlaps: contrasts.dot(labels), contrasts }
    }

    /// Equation 7, and its gradient with respect to the embeddings.
    pub fn loss(&self, embeddings: &Array2<f64>) -> (f64, Array2<f64>) {
        let (separation, pull) = self.separation(embeddings);
        let (orthogonality, twist) = self.orthogonality(embeddings);
        (
            SEPARATION_WEIGHT * separation + ORTHOGONALITY_WEIGHT * orthogonality,
            pull * SEPARATION_WEIGHT + twist * ORTHOGONALITY_WEIGHT,
        )
    }

    /// Equation 6. With dᵢⱼ = ‖zᵢ − zⱼ‖, its gradient at zᵢ is 4 Σⱼ (1 − tᵢⱼ/dᵢⱼ)(zᵢ − zⱼ).
    fn separation(&self, embeddings: &Array2<f64>) -> (f64, Array2<f64>) {
        let gram = embeddings.dot(&embeddings.t());
        let mut laplacian = Array2::zeros(gram.dim());
        let mut loss = 0.0;
        for i in 0..gram.nrows() {
            for j in 0..i {
                // Equal inputs have equal embeddings, where the distance has no derivative.
                let distance = (gram[[i, i]] + gram[[j, j]] - 2.0 * gram[[i, j]]).max(1e-12).sqrt();
                let excess = distance - self.distances[[i, j]];
                loss += 2.0 * excess * excess;
                let weight = 4.0 * excess / distance;
                laplacian[[i, j]] = -weight;
                laplacian[[j, i]] = -weight;
                laplacian[[i, i]] += weight;
                laplacian[[j, j]] += weight;
            }
        }
        (loss, laplacian.dot(embeddings))
    }

    /// Equation 5. The directions are D = CZ, so its gradient is 4 Cᵀ(DDᵀ − I)D.
    fn orthogonality(&self, embeddings: &Array2<f64>) -> (f64, Array2<f64>) {
        let directions = self.contrasts.dot(embeddings);
        let excess = directions.dot(&directions.t()) - &self.overlaps;
        (excess.pow2().sum(), self.contrasts.t().dot(&excess.dot(&directions)) * 4.0)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn geometry() -> Geometry {
        Geometry::new(&array![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    }

    #[test]
    fn the_terms_equal_their_closed_forms() {
        // Two unit directions 60° apart: their ends are 1 apart, and should be √2.
        let embeddings = array![[0.0, 0.0], [1.0, 0.0], [0.5, 0.75_f64.sqrt()]];
        let separation = 2.0 * (1.0 - 2.0_f64.sqrt()).powi(2);
        assert!((geometry().separation(&embeddings).0 - separation).abs() < 1e-5);
        assert!((geometry().orthogonality(&embeddings).0 - 2.0 * 0.25).abs() < 1e-5);
    }

    #[test]
    fn the_regulariser_alone_makes_directions_orthonormal() {
        let geometry = geometry();
        let mut embeddings = array![[0.1, 0.2], [1.0, 0.3], [0.9, 0.5]];
        for _ in 0..500 {
            let (_, gradient) = geometry.orthogonality(&embeddings);
            embeddings.scaled_add(-0.02, &gradient);
        }
        let [a, b] = [1, 2].map(|row| &embeddings.row(row) - &embeddings.row(0));
        assert!(a.dot(&b).abs() < 1e-4 && (a.dot(&a) - 1.0).abs() < 1e-4);
    }
}
