//! What a chart shows. `assets/chart.js` draws it.

use maud::{Markup, html};
use serde::Serialize;
use serde_json::json;
use soilflow_records::{Real, Time};
use soilflow_tables::LimitRow;

use crate::numbers::{Amount, Unit};

/// How a trace is drawn. Each is also the CSS class of its key in the legend.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// A line inside the band of its interval.
    Line,
    /// The band from the least to the most.
    Extremes,
    /// Dots with whiskers, in the colour of the line.
    Dots,
    /// Diamonds with whiskers.
    Lab,
    /// Squares with whiskers.
    Mapped,
    /// Grey crosses, which do not stretch the axis.
    Doubtful,
    /// A dashed line inside the band of its interval.
    Forecast,
    /// A thin line.
    Capacity,
    /// A line that is dashed like a limit.
    Refill,
    /// Bars, like the three after it.
    Rain,
    RainAhead,
    Irrigation,
    Unlogged,
}

/// One place on a trace, in the unit of the tables.
#[derive(Clone, Copy)]
pub struct Point {
    pub time: Time,
    pub value: Option<Real>,
    pub low: Option<Real>,
    pub high: Option<Real>,
}

pub struct Trace {
    pub style: Style,
    pub label: &'static str,
    /// In order of time. A point with no numbers is a gap.
    pub points: Vec<Point>,
}

pub struct Chart<'a> {
    /// Unique on the page. A chart that keeps it through an update keeps its zoom.
    pub key: String,
    pub title: String,
    pub unit: &'a str,
    pub span: (Time, Time),
    pub traces: Vec<Trace>,
    pub limits: Vec<(&'a LimitRow, Real)>,
    /// When alerts were open.
    pub episodes: Vec<(Time, Time)>,
}

/// Seconds, the three numbers to draw, and what to say of them.
#[derive(Serialize)]
struct Drawn(f64, [Option<f64>; 3], Option<String>);

fn seconds(time: Time) -> f64 {
    (time.0 / 1000) as f64 / 1e3
}

impl Chart<'_> {
    /// With points that are instants.
    pub fn render(self) -> Markup {
        self.figure(false)
    }

    /// With points that are calendar days, each given as its midnight in UTC.
    pub fn render_by_day(self) -> Markup {
        self.figure(true)
    }

    fn figure(mut self, is_dated: bool) -> Markup {
        let unit = Unit::of(self.unit);
        self.traces.retain(|trace| !trace.points.is_empty());
        self.limits.sort_by_key(|(limit, threshold)| (*threshold, &limit.rule));
        self.limits.dedup_by_key(|(_, threshold)| *threshold);
        let traces = self.traces.iter().map(|trace| {
            let points: Vec<_> = trace.points.iter().map(|point| self.drawn(point)).collect();
            json!({"style": trace.style, "label": trace.label, "dated": is_dated, "points": points})
        });
        let limits = self.limits.iter().map(|(limit, threshold)| {
            let label = format!("{}: {} {}", limit.rule, limit.direction, unit.exact(threshold.0));
            json!({"value": threshold.0 * unit.factor, "label": label})
        });
        let episodes = self.episodes.iter().map(|&(from, to)| [seconds(from), seconds(to)]);
        let spec = json!({
            "span": [seconds(self.span.0), seconds(self.span.1)],
            "unit": unit.label,
            "traces": Vec::from_iter(traces),
            "limits": Vec::from_iter(limits),
            "episodes": Vec::from_iter(episodes),
        });
        let has_band = |trace: &Trace| {
            [Style::Line, Style::Forecast].contains(&trace.style)
                && trace.points.iter().any(|point| point.low.is_some())
        };
        html! {
            figure.chart {
                figcaption { (self.title) @if !unit.label.is_empty() { span.muted { ", " (unit.label) } } }
                history-chart id={ "chart-" (blake3::hash(self.key.as_bytes()).to_hex()[..12]) }
                    data-spec=(spec) tabindex="0" role="group"
                    aria-label={ (self.title) ". The arrow keys read out its values." } {}
                ul.keys {
                    @for trace in &self.traces {
                        li class=[json!(trace.style).as_str()] { (trace.label) }
                        }
                    @if self.traces.iter().any(has_band) { li.band { "90% interval" } }
                    @if !self.limits.is_empty() { li.limit { "Limit" } }
                    @if !self.episodes.is_empty() { li.episode { "Alert" } }
                }
            }
        }
    }

    fn drawn(&self, point: &Point) -> Drawn {
        let Point { time, value, low, high } = *point;
        let amount = |value, low, high| Amount::new(value, low, high, self.unit);
        let text = match (value, low.zip(high)) {
            (Some(_), _) => Some(amount(value, low, high).to_string()),
            (None, Some(_)) if low != high => {
                let [least, most] = [low, high].map(|end| amount(end, None, None));
                Some(format!("{} to {}", least.number(), most.with_unit()))
            }
            (None, _) => None,
        };
        let factor = Unit::of(self.unit).factor;
        let rounded = |part: Option<Real>| Some((part?.0 * factor * 1e4).round() / 1e4);
        Drawn(seconds(time), [value, low, high].map(rounded), text)
    }
}
