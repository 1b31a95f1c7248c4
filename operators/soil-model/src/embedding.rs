//! Trains the encoder on a training set, and runs it.

use ndarray::{Array2, Array4, s};
use serde::{Deserialize, Serialize};
use soilflow_encoder::{Encoded, Encoder, EncoderError};
use soilflow_numeric::mean;
use soilflow_spectra::{Features, GRID_SIDE};

use crate::components::Components;
use crate::{SEED, TrainError, Training};

/// Bands are so alike that a small network learns little but brightness from them as they are.
const WHITENING: f64 = 0.85;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Embedding {
    encoder: Encoder,
    side: usize,
    /// Each target's mean and standard deviation.
    scales: Vec<(f64, f64)>,
}

impl Embedding {
    /// Fine-tunes on the `labelled` rows, after pre-training on `pretraining` if there is any.
    pub fn train(
        training: &Training,
        components: &Components,
        labelled: &[usize],
        pretraining: &[&Features],
    ) -> Result<Embedding, TrainError> {
        let features: Vec<&Features> = labelled.iter().map(|&i| &training.features[i]).collect();
        let side = if features.iter().all(|f| f.grid.is_empty()) { 1 } else { GRID_SIDE };
        let targets = &training.targets;
        let mut encoder = Encoder::new(side, components.count(), targets.len(), SEED);
        if !pretraining.is_empty() {
            encoder.pretrain(images(pretraining, components, side).view())?;
        }
        let scales: Vec<(f64, f64)> = (targets.iter())
            .map(|target| {
                let values = || labelled.iter().filter_map(|&row| target.values[row]);
                let centre = mean(values());
                (centre, mean(values().map(|v| (v - centre).powi(2))).sqrt().max(f64::MIN_POSITIVE))
            })
            .collect();
        let labels = Array2::from_shape_fn((labelled.len(), targets.len()), |(row, target)| {
            let (centre, deviation) = scales[target];
            targets[target].values[labelled[row]].map(|value| ((value - centre) / deviation) as f32)
        });
        let weights: Vec<f32> = targets.iter().map(|target| task_weight(&target.name)).collect();
        encoder.fine_tune(images(&features, components, side).view(), labels.view(), &weights)?;
        Ok(Embedding { encoder, side, scales })
    }

    /// Embeddings, and predictions in each target's own unit.
    pub fn encode(
        &self,
        features: &[&Features],
        components: &Components,
    ) -> Result<Encoded, EncoderError> {
        let mut encoded = self.encoder.encode(images(features, components, self.side).view())?;
        for (mut column, scale) in encoded.predictions.columns_mut().into_iter().zip(&self.scales) {
            column.mapv_inplace(|value| (scale.0 + scale.1 * f64::from(value)) as f32);
        }
        Ok(encoded)
    }
}

/// The weights of equation 9 in the HyperSoilNet paper. HYPERVIEW calls its P₂O₅ column `P`.
fn task_weight(target: &str) -> f32 {
    match target.to_lowercase().as_str() {
        "p" | "p2o5" => 1.2,
        "ph" => 1.5,
        _ => 1.0,
    }
}

fn images(features: &[&Features], components: &Components, side: usize) -> Array4<f32> {
    let (channels, whitening) = (components.count(), components.whitening(WHITENING));
    let mut images = Array4::zeros((features.len(), side, side, channels));
    for (image, features) in features.iter().enumerate() {
        for cell in 0..side * side {
            let spectrum = features.grid.get(cell).filter(|_| side > 1).unwrap_or(&features.mean);
            let mut pixel = images.slice_mut(s![image, cell / side, cell % side, ..]);
            for (value, score) in
                pixel.iter_mut().zip(components.project(spectrum).scores(&whitening))
            {
                *value = score * (channels as f32).sqrt();
            }
        }
    }
    images
}
