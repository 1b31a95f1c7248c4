//! How well each model did on samples that it had not seen, and what would improve it.

use std::collections::HashSet;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_tables::Model;

use super::{Content, parts};
use crate::farm::Farm;
use crate::farm::status::Status;
use crate::numbers::{Unit, percent, significant};
use crate::{App, words};

/// Each value of `models.kind`: its heading, and what would improve such a model.
const KINDS: [(&str, &str, &str); 5] = [
    (
        "map",
        "Maps",
        "More lab samples where the map is least sure. “soilflow export sampling-plan” says where to take them.",
    ),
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

pub async fn content(app: &App, farm: &Farm) -> Result<Content> {
    let sql =
        "SELECT * FROM models ORDER BY validated DESC, property, mae, input, method, depth_cm";
    let models: Vec<Model> = app.select(sql, vec![]).await?;
    let readings = farm.nodes.values().flat_map(|node| node.moisture());
    let methods: HashSet<_> = readings.filter_map(|row| row.method.as_deref()).collect();
    let is_spare = |model: &Model| {
        (&*model.kind, &*model.property) == ("node", "moisture") && !methods.contains(&*model.input)
    };
    let body = html! {
        header #heading .heading {
            h1 { "How far to trust the estimates" }
            p.muted { "Each model is judged on samples that were kept from it. Only one that clearly beats guessing reaches alerts and maps." }
        }
        @if models.is_empty() { section.card { p.empty { "No model is in use yet." } } }
        @for (kind, title, advice) in KINDS {
            @let (candidates, own): (Vec<_>, Vec<_>) = (models.iter().filter(|model| model.kind == kind))
                .partition(|model| ["chosen", "compared"].contains(&&*model.status));
            @let (doubtful, sound): (Vec<&Model>, Vec<&Model>) = own.iter().partition(|model| verdict(model).0 == Status::Unwatched);
            @let (spare, sound): (Vec<_>, Vec<_>) = sound.into_iter().partition(|model| is_spare(model));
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
                    @if !candidates.is_empty() {
                        details id={ "candidates-" (kind) } { summary { "The methods that were compared" } (comparison(&candidates)) }
                    }
                    p.advice { b { "To improve: " } (advice) }
                }
            }
        }
    };
    Ok(Content::new("Models", body))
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

fn error(model: &Model, error: f64) -> String {
    let unit = Unit::of(model.unit.as_deref().unwrap_or_default());
    let number = significant(error * unit.factor, 2);
    if unit.label == "%" { number + "\u{a0}points" } else { unit.after(&number) }
}

fn row(model: &Model) -> Markup {
    let (status, label) = verdict(model);
    let input = NODE_INPUTS.iter().find(|(input, _)| model.kind == "node" && *input == model.input);
    let input = input.map_or_else(|| format!("From {}", model.input), |(_, name)| (*name).into());
    let about =
        [Some(input), words::depth(model.depth_from_cm, model.depth_cm), model.method.clone()];
    let errors = model.mae.zip(model.baseline_mae).map(|(own, guess)| (own.0, guess.0));
    let hits = model.accuracy.zip(model.baseline_accuracy).map(|(own, guess)| (own.0, guess.0));
    html! {
        li.model {
            div {
                p.title { b { (words::property(&model.property)) } (parts::badge(status, label)) }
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
                        @if let Some(r2) = model.r2 { (format!(" R² {r2:.2}.")) }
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

fn comparison(candidates: &[&Model]) -> Markup {
    let rows = html! {
        @for model in candidates {
            tr {
                td { (words::property(&model.property)) }
                td { (model.input) @if model.status == "chosen" { " " b { "(chosen)" } } }
                td.number { @if let Some(mae) = model.mae { (error(model, mae.0)) } }
                td.number { @if let Some(r2) = model.r2 { (format!("{r2:.2}")) } }
                td.wrap.muted { (model.note.as_deref().unwrap_or_default()) }
            }
        }
    };
    parts::table("Methods", &["Property", "Method", "#Typical error", "#R²", "Note"], rows)
}
