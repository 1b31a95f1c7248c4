//! Telling a scene's bare soil: by spectral rules, or by a mask trained on the user's polygons.

use std::path::Path;

use anyhow::{Result, ensure};
use soilflow_engine::{Farm, Stored};
use soilflow_geodata::{Access, Area, Scene};
use soilflow_map_model::SoilMask;
use soilflow_records::{Digest, Patch, record};
use soilflow_store::Blobs;

/// A large polygon adds little after this many pixels, and would outweigh the small ones.
const PIXELS_PER_POLYGON: usize = 400;
/// The classes that mean bare soil. Every other is not.
const BARE: [&str; 5] = ["bare", "bare soil", "bare_soil", "soil", "bare farmland"];

record! {
    /// A trained mask of bare soil.
    #[derive(Copy)]
    pub struct Mask {
        /// Its bytes, in storage.
        pub blob: Digest,
        /// The bands of the scenes that it is for.
        pub for_bands: Digest,
    }
}

/// Finds the bare soil in patches of one scene.
pub(crate) struct SoilFinder<'a> {
    pub scene: &'a Scene,
    /// The user's own, in place of the spectral rules.
    mask: Option<SoilMask>,
}

impl<'a> SoilFinder<'a> {
    pub fn new(scene: &'a Scene, blobs: &Blobs) -> Result<Self> {
        let mask = scene.soil_mask.map(|blob| anyhow::Ok(SoilMask::from_bytes(&blobs.get(blob)?)?));
        Ok(SoilFinder { scene, mask: mask.transpose()? })
    }

    pub fn keep_bare(&self, patch: &mut Patch) -> Result<()> {
        self.keep_clear(patch)?;
        match &self.mask {
            Some(mask) => Ok(mask.keep_bare_soil(&self.scene.bands, patch)?),
            None => Ok(soilflow_spectra::keep_bare_soil(&self.scene.bands, patch)?),
        }
    }

    pub fn keep_clear(&self, patch: &mut Patch) -> Result<()> {
        if !self.scene.has_cloud_mask() {
            soilflow_spectra::keep_cloudless(&self.scene.bands, patch)?;
        }
        Ok(())
    }
}

/// What a scene may show as bare soil that is none. The user's own mask is trusted to tell.
pub(crate) fn mistaken_for_soil(scene: &Scene) -> Option<&'static str> {
    soilflow_spectra::mistaken_for_soil(&scene.bands).filter(|_| scene.soil_mask.is_none())
}

/// Trains and stores a mask for scenes with this one's bands. Returns it with its held-out accuracy.
pub fn train_mask(
    farm: &Farm,
    polygons: &Path,
    class_column: &str,
    scene_id: &str,
) -> Result<(Mask, f64)> {
    let stored = Stored::open(farm)?;
    let scene = super::stored_scene(&stored, scene_id)?;
    let settings = farm.settings()?;
    let access = Access { settings: &settings.scenes, farm: farm.root(), archive: &farm.archive() };

    let (mut pixels, mut is_bare, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
    for (number, (class, boundary)) in
        (0..).zip(soilflow_geodata::labelled_areas(polygons, class_column)?)
    {
        let Some(cutout) = soilflow_geodata::read(&scene, &Area::Field(boundary), &access)? else {
            continue;
        };
        let (patch, size) = (&cutout.patch, cutout.patch.usable.len());
        let usable: Vec<usize> = (0..size).filter(|pixel| patch.usable[*pixel]).collect();
        for pixel in usable.iter().step_by(usable.len().div_ceil(PIXELS_PER_POLYGON).max(1)) {
            pixels.push(patch.spectrum(*pixel).collect());
            is_bare.push(BARE.contains(&class.to_lowercase().as_str()));
            numbers.push(number);
        }
    }
    ensure!(
        is_bare.contains(&true) && is_bare.contains(&false),
        "the scene needs clear pixels both in polygons whose {class_column} is \"bare\" and in polygons of other classes"
    );
    let mask = SoilMask::train(&scene.bands, &pixels, &is_bare, &numbers)?;
    let blob = stored.blobs.put(mask.to_bytes())?;
    Ok((Mask { blob, for_bands: Digest::of(&scene.bands) }, mask.accuracy()))
}
