//! Lab sheets.

mod analyte;
mod conversion;
mod depths;
mod layout;
mod modus;
mod origin;
mod reader;
mod repeats;
mod results;
mod saturation;
mod series;
mod structure;
mod transposed;
mod unread;
mod vocabulary;

use soilflow_records::{Kind, Sample};
use soilflow_settings::DateOrder;

use crate::advice::Setting;
use crate::columns::{Columns, Source};
use crate::input::{Context, Input, Reject, quoted};
use crate::number::is_missing;
use crate::table::{Cell, Place, Table, Whole};
pub(crate) use analyte::{Analyte, Standing};
pub use analyte::{property_named, property_of};
use conversion::{Units, is_usual_layer};
use layout::{Customs, Layout};
use origin::OriginColumns;
use reader::Reader;
pub(crate) use results::written;
use series::{Found, Series};
use structure::Sources;
pub(crate) use vocabulary::factor;

/// All that a lab sheet holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sheet {
    /// Each with the number of its line, sheet row or JSON item. No two share a key.
    pub samples: Vec<(u64, Sample)>,
    /// Columns, rows and single results that could not be used.
    pub rejects: Vec<Reject>,
}

/// Reads a lab sheet. An error means that none of it can be understood.
pub fn lab_sheet(bytes: &[u8], context: &Context) -> Result<Sheet, String> {
    Input::new(context, Some(Kind::Samples)).gather(|input| {
        let report = modus::report(bytes, input)?;
        let rows = report.as_ref().map_or(bytes, |report| report.rows.as_bytes());
        let table = Table::open(rows, None, &series::knows, input)?.whole()?;
        let mut sheet = match transposed::turned(&table)? {
            Some(lines) => {
                let table = Table::open(&lines, None, &series::knows, input)?.whole()?;
                read(&Whole { place: Place("column"), ..table })?
            }
            None => read(&table)?,
        };
        let question = report.and_then(|report| report.question);
        sheet.rejects.extend(question.map(|reason| about("field", reason)));
        give_whole_mapping(&mut sheet.rejects, input);
        Ok(sheet)
    })
}

