//! Checks and alerts over one node's readings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_records::{Day, Digest, Estimate, NODE_PROPERTIES, NodeId, Time, record};
use soilflow_tables::{Alert, Forecast, Latest, LimitRow};
use soilflow_watch::{Context, Observed, Verdict, Watch};

use crate::days::Part;
use crate::estimate::Estimated;
use crate::fold::{Edit, Fold, State};
use crate::rows::{Frame, latest};
use crate::series::Series;
use crate::{DayEnd, DayRows, DayState, Estimates, Mark, Recalibrations, Setup};

/// The second of a node's two stages.
#[derive(Default)]
pub struct Watcher {
    /// From its first estimates on.
    read_with: Option<(Arc<Setup>, Arc<Frame>)>,
    /// Of the setup and the orientations.
    digest: Digest,
    marks: Arc<[Mark]>,
    days: BTreeMap<Day, OpenDay>,
    watch: Fold<Watch>,
    findings: BTreeSet<Finding>,
}

#[derive(Default)]
struct OpenDay {
    readings: Series<Estimated>,
    /// The alerts that they resolved.
    resolved: BTreeSet<Alert>,
    /// Whether it has given rows since it was opened.
    has_rows: bool,
}

record! {
    /// Something that holds of a node as it now stands.
    pub enum Finding {
        /// A newest value.
        Latest(Latest),
        /// An open alert.
        Alert(Alert),
        /// The alert that is due if the node stays silent, and when its stay ends.
        Silence(Alert, Option<Time>),
        /// The limit that a rule sets.
        Limit(LimitRow),
        /// When it will reach that.
        Forecast(Forecast),
        /// A hash of all but its records that its rows depend on.
        Context(NodeId, Digest),
    }
}

/// What one round did to one node. A day that closes takes nothing back: its rows stay stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Revision {
    /// The rows of the days that have new ones.
    pub rows: Vec<DayRows>,
    /// The states that open days now leave the node in.
    pub ends: Vec<(Day, DayEnd)>,
    /// The resolved alerts of open days that have come, or with −1 gone.
    pub resolved: Vec<(Alert, isize)>,
    /// How many more readings it holds.
    pub held: i64,
}

impl State for Watch {
    fn within(state: &DayState) -> &Watch {
        &state.watch
    }

    fn into_part(self) -> Part {
        Part::Watch(self)
    }
}

/// What has come and gone between two sets.
pub(crate) fn changes<T: Ord + Clone>(old: &BTreeSet<T>, new: &BTreeSet<T>) -> Vec<(T, isize)> {
    let gone = old.difference(new).map(|item| (item.clone(), -1));
    gone.chain(new.difference(old).map(|item| (item.clone(), 1))).collect()
}

