//! Where to sample next: where a map is least sure, or else spread over the fields.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use soilflow_engine::{Farm, Stored};
use soilflow_records::{Field, LonLat, unit_of};
use soilflow_sampling::{Land, spread, walking_order};
use soilflow_soil::{DrawMap, OpenCell, OpenCells};

use crate::{FieldZones, PlannedComposite};

/// The places of a plan from a map, unless it is told how many.
const MAP_PLACES: usize = 10;
/// The most places in a plan.
pub const MOST_PLACES: usize = 1000;
/// Unless it is told how many, a spread plan has a place for each hectare, and so many for each field.
const PLACES_PER_FIELD: usize = 5;

/// What plan is wanted.
pub struct PlanRequest<'a> {
    /// How many places. `None` leaves that to the plan.
    pub count: Option<usize>,
    /// The names of the fields. With none, it is for all.
    pub fields: &'a [String],
    /// How far places keep from a field's edge, where it is wide enough.
    pub margin_m: f64,
    /// The property whose map leads the plan if it has one, and the places with a result for it.
    pub map: Option<(&'a str, &'a [LonLat])>,
}

/// One place of a plan.
#[derive(Clone)]
pub struct PlannedSample {
    /// Where it is, and what a map says of it.
    pub cell: OpenCell,
    /// From 1 for the most useful. `None` in a spread plan, whose places count alike.
    pub rank: Option<usize>,
    /// Its zone.
    pub zone: Option<i64>,
    /// The number of its close pair.
    pub pair: Option<usize>,
    /// Which of the plan's composites it is a core of.
    pub composite: Option<usize>,
}

/// Places to sample.
#[derive(Default)]
pub struct SamplingPlan {
    /// In walking order.
    pub samples: Vec<PlannedSample>,
    /// The unit of the map that chose them, if one did.
    pub map_unit: Option<String>,
    /// In a plan by zone, the bags that they go into.
    pub composites: Vec<PlannedComposite>,
    /// What it lacks of what was asked for.
    pub warnings: Vec<String>,
}

/// Plans samples. It needs no run, unless it is to go by zones or a map.
pub fn sampling_plan(farm: &Farm, request: &PlanRequest) -> Result<SamplingPlan> {
    let mut warnings = Vec::new();
    let fields = wanted_fields(farm, request.fields, &mut warnings)?;
    let stored = Stored::open(farm)?;
    let zones = FieldZones::load(&stored, &[])?;
    let lands: Vec<_> = fields.iter().map(|it| land(it, request.margin_m, &zones)).collect();

    let mut count = request.count.unwrap_or(MAP_PLACES);
    let mut samples = from_map(&stored, request, count, &fields, &lands)?;
    let is_from_map = !samples.is_empty();
    if !is_from_map {
        ensure!(
            !fields.is_empty(),
            "a plan needs the fields' boundaries: put fields.geojson, or another file of them, in {}",
            farm.root().display()
        );
        count = request.count.unwrap_or_else(|| usual_count(&lands));
        samples = Vec::from_iter(spread(&lands, count).into_iter().map(|site| {
            let field_id = Some(fields[site.field].field_id.clone());
            let cell = OpenCell { place: site.place, field_id, known: None };
            PlannedSample { cell, rank: None, zone: site.zone, pair: site.pair, composite: None }
        }));
        ensure!(!samples.is_empty(), "no field is wide enough for a sample a metre from its edge");
        warnings.extend(left_out(&fields, &lands, &samples));
    }
    if samples.len() < count {
        warnings.push(format!("There is room for only {} of {count} places.", samples.len()));
    }

    let places: Vec<_> = samples.iter().map(|it| (it.cell.place, &it.cell.field_id)).collect();
    let order = walking_order(&places, is_from_map.then_some(0));
    let samples = order.into_iter().map(|index| samples[index].clone()).collect();
    let map_unit =
        request.map.filter(|_| is_from_map).map(|(property, _)| unit_of(property).into());
    Ok(SamplingPlan { samples, map_unit, composites: Vec::new(), warnings })
}

