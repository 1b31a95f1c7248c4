//! The `[[mappings]]` of `farm.toml`, from what a person chooses.

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value, json};
use soilflow_formats::Setting;
use soilflow_records::{Kind, PROBE_PROPERTIES};
use soilflow_settings::Mapping;
use toml_edit::{InlineTable, Table};

use crate::settings_file::{At, SettingsFile, table};

const MAPPINGS: At = At::Key("mappings");
/// These say which inputs a mapping is for, and not how to read them.
const SUBJECT_KEYS: [&str; 3] = ["files", "topic", "kind"];

/// What a person corrects in the reading of a file.
#[derive(Default)]
pub struct Choices {
    /// One for each column.
    pub columns: Vec<ColumnChoice>,
    /// Such as a unit, a constant or the order of dates. A null takes one back.
    pub settings: Vec<Setting>,
    /// Any other keys of a mapping, as TOML.
    pub more: String,
    /// A pattern for the files to read so, if not this one alone.
    pub files: Option<String>,
}

/// What is chosen for one column.
pub struct ColumnChoice {
    /// Its header, or its position as `#3`.
    pub column: String,
    /// What it holds.
    pub used: ColumnUse,
    /// The depth that a person gave it.
    pub depth_cm: Option<f64>,
    /// The depth that it was read with.
    pub read_depth_cm: Option<f64>,
}

/// What a column holds.
#[derive(PartialEq)]
pub enum ColumnUse {
    /// Whatever it was read as.
    Unchanged(Option<String>),
    /// What soilflow calls so.
    As(String),
    /// Nothing of use.
    Ignored,
}

/// The keys of a mapping that say how to read.
#[derive(Clone, Default, PartialEq)]
pub struct Keys(Map<String, Value>);

impl Keys {
    pub fn of(mapping: Option<&Mapping>) -> Keys {
        match pruned(json!(mapping)) {
            Some(Value::Object(mut keys)) => {
                keys.retain(|key, _| !SUBJECT_KEYS.contains(&key.as_str()));
                Keys(keys)
            }
            _ => Keys::default(),
        }
    }

    /// A list adds to the one that is there, unless it is of depths.
    pub fn set(&mut self, Setting { key, name, value, .. }: &Setting) {
        match (name, self.0.entry(key).or_insert(Value::Null), value) {
            (Some(name), own @ (Value::Null | Value::Object(_)), _) => own[name] = value.clone(),
            (None, Value::Array(own), Value::Array(more)) if key != "depths" => {
                own.retain(|item| !more.contains(item));
                own.extend(more.iter().cloned());
            }
            (_, own, _) => *own = value.clone(),
        }
    }

    /// Forgets what a column is used for.
    fn release(&mut self, column: &str) {
        for (key, value) in &mut self.0 {
            match (key.as_str(), value) {
                ("columns", Value::Object(names)) => names.retain(|_, own| own != column),
                ("ignore", Value::Array(ignored)) => ignored.retain(|own| own != column),
                _ => {}
            }
        }
    }

