//! ECa, elevation and yield: which columns or bands hold them, and in which units.

use soilflow_records::{Kind, LonLat, counted};

use super::flow::{Flow, is_factor};
use super::names::{by_depth, eca_name, is_in_phase, rank};
use super::units::{Conversion, OHM_METRE, Quantity, Unit};
use super::{Plan, SurveyRows, Surveyed, Tally, gathered, headers};
use crate::advice::Setting;
use crate::columns::Columns;
use crate::header::Header;
use crate::input::{Context, Input, quoted};
use crate::number::{Numbers, Size};
use crate::place::WHICH_COLUMN;
use crate::table::Cell;

/// A field's median ECa in mS/m is above this; in dS/m it is below, unless the soil is saline.
const LEAST_MEDIAN_MS_M: f64 = 1.0;

/// The column or band that holds one surface.
#[derive(Clone, PartialEq)]
pub struct SurveyColumn {
    /// `eca_shallow`, `eca_deep`, `elevation` or `yield`.
    pub name: &'static str,
    /// Its place among the columns, from 0.
    pub index: usize,
    /// From its unit to soilflow's.
    pub conversion: Conversion,
    /// Its place among the kind's surfaces.
    slot: usize,
    header: String,
    unit: Option<Unit>,
    is_assumed: bool,
}

impl std::fmt::Display for SurveyColumn {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} from {}", self.name, quoted(&self.header))?;
        match self.unit {
            Some(unit) if self.is_assumed => write!(f, ", assumed {}", unit.0),
            Some(unit) => write!(f, " in {}", unit.0),
            None => Ok(()),
        }
    }
}

#[derive(PartialEq)]
enum Measured {
    Columns(Vec<SurveyColumn>),
    Flow(Flow),
}

impl Measured {
    fn find(kind: Kind, columns: &Columns) -> Result<Measured, String> {
        let has_yield = columns.input.mapping.columns.contains_key("yield")
            || columns.free().any(|(_, header)| rank(header, Quantity::Yield).is_some());
        match (kind == Kind::Yield && !has_yield).then(|| Flow::find(columns)).flatten() {
            Some(flow) => Ok(Measured::Flow(flow)),
            None => find(kind, columns, false).map(Measured::Columns),
        }
    }
}

impl Plan for Measured {
    type Value = [Option<f64>; 2];

    fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<Self::Value>, String> {
        let columns = match self {
            Measured::Columns(columns) => columns,
            Measured::Flow(flow) => {
                return Ok(flow.read(row, numbers)?.map(|dry| [Some(dry), None]));
            }
        };
        let (mut values, mut fault) = ([None; 2], None);
        for column in columns {
            let read =
                row.get(column.index).map_or(Ok(None), |cell| numbers.plain(cell, Size::Any));
            let Some(value) = read.map_err(|cause| format!("{} {cause}", column.name))? else {
                continue;
            };
            values[column.slot] = column.conversion.apply(value);
            if values[column.slot].is_none() {
                fault = Some(format!("{} cannot be {value}", column.name));
            }
        }
        if values == [None; 2] { fault.map_or(Ok(None), Err) } else { Ok(Some(values)) }
    }
}

fn surfaces(kind: Kind) -> Result<(Quantity, &'static [&'static str]), String> {
    match kind {
        Kind::Eca => Ok((Quantity::Conductivity, &["eca_shallow", "eca_deep"])),
        Kind::Elevation => Ok((Quantity::Elevation, &["elevation"])),
        Kind::Yield => Ok((Quantity::Yield, &["yield"])),
        _ => Err(format!("{kind} is not a survey of ECa, elevation or yield")),
    }
}

