//! The means of a map over a field's zones, with their intervals.

use std::sync::Arc;

use anyhow::{Context, Result};
use geo::{ChamberlainDuquetteArea, MultiPolygon};
use soilflow_engine::{Collection, Graph, Task, Wanted, Workshop};
use soilflow_geodata::MapGrid;
use soilflow_map_model::{Cell, Land, MapModel, Site};
use soilflow_records::{Digest, ReadError, Shared, real, record};
use soilflow_soil::{Drawn, map_land};
use soilflow_store::Blobs;
use soilflow_tables::{ESTIMATED, FieldEstimate, MAP, ZoneEstimate};

use crate::values::estimate;
use crate::{Zoned, Zones, Zoning};

/// About how many places stand for a field.
const PLACES: f64 = 4000.0;

record! {
    /// Averages a map over each zone of a field.
    struct AverageMap {
        zoned: Shared<Zoned>,
        drawn: Shared<Drawn>,
    }
}

/// By field, the zones' means of each map that is validated there.
pub(crate) fn map_means<'s>(
    graph: &Graph<'s>,
    zones: &Zones<'s>,
    maps: Collection<'s, Shared<Drawn>>,
    mapped: Collection<'s, FieldEstimate>,
) -> Collection<'s, (Arc<str>, ZoneEstimate)> {
    // A map that holds on the farm may not speak for a field, as where a composite is all that it has.
    let valid = mapped.filter(|row| row.validated).map(|row| (row.model_id, row.field_id));
    let maps = maps.filter(|drawn| drawn.is_first).key_by(|drawn| drawn.model.id());
    let maps =
        valid.distinct().join(maps, |_, field_id, drawn| [(field_id.clone(), drawn.clone())]);
    let zoned = zones.by_field.clone().flat_map(|(field_id, state)| Some((field_id, state.zoned?)));
    let wanted = zoned.join(maps, |field_id, zoned, drawn| {
        let slot = Digest::of(&("zone means", field_id, &drawn.model.analyte.property));
        let note = (zoned.zoning_id().to_string(), drawn.model.time, drawn.model.skill.rows);
        let task = AverageMap { zoned: zoned.clone(), drawn: drawn.clone() };
        [(Wanted::new(slot, task), note)]
    });
    graph.request::<AverageMap, _>(wanted).flat_map(|((current, time, samples), progress)| {
        // The means of an older map still serve, but not those of other zones.
        let means = progress.outcome().filter(|(zoning_id, _)| *zoning_id == current);
        let rows = means.into_iter().flat_map(|(_, rows)| rows.iter().cloned());
        let dated = rows.map(|row| ZoneEstimate { time, samples: Some(samples as i64), ..row });
        Vec::from_iter(dated.map(|row| (row.field_id.clone(), row)))
    })
}

impl Task for AverageMap {
    /// The id of the zoning, and the means of its zones.
    type Outcome = (String, Vec<ZoneEstimate>);
    const STORED_AS: &'static str = "zone_means";
    const DOING: &'static str = "Averaging maps over zones";
    const DONE: &'static str = "maps averaged over zones";
    const PRIORITY: u8 = 80;

    fn inputs(&self) -> Digest {
        Digest::of(&(self.zoned.zoning_id(), self.zoned.order.ground.digest(), self.drawn.digest()))
    }

    fn run(&self, Workshop { farm, blobs, .. }: &Workshop) -> Result<Self::Outcome> {
        let AverageMap { zoned, drawn } = self;
        let path = |name: &str| {
            let (_, path) = drawn.layers.iter().find(|(layer, _)| layer == name)?;
            Some(farm.root().join(path))
        };
        let paths: Option<Vec<_>> = ["estimate", "low", "high"].map(path).into_iter().collect();
        let zoning = Zoning::from_bytes(&blobs.get(zoned.blob)?)?;
        let mut means = zoning.means(&paths.context("the map lacks a layer")?)?;
        self.narrow_bounds(&mut means, blobs)?;
        let rows = means.iter().map(|(zone, means)| {
            let figures = std::array::from_fn(|index| means.get(index).copied().map(real));
            estimate(
                (&zoned.order.field_id, *zone),
                (&drawn.model.analyte, drawn.model.depth),
                figures,
                (ESTIMATED, MAP),
            )
        });
        Ok((zoned.zoning_id().into(), rows.collect()))
    }

    fn blame(&self) -> Option<(String, &'static str)> {
        Some((format!("zones of {}", self.zoned.order.field_id), "map"))
    }
}

impl AverageMap {
    /// `means` has each zone's number, and the means of its cells' estimates, lows and highs.
    /// This narrows those bounds to the interval of the mean itself.
    fn narrow_bounds(&self, means: &mut [(i64, Vec<f64>)], blobs: &Blobs) -> Result<()> {
        let AverageMap { zoned, drawn } = self;
        let model = match MapModel::from_bytes(&blobs.get(drawn.model.blob)?) {
            // A map of an older format serves, with its wider bounds, until it is drawn again.
            Err(ReadError::Version(..)) => return Ok(()),
            model => model?,
        };
        let mut zones: Vec<(&MultiPolygon, &mut Vec<f64>)> = (means.iter_mut())
            .filter_map(|(zone, figures)| {
                let (_, outline) = zoned.zones.iter().find(|(row, _)| row.zone == *zone)?;
                Some((&**outline, figures))
            })
            .collect();
        if zones.is_empty() {
            return Ok(());
        }
        let outlines: Vec<&MultiPolygon> = zones.iter().map(|zone| zone.0).collect();
        let area_m2: f64 =
            outlines.iter().map(|zone| zone.chamberlain_duquette_unsigned_area()).sum();
        let grid = MapGrid::over(&outlines, None, Some((area_m2 / PLACES).sqrt().max(1.0)))?;
        let mut lands: Vec<Land> =
            outlines.iter().map(|outline| map_land(&model, outline)).collect();
        for at in grid.batches().into_iter().flatten() {
            let places = grid.tile(at)?.cells;
            // The scene is not read again: a zone's own mean stands for each of its pixels.
            let cells: Vec<Option<Cell>> = if model.uses_spectra() {
                places.iter().map(|(_, zone, _)| Some(pixel(zones[*zone].1))).collect()
            } else {
                let sites =
                    places.iter().map(|&(pixel, _, place)| Site { place, pixel, limit: None });
                model.krige(&sites.collect::<Vec<_>>())
            };
            for ((_, zone, place), cell) in places.iter().zip(&cells) {
                cell.iter().for_each(|cell| lands[*zone].add(*place, cell));
            }
        }
        let found = model.figures(&lands.iter().map(|land| (land, None)).collect::<Vec<_>>());
        for ((_, figures), found) in zones.iter_mut().zip(found) {
            if let ([value, low, high], Some(found)) = (figures.as_mut_slice(), found) {
                *low = f64::max(*low, *value - (found.mean.value - found.mean.low).0);
                *high = f64::min(*high, *value + (found.mean.high - found.mean.value).0);
            }
        }
        Ok(())
    }
}

/// From an estimate and its bounds.
fn pixel(figures: &[f64]) -> Cell {
    let [estimate, low, high] = [0, 1, 2].map(|at| figures[at] as f32);
    Cell { estimate, low, high, spread: 0.0, exceeds: None, is_from_spectrum: true }
}
