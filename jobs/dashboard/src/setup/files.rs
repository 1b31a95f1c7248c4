//! Dropping a file, and taking it in.

use anyhow::{Result, anyhow};
use maud::{Markup, html};
use soilflow_records::Kind;
use soilflow_setup::Editor;

use super::endpoints::Done;
use super::form::Posted;
use super::inputs::{card, drop_zone, options, select};
use super::{Step, review};
use crate::words;

/// The commonest first.
const KINDS: [(Kind, &str); Kind::ALL.len()] = [
    (Kind::Probes, "Readings of probes or loggers"),
    (Kind::Samples, "A lab sheet"),
    (Kind::Weather, "Weather"),
    (Kind::Irrigation, "An irrigation log"),
    (Kind::Yield, "A yield map"),
    (Kind::Eca, "A conductivity (ECa) survey"),
    (Kind::Elevation, "Elevation"),
    (Kind::SoilMaps, "A soil map"),
    (Kind::Scenes, "A satellite scene"),
    (Kind::Drone, "A drone’s orthomosaic"),
    (Kind::Photos, "Photos of soil"),
    (Kind::Vnir, "Buried nodes’ VNIR rows"),
    (Kind::Chirps, "Buried nodes’ radio recordings"),
];

pub fn page() -> Markup {
    html! {
        (card("Add a file", html! {
            form #intake .form autocomplete="off" {
                (select("What it holds", "kind", "", options(KINDS.map(|(kind, label)| (kind.name(), label)), "")))
                (drop_zone("Drop or choose a file", "You see how it is read before anything is stored. Choose all the parts of a Shapefile or a scene together."))
                p.note.whole role="alert" data-outcome {}
            }
        }))
        div #review tabindex="-1" {}
        p.muted.small { "The " a href="inputs" { "Inputs page" } " lists what was taken in, and what could not be used." }
    }
}

pub fn kind(form: &Posted) -> Result<Kind> {
    form.exact("kind").parse().map_err(|cause: String| anyhow!(cause))
}

pub fn take_in(editor: &Editor, form: &Posted) -> Result<Done> {
    let (upload, choices) = (form.required("upload", "a file")?, review::choices(form)?);
    let taken = editor.take_in(upload, kind(form)?, &choices, &form.version())?;
    let name = match &taken.pieces[..] {
        [one] => one.name.clone(),
        several => words::counted(several.len(), "file"),
    };
    let message = match (taken.is_in_inbox, &taken.new_entry) {
        (true, None) => format!("The inbox has {name} already, so nothing has changed."),
        (true, Some(_)) => format!("Saved the mapping. {name} is being read again by it."),
        (false, _) => {
            format!("Took in {name}, with {}.", words::counted(taken.record_count(), "record"))
        }
    };
    Done::then(message, Step::Files.address())
}
