//! Zones that the user drew.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use geo::{Area, BooleanOps, BoundingRect, Intersects, MultiPolygon};
use soilflow_records::{Digest, Field, Place, Real, Shared};

use crate::zoning::rounded;
use crate::{GridSpec, Zone, ZoneMap};

/// A polygon is a neighbour's if it covers less than this share of a field, and lies mostly outside.
const GRAZED: f64 = 0.05;
/// Polygons that were drawn side by side overlap by less than this share of the field.
const MOST_OVERLAP: f64 = 0.02;
/// A cell's zone is a byte, and the last is for land without one.
const MOST_ZONES: u8 = 254;

/// A field's zones from named polygons in WGS 84, and the share of it that those cover. `None` if
/// no polygon is the field's.
///
/// Whole numbers stay as they are. Other names are numbered in their order.
pub fn own_zones(
    field: &Field,
    cell_m: Real,
    polygons: &[(String, MultiPolygon)],
) -> Result<Option<(ZoneMap, f64)>> {
    let (boundary, mut by_key) = (&*field.boundary, BTreeMap::new());
    let is_near = |area: &MultiPolygon| {
        area.bounding_rect().zip(boundary.bounding_rect()).is_some_and(|(a, b)| a.intersects(&b))
    };
    for (name, polygon) in polygons.iter().filter(|(_, polygon)| is_near(polygon)) {
        let inside = polygon.intersection(boundary);
        if inside.unsigned_area()
            >= (GRAZED * boundary.unsigned_area()).min(polygon.unsigned_area() / 2.0)
        {
            let key = Place::zone_key(name);
            let zone = (key.parse::<i64>().ok(), key);
            let (_, area) = by_key.entry(zone).or_insert((name, MultiPolygon(Vec::new())));
            *area = inside.union(area);
        }
    }
    if by_key.is_empty() {
        return Ok(None);
    }
    let share = |area: &MultiPolygon| area.unsigned_area() / boundary.unsigned_area();
    let areas = || by_key.values().map(|(_, area)| area);
    let covered = share(&areas().fold(MultiPolygon(Vec::new()), |all, area| all.union(area)));
    let overlap = areas().map(share).sum::<f64>() - covered;
    ensure!(overlap <= MOST_OVERLAP, "the zones overlap on {:.0}% of it", 100.0 * overlap);
    let count = by_key.len();
    ensure!(
        count <= MOST_ZONES.into(),
        "it would have {count} zones, and {MOST_ZONES} is the most"
    );

    let own = by_key.keys().map(|(number, _)| {
        u8::try_from((*number)?).ok().filter(|it| (1..=MOST_ZONES).contains(it))
    });
    let own: Option<BTreeSet<u8>> = own.collect();
    let numbers = own.clone().unwrap_or_else(|| (1..=count as u8).collect());
    let numbered = Vec::from_iter(numbers.iter().copied().zip(areas()));
    let ground = GridSpec { boundary: field.boundary.clone(), cell_m };
    let (_, outlines) = soilflow_surveys::fit(&numbered, &ground.grid()?, boundary, true)?;
    let mut zones = Vec::new();
    for (number, (name, _)) in numbers.into_iter().zip(by_key.values()) {
        let outline = outlines.get(usize::from(number) - 1).filter(|outline| !outline.0.is_empty());
        let Some(outline) = outline.cloned().map(rounded).map(Shared::new) else {
            anyhow::bail!(
                "the zone {name:?} holds the centre of no cell of {cell_m} m; remove it, or set a smaller cell_m under [zones]"
            );
        };
        zones.push(Zone { number, name: own.is_none().then(|| name.to_string()), outline });
    }
    let (zoning_id, layers) =
        (Digest::of(&(&field.field_id, &zones)).short(), "own polygons".into());
    Ok(Some((ZoneMap { zoning_id, zones, ground: ground.digest(), layers, note: None }, covered)))
}
