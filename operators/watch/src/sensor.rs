//! One depth of one node: its checks, its newest values and its episodes.

use std::ops::RangeInclusive;
use std::time::Duration;

use soilflow_records::{
    BULK_EC_DS_M, Digest, Fault, Limit, Real, SOIL_TEMPERATURE_C, TENSION_KPA, Time, record,
};
use soilflow_settings::{NodeRule, Trigger};
use soilflow_tables::{Alert, LimitRow};

use crate::episode::{Episodes, Seen, Side};
use crate::health::Health;
use crate::property::Property;
use crate::shape::Shape;
use crate::{CURRENT, Context, Flag, Flags, Observed, Reading, Site, Value, hours};

/// The ISMN's plausible range (Dorigo et al. 2013).
const PLAUSIBLE_MOISTURE: RangeInclusive<f64> = 0.0..=0.60;
/// How long a temperature stands for readings that come without one.
const TEMPERATURE_HOLDS: Duration = Duration::from_hours(24);
/// How many uplinks a repeat may lag behind.
const FRAMES: usize = 3;
/// Later than this, the same frame is from a device that has restarted its counter.
const REPEATS_WITHIN: Duration = Duration::from_hours(3);

fn is_soil_temperature(celsius: Real) -> bool {
    SOIL_TEMPERATURE_C.contains(&celsius.0)
}

/// Whether a temperature is at or under 0 °C, or impossible, as −1.2 is when read without its sign.
pub fn may_be_frozen(celsius: Real) -> bool {
    celsius.0 <= 0.0 || !is_soil_temperature(celsius)
}

record! {
    pub(crate) struct Sensor {
        pub site: Site,
        /// Its newest reading, trusted or not.
        pub heard: Time,
        /// Its newest trusted values, by property.
        pub latest: Vec<Value>,
        pub episodes: Episodes,
        /// For each property that it has reported, in order.
        #[serde(default)]
        pub properties: Vec<(Property, Health)>,
        /// Its newest moisture, trusted or not.
        raw: Option<(Time, Real)>,
        temperature: Option<(Time, Real)>,
        frames: Vec<(Time, Digest)>,
        shape: Option<Shape>,
    }
}

impl Sensor {
    pub fn new(reading: &Reading) -> Sensor {
        Sensor {
            site: Site { field_id: None, depth_cm: reading.depth_cm },
            heard: reading.time,
            latest: Vec::new(),
            episodes: Episodes::default(),
            properties: Vec::new(),
            raw: None,
            temperature: None,
            frames: Vec::new(),
            shape: None,
        }
    }

    pub fn has_seen(&self, frame: Digest, time: Time) -> bool {
        self.frames.iter().any(|&(first, seen)| seen == frame && time <= first + REPEATS_WITHIN)
    }

    /// Drops what is too old to matter, so that a dead sensor does not tie today to its last week.
    pub fn forget(&mut self, now: Time) {
        self.frames.retain(|(first, _)| now <= *first + REPEATS_WITHIN);
        self.temperature.take_if(|(time, _)| *time + TEMPERATURE_HOLDS < now);
        self.shape.take_if(|shape| shape.time() + CURRENT < now);
    }

    /// Notes a reading, and returns all findings about it.
    pub fn check(&mut self, reading: &Reading) -> Flags {
        let Reading { time, mut flags, .. } = *reading;
        self.site.set_field(reading.field_id);
        self.site.depth_cm = reading.depth_cm;
        self.heard = time;
        if let Some(frame) = reading.frame {
            self.frames.truncate(FRAMES - 1);
            self.frames.insert(0, (time, frame));
        }
        match reading.temperature_c {
            Some(celsius) if is_soil_temperature(celsius) => {
                self.temperature = Some((time, celsius));
            }
            Some(_) => flags.set(Flag::BadTemperature),
            None => {}
        }
        self.temperature.take_if(|(taken, _)| *taken + TEMPERATURE_HOLDS < time);
        if self.temperature.is_some_and(|(_, celsius)| may_be_frozen(celsius)) {
            flags.set(Flag::Frozen);
        }
        if reading.bulk_ec.is_some_and(|ec| !BULK_EC_DS_M.contains(&ec.0)) {
            flags.set(Flag::BadEc);
        }
        if reading.tension_kpa.is_some_and(|tension| !TENSION_KPA.contains(&tension.0)) {
            flags.set(Flag::BadTension);
        }
        let Some(Observed { value, interval, .. }) = reading.moisture else { return flags };
        let is_probe = interval.is_none();
        if !PLAUSIBLE_MOISTURE.contains(&value.0) {
            flags.set(Flag::OutOfRange);
        } else if value.0 == 0.0 && is_probe {
            flags.set(Flag::OutOfSoil);
        }
        // An estimate also steps when its method changes, and its interval speaks for its noise.
        if is_probe && !flags.spoil_reading() {
            match &mut self.shape {
                Some(shape) => shape.check(time, value, &mut flags),
                None => self.shape = Some(Shape::new(time, value)),
            }
        }
        flags
    }

