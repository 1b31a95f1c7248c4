//! Alerts from maps and scene models.
//!
//! A task may fail, and a model may lose its validation. Neither shows that the soil has changed,
//! so each such alert is stored, and stays open until there is new evidence or a person steps in.

use anyhow::Result;
use soilflow_engine::{Collection, Graph, Task, Wanted, Workshop};
use soilflow_lab::{chance_of_crossing, is_lasting};
use soilflow_records::{Digest, Estimate, Fault, Limit, Sample, Shared, Time, real, record};
use soilflow_settings::{FieldRule, Threshold};
use soilflow_tables::{Alert, ESTIMATED, FieldEstimate};

use super::{RuleInField, alert};
use crate::figures::Sampled;
use crate::limits::{Rules, Watch};
use crate::maps::{Drawn, LEAST_MAPPED_SHARE, MappedField};

/// Fewer cells than this may be noise, unless they are all that the field has.
const LEAST_CELLS: usize = 3;
/// A map alerts when more than this share of a field is surely over a limit, wherever that lies.
const LEAST_SHARE: f64 = 0.1;

record! {
    /// What one estimate says of one rule in one field. A map outranks any scene, and then the newer.
    pub(crate) struct Verdict {
        is_map: bool,
        time: Option<Time>,
        model_id: String,
        scene_id: Option<String>,
        /// `None` if the field is within the limit.
        alert: Option<Alert>,
    }

    /// A field's current value from topsoil samples.
    struct LabValue {
        /// The date of the oldest, for a property that changes.
        since: Option<Time>,
        newest: Option<Time>,
        /// A composite gives the field's mean, which is all that a shortage is judged by.
        outranks_maps: bool,
    }

    /// An estimated alert, and what it rests on. As a task, it stores itself.
    struct KeptAlert {
        alert: Alert,
        model_id: String,
        /// `None` if it is from a map.
        scene_id: Option<String>,
        /// What people had set and corrected when the estimate was made.
        edits: Digest,
    }

    /// What is known of one rule in one field.
    enum Evidence {
        /// A lab result holds an alert open.
        OpenByLab,
        Sampled(LabValue),
        Verdict(Verdict),
        Kept(KeptAlert),
    }
}

impl Task for KeptAlert {
    type Outcome = KeptAlert;

    const STORED_AS: &'static str = "kept";
    const DOING: &'static str = "Storing alerts";
    const DONE: &'static str = "alerts stored";
    const PRIORITY: u8 = 110;

    fn inputs(&self) -> Digest {
        Digest::of(&(&self.alert, &self.model_id))
    }

    fn run(&self, _: &Workshop) -> Result<KeptAlert> {
        Ok(self.clone())
    }
}

/// What each validated estimate says.
pub(crate) fn verdicts<'s>(
    maps: Collection<'s, Shared<Drawn>>,
    estimates: Collection<'s, FieldEstimate>,
    watches: Collection<'s, Watch>,
) -> Collection<'s, (RuleInField, Verdict)> {
    let watches = watches.key_by(|watch| (watch.field_id.clone(), watch.rule.property.clone()));
    let validated = estimates.filter(|row| row.validated);
    let validated = validated.key_by(|row| (row.field_id.clone(), row.property.clone()));
    let from_scenes = validated.join(watches, |_, row, Watch { rule, field_id, limit }| {
        Some(((rule.name.clone(), field_id.clone()), from_scene(rule, row, *limit)?))
    });
    let from_maps = maps.filter(|drawn| drawn.model.skill.validated).flat_map(|drawn| {
        let verdict = |field: &MappedField| {
            let rule = drawn.rule.as_ref()?;
            Some(((rule.name.clone(), field.field_id.clone()), from_map(rule, &drawn, field)?))
        };
        drawn.fields.iter().filter_map(verdict).collect::<Vec<_>>()
    });
    from_scenes.concat(from_maps)
}

fn from_scene(rule: &FieldRule, row: &FieldEstimate, limit: Limit) -> Option<Verdict> {
    let estimate = Estimate { value: row.value?, low: row.low?, high: row.high?, validated: true };
    let chance = real(chance_of_crossing(estimate, limit));
    let found = Alert {
        probability: Some(chance),
        low: row.low,
        high: row.high,
        method: row.method.clone(),
        depth_from_cm: row.depth_from_cm,
        depth_cm: row.depth_cm,
        samples: row.samples,
        ..alert(rule, &row.field_id, limit, estimate.value, row.time, ESTIMATED)
    };
    Some(Verdict {
        is_map: false,
        time: row.time,
        model_id: row.model_id.clone(),
        scene_id: row.scene_id.clone(),
        alert: (chance >= rule.probability).then_some(found),
    })
}

