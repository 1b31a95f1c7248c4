//! `soilflow export report` and `soilflow export map`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use soilflow_dashboard::{FarmTables, FarmView, MapFormat};
use soilflow_engine::Farm;
use soilflow_records::Time;
use soilflow_settings::Settings;

use crate::console;

#[derive(clap::Args)]
pub struct Report {
    /// The HTML file to write. A browser prints it, or saves it as PDF
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Only this field
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
}

#[derive(clap::Args)]
pub struct Map {
    /// The format follows the ending: .png for a picture with its legend, .tif for the values
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Such as zones, ph, ph-low or rate-lime. Leave it out to see the farm's
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,
    /// Only this field
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
}

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The farm for a command, which takes the fields from the tables.
pub fn view(farm: &Farm, settings: &Settings) -> FarmView {
    FarmView {
        name: farm.name(settings),
        client: settings.client.clone(),
        time_zone: settings.time_zone.unwrap_or(chrono_tz::UTC),
        base_map: None,
        fields: [].into(),
        now: Time::now(),
    }
}

/// Writes what `make` makes of the farm's tables.
fn export(
    farm: &Farm,
    out: &Path,
    make: impl AsyncFnOnce(FarmTables) -> Result<Vec<u8>>,
) -> Result<()> {
    let tables = FarmTables { root: farm.root().into(), engine: super::sql(farm, None)? };
    super::write(out, farm.storage()?.block_on(make(tables))?)?;
    console::say(&format!("Wrote {}.", out.display()));
    Ok(())
}

impl Report {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        ensure!(
            ["html", "htm", ""].contains(&&*ending(&self.out)),
            "a report is HTML, so --out should end in .html; a browser can then save it as PDF"
        );
        let view = view(farm, &farm.settings()?);
        export(farm, &self.out, async |tables| {
            Ok(tables.report(view, self.field.as_deref()).await?.into())
        })
    }
}

impl Map {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let format = match &*ending(&self.out) {
            "png" => MapFormat::Png,
            "tif" | "tiff" => MapFormat::Tif,
            _ => bail!("--out must end in .png or .tif"),
        };
        export(farm, &self.out, async |tables| {
            tables.map(self.layer, self.field.as_deref(), format).await
        })
    }
}
