//! One field's pages.

use std::slice;

use anyhow::Result;
use geo::Coord;
use maud::{Markup, html};
use soilflow_rates::Rate;
use soilflow_records::real;
use soilflow_tables::{Alert, Latest, Map};

use super::Report;
use crate::export::land::FieldLand;
use crate::export::layer::{OpenLayer, Picture, Subject};
use crate::export::svg;
use crate::farm::status::Status;
use crate::farm::{Rows, is_sensed};
use crate::numbers::hectares;
use crate::pages::{parts, rates, soil, zones};
use crate::times::Moment;
use crate::words;

/// A map beside a table, or one of three in a row, in units of a quarter of a millimetre.
const MAP: [f64; 2] = [220.0, 235.0];

impl Report {
    fn soil_of(&self, field_id: &str) -> impl Iterator<Item = &Latest> {
        self.farm.rows_of(field_id).values.iter().filter(|row| !is_sensed(&row.property))
    }

    pub(super) fn field(
        &self,
        number: usize,
        field: &FieldLand,
        layers: &[OpenLayer],
    ) -> Result<Markup> {
        let (id, own) = (&*field.row.field_id, slice::from_ref(field));
        let (rows, changes) = (self.farm.rows_of(id), self.changes.of(id));
        let open: Vec<_> = self.alerts_in(Some(id)).collect();
        let newest = self.farm.nodes_in(id).iter().filter_map(|node| node.newest()).max();
        let about = [
            field.row.crop.as_deref().map(words::capital),
            Some(hectares(field.row.area_ha)),
            field.row.texture.clone(),
        ];
        let results = html! {
            @for row in self.soil_of(id) {
                tr {
                    td.wrap { (words::property(&row.property)) p.muted.small { (soil::method(row)) } }
                    (soil::cells(row, rows, self.map_means.of(id)))
                    td { (verdict(row, rows)) }
                }
            }
        };
        let figure = |wanted: &dyn Fn(Subject) -> bool| match layers
            .iter()
            .find(|layer| wanted(layer.subject))
        {
            Some(layer) => svg::figure(&layer.picture(own)?, MAP, &[]),
            None => Ok(html! {}),
        };
        let rate_map = |rates: &[Rate]| {
            let by_cell = rates.iter().any(|row| row.cell_rates.is_some());
            figure(&|subject| match subject {
                Subject::Rates(name) => {
                    !by_cell && name == rates[0].name && rates.iter().any(|row| row.rate.is_some())
                }
                Subject::CellRates(name) => by_cell && name == rates[0].name,
                _ => false,
            })
        };
        let mut maps = self.soil_maps(field, layers)?;
        if !field.zones.is_empty() {
            maps.push(figure(&|subject| matches!(subject, Subject::Zones))?);
        }
        if maps.is_empty() && field.rates.iter().all(|row| row.rate.is_none()) {
            maps.push(svg::figure(&Picture::of_outlines("Boundary".into(), own), MAP, &[])?);
        }
        // A table's head is printed again on each page that the field takes.
        Ok(html! {
            table.field id={ "field-" (number) } role="presentation" {
                thead { tr { td { div.running { h2 { (id) } p.muted { (words::dotted(about)) } } } } }
                tbody { tr { td {
                    h3 { "Status " (parts::status(self.farm.status_of(id))) }
                    @for finding in self.farm.findings_in(id).iter().filter(|it| it.alert.is_none()) { p { (finding.line()) "." } }
                    @if newest.is_some() { p.muted.small { "Its newest reading: " (parts::when(newest.map(Moment::Instant))) "." } }
                    h3 { "Open alerts" }
                    @if open.is_empty() { p.muted { "None." } } @else { (alerts(&open)) }
                    h3 { "Soil" }
                    @if results.0.is_empty() { p.muted { "This field has no lab result, and no validated estimate." } }
                    @else { (parts::table("Soil", &["Property and method", "#Field average", "Limit", "From", "Against the limit"], results)) }
                    @for sampling in self.samplings.of(id) {
                        p.muted.small { "This field has had " (words::counted(sampling.samples, "lab sample")) ". The newest: " (sampling.date()) "." }
                    }
                    @if !changes.is_empty() { h3 { "Change since the last campaign" } (soil::changes(changes)) }
                    @for three in maps.chunks(3) { div.maps { @for map in three { (map) } } }
                    @if !field.zones.is_empty() {
                        div.whole { h3 { "Management zones " (zones::lock(&field.zones)) } (zones::table(&field.zones, self.zone_values.of(id), rows)) }
                    }
                    @for rows in rates::each(field) {
                        div.beside { (rate_map(rows)?) (rates::table(rows, &field.zones, self.totals.of(id))) }
                    }
                } } }
            }
        })
    }

    /// Each map that is validated in this field, and its chance of being past a limit that has an alert.
    fn soil_maps(&self, field: &FieldLand, layers: &[OpenLayer]) -> Result<Vec<Markup>> {
        let id = &*field.row.field_id;
        let is_shown = |map: &Map| {
            let mut means = self.map_means.of(id).iter();
            means.any(|mean| (&mean.model_id, &mean.property) == (&map.model_id, &map.property))
                && map
                    .rule
                    .as_ref()
                    .is_none_or(|rule| self.alerts_in(Some(id)).any(|alert| alert.rule == *rule))
        };
        let mut figures = Vec::new();
        for layer in layers {
            let Subject::Cells([map, ..]) = layer.subject else { continue };
            if is_shown(map) {
                let samples =
                    self.samples.of(id).iter().filter(|sample| sample.property == map.property);
                let samples: Vec<_> = samples.map(|at| Coord { x: at.lon, y: at.lat }).collect();
                figures.push(svg::figure(&layer.picture(slice::from_ref(field))?, MAP, &samples)?);
            }
        }
        Ok(figures)
    }
}

pub fn alerts(open: &[&Alert]) -> Markup {
    html! {
        @for alert in open {
            div.alert {
                p { (parts::status(Status::of(alert))) " " b { (words::alert(alert)) } }
                p {
                    @if let Some(evidence) = words::evidence(alert) { (evidence) ". " }
                    span.muted {
                        "Rule “" (alert.rule) "”"
                        @if alert.field_id.as_ref() != Some(&alert.subject) { ", at " (alert.subject) }
                        @if alert.started_at.is_some() { ", since " (parts::when(Moment::of_alert(alert))) }
                        "."
                    }
                }
            }
        }
    }
}

/// Where a field's average lies against its limits. An open alert outweighs an average that passes.
fn verdict(row: &Latest, rows: &Rows) -> Markup {
    let limits: Vec<_> = rows.limits_on(&row.property, row.depth_cm).collect();
    if limits.is_empty() {
        return html! {};
    }
    // A censored result may lack an end, which is then open.
    let low = row.low.or(row.value).map_or(f64::NEG_INFINITY, |low| low.0);
    let high = row.high.or(row.value).map_or(f64::INFINITY, |high| high.0);
    let is_past = |value: f64| limits.iter().any(|(limit, _)| limit.is_crossed_by(real(value)));
    let alert = rows.alert_on(row);
    match alert {
        _ if row.value.map_or(is_past(low) && is_past(high), |value| is_past(value.0)) => {
            parts::badge(alert.map_or(Status::Warning, Status::of), "Past it")
        }
        Some(alert) => parts::badge(Status::of(alert), "Alert open"),
        None if is_past(low) || is_past(high) => parts::badge(Status::Soon, "May be past it"),
        None => parts::badge(Status::Well, "Within it"),
    }
}
