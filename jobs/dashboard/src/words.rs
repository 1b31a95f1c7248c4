//! Properties, spans of time, alerts and forecasts in plain words.

use std::collections::HashMap;

use soilflow_rates::Rate;
pub use soilflow_records::counted;
use soilflow_records::{Real, Time, unit_of};
use soilflow_tables::{Alert, Forecast, LimitRow, NODE_MOVED, OPEN_ENDED_HOURS, ZoneRow};

use crate::numbers::{Amount, Unit, percent, significant};

const NAMES: &[(&str, &str)] = &[
    ("moisture", "Moisture"),
    ("root_zone_moisture", "Root-zone moisture"),
    ("tension", "Water tension"),
    ("bulk_ec", "Bulk conductivity"),
    ("soil_temperature", "Soil temperature"),
    ("n", "Nitrogen"),
    ("p", "Phosphorus"),
    ("p2o5", "Phosphate (P₂O₅)"),
    ("k", "Potassium"),
    ("mg", "Magnesium"),
    ("ca", "Calcium"),
    ("s", "Sulphur"),
    ("c", "Carbon"),
    ("al", "Aluminium"),
    ("ph", "pH"),
    ("pb", "Lead"),
    ("cd", "Cadmium"),
    ("as", "Arsenic"),
    ("cu", "Copper"),
    ("zn", "Zinc"),
    ("om", "Organic matter"),
    ("soc", "Organic carbon"),
    ("caco3", "Lime (CaCO₃)"),
    ("ec", "Conductivity"),
    ("cec", "Cation exchange capacity"),
    ("bulk_density", "Bulk density"),
    ("class", "Soil class"),
    ("zone", "Zones"),
    ("any", "Any property"),
    ("no3", "Nitrate"),
    ("no3_n", "Nitrate nitrogen"),
    ("nh4", "Ammonium"),
    ("nh4_n", "Ammonium nitrogen"),
    ("so4_s", "Sulphate sulphur"),
    ("k2o", "Potash (K₂O)"),
    ("mgo", "Magnesium oxide (MgO)"),
    ("cao", "Calcium oxide (CaO)"),
    ("buffer_ph", "Buffer pH"),
    ("lab_moisture", "Lab moisture"),
];

pub fn property(name: &str) -> String {
    let known = NAMES.iter().find(|(stored, _)| *stored == name);
    match (known, name.strip_prefix("share_")) {
        (Some((_, shown)), _) => (*shown).into(),
        (None, Some(class)) => format!("Share of {} soil", class.replace('_', " ")),
        (None, None) => capital(name),
    }
}

pub fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Makes names unique: each repeat gets an ending for its number.
pub fn number_repeats<'a>(
    names: impl Iterator<Item = &'a mut String>,
    ending: fn(usize) -> String,
) {
    let mut seen = HashMap::new();
    for name in names {
        let count = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            *name += &ending(count);
        }
    }
}

/// One of a field's zones. Zone 0 is the land that they leave.
pub fn zone(number: i64, zones: &[ZoneRow]) -> String {
    let own = zones.iter().find(|zone| zone.zone == number).and_then(|zone| zone.name.as_ref());
    match own {
        Some(name) if *name != number.to_string() => format!("Zone {number} ({name})"),
        _ if number != 0 => format!("Zone {number}"),
        _ if zones.is_empty() => "Whole field".into(),
        _ => "Land in no zone".into(),
    }
}

pub fn rate_map(row: &Rate) -> String {
    format!("Rate of {} ({})", row.product, row.name)
}

