//! A frozen ResNet18 (He et al. 2016), with the tensor names of timm and torchvision.

use rayon::prelude::*;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use soilflow_networks::{Tensor, Window};
use soilflow_records::Digest;

use crate::VisionError;
use crate::picture::Picture;

/// Feature maps after each stage.
const WIDTHS: [usize; 4] = [64, 128, 256, 512];
/// ImageNet's red, green and blue, by which the network's inputs were standardised.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
const BATCH_NORM_EPSILON: f32 = 1e-5;
/// The last maps are too small to keep a matrix product busy, so images go a few at a time.
pub(crate) const BATCH: usize = 8;
/// The lengths of the parts of a photo's description: colour, the stem, and each stage.
pub(crate) const PARTS: [usize; 6] = [6, 64, 64, 128, 256, 512];

/// A convolution with its batch normalisation folded in.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Convolution {
    weight: Parameter,
    bias: Parameter,
    stride: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "(Vec<usize>, Vec<f32>)")]
struct Parameter {
    shape: Vec<usize>,
    values: Vec<f32>,
}

impl TryFrom<(Vec<usize>, Vec<f32>)> for Parameter {
    type Error = &'static str;

    fn try_from((shape, values): (Vec<usize>, Vec<f32>)) -> Result<Parameter, Self::Error> {
        let count = shape.iter().try_fold(1usize, |count, side| count.checked_mul(*side));
        match count == Some(values.len()) {
            true => Ok(Parameter { shape, values }),
            false => Err("a tensor's values do not fill its shape"),
        }
    }
}

impl Convolution {
    fn read(
        file: &SafeTensors,
        [name, norm]: [String; 2],
        shape: [usize; 4],
        stride: usize,
    ) -> Result<Convolution, VisionError> {
        let mut weight = read(file, &format!("{name}.weight"), &shape)?;
        let per_map = |part: &str| read(file, &format!("{norm}.{part}"), &shape[..1]);
        let (gain, mut bias) = (per_map("weight")?, per_map("bias")?);
        let (mean, variance) = (per_map("running_mean")?, per_map("running_var")?);
        for (map, kernel) in weight.chunks_mut(shape[1..].iter().product()).enumerate() {
            let scale = gain[map] / (variance[map] + BATCH_NORM_EPSILON).sqrt();
            kernel.iter_mut().for_each(|value| *value *= scale);
            bias[map] -= scale * mean[map];
        }
        if !weight.iter().chain(&bias).all(|value| value.is_finite()) {
            return Err(VisionError::Weights(format!("{name} has values that are not finite")));
        }
        let weight = Parameter { shape: shape.to_vec(), values: weight };
        Ok(Convolution { weight, bias: Parameter { shape: vec![shape[0]], values: bias }, stride })
    }

    fn apply<'a>(&'a self, maps: &Tensor<'a>) -> Tensor<'a> {
        let window = Window::centred(self.weight.shape[2], self.stride);
        let convolved = maps.convolve(&Tensor::constant(&self.weight.values), window);
        convolved.plus(&Tensor::constant(&self.bias.values))
    }
}

