//! The `soilflow` binary.

mod commands;
mod console;
mod logs;
mod server;
mod simulator;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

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
    command: commands::Command,
}

fn main() -> ExitCode {
    let Cli { farm, command } = Cli::parse();
    match command.execute(&farm) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if console::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            console::warn(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
