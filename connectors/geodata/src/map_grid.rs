//! The grid that a map is drawn on, and its tiles.

use geo::{Area as _, BoundingRect, Coord, Intersects, MapCoords, MultiPolygon, Rect};
use soilflow_records::{LonLat, Patch, real};

use crate::crs::{Projection, utm_zone};
use crate::error::{Result, SceneError, reject};
use crate::grid::Grid;
use crate::window::Window;
use crate::{Access, Scene};

/// The side of a tile in cells. A tile of 166 bands then takes 11 MB.
pub(crate) const TILE: usize = 128;
/// Tiles along the side of a batch on a scene. It covers the largest blocks that are usual.
const BATCH: usize = 4;
/// Every nth cell of every nth row is projected, and the places between are interpolated. That is
/// off by a millimetre for cells of 10 m, and by under 1% of a cell of 1 km.
const PROJECTED_EVERY: usize = 16;
/// Nearer to a pole, degrees bend too much to be interpolated.
const MOST_INTERPOLATED_LATITUDE: f64 = 80.0;
/// The most cells that a map's rectangle may have.
const MOST_CELLS: f64 = 250e6;
/// Without a scene or a setting, a map gets the finest of these cells that keep its fields under the count.
const CELLS_M: [f64; 8] = [2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 250.0, 1000.0];
const MOST_CELLS_IN_FIELDS: f64 = 250e3;

/// A rectangle of cells that covers some areas.
pub struct MapGrid {
    /// An authority's code, or else WKT.
    pub crs: String,
    /// The side of a cell.
    pub cell_m: f64,
    pub(crate) grid: Grid,
    /// Where its first cell is among the pixels of the scene whose grid it continues.
    corner: Coord,
    /// How many columns and rows before that cell the tiles start, to line up with the scene's blocks.
    pub(crate) margin: [usize; 2],
    /// Tiles along the side of a batch.
    batch: usize,
    /// In its own cell coordinates.
    areas: Vec<(Rect, MultiPolygon)>,
}

/// The cells of one tile that are in an area.
pub struct Tile {
    /// Each one's place in the tile, row by row; its area, which is the first that holds it; and its centre.
    pub cells: Vec<(usize, usize, LonLat)>,
    pub(crate) column: usize,
    pub(crate) row: usize,
}

impl Tile {
    /// Whether a cell is in every nth row and column of all the tiles.
    #[inline]
    pub fn is_on_lattice(&self, slot: usize, every: usize) -> bool {
        (self.column * TILE + slot % TILE).is_multiple_of(every)
            && (self.row * TILE + slot / TILE).is_multiple_of(every)
    }
}

impl MapGrid {
    /// A grid over areas in degrees: the scene's own if there is one, else square cells in UTM.
    pub fn over(
        areas: &[&MultiPolygon],
        scene: Option<&Scene>,
        cell_m: Option<f64>,
    ) -> Result<MapGrid> {
        let Some(middle) = bounds(areas.iter().copied()).map(|bounds| bounds.center()) else {
            reject!("there is no area to map")
        };
        let crs =
            scene.map_or_else(|| format!("EPSG:{}", utm_zone(middle)), |scene| scene.crs.clone());
        let projection = Projection::named(&crs).map_err(SceneError::invalid)?;
        let project = |area: &&MultiPolygon| {
            area.try_map_coords(|degrees| projection.to_map(degrees).ok_or(()))
        };
        let Ok(areas) = areas.iter().map(project).collect::<Result<Vec<_>, ()>>() else {
            reject!("the fields lie too far apart for one map in {crs}")
        };

        let (lattice, cell_m) = match scene {
            Some(scene) => (scene.recipe.grid, scene.pixel_m.0),
            None => {
                let rectangle_m2 = bounds(&areas).map_or(0.0, |bounds| bounds.unsigned_area());
                let fields_m2: f64 = areas.iter().map(MultiPolygon::unsigned_area).sum();
                let fits = |side: &f64| {
                    fields_m2 <= MOST_CELLS_IN_FIELDS * side * side
                        && rectangle_m2 <= MOST_CELLS / 4.0 * side * side
                };
                let cell_m =
                    cell_m.or(CELLS_M.into_iter().find(fits)).unwrap_or(CELLS_M[CELLS_M.len() - 1]);
                (Grid::north_up(cell_m), cell_m)
            }
        };
        let areas: Vec<_> =
            areas.iter().map(|area| area.map_coords(|map| lattice.pixel_of(map))).collect();
        let Some(extent) = bounds(&areas) else { reject!("there is no area to map") };
        let corner = Coord { x: extent.min().x.floor(), y: extent.min().y.floor() };
        let [width, height] =
            [extent.max().x - corner.x, extent.max().y - corner.y].map(|side| side.ceil().max(1.0));
        if width * height > MOST_CELLS {
            reject!(
                "a map with cells of {cell_m} m would have {:.0} cells, and {MOST_CELLS:.0} is the most; \
                 set a larger cell_m under [maps], or split the farm",
                width * height
            );
        }
        let areas = areas.iter().map(|area| area.map_coords(|pixel| pixel - corner));
        let areas = areas
            .map(|area| {
                (area.bounding_rect().unwrap_or(Rect::new((-1.0, -1.0), (-1.0, -1.0))), area)
            })
            .collect();
        Ok(MapGrid {
            crs,
            cell_m,
            grid: lattice.window(corner, width as usize, height as usize),
            corner,
            margin: [corner.x, corner.y]
                .map(|at| scene.map_or(0, |_| at.rem_euclid((BATCH * TILE) as f64) as usize)),
            batch: scene.map_or(1, |_| BATCH),
            areas,
        })
    }

