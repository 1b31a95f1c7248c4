//! Losses on a dense layer's units. Each is a tensor of one value.

use crate::convolution::{matrix, matrix_mut, multiply};
use crate::{Shape, Tensor};

impl<'a> Tensor<'a> {
    /// The sum of squared errors. `targets` has a value and its weight for each image and unit.
    pub fn squared_loss(&self, targets: &[(f32, f32)]) -> Tensor<'a> {
        let Shape { maps, images, .. } = self.shape();
        let (mut loss, mut gradient) = (0.0, Vec::new());
        for (at, value) in self.values().iter().enumerate() {
            let (target, weight) = targets[at % images * maps + at / images];
            loss += weight * (value - target).powi(2);
            gradient.push(2.0 * weight * (value - target));
        }
        self.loss(loss, gradient)
    }

    /// The mean of −(1 − p)² ln p (Lin et al. 2017, with γ = 2), where p is the softmax of an
    /// image's class. `targets` has each image's class and weight.
    pub fn focal_loss(&self, targets: &[(usize, f32)]) -> Tensor<'a> {
        let images = self.shape().images;
        let (mut loss, mut gradient) = (0.0, vec![0.0; self.values().len()]);
        for (image, (mut odds, &(class, weight))) in
            self.by_image().into_iter().zip(targets).enumerate()
        {
            let (log, weight) = (softmax(&mut odds, class), weight / images as f32);
            let missed = 1.0 - odds[class];
            loss -= weight * missed * missed * log;
            let by_log = weight * missed * (2.0 * odds[class] * log - missed);
            for (at, odds) in odds.iter().enumerate() {
                gradient[at * images + image] = by_log * (f32::from(at == class) - odds);
            }
        }
        self.loss(loss, gradient)
    }

    /// The NT-Xent loss of SimCLR (Chen et al. 2020): by the cosine of their units, each image
    /// must pick out its counterpart in the other half of the batch.
    pub fn contrastive_loss(&self, temperature: f32) -> Tensor<'a> {
        let Shape { maps, images, .. } = self.shape();
        let across = |a: &[f32], b: &[f32], image: usize| -> f32 {
            (image..a.len()).step_by(images).map(|at| a[at] * b[at]).sum()
        };
        let length = |image| (across(self.values(), self.values(), image) + 1e-8).sqrt();
        let lengths: Vec<f32> = (0..images).map(length).collect();
        let directions: Vec<f32> =
            self.values().iter().zip(lengths.iter().cycle()).map(|(a, b)| a / b).collect();
        let units = matrix(&directions, maps);

        // The cosines, and then in their place the gradient of each image's cross-entropy.
        let (mut loss, mut pairs) = (0.0, vec![0.0; images * images]);
        multiply(units.t(), units, 0.0, matrix_mut(&mut pairs, images));
        for (image, row) in pairs.chunks_mut(images).enumerate() {
            row.iter_mut().for_each(|cosine| *cosine /= temperature);
            row[image] = f32::NEG_INFINITY;
            let counterpart = (image + images / 2) % images;
            loss -= softmax(row, counterpart) / images as f32;
            row[counterpart] -= 1.0;
        }
        let (mut pulls, pairs) = (vec![0.0; directions.len()], matrix(&pairs, images));
        multiply(units, pairs, 0.0, matrix_mut(&mut pulls, maps));
        multiply(units, pairs.t(), 1.0, matrix_mut(&mut pulls, maps));
        // A pull along a direction does not change it.
        let along: Vec<f32> = (0..images).map(|image| across(&pulls, &directions, image)).collect();
        let gradient = |at: usize| {
            let scale = lengths[at % images] * temperature * images as f32;
            (pulls[at] - along[at % images] * directions[at]) / scale
        };
        self.loss(loss, (0..pulls.len()).map(gradient).collect())
    }

    fn loss(&self, value: f32, gradient: Vec<f32>) -> Tensor<'a> {
        Tensor::derived(vec![value], Shape::list(1), &[self], move |_, outer| {
            vec![gradient.iter().map(|part| part * outer[0]).collect()]
        })
    }
}

/// Turns scores into probabilities, and returns the logarithm of the chosen one.
fn softmax(scores: &mut [f32], chosen: usize) -> f32 {
    let top = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let lead = scores[chosen] - top;
    scores.iter_mut().for_each(|score| *score = (*score - top).exp());
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|odds| *odds /= total);
    lead - total.ln()
}
