//! Drawing a map, tile by tile on all cores, and summing it up by field.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow};
use geo::{MultiPolygon, Rect};
use soilflow_geodata::{MapGrid, MapLayer, Tile};
use soilflow_graph::soil::{Drawn, MapField, MapOrder, MappedField, PROBABILITY, PastLimit};
use soilflow_map_model::{Cell, MapModel, Site};
use soilflow_records::{Digest, Estimate, Limit, real};

use super::work::{BareSoil, Workshop};
use crate::sampling::{OpenCell, OpenCells};

/// About how many cells are kept for a sampling plan to choose from.
const OPEN_CELLS: f64 = 50_000.0;
/// Each thread holds a tile of every band.
const MOST_THREADS: usize = 8;

type Layer = (&'static str, fn(&Cell) -> Option<f32>);

const VALUE_LAYERS: [Layer; 4] = [
    ("estimate", |cell| Some(cell.estimate)),
    ("low", |cell| Some(cell.low)),
    ("high", |cell| Some(cell.high)),
    ("spread", |cell| Some(cell.spread)),
];
const PROBABILITY_LAYER: Layer = (PROBABILITY, |cell| cell.exceeds);

/// The sums over some cells of one field.
#[derive(Clone, Default)]
struct Tally {
    cells: usize,
    mapped: usize,
    /// Of the estimates, and of their low and high bounds.
    sums: [f64; 3],
    likely: usize,
    /// The highest chance of being past the limit, and how far towards it the estimate is there, and its interval.
    worst: Option<(f32, f32, [f32; 2])>,
}

impl Tally {
    fn add(&mut self, other: &Tally) {
        self.cells += other.cells;
        self.mapped += other.mapped;
        self.likely += other.likely;
        self.sums = std::array::from_fn(|index| self.sums[index] + other.sums[index]);
        if other.worst > self.worst {
            self.worst = other.worst;
        }
    }
}

/// What one tile adds to the map's summary.
#[derive(Default)]
struct Summary {
    tallies: BTreeMap<usize, Tally>,
    open: Vec<OpenCell>,
}

struct Drawing<'a> {
    workshop: &'a Workshop<'a>,
    order: &'a MapOrder,
    model: MapModel,
    grid: &'a MapGrid,
    scene: Option<(soilflow_geodata::Scene, BareSoil)>,
    layers: Vec<(Layer, Mutex<MapLayer<'a>>)>,
    /// Every nth cell of every nth row is kept for a sampling plan.
    open_every: usize,
}

/// 1 if a limit is an upper one, and −1 if a lower.
fn sign(limit: Option<Limit>) -> f32 {
    if matches!(limit, Some(Limit::Below(_))) { -1.0 } else { 1.0 }
}

impl Workshop<'_> {
    pub(super) fn draw_map(&self, order: &MapOrder, id: Digest) -> Result<Drawn> {
        let described = &order.model;
        let scene = described.scene.as_ref().map(|scene| {
            anyhow::Ok((serde_json::from_str(&scene.recipe)?, self.bare_soil(scene)?))
        });
        let scene = scene.transpose()?;
        let around_samples = MultiPolygon::from(Rect::new(
            described.corners[0].point(),
            described.corners[1].point(),
        ));
        let mut areas: Vec<&MultiPolygon> =
            order.fields.iter().map(|field| &*field.boundary).collect();
        areas.resize(areas.len().max(1), &around_samples);
        let grid = MapGrid::over(
            &areas,
            scene.as_ref().map(|(scene, _)| scene),
            order.cell_m.map(|side| side.0),
        )?;

        let property = &described.analyte.property;
        // A lab names the property, so it is not a file name as it stands.
        let stem = property.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let path =
            |layer: &str| self.farm.maps().join(format!("{stem:.40}-{layer}-{}.tif", id.short()));
        let wanted = VALUE_LAYERS
            .into_iter()
            .filter(|_| order.is_first)
            .chain(order.rule.as_ref().map(|_| PROBABILITY_LAYER));
        let create = |layer: Layer| {
            Ok((
                layer,
                Mutex::new(MapLayer::create(
                    path(layer.0),
                    &grid,
                    format!("{property} {}", layer.0),
                )?),
            ))
        };
        let layers = wanted.map(create).collect::<Result<_>>()?;
        let model = MapModel::from_bytes(&self.blobs.get(described.blob)?)?;
        let open_every = (grid.cells_in_areas() / OPEN_CELLS).sqrt().ceil().max(1.0) as usize;
        let drawing =
            Drawing { workshop: self, order, model, grid: &grid, scene, layers, open_every };

        let mut tallies = vec![Tally::default(); areas.len()];
        let mut open = OpenCells { reach_m: drawing.model.reach_m(), cells: Vec::new() };
        for summary in drawing.all_tiles()? {
            summary.tallies.iter().for_each(|(area, tally)| tallies[*area].add(tally));
            open.cells.extend(summary.open);
        }
        let finish = |((name, _), layer): (Layer, Mutex<MapLayer>)| {
            layer.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
            Ok((name.to_string(), self.farm.name_of(&path(name))))
        };
        let layers = side_by_side(drawing.layers, finish)?;
        Ok(Drawn {
            model: described.clone(),
            rule: order.rule.clone(),
            is_first: order.is_first,
            layers,
            cell_m: real(grid.cell_m),
            fields: order
                .fields
                .iter()
                .zip(&tallies)
                .filter_map(|(field, tally)| sum_up(field, tally, grid.cell_m))
                .collect(),
            crs: grid.crs.clone(),
            cells: order
                .rule
                .as_ref()
                .map(|_| self.blobs.put(postcard::to_stdvec(&open)?))
                .transpose()?,
        })
    }
}

