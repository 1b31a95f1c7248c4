//! `soilflow sql`.

use std::io::{BufWriter, Write};

use anyhow::Result;
use soilflow_engine::Farm;
use soilflow_sql::Engine;

#[derive(clap::Args)]
pub struct Sql {
    /// One SELECT; without it, a shell. `SELECT * FROM columns` describes every table
    query: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

impl Sql {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let format = match self.format {
            Format::Table => soilflow_sql::Format::Table,
            Format::Csv => soilflow_sql::Format::Csv,
            Format::Json => soilflow_sql::Format::Json,
        };
        let Some(query) = self.query else {
            return super::sql(farm, None)?.shell(&farm.history_file(), format);
        };
        let engine = Engine::for_query(&farm.storage()?, farm.registry().layouts(), &query)?;
        let mut out = BufWriter::new(std::io::stdout().lock());
        engine.print(&query, format, &mut out)?;
        Ok(out.flush()?)
    }
}
