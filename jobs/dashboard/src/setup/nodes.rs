//! Placing nodes, moving them, and taking them away.

use anyhow::{Context, Result, anyhow, bail, ensure};
use maud::{Markup, html};
use soilflow_records::{Field, Installation, Time};
use soilflow_setup::{Editor, NodeChange, Spot, Version};

use super::endpoints::Done;
use super::form::{LOCAL_TIME, Posted, typed};
use super::inputs::{self, card, danger, form, hidden, labelled, primary, required, select, text};
use super::{Facts, Step, Unlisted};
use crate::pages::Asked;
use crate::{FarmView, words};

const DEEPEST_CM: f64 = 1000.0;

pub fn page(facts: &Facts, unlisted: &[Unlisted], asked: &Asked) -> Result<Markup> {
    let stays = facts.stays.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    let nodes: Vec<_> = stays.chunk_by(|one, other| one.node_id == other.node_id).collect();
    let chosen = asked.get("node");
    if let Some(own) = nodes.iter().find(|own| Some(&*own[0].node_id) == chosen) {
        return Ok(of_node(facts, stays, own));
    }
    let is_listed = |id: &str| nodes.iter().any(|own| *own[0].node_id == *id);
    let unlisted: Vec<_> =
        unlisted.iter().map(|own| own.node_id.as_str()).filter(|id| !is_listed(id)).collect();
    let row = |id: &str, about: String| (Step::Nodes.about("node", id), id.to_string(), about);
    let lasts = nodes.iter().filter_map(|own| own.last());
    let id = chosen.or(unlisted.first().copied()).unwrap_or_default();
    let new = html! {
        (required("Node", "node_id", id, "Its id, spelt as in its readings."))
        (spot(facts, stays, None))
        (time(facts, "In the ground since", None, "Leave it blank if all its readings are from here."))
    };
    Ok(html! {
        @if !unlisted.is_empty() {
            (card("Reporting, but not placed", inputs::links(unlisted.iter().map(|id| row(id, String::new())))))
        }
        @if !nodes.is_empty() {
            (card(&words::counted(nodes.len(), "node"), html! {
                p.muted { "Choose one to move it, or to take it away." }
                (inputs::links(lasts.map(|stay| row(&stay.node_id, describe(facts, stay)))))
            }))
        }
        (card("Place a node", form(new, primary("add-node", "Add this node"))))
    })
}

fn field_of(view: &FarmView, stay: Option<soilflow_records::LonLat>) -> String {
    match stay.and_then(|place| Field::at(view.fields.iter(), place)) {
        Some(field) => format!("in {}", field.field_id),
        None => "in no field".into(),
    }
}

fn local(facts: &Facts, time: Time, format: &str) -> String {
    time.to_utc().with_timezone(&facts.zone()).format(format).to_string()
}

fn describe(facts: &Facts, stay: &Installation) -> String {
    words::dotted([
        Some(field_of(&facts.view, stay.position)),
        stay.depth_cm.map(|depth| format!("{depth}\u{a0}cm deep")),
        stay.since.map(|time| format!("since {}", local(facts, time, "%F %R"))),
        stay.until.map(|time| format!("until {}", local(facts, time, "%F %R"))),
    ])
}

fn time(facts: &Facts, label: &str, value: Option<Time>, hint: &str) -> Markup {
    let value = value.map(|time| local(facts, time, LOCAL_TIME));
    let hint = format!("In {}. {hint}", facts.zone());
    labelled(label, &hint, html! { input type="datetime-local" name="time" value=[value]; })
}

/// The three ways to say where a node lies, and its depth.
fn spot(facts: &Facts, stays: &[Installation], now: Option<&Installation>) -> Markup {
    let middles = html! {
        option value="" { "Choose…" }
        @for field in facts.view.fields.iter() {
            option value=(field.field_id) data-place=[Spot::middle_of(field).map(typed)] { (field.field_id) }
        }
    };
    let position = now.and_then(|stay| stay.position).map(typed).unwrap_or_default();
    let depth = now.and_then(|stay| stay.depth_cm).map(|own| own.to_string()).unwrap_or_default();
    html! {
        @if !facts.view.fields.is_empty() { (select("In the middle of a field", "field", "Or tap the map, or type its position.", middles)) }
        (inputs::map(&facts.view, stays, "position"))
        (text("Position", "position", &position, "Latitude and longitude, such as 39.1012, -96.6105"))
        (text("Depth in cm", "depth_cm", &depth, "Only for readings that give none."))
    }
}

