//! The steps of an epoch, for water.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_engine::{Epoch, Missing, Row, Service, State, Until};
use soilflow_nodes::{DailyMoisture, daily_moisture};
use soilflow_records::{Day, Fault, NodeId, Time};

use crate::calendar::EVER;
use crate::farm::Farm;
use crate::feeds::{Irrigation, Weather};
use crate::fold::{Fold, Packed};
use crate::graph::{FieldFacts, Limits, NodeFacts};
use crate::ledger::{self, Changed};
use crate::pass::{Archive, Changes};
use crate::{WaterBalance, WeatherRow};

const HEADS: &str = "water/head/";
const SITES: &str = "water/sites";
const ZONE: &str = "water/time_zone";
/// The journal's section of checkpoints.
const CHECKPOINTS: &str = "water";
/// While readings keep coming, a pass waits this long after the last, or so many times what that took.
const PASS_EVERY: Duration = Duration::from_secs(10);
const PASS_EVERY_TIMES: u32 = 20;
/// Readings have stopped coming after this long.
const QUIET: Duration = Duration::from_secs(1);
/// A live run states its faults once it has read the input that waited for it, or after this long.
const FIRST_FAULTS_WITHIN: Duration = Duration::from_secs(30);
/// In a run that is to end, so few node-days are likely to be all.
const FEW_DAYS: usize = 256;

/// Keeps the [`Farm`] in step with the journal and the graph.
pub(crate) struct WaterService {
    farm: Farm,
    /// That in which the stored days were summed up.
    zone: Option<String>,
    is_reconfigured: bool,
    /// The UTC days of stations whose rows a table lacked at the start. `None` is all.
    missing_weather: Option<Changed>,
    station_faults: Vec<Fault>,
    /// Whether a review has asked for a pass.
    is_due: bool,
    heard_at: Instant,
    next_pass: Instant,
    faults_as_of: Option<Day>,
    /// When a live run started, until it has read the input that waited for it.
    catching_up_since: Option<Instant>,
}

impl Archive for Epoch {
    fn moisture(&mut self, wanted: Vec<(NodeId, Day)>) -> Result<Vec<DailyMoisture>> {
        let spans = wanted.into_iter().map(|(node, from)| (node, from.start()..Time(i64::MAX)));
        daily_moisture(self.journal()?, Some(spans.collect()))
    }

    fn checkpoints(&mut self, wanted: Vec<(Arc<str>, Day)>) -> Result<HashMap<Arc<str>, Packed>> {
        let spans = wanted.into_iter().map(|(subject, day)| (subject, day.start()..day.end()));
        self.journal()?.during(CHECKPOINTS, spans)?.iter().map(|entry| entry.parse()).collect()
    }
}

/// Adds dated rows, which replace those of their subjects' days.
fn add_rows<R: Row + Send>(mut rows: Vec<R>, epoch: &mut Epoch) {
    if !rows.is_empty() {
        rows.sort_by_cached_key(|row| row.node_day().map(|(subject, day)| (day, subject)));
        let batch = std::iter::once_with(move || R::batch(&Vec::from_iter(&rows)));
        epoch.rows.add_batches::<R>([], batch);
    }
}

impl WaterService {
    pub fn restore(state: &State, epoch: &mut Epoch) -> Result<WaterService> {
        let mut farm =
            Farm { irrigation: ledger::restore::<Irrigation>(state)?, ..Farm::default() };
        farm.stations.days = ledger::restore::<Weather>(state)?;
        farm.stations.sites = state.get(SITES)?.unwrap_or_default();
        for (subject, head) in state.under(HEADS)? {
            farm.fold(&subject)
                .into_iter()
                .zip([head])
                .for_each(|(own, head)| *own = Fold::restored(head));
        }
        let mut lost = Vec::new();
        match epoch.missing::<WaterBalance>() {
            Missing::Nothing => {}
            Missing::Days(days) => lost.extend(days.iter().cloned()),
            Missing::Everything => farm.folds().for_each(|fold| fold.touch(EVER)),
        }
        for (subject, day) in lost {
            if let Some(fold) = farm.fold(&subject) {
                fold.touch(Day(day.0 - 1));
                epoch.rows.replace::<WaterBalance>(subject, day.start());
            }
        }
        let missing_weather = match epoch.missing::<WeatherRow>() {
            Missing::Nothing => Some(Changed::new()),
            Missing::Days(days) => Some(ledger::by_series(days.iter().cloned())),
            Missing::Everything => None,
        };
        Ok(WaterService {
            farm,
            zone: state.get(ZONE)?,
            is_reconfigured: true,
            missing_weather,
            station_faults: Vec::new(),
            is_due: false,
            heard_at: Instant::now(),
            next_pass: Instant::now(),
            faults_as_of: None,
            catching_up_since: (epoch.options.until == Until::Stopped).then(Instant::now),
        })
    }

