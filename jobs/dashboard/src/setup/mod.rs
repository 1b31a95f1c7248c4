//! Set-up in the browser: a page for each step, and the forms that they post.
//!
//! Each step's module has its page and what its forms do. `soilflow_setup` changes the files.

mod destinations;
mod endpoints;
mod farm;
mod fields;
mod files;
mod form;
mod guide;
mod inputs;
mod irrigation;
mod nodes;
mod renaming;
mod review;
mod rules;

use anyhow::Result;
use chrono_tz::Tz;
use maud::{Markup, html};
use serde::Deserialize;
use soilflow_records::Installation;
use soilflow_settings::Settings;
use soilflow_setup::{Destination, Editor, Irrigation, Rule};

use crate::pages::{Asked, Content};
use crate::{App, FarmView, link, words};
pub use endpoints::routes;
pub use guide::guide;

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Farm,
    Fields,
    Nodes,
    Rules,
    Destinations,
    Files,
    Irrigation,
}

impl Step {
    const ALL: [Step; 7] = [
        Step::Farm,
        Step::Fields,
        Step::Nodes,
        Step::Rules,
        Step::Destinations,
        Step::Files,
        Step::Irrigation,
    ];

    /// Its name in an address, its title, and what it is for.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Step::Farm => ("farm", "Name and time", "What the farm is called, and its time zone."),
            Step::Fields => ("fields", "Fields", "Their boundaries, and what grows on them."),
            Step::Nodes => ("nodes", "Nodes", "Where each probe or logger lies."),
            Step::Rules => ("rules", "Rules", "When the soil should raise an alert."),
            Step::Destinations => ("destinations", "Destinations", "Who is told of an alert."),
            Step::Files => ("files", "Data", "A logger’s file, a lab sheet, or any other input."),
            Step::Irrigation => ("irrigation", "Irrigation", "Water that you applied."),
        }
    }

    fn address(self) -> String {
        link("setup", [("step", self.words().0)])
    }

    /// The address of its page about one thing.
    fn about(self, key: &str, value: &str) -> String {
        link("setup", [("step", self.words().0), (key, value)])
    }
}

/// What the farm's files say. One that cannot be read keeps only its own step from being used.
struct Facts {
    view: FarmView,
    settings: Settings,
    stays: Result<Vec<Installation>>,
    rules: Vec<Rule>,
    destinations: Vec<Destination>,
    irrigations: Result<Vec<Irrigation>>,
}

impl Facts {
    async fn load(app: &App) -> Result<Facts> {
        let read = |editor: Editor, view| {
            Ok(Facts {
                view,
                settings: editor.settings()?,
                stays: editor.stays(),
                rules: editor.rules()?,
                destinations: editor.destinations()?,
                irrigations: editor.irrigations(),
            })
        };
        app.ask(move |host| read(host.editor()?, host.farm())).await?
    }

    /// The rows of `nodes.csv`, or none if it cannot be read.
    fn listed(&self) -> &[Installation] {
        self.stays.as_deref().unwrap_or_default()
    }

    fn zone(&self) -> Tz {
        self.settings.time_zone.unwrap_or(Tz::UTC)
    }
}

/// A node that reports, and that `nodes.csv` does not list.
#[derive(Deserialize)]
struct Unlisted {
    node_id: String,
}

pub async fn content(app: &App, asked: &Asked) -> Result<Content> {
    let step = Step::ALL.into_iter().find(|step| Some(step.words().0) == asked.get("step"));
    let step = step.unwrap_or(Step::Farm);
    let sql = "SELECT node_id FROM nodes WHERE NOT listed ORDER BY node_id";
    let unlisted: Vec<Unlisted> = match step {
        Step::Nodes => app.tables.select(sql, Vec::new()).await?,
        _ => Vec::new(),
    };
    let forms = Facts::load(app).await.and_then(|facts| match step {
        Step::Farm => Ok(farm::page(&facts)),
        Step::Fields => Ok(fields::page(&facts, asked)),
        Step::Nodes => nodes::page(&facts, &unlisted, asked),
        Step::Rules => Ok(rules::page(&facts, asked)),
        Step::Destinations => Ok(destinations::page(&facts)),
        Step::Files => Ok(files::page()),
        Step::Irrigation => irrigation::page(&facts, asked),
    });
    let (_, title, purpose) = step.words();
    let body = html! {
        header #heading .heading { h1 { "Set up: " (title.to_lowercase()) } p.muted { (purpose) } }
        nav #setup-steps .segments aria-label="Steps" {
            @for own in Step::ALL {
                a href=(own.address()) aria-current=[(own == step).then_some("page")] { (own.words().1) }
            }
        }
        // A live update would take away what is being typed.
        div #setup .stack data-kept {
            p #saved .note.good role="status" tabindex="-1" {}
            (forms.unwrap_or_else(|error| unusable(&error)))
            p.actions {
                @match Step::ALL.get(step as usize + 1).filter(|_| step != Step::Files) {
                    Some(next) => { a.button href=(next.address()) { "Next: " (next.words().1.to_lowercase()) " ›" } }
                    None => { a.button href="./" { "See the farm ›" } }
                }
            }
        }
    };
    Ok(Content::new(&format!("Set up: {}", title.to_lowercase()), body))
}

fn unusable(error: &anyhow::Error) -> Markup {
    html! {
        section.card {
            header { h2 { "This cannot be changed here yet" } }
            pre { (sentence(error)) }
        }
    }
}

/// An error for a person to read. A file's name keeps its small letter.
fn sentence(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    let is_file = text.split(' ').next().is_some_and(|word| word.contains(['.', '_']));
    let stop = if text.ends_with(['.', '?']) || text.contains('\n') { "" } else { "." };
    (if is_file { text } else { words::capital(&text) }) + stop
}
