//! The `[[alerts]]` sections.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use soilflow_records::{Limit, NODE_PROPERTIES, Rule, real};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    name: String,
    property: String,
    below: Option<f64>,
    above: Option<f64>,
    clear_at: Option<f64>,
    #[serde(default, rename = "for", deserialize_with = "crate::duration")]
    hold: Duration,
}

pub(crate) fn rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    let mut names = BTreeSet::new();
    let check = |section: Section| {
        let name = section.name.clone();
        let rule = if names.insert(name.clone()) {
            section.into_rule()
        } else {
            Err("another alert has this name".into())
        };
        rule.map_err(|problem| D::Error::custom(format!("alert {name:?}: {problem}")))
    };
    Vec::deserialize(deserializer)?.into_iter().map(check).collect()
}

impl Section {
    fn into_rule(self) -> Result<Rule, String> {
        let property = self.property.to_lowercase();
        if !NODE_PROPERTIES.contains(&property.as_str()) {
            let known = NODE_PROPERTIES.join(", ");
            return Err(format!("property {property:?} is not one that nodes report ({known})"));
        }
        let limit = match (self.below, self.above) {
            (Some(limit), None) => Limit::Below(real(limit)),
            (None, Some(limit)) => Limit::Above(real(limit)),
            _ => return Err("give exactly one of `below` and `above`".into()),
        };
        let clear_at = self.clear_at.map_or(limit.value(), real);
        for value in [limit.value().0, clear_at.0] {
            if !value.is_finite() {
                return Err(format!("{value} is not a usable limit"));
            }
            if property == "moisture" && !(0.0..=1.0).contains(&value) {
                return Err(format!("{value} is not a moisture in m³/m³: write 18% as 0.18"));
            }
        }
        let rule = Rule { name: self.name, property, limit, clear_at, hold: self.hold };
        if rule.is_crossed_by(clear_at) {
            return Err(format!("clear_at = {clear_at} is on the side of the limit that fires"));
        }
        Ok(rule)
    }
}

#[cfg(test)]
mod tests {
    use crate::Settings;

    fn parse(body: &str) -> Result<Settings, String> {
        Settings::parse(&format!("[[alerts]]\nname = 'dry'\n{body}")).map_err(|e| e.to_string())
    }

    #[test]
    fn a_rule_without_hysteresis_clears_at_its_limit() {
        let rule = &parse("property = 'Moisture'\nbelow = 0.18\nfor = '1h'").unwrap().alerts[0];
        assert_eq!((rule.clear_at.0, rule.hold.as_secs()), (0.18, 3600));
    }

    #[test]
    fn rules_that_cannot_work_are_refused_with_the_cause() {
        for (body, cause) in [
            ("property = 'moisture'\nbelow = 18", "write 18% as 0.18"),
            ("property = 'moisture'", "exactly one of"),
            ("property = 'moisture'\nbelow = 0.2\nclear_at = 0.1", "side of the limit"),
            ("property = 'moistrue'\nbelow = 0.2", "moistrue"),
            ("property = 'moisture'\nbellow = 0.2", "line 4: unknown field `bellow`"),
            ("property = 'moisture'\nbelow = 0.2\nfor = 'soon'", "span of time"),
        ] {
            let message = parse(body).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
