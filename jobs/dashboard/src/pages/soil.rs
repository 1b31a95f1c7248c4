//! A field's soil properties: the newest of each, the history of one, and their changes.

use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use soilflow_records::{Real, Time};
use soilflow_sql::Param;
use soilflow_tables::{FieldChange, FieldEstimate, Latest};

use super::{Asked, parts};
use crate::chart::{Chart, Point, Style, Trace};
use crate::farm::status::Status;
use crate::farm::{Farm, Rows, is_sensed};
use crate::numbers::{Amount, Unit};
use crate::{App, words};

const MARGIN: Duration = Duration::from_secs(7 * 86_400);
const LEAST_AREA_HA: f64 = 0.01;

const ESTIMATES: &str = "SELECT * FROM field_estimates WHERE field_id = $1 ORDER BY time DESC NULLS LAST, property, model_id LIMIT 5000";
const CHANGES: &str = "SELECT * FROM field_changes WHERE field_id = $1 ORDER BY time DESC, property, depth_cm, method LIMIT 100";
const LAB_DAYS: &str = "
    SELECT property, method, depth_from_cm, depth_cm, min(time) AS time, median(value) AS median, min(value) AS least, max(value) AS most, bool_or(censored) AS censored
    FROM samples WHERE field_id = $1 AND time IS NOT NULL GROUP BY 1, 2, 3, 4, date_trunc('day', time) ORDER BY 5";

/// One day's results of one analyte, method and layer.
#[derive(Deserialize)]
struct LabDay {
    property: String,
    method: Option<String>,
    depth_from_cm: Option<Real>,
    depth_cm: Option<Real>,
    time: Time,
    median: Option<Real>,
    least: Option<Real>,
    most: Option<Real>,
    censored: bool,
}

/// Names a property by one method in one layer. Values of two such are never drawn together.
pub fn name(
    property: &str,
    method: Option<&str>,
    from_cm: Option<Real>,
    to_cm: Option<Real>,
) -> String {
    words::dotted([
        Some(words::property(property)),
        words::depth(from_cm, to_cm),
        method.map(String::from),
    ])
}

fn name_of(row: &Latest) -> String {
    name(&row.property, row.method.as_deref(), row.depth_from_cm, row.depth_cm)
}

fn name_of_estimate(row: &FieldEstimate) -> String {
    name(&row.property, row.method.as_deref(), row.depth_from_cm, row.depth_cm)
}

pub async fn section(app: &App, farm: &Farm, field_id: &str, asked: &Asked) -> Result<Markup> {
    let field = || vec![Param::Text(field_id.into())];
    let (estimates, changes, lab) = tokio::try_join!(
        app.tables.select::<FieldEstimate>(ESTIMATES, field()),
        app.tables.select::<FieldChange>(CHANGES, field()),
        app.tables.select::<LabDay>(LAB_DAYS, field())
    )?;
    let rows = farm.rows_of(field_id);
    let values: Vec<_> = rows.values.iter().filter(|row| !is_sensed(&row.property)).collect();
    let chosen = (values.iter().find(|row| Some(&*name_of(row)) == asked.get("soil")))
        .copied()
        .or_else(|| rows.alerts.iter().find_map(|alert| rows.value_of(alert)))
        .or_else(|| values.iter().copied().find(|row| rows.alert_on(row).is_some()))
        .or(values.first().copied());
    let lines = html! {
        @for row in &values {
            @let is_chosen = Some(*row) == chosen;
            tr.chosen[is_chosen] {
                td {
                    a href=(asked.with("soil", Some(&name_of(row)))) aria-current=[is_chosen.then_some("true")] { (words::property(&row.property)) }
                    p.muted.small { (method(row)) }
                }
                (cells(row, rows, &estimates))
            }
        }
    };
    Ok(html! {
        section #soil .card {
            header { h2 { "Soil" } }
            @if let Some(chosen) = chosen {
                div.halves {
                    (parts::table("Soil", &["Property", "#Field average", "Limit", "From"], lines))
                    (history(chosen, rows, &estimates, &lab))
                }
            } @else {
                p.empty { "This field has no lab result, and no validated estimate." }
            }
            @if !changes.is_empty() { (self::changes(&changes)) }
            (unvalidated(&estimates))
        }
    })
}

/// The layer and the lab method.
pub fn method(row: &Latest) -> String {
    words::dotted([
        words::depth(row.depth_from_cm, row.depth_cm),
        row.method.as_deref().map(String::from),
    ])
}

