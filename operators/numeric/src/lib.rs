//! Linear algebra, Fourier transforms and vector instructions for the models.
//!
//! Nothing here but [`simd`] is generic over much, so that it compiles once and not in each crate
//! that uses it.

mod cholesky;
mod eigen;
mod sets;
pub mod simd;
mod slices;

use std::cell::RefCell;
use std::sync::Arc;

use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

pub use cholesky::Cholesky;
pub use eigen::{eigenpairs, principal_axes};
pub use sets::DisjointSets;
pub use slices::{add_scaled, dot, exp, exponentiate, mean, squared_distance};

/// A forward Fourier transform in single precision.
pub fn plan_fft(length: usize) -> Arc<dyn Fft<f32>> {
    FftPlanner::new().plan_fft_forward(length)
}

/// The discrete Fourier transform of real values.
pub fn fourier(values: &[f64]) -> Vec<Complex64> {
    thread_local! {
        /// It keeps its plans, which take far longer to make than to run.
        static PLANNER: RefCell<FftPlanner<f64>> = RefCell::new(FftPlanner::new());
    }
    let mut buffer: Vec<Complex64> = values.iter().map(Complex64::from).collect();
    PLANNER.with_borrow_mut(|planner| planner.plan_fft_forward(values.len())).process(&mut buffer);
    buffer
}
