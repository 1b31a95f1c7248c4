//! The state that one node's readings leave behind.

use soilflow_records::{Crop, Digest, Time, record};
use soilflow_settings::{NodeRule, RootZone, Trigger};
use soilflow_tables::{Alert, Forecast, LimitRow};

use crate::root_zone::{Profile, Zone};
use crate::sensor::Sensor;
use crate::silence::Heard;
use crate::soil::{Allowance, lacking};
use crate::{Context, Flag, Reading, Site, Soil, Value, Verdict};

record! {
    /// What is remembered of one node: its open episodes, its newest values, and its last week.
    #[derive(Default)]
    #[serde(default)]
    pub struct Watch {
        stay: Digest,
        heard: Option<Heard>,
        /// From the top down.
        sensors: Vec<Sensor>,
        zones: Vec<Zone>,
        /// The field's crop by name, and what that name means: it is too slow to look up for each reading.
        crop: Option<(String, Option<Crop>)>,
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

        let index = find(&self.sensors).unwrap_or_else(|index| {
            self.sensors.insert(index, Sensor::new(reading));
            index
        });
        let sensor = &mut self.sensors[index];
        let flags = sensor.check(reading);
        if let Some(moisture) = &reading.moisture {
            sensor.check_stuck(moisture.value, flags, context, &mut resolved);
        }
        let moisture = reading.moisture.as_ref().filter(|_| !flags.has(Flag::Unvalidated));
        let trusted = moisture.is_some() && !flags.spoil_reading();
        if !flags.spoil_reading() {
            for observed in moisture.into_iter().chain(reading.others) {
                sensor.accept(observed, context, &mut resolved);
            }
        }

        self.judge_zones(context, time, &mut resolved, |zone, profile| {
            if profile.members().any(|(depth, _)| Some(depth) == depth_cm) {
                zone.pending = Some(time);
            }
            profile.is_complete(time)
        });
        Some(Verdict { flags, trusted, resolved })
    }

    /// Closes all that a reading's time and place put an end to.
    fn move_on(&mut self, reading: &Reading, context: &Context, resolved: &mut Vec<Alert>) {
        let time = reading.time;
        if let Some(heard) = self.heard.as_ref().filter(|heard| heard.time < time) {
            heard.silences(context, Some(time), resolved);
            let is_new_day = heard.time.day() != time.day();
            if self.zones.iter().any(|zone| zone.pending.is_some()) {
                // The depths that the last row lacked are not coming.
                self.judge_zones(context, time, resolved, |_, _| true);
            }
            if is_new_day {
                self.sensors.iter_mut().for_each(|sensor| sensor.forget(time));
                self.zones.iter_mut().for_each(|zone| zone.forget(time));
            }
        }
        if self.stay != reading.stay {
            // Nothing measured at the new place can clear an alert about the old one.
            let open = self.alerts(context).into_iter();
            resolved.extend(open.map(|alert| Alert { resolved_at: Some(time), ..alert }));
            *self = Watch { stay: reading.stay, ..Watch::default() };
        }
        Heard::record(&mut self.heard, reading);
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

    /// The alerts that are open, other than those about silence.
    pub fn alerts(&self, context: &Context) -> Vec<Alert> {
        let Some(heard) = &self.heard else { return Vec::new() };
        let of_depths = self.sensors.iter().map(|sensor| (&sensor.site, &sensor.episodes));
        let of_zones = self.zones.iter().map(|zone| (&heard.site, &zone.episodes));
        (of_depths.chain(of_zones))
            .flat_map(|(site, all)| all.iter().filter_map(|one| context.alert(site, one, None)))
            .collect()
    }

    /// What each rule on silence raises if nothing more comes. It holds from its `fired_at`.
    pub fn silences(&self, context: &Context) -> Vec<Alert> {
        let mut alerts = Vec::new();
        if let Some(heard) = &self.heard {
            heard.silences(context, None, &mut alerts);
        }
        alerts
    }

    /// When the node's stay ends. From then on its silence is no alert.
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

    /// When each drying depth and root zone will reach each lower limit on its moisture.
    pub fn forecasts(&self, context: &Context) -> Vec<Forecast> {
        let Some(Heard { time, site, .. }) = &self.heard else { return Vec::new() };
        let of_zones = root_zone_rules(site, context).filter_map(|(rule, settings)| {
            let limit = self.allowance_in(settings, soil_at(site, context))?.limit;
            let zone = self.zones.iter().find(|zone| zone.rule == rule.name)?;
            Some(context.forecast(rule, site, limit, zone.outlook(limit, *time)?))
        });
        let of_depths = self.sensors.iter().flat_map(|sensor| sensor.forecasts(context, *time));
        of_depths.chain(of_zones).collect()
    }

    fn allowance_in(&self, settings: &RootZone, soil: Option<&Soil>) -> Option<Allowance> {
        let crop = soil.and_then(|soil| soil.crop.as_ref()).and_then(|name| match &self.crop {
            Some((known, crop)) if known == name => *crop,
            _ => name.parse().ok(),
        });
        Allowance::of(settings, crop, soil)
    }
}
