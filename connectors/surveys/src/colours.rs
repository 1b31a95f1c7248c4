//! Which band of an orthomosaic is which colour, and what value is full brightness.

use gdal::Metadata;
use gdal::raster::{ColorInterpretation, GdalDataType, RasterBand};
use soilflow_formats::{Context, Setting};
use soilflow_geodata::toolkit::{Image, band_named};
use soilflow_records::{Kind, Real, real};

use crate::error::{Error, Result, refuse};
use crate::raster::{sample, value_bands};

/// Each colour's name, and the band of a MicaSense RedEdge-MX with the range that may stand for it, in nm.
const COLOURS: [(&str, f64, [f64; 2]); 5] = [
    ("red", 668.0, [620.0, 690.0]),
    ("green", 560.0, [520.0, 600.0]),
    ("blue", 475.0, [430.0, 510.0]),
    ("rededge", 717.0, [695.0, 750.0]),
    ("nir", 842.0, [760.0, 950.0]),
];
/// What stands for full brightness in some program or other. Reflectance may exceed 1 a little.
const FULL_SCALES: [(f64, f64); 6] = [
    (1.0, 1.5),
    (100.0, 100.0),
    (255.0, 255.0),
    (1e4, 1e4),
    (32768.0, 32768.0),
    (65535.0, 65535.0),
];

soilflow_records::record! {
    /// The bands of an orthomosaic, from 1.
    pub(crate) struct Colours {
        pub red: usize,
        pub green: usize,
        pub blue: Option<usize>,
        pub red_edge: Option<usize>,
        pub nir: Option<usize>,
        /// From stored values to the range 0 to 1.
        pub scale: Real,
    }
}

impl Colours {
    /// The colours of an image, and the same in words.
    pub fn of(kind: Kind, image: &Image, context: &Context) -> Result<(Colours, String)> {
        let (bands, constant) = (value_bands(image)?, |name| context.mapping?.constant(name));
        let wavelengths = match constant("bands") {
            Some(list) => listed(&list, &bands, image.bands()?.len())?,
            None => stated(kind, &bands),
        };
        let nearest = |(_, centre_nm, [low, high]): (&str, f64, [f64; 2])| {
            let known = bands
                .iter()
                .zip(&wavelengths)
                .filter_map(|((number, _), nm)| Some((*number, (*nm)?)));
            let fitting = known.filter(|(_, nm)| (low..=high).contains(nm));
            fitting.min_by_key(|(_, nm)| real((nm - centre_nm).abs())).map(|(number, _)| number)
        };
        let found = COLOURS.map(nearest);
        let [Some(red), Some(green), blue, red_edge, nir] = found else {
            if kind == Kind::Photos || bands.len() < 2 {
                refuse!(
                    "an orthomosaic needs bands of red, green and a third colour; this has {}",
                    bands.len()
                );
            }
            let usual: &[&str] = match bands.len() {
                4 => &["green", "red", "rededge", "nir"],
                _ => &["blue", "green", "red", "rededge", "nir"],
            };
            let example: Vec<&str> =
                usual.iter().copied().chain(std::iter::repeat("other")).take(bands.len()).collect();
            let problem = format!(
                "nothing says which of its {} bands are red, green, red edge and NIR",
                bands.len()
            );
            let bands = Setting::entry("constants", "bands", example);
            return Err(Error(context.need(kind, &problem, [bands.ask("in the file's order")])));
        };
        if kind == Kind::Photos && blue.is_none() {
            refuse!("it has no blue band, so it is not an RGB orthomosaic; send it as drone");
        }
        let (scale, is_assumed) = scale(image, nir.unwrap_or(green), constant("scale"))?;
        let described = COLOURS
            .iter()
            .zip(found)
            .filter_map(|((name, ..), band)| Some(format!("{name} is band {}", band?)));
        let described = format!(
            "{}; full brightness {} {:.0}",
            described.collect::<Vec<_>>().join(", "),
            if is_assumed { "assumed" } else { "is" },
            scale.recip()
        );
        Ok((Colours { red, green, blue, red_edge, nir, scale: real(scale) }, described))
    }
}

