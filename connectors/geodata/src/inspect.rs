//! Taking scenes in: from files or a STAC Item to checked [`Scene`]s.

use std::path::Path;

use serde_json::Value;
use soilflow_records::Time;
use soilflow_settings::Mapping;
use url::Url;

use crate::bundle::is_json;
use crate::draft::{Advice, Draft};
use crate::error::{Result, SceneError, reject};
use crate::hints::Hints;
use crate::intake::Intake;
use crate::names::{
    LANDSAT, PLANETSCOPE, SENTINEL2_IMAGE, SIDECAR_SUFFIX, extension, file_name, is_image,
    is_sidecar, sidecar,
};
use crate::roots::Roots;
use crate::{Access, Bundle, Scene, landsat, metadata, planetscope, sentinel2, stac};

/// Checks a bundle's scenes, and copies their local rasters into the archive.
///
/// `inbox` is the folder that the bundle was found below, and is allowed as a root. A bundle has
/// one scene, or one result per item if it is a STAC document; any other fault is the outer error.
pub fn inspect(
    bundle: &Bundle,
    inbox: &Path,
    mapping: Option<&Mapping>,
    access: &Access,
    now: Time,
) -> Result<Vec<Result<Scene>>> {
    let (main, roots) = (&bundle.main, Roots::new(access, Some(inbox)));
    let advice = || {
        let any =
            || bundle.files.iter().find(|path| file_name(path).ends_with(SIDECAR_SUFFIX)).cloned();
        let sidecar = sidecar(main, SIDECAR_SUFFIX).or_else(any);
        Ok(Advice {
            sidecar: sidecar
                .map(|path| Hints::from_sidecar(&path, &roots))
                .transpose()?
                .unwrap_or_default(),
            mapping: mapping.map(Hints::from_mapping).transpose()?.unwrap_or_default(),
            name: Some(file_name(&main.with_extension(""))),
            now,
        })
    };
    if is_json(main) && !main.is_dir() {
        let (items, advice) = (stac::items(&roots.read(main)?)?, advice()?);
        let take = |item| take_item(item, stac::file_url(main), &advice, &roots, access);
        return Ok(items.iter().filter(|item| !landsat::is_temperature(item)).map(take).collect());
    }
    let mut intake = Intake::new(&roots, access.archive);
    let mut draft = draft(bundle, &mut intake)?;
    // Clips of one acquisition for two areas have the same name, so the folder is part of the id.
    let folder = main.parent().and_then(|folder| folder.strip_prefix(inbox).ok());
    draft.scene_id = folder.unwrap_or(Path::new("")).join(&draft.scene_id).display().to_string();
    let scene = draft.finish(&advice()?)?;
    intake.keep()?;
    Ok(vec![Ok(scene)])
}

/// Does as [`inspect`] for a STAC Item or ItemCollection that is not a file.
///
/// Relative links start at the item's `self` link, or else at the farm.
pub fn inspect_item(
    json: &[u8],
    mapping: Option<&Mapping>,
    access: &Access,
    now: Time,
) -> Result<Vec<Result<Scene>>> {
    let roots = Roots::new(access, None);
    let mapping = mapping.map(Hints::from_mapping).transpose()?.unwrap_or_default();
    let advice = Advice { sidecar: Hints::default(), mapping, name: None, now };
    let take = |item| {
        let base = stac::own_url(item).or_else(|| stac::file_url(access.farm));
        take_item(item, base, &advice, &roots, access)
    };
    Ok(stac::items(json)?.iter().map(take).collect())
}

fn take_item(
    item: &Value,
    base: Option<Url>,
    advice: &Advice,
    roots: &Roots,
    access: &Access,
) -> Result<Scene> {
    let take = || {
        let base = base.ok_or_else(|| SceneError::invalid("its folder cannot be found"))?;
        let mut intake = Intake::new(roots, access.archive);
        let scene = stac::draft(item, &base, &mut intake)?.finish(advice)?;
        intake.keep()?;
        Ok(scene)
    };
    take().map_err(|error: SceneError| match item["id"].as_str() {
        Some(id) => error.within(&format!("item {id}")),
        None => error,
    })
}

/// Tells the kind of product by its name.
fn draft(bundle: &Bundle, intake: &mut Intake) -> Result<Draft> {
    let (main, name) = (&bundle.main, file_name(&bundle.main));
    if main.is_dir() || name.starts_with("MTD_MSIL") || SENTINEL2_IMAGE.is_match(&name) {
        sentinel2::from_files(&name, &bundle.files, intake)
    } else if extension(main) == "zip" {
        sentinel2::from_zip(main, intake)
    } else if let Some(id) = PLANETSCOPE.captures(&name) {
        planetscope::draft(&id[1], main, &bundle.files, intake)
    } else if LANDSAT.is_match(&name) && name.contains("_L2") {
        reject!(
            "Landsat Level-2 is read through its STAC Item; put the product's _SR_stac.json beside \
             its bands, and unpack them if they are in a .tar"
        )
    } else if LANDSAT.is_match(&name) {
        reject!("it is Landsat Level-1: digital numbers of radiance, not reflectance; use Level-2")
    } else if is_sidecar(main) {
        reject!("it is a sidecar whose raster is missing")
    } else if is_image(main) || bundle.files.iter().any(|path| extension(path) == "hdr") {
        let file = intake.local(main)?;
        let mut draft = Draft {
            scene_id: file_name(&main.with_extension("")),
            id_needs_date: true,
            time: metadata::time(&file),
            sensor: metadata::sensor(&file),
            ..Draft::default()
        };
        draft.add_bands(file)?;
        Ok(draft)
    } else {
        reject!(
            "it is not a scene: send a STAC Item, a GeoTIFF, a JPEG 2000, an ENVI file with its \
             .hdr, or a Sentinel-2 product"
        )
    }
}
