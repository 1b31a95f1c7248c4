//! Incremental against from scratch: the folds with their checkpoints, and the graph.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use soilflow_engine::{Graph, Harness, Rows};
use soilflow_nodes::{DailyMoisture, DepthMean};
use soilflow_records::{Day, Digest, Fault, Installation, LonLat, NodeId, Texture, Time, real};
use soilflow_settings::Settings;
use soilflow_tables::{Latest, LimitRow};

use crate::WaterBalance;
use crate::feeds::{Applied, Variable, Weather, WeatherKey, WeatherRecord};
use crate::fold::{Fold, Head, Packed};
use crate::graph::{self, FieldFacts, NodeFacts};
use crate::pass::Archive;
use crate::summary::Summarised;

const FIRST: i32 = 20_550;
const NODES: [&str; 3] = ["a", "b", "alone"];
const PLACE: LonLat = LonLat { lon: real(15.0), lat: real(52.0) };

/// The inputs, by day from `FIRST`, and what the journal would hold.
#[derive(Clone, Default)]
struct Store {
    moisture: BTreeMap<(&'static str, i32), f64>,
    rain: BTreeMap<i32, f64>,
    applied: BTreeMap<(&'static str, i32), f64>,
    heads: BTreeMap<Arc<str>, Option<Head>>,
    checkpoints: BTreeMap<(Arc<str>, Day), Packed>,
    days_read: usize,
}

fn daily(node: &str, day: i32, moisture: Option<f64>) -> DailyMoisture {
    let day = Day(FIRST + day);
    let depth = |depth_cm: f64| {
        let (moisture, hour) = (real(moisture? + depth_cm / 1e3), real(12.0));
        Some(DepthMean { depth_cm: Some(real(depth_cm)), date: day, moisture, count: 1, hour })
    };
    DailyMoisture {
        node_id: node.into(),
        day,
        depths: [10.0, 30.0].map(depth).into_iter().flatten().collect(),
    }
}

impl Archive for Store {
    fn moisture(&mut self, wanted: Vec<(NodeId, Day)>) -> Result<Vec<DailyMoisture>> {
        let all = self.moisture.iter().map(|((node, day), value)| daily(node, *day, Some(*value)));
        let is_wanted = |own: &DailyMoisture| {
            wanted.iter().any(|(node, from)| *node == own.node_id && own.day >= *from)
        };
        let found = Vec::from_iter(all.filter(is_wanted));
        self.days_read += found.len();
        Ok(found)
    }

    fn checkpoints(&mut self, wanted: Vec<(Arc<str>, Day)>) -> Result<HashMap<Arc<str>, Packed>> {
        Ok(wanted.into_iter().map(|key| (key.0.clone(), self.checkpoints[&key].clone())).collect())
    }
}

struct Run {
    farm: crate::farm::Farm,
    store: Store,
    balance: BTreeMap<(Arc<str>, Time), WaterBalance>,
}

impl Run {
    fn new(store: Store, balance: BTreeMap<(Arc<str>, Time), WaterBalance>) -> Run {
        let mut run = Run { farm: Default::default(), store, balance };
        let rule = "[[alerts]]\nname = 'water'\nirrigate_within = '5d'";
        run.farm.config.settings = Settings::parse(rule).unwrap().into();
        for (subject, head) in run.store.heads.clone() {
            *run.farm.fold(&subject).unwrap() = head.map(Fold::restored).unwrap_or_default();
        }
        run.farm.fields.entry("north".into()).or_default().facts = Some(FieldFacts {
            field_id: "north".into(),
            crop: Some("potato".into()),
            texture: Some(Texture::Loam),
            planted: Ok(Some(Day(FIRST + 10))),
            area_ha: real(2.0),
            centre: PLACE,
        });
        for node in NODES {
            run.farm.node(&node.into()).facts = Some(NodeFacts {
                node_id: node.into(),
                field_id: (node != "alone").then(|| "north".into()),
                position: Some(PLACE),
                since: None,
                until: None,
                has_moisture: true,
            });
        }
        run.store.rain.clone().into_iter().for_each(|(day, mm)| run.set_rain(day, Some(mm)));
        for ((subject, day), mm) in run.store.applied.clone() {
            run.set_applied(subject, day, mm);
        }
        run.farm.stations.sites = run.farm.stations.locate(&run.farm.config);
        run.farm.set_up();
        run.pass();
        run
    }

    fn set_moisture(&mut self, node: &'static str, day: i32, moisture: Option<f64>) {
        self.store.moisture.remove(&(node, day));
        self.store.moisture.extend(moisture.map(|moisture| ((node, day), moisture)));
        self.farm.observe(daily(node, day, moisture));
    }

    fn set_rain(&mut self, day: i32, rain: Option<f64>) {
        let (station_id, date): (Arc<str>, _) = ("gauge".into(), Day(FIRST + day));
        let days = self.farm.stations.days.entry(station_id.clone()).or_default();
        self.store.rain.remove(&day);
        days.remove(&date);
        if let Some(mm) = rain {
            let key = WeatherKey {
                station_id: station_id.clone(),
                time: date.start(),
                issued: None,
                columns: 0,
            };
            let values = vec![(Variable::Rain, real(mm)), (Variable::Et0, real(4.5))];
            let record = WeatherRecord { is_daily: true, position: Some(PLACE), values };
            days.insert(date, Weather::summarise(&[(&key, &record)], date.start()));
            self.store.rain.insert(day, mm);
        }
        self.farm.touch_station(&station_id, date);
    }

    fn set_applied(&mut self, subject: &'static str, day: i32, mm: f64) {
        let applied = Applied { is_daily: true, mm: real(mm), m3: real(0.0) };
        self.store.applied.insert((subject, day), mm);
        self.farm.irrigation.entry(subject.into()).or_default().insert(Day(FIRST + day), applied);
        self.farm.touch_logs(&[(subject.into(), Day(FIRST + day))].into());
    }

    fn save(&mut self) {
        self.store.heads.extend(self.farm.take_unsaved());
    }

    fn pass(&mut self) {
        let changes = self.farm.pass(&mut self.store, &mut Rows::default()).unwrap();
        for (subject, days, _) in changes.replaced {
            self.balance.retain(|(own, time), _| *own != subject || !days.contains(&time.day()));
        }
        for row in changes.balance {
            let twice = self.balance.insert((row.subject.clone(), row.time), row);
            assert_eq!(twice, None);
        }
        let checkpoints = changes.checkpoints.into_iter();
        self.store
            .checkpoints
            .extend(checkpoints.map(|(subject, day, state)| ((subject, day), state)));
        self.save();
    }

    fn rows(&self) -> Vec<String> {
        let nodes = self
            .farm
            .nodes
            .values()
            .map(|own| format!("{:?} {:?}", own.moisture_forecasts, own.models));
        let fields =
            self.farm.fields.values().map(|own| format!("{:?} {:?}", own.advice, own.alerts));
        self.balance.values().map(|row| format!("{row:?}")).chain(nodes).chain(fields).collect()
    }
}

fn season(days: i32) -> Store {
    let mut store = Store::default();
    for day in 0..days {
        store.rain.insert(day, if day % 13 == 0 { 25.0 } else { 0.0 });
        let moisture = 0.27 - 0.007 * f64::from(day % 13);
        store.moisture.extend(NODES.map(|node| ((node, day), moisture)));
    }
    store
}

#[test]
fn corrections_retractions_and_restarts_give_the_tables_of_one_run_over_all() {
    let mut draws = 0_u64;
    let mut below = |bound: i32| {
        draws += 1;
        (u64::from_str_radix(&Digest::of(&draws).short(), 16).unwrap() % bound as u64) as i32
    };
    let mut run = Run::new(season(75), BTreeMap::new());
    assert!(run.balance.len() > 3 * 60 && run.farm.fields["north"].advice.0[0].missing.is_none());
    for step in 0..36 {
        for _ in 0..=below(2) {
            let day = if below(2) == 0 { 1 + below(95) } else { 68 + below(27) };
            let node = NODES[below(3) as usize];
            match below(8) {
                0 | 1 => run.set_moisture(node, day, Some(0.15 + f64::from(below(20)) / 100.0)),
                2 => (day..100).for_each(|day| run.set_moisture(node, day, None)),
                3 => (0..day / 2).for_each(|day| run.set_moisture(node, day, None)),
                4 => run.set_rain(day, Some(below(30).into())),
                5 => (day.max(50)..100).for_each(|day| run.set_rain(day, None)),
                6 => run.set_applied(["field north", "node a"][below(2) as usize], day, 20.0),
                _ => (day - 20..day).for_each(|day| run.set_moisture(node, day, Some(0.24))),
            }
        }
        if below(4) == 0 {
            // It dies with the input committed, and the pass still to come.
            run.save();
            run = Run::new(run.store, run.balance);
        }
        run.pass();
        let inputs =
            Store { heads: BTreeMap::new(), checkpoints: BTreeMap::new(), ..run.store.clone() };
        let (found, expected) = (run.rows(), Run::new(inputs, BTreeMap::new()).rows());
        assert_eq!(found.iter().zip(&expected).find(|(a, b)| a != b), None, "step {step}");
        assert_eq!(found.len(), expected.len(), "step {step}");
    }
}

#[test]
fn a_restart_and_a_new_day_read_no_more_of_a_long_history_than_of_a_short_one() {
    let [short, long] = [36, 132].map(|days| {
        let first = Run::new(season(days), BTreeMap::new());
        let mut run = Run::new(Store { days_read: 0, ..first.store }, first.balance);
        run.set_rain(days, Some(3.0));
        run.pass();
        (run.store.days_read, run.farm.nodes["a"].moisture.len())
    });
    assert!(short == long && short.0 <= 7 * NODES.len(), "{short:?} {long:?}");
}

#[test]
fn wheat_that_is_sown_in_autumn_stands_until_summer() {
    let stands_after_200_days = |planted: i32| {
        let facts = FieldFacts {
            field_id: "north".into(),
            crop: Some("Wheat".into()),
            texture: Some(Texture::Loam),
            planted: Ok(Some(Day(planted))),
            area_ha: real(2.0),
            centre: PLACE,
        };
        crate::plan::Plan::of(Some(&facts), &Default::default()).plot(Day(planted + 200)).is_some()
    };
    // In early April, and in early October.
    assert_eq!([FIRST, FIRST + 180].map(stands_after_200_days), [false, true]);
}

/// Shows what the service would be handed as faults, which the harness compares.
fn facts_and_limits(graph: &Graph) {
    let nodes = graph::node_facts(graph.input(), graph.input(), graph.input());
    graph.faults(nodes.map(|facts| Fault::new(facts.node_id, format!("{:?}", facts.field_id))));
    let limits = graph::limits(graph.input(), graph.input());
    graph.faults(limits.map(|own| Fault::new("limits", format!("{own:?}"))));
}

#[test]
fn a_node_is_where_its_newest_reading_was_taken_in_any_order_of_changes() {
    let stay = |field: &str, since: Option<i64>, until: Option<i64>| {
        let (since, until) = (since.map(Time), until.map(Time));
        (
            Installation { since, until, ..Installation::unlisted("a".into()) },
            Some(Arc::<str>::from(field)),
        )
    };
    let latest = |time| Latest {
        node_id: Some("a".into()),
        field_id: None,
        depth_cm: None,
        property: "moisture".into(),
        time: Some(Time(time)),
        value: Some(real(0.3)),
        low: None,
        high: None,
        unit: "m3/m3".into(),
        basis: "measured".into(),
        method: None,
        depth_from_cm: None,
        samples: None,
        since: None,
    };
    let limit = |direction: &str| LimitRow {
        rule: direction.into(),
        node_id: Some("a".into()),
        depth_cm: None,
        field_id: None,
        property: "moisture".into(),
        direction: direction.into(),
        threshold: Some(real(0.2)),
        note: None,
        root_depth_cm: None,
    };
    let mut harness = Harness::new(facts_and_limits);
    harness.vary([NodeId::from("a")]).vary([limit("below"), limit("above")]);
    harness.vary([stay("old", None, Some(10)), stay("new", Some(20), None)]);
    let faults = harness.one_of([5, 15, 25].map(latest)).settle().faults();
    assert_eq!(faults[0], Fault::new("a", r#"Some("old")"#));
    assert!(faults.len() == 2 && !faults[1].problem.contains("above"), "{faults:?}");
    harness.shuffle(1, 20);
}
