//! Lab samples that were mixed from one zone, and the ground that each stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use soilflow_engine::{Collection, Graph};
use soilflow_records::{Fault, LocatedSample, Place, Sample, Shared, Time, record};

use crate::divide::FieldState;
use crate::{Zone, ZoneMap};

record! {
    /// The composites of a field that were taken in one set of zones.
    pub struct Campaign {
        /// When.
        pub time: Option<Time>,
        /// Only without a time, when nothing else says which samples belong together.
        pub sample_id: Option<String>,
        /// The zoning that their sheet names.
        pub zoning_id: Option<String>,
    }

    /// One zone's sample of one campaign, whatever was measured in it.
    pub(crate) struct Composite {
        pub campaign: Campaign,
        /// As the sheet writes it.
        zone: String,
        pub place: Place,
    }

    /// A composite, with its zone among those that it was taken in.
    pub(crate) struct Tied {
        pub composite: Composite,
        pub zoning: Shared<ZoneMap>,
        pub zone: Zone,
    }

    /// A campaign whose zones are not settled yet, with those that it names.
    pub(crate) struct Untied {
        pub field_id: Arc<str>,
        pub campaign: Campaign,
        pub zones: BTreeSet<String>,
    }

    #[derive(Default)]
    struct Ties {
        tied: Vec<Tied>,
        untied: Vec<Untied>,
        problems: BTreeSet<String>,
    }
}

impl Composite {
    pub fn of(Sample { sample_id, time, place, .. }: &Sample) -> Option<Composite> {
        let Place::Zone { zone, zoning_id, .. } = place.clone() else { return None };
        let sample_id = (time.is_none() && zoning_id.is_none()).then(|| sample_id.clone());
        Some(Composite {
            campaign: Campaign { time: *time, sample_id, zoning_id },
            zone,
            place: place.clone(),
        })
    }
}

/// By field, the composites whose zone is known. The others wait to be tied, or are a problem.
pub(crate) fn tie<'s>(
    graph: &Graph<'s>,
    fields: Collection<'s, (Arc<str>, FieldState)>,
    samples: Collection<'s, LocatedSample>,
) -> Collection<'s, (Arc<str>, Tied)> {
    let composites = samples.flat_map(|it| Some((it.field_id?, Composite::of(&it.sample)?)));
    let ties = fields.cogroup(composites, |field_id, state, composites| {
        state
            .first()
            .filter(|_| !composites.is_empty())
            .map(|state| ties(field_id, state, composites))
    });
    graph.output(ties.clone().flat_map(|(_, ties)| ties.untied));
    graph.faults(ties.clone().flat_map(|(field_id, ties)| {
        ties.problems
            .into_iter()
            .map(move |problem| Fault::warning(format!("field {field_id}"), problem))
    }));
    ties.flat_map(|(field_id, ties)| {
        ties.tied.into_iter().map(move |tied| (field_id.clone(), tied))
    })
}

fn ties(field_id: &Arc<str>, state: &FieldState, composites: &[&Composite]) -> Ties {
    let (mut ties, mut untied) = (Ties::default(), BTreeMap::<_, BTreeSet<_>>::new());
    let current = state.zoned.as_ref().map(|zoned| ZoneMap::of(zoned));
    for &composite in composites {
        let Composite { campaign, zone: written, .. } = composite;
        let kept = state.history.as_ref().and_then(|history| history.zones_of(campaign));
        let named = campaign.zoning_id.as_ref();
        let likely = || current.as_ref().filter(|zones| named.is_none_or(|id| zones.has_id(id)));
        if kept.is_none() {
            untied.entry(campaign.clone()).or_default().insert(written.clone());
        }
        let problem = match (kept.map(|zones| &**zones).or_else(likely), named) {
            (Some(zones), _) => match zones.find(written) {
                Some(zone) => {
                    let tied = |zoning: &Shared<ZoneMap>| Tied {
                        composite: composite.clone(),
                        zoning: zoning.clone(),
                        zone: zone.clone(),
                    };
                    ties.tied.extend(kept.map(tied));
                    continue;
                }
                None => format!(
                    "a lab sheet names its zone {written:?}, and the zones are {}. Those results count for no zone: \
                     correct the sheet, or lock the zones that they were taken in with `soilflow zones lock --with-samples`",
                    Vec::from_iter(zones.zones.iter().map(Zone::label)).join(", ")
                ),
            },
            (None, _) if current.is_none() && state.expects_zones => continue,
            (None, Some(zoning_id)) => format!(
                "a lab sheet names the zoning {zoning_id:?}, which is not known for this field. Those results count \
                 for no zone: correct their zoning_id, or leave it blank if they were taken in the current zones"
            ),
            (None, None) => {
                "a lab sheet has results by zone, and the field has no zones. Give it the zones \
                 that were sampled with `soilflow zones lock --from FILE`"
                    .into()
            }
        };
        ties.problems.insert(problem);
    }
    let waiting = |(campaign, zones)| Untied { field_id: field_id.clone(), campaign, zones };
    Ties { untied: untied.into_iter().map(waiting).collect(), ..ties }
}
