//! The `[[alerts]]` sections.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use soilflow_records::{Limit, NODE_PROPERTIES, Real, Rule, real, record};

/// The rules, by what they watch. One on a nutrient watches both nodes and fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Alerts {
    /// Those on what nodes report.
    pub nodes: Vec<Rule>,
    /// Those on lab results and on estimates of fields: all but the rules on moisture.
    pub fields: Vec<FieldRule>,
}

record! {
    /// When to raise an alert about a field.
    pub struct FieldRule {
        /// Unique on the farm.
        pub name: String,
        /// What it watches.
        pub property: String,
        /// When it fires.
        pub threshold: Threshold,
        /// The lab result that ends an episode, if not the limit itself.
        pub clear_at: Option<Real>,
        /// How likely an estimate must be to be past the limit.
        pub probability: Real,
    }

    /// A limit, or the standard that sets one for each field.
    #[derive(Copy)]
    pub enum Threshold {
        /// The same everywhere.
        Fixed(Limit),
        /// The screening values for lead of China's GB 15618-2018.
        Gb15618Screening,
        /// Its intervention values.
        Gb15618Intervention,
    }
}

const STANDARDS: [(&str, Threshold); 2] = [
    ("GB15618", Threshold::Gb15618Screening),
    ("GB15618-intervention", Threshold::Gb15618Intervention),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    name: String,
    property: String,
    below: Option<f64>,
    above: Option<f64>,
    limit: Option<toml::Value>,
    clear_at: Option<f64>,
    probability: Option<f64>,
    #[serde(default, rename = "for", deserialize_with = "crate::duration")]
    hold: Duration,
}

impl<'de> Deserialize<'de> for Alerts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Alerts, D::Error> {
        let mut alerts = Alerts::default();
        let mut names = BTreeSet::new();
        for section in Vec::<Section>::deserialize(deserializer)? {
            let name = section.name.clone();
            let added = match names.insert(name.clone()) {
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
                        "limit must be a number, {:?} or {:?}",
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

    fn add_to(self, alerts: &mut Alerts) -> Result<(), String> {
        let property = self.property.trim().to_lowercase();
        let threshold = self.threshold(&property)?;
        let is_from_nodes = NODE_PROPERTIES.contains(&property.as_str());
        if !is_from_nodes && !self.hold.is_zero() {
            return Err(format!(
                "`for` is for what nodes report ({}), not {property:?}",
                NODE_PROPERTIES.join(", ")
            ));
        }
        if let Threshold::Fixed(limit) = threshold {
            let clear_at = self.clear_at.map_or(limit.value(), real);
            let rule = Rule {
                name: self.name.clone(),
                property: property.clone(),
                limit,
                clear_at,
                hold: self.hold,
            };
            check(&rule)?;
            alerts.nodes.extend(is_from_nodes.then_some(rule));
        }
        match self.probability {
            Some(_) if property == "moisture" => {
                return Err("probability is for estimates of fields, not moisture".into());
            }
            Some(chance) if !(0.05..=0.95).contains(&chance) => {
                return Err("probability must be from 0.05 to 0.95".into());
            }
            _ if property == "moisture" => {}
            chance => alerts.fields.push(FieldRule {
                name: self.name,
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
        if rule.property == "moisture" && !(0.0..=1.0).contains(&value) {
            return Err(format!("{value} is not a moisture in m³/m³: write 18% as 0.18"));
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
        let rule = &parse("property = 'Moisture'\nbelow = 0.18\nfor = '1h'").unwrap().nodes[0];
        assert_eq!((rule.clear_at.0, rule.hold.as_secs()), (0.18, 3600));
    }

    #[test]
    fn a_rule_watches_nodes_or_fields_or_both() {
        for (property, expected) in [("moisture", (1, 0)), ("k", (1, 1)), ("pb", (0, 1))] {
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
            ("property = 'moisture'", "exactly one of"),
            ("property = 'moisture'\nbelow = 0.2\nclear_at = 0.1", "side of the limit"),
            ("property = 'moisture'\nbellow = 0.2", "line 4: unknown field `bellow`"),
            ("property = 'moisture'\nbelow = 0.2\nfor = 'soon'", "span of time"),
            ("property = 'pb'\nabove = 120\nfor = '1h'", "what nodes report"),
            ("property = 'pb'\nlimit = 'EU'", "must be a number"),
            ("property = 'cd'\nlimit = 'GB15618'", "for pb only"),
            ("property = 'pb'\nabove = 120\nprobability = 50", "from 0.05 to 0.95"),
        ] {
            let message = parse(body).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
