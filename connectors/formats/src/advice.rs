//! The mapping that an input needs, in one message.
//!
//! A setting that the input proves is written ready to paste. One that only a person can know is
//! a question, and is written as a comment, so that pasting it changes no value.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use soilflow_records::Kind;
use soilflow_settings::Mapping;

use crate::account::Ledger;
use crate::input::{Context, Input, quoted};

/// How often a refused input is tried again under its own advice, to learn what else it needs.
const MOST_TRIALS: usize = 6;
const MOST_PROBLEMS_SHOWN: usize = 8;

/// Something that keeps an input, or a part of it, from being read, and the settings that cure it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// What is wrong.
    pub problem: String,
    /// The cure.
    pub settings: Vec<Setting>,
}

/// One value in a mapping.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// Such as `date_order` or `units`.
    pub key: String,
    /// The entry, where the key holds a table: `moisture` in `units`.
    pub name: Option<String>,
    /// In a question, an example. A null in it is a number to fill in.
    pub value: Value,
    /// What a person must decide, if the input does not show the value.
    pub question: Option<String>,
}

impl Setting {
    /// A key such as `crs`. A list for `ignore` or `missing` adds to the mapping's own.
    pub fn key(key: &str, value: impl Into<Value>) -> Setting {
        Setting { key: key.into(), name: None, value: value.into(), question: None }
    }

    /// An entry of `columns`, `constants` or `units`.
    pub fn entry(key: &str, name: &str, value: impl Into<Value>) -> Setting {
        Setting { name: Some(name.into()), ..Setting::key(key, value) }
    }

    /// Makes it a question, with words such as `or "mdy"`.
    pub fn ask(self, question: impl Into<String>) -> Setting {
        Setting { question: Some(question.into()), ..self }
    }

    fn apply(&self, mapping: &mut Map<String, Value>) {
        let own = mapping.entry(&self.key).or_insert(Value::Null);
        match (&self.name, own, &self.value) {
            (Some(name), own @ (Value::Null | Value::Object(_)), value) => {
                own[name] = value.clone()
            }
            (None, Value::Array(own), Value::Array(more)) if self.key != "depths" => {
                let new: Vec<_> = more.iter().filter(|item| !own.contains(item)).cloned().collect();
                own.extend(new);
            }
            (_, own, value) => *own = value.clone(),
        }
    }
}

/// The keys that a mapping sets.
fn keys_of(mapping: Option<&Mapping>) -> Map<String, Value> {
    let Ok(Value::Object(mut keys)) = serde_json::to_value(mapping) else { return Map::new() };
    keys.retain(|_, value| match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        other => !other.is_null(),
    });
    let depths = keys.get_mut("depths").and_then(Value::as_array_mut).into_iter().flatten();
    depths.filter_map(Value::as_object_mut).for_each(|own| own.retain(|_, value| !value.is_null()));
    keys
}

