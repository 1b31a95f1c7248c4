//! A field's management zones, side by side, for its page and its report.

use std::collections::BTreeSet;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_records::Real;
use soilflow_tables::{
    EARLIER_ZONES, FIELD_MEAN, LimitRow, MAP, ZONE_SAMPLES, ZoneEstimate, ZoneRow,
};

use super::{parts, soil};
use crate::farm::Rows;
use crate::farm::status::Status;
use crate::numbers::{Amount, Unit, significant};
use crate::tables::ByField;
use crate::{FarmTables, words};

/// No more fit across a printed page.
const ZONES_ABREAST: usize = 6;

type Feature = (&'static str, &'static str, fn(&ZoneRow) -> Option<Real>);

/// Each one's name, unit and column.
const FEATURES: [Feature; 10] = [
    ("Area", "ha", |zone| Some(zone.area_ha)),
    ("Yield, against the field’s", "1", |zone| zone.relative_yield),
    ("Shallow ECa", "mS/m", |zone| zone.eca_shallow),
    ("Deep ECa", "mS/m", |zone| zone.eca_deep),
    ("Elevation", "m", |zone| zone.elevation),
    ("Slope", "°", |zone| zone.slope),
    ("NDVI", "", |zone| zone.ndvi),
    ("Sand, from the soil map", "%", |zone| zone.sand),
    ("Silt, from the soil map", "%", |zone| zone.silt),
    ("Clay, from the soil map", "%", |zone| zone.clay),
];

/// The values that rates use: one for each zone, property, method and layer.
pub async fn estimates(
    tables: &FarmTables,
    field_id: Option<&str>,
) -> Result<ByField<ZoneEstimate>> {
    let preferred = "(SELECT * FROM zone_estimates WHERE preferred)";
    tables.by_field(preferred, field_id, "zone", |row: &ZoneEstimate| &row.field_id).await
}

/// A value of `zone_estimates.rests_on`, in words.
pub fn rests_on(stored: &str) -> &str {
    match stored {
        ZONE_SAMPLES => "own samples",
        MAP => "the map",
        EARLIER_ZONES => "samples of earlier zones",
        FIELD_MEAN => "only the field’s mean",
        other => other,
    }
}

pub fn lock(zones: &[ZoneRow]) -> Markup {
    match zones.iter().all(|zone| zone.locked) {
        true => parts::badge(Status::Well, "Locked"),
        false => parts::badge(Status::Unwatched, "Not locked: they may move"),
    }
}

/// `limits` are the field's.
pub fn table(zones: &[ZoneRow], estimates: &[ZoneEstimate], limits: &Rows) -> Markup {
    let Some(first) = zones.first() else { return html! {} };
    html! {
        @for some in zones.chunks(zones.len().div_ceil(zones.len().div_ceil(ZONES_ABREAST))) { (columns(some, estimates, limits)) }
        p.muted.small {
            @if !first.layers.is_empty() { "Made from " (first.layers.replace(',', ", ").replace("eca", "ECa")) ". " }
            (parts::prose(&first.note.as_deref().map(words::capital).unwrap_or_default()))
        }
    }
}

fn columns(zones: &[ZoneRow], estimates: &[ZoneEstimate], limits: &Rows) -> Markup {
    let name = |row: &ZoneEstimate| {
        let layer = words::depth(row.depth_from_cm, row.depth_cm);
        (words::property(&row.property), words::dotted([layer, row.method.clone()]))
    };
    let rows = html! {
        @for (title, unit, column) in FEATURES {
            @if zones.iter().any(|zone| column(zone).is_some()) {
                tr { td.wrap { (title) } @for zone in zones { td.number { (feature(column(zone), unit)) } } }
            }
        }
        @for title in BTreeSet::from_iter(estimates.iter().map(name)) {
            tr {
                td.wrap { (title.0) p.muted.small { (title.1) } }
                @for zone in zones {
                    td.number { @for row in estimates.iter().filter(|row| row.zone == zone.zone && name(row) == title) { (estimate(row, limits)) } }
                }
            }
        }
        @if zones.iter().any(|zone| zone.nodes.is_some()) {
            tr { td { "Nodes" } @for zone in zones { td.number.wrap { (zone.nodes.as_deref().unwrap_or("–")) } } }
        }
    };
    let headings: Vec<_> =
        zones.iter().map(|zone| format!("#{}", words::zone(zone.zone, zones))).collect();
    let headings = ["Mean"].into_iter().chain(headings.iter().map(String::as_str));
    parts::table("Zones", &Vec::from_iter(headings), rows)
}

fn feature(value: Option<Real>, unit: &str) -> String {
    let Some(value) = value else { return "–".into() };
    match unit {
        // Zones of a flat field differ by decimetres, at any height.
        "m" => format!("{value:.1}\u{a0}m"),
        _ => Unit::of(unit).after(&significant(value.0 * Unit::of(unit).factor, 3)),
    }
}

/// A value, with the digits that its limit calls for, and the limit that it is past.
fn judged<'a>(row: &'a ZoneEstimate, field: &'a Rows) -> (Amount<'a>, Option<&'a LimitRow>) {
    let limits = field.limits.iter().filter(|limit| limit.property == *row.property);
    let nearest = limits.filter_map(|limit| Some((limit.margin(row.value?)?, limit)));
    let nearest = nearest.min_by_key(|(margin, _)| *margin).map(|(_, limit)| limit);
    let amount = Amount::new(row.value, row.low, row.high, &row.unit);
    let passed = nearest.filter(|limit| row.value.is_some_and(|value| limit.is_crossed_by(value)));
    (amount.beside(nearest.and_then(|limit| limit.threshold)), passed)
}

fn source(row: &ZoneEstimate) -> String {
    let source = match (&*row.rests_on, row.samples) {
        (ZONE_SAMPLES, Some(count)) => words::counted(count as usize, "own sample"),
        (MAP, _) => "the map’s mean here".into(),
        (other, _) => rests_on(other).into(),
    };
    match row.value.is_some() && row.low != row.high {
        true if row.rests_on == EARLIER_ZONES => source + ", with their least and greatest",
        true if row.basis == "measured" => source + ", some beyond the lab’s range",
        _ => source,
    }
}

/// One line of a zone's details on the map.
pub fn in_words(row: &ZoneEstimate, field: &Rows) -> String {
    let name = soil::name(&row.property, row.method.as_deref(), row.depth_from_cm, row.depth_cm);
    let (amount, passed) = judged(row, field);
    let passed = passed.map(|limit| format!(", {} its limit", limit.direction));
    format!("{name}: {amount}{}, {}", passed.unwrap_or_default(), source(row))
}

fn estimate(row: &ZoneEstimate, field: &Rows) -> Markup {
    let (amount, passed) = judged(row, field);
    html! {
        (parts::amount(amount))
        @if let Some(limit) = passed { p.past.small { (limit.direction) " its limit" } }
        p.muted.small title=[row.time.map(|time| time.to_utc().format("Sampled on %F").to_string())] { (source(row)) }
    }
}