    /// Takes the graph's changes to facts and limits. Returns whether a fact has changed.
    fn take_facts(&mut self, epoch: &mut Epoch) -> bool {
        // What is removed goes first.
        fn changes<T: 'static>(epoch: &mut Epoch) -> Vec<(T, bool)> {
            let mut changes = epoch.outputs.take::<(T, isize)>();
            changes.sort_by_key(|(_, count)| *count);
            changes.into_iter().map(|(record, count)| (record, count > 0)).collect()
        }
        let (fields, nodes) = (changes::<FieldFacts>(epoch), changes::<NodeFacts>(epoch));
        let has_changed = !fields.is_empty() || !nodes.is_empty();
        for (facts, stands) in fields {
            let field = self.farm.fields.entry(facts.field_id.clone()).or_default();
            field.facts = stands.then_some(facts);
        }
        for (facts, stands) in nodes {
            let node = self.farm.node(&facts.node_id);
            node.facts = stands.then_some(facts);
        }
        for (limits, stands) in changes::<Limits>(epoch) {
            let node = self.farm.node(&limits.node_id);
            node.limits = stands.then_some(limits);
            node.fold.touch(Day::END);
        }
        has_changed
    }

    /// Takes the epoch's weather and logs, and says whether there were any.
    fn take_claims(&mut self, mut is_changed: bool, epoch: &mut Epoch) -> Result<bool> {
        let (farm, zone) = (&mut self.farm, epoch.config.settings.time_zone);
        let zone = zone.map(|zone| zone.name().to_string());
        let is_rezoned = self.zone != zone;
        if is_rezoned {
            epoch.additions.set(ZONE.into(), &zone)?;
            self.zone = zone;
        }
        let is_all = is_rezoned || self.missing_weather.is_none();
        let logs = ledger::update::<Irrigation>(&mut farm.irrigation, is_all, epoch)?;
        let weather = ledger::update::<Weather>(&mut farm.stations.days, is_all, epoch)?;

        // The first day of each station whose observed weather has changed, and all such days.
        let (mut firsts, mut days) = (BTreeMap::new(), Changed::new());
        for (station, day, before) in &weather {
            let now = farm.stations.days.get(station).and_then(|days| days.get(day));
            let [before, now] = [before.as_ref(), now].map(|day| day?.observed.as_ref());
            let first = firsts.entry(station.clone()).or_insert(Day::END);
            if before != now || is_rezoned {
                *first = (*first).min(*day);
                days.entry(station.clone()).or_default().insert(*day);
            }
        }
        let missing = self.missing_weather.replace(Changed::new());
        if !weather.is_empty() || self.is_reconfigured {
            let sites = farm.stations.locate(&farm.config);
            for (station, own) in &farm.stations.days {
                if missing.is_none()
                    || is_rezoned
                    || farm.stations.sites.get(station) != sites.get(station)
                {
                    firsts.insert(station.clone(), EVER);
                    days.entry(station.clone()).or_default().extend(own.keys());
                }
            }
            if farm.stations.sites != sites {
                epoch.additions.set(SITES.into(), &sites)?;
                (farm.stations.sites, is_changed) = (sites, true);
            }
            self.station_faults = farm.stations.faults();
        }
        for (station, lost) in missing.into_iter().flatten() {
            days.entry(station).or_default().extend(lost);
        }
        restate_weather(farm, days, epoch);

        if is_changed || self.is_reconfigured {
            farm.set_up();
        }
        firsts.iter().for_each(|(station, first)| farm.touch_station(station, *first));
        if !logs.is_empty() {
            farm.touch_logs(
                &logs.iter().rev().map(|(subject, day, _)| (subject.clone(), *day)).collect(),
            );
        }
        Ok(!weather.is_empty() || !logs.is_empty())
    }

    fn pass(&mut self, epoch: &mut Epoch) -> Result<()> {
        let (started, calendar) = (Instant::now(), self.farm.calendar());
        let mut rows = std::mem::take(&mut epoch.rows);
        let changes = self.farm.pass(epoch, &mut rows);
        epoch.rows = rows;
        let Changes { checkpoints, replaced, balance } = changes?;
        for (subject, day, state) in checkpoints {
            let entry = epoch.additions.entry(CHECKPOINTS, &(&subject, state))?;
            entry.key = Some(format!("{CHECKPOINTS}/{subject}/{}", day.0));
            (entry.node_id, entry.time) = (Some(subject), Some(day.start()));
        }
        for (subject, days, is_all) in replaced {
            // After a change of zone, the first of the old rows may lie on the day before.
            let first = calendar.start(Day(days.start().0 - 2 * i32::from(is_all)));
            epoch.rows.replace::<WaterBalance>(subject.clone(), first);
            for day in first.day().0 + 1..=days.end().0 {
                epoch.rows.replace::<WaterBalance>(subject.clone(), Day(day).start());
            }
        }
        add_rows(balance, epoch);
        self.next_pass = Instant::now() + PASS_EVERY.max(started.elapsed() * PASS_EVERY_TIMES);
        if epoch.options.until == Until::Drained || self.catching_up_since.is_some() {
            // What is lacking may be in the inbox still. A review states it once all that is read.
            self.faults_as_of = None;
        } else {
            self.state_faults(epoch);
        }
        Ok(())
    }

    fn state_faults(&mut self, epoch: &mut Epoch) {
        self.faults_as_of = Some(self.farm.calendar().day(epoch.now()));
        let faults = self.farm.faults(epoch.now()).into_iter();
        epoch.problems.set("water", faults.chain(self.station_faults.iter().cloned()));
    }
}

