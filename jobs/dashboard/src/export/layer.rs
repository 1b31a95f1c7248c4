//! The layers that can be exported, and what each shows of some fields.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use geo::{Area as _, BoundingRect, Coord, InteriorPoint, MultiPoint, MultiPolygon, Rect};
use image::RgbaImage;
use soilflow_rates::Rate;
use soilflow_tables::Map;

use super::frame::Frame;
use super::land::{FieldLand, Land, outline};
use crate::map::overlay::{self, Palette};
use crate::map::raster::Raster;
use crate::map::scale::{self, Colour, Key, RateColours, Scale};
use crate::numbers::{Unit, as_given};
use crate::words;

pub struct NamedLayer<'a> {
    /// What `--layer` calls it.
    pub name: String,
    pub title: String,
    pub subject: Subject<'a>,
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// The files of one layer of `maps`.
    Cells(&'a [Map]),
    Zones,
    /// One recommendation's.
    Rates(&'a str),
    /// Its rates by cell, in the fields that have them.
    CellRates(&'a str),
}

/// A layer whose files are open, so that it can be drawn for one field after another.
pub struct OpenLayer<'a> {
    pub title: String,
    pub subject: Subject<'a>,
    land: &'a Land,
    rasters: Rc<[Raster]>,
    /// With no limits yet, since each field may have its own.
    palette: Palette,
}

/// Land that has one value throughout.
pub struct Patch {
    pub outline: MultiPolygon,
    /// Without one, it is hatched.
    pub value: Option<(f64, Colour)>,
    pub label: String,
}

pub struct Picture<'a> {
    pub title: String,
    pub unit: &'a str,
    pub bounds: Rect,
    pub fields: &'a [FieldLand],
    pub rasters: Rc<[Raster]>,
    palette: Palette,
    pub patches: Vec<Patch>,
    pub key: Key,
    /// What hatched land is.
    pub lacking: &'static str,
    pub note: String,
}

impl Land {
    pub fn layers(&self) -> Vec<NamedLayer<'_>> {
        let named = |name: String, title: String, subject| NamedLayer { name, title, subject };
        let mut layers = Vec::new();
        if self.fields.iter().any(|field| !field.zones.is_empty()) {
            layers.push(named("zones".into(), "Management zones".into(), Subject::Zones));
        }
        for files in overlay::layers(&self.maps) {
            let map = &files[0];
            let layer =
                Some(&map.layer).filter(|layer| !["estimate", &map.property].contains(&&***layer));
            let parts = [Some(&map.property), layer, map.rule.as_ref()].into_iter().flatten();
            let name = Vec::from_iter(parts.cloned()).join("-");
            layers.push(named(name, overlay::title(map), Subject::Cells(files)));
        }
        let mut recommendations: BTreeMap<&str, Vec<&Rate>> = BTreeMap::new();
        for row in self.fields.iter().flat_map(|field| &field.rates) {
            recommendations.entry(&row.name).or_default().push(row);
        }
        for (name, rows) in recommendations {
            let title = words::rate_map(rows[0]);
            if rows.iter().any(|row| row.rate.is_some()) {
                layers.push(named(format!("rate-{name}"), title.clone(), Subject::Rates(name)));
            }
            if rows.iter().any(|row| row.cell_rates.is_some()) {
                layers.push(named(
                    format!("rate-{name}-cells"),
                    title + ", by cell",
                    Subject::CellRates(name),
                ));
            }
        }
        words::number_repeats(layers.iter_mut().map(|layer| &mut layer.name), |count| {
            format!("-{count}")
        });
        layers
    }
}

impl<'a> NamedLayer<'a> {
    pub fn open(&self, land: &'a Land) -> Result<OpenLayer<'a>> {
        let (title, subject) = (self.title.clone(), self.subject);
        let Subject::Cells(files @ [map, ..]) = subject else {
            let (rasters, palette) = (Rc::from([]), Palette::Classes);
            return Ok(OpenLayer { title, subject, land, rasters, palette });
        };
        let open = || -> Result<_> {
            let rasters = files.iter().map(|map| Raster::open(&land.root.join(&map.path)));
            Ok((rasters.collect::<Result<_>>()?, Palette::of(&land.root, map, &land.maps)?))
        };
        let (rasters, palette) = open().with_context(|| {
            format!("{} is gone. If the map is being redrawn, try again", map.path)
        })?;
        Ok(OpenLayer { title, subject, land, rasters, palette })
    }
}

impl OpenLayer<'_> {
    pub fn picture<'a>(&'a self, fields: &'a [FieldLand]) -> Result<Picture<'a>> {
        let mut picture = Picture::of_outlines(self.title.clone(), fields);
        match self.subject {
            Subject::Cells(files) => {
                let map = &files[0];
                let only = if let [field] = fields { Some(&*field.row.field_id) } else { None };
                picture.palette =
                    self.palette.clone().broken_at(map, &self.land.limits.on(map, only));
                picture.key = match &picture.palette {
                    Palette::Scale(scale) => scale.key(Unit::of(&map.unit)),
                    Palette::Classes => overlay::class_key(map, &self.land.models),
                };
                picture.rasters = Rc::clone(&self.rasters);
                (picture.unit, picture.lacking) = (&map.unit, "Not mapped");
                picture.note = overlay::explanation(map);
                let ids = fields.iter().map(|field| &*field.row.field_id);
                picture
                    .note
                    .extend(self.land.limits.caution(map, ids).map(|text| format!(" {text}")));
                if fields.is_empty() {
                    picture.bounds = self.rasters[0].bounds()?;
                }
            }
            Subject::CellRates(name) => picture.add_cell_rates(name, &self.land.root)?,
            Subject::Zones => picture.add_zones()?,
            Subject::Rates(name) => picture.add_rates(name)?,
        }
        Ok(picture)
    }
}

