//! Running the models of one field and its nodes. Nothing is changed until all have run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use soilflow_nodes::DepthMean;
use soilflow_records::{Day, NodeId, Time, real};
use soilflow_water_model::{self as model, Habit, NodeDay, Reading, Supply, Today};

use crate::advice::{self, FieldModel};
use crate::calendar::EVER;
use crate::farm::{Farm, Field, FieldSetup, NodeSetup, balance_subject};
use crate::feeds::{field_subject, node_subject};
use crate::fold::{Packed, Run, Start};
use crate::stations::{Chain, Climate};
use crate::{WaterBalance, outlook};

/// A field with those of its nodes that must run, or a node that lies in none.
pub(crate) struct Group {
    pub field: Option<(Arc<str>, Start)>,
    pub nodes: Vec<(NodeId, Start)>,
}

/// One subject's run, which is kept only if its whole group's is.
pub(crate) struct Outcome<T> {
    pub run: Run,
    pub balance: Vec<WaterBalance>,
    pub result: Option<T>,
}

impl<T> Outcome<T> {
    fn nothing() -> Self {
        let run = Run { head: None, checkpoints: Vec::new() };
        Outcome { run, balance: Vec::new(), result: None }
    }
}

/// A run must go through its subject's last day. Retractions can move that to before its start.
type OrRewind<T> = Result<Outcome<T>, Day>;

pub(crate) struct NodeResult {
    pub days: BTreeMap<Day, NodeDay>,
    pub newest: (Day, f64),
    pub rows: outlook::NodeRows,
}

pub(crate) struct Context<'a> {
    pub farm: &'a Farm,
    pub climates: HashMap<Chain, Climate<'a>>,
    pub checkpoints: HashMap<Arc<str>, Packed>,
}

pub(crate) type Ran = (Vec<(NodeId, Outcome<NodeResult>)>, Option<Outcome<advice::FieldRows>>);

/// Each date's mean at each depth, from its parts in up to two UTC days.
fn by_date(parts: Vec<&DepthMean>) -> BTreeMap<Day, Vec<Reading>> {
    let mut sums: BTreeMap<_, [f64; 3]> = BTreeMap::new();
    for DepthMean { depth_cm, date, moisture, count, hour } in parts {
        let (sum, count) = (sums.entry((*date, *depth_cm)).or_default(), f64::from(*count));
        *sum = [sum[0] + count, sum[1] + count * moisture.0, sum[2] + count * hour.0];
    }
    let mut days: BTreeMap<Day, Vec<_>> = BTreeMap::new();
    for ((date, depth_cm), [count, moisture, hour]) in sums {
        let (depth_cm, moisture) = (depth_cm.map(f64::from), moisture / count);
        days.entry(date).or_default().push(Reading { depth_cm, moisture, hour: hour / count });
    }
    days
}

impl<'a> Context<'a> {
    /// The inner error names a subject that must start from before a day.
    pub fn run(&mut self, group: &Group) -> Result<Result<Ran, (Arc<str>, Day)>> {
        let mut nodes = Vec::new();
        for (id, start) in &group.nodes {
            match self.node(id, *start)? {
                Ok(outcome) => nodes.push((id.clone(), outcome)),
                Err(last) => return Ok(Err((node_subject(id), last))),
            }
        }
        let Some((id, start)) = &group.field else { return Ok(Ok((nodes, None))) };
        let field = self.field(id, *start, &nodes)?;
        Ok(field.map(|field| (nodes, Some(field))).map_err(|last| (balance_subject(id), last)))
    }

