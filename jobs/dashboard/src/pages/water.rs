//! When fields need water, and one field's root zone day by day.

use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_records::{Real, Time};
use soilflow_sql::Param;
use soilflow_water::WaterBalance;

use super::Asked;
use super::parts::{self, Pages};
use crate::chart::{Chart, Point, Style, Trace};
use crate::farm::Farm;
use crate::farm::advice::{Advice, Need};
use crate::numbers::{percent, significant};
use crate::{App, link};

const DAY: Duration = Duration::from_secs(86_400);
const DAYS_SHOWN: u32 = 30;
const FIELDS_PER_PAGE: usize = 10;
const BALANCE: &str = "SELECT * FROM water_balance WHERE subject = $1 AND time > $2 ORDER BY time";

/// The fields, the soonest to need water first.
fn ranked(farm: &Farm) -> Vec<Advice<'_>> {
    let mut fields: Vec<_> =
        farm.fields.iter().filter_map(|field| farm.advice(&field.field_id)).collect();
    fields.sort_by_key(|advice| {
        (
            advice.need,
            advice.row.due_earliest.is_none(),
            advice.row.due_earliest,
            &advice.row.field_id,
        )
    });
    fields
}

/// Which field is due first, if any is.
pub fn next(farm: &Farm) -> Option<String> {
    let first = ranked(farm).into_iter().find(|advice| matches!(advice.need, Need::Due(_)))?;
    Some(format!("{} {}", first.row.field_id, first.headline().to_lowercase()))
}

/// Nothing on a farm where no field has advice.
pub fn ranking(farm: &Farm, asked: &Asked) -> Markup {
    let fields = ranked(farm);
    let pages = Pages::of(asked, "water", fields.len(), FIELDS_PER_PAGE);
    let rows = html! {
        @for advice in pages.slice(&fields) {
            tr {
                td { b { (parts::subject(None, Some(&advice.row.field_id))) } }
                td.wide { (advice.headline()) @if let Some(when) = advice.when() { p.muted.small { (when) } } }
                @for part in 0..2 { td.number { @if let Some(amounts) = advice.amounts() { (parts::amount(amounts[part])) } } }
                td.wide.muted { (parts::prose(advice.row.missing.as_deref().or(advice.basis()).unwrap_or_default())) }
            }
        }
    };
    html! {
        @if fields.iter().any(|advice| advice.need != Need::FactMissing) {
            section #irrigation .card {
                header { h2 { "Next to irrigate" } }
                (parts::table("Irrigation", &["Field", "Advice", "#Apply", "#In all", "From"], rows))
                (pages.links(asked))
            }
        }
    }
}

pub async fn section(app: &App, farm: &Farm, field_id: &str) -> Result<Markup> {
    let Some(advice) = farm.advice(field_id) else { return Ok(html! {}) };
    let since = advice.row.time.unwrap_or(farm.now) - DAY * DAYS_SHOWN;
    let params = vec![Param::Text(format!("field {field_id}")), Param::Time(since)];
    let days: Vec<WaterBalance> = app.tables.select(BALANCE, params).await?;
    Ok(html! {
        section #water .card {
            header { h2 { "Water" } }
            div.beside-tiles[!days.is_empty()] { (summary(advice, farm.may_edit)) div { (charts(&days, farm)) } }
        }
    })
}

fn summary(advice: Advice, may_edit: bool) -> Markup {
    let row = advice.row;
    let (step, task) = match row.missing {
        Some(_) => ("fields", "Set its crop, planting date and soil"),
        None => ("irrigation", "Log an irrigation"),
    };
    html! {
        div.summary {
            p.figure { b { (advice.headline()) } }
            @if let Some(missing) = &row.missing { p { (parts::prose(missing)) } }
            @if let Some(when) = advice.when() { p { (when) } }
            @if let Some([depth, volume]) = advice.amounts() {
                p { "Apply " (parts::amount(depth)) ", which is " (parts::amount(volume)) "." }
                p.muted.small {
                    "That allows for " (percent(row.efficiency.0)) " reaching the roots"
                    @if let Some(rain) = row.rain_expected.filter(|rain| rain.0 >= 0.5) { ", and for " (significant(rain.0.round(), 3)) "\u{a0}mm of forecast rain" }
                    "."
                }
            }
            @if let Some((basis, time)) = advice.basis().zip(row.time) { p.muted.small { (basis) ", up to " (advice.day(time)) "." } }
            @if let Some(note) = &row.note { p.muted.small { (parts::prose(note)) } }
            @if may_edit { p { a.button href=(link("setup", [("step", step), ("field", &*row.field_id)])) { (task) } } }
        }
    }
}

fn charts(days: &[WaterBalance], farm: &Farm) -> Markup {
    let Some((first, last)) = days.first().zip(days.last()) else { return html! {} };
    let time =
        |day: &WaterBalance| Time::from(farm.date(day.time).and_time(Default::default()).and_utc());
    let span = (time(first) - DAY, time(last) + DAY);
    let (past, coming) = days.split_at(days.partition_point(|day| !day.forecast));
    let water = |style, label, days: &[WaterBalance]| {
        let point = |day: &WaterBalance| Point {
            time: time(day),
            value: Some(day.water),
            low: Some(day.low),
            high: Some(day.high),
        };
        Trace { style, label, points: days.iter().map(point).collect() }
    };
    let plain = |style, label, days: &[WaterBalance], value: fn(&WaterBalance) -> Option<Real>| {
        let point = |day| {
            Some(Point {
                time: time(day),
                value: Some(value(day).filter(|mm| mm.0 > 0.0)?),
                low: None,
                high: None,
            })
        };
        Trace { style, label, points: days.iter().filter_map(point).collect() }
    };
    // The forecast sets out from the last day that is known.
    let ahead = if coming.is_empty() { coming } else { &days[past.len().saturating_sub(1)..] };
    let stored = vec![
        water(Style::Line, "Water", past),
        water(Style::Forecast, "Forecast, with no irrigation", ahead),
        plain(Style::Capacity, "Field capacity", days, |day| Some(day.field_capacity)),
        plain(Style::Refill, "Refill line", days, |day| Some(day.refill)),
    ];
    let added = vec![
        plain(Style::Rain, "Rain", past, |day| day.rain),
        plain(Style::RainAhead, "Rain expected", coming, |day| day.rain),
        plain(Style::Irrigation, "Irrigation", days, |day| Some(day.irrigation)),
        plain(Style::Unlogged, "Wetting that was not logged", days, |day| Some(day.unlogged)),
    ];
    let depth = significant(past.last().unwrap_or(first).root_depth_cm.0, 2);
    let chart = |key: &str, title, traces| {
        Chart { key: key.into(), title, unit: "mm", span, traces, limits: vec![], episodes: vec![] }
            .render_by_day()
    };
    html! {
        (chart("root zone", format!("Water in the root zone, now {depth}\u{a0}cm deep"), stored))
        @if added.iter().any(|trace| !trace.points.is_empty()) { (chart("water added", "Rain and irrigation".into(), added)) }
    }
}
