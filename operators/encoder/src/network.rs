//! The network: spectral convolution, attention, spatial convolution and global context.

use burn::module::{Module, Param};
use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Tensor, TensorData};
use rand::Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::{EMBEDDING, EncoderError, Images, values};

/// Feature maps in each convolution.
const MAPS: usize = 64;
/// The attention's reduction ratio, r in equation 2.
const REDUCTION: usize = 16;
/// Values in the projection that the contrastive loss compares.
const PROJECTION: usize = 32;

/// One layer's parameters as plain numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct LayerWeights {
    shape: [usize; 2],
    weight: Vec<f32>,
    bias: Vec<f32>,
}

/// Every layer's parameters, in the order of [`Network`]'s fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Weights([LayerWeights; 7]);

impl Weights {
    /// Drawn here because burn's generator is shared by all threads, which may train at once.
    pub fn random(side: usize, channels: usize, tasks: usize, rng: &mut impl Rng) -> Weights {
        // A gain of 2 keeps the variance through a ReLU (He et al. 2015). The head starts at
        // zero, so that an untrained network predicts the mean.
        let layers = [
            (channels, MAPS, 2.0),
            (MAPS, MAPS / REDUCTION, 2.0),
            (MAPS / REDUCTION, MAPS, 1.0),
            (MAPS * kernel_side(side).pow(2), MAPS, 2.0),
            (2 * MAPS, EMBEDDING, 2.0),
            (EMBEDDING, PROJECTION, 1.0),
            (EMBEDDING, tasks, 0.0),
        ];
        Weights(layers.map(|(inputs, outputs, gain): (usize, usize, f32)| {
            let deviation = (gain / inputs as f32).sqrt();
            let draw = |_| deviation * rng.sample::<f32, _>(StandardNormal);
            let weight = (0..inputs * outputs).map(draw).collect();
            LayerWeights { shape: [inputs, outputs], weight, bias: vec![0.0; outputs] }
        }))
    }
}

fn kernel_side(image_side: usize) -> usize {
    if image_side > 1 { 3 } else { 1 }
}

#[derive(Module, Debug)]
struct Layer {
    weight: Param<Tensor<2>>,
    bias: Param<Tensor<2>>,
}

impl Layer {
    fn load(stored: &LayerWeights, device: &Device) -> Layer {
        let param = |values: &[f32], shape: [usize; 2]| {
            Param::from_tensor(Tensor::from_data(TensorData::new(values.to_vec(), shape), device))
        };
        let bias = param(&stored.bias, [1, stored.shape[1]]);
        Layer { weight: param(&stored.weight, stored.shape), bias }
    }

    fn save(&self) -> Result<LayerWeights, EncoderError> {
        let (weight, bias) = (self.weight.val(), self.bias.val());
        Ok(LayerWeights { shape: weight.dims(), weight: values(weight)?, bias: values(bias)? })
    }

    /// On rows of pixels this is a 1 × 1 convolution.
    fn dense(&self, rows: Tensor<2>) -> Tensor<2> {
        rows.matmul(self.weight.val()) + self.bias.val()
    }

    /// A convolution that keeps the size of `[image, pixel, map]`.
    fn convolve(&self, maps: Tensor<3>, side: usize) -> Tensor<3> {
        let ([images, pixels, _], kernel) = (maps.dims(), kernel_side(side));
        if kernel == 1 {
            return self.dense(maps.reshape([images, MAPS])).reshape([images, 1, MAPS]);
        }
        let convolved = conv2d(
            maps.swap_dims(1, 2).reshape([images, MAPS, side, side]),
            self.weight.val().transpose().reshape([MAPS, MAPS, kernel, kernel]),
            Some(self.bias.val().reshape([MAPS])),
            ConvOptions::new([1, 1], [1, 1], [1, 1], 1),
        );
        convolved.reshape([images, MAPS, pixels]).swap_dims(1, 2)
    }
}

#[derive(Module, Debug)]
pub(crate) struct Network {
    spectral: Layer,
    squeeze: Layer,
    excite: Layer,
    spatial: Layer,
    context: Layer,
    projection: Layer,
    head: Layer,
}

impl Network {
    pub fn load(weights: &Weights, device: &Device) -> Network {
        let [spectral, squeeze, excite, spatial, context, projection, head] =
            weights.0.each_ref().map(|layer| Layer::load(layer, device));
        Network { spectral, squeeze, excite, spatial, context, projection, head }
    }

    pub fn save(&self) -> Result<Weights, EncoderError> {
        Ok(Weights([
            self.spectral.save()?,
            self.squeeze.save()?,
            self.excite.save()?,
            self.spatial.save()?,
            self.context.save()?,
            self.projection.save()?,
            self.head.save()?,
        ]))
    }

    /// A tensor on this network's device.
    pub fn tensor(&self, values: Vec<f32>, shape: [usize; 2]) -> Tensor<2> {
        Tensor::from_data(TensorData::new(values, shape), &self.head.bias.val().device())
    }

    pub fn embed(&self, images: Images) -> Tensor<2> {
        let (count, side, _, channels) = images.dim();
        let pixels = side * side;
        let input = self.tensor(images.iter().copied().collect(), [count * pixels, channels]);
        let maps = relu(self.spectral.dense(input)).reshape([count, pixels, MAPS]);

        // Spectral attention, equations 1 to 3.
        let pooled = maps.clone().mean_dim(1).reshape([count, MAPS]);
        let attention = sigmoid(self.excite.dense(relu(self.squeeze.dense(pooled))));
        let maps = maps * attention.reshape([count, 1, MAPS]);

        let maps = maps.clone() + relu(self.spatial.convolve(maps, side));
        let context = Tensor::cat(vec![maps.clone().mean_dim(1), maps.max_dim(1)], 2);
        relu(self.context.dense(context.reshape([count, 2 * MAPS])))
    }

    /// Unit vectors for the contrastive loss.
    pub fn project(&self, embeddings: Tensor<2>) -> Tensor<2> {
        let projected = self.projection.dense(embeddings);
        let length = ((projected.clone() * projected.clone()).sum_dim(1) + 1e-8).sqrt();
        projected / length
    }

    pub fn predict(&self, embeddings: Tensor<2>) -> Tensor<2> {
        self.head.dense(embeddings)
    }
}
