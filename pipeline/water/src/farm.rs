//! What is held of each field and node, and which of them a change makes stale.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use soilflow_engine::{Config, Row, Rows};
use soilflow_nodes::{DailyMoisture, DepthMean};
use soilflow_records::{Day, Digest, Fault, NodeId, Time};
use soilflow_tables::{Alert, Forecast, Model};
use soilflow_water_model::{NodeDay, NodeSoil};

use crate::advice::Standing;
use crate::calendar::{Calendar, EVER};
use crate::feeds::{Irrigation, field_subject, node_subject};
use crate::fold::{Fold, Head};
use crate::graph::{FieldFacts, Limits, NodeFacts};
use crate::plan::Plan;
use crate::stations::{Chain, Stations};
use crate::summary::Summaries;
use crate::{IrrigationAdvice, MoistureForecast};

/// The rows that one subject now has in a table.
#[derive(Debug, PartialEq)]
pub(crate) struct Stated<R>(pub Vec<R>);

impl<R> Default for Stated<R> {
    fn default() -> Self {
        Stated(Vec::new())
    }
}

impl<R: Row + PartialEq> Stated<R> {
    pub fn set(&mut self, new: Vec<R>, rows: &mut Rows) {
        let old = std::mem::replace(&mut self.0, new);
        self.0.iter().filter(|row| !old.contains(row)).for_each(|row| rows.add(row.clone()));
        old.into_iter().filter(|row| !self.0.contains(row)).for_each(|row| rows.remove(row));
    }
}

/// What a node's model runs on.
pub(crate) struct NodeSetup {
    pub facts: NodeFacts,
    pub plan: Plan,
    pub soil: NodeSoil,
    pub chain: Chain,
}

#[derive(Default)]
pub(crate) struct Node {
    pub fold: Fold,
    pub facts: Option<NodeFacts>,
    pub setup: Option<NodeSetup>,
    pub limits: Option<Limits>,
    /// By UTC day: those from its head on, and those that have changed since its last run.
    pub moisture: BTreeMap<Day, Vec<DepthMean>>,
    /// The UTC day from which `moisture` lacks nothing.
    pub held_from: Option<Day>,
    /// Its balance from its head on, for its field.
    pub recent: BTreeMap<Day, NodeDay>,
    /// The day of its newest reading, and the share of that day which was then still to come.
    pub newest: Option<(Day, f64)>,
    pub moisture_forecasts: Stated<MoistureForecast>,
    pub models: Stated<Model>,
    pub forecasts: Stated<Forecast>,
}

pub(crate) struct FieldSetup {
    pub facts: FieldFacts,
    pub plan: Plan,
    pub chain: Chain,
    /// Those that lie in it.
    pub nodes: Vec<NodeId>,
}

#[derive(Default)]
pub(crate) struct Field {
    pub fold: Fold,
    pub facts: Option<FieldFacts>,
    pub setup: Option<FieldSetup>,
    pub standing: Standing,
    pub advice: Stated<IrrigationAdvice>,
    pub alerts: Stated<Alert>,
    pub forecasts: Stated<Forecast>,
}

/// The water of one farm.
#[derive(Default)]
pub(crate) struct Farm {
    pub config: Config,
    pub stations: Stations,
    pub irrigation: Summaries<Irrigation>,
    pub nodes: BTreeMap<NodeId, Node>,
    pub fields: BTreeMap<Arc<str>, Field>,
    /// Whether this run has had a pass, after which no node can turn up that has stored days.
    pub has_started: bool,
}

/// The column `subject` of a field's balance. A node's is [`node_subject`].
pub(crate) fn balance_subject(field_id: &str) -> Arc<str> {
    format!("field {field_id}").into()
}

impl Farm {
    pub fn calendar(&self) -> Calendar {
        Calendar::of(self.config.settings.time_zone)
    }

