//! Alerts from lab results, and the results that a rule cannot judge.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_engine::{Collection, Graph};
use soilflow_lab::{Episode, Land, episodes, is_undecided, limit_for};
use soilflow_records::{Digest, Fault, Limit, LocatedSample, Real, Sample, Shared, real, record};
use soilflow_settings::{FieldRule, Threshold};
use soilflow_tables::{Alert, MEASURED};

use super::{RuleInField, alert};
use crate::Samples;
use crate::limits::{FieldSoil, Rules};

/// Over any soil's pH.
const HIGHEST_PH: Real = real(14.0);

record! {
    enum Subject {
        Field(Arc<str>),
        /// A sample in no field, with its [`soilflow_lab::Standing::namesake`].
        Sample(Arc<str>, usize),
    }
}

/// One rule, with one subject's results for it.
struct Case<'a> {
    rule: &'a FieldRule,
    subject: &'a Subject,
    /// `None` for a sample in no field.
    soil: Option<&'a FieldSoil>,
    results: Vec<&'a Sample>,
    /// Of the results whose sample has one.
    own_ph: BTreeMap<&'a Sample, Real>,
}

fn follows_ph(rule: &FieldRule) -> bool {
    !matches!(rule.threshold, Threshold::Fixed(_))
}

/// Raises the alerts, and returns those that are open. A sample in no field is a subject of its own.
pub(crate) fn measured<'s>(
    graph: &Graph<'s>,
    samples: &Samples<'s>,
    rules: &Rules<'s>,
    soils: Collection<'s, (Arc<str>, FieldSoil)>,
) -> Collection<'s, RuleInField> {
    let watched = samples.standing.clone().with(rules, |standing, rules| {
        let LocatedSample { sample, field_id } = standing.clone().located();
        let bears_on = |rule: &&FieldRule| {
            (rule.property == sample.property || sample.property == "ph" && follows_ph(rule))
                && rule.scope.covers(field_id.as_deref(), None)
        };
        let subject = match &field_id {
            Some(field) => Subject::Field(field.clone()),
            None => Subject::Sample(sample.sample_id.as_str().into(), standing.namesake),
        };
        let rules = rules.iter().filter(bears_on);
        rules.map(|rule| ((rule.clone(), subject.clone()), sample.clone())).collect::<Vec<_>>()
    });
    let cases =
        watched.group(|_, all| [Shared::new(all.iter().copied().cloned().collect::<Vec<_>>())]);
    let by_subject = cases.map(|((rule, subject), samples)| (subject, (rule, samples)));
    let soils = soils.map(|(field_id, soil)| (Subject::Field(field_id), soil));
    let judged = by_subject.cogroup(soils, |subject, cases, soil| {
        let judge = |(rule, samples): &&(FieldRule, Shared<Vec<Sample>>)| {
            let case = Case::new(rule, subject, samples, soil.first().copied());
            (rule.name.clone(), case.alerts(), case.doubts())
        };
        cases.iter().map(judge).collect::<Vec<_>>()
    });
    let judged = judged.values();

    let doubts = judged.clone().flat_map(|(rule, _, doubts)| {
        doubts.into_iter().map(move |(doubt, what)| ((rule.clone(), doubt), what))
    });
    graph.faults(doubts.group(|(rule, doubt), subjects| [doubt.fault(rule, subjects)]).values());
    let alerts = judged.flat_map(|(_, alerts, _)| alerts);
    graph.table(alerts.clone());
    alerts.flat_map(|alert| {
        Some((alert.rule, alert.field_id.filter(|_| alert.resolved_at.is_none())?))
    })
}

impl<'a> Case<'a> {
    fn new(
        rule: &'a FieldRule,
        subject: &'a Subject,
        all: &'a [Sample],
        soil: Option<&'a FieldSoil>,
    ) -> Self {
        let (results, acidity): (Vec<_>, Vec<_>) =
            all.iter().partition(|sample| sample.property == rule.property);
        let core =
            |sample: &'a Sample| (&sample.sample_id, sample.time, sample.depth, &sample.place);
        let mut lowest: BTreeMap<_, Real> = BTreeMap::new();
        for (sample, ph) in acidity.into_iter().filter_map(|it| Some((it, it.value?))) {
            lowest.entry(core(sample)).and_modify(|known| *known = ph.min(*known)).or_insert(ph);
        }
        let own_ph = results.iter().filter_map(|it| Some((*it, *lowest.get(&core(it))?))).collect();
        Case { rule, subject, soil, results, own_ph }
    }

