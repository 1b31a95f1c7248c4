//! A scene that has been taken in, with the recipe for reading it.

use std::path::Path;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use soilflow_records::{Band, Digest, Real, Time};
use soilflow_settings::Scenes;

use crate::grid::Grid;

/// Where scenes may be read from, and where they are kept.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    /// The allowed roots.
    pub settings: &'a Scenes,
    /// Relative roots start here.
    pub farm: &'a Path,
    /// The folder that keeps copies of local rasters.
    pub archive: &'a Path,
}

soilflow_records::record! {
    /// One image of surface reflectance.
    pub struct Scene {
        /// Its key: a corrected delivery has the same one.
        pub scene_id: String,
        /// When it was taken.
        pub time: Time,
        /// Such as `sentinel-2`; `unknown` if nothing names it.
        pub sensor: String,
        /// Its good bands, by rising wavelength.
        pub bands: Vec<Band>,
        /// West, south, east and north, in WGS 84 degrees.
        pub bounds: [Real; 4],
        /// The side of a pixel of its finest band.
        pub pixel_m: Real,
        /// An authority's code, or else WKT.
        pub crs: String,
        /// In percent, as its provider states it.
        pub cloud_cover: Option<Real>,
        #[serde(deserialize_with = "read_recipe")]
        pub(crate) recipe: Recipe,
        /// The farm's stored classifier of bare soil, where it replaces the spectral-index rules.
        #[serde(default, alias = "mask")]
        pub soil_mask: Option<Digest>,
    }

    pub(crate) struct Recipe {
        /// The finest grid among the layers, on which patches are cut.
        pub grid: Grid,
        pub files: Vec<(Source, Grid)>,
        /// One per band of the scene.
        pub layers: Vec<Layer>,
        pub masks: Vec<Mask>,
    }

    /// Where a raster is kept.
    pub(crate) enum Source {
        /// Below the archive; `member` is a name inside a zip.
        Archived { path: String, member: Option<String> },
        Remote { url: String, checksum: Option<String>, size_bytes: Option<u64> },
    }

    /// A band of a file. Reflectance is its value times `scale`, plus `offset`.
    pub(crate) struct Layer {
        pub file: usize,
        /// From 1.
        pub band: usize,
        pub scale: Real,
        pub offset: Real,
        pub nodata: Vec<Real>,
    }

    /// A band of a file that tells which pixels show the ground.
    #[derive(Copy)]
    pub(crate) struct Mask {
        pub file: usize,
        /// From 1; 0 is the mask that GDAL keeps for the whole file.
        pub band: usize,
        pub kind: MaskKind,
    }

    #[derive(Copy)]
    pub(crate) enum MaskKind {
        /// Sentinel-2's scene classification.
        Scl,
        /// Landsat's QA_PIXEL.
        QaPixel,
        /// Zero hides a pixel, as in UDM2's first band or an alpha band.
        Clear,
        /// Anything but zero hides a pixel.
        Obscured,
    }
}

/// Format 1 has the whole scene once more in the recipe's place, as JSON text.
fn read_recipe<'de, D: Deserializer<'de>>(from: D) -> Result<Recipe, D::Error> {
    if !from.is_human_readable() {
        return Recipe::deserialize(from);
    }
    let recipe = match Value::deserialize(from)? {
        Value::String(text) => serde_json::from_str::<Scene>(&text).map(|scene| scene.recipe),
        recipe => serde_json::from_value(recipe),
    };
    recipe.map_err(D::Error::custom)
}

impl Scene {
    /// Whether its provider says which pixels are cloud. An alpha band says only which have data.
    pub fn has_cloud_mask(&self) -> bool {
        let holds_bands = |file: usize| self.recipe.layers.iter().any(|layer| layer.file == file);
        self.recipe.masks.iter().any(|mask| mask.kind != MaskKind::Clear || !holds_bands(mask.file))
    }
}

impl MaskKind {
    /// Whether a pixel with this value shows the ground. NaN is beyond the mask's edge.
    pub(crate) fn is_clear(self, value: f32) -> bool {
        value.is_finite()
            && match self {
                // Vegetation, bare and water. Class 2 is shade, and 7 is mostly the rim of clouds.
                MaskKind::Scl => matches!(value as u8, 4..=6),
                // Bits 0 to 5: fill, dilated cloud, cirrus, cloud, shadow, snow.
                MaskKind::QaPixel => value as u16 & 0b11_1111 == 0,
                MaskKind::Clear => value > 0.0,
                MaskKind::Obscured => value == 0.0,
            }
    }
}
