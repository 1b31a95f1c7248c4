//! A sheet's results by analyte, whether each has a column or each result has a row.

use std::collections::BTreeMap;

use soilflow_records::{DepthRange, unit_of};

use super::analyte::{Analyte, Standing, aside};
use super::depths::layer;
use super::layout::{Customs, Layout};
use super::results::written;
use super::structure::{STRUCTURE, Sources, is_structure};
use super::vocabulary::{is_per_area, is_rare_element, is_unit};
use crate::columns::{Columns, Source};
use crate::header::{Header, squash};
use crate::input::{Input, quoted};
use crate::number::Numbers;
use crate::parts::Lexicon;
use crate::table::Cell;

/// A range in a header that ends above this is one of grain sizes.
const SHALLOWEST_CM: f64 = 2.0;

pub(super) fn knows(header: &Header) -> bool {
    is_structure(header) || Analyte::parse(&header.text).is_analyte()
}

/// The results for one analyte that have one unit, apart from those whose cells state their own.
#[derive(Clone)]
pub(super) struct Series {
    /// What the sheet calls it.
    pub label: String,
    pub analyte: Analyte,
    /// The mapping names it.
    pub mapped: bool,
    /// The layer that its header names.
    pub depth: Option<DepthRange>,
    pub source: Source,
    /// Indices into the rows.
    pub rows: Vec<usize>,
}

/// What a sheet's columns hold besides its samples' origins.
pub(super) struct Found {
    pub series: Vec<Series>,
    /// Whether each result has a row.
    pub is_long: bool,
    /// The columns that mean nothing to soilflow.
    pub unread: Vec<usize>,
}

pub(super) fn find(columns: &Columns, rows: &[&[Cell]], layout: Layout) -> Result<Found, String> {
    let input = columns.input;
    let is_structural = |name: &str| STRUCTURE.split(' ').any(|own| own == name);
    let mut mapped = input.mapping.columns.keys().filter(|name| !is_structural(name));
    if let Some(name) = mapped.find(|name| {
        Analyte::parse(name).standing == Standing::Never || is_structure(&Header::new(name))
    }) {
        return Err(format!(
            "the mapping names {}, which is neither an analyte nor one of {}",
            quoted(name),
            STRUCTURE.replace(' ', ", ")
        ));
    }
    let (names, values) = (Sources::find(columns, "analyte")?, Sources::find(columns, "value")?);
    let long = names.0.first().zip(values.0.first());
    let (mut all, mut unread) = (Vec::new(), Vec::new());
    if let Some((name, value)) = long {
        Sources(vec![name.clone()]).account(columns, "analyte");
        Sources(vec![value.clone()]).account(columns, "value");
        all = by_name(columns, rows, name, value);
    } else {
        for (name, header) in input.mapping.columns.iter().filter(|own| !is_structural(own.0)) {
            let index = columns.required(header)?;
            let series = Series::of_column(columns, index, rows.len(), layout);
            all.push(series.named(name));
        }
    }
    let is_xrf = layout.is(Customs::Xrf);
    let has_x = columns.headers.iter().any(|header| header.key == "x");
    for (index, header) in columns.free() {
        let mut series = Series::of_column(columns, index, rows.len(), layout);
        let analyte = &mut series.analyte;
        // The symbol may be followed by a filler, as in `Rb Concentration`.
        let symbol = analyte.property.trim_end_matches("_concentration").to_string();
        if is_xrf && is_rare_element(&symbol) && !(has_x && header.key == "y") {
            (analyte.property, analyte.standing) = (symbol, Standing::Known);
        } else if is_structure(header) {
            continue;
        }
        if let Some(aside) = aside(layout.spelled_out(&header.text)) {
            columns.read_as(index, aside, None);
        } else if long.is_none()
            && (series.analyte.is_analyte() || series.mapped_unit(&[], input).is_some())
        {
            all.push(series);
        } else {
            unread.push(index);
        }
    }
    let labels: Vec<&str> = all.iter().map(|series| series.label.as_str()).collect();
    let (unit, mut series) = (Sources::read(columns, "unit")?, Vec::new());
    for own in &all {
        series.extend(own.by_unit(own.mapped_unit(&labels, input), &unit, rows, input));
    }
    for Series { analyte, .. } in &mut series {
        if is_xrf && unit_of(&analyte.property) == "mg/kg" {
            analyte.method.get_or_insert_with(|| "xrf".into());
        }
    }
    series.sort_by(|a, b| a.label.cmp(&b.label));
    Ok(Found { series, is_long: long.is_some(), unread })
}

