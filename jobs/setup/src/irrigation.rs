//! The log of irrigations that are entered one by one: a file in the inbox like any other.

use anyhow::{Context, Result, bail, ensure};
use soilflow_engine::Command;
use soilflow_engine::sources::inspect;
use soilflow_records::Kind;

use crate::files::{self, Original};
use crate::mappings::Keys;
use crate::sheet::Sheet;
use crate::text::{self, Spelling};
use crate::{Editor, is_same_name};

/// The name of the log, in `inbox/irrigation`.
pub const LOG: &str = "logged.csv";
const HEADERS: [(usize, &str); 3] = [(0, "field_id"), (1, "time"), (2, "applied (mm)")];

/// One row of the log.
pub struct Irrigation {
    /// The field.
    pub field_id: String,
    /// A date, with or without a time of day, in the farm's zone.
    pub time: String,
    /// Before losses.
    pub applied_mm: String,
}

impl Irrigation {
    fn write(&self, sheet: &mut Sheet, row: usize) {
        sheet.set_text(row, 0, &self.field_id);
        sheet.set_text(row, 1, &self.time);
        sheet.set_text(row, 2, &self.applied_mm);
    }
}

/// A date stands for its midnight.
fn instant(time: &str) -> &str {
    time.strip_suffix(" 00:00").unwrap_or(time)
}

fn blank_log() -> String {
    HEADERS.map(|(_, name)| name).join(",") + "\n"
}

impl Editor {
    fn open_log(&self) -> Result<(Original, Sheet, Spelling)> {
        let original = Original::read(self.farm.inbox(Kind::Irrigation).join(LOG))?;
        let (text, spelling) = text::decode(original.bytes(), encoding_rs::UTF_8);
        let text = if text.trim().is_empty() { blank_log() } else { text };
        let sheet = Sheet::open(&text, &HEADERS).with_context(|| {
            format!("inbox/irrigation/{LOG} has other columns than the log's. Give it another name")
        })?;
        Ok((original, sheet, spelling))
    }

    /// The log's rows, in the order in which they were entered.
    pub fn irrigations(&self) -> Result<Vec<Irrigation>> {
        let sheet = self.open_log()?.1;
        let read = |row| {
            let [field_id, time, applied_mm] = [0, 1, 2].map(|column| sheet.cell(row, column));
            Irrigation { field_id, time, applied_mm }
        };
        Ok(sheet.rows().into_iter().map(read).collect())
    }

    /// Gives a field's rows its new name, and then withdraws those that are stored under the old.
    ///
    /// In this order, a failure leaves records that name no field, which the farm's problems show.
    pub(crate) fn rename_in_log(&self, old: &str, new: &str) -> Result<()> {
        let mut renamed = None;
        files::change(&self.farm, || {
            let (original, mut sheet, spelling) = self.open_log()?;
            let mut rows = sheet.rows();
            rows.retain(|row| is_same_name(&sheet.cell(*row, 0), old) && !is_same_name(old, new));
            if rows.is_empty() {
                return Ok(Vec::new());
            }
            rows.into_iter().for_each(|row| sheet.set_text(row, 0, new));
            renamed = Some(self.farm.name_of(&original.path));
            Ok(vec![original.replace(spelling.encode(&sheet.text())?)])
        })
        .with_context(|| {
            format!(
                "it was renamed, but not in inbox/irrigation/{LOG}, whose rows may not count until \
                 the name is mended there"
            )
        })?;
        let Some(file) = renamed else { return Ok(()) };
        // A row that leaves a file stays stored.
        let series = format!("field {}", old.to_lowercase());
        let answer = Command::RetractSeries { file, series }.submit(&self.farm, &mut |_| {});
        answer.map(drop).context(
            "it was renamed and its irrigations count, but they are also stored under its old name",
        )
    }

    /// Adds a row. One of the same field and time is replaced only if `is_correction`.
    pub fn log_irrigation(&self, entry: &Irrigation, is_correction: bool) -> Result<()> {
        let kind = Kind::Irrigation;
        // Before the row, so that it is never read by another mapping.
        self.change_settings(|file| {
            // A mapping for the farm's other logs, as for inches, is not for this one.
            if Keys::of(file.settings.mapping(kind, Some(LOG), None)) != Keys::default() {
                Keys::default().save(file, kind, LOG, LOG)?;
            }
            let (mut alone, folder) = (Sheet::open(&blank_log(), &HEADERS)?, tempfile::tempdir()?);
            let row = alone.add_row(None);
            entry.write(&mut alone, row);
            std::fs::write(folder.path().join(LOG), alone.text())?;
            let seen = inspect(&self.farm, file.edited()?, kind, folder.path(), false)?.remove(0);
            if let Some((_, reason)) = seen.rejects.first() {
                bail!("{reason}");
            }
            ensure!(seen.record_count == 1, "this field's name cannot be read in a log");

            Ok(())
        })?;
        files::change(&self.farm, || {
            let (original, mut sheet, spelling) = self.open_log()?;
            let is_same = |row: &usize| {
                is_same_name(&sheet.cell(*row, 0), &entry.field_id)
                    && instant(&sheet.cell(*row, 1)) == instant(&entry.time)
            };
            let row = match sheet.rows().into_iter().rfind(is_same) {
                Some(row) if is_correction => row,
                Some(row) => bail!(
                    "{} mm are logged for this field and time already. Give a second watering its \
                     own time of day, or mark this as a correction",
                    sheet.cell(row, 2)
                ),
                None => sheet.add_row(None),
            };
            entry.write(&mut sheet, row);
            Ok(vec![original.replace(spelling.encode(&sheet.text())?)])
        })
    }
}
