//! Drawing a map, tile by tile on all cores, and summing it up by field.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use geo::{MultiPolygon, Rect};
use serde::{Deserialize, Serialize};
use soilflow_engine::{Workshop, in_parallel};
use soilflow_geodata::{MapGrid, MapLayer, Tile};
use soilflow_map_model::{Cell, MapModel, Site};
use soilflow_records::{LonLat, real};

use super::draw::{DrawMap, Drawn, PROBABILITY};
use super::tally::{self, Tally};
use crate::scenes::{SoilFinder, with_access};

/// About how many cells are kept for a sampling plan to choose from.
const OPEN_CELLS: f64 = 50_000.0;
/// Each thread holds a tile of every band.
const MOST_THREADS: usize = 8;

/// An even selection of a map's cells, for a sampling plan to choose from.
#[derive(Serialize, Deserialize)]
pub struct OpenCells {
    /// How far a sample informs the map.
    pub reach_m: f64,
    /// The cells.
    pub cells: Vec<OpenCell>,
}

/// A place where a sample could be taken.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenCell {
    /// The cell's centre.
    pub place: LonLat,
    /// Its field.
    pub field_id: Option<Arc<str>>,
    /// The estimate, the chance of being past the limit and the width of the interval, where the map has them.
    pub known: Option<(f32, f32, f32)>,
}

