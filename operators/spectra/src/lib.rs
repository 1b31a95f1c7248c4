//! Features of reflectance spectra: which pixels are bare soil, what describes a patch of them,
//! and how one sensor's bands map onto another's.

mod bare_soil;
mod features;
mod resample;
mod spatial;
mod transforms;

pub use bare_soil::{BareSoilError, keep_bare_soil};
pub use features::Features;
pub use resample::{Resampler, Uncovered};
pub use spatial::GRID_SIDE;

use soilflow_records::{Band, Patch};

/// Whether the patch holds exactly one value per band and pixel.
fn fits(bands: &[Band], patch: &Patch) -> bool {
    let pixels = patch.usable.len();
    patch.height.checked_mul(patch.width) == Some(pixels)
        && pixels.checked_mul(bands.len()) == Some(patch.reflectance.len())
}