/// The parts that there are, in one line.
pub fn dotted(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// A sensor's depth, or a sampled layer.
pub fn depth(from_cm: Option<Real>, to_cm: Option<Real>) -> Option<String> {
    let from = from_cm.map(|from| significant(from.0, 4) + "–").unwrap_or_default();
    Some(format!("{from}{}\u{a0}cm", significant(to_cm?.0, 4)))
}

/// Such as `Moisture at 20 cm`.
pub fn property_at(name: &str, depth_cm: Option<Real>) -> String {
    property(name) + &at(None, depth_cm)
}

/// Such as ` at 20 cm`, or nothing if there is no depth.
pub fn at(from_cm: Option<Real>, to_cm: Option<Real>) -> String {
    depth(from_cm, to_cm).map(|depth| format!(" at {depth}")).unwrap_or_default()
}

pub fn hours_between(earlier: Time, later: Time) -> f64 {
    (later.0 as f64 - earlier.0 as f64) / 3.6e9
}

pub fn span(hours: f64) -> String {
    let (per_hour, unit) = match hours {
        ..0.99 => (60.0, "minute"),
        ..47.5 => (1.0, "hour"),
        ..1440.0 => (1.0 / 24.0, "day"),
        ..17_520.0 => (1.0 / 730.5, "month"),
        _ => (1.0 / 8766.0, "year"),
    };
    counted(((hours * per_hour).round() as usize).max(1), unit)
}

pub fn ago(time: Time, now: Time) -> String {
    match hours_between(time, now) {
        hours if hours * 60.0 < 1.0 => "just now".into(),
        hours => span(hours) + " ago",
    }
}

/// What is wrong, such as `Moisture below 18% at 20 cm`.
fn breach(name: &str, direction: &str, threshold: Real, at: String) -> String {
    match name {
        "silent" => format!("No trusted reading{at} for over {}", span(threshold.0)),
        "irrigation" => "Irrigation is due".into(),
        "stuck" => format!("Sensor{at} stuck for over {}", span(threshold.0)),
        _ => {
            let limit = Unit::of(unit_of(name)).exact(threshold.0);
            format!("{} {direction} {limit}{at}", property(name))
        }
    }
}

/// What it means to be past a limit. `None` if its rule cannot set it.
pub fn limit(row: &LimitRow) -> Option<String> {
    Some(breach(&row.property, &row.direction, row.threshold?, at(None, row.depth_cm)))
}

pub fn alert(alert: &Alert) -> String {
    let at = at(alert.depth_from_cm, alert.depth_cm);
    breach(&alert.property, &alert.direction, alert.threshold, at)
}

/// Why an alert ended, if no reading or sample cleared it.
pub fn resolution(alert: &Alert) -> Option<&'static str> {
    Some(match alert.resolution.as_deref()? {
        NODE_MOVED => "Ended because the node was moved, not because the soil changed",
        _ => "Ended because the node was removed, not because the soil changed",
    })
}

/// What an alert rests on.
pub fn evidence(alert: &Alert) -> Option<String> {
    if alert.advice.is_some() || ["silent", "stuck"].contains(&&*alert.property) {
        return alert.advice.as_deref().map(|advice| capital(advice.trim_end_matches('.')));
    }
    let unit = unit_of(&alert.property);
    let amount =
        Amount::new(Some(alert.value), alert.low, alert.high, unit).beside(Some(alert.threshold));
    if alert.node_id.is_some() {
        return Some(format!("Read {amount} when it fired"));
    }
    if let Some(sample) = &alert.sample_id {
        let others = alert.samples.filter(|count| *count > 1);
        let rank = others.map(|count| format!(", the worst of {count} past the limit"));
        return Some(format!(
            "Lab result of {amount} in sample {sample}{}",
            rank.unwrap_or_default()
        ));
    }
    // A map is judged by its cells against an upper limit, and by its mean against a lower one.
    let is_of_cell = alert.area_ha.is_some() && &*alert.direction == "above";
    let what = if is_of_cell { "The map’s worst spot" } else { "The field’s average" };
    let chance = alert.probability.map(|it| format!(", {} likely past the limit", percent(it.0)));
    let area = alert.area_ha.map(|area| {
        let area = Amount::new(Some(area), alert.area_low_ha, alert.area_high_ha, "ha");
        format!(". About {area} is past it")
    });
    let (chance, area) = (chance.unwrap_or_default(), area.unwrap_or_default());
    Some(format!("{what} is estimated at {amount}{chance}{area}"))
}

/// The hours count from the forecast's reading, so those since are taken off.
pub fn forecast(forecast: &Forecast, now: Time) -> String {
    let passed = hours_between(forecast.time, now).max(0.0);
    let [hours, low, high] =
        [forecast.hours, forecast.hours_low, forecast.hours_high].map(|hours| hours.0 - passed);
    let limit = Unit::of("m3/m3").exact(forecast.threshold.0) + &at(None, forecast.depth_cm);
    if hours <= 0.0 {
        return format!("Due to have dried to {limit} by now");
    }
    let span =
        |hours| span(hours).replace(" hours", " h").replace(" hour", " h").replace(' ', "\u{a0}");
    let soonest = if low > 0.0 { span(low) } else { "now".into() };
    let range = match forecast.hours_high.0 < OPEN_ENDED_HOURS {
        true => format!("{soonest} to {}", span(high)),
        false => format!("{soonest} at the soonest, perhaps never"),
    };
    format!("Dries to {limit} in about {} ({range})", span(hours))
}
