//! A stretch of a node's or field's history, in bins that keep the least and the most.

mod field_mean;
mod series;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use soilflow_records::{NodeId, PROBE_PROPERTIES, Real, Time};
use soilflow_sql::Param;
use soilflow_tables::{NodeRow, ROOT_ZONE};

use crate::App;
use crate::chart::{Point, Style, Trace};
use crate::pages::{Asked, parts};
pub use series::Series;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// A length of history to choose.
#[derive(Clone, Copy)]
pub struct Range {
    key: &'static str,
    label: &'static str,
    pub length: Duration,
    bin_s: u64,
}

const fn range(key: &'static str, label: &'static str, length_s: u64, bin_s: u64) -> Range {
    Range { key, label, length: Duration::from_secs(length_s), bin_s }
}

const WEEK: Range = range("week", "Week", 7 * DAY, HOUR / 2);

pub const RANGES: [Range; 5] = [
    range("hour", "Hour", HOUR, 5),
    range("day", "Day", DAY, 300),
    WEEK,
    range("month", "Month", 30 * DAY, 2 * HOUR),
    range("year", "Year", 365 * DAY, DAY),
];

/// The stretch that a page shows.
pub struct Window {
    pub start: Time,
    pub end: Time,
    range: Range,
    choices: Vec<Range>,
    now: Time,
}

/// The readings of one series in one bin: the trusted ones, or the others.
#[derive(Clone, Deserialize)]
pub struct Bin {
    pub depth_cm: Option<Real>,
    pub property: String,
    /// That of a root zone.
    pub rule: Option<Arc<str>>,
    node_id: Option<NodeId>,
    /// Its place in time, counted in bins.
    bin: i64,
    trusted: bool,
    first: Time,
    last: Time,
    value: Real,
    low: Option<Real>,
    high: Option<Real>,
    least: Real,
    most: Real,
}

impl Window {
    /// It ends now, unless the page asks otherwise or the newest reading would fall before it.
    pub fn new(asked: &Asked, choices: Vec<Range>, newest: Option<Time>, now: Time) -> Window {
        let chosen = choices.iter().find(|range| Some(range.key) == asked.get("range"));
        let range = chosen.copied().unwrap_or(WEEK);
        let until = asked.get("until").and_then(|until| until.parse::<Time>().ok());
        let end = match (until, newest) {
            (Some(until), _) => until.min(now),
            (None, Some(newest)) if newest > now || newest < now - range.length => newest,
            _ => now,
        };
        Window { start: end - range.length, end, range, choices, now }
    }

    /// Whether it ends now, and is long enough for days of forecast to stand beside it.
    pub fn has_room_ahead(&self) -> bool {
        self.end >= self.now && (WEEK.length..=WEEK.length * 5).contains(&self.range.length)
    }

    /// Tells this window from the others that the page can show.
    pub fn key(&self, asked: &Asked) -> String {
        format!("{} {:?}", self.range.key, asked.get("until"))
    }

    /// `$1`, and the window as `$2` and `$3`.
    pub fn params(&self, subject: &str) -> Vec<Param> {
        vec![Param::Text(subject.into()), Param::Time(self.start), Param::Time(self.end)]
    }

    /// A node's readings of some properties, by depth, or for a root zone by rule.
    pub async fn of_node(&self, app: &App, node_id: &str, properties: &[&str]) -> Result<Vec<Bin>> {
        let rows = readings(properties, &format!("node_id = $1 AND {IN_WINDOW}"));
        app.tables
            .select(
                &binned(&rows, "property, depth_cm, rule", self.range.bin_s),
                self.params(node_id),
            )
            .await
    }

    /// A node's other estimates, by property.
    pub async fn of_estimates(&self, app: &App, node_id: &str) -> Result<Vec<Bin>> {
        let rows = format!(
            "SELECT property, validated AS trusted, time, value, low, high
             FROM node_estimates WHERE node_id = $1 AND property <> 'moisture' AND {IN_WINDOW}"
        );
        app.tables.select(&binned(&rows, "property", self.range.bin_s), self.params(node_id)).await
    }

    /// The mean of a field's nodes, for some properties.
    pub async fn of_field(
        &self,
        app: &App,
        field_id: &str,
        properties: &[&str],
    ) -> Result<Vec<Bin>> {
        let rows = readings(properties, &format!("field_id = $1 AND {IN_WINDOW}"));
        let trusted = format!("SELECT * FROM ({rows}) WHERE trusted");
        let sql = binned(&trusted, "node_id, property, depth_cm, rule", self.range.bin_s.max(HOUR));
        let field = || Param::Text(field_id.into());
        let params = vec![
            field(),
            Param::Time(self.start - field_mean::LONGEST_STEP),
            Param::Time(self.end),
        ];
        let left = "SELECT * FROM nodes WHERE field_id = $1 AND until IS NOT NULL";
        let (bins, left) = tokio::try_join!(
            app.tables.select::<Bin>(&sql, params),
            app.tables.select::<NodeRow>(left, vec![field()])
        )?;
        let mut means = field_mean::of(bins, &left);
        means.retain(|bin| bin.last > self.start);
        Ok(means)
    }

    /// The part of the window from the first reading on.
    pub fn span(&self, bins: &[Bin]) -> (Time, Time) {
        let first = bins.iter().map(|bin| bin.first).min().unwrap_or(self.start);
        (first.clamp(self.start, self.end - self.range.length / 12), self.end)
    }

