//! The learned spectral-spatial encoder of the HyperSoilNet paper (sections 3.3 and 3.6), sized
//! for a CPU: contrastive pre-training, multi-task fine-tuning and a 128-value embedding.

mod network;
mod training;

use ndarray::{Array2, ArrayView2, ArrayView4, Axis};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use soilflow_networks::Tensor;

use network::Weights;

/// Values in an embedding.
pub const EMBEDDING: usize = 128;

/// Square images as `[image, row, column, channel]`, with values of about unit variance.
/// A single spectrum is an image of one pixel.
pub type Images<'a> = ArrayView4<'a, f32>;

/// Why the encoder could not train or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncoderError {
    /// The arrays do not fit the encoder or each other.
    #[error("the encoder was given {0}")]
    Shape(String),
}

/// What an encoder makes of some images, one row each.
#[derive(Clone, Debug, PartialEq)]
pub struct Encoded {
    /// [`EMBEDDING`] values a row.
    pub embeddings: Array2<f32>,
    /// The regression head's value for each task.
    pub predictions: Array2<f32>,
}

/// The network's weights. Training depends on the seed and the data alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    side: usize,
    channels: usize,
    tasks: usize,
    seed: u64,
    weights: Weights,
}

impl Encoder {
    /// An untrained encoder for images of `side` × `side` pixels, with `tasks` outputs.
    pub fn new(side: usize, channels: usize, tasks: usize, seed: u64) -> Encoder {
        let weights = Weights::random(side, channels, tasks, &mut ChaCha8Rng::seed_from_u64(seed));
        Encoder { side, channels, tasks, seed, weights }
    }

    /// Learns, without labels, to embed two distorted views of an image alike.
    pub fn pretrain(&mut self, images: Images) -> Result<(), EncoderError> {
        self.check(images)?;
        training::pretrain(&mut self.weights, images, self.seed);
        Ok(())
    }

    /// Learns to predict standardised `labels` (`[image, task]`), each task with its weight.
    pub fn fine_tune(
        &mut self,
        images: Images,
        labels: ArrayView2<Option<f32>>,
        task_weights: &[f32],
    ) -> Result<(), EncoderError> {
        self.check(images)?;
        let expected = (images.len_of(Axis(0)), self.tasks);
        if labels.dim() != expected || task_weights.len() != self.tasks {
            return Err(EncoderError::Shape(format!(
                "{:?} labels and {} task weights for {expected:?} images and tasks",
                labels.dim(),
                task_weights.len()
            )));
        }
        training::fine_tune(&mut self.weights, images, labels, task_weights, self.seed);
        Ok(())
    }

    /// Embeds images, and predicts each task from them.
    pub fn encode(&self, images: Images) -> Result<Encoded, EncoderError> {
        self.check(images)?;
        let network = self.weights.network(Tensor::constant);
        let (mut embeddings, mut predictions) = (Vec::new(), Vec::new());
        for batch in images.axis_chunks_iter(Axis(0), 256) {
            let embedded = network.embed(batch);
            predictions.extend(network.predict(&embedded).by_image().concat());
            embeddings.extend(embedded.by_image().concat());
        }
        let table = |columns, values| {
            Array2::from_shape_vec((images.len_of(Axis(0)), columns), values)
                .map_err(|error| EncoderError::Shape(error.to_string()))
        };
        Ok(Encoded {
            embeddings: table(EMBEDDING, embeddings)?,
            predictions: table(self.tasks, predictions)?,
        })
    }

    fn check(&self, images: Images) -> Result<(), EncoderError> {
        let (found, expected) = (images.shape(), [self.side, self.side, self.channels]);
        if found[1..] == expected && !images.is_empty() && self.tasks > 0 {
            return Ok(());
        }
        Err(EncoderError::Shape(format!(
            "images of shape {found:?} and {} tasks; it needs a task and images of {expected:?}",
            self.tasks
        )))
    }
}
