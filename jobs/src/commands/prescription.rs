//! `soilflow export prescription`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use soilflow_engine::Farm;
use soilflow_formats::Context;
use soilflow_rates::export::{Selection, rated_fields};
use soilflow_records::{Kind, Time};
use soilflow_surveys::Prescription;

use crate::console;

#[derive(clap::Args, Default)]
pub struct Export {
    /// For ISOXML a folder or a .zip file, or else a .shp file
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    /// Only this field. May be given several times
    #[arg(long, value_name = "NAME")]
    pub field: Vec<String>,
    /// Only this recommendation. May be given several times
    #[arg(long, value_name = "NAME", conflicts_with = "rates")]
    pub recommendation: Vec<String>,
    /// A filled-in rate sheet, in place of the table rates
    #[arg(long, value_name = "CSV")]
    pub rates: Option<PathBuf>,
    /// Apply nothing in a zone that has no rate. Without this, such a zone stops the export
    #[arg(long, conflicts_with = "rates")]
    pub zero_where_missing: bool,
}

impl Export {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let wanted = Selection { fields: &self.field, recommendations: &self.recommendation };
        let (fields, left_out) = rated_fields(farm, wanted)?;
        left_out.iter().for_each(|warning| console::warn(warning));
        let rates = || fields.iter().flat_map(|field| &field.rates);
        let prescriptions = if let Some(path) = &self.rates {
            let (settings, name) = (farm.settings()?, super::name_of(path));
            let mapping = settings.mapping(Kind::Yield, Some(&name), None);
            let own = mapping.filter(|mapping| mapping.kind.is_none());
            let context = Context::new(&name, own, Time::now(), &soilflow_geodata::to_lon_lat);
            if rates().any(|rate| rate.cell_rates.is_some()) {
                console::warn(
                    "A rate sheet gives one rate to each zone, so the rates by cell are not used.",
                );
            }
            Prescription::from_sheet(&fields, &super::read(path)?, &context)?
        } else {
            ensure!(
                rates().next().is_some(),
                "there are no rates. Add [[recommendations]] to farm.toml and run the farm, or fill in the \
                 sheet from `soilflow export zones --out rates.csv` and give it with --rates"
            );
            let (prescriptions, warnings) =
                Prescription::recommended(&fields, self.zero_where_missing)?;
            warnings.iter().for_each(|warning| console::warn(warning));
            for own in farm.settings()?.recommendations.iter().filter(|own| own.by_cell) {
                if rates().any(|rate| rate.name == own.name && rate.cell_rates.is_none()) {
                    let name = &own.name;
                    console::warn(&format!(
                        "In some fields {name:?} goes by zone, not by cell: see `note` in the table rates."
                    ));
                }
            }
            prescriptions
        };
        super::zones::say_written(&soilflow_surveys::export_prescription(
            &prescriptions,
            &self.out,
        )?);
        Ok(())
    }
}
