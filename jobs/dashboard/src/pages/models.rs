//! How well each model did on samples that it had not seen, and what would improve it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_tables::Model;

use super::map_contest::contest;
use super::parts::{self, Pages};
use super::{Asked, Content};
use crate::command::command;
use crate::farm::Farm;
use crate::farm::status::Status;
use crate::numbers::{Unit, percent, significant};
use crate::{App, words};

/// Each value of `models.kind`: its heading, and what would improve such a model.
const KINDS: [(&str, &str, &str); 5] = [
    ("map", "Maps", "More lab samples, where the map is least sure."),
    (
        "soil",
        "Soil from scenes",
        "Lab samples from more fields, by one method and depth, taken within 45 days of a scene that shows the soil bare.",
    ),
    (
        "node",
        "Nodes",
        "Lab samples of your own soil, taken within 10 m of a node and 7 days of one of its readings. The shipped model was judged on lab blends, so its errors in a field may be larger.",
    ),
    (
        "photos",
        "Soil photos",
        "More photos of each class, taken in even light beside lab samples from different places.",
    ),
    (
        "zones",
        "Management zones",
        "An ECa survey, elevation, and clear scenes from several seasons.",
    ),
];

/// The node model's ways to a value.
const NODE_INPUTS: [(&str, &str); 8] = [
    ("lab", "Radio, by the lab curve"),
    ("topp", "Radio, by Topp’s curve"),
    ("soilx", "Radio, by the SoilX curve"),
    ("vnir", "Light, by the lab curve"),
    ("vnir-topp", "Light, by Topp’s curve"),
    ("vnir-soilx", "Light, by the SoilX curve"),
    ("3cl", "Radio and light, by 3CL"),
    ("3cl-vnir", "Light, by 3CL"),
];

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Content> {
    let sql =
        "SELECT * FROM models ORDER BY validated DESC, property, mae, input, method, depth_cm";
    let models: Vec<Model> = app.tables.select(sql, vec![]).await?;
    let (water, models): (Vec<_>, Vec<_>) =
        models.into_iter().partition(|model| model.kind == "water");
    let readings = farm.nodes.values().flat_map(|node| node.moisture());
    let methods: HashSet<_> = readings.filter_map(|row| row.method.as_deref()).collect();
    let is_spare = |model: &Model| {
        (&*model.kind, &*model.property) == ("node", "moisture") && !methods.contains(&*model.input)
    };
    let card = |(kind, title, advice): (&str, &str, &str)| {
        let of_kind = models.iter().filter(|model| model.kind == kind);
        let (candidates, own): (Vec<&Model>, Vec<&Model>) =
            of_kind.partition(|model| ["chosen", "compared"].contains(&&*model.status));
        let (doubtful, sound): (Vec<&Model>, Vec<&Model>) =
            own.iter().copied().partition(|model| verdict(model).0 == Status::Unwatched);
        let (spare, sound): (Vec<_>, Vec<_>) = sound.into_iter().partition(|model| is_spare(model));
        html! {
            @if !own.is_empty() {
                section id={ "kind-" (kind) } .card {
                    header { h2 { (title) } }
                    ul.rows { @for model in sound { (row(model)) } }
                    @if !spare.is_empty() {
                        details #spare {
                            summary { "Ways to moisture that no node is using now" }
                            ul.rows { @for model in spare { (row(model)) } }
                        }
                    }
                    @if !doubtful.is_empty() {
                        details id={ "doubtful-" (kind) } .doubtful {
                            summary { "Not validated, and so not used: " (properties(&doubtful)) }
                            ul.rows { @for model in doubtful { (row(model)) } }
                        }
                    }
                    @for map in &own { (contest(map, &candidates)) }
                    div.advice {
                        p { b { "To improve: " } (advice) }
                        @if kind == "map" { (sampling_plans(&own, farm, &app.tables.root)) }
                    }
                }
            }
        }
    };
    // The node model ships with every farm, but probes measure moisture without it.
    let has_radio_or_light = NODE_INPUTS.iter().any(|(input, _)| methods.contains(*input));
    let is_used = |kind: &str| kind != "node" || has_radio_or_light;
    let (used, unused): (Vec<_>, Vec<_>) = KINDS.into_iter().partition(|(kind, ..)| is_used(kind));
    let [used, unused] = [used, unused].map(|kinds| html! { @for kind in kinds { (card(kind)) } });
    let body = html! {
        header #heading .heading {
            h1 { "How far to trust the estimates" }
            p.muted { "Each model is judged on samples that were kept from it. Only one that clearly beats guessing reaches alerts and maps." }
        }
        @if used.0.is_empty() && water.is_empty() { section.card { p.empty { "No model is in use yet." } } }
        (used)
        @if !water.is_empty() { section #kind-water .card { header { h2 { "Moisture forecasts" } } (forecasts(water, asked)) } }
        @if !unused.0.is_empty() {
            details #unused { summary { "The model for radio and light nodes, which this farm is not using" } (unused) }
        }
    };
    Ok(Content::new("Models", body))
}

/// A plan needs fields, in which to spread its places where there is no map to lead it.
fn sampling_plans(maps: &[&Model], farm: &Farm, root: &Path) -> Markup {
    html! {
        @if farm.fields.is_empty() {
            p { "Once the farm has its fields’ boundaries, soilflow can plan where to take them." }
        } @else {
            @for property in BTreeSet::from_iter(maps.iter().map(|map| &*map.property)) {
                p { "To get the places for " (words::property(property)) ", run " (command(root, &["export", "sampling-plan", "--property", property])) }
            }
        }
    }
}