impl Watcher {
    /// Works out what follows from new estimates, and from other recalibrations.
    ///
    /// The node's findings that come, or with −1 go, are added to `news`.
    pub fn advance(
        &mut self,
        node: &NodeId,
        estimates: Option<Estimates>,
        recalibrations: &Recalibrations,
        news: &mut Vec<(Finding, isize)>,
    ) -> Revision {
        let mut revision = Revision::default();
        let (mut edits, held) = (BTreeMap::new(), self.held());
        let outdated = self.read_with.take_if(|(_, frame)| frame.recalibrations != *recalibrations);
        let mut new_setup = outdated.map(|(setup, _)| setup);
        if let Some(estimates) = estimates {
            if std::mem::replace(&mut self.digest, estimates.digest) != self.digest {
                new_setup = Some(estimates.setup);
            }
            (self.marks, revision.ends) = (estimates.marks, estimates.ends);
            self.days.retain(|day, _| self.marks.iter().any(|mark| mark.day == *day));
            for (day, (edit, readings)) in estimates.days {
                self.days.entry(day).or_default().readings.replace(edit.from, readings);
                edits.insert(day, edit);
            }
        }
        revision.held = self.held() - held;
        let is_reframed = new_setup.is_some();
        if let Some(setup) = new_setup {
            let frame = Arc::new(Frame::new(node.clone(), &setup, recalibrations));
            self.read_with = Some((setup, frame));
        }

        let Watcher { read_with: Some((setup, frame)), digest, marks, days, watch, findings } =
            self
        else {
            return revision;
        };
        let edit_of = |day| if is_reframed { Some(Edit::ALL) } else { edits.get(&day).copied() };
        let is_new = watch.advance(marks, edit_of, &mut revision.ends, |day, edit, watch| {
            let open = days.entry(day).or_default();
            let mut verdicts = Vec::new();
            let mut resolved =
                if edit.only_appends { open.resolved.clone() } else { BTreeSet::new() };
            for reading in open.readings.since(edit.resume()) {
                let verdict = observe(watch, reading, setup, frame);
                if reading.time >= edit.from {
                    verdicts.push(verdict.as_ref().map(|verdict| (verdict.flags, verdict.trusted)));
                }
                resolved.extend(verdict.into_iter().flat_map(|verdict| verdict.resolved));
            }
            revision.resolved.extend(changes(&open.resolved, &resolved));
            open.resolved = resolved;
            let replaces =
                (open.has_rows && !edit.only_appends).then(|| edit.from.max(day.start()));
            if replaces.is_some() || !verdicts.is_empty() {
                open.has_rows = true;
                let (frame, readings) = (Arc::clone(frame), open.readings.tail(edit.from));
                revision.rows.push(DayRows { day, replaces, frame, readings, verdicts });
            }
        });
        if is_new || is_reframed {
            let digest = Digest::of(&(&*digest, recalibrations.digest()));
            let new = find(&watch.head, &context(node, setup), digest);
            news.extend(changes(findings, &new));
            *findings = new;
        }
        revision
    }

    fn held(&self) -> i64 {
        self.days.values().map(|open| open.readings.len() as i64).sum()
    }
}

fn context<'a>(node_id: &'a NodeId, setup: &'a Setup) -> Context<'a> {
    Context { node_id, rules: &setup.settings.rules, soils: &setup.soils }
}

fn find(watch: &Watch, context: &Context, digest: Digest) -> BTreeSet<Finding> {
    let node = context.node_id;
    let silence = |alert| Finding::Silence(alert, watch.until());
    (watch.latest().map(|(site, value)| Finding::Latest(latest(node, site, value))))
        .chain(watch.alerts(context).into_iter().map(Finding::Alert))
        .chain(watch.silences(context).into_iter().map(silence))
        .chain(watch.limits(context).into_iter().map(Finding::Limit))
        .chain(watch.forecasts(context).into_iter().map(Finding::Forecast))
        .chain([Finding::Context(node.clone(), digest)])
        .collect()
}

fn observe(
    watch: &mut Watch,
    reading: &Estimated,
    setup: &Setup,
    frame: &Frame,
) -> Option<Verdict> {
    let (mut others, mut count) = ([Observed::default(); NODE_PROPERTIES.len()], 0);
    // The reading's own moisture is better than the model's, which comes first.
    for (property, estimate) in frame.properties(reading).into_iter().flatten().enumerate().skip(1)
    {
        if let Some(Estimate { value, low, high, validated: true }) = estimate {
            let (interval, method) = (Some((low, high)), frame.method(property));
            others[count] =
                Observed { property: NODE_PROPERTIES[property], value, interval, method };
            count += 1;
        }
    }
    let stay = setup.stay_at(reading.time);
    let checked = soilflow_watch::Reading {
        time: reading.time,
        stay: stay.id,
        until: stay.installation.until,
        is_retired: setup.is_retired(reading.time),
        frame: reading.frame,
        field_id: stay.field_id.as_deref(),
        depth_cm: reading.depth_cm,
        flags: reading.flags,
        temperature_c: reading.temperature_c,
        moisture: reading.moisture.as_ref().map(|moisture| Observed {
            property: "moisture",
            value: moisture.value,
            interval: moisture.interval,
            method: Some(&moisture.method),
        }),
        others: &others[..count],
    };
    watch.observe(&checked, &context(&frame.node, setup))
}
