//! The layers, losses and optimiser of small convolutional networks, on one CPU thread.
//!
//! A network is a plain function of [`Tensor`]s. Those that come from a [`Tensor::variable`]
//! remember how they were made, so [`Tensor::gradients`] can differentiate a loss in reverse.
//! Apart from [`Tensor::normalised`] and the losses, an image's result does not depend on the
//! other images of its batch, even in its rounding.

mod adam;
mod convolution;
mod layers;
mod losses;
mod tensor;

pub use adam::Adam;
pub use convolution::Window;
pub use tensor::{Shape, Tensor};
