//! The trees of a forest or a booster, flattened into steps that a block of pixels takes together.
//!
//! Every split is evaluated for every pixel, from the leaves up. That is more arithmetic than
//! walking down each tree, but it has no branches, and a vector does it for many pixels at once.

use soilflow_numeric::vectorised_fn;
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
    /// The sum of the trees that are a single leaf, and any starting value.
    level: f64,
    /// What the sum is divided by.
    count: f64,
}

impl Trees {
    /// For the forest's first target.
    pub fn of(forest: &Forest) -> Trees {
        Trees { count: forest.trees(0).count() as f64, ..Trees::summed(0.0, forest.trees(0)) }
    }

    /// Trees whose values add to a starting one.
    pub fn summed(start: f64, trees: impl Iterator<Item = Vec<Node>>) -> Trees {
        let mut flat = Trees { trees: Vec::new(), rows: 0, level: start, count: 1.0 };
        for nodes in trees {
            let mut steps = Vec::new();
            flat.level += f64::from(flatten(&nodes, 0, 1, &mut steps).plus);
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

vectorised_fn! {
    fn sum(trees: &[Vec<Step>], features: &[Lanes], stack: &mut [Lanes]) -> Lanes {
        let mut sum = Lanes::default();
        for steps in trees {
            for &Step { feature, threshold, below, rest, row } in steps {
                let feature = &features[feature as usize];
                let choose = |l: usize, low, high| if feature.0[l] < threshold { low } else { high };
                // Half of all steps choose between two leaves, and need no row of the stack.
                stack[row as usize] = if below.row | rest.row == 0 {
                    Lanes::each(|l| choose(l, below.plus, rest.plus))
                } else {
                    let (low, high) = (&stack[below.row as usize], &stack[rest.row as usize]);
                    Lanes::each(|l| choose(l, low.0[l] + below.plus, high.0[l] + rest.plus))
                };
            }
            sum = Lanes::each(|l| sum.0[l] + stack[1].0[l]);
        }
        sum
    }
}
