//! Open alerts, past ones, and whether their notices got through.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::{Markup, html};
use soilflow_tables::{Alert, Notification};

use super::parts::{self, Pages};
use super::{Asked, Content, standing};
use crate::farm::Farm;
use crate::farm::status::Status;
use crate::times::Moment;
use crate::{App, words};

const PER_PAGE: usize = 20;

/// The newest event of each notice at each destination.
const NOTICES: &str = "
    SELECT * FROM (
        SELECT *, row_number() OVER (PARTITION BY notice_id, destination ORDER BY time DESC, event = 'queued', event = 'failing') AS age
        FROM (SELECT * FROM notifications WHERE notice_id IS NOT NULL ORDER BY time DESC LIMIT 500))
    WHERE age = 1 ORDER BY time DESC, notice_id, destination LIMIT 10";

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Content> {
    let open = Pages::of(asked, "open", farm.alerts.len(), PER_PAGE);
    let resolved = "alerts WHERE resolved_at IS NOT NULL";
    let past = Pages::of(asked, "past", app.tables.count(resolved, vec![]).await?, PER_PAGE);
    let sql =
        format!("SELECT * FROM {resolved} ORDER BY resolved_at DESC, alert_id {}", past.sql());
    let (episodes, notices) = tokio::try_join!(
        app.tables.select::<Alert>(&sql, vec![]),
        app.tables.select::<Notification>(NOTICES, vec![])
    )?;
    let body = html! {
        header #heading .heading {
            h1 { @if farm.alerts.is_empty() { "No open alerts" } @else { (words::counted(farm.alerts.len(), "open alert")) } }
            p.muted {
                @if !farm.alerts.is_empty() {
                    "Acknowledging an alert stops its reminders, until a lab result is worse. It stays open until the values clear it, or its node leaves the place."
                } @else if farm.limits().all(|limit| limit.threshold.is_none()) {
                    "But no rule sets a limit on anything yet, so none can fire."
                } @else {
                    "A node that sends nothing crosses no limit: " a href="nodes" { "see whether all are reporting" } "."
                }
            }
        }
        @if !farm.alerts.is_empty() {
            section #open .card aria-label="Open alerts" {
                ul.rows { @for alert in open.slice(&farm.alerts) { (standing::alert(alert, farm)) } }
                (open.links(asked))
            }
        }
        (idle_rules(farm))
        @if !episodes.is_empty() {
            section #past .card { header { h2 { "Resolved" } } (table(&episodes)) (past.links(asked)) }
        }
        section #notices .card {
            header { h2 { "Newest notices" } }
            @if notices.is_empty() {
                p.empty {
                    "None has been sent. Nobody is told of an alert unless the farm has a destination."
                    @if farm.may_edit { " " a href="setup?step=destinations" { "See the destinations" } "." }
                }
            } @else {
                (deliveries(&notices))
            }
        }
    };
    Ok(Content::new("Alerts", body))
}

/// Episodes that have ended.
pub fn table(episodes: &[Alert]) -> Markup {
    let rows = html! {
        @for alert in episodes {
            tr {
                td.wide {
                    (parts::mark(Status::of(alert))) " " (words::alert(alert))
                    @if let Some(why) = words::resolution(alert) { p.muted.small { (why) "." } }
                }
                td {
                    @if alert.node_id.is_none() && alert.field_id.is_none() { (alert.subject) }
                    @else { (parts::subject(alert.node_id.as_deref(), alert.field_id.as_deref())) }
                    @if alert.node_id.is_some() && alert.field_id.is_some() { " in " (parts::subject(None, alert.field_id.as_deref())) }
                }
                td { (parts::when(Moment::of_alert(alert))) }
                td { @if let Some((start, end)) = alert.started_at.zip(alert.resolved_at) { "for " (words::span(words::hours_between(start, end))) } }
            }
        }
    };
    parts::table("Resolved alerts", &["What", "Where", "Began", "Open"], rows)
}

fn idle_rules(farm: &Farm) -> Markup {
    let mut idle: BTreeMap<_, usize> = BTreeMap::new();
    for limit in farm.limits().filter(|limit| limit.threshold.is_none()) {
        *idle.entry((&limit.rule, limit.note.as_deref().unwrap_or_default())).or_default() += 1;
    }
    html! {
        @if !idle.is_empty() {
            section #idle .card {
                header { h2 { "Rules that cannot fire" } }
                ul.rows {
                    @for ((rule, note), places) in idle.into_iter().take(PER_PAGE) {
                        li.finding { (parts::mark(Status::Unwatched)) span { b { (rule) } ", in " (words::counted(places, "place")) ": " (note) } }
                    }
                }
            }
        }
    }
}

fn deliveries(notices: &[Notification]) -> Markup {
    let rows = html! {
        @for notice in notices {
            @let status = match &*notice.event { "delivered" => Status::Well, "queued" => Status::Stale, _ => Status::Warning };
            tr {
                td { (parts::badge(status, &words::capital(&notice.event))) }
                td { (notice.destination.as_deref().unwrap_or_default()) }
                td.wide {
                    (notice.rule) " at " (notice.subject)
                    @if let Some(depth) = words::depth(notice.depth_from_cm, notice.depth_cm) { ", " (depth) }
                    ": " (notice.status.as_deref().unwrap_or_default())
                    @if status == Status::Warning { p.muted { (notice.detail.as_deref().unwrap_or_default()) } }
                }
                td { (parts::clock(notice.time)) }
            }
        }
    };
    parts::table("Notices", &["State", "To", "About", "When"], rows)
}
