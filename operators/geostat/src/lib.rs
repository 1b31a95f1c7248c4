//! Variograms, ordinary kriging and conditional simulation, in metres on a local plane.
//!
//! No result depends on the order of the samples, or of the places asked for.
//!
//! ```
//! use soilflow_geostat::{Kriging, Transform};
//!
//! let points: Vec<_> = (0..36).map(|i| [f64::from(i % 6) * 50.0, f64::from(i / 6) * 50.0]).collect();
//! let lead: Vec<f64> = points.iter().map(|[east, _]| 20.0 * (east / 100.0).exp()).collect();
//! let transform = Transform::fit(&lead);
//! let scores: Vec<f64> = lead.iter().map(|&value| transform.forward(value)).collect();
//! let kriged = Kriging::fit(&points, &scores)?.cursor().at([125.0, 125.0]);
//! assert!((transform.mean(kriged.mean, kriged.variance) - 70.0).abs() < 5.0);
//! # Ok::<(), soilflow_geostat::KrigingError>(())
//! ```

mod block;
mod cholesky;
mod kriging;
mod likelihood;
mod neighbours;
mod plane;
mod simulation;
mod system;
mod transform;
mod variogram;

pub use block::{Block, Node, Realisations};
pub use kriging::{Cursor, HeldOut, Kriged, Kriging, KrigingError, NEIGHBOURS};
pub use likelihood::Plausible;
pub use plane::{Plane, Point, distance_m};
pub use simulation::Predictor;
pub use transform::Transform;
pub use variogram::{Shape, Variogram};