/// Does the work for each item on a thread of its own.
fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (work, items) = (&work, items.into_iter());
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(move || work(item))).collect();
        threads.into_iter().map(|thread| thread.join()).collect()
    });
    results.into_iter().map(|result| result.map_err(|_| anyhow!(super::FAULT))?).collect()
}

fn sum_up(field: &MapField, tally: &Tally, cell_m: f64) -> Option<MappedField> {
    let [value, low, high] = tally.sums.map(|sum| sum / tally.mapped as f64);
    let past_limit =
        field.limit.zip(tally.worst).map(|(limit, (chance, towards, [low, high]))| PastLimit {
            limit,
            likely_cells: tally.likely,
            likely_area_ha: real(tally.likely as f64 * cell_m * cell_m / 1e4),
            highest_chance: real(chance.into()),
            furthest: real((towards * sign(field.limit)).into()),
            interval: Some((real(low.into()), real(high.into()))),
            was_open_by_lab: field.is_open_by_lab,
        });
    Some(MappedField {
        field_id: field.field_id.clone(),
        cells: tally.mapped,
        mapped_share: real(tally.mapped as f64 / tally.cells as f64),
        mean: Estimate::new(value, low, high, true)?,
        past_limit,
    })
}

impl Drawing<'_> {
    /// The summaries in the tiles' order, so that sums do not depend on the threads.
    fn all_tiles(&self) -> Result<Vec<Summary>> {
        let (next, batches) = (AtomicUsize::new(0), self.grid.batches());
        let count = batches.len();
        let draw_batch = |number: usize| {
            let property = &self.order.model.analyte.property;
            let percent = 100 * number / count;
            (self.workshop.progress)(format!("drawing the map of {property}, {percent}%"));
            let tiles = batches[number].iter().map(|&at| self.tile(&self.grid.tile(at)?));
            Ok((number, tiles.collect::<Result<Vec<_>>>()?))
        };
        let draw = |_| {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let drawn = numbers.take_while(|number| *number < count).map(draw_batch);
            drawn.collect::<Result<Vec<_>>>().inspect_err(|_| next.store(count, Ordering::Relaxed))
        };
        let threads =
            std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
        let drawn = BTreeMap::from_iter(side_by_side(0..threads, draw)?.into_iter().flatten());
        Ok(drawn.into_values().flatten().collect())
    }

    fn tile(&self, tile: &Tile) -> Result<Summary> {
        if tile.cells.is_empty() {
            return Ok(Summary::default());
        }
        let limit_in = |area: usize| {
            self.order.fields.get(area).map_or(self.order.other_limit, |field| field.limit)
        };
        let site = |&(pixel, area, place)| Site {
            place,
            pixel,
            limit: limit_in(area).map(|limit| limit.value().0),
        };
        let sites: Vec<Site> = tile.cells.iter().map(site).collect();
        let bare = self.scene.as_ref().map(|(scene, bare_soil)| {
            let mut patch =
                self.workshop.with_access(|access| self.grid.read(tile, scene, access))?;
            bare_soil.keep(&scene.bands, &mut patch).map(|()| patch)
        });
        let mut cells = self.model.predict(&sites, bare.transpose()?.as_ref());

        let likely = self.order.rule.as_ref().map_or(1.0, |rule| rule.probability.0);
        let (mut summary, mut left) = (Summary::default(), cells.iter_mut());
        for run in tile.cells.chunk_by(|a, b| a.1 == b.1) {
            let area = run[0].1;
            let (tally, sign) = (summary.tallies.entry(area).or_default(), sign(limit_in(area)));
            tally.cells += run.len();
            for ((slot, _, place), cell) in run.iter().zip(&mut left) {
                if let Some(cell) = cell {
                    cell.exceeds =
                        cell.exceeds.map(|over| if sign < 0.0 { 1.0 - over } else { over });
                    tally.add(&Tally {
                        cells: 0,
                        mapped: 1,
                        sums: [cell.estimate, cell.low, cell.high].map(f64::from),
                        likely: cell
                            .exceeds
                            .is_some_and(|chance| f64::from(chance) >= likely)
                            .into(),
                        worst: cell
                            .exceeds
                            .map(|chance| (chance, sign * cell.estimate, [cell.low, cell.high])),
                    });
                }
                if tile.is_on_lattice(*slot, self.open_every) {
                    let known = cell.as_ref().and_then(|cell| {
                        Some((cell.estimate, cell.exceeds?, cell.high - cell.low))
                    });
                    summary.open.push(OpenCell {
                        place: *place,
                        field_id: self.order.fields.get(area).map(|f| f.field_id.clone()),
                        known,
                    });
                }
            }
        }
        for ((_, pick), layer) in &self.layers {
            layer
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .write(tile, cells.iter().map(|cell| pick(cell.as_ref()?)))?;
        }
        Ok(summary)
    }
}