fn read(file: &SafeTensors, name: &str, shape: &[usize]) -> Result<Vec<f32>, VisionError> {
    let view = file.tensor(name).map_err(|_| VisionError::Weights(format!("{name} is missing")))?;
    if view.dtype() != Dtype::F32 || view.shape() != shape {
        let (kind, found) = (view.dtype(), view.shape());
        return Err(VisionError::Weights(format!("{name} is {kind} {found:?}, not F32 {shape:?}")));
    }
    Ok(view.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Block {
    first: Convolution,
    second: Convolution,
    shortcut: Option<Convolution>,
}

impl Block {
    fn read(file: &SafeTensors, index: usize) -> Result<Block, VisionError> {
        let (inputs, outputs) = (WIDTHS[index.saturating_sub(1) / 2], WIDTHS[index / 2]);
        let stride = outputs / inputs;
        let layer = |parts: [&str; 2], inputs, kernel, stride| {
            let names = parts.map(|part| format!("layer{}.{}.{part}", index / 2 + 1, index % 2));
            Convolution::read(file, names, [outputs, inputs, kernel, kernel], stride)
        };
        let shortcut = || layer(["downsample.0", "downsample.1"], inputs, 1, stride);
        Ok(Block {
            first: layer(["conv1", "bn1"], inputs, 3, stride)?,
            second: layer(["conv2", "bn2"], outputs, 3, 1)?,
            shortcut: (stride > 1).then(shortcut).transpose()?,
        })
    }

    fn apply<'a>(&'a self, maps: Tensor<'a>) -> Tensor<'a> {
        let residual = self.second.apply(&self.first.apply(&maps).relu());
        match &self.shortcut {
            Some(shortcut) => residual.plus(&shortcut.apply(&maps)).relu(),
            None => residual.plus(&maps).relu(),
        }
    }
}

/// A pretrained ResNet18, without its last layer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResNet {
    stem: Convolution,
    blocks: Vec<Block>,
    digest: Digest,
}

impl ResNet {
    /// Reads the contents of a `.safetensors` file.
    pub fn from_safetensors(bytes: &[u8]) -> Result<ResNet, VisionError> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|error| VisionError::Weights(error.to_string()))?;
        // A ResNet34 has every tensor of a ResNet18, in the same shape.
        if file.tensor("layer1.2.conv1.weight").is_ok() {
            return Err(VisionError::Weights("they are of a deeper network".into()));
        }
        Ok(ResNet {
            stem: Convolution::read(&file, ["conv1", "bn1"].map(String::from), [64, 3, 7, 7], 2)?,
            blocks: (0..8).map(|index| Block::read(&file, index)).collect::<Result<_, _>>()?,
            digest: Digest::of_bytes(bytes),
        })
    }

    /// The hash of the file that it was read from.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Patches of four planes (red, green, red edge, NIR in 0..1), each `pixels` by `pixels`, to
    /// 512 values each. A value that is not finite counts as ImageNet's mean.
    ///
    /// The first convolution is widened to four channels: red and green keep their kernels, and
    /// red edge and NIR each take half of blue's, so that every layer sees the scale it knows.
    ///
    /// # Panics
    /// If a patch does not have `4 * pixels * pixels` values.
    pub fn embed_bands(&self, patches: &[Vec<f32>], pixels: usize) -> Vec<Vec<f32>> {
        let area = pixels * pixels;
        assert!(
            patches.iter().all(|patch| area > 0 && patch.len() == 4 * area),
            "a patch is four planes of {pixels} by {pixels} values"
        );
        let embed = |patches: &[Vec<f32>]| {
            let mut input = Vec::with_capacity(patches.len() * 3 * area);
            for patch in patches {
                let plane = |band: usize| standardised(&patch[band * area..][..area], band.min(2));
                // Convolution is linear: one kernel on the mean is half of it on each.
                let infrared = plane(2).zip(plane(3)).map(|(edge, nir)| 0.5 * (edge + nir));
                input.extend(plane(0).chain(plane(1)).chain(infrared));
            }
            let stem = self.stem(&input, pixels);
            self.blocks.iter().fold(stem, |maps, block| block.apply(maps)).mean_pool().by_image()
        };
        patches.par_chunks(BATCH).flat_map_iter(embed).collect()
    }

    /// Each picture's colour, and its mean maps at every depth. Soil differs in colour and grain,
    /// which the last stage alone has largely learnt to ignore.
    pub(crate) fn describe(&self, pictures: &[Picture]) -> Vec<Vec<f32>> {
        let side = pictures.first().map_or(0, |picture| picture.side);
        let input = (pictures.iter())
            .flat_map(|picture| (0..3).flat_map(|at| standardised(picture.plane(at), at)));
        let mut maps = self.stem(&Vec::from_iter(input), side);
        let mut depths = vec![maps.mean_pool().by_image()];
        for stage in self.blocks.chunks(2) {
            maps = stage.iter().fold(maps, |maps, block| block.apply(maps));
            depths.push(maps.mean_pool().by_image());
        }
        let describe = |(at, picture): (usize, &Picture)| {
            let means = depths.iter().flat_map(|depth| &depth[at]).copied();
            picture.colour().into_iter().chain(means).collect()
        };
        pictures.iter().enumerate().map(describe).collect()
    }

    fn stem(&self, images: &[f32], side: usize) -> Tensor<'_> {
        self.stem.apply(&Tensor::of_images(images, 3, side)).max_pool(Window::centred(3, 2)).relu()
    }
}

fn standardised(plane: &[f32], colour: usize) -> impl Iterator<Item = f32> {
    let scale = move |value: f32| (value - MEAN[colour]) / DEVIATION[colour];
    plane.iter().map(move |&value| if value.is_finite() { scale(value) } else { 0.0 })
}