    fn climate(&mut self, chain: &Chain) -> &mut Climate<'a> {
        let stations = &self.farm.stations;
        self.climates.entry(chain.clone()).or_insert_with(|| Climate::new(stations, chain.clone()))
    }

    fn node(&mut self, id: &NodeId, start: Start) -> Result<OrRewind<NodeResult>> {
        let (farm, subject, calendar) = (self.farm, node_subject(id), self.farm.calendar());
        let node = &farm.nodes[id];
        let Some(setup @ NodeSetup { facts, plan, soil, chain }) = &node.setup else {
            return Ok(Ok(Outcome::nothing()));
        };
        let mut state: model::Node =
            node.fold.load(start, self.checkpoints.get(&subject), &subject)?;
        // The day of a move has readings from both places.
        let since = facts.since.map(|since| Day(calendar.day(Time(since.0 - 1)).0 + 1));
        let until = facts.until.map_or(Day::END, |until| calendar.day(until));
        let from = start.day().max(since).unwrap_or(EVER);
        let parts = node.moisture.values().flatten();
        let readings = by_date(parts.filter(|part| (from..=until).contains(&part.date)).collect());
        let Some(newest) = readings.keys().next_back().copied().or(state.newest().map(Day)) else {
            return Ok(Ok(Outcome::nothing()));
        };

        let climate = self.climate(chain);
        let today = climate.span.map_or(newest, |(_, last)| last.max(newest));
        // With no balance to carry on, nothing follows from a week without readings.
        let idle = Day(newest.0 + 1 + model::FORECAST_DAYS as i32);
        let last = today.min(until).min(if plan.crop.is_ok() { Day::END } else { idle });
        let first = start.day().or(readings.keys().next().copied()).unwrap_or(last);
        if last < first.max(node.fold.rows_from()) {
            return Ok(Err(last));
        }
        let (mut days, logs) = (BTreeMap::new(), facts.field_id.as_deref().map(field_subject));
        let run = node.fold.run(start, first..=last, &mut state, |state, day| {
            let logged = |subject: &Arc<str>| farm.applied(subject, day, plan);
            let gross_mm = logged(&subject).or_else(|| logged(logs.as_ref()?)).unwrap_or(0.0);
            let balance = state.advance(&Today {
                day: day.0,
                weather: &climate.on(day),
                supply: Supply { gross_mm, ..plan.supply },
                readings: readings.get(&day).map_or(&[], Vec::as_slice),
                soil,
                root_depth_cm: plan.root_depth_cm(day),
                plot: plan.plot(day).as_ref(),
            });
            days.extend(balance.map(|balance| (day, balance)));
            balance.is_some()
        })?;

        // Readings from midnight on that are centred on an hour have gone on for twice as long.
        let hour = readings.get(&last).and_then(|all| all.iter().map(|one| real(one.hour)).max());
        let left = hour.map_or(0.0, |hour| (1.0 - hour.0 / 12.0).max(0.0));
        let (ahead, is_retired) = (climate.ahead(last, left), until < today);
        let rows = match is_retired {
            true => outlook::NodeRows::default(),
            false => outlook::of(&state, &ahead, setup, node.limits.as_ref(), last, calendar),
        };
        let row = |(day, own): (&Day, &NodeDay)| {
            let field_id = facts.field_id.as_ref()?;
            let row = advice::balance_row(&subject, field_id, calendar.start(*day), &own.balance);
            Some(WaterBalance { node_id: Some(id.clone()), ..row })
        };
        let balance = days.range(node.fold.rows_from()..).filter_map(row).collect();
        let result = Some(NodeResult { days, newest: (newest, left), rows });
        Ok(Ok(Outcome { run, balance, result }))
    }

    fn field(
        &mut self,
        id: &Arc<str>,
        start: Start,
        nodes: &[(NodeId, Outcome<NodeResult>)],
    ) -> Result<OrRewind<advice::FieldRows>> {
        let (farm, subject, calendar) = (self.farm, balance_subject(id), self.farm.calendar());
        let Field { fold, setup, .. } = &farm.fields[id];
        let Some(setup @ FieldSetup { plan, chain, .. }) = setup else {
            return Ok(Ok(Outcome::nothing()));
        };
        let mut state: FieldModel = fold.load(start, self.checkpoints.get(&subject), &subject)?;
        let climate = self.climate(chain);
        let (Ok(planting), Some((first, observed))) = (&plan.crop, climate.span) else {
            let result = Some(advice::lacking(setup, climate.span.is_some()));
            return Ok(Ok(Outcome { result, ..Outcome::nothing() }));
        };

        // Each node's days, its newest reading's, and the day on which it was taken out.
        let members = Vec::from_iter(setup.nodes.iter().filter_map(|id| {
            let node = &farm.nodes[id];
            let until = node.facts.as_ref()?.until.map_or(Day::END, |until| calendar.day(until));
            match nodes.binary_search_by_key(&id, |(id, _)| id) {
                Ok(index) => {
                    nodes[index].1.result.as_ref().map(|own| (&own.days, own.newest, until))
                }
                Err(_) => Some((&node.recent, node.newest?, until)),
            }
        }));
        let newest = members.iter().map(|(_, (day, left), _)| (*day, real(-left))).max();
        let (last, left) = match newest.filter(|(day, _)| *day > observed) {
            Some((day, left)) => (day, -left.0),
            None => (observed, 0.0),
        };
        let planted = (planting.season.habit == Habit::Annual).then_some(planting.start);
        let from = start.day().unwrap_or(first.max(planted.unwrap_or(first)).min(last));
        // A node whose days now end elsewhere changes those between the two ends.
        let moved = nodes.iter().filter_map(|(id, outcome)| {
            let (old, _) = farm.nodes[id].recent.last_key_value()?;
            let (new, _) = outcome.result.as_ref()?.days.last_key_value()?;
            (old != new).then_some(Day(old.min(new).0 + 1))
        });
        let needed = moved.fold(last, Day::min);
        if needed < fold.rows_from() {
            return Ok(Err(needed));
        }
        let (mut days, logs) = (Vec::new(), field_subject(id));
        let run = fold.run(start, from..=last, &mut state, |state, day| {
            let Some(plot) = plan.plot(day) else { return state.rest() };
            // A node whose days end sooner still has its soil.
            let nodes =
                members.iter().filter(|(.., until)| day <= *until).filter_map(|(own, ..)| {
                    let (own_day, node) = own.range(..=day).next_back()?;
                    Some(if *own_day == day { *node } else { node.idle() })
                });
            let gross_mm = farm.applied(&logs, day, plan).unwrap_or(0.0);
            let supply = Supply { gross_mm, ..plan.supply };
            let today = state.advance(day, plot, &climate.on(day), supply, &Vec::from_iter(nodes));
            days.extend(today.map(|today| (day, today)));
            today.is_some()
        })?;

        let today = days.last().filter(|(day, _)| *day == last).map(|(_, today)| today);
        let outlook = today.map(|today| (today, climate.ahead(last, left)));
        let (result, ahead) =
            state.advise(setup, planting, [last, observed], outlook, &farm.config);
        let row = |day, own| advice::balance_row(&subject, id, calendar.start(day), own);
        let past = days.iter().filter(|(day, _)| *day >= fold.rows_from());
        let coming = (last.0 + 1..).map(Day).zip(&ahead);
        let coming = coming.map(|(day, own)| WaterBalance { forecast: true, ..row(day, own) });
        let balance = past.map(|(day, own)| row(*day, own)).chain(coming).collect();
        Ok(Ok(Outcome { run, balance, result: Some(result) }))
    }
}