/// Three cells of a table: a value, its limits, and what it comes from.
pub fn cells(row: &Latest, rows: &Rows, estimates: &[FieldEstimate]) -> Markup {
    let map = estimates.iter().find(|other| {
        other.validated && other.mapped_share.is_some() && name_of_estimate(other) == name_of(row)
    });
    let (own_map, other_map) = match map {
        Some(map) if map.value == row.value => (Some(map), None),
        _ => (None, map),
    };
    html! {
        td.number {
            (parts::amount(Amount::of(row).beside(rows.threshold_near(row))))
            @if &*row.basis == "measured" && row.value.is_some() && row.low != row.high { p.muted.small { "some beyond the lab’s range" } }
            @if let Some(map) = other_map { p.muted.small { "the map’s mean is " (Amount::new(map.value, map.low, map.high, &map.unit)) } }
        }
        td {
            @for (limit, threshold) in rows.limits_on(&row.property, row.depth_cm) {
                p title=[limit.note.as_ref()] {
                    @if let Some(alert) = rows.alerts_on(row).find(|alert| alert.rule == limit.rule) { (parts::mark(Status::of(alert))) " " }
                    (if &*limit.direction == "below" { "at least " } else { "at most " }) (Unit::of(&row.unit).exact(threshold.0))
                }
            }
            @if let Some(area) = map.and_then(area_past_limit) { p.muted.small { (area) } }
        }
        td {
            @let samples = row.samples.map(|count| words::counted(count as usize, "sample"));
            @match samples {
                Some(samples) if &*row.basis == "measured" => { "Lab, " (samples) }
                None if &*row.basis == "measured" => "Lab",
                Some(samples) if own_map.is_some() => { "Map, made from " (samples) }
                Some(samples) => { "Scene, by a model of " (samples) }
                None => "Model",
            }
            p.muted.small {
                @if let Some(since) = row.since.filter(|since| row.time.is_some_and(|time| time.day() > since.day())) { (parts::date(since)) " to " }
                @if let Some(time) = row.time { (parts::date(time)) } @else { "undated" }
            }
        }
    }
}

/// `None` where it would be shown as no land at all.
fn area_past_limit(row: &FieldEstimate) -> Option<String> {
    let area = row.area_over_limit_ha.filter(|area| area.0 >= LEAST_AREA_HA)?;
    let (low, high) = (row.area_over_limit_low_ha, row.area_over_limit_high_ha);
    Some(format!("about {} past it on the map", Amount::new(Some(area), low, high, "ha")))
}

pub fn changes(rows: &[FieldChange]) -> Markup {
    parts::table(
        "Change between campaigns",
        &["Change in", "#By", "Between"],
        html! { @for row in rows { (change(row)) } },
    )
}

fn change(row: &FieldChange) -> Markup {
    let verdict = match row.low.zip(row.high) {
        None => "too few samples to tell it from chance",
        Some((low, _)) if low.0 > 0.0 => "a rise",
        Some((_, high)) if high.0 < 0.0 => "a fall",
        Some(_) => "may be chance",
    };
    html! {
        tr {
            td { (name(&row.property, row.method.as_deref(), row.depth_from_cm, row.depth_cm)) }
            td.number {
                (parts::amount(Amount::new(Some(row.change), row.low, row.high, &row.unit)))
                p.muted.small { (verdict) }
            }
            td {
                (parts::date(row.earlier_time)) " and " (parts::date(row.time))
                p.muted.small { (row.earlier_samples) " and " (words::counted(row.samples as usize, "sample")) }
            }
        }
    }
}

fn history(row: &Latest, rows: &Rows, estimates: &[FieldEstimate], lab: &[LabDay]) -> Markup {
    let title = name_of(row);
    let estimated = |is_wanted: fn(&FieldEstimate) -> bool| {
        let own = estimates
            .iter()
            .rev()
            .filter(|other| is_wanted(other) && name_of_estimate(other) == title);
        let point = |other: &FieldEstimate| {
            Some(Point {
                time: other.time?,
                value: Some(other.value?),
                low: other.low,
                high: other.high,
            })
        };
        own.filter_map(point).collect()
    };
    // A non-detect is stored as its bound, so a day that has one is not drawn.
    let measured = lab.iter().filter(|day| {
        !day.censored
            && name(&day.property, day.method.as_deref(), day.depth_from_cm, day.depth_cm) == title
    });
    let measured = measured.map(|day| Point {
        time: day.time,
        value: day.median,
        low: day.least,
        high: day.most,
    });
    let traces = vec![
        Trace {
            style: Style::Lab,
            label: "The day’s samples: median, lowest to highest",
            points: measured.collect(),
        },
        Trace {
            style: Style::Mapped,
            label: "The map’s mean, with 90% interval",
            points: estimated(|row| row.validated && row.mapped_share.is_some()),
        },
        Trace {
            style: Style::Dots,
            label: "Estimates of the field’s average, with 90% interval",
            points: estimated(|row| row.validated && row.mapped_share.is_none()),
        },
        Trace {
            style: Style::Doubtful,
            label: "Not validated",
            points: estimated(|row| !row.validated),
        },
    ];
    let times = || traces.iter().flat_map(|trace| &trace.points).map(|point| point.time);
    let Some((first, last)) = times().min().zip(times().max()) else {
        return html! { p.empty { (title) " has no dated value within the lab’s range to draw." } };
    };
    let margin = MARGIN.max(first.distance(last) / 20);
    let limits = rows.limits_on(&row.property, row.depth_cm).collect();
    let span = (first - margin, last + margin);
    Chart { key: title.clone(), title, unit: &row.unit, span, traces, limits, episodes: vec![] }
        .render_by_day()
}

/// The properties whose newest estimate is not validated.
fn unvalidated(estimates: &[FieldEstimate]) -> Markup {
    let mut seen = std::collections::HashSet::new();
    let newest = estimates.iter().filter(|row| seen.insert(name_of_estimate(row)));
    let rows: Vec<_> = newest.filter(|row| !row.validated).collect();
    parts::unvalidated(
        rows.iter()
            .map(|row| {
                (name_of_estimate(row), Amount::new(row.value, row.low, row.high, &row.unit))
            })
            .collect(),
    )
}
