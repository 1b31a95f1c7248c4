//! One depth of one node: its checks, its newest values and its episodes.

use std::cell::LazyCell;
use std::ops::RangeInclusive;
use std::time::Duration;

use soilflow_records::{Digest, Limit, Real, Time, record};
use soilflow_settings::{NodeRule, Trigger};
use soilflow_tables::{Alert, Forecast, LimitRow};

use crate::drydown::Drydown;
use crate::episode::{Episodes, Seen, Side};
use crate::shape::Shape;
use crate::{CURRENT, Context, Flag, Flags, Observed, Reading, Site, Value, hours};

/// The ISMN's plausible range (Dorigo et al. 2013).
const PLAUSIBLE_MOISTURE: RangeInclusive<f64> = 0.0..=0.60;
/// Outside this lie sensors' error codes, such as −127 and 85 from a DS18B20.
const PLAUSIBLE_TEMPERATURE_C: RangeInclusive<f64> = -60.0..=80.0;
/// How long a temperature stands for readings that come without one.
const TEMPERATURE_HOLDS: Duration = Duration::from_hours(24);
/// How many uplinks a repeat may lag behind.
const FRAMES: usize = 3;
/// Later than this, the same frame is from a device that has restarted its counter.
const REPEATS_WITHIN: Duration = Duration::from_hours(3);

/// Whether a soil temperature is a real one, and at or under 0 °C.
pub fn is_freezing(celsius: Real) -> bool {
    PLAUSIBLE_TEMPERATURE_C.contains(&celsius.0) && celsius.0 <= 0.0
}

record! {
    pub(crate) struct Sensor {
        pub site: Site,
        /// Its newest reading, trusted or not.
        pub heard: Time,
        /// Its newest trusted values, by property.
        pub latest: Vec<Value>,
        pub episodes: Episodes,
        /// Its newest moisture, trusted or not.
        raw: Option<(Time, Real)>,
        temperature: Option<(Time, Real)>,
        frames: Vec<(Time, Digest)>,
        shape: Option<Shape>,
        /// Kept only where a rule has a use for it.
        drydown: Option<Drydown>,
    }
}

/// The limit of a rule against dry soil.
fn dry_limit(rule: &NodeRule) -> Option<Real> {
    let Trigger::Level(level) = &rule.trigger else { return None };
    (matches!(level.limit, Limit::Below(_)) && level.property == "moisture")
        .then_some(level.limit.value())
}

impl Sensor {
    pub fn new(reading: &Reading) -> Sensor {
        Sensor {
            site: Site { field_id: None, depth_cm: reading.depth_cm },
            heard: reading.time,
            latest: Vec::new(),
            episodes: Episodes::default(),
            raw: None,
            temperature: None,
            frames: Vec::new(),
            shape: None,
            drydown: None,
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
        Drydown::forget(&mut self.drydown, now);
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
            Some(celsius) if PLAUSIBLE_TEMPERATURE_C.contains(&celsius.0) => {
                self.temperature = Some((time, celsius));
            }
            Some(_) => flags.set(Flag::BadTemperature),
            None => {}
        }
        self.temperature.take_if(|(taken, _)| *taken + TEMPERATURE_HOLDS < time);
        if self.temperature.is_some_and(|(_, celsius)| is_freezing(celsius)) {
            flags.set(Flag::Frozen);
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

    /// Takes a trusted value of the newest reading.
    pub fn accept(&mut self, value: &Observed, context: &Context, resolved: &mut Vec<Alert>) {
        let seen = Seen { time: self.heard, value: value.value, interval: value.interval };
        let mut is_forecast = false;
        for rule in context.rules {
            let Trigger::Level(level) = &rule.trigger else { continue };
            if *level.property != *value.property {
                continue;
            }
            is_forecast |= dry_limit(rule).is_some();
            let side = if level.is_crossed_by(seen.value) {
                Side::Past { limit: level.limit, since: seen.time, hold: level.hold }
            } else if level.is_cleared_by(seen.value) {
                Side::Clear
            } else {
                Side::Between
            };
            self.advance(rule, side, seen, context, resolved);
        }
        if is_forecast {
            Drydown::record(&mut self.drydown, seen.time, seen.value);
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
                Trigger::Level(level) => (level.property == "moisture"
                    || self.value(&level.property).is_some())
                .then_some(level.limit)?,
                Trigger::Stuck(span) => Limit::Above(hours(*span)),
                Trigger::RootZone(_) | Trigger::Silent(_) => return None,
            };
            Some(context.limit(rule, &self.site, Some(limit)))
        })
    }

    pub fn forecasts(&self, context: &Context, now: Time) -> impl Iterator<Item = Forecast> {
        let curve = LazyCell::new(move || self.drydown.as_ref()?.curve(now));
        context.rules_at(&self.site).filter_map(move |rule| {
            let limit = dry_limit(rule).filter(|_| !self.episodes.has(&rule.name))?;
            let outlook = curve.as_ref()?.outlook(limit)?;
            Some(context.forecast(rule, &self.site, limit, outlook))
        })
    }
}
