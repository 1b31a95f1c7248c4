//! The state that one node's readings leave behind.

use soilflow_records::{Crop, Digest, Fault, Time, real, record};
use soilflow_settings::{NodeRule, RootZone, Trigger};
use soilflow_tables::{Alert, LimitRow, NODE_MOVED, RootZoneReading};

use crate::property::Property;
use crate::root_zone::{Profile, Zone};
use crate::sensor::Sensor;
use crate::silence::Heard;
use crate::soil::{Allowance, lacking};
use crate::{Context, MEMORY, Reading, Site, Soil, Value, Verdict};

record! {
    /// What is remembered of one node: its open episodes, its newest values, and its last week.
    #[derive(Default)]
    #[serde(default)]
    pub struct Watch {
        #[serde(alias = "stay")]
        installation: Digest,
        heard: Option<Heard>,
        /// From the top down.
        sensors: Vec<Sensor>,
        zones: Vec<Zone>,
        /// The field's crop by name, and what that name means: it is too slow to look up for each reading.
        crop: Option<(String, Option<Crop>)>,
        /// The alerts on the soil that a move has ended lately, each with that installation's `until`.
        left: Vec<(Time, Alert)>,
    }
}

fn soil_at<'a>(site: &Site, context: &Context<'a>) -> Option<&'a Soil> {
    context.soils.get(site.field_id.as_ref()?)
}

fn root_zone_rules<'a>(
    site: &Site,
    context: &Context<'a>,
) -> impl Iterator<Item = (&'a NodeRule, &'a RootZone)> {
    context.rules.iter().filter_map(|rule| match &rule.trigger {
        Trigger::RootZone(settings) if context.covers(rule, site) => Some((rule, settings)),
        _ => None,
    })
}

impl Watch {
    /// Takes the node's next reading. `None` for a repeat of one of the last uplinks at its depth.
    pub fn observe(&mut self, reading: &Reading, context: &Context) -> Option<Verdict> {
        let (time, depth_cm) = (reading.time, reading.depth_cm);
        let find = |all: &[Sensor]| all.binary_search_by_key(&depth_cm, |one| one.site.depth_cm);
        if let (Some(frame), Ok(index)) = (reading.frame, find(&self.sensors))
            && self.sensors[index].has_seen(frame, time)
        {
            return None;
        }
        let mut resolved = Vec::new();
        self.move_on(reading, context, &mut resolved);
        // A probe that has been taken out says nothing of any soil.
        let rules = if reading.is_retired { &[] } else { context.rules };
        let context = &Context { rules, ..*context };

        let index = find(&self.sensors).unwrap_or_else(|index| {
            self.sensors.insert(index, Sensor::new(reading));
            index
        });
        let sensor = &mut self.sensors[index];
        let flags = sensor.check(reading);
        if let Some(moisture) = &reading.moisture {
            sensor.check_stuck(moisture.value, flags, context, &mut resolved);
        }
        let trusted = reading.moisture.is_some() && Property::Moisture.is_trusted(flags);
        let works = sensor.take(reading, flags, context, &mut resolved);
        if works {
            self.end_silences(index, time, context, &mut resolved);
        }
        Heard::record(&mut self.heard, reading, works);

        self.judge_zones(context, time, &mut resolved, |zone, profile| {
            let is_of_moisture = reading.moisture.is_some() || !reading.is_probe;
            if is_of_moisture && profile.members().any(|(depth, _)| Some(depth) == depth_cm) {
                zone.pending = Some(time);
            }
            profile.is_complete(time)
        });
        Some(Verdict { flags, trusted, resolved })
    }

    /// Notes that one of the sensors has worked.
    fn end_silences(
        &mut self,
        index: usize,
        time: Time,
        context: &Context,
        resolved: &mut Vec<Alert>,
    ) {
        if let Some(heard) = &self.heard {
            heard.silences(context, Some(time), resolved);
            heard.silences_of(&self.sensors[index], context, Some(time), resolved);
        }
        self.sensors[index].properties[0].1.work(time);
        let all = self.sensors.iter_mut().flat_map(|sensor| &mut sensor.properties);
        all.for_each(|(_, health)| health.miss(time));
    }

