//! Soil maps: polygons, points or pixels with a class, as polygons around a field.

use std::collections::BTreeMap;

use gdal::vector::ToGdal;
use geo::{BoundingRect, Coord, CoordsIter, Geometry, Intersects, MultiPolygon, Rect};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use serde::{Deserialize, Serialize};
use soilflow_formats::{Context, Setting, SoilClass, soil_classes};
use soilflow_geodata::toolkit::{Image, Kernel, extent_in_degrees};
use soilflow_records::{Kind, Lattice, SoilUnit, UnusableRows, counted};

use crate::error::{Error, Result, refuse};
use crate::inspect::{Rows, bounds};
use crate::raster::{band_name, sample, value_bands};
use crate::rows::{Shape, decode};
use crate::shapes::{clipped, polygons, projected, projection};
use crate::source::StagedFiles;
use crate::texture::{by_words, texture};
use crate::trace::trace;

/// A point's class reaches this many times the usual distance between points.
const REACH: f64 = 2.0;
/// About 200 m: points this far beyond a lattice can still be the nearest to its cells.
const MARGIN_DEGREES: f64 = 0.003;
/// A band with more values than this is a measurement, not a map of classes.
const MOST_CODES: usize = 2000;

/// A map's polygons or points, in degrees.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Classes {
    pub areas: Vec<(SoilClass, MultiPolygon)>,
    pub points: Vec<(SoilClass, Coord)>,
}

type Areas = Vec<(SoilClass, MultiPolygon)>;

impl Classes {
    /// The classes of a table or vector file, with its columns in words and its unusable rows.
    pub fn of(
        source: &StagedFiles,
        only_symbol: bool,
        context: &Context,
    ) -> Result<(Classes, String, UnusableRows)> {
        let read = decode(Kind::SoilMaps, source, context, |rows| {
            soil_classes(rows, only_symbol, context)
        })?;
        let mut classes = Classes::default();
        for (Shape(shape), class) in read.rows {
            match shape {
                Geometry::Point(_) | Geometry::MultiPoint(_) => {
                    classes.points.extend(shape.coords_iter().map(|point| (class.clone(), point)));
                }
                _ => match polygons(shape) {
                    parts if parts.is_empty() => {
                        refuse!("it has lines, where a map of classes has polygons or points")
                    }
                    parts => classes.areas.push((class, MultiPolygon(parts))),
                },
            }
        }
        if !classes.areas.is_empty() && !classes.points.is_empty() {
            refuse!("it has both polygons and points; send them as two layers");
        }
        classes.points.sort_by_cached_key(|(class, at)| {
            (at.x.to_bits(), at.y.to_bits(), class.symbol.clone())
        });
        Ok((classes, read.columns, read.unusable))
    }

    pub fn bounds(&self) -> Result<[f64; 4]> {
        let corners = self.areas.iter().flat_map(|(_, area)| area.exterior_coords_iter());
        bounds(corners.chain(self.points.iter().map(|(_, point)| *point)))
    }
}

pub(crate) fn read(source: &StagedFiles, context: &Context) -> Result<Rows> {
    let (classes, columns, unusable) = Classes::of(source, false, context)?;
    let all: Vec<&SoilClass> = classes
        .areas
        .iter()
        .map(|(class, _)| class)
        .chain(classes.points.iter().map(|(class, _)| class))
        .collect();
    let own = BTreeMap::new();
    let stated = all.iter().filter(|class| class.texture.is_some()).count();
    let known = all.iter().filter(|class| texture(class, &own).is_some()).count();
    let mut content = format!(
        "{}; {columns}; textures: {stated} from attributes, {} approximate from symbols or names, {} unknown; {unusable}",
        counted(all.len(), if classes.areas.is_empty() { "point" } else { "polygon" }),
        known - stated,
        all.len() - known,
    );
    let both = || all.iter().filter_map(|class| class.texture.zip(by_words(class, &own)));
    let is_swapped = |([sand, silt, _], [named_sand, named_silt, _]): &([f64; 3], [f64; 3])| {
        (sand - silt) * (named_sand - named_silt) < -400.0
    };
    if 2 * both().filter(is_swapped).count() > both().count() {
        content += "; sand and silt look swapped, going by the classes' names";
    }
    Ok(Rows { bytes: serde_json::to_vec(&classes)?, bounds: classes.bounds()?, content, unusable })
}

pub(crate) fn unit(
    class: SoilClass,
    area: MultiPolygon,
    textures: &BTreeMap<String, [f64; 3]>,
) -> SoilUnit {
    SoilUnit { texture: texture(&class, textures), class: class.symbol, area }
}