    pub fn with(mut self, choices: &Choices) -> Result<Keys> {
        let has_depths = self.0.contains_key("depths")
            || choices.columns.iter().any(|own| own.depth_cm.is_some());
        let is_chosen = |own: &ColumnChoice| {
            own.depth_cm.is_some() || !matches!(own.used, ColumnUse::Unchanged(_))
        };
        let (mut depths, mut taken) = (Vec::<Value>::new(), Vec::new());
        for choice in &choices.columns {
            let ColumnChoice { column, used, depth_cm, read_depth_cm } = choice;
            if is_chosen(choice) {
                self.release(column);
            }
            let name = match used {
                ColumnUse::Unchanged(name) => name.as_deref(),
                ColumnUse::As(name) => Some(name.as_str()),
                ColumnUse::Ignored => None,
            };
            let is_measured = name.is_some_and(|name| PROBE_PROPERTIES.contains(&name));
            ensure!(
                is_measured || depth_cm.is_none(),
                "{column:?} has a depth, so say what it measures"
            );
            let depth = depth_cm.or(*read_depth_cm).filter(|_| has_depths && is_measured);
            if let Some(name) = name.filter(|_| is_chosen(choice)) {
                ensure!(
                    !taken.contains(&(name, depth)),
                    "two columns are chosen as {name}. Give each its own depth, or leave one out"
                );
                taken.push((name, depth));
            }
            match (name.zip(depth), used) {
                (Some((name, depth)), _) => {
                    match depths.iter_mut().find(|own| own["depth_cm"] == depth) {
                        Some(own) => {
                            ensure!(
                                own[name].is_null(),
                                "two columns hold {name} at {depth} cm. Give each its own depth, or leave one out"
                            );
                            own[name] = json!(column);
                        }
                        None => depths.push(json!({ "depth_cm": depth, name: column })),
                    }
                }
                (None, ColumnUse::As(name)) => {
                    self.set(&Setting::entry("columns", name, column.as_str()))
                }
                (None, ColumnUse::Ignored) => self.set(&Setting::key("ignore", json!([column]))),
                (None, ColumnUse::Unchanged(_)) => {}
            }
        }
        let moves_depths =
            |own: &ColumnChoice| is_chosen(own) && own.depth_cm.or(own.read_depth_cm).is_some();
        if has_depths && choices.columns.iter().any(moves_depths) {
            let old = self.0.get("depths").and_then(Value::as_array).into_iter().flatten();
            ensure!(
                old.into_iter().all(|own| own["node_id"].is_null()),
                "this file's depths belong to several nodes. Give all of `depths` under the other keys"
            );
            self.set(&Setting::key("depths", depths));
        }
        choices.settings.iter().for_each(|setting| self.set(setting));
        let more: Map<String, Value> = toml_edit::de::from_str(&choices.more)
            .map_err(|error| anyhow!("the further keys are not TOML: {}", error.message()))?;
        self.0.extend(more);
        let mapping: Mapping = serde_json::from_value(pruned(self.0.into()).unwrap_or(json!({})))?;
        Ok(Keys::of(Some(&mapping)))
    }

    /// As an entry of `[[mappings]]`.
    pub fn entry(&self, files: &str, kind: Kind) -> Table {
        let subject = [("files", Some(files.into())), ("kind", Some(kind.name().into()))];
        table(subject.into_iter().chain(self.0.iter().map(|(key, own)| (key.as_str(), toml(own)))))
    }

    /// Makes these the keys by which a file is read. `name` is its path below its kind's folder.
    pub fn save(&self, file: &mut SettingsFile, kind: Kind, name: &str, files: &str) -> Result<()> {
        let old = file.settings.mapping(kind, Some(name), None).cloned();
        let index = file.settings.mappings.iter().position(|own| Some(own) == old.as_ref());
        match old
            .filter(|own| own.files.as_deref() == Some(files) && own.topic.is_none())
            .zip(index)
        {
            None => file.add(&[MAPPINGS], self.entry(files, kind), index)?,
            Some((old, index)) => {
                let old = Keys::of(Some(&old)).0;
                for key in
                    old.keys().chain(self.0.keys()).filter(|key| old.get(*key) != self.0.get(*key))
                {
                    file.set(&[MAPPINGS, At::Index(index)], key, self.0.get(key).and_then(toml))?;
                }
            }
        }
        let applies = Keys::of(file.edited()?.mapping(kind, Some(name), None)) == *self;
        ensure!(applies, "the pattern {files:?} does not match {name:?}");
        Ok(())
    }
}

/// Without nulls, and the lists and tables that hold nothing else.
fn pruned(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Array(items) => Some(Vec::from_iter(items.into_iter().filter_map(pruned)))
            .filter(|all| !all.is_empty())
            .map(Value::from),
        Value::Object(entries) => {
            let entries = entries.into_iter().filter_map(|(key, own)| Some((key, pruned(own)?)));
            Some(Map::from_iter(entries)).filter(|all| !all.is_empty()).map(Value::from)
        }
        other => Some(other),
    }
}

fn toml(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.to_string().trim_end_matches(".0").parse().ok()?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().filter_map(toml).collect(),
        Value::Object(entries) => {
            InlineTable::from_iter(entries.iter().filter_map(|(key, own)| Some((key, toml(own)?))))
                .into()
        }
    })
}