/// States again the rows of `weather` around some days, on whose neighbours they bear.
fn restate_weather(farm: &Farm, changed: Changed, epoch: &mut Epoch) {
    let (calendar, mut rows) = (farm.calendar(), Vec::new());
    let around = |days: &BTreeSet<Day>| {
        BTreeSet::from_iter(days.iter().flat_map(|day| day.0 - 1..=day.0 + 1).map(Day))
    };
    for (station, days) in changed {
        let utc_days = around(&days);
        let own = around(&utc_days).into_iter();
        let own = own.filter_map(|day| farm.stations.row(&station, day, calendar));
        rows.extend(own.filter(|row| utc_days.contains(&row.time.day())));
        for day in utc_days {
            epoch.rows.replace::<WeatherRow>(station.clone(), day.start());
        }
    }
    add_rows(rows, epoch);
}

impl Service for WaterService {
    fn configure(&mut self, epoch: &mut Epoch) -> Result<()> {
        self.farm.config = epoch.config.clone();
        (self.is_reconfigured, self.is_due) = (true, true);
        Ok(())
    }

    fn has_input(&self) -> bool {
        self.is_due
    }

    fn after_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        let days = epoch.outputs.take::<DailyMoisture>();
        let is_quiet =
            days.len() <= if epoch.options.until == Until::Stopped { 0 } else { FEW_DAYS };
        if !days.is_empty() {
            self.heard_at = Instant::now();
        }
        days.into_iter().for_each(|day| self.farm.observe(day));
        let has_new_facts = self.take_facts(epoch);
        let has_claims = self.take_claims(has_new_facts, epoch)?;
        let is_reconfigured = std::mem::take(&mut self.is_reconfigured);

        // A flood of readings would make each pass needless before it is committed.
        let is_due = std::mem::take(&mut self.is_due) || Instant::now() >= self.next_pass;
        let is_last =
            epoch.options.until != Until::Stopped && epoch.unread == 0 && !epoch.is_revising;
        let is_over = is_quiet && (has_claims || is_last);
        if (is_due || is_over) && (has_claims || is_reconfigured || self.farm.is_stale()) {
            self.pass(epoch)?;
        }
        for (subject, head) in self.farm.take_unsaved() {
            epoch.additions.set(format!("{HEADS}{subject}"), &head)?;
        }
        Ok(())
    }

    fn review(&mut self, epoch: &mut Epoch) -> Result<()> {
        let is_quiet = epoch.options.until != Until::Stopped || self.heard_at.elapsed() >= QUIET;
        self.is_due |= is_quiet && self.farm.is_stale();
        let has_caught_up = epoch.is_settled && !self.farm.is_stale();
        self.catching_up_since = self
            .catching_up_since
            .filter(|since| !has_caught_up && since.elapsed() < FIRST_FAULTS_WITHIN);
        let today = self.farm.calendar().day(epoch.now());
        if self.catching_up_since.is_none() && self.faults_as_of != Some(today) {
            self.state_faults(epoch);
        }
        Ok(())
    }
}
