//! Opening the rasters of a scene that is being taken in.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use gdal::raster::RasterCreationOptions;
use gdal::{DriverManager, Metadata};
use url::Url;

use crate::archive::{self, Staged};
use crate::envi::Header;
use crate::error::{Result, SceneError, reject};
use crate::grid::Grid;
use crate::map_grid::TILE;
use crate::names::{WORLD_FILE_SUFFIXES, file_name, is_image, sidecar};
use crate::raster::{ENVI_NAME, Raster, local_name};
use crate::roots::{Roots, shown};
use crate::scene::Source;
use crate::{crs, remote};

/// What a GeoTIFF or JPEG 2000 file is called in the archive. GDAL goes by its content.
const IMAGE_NAME: &str = "raster.image";
const ZIP_NAME: &str = "product.zip";
/// A raster with larger blocks is archived in small tiles.
pub(crate) const MAX_KEPT_BLOCK_BYTES: usize = 8 << 20;
/// So is one in strips whose rows are longer than this in all bands, since a field needs them whole.
const MAX_KEPT_ROW_BYTES: usize = 64 << 10;
/// The most that is read at once to fill a row of tiles.
const MAX_SWATH_BYTES: usize = 128 << 20;
/// Beyond this many, only a GeoTIFF's last pixels are checked.
const MAX_CHECKED_BLOCKS: usize = 2_000_000;

/// A raster that is whole and has a position.
pub(crate) struct Opened {
    /// Its name in messages.
    pub label: String,
    pub source: Source,
    pub raster: Raster,
    pub grid: Grid,
    pub crs: String,
    /// Empty unless it has an ENVI header.
    pub header: Header,
}

/// A zip in the staging area.
pub(crate) struct Zip {
    pub path: PathBuf,
    kept_path: String,
}

/// Opens rasters within the roots, and holds the copies until the scene has passed its checks.
pub(crate) struct Intake<'a> {
    pub roots: &'a Roots,
    archive: &'a Path,
    staged: Vec<Staged>,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(roots: &'a Roots, archive: &'a Path) -> Intake<'a> {
        Intake { roots, archive, staged: Vec::new() }
    }

    pub(crate) fn local(&mut self, path: &Path) -> Result<Opened> {
        let file = self.roots.open(path)?;
        let size_bytes = file.metadata().map(|metadata| metadata.len()).ok();
        let label = file_name(path);
        let open = || {
            let header = sidecar(path, ".hdr").map(|name| self.roots.read_text(&name));
            let header = header.map(|text| Header::parse(&text?)).transpose()?;
            let mut staged = Staged::new(self.archive)?;
            let name = match header.as_ref().filter(|_| !is_image(path)) {
                Some(header) => {
                    header.check_size(size_bytes.unwrap_or_default())?;
                    staged.add("raster.hdr", Cursor::new(header.layout()))?;
                    ENVI_NAME
                }
                None => IMAGE_NAME,
            };
            staged.add(name, file)?;
            let world_file = WORLD_FILE_SUFFIXES.iter().find_map(|suffix| sidecar(path, suffix));
            let notes = sidecar(path, ".aux.xml");
            for (copy, found) in
                [("raster.wld".into(), world_file), (format!("{name}.aux.xml"), notes)]
            {
                if let Some(found) = found {
                    staged.add(&copy, Cursor::new(self.roots.read(&found)?))?;
                }
            }
            let source = Source::Archived { path: staged.kept_path(name), member: None };
            let copy = staged.path(name);
            let mut opened = open(&label, source.clone(), &local_name(&copy, None), size_bytes)?;
            let raster = &opened.raster;
            let is_in_strips = raster.band(1)?.block_size().0 == opened.grid.width;
            let is_slow = raster.block_bytes > MAX_KEPT_BLOCK_BYTES
                || is_in_strips && raster.row_bytes() > MAX_KEPT_ROW_BYTES;
            if is_slow && name == IMAGE_NAME {
                retile(opened.raster, &copy)?;
                opened = open(&label, source, &local_name(&copy, None), None)?;
            }
            Ok((staged, Opened { header: header.unwrap_or_default(), ..opened }))
        };
        let (staged, opened) = open().map_err(|error: SceneError| error.within(&label))?;
        self.staged.push(staged);
        Ok(opened)
    }

    pub(crate) fn remote(&self, url: &Url, checksum: Option<String>) -> Result<Opened> {
        let remote::Located { gdal_name, size_bytes } = remote::locate(url, self.roots)?;
        let source = Source::Remote { url: url.to_string(), checksum, size_bytes };
        open(&shown(url), source, &gdal_name, size_bytes).map_err(|error| error.within(&shown(url)))
    }

    pub(crate) fn zip(&mut self, path: &Path) -> Result<Zip> {
        let content = self.roots.open(path)?;
        let mut staged = Staged::new(self.archive)?;
        staged.add(ZIP_NAME, content)?;
        let zip = Zip { path: staged.path(ZIP_NAME), kept_path: staged.kept_path(ZIP_NAME) };
        self.staged.push(staged);
        Ok(zip)
    }

    /// Moves the copies into the archive.
    pub(crate) fn keep(self) -> Result<()> {
        self.staged.into_iter().try_for_each(|staged| staged.keep(self.archive))
    }
}

