//! One field's zones, and their rows.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use gdal::vector::ToGdal;
use geo::{GeodesicArea, MapCoords, MultiPolygon, RemoveRepeatedPoints};
use serde::{Deserialize, Serialize};
use soilflow_places::geojson;
use soilflow_records::{Digest, Format, Grid, Real, Shared, real};
use soilflow_surveys::{ZonedField, fit, outlines};
use soilflow_tables::{ZoneCell, ZoneRow};
use soilflow_zones::{Division, column, gather, scatter, zone_means};

use crate::{Stack, ZoneMap};

const FORMAT: Format = Format { signature: "soilflow zoning", version: 1 };
/// The features that the tables show.
const SHOWN: [&str; 9] = [
    "eca_shallow",
    "eca_deep",
    "elevation",
    "slope",
    "ndvi_clear",
    "sand",
    "silt",
    "clay",
    "relative_yield",
];
/// A zone's mean needs values in this share of its cells.
const LEAST_MAPPED: f64 = 0.5;

/// A field divided into zones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Zoning {
    field_id: Arc<str>,
    /// Of the whole field.
    boundary: MultiPolygon,
    grid: Grid,
    /// For each cell inside the field. 0 is no zone.
    labels: Vec<u8>,
    /// In the order of [`SHOWN`]. A feature that the field lacks is empty.
    shown: [Vec<f32>; 9],
    outlines: Vec<MultiPolygon>,
    layers: String,
    note: Option<String>,
}

impl Zoning {
    pub(crate) fn new(field_id: &str, stack: &Stack, division: Division) -> Result<Zoning> {
        let Division { labels, sources, notes } = division;
        let mut outlines = trace(&stack.grid, &labels, &stack.boundary)?;
        outlines.truncate(labels.iter().copied().max().unwrap_or(0).into());
        let layers = Vec::from_iter(sources.iter().map(ToString::to_string)).join(", ");
        let note = (!notes.is_empty()).then(|| notes.join("; "));
        Ok(Zoning { labels, outlines, layers, note, ..Zoning::blank(field_id, stack) })
    }

    /// With no zone yet.
    pub(crate) fn blank(field_id: &str, stack: &Stack) -> Zoning {
        Zoning {
            field_id: field_id.into(),
            boundary: stack.boundary.clone(),
            grid: stack.grid.clone(),
            labels: vec![0; stack.grid.inside.len()],
            shown: SHOWN.map(|name| column(&stack.sources, name).unwrap_or_default().to_vec()),
            outlines: Vec::new(),
            layers: String::new(),
            note: None,
        }
    }

    /// With the outlines of locked zones. Unless the field's grid `is_as_drawn`, they are cut to
    /// its boundary, and a zone that is left without a cell goes.
    pub(crate) fn locked(
        field_id: &str,
        stack: &Stack,
        zones: &ZoneMap,
        is_as_drawn: bool,
    ) -> Result<Zoning> {
        let areas = Vec::from_iter(zones.zones.iter().map(|zone| (zone.number, &*zone.outline)));
        let (labels, fitted) = fit(&areas, &stack.grid, &stack.boundary, !is_as_drawn)?;
        ensure!(!fitted.is_empty(), "none of them lies within the field's boundary");
        let outline = |(number, fitted): (u8, MultiPolygon)| {
            let drawn = areas.iter().find(|(own, _)| is_as_drawn && *own == number);
            drawn.map_or_else(|| rounded(fitted), |(_, outline)| (*outline).clone())
        };
        let changed = (!is_as_drawn).then_some(match labels.contains(&0) {
            true => "the boundary or cell_m has changed since the zones were locked, and some land has no zone",
            false => "the boundary or cell_m has changed since the zones were locked",
        });
        let notes = Vec::from_iter(zones.note.as_deref().into_iter().chain(changed));
        Ok(Zoning {
            labels,
            outlines: (1..=u8::MAX).zip(fitted).map(outline).collect(),
            layers: zones.layers.clone(),
            note: (!notes.is_empty()).then(|| notes.join("; ")),
            ..Zoning::blank(field_id, stack)
        })
    }

