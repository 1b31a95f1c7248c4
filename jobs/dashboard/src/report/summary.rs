//! The pages about the whole farm: its fields at a glance, and how the figures were made.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use maud::{Markup, html};
use soilflow_rates::RateTotal;
use soilflow_records::Real;
use soilflow_tables::Alert;

use super::Report;
use crate::export::layer::{Patch, Picture};
use crate::export::svg;
use crate::map::scale::Colour;
use crate::numbers::{hectares, percent, total};
use crate::pages::{models, parts, soil};
use crate::words;

const QUIET: Colour = 0xe6ebdf;
const ALERTED: Colour = 0xf3c9a5;

impl Report {
    pub(super) fn alerts_in<'a>(
        &'a self,
        field_id: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Alert> {
        self.farm.alerts.iter().filter(move |alert| alert.field_id.as_deref() == field_id)
    }

    pub(super) fn summary(&self) -> Result<Markup> {
        let fields = &self.land.fields;

        let area: Real = fields.iter().map(|field| field.row.area_ha).sum();
        let title = format!("{}, {}", words::counted(fields.len(), "field"), hectares(area));
        let mut picture = Picture::of_outlines(title, fields);
        picture.key = vec![(ALERTED, "An alert is open".into()), (QUIET, "None is".into())];
        picture.patches.extend(fields.iter().zip(1..).map(|(field, number): (_, usize)| {
            let colour =
                self.alerts_in(Some(&field.row.field_id)).next().map_or(QUIET, |_| ALERTED);
            Patch {
                outline: field.outline.clone(),
                value: Some((0.0, colour)),
                label: number.to_string(),
            }
        }));
        let rows = html! {
            @for (number, field) in fields.iter().enumerate() {
                @let id = &*field.row.field_id;
                tr {
                    td.muted { (number + 1) }
                    td.wrap { a href={ "#field-" (number) } { (id) } }
                    td { (field.row.crop.as_deref().map(words::capital).unwrap_or_default()) }
                    td.number { (hectares(field.row.area_ha)) }
                    td.number { @if field.zones.is_empty() { "–" } @else { (field.zones.len()) } }
                    td { @if let [sampling] = self.samplings.of(id) { (sampling.date()) } @else { "–" } }
                    td { (parts::status(self.farm.status_of(id))) }
                    td.wrap { (Vec::from_iter(BTreeSet::from_iter(self.alerts_in(Some(id)).map(words::alert))).join("; ")) }
                }
            }
        };
        let elsewhere: Vec<_> = self.alerts_in(None).collect();
        Ok(html! {
            section.summary {
                h2 { "The whole farm" }
                (svg::figure(&picture, [680.0, 400.0], &[])?)
                h3 { "Fields" }
                (parts::table("Fields", &["No.", "Field", "Crop", "#Area", "#Zones", "Last sampled", "Status", "Open alerts"], rows))
                (self.products())
                @if !elsewhere.is_empty() { h3 { "Open alerts outside the fields" } (super::field::alerts(&elsewhere)) }
            }
        })
    }

    /// The sums of the fields' totals.
    fn products(&self) -> Markup {
        let mut products: BTreeMap<&str, Vec<&RateTotal>> = BTreeMap::new();
        for row in self.land.fields.iter().flat_map(|field| self.totals.of(&field.row.field_id)) {
            products.entry(&row.name).or_default().push(row);
        }
        let rows = html! {
            @for (name, rows) in &products {
                @let sum = |part: fn(&RateTotal) -> Real| rows.iter().copied().map(part).sum::<Real>();
                @let amount = rows.iter().filter_map(|row| row.amount).reduce(|one, other| one + other);
                @let without = sum(|row| row.area_without_rate_ha);
                tr {
                    td.wrap { (rows[0].product) span.muted { " · " (name) } }
                    td.number { @if amount.is_some() { (parts::amount(total(amount, None, None, &rows[0].unit))) } @else { "–" } }
                    td.number { (hectares(sum(|row| row.area_ha))) }
                    td.number { @if without.0 > 0.0 { (hectares(without)) } @else { "–" } }
                }
            }
        };
        html! {
            @if !products.is_empty() {
                div.whole { h3 { "Products for the whole farm" } (parts::table("Products", &["Product", "#Amount", "#Land with a rate", "#Land with none"], rows)) }
            }
        }
    }

    pub(super) fn methods(&self) -> Markup {
        let means =
            self.land.fields.iter().flat_map(|field| self.map_means.of(&field.row.field_id));
        let shown: BTreeSet<_> = means.map(|row| &row.model_id).collect();
        let maps = self.land.models.iter().filter(|model| {
            model.status == "ready" && model.model_id.as_ref().is_some_and(|id| shown.contains(id))
        });
        let rows = html! {
            @for model in maps {
                tr {
                    td.wrap { (soil::name(&model.property, model.method.as_deref(), model.depth_from_cm, model.depth_cm)) }
                    td.number { (model.samples) }
                    @for error in [model.mae, model.baseline_mae] { td.number { @if let Some(error) = error { (models::error(model, error.0)) } } }
                    td.number { @if let Some(share) = model.coverage { (percent(share.0)) } }
                }
            }
        };
        html! {
            section.methods {
                h2 { "How to read this report" }
                dl {
                    dt { "Brackets" }
                    dd { "A range in brackets is a 90% interval, unless it says otherwise. Beside a rate or a total, it is what the formula gives within the soil’s intervals. A lab’s result has none here, though sampling and analysis have errors of their own." }
                    dt { "Lab" }
                    dd { "The mean of the field’s current samples, each weighed by the land that it stands for. Results of different depths or lab methods are never mixed." }
                    dt { "Map, scene or model" }
                    dd { "An estimate from a map or a satellite scene. Its sample count is what the model learned from, which may be on other fields. Estimates that have not been validated on held-out samples are left out." }
                    dt { "Limits" }
                    dd { "They are the farm’s own alert rules. An average within its limit can hide a spot that is past it, which then has an alert." }
                    dt { "Zones and rates" }
                    dd { "Each value says what it rests on: the zone’s own samples, a map, or only the field’s mean. Rates are of the product, by the farm’s own formulas. No rate means that it is not known, and not that none is needed." }
                }
                @if !rows.0.is_empty() {
                    h3 { "How well the maps did on samples that were kept from them" }
                    (parts::table("Maps", &["Map", "#Samples", "#Typical error", "#Error of guessing the mean", "#Inside their interval"], rows))
                }
                p.muted.small.colophon {
                    "Made with soilflow on " (self.date()) "."
                    @if self.problems > 0 { " The farm then had " (words::counted(self.problems, "open problem")) " with its input, sensors or settings, so some results may be missing." }
                }
            }
        }
    }
}
