//! Landsat Collection 2 Level-2, as the USGS delivers it: the files and two STAC Items.

use std::path::PathBuf;
use std::sync::LazyLock;

use gdal::raster::GdalDataType;
use regex::Regex;
use serde_json::Value;
use url::Url;

use crate::asset::Asset;
use crate::draft::Channel;
use crate::intake::Opened;
use crate::names::{LANDSAT, pattern};

/// The same for every band and satellite of the collection. The USGS's Items do not state them.
const SCALE: f64 = 0.000_027_5;
const OFFSET: f64 = -0.2;

static LEVEL_2: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^L[COTE]0\d_L2S[PR]_\d{6}_\d{8}_(?:\d{8}_)?02_"));

/// Whether an item is the one for surface temperature, which comes with every download.
pub(crate) fn is_temperature(item: &Value) -> bool {
    let id = item["id"].as_str().unwrap_or_default();
    item["collection"] == "landsat-c2l2-st" || LEVEL_2.is_match(id) && id.ends_with("_ST")
}

/// An asset's file beside its item. The items of a download still link to the USGS's server.
pub(crate) fn downloaded(asset: &Asset, base: &Url) -> Option<PathBuf> {
    let name = asset.file_name();
    let url =
        base.join(name).ok().filter(|url| url.scheme() == "file" && LANDSAT.is_match(name))?;
    url.to_file_path().ok().filter(|path| path.is_file())
}

/// Whether an asset holds the collection's own digital numbers.
pub(crate) fn is_scaled(item: &Value, asset: &Asset, file: &Opened) -> bool {
    let names = [asset.file_name(), item["id"].as_str().unwrap_or_default()];
    names.iter().any(|name| LEVEL_2.is_match(name))
        && file.raster.band(1).is_ok_and(|band| band.band_type() == GdalDataType::UInt16)
}

pub(crate) fn assign(channels: &mut [Channel]) {
    for channel in channels {
        if channel.scale.is_none() {
            (channel.scale, channel.offset) = (Some(SCALE), Some(OFFSET));
        }
        channel.nodata.push(0.0);
    }
}
