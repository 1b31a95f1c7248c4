//! The network: spectral convolution, attention, spatial convolution and global context.

use rand::Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use soilflow_networks::{Shape, Tensor, Window};

use crate::{EMBEDDING, Images};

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

/// Every layer's parameters, in the order of [`Layer`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Weights([LayerWeights; 7]);

impl Weights {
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

    /// The network, with each parameter as a constant or as a variable.
    pub fn network<'a>(&'a self, parameter: fn(&'a [f32]) -> Tensor<'a>) -> Network<'a> {
        let pairs =
            self.0.iter().flat_map(|layer| [parameter(&layer.weight), parameter(&layer.bias)]);
        Network { parameters: pairs.collect() }
    }

    /// In the order of [`Network::parameters`].
    pub fn parameters_mut(&mut self) -> Vec<&mut Vec<f32>> {
        self.0.iter_mut().flat_map(|layer| [&mut layer.weight, &mut layer.bias]).collect()
    }
}

fn kernel_side(image_side: usize) -> usize {
    if image_side > 1 { 3 } else { 1 }
}

#[derive(Clone, Copy)]
enum Layer {
    Spectral,
    Squeeze,
    Excite,
    Spatial,
    Context,
    Projection,
    Head,
}

pub(crate) struct Network<'a> {
    /// Each layer's weights, and then its biases.
    pub parameters: Vec<Tensor<'a>>,
}

impl<'a> Network<'a> {
    fn apply(&self, layer: Layer, maps: &Tensor<'a>) -> Tensor<'a> {
        let size = if let Layer::Spatial = layer { kernel_side(maps.shape().side) } else { 1 };
        let parameters = &self.parameters[2 * layer as usize..];
        maps.dense(&parameters[0], Window::centred(size, 1)).plus(&parameters[1])
    }

    pub fn embed(&self, images: Images) -> Tensor<'a> {
        let (count, side, _, channels) = images.dim();
        let pixels = images.as_standard_layout();
        let pixels = pixels.as_slice().expect("an array in standard layout is one slice");
        let planes = Tensor::of_images(pixels, channels, 1).values().to_vec();
        let input = Tensor::new(planes, Shape { maps: channels, images: count, side });
        let maps = self.apply(Layer::Spectral, &input).relu();

        // Spectral attention, equations 1 to 3.
        let squeezed = self.apply(Layer::Squeeze, &maps.mean_pool()).relu();
        let maps = maps.times(&self.apply(Layer::Excite, &squeezed).sigmoid());

        let maps = maps.plus(&self.apply(Layer::Spatial, &maps).relu());
        let context = maps.mean_pool().stacked(&maps.max_pool(Window::tiled(side)));
        self.apply(Layer::Context, &context).relu()
    }

    /// What the contrastive loss compares.
    pub fn project(&self, embeddings: &Tensor<'a>) -> Tensor<'a> {
        self.apply(Layer::Projection, embeddings)
    }

    pub fn predict(&self, embeddings: &Tensor<'a>) -> Tensor<'a> {
        self.apply(Layer::Head, embeddings)
    }
}
