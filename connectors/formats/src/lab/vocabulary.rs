//! The names that labs give to columns, analytes, methods and units, and what soils can hold.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use soilflow_records::unit_of;

use crate::header::squash;
use crate::vocabulary::Vocabulary;

pub(super) static WORDS: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::new(include_str!("../../vocabulary/lab.toml")));

pub(super) fn analyte(key: &str) -> Option<&'static str> {
    WORDS.meaning("analytes", key)
}

pub(super) fn method(key: &str) -> Option<&'static str> {
    WORDS.meaning("methods", key)
}

pub(super) fn is_filler(key: &str) -> bool {
    WORDS.meaning("words", key) == Some("filler")
}

pub(super) fn is_rare_element(key: &str) -> bool {
    WORDS.meaning("words", key) == Some("element")
}

/// What kind of column a word marks, if that is no analyte.
pub(super) fn no_analyte(key: &str) -> Option<&'static str> {
    WORDS.meaning("words", key).filter(|kind| !["filler", "element"].contains(kind))
}

/// A unit in its usual spelling.
pub(super) fn unit(text: &str) -> Option<&'static str> {
    let key: String = text.split(' ').map(squash).filter(|word| !is_filler(word)).collect();
    // kg⁻¹ squashes to kg1.
    WORDS.meaning("units", key.strip_suffix('1').unwrap_or(&key))
}

pub(super) fn is_unit(text: &str) -> bool {
    unit(text).is_some()
}

pub(super) fn is_per_area(text: &str) -> bool {
    matches!(unit(text), Some("lb/ac" | "kg/ha"))
}

/// What a unit measures.
#[derive(Clone, Copy, PartialEq)]
enum Dimension {
    /// In mg/kg.
    MassFraction,
    /// In cmol of charge per kg.
    Charge,
    /// In dS/m.
    Conductivity,
    /// In g/cm³.
    Density,
    /// In m³/m³.
    VolumeFraction,
}

fn dimension(text: &str) -> Option<(Dimension, f64)> {
    use Dimension::*;
    Some(match unit(text)? {
        "mg/kg" => (MassFraction, 1.0),
        "µg/kg" => (MassFraction, 1e-3),
        "mg/100g" => (MassFraction, 10.0),
        "g/kg" => (MassFraction, 1e3),
        "%" => (MassFraction, 1e4),
        "fraction" => (MassFraction, 1e6),
        "cmol/kg" => (Charge, 1.0),
        "mmolc/kg" => (Charge, 0.1),
        "dS/m" => (Conductivity, 1.0),
        "mS/m" => (Conductivity, 0.01),
        "µS/cm" => (Conductivity, 1e-3),
        "g/cm3" => (Density, 1.0),
        "kg/m3" => (Density, 1e-3),
        "m3/m3" => (VolumeFraction, 1.0),
        "vol%" => (VolumeFraction, 0.01),
        _ => return None,
    })
}

/// The factor from a unit to a property's stored one.
pub(crate) fn factor(property: &str, written: &str) -> Option<f64> {
    use Dimension::*;
    let stored = unit_of(property);
    if stored == "pH" {
        let is_none = ["ph", "none", "unitless"].contains(&squash(written).as_str());
        return (is_none || unit(written) == Some("pH")).then_some(1.0);
    }
    let ((from, size), (to, stored_size)) = (dimension(written)?, dimension(stored)?);
    match (from, to) {
        _ if from == to => Some(size / stored_size),
        (MassFraction, VolumeFraction) if size >= 1e4 => Some(size / 1e6),
        // A cmol of charge weighs ten times the standard atomic weight over the valence, in mg.
        (Charge, MassFraction) => Some(
            size * 10.0
                * match property {
                    "k" => 39.098,
                    "na" => 22.990,
                    "ca" => 40.078 / 2.0,
                    "mg" => 24.305 / 2.0,
                    "al" => 26.982 / 3.0,
                    _ => return None,
                },
        ),
        _ => None,
    }
}

/// For a unit per area or volume: the mapping's constant that gives the soil's mass in that, and
/// the unit that is left after dividing by it.
pub(super) fn per_soil(text: &str) -> Option<(&'static str, &'static str)> {
    Some(match unit(text)? {
        "lb/ac" => ("soil_lb_per_acre", "fraction"),
        "kg/ha" => ("soil_kg_per_ha", "fraction"),
        "mg/L" => ("soil_kg_per_litre", "mg/kg"),
        "g/dm3" => ("soil_kg_per_litre", "g/kg"),
        "cmolc/dm3" => ("soil_kg_per_litre", "cmol/kg"),
        "mmolc/dm3" => ("soil_kg_per_litre", "mmolc/kg"),
        _ => return None,
    })
}

/// Where the median of a column with no unit must lie for it to be in the stored unit.
///
/// The bounds exclude what the other usual units give: cmol/kg for cations, % for total contents,
/// mg/100 g for oxides, g/kg or fractions for what is stored in %. `None` where nothing tells.
pub(super) fn usual_median(property: &str) -> Option<RangeInclusive<f64>> {
    Some(match property {
        "n" | "c" | "ec" | "moisture" => return None,
        "ca" | "cao" => 60.0..=1e6,
        "p2o5" | "k2o" | "mgo" => 35.0..=1e6,
        "mg" | "al" | "si" => 15.0..=1e6,
        "k" => 10.0..=1e6,
        "na" | "fe" => 6.0..=1e6,
        "p" | "s" | "ti" => 1.0..=1e6,
        "zn" | "mn" | "pb" | "sr" | "ba" => 0.1..=1e6,
        "clay" | "silt" | "sand" => 1.0..=100.0,
        "om" => 0.2..=15.0,
        "soc" => 0.1..=6.0,
        "cec" => 0.0..=60.0,
        _ => 0.0..=f64::INFINITY,
    })
}

/// The values that a unit allows.
pub(super) fn possible(unit: &str) -> RangeInclusive<f64> {
    match unit {
        "pH" => 1.0..=14.0,
        "%" => 0.0..=100.0,
        "mg/kg" => 0.0..=1e6,
        "m3/m3" => 0.0..=1.0,
        "g/cm3" => 0.01..=3.0,
        _ => 0.0..=f64::MAX,
    }
}
