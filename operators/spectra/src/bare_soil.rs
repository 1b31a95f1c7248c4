//! Spectral rules that tell bare soil from cloud, vegetation, water, shadow and crop residue.

use soilflow_records::{Band, Patch};

/// Bare soils reach an NDVI of about 0.3 where iron oxides or organic matter steepen the red.
const MAX_NDVI: f32 = 0.30;
/// Some reach this. They pass where narrow bands show that neither chlorophyll nor cellulose is why.
const MAX_NDVI_WITHOUT_CHLOROPHYLL: f32 = 0.45;
/// The depth of the trough at 680 nm, as a share of the line from 620 to 750 nm.
const MAX_CHLOROPHYLL_DEPTH: f32 = 0.06;
/// Below this near-infrared reflectance a pixel is shadow or water.
const MIN_NEAR_INFRARED: f32 = 0.04;
/// Cellulose absorbs at 2100 nm and soil does not, so soil's index is near zero or below.
const MAX_CELLULOSE_INDEX: f32 = 0.015;
/// The same as a share of the reflectance beside the trough, for dark residue.
const MAX_CELLULOSE_DEPTH: f32 = 0.06;
/// Plant matter, living or dry, is much darker at 2200 nm than at 1600 nm.
const MAX_NBR2: f32 = 0.15;
/// Beside [`RESIDUE_WEIGHTS`], NBR2 has only to catch fresh straw, and can spare more clays.
const MAX_NBR2_WITH_SHAPE: f32 = 0.18;
/// The log odds that a pixel is residue are [`RESIDUE_BIAS`] plus these times the logs of green/blue,
/// red/green, NIR/red, 1610 nm/NIR and 2190 nm/1610 nm. `docs/soil-model.md` says how they were fitted.
const RESIDUE_WEIGHTS: [f32; 5] = [-9.7, -1.2, 2.2, 3.7, -14.2];
const RESIDUE_BIAS: f32 = -1.95;
/// Over clear land, blue is less than this above half of red: the haze test of Fmask (Zhu and
/// Woodcock 2012).
const MAX_HAZE: f32 = 0.08;
/// With this many bands a soil model finds residue unlike the soil that it learned from.
const BANDS_OF_A_SPECTROMETER: usize = 20;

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

/// The bands that the rules use, each as its index or as its plane of pixels.
struct Colours<T> {
    blue: Option<T>,
    green: Option<T>,
    red: Option<T>,
    infrared: Option<T>,
    /// Near 1610 and 2190 nm.
    shortwave: [Option<T>; 2],
    /// The trough at 680 nm between its shoulders.
    chlorophyll: Option<[T; 3]>,
    /// The trough at 2100 nm between its shoulders.
    cellulose: Option<[T; 3]>,
}

impl<T> Colours<T> {
    fn of(bands: &[Band], take: impl Fn(usize) -> T) -> Colours<T> {
        let near = |centre_nm: f64, within_nm: f64| {
            let offsets = bands.iter().map(|band| (band.wavelength_nm.0 - centre_nm).abs());
            let nearest = offsets.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
            nearest.filter(|&(_, offset_nm)| offset_nm <= within_nm).map(|(band, _)| take(band))
        };
        let chlorophyll = || Some([near(620.0, 10.0)?, near(680.0, 10.0)?, near(750.0, 10.0)?]);
        let cellulose = || Some([near(2030.0, 15.0)?, near(2100.0, 15.0)?, near(2210.0, 15.0)?]);
        Colours {
            blue: near(480.0, 35.0),
            green: near(555.0, 35.0),
            red: near(660.0, 35.0),
            infrared: near(842.0, 80.0),
            shortwave: [near(1610.0, 60.0), near(2190.0, 60.0)],
            chlorophyll: chlorophyll(),
            cellulose: cellulose(),
        }
    }
}