    /// About how many cells are in the areas.
    pub fn cells_in_areas(&self) -> f64 {
        self.areas.iter().map(|(_, area)| area.unsigned_area()).sum()
    }

    /// The columns and rows that the tiles cover.
    pub(crate) fn tiled_size(&self) -> [usize; 2] {
        [self.margin[0] + self.grid.width, self.margin[1] + self.grid.height]
    }

    /// The column and row of every tile, in batches that share a scene's blocks. One thread should
    /// draw each batch, so that no block is decoded twice.
    pub fn batches(&self) -> Vec<Vec<[usize; 2]>> {
        let [across, down] = self.tiled_size().map(|cells| cells.div_ceil(TILE));
        let mut tiles: Vec<_> = (0..across * down).map(|at| [at % across, at / across]).collect();
        let batch = |&[column, row]: &[usize; 2]| (row / self.batch, column / self.batch);
        tiles.sort_by_key(batch);
        // The last is split up, so that the threads end together.
        let last = tiles.last().map(batch);
        let batches = tiles.chunk_by(|a, b| batch(a) == batch(b) && Some(batch(a)) != last);
        batches.map(<[_]>::to_vec).collect()
    }

    /// The tile in a column and row.
    pub fn tile(&self, [column, row]: [usize; 2]) -> Result<Tile> {
        let origin = self.origin(column, row);
        let extent = Rect::new(origin, origin + Coord { x: TILE as f64, y: TILE as f64 });
        let mut near = self
            .areas
            .iter()
            .enumerate()
            .filter(|(_, (bounds, _))| bounds.intersects(&extent))
            .peekable();
        let mut cells = Vec::new();
        if near.peek().is_some() {
            let mut owners = vec![None; TILE * TILE];
            for (index, (_, area)) in near {
                let inside = Window::square(origin, TILE).filled(area).inside;
                owners
                    .iter_mut()
                    .zip(inside)
                    .filter(|(_, inside)| *inside)
                    .for_each(|(owner, _)| *owner = owner.or(Some(index)));
            }
            let projection = Projection::named(&self.crs).map_err(SceneError::invalid)?;
            let exact = |x: usize, y: usize| {
                let centre = origin + Coord { x: x as f64 + 0.5, y: y as f64 + 0.5 };
                projection.to_degrees(self.grid.map_of(centre))
            };
            let mesh = Mesh::of(exact);
            cells.reserve(owners.len());
            for (slot, area) in
                owners.into_iter().enumerate().filter_map(|(slot, owner)| Some((slot, owner?)))
            {
                let centre = match &mesh {
                    Some(mesh) => mesh.at(slot % TILE, slot / TILE),
                    None => exact(slot % TILE, slot / TILE).map_err(SceneError::invalid)?,
                };
                cells.push((slot, area, LonLat { lon: real(centre.x), lat: real(centre.y) }));
            }
        }
        Ok(Tile { cells, column, row })
    }

    /// A tile of the scene that the grid was made for. Only its `cells` can be usable.
    pub fn read(&self, tile: &Tile, scene: &Scene, access: &Access) -> Result<Patch> {
        let mut window = Window::square(self.corner + self.origin(tile.column, tile.row), TILE);
        tile.cells.iter().for_each(|(slot, ..)| window.inside[*slot] = true);
        crate::read::patch(&scene.recipe, &window, access)
    }

    /// A tile's first corner, in the map's cell coordinates.
    fn origin(&self, column: usize, row: usize) -> Coord {
        let along = |tiles: usize, margin: usize| (tiles * TILE) as f64 - margin as f64;
        Coord { x: along(column, self.margin[0]), y: along(row, self.margin[1]) }
    }
}

/// The places of some of a tile's cells in degrees, row by row.
struct Mesh(Vec<Coord>);

impl Mesh {
    const SIDE: usize = TILE / PROJECTED_EVERY + 1;

    /// `None` near a pole, across the antimeridian, or at the edge of the projection's range.
    fn of(exact: impl Fn(usize, usize) -> Result<Coord, String>) -> Option<Mesh> {
        let node =
            |at| exact(at % Mesh::SIDE * PROJECTED_EVERY, at / Mesh::SIDE * PROJECTED_EVERY).ok();
        let nodes: Vec<Coord> = (0..Mesh::SIDE * Mesh::SIDE).map(node).collect::<Option<_>>()?;
        let is_smooth = |node: &Coord| {
            node.y.abs() < MOST_INTERPOLATED_LATITUDE && (node.x - nodes[0].x).abs() < 90.0
        };
        nodes.iter().all(is_smooth).then_some(Mesh(nodes))
    }

    fn at(&self, column: usize, row: usize) -> Coord {
        let between = |from: Coord, to: Coord, cell: usize| {
            from + (to - from) * ((cell % PROJECTED_EVERY) as f64 / PROJECTED_EVERY as f64)
        };
        let first = row / PROJECTED_EVERY * Mesh::SIDE + column / PROJECTED_EVERY;
        let along = |at: usize| between(self.0[at], self.0[at + 1], column);
        between(along(first), along(first + Mesh::SIDE), row)
    }
}

fn bounds<'a>(areas: impl IntoIterator<Item = &'a MultiPolygon>) -> Option<Rect> {
    let corners = areas
        .into_iter()
        .filter_map(MultiPolygon::bounding_rect)
        .flat_map(|bounds| [bounds.min(), bounds.max()]);
    geo::LineString::from_iter(corners).bounding_rect()
}
