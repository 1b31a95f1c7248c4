//! A join of rectangles that meet, keyed by the tiles of a grid.
//!
//! There are grids of several sizes, and each rectangle belongs to the finest on which it covers few
//! tiles. Two rectangles are compared on the coarser of their grids.

use soilflow_engine::{Collection, Data, Portable};
use soilflow_records::{Real, record};

/// West, south, east and north, in degrees.
pub type Bounds = [Real; 4];

/// The side of a tile in degrees: for a field, for a scene, and for the world.
const TILE_SIDES: [f64; 3] = [1.0 / 128.0, 1.0, 360.0];

record! {
    /// The side of the join whose rectangle belongs to the grid. The left, if both do.
    #[derive(Copy)]
    enum Side {
        Left,
        Right,
    }

    struct Tile {
        grid: usize,
        owner: Side,
        column: i32,
        row: i32,
    }
}

fn index(degrees: Real, grid: usize) -> i32 {
    (degrees.0 / TILE_SIDES[grid]).floor() as i32
}

/// A record under each tile in which it may meet one of the other side.
fn tiled<T: Clone>(side: Side, (bounds, record): (Bounds, T)) -> Vec<(Tile, (Bounds, T))> {
    let [a, b, c, d] = bounds;
    let bounds @ [west, south, east, north] = [a.min(c), b.min(d), a.max(c), b.max(d)];
    let size = (east - west).max(north - south).0;
    let own = TILE_SIDES.iter().position(|side| size <= 2.0 * side).unwrap_or(TILE_SIDES.len() - 1);
    let (other, first_shared) = match side {
        Side::Left => (Side::Right, own + 1),
        Side::Right => (Side::Left, own),
    };
    let shared = (first_shared..TILE_SIDES.len()).map(|grid| (grid, other));
    let mut tiles = Vec::new();
    for (grid, owner) in shared.chain([(own, side)]) {
        for column in index(west, grid)..=index(east, grid) {
            for row in index(south, grid)..=index(north, grid) {
                tiles.push((Tile { grid, owner, column, row }, (bounds, record.clone())));
            }
        }
    }
    tiles
}

/// Applies `logic` once to each pair of records whose rectangles overlap or touch.
pub fn overlapping<'s, A: Portable, B: Portable, I: IntoIterator<Item: Data>>(
    left: Collection<'s, (Bounds, A)>,
    right: Collection<'s, (Bounds, B)>,
    logic: impl Fn(&A, &B) -> I + 'static,
) -> Collection<'s, I::Item> {
    let right = right.flat_map(|record| tiled(Side::Right, record));
    left.flat_map(|record| tiled(Side::Left, record)).join(
        right,
        move |tile, (of_a, a), (of_b, b)| {
            let (west, south) = (of_a[0].max(of_b[0]), of_a[1].max(of_b[1]));
            let meet = west <= of_a[2].min(of_b[2]) && south <= of_a[3].min(of_b[3]);
            // They may share several tiles, and only one holds this corner.
            let is_here =
                (index(west, tile.grid), index(south, tile.grid)) == (tile.column, tile.row);
            (meet && is_here).then(|| logic(a, b)).into_iter().flatten()
        },
    )
}
