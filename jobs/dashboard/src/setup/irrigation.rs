//! Logging an irrigation.

use anyhow::{Context, Result, anyhow};
use maud::{Markup, html};
use soilflow_records::Field;
use soilflow_setup::{Editor, Irrigation};

use super::endpoints::Done;
use super::form::Posted;
use super::inputs::{card, check, form, labelled, options, primary, select};
use super::{Facts, Step};
use crate::FarmView;
use crate::pages::{Asked, parts};

const SHOWN: usize = 10;

pub fn page(facts: &Facts, asked: &Asked) -> Result<Markup> {
    let logged = facts.irrigations.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    let fields = facts.view.fields.iter().map(|field| (&*field.field_id, &*field.field_id));
    let today = facts.view.now.to_utc().with_timezone(&facts.zone()).format("%F").to_string();
    let new = html! {
        (select("Field", "field", "", options(fields, asked.get("field").unwrap_or_default())))
        (labelled("Water applied, in mm", "Before losses. An inch is 25.4 mm.", html! { input name="applied" inputmode="decimal" required; }))
        (labelled("Date", "", html! { input type="date" name="date" value=(today) required; }))
        (labelled("Time of day", &format!("Optional. In {}.", facts.zone()), html! { input type="time" name="clock"; }))
        @if !logged.is_empty() {
            div.whole { (check("This corrects an entry of the same field and time. Enter 0 to take one back", "correction", "yes", false)) }
        }
    };
    let rows = html! {
        @for own in logged.iter().rev().take(SHOWN) {
            tr { td { (own.field_id) } td { (own.time) } td.number { (own.applied_mm) "\u{a0}mm" } }
        }
    };
    Ok(html! {
        (card("Log an irrigation", html! {
            @if facts.view.fields.is_empty() { p { a href=(Step::Fields.address()) { "Add a field" } " first." } }
            @else { (form(new, primary("log-irrigation", "Log it"))) }
        }))
        @if !logged.is_empty() { (card("Logged here last", parts::table("Irrigations", &["Field", "When", "#Applied"], rows))) }
    })
}

pub fn log(editor: &Editor, form: &Posted, view: &FarmView) -> Result<Done> {
    let field = Field::named(view.fields.iter(), form.exact("field")).context("choose a field")?;
    let date = form.day("date")?.context("give a date")?.start().to_utc().format("%F");
    let entry = Irrigation {
        field_id: field.field_id.to_string(),
        time: form.text("clock").map_or(date.to_string(), |clock| format!("{date} {clock}")),
        applied_mm: form.number("applied")?.context("give the water that was applied")?.to_string(),
    };
    editor.log_irrigation(&entry, form.text("correction").is_some())?;
    let Irrigation { field_id, time, applied_mm } = entry;
    Done::then(
        format!("Logged {applied_mm} mm on {field_id}, {time}."),
        Step::Irrigation.about("field", &field_id),
    )
}
