//! A field's rates, zone by zone, for its page and its report.

use anyhow::Result;
use maud::{Markup, html};
use soilflow_rates::{Rate, RateTotal};
use soilflow_tables::ZoneRow;

use super::{parts, zones};
use crate::export::land::FieldLand;
use crate::numbers::{Unit, as_given, hectares, total};
use crate::tables::ByField;
use crate::{FarmTables, words};

pub async fn totals(tables: &FarmTables, field_id: Option<&str>) -> Result<ByField<RateTotal>> {
    tables.by_field("rate_totals", field_id, "name", |row: &RateTotal| &row.field_id).await
}

/// The rows of each recommendation.
pub fn each(field: &FieldLand) -> impl Iterator<Item = &[Rate]> {
    field.rates.chunk_by(|one, other| one.name == other.name)
}

pub fn table(rates: &[Rate], zones: &[ZoneRow], totals: &[RateTotal]) -> Markup {
    let first = &rates[0];
    let (zoned, unzoned): (Vec<_>, Vec<_>) = rates.iter().partition(|row| row.zone != 0);
    let rows = html! {
        @for row in zoned.into_iter().chain(unzoned) {
            tr {
                td { (words::zone(row.zone, zones)) }
                td.number { (hectares(row.area_ha)) }
                td.number { (rate(row)) }
                td.wide {
                    (parts::prose(&words::capital(&words::dotted([row.reason.clone(), row.basis.as_deref().map(|basis| zones::rests_on(basis).into())]))))
                    p.muted.small { (words::dotted([row.inputs.clone(), row.note.clone()])) }
                }
            }
        }
        @for row in totals.iter().filter(|row| row.name == first.name && row.amount.is_some()) {
            tr.total {
                td { "In all" }
                td.number { (hectares(row.area_ha)) }
                td.number { (parts::amount(total(row.amount, row.low, row.high, &row.unit))) }
                td.wide { @if row.area_without_rate_ha.0 > 0.0 { "Leaves out " (hectares(row.area_without_rate_ha)) " with no rate" } }
            }
        }
    };
    html! {
        div.recommendation {
            h3 { (first.product) span.muted { " · " (first.name) } }
            (parts::table("Rates", &["Land", "#Area", "#Rate", "Rests on"], rows))
            @if rates.iter().any(|row| row.cell_rates.is_some()) {
                p.muted.small { "The prescription and the total follow the soil’s map cell by cell. A zone’s rate holds where the map has no value." }
            }
        }
    }
}

/// As the spreader gets it, with the range that the soil's intervals give.
fn rate(row: &Rate) -> Markup {
    let Some(rate) = row.rate else { return html! { "No rate" } };
    html! {
        span.amount {
            b { (Unit::of(&row.unit).after(&as_given(rate.0))) }
            @if let Some((low, high)) = row.low.zip(row.high).filter(|(low, high)| low < high) {
                " " span.muted { "(" (as_given(low.0)) "–" (as_given(high.0)) ")" }
            }
        }
    }
}
