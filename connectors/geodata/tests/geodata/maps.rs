//! A map's tiles on a scene, and the layer that is written from them.

use gdal::Metadata;
use geo::{MultiPolygon, Polygon};
use soilflow_geodata::{MapGrid, MapLayer, companions};

use crate::support::{DATE_AND_SCALE, EAST, Farm, NORTH, Tif, noise, place, ring};

#[test]
fn in_any_layout_each_cell_has_its_own_pixel_and_place_and_lands_where_it_belongs() {
    const WIDTH: usize = 700;
    // So many bands that strips are archived as tiles.
    let (values, bands) = (noise(WIDTH * 200), 48);
    let wavelengths = Vec::from_iter((0..bands).map(|band| 500 + 10 * band));
    for (options, kept_width) in [
        (vec!["INTERLEAVE=PIXEL"], 128),
        (vec!["INTERLEAVE=BAND", "COMPRESS=PACKBITS"], 64),
        (vec!["INTERLEAVE=BAND", "TILED=YES", "BLOCKXSIZE=48", "BLOCKYSIZE=80"], 48),
        (vec!["INTERLEAVE=PIXEL", "TILED=YES"], 256),
    ] {
        let farm = Farm::new();
        let planes = (0..bands).map(|band| values.iter().map(|value| value + band).collect());
        Tif { options, planes: planes.collect(), ..Tif::new(WIDTH, &[]) }
            .write(&farm.path("a.tif"));
        farm.put("a.soilflow.toml", format!("{DATE_AND_SCALE}wavelengths = {wavelengths:?}"));
        let scene = farm.scene();
        let kept = gdal::Dataset::open(&companions(&farm.archive)[0]).unwrap();
        assert_eq!(kept.rasterband(1).unwrap().block_size().0, kept_width);

        // Columns 370 to 649, and rows from 30 above the scene to 169.
        let field = MultiPolygon::from(Polygon::new(ring(3702.0, -298.0, 6498.0, 1698.0), vec![]));
        let (grid, path) =
            (MapGrid::over(&[&field], Some(&scene), None).unwrap(), farm.path("map.tif"));
        let mut layer = MapLayer::create(path.clone(), &grid, "last band".into()).unwrap();
        let mut places = Vec::new();
        for tile in grid.batches().concat().into_iter().map(|at| grid.tile(at).unwrap()) {
            let patch = grid.read(&tile, &scene, &farm.access()).unwrap();
            let last = |slot: usize| patch.spectrum(slot).last().filter(|_| patch.usable[slot]);
            layer.write(&tile, tile.cells.iter().map(|cell| last(cell.0))).unwrap();
            places.extend(tile.cells.iter().map(|cell| (cell.2, last(cell.0))).step_by(97));
        }
        layer.finish().unwrap();

        let expected = |column: usize, row: usize| {
            let stored = values[row.checked_sub(30)? * WIDTH + 370 + column] + bands - 1;
            Some((f64::from(stored) * 0.0001) as f32)
        };
        let map = gdal::Dataset::open(path).unwrap();
        let (band, corner) = (map.rasterband(1).unwrap(), [EAST + 3700.0, NORTH + 300.0]);
        assert_eq!(map.geo_transform().unwrap(), [corner[0], 10.0, 0.0, corner[1], 0.0, -10.0]);
        assert_eq!((band.size(), band.no_data_value()), ((280, 200), Some(-9999.0)));
        assert_eq!(band.description().unwrap(), "last band");
        assert_eq!(band.overview_count().unwrap(), 1);
        for (at, value) in band.read_band_as::<f32>().unwrap().data().iter().enumerate() {
            assert_eq!(*value, expected(at % 280, at / 280).unwrap_or(-9999.0), "cell {at}");
        }
        let projection = soilflow_geodata::toolkit::Projection::named(&grid.crs).unwrap();
        for (found, value) in places {
            let metres = projection.to_map(found.point().0).unwrap();
            let (column, row) = ((metres.x - corner[0]) / 10.0, (corner[1] - metres.y) / 10.0);
            let centre = place(3705.0 + 10.0 * column.floor(), 10.0 * row.floor() - 295.0);
            assert!((found.lon.0 - centre.lon.0).abs() + (found.lat.0 - centre.lat.0).abs() < 3e-8);
            assert_eq!(value, expected(column as usize, row as usize));
        }
    }
}