/// The wavelength of a colour's name or letter, or a number in nm.
fn wavelength_nm(name: &str) -> Option<f64> {
    let name = name.trim().to_lowercase().replace([' ', '_', '-'], "");
    let letters = ["r", "g", "b", "re", "n"].iter().position(|letters| *letters == name);
    let colour = letters
        .or(COLOURS.iter().position(|colour| colour.0 == name))
        .map(|index| COLOURS[index].1);
    let number = || name.parse().ok().filter(|nm| (300.0..3000.0).contains(nm));
    colour.or_else(number).or_else(|| Some(band_named(&name)?.wavelength_nm.0))
}

/// The mapping's list, which may leave out an alpha band.
fn listed(
    list: &str,
    bands: &[(usize, RasterBand)],
    with_alpha: usize,
) -> Result<Vec<Option<f64>>> {
    let names: Vec<&str> = list.split(',').map(str::trim).collect();
    if names.len() != bands.len() && names.len() != with_alpha {
        refuse!("the mapping lists {} bands, and the file has {}", names.len(), bands.len());
    }
    let read = |(index, (number, _)): (usize, &(usize, RasterBand))| {
        let name = names[if names.len() == with_alpha { number - 1 } else { index }];
        match wavelength_nm(name) {
            None if !["other", "alpha", "thermal", "pan"]
                .contains(&name.to_lowercase().as_str()) =>
            {
                refuse!(
                    "the mapping's band {name:?} is none of red, green, blue, rededge, nir, other, or a wavelength in nm"
                )
            }
            known => Ok(known),
        }
    };
    bands.iter().enumerate().map(read).collect()
}

/// What the file says of its bands.
fn stated(kind: Kind, bands: &[(usize, RasterBand)]) -> Vec<Option<f64>> {
    let named = |(_, band): &(usize, RasterBand)| {
        let tagged = band.metadata_item("wavelength", "").and_then(|number| wavelength_nm(&number));
        tagged.or_else(|| wavelength_nm(&band.description().ok()?))
    };
    let wavelengths: Vec<_> = bands.iter().map(named).collect();
    // TIFF writers mark the first three of any number of bands as red, green and blue.
    let is_rgb = bands.len() == 3 || (kind == Kind::Photos && bands.len() == 4);
    if wavelengths.iter().any(Option::is_some) || !is_rgb {
        return wavelengths;
    }
    let order = [
        ColorInterpretation::RedBand,
        ColorInterpretation::GreenBand,
        ColorInterpretation::BlueBand,
    ];
    let marked = |(_, band): &(usize, RasterBand)| {
        order.iter().position(|colour| *colour == band.color_interpretation())
    };
    let is_marked = bands.iter().filter_map(marked).count() == 3;
    let colour = |(index, band)| {
        if is_marked { marked(band) } else { Some(index).filter(|index| *index < 3) }
    };
    bands.iter().enumerate().map(|band| Some(COLOURS[colour(band)?].1)).collect()
}

/// The scale, and whether it is only inferred from the values of the brightest band.
fn scale(image: &Image, brightest: usize, mapped: Option<String>) -> Result<(f64, bool)> {
    let is_usable = |scale: &f64| scale.is_finite() && *scale > 0.0;
    let bands = image.bands()?;
    if let Some(text) = mapped {
        let scale = text.parse().ok().filter(is_usable);
        return Ok((
            scale.ok_or_else(|| format!("the mapping's scale, {text}, is not a number above 0"))?,
            false,
        ));
    }
    let band = &bands[brightest - 1];
    if let Some(scale) = band.scale().filter(|scale| is_usable(scale) && *scale != 1.0) {
        return Ok((scale, false));
    }
    let least = match band.band_type() {
        GdalDataType::UInt8 => return Ok((1.0 / 255.0, false)),
        GdalDataType::Float32 | GdalDataType::Float64 => 1.0,
        _ => 255.0,
    };
    let mut values = sample(image, brightest)?;
    values.sort_by(f32::total_cmp);
    let bright = values.get(values.len() * 99 / 100).map_or(0.0, |value| f64::from(*value));
    let full = FULL_SCALES.iter().find(|(full, most)| *full >= least && bright <= *most);
    Ok((full.map_or(bright, |(full, _)| *full).recip(), true))
}
