//! A sample of a scene's pixels, to see whether its metadata makes reflectance of them.

use gdal::raster::RasterBand;

use crate::draft::Channel;
use crate::error::{Result, reject};
use crate::gather::{Gathering, Pick};
use crate::intake::Opened;

/// Pixels sampled along each side.
const LATTICE: usize = 32;
/// The same for a large remote file without overviews, where each costs a block's download.
const SPARSE_LATTICE: usize = 3;
const SMALL_PIXELS: usize = 256 * 256;
/// Snow and cloud reach a little above 1; a median above this is not reflectance.
pub(crate) const MAX_REFLECTANCE: f64 = 1.5;
/// Even clear water has brighter pixels than this.
const MIN_BRIGHTEST: f64 = 0.005;
/// Atmospheric correction leaves water down to about here in a band.
const NOISE_FLOOR: f64 = -0.005;

/// Drops channels that hold no data, infers a scale of 1, and refuses an impossible scale or offset.
pub(crate) fn check(files: &[Opened], channels: &mut Vec<Channel>) -> Result<()> {
    let mut samples = Vec::new();
    for group in channels.chunk_by(|a, b| a.file == b.file) {
        let file = &files[group[0].file];
        let values = sample(file, group).map_err(|error| error.within(&file.label))?;
        // Products blank their bad bands, with nodata or with zeros, and do not always say so.
        let is_blank = |band: &Vec<f64>| band.iter().all(|value| *value == 0.0);
        let all_blank = values.iter().all(is_blank);
        samples
            .extend(values.into_iter().map(|band| (all_blank || !is_blank(&band)).then_some(band)));
    }
    let mut kept = samples.iter().map(Option::is_some);
    channels.retain(|_| kept.next() == Some(true));
    let samples: Vec<Vec<f64>> = samples.into_iter().flatten().collect();

    let unscaled = channels.iter().zip(&samples).filter(|(channel, _)| channel.scale.is_none());
    let unscaled: Vec<f64> = unscaled.flat_map(|(_, values)| values.iter().copied()).collect();
    let fractions = unscaled.iter().any(|value| value.fract() != 0.0);
    if fractions && median(unscaled).is_some_and(|median| median <= MAX_REFLECTANCE) {
        channels.iter_mut().for_each(|channel| channel.scale = channel.scale.or(Some(1.0)));
    }
    check_range(channels, &samples)
}

fn check_range(channels: &[Channel], samples: &[Vec<f64>]) -> Result<()> {
    let mut all = Vec::new();
    for (channel, values) in channels.iter().zip(samples) {
        let (Some(scale), offset) = (channel.scale, channel.offset.unwrap_or(0.0)) else {
            return Ok(());
        };
        if !(scale.is_finite() && scale > 0.0 && offset.is_finite()) {
            reject!(
                "its scale is {scale} and its offset {offset}: the scale must be above 0, and both finite"
            );
        }
        let reflectance: Vec<f64> = values.iter().map(|value| value * scale + offset).collect();
        all.extend(&reflectance);
        // Over crops, an offset applied twice leaves the infrared bands positive.
        if offset < 0.0 && median(reflectance).is_some_and(|median| median < NOISE_FLOOR) {
            return negative(offset);
        }
    }
    let brightest = all.iter().copied().fold(f64::MIN, f64::max);
    let (Some(median), Some(first)) = (median(all), channels.first()) else { return Ok(()) };
    let (scale, offset) = (first.scale.unwrap_or(1.0), first.offset.unwrap_or(0.0));
    if median < 0.0 && offset < 0.0 {
        return negative(offset);
    }
    if !(0.0..=MAX_REFLECTANCE).contains(&median) || brightest < MIN_BRIGHTEST {
        reject!(
            "its values are not reflectance from 0 to 1: with scale {scale} and offset {offset} \
             their median is {median:.5}; if it is reflectance, correct `scale` or `nodata` in a sidecar"
        );
    }
    Ok(())
}

fn negative(offset: f64) -> Result<()> {
    reject!(
        "the declared offset {offset} makes most pixels negative; if the provider has already \
         applied it, set `offset = 0` in a sidecar"
    )
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Per channel, the stored values on a lattice, without nodata.
fn sample(file: &Opened, channels: &[Channel]) -> Result<Vec<Vec<f64>>> {
    let raster = &file.raster;
    let bands = channels.iter().map(|channel| raster.band(channel.band).map(coarsest));
    let bands = bands.collect::<Result<Vec<_>>>()?;
    let (width, height) = bands[0].size();
    let costly = raster.is_remote() && width == file.grid.width && width * height > SMALL_PIXELS;
    let side = if costly { SPARSE_LATTICE } else { LATTICE };
    let (columns, rows) = (side.min(width), side.min(height));
    let picks: Vec<Pick> = (0..columns * rows)
        .map(|slot| Pick {
            slot,
            column: (2 * (slot % columns) + 1) * width / (2 * columns),
            row: (2 * (slot / columns) + 1) * height / (2 * rows),
        })
        .collect();
    let mut values = vec![f32::NAN; picks.len() * bands.len()];
    Gathering::of(raster, &bands[0], &picks).fill(&bands, &mut values)?;
    // Zero in every band is a margin that nobody declared.
    let filled: Vec<bool> = (0..picks.len())
        .map(|slot| values[slot..].iter().step_by(picks.len()).any(|value| *value != 0.0))
        .collect();
    let valid = |(plane, channel): (&[f32], &Channel)| {
        let is_nodata = |value: f32| channel.nodata.iter().any(|nodata| *nodata as f32 == value);
        let plane =
            plane.iter().zip(&filled).filter(|(_, filled)| **filled).map(|(value, _)| *value);
        plane.filter(|value| value.is_finite() && !is_nodata(*value)).map(f64::from).collect()
    };
    Ok(values.chunks(picks.len()).zip(channels).map(valid).collect())
}

/// The smallest overview that still fills the lattice, or else the band.
fn coarsest(band: RasterBand<'_>) -> RasterBand<'_> {
    let count = band.overview_count().unwrap_or(0) as usize;
    let overviews = (0..count).filter_map(|index| band.overview(index).ok());
    let fitting = overviews.filter(|overview| overview.x_size().min(overview.y_size()) >= LATTICE);
    fitting.min_by_key(RasterBand::x_size).unwrap_or(band)
}
