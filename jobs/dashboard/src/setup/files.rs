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

/// These are offered first.
const COMMONEST: [Kind; 11] = [
    Kind::Probes,
    Kind::Samples,
    Kind::Weather,
    Kind::Irrigation,
    Kind::Yield,
    Kind::Eca,
    Kind::Elevation,
    Kind::SoilMaps,
    Kind::Scenes,
    Kind::Drone,
    Kind::Photos,
];

pub fn page() -> Markup {
    let others = Kind::ALL.into_iter().filter(|kind| !COMMONEST.contains(kind));
    let kinds = COMMONEST.into_iter().chain(others).map(|kind| (kind.name(), kind.title()));
    html! {
        (card("Add a file", html! {
            form #intake .form autocomplete="off" {
                (select("What it holds", "kind", "", options(kinds, "")))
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