    pub fn node(&mut self, id: &NodeId) -> &mut Node {
        let held_from = self.has_started.then_some(EVER);
        self.nodes.entry(id.clone()).or_insert_with(|| Node { held_from, ..Node::default() })
    }

    /// The fold of the subject of some balance rows.
    pub fn fold(&mut self, subject: &str) -> Option<&mut Fold> {
        match subject.split_once(' ')? {
            ("node", id) => Some(&mut self.node(&id.into()).fold),
            ("field", id) => Some(&mut self.fields.entry(id.into()).or_default().fold),
            _ => None,
        }
    }

    pub fn folds(&mut self) -> impl Iterator<Item = &mut Fold> {
        let nodes = self.nodes.values_mut().map(|node| &mut node.fold);
        nodes.chain(self.fields.values_mut().map(|field| &mut field.fold))
    }

    /// The heads that the journal lacks, each under its subject.
    pub fn take_unsaved(&mut self) -> Vec<(Arc<str>, Option<Head>)> {
        let take =
            |fold: &mut Fold| std::mem::take(&mut fold.is_unsaved).then(|| fold.head.clone());
        let nodes = self.nodes.iter_mut();
        let nodes =
            nodes.filter_map(|(id, own)| take(&mut own.fold).map(|head| (node_subject(id), head)));
        let fields = self.fields.iter_mut();
        let fields = fields
            .filter_map(|(id, own)| take(&mut own.fold).map(|head| (balance_subject(id), head)));
        nodes.chain(fields).collect()
    }

    pub fn observe(&mut self, DailyMoisture { node_id, day, depths }: DailyMoisture) {
        let calendar = self.calendar();
        let node = self.node(&node_id);
        if node.moisture.get(&day) != Some(&depths) {
            node.fold.touch(calendar.day(day.start()));
            node.moisture.insert(day, depths);
        }
    }

    /// Notes that a station's weather has changed from a day on.
    pub fn touch_station(&mut self, station: &Arc<str>, day: Day) {
        let nodes = self.nodes.values_mut();
        let nodes = nodes.filter_map(|own| Some((&own.setup.as_ref()?.chain, &mut own.fold)));
        let fields = self.fields.values_mut();
        let fields = fields.filter_map(|own| Some((&own.setup.as_ref()?.chain, &mut own.fold)));
        for (_, fold) in nodes.chain(fields).filter(|(chain, _)| chain.contains(station)) {
            fold.touch(day);
        }
    }

    /// Notes that the logs of some subjects have changed, each from a day on.
    pub fn touch_logs(&mut self, changed: &BTreeMap<Arc<str>, Day>) {
        let of_field = |id: &Arc<str>| changed.get(&field_subject(id));
        for (id, node) in &mut self.nodes {
            let field = node.facts.as_ref().and_then(|facts| facts.field_id.as_ref());
            let days = changed.get(&node_subject(id)).into_iter().chain(field.and_then(of_field));
            days.for_each(|day| node.fold.touch(*day));
        }
        for (id, field) in &mut self.fields {
            of_field(id).into_iter().for_each(|day| field.fold.touch(*day));
        }
    }

    /// The water applied on a day, in mm, by the log of a subject.
    pub fn applied(&self, subject: &str, day: Day, plan: &Plan) -> Option<f64> {
        let applied = self.irrigation.get(subject)?.get(&day)?;
        let spread = if plan.area_ha > 0.0 { applied.m3.0 / (10.0 * plan.area_ha) } else { 0.0 };
        Some(applied.mm.0 + spread)
    }