impl Zip {
    pub(crate) fn open(&self, member: &Path) -> Result<Opened> {
        let (label, member) = (file_name(member), member.display().to_string());
        let gdal_name = local_name(&self.path, Some(&member));
        let source = Source::Archived { path: self.kept_path.clone(), member: Some(member) };
        open(&label, source, &gdal_name, None).map_err(|error| error.within(&label))
    }
}

fn open(label: &str, source: Source, gdal_name: &str, size_bytes: Option<u64>) -> Result<Opened> {
    let raster = Raster::open(gdal_name)?;
    check_whole(&raster, size_bytes)?;
    let Some(grid) = Grid::of(&raster.dataset) else {
        reject!(
            "it has no position: no geotransform or ENVI `map info` places it on a map; \
             use the orthorectified product"
        );
    };
    let Some(crs) = raster.dataset.spatial_ref().ok().and_then(crs::name_of) else {
        reject!("it has no position: it states no CRS; set one with `gdal_edit.py -a_srs`");
    };
    Ok(Opened { label: label.to_owned(), source, raster, grid, crs, header: Header::default() })
}

/// Rewrites a staged raster without loss, in small tiles of one band, compressed if it was.
///
/// A hyperspectral COG holds all bands in each block: some 90 MB to decode for every field.
pub(crate) fn retile(raster: Raster, path: &Path) -> Result<()> {
    let (side, compression) =
        if raster.is_compressed { (TILE / 2, "DEFLATE") } else { (TILE, "NONE") };
    let options = RasterCreationOptions::from_iter([
        "TILED=YES",
        &format!("BLOCKXSIZE={side}"),
        &format!("BLOCKYSIZE={side}"),
        "INTERLEAVE=BAND",
        &format!("COMPRESS={compression}"),
        "ZLEVEL=1",
        "BIGTIFF=YES",
        "COPY_SRC_OVERVIEWS=YES",
    ]);
    let tiled = path.with_file_name("tiled.tif");
    let copy = || {
        // With a smaller buffer, GDAL decodes each block many times over.
        let row_of_tiles = raster.row_bytes().saturating_mul(side).min(MAX_SWATH_BYTES);
        let swath_bytes = (raster.block_bytes.max(row_of_tiles) + (1 << 20)).to_string();
        gdal::config::set_thread_local_config_option("GDAL_SWATH_SIZE", &swath_bytes)?;
        let driver = DriverManager::get_driver_by_name("GTiff")?;
        raster.dataset.create_copy(&driver, &tiled, &options)?.close()
    };
    copy().map_err(|error| raster.failed(&error))?;
    std::fs::rename(&tiled, path).map_err(archive::failed)
}

/// Checks that a file does not end early, reading as few pixels as will tell.
pub(crate) fn check_whole(raster: &Raster, size_bytes: Option<u64>) -> Result<()> {
    let data_end = tiff_data_end(raster)?;
    if let Some((size_bytes, needed)) = size_bytes.zip(data_end) {
        if size_bytes < needed {
            reject!("the raster is truncated: it has {size_bytes} bytes of {needed}");
        }
        if raster.is_remote() {
            return Ok(());
        }
    }
    let last = raster.band(raster.dataset.raster_count())?;
    let corner = (last.x_size() as isize - 1, last.y_size() as isize - 1);
    last.read_as::<f32>(corner, (1, 1), (1, 1), None).map_err(|error| raster.failed(&error))?;
    Ok(())
}

/// The end of a GeoTIFF's furthest block; `None` for other formats.
fn tiff_data_end(raster: &Raster) -> Result<Option<u64>> {
    let (first, count) = (raster.band(1)?, raster.dataset.raster_count());
    let (width, height) = first.block_size();
    let (columns, rows) = (first.x_size().div_ceil(width), first.y_size().div_ceil(height));
    if raster.dataset.driver().short_name() != "GTiff"
        || columns.saturating_mul(rows).saturating_mul(count) > MAX_CHECKED_BLOCKS
    {
        return Ok(None);
    }
    let mut end = None;
    for number in 1..=count {
        let band = raster.band(number)?;
        let item = |key: &str, block: usize| -> Option<u64> {
            let key = format!("BLOCK_{key}_{}_{}", block % columns, block / columns);
            band.metadata_item(&key, "TIFF")?.parse().ok()
        };
        let offsets = (0..columns * rows).filter_map(|block| Some((item("OFFSET", block)?, block)));
        let furthest = offsets.max();
        end = end.max(furthest.and_then(|(at, block)| at.checked_add(item("SIZE", block)?)));
    }
    Ok(end)
}
