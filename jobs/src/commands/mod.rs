//! One module for each command.

mod alerts;
mod backup;
mod confirm;
mod demo;
mod init;
mod inspect;
mod library;
mod mask;
mod node;
mod photos;
mod prescription;
mod repair;
mod report;
mod retract;
mod run;
mod sampling_plan;
mod send;
mod simulate;
mod soil_evaluate;
mod soil_train;
mod sql;
mod status;
mod zone_locks;
mod zones;

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{CommandFactory, Subcommand};
use soilflow_engine::{Farm, Request};
use soilflow_records::{Kind, Time};
use soilflow_settings::Mapping;
use soilflow_sql::{Engine, Limits};

use crate::console;
use crate::features::farm;

#[derive(Subcommand)]
pub enum Command {
    /// Make a simulated farm and run it live
    Demo(demo::Demo),
    /// Make a farm: its settings and inbox folders
    Init(init::Init),
    /// Run the pipeline
    Run(run::Run),
    /// Put files on the farm's input: its inbox, or Kafka if it has brokers
    Send(send::Send),
    /// Show how a file would be read, and store nothing
    Inspect(inspect::Inspect),
    /// Withdraw records, and all that followed from them
    #[command(subcommand)]
    Retract(retract::Retract),
    /// Query the tables
    Sql(sql::Sql),
    /// Say whether the farm is running, and what needs attention
    Status,
    /// List, acknowledge and test alerts
    #[command(subcommand)]
    Alerts(alerts::Alerts),
    /// Fit a model on your own data, for the farm to use
    #[command(subcommand)]
    Train(Train),
    /// Judge a model on your own data
    #[command(subcommand)]
    Evaluate(Evaluate),
    /// Lock and unlock management zones
    #[command(subcommand)]
    Zones(zone_locks::Zones),
    /// Write files for other tools
    #[command(subcommand)]
    Export(Export),
    /// Put simulated chirps and VNIR rows on the farm's input
    Simulate(simulate::Simulate),
    /// Deal with input that could not be used
    #[command(subcommand)]
    Rejects(repair::Rejects),
    /// Say that farm.toml, nodes.csv or the fields file is meant to be gone or empty
    Confirm(confirm::Confirm),
    /// Copy the farm into a new folder, also while it runs
    Backup(backup::Backup),
    /// Derive every table again from the stored observations
    Rebuild(repair::Rebuild),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum Train {
    /// The model for buried nodes, from a table of lab blends
    Node(node::Train),
    /// A model for scenes, from a spectral library
    Soil(soil_train::Train),
    /// The mask of bare soil, from labelled polygons
    Mask(mask::Train),
    /// A classifier of photos, from a folder for each class
    Photos(photos::Train),
}

#[derive(Subcommand)]
pub enum Evaluate {
    /// The farm's node model, on a table of lab blends
    Node(node::Evaluate),
    /// A recipe, by cross-validation on a spectral library
    Soil(soil_evaluate::Evaluate),
    /// Each source and fusion for zones, against a reference or a yield map
    Zones(zones::Evaluate),
    /// A recipe for photos, on photos that it was not trained on
    Photos(photos::Evaluate),
}

#[derive(Subcommand)]
pub enum Export {
    /// Places to sample, in walking order: by zone, spread over the fields, or where a map is least sure
    SamplingPlan(sampling_plan::Export),
    /// Management zones, or their rate sheet
    Zones(zones::Export),
    /// The rates for the spreader, as ISOXML or a Shapefile
    Prescription(prescription::Export),
    /// One HTML file for a client, with each field's maps, results and rates
    Report(report::Report),
    /// One layer, as a picture or as a GeoTIFF
    Map(report::Map),
}

impl Command {
    pub fn execute(self, farm: &Path) -> Result<()> {
        match self {
            Command::Demo(command) => command.execute(farm),
            Command::Init(command) => command.execute(),
            Command::Run(command) => command.execute(&self::farm(farm)?),
            Command::Send(command) => command.execute(&existing(farm)?),
            Command::Inspect(command) => command.execute(&self::farm(farm)?),
            Command::Retract(command) => command.execute(&existing(farm)?),
            Command::Sql(command) => command.execute(&existing(farm)?),
            Command::Train(Train::Node(command)) => command.execute(&existing(farm)?),
            Command::Train(Train::Soil(command)) => command.execute(&existing(farm)?),
            Command::Evaluate(Evaluate::Node(command)) => command.execute(&self::farm(farm)?),
            Command::Evaluate(Evaluate::Soil(command)) => command.execute(&self::farm(farm)?),
            Command::Train(Train::Mask(command)) => command.execute(&existing(farm)?),
            Command::Export(Export::SamplingPlan(command)) => command.execute(&existing(farm)?),
            Command::Export(Export::Zones(command)) => command.execute(&existing(farm)?),
            Command::Export(Export::Prescription(command)) => command.execute(&existing(farm)?),
            Command::Export(Export::Report(command)) => command.execute(&existing(farm)?),
            Command::Export(Export::Map(command)) => command.execute(&existing(farm)?),
            Command::Zones(command) => command.execute(&existing(farm)?),
            Command::Simulate(command) => command.execute(farm),
            Command::Train(Train::Photos(command)) => command.execute(&existing(farm)?),
            Command::Evaluate(Evaluate::Photos(command)) => command.execute(&self::farm(farm)?),
            Command::Evaluate(Evaluate::Zones(command)) => command.execute(&existing(farm)?),
            Command::Status => status::execute(&existing(farm)?),
            Command::Alerts(command) => command.execute(&existing(farm)?),
            Command::Rejects(command) => command.execute(&existing(farm)?),
            Command::Confirm(command) => command.execute(&existing(farm)?),
            Command::Backup(command) => command.execute(&existing(farm)?),
            Command::Rebuild(command) => command.execute(&existing(farm)?),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "soilflow", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
        }
    }
}

fn existing(folder: &Path) -> Result<Farm> {
    let farm = self::farm(folder)?;
    let root = farm.root().display();
    ensure!(
        farm.exists(),
        "{root} is not a farm; name one with --farm, or make one with `soilflow init`"
    );
    Ok(farm)
}

fn submit(farm: &Farm, request: &impl Request) -> Result<()> {
    soilflow_engine::submit(farm, request, &mut console::report).map(|done| console::say(&done))
}

fn order(farm: &Farm, command: soilflow_engine::Command) -> Result<()> {
    command.submit(farm, &mut console::report).map(|done| console::say(&done))
}

/// SQL over a farm's tables.
fn sql(farm: &Farm, limits: Option<Limits>) -> Result<Engine> {
    Engine::new(&farm.storage()?, farm.registry().layouts(), limits)
}

/// Decodes a path that the user names, by the farm's mapping for its name if there is one.
fn decode<T>(
    farm: &Farm,
    path: &Path,
    crs: Option<&str>,
    decoder: impl FnOnce(&soilflow_formats::Context) -> Result<T, String>,
) -> Result<T> {
    let settings = farm.settings()?;
    let name = name_of(path);
    let mut mapping = settings.mapping(Kind::Samples, Some(&name), None).cloned();
    if let Some(crs) = crs {
        mapping.get_or_insert_with(Mapping::default).crs = Some(crs.into());
    }
    let context = soilflow_formats::Context::new(
        &name,
        mapping.as_ref(),
        Time::now(),
        &soilflow_geodata::to_lon_lat,
    );
    let decoded = decoder(&soilflow_formats::Context { time_zone: settings.time_zone, ..context });
    decoded.map_err(|cause| anyhow!(cause)).with_context(|| path.display().to_string())
}

fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}
