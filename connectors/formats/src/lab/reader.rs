//! From the cells of a series to samples.

use soilflow_records::{Censored, Sample, real};

use super::analyte::{Analyte, Standing, method_name};
use super::conversion::Units;
use super::origin::Origin;
use super::repeats::Reported;
use super::results::{Written, last_digit, written};
use super::series::Series;
use super::structure::Sources;
use super::vocabulary::is_per_area;
use crate::advice::Setting;
use crate::input::quoted;
use crate::number::Numbers;
use crate::table::Cell;
use crate::units::Scale;

pub(super) struct Reader<'a> {
    pub rows: &'a [&'a [Cell]],
    /// Each row's number, and its origin unless that is faulty.
    pub origins: &'a [(u64, Option<Origin>)],
    pub all_series: &'a [Series],
    pub numbers: &'a Numbers<'a>,
    pub units: Units<'a>,
    pub method: Sources,
    pub qualifier: Sources,
    pub results: Vec<Reported<'a>>,
    pub faults: Vec<(u64, String)>,
}

impl<'a> Reader<'a> {
    /// Reads one analyte's results, and gives the unit that they are in. An error is about them all.
    pub fn read(&mut self, series: &'a Series) -> Result<Option<&'a str>, String> {
        let (Series { analyte, label, .. }, rows, origins) = (series, self.rows, self.origins);
        let mut results: Vec<(usize, &Origin, Written)> = Vec::new();
        for &index in &series.rows {
            let (number, Some(origin)) = &origins[index] else { continue };
            if self.is_repeat(series, index) {
                continue;
            }
            match written(series.source.cell(rows[index]), analyte.size(), self.numbers) {
                Ok(result) => results.extend(result.map(|result| (index, origin, result))),
                Err(reason) => self.faults.push((*number, format!("{label}: {reason}"))),
            }
        }
        if results.is_empty() {
            return Ok(analyte.unit.as_deref());
        } else if analyte.standing == Standing::Never && !series.mapped {
            let setting = Setting::key("ignore", vec![label.as_str()]).ask("if it is not needed");
            let problem = format!("{} is no analyte", quoted(label));
            return Err(self.numbers.input.need(&problem, [setting]));
        }
        let bare = || results.iter().filter(|(.., result)| result.unit.is_empty());
        let unit = bare().next().map(|_| match analyte.unit.as_deref() {
            Some(unit) => Ok(unit),
            None => self.units.assumed(series, bare().filter_map(|own| own.2.value).collect()),
        });
        let shared = unit.clone().map(|unit| self.units.conversion(series, unit?));
        if let (Some(Err(reason)), true) = (&shared, bare().count() == results.len()) {
            return Err(reason.clone());
        }
        for (index, origin, result) in &results {
            let (number, row) = (origins[*index].0, rows[*index]);
            let conversion = match (result.unit, &shared) {
                ("", Some(shared)) => shared.clone(),
                (own, _) => self.units.conversion(series, own),
            };
            let reported = conversion.and_then(|(unit, factor)| {
                let sample = self.sample(series, row, origin, result, unit, factor)?;
                let last_digit = last_digit(&series.source.cell(row).text) * factor;
                Ok(Reported { number, label, sample, factor, last_digit })
            });
            match reported {
                Ok(reported) => self.results.push(reported),
                Err(reason) => self.faults.push((number, reason)),
            }
        }
        Ok(unit.and_then(Result::ok))
    }

    /// Whether a result per area is in the same row by mass too, and so needs no conversion.
    fn is_repeat(&self, series: &Series, index: usize) -> bool {
        let is_by_area = |analyte: &Analyte| analyte.unit.as_deref().is_some_and(is_per_area);
        let own = &series.analyte;
        is_by_area(own)
            && self.all_series.iter().any(|other| {
                let cell = other.source.cell(self.rows[index]);
                (&other.analyte.property, other.depth) == (&own.property, series.depth)
                    && (own.method.is_none() || own.method == other.analyte.method)
                    && !is_by_area(&other.analyte)
                    && other.rows.binary_search(&index).is_ok()
                    && matches!(written(cell, other.analyte.size(), self.numbers), Ok(Some(_)))
            })
    }

    fn sample(
        &self,
        series: &Series,
        row: &[Cell],
        origin: &Origin,
        result: &Written,
        unit: String,
        factor: f64,
    ) -> Result<Sample, String> {
        let (analyte, input) = (&series.analyte, self.numbers.input);
        let value = result.value.map(|value| Scale::times(factor).apply(value));
        let value = value.map(|value| analyte.checked(value, &unit)).transpose()?;
        let in_row = self.method.text(row, input)?.map(method_name);
        let qualified = match self.qualifier.text(row, input)? {
            Some("<" | "U" | "UJ" | "ND") => Some(Censored::Below),
            Some(">") => Some(Censored::Above),
            _ => None,
        };
        Ok(Sample {
            sample_id: origin.sample_id.clone(),
            time: origin.time,
            depth: series.depth.or(origin.depth),
            property: analyte.property.clone(),
            place: origin.place.clone(),
            value: value.map(real),
            unit,
            censored: result.censored.or(qualified),
            method: analyte.method.clone().or(in_row),
            revision: origin.revision,
        })
    }
}