/// Each node's recent errors, beside those of taking its last reading for the forecast.
fn forecasts(mut models: Vec<Model>, asked: &Asked) -> Markup {
    models.sort_by_cached_key(|model| (model.input.clone(), model.depth_cm, model.method.clone()));
    let pages = Pages::of(asked, "forecasts", models.len(), 18);
    let rows = html! {
        @for series in pages.slice(&models).chunk_by(|one, other| (&one.input, one.depth_cm) == (&other.input, other.depth_cm)) {
            @for model in series {
                @let (status, label) = verdict(model);
                tr {
                    td { (parts::subject(Some(&model.input), None)) }
                    td { (words::dotted([words::depth(None, model.depth_cm).or(Some("Root zone".into())), model.method.clone()])) }
                    td { (parts::badge(status, label)) }
                    @for mae in [model.mae, model.baseline_mae] { td.number { @if let Some(mae) = mae { (error(model, mae.0)) } } }
                    td.number { @if let Some(share) = model.coverage { (percent(share.0)) " of " (model.samples) } }
                }
            }
            @if let Some(note) = &series[0].note { tr.remark { td.wide.muted.small colspan="6" { (note) } } }
        }
    };
    let headings = [
        "Node",
        "Forecast",
        "State",
        "#Typical error",
        "#If it stayed as last read",
        "#Inside the interval",
    ];
    html! { (parts::table("Moisture forecasts", &headings, rows)) (pages.links(asked)) }
}

fn properties(models: &[&Model]) -> String {
    let mut names: Vec<_> = models.iter().map(|model| words::property(&model.property)).collect();
    names.dedup();
    names.join(", ")
}

fn verdict(model: &Model) -> (Status, &'static str) {
    match &*model.status {
        "training" => (Status::Stale, "Training"),
        "waiting" => (Status::NoData, "Needs data"),
        "failed" => (Status::Warning, "Failed"),
        _ if model.validated => (Status::Well, "Validated"),
        // Zones describe a field, and predict nothing that a sample could be held out from.
        _ if model.kind == "zones" => (Status::Info, "Ready"),
        _ => (Status::Unwatched, "Not validated"),
    }
}

pub fn error(model: &Model, error: f64) -> String {
    let unit = Unit::of(model.unit.as_deref().unwrap_or_default());
    let number = significant(error * unit.factor, 2);
    if unit.label == "%" { number + "\u{a0}points" } else { unit.after(&number) }
}

/// What a model works from. The column `input` means something else for each kind.
fn source(model: &Model) -> String {
    let method = NODE_INPUTS.iter().find(|(input, _)| *input == model.input);
    match (&*model.kind, &*model.input, method) {
        ("node", _, Some((_, name))) => (*name).into(),
        ("map", ..) => "From lab samples".into(),
        ("soil", "any", _) => "No scene yet".into(),
        ("soil", sensor, _) => format!("From {sensor} spectra"),
        ("zones", field, _) => format!("Field {field}"),
        (_, other, _) => format!("From {other}"),
    }
}

fn row(model: &Model) -> Markup {
    let (status, label) = verdict(model);
    let name = if model.property == "any" {
        "Soil properties".into()
    } else {
        words::property(&model.property)
    };
    let about = [
        Some(source(model)),
        words::depth(model.depth_from_cm, model.depth_cm),
        model.method.clone(),
    ];
    let errors = model.mae.zip(model.baseline_mae).map(|(own, guess)| (own.0, guess.0));
    let hits = model.accuracy.zip(model.baseline_accuracy).map(|(own, guess)| (own.0, guess.0));
    html! {
        li.model {
            div {
                p.title { b { (name) } (parts::badge(status, label)) }
                p.muted.small { (words::dotted(about)) }
            }
            div {
                @if let Some((own, guess)) = errors {
                    p { "Typically off by " b { (error(model, own)) } ". Guessing the average is off by " (error(model, guess)) "." }
                }
                @if let Some((own, guess)) = hits {
                    p { "Right for " b { (percent(own)) } " of photos. Guessing the commonest class is right for " (percent(guess)) "." }
                }
                @if errors.or(hits).is_some() {
                    p.muted.small {
                        "Judged on " (words::counted(model.samples as usize, "held-out sample"))
                        @if let Some(coverage) = model.coverage { ", of which " (percent(coverage.0)) " fell inside their 90% interval" }
                        "."
                        @if let Some(r2) = model.r2 { (format!(" R²\u{a0}{r2:.2}.")) }
                    }
                }
                @if let Some(note) = &model.note { p.muted[model.validated].small[model.validated] { (words::capital(note)) } }
            }
            @if let Some((own, guess)) = errors.or(hits.map(|(own, guess)| (1.0 - own, 1.0 - guess))) { (bars(own, guess)) }
        }
    }
}

/// The model's error beside that of guessing.
fn bars(own: f64, guess: f64) -> Markup {
    let width = |error: f64| format!("{:.1}%", (62.0 * error / own.max(guess)).max(1.0));
    html! {
        svg.bars height="36" aria-hidden="true" {
            text y="12" { "Model’s error" } rect.own x="38%" y="4" height="9" rx="3" width=(width(own)) {}
            text y="31" { "Guessing" } rect x="38%" y="23" height="9" rx="3" width=(width(guess)) {}
        }
    }
}
