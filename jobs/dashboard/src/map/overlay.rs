//! The layers that are images: the rows of `maps`.

use std::path::Path;

use anyhow::Result;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use geo::{Intersects, Rect};
use maud::html;
use serde::Deserialize;
use serde_json::json;
use soilflow_records::{Limit, LonLat};
use soilflow_sql::Param;
use soilflow_tables::{Map, Model, SampleRow};
use tokio::task::spawn_blocking;

use super::layers::MAX_SPOTS;
use super::limits::SoilLimits;
use super::raster::Raster;
use super::scale::{self, Colour, Scale};
use super::{Drawing, MapView, Shape};
use crate::http::Failure;
use crate::numbers::{Unit, significant};
use crate::{App, FarmTables, Shared, link, words};

/// Each value of `maps.layer`, in the picker's order: how its title ends, and what it shows.
const LAYERS: [(&str, &str, &str); 7] = [
    ("estimate", " map", "The best estimate for each spot."),
    ("probability", ": chance past the limit", "How likely each spot is to be past the limit."),
    ("low", ": low end", "The low end of each spot’s 90% interval."),
    ("high", ": high end", "The high end of each spot’s 90% interval."),
    (
        "spread",
        ": uncertainty",
        "How far models that were fitted to different samples disagree. The low and high ends show the whole error.",
    ),
    ("class", " map", "The likeliest class of each spot."),
    ("confidence", ": confidence", "How likely each spot’s class is to be right."),
];

fn rank(map: &Map) -> Option<usize> {
    LAYERS.iter().position(|(layer, ..)| *layer == map.layer)
}

/// What the files of one layer share. An orthomosaic has a file for each field.
fn layer_of(map: &Map) -> impl Ord + use<> {
    let Map { property, scene_id, layer, rule, model_id, .. } = map.clone();
    (property, model_id, scene_id, rank(map), layer, rule)
}

pub async fn list(tables: &FarmTables) -> Result<Vec<Map>> {
    let mut maps: Vec<Map> = tables.select("SELECT * FROM maps ORDER BY path", vec![]).await?;
    maps.sort_by_cached_key(layer_of);
    Ok(maps)
}

/// Only a file that `maps` lists is opened.
pub fn listed(maps: &[Map], path: &str) -> Result<Map, Failure> {
    let map = maps.iter().find(|map| map.path == path).cloned();
    map.ok_or(Failure(StatusCode::NOT_FOUND, "there is no such map".into()))
}

pub async fn models_of(tables: &FarmTables, map: &Map) -> Result<Vec<Model>> {
    let id = Param::Text(map.model_id.clone());
    tables.select("SELECT * FROM models WHERE model_id = $1", vec![id]).await
}

/// The files of each layer in a [`list`].
pub fn layers(maps: &[Map]) -> impl Iterator<Item = &[Map]> {
    maps.chunk_by(|one, other| layer_of(one) == layer_of(other))
}

pub fn title(map: &Map) -> String {
    let ending = rank(map).map_or(format!(": {}", map.layer), |rank| LAYERS[rank].1.into());
    let rule = map.rule.as_ref().map(|rule| format!(" ({rule})")).unwrap_or_default();
    words::property(&map.property) + &ending + &rule
}

/// Whether its cells are values of the property itself, which can be past a limit.
pub fn holds_values(map: &Map) -> bool {
    ["estimate", "low", "high"].contains(&&*map.layer)
}

#[derive(Clone)]
pub enum Palette {
    Scale(Scale),
    /// Numbered from 1.
    Classes,
}

impl Palette {
    /// An interval's ends take the colours of their estimate, so that the three can be compared.
    pub fn of(root: &Path, map: &Map, maps: &[Map]) -> Result<Palette> {
        let glimpse = |map: &Map| Raster::open(&root.join(&map.path))?.glimpse();
        let estimate = maps.iter().find(|other| {
            (&other.model_id, &other.property, &*other.layer)
                == (&map.model_id, &map.property, "estimate")
        });
        Ok(match &*map.layer {
            "class" => Palette::Classes,
            "probability" | "confidence" => Palette::Scale(Scale::chance()),
            "spread" => Palette::Scale(Scale::over(glimpse(map)?, scale::DOUBT)),
            _ => Palette::Scale(Scale::over(glimpse(estimate.unwrap_or(map))?, scale::AMOUNT)),
        })
    }

