//! Each field's one value for a property, and its change, from its samples or from their map.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_engine::{Collection, Graph};
use soilflow_lab::{History, Land, Mean, difference, mean, newest};
use soilflow_records::{
    Analyte, DepthRange, Estimate, LocatedSample, Sample, Shared, Time, record,
};
use soilflow_tables::{ESTIMATED, FieldChange, FieldEstimate, Latest, MEASURED};

use crate::ground::Ground;
use crate::latest::{FieldValue, from_estimate};
use crate::maps::{Drawn, LEAST_MAPPED_SHARE, MappedField, Points, places, points};

/// With fewer point samples than this, a map neither compares a campaign nor outranks a composite.
const LEAST_POINTS: usize = 5;

record! {
    /// The results that may be pooled: of one field, layer and analyte.
    pub(crate) struct Series {
        pub field_id: Arc<str>,
        pub depth: Option<DepthRange>,
        pub analyte: Analyte,
    }

    /// What a series says of its field.
    pub(crate) struct Sampled {
        pub series: Series,
        /// The results that count now.
        pub current: Shared<Vec<Sample>>,
        /// Their mean.
        pub value: Latest,
        /// From each campaign to the next.
        changes: Vec<FieldChange>,
        /// The campaign before the current one, if a map can compare the two.
        pub earlier: Option<Shared<Points>>,
        /// Later samples by another method cover the field.
        is_outdated: bool,
    }

    /// All that comes of a series and its map.
    struct Figures {
        mapped: Option<FieldEstimate>,
        value: Option<FieldValue>,
        changes: Vec<FieldChange>,
    }
}

impl Sampled {
    /// Whether a map, which knows only point samples, would overlook most of what is known of the field.
    pub fn rests_on_composite(&self) -> bool {
        let points = self.current.iter().filter(|sample| is_point(sample)).count();
        points < self.current.len().min(LEAST_POINTS)
    }

    /// Its current results.
    pub fn located(self) -> Vec<LocatedSample> {
        let field_id = Some(self.series.field_id);
        let locate =
            |sample: &Sample| LocatedSample { sample: sample.clone(), field_id: field_id.clone() };
        self.current.iter().map(locate).collect()
    }
}

fn is_point(sample: &Sample) -> bool {
    sample.place.point().is_some()
}

pub(crate) fn sampled<'s>(
    samples: Collection<'s, LocatedSample>,
    grounds: Collection<'s, (Arc<str>, Ground)>,
) -> Collection<'s, Sampled> {
    let by_property = samples.flat_map(|LocatedSample { sample, field_id }| {
        Some(((field_id?, sample.depth, sample.property.clone()), sample))
    });
    let all =
        by_property.group(|_, all| [Shared::new(all.iter().copied().cloned().collect::<Vec<_>>())]);
    let by_field = all.map(|((field_id, depth, _), samples)| (field_id, (depth, samples)));
    by_field.join(grounds, |field_id, (depth, samples), ground| {
        let land = ground.land(samples.len());
        let mut by_analyte: BTreeMap<Analyte, Vec<&Sample>> = BTreeMap::new();
        for sample in samples.iter() {
            by_analyte.entry(sample.analyte()).or_default().push(sample);
        }
        let histories: Vec<_> = by_analyte.values().map(|own| History::new(own, &land)).collect();
        let sampled = by_analyte.keys().zip(&histories).map(|(analyte, history)| {
            let series =
                Series { field_id: field_id.clone(), depth: *depth, analyte: analyte.clone() };
            let is_outdated = histories.iter().any(|other| history.is_outdated_by(other, &land));
            sum_up(&series, history, &land, is_outdated)
        });
        sampled.collect::<Vec<_>>()
    })
}

fn sum_up(series: &Series, history: &History, land: &Land, is_outdated: bool) -> Sampled {
    let Series { field_id, depth, analyte } = series;
    let (current, campaigns) = (history.current(), history.campaigns());
    let (depth_from_cm, depth_cm) = depth.map(|depth| (depth.top_cm, depth.bottom_cm)).unzip();
    let Mean { value, low, high } = mean(current, land);
    let value = Latest {
        node_id: None,
        field_id: Some(field_id.clone()),
        depth_cm,
        property: analyte.property.as_str().into(),
        time: newest(current),
        value,
        low,
        high,
        unit: analyte.unit.as_str().into(),
        basis: MEASURED.into(),
        method: analyte.method.as_deref().map(Into::into),
        depth_from_cm,
        samples: Some(current.len() as i64),
        since: current.iter().map(|sample| sample.time).min().flatten(),
    };
    let change = |pair: &[&[&Sample]]| {
        let found = difference(pair[0], pair[1], land)?;
        let (low, high) = found.interval.unzip();
        Some(FieldChange {
            field_id: field_id.clone(),
            property: analyte.property.clone(),
            method: analyte.method.clone(),
            depth_from_cm,
            depth_cm,
            earlier_time: newest(pair[0])?,
            time: newest(pair[1])?,
            change: found.value,
            low,
            high,
            unit: analyte.unit.clone(),
            basis: MEASURED.into(),
            earlier_samples: pair[0].len() as i64,
            samples: pair[1].len() as i64,
        })
    };
    let can_be_mapped = |campaign: &[&Sample]| {
        campaign.len() >= LEAST_POINTS && campaign.iter().all(|sample| is_point(sample))
    };
    let earlier = match campaigns[..] {
        [.., earlier, last] if last == current && can_be_mapped(earlier) && can_be_mapped(last) => {
            Some(points(earlier)).filter(|points| places(points) >= LEAST_POINTS).map(Shared::new)
        }
        _ => None,
    };
    Sampled {
        series: series.clone(),
        current: Shared::new(current.iter().copied().cloned().collect()),
        value,
        changes: campaigns.windows(2).filter_map(change).collect(),
        earlier,
        is_outdated,
    }
}

