//! The `soilflow` binary.

mod commands;
mod console;
mod features;
#[cfg(gdal_on_demand)]
mod gdal;
mod logs;
mod server;
mod simulator;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};

/// Records are made on one thread and dropped on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps a farm's soil tables current as sensor, satellite and lab data arrive.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The farm's folder
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    farm: PathBuf,

    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    ForUsers(Box<commands::Command>),
    /// Print the fields file as JSON, for a live run
    #[command(name = soilflow_engine::READ_FIELDS, hide = true)]
    ReadFields,
    /// Write a man page for each command, for a package
    #[command(hide = true)]
    ManPages { dir: PathBuf },
}

fn print_fields(folder: &Path) -> anyhow::Result<()> {
    let json = soilflow_engine::describe_fields(&features::farm(folder)?)?;
    Ok(std::io::stdout().write_all(&json)?)
}

fn main() {
    let Cli { farm, command } = Cli::parse();
    let done = match command {
        Command::ForUsers(command) => command.execute(&farm),
        Command::ReadFields => print_fields(&farm),
        Command::ManPages { dir } => {
            clap_mangen::generate_to(Cli::command(), dir).map_err(Into::into)
        }
    };
    let status = match done.and_then(|()| Ok(std::io::stdout().flush()?)) {
        Err(error) if !console::is_closed_pipe(&error) => {
            console::warn(&format!("error: {error:#}"));
            1
        }
        _ => 0,
    };
    // A task or a download may still be inside GDAL, whose destructors would run if this returned.
    signal_hook::low_level::exit(status)
}
