//! The `[[alerts]]` sections.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use soilflow_records::{
    BULK_EC_DS_M, Limit, NODE_PROPERTIES, PROBE_PROPERTIES, Real, Rule, SOIL_TEMPERATURE_C,
    TENSION_KPA, real,
};

use crate::{FieldRule, IrrigationRule, NodeRule, RootZone, Scope, Severity, Threshold, Trigger};

/// The rules, by what they watch. One on a nutrient watches both nodes and fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Alerts {
    /// Those on nodes, and on what they report.
    pub nodes: Vec<NodeRule>,
    /// Those on lab results and on estimates of fields.
    pub fields: Vec<FieldRule>,
    /// Those on when fields will need water.
    pub irrigation: Vec<IrrigationRule>,
}

/// No weather forecast reaches further.
const MOST_IRRIGATE_WITHIN: Duration = Duration::from_hours(14 * 24);

const STANDARDS: [(&str, Threshold); 2] = [
    ("GB15618", Threshold::Gb15618Screening),
    ("GB15618-intervention", Threshold::Gb15618Intervention),
];

/// One alert rule. It has a `property` with one of `below`, `above` and `limit`, or else one of
/// `silent_for`, `stuck_for` and `irrigate_within`.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Section {
    /// Unique on the farm.
    name: String,
    /// `info`, `warning` or `critical`. Default: `"warning"`.
    severity: Severity,
    /// One name or a list, in any letter case. The rule applies in any of these fields, and at any
    /// of `nodes`. Default: everywhere.
    #[serde(deserialize_with = "crate::one_or_more")]
    fields: Vec<String>,
    /// One name or a list, as for `fields`.
    #[serde(deserialize_with = "crate::one_or_more")]
    nodes: Vec<String>,
    /// One depth or a list: only these sensors count. Default: all.
    #[serde(deserialize_with = "crate::one_or_more")]
    depth_cm: Vec<Real>,
    /// Fires when a node, or one of its depths, has had no good reading for this long.
    #[serde(deserialize_with = "crate::duration")]
    silent_for: Duration,
    /// Fires when a sensor's moisture has stayed exactly the same for this long. Deep soil can hold
    /// a probe's last digit for days, so give it several days, or a `depth_cm`.
    #[serde(deserialize_with = "crate::duration")]
    stuck_for: Duration,
    /// Fires this long before a field is due to be irrigated, up to 14 days.
    #[serde(deserialize_with = "crate::duration")]
    irrigate_within: Duration,
    /// `moisture`, `tension`, `bulk_ec`, `soil_temperature`, or an analyte such as `k`, `ph`, `pb`
    /// or `Lead`. Give one that soilflow does not know with its unit: `"glyphosate (mg/kg)"`.
    property: String,
    /// Fires under this value, in the unit of the tables. A value at the limit does not fire.
    below: Option<f64>,
    /// Fires over this value.
    above: Option<f64>,
    /// A number, which is the same as `above`; `"GB15618"` or `"GB15618-intervention"` for lead; or
    /// `"FAO-56"` for the root zone's moisture.
    limit: Option<toml::Value>,
    /// The value that ends an alert. Default: the limit.
    clear_at: Option<f64>,
    /// How likely a field's estimate must be to be past the limit, from 0.05 to 0.95. Default:
    /// `0.5`.
    probability: Option<f64>,
    /// How long a node's readings must stay past the limit, in measurement time. Default: `"0s"`.
    #[serde(rename = "for", deserialize_with = "crate::duration")]
    hold: Duration,
    /// For FAO-56. Default: the field's.
    crop: Option<String>,
    /// For FAO-56. Default: the field's, else the class of its lab results for sand and clay, else
    /// its soil map's.
    texture: Option<String>,
    /// For FAO-56. Set a smaller depth for a young crop. Default: the least depth of the crop's
    /// full-grown roots in FAO-56's table 22.
    root_depth_cm: Option<Real>,
    /// For FAO-56: p, the share of the available water that the crop may use. Default: the crop's
    /// in table 22.
    depletion: Option<Real>,
}

impl<'de> Deserialize<'de> for Alerts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Alerts, D::Error> {
        let mut alerts = Alerts::default();
        let mut names = BTreeSet::new();
        for section in Vec::<Section>::deserialize(deserializer)? {
            let name = section.name.clone();
            let added = match names.insert(name.clone()) {
                _ if name.trim().is_empty() => Err("it needs a `name`".into()),
                true => section.add_to(&mut alerts),
                false => Err("another alert has this name".into()),
            };
            added.map_err(|problem| D::Error::custom(format!("alert {name:?}: {problem}")))?;
        }
        Ok(alerts)
    }
}