/// From the farm's file as it is now.
fn wanted_fields(farm: &Farm, names: &[String], warnings: &mut Vec<String>) -> Result<Vec<Field>> {
    let read = soilflow_geodata::farm_boundaries(farm.root())
        .map_err(|error| anyhow!("cannot read the fields' boundaries: {error}"))?;
    let is_named = |name: &String, field_id: &str| name.to_lowercase() == field_id.to_lowercase();
    let is_wanted = |id: &str| names.is_empty() || names.iter().any(|name| is_named(name, id));
    for field in read.unusable.iter().filter(|field| is_wanted(&field.field_id)) {
        let message =
            format!("the field {:?} has no usable boundary: {}", field.field_id, field.cause);
        ensure!(names.is_empty(), message);
        warnings.push(format!("There is no place where {message}"));
    }
    let mut fields = read.fields;
    let is_known = |name: &&String| fields.iter().any(|field| is_named(name, &field.field_id));
    if let Some(name) = names.iter().find(|name| !is_known(name)) {
        let known: Vec<_> = fields.iter().map(|field| &*field.field_id).collect();
        bail!("there is no field {name:?}; the farm has: {}", known.join(", "));
    }
    fields.retain(|field| is_wanted(&field.field_id));
    fields.sort_by(|a, b| a.field_id.cmp(&b.field_id));
    Ok(fields)
}

fn land(field: &Field, margin_m: f64, zones: &[FieldZones]) -> Land {
    let mut land = Land::new(&field.boundary, margin_m);
    let own =
        zones.iter().filter(|it| it.field.field_id == field.field_id).filter_map(FieldZones::zones);
    own.flat_map(|it| it.zones).for_each(|zone| land.add_zone(zone.number.into(), &zone.outline));
    land
}

/// Never fewer than a map needs.
fn usual_count(lands: &[Land]) -> usize {
    let own = |land: &Land| ((land.area_m2() / 1e4).round() as usize).max(PLACES_PER_FIELD);
    lands.iter().map(own).sum::<usize>().clamp(soilflow_map_model::MIN_SAMPLES, MOST_PLACES)
}

/// Says which fields a spread plan has no place in.
fn left_out(fields: &[Field], lands: &[Land], samples: &[PlannedSample]) -> Vec<String> {
    let mut names = BTreeMap::<_, Vec<&str>>::new();
    for (Field { field_id, .. }, land) in fields.iter().zip(lands) {
        if samples.iter().all(|sample| sample.cell.field_id.as_deref() != Some(&**field_id)) {
            let why = if land.has_room() { "too few places were asked for" } else { "too narrow" };
            names.entry(why).or_default().push(field_id);
        }
    }
    let warning =
        |(why, names): (&str, Vec<&str>)| format!("No place is in {}: {why}.", names.join(", "));
    names.into_iter().map(warning).collect()
}

/// Up to `count` places, best first, where a sample would settle most land.
///
/// None if the property has no map with a rule. The first rule on it gives the limit.
fn from_map(
    stored: &Stored,
    request: &PlanRequest,
    count: usize,
    fields: &[Field],
    lands: &[Land],
) -> Result<Vec<PlannedSample>> {
    let Some((property, sampled)) = request.map else { return Ok(Vec::new()) };
    let maps = stored.outcomes::<DrawMap>()?;
    let mut own = maps.iter().filter(|it| it.is_first && it.model.analyte.property == property);
    let blob = own.find_map(|drawn| drawn.cells);
    let Some(blob) = blob else { return Ok(Vec::new()) };
    let OpenCells { reach_m, mut cells } =
        postcard::from_bytes(&stored.blobs.get(blob)?).context("cannot read the map's cells")?;
    let lands: BTreeMap<_, _> = fields.iter().map(|it| &*it.field_id).zip(lands).collect();
    let land_of = |cell: &OpenCell| lands.get(cell.field_id.as_deref()?).copied();
    // A farm without fields is mapped around its samples, and has no edge to keep from.
    cells.retain(|cell| land_of(cell).map_or(fields.is_empty(), |land| land.allows(cell.place)));

    // Land that the map cannot speak for is as undecided as any.
    let widest = cells.iter().filter_map(|cell| Some(cell.known?.2)).fold(0.0, f32::max);
    let doubt = |cell: &OpenCell| {
        cell.known
            .map_or((cell.place, 0.5, widest), |(_, chance, width)| (cell.place, chance, width))
    };
    let doubts: Vec<_> = cells.iter().map(doubt).collect();
    let chosen = soilflow_map_model::sampling_plan(&doubts, sampled, reach_m, count);
    let planned = |(rank, index): (usize, usize)| {
        let cell = cells[index].clone();
        let zone = land_of(&cell).and_then(|land| land.zone_of(cell.place));
        PlannedSample { cell, rank: Some(rank), zone, pair: None, composite: None }
    };
    Ok((1..).zip(chosen).map(planned).collect())
}
