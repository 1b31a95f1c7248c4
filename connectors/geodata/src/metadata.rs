//! What a raster's own tags, or its ENVI header, say of it.

use gdal::Metadata;
use gdal::raster::{ColorInterpretation, RasterBand};
use soilflow_records::Time;

use crate::bands::{self, plain};
use crate::draft::Channel;
use crate::error::{Result, reject};
use crate::hints::parse_time;
use crate::intake::Opened;

/// `TIFFTAG_DATETIME` is not among them: it tells when the file was written.
const TIME_KEYS: [&str; 8] = [
    "acquisitiontime",
    "acquisitiondatetime",
    "acquisitiondate",
    "starttime",
    "sensingtime",
    "datetime",
    "time",
    "date",
];

/// The first of some tags, whatever its case and separators.
fn tag(owner: &impl Metadata, keys: &[&str]) -> Option<String> {
    let entries = owner.metadata_domain("")?;
    let pairs = || entries.iter().filter_map(|entry| entry.split_once('='));
    let value = keys.iter().find_map(|key| pairs().find(|(name, _)| plain(name) == *key))?.1;
    Some(value.trim().to_owned())
}

fn number(owner: &impl Metadata, keys: &[&str]) -> Option<f64> {
    tag(owner, keys)?.parse().ok().filter(|number: &f64| number.is_finite())
}

pub(crate) fn time(file: &Opened) -> Option<Time> {
    let tagged = |key| parse_time(&tag(&file.raster.dataset, &[key])?);
    let stated = file.header.text("acquisition time").and_then(parse_time);
    stated.or_else(|| TIME_KEYS.into_iter().find_map(tagged))
}

pub(crate) fn sensor(file: &Opened) -> Option<String> {
    let stated = file.header.text("sensor type").map(str::to_owned);
    stated.or_else(|| tag(&file.raster.dataset, &["sensor", "sensortype"]))
}

/// One channel per band of a file.
pub(crate) fn channels(file: &Opened, index: usize) -> Result<Vec<Channel>> {
    let dataset = &file.raster.dataset;
    let mut channels = Vec::new();
    for band in 1..=dataset.raster_count() {
        let mut channel = tagged(&file.raster.band(band)?, index, band)?;
        channel.scale = channel.scale.or_else(|| {
            let factor = number(dataset, &["reflectancescalefactor"]).map(f64::recip);
            factor.or_else(|| number(dataset, &["scalefactor"]))
        });
        channel.offset = channel.offset.or_else(|| number(dataset, &["addoffset"]));
        channels.push(channel);
    }
    apply_header(file, &mut channels)?;
    Ok(channels)
}

fn tagged(band: &RasterBand, file: usize, number_in_file: usize) -> Result<Channel> {
    check_unit(&tag(band, &["units", "unit"]).unwrap_or_else(|| band.unit()))?;
    let centre = number(band, &["wavelength", "centralwavelength", "centerwavelength"]);
    let fwhm = number(band, &["fwhm"]);
    Ok(Channel {
        file,
        band: number_in_file,
        name: band.description().ok().filter(|name| !name.is_empty()),
        spectral: centre.map(|centre| bands::measured(centre, fwhm)),
        good: number(band, &["bbl"]) != Some(0.0),
        is_alpha: band.color_interpretation() == ColorInterpretation::AlphaBand,
        // 1 and 0 are what writers put when they know nothing.
        scale: band
            .scale()
            .filter(|scale| *scale != 1.0)
            .or_else(|| number(band, &["scalefactor"])),
        offset: band
            .offset()
            .filter(|offset| *offset != 0.0)
            .or_else(|| number(band, &["addoffset"])),
        nodata: band.no_data_value().into_iter().collect(),
    })
}

/// Refuses a unit of radiance, such as W/m²/sr/µm.
pub(crate) fn check_unit(unit: &str) -> Result<()> {
    let mut words = unit.split(|letter: char| !letter.is_ascii_alphabetic()).map(str::to_lowercase);
    if words.any(|word| word == "sr" || word == "radiance") && plain(unit) != "sr" {
        reject!("it holds radiance ({unit}), not surface reflectance");
    }
    Ok(())
}

fn apply_header(file: &Opened, channels: &mut [Channel]) -> Result<()> {
    let (header, count) = (&file.header, channels.len());
    check_unit(header.text("data units").unwrap_or_default())?;
    let list = |key| header.numbers(key, count);
    let unit = header.text("wavelength units").unwrap_or_default().to_lowercase();
    let is_length = !["index", "wavenumber", "ghz", "mhz"].contains(&unit.as_str());
    let (centres, widths, good) = (list("wavelength")?, list("fwhm")?, list("bbl")?);
    let (gains, offsets) = match list("data reflectance gain values")? {
        Some(gains) => (Some(gains), list("data reflectance offset values")?),
        None => (list("data gain values")?, list("data offset values")?),
    };
    let (factor, nodata) =
        (header.number("reflectance scale factor")?, header.number("data ignore value")?);
    let names: Vec<_> = header.text("band names").unwrap_or_default().split(',').collect();
    for (index, channel) in channels.iter_mut().enumerate() {
        let of = |values: &Option<Vec<f64>>| values.as_ref().map(|values| values[index]);
        if let Some(centre) = of(&centres).filter(|_| is_length) {
            channel.spectral = Some(bands::measured(centre, of(&widths)));
        }
        if names.len() == count && !names[index].trim().is_empty() {
            channel.name = Some(names[index].trim().to_owned());
        }
        channel.good &= of(&good) != Some(0.0);
        channel.nodata.extend(nodata);
        let gain = of(&gains).filter(|gain| *gain != 1.0);
        if gain.is_some() || factor.is_some() {
            channel.scale = Some(gain.unwrap_or(1.0) / factor.unwrap_or(1.0));
        }
        if let Some(offset) = of(&offsets).filter(|offset| *offset != 0.0) {
            channel.offset = Some(offset / factor.unwrap_or(1.0));
        }
    }
    Ok(())
}