impl Section {
    fn threshold(&self, property: &str) -> Result<Threshold, String> {
        let above = |limit| Ok(Threshold::Fixed(Limit::Above(real(limit))));
        match (self.below, self.above, &self.limit) {
            (Some(limit), None, None) => Ok(Threshold::Fixed(Limit::Below(real(limit)))),
            (None, Some(limit), None) | (None, None, &Some(toml::Value::Float(limit))) => {
                above(limit)
            }
            (None, None, Some(toml::Value::Integer(limit))) => above(*limit as f64),
            (None, None, Some(standard)) => {
                let name =
                    standard.as_str().unwrap_or_default().replace(' ', "").replace("-2018", "");
                match STANDARDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
                    None => Err(format!(
                        "limit must be a number, {:?}, {:?} or \"FAO-56\"",
                        STANDARDS[0].0, STANDARDS[1].0
                    )),
                    Some(_) if property != "pb" => {
                        Err("soilflow has GB15618's limits for pb only; give a number".into())
                    }
                    Some(_) if self.clear_at.is_some() => {
                        Err("clear_at needs a limit that is a number".into())
                    }
                    Some((_, threshold)) => Ok(*threshold),
                }
            }
            _ => Err("give exactly one of `below`, `above` and `limit`".into()),
        }
    }

    fn add_to(mut self, alerts: &mut Alerts) -> Result<(), String> {
        let lower =
            |names: &mut Vec<String>| names.drain(..).map(|name| name.to_lowercase()).collect();
        let scope = Scope {
            fields: lower(&mut self.fields),
            nodes: lower(&mut self.nodes),
            depths_cm: std::mem::take(&mut self.depth_cm),
        };
        let (name, severity) = (std::mem::take(&mut self.name), std::mem::take(&mut self.severity));
        if !self.irrigate_within.is_zero() {
            let within = std::mem::take(&mut self.irrigate_within);
            if self != Section::default() || !scope.nodes.is_empty() || !scope.depths_cm.is_empty()
            {
                return Err("irrigate_within goes with `fields` and `severity` only".into());
            }
            if within > MOST_IRRIGATE_WITHIN {
                return Err("irrigate_within can be 14 days at most".into());
            }
            alerts.irrigation.push(IrrigationRule { name, severity, scope, within });
            return Ok(());
        }
        let is_fao = (self.limit.as_ref().and_then(toml::Value::as_str))
            .is_some_and(|limit| limit.replace([' ', '-'], "").eq_ignore_ascii_case("fao56"));
        let trigger = if !self.silent_for.is_zero() {
            if !scope.depths_cm.is_empty() {
                return Err(
                    "a node is silent as a whole, so depth_cm does not go with silent_for".into()
                );
            }
            Trigger::Silent(std::mem::take(&mut self.silent_for))
        } else if !self.stuck_for.is_zero() {
            Trigger::Stuck(std::mem::take(&mut self.stuck_for))
        } else if is_fao {
            Trigger::RootZone(self.take_root_zone()?)
        } else {
            return self.add_limit(name, severity, scope, alerts);
        };
        if self != Section::default() {
            return Err(
                "silent_for, stuck_for and limit = \"FAO-56\" go with no other limit".into()
            );
        }
        alerts.nodes.push(NodeRule { name, severity, scope, trigger });
        Ok(())
    }

    fn take_root_zone(&mut self) -> Result<RootZone, String> {
        self.limit = None;
        if !std::mem::take(&mut self.property).trim().eq_ignore_ascii_case("moisture") {
            return Err("FAO-56 sets limits for property = \"moisture\" only".into());
        }
        if self.depletion.is_some_and(|share| !(0.05..=0.95).contains(&share.0)) {
            return Err("depletion must be from 0.05 to 0.95".into());
        }
        if self.root_depth_cm.is_some_and(|depth| !(5.0..=500.0).contains(&depth.0)) {
            return Err("root_depth_cm must be from 5 to 500".into());
        }
        Ok(RootZone {
            crop: self.crop.take().map(|name| name.parse()).transpose()?,
            texture: self.texture.take().map(|name| name.parse()).transpose()?,
            root_depth_cm: self.root_depth_cm.take(),
            depletion: self.depletion.take(),
            hold: std::mem::take(&mut self.hold),
        })
    }

    fn add_limit(
        self,
        name: String,
        severity: Severity,
        scope: Scope,
        alerts: &mut Alerts,
    ) -> Result<(), String> {
        let property = self.property.trim().to_lowercase();
        if property.is_empty() {
            return Err("give a `property`, or silent_for, stuck_for or irrigate_within".into());
        }
        if self.crop.is_some()
            || self.texture.is_some()
            || self.root_depth_cm.or(self.depletion).is_some()
        {
            return Err(
                "crop, texture, root_depth_cm and depletion are for limit = \"FAO-56\"".into()
            );
        }
        let threshold = self.threshold(&property)?;
        let is_from_probes = PROBE_PROPERTIES.contains(&property.as_str());
        let is_from_nodes = is_from_probes || NODE_PROPERTIES.contains(&property.as_str());
        let is_for_sensors = !scope.nodes.is_empty() || !scope.depths_cm.is_empty();
        if !is_from_nodes && (!self.hold.is_zero() || is_for_sensors) {
            return Err(format!(
                "`for`, `nodes` and `depth_cm` are for what nodes report ({}), not {property:?}",
                [&PROBE_PROPERTIES[..], &NODE_PROPERTIES[1..]].concat().join(", ")
            ));
        }
        if let Threshold::Fixed(limit) = threshold {
            let clear_at = self.clear_at.map_or(limit.value(), real);
            let rule = Rule {
                name: name.clone(),
                property: property.clone(),
                limit,
                clear_at,
                hold: self.hold,
            };
            check(&rule)?;
            let rule = NodeRule {
                name: name.clone(),
                severity,
                scope: scope.clone(),
                trigger: Trigger::Level(rule),
            };
            alerts.nodes.extend(is_from_nodes.then_some(rule));
        }
        match self.probability {
            Some(_) if is_from_probes => {
                return Err(format!("probability is for estimates of fields, not {property}"));
            }
            Some(chance) if !(0.05..=0.95).contains(&chance) => {
                return Err("probability must be from 0.05 to 0.95".into());
            }
            _ if is_from_probes => {}
            chance => alerts.fields.push(FieldRule {
                name,
                severity,
                scope,
                property,
                threshold,
                clear_at: self.clear_at.map(real),
                probability: real(chance.unwrap_or(0.5)),
            }),
        }
        Ok(())
    }
}