/// Reads the rows of an `eca`, `elevation` or `yield` layer, and names the surfaces of its kind.
///
/// A row has a value for each name, in mS/m or m. `place` says roughly where a shape is.
#[allow(clippy::type_complexity)]
pub fn survey_values<Shape: From<LonLat>>(
    kind: Kind,
    rows: SurveyRows<Shape>,
    place: impl Fn(&Shape) -> Option<LonLat>,
    context: &Context,
) -> Result<(&'static [&'static str], Surveyed<Shape, [Option<f64>; 2]>), String> {
    let (quantity, names) = surfaces(kind)?;
    let knows = |header: &Header| {
        rank(header, quantity).is_some() || kind == Kind::Yield && is_factor(header)
    };
    gathered(rows, Input::new(context, Some(kind)), |rows, input| {
        let mut tally = Tally::of(rows, &knows, input, |columns| Measured::find(kind, columns))?;
        let mut places = tally.rows.iter().filter_map(|(shape, _)| place(shape));
        let in_north_america =
            places.any(|place| (-180.0..-52.0).contains(&place.lon.0) && place.lat.0 > 17.0);
        let mut described: Vec<String> = Vec::new();
        for plan in &tally.plans {
            let columns = match plan {
                Measured::Columns(columns) => &columns[..],
                Measured::Flow(flow) => {
                    described.push(flow.described.clone());
                    &[]
                }
            };
            for column in columns {
                // Loggers there write feet without saying so. soilflow's own name is in metres.
                let may_be_feet = in_north_america && column.header != "elevation";
                let values = tally.rows.iter().filter_map(|(_, values)| values[column.slot]);
                check_assumption(column, values.collect(), may_be_feet, input)?;
                if !described.contains(&column.to_string()) {
                    described.push(column.to_string());
                }
            }
        }
        // Every harvest has such rows, so they are no fault.
        if tally.plans.iter().all(|plan| matches!(plan, Measured::Flow(_))) {
            let idle = counted(std::mem::take(&mut tally.blank), "row");
            described.push(format!("{idle} where the combine stood or turned"));
        }
        Ok((names, tally.finish(described.join("; "))))
    })
}

/// Finds the bands of an `eca`, `elevation` or `yield` raster, from their names with units in brackets.
///
/// `sample` gives some values of a band, from 0. Heights are in metres unless the CRS is in feet.
pub fn survey_bands(
    kind: Kind,
    names: &[String],
    crs_is_in_feet: bool,
    sample: impl Fn(usize) -> Result<Vec<f64>, String>,
    context: &Context,
) -> Result<Vec<SurveyColumn>, String> {
    let input = Input::new(context, Some(kind));
    input.watch(names, names);
    let bands =
        find(kind, &Columns { headers: &headers(names), input, sparse: false }, names.len() == 1)?;
    for band in &bands {
        let sample = sample(band.index)?;
        let values: Vec<f64> =
            sample.iter().filter_map(|value| band.conversion.apply(*value)).collect();
        if let Some(value) = sample.first().filter(|_| values.is_empty()) {
            return Err(format!("{band} has no possible value: its first is {value}"));
        }
        check_assumption(band, values, crs_is_in_feet, input)?;
    }
    Ok(bands)
}

fn check_assumption(
    column: &SurveyColumn,
    mut values: Vec<f64>,
    may_be_feet: bool,
    input: Input,
) -> Result<(), String> {
    if !column.is_assumed || column.unit.is_none() || values.is_empty() {
        return Ok(());
    }
    let middle = values.len() / 2;
    let median = *values.select_nth_unstable_by(middle, f64::total_cmp).1;
    let (first, second) = match column.unit.map(|unit| unit.0) {
        Some("m") if may_be_feet => ("m", "ft"),
        Some("mS/m") if median < LEAST_MEDIAN_MS_M => ("dS/m", "mS/m"),
        _ => {
            input.infer(column.to_string());
            return Ok(());
        }
    };
    let header = quoted(&column.header);
    Err(input.need(
        &format!(
            "{header} states no unit: its median of {median:.2} may be in {first} or {second}"
        ),
        [Setting::entry("units", column.name, first).ask(format!("or \"{second}\""))],
    ))
}