    /// Follows new facts, settings or stations. Only subjects whose setup differs start again.
    pub fn set_up(&mut self) {
        let Farm { config, stations, nodes, fields, .. } = self;
        let (water, zone) = (&config.settings.water, config.settings.time_zone);
        let plan = |facts| Plan::of(facts, water);
        let plans = BTreeMap::from_iter(
            fields
                .iter()
                .filter_map(|(id, own)| Some((id.clone(), plan(Some(own.facts.as_ref()?))))),
        );
        let mut members: BTreeMap<Arc<str>, Vec<_>> = BTreeMap::new();
        for (id, node) in nodes {
            let Some(facts) = node.facts.clone().filter(|facts| facts.has_moisture) else {
                node.setup.take().into_iter().for_each(|_| node.fold.touch(EVER));
                continue;
            };
            let plan = facts.field_id.as_ref().and_then(|id| plans.get(id).cloned());
            let plan = plan.unwrap_or_else(|| Plan::of(None, water));
            let own = water.nodes.get(&**id).cloned().unwrap_or_default();
            let [capacity, given] = plan.capacity;
            let (given_capacity, given_drying_rate) =
                (own.field_capacity.or(given), own.drying_rate);
            let soil = NodeSoil { capacity, given_capacity, given_drying_rate };
            let of_field = facts.field_id.as_ref().and_then(|id| water.field(id).station);
            let namesake = stations.sites.contains_key(id).then(|| id.to_string());
            let namesake = namesake.filter(|_| facts.position.is_none());
            let named = own.station.or(of_field).or(namesake);
            let chain = stations.chain(named.as_deref(), facts.position);
            let context = Digest::of(&(&facts, format!("{plan:?} {soil:?} {zone:?}"), &chain));
            node.fold.set_context(&context);
            if let Some(field) = &facts.field_id {
                members.entry(field.clone()).or_default().push((id.clone(), context));
            }
            node.setup = Some(NodeSetup { facts, plan, soil, chain });
        }
        for (id, field) in fields {
            let members = members.remove(id).unwrap_or_default();
            field.setup = field.facts.clone().zip(plans.get(id).cloned()).map(|(facts, plan)| {
                let chain = stations.chain(water.field(id).station.as_deref(), Some(facts.centre));
                field.fold.set_context(&(format!("{plan:?} {zone:?}"), &chain, &members));
                let nodes = members.into_iter().map(|(id, _)| id).collect();
                FieldSetup { facts, plan, chain, nodes }
            });
            if field.setup.is_none() {
                field.fold.touch(EVER);
            }
        }
    }

    /// Logs and settings that name nothing, and what keeps advice from being right or from being sent.
    pub fn faults(&self, now: Time) -> Vec<Fault> {
        let Config { settings, installations, .. } = &self.config;
        let fields =
            BTreeSet::from_iter(self.config.fields.iter().map(|own| field_subject(&own.field_id)));
        let listed = installations.iter().map(|own| &own.node_id);
        let known = BTreeSet::from_iter(self.nodes.keys().chain(listed).map(|id| node_subject(id)));
        let is_unknown = |subject: &Arc<str>| !fields.contains(subject) && !known.contains(subject);
        let mut faults = Vec::new();
        for subject in self.irrigation.keys().filter(|subject| is_unknown(subject)) {
            let problem = format!(
                "a log names the {subject}, which the farm does not have, so its water counts \
                 nowhere. Mend the name in the log"
            );
            faults.push(Fault::warning("irrigation", problem));
        }
        let water = &settings.water;
        let named = water.fields.keys().map(|name| field_subject(name));
        let named = named.chain(water.nodes.keys().map(|id| node_subject(id))).filter(is_unknown);
        let stations = water.fields.values().map(|own| &own.station);
        let stations = stations.chain(water.nodes.values().map(|own| &own.station)).flatten();
        let is_silent = |name: &&String| {
            self.stations.sites.keys().all(|id| id.to_lowercase() != name.to_lowercase())
        };
        for what in
            named.chain(stations.filter(is_silent).map(|name| format!("station {name}").into()))
        {
            let problem =
                format!("it names the {what}, which the farm does not have. Mend the name");
            faults.push(Fault::warning("farm.toml, [water]", problem));
        }
        faults.extend(crate::advice::faults(self, self.calendar().day(now)));
        faults
    }
}
