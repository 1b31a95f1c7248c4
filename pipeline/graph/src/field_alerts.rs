//! Alerts about fields, from lab results, maps and scene models.
//!
//! A field has at most one open alert per rule. A lab result outranks an estimate, and a map,
//! which sees hot spots, outranks a field's mean from a scene.

use std::collections::BTreeSet;
use std::sync::Arc;

use soilflow_records::{Estimate, Limit, Real, Shared, Time, real, record};
use soilflow_settings::FieldRule;
use soilflow_tables::{Alert, ESTIMATED, FieldEstimate, Latest, MEASURED, Row};
use soilflow_watch::{chance_of_crossing, lab_episodes};

use crate::Collection;
use crate::combine::{cross, group, values};
use crate::limits::Land;
use crate::soil::{Drawn, Located, SoilSettings};

/// Fewer cells than this may be noise, unless they are all that the field has.
const LEAST_CELLS: usize = 3;

record! {
    /// What is known of one rule in one field, in falling order of weight.
    enum Evidence {
        Lab(Alert),
        Map(Option<Alert>),
        Scene(Option<Time>, Option<Alert>),
        /// The field's newest lab result.
        Sampled(Option<Time>),
    }
}

fn alert(
    rule: &FieldRule,
    field_id: &Arc<str>,
    limit: Limit,
    value: Real,
    time: Option<Time>,
    basis: &str,
) -> Alert {
    Alert {
        rule: rule.name.clone(),
        subject: field_id.clone(),
        started_at: time,
        resolved_at: None,
        fired_at: time,
        node_id: None,
        depth_cm: None,
        field_id: Some(field_id.clone()),
        property: rule.property.clone(),
        value,
        direction: Alert::direction(limit),
        threshold: limit.value(),
        basis: basis.into(),
        sample_id: None,
        probability: None,
        area_ha: None,
        low: None,
        high: None,
        severity: rule.severity.to_string().into(),
        alert_id: String::new(),
    }
}

fn rules_on<'a>(
    settings: &'a SoilSettings,
    property: &'a str,
    field_id: Option<&'a str>,
) -> impl Iterator<Item = &'a FieldRule> {
    settings
        .rules
        .iter()
        .filter(move |rule| rule.property == property && rule.scope.covers(field_id, None))
}

/// The episodes in the lab results. A sample that lies in no field is a subject of its own.
pub(crate) fn measured<'s>(
    samples: Collection<'s, Located>,
    settings: Collection<'s, SoilSettings>,
    land: Collection<'s, Land>,
) -> Collection<'s, Alert> {
    let watched = cross(samples, settings, |Located { sample, field_id }, settings| {
        let subject = field_id.clone().ok_or_else(|| Arc::<str>::from(sample.sample_id.as_str()));
        rules_on(settings, &sample.property, field_id.as_deref())
            .map(|rule| ((rule.clone(), subject.clone()), sample.clone()))
            .collect::<Vec<_>>()
    });
    let by_subject =
        group(watched, |_, samples| [samples.iter().copied().cloned().collect::<Arc<[_]>>()]);
    cross(by_subject, land, |((rule, subject), samples), land| {
        let (Ok(name) | Err(name)) = subject;
        let limit = land.limit(rule, subject.as_deref().ok());
        let episodes = lab_episodes(&samples.iter().collect::<Vec<_>>(), rule, limit).into_iter();
        let rows = episodes.filter_map(|episode| {
            Some(Alert {
                resolved_at: episode.resolved_at,
                field_id: subject.clone().ok(),
                sample_id: Some(episode.worst.sample_id.clone()),
                ..alert(rule, name, limit, episode.worst.value?, episode.started_at, MEASURED)
            })
        });
        rows.collect::<Vec<_>>()
    })
}

/// By rule and subject.
pub(crate) type OpenAlerts = Arc<BTreeSet<(String, Arc<str>)>>;

/// The alerts that lab results hold open. There is always exactly one.
pub(crate) fn open_by_lab<'s>(
    measured: Collection<'s, Alert>,
    settings: Collection<'s, SoilSettings>,
) -> Collection<'s, OpenAlerts> {
    let open = measured.flat_map(|alert| {
        alert.resolved_at.is_none().then_some(((), Some((alert.rule, alert.subject))))
    });
    values(group(open.concat(settings.map(|_| ((), None))), |(), open| {
        [Arc::new(open.iter().copied().flatten().cloned().collect())]
    }))
}

