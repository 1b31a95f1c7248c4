//! A layer that has been taken in, and what can be read from it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use soilflow_records::{Digest, Kind, Lattice, Real, SoilUnit, Surface, UnusableRows};

use crate::colours::Colours;
use crate::error::{Error, Result, refuse};
use crate::raster::{KeptRaster, Plane};
use crate::{Patches, points, soil_map};

/// The file that holds a table's or vector file's usable rows, in soilflow's units and in degrees.
pub(crate) const ROWS_NAME: &str = "rows";

soilflow_records::record! {
    /// One survey layer or orthomosaic.
    #[serde(remote = "Self")]
    pub struct SurveyLayer {
        /// Its kind and file name.
        pub layer_id: String,
        /// What it shows.
        pub kind: Kind,
        /// West, south, east and north, in WGS 84 degrees.
        pub bounds: [Real; 4],
        /// What was read from it, in words.
        pub content: String,
        /// The rows of its file that were left out.
        #[serde(default)]
        pub unusable: UnusableRows,
        /// The archive's entry with the copies of its files.
        pub(crate) original: String,
        pub(crate) recipe: Recipe,
    }

    /// How a layer is read. `rows` is an entry of the archive.
    pub(crate) enum Recipe {
        Points { rows: String, names: Vec<String> },
        Classes { rows: String },
        Surfaces { raster: KeptRaster, planes: Vec<Plane> },
        /// One band of class codes, or those of sand, silt and clay.
        ClassRaster { raster: KeptRaster, bands: Vec<usize> },
        Mosaic { raster: KeptRaster, colours: Colours },
    }
}

impl Serialize for SurveyLayer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SurveyLayer::serialize(self, serializer)
    }
}

/// Format 1 stored all but the id as a string of JSON, under `recipe`.
impl<'de> Deserialize<'de> for SurveyLayer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return SurveyLayer::deserialize(deserializer);
        }
        let mut stored = Value::deserialize(deserializer)?;
        if let Some(text) = stored["recipe"].as_str() {
            let mut inner: serde_json::Map<_, _> =
                serde_json::from_str(text).map_err(D::Error::custom)?;
            inner.insert("layer_id".into(), stored["layer_id"].take());
            stored = inner.into();
        }
        SurveyLayer::deserialize(stored).map_err(D::Error::custom)
    }
}

/// The error for a copy that is gone.
pub(crate) fn missing(entry: &str) -> Error {
    Error(format!("{entry} is missing from the archive; send the layer again"))
}

fn open_rows(archive: &Path, entry: &str) -> Result<BufReader<File>> {
    File::open(archive.join(entry).join(ROWS_NAME)).map(BufReader::new).map_err(|_| missing(entry))
}

impl SurveyLayer {
    /// A hash that is the same for equal content that is read in the same way, whatever its name.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&(self.kind, self.bounds, &self.content, &self.original, &self.recipe))
    }

    /// Whether another came of the same bytes, and has the same values.
    pub fn has_data_of(&self, other: &SurveyLayer) -> bool {
        (&self.original, &self.recipe) == (&other.original, &other.recipe)
    }

    /// The side of its pixels, if it is a raster.
    pub fn pixel_m(&self) -> Option<f64> {
        match &self.recipe {
            Recipe::Points { .. } | Recipe::Classes { .. } => None,
            Recipe::Surfaces { raster, .. }
            | Recipe::ClassRaster { raster, .. }
            | Recipe::Mosaic { raster, .. } => Some(raster.pixel_m.0),
        }
    }

    /// Those of `eca_shallow`, `eca_deep` (mS/m), `elevation` (m) and `yield` that it has on a lattice.
    ///
    /// Points are clipped to the lattice and sorted. A raster is resampled onto it.
    pub fn surfaces(&self, archive: &Path, around: &Lattice) -> Result<Vec<(String, Surface)>> {
        match &self.recipe {
            Recipe::Points { rows, names } => {
                points::surfaces(open_rows(archive, rows)?, names, around)
            }
            Recipe::Surfaces { raster, planes } => {
                let image = raster.open(archive, &self.original)?;
                planes
                    .iter()
                    .filter_map(|plane| plane.surface(&image, around).transpose())
                    .collect()
            }
            _ => refuse!("a layer of {} has no surfaces", self.kind),
        }
    }

    /// The polygons of a soil map on a lattice. `textures` replaces soilflow's own for some symbols.
    pub fn soil_units(
        &self,
        archive: &Path,
        around: &Lattice,
        textures: &BTreeMap<String, [f64; 3]>,
    ) -> Result<Vec<SoilUnit>> {
        let areas = match &self.recipe {
            Recipe::Classes { rows } => {
                soil_map::areas(&serde_json::from_reader(open_rows(archive, rows)?)?, around)?
            }
            Recipe::ClassRaster { raster, bands } => {
                soil_map::areas_of_raster(&raster.open(archive, &self.original)?, bands, around)?
            }
            _ => refuse!("a layer of {} has no soil units", self.kind),
        };
        Ok(areas.into_iter().map(|(class, area)| soil_map::unit(class, area, textures)).collect())
    }

    /// Opens an orthomosaic, to cut patches whose centres are in the lattice's CRS.
    pub fn patches(&self, archive: &Path, around: &Lattice) -> Result<Patches> {
        match &self.recipe {
            Recipe::Mosaic { raster, colours } => Ok(Patches {
                image: raster.open(archive, &self.original)?,
                colours: colours.clone(),
                epsg: around.epsg,
            }),
            _ => refuse!("a layer of {} is not an orthomosaic", self.kind),
        }
    }
}