    /// Advances the rules on stuck sensors by the newest reading's moisture, trusted or not.
    pub fn check_stuck(
        &mut self,
        moisture: Real,
        flags: Flags,
        context: &Context,
        resolved: &mut Vec<Alert>,
    ) {
        let time = self.heard;
        let same = self.raw.replace((time, moisture)).filter(|raw| raw.1 == moisture);
        for rule in context.rules {
            let Trigger::Stuck(hold) = rule.trigger else { continue };
            let side = match same {
                None => Side::Clear,
                // Frozen soil does stand still.
                Some(_) if flags.has(Flag::Frozen) => Side::Between,
                Some((since, _)) => Side::Past { limit: Limit::Above(hours(hold)), since, hold },
            };
            let spell = self.episodes.iter().find(|episode| episode.rule == rule.name);
            let since = spell.map(|spell| spell.started_at).or(same.map(|(since, _)| since));
            let value = hours(time.distance(since.unwrap_or(time)));
            self.advance(rule, side, Seen { time, value, interval: None }, context, resolved);
        }
    }

    /// Takes the newest reading's values, and says whether they show the sensor to work: whether
    /// it has given what it is there for.
    pub fn take(
        &mut self,
        reading: &Reading,
        flags: Flags,
        context: &Context,
        resolved: &mut Vec<Alert>,
    ) -> bool {
        let mut works = false;
        for property in Property::ALL {
            let value = property.value_in(reading);
            if value.is_none() && (reading.is_probe || property != Property::Moisture) {
                continue;
            }
            let trusted = value.filter(|_| property.is_trusted(flags));
            if let Some(value) = &trusted {
                self.accept(value, context, resolved);
            }
            let found = self.properties.binary_search_by_key(&property, |(known, _)| *known);
            let index = found.unwrap_or_else(|index| {
                self.properties.insert(index, (property, Health::default()));
                index
            });
            let health = &mut self.properties[index].1;
            match health.judge(property, reading.time, flags, trusted.is_some()) {
                true if index == 0 => works = true,
                true => health.work(reading.time),
                false => {}
            }
        }
        if !flags.spoil_reading() {
            reading.others.iter().for_each(|estimate| self.accept(estimate, context, resolved));
        }
        works
    }

    /// That of the property that it is there for.
    pub fn health(&self) -> Option<&Health> {
        self.properties.first().map(|(_, health)| health)
    }

    pub fn reports(&self, property: &str) -> bool {
        self.properties.iter().any(|(own, _)| own.name() == property)
            || self.value(property).is_some()
    }

    /// Its first failure, and from when that holds. `all` are the node's sensors.
    pub fn fault(
        &self,
        all: &[Sensor],
        node_worked: Time,
        context: &Context,
    ) -> Option<(Fault, Time)> {
        self.properties.iter().enumerate().find_map(|(index, (property, health))| {
            let watches = |rule: &NodeRule| match &rule.trigger {
                Trigger::Level(level) if level.property == property.name() => true,
                _ => index == 0,
            };
            // One with no depth may only have been given a depth since.
            let is_replaced = self.site.depth_cm.is_none()
                && all.iter().filter(|sensor| sensor.reports(property.name())).count() > 1;
            let is_watched = !is_replaced && context.rules_at(&self.site).any(watches);
            health.fault(*property, &self.site, is_watched, node_worked, context)
        })
    }

    /// Takes a trusted value of the newest reading.
    fn accept(&mut self, value: &Observed, context: &Context, resolved: &mut Vec<Alert>) {
        let seen = Seen { time: self.heard, value: value.value, interval: value.interval };
        for rule in context.rules {
            let Trigger::Level(level) = &rule.trigger else { continue };
            if *level.property != *value.property {
                continue;
            }
            let side = if level.is_crossed_by(seen.value) {
                Side::Past { limit: level.limit, since: seen.time, hold: level.hold }
            } else if level.is_cleared_by(seen.value) {
                Side::Clear
            } else {
                Side::Between
            };
            self.advance(rule, side, seen, context, resolved);
        }
        // Names are short, and their first bytes tell most apart without a call to compare them.
        let is_same = |kept: &&mut Value| {
            kept.property.bytes().next() == value.property.bytes().next()
                && *kept.property == *value.property
        };
        if let Some(kept) = self.latest.iter_mut().find(is_same) {
            kept.update(seen.time, value);
        } else {
            let index = self.latest.partition_point(|kept| *kept.property < *value.property);
            self.latest.insert(index, Value::new(seen.time, value));
        }
    }

    fn advance(
        &mut self,
        rule: &NodeRule,
        side: Side,
        seen: Seen,
        context: &Context,
        resolved: &mut Vec<Alert>,
    ) {
        // A scope can list many names, so it is asked only before a spell starts.
        let starts = matches!(side, Side::Past { .. }) && !self.episodes.has(&rule.name);
        let site = &self.site;
        if starts && !(rule.scope.covers_depth(site.depth_cm) && context.covers(rule, site)) {
            return;
        }
        if let Some(ended) = self.episodes.advance(&rule.name, side, seen) {
            resolved.extend(context.alert(site, &ended, Some(seen.time)));
        }
    }

    /// Its newest trusted value of a property.
    pub fn value(&self, property: &str) -> Option<&Value> {
        self.latest.iter().find(|value| *value.property == *property)
    }

    pub fn limits(&self, context: &Context) -> impl Iterator<Item = LimitRow> {
        context.rules_at(&self.site).filter_map(|rule| {
            let limit = match &rule.trigger {
                Trigger::Level(level) => self.reports(&level.property).then_some(level.limit)?,
                Trigger::Stuck(span) => {
                    self.reports("moisture").then(|| Limit::Above(hours(*span)))?
                }
                Trigger::RootZone(_) | Trigger::Silent(_) => return None,
            };
            Some(context.limit(rule, &self.site, Some(limit)))
        })
    }
}