    /// Closes all that a reading's time and place put an end to.
    fn move_on(&mut self, reading: &Reading, context: &Context, resolved: &mut Vec<Alert>) {
        let time = reading.time;
        if let Some(heard) = self.heard.as_ref().filter(|heard| heard.time < time) {
            let is_new_day = heard.time.day() != time.day();
            if self.zones.iter().any(|zone| zone.pending.is_some()) {
                // The depths that the last row lacked are not coming.
                self.judge_zones(context, time, resolved, |_, _| true);
            }
            if is_new_day {
                self.sensors.iter_mut().for_each(|sensor| sensor.forget(time));
                self.left
                    .retain(|(_, alert)| alert.resolved_at.is_some_and(|at| time < at + MEMORY));
            }
        }
        if self.installation != reading.installation {
            // Nothing measured at the new place can clear an alert about the old one.
            let mut open = self.alerts(context);
            if let Some(heard) = &self.heard {
                heard.silences(context, Some(time), &mut open);
                for sensor in &self.sensors {
                    heard.silences_of(sensor, context, Some(time), &mut open);
                }
            }
            let mut left = std::mem::take(&mut self.left);
            for mut alert in open {
                (alert.resolved_at, alert.cleared_at) = (Some(time), Some(time));
                alert.resolution = Some(NODE_MOVED.into());
                let is_of_soil = !["silent", "stuck"].contains(&alert.property.as_str());
                left.extend(
                    self.until().filter(|_| is_of_soil).map(|until| (until, alert.clone())),
                );
                resolved.push(alert);
            }
            *self = Watch { installation: reading.installation, left, ..Watch::default() };
        }
    }

    /// Judges the pending row of each root zone that is ready for it.
    fn judge_zones(
        &mut self,
        context: &Context,
        now: Time,
        resolved: &mut Vec<Alert>,
        is_ready: impl Fn(&mut Zone, &Profile) -> bool,
    ) {
        let Some(Heard { site, .. }) = &self.heard else { return };
        for (rule, settings) in root_zone_rules(site, context) {
            let soil = soil_at(site, context);
            let name = soil.and_then(|soil| soil.crop.as_ref());
            if self.crop.as_ref().map(|(known, _)| known) != name {
                self.crop = name.map(|name| (name.clone(), name.parse().ok()));
            }
            let crop = self.crop.as_ref().and_then(|(_, crop)| *crop);
            let Some(allowance) = Allowance::of(settings, crop, soil) else { continue };
            let profile = Profile { rule, settings, allowance, sensors: &self.sensors };
            let found = self.zones.iter().position(|zone| zone.rule == rule.name);
            let index = found.unwrap_or_else(|| {
                self.zones.push(Zone::new(rule));
                self.zones.len() - 1
            });
            let zone = &mut self.zones[index];
            if is_ready(zone, &profile)
                && let Some(time) = zone.pending
                && let Some(ended) = zone.judge(&profile, time)
            {
                resolved.extend(context.alert(site, &ended, Some(now)));
            }
        }
    }

    /// The newest trusted value per depth and property.
    pub fn latest(&self) -> impl Iterator<Item = (&Site, &Value)> {
        (self.sensors.iter())
            .flat_map(|sensor| sensor.latest.iter().map(|value| (&sensor.site, value)))
    }