    /// The bytes to store.
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.write(self)
    }

    /// Reads what [`Zoning::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Zoning> {
        Ok(FORMAT.read(bytes)?)
    }

    /// With its field's boundary. A farm in format 1 stored only the part that has zones.
    pub fn within(self, boundary: MultiPolygon) -> Zoning {
        Zoning { boundary, ..self }
    }

    fn zoning_id(&self) -> String {
        let labels = scatter(&self.grid, &self.labels, 0);
        Digest::of(&(&self.field_id, self.grid.lattice, labels)).short()
    }

    /// Each zone's row, without its soil estimates and nodes, and its outline in WGS 84.
    pub fn rows(&self) -> Vec<(ZoneRow, MultiPolygon)> {
        let means = self.shown.each_ref().map(|values| zone_means(&self.labels, values));
        let row = |(at, outline): (usize, &MultiPolygon)| {
            let means = means.each_ref().map(|zones| known(zones.get(at)?.0 as f32));
            (self.row(at as i64 + 1, means, outline), outline.clone())
        };
        self.outlines
            .iter()
            .enumerate()
            .filter(|(_, outline)| !outline.0.is_empty())
            .map(row)
            .collect()
    }

    fn row(&self, zone: i64, means: [Option<Real>; 9], outline: &MultiPolygon) -> ZoneRow {
        let [eca_shallow, eca_deep, elevation, slope, ndvi, sand, silt, clay, relative_yield] =
            means;
        ZoneRow {
            field_id: self.field_id.clone(),
            zone,
            zoning_id: self.zoning_id(),
            area_ha: real(outline.geodesic_area_signed().abs().round() / 1e4),
            eca_shallow,
            eca_deep,
            elevation,
            slope,
            ndvi,
            sand,
            silt,
            clay,
            relative_yield,
            soil_estimates: None,
            nodes: None,
            layers: self.layers.clone(),
            note: self.note.clone(),
            outline: geojson(outline).into(),
            name: None,
            locked: false,
        }
    }

    /// What the export writers take: the whole field, with any land without a zone as zone 0.
    /// `zones` are its rows as they were stored.
    pub fn for_export(&self, zones: &[(ZoneRow, Shared<MultiPolygon>)]) -> Result<ZonedField> {
        let mut zones = Vec::from_iter(zones.iter().map(|(row, it)| (row.clone(), (**it).clone())));
        let zoning_id = zones.first().map_or_else(|| self.zoning_id(), |it| it.0.zoning_id.clone());
        if self.labels.contains(&0) {
            let rest = trace(&self.grid, &self.labels, &self.boundary)?.pop();
            zones.extend(rest.map(|outline| {
                let note = Some("land without a zone".into());
                (ZoneRow { note, zoning_id, ..self.row(0, [None; 9], &outline) }, outline)
            }));
        }
        let label = |&zone: &u8| if zone > 0 { zone } else { ZonedField::UNZONED };
        Ok(ZonedField {
            lattice: self.grid.lattice,
            labels: scatter(&self.grid, &Vec::from_iter(self.labels.iter().map(label)), 0),
            boundary: self.boundary.clone(),
            zones,
            rates: Vec::new(),
            client: String::new(),
            farm: String::new(),
        })
    }

    /// A row for each cell that has a zone.
    pub fn cells(&self, cells_id: &str) -> Result<Vec<ZoneCell>> {
        let Grid { lattice, inside } = &self.grid;
        let places = soilflow_surveys::lon_lat(lattice, inside)?;
        let cells_id: Arc<str> = cells_id.into();
        let row = |at: usize| {
            let [eca_shallow, eca_deep, elevation, slope, ndvi, sand, silt, clay, relative_yield] =
                self.shown.each_ref().map(|values| values.get(at).copied().and_then(known));
            ZoneCell {
                field_id: self.field_id.clone(),
                lon: places[at].lon,
                lat: places[at].lat,
                zone: self.labels[at].into(),
                eca_shallow,
                eca_deep,
                elevation,
                slope,
                ndvi,
                sand,
                silt,
                clay,
                relative_yield,
                cells_id: cells_id.clone(),
            }
        };
        Ok((0..inside.len()).filter(|&at| self.labels[at] > 0).map(row).collect())
    }

    /// For each zone that is at least half mapped: its number, and the means of these rasters.
    pub fn means(&self, rasters: &[PathBuf]) -> Result<Vec<(i64, Vec<f64>)>> {
        let mut means = Vec::new();
        for path in rasters {
            let raster = soilflow_surveys::raster_onto(path, &self.grid.lattice)?;
            means.push(zone_means(&self.labels, &gather(&self.grid, &raster)));
        }
        let of_zone = |at: usize| {
            let mapped =
                means.iter().map(|zones| (zones[at].1 >= LEAST_MAPPED).then_some(zones[at].0));
            Some((at as i64 + 1, mapped.collect::<Option<Vec<f64>>>()?))
        };
        Ok((0..self.outlines.len()).filter_map(of_zone).collect())
    }
}

/// The outline of each zone, and then that of the land without one, if there is any.
fn trace(grid: &Grid, labels: &[u8], boundary: &MultiPolygon) -> Result<Vec<MultiPolygon>> {
    let rest = labels.iter().copied().max().unwrap_or(0) + 1;
    let labels = Vec::from_iter(labels.iter().map(|&zone| if zone > 0 { zone } else { rest }));
    let areas = outlines(&grid.lattice, &scatter(grid, &labels, 0), boundary)?;
    Ok(areas.into_iter().map(rounded).collect())
}

/// To four decimals, past which a 32-bit float would show only its rounding.
fn known(value: f32) -> Option<Real> {
    value.is_finite().then(|| real((f64::from(value) * 1e4).round() / 1e4))
}

/// To about a centimetre, unless that would make it cross itself.
pub(crate) fn rounded(outline: MultiPolygon) -> MultiPolygon {
    let round = |degrees: f64| (degrees * 1e7).round() / 1e7;
    let short = outline.map_coords(|at| (round(at.x), round(at.y)).into()).remove_repeated_points();
    if short.to_gdal().is_ok_and(|shape| shape.is_valid()) { short } else { outline }
}