    pub fn broken_at(self, map: &Map, limits: &[Limit]) -> Palette {
        match self {
            Palette::Scale(scale) if holds_values(map) => Palette::Scale(scale.broken_at(limits)),
            other => other,
        }
    }

    pub fn colour(&self, value: f64) -> Colour {
        match self {
            Palette::Scale(scale) => scale.colour(value),
            Palette::Classes => scale::category((value as usize).saturating_sub(1)),
        }
    }
}

/// Each class's number and name. A photo model's note ends like `classes: 1 Infertile, 2 Fertile`.
pub fn classes(map: &Map, models: &[Model]) -> Vec<(f64, String)> {
    let mut own = models.iter().filter(|model| model.model_id.as_ref() == Some(&map.model_id));
    let listed = own.find_map(|model| Some(model.note.as_ref()?.split_once("classes: ")?.1));
    let mut left = listed.and_then(|listed| listed.strip_prefix("1 "));
    // A name may hold a comma, so only the next number ends it.
    let classes = (1_u32..).map_while(|number| {
        let text = left?;
        let parts = text.split_once(&format!(", {} ", number + 1));
        left = parts.map(|(_, rest)| rest);
        Some((number.into(), parts.map_or(text, |(name, _)| name).to_owned()))
    });
    classes.collect()
}

pub fn class_key(map: &Map, models: &[Model]) -> scale::Key {
    let coloured = |(number, name)| (Palette::Classes.colour(number), name);
    classes(map, models).into_iter().map(coloured).collect()
}

/// What a layer shows, and what it was made from.
pub fn explanation(map: &Map) -> String {
    let from = words::dotted([
        map.samples.map(|count| words::counted(count as usize, "sample")),
        words::depth(map.depth_from_cm, map.depth_cm),
        map.method.clone(),
        map.time.map(|time| format!("data of {}", time.to_utc().format("%F"))),
    ]);
    let shows = rank(map).map_or("", |rank| LAYERS[rank].2);
    if from.is_empty() { shows.into() } else { format!("{shows} From {from}.") }
}

/// The address has the limits, so that a browser keeps no image that was coloured for others.
fn image_of(map: &Map, bounds: Rect, limits: &[Limit]) -> (String, Rect) {
    let edges = [bounds.min().x, bounds.min().y, bounds.max().x, bounds.max().y];
    let [west, south, east, north] = edges.map(|edge| edge.to_string());
    let limits = json!(limits).to_string();
    let query = [
        ("path", &map.path),
        ("west", &west),
        ("south", &south),
        ("east", &east),
        ("north", &north),
        ("limits", &limits),
    ];
    (link("layer.png", query.map(|(name, value)| (name, &**value))), bounds)
}

impl MapView<'_> {
    pub async fn overlay(&self, app: &App, files: &[Map], maps: &[Map]) -> Result<Drawing> {
        let map = &files[0];
        let limits = SoilLimits::load(&app.tables, self.field_id).await?;
        let caution = limits.caution(map, self.fields.iter().map(|(place, _)| place.name));
        let limits = limits.on(map, None);
        let (root, own, maps) = (app.tables.root.clone(), files.to_vec(), maps.to_vec());
        let read = spawn_blocking(move || -> Result<_> {
            let bounds = own.iter().map(|map| Raster::open(&root.join(&map.path))?.bounds());
            Ok((bounds.collect::<Result<Vec<_>>>()?, Palette::of(&root, &own[0], &maps)?))
        });
        let mut shapes = self.outlines();
        // A map's file is deleted when it is redrawn, perhaps just after its row was read.
        let (bounds, palette) = match read.await? {
            Ok(read) => read,
            Err(error) => {
                let legend = html! { p.error { "This layer cannot be shown: " (error) "." } };
                return Ok(Drawing { shapes, legend, ..Drawing::default() });
            }
        };
        let palette = palette.broken_at(map, &limits);
        // On a field's page, all of an image's pixels go to that field.
        let field = self.field_id.and(self.bounds());
        let images = (files.iter().zip(bounds))
            .filter(|(_, bounds)| field.is_none_or(|field| field.intersects(bounds)))
            .map(|(map, bounds)| image_of(map, field.unwrap_or(bounds), &limits));
        let images = images.collect();

        let samples = if map.layer == "estimate" { self.samples(app, map).await? } else { vec![] };
        shapes.extend(samples.iter().filter_map(|sample| spot(sample, &palette)));
        let colours = match &palette {
            Palette::Scale(scale) => scale.legend(Unit::of(&map.unit)),
            Palette::Classes => {
                scale::swatches(class_key(map, &models_of(&app.tables, map).await?))
            }
        };
        let legend = html! {
            (colours)
            @if let Some(caution) = caution { p { (caution) } }
            p.muted {
                (explanation(map))
                @if !samples.is_empty() { " Dots are lab results." }
                " Hatched land is not mapped. Point at a spot, or tap it, for its value."
            }
        };
        let probe = Some(link("value", [("path", &*map.path)]));
        Ok(Drawing { shapes, legend, images, probe })
    }

    /// Those of the method, layer and campaigns that the map was made from, the newest first.
    async fn samples(&self, app: &App, map: &Map) -> Result<Vec<SampleRow>> {
        let (same_as_model, is_outdated) = (is_same_series("m"), is_outdated());
        let sql = format!(
            "SELECT s.* FROM samples s
             LEFT SEMI JOIN (SELECT * FROM models WHERE model_id = $1 AND property = $2) m ON {same_as_model}
             LEFT ANTI JOIN latest l ON {is_outdated}
             WHERE s.lon IS NOT NULL ORDER BY s.time DESC NULLS LAST, s.sample_id LIMIT {MAX_SPOTS}"
        );
        let params = vec![Param::Text(map.model_id.clone()), Param::Text(map.property.clone())];
        let mut samples: Vec<SampleRow> = app.tables.select(&sql, params).await?;
        samples.retain(|row| self.field_id.is_none() || row.field_id.as_deref() == self.field_id);
        Ok(samples)
    }
}

