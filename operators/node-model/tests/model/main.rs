//! The node model through its public interface.

mod moisture;
mod recalibration;
mod shipped;
mod soilx;
mod training;

use soilflow_node_model::NodeModel;
use soilflow_records::{Estimate, Real, real};

/// The 3CL estimates of one row.
fn estimates(
    model: &NodeModel,
    permittivity: Option<f64>,
    volts: [Real; 7],
) -> [Option<Estimate>; 6] {
    model.estimate_all(&[(permittivity, volts)])[0]
}

/// Made-up voltages of a moist loam, with the given reading at 1450 nm.
fn loam(water_band_volts: f64) -> [Real; 7] {
    [1.5, 1.6, 0.2, 0.9, water_band_volts, 0.5, 0.15].map(real)
}

/// What failed VNIR modules report.
fn failed_modules() -> [[Real; 7]; 7] {
    let flat = |volts| [real(volts); 7];
    let millivolts = loam(0.1).map(|volts| volts * 1000.0);
    [flat(0.0), flat(0.2), flat(3.3), loam(0.0), loam(3.3), loam(-0.5), millivolts]
}
