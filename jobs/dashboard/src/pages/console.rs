//! The SQL console.

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use axum::extract::State;
use axum::response::Html;
use maud::{Markup, html};

use super::Content;
use super::parts::prose;
use crate::http::{Failure, sql};
use crate::{App, Shared, words};

const ROWS_SHOWN: usize = 200;
const LETTERS_SHOWN: usize = 300;

const EXAMPLES: [(&str, &str); 7] = [
    (
        "Moisture now",
        "SELECT node_id, field_id, depth_cm, time,\n       round(value, 3) AS moisture, round(low, 3) AS low, round(high, 3) AS high\nFROM latest\nWHERE property = 'moisture' AND node_id IS NOT NULL\nORDER BY value",
    ),
    (
        "Fields by status",
        "SELECT field_id, status\nFROM field_status\nORDER BY urgency DESC, field_id",
    ),
    (
        "Daily means",
        "SELECT field_id, depth_cm, date_trunc('day', time) AS day, round(avg(moisture), 3) AS moisture\nFROM readings\nWHERE trusted AND time > now() - INTERVAL '7 days'\nGROUP BY 1, 2, 3\nORDER BY 1, 2, 3",
    ),
    (
        "Soil by field",
        "SELECT field_id, property, round(value, 1) AS value, unit, basis, method, time\nFROM latest\nWHERE node_id IS NULL AND property <> 'moisture'\nORDER BY 1, 2",
    ),
    (
        "Highest lead",
        "SELECT sample_id, field_id, time, value, unit, lon, lat\nFROM samples\nWHERE property = 'pb' AND NOT censored\nORDER BY value DESC\nLIMIT 20",
    ),
    (
        "Alerts by rule",
        "SELECT rule, subject, count(*) AS episodes, max(started_at) AS newest\nFROM alerts\nGROUP BY 1, 2\nORDER BY 3 DESC, 1, 2",
    ),
    (
        "Flagged readings",
        "SELECT node_id, flags, count(*) AS readings, max(time) AS newest\nFROM readings\nWHERE flags <> '' AND time > now() - INTERVAL '7 days'\nGROUP BY 1, 2\nORDER BY 3 DESC, 1, 2",
    ),
];

pub fn content(app: &App) -> Content {
    let mut tables = Vec::from_iter(app.tables.engine.layouts());
    tables.sort_by_key(|table| (table.name != "latest", table.name));
    let body = html! {
        header.heading {
            h1 { "Ask in SQL" }
            p.muted { "Queries only read. Here times are in UTC and moisture in m³/m³, as the tables hold them." }
        }
        div.console {
            div {
                form #console .card {
                    div.examples role="group" aria-label="Examples" {
                        @for (title, query) in EXAMPLES { button type="button" data-example=(query) { (title) } }
                    }
                    textarea #query name="query" rows="7" aria-label="Query" spellcheck="false" autocapitalize="off" required { (EXAMPLES[0].1) }
                    div.actions {
                        button.primary { "Run" }
                        button name="download" { "Download CSV" }
                        button type="button" name="stop" hidden { "Stop" }
                        span.muted.small { "Ctrl+Enter runs it" }
                    }
                    details.history open hidden { summary { "History" } ol {} }
                }
                section #answer .card aria-live="polite" hidden {}
            }
            aside.card.schema aria-label="Tables" {
                h2 { "Tables" }
                @for table in &tables {
                    details {
                        summary { code { (table.name) } }
                        p.small { (prose(table.description)) }
                        dl.small {
                            @for column in table.schema.fields() {
                                dt { code { (column.name()) } @if let Some(unit) = column.metadata().get("unit") { span.muted { " " (unit) } } }
                                dd.muted { @if let Some(comment) = column.metadata().get("comment") { (prose(comment)) } }
                            }
                        }
                    }
                }
            }
        }
    };
    Content::new("SQL", body)
}

/// `POST /preview`: the first rows of an answer, as a piece of the console's page.
pub async fn preview(State(app): Shared, body: String) -> Result<Html<String>, Failure> {
    let table = first_rows(&app, &sql::query_in(&body)?).await.map_err(Failure::bad_request)?;
    Ok(Html(table.into_string()))
}

async fn first_rows(app: &App, query: &str) -> Result<Markup> {
    let mut rows = app.console.rows(query, Vec::new()).await?;
    let (schema, mut count, mut lines) = (rows.schema(), 0, Vec::new());
    while count <= ROWS_SHOWN
        && let Some(batch) = rows.next().await
    {
        let batch = batch?;
        lines.push(lines_of(&batch.slice(0, batch.num_rows().min(ROWS_SHOWN - count)))?);
        count += batch.num_rows();
    }
    Ok(html! {
        p.muted {
            @if count > ROWS_SHOWN { "The first " (ROWS_SHOWN) " rows. The CSV has them all." } @else { (words::counted(count, "row")) }
        }
        div.scroll tabindex="0" role="region" aria-label="Answer" {
            table {
                thead { tr { @for column in schema.fields() { th.number[column.data_type().is_numeric()] { (column.name()) } } } }
                tbody { @for line in lines { (line) } }
            }
        }
    })
}

fn lines_of(batch: &RecordBatch) -> Result<Markup> {
    let options = FormatOptions::new().with_display_error(true);
    let formatters = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let formatters = formatters.collect::<Result<Vec<_>, _>>()?;
    let shorten = |text: String| match text.char_indices().nth(LETTERS_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    };
    Ok(html! {
        @for row in 0..batch.num_rows() {
            tr {
                @for (column, formatter) in batch.columns().iter().zip(&formatters) {
                    td.number[column.data_type().is_numeric()] {
                        @if column.is_null(row) { i.muted { "NULL" } } @else { (shorten(formatter.value(row).to_string())) }
                    }
                }
            }
        }
    })
}
