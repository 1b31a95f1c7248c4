//! From the unit of a series to the stored one.

use serde_json::Value;
use soilflow_records::{DepthRange, unit_of};

use super::analyte::Standing;
use super::layout::{Customs, Layout};
use super::results::median;
use super::series::Series;
use super::vocabulary::{factor, is_unit, per_soil, usual_median};
use crate::advice::Setting;
use crate::input::{Input, quoted};

/// By the convention of American labs, the top 6⅔ inches of an acre weigh this many pounds.
const ACRE_FURROW_SLICE_LB: u32 = 2_000_000;
/// The depths, 6 to 7 inches, that labs treat as that layer.
const FURROW_SLICE_CM: std::ops::RangeInclusive<f64> = 15.0..=18.0;
/// German labs give these in mg/100 g as often as in mg/kg.
const GERMAN_NUTRIENTS: [&str; 6] = ["p", "k", "mg", "p2o5", "k2o", "mgo"];

/// What a sheet shows of its units.
#[derive(Clone, Copy)]
pub(super) struct Units<'a> {
    pub input: Input<'a>,
    pub layout: Layout,
    /// Some result with no unit is over 100, so an XRF was not set to percent.
    pub exceeds_percent: bool,
    /// No sample is known to be from another layer than the usual one.
    pub has_usual_layer: bool,
}

pub(super) fn is_usual_layer(depth: DepthRange) -> bool {
    FURROW_SLICE_CM.contains(&(depth.bottom_cm.0 - depth.top_cm.0))
}

impl Units<'_> {
    /// The unit of values that state none: the stored one, if they look as they would in it.
    pub fn assumed(&self, series: &Series, values: Vec<f64>) -> Result<&'static str, String> {
        let (property, label) = (series.analyte.property.as_str(), quoted(&series.label));
        let stored = unit_of(property);
        if self.layout.is(Customs::Xrf) && !self.exceeds_percent {
            let setting = Setting::entry("constants", "unit", "ppm").ask("or \"%\"");
            return Err(self.input.need("the export does not say what unit it is in", [setting]));
        }
        let is_open = self.layout.is(Customs::German) && GERMAN_NUTRIENTS.contains(&property);
        let over_whole = values.iter().copied().find(|value| stored == "%" && *value > 100.0);
        let middle = median(values).filter(|middle| *middle > 0.0);
        let usual = usual_median(property).filter(|_| !is_open);
        let unusual = usual.map(|usual| over_whole.or(middle.filter(|own| !usual.contains(own))));
        let problem = match unusual {
            Some(None) if series.analyte.standing == Standing::Known || series.mapped => {
                return Ok(stored);
            }
            Some(None) => format!("{label} is no known analyte, and has no unit"),
            Some(Some(value)) => {
                format!("{label} has no unit, and values such as {value} are unusual in {stored}")
            }
            None => format!("{label} has no unit, and labs report {property} in several"),
        };
        Err(self.input.need(&problem, [which_unit(series, stored)]))
    }

    /// The stored unit and the factor to it.
    pub fn conversion(&self, series: &Series, unit: &str) -> Result<(String, f64), String> {
        let (property, label) = (&series.analyte.property, quoted(&series.label));
        let stored = unit_of(property);
        if let Some(found) = series.analyte.conversion(unit) {
            return Ok(found);
        }
        if unit.contains('\u{fffd}') {
            return Err(self.input.not_utf8(unit));
        }
        let by_mass = per_soil(unit).and_then(|(name, left)| Some((name, factor(property, left)?)));
        let Some((name, factor)) = by_mass else {
            let problem = format!(
                "the unit {} of {label} is unknown, or cannot be converted to {stored}",
                quoted(unit)
            );
            let setting = match is_unit(unit) {
                true => Setting::key("ignore", vec![series.label.as_str()]).ask("to do without it"),
                false => which_unit(series, stored),
            };
            return Err(self.input.need(&problem, [setting]));
        };
        if let Some(mass) = self.input.mapping.constant(name) {
            let mass = mass.parse::<f64>().ok().filter(|mass| mass.is_normal() && *mass > 0.0);
            let mass = mass.ok_or_else(|| format!("the mapping's {name} is no number above 0"))?;
            return Ok((stored.into(), factor / mass));
        }
        let constant = |value: Value| Setting::entry("constants", name, value);
        let (hint, setting) = match name {
            "soil_lb_per_acre" if self.has_usual_layer => (
                ". Labs take it as 2 million lb, which makes 2 lb/ac 1 mg/kg",
                constant(ACRE_FURROW_SLICE_LB.into()),
            ),
            "soil_lb_per_acre" => (
                "",
                constant(ACRE_FURROW_SLICE_LB.into()).ask("for 6⅔ inches; ask what the lab took"),
            ),
            "soil_kg_per_ha" => ("", constant(2_000_000.into()).ask("or what the lab took")),
            _ => {
                ("", constant(1.into()).ask("which keeps the lab's numbers; or the soil's density"))
            }
        };
        let problem = format!("{label} is in {unit}, which converts by the mass of the soil{hint}");
        Err(self.input.need(&problem, [setting]))
    }
}

fn which_unit(series: &Series, stored: &str) -> Setting {
    let name = if series.mapped { &series.analyte.property } else { &series.label };
    Setting::entry("units", name, stored).ask("with the units that the lab uses")
}
