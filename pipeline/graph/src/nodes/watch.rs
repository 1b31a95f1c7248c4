//! Checks and alerts over each node's readings, and the rows that come of them.

use std::sync::Arc;

use soilflow_records::{Estimate, NODE_PROPERTIES, NodeId, Rule, Time, record, unit_of};
use soilflow_tables::{Alert, Latest, NodeEstimate, Reading, Row};
use soilflow_watch::{Episode, Flags, Site, Value, Watch};

use super::estimate::Estimated;
use super::fold::{Fold, fold};
use super::recalibrate::{Recalibrations, recalibrated_id};
use super::setup::Setup;
use super::{DayState, Mark, Part};
use crate::combine::cross;
use crate::latest::{ESTIMATED, MEASURED};
use crate::{Collection, Output, Step};

record! {
    pub(super) struct Context {
        rules: Arc<[Rule]>,
        recalibrations: Recalibrations,
        /// By property.
        model_ids: Arc<[Arc<str>]>,
    }

    /// A reading that has been through the checks.
    pub(super) struct Judged {
        reading: Arc<Estimated>,
        flags: Flags,
        trusted: bool,
        /// The model's outputs after recalibration.
        properties: Option<[Option<Estimate>; 6]>,
        model_ids: Arc<[Arc<str>]>,
        resolved: Vec<(Site, Episode)>,
    }
}

impl Context {
    fn recalibrated(&self, mut properties: [Option<Estimate>; 6]) -> [Option<Estimate>; 6] {
        for (&property, check) in self.recalibrations.iter() {
            if let Ok(fit) = &check.fit {
                properties[property] = properties[property].and_then(|raw| fit.apply(raw.value.0));
            }
        }
        properties
    }

    fn method(&self, property: usize) -> Option<Arc<str>> {
        match self.recalibrations.get(&property).filter(|check| check.fit.is_ok()) {
            Some(check) => check.method.as_deref().map(Into::into),
            None => Some("lab blend".into()),
        }
    }
}

impl Fold for Watch {
    type Context = Context;
    type Item = Arc<Estimated>;
    type Verdict = Judged;

    fn time(item: &Arc<Estimated>) -> Time {
        item.time
    }

    fn step(&mut self, context: &Context, reading: &Arc<Estimated>) -> Option<Judged> {
        let time = reading.time;
        let properties = reading.properties.map(|properties| context.recalibrated(properties));
        // The reading's own moisture is better than the model's, which comes first.
        let others =
            properties.iter().flatten().enumerate().skip(1).filter_map(|(property, estimate)| {
                let Estimate { value, low, high, .. } =
                    estimate.filter(|estimate| estimate.validated)?;
                let (interval, method) = (Some((low, high)), context.method(property));
                Some(Value {
                    property: NODE_PROPERTIES[property].into(),
                    time,
                    value,
                    interval,
                    method,
                })
            });
        let moisture = reading.moisture.as_ref().map(|moisture| Value {
            property: "moisture".into(),
            time,
            value: moisture.value,
            interval: moisture.interval,
            method: Some(moisture.method.clone()),
        });
        let checked = soilflow_watch::Reading {
            time,
            stay: reading.stay,
            site: reading.site.clone(),
            flags: reading.flags,
            temperature_c: reading.temperature_c,
            moisture,
            others: others.collect(),
        };
        let verdict = self.observe(checked, &context.rules);
        Some(Judged {
            reading: Arc::clone(reading),
            flags: verdict.flags,
            trusted: verdict.trusted,
            properties,
            model_ids: Arc::clone(&context.model_ids),
            resolved: verdict.resolved,
        })
    }

    fn from_day(state: DayState) -> Watch {
        state.watch
    }

    fn into_part(self) -> Part {
        Part::Watch(self)
    }
}

