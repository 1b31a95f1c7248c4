//! The spectral library that `train soil` and `evaluate soil` read.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use soilflow_engine::Farm;
use soilflow_records::{Library, Patch};
use soilflow_soil_model::{Recipe, Training};

#[derive(clap::Args)]
pub struct Source {
    /// A table whose columns named by a wavelength in nm are the spectrum, or HYPERVIEW's folder
    pub table: PathBuf,
    /// A column to predict; may be repeated [default: every analyte]
    #[arg(long = "target", value_name = "NAME")]
    pub targets: Vec<String>,
    /// More spectra in the same bands, without lab values, for a recipe that pre-trains
    #[arg(long, value_name = "TABLE")]
    pub unlabelled: Option<PathBuf>,
    /// The system of the table's x and y, such as EPSG:28992
    #[arg(long)]
    crs: Option<String>,
}

/// A library as it was read.
pub struct Loaded {
    pub library: Library,
    /// Each row's label in the column of folds.
    pub folds: Option<Vec<String>>,
    /// Spectra that came with it, without lab values.
    unlabelled: Vec<Patch>,
}

impl Source {
    pub fn load(&self, farm: &Farm, features: &[String], folds: Option<&str>) -> Result<Loaded> {
        let crs = self.crs.as_deref();
        let loaded = if self.table.is_dir() {
            ensure!(
                folds.is_none() && features.is_empty(),
                "--folds and --feature name columns, so they need a table"
            );
            let (library, unlabelled) = super::decode(farm, &self.table, crs, |context| {
                soilflow_formats::hyperview(&self.table, context)
            })?;
            Loaded { library: self.pick_targets(library)?, folds: None, unlabelled }
        } else {
            let bytes = super::read(&self.table)?;
            let (library, folds) = super::decode(farm, &self.table, crs, |context| {
                soilflow_formats::library(&bytes, &self.targets, features, folds, context)
            })?;
            Loaded { library, folds, unlabelled: Vec::new() }
        };
        ensure!(
            !loaded.library.targets.is_empty(),
            "no column is named as an analyte; choose one with --target"
        );
        Ok(loaded)
    }

    /// The library's features, and those of the unlabelled spectra if the recipe pre-trains.
    pub fn training(&self, farm: &Farm, loaded: Loaded, recipe: Recipe) -> Result<Training> {
        let Loaded { library, mut unlabelled, .. } = loaded;
        ensure!(
            !library.bands.is_empty(),
            "the recipe {recipe} needs spectra, and no column is named by a wavelength in nm"
        );
        if let Some(path) = &self.unlabelled {
            ensure!(
                recipe.pretrains(),
                "the recipe {recipe} does not pre-train; try --recipe {recipe}+encoder"
            );
            let bytes = super::read(path)?;
            let (more, _) = super::decode(farm, path, self.crs.as_deref(), |context| {
                soilflow_formats::library(&bytes, &[], &[], None, context)
            })?;
            ensure!(
                more.bands == library.bands,
                "{} has other wavelengths than the library",
                path.display()
            );
            unlabelled.extend(more.patches);
        }
        unlabelled.retain(|_| recipe.pretrains());
        Ok(Training::from_library(library, unlabelled)?)
    }

    fn pick_targets(&self, mut library: Library) -> Result<Library> {
        if !self.targets.is_empty() {
            let pick = |name: &String| {
                // The challenge calls its P₂O₅ "P".
                let own = if name.eq_ignore_ascii_case("p") { "p2o5" } else { name };
                let found =
                    library.targets.iter().find(|target| target.name.eq_ignore_ascii_case(own));
                found
                    .cloned()
                    .with_context(|| format!("HYPERVIEW has P2O5, K, Mg and pH, but no {name}"))
            };
            library.targets = self.targets.iter().map(pick).collect::<Result<_>>()?;
        }
        Ok(library)
    }
}