fn read(table: &Whole) -> Result<Sheet, String> {
    let (numbers, input) = (&table.numbers, table.numbers.input);
    if table.rows.is_empty() {
        return Err("the sheet has no rows of samples".into());
    }
    let broken = table
        .rows
        .iter()
        .filter_map(|(number, cells)| Some((*number, cells.as_ref().err()?.clone())));
    let mut faults: Vec<(u64, String)> = broken.collect();
    if let (true, Some((number, reason))) = (table.headers.is_empty(), faults.first()) {
        return Err(table.place.blame(*number, reason));
    }
    let columns = Columns { headers: &table.headers, input, sparse: false };
    let layout = Layout::of(&table.headers);
    layout.name.iter().for_each(|name| input.infer(format!("the layout is {name}")));
    let rows: Vec<&[Cell]> = table.sound_rows().map(|(_, row)| row).collect();
    let mut origin_columns = OriginColumns::find(&columns, table, layout)?;
    let Found { mut series, is_long, unread } = series::find(&columns, &rows, layout)?;
    if series.is_empty() {
        let settings = [("columns", "ITS HEADER"), ("units", "mg/kg")]
            .map(|(key, value)| Setting::entry(key, "pb", value).ask("for each analyte"));
        return Err(columns.needs("an analyte, such as \"pH\" or \"Pb (mg/kg)\"", settings));
    }
    let lacks_depth =
        origin_columns.depths.is_empty() && series.iter().all(|own| own.depth.is_none());
    unread::check(&columns, &unread, &rows, lacks_depth, !origin_columns.has_time())?;
    let doubtful = saturation::set_apart(&mut series, &rows, numbers);

    let order = input.mapping.date_order.or(origin_columns.order);
    let looks_american = order == Some(DateOrder::Mdy) || series.iter().any(has_american_unit);
    let (depths, has_inches) = (&mut origin_columns.depths, layout.is(Customs::American));
    let question = depths.settle_unit(&columns, &rows, has_inches, looks_american);
    let mut rejects = Vec::from_iter(question.map(|reason| about("depths", reason)));

    let filled = filled_rows(&series, &rows, input);
    let origins = table.sound_rows().zip(filled).map(|((number, row), is_filled)| {
        let origin = match is_filled {
            true => origin_columns.read(row, numbers),
            // An XRF logs its checks of itself among the readings.
            false if layout.is(Customs::Xrf) => return (number, None),
            false if origin_columns.is_from_plan() => return (number, None),
            false => Err("the row has no result".into()),
        };
        (number, origin.map_err(|reason| faults.push((number, reason))).ok())
    });
    let origins: Vec<_> = origins.collect();
    let mut sound = origins.iter().filter_map(|(_, origin)| origin.as_ref()).peekable();
    // One cause for every row, such as a missing CRS, is the sheet's fault.
    if let (None, Some((number, reason))) = (sound.peek(), faults.first()) {
        return Err(table.place.blame(*number, reason));
    }
    let mut bare = series.iter().filter(|own| own.analyte.unit.is_none());
    let units = Units {
        input,
        layout,
        exceeds_percent: bare.any(|own| own.values(&rows, numbers).iter().any(|v| *v > 100.0)),
        has_usual_layer: sound.all(|origin| origin.depth.is_none_or(is_usual_layer)),
    };
    let mut reader = Reader {
        rows: &rows,
        origins: &origins,
        all_series: &series,
        numbers,
        units,
        method: Sources::read(&columns, "method")?,
        qualifier: Sources::read(&columns, "qualifier")?,
        results: Vec::new(),
        faults,
    };
    for (index, own) in series.iter().enumerate() {
        let is_ignored = |name: &String| is_long && name.eq_ignore_ascii_case(&own.label);
        let read = match doubtful.contains(&index) {
            _ if input.mapping.ignore.iter().any(is_ignored) => continue,
            true => Err(share_or_content(own, input)),
            false => reader.read(own),
        };
        match (read, &own.source) {
            (Ok(unit), Source::Column(index)) if !is_long => {
                columns.read_as(*index, &own.analyte.property, unit)
            }
            (Ok(_), _) => {}
            (Err(reason), _) => {
                rejects.push(about(&format!("column {}", quoted(&own.label)), reason))
            }
        }
    }
    let Reader { results, mut faults, .. } = reader;
    let samples = repeats::one_per_key(results, &mut faults, table.place);
    faults.sort_by_key(|(number, _)| *number);
    faults.dedup();
    rejects.extend(faults.into_iter().map(|(number, reason)| table.place.reject(number, reason)));
    Ok(Sheet { samples, rejects })
}

fn about(position: &str, reason: String) -> Reject {
    Reject { position: position.into(), reason, row: None }
}

/// Per row: whether it has a result, good or bad.
fn filled_rows(series: &[Series], rows: &[&[Cell]], input: Input) -> Vec<bool> {
    let mut filled = vec![false; rows.len()];
    for own in series {
        for &index in &own.rows {
            filled[index] |= !is_missing(&own.source.cell(rows[index]).text, input);
        }
    }
    filled
}

fn has_american_unit(series: &Series) -> bool {
    let unit = series.analyte.unit.as_deref().unwrap_or_default();
    vocabulary::unit(unit) == Some("lb/ac") || unit.contains("mmho")
}

fn share_or_content(Series { label, analyte, .. }: &Series, input: Input) -> String {
    let problem =
        format!("{} may be a share of the exchange capacity, or of the soil's mass", quoted(label));
    let setting = Setting::entry("columns", &analyte.property, label.as_str());
    input.need(&problem, [setting.ask("for the soil's mass; else add _saturation to each name")])
}

/// Makes each reject that ends with a mapping end with the one that meets all the sheet's needs.
///
/// Only the first mapping for a file applies, so two that were pasted would hide each other.
fn give_whole_mapping(rejects: &mut [Reject], input: Input) {
    let needs = input.needs();
    let whole = input.context.mapping_for(input.kind, &needs);
    let parts: Vec<_> =
        needs.chunks(1).map(|own| input.context.mapping_for(input.kind, own)).collect();
    for Reject { reason, .. } in rejects {
        if let Some(problem) = parts.iter().find_map(|part| reason.strip_suffix(part.as_str())) {
            *reason = format!("{problem}{whole}");
        }
    }
}