/// Keeps the rows of `field_estimates` and `field_changes` that come of samples. Returns the former,
/// and each series' value.
pub(crate) fn figures<'s>(
    graph: &Graph<'s>,
    sampled: Collection<'s, Sampled>,
    maps: Collection<'s, Shared<Drawn>>,
) -> (Collection<'s, FieldEstimate>, Collection<'s, FieldValue>) {
    let mapped = maps.filter(|drawn| drawn.is_first).flat_map(|drawn| {
        let keyed = |field: &MappedField| {
            let (depth, analyte) = (drawn.model.depth, drawn.model.analyte.clone());
            let series = Series { field_id: field.field_id.clone(), depth, analyte };
            (series, (estimate(&drawn, field), field.change))
        };
        drawn.fields.iter().map(keyed).collect::<Vec<_>>()
    });
    let by_series = sampled.key_by(|sampled| sampled.series.clone());
    let figures = by_series
        .cogroup(mapped, |_, lab, map| [reconcile(lab.first().copied(), map.first().copied())])
        .values();
    let mapped = figures.clone().flat_map(|figures| figures.mapped);
    graph.table(mapped.clone());
    graph.table(figures.clone().flat_map(|figures| figures.changes));
    (mapped, figures.flat_map(|figures| figures.value))
}

/// A field's mean on a map, and its area past the first rule's limit.
fn estimate(drawn: &Drawn, field: &MappedField) -> FieldEstimate {
    let model = &drawn.model;
    let area = field.past_limit.as_ref().and_then(|past| past.area_ha);
    FieldEstimate {
        field_id: field.field_id.clone(),
        time: model.time,
        property: model.analyte.property.clone(),
        value: Some(field.mean.value),
        low: Some(field.mean.low),
        high: Some(field.mean.high),
        unit: model.analyte.unit.clone(),
        validated: model.skill.validated && field.mapped_share.0 >= LEAST_MAPPED_SHARE,
        model_id: model.id(),
        scene_id: model.scene.as_ref().map(|scene| scene.scene_id.clone()),
        method: model.analyte.method.clone(),
        depth_from_cm: model.depth.map(|depth| depth.top_cm),
        depth_cm: model.depth.map(|depth| depth.bottom_cm),
        mapped_share: Some(field.mapped_share),
        threshold: field.past_limit.as_ref().map(|past| past.limit.value()),
        area_over_limit_ha: area.map(|area| area.value),
        area_over_limit_low_ha: area.map(|area| area.low),
        area_over_limit_high_ha: area.map(|area| area.high),
        samples: Some(model.skill.rows as i64),
    }
}

/// A validated map that was made from a field's current samples gives its value in their place.
///
/// `map` has the field's mean on it, and its change since the campaign before.
fn reconcile(lab: Option<&Sampled>, map: Option<&(FieldEstimate, Option<Estimate>)>) -> Figures {
    let mut changes = lab.map_or(Vec::new(), |lab| lab.changes.clone());
    let of_samples = match lab.is_some_and(|lab| lab.is_outdated) {
        true => FieldValue::Outdated,
        false => FieldValue::Sampled,
    };
    let own = lab.map(|lab| of_samples(lab.value.clone()));
    let Some((mut row, change)) = map.cloned() else {
        return Figures { mapped: None, value: own, changes };
    };
    row.validated &= !lab.is_some_and(Sampled::rests_on_composite);
    let mapped = lab.filter(|lab| newest_point(lab).is_some_and(|time| row.time >= time));
    // Its neighbours may have been sampled since.
    row.time = lab.and_then(newest_point).map_or(row.time, |time| time.min(row.time));
    let value = match (from_estimate(row.clone()), mapped.filter(|lab| lab.value.value.is_some())) {
        (Some(value), Some(lab)) => Some(of_samples(Latest { since: lab.value.since, ..value })),
        (Some(value), None) if lab.is_none() => Some(FieldValue::Other(value)),
        _ => own,
    };
    if let Some(lab) = mapped.filter(|lab| lab.earlier.is_some() && row.validated)
        && let Some(last) = changes.last_mut().filter(|last| Some(last.time) == lab.value.time)
        && let Some(change) = change
    {
        (last.change, last.low, last.high) = (change.value, Some(change.low), Some(change.high));
        last.basis = ESTIMATED.into();
    }
    Figures { mapped: Some(row), value, changes }
}

/// The date of a field's newest point sample, if it has one.
fn newest_point(lab: &Sampled) -> Option<Option<Time>> {
    lab.current.iter().filter(|sample| is_point(sample)).map(|sample| sample.time).max()
}
