//! Adam (Kingma and Ba 2015), with decoupled weight decay (Loshchilov and Hutter 2019).

use serde::{Deserialize, Serialize};

const DECAYS: [f32; 2] = [0.9, 0.999];

/// The optimiser's state, which a checkpoint can hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adam {
    epsilon: f32,
    weight_decay: f32,
    steps: i32,
    /// For each parameter, the running means of its gradient and of the gradient's square.
    moments: Vec<[Vec<f32>; 2]>,
}

impl Adam {
    /// An optimiser that has taken no step.
    pub fn new(epsilon: f32, weight_decay: f32) -> Adam {
        Adam { epsilon, weight_decay, steps: 0, moments: Vec::new() }
    }

    /// Moves each parameter against its gradient. One whose gradient is empty stays as it is.
    pub fn step(&mut self, rate: f32, parameters: Vec<&mut Vec<f32>>, gradients: &[Vec<f32>]) {
        self.steps += 1;
        self.moments.resize(parameters.len(), Default::default());
        let [first, second] = DECAYS.map(|decay| (1.0 - decay.powi(self.steps)).recip());
        let (kept, epsilon) = (1.0 - rate * self.weight_decay, self.epsilon);
        for ((values, gradient), [means, squares]) in
            parameters.into_iter().zip(gradients).zip(&mut self.moments)
        {
            means.resize(values.len(), 0.0);
            squares.resize(values.len(), 0.0);
            for ((value, slope), (mean, square)) in
                values.iter_mut().zip(gradient).zip(means.iter_mut().zip(squares))
            {
                *mean = normal(DECAYS[0] * *mean + (1.0 - DECAYS[0]) * slope);
                *square = normal(DECAYS[1] * *square + (1.0 - DECAYS[1]) * slope * slope);
                *value =
                    kept * *value - rate * first * *mean / ((second * *square).sqrt() + epsilon);
            }
        }
    }
}

/// A dead unit's moments decay into subnormal numbers, which some processors are very slow at.
fn normal(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}
