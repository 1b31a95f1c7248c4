//! A plan by zone: the cores of one composite sample in each.

use std::sync::Arc;

use anyhow::{Result, ensure};
use soilflow_sampling::{Land, cores, walking_order};
use soilflow_soil::OpenCell;

use crate::{FieldZones, PlannedSample, SamplingPlan, Zone};

/// How many cores a composite has, unless the user says.
pub const USUAL_CORES: u16 = 15;
/// How far places keep from a field's edge, unless the user says.
pub const USUAL_MARGIN_M: f64 = 15.0;

/// One bag of mixed cores.
pub struct PlannedComposite {
    /// Its label.
    pub sample_id: String,
    /// Its field.
    pub field_id: Arc<str>,
    /// Its zone and that zone's zoning. `None` for all of a field that has no zones.
    pub zone: Option<(Zone, String)>,
    /// How many cores go into it.
    pub cores: usize,
}

/// Plans `count` cores in each zone, which must be locked, and in each field without zones.
///
/// The walk takes one composite after another, so that one bucket will do.
pub fn composite_plan(fields: &[FieldZones], count: usize, margin_m: f64) -> Result<SamplingPlan> {
    let (mut plan, mut places) = (SamplingPlan::default(), Vec::new());
    for own in fields {
        let (field_id, zones) = (&own.field.field_id, own.zones());
        ensure!(
            zones.is_some() == own.lock.is_some(),
            "the zones of field {field_id:?} may still move. Lock them first, with `soilflow zones lock`"
        );
        let mut land = Land::new(&own.field.boundary, margin_m);
        let mut bags = Vec::new();
        for (zone, zoning_id) in
            zones.iter().flat_map(|map| map.zones.iter().map(|it| (it, &map.zoning_id)))
        {
            land.add_zone(zone.number.into(), &zone.outline);
            bags.push((
                format!("{field_id}-Z{}", zone.number),
                Some((zone.clone(), zoning_id.clone())),
            ));
        }
        let mut found = cores(&land, count);
        if bags.is_empty() {
            bags.push((format!("{field_id}-all"), None));
        } else if found.contains_key(&None) {
            plan.warnings
                .push(format!("Field {field_id} has land without a zone, which gets no sample."));
        }
        for (sample_id, zone) in bags {
            let number = zone.as_ref().map(|(zone, _)| i64::from(zone.number));
            let own = found.remove(&number).unwrap_or_default();
            if own.len() < count {
                plan.warnings.push(format!(
                    "{sample_id} has room for {} of {count} cores. A smaller --edge may give it more.",
                    own.len()
                ));
            }
            if !own.is_empty() {
                places.extend(own.iter().map(|place| (*place, plan.composites.len())));
                plan.composites.push(PlannedComposite {
                    sample_id,
                    field_id: field_id.clone(),
                    zone,
                    cores: own.len(),
                });
            }
        }
    }
    ensure!(
        !places.is_empty(),
        "no field has room for a core; a plan by zone needs the fields' boundaries, and a `soilflow run`"
    );
    for (place, index) in walking_order(&places, None).into_iter().map(|at| places[at]) {
        let PlannedComposite { field_id, zone, .. } = &plan.composites[index];
        let cell = OpenCell { place, field_id: Some(field_id.clone()), known: None };
        let zone = zone.as_ref().map(|(zone, _)| zone.number.into());
        plan.samples.push(PlannedSample {
            cell,
            rank: None,
            zone,
            pair: None,
            composite: Some(index),
        });
    }
    Ok(plan)
}
