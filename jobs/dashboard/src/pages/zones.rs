//! A field's management zones, side by side.

use std::collections::BTreeSet;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_records::Real;
use soilflow_sql::Param;
use soilflow_tables::{ZoneEstimate, ZoneRow};

use super::parts;
use crate::numbers::{Amount, Unit, significant};
use crate::{App, words};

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

pub async fn section(app: &App, field_id: &str) -> Result<Markup> {
    let field = || vec![Param::Text(field_id.into())];
    let (zones, estimates) = tokio::try_join!(
        app.select::<ZoneRow>("SELECT * FROM zones WHERE field_id = $1 ORDER BY zone", field()),
        app.select::<ZoneEstimate>("SELECT * FROM zone_estimates WHERE field_id = $1", field()),
    )?;
    let Some(first) = zones.first() else { return Ok(html! {}) };
    let name = |row: &ZoneEstimate| {
        let layer = words::depth(row.depth_from_cm, row.depth_cm);
        let source = if row.basis == "measured" { "lab" } else { "map" };
        words::dotted([
            Some(words::property(&row.property)),
            layer,
            row.method.clone(),
            Some(source.into()),
        ])
    };
    let rows = html! {
        @for (title, unit, column) in FEATURES {
            @if zones.iter().any(|zone| column(zone).is_some()) {
                tr { td.wrap { (title) } @for zone in &zones { td.number { (feature(column(zone), unit)) } } }
            }
        }
        @for title in BTreeSet::from_iter(estimates.iter().map(name)) {
            tr {
                td.wrap { (title) }
                @for zone in &zones {
                    td.number { @for row in estimates.iter().filter(|row| row.zone == zone.zone && name(row) == title) { (estimate(row)) } }
                }
            }
        }
        @if zones.iter().any(|zone| zone.nodes.is_some()) {
            tr { td { "Nodes" } @for zone in &zones { td.number.wrap { (zone.nodes.as_deref().unwrap_or("–")) } } }
        }
    };
    let headings: Vec<_> = zones.iter().map(|zone| format!("#Zone {}", zone.zone)).collect();
    let headings: Vec<_> =
        ["Mean"].into_iter().chain(headings.iter().map(String::as_str)).collect();
    Ok(html! {
        section #zones .card {
            header { h2 { "Management zones" } }
            (parts::table("Zones", &headings, rows))
            p.muted.small { "Made from " (first.layers.replace(',', ", ")) ". " (first.note.as_deref().map(words::capital).unwrap_or_default()) }
        }
    })
}

fn feature(value: Option<Real>, unit: &str) -> String {
    let Some(value) = value else { return "–".into() };
    match unit {
        // Zones of a flat field differ by decimetres, at any height.
        "m" => format!("{value:.1}\u{a0}m"),
        _ => Unit::of(unit).after(&significant(value.0 * Unit::of(unit).factor, 3)),
    }
}

fn estimate(row: &ZoneEstimate) -> Markup {
    html! {
        (parts::amount(Amount::new(row.value, row.low, row.high, &row.unit)))
        @if let Some(count) = row.samples {
            p.muted.small {
                (words::counted(count as usize, "sample")) @if row.low != row.high { ", some beyond the lab’s range" }
            }
        }
    }
}