/// The series of a sheet with a row per result.
fn by_name(columns: &Columns, rows: &[&[Cell]], name: &Source, value: &Source) -> Vec<Series> {
    let mapping = columns.input.mapping;
    let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
    for (index, row) in rows.iter().enumerate() {
        by_name.entry(&name.cell(row).text).or_default().push(index);
    }
    let series = by_name.into_iter().map(|(label, rows)| {
        let (mut analyte, source) = (Analyte::parse(label), value.clone());
        if let (Source::Column(index), None) = (value, &analyte.unit) {
            analyte.unit = Analyte::parse(&columns.headers[*index].text).unit;
        }
        let series =
            Series { label: label.into(), analyte, mapped: false, depth: None, source, rows };
        match mapping.columns.iter().find(|(_, own)| own.eq_ignore_ascii_case(label)) {
            Some((name, _)) => series.named(name),
            None => series,
        }
    });
    series.collect()
}

impl Series {
    fn of_column(columns: &Columns, index: usize, rows: usize, layout: Layout) -> Series {
        let header = &columns.headers[index];
        let mut analyte = Analyte::parse(layout.spelled_out(&header.text));
        let parts = header.parts(Lexicon { is_unit: &|_| false, method: &|_| None });
        let mut depth =
            parts.depth_cm.filter(|(top, bottom)| top < bottom && *bottom >= SHALLOWEST_CM);
        if depth.is_some() {
            let notes: String = parts.notes.iter().map(|note| format!(" ({note})")).collect();
            let without = Analyte::parse(&(parts.words.join(" ") + &notes));
            match without.standing {
                Standing::Known => analyte = without,
                _ => depth = None,
            }
        }
        let (label, source, rows) =
            (header.text.clone(), Source::Column(index), (0..rows).collect());
        Series { label, analyte, mapped: false, depth: depth.map(layer), source, rows }
    }

    /// The same under the name that the mapping gives it.
    fn named(mut self, name: &str) -> Series {
        let (named, own) = (Analyte::parse(name), &mut self.analyte);
        own.method = named.method.or(own.method.take());
        (own.property, own.standing) = match name {
            "moisture" => (name.into(), Standing::Known),
            _ => (named.property, named.standing),
        };
        Series { mapped: true, ..self }
    }

    /// The mapping's unit for its label, else for its property. `labels` are those of all series.
    fn mapped_unit<'a>(&self, labels: &[&str], input: Input<'a>) -> Option<&'a String> {
        let units = || input.mapping.units.iter();
        let by_label = units().find(|(name, _)| name.eq_ignore_ascii_case(&self.label));
        let by_property = || {
            units().find(|(name, _)| {
                let is_for_another = self.analyte.unit.is_some()
                    && labels.iter().any(|label| label.eq_ignore_ascii_case(name));
                let named = Analyte::parse(name);
                let fits = named.method.is_none() || named.method == self.analyte.method;
                !is_for_another && fits && named.property == self.analyte.property
            })
        };
        by_label.or_else(by_property).map(|(_, unit)| unit)
    }

    /// Parts it by unit: the mapping's, else the header's, else each row's.
    fn by_unit(
        &self,
        mapped: Option<&String>,
        in_row: &Sources,
        rows: &[&[Cell]],
        input: Input,
    ) -> Vec<Series> {
        let is_ph = self.analyte.is_known_as("ph") || self.analyte.is_known_as("buffer_ph");
        let mut by_unit = BTreeMap::<Option<&str>, Vec<usize>>::new();
        for &index in &self.rows {
            let in_row = in_row.0.iter().map(|source| source.cell(rows[index]).text.as_str());
            let mut in_row = in_row.filter(|unit| !is_ph && !is_blank_unit(unit, input));
            let stated = self.analyte.unit.as_deref().or_else(|| in_row.next());
            // No other unit amounts to one per area, so none may stand in for it.
            let unit = stated.filter(|unit| is_per_area(unit)).or(mapped.map(String::as_str));
            by_unit.entry(unit.or(stated)).or_default().push(index);
        }
        let series = by_unit.into_iter().map(|(unit, rows)| {
            let mut analyte = self.analyte.clone().in_unit(unit.map(String::from));
            // Some labs put their method before the unit: `Mehlich 1 mg/kg`.
            if let Some(unit) = unit.filter(|unit| !is_unit(unit)) {
                let whole = Analyte::parse(&format!("{} {unit}", self.label));
                if whole.is_known_as(&analyte.property)
                    && whole.unit.as_deref().is_some_and(is_unit)
                {
                    analyte = whole.clone().in_unit(whole.unit);
                }
            }
            Series {
                analyte,
                label: self.label.clone(),
                source: self.source.clone(),
                rows,
                ..*self
            }
        });
        series.collect()
    }

    /// The numbers that it holds, as they are written.
    pub fn values(&self, rows: &[&[Cell]], numbers: &Numbers) -> Vec<f64> {
        let cells = self.rows.iter().map(|index| self.source.cell(rows[*index]));
        cells.filter_map(|cell| written(cell, self.analyte.size(), numbers).ok()??.value).collect()
    }
}

/// A ratio's unit is `none`, which in other columns stands for no value.
fn is_blank_unit(unit: &str, input: Input) -> bool {
    crate::number::is_missing(unit, input) && squash(unit) != "none"
}
