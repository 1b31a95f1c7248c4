//! Features of reflectance spectra: which pixels are bare soil, what describes a patch of them,
//! and how one sensor's bands map onto another's.

mod bare_soil;
mod features;
mod footprint;
mod gram;
mod resample;
mod spatial;
mod transforms;
mod tridiagonal;

pub use bare_soil::{BareSoilError, keep_bare_soil, keep_cloudless, mistaken_for_soil};
pub use features::Features;
pub use footprint::GRID_SIDE;
pub use resample::{Resampler, Uncovered};

use soilflow_records::{Band, Patch};

/// Whether the patch holds exactly one value per band and pixel.
fn fits(bands: &[Band], patch: &Patch) -> bool {
    let pixels = patch.usable.len();
    patch.height.checked_mul(patch.width) == Some(pixels)
        && pixels.checked_mul(bands.len()) == Some(patch.reflectance.len())
}
