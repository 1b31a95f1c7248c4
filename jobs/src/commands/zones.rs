//! `soilflow evaluate zones` and `soilflow export zones`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use soilflow_engine::Farm;
use soilflow_rates::export::{Selection, rated_fields};
use soilflow_records::Kind;
use soilflow_settings::{Mapping, Settings};
use soilflow_surveys::{Bundle, ZonedField};
use soilflow_zoning::{Against, FieldZones};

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
        let (fields, _) = FieldZones::zoned(farm, self.field.as_slice())?;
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
            _ => soilflow_zoning::yield_maps(farm)?,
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
            let (stack, recipe) = field.stack()?;
            match stack.evaluate(recipe, against) {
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
    /// The format follows the ending: .geojson, .gpkg, .shp, .tif, or .csv for the rate sheet.
    /// With --rates, as for `export prescription`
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
        let Export { out, field, rates, features } = self;
        let field = Vec::from_iter(field);
        if rates.is_some() || out.extension().is_some_and(|it| it.eq_ignore_ascii_case("zip")) {
            return super::prescription::Export { out, field, rates, ..Default::default() }
                .execute(farm);
        }
        if features {
            let (fields, _) = FieldZones::zoned(farm, &field)?;
            ensure!(fields.len() == 1, "--features needs --field, since several fields have zones");
            fields[0].stack()?.0.write_features(&out)?;
            say_written(&[out]);
            return Ok(());
        }
        let (fields, left_out) =
            rated_fields(farm, Selection { fields: &field, ..Selection::default() })?;
        left_out.iter().for_each(|warning| console::warn(warning));
        for rest in fields.iter().filter_map(ZonedField::unzoned) {
            console::warn(&format!(
                "Field {} has {:.2} ha without a zone. That land is exported as zone 0 ({} in \
                 a GeoTIFF), and takes its rate from that row of the rate sheet.",
                rest.field_id,
                rest.area_ha.0,
                ZonedField::UNZONED
            ));
        }
        say_written(&soilflow_surveys::export_zones(&fields, &out)?);
        Ok(())
    }
}

pub fn say_written(files: &[PathBuf]) {
    files.iter().for_each(|path| console::say(&format!("Wrote {}.", path.display())));
}