/// A layer's name, and its value in a cell.
type LayerKind = (&'static str, fn(&Cell) -> Option<f32>);

const VALUE_LAYERS: [LayerKind; 4] = [
    ("estimate", |cell| Some(cell.estimate)),
    ("low", |cell| Some(cell.low)),
    ("high", |cell| Some(cell.high)),
    ("spread", |cell| Some(cell.spread)),
];
const PROBABILITY_LAYER: LayerKind = (PROBABILITY, |cell| cell.exceeds);

/// What one tile adds to the map's summary.
#[derive(Default)]
struct Summary {
    tallies: BTreeMap<usize, Tally>,
    open: Vec<OpenCell>,
}

struct Drawing<'a> {
    workshop: &'a Workshop<'a>,
    task: &'a DrawMap,
    model: &'a MapModel,
    /// For each area, before any cell is added.
    blank: Vec<Tally>,
    grid: &'a MapGrid,
    finder: Option<SoilFinder<'a>>,
    layers: Vec<(LayerKind, Mutex<MapLayer<'a>>)>,
    /// Every nth cell of every nth row is kept for a sampling plan.
    open_every: usize,
}

pub(super) fn draw(task: &DrawMap, workshop: &Workshop) -> Result<Drawn> {
    let (described, scene) = (&task.model, task.model.scene.as_deref());
    let around_samples =
        MultiPolygon::from(Rect::new(described.corners[0].point(), described.corners[1].point()));
    let mut areas: Vec<&MultiPolygon> = task.fields.iter().map(|field| &*field.boundary).collect();
    areas.resize(areas.len().max(1), &around_samples);
    let grid = MapGrid::over(&areas, scene, task.cell_m.map(|side| side.0))?;

    let property = &described.analyte.property;
    // A lab names the property, so it is not a file name as it stands.
    let stem = property.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let path = |layer: &str| {
        workshop.farm.maps().join(format!("{stem:.40}-{layer}-{}.tif", workshop.id.short()))
    };
    // Without a pattern there is nothing to show, but a field still has a mean and an area.
    let is_published = described.skill.validated;
    let wanted = VALUE_LAYERS
        .into_iter()
        .filter(|_| task.is_first)
        .chain(task.rule.as_ref().map(|_| PROBABILITY_LAYER))
        .filter(|_| is_published);
    let create = |layer: LayerKind| {
        Ok((
            layer,
            Mutex::new(MapLayer::create(path(layer.0), &grid, format!("{property} {}", layer.0))?),
        ))
    };
    let layers = wanted.map(create).collect::<Result<_>>()?;
    let model = MapModel::from_bytes(&workshop.blobs.get(described.blob)?)?;
    let open_every = (grid.cells_in_areas() / OPEN_CELLS).sqrt().ceil().max(1.0) as usize;
    let limit_in =
        |area: usize| task.fields.get(area).map_or(task.other_limit, |field| field.limit);
    let blank = areas.iter().enumerate().map(|(at, area)| Tally::new(&model, area, limit_in(at)));
    let mut tallies: Vec<Tally> = blank.collect();
    let blank = tallies.clone();
    let drawing = Drawing {
        workshop,
        task,
        model: &model,
        blank,
        grid: &grid,
        finder: scene.map(|scene| SoilFinder::new(scene, workshop.blobs)).transpose()?,
        layers,
        open_every,
    };

    let mut open = OpenCells { reach_m: model.informed_m(), cells: Vec::new() };
    for summary in drawing.all_tiles()? {
        summary.tallies.iter().for_each(|(area, tally)| tallies[*area].merge(tally));
        open.cells.extend(summary.open);
    }
    let finish = |((name, _), layer): (LayerKind, Mutex<MapLayer>)| {
        layer.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
        Ok((name.to_string(), workshop.farm.name_of(&path(name))))
    };
    let written = drawing.layers;
    let (layers, fields) = rayon::join(
        || in_parallel(written.len(), written, finish),
        || tally::sum_up(&model, &task.fields, &tallies, grid.cell_m),
    );
    Ok(Drawn {
        model: described.clone(),
        rule: task.rule.clone(),
        is_first: task.is_first,
        layers: layers?,
        cell_m: real(grid.cell_m),
        fields: fields?,
        crs: grid.crs.clone(),
        cells: task
            .rule
            .as_ref()
            .filter(|_| is_published)
            .map(|_| workshop.blobs.put(postcard::to_stdvec(&open)?))
            .transpose()?,
    })
}

impl Drawing<'_> {
    /// The summaries in the tiles' order, so that sums do not depend on the threads.
    fn all_tiles(&self) -> Result<Vec<Summary>> {
        let batches = self.grid.batches();
        let draw_batch = |number: usize| {
            let property = &self.task.model.analyte.property;
            let percent = 100 * number / batches.len();
            (self.workshop.progress)(format!("drawing the map of {property}, {percent}%"));
            let tiles = batches[number].iter().map(|&at| self.tile(&self.grid.tile(at)?));
            tiles.collect::<Result<Vec<_>>>()
        };
        let threads =
            std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
        Ok(in_parallel(threads, 0..batches.len(), draw_batch)?.into_iter().flatten().collect())
    }

    fn tile(&self, tile: &Tile) -> Result<Summary> {
        if tile.cells.is_empty() {
            return Ok(Summary::default());
        }
        let site = |&(pixel, area, place): &(usize, usize, LonLat)| Site {
            place,
            pixel,
            limit: self.blank[area].limit.map(|limit| limit.value().0),
        };
        let sites: Vec<Site> = tile.cells.iter().map(site).collect();
        let bare = self.finder.as_ref().map(|finder| {
            let mut patch =
                with_access(self.workshop, |access| self.grid.read(tile, finder.scene, access))?;
            finder.keep_bare(&mut patch).map(|()| patch)
        });
        let mut cells = if self.model.validated() {
            self.model.predict(&sites, bare.transpose()?.as_ref())
        } else {
            self.model.krige(&sites)
        };

        let likely = self.task.rule.as_ref().map_or(1.0, |rule| rule.probability.0);
        let (mut summary, mut left) = (Summary::default(), cells.iter_mut());
        for run in tile.cells.chunk_by(|a, b| a.1 == b.1) {
            let area = run[0].1;
            let tally = summary.tallies.entry(area).or_insert_with(|| self.blank[area].clone());
            for ((slot, _, place), cell) in run.iter().zip(&mut left) {
                tally.add(*place, cell.as_mut(), likely);
                if tile.is_on_lattice(*slot, self.open_every) {
                    let known = cell.as_ref().and_then(|cell| {
                        Some((cell.estimate, cell.exceeds?, cell.high - cell.low))
                    });
                    summary.open.push(OpenCell {
                        place: *place,
                        field_id: self.task.fields.get(area).map(|f| f.field_id.clone()),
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
