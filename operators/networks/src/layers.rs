//! Layers that work value by value, or map by map.

use soilflow_numeric::dot;

use crate::{Shape, Tensor};

impl<'a> Tensor<'a> {
    /// Adds a tensor that has a value for each map, for each map of each image, or for each value.
    pub fn plus(&self, other: &Tensor<'a>) -> Tensor<'a> {
        let run = self.values().len() / other.values().len();
        let values = broadcast(self.values(), other.values(), |a, b| a + b);
        Tensor::derived(values, self.shape(), &[self, other], move |_, gradient| {
            let sums =
                if run == 1 { gradient.clone() } else { gradient.chunks(run).map(sum).collect() };
            vec![gradient, sums]
        })
    }

    /// Multiplies by a tensor that is shaped as for [`Tensor::plus`].
    pub fn times(&self, other: &Tensor<'a>) -> Tensor<'a> {
        let run = self.values().len() / other.values().len();
        let values = broadcast(self.values(), other.values(), |a, b| a * b);
        Tensor::derived(values, self.shape(), &[self, other], move |step, gradient| {
            let (own, other) = (&step.inputs[0], &step.inputs[1]);
            let runs = gradient.chunks(run).zip(own.values().chunks(run));
            let sums = other.is_tracked().then(|| runs.map(|(a, b)| dot(a, b)).collect());
            vec![broadcast(&gradient, other.values(), |a, b| a * b), sums.unwrap_or_default()]
        })
    }

    /// Zero in place of each negative value.
    pub fn relu(&self) -> Tensor<'a> {
        self.activate(
            |input| if input < 0.0 { 0.0 } else { input },
            |output| f32::from(output > 0.0),
        )
    }

    /// The logistic function.
    pub fn sigmoid(&self) -> Tensor<'a> {
        self.activate(|input| 1.0 / (1.0 + (-input).exp()), |output| output * (1.0 - output))
    }

    fn activate(
        &self,
        function: impl Fn(f32) -> f32,
        slope: impl Fn(f32) -> f32 + 'static,
    ) -> Tensor<'a> {
        let values = self.values().iter().map(|&input| function(input)).collect();
        Tensor::derived(values, self.shape(), &[self], move |step, mut gradient| {
            gradient
                .iter_mut()
                .zip(&*step.values)
                .for_each(|(part, &output)| *part *= slope(output));
            vec![gradient]
        })
    }

    /// Global average pooling: the mean of each map of each image.
    pub fn mean_pool(&self) -> Tensor<'a> {
        let area = self.shape().area();
        let values = self.values().chunks(area).map(|map| sum(map) / area as f32).collect();
        Tensor::derived(values, Shape { side: 1, ..self.shape() }, &[self], move |_, gradient| {
            let spread = |part: f32| std::iter::repeat_n(part / area as f32, area);
            vec![gradient.into_iter().flat_map(spread).collect()]
        })
    }

    /// Its maps, and then the other's.
    pub fn stacked(&self, other: &Tensor<'a>) -> Tensor<'a> {
        let shape = Shape { maps: self.shape().maps + other.shape().maps, ..self.shape() };
        let (values, own) = ([self.values(), other.values()].concat(), self.values().len());
        Tensor::derived(values, shape, &[self, other], move |_, mut gradient| {
            let others = gradient.split_off(own);
            vec![gradient, others]
        })
    }

    /// Batch normalisation (Ioffe and Szegedy 2015) without its gain and offset, and each map's
    /// mean and variance over the batch.
    pub fn normalised(&self, epsilon: f32) -> (Tensor<'a>, [Vec<f32>; 2]) {
        let run = self.values().len() / self.shape().maps;
        let (mut values, count) = (self.values().to_vec(), run as f32);
        let (mut means, mut variances, mut scales) = (Vec::new(), Vec::new(), Vec::new());
        for map in values.chunks_mut(run) {
            let mean = sum(map) / count;
            map.iter_mut().for_each(|value| *value -= mean);
            let variance = dot(map, map) / count;
            let scale = (variance + epsilon).sqrt().recip();
            map.iter_mut().for_each(|value| *value *= scale);
            means.push(mean);
            variances.push(variance);
            scales.push(scale);
        }
        let normal = Tensor::derived(values, self.shape(), &[self], move |step, mut gradient| {
            for ((parts, map), scale) in
                gradient.chunks_mut(run).zip(step.values.chunks(run)).zip(&scales)
            {
                let (mean, slope) = (sum(parts) / count, dot(parts, map) / count);
                for (part, value) in parts.iter_mut().zip(map) {
                    *part = scale * (*part - mean - slope * value);
                }
            }
            vec![gradient]
        });
        (normal, [means, variances])
    }
}

/// Combines each of `others` with its run of `values`.
fn broadcast(values: &[f32], others: &[f32], combine: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    assert!(values.len().is_multiple_of(others.len()), "the tensors' shapes do not fit");
    if values.len() == others.len() {
        return values.iter().zip(others).map(|(&a, &b)| combine(a, b)).collect();
    }
    let mut combined = Vec::with_capacity(values.len());
    for (run, &other) in values.chunks(values.len() / others.len()).zip(others) {
        combined.extend(run.iter().map(|&value| combine(value, other)));
    }
    combined
}

/// In eight running sums, which vectorise and round less than one.
fn sum(values: &[f32]) -> f32 {
    let ((chunks, rest), mut sums) = (values.as_chunks::<8>(), [0.0; 8]);
    for chunk in chunks {
        sums = std::array::from_fn(|lane| sums[lane] + chunk[lane]);
    }
    sums.iter().chain(rest).sum()
}