fn check(rule: &Rule) -> Result<(), String> {
    for value in [rule.limit.value().0, rule.clear_at.0] {
        if !value.is_finite() {
            return Err(format!("{value} is not a usable limit"));
        }
        let (possible, meant) = match rule.property.as_str() {
            "moisture" => (0.0..=1.0, "a moisture in m³/m³: write 18% as 0.18"),
            "tension" => (TENSION_KPA, "a tension in kPa: write a potential of -60 kPa as 60"),
            "bulk_ec" => (BULK_EC_DS_M, "a bulk EC in dS/m: write 1500 µS/cm as 1.5"),
            "soil_temperature" => (SOIL_TEMPERATURE_C, "a soil temperature in °C"),
            _ => continue,
        };
        if !possible.contains(&value) {
            return Err(format!("{value} is not {meant}"));
        }
    }
    if rule.is_crossed_by(rule.clear_at) {
        return Err(format!("clear_at = {} is on the side of the limit that fires", rule.clear_at));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(body: &str) -> Result<Alerts, String> {
        let settings = crate::Settings::parse(&format!("[[alerts]]\nname = 'dry'\n{body}"));
        settings.map(|settings| settings.alerts).map_err(|error| error.to_string())
    }

    #[test]
    fn a_rule_without_hysteresis_clears_at_its_limit() {
        let alerts = parse("property = 'Moisture'\nbelow = 0.18\nfor = '1h'").unwrap();
        let Trigger::Level(rule) = &alerts.nodes[0].trigger else { panic!("{alerts:?}") };
        assert_eq!((rule.clear_at.0, rule.hold.as_secs()), (0.18, 3600));
    }

    #[test]
    fn a_rule_watches_nodes_or_fields_or_both() {
        for (property, expected) in
            [("moisture", (1, 0)), ("bulk_ec", (1, 0)), ("k", (1, 1)), ("pb", (0, 1))]
        {
            let alerts = parse(&format!("property = '{property}'\nlimit = 0.5")).unwrap();
            assert_eq!((alerts.nodes.len(), alerts.fields.len()), expected);
        }
        let standard = parse("property = 'pb'\nlimit = 'GB 15618-2018'").unwrap();
        assert_eq!(standard.fields[0].threshold, Threshold::Gb15618Screening);
    }

    #[test]
    fn rules_that_cannot_work_are_refused_with_the_cause() {
        for (body, cause) in [
            ("property = 'moisture'\nbelow = 18", "write 18% as 0.18"),
            ("property = 'tension'\nbelow = -60", "-60 kPa as 60"),
            ("property = 'bulk_ec'\nabove = 1500", "1500 µS/cm as 1.5"),
            ("irrigate_within = '2d'\nnodes = 'n1'", "`fields` and `severity` only"),
            ("irrigate_within = '3w'", "14 days at most"),
            ("property = 'moisture'", "exactly one of"),
            ("property = 'moisture'\nbelow = 0.2\nclear_at = 0.1", "side of the limit"),
            ("property = 'moisture'\nbellow = 0.2", "line 4: unknown field `bellow`"),
            ("property = 'moisture'\nbelow = 0.2\nfor = 'soon'", "span of time"),
            ("property = 'pb'\nabove = 120\nfor = '1h'", "what nodes report"),
            ("silent_for = '1h'\nbelow = 0.2", "no other limit"),
            ("property = 'pb'\nlimit = 'FAO-56'", "moisture\" only"),
            ("property = 'moisture'\nlimit = 'FAO-56'\ncrop = 'triffid'", "triffid"),
            ("property = 'pb'\nlimit = 'EU'", "must be a number"),
            ("property = 'cd'\nlimit = 'GB15618'", "for pb only"),
            ("property = 'pb'\nabove = 120\nprobability = 50", "from 0.05 to 0.95"),
        ] {
            let message = parse(body).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
