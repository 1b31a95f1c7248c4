//! The banner of what is wrong now.

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use soilflow_records::counted;

use crate::App;

/// So many are shown at once. The rest are folded away, up to [`MOST_LISTED`].
const MOST_SHOWN: usize = 3;
const MOST_LISTED: usize = 100;

#[derive(Deserialize)]
struct Problem {
    subject: String,
    problem: String,
}

pub async fn banner(app: &App) -> Result<Markup> {
    let query = format!(
        "SELECT subject, problem FROM problems ORDER BY since DESC, subject, problem LIMIT {MOST_LISTED}"
    );
    let problems: Vec<Problem> = app.tables.select(&query, Vec::new()).await?;
    let count = match problems.len() {
        MOST_LISTED => app.tables.count("problems", Vec::new()).await?,
        all => all,
    };
    let (shown, folded) = problems.split_at(problems.len().min(MOST_SHOWN));
    let list = |problems: &[Problem]| {
        html! { ul { @for it in problems { li { strong { (it.subject) } ": " (it.problem) } } } }
    };
    Ok(html! {
        @if count > 0 {
            section #problems role="alert" {
                h2 { "This farm has " (counted(count, "problem")) }
                (list(shown))
                @if !folded.is_empty() {
                    details {
                        summary { (count - shown.len()) " more" }
                        (list(folded))
                        @if count > problems.len() { p { "The table " code { "problems" } " has them all." } }
                    }
                }
            }
        }
    })
}
