//! Feature maps, and reverse-mode differentiation.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// The size of a batch of square feature maps, whose values lie as `[map, image, row, column]`.
/// A dense layer's units are maps of one pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Maps for each image.
    pub maps: usize,
    /// Images in the batch.
    pub images: usize,
    /// Pixels along a map's side.
    pub side: usize,
}

impl Shape {
    pub(crate) fn area(self) -> usize {
        self.side * self.side
    }

    pub(crate) fn len(self) -> usize {
        self.maps * self.images * self.area()
    }

    pub(crate) fn list(length: usize) -> Shape {
        Shape { maps: length, images: 1, side: 1 }
    }
}

/// From a step and the gradient of its values, to the gradient of each of its inputs. That of an
/// input which is not tracked may be left empty.
type Backward = Box<dyn Fn(&Step, Vec<f32>) -> Vec<Vec<f32>>>;

pub(crate) struct Step<'a> {
    shape: Shape,
    pub values: Cow<'a, [f32]>,
    pub inputs: Vec<Tensor<'a>>,
    /// `None` if no variable went into it.
    backward: Option<Backward>,
}

/// Values with a [`Shape`]. A clone shares them. Layers panic on shapes that do not fit.
#[derive(Clone)]
pub struct Tensor<'a>(Rc<Step<'a>>);

impl<'a> Tensor<'a> {
    /// Input to a network.
    pub fn new(values: Vec<f32>, shape: Shape) -> Tensor<'a> {
        Tensor::leaf(values.into(), shape, None)
    }

    /// Input to a network, from values that lie as `[image, map, row, column]`.
    pub fn of_images(values: &[f32], maps: usize, side: usize) -> Tensor<'a> {
        let area = side * side;
        let shape = Shape { maps, images: values.len() / (maps * area), side };
        Tensor::new(transposed(values, maps, area), shape)
    }

    /// A parameter that stays as it is.
    pub fn constant(values: &'a [f32]) -> Tensor<'a> {
        Tensor::leaf(values.into(), Shape::list(values.len()), None)
    }

    /// A parameter that is being learnt.
    pub fn variable(values: &'a [f32]) -> Tensor<'a> {
        Tensor::leaf(values.into(), Shape::list(values.len()), Some(Box::new(|_, _| Vec::new())))
    }

    fn leaf(values: Cow<'a, [f32]>, shape: Shape, backward: Option<Backward>) -> Tensor<'a> {
        assert_eq!(values.len(), shape.len(), "the values do not fill {shape:?}");
        Tensor(Rc::new(Step { shape, values, inputs: Vec::new(), backward }))
    }

    /// A layer's output. It keeps its inputs only if a gradient will pass through it.
    pub(crate) fn derived(
        values: Vec<f32>,
        shape: Shape,
        inputs: &[&Tensor<'a>],
        backward: impl Fn(&Step, Vec<f32>) -> Vec<Vec<f32>> + 'static,
    ) -> Tensor<'a> {
        if !inputs.iter().any(|input| input.is_tracked()) {
            return Tensor::new(values, shape);
        }
        let inputs = inputs.iter().copied().cloned().collect();
        let backward: Option<Backward> = Some(Box::new(backward));
        Tensor(Rc::new(Step { shape, values: values.into(), inputs, backward }))
    }

    pub(crate) fn is_tracked(&self) -> bool {
        self.0.backward.is_some()
    }

    /// Its size.
    pub fn shape(&self) -> Shape {
        self.0.shape
    }

    /// Its values, as `[map, image, row, column]`.
    pub fn values(&self) -> &[f32] {
        &self.0.values
    }

    /// Each image's values, as `[map, row, column]`.
    pub fn by_image(&self) -> Vec<Vec<f32>> {
        let shape = self.shape();
        let values = transposed(self.values(), shape.images, shape.area());
        values.chunks(shape.maps * shape.area()).map(<[f32]>::to_vec).collect()
    }

    /// The gradient of the sum of its values for each variable. It is empty for a variable that
    /// they do not depend on.
    pub fn gradients(&self, variables: &[Tensor<'a>]) -> Vec<Vec<f32>> {
        let mut order = Vec::new();
        self.trace(&mut HashSet::new(), &mut order);
        let mut found = HashMap::from([(self.id(), vec![1.0; self.values().len()])]);
        for tensor in order.into_iter().rev().filter(|tensor| !tensor.0.inputs.is_empty()) {
            let (Some(backward), Some(gradient)) = (&tensor.0.backward, found.remove(&tensor.id()))
            else {
                continue;
            };
            for (input, gradient) in tensor.0.inputs.iter().zip(backward(&tensor.0, gradient)) {
                if let Some(sums) = found.get_mut(&input.id()) {
                    sums.iter_mut().zip(gradient).for_each(|(sum, more)| *sum += more);
                } else if input.is_tracked() {
                    found.insert(input.id(), gradient);
                }
            }
        }
        variables.iter().map(|variable| found.remove(&variable.id()).unwrap_or_default()).collect()
    }

    fn id(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// Lists all that went into it, each after its inputs.
    fn trace<'t>(&'t self, seen: &mut HashSet<usize>, order: &mut Vec<&'t Tensor<'a>>) {
        if seen.insert(self.id()) {
            self.0.inputs.iter().for_each(|input| input.trace(seen, order));
            order.push(self);
        }
    }
}

/// Transposes a matrix with so many columns, whose entries are each `run` values.
fn transposed(values: &[f32], columns: usize, run: usize) -> Vec<f32> {
    let mut turned = Vec::with_capacity(values.len());
    for column in 0..columns {
        for row in values.chunks(columns * run) {
            turned.extend_from_slice(&row[column * run..][..run]);
        }
    }
    turned
}
