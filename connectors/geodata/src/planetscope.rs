//! PlanetScope scenes: a surface reflectance GeoTIFF and its UDM2 mask.

use std::path::{Path, PathBuf};

use crate::bands;
use crate::draft::{Channel, Draft};
use crate::error::{Result, SceneError, reject};
use crate::hints::time_in_name;
use crate::intake::Intake;
use crate::names::{file_name, is_image};
use crate::scene::MaskKind;

const SCALE: f64 = 0.0001;

/// Whether the name of a file or a STAC asset is that of surface reflectance.
pub(crate) fn is_reflectance(name: &str) -> bool {
    name.to_lowercase().split(['_', '.', ':']).any(|part| part == "sr")
}

pub(crate) fn radiance() -> SceneError {
    SceneError::invalid(
        "it is PlanetScope radiance or a picture, not surface reflectance; order the `_SR` product",
    )
}

/// Makes the channels of one file PlanetScope's bands.
pub(crate) fn assign(channels: &mut [Channel]) {
    let count = channels.len();
    for (index, channel) in channels.iter_mut().enumerate() {
        channel.spectral = bands::planetscope(channel.name.as_deref(), index, count);
        channel.scale = channel.scale.or(Some(SCALE));
        channel.nodata.push(0.0);
    }
}

pub(crate) fn draft(
    id: &str,
    main: &Path,
    files: &[PathBuf],
    intake: &mut Intake,
) -> Result<Draft> {
    if !is_image(main) || file_name(main).contains("udm") {
        reject!("the PlanetScope scene {id} is missing its AnalyticMS_SR GeoTIFF");
    }
    if !is_reflectance(&file_name(main)) {
        return Err(radiance());
    }
    let mut draft = Draft {
        scene_id: id.to_owned(),
        time: time_in_name(id),
        sensor: Some(bands::PLANETSCOPE.into()),
        ..Draft::default()
    };
    assign(draft.add_bands(intake.local(main)?)?);
    if let Some(mask) = files.iter().find(|path| is_image(path) && file_name(path).contains("udm2"))
    {
        draft.add_mask(intake.local(mask)?, MaskKind::Clear, 1);
    }
    Ok(draft)
}
