//! Partial least squares regression, one target at a time, from cross-products
//! (the improved kernel algorithm of Dayal and MacGregor 1997).

use std::collections::BTreeSet;

use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};
use soilflow_numeric::{add_scaled, dot, mean};

use super::{HeldOut, Table};

/// A fitted PLSR: per target, an intercept and a slope for each feature.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plsr(Vec<(f64, Vec<f64>)>);

impl Plsr {
    /// Fits one model for each number of components, and predicts each fold without it.
    /// A number beyond the table's rank gives the least-squares fit.
    pub fn fit(table: Table, components: &[usize]) -> Vec<(Plsr, HeldOut)> {
        let mut held_out = vec![table.no_predictions(); components.len()];
        for &fold in BTreeSet::from_iter(table.folds) {
            let (seen, unseen) = table.split(fold);
            if seen.is_empty() {
                continue;
            }
            for (model, held_out) in fit_rows(table, &seen, components).iter().zip(&mut held_out) {
                for &row in &unseen {
                    let values = model.predict(table.features.row(row));
                    held_out.iter_mut().zip(values).for_each(|(out, v)| out[row] = Some(v));
                }
            }
        }
        let all: Vec<usize> = (0..table.rows()).collect();
        fit_rows(table, &all, components).into_iter().zip(held_out).collect()
    }

    /// One value per target.
    pub fn predict(&self, features: ArrayView1<f32>) -> Vec<f64> {
        let features: Vec<f64> = features.iter().map(|&value| value.into()).collect();
        self.0.iter().map(|(intercept, slopes)| intercept + dot(slopes, &features)).collect()
    }
}

fn fit_rows(table: Table, rows: &[usize], components: &[usize]) -> Vec<Plsr> {
    let value = |row: usize, column: usize| f64::from(table.features[(row, column)]);
    let centre: Vec<f64> = (0..table.features.ncols())
        .map(|column| mean(rows.iter().map(|&row| value(row, column))))
        .collect();
    // One row for each feature.
    let centred =
        Array2::from_shape_fn((centre.len(), rows.len()), |(j, i)| value(rows[i], j) - centre[j]);
    let scatter = Vec::from_iter(centred.dot(&centred.t()).outer_iter().map(|row| row.to_vec()));
    let most = components.iter().copied().max().unwrap_or(0);

    let mut models: Vec<Plsr> = components.iter().map(|_| Plsr(Vec::new())).collect();
    for values in table.targets {
        let level = mean(rows.iter().map(|&row| values[row]));
        let offsets: Vec<f64> = rows.iter().map(|&row| values[row] - level).collect();
        let covariance = centred.dot(&ArrayView1::from(&offsets)).to_vec();
        let path = slopes_by_components(&scatter, covariance, most);
        for (model, &count) in models.iter_mut().zip(components) {
            let slopes = path[count.min(path.len() - 1)].clone();
            model.0.push((level - dot(&slopes, &centre), slopes));
        }
    }
    models
}

/// The slopes with no component, with one, and so on until `most` or until nothing is left.
fn slopes_by_components(scatter: &[Vec<f64>], mut left: Vec<f64>, most: usize) -> Vec<Vec<f64>> {
    let size = left.len();
    let negligible = 1e-12 * (0..size).map(|j| scatter[j][j]).sum::<f64>();
    let exhausted = 1e-20 * dot(&left, &left);
    let mut path = vec![vec![0.0; size]];
    let mut found: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
    while found.len() < most.min(size) && dot(&left, &left) > exhausted {
        let mut direction = left.clone();
        for (earlier, loading) in &found {
            add_scaled(&mut direction, -dot(loading, &left), earlier);
        }
        let spread: Vec<f64> = scatter.iter().map(|row| dot(row, &direction)).collect();
        let variance = dot(&direction, &spread);
        if variance <= negligible * dot(&direction, &direction) {
            break;
        }
        let coefficient = dot(&direction, &left) / variance;
        let mut slopes = path[found.len()].clone();
        add_scaled(&mut slopes, coefficient, &direction);
        path.push(slopes);
        add_scaled(&mut left, -coefficient, &spread);
        found.push((direction, spread.iter().map(|value| value / variance).collect()));
    }
    path
}