/// All alerts about fields.
pub(crate) fn rows<'s>(
    measured: Collection<'s, Alert>,
    maps: Collection<'s, Shared<Drawn>>,
    estimates: Collection<'s, FieldEstimate>,
    lab: Collection<'s, Latest>,
    settings: Collection<'s, SoilSettings>,
    land: Collection<'s, Land>,
) -> Collection<'s, Row> {
    let from_lab =
        measured.map(|alert| ((alert.rule.clone(), alert.subject.clone()), Evidence::Lab(alert)));
    let watched =
        cross(estimates.filter(|row| row.validated), settings.clone(), |row, settings| {
            rules_on(settings, &row.property, Some(&row.field_id))
                .map(|rule| (rule.clone(), row.clone()))
                .collect::<Vec<_>>()
        });
    let from_scenes = cross(watched, land, |(rule, row), land| {
        let estimate =
            Estimate { value: row.value?, low: row.low?, high: row.high?, validated: true };
        let limit = land.limit(rule, Some(&row.field_id));
        let chance = real(chance_of_crossing(estimate, limit));
        let found = Alert {
            probability: Some(chance),
            low: row.low,
            high: row.high,
            ..alert(rule, &row.field_id, limit, estimate.value, row.time, ESTIMATED)
        };
        Some((
            (rule.name.clone(), row.field_id.clone()),
            Evidence::Scene(row.time, (chance >= rule.probability).then_some(found)),
        ))
    });
    let sampled = cross(lab, settings, |row, settings| {
        let key = |rule: &FieldRule| {
            Some(((rule.name.clone(), row.field_id.clone()?), Evidence::Sampled(row.time)))
        };
        rules_on(settings, &row.property, row.field_id.as_deref())
            .filter_map(key)
            .collect::<Vec<_>>()
    });
    let evidence = from_lab
        .concat(maps.flat_map(|drawn| from_map(&drawn)))
        .concat(from_scenes)
        .concat(sampled);
    values(group(evidence, |_, evidence| weigh(evidence))).map(|alert| Row::Alert(alert.named()))
}

fn from_map(drawn: &Drawn) -> Vec<((String, Arc<str>), Evidence)> {
    let Some(rule) = &drawn.rule else { return Vec::new() };
    let evidence = drawn.fields.iter().filter_map(|field| {
        let past = field.past_limit.as_ref()?;
        // A map that was drawn from a result over the limit must not outlive that result's alert.
        let fires = past.likely_cells >= LEAST_CELLS.min(field.cells) && !past.was_open_by_lab;
        let found = Alert {
            probability: Some(past.highest_chance),
            area_ha: Some(past.likely_area_ha),
            low: past.interval.map(|(low, _)| low),
            high: past.interval.map(|(_, high)| high),
            ..alert(rule, &field.field_id, past.limit, past.furthest, drawn.model.time, ESTIMATED)
        };
        Some(((rule.name.clone(), field.field_id.clone()), Evidence::Map(fires.then_some(found))))
    });
    evidence.collect()
}

fn weigh(evidence: &[&Evidence]) -> Vec<Alert> {
    let mut alerts = Vec::new();
    let (mut map, mut scene, mut sampled) = (None, None, None);
    for item in evidence {
        match item {
            Evidence::Lab(alert) => alerts.push(alert.clone()),
            Evidence::Map(alert) => map = Some(alert),
            Evidence::Scene(time, alert) => scene = Some((*time, alert)),
            Evidence::Sampled(time) => sampled = Some(*time),
        }
    }
    // As in `latest`, a scene must be newer than the field's samples to speak for it.
    let scene = scene
        .filter(|(time, _)| sampled.is_none_or(|sampled| sampled.is_some() && *time > sampled));
    if alerts.iter().all(|alert| alert.resolved_at.is_some()) {
        alerts.extend(map.or(scene.map(|(_, alert)| alert)).cloned().flatten());
    }
    alerts
}
