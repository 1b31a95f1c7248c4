//! Antenna phases and permittivity from LoRa chirps.
//!
//! A buried node sends the start of its preamble through four antennas in turn (SoilX, section
//! 4.4). A [`Receiver`] measures their phases. These wrap, so many permittivities fit one packet:
//! [`OrientationFit`] learns from a node's history which way is up, and [`permittivity`] chooses.
//!
//! ```
//! use soilflow_radio::synth::{Burial, Transmitter};
//! use soilflow_radio::{Packet, Prior, Receiver, permittivity};
//! use soilflow_records::{Installation, Placement, Time, real};
//!
//! let node = Installation { placement: Placement::Upright, ..Installation::unlisted("a".into()) };
//! let radio = Transmitter::default();
//! let sent = Burial::upright(1).phases(16.0, node.antenna_spacing_m.0, radio.carrier_hz);
//! let capture = radio.capture(node.node_id.clone(), Time(0), sent, 2);
//!
//! let phases = Receiver::default().measure(&capture).unwrap();
//! let prior = Some(Prior { sqrt_permittivity: real(4.2), sigma: real(0.3) });
//! let soil = permittivity(&node, None, &Packet { phases, prior }).unwrap();
//! assert!((soil.value.0 - 16.0).abs() < 0.3);
//! ```

mod array;
mod error;
mod orientation;
mod permittivity;
mod receiver;
pub mod synth;
mod vector;

pub use error::RadioError;
pub use orientation::{Orientation, OrientationFit};
pub use permittivity::{Packet, Permittivity, Prior, Unresolved, permittivity};
pub use receiver::Receiver;

/// The same angle in (−π, π].
fn wrap(radians: f64) -> f64 {
    use std::f64::consts::{PI, TAU};
    let turned = PI - radians;
    // The remainder is a library call, and most angles need none.
    PI - if (0.0..TAU).contains(&turned) { turned } else { turned.rem_euclid(TAU) }
}
