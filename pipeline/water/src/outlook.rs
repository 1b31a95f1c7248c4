//! A node's rows in `moisture_forecasts`, `models` and `forecasts`.

use std::collections::BTreeMap;
use std::time::Duration;

use soilflow_records::{Day, Real, Time, counted, real};
use soilflow_tables::{Forecast, LimitRow, Model, NODES_IN_STEP, OPEN_ENDED_HOURS};
use soilflow_water_model::{Ahead, Drydown, LEADS, Node, Series, Source};

use crate::calendar::Calendar;
use crate::farm::NodeSetup;
use crate::graph::Limits;
use crate::{MoistureForecast, rounded};

/// A depth that lags its node by more than this has no part in its limits' forecasts.
const CURRENT: Duration = Duration::from_hours(36);
/// With fewer forecasts scored, beating the last reading may be luck.
const FEWEST_SCORED: u32 = 30;

#[derive(Default)]
pub(crate) struct NodeRows {
    pub moisture: Vec<MoistureForecast>,
    pub models: Vec<Model>,
    pub forecasts: Vec<Forecast>,
}

pub(crate) fn of(
    node: &Node,
    ahead: &Ahead,
    setup: &NodeSetup,
    limits: Option<&Limits>,
    today: Day,
    calendar: Calendar,
) -> NodeRows {
    let root_depth_cm = setup.plan.root_depth_cm(today);
    let outlook = node.outlook(ahead, root_depth_cm);
    let has_root_zone = outlook.root_zone.is_some();
    let depths = outlook.depths.iter().filter(|own| own.depth_cm.is_some() || !has_root_zone);
    let root_zone = outlook.root_zone.iter().map(|series| (series, Some(root_depth_cm)));
    let mut rows = NodeRows::default();
    for (series, root_depth_cm) in depths.map(|series| (series, None)).chain(root_zone) {
        rows.models.extend(models(series, setup));
        rows.moisture.extend(series.days.iter().map(|day| {
            MoistureForecast {
                node_id: setup.facts.node_id.clone(),
                depth_cm: series.depth_cm.map(real),
                time: calendar.start(Day(day.day)),
                moisture: rounded(day.moisture, 5),
                low: rounded(day.low, 5),
                high: rounded(day.high, 5),
                field_id: setup.facts.field_id.clone(),
                root_depth_cm: root_depth_cm.map(|depth| rounded(depth, 1)),
                days_ahead: day.days_ahead as i64,
                weather: match day.weather {
                    Source::Observed => "observed",
                    Source::Forecast => "forecast",
                    Source::Usual => "usual",
                    Source::None => "none",
                }
                .into(),
            }
        }));
    }
    if let Some(own) = limits {
        let drydowns = node.drydowns(ahead);
        rows.forecasts
            .extend(own.limits.iter().filter_map(|limit| forecast(limit, own, &drydowns)));
    }
    rows
}

/// The errors of forecasts like the present one: with the rain given, or with the usual rain.
fn models(series: &Series, setup: &NodeSetup) -> Vec<Model> {
    let is_given = series.days.first().is_some_and(|day| day.weather <= Source::Forecast);
    let (skills, weather) = match is_given {
        true => (series.skill_given_rain, "given the weather that followed"),
        false => (series.skill_usual_rain, "with no weather forecast"),
    };
    let capacity = match (setup.soil.given_capacity, series.capacity) {
        (Some(given), _) => format!("{given}, as set"),
        (None, (learnt, soakings)) => {
            format!("{learnt:.3}, after {}", counted(soakings as usize, "soaking"))
        }
    };
    let note = format!(
        "Recent errors {weather}. Field capacity {capacity}. Drying rate {:.4} for each mm of ET₀.",
        series.drying_rate
    );
    let row = |(lead, skill): (usize, Option<soilflow_water_model::Skill>)| {
        skill.map(|skill| Model {
            model_id: Some(format!("water-{}", setup.facts.node_id)),
            method: Some(format!("{} ahead", counted(lead, "day"))),
            note: Some(note.clone()),
            mae: Some(rounded(skill.mae, 5)),
            baseline_mae: Some(rounded(skill.baseline_mae, 5)),
            coverage: Some(rounded(skill.coverage, 3)),
            validated: skill.count >= FEWEST_SCORED && skill.mae < skill.baseline_mae,
            depth_cm: series.depth_cm.map(real),
            ..Model::new("water", &setup.facts.node_id, "moisture", skill.count as usize)
        })
    };
    LEADS.into_iter().zip(skills).filter_map(row).collect()
}

/// When the newest reading, drying as the model says, reaches a limit.
fn forecast(
    limit: &LimitRow,
    node: &Limits,
    drydowns: &[(Option<f64>, Drydown)],
) -> Option<Forecast> {
    let since = node.newest.iter().map(|(_, time, _)| *time).max()? - CURRENT;
    let current = |(depth_cm, time, moisture): &(Option<Real>, Time, Real)| {
        let (depth_cm, drydown) = drydowns.iter().find(|own| own.0.map(real) == *depth_cm)?;
        (*time >= since).then_some((*time, (*depth_cm, moisture.0, drydown)))
    };
    let (times, depths): (Vec<_>, Vec<_>) = node.newest.iter().filter_map(current).unzip();
    let (time, moisture, drydown) = match limit.root_depth_cm {
        Some(root_depth_cm) => {
            let (moisture, drydown) = Drydown::of_root_zone(&depths, root_depth_cm.0)?;
            (times.into_iter().max()?, rounded(moisture, 6), drydown)
        }
        None => {
            let index = depths.iter().position(|own| own.0.map(real) == limit.depth_cm)?;
            (times[index], real(depths[index].1), depths[index].2.clone())
        }
    };
    let threshold = limit.threshold?;
    let hours = drydown.hours((moisture - threshold).0)?;
    Some(Forecast {
        rule: limit.rule.clone(),
        node_id: limit.node_id.clone(),
        depth_cm: limit.depth_cm,
        field_id: limit.field_id.clone(),
        time,
        moisture,
        threshold,
        hours: rounded(hours.hours, 2),
        hours_low: rounded(hours.low, 2),
        hours_high: rounded(hours.high.min(OPEN_ENDED_HOURS), 2),
    })
}

/// A field's forecast by each rule: the soonest among those that its nodes have made lately.
pub(crate) fn soonest<'a>(of_nodes: impl Iterator<Item = &'a Forecast>) -> Vec<Forecast> {
    let mut by_rule: BTreeMap<&str, Vec<&Forecast>> = BTreeMap::new();
    of_nodes.for_each(|row| by_rule.entry(&row.rule).or_default().push(row));
    let soonest = |rows: Vec<&Forecast>| {
        let since = rows.iter().map(|row| row.time).max()? - NODES_IN_STEP;
        let due = |row: &&Forecast| row.time.0 + (row.hours.0 * 3.6e9) as i64;
        let soonest = rows.into_iter().filter(|row| row.time >= since).min_by_key(due)?;
        Some(Forecast { node_id: None, ..soonest.clone() })
    };
    by_rule.into_values().filter_map(soonest).collect()
}
