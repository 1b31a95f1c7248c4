//! A regression tree as forests and boosting store it.

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Node {
    Leaf(f32),
    Split { feature: u32, threshold: f32, below: u32, rest: u32 },
}

/// The root is the first node.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Tree(pub Vec<Node>);

impl Tree {
    pub fn predict(&self, features: ArrayView1<f32>) -> f64 {
        let mut at = 0;
        loop {
            match self.0[at as usize] {
                Node::Leaf(value) => return value.into(),
                Node::Split { feature, threshold, below, rest } => {
                    at = if features[feature as usize] < threshold { below } else { rest };
                }
            }
        }
    }
}