impl<'a> Picture<'a> {
    /// The fields, with nothing on them.
    pub fn of_outlines(title: String, fields: &'a [FieldLand]) -> Picture<'a> {
        let boxes = fields.iter().filter_map(|field| field.outline.bounding_rect());
        let corners = MultiPoint::from_iter(boxes.flat_map(|bounds| [bounds.min(), bounds.max()]));
        Picture {
            title,
            unit: "",
            bounds: corners.bounding_rect().unwrap_or(Rect::new(Coord::zero(), Coord::zero())),
            fields,
            rasters: Rc::new([]),
            palette: Palette::Classes,
            patches: Vec::new(),
            key: Vec::new(),
            lacking: "",
            note: String::new(),
        }
    }

    fn add_zones(&mut self) -> Result<()> {
        let zones = self.fields.iter().flat_map(|field| &field.zones);
        for zone in zones.clone() {
            let value = Some((zone.zone as f64, scale::zone(zone.zone)));
            self.patches.push(Patch {
                outline: outline(&zone.outline)?,
                value,
                label: zone.zone.to_string(),
            });
        }
        self.key = scale::zone_key(zones.map(|zone| zone.zone));
        self.lacking = "No zone";
        Ok(())
    }

    fn add_rates(&mut self, name: &str) -> Result<()> {
        let of = |field: &'a FieldLand| field.rates.iter().filter(move |row| *row.name == *name);
        let rates: Vec<&Rate> = self.fields.iter().flat_map(of).collect();
        let colours = RateColours::of(rates.iter().filter_map(|row| Some(row.rate?.0)));
        for field in self.fields {
            // Zone 0 is the land that no zone covers, so it is drawn first and the zones over it.
            for row in of(field) {
                let ground = match field.zones.iter().find(|zone| zone.zone == row.zone) {
                    Some(zone) => outline(&zone.outline)?,
                    None if row.zone == 0 => field.outline.clone(),
                    None => continue,
                };
                let is_rest = row.zone == 0 && !field.zones.is_empty();
                self.patches.push(Patch {
                    outline: ground,
                    value: row.rate.map(|rate| (rate.0, colours.colour(rate.0))),
                    label: row
                        .rate
                        .filter(|_| !is_rest)
                        .map(|rate| as_given(rate.0))
                        .unwrap_or_default(),
                });
            }
        }
        self.unit = rates.first().map_or("", |row| &row.unit);
        (self.key, self.lacking) = (colours.key(self.unit), "No rate");
        Ok(())
    }

    fn add_cell_rates(&mut self, name: &str, root: &Path) -> Result<()> {
        let rates =
            self.fields.iter().flat_map(|field| &field.rates).filter(|row| row.name == name);
        let files = BTreeSet::from_iter(rates.clone().filter_map(|row| row.cell_rates.as_ref()));
        self.rasters =
            files.into_iter().map(|file| Raster::open(&root.join(file))).collect::<Result<_>>()?;
        let values: Vec<_> = self.rasters.iter().map(Raster::glimpse).collect::<Result<_>>()?;
        let scale = Scale::over(values.into_iter().flatten(), scale::RATE);
        self.unit = rates.map(|row| &*row.unit).next().unwrap_or_default();
        (self.key, self.lacking) = (scale.key(Unit::of(self.unit)), "As its zone");
        self.palette = Palette::Scale(scale);
        Ok(())
    }

    /// The layer's cells over a whole frame. Those with no value are transparent.
    pub fn cells(&self, frame: &Frame, pixels_per_unit: f64) -> Result<RgbaImage> {
        let [width, height] =
            [frame.width, frame.height].map(|side| (side * pixels_per_unit) as u32);
        let mut image = RgbaImage::new(width, height);
        for raster in &*self.rasters {
            raster.paint(&mut image, frame.bounds(), |value| self.palette.colour(value))?;
        }
        Ok(image)
    }
}

/// Where a label of some land goes: inside its largest part.
pub fn label_place(land: &MultiPolygon) -> Option<Coord> {
    let largest =
        land.iter().max_by(|one, other| one.unsigned_area().total_cmp(&other.unsigned_area()));
    Some(largest?.interior_point()?.0)
}