fn of_node(facts: &Facts, all: &[Installation], own: &[Installation]) -> Markup {
    let (id, last, now) = (&own[0].node_id, &own[own.len() - 1], Some(facts.view.now));
    let subject = inputs::subject(id, &Version::of(&own));
    let reasons = [
        ("move", "It was moved: earlier readings stay where they were taken"),
        ("correct", "This is a correction: it has been here all along"),
    ];
    let moving = html! {
        (subject)
        fieldset.whole {
            legend { "What happened" }
            @for (value, label) in reasons {
                label.check { input type="radio" name="change" value=(value) checked[value == "move"]; (label) }
            }
        }
        (spot(facts, all, Some(last)))
        div data-when="change=move" { (time(facts, "Moved on", now, "")) }
    };
    let ending = html! {
        (subject) (hidden("change", "end"))
        (time(facts, "Taken away on", last.until.or(now), "Its alerts end then, and its readings are kept."))
    };
    let question =
        format!("Take {id} off the list? All its readings will then count towards no field.");
    html! {
        (card(&format!("Where {id} has been"), html! { ul.rows { @for stay in own { li { (words::capital(&describe(facts, stay))) } } } }))
        (card("Move it", form(moving, primary("change-node", "Save its place"))))
        (card("Take it away", form(ending, primary("change-node", "End its stay"))))
        (card("Listed by mistake", form(html! { (subject) (hidden("change", "unlist")) }, danger("change-node", "Take it off the list", &question))))
        p { a href=(Step::Nodes.address()) { "‹ All nodes" } }
    }
}

fn read_spot(form: &Posted, view: &FarmView) -> Result<Spot> {
    let middle = || Spot::middle_of(Field::named(view.fields.iter(), form.text("field")?)?);
    let position = form.places("position")?.pop().or_else(middle);
    let position =
        position.context("say where it lies: choose a field, tap the map, or type its position")?;
    let depth_cm = form.number("depth_cm")?;
    let is_possible = depth_cm.is_none_or(|depth| (0.0..=DEEPEST_CM).contains(&depth));
    ensure!(is_possible, "the depth is from 0 to {DEEPEST_CM} cm");
    Ok(Spot { position, depth_cm })
}

pub fn add(editor: &Editor, form: &Posted, view: &FarmView) -> Result<Done> {
    let (id, spot) = (form.required("node_id", "the node’s id")?, read_spot(form, view)?);
    editor.add_node(id, spot, form.time("time", view.time_zone)?)?;
    let field = field_of(view, Some(spot.position));
    Done::then(format!("Placed {id} {field}."), Step::Nodes.address())
}

pub fn change(editor: &Editor, form: &Posted, view: &FarmView) -> Result<Done> {
    let time = || form.time("time", view.time_zone)?.context("say when that was");
    let change = match form.exact("change") {
        "move" => NodeChange::Move(read_spot(form, view)?, time()?),
        "correct" => NodeChange::Correct(read_spot(form, view)?),
        "end" => NodeChange::End(time()?),
        "unlist" => NodeChange::Unlist,
        _ => bail!("say what happened to the node"),
    };
    let id = form.exact("subject");
    editor.change_node(id, &form.version(), change)?;
    let message = match change {
        NodeChange::Move(spot, _) | NodeChange::Correct(spot) => {
            format!("Placed {id} {}.", field_of(view, Some(spot.position)))
        }
        NodeChange::End(_) => format!("Ended the stay of {id}."),
        NodeChange::Unlist => format!("Took {id} off the list."),
    };
    Done::then(message, Step::Nodes.address())
}
