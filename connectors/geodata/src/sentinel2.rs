//! Sentinel-2 Level-2A products: SAFE folders, their zips, and folders of band files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};
use soilflow_records::Time;

use crate::draft::{Channel, Draft};
use crate::error::{Result, SceneError, reject};
use crate::hints::parse_time;
use crate::intake::{Intake, Opened};
use crate::names::{SENTINEL2_IMAGE, SENTINEL2_PRODUCT, file_name, is_image};
use crate::raster::local_name;
use crate::scene::MaskKind;
use crate::{bands, setup};

pub(crate) const METADATA_NAME: &str = "MTD_MSIL2A.xml";
pub(crate) const LEVEL_1_METADATA_NAME: &str = "MTD_MSIL1C.xml";
/// Opaque cloud, cirrus and snow at 60 m: the mask to use where SCL is lacking.
const COARSE_MASK_NAME: &str = "MSK_CLASSI_B00.jp2";
/// Digital numbers per unit of reflectance.
pub(crate) const QUANTIFICATION: f64 = 10_000.0;
/// ESA's values for no data and for a saturated detector.
const SPECIAL_VALUES: [f64; 2] = [0.0, 65_535.0];

/// What `MTD_MSIL2A.xml` says.
#[derive(Default)]
struct Product {
    uri: Option<String>,
    time: Option<Time>,
    baseline: Option<f64>,
    quantification: Option<f64>,
    /// In digital numbers, by `band_id`.
    offsets: BTreeMap<usize, f64>,
    cloud_cover: Option<f64>,
    images: Vec<PathBuf>,
}

pub(crate) fn top_of_atmosphere() -> SceneError {
    SceneError::invalid("it is Sentinel-2 Level-1C, not surface reflectance; use Level-2A")
}

/// Makes a channel the Sentinel-2 band with an id.
pub(crate) fn assign(channel: &mut Channel, band_id: usize) {
    channel.spectral = bands::sentinel2(band_id);
    channel.good = channel.spectral.is_some();
    channel.nodata.extend(SPECIAL_VALUES);
}

/// A product whose files are on disk.
pub(crate) fn from_files(name: &str, files: &[PathBuf], intake: &mut Intake) -> Result<Draft> {
    let metadata = find(files, METADATA_NAME).map(|path| intake.roots.read_text(path));
    draft(name, files, metadata.transpose()?, |path| intake.local(path))
}

/// A product in a zip, which is kept and read as it is.
pub(crate) fn from_zip(path: &Path, intake: &mut Intake) -> Result<Draft> {
    setup::init();
    let zip = intake.zip(path)?;
    let top = local_name(&zip.path, Some(""));
    let Ok(members) = gdal::vsi::read_dir(top.trim_end_matches('/'), true) else {
        reject!("the zip is truncated, damaged or empty");
    };
    if members.iter().any(|member| member.to_string_lossy().contains("..")) {
        reject!("the zip holds a name with `..`, which is not allowed");
    }
    if !members.iter().any(|member| SENTINEL2_IMAGE.is_match(&file_name(member))) {
        reject!("the zip holds no Sentinel-2 product; unpack any other kind of scene");
    }
    let metadata = find(&members, METADATA_NAME)
        .map(|member| zipped_metadata(&local_name(&zip.path, Some(&member.to_string_lossy()))));
    draft(&file_name(path), &members, metadata.transpose()?, |member| zip.open(member))
}

fn find<'a>(files: &'a [PathBuf], name: &str) -> Option<&'a PathBuf> {
    files.iter().find(|path| file_name(path) == name)
}

/// The text of the metadata, which GDAL's Sentinel-2 driver hands over as it is.
fn zipped_metadata(gdal_name: &str) -> Result<String> {
    let options = DatasetOptions {
        open_flags: GdalOpenFlags::GDAL_OF_RASTER,
        allowed_drivers: Some(&["SENTINEL2"]),
        ..DatasetOptions::default()
    };
    let product = Dataset::open_ex(gdal_name, options).ok();
    match product.and_then(|product| product.metadata_domain("xml:SENTINEL2")) {
        Some(text) => Ok(text.concat()),
        None => reject!("{METADATA_NAME} in the zip is damaged or incomplete"),
    }
}

