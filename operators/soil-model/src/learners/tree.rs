//! A regression tree, as forests and boosting store it and as they walk it.

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

/// Trees that are walked in step, so that the processor need not wait for each node in turn.
const ABREAST: usize = 8;

/// A tree is built and stored as a list of these, with the root first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Node {
    /// A prediction.
    Leaf(f32),
    /// A choice between two later nodes.
    Split {
        /// What is compared.
        feature: u32,
        /// With what.
        threshold: f32,
        /// The place of the next node, if the feature is less.
        below: u32,
        /// And if not.
        rest: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<Node>", into = "Vec<Node>")]
pub(super) struct Tree(Vec<Step>);

/// A node that is passed without a branch. A leaf leads to itself.
#[derive(Clone, Copy, Debug)]
struct Step {
    feature: u32,
    /// A split's threshold, or a leaf's value.
    number: f32,
    /// By whether the feature is below the threshold.
    next: [u32; 2],
}

impl Tree {
    pub fn predict(&self, features: ArrayView1<f32>) -> f64 {
        walk([self], features)[0].into()
    }

    /// The sum of the trees' predictions.
    pub fn sum(trees: &[Tree], features: ArrayView1<f32>) -> f64 {
        let (groups, rest) = trees.as_chunks::<ABREAST>();
        let abreast = groups.iter().flat_map(|group| walk(group.each_ref(), features));
        abreast.map(f64::from).chain(rest.iter().map(|tree| tree.predict(features))).sum()
    }
}

fn walk<const N: usize>(trees: [&Tree; N], features: ArrayView1<f32>) -> [f32; N] {
    let mut places = [0; N];
    loop {
        let mut moved = 0;
        for (place, tree) in places.iter_mut().zip(trees) {
            let step = &tree.0[*place as usize];
            let next = step.next[usize::from(features[step.feature as usize] < step.number)];
            moved |= next ^ std::mem::replace(place, next);
        }
        if moved == 0 {
            return std::array::from_fn(|at| trees[at].0[places[at] as usize].number);
        }
    }
}

impl From<Vec<Node>> for Tree {
    fn from(nodes: Vec<Node>) -> Tree {
        let steps = nodes.into_iter().zip(0..).map(|(node, place)| match node {
            Node::Leaf(number) => Step { feature: 0, number, next: [place; 2] },
            Node::Split { feature, threshold, below, rest } => {
                Step { feature, number: threshold, next: [rest, below] }
            }
        });
        Tree(steps.collect())
    }
}

impl From<Tree> for Vec<Node> {
    fn from(tree: Tree) -> Vec<Node> {
        let node = |Step { feature, number, next: [rest, below] }| match below == rest {
            true => Node::Leaf(number),
            false => Node::Split { feature, threshold: number, below, rest },
        };
        tree.0.into_iter().map(node).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_stored_as_its_nodes() {
        let split = Node::Split { feature: 1, threshold: 0.5, below: 2, rest: 1 };
        let nodes = vec![split, Node::Leaf(7.0), Node::Leaf(3.0)];
        let stored = postcard::to_stdvec(&nodes).unwrap();
        let tree: Tree = postcard::from_bytes(&stored).unwrap();
        assert_eq!(postcard::to_stdvec(&tree).unwrap(), stored);
        let mut trees = vec![tree; 10];
        trees[4] = vec![Node::Leaf(100.0)].into();
        let sums = [[9.0, 0.4], [0.0, 0.5]].map(|row| Tree::sum(&trees, ArrayView1::from(&row)));
        assert_eq!(sums, [127.0, 163.0]);
    }
}
