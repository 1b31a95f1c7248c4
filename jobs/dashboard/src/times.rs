//! Times on a page. `assets/page.js` rewrites each in the viewer's language, and an instant in their zone.

use maud::{Markup, Render, html};
use soilflow_records::Time;
use soilflow_tables::Alert;

/// A time, and what kind it is. Its value cannot tell: a reading may be taken at midnight UTC.
#[derive(Clone, Copy)]
pub enum Moment {
    /// Shown with its time of day, in the viewer's zone.
    Instant(Time),
    /// A calendar day, stored as its midnight in UTC. It is the same day in every zone.
    /// One that came with a time of day, as a scene does, is shown as the viewer's day.
    Date(Time),
}

impl Moment {
    /// When an alert began. Nodes and the water balance go by the clock, samples and scenes by the day.
    pub fn of_alert(alert: &Alert) -> Option<Moment> {
        let is_timed = alert.node_id.is_some() || alert.property == "irrigation";
        alert.started_at.map(if is_timed { Moment::Instant } else { Moment::Date })
    }
}

impl Render for Moment {
    fn render(&self) -> Markup {
        let (time, show, format) = match *self {
            Moment::Instant(time) => (time, "clock", "%F %R UTC"),
            Moment::Date(time) if time != time.day().start() => (time, "date", "%F"),
            Moment::Date(time) => (time, "calendar", "%F"),
        };
        html! { time datetime=(time) data-show=(show) { (time.to_utc().format(format)) } }
    }
}
