//! The methods from which a map's was chosen, for the Models page.

use maud::{Markup, html};
use soilflow_tables::Model;

use super::models::error;
use super::parts;
use crate::words;

/// The candidates for a map.
const METHODS: [(&str, &str); 7] = [
    ("kriging", "Kriging of the samples alone"),
    ("ensemble", "Ensemble on spectra"),
    ("boruta-plsr", "PLSR on selected bands"),
    ("boruta-elm", "Extreme learning machine on selected bands"),
    ("boruta-gbdt", "Gradient boosting on selected bands"),
    ("boruta-xgboost", "XGBoost on selected bands"),
    ("boruta-random-forest", "Random forest on selected bands"),
];

fn method_name(candidate: &Model) -> String {
    let known =
        |part| METHODS.iter().find(|(stored, _)| *stored == part).map_or(part, |(_, shown)| *shown);
    match candidate.input.strip_suffix("+kriging") {
        Some(learner) => format!("{}, with its residuals kriged", known(learner)),
        None => known(&*candidate.input).into(),
    }
}

/// Each method's error, and why the winner's is not the map's.
pub fn contest(map: &Model, candidates: &[&Model]) -> Markup {
    let own = Vec::from_iter(candidates.iter().filter(|other| other.model_id == map.model_id));
    let Some(chosen) = own.iter().find(|model| model.status == "chosen") else { return html! {} };
    let rows = html! {
        @for model in &own {
            tr {
                td.wrap { (method_name(model)) @if model.status == "chosen" { " " b { "(chosen)" } } }
                td.number { @if let Some(mae) = model.mae { (error(model, mae.0)) } }
                td.number { @if let Some(r2) = model.r2 { (format!("{r2:.2}")) } }
                td.wide.muted { (words::capital(model.note.as_deref().unwrap_or_default())) }
            }
        }
    };
    html! {
        details id={ "candidates-" (map.property) } {
            summary { "How the method for " (words::property(&map.property)) " was chosen" }
            @if let Some((whole, winner)) = map.mae.zip(chosen.mae) {
                p {
                    "The map’s error is " b { (error(map, whole.0)) } ". The winner’s " (error(chosen, winner.0))
                    " below was used to choose it, and so tends to flatter it. For the map’s own figure the "
                    "whole contest was held again without each group of samples, and judged on that group."
                }
            }
            (parts::table("Methods", &["Method", "#Error in the contest", "#R²", "Note"], rows))
        }
    }
}
