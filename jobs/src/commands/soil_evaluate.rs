//! `soilflow evaluate soil`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use soilflow_engine::Farm;
use soilflow_map_model::MapRecipe;
use soilflow_soil_model::{Prediction, Recipe};

use super::library::Source;
use crate::console;

#[derive(clap::Args)]
pub struct Evaluate {
    #[command(flatten)]
    source: Source,
    /// What to judge; a wrong name lists them all [default: `map` for a table with positions, else `default`]
    #[arg(long, value_name = "NAME")]
    recipe: Option<AnyRecipe>,
    /// The column whose values are the folds [default: five, with repeats of a sample together]
    #[arg(long, value_name = "COLUMN")]
    folds: Option<String>,
    /// A column to use as a feature beside the spectrum; may be repeated
    #[arg(long = "feature", value_name = "NAME")]
    features: Vec<String>,
    /// Where to write each row's held-out prediction, as CSV
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy)]
enum AnyRecipe {
    Soil(Recipe),
    Map(MapRecipe),
}

impl FromStr for AnyRecipe {
    type Err = String;

    fn from_str(name: &str) -> Result<AnyRecipe, String> {
        let soil = |_| name.parse().map(AnyRecipe::Soil);
        name.parse()
            .map(AnyRecipe::Map)
            .or_else(soil)
            .map_err(|known: String| format!("{known}, or {}", MapRecipe::NAMES.join(", ")))
    }
}

impl Evaluate {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let mut loaded = self.source.load(farm, &self.features, self.folds.as_deref())?;
        // Before the work, so that a wrong path costs nothing.
        if let Some(path) = &self.out {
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
        }
        for (target, asked) in loaded.library.targets.iter_mut().zip(&self.source.targets) {
            target.name.clone_from(asked);
        }
        let folds = loaded.folds.as_deref().map(number);
        let is_mappable = loaded.library.places.is_some()
            && self.features.is_empty()
            && self.source.unlabelled.is_none();
        let default = if is_mappable {
            AnyRecipe::Map(MapRecipe::Map)
        } else {
            AnyRecipe::Soil(Recipe::default())
        };

        let (table, predictions) = match self.recipe.unwrap_or(default) {
            AnyRecipe::Soil(recipe) => {
                let training = self.source.training(farm, loaded, recipe)?;
                let folds = folds.unwrap_or_else(|| soilflow_soil_model::default_folds(&training));
                let found = console::with_progress(|progress| {
                    soilflow_soil_model::evaluate(&training, &folds, recipe, progress)
                })?;
                (found.to_string(), found.predictions)
            }
            AnyRecipe::Map(recipe) => {
                ensure!(self.source.unlabelled.is_none(), "the recipe {recipe} does not pre-train");
                let folds =
                    folds.unwrap_or_else(|| soilflow_map_model::default_folds(&loaded.library));
                let found = console::with_progress(|progress| {
                    soilflow_map_model::evaluate(&loaded.library, &folds, recipe, progress)
                })?;
                (found.to_string(), found.predictions)
            }
        };
        console::say(&table);
        self.out.iter().try_for_each(|path| {
            write(path, &predictions).with_context(|| format!("cannot write {}", path.display()))
        })
    }
}

fn write(path: &Path, predictions: &[Prediction]) -> Result<()> {
    let mut file = csv::Writer::from_path(path)?;
    file.write_record(["row", "target", "observed", "predicted", "low", "high"])?;
    for Prediction { row, target, observed, predicted, low, high, .. } in predictions {
        file.serialize((
            row,
            soilflow_sql::spreadsheet_text(target.clone()),
            observed,
            predicted,
            low,
            high,
        ))?;
    }
    Ok(file.flush()?)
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
