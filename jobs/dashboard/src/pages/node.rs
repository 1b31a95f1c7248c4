//! One node: its values, their history, and what it last sent.

use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_records::{Time, unit_of};
use soilflow_sql::Param;
use soilflow_tables::{Alert, Forecast, Latest, NodeEstimate, Reading};

use soilflow_water::MoistureForecast;

use super::{Asked, Content, alerts, parts, standing};
use crate::chart::{Chart, Point, Style, Trace};
use crate::farm::{Farm, Node, is_sensed};
use crate::history::{self, Bin, RANGES, Series, Window};
use crate::numbers::Amount;
use crate::{App, words};

/// The newest rows are looked for this far back, so that a long window costs no more for them.
const RECENT: Duration = Duration::from_secs(2 * 86_400);
const HALF_A_DAY: Duration = Duration::from_secs(43_200);
const EPISODES_LISTED: usize = 10;

const READINGS: &str = "SELECT * FROM readings WHERE node_id = $1 AND time > $2 AND time <= $3 ORDER BY time DESC, depth_cm LIMIT 8";
const ESTIMATES: &str = "SELECT * FROM node_estimates WHERE node_id = $1 AND time > $2 AND time <= $3 ORDER BY time DESC, property LIMIT 6";
const AHEAD: &str =
    "SELECT * FROM moisture_forecasts WHERE node_id = $1 AND root_depth_cm IS NULL ORDER BY time";
const EPISODES: &str = "SELECT * FROM alerts WHERE node_id = $1 AND (resolved_at > $2 OR resolved_at IS NULL) AND started_at <= $3
                        ORDER BY started_at DESC, alert_id LIMIT 500";

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Option<Content>> {
    let Some(node) = asked.get("id").and_then(|id| farm.nodes.get(id)) else { return Ok(None) };
    let id = &*node.id;
    let window = Window::new(asked, RANGES.into(), node.newest(), farm.now);
    let since = window.start.max(window.end - RECENT);
    let recent = || vec![Param::Text(id.into()), Param::Time(since), Param::Time(window.end)];
    let others = || node.rows.values.iter().filter(|row| !is_sensed(&row.property));
    let measured = || node.rows.root_zones().chain(node.rows.sensors());
    let sensed: Vec<_> = measured().map(|row| &*row.property).chain(["moisture"]).collect();
    let (mut bins, other_bins, readings, estimates, episodes, mut ahead) = tokio::try_join!(
        window.of_node(app, id, &sensed),
        async {
            if others().next().is_some() { window.of_estimates(app, id).await } else { Ok(vec![]) }
        },
        app.tables.select::<Reading>(READINGS, recent()),
        app.tables.select::<NodeEstimate>(ESTIMATES, recent()),
        app.tables.select::<Alert>(EPISODES, window.params(id)),
        app.tables.select::<MoistureForecast>(AHEAD, vec![Param::Text(id.into())]),
    )?;
    ahead.retain(|_| window.has_room_ahead());
    let of_sensors = bins.len();
    bins.extend(other_bins);
    let series = Series::all(&bins[..of_sensors]).into_iter().chain(others().map(Series::of_value));
    let place = farm.node(node);
    let elsewhere = node.reasons.iter().filter(|reason| !node.is_about_here(reason));
    let elsewhere = Vec::from_iter(elsewhere.filter_map(|reason| farm.finding(reason)));
    let past: Vec<_> = episodes
        .iter()
        .filter(|alert| alert.resolved_at.is_some())
        .take(EPISODES_LISTED)
        .cloned()
        .collect();

    let about = html! {
        "Node in " @if node.field_id.is_some() { (parts::subject(None, node.field_id.as_deref())) } @else { "no field" }
        @if let Some(at) = node.position { (format!(" · {:.5}, {:.5}", at.lat, at.lon)) }
    };
    let body = html! {
        (standing::heading(&place, about, farm, asked))
        @if !elsewhere.is_empty() {
            section #elsewhere .card { header { h2 { "Where it lay before" } } (standing::reasons(&elsewhere, place.noun, farm)) }
        }
        div #now .beside-tiles {
            ul #tiles .tiles {
                @for row in measured().chain(others()) { (tile(row, node, farm.now)) }
                (outlook(node, farm.now))
            }
            section #history .card {
                header { h2 { "History" } (window.controls(asked)) }
                (window.remark(&bins))
                @for series in series {
                    @let key = format!("{series:?} {}", window.key(asked));
                    (Chart { key, ..chart(node, series, &bins, &ahead, &episodes, &window) }.render())
                }
            }
        }
        (unvalidated(&estimates))
        @if !readings.is_empty() { section #readings .card { header { h2 { "Last readings" } } (table(&readings, node)) } }
        @if !past.is_empty() { section #past .card { header { h2 { "Last resolved alerts" } } (alerts::table(&past)) } }
    };
    Ok(Some(Content::new(id, body)))
}

fn tile(row: &Latest, node: &Node, now: Time) -> Markup {
    let is_stale = node.is_stale(row.time, now);
    html! {
        li.card.tile.stale[is_stale] {
            h2 { (Series::of_value(row).title()) }
            (standing::figure(row, &node.rows))
            p.muted.small { @if is_stale { b { "Stale: " } (row.basis) } @else { (words::capital(&row.basis)) } " " (parts::ago(row.time, now)) }
        }
    }
}