/// Yields each node's newest values, and puts out readings, estimates and alerts.
pub(crate) fn watch<'s>(
    estimated: Collection<'s, (NodeId, Arc<Estimated>)>,
    marks: Collection<'s, (NodeId, Mark)>,
    setups: Collection<'s, (NodeId, Setup)>,
    recalibrations: Collection<'s, Recalibrations>,
) -> Step<'s, Latest> {
    let contexts =
        cross(setups, recalibrations, |(node, Setup { settings, .. }), recalibrations| {
            let model_id = |property| match recalibrations.get(&property).map(|check| &check.fit) {
                Some(Ok(fit)) => recalibrated_id(settings, fit).into(),
                _ => settings.model_id().into(),
            };
            let model_ids = (0..NODE_PROPERTIES.len()).map(model_id).collect();
            [(
                node.clone(),
                Context {
                    rules: settings.rules.clone(),
                    recalibrations: recalibrations.clone(),
                    model_ids,
                },
            )]
        });
    let folded = fold::<Watch>(estimated, marks, contexts);
    let open_alerts = folded.heads.clone().flat_map(|(node, watch)| {
        watch
            .alerts()
            .filter_map(|(site, episode)| alert(&node, site, episode, None))
            .collect::<Vec<_>>()
    });
    let rows = folded.verdicts.flat_map(|(node, judged)| rows(&node, &judged)).concat(open_alerts);
    Step {
        result: folded.heads.flat_map(|(node, watch)| {
            watch.latest().map(|(site, value)| latest(&node, site, value)).collect::<Vec<_>>()
        }),
        outputs: rows.map(Output::Row).concat(folded.ends),
    }
}

fn rows(node: &NodeId, judged: &Judged) -> Vec<Row> {
    let Estimated { time, site, permittivity, moisture, temperature_c, .. } = &*judged.reading;
    let interval = moisture.as_ref().and_then(|moisture| moisture.interval);
    let mut rows = vec![Row::Reading(Reading {
        node_id: node.clone(),
        depth_cm: site.depth_cm,
        field_id: site.field_id.clone(),
        time: *time,
        permittivity: *permittivity,
        moisture: moisture.as_ref().map(|moisture| moisture.value),
        moisture_low: interval.map(|(low, _)| low),
        moisture_high: interval.map(|(_, high)| high),
        flags: judged.flags.to_string(),
        trusted: judged.trusted,
        method: moisture.as_ref().map(|moisture| moisture.method.clone()),
        soil_temperature: *temperature_c,
    })];
    for ((estimate, property), model_id) in
        judged.properties.iter().flatten().zip(NODE_PROPERTIES).zip(&*judged.model_ids)
    {
        rows.push(Row::NodeEstimate(NodeEstimate {
            node_id: node.clone(),
            time: *time,
            property: property.into(),
            value: estimate.map(|estimate| estimate.value),
            low: estimate.map(|estimate| estimate.low),
            high: estimate.map(|estimate| estimate.high),
            unit: unit_of(property).into(),
            validated: estimate.is_some_and(|estimate| estimate.validated)
                && !judged.flags.spoil_reading(),
            model_id: model_id.clone(),
        }));
    }
    rows.extend(
        judged
            .resolved
            .iter()
            .filter_map(|(site, episode)| alert(node, site, episode, Some(*time))),
    );
    rows
}

fn alert(node: &NodeId, site: &Site, episode: &Episode, resolved_at: Option<Time>) -> Option<Row> {
    let fired = episode.fired?;
    Some(Row::Alert(Alert {
        rule: episode.rule.name.clone(),
        subject: node.clone(),
        started_at: Some(episode.started_at),
        resolved_at,
        fired_at: Some(fired.at),
        node_id: Some(node.clone()),
        depth_cm: site.depth_cm,
        field_id: site.field_id.clone(),
        property: episode.rule.property.clone(),
        value: fired.value,
        direction: Alert::direction(episode.rule.limit),
        threshold: episode.rule.limit.value(),
        basis: if fired.is_estimate { ESTIMATED } else { MEASURED }.into(),
        sample_id: None,
        probability: None,
        area_ha: None,
    }))
}

fn latest(node: &NodeId, site: &Site, value: &Value) -> Latest {
    Latest {
        node_id: Some(node.clone()),
        field_id: site.field_id.clone(),
        depth_cm: site.depth_cm,
        property: value.property.clone(),
        time: Some(value.time),
        value: Some(value.value),
        low: value.interval.map(|(low, _)| low),
        high: value.interval.map(|(_, high)| high),
        unit: unit_of(&value.property).into(),
        basis: if value.interval.is_some() { ESTIMATED } else { MEASURED }.into(),
        method: value.method.clone(),
        depth_from_cm: None,
    }
}