    /// The newest mean of each rule's root zone.
    pub fn root_zones(&self, context: &Context) -> impl Iterator<Item = RootZoneReading> {
        self.heard.iter().flat_map(move |Heard { site, .. }| {
            root_zone_rules(site, context).filter_map(move |(rule, settings)| {
                let allowance = self.allowance_in(settings, soil_at(site, context))?;
                let mean =
                    Profile { rule, settings, allowance, sensors: &self.sensors }.newest()?;
                Some(RootZoneReading {
                    node_id: context.node_id.clone(),
                    field_id: site.field_id.clone(),
                    rule: rule.name.as_str().into(),
                    time: mean.time,
                    moisture: mean.value,
                    moisture_low: mean.interval.map(|(low, _)| low),
                    moisture_high: mean.interval.map(|(_, high)| high),
                    threshold: allowance.limit,
                    root_depth_cm: real(allowance.root_depth_cm),
                })
            })
        })
    }

    /// The alerts that are open, other than those about silence.
    pub fn alerts(&self, context: &Context) -> Vec<Alert> {
        let Some(heard) = &self.heard else { return Vec::new() };
        let of_depths = self.sensors.iter().map(|sensor| (&sensor.site, &sensor.episodes));
        let of_zones = self.zones.iter().map(|zone| (&heard.site, &zone.episodes));
        (of_depths.chain(of_zones))
            .flat_map(|(site, all)| all.iter().filter_map(|one| context.alert(site, one, None)))
            .collect()
    }

    /// The alerts on the soil that ended only because the node left their place: the `until` of
    /// that installation, the alert, and when it is forgotten.
    pub fn left_behind(&self) -> impl Iterator<Item = (Time, &Alert, Time)> {
        self.left
            .iter()
            .filter_map(|(until, alert)| Some((*until, alert, alert.resolved_at? + MEMORY)))
    }

    /// What each rule on silence raises if nothing more comes. It holds from its `fired_at`.
    pub fn silences(&self, context: &Context) -> Vec<Alert> {
        let mut alerts = Vec::new();
        if let Some(heard) = &self.heard {
            heard.silences(context, None, &mut alerts);
            for sensor in &self.sensors {
                heard.silences_of(sensor, context, None, &mut alerts);
            }
        }
        alerts
    }

    /// The sensors that have failed, each with the time from which that holds.
    pub fn failures(&self, context: &Context) -> Vec<(Fault, Time)> {
        let Some(heard) = &self.heard else { return Vec::new() };
        let fault = |sensor: &Sensor| sensor.fault(&self.sensors, heard.worked(), context);
        self.sensors.iter().filter_map(fault).collect()
    }

    /// The time of the newest reading, trusted or not.
    pub fn newest(&self) -> Option<Time> {
        self.heard.as_ref().map(|heard| heard.time)
    }

    /// When the installation ends. From then on its silence is no alert, and its failure no fault.
    pub fn until(&self) -> Option<Time> {
        self.heard.as_ref()?.until
    }

    /// The limit of each rule at each depth that it covers, or what it lacks to set one.
    pub fn limits(&self, context: &Context) -> Vec<LimitRow> {
        let Some(heard) = &self.heard else { return Vec::new() };
        let soil = soil_at(&heard.site, context);
        let of_zones = root_zone_rules(&heard.site, context).map(|(rule, settings)| {
            let row = context.limit(rule, &heard.site, None);
            let Some(allowance) = self.allowance_in(settings, soil) else {
                let note = lacking(settings, heard.site.field_id.is_some(), soil);
                return LimitRow { note: Some(note), ..row };
            };
            let profile = Profile { rule, settings, allowance, sensors: &self.sensors };
            profile.describe(row, allowance.explain(settings, soil), heard.time)
        });
        let of_depths = self.sensors.iter().flat_map(|sensor| sensor.limits(context));
        of_depths.chain(of_zones).chain(heard.limits(context)).collect()
    }

    fn allowance_in(&self, settings: &RootZone, soil: Option<&Soil>) -> Option<Allowance> {
        let crop = soil.and_then(|soil| soil.crop.as_ref()).and_then(|name| match &self.crop {
            Some((known, crop)) if known == name => *crop,
            _ => name.parse().ok(),
        });
        Allowance::of(settings, crop, soil)
    }
}
