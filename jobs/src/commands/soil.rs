//! `soilflow train soil` and `soilflow evaluate soil`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use soilflow_graph::soil::Analyte;
use soilflow_records::Library;
use soilflow_runtime::{Farm, Request};
use soilflow_soil_model::{Prediction, Recipe, Training};
use soilflow_store::Blobs;

use crate::console;

#[derive(clap::Args)]
struct Source {
    /// A table whose columns named by a wavelength in nm are the spectrum, or HYPERVIEW's folder
    table: PathBuf,
    /// A column to predict; may be repeated [default: every analyte]
    #[arg(long = "target", value_name = "NAME")]
    targets: Vec<String>,
    /// Which learners to mix; a wrong name lists them all
    #[arg(long, value_name = "NAME", default_value_t)]
    recipe: Recipe,
    /// More spectra in the same bands, without lab values, for a recipe that pre-trains
    #[arg(long, value_name = "TABLE")]
    unlabelled: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    source: Source,
    /// Train on the library as this stored scene's bands see it, if it has fewer than the library
    #[arg(long, value_name = "SCENE_ID")]
    for_scene: Option<String>,
}

#[derive(clap::Args)]
pub struct Evaluate {
    #[command(flatten)]
    source: Source,
    /// The column whose values are the folds [default: five, with neighbouring rows together]
    #[arg(long, value_name = "COLUMN")]
    folds: Option<String>,
    /// A column to use as a feature beside the spectrum; may be repeated
    #[arg(long = "feature", value_name = "NAME")]
    features: Vec<String>,
    /// Where to write each row's held-out prediction, as CSV
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Source {
    /// The rows, and each one's label in the `folds` column.
    fn load(
        &self,
        farm: &Farm,
        features: &[String],
        folds: Option<&str>,
    ) -> Result<(Training, Option<Vec<String>>)> {
        let table = |path: &PathBuf, targets: &[String], features: &[String], folds| {
            let bytes = super::read(path)?;
            super::decode(farm, path, |context| {
                soilflow_formats::library(&bytes, targets, features, folds, context)
            })
        };
        let (library, labels, mut unlabelled) = if self.table.is_dir() {
            ensure!(
                folds.is_none() && features.is_empty(),
                "--folds and --feature name columns, so they need a table"
            );
            let (library, unlabelled) = super::decode(farm, &self.table, |context| {
                soilflow_formats::hyperview(&self.table, context)
            })?;
            (self.pick_targets(library)?, None, unlabelled)
        } else {
            let (library, labels) = table(&self.table, &self.targets, features, folds)?;
            (library, labels, Vec::new())
        };
        ensure!(
            !library.targets.is_empty(),
            "no column is named as an analyte; choose one with --target"
        );
        if let Some(path) = &self.unlabelled {
            ensure!(
                self.recipe.pretrains(),
                "the recipe {0} does not pre-train; try --recipe {0}+encoder",
                self.recipe
            );
            let (more, _) = table(path, &[], &[], None)?;
            ensure!(
                more.bands == library.bands,
                "{} has other wavelengths than the library",
                path.display()
            );
            unlabelled.extend(more.patches);
        }
        unlabelled.retain(|_| self.recipe.pretrains());
        Ok((Training::from_library(library, unlabelled)?, labels))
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

impl Train {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let (mut training, _) = self.source.load(farm, &[], None)?;
        let analytes = self.in_stored_units(&mut training)?;
        let mut name = self
            .source
            .table
            .canonicalize()?
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        if let Some(scene_id) = &self.for_scene {
            let scene = soilflow_runtime::scene(farm, scene_id)?;
            training = training.resampled(&scene.bands)?;
            name = format!("{name} for {}", scene.sensor);
        }
        let model = console::with_progress(|progress| {
            soilflow_soil_model::train(&training, self.source.recipe, progress)
        })?;
        console::say(
            "target           rows  held-out R²        MAE   baseline  coverage  validated",
        );
        for skill in model.skill() {
            let soilflow_soil_model::Skill {
                target, rows, r2, mae, baseline_mae, coverage, ..
            } = skill;
            let validated = if skill.validated { "yes" } else { "no" };
            console::say(&format!(
                "{target:<15} {rows:>5} {r2:>12.2} {mae:>10.3} {baseline_mae:>10.3} {coverage:>9.2}  {validated}"
            ));
        }
        let blobs = Blobs::new(&farm.storage()?);
        let model = soilflow_runtime::describe_model(
            &model,
            name,
            |target| analytes.get(target).cloned(),
            &blobs,
        )?;
        super::submit(farm, &Request::AddLibrary(model))
    }

    /// Converts each target to its property's unit, and names it as a lab sheet's column would be.
    fn in_stored_units(&self, training: &mut Training) -> Result<BTreeMap<String, Analyte>> {
        let mut analytes = BTreeMap::new();
        for target in &mut training.targets {
            let Some((property, unit, factor, method)) =
                soilflow_formats::property_of(&target.name)
            else {
                let problem = format!(
                    "the unit of {0} is not known; put it in the header, as in \"{0} (%)\"",
                    target.name
                );
                ensure!(self.source.targets.is_empty(), problem);
                console::warn(&format!("left out: {problem}"));
                continue;
            };
            target.values.iter_mut().flatten().for_each(|value| *value *= factor);
            let method =
                method.or_else(|| self.source.table.is_dir().then(|| hyperview_method(&property)));
            let analyte = Analyte { property, unit, method };
            if analytes.values().any(|earlier| *earlier == analyte) {
                bail!("two targets are {}; choose one with --target", analyte.property);
            }
            analytes.insert(target.name.clone(), analyte);
        }
        training.targets.retain(|target| analytes.contains_key(&target.name));
        Ok(analytes)
    }
}

fn hyperview_method(property: &str) -> String {
    if property == "ph" { "hyperview" } else { "mehlich-3" }.into()
}

impl Evaluate {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let (mut training, labels) =
            self.source.load(farm, &self.features, self.folds.as_deref())?;
        for (target, asked) in training.targets.iter_mut().zip(&self.source.targets) {
            target.name.clone_from(asked);
        }
        let folds = labels.map_or_else(
            || soilflow_soil_model::default_folds(&training),
            |labels| number(&labels),
        );
        // Before the work, so that a wrong path costs nothing.
        let out = self.out.as_ref().map(|path| {
            ensure!(
                path.canonicalize().ok() != self.source.table.canonicalize().ok(),
                "--out would overwrite the library"
            );
            let folder = std::path::absolute(path)?.with_file_name("");
            ensure!(
                folder.is_dir(),
                "cannot write {}: there is no folder {}",
                path.display(),
                folder.display()
            );
            Ok(path)
        });
        let out = out.transpose()?;
        let evaluation = console::with_progress(|progress| {
            soilflow_soil_model::evaluate(&training, &folds, self.source.recipe, progress)
        })?;
        console::say(&evaluation.to_string());
        let Some(path) = out else { return Ok(()) };
        let mut file = csv::Writer::from_path(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        file.write_record(["row", "target", "observed", "predicted", "low", "high"])?;
        for Prediction { row, target, observed, predicted, low, high, .. } in evaluation.predictions
        {
            file.serialize((
                row,
                console::spreadsheet_text(target),
                observed,
                predicted,
                low,
                high,
            ))?;
        }
        Ok(file.flush()?)
    }
}

/// A number for each label, in the order in which they first appear.
fn number(labels: &[String]) -> Vec<usize> {
    let mut numbers = BTreeMap::new();
    let number = |label| {
        let next = numbers.len();
        *numbers.entry(label).or_insert(next)
    };
    labels.iter().map(number).collect()
}