/// A shortage is judged by the field's mean, and an excess by its worst land.
fn from_map(rule: &FieldRule, drawn: &Drawn, field: &MappedField) -> Option<Verdict> {
    let (past, model) = (field.past_limit.as_ref()?, &drawn.model);
    let (value, interval, chance, fires) = match past.limit {
        Limit::Below(_) if field.mapped_share.0 < LEAST_MAPPED_SHARE => return None,
        Limit::Below(_) => {
            let Estimate { value, low, high, .. } = field.mean;
            let chance = real(chance_of_crossing(field.mean, past.limit));
            (value, Some((low, high)), chance, chance >= rule.probability)
        }
        Limit::Above(_) => {
            let mapped_ha = field.cells as f64 * drawn.cell_m.0.powi(2) / 1e4;
            let is_widespread =
                past.area_ha.is_some_and(|area| area.low.0 > LEAST_SHARE * mapped_ha);
            let has_hot_spot = past.likely_cells >= LEAST_CELLS.min(field.cells);
            (past.furthest, past.interval, past.highest_chance, has_hot_spot || is_widespread)
        }
    };
    let (low, high) = interval.unzip();
    let found = Alert {
        probability: Some(chance),
        low,
        high,
        area_ha: past.area_ha.map(|area| area.value),
        area_low_ha: past.area_ha.map(|area| area.low),
        area_high_ha: past.area_ha.map(|area| area.high),
        method: model.analyte.method.clone(),
        depth_from_cm: model.depth.map(|depth| depth.top_cm),
        depth_cm: model.depth.map(|depth| depth.bottom_cm),
        samples: Some(model.skill.rows as i64),
        ..alert(rule, &field.field_id, past.limit, value, model.time, ESTIMATED)
    };
    Some(Verdict {
        is_map: true,
        time: model.time,
        model_id: model.id(),
        scene_id: None,
        // A map that was drawn from a result over the limit must not outlive that result's alert.
        alert: (fires && !past.was_open_by_lab).then_some(found),
    })
}

/// Raises and stores the estimated alerts. One that has outlasted its estimate is a problem too.
pub(crate) fn estimated<'s>(
    graph: &Graph<'s>,
    verdicts: Collection<'s, (RuleInField, Verdict)>,
    edits: Collection<'s, (RuleInField, Digest)>,
    open_by_lab: Collection<'s, RuleInField>,
    lab: Collection<'s, Sampled>,
    rules: &Rules<'s>,
) {
    let topsoil = lab.filter(|lab| lab.current.iter().all(Sample::is_topsoil));
    let topsoil = topsoil.map(|lab| (lab.rests_on_composite(), lab.value));
    let sampled = topsoil.with(rules, |(is_composite, row), rules| {
        let evidence = |rule: &FieldRule| {
            let is_shortage = matches!(rule.threshold, Threshold::Fixed(Limit::Below(_)));
            let value = LabValue {
                since: row.since.filter(|_| !is_lasting(&row.property)),
                newest: row.time,
                outranks_maps: *is_composite && is_shortage,
            };
            Some(((rule.name.clone(), row.field_id.clone()?), Evidence::Sampled(value)))
        };
        let rules = rules.iter().filter(|rule| *rule.property == *row.property);
        rules.filter_map(evidence).collect::<Vec<_>>()
    });
    let kept = graph.outcomes::<KeptAlert>();
    let evidence = sampled.concatenate([
        open_by_lab.map(|watch| (watch, Evidence::OpenByLab)),
        kept.map(|kept| {
            ((kept.alert.rule.clone(), kept.alert.subject.clone()), Evidence::Kept(kept))
        }),
        verdicts.map(|(watch, verdict)| (watch, Evidence::Verdict(verdict))),
    ]);
    let open = edits.cogroup(evidence, |_, edits, evidence| weigh(**edits.first()?, evidence));
    graph.table(open.clone().map(|(_, (kept, _))| kept.alert));
    graph.faults(
        open.clone().flat_map(|(watch, (kept, is_held))| is_held.then(|| outlasted(&watch, &kept))),
    );
    graph.request(open.map(|(watch, (kept, _))| {
        (Wanted::<KeptAlert>::new(Digest::of(&("keep alert", watch)), kept), ())
    }));
}

/// The alert that is open, if one is, and whether it has outlasted its estimate.
fn weigh(edits: Digest, evidence: &[&Evidence]) -> Option<(KeptAlert, bool)> {
    let (mut sampled, mut verdicts, mut kept) = (Vec::new(), Vec::new(), None);
    for item in evidence {
        match item {
            Evidence::OpenByLab => return None,
            Evidence::Sampled(value) => sampled.push(value),
            Evidence::Verdict(verdict) => verdicts.push(verdict),
            Evidence::Kept(own) => kept = Some(own).filter(|own| own.edits == edits),
        }
    }
    // A map gives way to a later campaign. As in `latest`, a scene must be newer than all samples.
    let is_current = |&(is_map, time): &(bool, Option<Time>)| {
        let outdates = |lab: &&LabValue| match is_map {
            true => lab.outranks_maps || lab.since > time,
            false => lab.newest.is_none() || lab.newest >= time,
        };
        !sampled.iter().any(outdates)
    };
    let rank = |verdict: &Verdict| (verdict.is_map, verdict.time);
    let kept_rank = |kept: &KeptAlert| (kept.scene_id.is_none(), kept.alert.started_at);
    let verdict = verdicts.into_iter().rfind(|verdict| is_current(&rank(verdict)));
    let held = kept.filter(|kept| {
        let is_answered = |verdict: &Verdict| verdict.is_map || rank(verdict) >= kept_rank(kept);
        is_current(&kept_rank(kept)) && !verdict.is_some_and(is_answered)
    });

    if let Some(kept) = held {
        return Some((kept.clone(), true));
    }
    let Verdict { alert, model_id, scene_id, .. } = verdict?.clone();
    Some((KeptAlert { alert: alert?, model_id, scene_id, edits }, false))
}

fn outlasted((rule, field_id): &RuleInField, kept: &KeptAlert) -> Fault {
    let source = kept.scene_id.as_ref().map_or("a map".into(), |id| format!("the scene {id}"));
    let problem = format!(
        "its alert in field {field_id} rests on {source} that gives no validated estimate now. It \
         stays open until a map, a scene or lab samples judge the field again. The table models \
         says what is missing"
    );
    Fault::new(format!("rule {rule}"), problem)
}
