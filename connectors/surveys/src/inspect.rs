//! Taking a layer in: from its files to a checked and archived [`SurveyLayer`].

use std::path::Path;

use geo::{BoundingRect, Coord, LineString};
use soilflow_formats::Context;
use soilflow_geodata::toolkit::{Image, Staged};
use soilflow_geodata::{Bundle, to_lon_lat};
use soilflow_records::{Kind, Time, UnusableRows, real};
use soilflow_settings::Mapping;

use crate::colours::Colours;
use crate::error::{Result, refuse};
use crate::layer::{ROWS_NAME, Recipe, SurveyLayer};
use crate::raster::{self, KeptRaster};
use crate::rows::check_farmed;
use crate::source::StagedFiles;
use crate::{points, soil_map};

/// What the rows of a table or vector file come to.
pub(crate) struct Rows {
    pub bytes: Vec<u8>,
    pub bounds: [f64; 4],
    pub content: String,
    pub unusable: UnusableRows,
}

/// West, south, east and north of some points.
pub(crate) fn bounds(points: impl Iterator<Item = Coord>) -> Result<[f64; 4]> {
    let around = LineString::from_iter(points).bounding_rect().ok_or("it has no usable shape")?;
    Ok([around.min().x, around.min().y, around.max().x, around.max().y])
}

/// The context for a layer's file. Layers have no times, so `now` plays no part.
pub(crate) fn context<'a>(name: &'a str, mapping: Option<&'a Mapping>) -> Context<'a> {
    Context::new(name, mapping, Time(0), &to_lon_lat)
}

/// Checks a layer and copies it, synced, into the archive by content hash.
///
/// The original may then be removed. [`Kind::Photos`] is an RGB orthomosaic.
pub fn inspect(
    kind: Kind,
    bundle: &Bundle,
    mapping: Option<&Mapping>,
    archive: &Path,
) -> Result<SurveyLayer, String> {
    inspect_with(kind, bundle, &context(&bundle.main.to_string_lossy(), mapping), archive)
}

/// As [`inspect`], with the caller's name for the layer and its ledger for the account of columns.
pub fn inspect_with(
    kind: Kind,
    bundle: &Bundle,
    context: &Context,
    archive: &Path,
) -> Result<SurveyLayer, String> {
    context.mapping.map_or(Ok(()), |mapping| mapping.check_names(kind))?;
    take_in(kind, bundle, context, archive).map_err(|error| error.0)
}

fn take_in(kind: Kind, bundle: &Bundle, context: &Context, archive: &Path) -> Result<SurveyLayer> {
    if kind != Kind::Photos && !Kind::SURVEYS.contains(&kind) {
        refuse!("{kind} is not a kind of survey layer");
    }
    let source = StagedFiles::stage(kind, bundle, archive, context)?;
    let (bounds, content, unusable, recipe) = if source.is_raster() {
        let (image, raster) = KeptRaster::check(kind, &source, context)?;
        let bounds = image.bounds.map(|edge| edge.0);
        check_farmed(bounds)?;
        let (bands, recipe) = read_raster(kind, &image, raster, context)?;
        let (width, height) = image.bands()?[0].size();
        let content = format!("{width} × {height} pixels of {:.3} m; {bands}", image.pixel_m);
        (bounds, content, UnusableRows::default(), recipe)
    } else {
        let (rows, names) = match kind {
            Kind::Drone | Kind::Photos => refuse!("an orthomosaic is a GeoTIFF or JPEG 2000 file"),
            Kind::SoilMaps => (soil_map::read(&source, context)?, None),
            _ => points::read(kind, &source, context).map(|(rows, names)| (rows, Some(names)))?,
        };
        check_farmed(rows.bounds)?;
        let mut staged = Staged::new(archive)?;
        staged.add(ROWS_NAME, &rows.bytes[..])?;
        let recipe = match names {
            Some(names) => Recipe::Points { rows: staged.entry(), names },
            None => Recipe::Classes { rows: staged.entry() },
        };
        staged.keep(archive)?;
        (rows.bounds, rows.content, rows.unusable, recipe)
    };
    let original = source.staged.entry();
    source.staged.keep(archive)?;
    let (layer_id, bounds) = (format!("{kind}/{}", context.name), bounds.map(real));
    Ok(SurveyLayer { layer_id, kind, bounds, content, unusable, original, recipe })
}

/// A raster's bands in words, and how to read them.
fn read_raster(
    kind: Kind,
    image: &Image,
    raster: KeptRaster,
    context: &Context,
) -> Result<(String, Recipe)> {
    Ok(match kind {
        Kind::Drone | Kind::Photos => {
            let (colours, described) = Colours::of(kind, image, context)?;
            (described, Recipe::Mosaic { raster, colours })
        }
        Kind::SoilMaps => {
            let (bands, described) = soil_map::bands(image, context)?;
            (described, Recipe::ClassRaster { raster, bands })
        }
        _ => {
            let (planes, described) = raster::planes(kind, image, context)?;
            (described, Recipe::Surfaces { raster, planes })
        }
    })
}
