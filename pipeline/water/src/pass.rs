//! One pass: running the models of all that is stale, a field and its nodes at a time.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use soilflow_engine::Rows;
use soilflow_nodes::DailyMoisture;
use soilflow_records::{Day, NodeId};
use soilflow_water_model as model;

use crate::advice::{self, Standing};
use crate::calendar::EVER;
use crate::farm::{Farm, Node, balance_subject};
use crate::feeds::node_subject;
use crate::fold::{Fold, Packed, Run, Start};
use crate::run::{Context, Group, NodeResult, Outcome};
use crate::{WaterBalance, outlook};

/// About so many stored days of nodes are read at once.
const LOADED_DAYS: i32 = 50_000;
/// No balance row lies further than this after its subject's head.
const ROWS_AFTER_HEAD: [i32; 2] = [6, 6 + model::ADVICE_DAYS as i32];

/// A field, where its run started, and what came of it.
type FieldRun = ((Arc<str>, Start), Outcome<advice::FieldRows>);

/// What the journal has of earlier epochs.
pub(crate) trait Archive {
    /// Of each node, from a UTC day on.
    fn moisture(&mut self, wanted: Vec<(NodeId, Day)>) -> Result<Vec<DailyMoisture>>;
    /// Of each subject, the one of a day.
    fn checkpoints(&mut self, wanted: Vec<(Arc<str>, Day)>) -> Result<HashMap<Arc<str>, Packed>>;
}

/// What a pass leaves to be stored, besides heads and resident rows.
#[derive(Default)]
pub(crate) struct Changes {
    pub checkpoints: Vec<(Arc<str>, Day, Packed)>,
    /// The days of which `balance` has every row that a subject is to have, and whether those are all its days.
    pub replaced: Vec<(Arc<str>, RangeInclusive<Day>, bool)>,
    pub balance: Vec<WaterBalance>,
}

/// Adds an outcome to the changes, and returns its result.
fn keep<T>(
    fold: &mut Fold,
    subject: Arc<str>,
    rows_after_head: i32,
    outcome: Outcome<T>,
    changes: &mut Changes,
) -> Option<T> {
    let Outcome { run: Run { head, checkpoints }, balance, result } = outcome;
    let with_rows = || fold.head.iter().chain(&head).filter(|head| head.has_rows);
    let first = with_rows().map(|head| head.first).min();
    if let Some((first, day)) = first.zip(with_rows().map(|head| head.day).max()) {
        let days = fold.rows_from().max(first)..=Day(day.0 + rows_after_head);
        changes.replaced.push((subject.clone(), days, fold.rows_from() < Day(first.0 - 2)));
    }
    changes.balance.extend(balance);
    let checkpoints = checkpoints.into_iter().map(|(day, state)| (subject.clone(), day, state));
    changes.checkpoints.extend(checkpoints);
    fold.finish(head);
    result
}

impl Node {
    /// About how many days a run reads.
    fn days_from(&self, start: Start) -> i32 {
        let Some(head) = self.fold.head.as_ref() else { return 365 };
        head.day.0 - start.day().unwrap_or(head.first).0 + 4
    }

    /// The UTC day from which a run needs its moisture, if that is not all held.
    fn lacks(&self, start: Start) -> Option<Day> {
        let from = start.day().map_or(EVER, |day| Day(day.0 - 1));
        (self.setup.is_some() && self.held_from.is_none_or(|held| from < held)).then_some(from)
    }
}

impl Farm {
    pub fn is_stale(&mut self) -> bool {
        self.folds().any(|fold| fold.stale.is_some())
    }

    /// The stale subjects, and those that their runs need.
    fn groups(&mut self) -> Vec<Group> {
        let (mut groups, mut grouped) = (Vec::new(), BTreeSet::new());
        for (id, field) in &mut self.fields {
            let members = field.setup.as_ref().map_or(&[][..], |setup| &setup.nodes);
            let members = || members.iter().map(|id| (id, &self.nodes[id]));
            members().filter_map(|(_, node)| node.fold.stale).for_each(|day| field.fold.touch(day));
            if field.fold.stale.is_none() {
                continue;
            }
            let start = field.fold.start(Day::END);
            let has_balance = field.setup.as_ref().is_some_and(|setup| setup.plan.crop.is_ok());
            let needed = if has_balance { start.day().unwrap_or(EVER) } else { Day::END };
            let runs = |(_, node): &(_, &Node)| {
                node.fold.stale.is_some()
                    || node.fold.head.as_ref().is_some_and(|own| needed < own.day)
            };
            let nodes =
                members().filter(runs).map(|(id, node)| (id.clone(), node.fold.start(needed)));
            groups.push(Group { field: Some((id.clone(), start)), nodes: nodes.collect() });
            grouped.extend(members().map(|(id, _)| id.clone()));
        }
        for (id, node) in self.nodes.iter().filter(|(id, _)| !grouped.contains(*id)) {
            let nodes = || vec![(id.clone(), node.fold.start(Day::END))];
            groups.extend(node.fold.stale.map(|_| Group { field: None, nodes: nodes() }));
        }
        groups
    }

