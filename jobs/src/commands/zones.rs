//! `soilflow evaluate zones` and `soilflow export zones`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use soilflow_records::{Kind, Time};
use soilflow_runtime::{Farm, FieldZones, file_context};
use soilflow_settings::{Mapping, Settings};
use soilflow_surveys::Bundle;
use soilflow_zoning::Against;

use super::name_of;
use crate::console;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("against").required(true))]
pub struct Evaluate {
    /// Only this field
    #[arg(long)]
    field: Option<String>,
    /// Points or polygons with a class each, such as a soil scientist's map
    #[arg(long, value_name = "FILE", group = "against")]
    reference: Option<PathBuf>,
    /// The reference's column of classes
    #[arg(long, requires = "reference")]
    column: Option<String>,
    /// A yield map; without a file, those that the farm has taken in
    #[arg(long = "yield", value_name = "FILE", group = "against")]
    harvest: Option<Option<PathBuf>>,
}

fn mapping<'a>(settings: &'a Settings, kind: Kind, path: &Path) -> Option<&'a Mapping> {
    settings.mapping(kind, Some(&name_of(path)), None)
}

impl Evaluate {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let (settings, scratch) = (farm.settings()?, tempfile::tempdir()?);
        let fields = FieldZones::load(farm, self.field.as_deref())?;
        let (layers, archive) = match &self.harvest {
            Some(Some(path)) => {
                let main = path
                    .canonicalize()
                    .with_context(|| format!("cannot read {}", path.display()))?;
                let bundle = Bundle { files: soilflow_surveys::companions(&main), main };
                let layer = soilflow_surveys::inspect(
                    Kind::Yield,
                    &bundle,
                    mapping(&settings, Kind::Yield, path),
                    scratch.path(),
                );
                (
                    vec![layer.map_err(|cause| anyhow!("{}: {cause}", path.display()))?],
                    scratch.path().into(),
                )
            }
            _ => soilflow_runtime::yield_maps(farm)?,
        };
        ensure!(
            self.reference.is_some() || !layers.is_empty(),
            "the farm has no yield map; give one with --yield FILE"
        );
        let mut judged = 0;
        for field in &fields {
            let against = match &self.reference {
                Some(path) => Against::Reference {
                    path,
                    column: self.column.as_deref(),
                    mapping: mapping(&settings, Kind::SoilMaps, path),
                },
                None => Against::Yield { layers: &layers, archive: &archive },
            };
            match field.stack()?.evaluate(field.recipe(), against) {
                Ok(report) => {
                    judged += 1;
                    console::say(&format!("Field {}\n{report}", field.field_id()));
                }
                // A reference seldom covers every field.
                Err(error) if fields.len() > 1 => {
                    console::warn(&format!("Field {}: {error:#}", field.field_id()))
                }
                Err(error) => return Err(error),
            }
        }
        ensure!(judged > 0, "no field could be judged");
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Export {
    /// The format follows the ending: .geojson, .gpkg, .shp, .tif, or .csv for a sheet of rates to fill in.
    /// With --rates: .shp, or for ISOXML .zip or a folder
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Only this field
    #[arg(long)]
    field: Option<String>,
    /// A filled-in sheet of rates, which makes the export a prescription
    #[arg(long, value_name = "CSV")]
    rates: Option<PathBuf>,
    /// Write one field's features, one to a band of a GeoTIFF
    #[arg(long, conflicts_with = "rates")]
    features: bool,
}

impl Export {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let fields = FieldZones::load(farm, self.field.as_deref())?;
        let zoned = || {
            fields.iter().map(|field| Ok(field.zoning()?.for_export())).collect::<Result<Vec<_>>>()
        };
        let written = match &self.rates {
            None if self.features => {
                ensure!(
                    fields.len() == 1,
                    "--features needs --field, since several fields have zones"
                );
                fields[0].stack()?.write_features(&self.out).map(|()| vec![self.out.clone()])?
            }
            None => soilflow_surveys::export_zones(&zoned()?, &self.out)?,
            Some(path) => {
                let (settings, name) = (farm.settings()?, name_of(path));
                let own =
                    mapping(&settings, Kind::Yield, path).filter(|mapping| mapping.kind.is_none());
                let context = file_context(&name, own, Time::now());
                soilflow_surveys::export_prescription(
                    &zoned()?,
                    &super::read(path)?,
                    &context,
                    &self.out,
                )?
            }
        };
        written.iter().for_each(|path| console::say(&format!("Wrote {}.", path.display())));
        Ok(())
    }
}