/// A value as TOML, on one line.
fn toml(value: &Value) -> String {
    match value {
        Value::Null => "?".into(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(toml).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => {
            let entry = |(name, value): (&String, &Value)| {
                let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                let name = if is_bare { name.clone() } else { toml(&name.as_str().into()) };
                format!("{name} = {}", toml(value))
            };
            format!("{{ {} }}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string().replace('\u{7f}', "\\u007f"),
    }
}

impl Context<'_> {
    /// Says where in `farm.toml` to put which lines, so as to meet some needs.
    pub fn mapping_for(&self, kind: Option<Kind>, needs: &[Need]) -> String {
        let settings = || needs.iter().flat_map(|need| &need.settings);
        // What is true of this input need not be true of the others that share its mapping.
        let is_shared = self.mapping.is_some_and(|mapping| match &mapping.files {
            Some(files) => files.contains(['*', '[', '{']),
            None => mapping.topic.is_none(),
        });
        let mut keys = keys_of(self.mapping);
        keys.retain(|key, _| !["files", "topic", "kind"].contains(&key.as_str()));
        let is_set = |key: &String| settings().any(|own| own.key == *key && own.question.is_none());
        settings().filter(|own| own.question.is_none()).for_each(|own| own.apply(&mut keys));
        let shown = keys.iter().filter(|(key, _)| is_shared || is_set(key));
        let mut lines: Vec<_> =
            shown.map(|(key, value)| format!("{key} = {}", toml(value))).collect();

        let mut asked: Vec<(&String, Vec<&str>)> = Vec::new();
        for (setting, question) in
            settings().filter_map(|own| Some((own, own.question.as_deref()?)))
        {
            setting.apply(&mut keys);
            match asked.iter_mut().find(|(key, _)| **key == setting.key) {
                Some((_, questions)) if questions.contains(&question) => {}
                Some((_, questions)) => questions.push(question),
                None => asked.push((&setting.key, vec![question])),
            }
        }
        if !asked.is_empty() {
            lines.push("# Only you can know these. Put each right, and remove its first #:".into());
        }
        for (key, questions) in asked {
            let questions = questions.join("; ").replace(char::is_control, " ");
            lines.push(format!("# {key} = {}  # {questions}", toml(&keys[key])));
        }
        let lines = lines.join("\n");
        if self.mapping.is_some() && !is_shared {
            return format!("Set this in its [[mappings]] entry in farm.toml:\n{lines}");
        }
        let place = if is_shared { ", above the mapping that it has now" } else { "" };
        let kind = kind.map(|kind| format!("kind = \"{kind}\"\n")).unwrap_or_default();
        let subject = self.subject(settings().any(|setting| setting.key == "constants"));
        format!("Add to farm.toml{place}:\n[[mappings]]\n{subject}\n{kind}{lines}")
    }

    /// The line that picks this input. A constant is not for files of its name in other folders.
    fn subject(&self, with_folder: bool) -> String {
        if self.from_topic {
            return format!("topic = {}", toml(&self.name.into()));
        }
        // soilflow starts a new file in these folders every hour or day.
        if let Some((folder @ ("webhook" | "mqtt"), _)) = self.name.split_once('/') {
            return format!("files = \"{folder}/*\"");
        }
        let bare =
            self.name.rsplit('/').next().filter(|_| !with_folder || self.name.starts_with('/'));
        let pattern = bare.unwrap_or(self.name).replace(['[', ']', '{', '}', '\\', '*'], "?");
        format!("files = {}", toml(&pattern.into()))
    }

    /// A problem with an input, followed by the mapping that solves it.
    pub fn need(&self, kind: Kind, problem: &str, settings: impl Into<Vec<Setting>>) -> String {
        Input::new(self, Some(kind)).need(problem, settings)
    }
}

impl Input<'_> {
    /// A problem, followed by the mapping that solves it. The need is noted in the account.
    pub fn need(&self, problem: &str, settings: impl Into<Vec<Setting>>) -> String {
        let need = Need { problem: problem.into(), settings: settings.into() };
        let mapping = self.context.mapping_for(self.kind, std::slice::from_ref(&need));
        if let Some(ledger) = self.context.ledger {
            ledger.account.borrow_mut().need(need);
        }
        format!("{problem}. {mapping}")
    }

    /// The advice for text with bytes that are not UTF-8.
    pub fn not_utf8(&self, text: &str) -> String {
        let setting = Setting::key("encoding", "windows-1252")
            .ask("the file's encoding. This is Excel's in western Europe and the Americas");
        self.need(&format!("{} is not UTF-8 text", quoted(text)), [setting])
    }

    /// All that has been needed so far inside [`Input::gather`].
    pub fn needs(&self) -> Vec<Need> {
        self.context.ledger.map(|ledger| ledger.account.borrow().needs.clone()).unwrap_or_default()
    }

    /// The problems of several needs, followed by the one mapping that meets them all.
    pub fn message(&self, needs: &[Need]) -> String {
        let shown = needs.iter().take(MOST_PROBLEMS_SHOWN).map(|need| need.problem.as_str());
        let mut problems = shown.collect::<Vec<_>>().join(". Also, ");
        if needs.len() > MOST_PROBLEMS_SHOWN {
            problems += &format!(". There are {} more", needs.len() - MOST_PROBLEMS_SHOWN);
        }
        format!("{problems}. {}", self.context.mapping_for(self.kind, needs))
    }

    /// Runs a decoder. If it refuses the input for want of a mapping, it is tried again under that
    /// mapping until it asks for no more, and the error gives all that it asked for.
    pub fn gather<T>(
        &self,
        mut decode: impl FnMut(Input) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut run = |mapping: Option<&Mapping>, has_columns| {
            let ledger = Ledger::new(has_columns);
            let context = Context { mapping, ledger: Some(&ledger), ..*self.context };
            let result = decode(Input::new(&context, self.kind));
            (result, ledger.account.into_inner())
        };
        let (mut result, mut account) = run(self.context.mapping, self.is_accounted());
        // The need that the error is about. A reader may have added to its problem, as by its line.
        let cause = result.as_ref().err().and_then(|error| {
            account.needs.iter().enumerate().find_map(|(index, need)| {
                let mapping = self.context.mapping_for(self.kind, std::slice::from_ref(need));
                Some((index, error.strip_suffix(&mapping)?.strip_suffix(". ")?.to_string()))
            })
        });
        if let Some((index, problem)) = cause {
            account.needs[index].problem = problem;
            account.needs[..=index].rotate_right(1);
            for _ in 0..MOST_TRIALS {
                let Some(mapping) = self.mapping_with(&account.needs) else { break };
                let count = account.needs.len();
                for mut need in run(Some(&mapping), false).1.needs {
                    let old = || account.needs.iter().flat_map(|need| &need.settings);
                    need.settings.retain(|new| {
                        !old().any(|old| {
                            old.key == new.key
                                && old.name == new.name
                                && (new.key != "ignore" || old == new)
                        })
                    });
                    if !need.settings.is_empty() {
                        account.need(need);
                    }
                }
                if account.needs.len() == count {
                    break;
                }
            }
            result = Err(self.message(&account.needs));
        }
        if let Some(ledger) = self.context.ledger {
            ledger.account.borrow_mut().merge(&account);
        }
        result
    }

    /// The mapping with some needs met, each question by its example.
    fn mapping_with(&self, needs: &[Need]) -> Option<Mapping> {
        let mut keys = keys_of(self.context.mapping);
        needs.iter().flat_map(|need| &need.settings).for_each(|setting| setting.apply(&mut keys));
        let depths = keys.get_mut("depths").and_then(Value::as_array_mut).into_iter().flatten();
        for (index, depth) in depths.enumerate().filter(|(_, depth)| depth["depth_cm"].is_null()) {
            *depth.get_mut("depth_cm")? = index.into();
        }
        keys.retain(|_, value| !value.is_null());
        serde_json::from_value(keys.into()).ok()
    }
}
