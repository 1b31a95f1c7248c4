//! One field's NDVI through the season.

use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_records::{Real, counted};
use soilflow_soil::FieldNdvi;

use super::{Asked, parts};
use crate::App;
use crate::chart::{Chart, Point, Style, Trace};
use crate::numbers::percent;

const DAY: Duration = Duration::from_secs(86_400);
const YEAR: Duration = Duration::from_hours(365 * 24);
/// A crop can come up or be cut in this time, so no line is drawn across it.
const LONGEST_LINE: Duration = Duration::from_hours(45 * 24);

/// Nothing for a field that no scene with red and near infrared covers.
pub async fn section(app: &App, field_id: &str, asked: &Asked) -> Result<Markup> {
    // The tiles of one pass overlap. The one that shows the field best stands for them.
    let order = "time, ndvi IS NULL, clear_share DESC, scene_id";
    let mut all: Vec<FieldNdvi> = app.tables.of_fields("field_ndvi", Some(field_id), order).await?;
    all.dedup_by_key(|row| row.time);
    let Some(last) = all.last() else { return Ok(html! {}) };
    let older = all.partition_point(|row| row.time < last.time - YEAR);
    let is_all = asked.get("ndvi") == Some("all");
    let rows = if is_all { &all[..] } else { &all[older..] };
    let (clear, hidden): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.ndvi.is_some());
    let choice = |label, value: Option<&str>| {
        let is_current = value.is_some() == is_all;
        html! { a href=(asked.with("ndvi", value)) aria-current=[is_current.then_some("true")] { (label) } }
    };
    let chart = Chart {
        key: format!("ndvi {is_all}"),
        title: "NDVI, from about 0.2 for bare soil to 0.9 for a closed crop".into(),
        unit: "",
        span: (rows[0].time - 3 * DAY, last.time + 3 * DAY),
        traces: traces(&clear),
        limits: Vec::new(),
        episodes: Vec::new(),
    };
    Ok(html! {
        section #ndvi .card {
            header {
                h2 { "Greenness" }
                @if older > 0 {
                    nav.segments aria-label="Span of NDVI" { (choice("Last year of scenes", None)) (choice("All", Some("all"))) }
                }
            }
            @if let Some((newest, ndvi)) = clear.last().and_then(|row| Some((row, row.ndvi?))) {
                p {
                    b { "NDVI " (format!("{:.2}", ndvi.0)) } " on " (parts::day_of(newest.time))
                    ", with " (percent(newest.clear_share.0)) " of the field clear."
                }
                div data-axis="[0,1]" { (chart.render()) }
            }
            @if !hidden.is_empty() {
                p.muted.small { "Left out: " (counted(hidden.len(), "scene")) " with too little of the field clear." }
            }
            @if clear.iter().any(|row| !row.has_cloud_mask) {
                p.muted.small { "In a scene that came with no cloud mask, thin cloud or shadow may lower the value." }
            }
        }
    })
}

fn traces(rows: &[&FieldNdvi]) -> Vec<Trace> {
    let trace = |style, label, numbers: fn(&FieldNdvi) -> [Option<Real>; 3]| {
        let mut points: Vec<Point> = Vec::new();
        for row in rows {
            let before = points.last().map(|point| point.time);
            if let Some(time) = before.filter(|time| time.distance(row.time) > LONGEST_LINE) {
                points.push(Point {
                    time: time + LONGEST_LINE,
                    value: None,
                    low: None,
                    high: None,
                });
            }
            let [value, low, high] = numbers(row);
            points.push(Point { time: row.time, value, low, high });
        }
        Trace { style, label, points }
    };
    vec![
        trace(Style::Extremes, "Middle 80% of the field", |row| [None, row.ndvi_p10, row.ndvi_p90]),
        trace(Style::Line, "Mean", |row| [row.ndvi, None, None]),
    ]
}
