//! Lab results: the field of each, and what they say of each field.

use std::sync::Arc;

use soilflow_records::{Censored, Place, Real, Sample, Shared, Time, real, record};
use soilflow_tables::{Latest, MEASURED, Row, SampleRow};
use soilflow_watch::ONE_ROUND;

use super::Analyte;
use crate::combine::{cross, group, values};
use crate::{Collection, Fields};

record! {
    pub(crate) struct Located {
        pub sample: Sample,
        pub field_id: Option<Arc<str>>,
    }
}

impl Analyte {
    pub(crate) fn of(sample: &Sample) -> Analyte {
        Analyte {
            property: sample.property.clone(),
            unit: sample.unit.clone(),
            method: sample.method.clone(),
        }
    }
}

pub(crate) fn locate<'s>(
    samples: Collection<'s, Sample>,
    fields: Collection<'s, Shared<Fields>>,
) -> Collection<'s, Located> {
    cross(samples, fields, |sample, fields| {
        let field_id = match &sample.place {
            Place::Point(place) => fields.at(*place).map(|field| field.field_id.clone()),
            Place::Field(name) => Some(
                fields.named(name).map_or_else(|| name.as_str().into(), |f| f.field_id.clone()),
            ),
        };
        [Located { sample: sample.clone(), field_id }]
    })
}

pub(crate) fn sample_row(Located { sample, field_id }: Located) -> Row {
    let place = match sample.place {
        Place::Point(place) => Some(place),
        Place::Field(_) => None,
    };
    Row::SampleRow(SampleRow {
        sample_id: sample.sample_id,
        time: sample.time,
        lon: place.map(|place| place.lon),
        lat: place.map(|place| place.lat),
        property: sample.property,
        value: sample.value,
        unit: sample.unit,
        censored: sample.censored.is_some(),
        method: sample.method,
        qualifier: sample
            .censored
            .map(|side| if side == Censored::Below { "<" } else { ">" }.into()),
        field_id,
        depth_from_cm: sample.depth.map(|depth| depth.top_cm),
        depth_cm: sample.depth.map(|depth| depth.bottom_cm),
    })
}

/// The mean of each field's newest round of samples, by layer and analyte.
pub(crate) fn measured(samples: Collection<'_, Located>) -> Collection<'_, Latest> {
    let by_field = samples.flat_map(|Located { sample, field_id }| {
        Some(((field_id?, sample.depth, Analyte::of(&sample)), sample))
    });
    values(group(by_field, |(field_id, depth, analyte), samples| {
        let Round { time, mean: [value, low, high], .. } = newest_round(samples);
        [Latest {
            node_id: None,
            field_id: Some(field_id.clone()),
            depth_cm: depth.map(|depth| depth.bottom_cm),
            property: analyte.property.as_str().into(),
            time,
            value,
            low,
            high,
            unit: analyte.unit.as_str().into(),
            basis: MEASURED.into(),
            method: analyte.method.as_deref().map(Into::into),
            depth_from_cm: depth.map(|depth| depth.top_cm),
        }]
    }))
}

/// Results that were sampled at about one time.
pub(crate) struct Round {
    pub time: Option<Time>,
    pub samples: usize,
    /// As [`mean`] gives it.
    pub mean: [Option<Real>; 3],
}

pub(crate) fn newest_round(samples: &[&Sample]) -> Round {
    let time = samples.iter().map(|sample| sample.time).max().flatten();
    let since = time.map(|time| time - ONE_ROUND);
    let round: Vec<_> = samples.iter().copied().filter(|sample| sample.time >= since).collect();
    Round { time, samples: round.len(), mean: mean(&round) }
}

/// The mean of some results, and with censored ones among them the least and most that it can be.
///
/// The mean is then halfway between those, which counts a non-detect as half its limit. There is
/// none where nothing was detected, or where a result is over the method's range.
fn mean(samples: &[&Sample]) -> [Option<Real>; 3] {
    let detected = || {
        samples.iter().filter(|sample| sample.censored.is_none()).filter_map(|sample| sample.value)
    };
    let bounds = |sample: &&Sample| match sample.censored {
        None => (sample.value, sample.value),
        Some(Censored::Below) => (Some(real(0.0)), sample.value.or(detected().min())),
        Some(Censored::Above) => (sample.value.or(detected().max()), None),
    };
    let average = |sum: Option<Real>| sum.map(|sum| sum / samples.len() as f64);
    let low = average(samples.iter().map(|sample| bounds(sample).0).sum());
    let high = average(samples.iter().map(|sample| bounds(sample).1).sum());
    match detected().count() {
        count if count == samples.len() => [low, None, None],
        0 => [None, low, high],
        _ => [low.zip(high).map(|(low, high)| (low + high) / 2.0), low, high],
    }
}
