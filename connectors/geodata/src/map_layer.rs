//! Writing one layer of a map, tile by tile, as a Cloud Optimized GeoTIFF.

use std::fs;
use std::path::{Path, PathBuf};

use gdal::errors::GdalError;
use gdal::raster::{Buffer, RasterCreationOptions};
use gdal::{Dataset, DatasetOptions, DriverManager, GdalOpenFlags, Metadata};
use tempfile::TempDir;

use crate::cog::{self, failed};
use crate::error::{Result, SceneError};
use crate::map_grid::TILE;
use crate::{MapGrid, Tile, crs, setup};

/// Stands where a map has no value.
const NODATA: f32 = -9999.0;
const TILES_NAME: &str = "tiles.tif";

/// A layer that is being written. Its file appears only when it is whole.
pub struct MapLayer<'a> {
    path: PathBuf,
    grid: &'a MapGrid,
    description: String,
    tiles: Dataset,
    /// Holds `tiles` until the layer is dropped.
    staging: TempDir,
}

impl<'a> MapLayer<'a> {
    /// Starts a layer in which every cell is nodata.
    pub fn create(path: PathBuf, grid: &'a MapGrid, description: String) -> Result<MapLayer<'a>> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let staging = fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder));
        let staging = staging.map_err(|error| failed(&path, error))?;
        let [width, height] = grid.tiled_size();
        let create = || -> Result<Dataset, GdalError> {
            let (across, down) = (format!("BLOCKXSIZE={TILE}"), format!("BLOCKYSIZE={TILE}"));
            let options = RasterCreationOptions::from_iter([
                "TILED=YES",
                "SPARSE_OK=YES",
                "BIGTIFF=IF_SAFER",
                &across,
                &down,
            ]);
            let tiles = DriverManager::get_driver_by_name("GTiff")?
                .create_with_band_type_with_options::<f32, _>(
                    staging.path().join(TILES_NAME),
                    width,
                    height,
                    1,
                    &options,
                )?;
            tiles.rasterband(1)?.set_no_data_value(Some(NODATA.into()))?;
            Ok(tiles)
        };
        let tiles = create().map_err(|error| failed(&path, setup::cause(&error)))?;
        Ok(MapLayer { path, grid, description, tiles, staging })
    }

    /// Writes a tile, given a value for each of its `cells`. Each tile may be written once.
    pub fn write(&mut self, tile: &Tile, values: impl Iterator<Item = Option<f32>>) -> Result<()> {
        let mut block = Buffer::new((TILE, TILE), vec![NODATA; TILE * TILE]);
        for ((slot, ..), value) in tile.cells.iter().zip(values) {
            block.data_mut()[*slot] = value.filter(|value| value.is_finite()).unwrap_or(NODATA);
        }
        let written = self
            .tiles
            .rasterband(1)
            .and_then(|mut band| band.write_block((tile.column, tile.row), &mut block));
        written.map_err(|error| failed(&self.path, setup::cause(&error)))
    }

    /// Adds overviews, compresses, syncs, and gives the file its name.
    pub fn finish(self) -> Result<()> {
        let MapLayer { path, grid, description, mut tiles, staging } = self;
        let system = crs::parse(&grid.crs).map_err(SceneError::invalid)?;
        let view = staging.path().join("map.vrt");
        fs::write(&view, without_margin(grid)).map_err(|error| failed(&path, error))?;
        let open = || -> Result<Dataset, GdalError> {
            tiles.flush_cache()?;
            tiles.close()?;
            let options = DatasetOptions {
                open_flags: GdalOpenFlags::GDAL_OF_RASTER | GdalOpenFlags::GDAL_OF_UPDATE,
                allowed_drivers: Some(&["VRT"]),
                ..DatasetOptions::default()
            };
            let mut map = Dataset::open_ex(view, options)?;
            map.set_geo_transform(&grid.grid.transform())?;
            map.set_spatial_ref(&system)?;
            map.rasterband(1)?.set_description(&description)?;
            Ok(map)
        };
        let map = open().map_err(|error| failed(&path, setup::cause(&error)))?;
        cog::publish(&map, &path, "AVERAGE")
    }
}

/// A virtual raster that shows the map's own rectangle of the tiles beside it.
fn without_margin(grid: &MapGrid) -> String {
    let ([left, top], width, height) = (grid.margin, grid.grid.width, grid.grid.height);
    format!(
        r#"<VRTDataset rasterXSize="{width}" rasterYSize="{height}">
  <VRTRasterBand dataType="Float32" band="1">
    <NoDataValue>{NODATA}</NoDataValue>
    <SimpleSource>
      <SourceFilename relativeToVRT="1">{TILES_NAME}</SourceFilename>
      <SourceBand>1</SourceBand>
      <SrcRect xOff="{left}" yOff="{top}" xSize="{width}" ySize="{height}"/>
      <DstRect xOff="0" yOff="0" xSize="{width}" ySize="{height}"/>
    </SimpleSource>
  </VRTRasterBand>
</VRTDataset>"#
    )
}
