//! Scenes as a kind of input: their files, or STAC Items that say where those are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use soilflow_engine::sources::{
    Bundle, Decoder, Failure, Feed, Files, Inline, InputFormat, Preview, Shape, Site,
    check_archive, preview_numbers,
};
use soilflow_engine::{ClaimOf, Claims};
use soilflow_geodata::{Access, Blame, Scene, SceneError};
use soilflow_records::{Change, Digest, Kind, Shared};
use soilflow_settings::Settings;
use soilflow_store::Journal;

use super::SceneSection;

pub(crate) struct SceneFiles;

/// The scenes that format 1 stored, by the hash that they would get now. The inbox and the searches share it.
static FORMAT_1: Mutex<BTreeMap<Digest, Shared<Scene>>> = Mutex::new(BTreeMap::new());

pub(crate) fn remember(claims: Vec<ClaimOf<SceneSection>>) {
    let mut known = FORMAT_1.lock().unwrap_or_else(PoisonError::into_inner);
    for claim in claims {
        if let Change::Assert { value, .. } = claim.change {
            known.extend(
                Some((Digest::of(&*value), value)).filter(|(now, old)| *now != old.digest()),
            );
        }
    }
}

/// A scene with the hash that it was stored under, so that reading it again is a repeat, which
/// leaves a retraction in force.
pub(crate) fn as_stored(scene: Scene) -> Shared<Scene> {
    let (new, known) =
        (Shared::new(scene), FORMAT_1.lock().unwrap_or_else(PoisonError::into_inner));
    known.get(&new.digest()).cloned().unwrap_or(new)
}

type Inspected = Result<Vec<Result<Scene, SceneError>>, SceneError>;

/// Adds the scenes that `inspect` finds. After a fault that may pass, it adds none.
fn take_in(
    site: &Site,
    files: &[PathBuf],
    decoder: &mut Decoder<SceneSection>,
    inspect: impl FnOnce(&Access) -> Inspected,
) -> Result<(), Failure> {
    let (settings, archive) = (&site.config.settings.scenes, &site.data.join("scenes"));
    let found = inspect(&Access { settings, farm: site.farm.root(), archive });
    for scene in found.unwrap_or_else(|error| vec![Err(error)]) {
        match scene {
            Ok(scene) => _ = decoder.add(1, scene.scene_id.clone(), None, as_stored(scene)),
            Err(error) => match error.blame() {
                Blame::Network => return Err(Failure::Remote(error.to_string())),
                Blame::Archive => return Err(Failure::Local(error.to_string())),
                Blame::Scene => {
                    check_archive(archive, files)?;
                    decoder.reject(error.to_string());
                }
            },
        }
    }
    Ok(())
}

impl Feed for SceneFiles {
    type Section = SceneSection;

    fn format(&self) -> InputFormat {
        let words = "scene scenes satellite sentinel landsat jp2";
        let usual = InputFormat::new(Kind::Scenes, Shape::Bundle(Inline::Document), words);
        InputFormat { has_local_times: false, ..usual }
    }

    fn decode_files(
        &self,
        files: Files<String>,
        site: &Site,
        decoder: &mut Decoder<SceneSection>,
    ) -> Result<(), Failure> {
        let (mapping, now) = (decoder.context.mapping, decoder.context.now);
        take_in(site, &files.bundle.files, decoder, |access| {
            soilflow_geodata::inspect(files.bundle, files.root, mapping, access, now)
        })
    }

    fn decode_document(
        &self,
        json: &[u8],
        site: &Site,
        decoder: &mut Decoder<SceneSection>,
    ) -> Result<(), Failure> {
        let (mapping, now) = (decoder.context.mapping, decoder.context.now);
        take_in(site, &[], decoder, |access| {
            soilflow_geodata::inspect_item(json, mapping, access, now)
        })
    }

    fn preview(&self, _: &String, scene: &Shared<Scene>, _: &Path) -> Vec<Preview> {
        vec![vec![
            ("scene_id", scene.scene_id.clone()),
            ("time", scene.time.to_string()),
            ("sensor", scene.sensor.clone()),
            ("bands", scene.bands.len().to_string()),
            ("pixel_m", preview_numbers([scene.pixel_m])),
            ("crs", scene.crs.chars().take(40).collect()),
            ("bounds", preview_numbers(scene.bounds)),
        ]]
    }

    fn bundles(&self, files: Vec<PathBuf>) -> Vec<Bundle> {
        soilflow_geodata::bundles(&files)
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        soilflow_geodata::companions(path)
    }

    /// An Item's rasters may be large, and on a server, so it is not read twice.
    fn may_crash(&self, main: &Path) -> bool {
        let ending = main.extension().unwrap_or_default();
        !["json", "csv", "txt"].iter().any(|text| ending.eq_ignore_ascii_case(text))
    }

    fn restore(&self, journal: &Journal) -> anyhow::Result<()> {
        Claims::<SceneSection>::stored(journal).map(remember)
    }

    fn permissions(&self, settings: &Settings) -> Vec<String> {
        settings.scenes.roots.clone()
    }
}
