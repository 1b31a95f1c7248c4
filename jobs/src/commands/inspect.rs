//! `soilflow inspect`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::util::pretty::pretty_format_batches;
use soilflow_engine::Farm;
use soilflow_engine::sources::{Inspection, Preview, inspect};
use soilflow_records::{Kind, counted};
use soilflow_tables::InputColumn;

use crate::console::say;

#[derive(clap::Args)]
pub struct Inspect {
    /// chirps, vnir, probes, samples, scenes, eca, elevation, soil-maps, drone, yield, photos, weather or irrigation
    kind: Kind,
    /// A file, or a folder of them
    file: PathBuf,
    /// Only read it, for a run that wants to know whether that is safe. Ends with standard input
    #[arg(long, hide = true)]
    trial: bool,
    /// A further file for the same trial
    #[arg(long, hide = true, requires = "trial")]
    also: Vec<PathBuf>,
}

impl Inspect {
    /// A folder that is no farm gives the default settings.
    pub fn execute(self, farm: &Farm) -> Result<()> {
        if self.trial {
            std::thread::spawn(|| {
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                signal_hook::low_level::exit(1)
            });
            let settings = farm.settings().unwrap_or_default();
            for file in std::iter::once(&self.file).chain(&self.also) {
                // A file that only fails is safe to read, and the run says what is wrong with it.
                let _ = inspect(farm, settings.clone(), self.kind, file, true);
            }
            return Ok(());
        }
        let inspections = inspect(farm, farm.settings()?, self.kind, &self.file, false)?;
        inspections.iter().try_for_each(|inspection| print(self.kind, inspection))
    }
}

fn print(kind: Kind, seen: &Inspection) -> Result<()> {
    say(&format!(
        "{}, read as {kind} with {} mapping, gives {} and {}. Nothing was stored.",
        seen.name,
        if seen.is_mapped { "its" } else { "no" },
        counted(seen.record_count, "record"),
        counted(seen.reject_count, "reject"),
    ));
    if !seen.columns.is_empty() {
        say("\nColumns:");
        print_table(&seen.columns.iter().map(describe_column).collect::<Vec<_>>())?;
    }
    if !seen.inferred.is_empty() {
        say("\nInferred:");
        seen.inferred.iter().for_each(|fact| say(&format!("  {fact}")));
    }
    if !seen.records.is_empty() {
        say("\nAs it would be stored:");
        seen.records.chunk_by(|a, b| a[0].0 == b[0].0).try_for_each(print_table)?;
    }
    if !seen.rejects.is_empty() {
        say("\nRejects:");
    }
    seen.causes().for_each(|(position, cause)| say(&format!("  {position}: {cause}")));
    if seen.reject_count > seen.rejects.len() {
        say(&format!("  and {} more", seen.reject_count - seen.rejects.len()));
    }
    match &seen.mapping_needed {
        Some(advice) => say(&format!("\nThe mapping that it still needs. {advice}\n")),
        None if seen.reject_count == 0 => say("\nIt needs no further mapping.\n"),
        None => say(""),
    }
    Ok(())
}

fn describe_column(column: &InputColumn) -> Preview {
    let read_as = match &column.read_as {
        Some(name) => name.clone(),
        None if column.ignored => "(ignored)".into(),
        None if column.needs_mapping => "(NOT READ)".into(),
        None => "(not read)".into(),
    };
    vec![
        ("#", column.position.to_string()),
        ("header", column.label.clone()),
        ("read_as", read_as),
        ("unit", column.unit.clone().unwrap_or_default()),
        ("depth_cm", column.depth_cm.map(|depth| depth.to_string()).unwrap_or_default()),
        ("holds", column.holds.clone()),
    ]
}

/// Prints rows that have the same names, without the columns that are empty throughout.
fn print_table(rows: &[Preview]) -> Result<()> {
    let columns = rows[0].iter().enumerate().filter_map(|(index, (name, _))| {
        let cells = || rows.iter().map(|row| row[index].1.as_str());
        let array: ArrayRef = Arc::new(StringArray::from_iter_values(cells()));
        cells().any(|cell| !cell.is_empty()).then_some((*name, array))
    });
    say(&pretty_format_batches(&[RecordBatch::try_from_iter(columns)?])?.to_string());
    Ok(())
}
