//! STAC Items: which assets hold reflectance and masks, and what the item says of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use soilflow_records::{Time, real};
use url::Url;

use crate::asset::{Asset, assets};
use crate::draft::{Channel, Draft, sensor_name};
use crate::error::{Result, SceneError, reject};
use crate::hints::parse_time;
use crate::intake::Intake;
use crate::names::SENTINEL2_PRODUCT;
use crate::roots::normalised;
use crate::{bands, landsat, metadata, planetscope, sentinel2};

/// The items in an Item or an ItemCollection.
pub(crate) fn items(json: &[u8]) -> Result<Vec<Value>> {
    let mut document: Value = serde_json::from_slice(json)
        .map_err(|error| SceneError::invalid(format!("it is not valid JSON: {error}")))?;
    let mut items = match document.get_mut("features").map(Value::take) {
        Some(Value::Array(items)) => items,
        _ if document["type"] == "Feature" => vec![document],
        _ => reject!("it is not a STAC Item or ItemCollection"),
    };
    items.iter_mut().for_each(inline_bands);
    Ok(items)
}

/// Before STAC 1.0, an asset's `eo:bands` are places in the item's list of bands.
fn inline_bands(item: &mut Value) {
    let listed = item["properties"]["eo:bands"].clone();
    let assets = item.get_mut("assets").and_then(Value::as_object_mut);
    let lists = assets.into_iter().flat_map(|assets| assets.values_mut());
    for band in lists.filter_map(|asset| asset.get_mut("eo:bands")?.as_array_mut()).flatten() {
        if let Some(described) = band.as_u64().and_then(|place| listed.get(place as usize)) {
            *band = described.clone();
        }
    }
}

/// The base for relative links in a file or folder.
pub(crate) fn file_url(path: &Path) -> Option<Url> {
    let path = normalised(path);
    if path.is_dir() { Url::from_directory_path(path) } else { Url::from_file_path(path) }.ok()
}

/// Where an item says that it lies.
pub(crate) fn own_url(item: &Value) -> Option<Url> {
    let link = item["links"].as_array()?.iter().find(|link| link["rel"] == "self")?;
    let href = link["href"].as_str()?;
    if href.starts_with('/') { Url::from_file_path(href).ok() } else { Url::parse(href).ok() }
}

/// The paths of an item's local assets.
pub(crate) fn local_assets(item: &Value, base: &Url) -> Vec<PathBuf> {
    let urls = assets(item).filter_map(|asset| base.join(asset.href).ok());
    urls.filter(|url| url.scheme() == "file").filter_map(|url| url.to_file_path().ok()).collect()
}

pub(crate) fn time(item: &Value) -> Option<Time> {
    let stated = |key: &str| parse_time(item["properties"][key].as_str()?);
    stated("datetime").or_else(|| stated("start_datetime"))
}

/// Opens an item's assets. Relative links start at `base`.
pub(crate) fn draft(item: &Value, base: &Url, intake: &mut Intake) -> Result<Draft> {
    let Some(id) = item["id"].as_str().filter(|id| !id.is_empty() && item["assets"].is_object())
    else {
        reject!("it is not a STAC Item: it lacks `id` or `assets`");
    };
    let mut draft = Draft {
        scene_id: id.to_owned(),
        time: time(item),
        sensor: sensor(item),
        cloud_cover: item["properties"]["eo:cloud_cover"].as_f64(),
        ..Draft::default()
    };
    let mut data: Vec<Asset> = assets(item).filter(Asset::is_data).collect();
    // A Landsat download may hold only the bands that its user ticked.
    let is_downloaded = |asset: &Asset| landsat::downloaded(asset, base).is_some();
    if data.iter().any(|asset| asset.is_spectral() && is_downloaded(asset)) {
        data.retain(is_downloaded);
    }
    // Of two assets with one band, the finer is taken, and then the one with the plainer name.
    data.sort_by_key(|asset| (asset.json["gsd"].as_f64().map(real), asset.key.len(), asset.key));
    let (masks, data): (Vec<_>, Vec<_>) =
        data.into_iter().partition(|asset| asset.mask().is_some());
    check_level(item)?;
    let sensor = draft.sensor.clone();
    let is_planetscope = sensor.as_deref() == Some(bands::PLANETSCOPE);
    let is_sentinel2 = sensor.as_deref() == Some(bands::SENTINEL2);
    for asset in choose(data, is_sentinel2, is_planetscope)? {
        let file = asset.open(base, intake)?;
        let is_landsat = landsat::is_scaled(item, &asset, &file);
        let channels = draft.add_bands(file)?;
        asset.describe(channels)?;
        if is_planetscope {
            planetscope::assign(channels);
        } else if is_sentinel2 {
            complete_sentinel2(item, &asset, channels)?;
        } else if is_landsat {
            landsat::assign(channels);
        }
    }
    if let Some((asset, kind)) = masks.iter().find_map(|asset| Some((asset, asset.mask()?))) {
        draft.add_mask(asset.open(base, intake)?, kind, 1);
    }
    if let Some(first) = draft.files.first() {
        draft.time = draft.time.or_else(|| metadata::time(first));
    }
    Ok(draft)
}

