//! Open scenes, kept between reads: GDAL's cached blocks last only as long as their dataset.

use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};

use soilflow_records::Digest;
use url::Url;

use crate::error::{Result, SceneError, reject};
use crate::grid::Grid;
use crate::raster::{Raster, local_name};
use crate::roots::{Roots, shown};
use crate::scene::{Recipe, Source};
use crate::{Access, remote};

const MAX_IDLE: usize = 8;
/// For the decoded blocks that idle scenes hold. The last one used is kept whatever its size.
const MAX_IDLE_BYTES: usize = 192 << 20;

/// Oldest first. A dataset serves one thread at a time, so a scene is taken out while in use.
static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

struct Idle {
    key: Digest,
    /// The thread that read it last, whose next read is likely to want the blocks that are cached.
    reader: ThreadId,
    rasters: Vec<Raster>,
}

/// Runs `work` on a recipe's files, in their order.
pub(crate) fn with_rasters<T>(
    recipe: &Recipe,
    access: &Access,
    work: impl FnOnce(&[Raster]) -> Result<T>,
) -> Result<T> {
    // With the roots in the key, a change to them has every file checked again.
    let key =
        Digest::of(&(&recipe.files, &access.settings.roots, access.archive.to_string_lossy()));
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let reader = thread::current().id();
    let found = {
        let mut idle = idle();
        let same = (0..idle.len()).filter(|index| idle[*index].key == key);
        let best = same.max_by_key(|index| idle[*index].reader == reader);
        best.map(|index| idle.remove(index).rasters)
    };
    let open_all =
        || recipe.files.iter().map(|(source, grid)| open(source, grid, access)).collect();
    let rasters: Vec<Raster> = found.map_or_else(open_all, Ok)?;
    // After a failure the files are closed, so that a retry starts afresh.
    let result = work(&rasters)?;
    let mut idle = idle();
    idle.push(Idle { key, reader, rasters });
    let bytes = |idle: &[Idle]| -> usize {
        idle.iter().flat_map(|scene| &scene.rasters).map(|raster| raster.block_bytes).sum()
    };
    while idle.len() > MAX_IDLE || idle.len() > 1 && bytes(&idle) > MAX_IDLE_BYTES {
        idle.remove(0);
    }
    Ok(result)
}

fn open(source: &Source, grid: &Grid, access: &Access) -> Result<Raster> {
    let (label, gdal_name, same_size) = match source {
        Source::Archived { path, member } => {
            let Ok(copy) = access.archive.join(path).canonicalize() else {
                reject!("{path} is missing from the archive; send the scene again");
            };
            (path.clone(), local_name(&copy, member.as_deref()), true)
        }
        Source::Remote { url, size_bytes, .. } => {
            let url = Url::parse(url).map_err(|error| SceneError::invalid(error.to_string()))?;
            let located = remote::locate(&url, &Roots::new(access, None))?;
            (shown(&url), located.gdal_name, located.size_bytes == *size_bytes)
        }
    };
    let raster = Raster::open(&gdal_name).map_err(|error| error.within(&label))?;
    if !same_size || Grid::of(&raster.dataset) != Some(*grid) {
        reject!("{label} has changed since the scene was taken in; send the scene again");
    }
    Ok(raster)
}
