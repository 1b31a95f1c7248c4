//! The `[[alerts]]` of `farm.toml`.

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use soilflow_settings::Severity;
use toml_edit::{Item, Table, Value};

use crate::settings_file::{At, SettingsFile, table, texts};
use crate::{Conflict, Editor, Version, check_name};

const ALERTS: At = At::Key("alerts");

/// The keys of a rule that can be changed here. Any others stay as they are.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rule {
    /// Unique on the farm.
    pub name: String,
    /// How much it matters.
    pub severity: Severity,
    /// The fields that it applies in. With none, and no nodes, all.
    pub fields: Vec<String>,
    /// The nodes that it applies at.
    pub nodes: Vec<String>,
    /// The depths of its sensors. With none, all.
    pub depths_cm: Vec<f64>,
    /// What it watches.
    pub watch: Watch,
    /// Its `for`, or the span that its [`Watch`] names, such as `36h`.
    pub span: Option<String>,
}

/// What a rule watches.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Watch {
    /// A property against a number, in the unit that it is stored in.
    Level {
        /// Such as `moisture`.
        property: String,
        /// Whether it fires under the limit, and not over it.
        is_below: bool,
        /// Where it fires.
        limit: f64,
        /// Where it ends, if not at the limit.
        clear_at: Option<f64>,
    },
    /// A property against a published limit.
    Standard {
        /// Such as `pb`.
        property: String,
        /// Such as `GB15618` or `FAO-56`.
        name: String,
    },
    /// A field that needs water within the span.
    Irrigation,
    /// A node that sends nothing for the span.
    Silence,
    /// A sensor that reads the same for the span.
    Stuck,
}

impl Watch {
    fn span_key(&self) -> &'static str {
        match self {
            Watch::Irrigation => "irrigate_within",
            Watch::Silence => "silent_for",
            Watch::Stuck => "stuck_for",
            Watch::Level { .. } | Watch::Standard { .. } => "for",
        }
    }
}

impl Rule {
    fn read(entry: &Table) -> Rule {
        let text = |key: &str| entry.get(key).and_then(Item::as_str).map(String::from);
        let number = |key: &str| {
            let item = entry.get(key)?;
            item.as_float().or(item.as_integer().map(|whole| whole as f64))
        };
        let property = text("property").unwrap_or_default().trim().to_lowercase();
        let mut spans = [Watch::Irrigation, Watch::Silence, Watch::Stuck].into_iter();
        let watch = match (spans.find(|own| entry.contains_key(own.span_key())), text("limit")) {
            (Some(watch), _) => watch,
            (None, Some(name)) => Watch::Standard { property, name },
            (None, None) => Watch::Level {
                property,
                is_below: entry.contains_key("below"),
                limit: ["below", "above", "limit"].into_iter().find_map(number).unwrap_or_default(),
                clear_at: number("clear_at"),
            },
        };
        let depths = texts(entry.get("depth_cm"));
        Rule {
            name: text("name").unwrap_or_default(),
            severity: Severity::named(&text("severity").unwrap_or_default()),
            fields: texts(entry.get("fields")),
            nodes: texts(entry.get("nodes")),
            depths_cm: depths.iter().filter_map(|depth| depth.parse().ok()).collect(),
            span: text(watch.span_key()),
            watch,
        }
    }

    /// The same keys in the same order for all rules of one [`Watch`].
    fn keys(&self) -> Vec<(&'static str, Option<Value>)> {
        let number = |value: f64| match value.fract() == 0.0 && value.abs() < 1e15 {
            true => Value::from(value as i64),
            false => Value::from(value),
        };
        let list = |all: Vec<Value>| (!all.is_empty()).then(|| Value::from_iter(all));
        let names = |all: &[String]| list(all.iter().map(Value::from).collect());
        let mut keys = vec![("name", Some(Value::from(&self.name)))];
        match &self.watch {
            Watch::Level { property, is_below, limit, clear_at } => keys.extend([
                ("property", Some(property.into())),
                ("below", is_below.then(|| number(*limit))),
                ("above", (!is_below).then(|| number(*limit))),
                ("clear_at", clear_at.map(number)),
            ]),
            Watch::Standard { property, name } => {
                keys.extend([("property", Some(property.into())), ("limit", Some(name.into()))]);
            }
            _ => {}
        }
        keys.extend([
            (self.watch.span_key(), self.span.as_ref().map(Value::from)),
            ("fields", names(&self.fields)),
            ("nodes", names(&self.nodes)),
            ("depth_cm", list(self.depths_cm.iter().copied().map(number).collect())),
            ("severity", Some(self.severity.to_string().into())),
        ]);
        keys
    }
}

impl Editor {
    /// The rules, in the file's order.
    pub fn rules(&self) -> Result<Vec<Rule>> {
        Ok(SettingsFile::open(self)?.entries(&[ALERTS])?.iter().map(Rule::read).collect())
    }

    /// Adds a rule.
    pub fn add_rule(&self, rule: &Rule) -> Result<()> {
        let name = check_name(&rule.name)?;
        self.change_settings(|file| {
            ensure!(file.named(&[ALERTS], name)?.is_none(), "another rule is named {name:?}");
            file.add(&[ALERTS], table(rule.keys()), None)
        })
    }

    /// Changes the rule of a name into another of the same [`Watch`], or removes it.
    pub fn change_rule(&self, name: &str, seen: &Version, new: Option<&Rule>) -> Result<()> {
        self.change_settings(|file| {
            let what = format!("The rule {name:?}");
            let Some((index, entry)) = file.named(&[ALERTS], name)? else { bail!(Conflict(what)) };
            let (old, place) = (Rule::read(&entry), [ALERTS, At::Index(index)]);
            seen.check(&Version::of(&old), &what)?;
            let Some(new) = new else { return file.remove(&[ALERTS], At::Index(index)) };
            check_name(&new.name)?;
            let is_alike = std::mem::discriminant(&old.watch) == std::mem::discriminant(&new.watch);
            ensure!(is_alike, "a rule cannot change what it watches. Add another, and remove it");
            let written = |value: &Option<Value>| value.as_ref().map(Value::to_string);
            for ((_, before), (key, value)) in old.keys().into_iter().zip(new.keys()) {
                if written(&before) != written(&value) {
                    if ["below", "above"].contains(&key) {
                        // A number under `limit` is another spelling of `above`.
                        file.set(&place, "limit", None)?;
                    }
                    file.set(&place, key, value)?;
                }
            }
            Ok(())
        })
    }
}