fn sensor(item: &Value) -> Option<String> {
    let properties = &item["properties"];
    let names = [&properties["constellation"], &properties["platform"], &item["collection"]];
    let names: Vec<_> =
        names.iter().filter_map(|name| Some(sensor_name(name.as_str()?.into()))).collect();
    let known =
        names.iter().find(|name| [bands::SENTINEL2, bands::PLANETSCOPE].contains(&name.as_str()));
    let implied = if properties["pl:item_type"].as_str().is_some_and(|kind| kind.starts_with("PS"))
    {
        Some(bands::PLANETSCOPE.to_owned())
    } else {
        baseline(item).map(|_| bands::SENTINEL2.to_owned())
    };
    known.cloned().or(implied).or(names.first().cloned())
}

/// Refuses Level-1 products, which are not corrected for the atmosphere.
fn check_level(item: &Value) -> Result<()> {
    let text = |key: &str| item["properties"][key].as_str().unwrap_or_default();
    let collection = item["collection"].as_str().unwrap_or_default();
    if text("s2:product_type") == "S2MSI1C" || collection.to_lowercase().ends_with("-l1c") {
        return Err(sentinel2::top_of_atmosphere());
    }
    match [text("landsat:correction"), text("processing:level")]
        .iter()
        .find(|it| it.starts_with("L1"))
    {
        Some(level) => reject!("it is a Level-1 product ({level}), not surface reflectance"),
        None => Ok(()),
    }
}

/// The assets that hold reflectance.
fn choose(mut data: Vec<Asset>, is_sentinel2: bool, is_planetscope: bool) -> Result<Vec<Asset>> {
    if is_planetscope {
        let is_reflectance = |asset: &Asset| {
            planetscope::is_reflectance(asset.key)
                || planetscope::is_reflectance(asset.file_name())
                || asset.has_role("reflectance")
        };
        let richest = data.into_iter().filter(is_reflectance).max_by_key(Asset::band_count);
        return Ok(vec![richest.ok_or_else(planetscope::radiance)?]);
    }
    if is_sentinel2 && data.iter().any(|asset| asset.sentinel2_id().is_some()) {
        let mut seen = BTreeSet::new();
        data.retain(|asset| {
            asset.sentinel2_id().and_then(bands::sentinel2).is_some_and(|band| seen.insert(band))
        });
        return Ok(data);
    }
    // An item that describes no bands may still have one asset whose file does.
    let tests: [fn(&Asset) -> bool; 3] = [
        |asset| asset.is_spectral(),
        |asset| asset.has_role("reflectance"),
        |asset| asset.has_role("data"),
    ];
    let test = tests.iter().position(|test| data.iter().any(test));
    data.retain(|asset| test.is_none_or(|test| tests[test](asset)));
    match data.len() {
        0 => reject!("it has no raster asset"),
        2.. if !matches!(test, Some(0 | 1)) => {
            reject!("it does not say which assets hold reflectance: give them `eo:bands`")
        }
        _ => Ok(data),
    }
}

fn baseline(item: &Value) -> Option<f64> {
    let text = |key: &str| item["properties"][key].as_str();
    let stated =
        ["s2:processing_baseline", "sentinel:processing_baseline"].into_iter().find_map(text);
    let mut names = [text("s2:product_uri"), text("sentinel:product_id"), item["id"].as_str()]
        .into_iter()
        .flatten();
    let named = names.find_map(|name| SENTINEL2_PRODUCT.captures(name)?[4].parse::<f64>().ok());
    stated.and_then(|text| text.parse().ok()).or(named.map(|digits| digits / 100.0))
}

fn complete_sentinel2(item: &Value, asset: &Asset, channels: &mut [Channel]) -> Result<()> {
    // Earth Search's older collection declares the offset even where it has removed it from the
    // pixels; this flag tells which (Element84/earth-search, issue 9).
    let flags = ["earthsearch:boa_offset_applied", "sentinel:boa_offset_applied"];
    let applied = flags.iter().any(|flag| item["properties"][flag] == true);
    for (index, channel) in channels.iter_mut().enumerate() {
        let listed = asset.fact(index, "eo", "name").and_then(Value::as_str);
        let named =
            [listed, channel.name.as_deref()].into_iter().flatten().find_map(bands::sentinel2_id);
        if let Some(band_id) = asset.sentinel2_id().or(named) {
            sentinel2::assign(channel, band_id);
        }
        let implied = baseline(item).map(bands::sentinel2_offset);
        channel.offset = if applied { Some(0.0) } else { channel.offset.or(implied) };
        if channel.scale.is_none() && channel.offset.is_none() {
            reject!(
                "it states neither an offset in `raster:bands` nor `s2:processing_baseline`, so \
                 its reflectance is unknown"
            );
        }
        channel.scale = channel.scale.or(Some(sentinel2::QUANTIFICATION.recip()));
    }
    Ok(())
}