    pub fn controls(&self, asked: &Asked) -> Markup {
        let later = self.end + self.range.length;
        let later = (later < self.now).then(|| later.to_string());
        html! {
            nav.controls aria-label="Period" {
                div.segments {
                    @for range in &self.choices {
                        a href=(asked.with("range", Some(range.key)))
                            aria-current=[(range.key == self.range.key).then_some("true")] { (range.label) }
                    }
                }
                div.segments {
                    a href=(asked.with("until", Some(&self.start.to_string()))) aria-label="Earlier" { "‹" span { " Earlier" } }
                    @if asked.get("until").is_some() {
                        a href=(asked.with("until", later.as_deref())) aria-label="Later" { span { "Later " } "›" }
                        a href=(asked.with("until", None)) { "Newest" }
                    }
                }
            }
        }
    }

    /// Says so if the window is empty, or lies in the past.
    pub fn remark(&self, bins: &[Bin]) -> Markup {
        html! {
            @if bins.is_empty() {
                p.empty { "No readings from " (parts::clock(self.start)) " to " (parts::clock(self.end)) "." }
            } @else if self.end < self.now {
                p.muted { "This is the past: it ends on " (parts::clock(self.end)) "." }
            }
        }
    }
}

/// A mean has an interval only if all its values have one.
const MEANS: &str = "avg(value) AS value,
    CASE WHEN count(low) = count(value) THEN avg(low) END AS low,
    CASE WHEN count(high) = count(value) THEN avg(high) END AS high";

const IN_WINDOW: &str = "time > $2 AND time <= $3";

/// The values of those of `PROBE_PROPERTIES` and of the root zones that are wanted, one to a row.
fn readings(wanted: &[&str], condition: &str) -> String {
    let select = |property: &&str| {
        let unflagged = |flags| format!("flags !~ '{flags}' AS trusted, {NO_INTERVAL}");
        let columns = match *property {
            "moisture" => "trusted, moisture_low AS low, moisture_high AS high".into(),
            "soil_temperature" => format!(
                "flags !~ 'future' AND (flags !~ 'out_of_soil' OR flags ~ 'frozen') AS trusted, {NO_INTERVAL}"
            ),
            "bulk_ec" => unflagged("future|frozen|bad_temperature|out_of_soil"),
            _ => unflagged("future|frozen|bad_temperature"),
        };
        format!(
            "SELECT node_id, depth_cm, time, CAST(NULL AS VARCHAR) AS rule, '{property}' AS property, {property} AS value, {columns} FROM readings WHERE {condition}"
        )
    };
    const NO_INTERVAL: &str = "CAST(NULL AS DOUBLE) AS low, CAST(NULL AS DOUBLE) AS high";
    let properties = PROBE_PROPERTIES.iter().filter(|property| wanted.contains(property));
    let root_zones = wanted.contains(&ROOT_ZONE).then(|| {
        format!(
            "SELECT node_id, CAST(NULL AS DOUBLE) AS depth_cm, time, rule, '{ROOT_ZONE}' AS property, moisture AS value,
                    true AS trusted, moisture_low AS low, moisture_high AS high FROM root_zone_readings WHERE {condition}"
        )
    });
    Vec::from_iter(properties.map(select).chain(root_zones)).join(" UNION ALL ")
}

fn binned(rows: &str, series: &str, bin_s: u64) -> String {
    format!(
        "SELECT {series}, trusted, bin, min(time) AS first, max(time) AS last, {MEANS}, min(value) AS least, max(value) AS most
         FROM (SELECT *, CAST(time AS BIGINT) / {bin_s}000000 AS bin FROM ({rows}))
         WHERE value IS NOT NULL GROUP BY {series}, trusted, bin"
    )
}

/// The traces of one series: its mean, its extremes, and what is not trusted, with these labels.
pub fn traces<'a>(bins: impl Iterator<Item = &'a Bin>, labels: [&'static str; 3]) -> Vec<Trace> {
    let mut bins: Vec<_> = bins.collect();
    bins.sort_by_key(|bin| bin.first);
    let (trusted, doubtful): (Vec<&Bin>, Vec<&Bin>) = bins.iter().partition(|bin| bin.trusted);
    let mean = |bin: &Bin| Point {
        time: bin.first + bin.first.distance(bin.last) / 2,
        value: Some(bin.value),
        low: bin.low,
        high: bin.high,
    };
    let extremes =
        |bin: &Bin| Point { value: None, low: Some(bin.least), high: Some(bin.most), ..mean(bin) };
    let varies = trusted.iter().any(|bin| bin.least < bin.most);
    let points = [
        (Style::Line, with_gaps(&trusted, mean)),
        (Style::Extremes, if varies { with_gaps(&trusted, extremes) } else { Vec::new() }),
        (Style::Doubtful, doubtful.into_iter().map(mean).collect()),
    ];
    let trace = |((style, points), label)| Trace { style, label, points };
    points.into_iter().zip(labels).map(trace).collect()
}

/// Breaks the line where it would bridge over three times the steps around it. Those on both
/// sides count, so that a node that changes its pace is not taken for a silent one.
fn with_gaps(bins: &[&Bin], point: impl Fn(&Bin) -> Point) -> Vec<Point> {
    let steps: Vec<_> = bins.windows(2).map(|pair| pair[0].first.distance(pair[1].first)).collect();
    let median = |steps: &[Duration]| {
        let mut steps = steps.to_vec();
        steps.sort();
        steps.get(steps.len().saturating_sub(1) / 2).copied()
    };
    let mut points = Vec::new();
    for (index, bin) in bins.iter().enumerate() {
        points.push(point(bin));
        let Some(&step) = steps.get(index) else { break };
        let before = median(&steps[index.saturating_sub(5)..index]);
        let after = median(&steps[index + 1..steps.len().min(index + 6)]);
        if before.max(after).is_some_and(|usual| step > usual * 3) {
            points.push(Point { time: bin.first + step / 2, value: None, low: None, high: None });
        }
    }
    points
}
