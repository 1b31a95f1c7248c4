//! Rasters in the archive, and those of ECa, elevation or yield.

use std::path::{Path, PathBuf};

use gdal::Metadata;
use gdal::raster::{ColorInterpretation, RasterBand};
use soilflow_formats::{Context, Conversion, survey_bands};
use soilflow_geodata::toolkit::{Image, Kernel, parse_crs};
use soilflow_records::{Kind, Lattice, Patch, Real, Surface, real};

use crate::error::{Error, Result, refuse};
use crate::layer::missing;
use crate::rows::mapped_crs;
use crate::source::{CRS_NAME, OVERVIEWS_NAME, StagedFiles};

soilflow_records::record! {
    /// A raster in its entry of the archive.
    pub(crate) struct KeptRaster {
        name: String,
        has_overviews: bool,
        crs: String,
        pub pixel_m: Real,
    }

    /// The band of one surface.
    pub(crate) struct Plane {
        name: String,
        /// From 1.
        band: usize,
        stored: Stored,
        conversion: Conversion,
    }

    /// How a band stores its values.
    pub(crate) struct Stored {
        scale: Real,
        offset: Real,
        /// The mapping's codes for no data.
        missing: Vec<Real>,
    }
}

impl KeptRaster {
    /// Checks and opens a staged raster.
    pub fn check(
        kind: Kind,
        source: &StagedFiles,
        context: &Context,
    ) -> Result<(Image, KeptRaster)> {
        Image::prepare(&source.path())?;
        let overviews = Some(source.staged.path(OVERVIEWS_NAME)).filter(|path| path.exists());
        let beside = || {
            std::fs::read_to_string(source.staged.path(CRS_NAME))
                .or_else(|_| mapped_crs(kind, context))
        };
        let image = Image::open(&source.path(), overviews.as_deref(), beside)?;
        let kept = KeptRaster {
            name: source.name.into(),
            has_overviews: overviews.is_some(),
            crs: image.crs.clone(),
            pixel_m: real(image.pixel_m),
        };
        Ok((image, kept))
    }

    pub fn open(&self, archive: &Path, entry: &str) -> Result<Image> {
        let path = |name: &str| -> Result<PathBuf> {
            Some(archive.join(entry).join(name))
                .filter(|path| path.exists())
                .ok_or_else(|| missing(entry))
        };
        let overviews = self.has_overviews.then(|| path(OVERVIEWS_NAME)).transpose()?;
        Ok(Image::open(&path(&self.name)?, overviews.as_deref(), || Ok(self.crs.clone()))?)
    }
}

/// The bands that are not transparency, each with its number from 1.
pub(crate) fn value_bands(image: &Image) -> Result<Vec<(usize, RasterBand<'_>)>> {
    let is_value =
        |band: &RasterBand| band.color_interpretation() != ColorInterpretation::AlphaBand;
    Ok((1..).zip(image.bands()?).filter(|(_, band)| is_value(band)).collect())
}

/// A band's description, or else `band 2`.
pub(crate) fn band_name(number: usize, band: &RasterBand) -> String {
    band.description()
        .ok()
        .filter(|name| !name.trim().is_empty())
        .unwrap_or(format!("band {number}"))
}

/// Values from all over a band. A band that is known to have none is refused.
pub(crate) fn sample(image: &Image, band: usize) -> Result<Vec<f32>> {
    match image.sample(band)? {
        (values, true) if values.is_empty() => refuse!("every pixel of band {band} is nodata"),
        (values, _) => Ok(values),
    }
}

impl Stored {
    fn of(band: &RasterBand, context: &Context) -> Stored {
        let codes = context.mapping.iter().flat_map(|mapping| &mapping.missing);
        let finite = |term: Option<f64>| term.filter(|term| term.is_finite());
        Stored {
            scale: real(finite(band.scale()).unwrap_or(1.0)),
            offset: real(finite(band.offset()).unwrap_or(0.0)),
            missing: codes.filter_map(|code| finite(code.parse().ok())).map(real).collect(),
        }
    }

    fn value(&self, stored: f32) -> Option<f64> {
        let is_missing = self.missing.iter().any(|code| code.0 as f32 == stored);
        (!is_missing).then(|| f64::from(stored) * self.scale.0 + self.offset.0)
    }
}

/// The surfaces of an `eca`, `elevation` or `yield` raster, and the same in words.
pub(crate) fn planes(kind: Kind, image: &Image, context: &Context) -> Result<(Vec<Plane>, String)> {
    let bands = value_bands(image)?;
    let header = |(number, band): &(usize, RasterBand)| match band.unit().as_str() {
        "" => band_name(*number, band),
        unit => format!("{} ({unit})", band_name(*number, band)),
    };
    let values = |index: usize| {
        let (number, band) = &bands[index];
        let (values, stored) =
            (sample(image, *number).map_err(|Error(cause)| cause)?, Stored::of(band, context));
        Ok(values.into_iter().filter_map(|value| stored.value(value)).collect())
    };
    let system = parse_crs(&image.crs)?;
    let is_in_feet = system.is_projected() && (system.linear_units() - 0.3048).abs() < 0.001;
    let found = survey_bands(
        kind,
        &bands.iter().map(header).collect::<Vec<_>>(),
        is_in_feet,
        values,
        context,
    )?;
    let planes = found.iter().map(|column| Plane {
        name: column.name.into(),
        band: bands[column.index].0,
        stored: Stored::of(&bands[column.index].1, context),
        conversion: column.conversion,
    });
    Ok((planes.collect(), found.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")))
}

impl Plane {
    /// The surface on a lattice, unless it has no value there.
    pub fn surface(&self, image: &Image, around: &Lattice) -> Result<Option<(String, Surface)>> {
        let convert = |window: &mut Patch| {
            for (value, usable) in window.reflectance.iter_mut().zip(&mut window.usable) {
                let converted =
                    self.stored.value(*value).and_then(|value| self.conversion.apply(value));
                (*value, *usable) =
                    (converted.unwrap_or_default() as f32, *usable && converted.is_some());
            }
        };
        let values = image
            .onto(&[self.band], around, Kernel::Smooth, convert)?
            .and_then(|mut planes| planes.pop());
        let values = values.filter(|values| values.iter().any(|value| value.is_finite()));
        Ok(values.map(|values| (self.name.clone(), Surface::Raster(*around, values))))
    }
}