/// The classes on and just around a lattice, in its CRS.
pub(crate) fn areas(classes: &Classes, around: &Lattice) -> Result<Areas> {
    let (extent, projection) = (extent_in_degrees(around)?, projection(around.epsg)?);
    let margin = Coord { x: MARGIN_DEGREES, y: MARGIN_DEGREES };
    let wider = Rect::new(extent.min() - margin, extent.max() + margin);
    if classes.areas.is_empty() {
        let near = classes.points.iter().filter(|(_, point)| wider.intersects(point));
        let near = near.filter_map(|(class, point)| {
            Some(GeomWithData::new(projection.to_map(*point)?.into(), class))
        });
        return Ok(nearest_classes(&RTree::bulk_load(near.collect()), around));
    }
    let (frame, mut areas) = (wider.to_polygon().to_gdal()?, Vec::new());
    for (class, area) in &classes.areas {
        if area.bounding_rect().is_some_and(|bounds| bounds.intersects(&extent))
            && area.intersects(&extent)
        {
            areas.push((class.clone(), projected(&clipped(area, &frame)?, &projection)?));
        }
    }
    Ok(areas)
}

/// Gives each cell the class of the nearest point within reach.
fn nearest_classes(points: &RTree<GeomWithData<[f64; 2], &SoilClass>>, around: &Lattice) -> Areas {
    let gap = |point: &[f64; 2]| {
        points
            .nearest_neighbor_iter_with_distance_2(point)
            .map(|(_, square)| square)
            .find(|square| *square > 0.0)
    };
    let mut gaps: Vec<f64> = points.iter().filter_map(|point| gap(point.geom())).collect();
    gaps.sort_by(f64::total_cmp);
    let reach_m2 = gaps.get(gaps.len() / 2).map_or(f64::INFINITY, |square| square * REACH * REACH);
    of_cells(around, |cell| {
        let (point, square) =
            points.nearest_neighbor_iter_with_distance_2(&around.centre(cell)).next()?;
        (square <= reach_m2.max(around.cell_m.powi(2))).then(|| point.data.clone())
    })
}

fn of_cells(around: &Lattice, class_of: impl Fn(usize) -> Option<SoilClass>) -> Areas {
    let (mut classes, mut numbers) = (Vec::new(), BTreeMap::new());
    let label = |cell| {
        let Some(class) = class_of(cell) else { return 0 };
        let key = (class.symbol.clone(), class.texture.map(|shares| shares.map(f64::to_bits)));
        *numbers.entry(key).or_insert_with(|| {
            classes.push(class);
            classes.len() as u32
        })
    };
    let labels: Vec<u32> = (0..around.cells()).map(label).collect();
    classes.into_iter().zip(trace(around, &labels)).collect()
}

/// The one band of class codes, or the bands of sand, silt and clay; and the same in words.
pub(crate) fn bands(image: &Image, context: &Context) -> Result<(Vec<usize>, String)> {
    let bands = value_bands(image)?;
    let names: Vec<String> = bands.iter().map(|(number, band)| band_name(*number, band)).collect();
    let find = |role: &str| {
        let wanted = context
            .mapping
            .and_then(|mapping| mapping.columns.get(role))
            .map_or(role, String::as_str);
        names.iter().position(|name| name.eq_ignore_ascii_case(wanted)).map(|index| bands[index].0)
    };
    if let [Some(sand), Some(silt), Some(clay)] = ["sand", "silt", "clay"].map(find) {
        return Ok((
            vec![sand, silt, clay],
            format!("sand, silt and clay from bands {sand}, {silt} and {clay}"),
        ));
    }
    let Some(band) = find("symbol").or((bands.len() == 1).then(|| bands[0].0)) else {
        let shares = ["sand", "silt", "clay"]
            .map(|share| Setting::entry("columns", share, "ITS NAME").ask("or symbol"));
        let problem =
            format!("nothing says which of the bands {names:?} hold the soil's class or texture");
        return Err(Error(context.need(Kind::SoilMaps, &problem, shares)));
    };
    let mut codes = sample(image, band)?;
    codes.sort_by(f32::total_cmp);
    codes.dedup();
    if codes.len() > MOST_CODES || codes.iter().any(|code| code.fract() != 0.0) {
        refuse!(
            "band {band} holds measurements, not class codes; a raster of texture needs bands of sand, silt and clay"
        );
    }
    Ok((
        vec![band],
        format!("class codes from band {band}, whose textures come from [zones] textures"),
    ))
}

pub(crate) fn areas_of_raster(image: &Image, bands: &[usize], around: &Lattice) -> Result<Areas> {
    let planes = image.onto(bands, around, Kernel::Nearest, |_| {})?.unwrap_or_default();
    Ok(of_cells(around, |cell| match &planes[..] {
        [codes] if codes[cell].is_finite() => {
            Some(SoilClass { symbol: codes[cell].to_string(), name: None, texture: None })
        }
        [sand, silt, clay] => {
            SoilClass::of_shares([sand, silt, clay].map(|plane| plane[cell].into()))
        }
        _ => None,
    }))
}
