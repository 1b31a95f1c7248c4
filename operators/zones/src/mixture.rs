//! A Gaussian mixture with full covariances, fitted by expectation and maximisation.

use soilflow_numeric::{add_scaled, dot, eigenpairs};

use crate::linear::{centre, matrix};
use crate::statistics::mean;

const MOST_ROUNDS: usize = 100;
/// A gain in the mean log-likelihood that moves no zone's edge.
const SETTLED: f64 = 1e-4;
/// The share of the points' variance that is added along every axis. Without it a component would
/// close in on any stretch of equal values, such as one polygon of a soil map.
const FLOOR: f64 = 1e-3;

pub(crate) struct Mixture(Vec<Component>);

struct Component {
    /// The log of its weight over the square root of its covariance's determinant.
    log_height: f64,
    /// Its principal axes in units of their standard deviations, with its mean's place on each.
    axes: Vec<(Vec<f64>, f64)>,
}

impl Mixture {
    /// Starts from a hard clustering.
    pub fn fit(points: &[Vec<f64>], labels: &[usize], count: usize) -> Mixture {
        let mut centred = points.to_vec();
        centre(&mut centred);
        let floor = FLOOR * mean(centred.iter().map(|point| dot(point, point))) + 1e-30;
        let one_hot = |&label: &usize| (0..count).map(|at| f64::from(at == label)).collect();
        let mut shares: Vec<Vec<f64>> = labels.iter().map(one_hot).collect();
        let (mut components, mut before) = (Vec::new(), f64::NEG_INFINITY);
        for _ in 0..MOST_ROUNDS {
            let weights = |at: usize| shares.iter().map(|own| own[at]).collect::<Vec<_>>();
            components = (0..count).map(|at| Component::fit(points, &weights(at), floor)).collect();
            let likelihood = mean(points.iter().zip(&mut shares).map(|(point, own)| {
                *own = components.iter().map(|component| component.log_density(point)).collect();
                let top = own.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                let total = top + own.iter().map(|log| (log - top).exp()).sum::<f64>().ln();
                own.iter_mut().for_each(|log| *log = (*log - total).exp());
                total
            }));
            if (likelihood - before).abs() < SETTLED {
                break;
            }
            before = likelihood;
        }
        Mixture(components)
    }

    pub fn label(&self, point: &[f64]) -> usize {
        let densities = self.0.iter().map(|component| component.log_density(point)).enumerate();
        densities.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0)
    }
}

impl Component {
    fn fit(points: &[Vec<f64>], weights: &[f64], floor: f64) -> Component {
        let (width, total) = (points[0].len(), weights.iter().sum::<f64>() + 1e-30);
        let mut centre = vec![0.0; width];
        points.iter().zip(weights).for_each(|(point, w)| add_scaled(&mut centre, w / total, point));
        let (mut covariance, mut off) = (vec![vec![0.0; width]; width], vec![0.0; width]);
        for (point, weight) in points.iter().zip(weights) {
            off.copy_from_slice(point);
            add_scaled(&mut off, -1.0, &centre);
            covariance
                .iter_mut()
                .zip(&off)
                .for_each(|(row, a)| add_scaled(row, a * weight / total, &off));
        }
        let mut component = Component { log_height: total.ln(), axes: Vec::new() };
        for (variance, mut axis) in eigenpairs(matrix(&covariance).view()) {
            let spread = (variance.max(0.0) + floor).sqrt();
            axis.iter_mut().for_each(|entry| *entry /= spread);
            let place = dot(&axis, &centre);
            component.log_height -= spread.ln();
            component.axes.push((axis, place));
        }
        component
    }

    /// Up to a constant that all components share.
    fn log_density(&self, point: &[f64]) -> f64 {
        let squares = self.axes.iter().map(|(axis, place)| (dot(axis, point) - place).powi(2));
        self.log_height - 0.5 * squares.sum::<f64>()
    }
}