fn parse(text: &str) -> Result<Product> {
    let document = roxmltree::Document::parse(text).map_err(|error| {
        SceneError::invalid(format!("{METADATA_NAME} is not valid XML: {error}"))
    })?;
    let mut product = Product::default();
    for node in document.descendants().filter(roxmltree::Node::is_element) {
        let (tag, text) = (node.tag_name().name(), node.text().unwrap_or_default().trim());
        let invalid = || SceneError::invalid(format!("{tag} in {METADATA_NAME} is not valid"));
        let number = || text.parse::<f64>().map_err(|_| invalid());
        match tag {
            "PRODUCT_URI" => product.uri = Some(text.to_owned()),
            "PRODUCT_START_TIME" => product.time = parse_time(text),
            "PROCESSING_BASELINE" => product.baseline = Some(number()?),
            "BOA_QUANTIFICATION_VALUE" => product.quantification = Some(number()?),
            "BOA_ADD_OFFSET" => {
                let band_id = node.attribute("band_id").and_then(|id| id.parse().ok());
                product.offsets.insert(band_id.ok_or_else(invalid)?, number()?);
            }
            "Cloud_Coverage_Assessment" => product.cloud_cover = number().ok(),
            "IMAGE_FILE" => product.images.push(text.into()),
            _ => {}
        }
    }
    Ok(product)
}

/// The finest file of SCL and of each band that is used, by ESA's name for it.
fn finest<'a>(files: impl Iterator<Item = &'a PathBuf>) -> BTreeMap<String, &'a PathBuf> {
    let mut found = Vec::new();
    for path in files {
        if let Some(parts) = SENTINEL2_IMAGE.captures(&file_name(path))
            && (&parts[2] == "SCL"
                || bands::sentinel2_id(&parts[2]).and_then(bands::sentinel2).is_some())
        {
            found.push((
                parts.get(3).map(|size| size.as_str().to_owned()),
                parts[2].to_owned(),
                path,
            ));
        }
    }
    found.sort();
    found.into_iter().rev().map(|(_, code, path)| (code, path)).collect()
}

fn draft(
    name: &str,
    files: &[PathBuf],
    metadata: Option<String>,
    mut open: impl FnMut(&Path) -> Result<Opened>,
) -> Result<Draft> {
    let product = metadata.as_deref().map(parse).transpose()?.unwrap_or_default();
    let named = SENTINEL2_PRODUCT.captures(product.uri.as_deref().unwrap_or(name));
    if find(files, LEVEL_1_METADATA_NAME).is_some()
        || named.as_ref().is_some_and(|it| &it[2] == "1C")
    {
        return Err(top_of_atmosphere());
    }
    let named_baseline = named.as_ref().and_then(|parts| parts[4].parse::<f64>().ok());
    let baseline = product.baseline.or(named_baseline.map(|digits| digits / 100.0));
    if baseline.is_none() && product.offsets.is_empty() {
        reject!(
            "{METADATA_NAME} is missing or states no processing baseline, so the offset is unknown"
        );
    }
    let acquisition =
        |path: &PathBuf| Some(SENTINEL2_IMAGE.captures(&file_name(path))?[1].to_owned());
    let acquisitions: Vec<_> =
        BTreeSet::from_iter(files.iter().filter_map(acquisition)).into_iter().collect();
    let acquisition = match acquisitions.as_slice() {
        [] => reject!("the product's band files are missing"),
        [only] => only,
        several => reject!("it mixes {}; give each product its own folder", several.join(" and ")),
    };
    let images = finest(files.iter().filter(|path| is_image(path)));
    // A SAFE folder promises all its images; a folder of band files is a choice among them.
    if files.iter().any(|path| path.iter().any(|part| part == "IMG_DATA")) {
        for (code, listed) in finest(product.images.iter()) {
            if images.get(&code).is_none_or(|found| found.file_stem() != listed.file_stem()) {
                reject!("the product's image {} is missing", file_name(listed));
            }
        }
    }

    let mut draft = Draft {
        scene_id: format!("S2_{acquisition}"),
        time: product.time.or_else(|| parse_time(acquisition.rsplit('_').next()?)),
        sensor: Some(bands::SENTINEL2.into()),
        cloud_cover: product.cloud_cover,
        ..Draft::default()
    };
    let quantification = product.quantification.unwrap_or(QUANTIFICATION);
    for (code, path) in &images {
        let Some(band_id) = bands::sentinel2_id(code) else { continue };
        for channel in draft.add_bands(open(path)?)? {
            assign(channel, band_id);
            channel.scale = Some(quantification.recip());
            let declared = product.offsets.get(&band_id).map(|offset| offset / quantification);
            channel.offset = declared.or(baseline.map(bands::sentinel2_offset));
        }
    }
    match (images.get("SCL"), find(files, COARSE_MASK_NAME)) {
        (Some(path), _) => draft.add_mask(open(path)?, MaskKind::Scl, 1),
        (None, Some(path)) => draft.add_mask(open(path)?, MaskKind::Obscured, 3),
        (None, None) => {}
    }
    Ok(draft)
}
