//! A sheet's results by analyte, whether each has a column or each result has a row.

use std::collections::BTreeMap;

use super::analyte::{Analyte, Standing};
use super::origin::is_origin;
use crate::columns::{Columns, Source};
use crate::header::Header;
use crate::input::{Input, quoted};
use crate::role::{Role, role};
use crate::table::Cell;

pub(super) const METHOD: Role = role("method", "method labmethod testmethod extraction extractant");
pub(super) const UNIT: Role = role("unit", "unit units");
pub(super) const QUALIFIER: Role = role("qualifier", "qualifier qual prefix");
const ANALYTE: Role = role("analyte", "analyte parameter determinand element property test");
const VALUE: Role = role("value", "result value concentration");

/// The names in a mapping that are not analytes.
const STRUCTURE: &str = "sample_id field_id lon lat time date year month day hour minute time_zone \
    depth_cm top_cm bottom_cm method revision analyte value unit qualifier";

pub(super) fn knows(header: &Header) -> bool {
    is_structure(header) || Analyte::parse(&header.text).is_analyte()
}

fn is_structure(header: &Header) -> bool {
    is_origin(header)
        || [METHOD, UNIT, QUALIFIER, ANALYTE, VALUE].iter().any(|role| role.is_named_by(header))
}

/// The results for one analyte.
pub(super) struct Series {
    /// What the sheet calls it.
    pub label: String,
    pub analyte: Analyte,
    /// The mapping names it.
    pub mapped: bool,
    /// The mapping's unit, which overrides all others.
    pub mapped_unit: Option<String>,
    /// The sheet or the mapping vouches that this is an analyte.
    pub certain: bool,
    pub source: Source,
    /// Indices into the rows.
    pub rows: Vec<usize>,
}

pub(super) fn find(columns: &Columns, rows: &[&[Cell]]) -> Result<Vec<Series>, String> {
    let mapping = columns.input.mapping;
    let is_structural = |name: &str| STRUCTURE.split(' ').any(|own| own == name);
    let mut mapped =
        mapping.columns.keys().chain(mapping.units.keys()).filter(|name| !is_structural(name));
    if let Some(name) = mapped.find(|name| {
        Analyte::parse(name).standing == Standing::Never || is_origin(&Header::new(name))
    }) {
        return Err(format!(
            "the mapping names {}, which is neither an analyte nor one of {}",
            quoted(name),
            STRUCTURE.replace(' ', ", ")
        ));
    }
    if let Some((name, value)) = columns.find(ANALYTE)?.zip(columns.find(VALUE)?) {
        let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
        for (index, row) in rows.iter().enumerate() {
            by_name.entry(&name.cell(row).text).or_default().push(index);
        }
        let series = by_name.into_iter().map(|(label, rows)| {
            let given = mapping.columns.iter().find(|(_, own)| own.eq_ignore_ascii_case(label));
            let mut series =
                Series::new(label, given.map(|found| found.0), value.clone(), rows, columns.input);
            if let (Source::Column(index), None) = (&value, &series.analyte.unit) {
                series.analyte.unit = Analyte::parse(&columns.headers[*index].text).unit;
            }
            Series {
                certain: series.certain || series.analyte.standing != Standing::Never,
                ..series
            }
        });
        return Ok(series.collect());
    }

    let mut given = BTreeMap::new();
    for (name, header) in &mapping.columns {
        given.extend(columns.named(header)?.map(|index| (index, name)));
    }
    let series = columns.headers.iter().enumerate().filter_map(|(index, header)| {
        let name = given.get(&index).copied();
        let wanted = name.map_or(!is_structure(header), |name| !is_structural(name));
        wanted.then(|| {
            Series::new(
                &header.text,
                name,
                Source::Column(index),
                (0..rows.len()).collect(),
                columns.input,
            )
        })
    });
    Ok(series
        .filter(|series| series.certain || series.analyte.standing == Standing::Doubtful)
        .collect())
}

impl Series {
    /// `name` is what the mapping calls it.
    fn new(
        label: &str,
        name: Option<&String>,
        source: Source,
        rows: Vec<usize>,
        input: Input,
    ) -> Series {
        let mut analyte = Analyte::parse(label);
        if let Some(name) = name {
            let named = Analyte::parse(name);
            analyte.method = named.method.or(analyte.method);
            (analyte.property, analyte.standing) = match name.as_str() {
                "moisture" => (name.clone(), Standing::Known),
                _ => (named.property, named.standing),
            };
        }
        let mut units = input.mapping.units.iter();
        let is_own = |own: &String| {
            own.eq_ignore_ascii_case(label)
                || Some(own) == name
                || Analyte::parse(own).property == analyte.property
        };
        let mapped_unit = units.find(|(own, _)| is_own(own)).map(|(_, unit)| unit.clone());
        let certain = name.is_some() || mapped_unit.is_some() || analyte.is_analyte();
        Series {
            label: label.into(),
            analyte,
            mapped: name.is_some(),
            mapped_unit,
            certain,
            source,
            rows,
        }
    }
}