/// In SQL: a row `s` of `samples` has the property, method and layer of another table's row.
pub fn is_same_series(other: &str) -> String {
    let columns = ["method", "depth_cm", "depth_from_cm"];
    let same = columns.map(|name| format!("(s.{name} IS NOT DISTINCT FROM {other}.{name})"));
    format!("s.property = {other}.property AND {}", same.join(" AND "))
}

/// In SQL: it is older than the samples that its field's row `l` of `latest` rests on.
pub fn is_outdated() -> String {
    is_same_series("l") + " AND s.field_id = l.field_id AND s.time < l.since"
}

fn spot(sample: &SampleRow, palette: &Palette) -> Option<Shape> {
    let at = LonLat { lon: sample.lon?, lat: sample.lat? };
    let number = sample.value.map_or("the limit of detection".into(), |value| {
        Unit::of(&sample.unit).after(&significant(value.0, 4))
    });
    let result = format!("{} {number}", sample.qualifier.as_deref().unwrap_or_default());
    let colour = sample.value.filter(|_| !sample.censored).map(|value| palette.colour(value.0));
    let result = format!("Lab result: {}", result.trim());
    let tip = vec![format!("Sample {}", sample.sample_id), result];
    Some(Shape { tip, ..Shape::point("spot", at).filled(colour) })
}

#[derive(Deserialize)]
pub struct Cut {
    path: String,
    west: f64,
    south: f64,
    east: f64,
    north: f64,
    /// JSON.
    limits: Option<String>,
}

/// `GET /layer.png`.
pub async fn image(
    State(app): Shared,
    Query(cut): Query<Cut>,
) -> Result<impl IntoResponse, Failure> {
    let Cut { path, west, south, east, north, limits } = cut;
    let limits: Vec<Limit> = serde_json::from_str(limits.as_deref().unwrap_or("[]"))
        .map_err(|_| Failure::bad_request("limits must be as a page gave them"))?;
    let is_on_earth = [west, east].iter().all(|lon| lon.abs() <= 180.0)
        && [south, north].iter().all(|lat| lat.abs() < 90.0);
    if !(is_on_earth && west < east && south < north) {
        return Err(Failure::bad_request(
            "west, south, east and north must bound an area, in degrees",
        ));
    }
    let maps = list(&app.tables).await?;
    let map = listed(&maps, &path)?;
    let draw = spawn_blocking(move || {
        let palette = Palette::of(&app.tables.root, &map, &maps)?.broken_at(&map, &limits);
        let bounds = Rect::new((west, south), (east, north));
        Raster::open(&app.tables.root.join(&map.path))?.png(bounds, |value| palette.colour(value))
    });
    let png = draw.await.map_err(anyhow::Error::from)??;
    // A map that is redrawn gets another path.
    Ok(([(CONTENT_TYPE, "image/png"), (CACHE_CONTROL, "private, max-age=3600")], png))
}
