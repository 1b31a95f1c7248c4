//! The names that labs give to analytes, methods and units. All are squashed.

use std::ops::RangeInclusive;

use soilflow_records::unit_of;

use crate::header::squash;

/// Each property, then its other names.
const ANALYTES: &[&str] = &[
    "ph soilph phvalue",
    "buffer_ph bufferph bph smpph",
    "n nitrogen tn ntot ntotal",
    "c carbon tc ctot ctotal",
    "p phosphorus phosphorous",
    "k potassium",
    "mg magnesium",
    "ca calcium",
    "na sodium",
    "s sulfur sulphur",
    "al aluminium aluminum",
    "p2o5",
    "k2o",
    "mgo",
    "cao",
    "no3_n no3n nitraten nitratenitrogen nno3",
    "nh4_n nh4n ammoniumn ammoniumnitrogen nnh4",
    "no3 nitrate",
    "nh4 ammonium",
    "so4_s so4s sulfates sulphates",
    "cl chloride",
    "b boron",
    "fe iron",
    "mn manganese",
    "cu copper",
    "zn zinc",
    "mo molybdenum",
    "pb lead",
    "cd cadmium",
    "as arsenic",
    "hg mercury",
    "cr chromium",
    "ni nickel",
    "co cobalt",
    "se selenium",
    "sb antimony",
    "ba barium",
    "sr strontium",
    "tl thallium",
    "sn tin",
    "ti titanium",
    "v vanadium",
    "si silicon",
    "clay",
    "silt",
    "sand",
    "om organicmatter soilorganicmatter som humus",
    "soc organiccarbon soilorganiccarbon totalorganiccarbon organicc oc toc corg",
    "caco3 calciumcarbonate",
    "ec electricalconductivity conductivity",
    "cec cationexchangecapacity",
    "bulk_density bulkdensity",
    "moisture soilmoisture moisturecontent watercontent vwc volumetricwatercontent",
];

/// Each method, then its other names.
const METHODS: &[&str] = &[
    "mehlich-3 mehlich3 mehlichiii m3",
    "mehlich-1 mehlich1 mehlichi m1",
    "mehlich",
    "bray-1 bray1 brayi brayp1",
    "bray-2 bray2 brayii brayp2",
    "bray",
    "olsen",
    "colwell",
    "morgan",
    "resin",
    "cal",
    "al",
    "dl",
    "dtpa",
    "edta",
    "cacl2",
    "kcl",
    "h2o water",
    "nh4oac ammoniumacetate",
    "aqua-regia aquaregia",
    "xrf",
    "icp",
    "loi",
    "walkley-black walkleyblack",
    "kjeldahl",
    "dumas",
    "total tot",
    "available avail",
    "extractable extr",
    "exchangeable exch",
];

/// Words that add nothing to a header.
const FILLERS: &str = "dw dm dry ts wt weight basis ww soil in by of as target result level conc concentration content";

/// Words that mark a column as no analyte, whatever else its header has.
const NOT_ANALYTES: &str = "id no number code name note notes comment comments elev elevation altitude slope depth \
    area distance yield rate applied recommendation rec error err sd stdev std rsd uncertainty lod loq lor mdl \
    limit flag qualifier rating class index method unit units recovery ratio";

fn lookup(table: &[&'static str], key: &str) -> Option<&'static str> {
    table.iter().find(|names| names.split(' ').any(|name| name == key))?.split(' ').next()
}

pub(super) fn analyte(key: &str) -> Option<&'static str> {
    lookup(ANALYTES, key)
}

pub(super) fn method(key: &str) -> Option<&'static str> {
    lookup(METHODS, key)
}

pub(super) fn is_filler(key: &str) -> bool {
    FILLERS.split(' ').any(|word| word == key)
}

pub(super) fn is_no_analyte(key: &str) -> bool {
    NOT_ANALYTES.split(' ').any(|word| word == key)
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
    Acidity,
    /// Per litre or hectare. Only a bulk density and a depth would convert it.
    PerVolumeOrArea,
}

fn dimension(unit: &str) -> Option<(Dimension, f64)> {
    use Dimension::*;
    let key: String = unit.split(' ').map(squash).filter(|word| !is_filler(word)).collect();
    // kg⁻¹ and dm⁻³ squash to kg1 and dm3.
    Some(match key.strip_suffix('1').unwrap_or(&key) {
        "mgkg" | "ppm" | "ugg" | "mgperkg" => (MassFraction, 1.0),
        "ugkg" | "ppb" | "ngg" => (MassFraction, 1e-3),
        "mg100g" => (MassFraction, 10.0),
        "gkg" | "mgg" | "‰" => (MassFraction, 1e3),
        "%" | "pct" | "percent" | "g100g" | "dagkg" | "wt%" => (MassFraction, 1e4),
        "gg" | "kgkg" | "fraction" => (MassFraction, 1e6),
        "cmolkg" | "cmolckg" | "meq100g" => (Charge, 1.0),
        "mmolckg" | "meqkg" => (Charge, 0.1),
        "dsm" | "mscm" | "mmhocm" | "mmhoscm" => (Conductivity, 1.0),
        "msm" => (Conductivity, 0.01),
        "uscm" => (Conductivity, 1e-3),
        "gcm3" | "gcc" | "gml" | "mgm3" | "tm3" | "kgdm3" => (Density, 1.0),
        "kgm3" => (Density, 1e-3),
        "m3m3" | "cm3cm3" => (VolumeFraction, 1.0),
        "vol%" | "%vol" | "%vv" => (VolumeFraction, 0.01),
        "phunits" | "su" => (Acidity, 1.0),
        "mgl" | "ugl" | "mgdm3" | "gdm3" | "cmolcdm3" | "mmolcdm3" | "meql" | "kgha" | "lbac"
        | "lba" | "lbsac" | "lbsa" | "lbacre" | "lbsacre" => (PerVolumeOrArea, 1.0),
        _ => return None,
    })
}

pub(super) fn is_unit(text: &str) -> bool {
    dimension(text).is_some()
}

/// The unit in which a known property is stored.
pub(super) fn stored_unit(property: &str) -> &'static str {
    unit_of(property.strip_prefix("buffer_").unwrap_or(property))
}

/// The factor from a unit to a property's stored one.
pub(crate) fn factor(property: &str, unit: &str) -> Option<f64> {
    use Dimension::*;
    let stored = stored_unit(property);
    if stored == "pH" {
        return ["ph", "phunits", "su", "none", "unitless"]
            .contains(&squash(unit).as_str())
            .then_some(1.0);
    }
    let ((from, size), (to, stored_size)) = (dimension(unit)?, dimension(stored)?);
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
