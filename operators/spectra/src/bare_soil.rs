//! Spectral-index rules that tell bare soil from vegetation, water, shadow and crop residue.

use soilflow_records::{Band, Patch};

/// Bare soils reach an NDVI of about 0.3 where iron oxides or organic matter steepen the red.
const MAX_NDVI: f32 = 0.30;
/// Below this near-infrared reflectance a pixel is shadow or water.
const MIN_NEAR_INFRARED: f32 = 0.04;
/// Cellulose absorbs at 2100 nm and soil does not, so soil's index is near zero or below.
const MAX_CELLULOSE_INDEX: f32 = 0.015;
/// Plant matter, living or dry, is much darker at 2200 nm than at 1600 nm.
const MAX_NBR2: f32 = 0.15;

/// Why bare soil could not be picked out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BareSoilError {
    /// No index that detects plants can be computed.
    #[error(
        "bare soil cannot be told from plants without red and near-infrared bands, \
         green and red bands, or bands near 1600 and 2200 nm"
    )]
    NoIndex,
    /// The patch's size contradicts the band list.
    #[error("the patch does not hold one value for each band and pixel")]
    Shape,
}

/// Clears `usable` for every pixel that is not bare soil, by the rules that the bands allow.
pub fn keep_bare_soil(bands: &[Band], patch: &mut Patch) -> Result<(), BareSoilError> {
    if !crate::fits(bands, patch) {
        return Err(BareSoilError::Shape);
    }
    let pixels = patch.usable.len();
    let plane = |centre_nm: f64, within_nm: f64| {
        let offsets = bands.iter().map(|band| (band.wavelength_nm.0 - centre_nm).abs());
        let nearest = offsets.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        let (band, _) = nearest.filter(|&(_, offset_nm)| offset_nm <= within_nm)?;
        Some(&patch.reflectance[band * pixels..][..pixels])
    };
    let (green, red, infrared) = (plane(555.0, 35.0), plane(660.0, 35.0), plane(842.0, 80.0));
    let shortwave = plane(1610.0, 60.0).zip(plane(2190.0, 60.0));
    let cellulose = plane(2030.0, 15.0).zip(plane(2100.0, 15.0)).zip(plane(2210.0, 15.0));
    if red.zip(infrared.or(green)).is_none() && shortwave.is_none() {
        return Err(BareSoilError::NoIndex);
    }

    let usable = &mut patch.usable;
    let contrast = |a: f32, b: f32| (a - b) / (a + b);
    match (green, red, infrared) {
        (_, Some(red), Some(infrared)) => {
            keep(usable, [infrared, red], |[infrared, red]| contrast(infrared, red) <= MAX_NDVI);
        }
        (Some(green), Some(red), None) => keep(usable, [red, green], |[red, green]| red > green),
        _ => {}
    }
    if let Some(infrared) = infrared {
        keep(usable, [infrared], |[infrared]| infrared >= MIN_NEAR_INFRARED);
        // Water and snow darken towards the infrared, as soil never does: NDWI > 0.
        if let Some(visible) = green.or(red) {
            keep(usable, [infrared, visible], |[infrared, visible]| infrared > visible);
        }
    }
    if let Some(((before, trough), after)) = cellulose {
        keep(usable, [before, trough, after], |[before, trough, after]| {
            0.5 * (before + after) - trough <= MAX_CELLULOSE_INDEX
        });
    }
    // Clay also absorbs at 2200 nm, so NBR2 serves only where nothing sharper does.
    if let Some((short, long)) = shortwave.filter(|_| cellulose.is_none() || red.is_none()) {
        keep(usable, [short, long], |[short, long]| contrast(short, long) <= MAX_NBR2);
    }
    Ok(())
}

/// Each rule says what soil is like, so that a NaN fails it.
fn keep<const N: usize>(
    usable: &mut [bool],
    planes: [&[f32]; N],
    is_soil: impl Fn([f32; N]) -> bool,
) {
    let planes = planes.map(|plane| &plane[..usable.len()]);
    for (pixel, usable) in usable.iter_mut().enumerate() {
        *usable &= is_soil(planes.map(|plane| plane[pixel]));
    }
}
