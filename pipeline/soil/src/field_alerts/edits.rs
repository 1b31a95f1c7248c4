//! What people have set and corrected. An alert outlasts its estimate only while that stays the same.

use soilflow_engine::{Collection, Graph};
use soilflow_records::{Change, Digest, Shared, winner};

use super::RuleInField;
use crate::limits::Watch;
use crate::{FarmMask, Samples, SceneSection, TrainedModel};

/// A hash of it for each rule in each field that it watches.
pub(crate) fn edits<'s>(
    graph: &Graph<'s>,
    samples: &Samples<'s>,
    libraries: Collection<'s, Shared<TrainedModel>>,
    watches: Collection<'s, Watch>,
) -> Collection<'s, (RuleInField, Digest)> {
    let scenes = graph.claims::<SceneSection>().key_by(|claim| claim.key.clone());
    let amended_scenes = scenes.group(|_, claims| {
        let stands = winner(claims.iter().copied()).map(|scene| &**scene);
        let amended = claims.iter().filter_map(|claim| match &claim.change {
            Change::Assert { value, .. } if Some(&**value) != stands => Some(value.digest()),
            _ => None,
        });
        amended.collect::<Vec<_>>()
    });
    let masks = graph.singleton().flat_map(|FarmMask(mask)| mask.map(|mask| mask.blob));
    let of_all = amended_scenes.values().concatenate([libraries.map(|model| model.blob), masks]);
    let of_all = of_all.gather(|all| Digest::of(&all));

    let amended =
        samples.amended.clone().map(|sample| (sample.property.clone(), Digest::of(&sample)));
    let watched = watches.clone().map(|watch| (watch.rule.property, ()));
    let by_property = watched.cogroup(amended, |_, _, amended| [Digest::of(&amended)]);
    let by_property =
        by_property.with(&of_all, |(property, own), all| [(property.clone(), (*own, *all))]);
    let watches = watches.map(|watch| (watch.rule.property.clone(), (watch.rule, watch.field_id)));
    watches.join(by_property, |property, (rule, field_id), amended| {
        let set = (property, rule.threshold, rule.probability, rule.severity);
        [((rule.name.clone(), field_id.clone()), Digest::of(&(set, amended)))]
    })
}
