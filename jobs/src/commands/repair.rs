//! `soilflow rebuild` and `soilflow rejects`.

use anyhow::Result;
use soilflow_engine::{Command, Farm, Options, Until};

use super::run::{Clock, Run};
use crate::console;

#[derive(clap::Subcommand)]
pub enum Rejects {
    /// Take rejected input in again, after its cause has been fixed
    Retry {
        /// Only that whose source, a file or a topic, has this in its name
        source: Option<String>,
        #[command(flatten)]
        clock: Clock,
    },
    /// Give up on rejected input that cannot be mended, such as a broken message
    Dismiss {
        /// Clear the rejects whose source, a file or a topic, has this in its name
        source: String,
    },
}

impl Rejects {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let (source, clock) = match self {
            Rejects::Retry { source, clock } => (source, clock),
            Rejects::Dismiss { source } => return super::order(farm, Command::Dismiss(source)),
        };
        super::order(farm, Command::Retry(source))?;
        if farm.is_running() { Ok(()) } else { Run::once(clock.now).execute(farm) }
    }
}

#[derive(clap::Args)]
pub struct Rebuild {
    #[command(flatten)]
    clock: Clock,
}

impl Rebuild {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let options = Options { now: self.clock.now, ..Options::new(Until::Answered) };
        // Every alert and reject comes back, and none of them is news.
        let mut report = |event: soilflow_engine::Event| {
            if let soilflow_engine::Event::Progress(text) = event {
                console::warn(text);
            }
        };
        soilflow_engine::rebuild(farm, &options, &mut report)
            .map(|summary| console::summarise(&summary))
    }
}
