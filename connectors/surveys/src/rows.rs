//! The rows of a table or vector file, each with its shape in WGS 84 degrees.

use std::cell::Cell;
use std::io::Read;

use gdal::vector::{Feature, FieldValue, Layer, LayerAccess, geometry_type_has_z};
use geo::{Coord, CoordsIter, Geometry, MapCoords};
use soilflow_formats::{Attribute, Context, Setting, SurveyFeature, SurveyRows};
use soilflow_geodata::toolkit::{FARMED_LATITUDES, Projection, crs_name, open_vector, stated_crs};
use soilflow_records::{Kind, LonLat, real};

use crate::bundle::Format;
use crate::error::{Error, Result, refuse};
use crate::shapes::repaired;
use crate::source::{StagedFiles, choose_layer};

/// A point, line or area in degrees.
pub(crate) struct Shape(pub Geometry);

impl From<LonLat> for Shape {
    fn from(place: LonLat) -> Shape {
        Shape(place.point().into())
    }
}

impl Shape {
    /// One of its points.
    pub fn place(&self) -> Option<LonLat> {
        self.0.coords_iter().next().map(|Coord { x, y }| LonLat { lon: real(x), lat: real(y) })
    }
}

/// Hands a source's rows to one of the decoders of survey rows.
pub(crate) fn decode<T>(
    kind: Kind,
    source: &StagedFiles,
    context: &Context,
    decoder: impl FnOnce(SurveyRows<Shape>) -> Result<T, String>,
) -> Result<T> {
    if source.format == Format::Table {
        return Ok(decoder(SurveyRows::Table(&std::fs::read(source.path())?))?);
    }
    // GDAL reads such a file up to the cut, without a word.
    if source.format == Format::Shapefile && is_cut_short(source)? {
        refuse!("it is truncated: its .shp or .dbf file is shorter than its header says");
    }
    let dataset = open_vector(&source.path())?;
    // A GeoPackage may also hold plain tables, such as the styles that QGIS saves.
    let mut layers: Vec<Layer> =
        dataset.layers().filter(|layer| layer.defn().geom_fields().next().is_some()).collect();
    let names: Vec<String> = layers.iter().map(Layer::name).collect();
    let mut layer = layers.swap_remove(choose_layer(kind, &names, context)?);
    let projection = Projection::named(&crs(kind, &layer, context)?)?;

    let mut headers: Vec<String> = layer.defn().fields().map(|field| field.name()).collect();
    let columns = headers.len();
    let has_height = kind == Kind::Elevation
        && layer.features().next().is_some_and(|feature| height(&feature).is_some())
        && !headers.iter().any(|header| header.eq_ignore_ascii_case("point z"));
    if has_height {
        // RFC 7946 has heights in metres.
        headers
            .push(if source.format == Format::GeoJson { "point z (m)" } else { "point z" }.into());
    }
    let (stated, seen) = (layer.feature_count(), Cell::new(0));
    layer.reset_feature_reading();
    let mut features = layer.features().map(|feature| -> SurveyFeature<Shape> {
        seen.set(seen.get() + 1);
        let mut attributes: Vec<_> = (0..columns).map(|index| attribute(&feature, index)).collect();
        attributes.extend(
            has_height.then(|| {
                height(&feature).map_or(Attribute::Text(String::new()), Attribute::Number)
            }),
        );
        (shape(&feature, &projection), attributes)
    });
    let decoded = decoder(SurveyRows::Features(headers, &mut features))?;
    // The count of a Shapefile includes the records that are marked as deleted.
    if seen.get() < stated && source.format != Format::Shapefile {
        refuse!("it is damaged: {} of its {stated} features can be read", seen.get());
    }
    Ok(decoded)
}

/// Compares sizes with the headers, as in Esri's Shapefile Technical Description and dBASE III.
fn is_cut_short(source: &StagedFiles) -> Result<bool> {
    let header = |name: &str| -> Result<([u8; 28], u64)> {
        let (mut file, mut bytes) = (std::fs::File::open(source.staged.path(name))?, [0; 28]);
        file.read_exact(&mut bytes).map_err(|_| format!("its {} file is truncated", &name[5..]))?;
        Ok((bytes, file.metadata()?.len()))
    };
    let ((shp, shp_bytes), (dbf, dbf_bytes)) = (header("layer.shp")?, header("layer.dbf")?);
    let little = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
    let words = u32::from_be_bytes([shp[24], shp[25], shp[26], shp[27]]);
    let table_bytes = little(&dbf[8..10]) + little(&dbf[4..8]) * little(&dbf[10..12]);
    Ok(shp_bytes < 2 * u64::from(words) || dbf_bytes < table_bytes)
}

/// The layer's own CRS, or the mapping's if it has none that fits its coordinates.
fn crs(kind: Kind, layer: &Layer, context: &Context) -> Result<String> {
    // GeoJSON that names no CRS passes for degrees, whatever its numbers.
    let is_projected =
        || layer.get_extent().is_ok_and(|extent| extent.MaxX.abs().min(extent.MinX.abs()) > 360.0);
    let stated = stated_crs(layer).filter(|system| !(system.is_geographic() && is_projected()));
    stated.and_then(crs_name).map_or_else(|| mapped_crs(kind, context).map_err(Error), Ok)
}

/// The CRS for a file that states none.
pub(crate) fn mapped_crs(kind: Kind, context: &Context) -> Result<String, String> {
    context.mapping.and_then(|mapping| mapping.crs.clone()).ok_or_else(|| {
        context.need(
            kind,
            "it states no CRS that fits its coordinates, in itself or in a .prj file beside it",
            [Setting::key("crs", "EPSG:32614")
                .ask("the code of its system; degrees are EPSG:4326")],
        )
    })
}

fn attribute(feature: &Feature, index: usize) -> Attribute {
    match feature.field(index).ok().flatten() {
        Some(FieldValue::RealValue(number)) => Attribute::Number(number),
        Some(_) => {
            Attribute::Text(feature.field_as_string(index).ok().flatten().unwrap_or_default())
        }
        None => Attribute::Text(String::new()),
    }
}

/// The height of a point, or of a contour line.
fn height(feature: &Feature) -> Option<f64> {
    let shape = feature.geometry().filter(|shape| geometry_type_has_z(shape.geometry_type()))?;
    // Programs that know no height write zero.
    (shape.point_count() > 0).then(|| shape.get_point(0).2).filter(|height| *height != 0.0)
}

fn shape(feature: &Feature, projection: &Projection) -> Result<Shape, String> {
    let shape = feature.geometry().filter(|shape| !shape.is_empty()).ok_or("it has no geometry")?;
    let mut shape = shape.clone();
    shape.flatten_to_2d();
    let unusable =
        || format!("its {} is not made of points and straight lines", shape.geometry_name());
    let flat = shape.to_geo().map_err(|_| unusable())?;
    if flat == geo::Point::new(0.0, 0.0).into() {
        return Err("the position 0, 0 is what a GPS without a fix reports".into());
    }
    let degrees = flat.try_map_coords(|point| projection.to_degrees(point))?;
    repaired(degrees).map(Shape).map_err(|error| error.0)
}

/// Refuses a layer that lies where nothing is farmed.
pub(crate) fn check_farmed([west, south, _, north]: [f64; 4]) -> Result<()> {
    if north < *FARMED_LATITUDES.start() || south > *FARMED_LATITUDES.end() {
        refuse!(
            "it lies at longitude {west:.2}, latitude {south:.2}, where nothing is farmed: latitude and \
             longitude look swapped, or its CRS is wrong"
        );
    }
    Ok(())
}
