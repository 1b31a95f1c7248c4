//! `soilflow run`.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use soilflow_records::Time;
use soilflow_runtime::{Farm, Options, Until};

use crate::console;

#[derive(clap::Args, Default)]
pub struct Run {
    /// Take in all that is there, finish the work that follows from it, and exit
    #[arg(long)]
    once: bool,
    /// How many dataflow workers [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    /// Judge times against this one, not the clock
    #[arg(long, value_name = "TIME", env = "SOILFLOW_NOW")]
    now: Option<Time>,

    // These change how the tables are reached, never what is in them. Tests check just that.
    #[arg(long, hide = true)]
    epoch_records: Option<NonZeroUsize>,
    #[arg(long, hide = true)]
    open_days: Option<usize>,
    #[arg(long, hide = true)]
    serialise: bool,
}

impl Run {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let defaults = Options::new(if self.once { Until::Drained } else { Until::Stopped });
        let options = Options {
            workers: self.workers.map_or(defaults.workers, usize::from),
            now: self.now,
            epoch_records: self.epoch_records.map_or(defaults.epoch_records, NonZeroUsize::get),
            open_days: self.open_days.unwrap_or(defaults.open_days),
            serialise: self.serialise,
            ..defaults
        };
        for signal in [SIGINT, SIGTERM] {
            // The first signal lets the epoch finish. A second ends the process, which is safe too.
            signal_hook::flag::register_conditional_shutdown(
                signal,
                130,
                Arc::clone(&options.stop),
            )?;
            signal_hook::flag::register(signal, Arc::clone(&options.stop))?;
        }
        if !farm.exists() {
            console::warn(&format!(
                "{} is not a farm yet, so it starts empty",
                farm.root().display()
            ));
        }
        if !self.once {
            console::warn(&format!("Running {}. Ctrl-C stops it.", farm.root().display()));
        }
        let summary = soilflow_runtime::run(farm, &options, &mut console::report)?;
        console::summarise(&summary);
        let mut failures = summary.failures;
        failures.dedup();
        if !failures.is_empty() {
            bail!("not all input could be read: {}", failures.join("; "));
        }
        Ok(())
    }
}
