//! Summing up a map's cells by field.

use std::collections::BTreeMap;

use anyhow::Result;
use geo::{ChamberlainDuquetteArea, CoordsIter, MultiPolygon};
use soilflow_map_model::{Campaign, Cell, Figures, Land, MapModel};
use soilflow_records::{Digest, Estimate, Limit, LonLat, real};

use super::draw::{MapField, MappedField, PastLimit};

/// What some cells of one field show.
#[derive(Clone)]
pub(super) struct Tally {
    pub limit: Option<Limit>,
    land: Land,
    cells: usize,
    mapped: usize,
    likely: usize,
    /// The highest chance of being past the limit, and how far towards it the estimate is there, and its interval.
    worst: Option<(f32, f32, [f32; 2])>,
}

/// The land inside a boundary, without any cells yet.
pub fn map_land(model: &MapModel, boundary: &MultiPolygon) -> Land {
    let corners = boundary.coords_iter().map(|at| LonLat { lon: real(at.x), lat: real(at.y) });
    model.land(&corners.collect::<Vec<_>>(), boundary.chamberlain_duquette_unsigned_area())
}

impl Tally {
    pub fn new(model: &MapModel, boundary: &MultiPolygon, limit: Option<Limit>) -> Tally {
        Tally {
            limit,
            land: map_land(model, boundary),
            cells: 0,
            mapped: 0,
            likely: 0,
            worst: None,
        }
    }

    /// Counts a cell, and turns its chance of being over the limit into that of being past it.
    #[inline]
    pub fn add(&mut self, place: LonLat, cell: Option<&mut Cell>, likely_from: f64) {
        self.cells += 1;
        let Some(cell) = cell else { return };
        self.mapped += 1;
        self.land.add(place, cell);
        let Some(chance) = &mut cell.exceeds else { return };
        let mut towards = cell.estimate;
        if self.is_lower_limit() {
            (*chance, towards) = (1.0 - *chance, -towards);
        }
        self.likely += usize::from(f64::from(*chance) >= likely_from);
        self.keep_worst(Some((*chance, towards, [cell.low, cell.high])));
    }

    pub fn merge(&mut self, other: &Tally) {
        self.cells += other.cells;
        self.mapped += other.mapped;
        self.likely += other.likely;
        self.land.merge(&other.land);
        self.keep_worst(other.worst);
    }

    fn keep_worst(&mut self, other: Option<(f32, f32, [f32; 2])>) {
        if other > self.worst {
            self.worst = other;
        }
    }

    fn is_lower_limit(&self) -> bool {
        matches!(self.limit, Some(Limit::Below(_)))
    }

    fn area_past_limit_ha(&self, over: Estimate, cell_m: f64) -> Option<Estimate> {
        let mut cells = [over.value.0, over.low.0, over.high.0];
        if self.is_lower_limit() {
            cells = [over.value, over.high, over.low]
                .map(|over| (self.mapped as f64 - over.0).max(0.0));
        }
        let [value, low, high] = cells.map(|cells| cells * cell_m * cell_m / 1e4);
        Estimate::new(value, low, high, over.validated)
    }

    fn describe(&self, field: &MapField, figures: Figures, cell_m: f64) -> MappedField {
        let past_limit =
            self.limit.zip(self.worst).map(|(limit, (chance, towards, [low, high]))| PastLimit {
                limit,
                // The cells of a map without a pattern say nothing on their own.
                likely_cells: if figures.mean.validated { self.likely } else { 0 },
                area_ha: figures.cells_over.and_then(|over| self.area_past_limit_ha(over, cell_m)),
                highest_chance: real(chance.into()),
                furthest: real(f64::from(if self.is_lower_limit() { -towards } else { towards })),
                interval: Some((real(low.into()), real(high.into()))),
                was_open_by_lab: field.is_open_by_lab,
            });
        MappedField {
            field_id: field.field_id.clone(),
            cells: self.mapped,
            mapped_share: real(self.mapped as f64 / self.cells as f64),
            mean: figures.mean,
            change: figures.change,
            past_limit,
        }
    }
}

/// The figures of the fields that have a mapped cell. `tallies` has one for each field.
pub(super) fn sum_up(
    model: &MapModel,
    fields: &[MapField],
    tallies: &[Tally],
    cell_m: f64,
) -> Result<Vec<MappedField>> {
    let earlier =
        fields.iter().flat_map(|field| &field.earlier).map(|points| (points.digest(), points));
    let mut campaigns = BTreeMap::<Digest, Campaign>::new();
    for (digest, points) in BTreeMap::from_iter(earlier) {
        let samples: Vec<_> = points.iter().map(|(place, value)| (*place, value.0)).collect();
        campaigns.insert(digest, model.campaign(&samples)?);
    }
    let earlier = |field: &MapField| campaigns.get(&field.earlier.as_ref()?.digest());
    let lands: Vec<_> =
        fields.iter().zip(tallies).map(|(field, tally)| (&tally.land, earlier(field))).collect();
    let found = fields.iter().zip(tallies).zip(model.figures(&lands));
    Ok(found
        .filter_map(|((field, tally), figures)| Some(tally.describe(field, figures?, cell_m)))
        .collect())
}
