//! Where in a field to take soil samples, and in what order. `docs/sampling.md` has the method.
//!
//! A [`Land`] is a field's ground, and knows what is too near its edge. [`spread`] covers some with
//! places, and [`walking_order`] gives the way from one to the next. Nothing is left to chance, so
//! the same fields give the same plan.

mod coverage;
mod land;
mod outline;
mod route;
mod spread;

pub use land::Land;
pub use route::walking_order;
pub use spread::{Site, cores, spread};

/// Metres east and north of some origin.
type Point = [f64; 2];

fn distance_m(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}