/// The planes of a patch, and which of its pixels are usable.
fn planes<'a>(
    bands: &[Band],
    patch: &'a mut Patch,
) -> Result<(Colours<&'a [f32]>, &'a mut [bool]), BareSoilError> {
    if !crate::fits(bands, patch) {
        return Err(BareSoilError::Shape);
    }
    let (pixels, values): (usize, &'a [f32]) = (patch.usable.len(), &patch.reflectance);
    Ok((Colours::of(bands, |band| &values[band * pixels..][..pixels]), &mut patch.usable))
}

/// What these bands would take for bare soil, such as `crop residue`. `None` if they tell both that
/// and cloud from it.
pub fn mistaken_for_soil(bands: &[Band]) -> Option<&'static str> {
    let Colours { blue, green, red, infrared, shortwave, cellulose, .. } =
        Colours::of(bands, |_| ());
    let is_spectrometer = bands.len() >= BANDS_OF_A_SPECTROMETER && infrared.is_some();
    let shows_residue = cellulose.is_some() || shortwave == [Some(()); 2] || is_spectrometer;
    match (blue.or(green).and(red).is_some(), shows_residue) {
        (true, true) => None,
        (true, false) => Some("crop residue"),
        (false, true) => Some("cloud"),
        (false, false) => Some("cloud and crop residue"),
    }
}

/// Clears `usable` for every pixel that is bright and white, for a scene that has no cloud mask.
pub fn keep_cloudless(bands: &[Band], patch: &mut Patch) -> Result<(), BareSoilError> {
    let (Colours { blue, green, red, shortwave: [short, long], .. }, usable) =
        planes(bands, patch)?;
    // Soil brightens from blue through green to red by more than these ratios.
    let visible = blue.map(|blue| (blue, 0.75)).or(green.map(|green| (green, 0.87)));
    let (Some((visible, whiteness)), Some(red)) = (visible, red) else { return Ok(()) };
    // Pale soil goes on brightening into the shortwave infrared, where water droplets absorb.
    keep(usable, [visible, red, long.or(short).unwrap_or(visible)], |[visible, red, shortwave]| {
        visible - 0.5 * red <= MAX_HAZE || visible <= whiteness * red || visible <= 0.8 * shortwave
    });
    Ok(())
}

/// Clears `usable` for every clear pixel that is not bare soil, by the rules that the bands allow.
pub fn keep_bare_soil(bands: &[Band], patch: &mut Patch) -> Result<(), BareSoilError> {
    let (colours, usable) = planes(bands, patch)?;
    let Colours { green, red, infrared, shortwave: [short, long], .. } = colours;
    if red.zip(infrared.or(green)).is_none() && short.zip(long).is_none() {
        return Err(BareSoilError::NoIndex);
    }
    match (green, red, infrared) {
        (_, Some(red), Some(infrared)) => match colours.cellulose.and(colours.chlorophyll) {
            Some([before, trough, after]) => {
                keep(usable, [infrared, red, before, trough, after], is_leafless)
            }
            None => {
                keep(usable, [infrared, red], |[infrared, red]| contrast(infrared, red) <= MAX_NDVI)
            }
        },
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
    drop_residue(&colours, usable);
    Ok(())
}

fn is_leafless([infrared, red, before, trough, after]: [f32; 5]) -> bool {
    let line = before + (after - before) * (680.0 - 620.0) / (750.0 - 620.0);
    let has_trough = trough < (1.0 - MAX_CHLOROPHYLL_DEPTH) * line;
    contrast(infrared, red) <= if has_trough { MAX_NDVI } else { MAX_NDVI_WITHOUT_CHLOROPHYLL }
}

fn drop_residue(colours: &Colours<&[f32]>, usable: &mut [bool]) {
    let Colours { blue, green, red, infrared, shortwave: [short, long], cellulose, .. } = *colours;
    if let Some(cellulose) = cellulose {
        keep(usable, cellulose, |[before, trough, after]| {
            let shoulders = 0.5 * (before + after);
            shoulders - trough <= MAX_CELLULOSE_INDEX.min(MAX_CELLULOSE_DEPTH * shoulders)
        });
    }
    // Clay also absorbs at 2200 nm, so broad bands serve only where nothing sharper does.
    let Some((short, long)) = short.zip(long).filter(|_| cellulose.is_none() || red.is_none())
    else {
        return;
    };
    let (Some(blue), Some(green), Some(red), Some(infrared)) = (blue, green, red, infrared) else {
        return keep(usable, [short, long], |[short, long]| contrast(short, long) <= MAX_NBR2);
    };
    keep(usable, [blue, green, red, infrared, short, long], |pixel| {
        let steps = pixel.windows(2).map(|pair| (pair[1] / pair[0]).ln());
        let odds: f32 = steps.zip(RESIDUE_WEIGHTS).map(|(step, weight)| step * weight).sum();
        contrast(pixel[4], pixel[5]) <= MAX_NBR2_WITH_SHAPE && RESIDUE_BIAS + odds <= 0.0
    });
}

fn contrast(a: f32, b: f32) -> f32 {
    (a - b) / (a + b)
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
