//! A forest's trees, flattened into steps that a block of pixels takes together.
//!
//! Every split is evaluated for every pixel, from the leaves up. That is more arithmetic than
//! walking down each tree, but it has no branches, and a vector does it for many pixels at once.

use multiversion::multiversion;
use soilflow_soil_model::learners::{Forest, Node};

use crate::lanes::{LANES, Lanes};

/// The value of a subtree: a row of the stack plus a number. Row 0 is all zeros.
#[derive(Clone, Copy, PartialEq)]
struct Value {
    row: u32,
    plus: f32,
}

/// Chooses between two subtrees, and leaves the result in a row of the stack.
struct Step {
    feature: u32,
    threshold: f32,
    below: Value,
    rest: Value,
    row: u32,
}

pub(crate) struct Trees {
    /// Each tree's last step leaves its value in row 1.
    trees: Vec<Vec<Step>>,
    rows: usize,
    /// The sum of the trees that are a single leaf, and the number of all.
    level: f64,
    count: f64,
}

impl Trees {
    /// For the forest's first target.
    pub fn of(forest: &Forest) -> Trees {
        let mut flat = Trees { trees: Vec::new(), rows: 0, level: 0.0, count: 0.0 };
        for nodes in forest.trees(0) {
            let mut steps = Vec::new();
            flat.level += f64::from(flatten(&nodes, 0, 1, &mut steps).plus);
            flat.count += 1.0;
            flat.rows = steps.iter().map(|step| step.row as usize + 1).fold(flat.rows, usize::max);
            flat.trees.extend((!steps.is_empty()).then_some(steps));
        }
        flat
    }

    pub fn predict(&self, features: &[Lanes], stack: &mut Vec<Lanes>) -> [f64; LANES] {
        stack.clear();
        stack.resize(self.rows, Lanes::default());
        sum(&self.trees, features, stack).0.map(|sum| (self.level + f64::from(sum)) / self.count)
    }
}

/// Adds the steps of a subtree, which may use the stack from `row` on.
fn flatten(nodes: &[Node], at: u32, row: u32, steps: &mut Vec<Step>) -> Value {
    match nodes[at as usize] {
        Node::Leaf(plus) => Value { row: 0, plus },
        Node::Split { feature, threshold, below, rest } => {
            let below = flatten(nodes, below, row, steps);
            let rest = flatten(nodes, rest, row + 1, steps);
            if below == rest {
                return below;
            }
            steps.push(Step { feature, threshold, below, rest, row });
            Value { row, plus: 0.0 }
        }
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn sum(trees: &[Vec<Step>], features: &[Lanes], stack: &mut [Lanes]) -> Lanes {
    let mut sum = Lanes::default();
    for steps in trees {
        for &Step { feature, threshold, below, rest, row } in steps {
            let low = Lanes::each(|l| stack[below.row as usize].0[l] + below.plus);
            let high = Lanes::each(|l| stack[rest.row as usize].0[l] + rest.plus);
            let feature = &features[feature as usize];
            stack[row as usize] =
                Lanes::each(|l| if feature.0[l] < threshold { low.0[l] } else { high.0[l] });
        }
        sum = Lanes::each(|l| sum.0[l] + stack[1].0[l]);
    }
    sum
}
