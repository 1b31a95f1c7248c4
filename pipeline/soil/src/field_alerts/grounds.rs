//! What people have set and corrected. An alert outlasts its estimate only while that stays the same.

use soilflow_records::{Change, Digest, Sample, Shared, record, winner};

use super::Watch;
use crate::Collection;
use crate::combine::{cross, group, values};
use crate::limits::Land;
use crate::soil::{SceneClaim, SoilModel, SoilSettings};

record! {
    enum Fact {
        Settings(SoilSettings),
        /// A change that bears on the estimates of one property, or of all.
        Changed(Option<String>, Digest),
    }
}

/// The hash of each scene that was corrected or taken back.
pub(crate) fn amendments(claims: Collection<'_, SceneClaim>) -> Collection<'_, Digest> {
    values(group(claims.map(|claim| (claim.key.clone(), claim)), |_, claims| {
        let stands = winner(claims.iter().copied());
        let amended = claims.iter().filter_map(|claim| match &claim.change {
            Change::Assert { value, .. } if Some(value) != stands => Some(value.digest()),
            _ => None,
        });
        amended.collect::<Vec<_>>()
    }))
}

/// One hash for each rule in each field that it watches.
pub(crate) fn grounds<'s>(
    amended_samples: Collection<'s, Sample>,
    amended_scenes: Collection<'s, Digest>,
    libraries: Collection<'s, Shared<SoilModel>>,
    settings: Collection<'s, SoilSettings>,
    land: Collection<'s, Land>,
) -> Collection<'s, (Watch, Digest)> {
    let facts = settings.map(Fact::Settings).concatenate([
        amended_samples
            .map(|sample| Fact::Changed(Some(sample.property.clone()), Digest::of(&sample))),
        amended_scenes.map(|scene| Fact::Changed(None, scene)),
        libraries.map(|model| Fact::Changed(None, model.blob)),
    ]);
    let by_rule = values(group(facts.map(|fact| ((), fact)), |(), facts| {
        let Some(Fact::Settings(settings)) = facts.first() else { return Vec::new() };
        let rules = settings.rules.iter().map(|rule| {
            let changes = facts.iter().filter_map(|fact| match fact {
                Fact::Changed(property, change) => {
                    property.as_ref().is_none_or(|own| *own == rule.property).then_some(change)
                }
                Fact::Settings(_) => None,
            });
            let set =
                (&rule.property, rule.threshold, rule.probability, rule.severity, settings.mask);
            (rule.clone(), Digest::of(&(set, changes.collect::<Vec<_>>())))
        });
        rules.collect()
    }));
    cross(by_rule, land, |(rule, grounds), land| {
        let watched =
            land.fields.all().filter(|field| rule.scope.covers(Some(&field.field_id), None));
        watched
            .map(|field| ((rule.name.clone(), field.field_id.clone()), *grounds))
            .collect::<Vec<_>>()
    })
}
