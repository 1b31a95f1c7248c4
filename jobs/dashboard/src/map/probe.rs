//! What a map says of the spot that someone points at.

use std::path::Path;

use anyhow::Result;
use axum::Json;
use axum::extract::{Query, State};
use geo::{Contains, Point};
use serde::Deserialize;
use soilflow_records::{Limit, real};
use soilflow_tables::{Map, Model};
use tokio::task::spawn_blocking;

use super::limits::{self, SoilLimits};
use super::overlay;
use super::raster::Raster;
use crate::http::Failure;
use crate::numbers::{Amount, Unit, percent};
use crate::{Shared, words};

#[derive(Deserialize)]
pub struct Spot {
    /// Any file of the layer on show.
    path: String,
    lon: f64,
    lat: f64,
}

/// `GET /value`: lines of text, and none for land that is not mapped.
pub async fn value(
    State(app): Shared,
    Query(spot): Query<Spot>,
) -> Result<Json<Vec<String>>, Failure> {
    if !(spot.lon.abs() <= 180.0 && spot.lat.abs() < 90.0) {
        return Err(Failure::bad_request("lon and lat must be a place, in degrees"));
    }
    let at = Point::new(spot.lon, spot.lat);
    let mut maps = overlay::list(&app.tables).await?;
    let shown = overlay::listed(&maps, &spot.path)?;
    maps.retain(|map| (&map.model_id, &map.property) == (&shown.model_id, &shown.property));

    let fields = app.ask(|host| host.farm().fields).await?;
    let field = fields.iter().find(|field| field.boundary.contains(&at));
    let limits = SoilLimits::load(&app.tables, field.map(|field| &*field.field_id)).await?;
    let models = match &*shown.layer {
        "class" | "confidence" => overlay::models_of(&app.tables, &shown).await?,
        _ => Vec::new(),
    };
    let root = app.tables.root.clone();
    let cells = spawn_blocking(move || read(&root, maps, at)).await;
    let cells = cells.map_err(anyhow::Error::from)??;
    Ok(Json(lines(&shown, &cells, &limits.on(&shown, None), &models)))
}

/// The layers that have a value at a place.
fn read(root: &Path, maps: Vec<Map>, at: Point) -> Result<Vec<(Map, f64)>> {
    let mut cells = Vec::new();
    for map in maps {
        cells.extend(Raster::open(&root.join(&map.path))?.value_at(at)?.map(|value| (map, value)));
    }
    Ok(cells)
}

fn lines(shown: &Map, cells: &[(Map, f64)], limits: &[Limit], models: &[Model]) -> Vec<String> {
    let cell = |layer: &str| {
        let is_wanted = |map: &Map| map.layer == layer && map.scene_id == shown.scene_id;
        cells.iter().find(|(map, _)| is_wanted(map))
    };
    let number = |layer| cell(layer).map(|(_, value)| real(*value));
    let mut lines = Vec::new();
    if let Some((map, estimate)) = cell("estimate") {
        let distance = |limit: &&Limit| real((limit.value().0 - estimate).abs());
        let amount = Amount::new(number("estimate"), number("low"), number("high"), &map.unit)
            .beside(limits.iter().min_by_key(distance).map(|limit| limit.value()));
        lines.push(format!("{} here: {amount}", words::property(&map.property)));
        lines.extend(limits::in_words(limits, Unit::of(&map.unit)));
    }
    for (map, chance) in cells.iter().filter(|(map, _)| map.layer == "probability") {
        let rule = map.rule.as_deref().unwrap_or_default();
        lines.push(format!("Chance that it is past the limit of “{rule}”: {}", percent(*chance)));
    }
    if shown.layer == "spread" && number("spread").is_some() {
        let spread = Amount::new(number("spread"), None, None, &shown.unit);
        lines.push(format!("Models of different samples disagree by {spread}"));
    }
    if let Some((map, class)) = cell("class") {
        let named = overlay::classes(map, models).into_iter().find(|(own, _)| own == class);
        lines.push(named.map_or_else(|| format!("Class {class}"), |(_, name)| name));
        lines.extend(
            cell("confidence").map(|(_, sure)| words::capital(&percent(*sure)) + " likely"),
        );
    }
    lines
}