/// `is_alone` takes the only column whatever its name.
fn find(kind: Kind, columns: &Columns, is_alone: bool) -> Result<Vec<SurveyColumn>, String> {
    let (quantity, names) = surfaces(kind)?;
    let mut found = [None; 2];
    for (index, name) in found.iter_mut().zip(names) {
        *index = columns
            .input
            .mapping
            .columns
            .get(*name)
            .map(|header| columns.required(header))
            .transpose()?;
    }
    if found == [None; 2] {
        found = usual(quantity, names, columns)?;
    }
    if found == [None; 2] && is_alone {
        found[0] = Some(0);
    }
    if found == [None; 2] {
        let ask = |name: &&str| Setting::entry("columns", name, "ITS HEADER").ask(WHICH_COLUMN);
        let unit = quantity.units().first().map(|stored| {
            let question = format!("one of {}", unit_names(quantity));
            Setting::entry("units", names[0], stored.0).ask(question)
        });
        return Err(
            columns.needs(&names.join(" or "), Vec::from_iter(names.iter().map(ask).chain(unit)))
        );
    }
    let slots = found.into_iter().enumerate().filter_map(|(slot, index)| Some((slot, index?)));
    let mut found = slots
        .map(|(slot, index)| column(quantity, names[slot], slot, index, columns))
        .collect::<Result<Vec<_>, String>>()?;
    // A unit is often given once for both depths.
    if let Some(stated) = found.iter().find(|column| !column.is_assumed).cloned() {
        let is_inverse = |column: &SurveyColumn| column.unit == Some(OHM_METRE);
        let takes_it = |column: &&mut SurveyColumn| column.is_assumed && !is_inverse(column);
        for column in found.iter_mut().filter(takes_it) {
            (column.unit, column.conversion, column.is_assumed) =
                (stated.unit, stated.conversion, false);
        }
    }
    for column in &found {
        columns.read_as(column.index, column.name, column.unit.map(|unit| unit.0));
    }
    Ok(found)
}

fn unit_names(quantity: Quantity) -> String {
    quantity.units().iter().map(|unit| unit.0).collect::<Vec<_>>().join(", ")
}

fn column(
    quantity: Quantity,
    name: &'static str,
    slot: usize,
    index: usize,
    columns: &Columns,
) -> Result<SurveyColumn, String> {
    let header = &columns.headers[index];
    if quantity == Quantity::Conductivity && is_in_phase(header) {
        return Err(format!(
            "its mapping takes {name} from {}, which is the in-phase signal and no conductivity",
            quoted(&header.text)
        ));
    }
    let unknown = |unit: &str| {
        format!("the unit {} of {name} is none of {}", quoted(unit), unit_names(quantity))
    };
    let stored = quantity.units().first().copied();
    let stated = match (stored, columns.input.mapping.units.get(name)) {
        (None, _) => None,
        (_, Some(unit)) => Some(quantity.unit(unit).ok_or_else(|| unknown(unit))?),
        (Some(stored), None) => quantity.unit_in(header).map_err(|unit| {
            let question = format!("its unit, if that is one of {}", unit_names(quantity));
            columns
                .input
                .need(&unknown(&unit), [Setting::entry("units", name, stored.0).ask(question)])
        })?,
    };
    let is_resistivity = quantity == Quantity::Conductivity
        && eca_name(header).is_some_and(|name| name.is_resistivity);
    let unit = stated.or(is_resistivity.then_some(OHM_METRE)).or(stored);
    Ok(SurveyColumn {
        name,
        index,
        conversion: quantity.conversion(unit),
        slot,
        header: header.text.clone(),
        unit,
        is_assumed: stated.is_none(),
    })
}

/// The columns that headers name, one for each of `names`.
fn usual(
    quantity: Quantity,
    names: &[&str],
    columns: &Columns,
) -> Result<[Option<usize>; 2], String> {
    let ranked =
        columns.free().filter_map(|(index, header)| Some((rank(header, quantity)?, index)));
    let ranked: Vec<(usize, usize)> = ranked.collect();
    let best = ranked.iter().map(|(rank, _)| *rank).min();
    let fitting = ranked.iter().filter(|(rank, _)| Some(*rank) == best);
    let fitting: Vec<usize> = fitting.map(|(_, index)| *index).collect();
    let found = match (quantity, &fitting[..]) {
        (_, []) => Some([None; 2]),
        (Quantity::Conductivity, _) => {
            let named = fitting
                .iter()
                .filter_map(|&index| Some((index, eca_name(&columns.headers[index])?)));
            by_depth(&named.collect::<Vec<_>>())
        }
        (_, [only]) => Some([Some(*only), None]),
        _ => None,
    };
    found.ok_or_else(|| {
        let headers: Vec<_> =
            fitting.iter().take(12).map(|index| quoted(&columns.headers[*index].text)).collect();
        let problem =
            format!("the columns {} could each be {}", headers.join(", "), names.join(" or "));
        let ask = |(name, index): (&&str, &usize)| {
            Setting::entry("columns", name, columns.reference(*index)).ask("or the right ones")
        };
        columns.input.need(&problem, Vec::from_iter(names.iter().zip(&fitting).map(ask)))
    })
}
