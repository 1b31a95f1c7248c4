//! The state that one node's readings leave behind.

use std::sync::Arc;
use std::time::Duration;

use soilflow_records::{Digest, Real, Rule, Time, record};

use crate::episode::{self, Episode};
use crate::{Flag, Flags};

/// The ISMN's plausible range (Dorigo et al. 2013).
const PLAUSIBLE_MOISTURE: std::ops::RangeInclusive<f64> = 0.0..=0.60;
/// Outside this lie sensors' error codes, such as −127 and 85 from a DS18B20.
const PLAUSIBLE_TEMPERATURE_C: std::ops::RangeInclusive<f64> = -60.0..=80.0;
/// How long a temperature stands for readings that come without one.
const TEMPERATURE_HOLDS: Duration = Duration::from_secs(24 * 3600);

/// Whether a soil temperature is a real one, and at or under 0 °C.
pub fn is_freezing(celsius: Real) -> bool {
    PLAUSIBLE_TEMPERATURE_C.contains(&celsius.0) && celsius.0 <= 0.0
}

record! {
    /// Where a sensor is.
    pub struct Site {
        /// The field that it lies in.
        pub field_id: Option<Arc<str>>,
        /// Below the surface.
        pub depth_cm: Option<Real>,
    }

    /// One property's value at one time.
    pub struct Value {
        /// The property.
        pub property: Arc<str>,
        /// When.
        pub time: Time,
        /// In the property's unit.
        pub value: Real,
        /// The 90% interval of an estimate. `None` for a measurement.
        pub interval: Option<(Real, Real)>,
        /// How it was obtained.
        pub method: Option<Arc<str>>,
    }

    /// What is remembered of one node.
    #[derive(Default)]
    pub struct Watch {
        stay: Digest,
        channels: Vec<Channel>,
    }

    /// What is remembered of one of its depths.
    struct Channel {
        site: Site,
        temperature: Option<(Time, Real)>,
        latest: Vec<Value>,
        episodes: Vec<Episode>,
    }
}

/// One reading, before the checks that depend on the node's past.
pub struct Reading {
    /// When.
    pub time: Time,
    /// Names the node's installation: it changes when the node is moved.
    pub stay: Digest,
    /// Where.
    pub site: Site,
    /// What earlier steps found.
    pub flags: Flags,
    /// Soil temperature, if the reading has one.
    pub temperature_c: Option<Real>,
    /// Moisture, if the reading gives one.
    pub moisture: Option<Value>,
    /// The validated estimates of other properties.
    pub others: Vec<Value>,
}

/// What a reading turned out to be.
pub struct Verdict {
    /// All findings.
    pub flags: Flags,
    /// Whether its moisture counted.
    pub trusted: bool,
    /// The alerts that it ended.
    pub resolved: Vec<(Site, Episode)>,
}

impl Watch {
    /// Takes the node's next reading.
    pub fn observe(&mut self, reading: Reading, rules: &[Rule]) -> Verdict {
        let mut resolved = Vec::new();
        if self.stay != reading.stay {
            // Nothing measured at the new place can clear an alert about the old one.
            resolved.extend(self.alerts().map(|(site, episode)| (site.clone(), episode.clone())));
            *self = Watch { stay: reading.stay, channels: Vec::new() };
        }
        let channel = self.channel(&reading.site);
        let flags = channel.check(&reading);
        let moisture = reading.moisture.filter(|_| !flags.has(Flag::Unvalidated));
        let trusted = moisture.is_some() && !flags.spoil_reading();
        for value in moisture.into_iter().chain(reading.others).filter(|_| !flags.spoil_reading()) {
            resolved.extend(
                channel.accept(value, rules).into_iter().map(|e| (reading.site.clone(), e)),
            );
        }
        Verdict { flags, trusted, resolved }
    }

    /// The newest trusted value per depth and property.
    pub fn latest(&self) -> impl Iterator<Item = (&Site, &Value)> {
        self.channels
            .iter()
            .flat_map(|channel| channel.latest.iter().map(|value| (&channel.site, value)))
    }

    /// The alerts that are open.
    pub fn alerts(&self) -> impl Iterator<Item = (&Site, &Episode)> {
        self.channels.iter().flat_map(|channel| {
            channel
                .episodes
                .iter()
                .filter(|episode| episode.fired.is_some())
                .map(|e| (&channel.site, e))
        })
    }

    fn channel(&mut self, site: &Site) -> &mut Channel {
        let found =
            self.channels.binary_search_by_key(&site.depth_cm, |channel| channel.site.depth_cm);
        let index = found.unwrap_or_else(|index| {
            let channel =
                Channel { site: site.clone(), temperature: None, latest: vec![], episodes: vec![] };
            self.channels.insert(index, channel);
            index
        });
        self.channels[index].site.clone_from(site);
        &mut self.channels[index]
    }
}

impl Channel {
    fn check(&mut self, reading: &Reading) -> Flags {
        let mut flags = reading.flags;
        match reading.temperature_c {
            Some(celsius) if PLAUSIBLE_TEMPERATURE_C.contains(&celsius.0) => {
                self.temperature = Some((reading.time, celsius));
            }
            Some(_) => flags.set(Flag::BadTemperature),
            None => {}
        }
        self.temperature.take_if(|(time, _)| *time + TEMPERATURE_HOLDS < reading.time);
        if self.temperature.is_some_and(|(_, celsius)| is_freezing(celsius)) {
            flags.set(Flag::Frozen);
        }
        if let Some(moisture) = &reading.moisture {
            if !PLAUSIBLE_MOISTURE.contains(&moisture.value.0) {
                flags.set(Flag::OutOfRange);
            } else if moisture.value.0 == 0.0 && moisture.interval.is_none() {
                flags.set(Flag::OutOfSoil);
            }
        }
        flags
    }

    fn accept(&mut self, value: Value, rules: &[Rule]) -> Vec<Episode> {
        let mut resolved = Vec::new();
        for rule in rules.iter().filter(|rule| *rule.property == *value.property) {
            let index = self.episodes.iter().position(|episode| episode.rule.name == rule.name);
            let mut open = index.map(|index| self.episodes.remove(index));
            resolved.extend(episode::advance(&mut open, rule, &value));
            self.episodes.extend(open);
        }
        self.episodes.sort();
        match self.latest.binary_search_by(|latest| latest.property.cmp(&value.property)) {
            Ok(index) => self.latest[index] = value,
            Err(index) => self.latest.insert(index, value),
        }
        resolved
    }
}
