//! The rows that come of how nodes now stand.

use soilflow_history::{Finding, NodeSettings, Recalibrations};
use soilflow_records::Time;
use soilflow_tables::{Forecast, Latest, Row};

use crate::combine::{cross, group, values};
use crate::latest::NODES_IN_STEP;
use crate::{Collection, Output, Step};

/// Yields each node's newest values, and puts out its open alerts, limits and forecasts.
pub(crate) fn report<'s>(
    findings: Collection<'s, Finding>,
    now: Collection<'s, Time>,
) -> Step<'s, Latest> {
    let silences = findings.clone().flat_map(|finding| match finding {
        Finding::Silence(alert, until) => Some((alert, until)),
        _ => None,
    });
    let silent = cross(silences, now, |(alert, until), now| {
        (alert.fired_at <= Some(*now) && until.is_none_or(|until| *now < until))
            .then(|| Row::Alert(alert.clone()))
    });
    let forecasts = findings.clone().flat_map(|finding| match finding {
        Finding::Forecast(forecast) => Some(forecast),
        _ => None,
    });
    let as_they_are = findings.clone().flat_map(|finding| match finding {
        Finding::Alert(alert) => Some(Output::Row(Row::Alert(alert))),
        Finding::Limit(limit) => Some(Output::Row(Row::LimitRow(limit))),
        Finding::Forecast(forecast) => Some(Output::Row(Row::Forecast(forecast))),
        Finding::Context(node, digest) => Some(Output::Context(node, digest)),
        Finding::Latest(_) | Finding::Silence(..) => None,
    });
    let rows = silent.concat(soonest(forecasts).map(Row::Forecast));
    Step {
        result: findings.flat_map(|finding| match finding {
            Finding::Latest(latest) => Some(latest),
            _ => None,
        }),
        outputs: rows.map(Output::Row).concat(as_they_are),
    }
}

/// Each field's forecast by each rule: the soonest among those that its nodes have made lately.
fn soonest(forecasts: Collection<'_, Forecast>) -> Collection<'_, Forecast> {
    let by_field = forecasts.flat_map(|row| Some(((row.field_id.clone()?, row.rule.clone()), row)));
    values(group(by_field, |_, rows| {
        let since = rows.iter().map(|row| row.time).max()? - NODES_IN_STEP;
        let due = |row: &&&Forecast| row.time.0 + (row.hours.0 * 3.6e9) as i64;
        let soonest = rows.iter().filter(|row| row.time >= since).min_by_key(due)?;
        Some(Forecast { node_id: None, ..(*soonest).clone() })
    }))
}

pub(crate) fn model_rows<'s>(
    settings: Collection<'s, NodeSettings>,
    recalibrations: Collection<'s, Recalibrations>,
) -> Collection<'s, Row> {
    cross(settings, recalibrations, soilflow_history::model_rows).map(Row::Model)
}