/// Its forecasts, and what would raise an alert.
fn outlook(node: &Node, now: Time) -> Markup {
    let is_current = |forecast: &&Forecast| !node.is_stale(Some(forecast.time), now);
    let forecasts: Vec<_> = node.rows.forecasts.iter().filter(is_current).collect();
    html! {
        @if !forecasts.is_empty() {
            li.card.tile { h2 { "Forecast" } @for forecast in forecasts { p { (words::forecast(forecast, now)) "." } } }
        }
        @if !node.rows.limits.is_empty() {
            li.card.tile {
                h2 { "What raises an alert" }
                @for limit in &node.rows.limits {
                    @if let Some(breach) = words::limit(limit) {
                        p { (breach) }
                    } @else {
                        p { "The rule “" (limit.rule) "” cannot fire" }
                    }
                    @if let Some(note) = &limit.note { p.muted.small { (note) } }
                }
            }
        }
    }
}

fn chart<'a>(
    node: &'a Node,
    series: Series<'a>,
    bins: &[Bin],
    ahead: &[MoistureForecast],
    episodes: &[Alert],
    window: &Window,
) -> Chart<'a> {
    let Series { property, depth_cm, .. } = series;
    let own = bins.iter().filter(|bin| {
        Series::of(bin) == series || bin.property == property && !is_sensed(property)
    });
    let doubt = if is_sensed(property) { "Failed a check" } else { "Not validated" };
    let mut traces = history::traces(own, ["Mean", "Lowest to highest", doubt]);
    let newest = node.rows.values.iter().filter(|row| Series::of_value(row) == series);
    let newest = newest.filter_map(|row| {
        let time = row.time.filter(|time| (window.start..=window.end).contains(time))?;
        Some(Point { time, value: row.value, low: row.low, high: row.high })
    });
    traces.push(Trace { style: Style::Dots, label: "Newest", points: newest.collect() });
    let ahead = ahead.iter().filter(|day| property == "moisture" && day.depth_cm == depth_cm);
    let noon = |day: &MoistureForecast| Point {
        time: day.time + HALF_A_DAY,
        value: Some(day.moisture),
        low: Some(day.low),
        high: Some(day.high),
    };
    let points: Vec<_> = ahead.map(noon).filter(|point| point.time > window.end).collect();
    let (start, end) = window.span(bins);
    let end = points.last().map_or(end, |point| point.time);
    traces.push(Trace { style: Style::Forecast, label: "Forecast of each day’s mean", points });
    let episodes = episodes
        .iter()
        .filter(|alert| series.is_judged_by(&alert.rule, &alert.property, alert.depth_cm));
    let span = |alert: &Alert| Some((alert.started_at?, alert.resolved_at.unwrap_or(window.end)));
    Chart {
        key: String::new(),
        title: series.title(),
        unit: unit_of(property),
        span: (start, end),
        traces,
        limits: series.limits(&node.rows).collect(),
        episodes: episodes.filter_map(span).collect(),
    }
}

fn unvalidated(estimates: &[NodeEstimate]) -> Markup {
    let is_newest =
        |row: &&NodeEstimate| estimates.first().is_some_and(|first| first.time == row.time);
    let rows = estimates.iter().filter(is_newest).filter(|row| !row.validated);
    let named = rows.map(|row| {
        (words::property(&row.property), Amount::new(row.value, row.low, row.high, &row.unit))
    });
    parts::unvalidated(named.collect())
}

/// With a column for each property that one of them has.
fn table(readings: &[Reading], node: &Node) -> Markup {
    let amounts = |row: &Reading| {
        [
            ("moisture", row.moisture, row.moisture_low, row.moisture_high),
            ("tension", row.tension, None, None),
            ("bulk_ec", row.bulk_ec, None, None),
            ("soil_temperature", row.soil_temperature, None, None),
        ]
    };
    let has = |name: &str| {
        readings
            .iter()
            .flat_map(amounts)
            .any(|(property, value, ..)| property == name && value.is_some())
    };
    let rows = html! {
        @for row in readings {
            // `trusted` is about the moisture, which a row may lack.
            @let is_sound = row.trusted || (row.moisture.is_none() && row.flags.is_empty());
            tr.doubtful[!is_sound] {
                td { (parts::clock(row.time)) }
                td.number { (words::depth(None, row.depth_cm).unwrap_or_default()) }
                @for (property, value, low, high) in amounts(row).into_iter().filter(|(property, ..)| has(property)) {
                    @let limit = node.rows.limits_on(property, row.depth_cm).next().map(|(_, threshold)| threshold);
                    td.number { @if value.is_some() { (parts::amount(Amount::new(value, low, high, unit_of(property)).beside(limit))) } }
                }
                td.wide.muted[is_sound] {
                    (if is_sound { "Trusted" } else if row.moisture.is_some() { "Not trusted" } else { "Flagged" })
                    @if !row.flags.is_empty() { ": " (row.flags.replace(',', ", ").replace('_', " ")) }
                }
            }
        }
    };
    let shown = readings.iter().take(1).flat_map(amounts).filter(|(property, ..)| has(property));
    let names: Vec<_> =
        shown.map(|(property, ..)| format!("#{}", words::property(property))).collect();
    let headings = ["Time", "#Depth"].into_iter().chain(names.iter().map(String::as_str));
    parts::table("Last readings", &Vec::from_iter(headings.chain(["Checks"])), rows)
}
