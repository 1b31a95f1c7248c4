//! k-means and fuzzy c-means, and the silhouette that chooses their count.

use rand::distr::weighted::WeightedIndex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use soilflow_numeric::add_scaled;
use soilflow_records::Clustering;

use crate::linear::squared_distance;
use crate::mixture::Mixture;
use crate::statistics::mean;

const SEED: u64 = 0x20e5;
const STARTS: usize = 10;
const MOST_ROUNDS: usize = 200;
/// Centres have settled when they move by less than this share of the points' variance.
const SETTLED: f64 = 1e-6;

/// A fitted clustering.
pub struct Clusters {
    centres: Vec<Vec<f64>>,
    mixture: Option<Mixture>,
}

impl Clusters {
    /// Fits up to `count` clusters to at least one point. The others start from k-means.
    pub fn fit(points: &[Vec<f64>], count: usize, method: Clustering) -> Clusters {
        let rng = &mut ChaCha8Rng::seed_from_u64(SEED);
        let runs = (0..STARTS).map(|_| {
            let centres = settle(points, first_centres(points, count, rng), hard);
            (points.iter().map(|point| nearest(&centres, point).1).sum::<f64>(), centres)
        });
        let centres = runs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|run| run.1).unwrap_or_default();
        match method {
            Clustering::Kmeans => Clusters { centres, mixture: None },
            Clustering::Fcm => Clusters { centres: settle(points, centres, fuzzy), mixture: None },
            Clustering::Gmm => {
                let labels: Vec<usize> = points.iter().map(|p| nearest(&centres, p).0).collect();
                Clusters { mixture: Some(Mixture::fit(points, &labels, centres.len())), centres }
            }
        }
    }

    /// The cluster, from 0, that a point most belongs to.
    pub fn label(&self, point: &[f64]) -> usize {
        match &self.mixture {
            Some(mixture) => mixture.label(point),
            None => nearest(&self.centres, point).0,
        }
    }
}

fn nearest(centres: &[Vec<f64>], point: &[f64]) -> (usize, f64) {
    let distances = centres.iter().map(|centre| squared_distance(centre, point)).enumerate();
    distances.fold((0, f64::INFINITY), |best, next| if next.1 < best.1 { next } else { best })
}

/// k-means++ (Arthur and Vassilvitskii 2007). It stops early if every point is a centre.
fn first_centres(points: &[Vec<f64>], count: usize, rng: &mut ChaCha8Rng) -> Vec<Vec<f64>> {
    let mut centres = vec![points[rng.random_range(0..points.len())].clone()];
    while centres.len() < count
        && let Ok(chances) = WeightedIndex::new(points.iter().map(|p| nearest(&centres, p).1))
    {
        centres.push(points[rng.sample(chances)].clone());
    }
    centres
}

/// Lloyd's weights, in place of a point's squared distances: all goes to the nearest centre.
fn hard(distances: &mut [f64]) {
    let least = distances.iter().copied().fold(f64::INFINITY, f64::min);
    distances.iter_mut().for_each(|distance| *distance = f64::from(*distance == least));
}

/// Bezdek's (1981) weights with an exponent of 2: the squared memberships.
fn fuzzy(distances: &mut [f64]) {
    distances.iter_mut().for_each(|distance| *distance = distance.max(1e-30).recip());
    let total: f64 = distances.iter().sum();
    distances.iter_mut().for_each(|closeness| *closeness = (*closeness / total).powi(2));
}

/// Moves each centre to the weighted mean of the points, until they rest.
fn settle(points: &[Vec<f64>], mut centres: Vec<Vec<f64>>, weigh: fn(&mut [f64])) -> Vec<Vec<f64>> {
    let variance = mean(points.iter().map(|point| nearest(&centres, point).1));
    let mut weights = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let mut sums = vec![(0.0, vec![0.0; points[0].len()]); centres.len()];
        for point in points {
            weights.clear();
            weights.extend(centres.iter().map(|centre| squared_distance(centre, point)));
            weigh(&mut weights);
            for ((total, sum), &weight) in sums.iter_mut().zip(&weights).filter(|s| *s.1 > 0.0) {
                *total += weight;
                add_scaled(sum, weight, point);
            }
        }
        let mut moved = 0.0;
        for (centre, (total, sum)) in centres.iter_mut().zip(sums).filter(|(_, sum)| sum.0 > 0.0) {
            let next: Vec<f64> = sum.iter().map(|sum| sum / total).collect();
            moved += squared_distance(centre, &next);
            *centre = next;
        }
        if moved <= SETTLED * variance {
            break;
        }
    }
    centres
}

/// The mean silhouette (Rousseeuw 1987), from −1 to 1. It is NaN for one cluster.
pub fn silhouette(points: &[Vec<f64>], labels: &[usize]) -> f64 {
    let count = labels.iter().max().map_or(0, |last| last + 1);
    let mut sizes = vec![0.0; count];
    labels.iter().for_each(|&label| sizes[label] += 1.0);
    let of_point = |(point, &own): (&Vec<f64>, &usize)| {
        let mut sums = vec![0.0; count];
        for (other, &label) in points.iter().zip(labels) {
            sums[label] += squared_distance(point, other).sqrt();
        }
        let others = (0..count).filter(|&label| label != own).map(|l| sums[l] / sizes[l]);
        let (within, between) = (sums[own] / (sizes[own] - 1.0), others.fold(f64::NAN, f64::min));
        if sizes[own] > 1.0 { (between - within) / between.max(within) } else { 0.0 }
    };
    mean(points.iter().zip(labels).map(of_point))
}
