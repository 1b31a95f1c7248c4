//! `soilflow train soil`.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use soilflow_engine::{Farm, Stored};
use soilflow_records::Analyte;
use soilflow_soil::AddLibrary;
use soilflow_soil_model::{Recipe, Training};
use soilflow_store::Blobs;

use super::library::Source;
use crate::console;

#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    source: Source,
    /// Which learners to mix; a wrong name lists them all
    #[arg(long, value_name = "NAME", default_value_t)]
    recipe: Recipe,
    /// Train on the library as this stored scene's bands see it, if it has fewer than the library
    #[arg(long, value_name = "SCENE_ID")]
    for_scene: Option<String>,
}

impl Train {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let mut training =
            self.source.training(farm, self.source.load(farm, &[], None)?, self.recipe)?;
        let analytes = self.in_stored_units(&mut training)?;
        let mut name = super::name_of(&self.source.table.canonicalize()?).into_owned();
        if let Some(scene_id) = &self.for_scene {
            let scene = soilflow_soil::stored_scene(&Stored::open(farm)?, scene_id)?;
            training = training.resampled(&scene.bands)?;
            name = format!("{name} for {}", scene.sensor);
        }
        let model = console::with_progress(|progress| {
            soilflow_soil_model::train(&training, self.recipe, progress)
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
        let model = soilflow_soil::store_model(
            &model,
            name,
            |target| analytes.get(target).cloned(),
            &blobs,
        )?;
        super::submit(farm, &AddLibrary(model))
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
