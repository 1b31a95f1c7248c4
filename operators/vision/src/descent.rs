//! The paper's training of its network, section 3.4.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use soilflow_networks::Adam;
use soilflow_records::Rgb;

use crate::album::Album;
use crate::array::select;
use crate::cnn::{Batch, Cnn, focal_loss};
use crate::confidence::{Calibration, judge};
use crate::curve::{Curve, Point};
use crate::picture::Picture;
use crate::split::{Label, hold_out};
use crate::training::Run;

const FIRST_RATE: f64 = 5e-4;
const BATCH: usize = 32;
/// The paper gives none of the values below.
const VALIDATION_SHARE: f64 = 0.15;
/// The rate halves after each run of this many epochs without a better validation loss.
const PLATEAU_EPOCHS: usize = 5;
/// Training stops after this many.
const PATIENCE_EPOCHS: usize = 12;
/// Batch normalisation's statistics are measured on this many batches after each epoch.
const SETTLING_BATCHES: usize = 6;
const SEED: u64 = 1;

/// All that is needed to go on. Each epoch seeds its own random numbers.
#[derive(Serialize, Deserialize)]
struct State {
    network: Cnn,
    optimiser: Adam,
    rate: f64,
    best: Cnn,
    stale_epochs: usize,
    points: Vec<Point>,
}

/// The network at its best epoch, with its calibration on the photos that chose that epoch.
pub(crate) fn descend(album: &Album, run: &Run) -> (Cnn, Calibration, Curve) {
    let (classes, split) = (album.classes.len(), hold_out(&album.labels, VALIDATION_SHARE));
    let photos: Vec<(&Rgb, Label)> = album.images().into_iter().zip(album.labels.clone()).collect();
    let (training, validation) = (select(&photos, &split.kept), select(&photos, &split.held));
    // Every class weighs the same in all.
    let weight = |class: usize| {
        let count = training.iter().filter(|(_, label)| label.class == class).count();
        training.len() as f64 / (classes * count.max(1)) as f64
    };
    let (class_weights, size) = (Vec::from_iter((0..classes).map(weight)), run.size);
    let validate = |network: &Cnn| -> Vec<(Vec<f64>, usize)> {
        let score =
            |(image, label): &(&Rgb, Label)| (network.see(Picture::of(image, size)).0, label.class);
        validation.par_iter().map(score).collect()
    };

    let mut state = run.resumed().unwrap_or_else(|| State::new(classes));
    while state.points.len() < run.epochs && state.stale_epochs < PATIENCE_EPOCHS {
        let training = state.epoch(&training, &class_weights, run);
        let validation = judge(&validate(&state.network), focal_loss);
        state.record(training, validation);
        run.save(&state);
    }
    let calibration = Calibration::fit(&validate(&state.best), class_weights);
    (state.best, calibration, Curve { axis: "epoch", loss: "focal loss", points: state.points })
}

impl State {
    fn new(classes: usize) -> State {
        let network = Cnn::random(classes, &mut ChaCha8Rng::seed_from_u64(SEED));
        State {
            optimiser: Adam::new(1e-7, 0.0),
            best: network.clone(),
            network,
            rate: FIRST_RATE,
            stale_epochs: 0,
            points: Vec::new(),
        }
    }

    /// One pass, with its loss and accuracy on the augmented photos.
    fn epoch(&mut self, photos: &[(&Rgb, Label)], class_weights: &[f64], run: &Run) -> [f64; 2] {
        let epoch = self.points.len();
        let mut rng = ChaCha8Rng::seed_from_u64(SEED);
        rng.set_stream(1 + epoch as u64);
        let mut order = photos.to_vec();
        order.shuffle(&mut rng);

        let mut stage = format!("epoch {} of at most {}", epoch + 1, run.epochs);
        if let Some(Point { validation: [_, accuracy], .. }) = self.points.last() {
            stage += &format!(", validation accuracy {:.1}%", 100.0 * accuracy);
        }
        // A last batch of a few photos would upset batch normalisation; they get other epochs.
        let batches = order.chunks_exact(BATCH.min(order.len()));
        let (steps, mut scored) = (batches.len(), Vec::new());
        for (step, members) in batches.clone().enumerate() {
            run.progress(&stage, (epoch as f32 + step as f32 / steps as f32) / run.epochs as f32);
            let mut batch = Batch { planes: Vec::new(), side: run.size, targets: Vec::new() };
            for (image, label) in members {
                batch.planes.extend(Picture::of(image, run.size).augmented(&mut rng));
                batch.targets.push((label.class, class_weights[label.class] as f32));
            }
            let found = self.network.learn(batch, &mut rng);
            let parameters = self.network.parameters.iter_mut().collect();
            self.optimiser.step(self.rate as f32, parameters, &found.gradients);
            scored.extend(found.scores.into_iter().zip(members.iter().map(|(_, of)| of.class)));
        }
        let plain = |members: &[(&Rgb, Label)]| -> Vec<f32> {
            members.iter().flat_map(|(image, _)| Picture::of(image, run.size).planes).collect()
        };
        self.network.settle(batches.take(SETTLING_BATCHES).map(plain), run.size);
        judge(&scored, focal_loss)
    }

    fn record(&mut self, training: [f64; 2], validation: [f64; 2]) {
        let is_best = self.points.iter().all(|point| validation[0] < point.validation[0]);
        let at = (self.points.len() + 1) as f64;
        self.points.push(Point { at, training, validation, rate: Some(self.rate) });
        if is_best {
            (self.best, self.stale_epochs) = (self.network.clone(), 0);
            return;
        }
        self.stale_epochs += 1;
        if self.stale_epochs.is_multiple_of(PLATEAU_EPOCHS) {
            self.rate /= 2.0;
        }
    }
}