    /// Reads what the runs of some groups lack. Returns their checkpoints.
    fn load(
        &mut self,
        groups: &[Group],
        archive: &mut impl Archive,
    ) -> Result<HashMap<Arc<str>, Packed>> {
        let nodes = || groups.iter().flat_map(|group| &group.nodes);
        let lacking =
            nodes().filter_map(|(id, start)| Some((id.clone(), self.nodes[id].lacks(*start)?)));
        let lacking = Vec::from_iter(lacking);
        lacking.iter().for_each(|(id, from)| self.node(id).held_from = Some(*from));
        if !lacking.is_empty() {
            for DailyMoisture { node_id, day, depths } in archive.moisture(lacking)? {
                // What is held is newer than the journal.
                self.node(&node_id).moisture.entry(day).or_insert(depths);
            }
        }
        let fields = groups.iter().filter_map(|group| group.field.as_ref());
        let starts = (fields.map(|(id, start)| (balance_subject(id), *start)))
            .chain(nodes().map(|(id, start)| (node_subject(id), *start)));
        let wanted = Vec::from_iter(starts.filter_map(|(subject, start)| match start {
            Start::Checkpoint(day) => Some((subject, day)),
            Start::Head(_) | Start::Scratch => None,
        }));
        if wanted.is_empty() { Ok(HashMap::new()) } else { archive.checkpoints(wanted) }
    }

    /// Brings every subject up to date.
    pub fn pass(&mut self, archive: &mut impl Archive, rows: &mut Rows) -> Result<Changes> {
        let mut changes = Changes::default();
        while self.is_stale() {
            let mut days = 0;
            let groups = Vec::from_iter(self.groups().into_iter().take_while(|group| {
                let has_room = days < LOADED_DAYS;
                days += group
                    .nodes
                    .iter()
                    .map(|(id, start)| self.nodes[id].days_from(*start))
                    .sum::<i32>();
                has_room
            }));
            let checkpoints = self.load(&groups, archive)?;
            let mut context = Context { farm: self, climates: HashMap::new(), checkpoints };
            let ran = groups.iter().map(|group| context.run(group)).collect::<Result<Vec<_>>>()?;
            for (group, ran) in groups.into_iter().zip(ran) {
                match ran {
                    Ok((nodes, field)) => {
                        self.keep(nodes, group.field.zip(field), rows, &mut changes)
                    }
                    Err((subject, last)) => {
                        self.fold(&subject).into_iter().for_each(|own| own.touch(last))
                    }
                }
            }
        }
        self.has_started = true;
        Ok(changes)
    }

    fn keep(
        &mut self,
        nodes: Vec<(NodeId, Outcome<NodeResult>)>,
        field: Option<FieldRun>,
        rows: &mut Rows,
        changes: &mut Changes,
    ) {
        for (id, outcome) in nodes {
            let node = self.node(&id);
            let result =
                keep(&mut node.fold, node_subject(&id), ROWS_AFTER_HEAD[0], outcome, changes);
            let head = node.fold.head.as_ref().map_or(Day::END, |head| head.day);
            if node.moisture.values().any(|depths| !depths.is_empty()) {
                node.held_from = node.held_from.map(|held| held.max(Day(head.0 - 1)));
            }
            node.moisture = node.moisture.split_off(&Day(head.0 - 1));
            node.newest = result.as_ref().map(|result| result.newest);
            let (mut days, new) = result.map(|own| (own.days, own.rows)).unwrap_or_default();
            node.recent = days.split_off(&head);
            node.moisture_forecasts.set(new.moisture, rows);
            node.models.set(new.models, rows);
            node.forecasts.set(new.forecasts, rows);
        }
        let Some(((id, _), outcome)) = field else { return };
        let Some(field) = self.fields.get_mut(&id) else { return };
        let new = keep(&mut field.fold, balance_subject(&id), ROWS_AFTER_HEAD[1], outcome, changes);
        let members = field.setup.iter().flat_map(|setup| &setup.nodes);
        let soonest = outlook::soonest(members.flat_map(|id| &self.nodes[id].forecasts.0));
        field.forecasts.set(soonest, rows);
        let (advice, alerts, standing) = match new {
            Some(new) => (vec![new.advice], new.alerts, new.standing),
            None => (Vec::new(), Vec::new(), Standing::default()),
        };
        field.advice.set(advice, rows);
        field.alerts.set(alerts, rows);
        field.standing = standing;
    }
}
