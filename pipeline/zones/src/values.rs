//! The values of a zone's soil, from the best that each can rest on.

use std::collections::BTreeMap;
use std::sync::Arc;

use geo::{Intersects, MultiPolygon};
use soilflow_lab::{Land, Mean, mean, newest};
use soilflow_records::{Analyte, DepthRange, Place, Real, Sample, Time, real};
use soilflow_tables::{
    EARLIER_ZONES, FIELD_MEAN, Latest, MAP, MEASURED, ZONE_SAMPLES, ZoneEstimate,
};

use crate::composites::{Composite, Tied};
use crate::{Zone, ZoneMap};

/// The samples of earlier zones speak for a zone if they cover this share of it.
const LEAST_COVERED: f64 = 0.8;
/// An earlier zone with a smaller share of a zone only borders on it.
const LEAST_SHARE: f64 = 0.05;

/// The results that may be pooled.
type Series = (Analyte, Option<DepthRange>);

/// All that is known of one field's topsoil.
#[derive(Default)]
pub(crate) struct Evidence<'a> {
    pub field_id: Arc<str>,
    /// The results that count now.
    pub samples: BTreeMap<Series, Vec<&'a Sample>>,
    pub tied: Vec<&'a Tied>,
    pub mapped: Vec<&'a ZoneEstimate>,
    pub field_values: Vec<&'a Latest>,
}

/// A zone's row for a value, its low end and its high end, which has no samples or time yet.
pub(crate) fn estimate(
    (field_id, zone): (&Arc<str>, i64),
    (analyte, depth): (&Analyte, Option<DepthRange>),
    [value, low, high]: [Option<Real>; 3],
    (basis, rests_on): (&str, &str),
) -> ZoneEstimate {
    ZoneEstimate {
        field_id: field_id.clone(),
        zone,
        property: analyte.property.clone(),
        value,
        low,
        high,
        unit: analyte.unit.clone(),
        basis: basis.into(),
        method: analyte.method.clone(),
        depth_from_cm: depth.map(|depth| depth.top_cm),
        depth_cm: depth.map(|depth| depth.bottom_cm),
        samples: None,
        time: None,
        rests_on: rests_on.into(),
        preferred: false,
    }
}

fn is_of((analyte, depth): &Series, row: &ZoneEstimate) -> bool {
    (&analyte.property, &analyte.method, depth.map(|depth| depth.bottom_cm))
        == (&row.property, &row.method, row.depth_cm)
}

fn is_alike(a: &ZoneEstimate, b: &ZoneEstimate) -> bool {
    (&a.property, &a.method, a.depth_from_cm, a.depth_cm)
        == (&b.property, &b.method, b.depth_from_cm, b.depth_cm)
}

/// The mean, low end and high end of some results from one zone.
fn zone_mean(samples: &[&Sample], outline: &MultiPolygon) -> [Option<Real>; 3] {
    // Within its own zone, a composite is what a field's is within the field.
    let as_whole = |sample: &&Sample| {
        let place = sample.place.point().map_or(Place::Field(String::new()), Place::Point);
        Sample { place, ..Sample::clone(sample) }
    };
    let own = Vec::from_iter(samples.iter().map(as_whole));
    let Mean { value, low, high } =
        mean(&Vec::from_iter(&own), &Land::new(Some(outline), own.len()));
    [value, low, high]
}