    fn field_id(&self) -> Option<&'a str> {
        match self.subject {
            Subject::Field(field) => Some(field),
            Subject::Sample(..) => None,
        }
    }

    /// The sample's own, or else its field's.
    fn ph(&self, result: &Sample) -> Option<Real> {
        self.own_ph.get(result).copied().or_else(|| self.soil?.ph)
    }

    fn limit(&self, result: &Sample) -> Limit {
        self.limit_at(self.ph(result))
    }

    /// With no pH, it is the strictest.
    fn limit_at(&self, ph: Option<Real>) -> Limit {
        limit_for(
            self.rule.threshold,
            ph,
            self.soil.and_then(|soil| soil.ground.land_use.as_deref()),
        )
    }

    fn alerts(&self) -> Vec<Alert> {
        let count = self.results.len();
        let land = self.soil.map_or(Land::new(None, count), |soil| soil.ground.land(count));
        let row = |Episode { started_at, resolved_at, worst, samples }: Episode| {
            let (Subject::Field(name) | Subject::Sample(name, _)) = self.subject;
            let open =
                alert(self.rule, name, self.limit(worst), worst.value?, started_at, MEASURED);
            let alert_id = match self.subject {
                Subject::Sample(_, namesake @ 1..) => {
                    Digest::of(&(&open.alert_id, namesake)).short()
                }
                _ => open.alert_id.clone(),
            };
            Some(Alert {
                resolved_at,
                field_id: self.field_id().map(Into::into),
                sample_id: Some(worst.sample_id.clone()),
                method: worst.method.clone(),
                depth_from_cm: worst.depth.map(|depth| depth.top_cm),
                depth_cm: worst.depth.map(|depth| depth.bottom_cm),
                samples: Some(samples as i64),
                alert_id,
                ..open
            })
        };
        let found = episodes(&self.results, &land, &|it| self.limit(it), self.rule.clear_at);
        found.into_iter().filter_map(row).collect()
    }

    /// Each with the subject, in words.
    fn doubts(&self) -> Vec<(Doubt, String)> {
        let laxest = self.limit_at(Some(HIGHEST_PH)).value();
        let turns_on_ph = |result: &&Sample| {
            let is_between = |value| self.limit(result).value() < value && value <= laxest;
            self.ph(result).is_none()
                && result.censored.is_none()
                && result.value.is_some_and(is_between)
        };
        let is_blind = |result: &&Sample| is_undecided(result, self.limit(result));
        let doubts = [
            (Doubt::NoPh, self.results.iter().any(turns_on_ph)),
            (Doubt::Censored, !self.results.is_empty() && self.results.iter().all(is_blind)),
        ];
        let what = match self.subject {
            Subject::Field(field) => format!("field {field}"),
            Subject::Sample(name, _) => format!("sample {name}"),
        };
        doubts
            .into_iter()
            .filter(|(_, holds)| *holds)
            .map(|(doubt, _)| (doubt, what.clone()))
            .collect()
    }
}

record! {
    /// Why a rule cannot judge a subject's results as it should.
    #[derive(Copy)]
    enum Doubt {
        /// A result is past the limit at some pH and not at another.
        NoPh,
        /// Every result is a bound that leaves open on which side of the limit it lies.
        Censored,
    }
}

impl Doubt {
    fn fault(self, rule: &str, subjects: &[&String]) -> Fault {
        let what =
            format!("{}{}", subjects[0], if subjects.len() > 1 { " and others" } else { "" });
        let problem = match self {
            Doubt::NoPh => format!(
                "its limit follows pH, and no sample gives the pH of {what}. The strictest limit \
                 applies, so an alert there may be needless. Add a pH result"
            ),
            Doubt::Censored => format!(
                "it cannot fire for {what}: every result there is beyond the lab's range, and could \
                 lie on either side of the limit. Ask for a method whose range includes the limit"
            ),
        };
        Fault::new(format!("rule {rule}"), problem)
    }
}
