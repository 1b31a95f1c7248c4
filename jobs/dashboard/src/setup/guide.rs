//! The first steps, which the Farm page shows until a field has a reading.

use anyhow::Result;
use maud::{Markup, html};

use super::{Facts, Step, rules};
use crate::App;

/// Each step, and what it asks for.
const STEPS: [(Step, &str, &str); 5] = [
    (Step::Fields, "Add your fields", "Upload their boundaries, or draw them."),
    (Step::Nodes, "Place your nodes", "A probe counts towards the field that it lies in."),
    (Step::Rules, "Choose a rule", "Say how dry is too dry."),
    (Step::Destinations, "Say who is told", "By mail, in Slack or at a webhook."),
    (Step::Files, "Add readings", "Drop a logger’s file or a lab sheet."),
];

/// The readings of nodes that lie in no field.
const STRAYS: &str =
    "latest JOIN nodes ON latest.node_id = nodes.node_id WHERE latest.field_id IS NULL";

pub async fn guide(app: &App, may_edit: bool) -> Result<Markup> {
    let readings = "latest WHERE field_id IS NOT NULL AND value IS NOT NULL";
    if app.tables.count(readings, Vec::new()).await? > 0 {
        return Ok(html! {});
    }
    let has_strays = app.tables.count(STRAYS, Vec::new()).await? > 0;
    // A file that cannot be read is among the farm's problems already.
    let facts = Facts::load(app).await.ok();
    let is_finished = |step: Step| {
        facts.as_ref().is_some_and(|facts| match step {
            Step::Fields => !facts.view.fields.is_empty(),
            Step::Nodes => !facts.listed().is_empty() && !has_strays,
            Step::Rules => facts.rules.iter().any(rules::watches_water),
            Step::Destinations => !facts.destinations.is_empty(),
            _ => has_strays,
        })
    };
    let next = match STEPS.into_iter().find(|(step, ..)| !is_finished(*step)) {
        Some((Step::Fields, ..)) | None => (Step::Farm, "Set up the farm"),
        Some((step, task, _)) => (step, task),
    };
    Ok(html! {
        section #guide .card {
            header { h2 { "To begin" } }
            div.stack {
                ol.steps {
                    @for (step, task, how) in STEPS {
                        li.finished[is_finished(step)] {
                            @if may_edit { a href=(step.address()) { b { (task) } } } @else { b { (task) } }
                            @if is_finished(step) { span.visually-hidden { " (done)" } }
                            ". " span.muted {
                                @if step == Step::Nodes && has_strays { "Some report already, and lie in no field." } @else { (how) }
                            }
                        }
                    }
                }
                @if !may_edit {
                    p.muted { "An editor of this farm can do this." }
                } @else {
                    p.actions { a.button.primary href=(next.0.address()) { (next.1) } }
                }
            }
        }
    })
}