impl Evidence<'_> {
    /// The values of each zone, of which one for each property, method and layer is `preferred`.
    pub fn of_zones(&self, zones: &ZoneMap) -> Vec<Vec<ZoneEstimate>> {
        let mut earlier = BTreeMap::new();
        for Tied { zoning, .. } in
            self.tied.iter().filter(|it| it.zoning.zoning_id != zones.zoning_id)
        {
            earlier.entry(&zoning.zoning_id).or_insert_with(|| (&**zoning, zones.overlaps(zoning)));
        }
        let of_zone = |(index, zone): (usize, &Zone)| {
            let number = i64::from(zone.number);
            // Best first: the zone's composites, a map, single cores, and composites of earlier zones.
            let mut ranked = Vec::from_iter(self.mapped(number).map(|row| (1, row)));
            for (series, samples) in &self.samples {
                let row = |(figures, samples): (_, Vec<&Sample>), rests_on| ZoneEstimate {
                    samples: Some(samples.len() as i64),
                    time: newest(&samples),
                    ..estimate(
                        (&self.field_id, number),
                        (&series.0, series.1),
                        figures,
                        (MEASURED, rests_on),
                    )
                };
                let mut own = self.composites(samples, zones, zone);
                let rank = if own.is_empty() { 2 } else { 0 };
                let is_inside = |it: &&&Sample| {
                    it.place.point().is_some_and(|at| zone.outline.intersects(&at.point()))
                };
                own.extend(samples.iter().filter(is_inside));
                if !own.is_empty() {
                    ranked.push((rank, row((zone_mean(&own, &zone.outline), own), ZONE_SAMPLES)));
                }
                let carried = earlier
                    .values()
                    .filter_map(|(old, counts)| self.carried_over(samples, old, &counts[index]));
                let carried =
                    carried.filter(|_| rank > 0).max_by_key(|(_, samples)| newest(samples));
                ranked.extend(carried.map(|found| (3, row(found, EARLIER_ZONES))));
            }
            ranked.sort();
            let mut rows: Vec<ZoneEstimate> = Vec::new();
            for (_, row) in ranked {
                rows.push(ZoneEstimate {
                    preferred: !rows.iter().any(|it| is_alike(it, &row)),
                    ..row
                });
            }
            let mut means = self.field_means(number, true);
            means.retain(|mean| !rows.iter().any(|row| is_alike(row, mean)));
            rows.extend(means);
            rows.sort();
            rows
        };
        zones.zones.iter().enumerate().map(of_zone).collect()
    }

    /// The field's values as a zone's. Composites of other zones say nothing of a `part` of it.
    pub fn field_means(&self, zone: i64, is_part: bool) -> Vec<ZoneEstimate> {
        let row = |it: &&Latest| ZoneEstimate {
            field_id: self.field_id.clone(),
            zone,
            property: it.property.to_string(),
            value: it.value,
            low: it.low,
            high: it.high,
            unit: it.unit.to_string(),
            basis: it.basis.to_string(),
            method: it.method.as_deref().map(Into::into),
            depth_from_cm: it.depth_from_cm,
            depth_cm: it.depth_cm,
            samples: it.samples,
            time: it.time,
            rests_on: FIELD_MEAN.into(),
            preferred: true,
        };
        let is_of_zones = |row: &ZoneEstimate| {
            let mut samples = self.samples_of(row).peekable();
            row.basis == MEASURED
                && samples.peek().is_some()
                && samples.all(|it| matches!(it.place, Place::Zone { .. }))
        };
        self.field_values.iter().map(row).filter(|row| !(is_part && is_of_zones(row))).collect()
    }

    fn samples_of(&self, row: &ZoneEstimate) -> impl Iterator<Item = &Sample> {
        let own = self.samples.iter().filter(|(series, _)| is_of(series, row));
        own.flat_map(|(_, samples)| samples.iter().copied())
    }

    /// A zone's means on the maps. Each has the date of the field's newest sample in its map, whose
    /// other fields may have been sampled since.
    fn mapped(&self, zone: i64) -> impl Iterator<Item = ZoneEstimate> {
        self.mapped.iter().filter(move |row| row.zone == zone).map(|&row| {
            let times =
                self.samples_of(row).filter(|it| it.place.point().is_some()).map(|it| it.time);
            let time = times.max().map_or(row.time, |time: Option<Time>| time.min(row.time));
            ZoneEstimate { time, rests_on: MAP.into(), ..row.clone() }
        })
    }

    /// Those of some results that are of one zone of one zoning.
    fn composites<'a>(
        &self,
        samples: &[&'a Sample],
        zoning: &ZoneMap,
        zone: &Zone,
    ) -> Vec<&'a Sample> {
        let is_own = |it: &&&Tied| {
            (&it.zoning.zoning_id, it.zone.number) == (&zoning.zoning_id, zone.number)
        };
        let own = Vec::from_iter(self.tied.iter().filter(is_own).map(|it| &it.composite));
        let is_taken =
            |sample: &&Sample| Composite::of(sample).is_some_and(|it| own.contains(&&it));
        samples.iter().copied().filter(is_taken).collect()
    }

    /// The mean of the `old` zones that lay where a zone does, by their `counts` of its places, and
    /// its results. Its ends are the least and greatest of those zones' values.
    fn carried_over<'a>(
        &self,
        samples: &[&'a Sample],
        old: &ZoneMap,
        counts: &[usize],
    ) -> Option<([Option<Real>; 3], Vec<&'a Sample>)> {
        let (mut parts, mut used) = (Vec::new(), Vec::new());
        for (zone, count) in old.zones.iter().zip(counts) {
            let share = *count as f64 / counts.iter().sum::<usize>() as f64;
            let own = self.composites(samples, old, zone);
            if share >= LEAST_SHARE && !own.is_empty() {
                parts.push((share, zone_mean(&own, &zone.outline)));
                used.extend(own);
            }
        }
        let covered: f64 = parts.iter().map(|(share, _)| share).sum();
        let all = |end: usize| {
            parts.iter().map(|(_, it)| it[end].or(it[0])).collect::<Option<Vec<Real>>>()
        };
        let figures = match parts[..] {
            _ if covered < LEAST_COVERED => return None,
            [(_, only)] => only,
            _ => {
                let sum: Option<f64> = parts.iter().map(|(share, it)| Some(share * it[0]?.0)).sum();
                let value = sum.map(|sum| real((sum / covered * 1e4).round() / 1e4));
                [
                    value,
                    all(1).and_then(|it| it.into_iter().min()),
                    all(2).and_then(|it| it.into_iter().max()),
                ]
            }
        };
        Some((figures, used))
    }
}
