//! The line of `farm.toml` that a fault is on.
//!
//! Some faults show only once a whole list of tables is read, such as two rules of one name. The
//! entry at fault is then the one with which the list starts to give that fault.

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue, Deserializer};

use crate::Settings;

type Document<'a> = Spanned<DeTable<'a>>;

struct Fault {
    cause: String,
    /// In bytes.
    offset: Option<usize>,
}

impl From<toml::de::Error> for Fault {
    /// toml's own message quotes the line, and serde's a misplaced value. Either may be a password.
    fn from(error: toml::de::Error) -> Fault {
        let message = error.message();
        let place = message.split_once("invalid type: ").or(message.split_once("invalid value: "));
        let cause = match place.zip(message.rsplit_once(", expected")) {
            Some(((place, _), (_, wanted))) => {
                format!("{place}this value is of the wrong type, expected{wanted}")
            }
            None => message.to_string(),
        };
        Fault { cause, offset: error.span().map(|span| span.start) }
    }
}

/// Reads and checks the settings. An error starts with its line, if it has one.
pub(crate) fn parse(text: &str) -> Result<Settings, String> {
    let describe = |Fault { cause, offset }| match offset.and_then(|end| text.get(..end)) {
        Some(before) => format!("line {}: {cause}", before.split('\n').count()),
        None => cause,
    };
    let document = DeTable::parse(text).map_err(|error| describe(error.into()))?;
    read(document.clone()).map_err(|fault| {
        let mut lists = Vec::new();
        find_lists(document.get_ref(), &[], &mut lists);
        let entry = lists.iter().find_map(|list| entry_at_fault(&document, list, &fault.cause));
        // serde's own place is the better one if it lies inside the entry.
        describe(Fault { offset: fault.offset.max(entry), ..fault })
    })
}

fn read(document: Document) -> Result<Settings, Fault> {
    let settings = Settings::deserialize(Deserializer::from(document))?;
    settings.check().map_err(|cause| Fault { cause, offset: None })?;
    Ok(settings)
}

/// A list of tables, and the keys that lead to it.
type List<'a> = (Vec<&'a str>, &'a DeArray<'a>);

fn find_lists<'a>(table: &'a DeTable<'a>, path: &[&'a str], lists: &mut Vec<List<'a>>) {
    for (key, value) in table.iter() {
        let key: &str = key.get_ref();
        let path = [path, &[key]].concat();
        match value.get_ref() {
            DeValue::Table(inner) => find_lists(inner, &path, lists),
            DeValue::Array(entries) if entries.iter().any(|own| own.get_ref().is_table()) => {
                lists.push((path, entries));
            }
            _ => {}
        }
    }
}

/// Where the entry starts that brings a fault, if it is one of this list's.
fn entry_at_fault(document: &Document, (path, entries): &List, cause: &str) -> Option<usize> {
    let is_without_fault = |count: &usize| {
        let mut shorter = document.clone();
        truncate(shorter.get_mut(), path, *count);
        !read(shorter).is_err_and(|fault| fault.cause == cause)
    };
    let needed = Vec::from_iter(0..entries.len()).partition_point(is_without_fault);
    Some(entries[needed.checked_sub(1)?].span().start)
}

fn truncate(table: &mut DeTable, path: &[&str], count: usize) {
    let Some((first, rest)) = path.split_first() else { return };
    match table.get_mut(*first).map(Spanned::get_mut) {
        Some(DeValue::Table(inner)) => truncate(inner, rest, count),
        Some(DeValue::Array(entries)) => *entries = entries.iter().take(count).cloned().collect(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_fault_in_any_list_of_tables_names_its_own_entry() {
        let rate = "product = 'p'\nunit = 'kg/ha'\nrate = '1'";
        let rule = "property = 'moisture'\nbelow = 0.2";
        for (list, good, bad) in [
            ("alerts", rule, "property = 'moisture'\nbelow = 18"),
            ("notify.to", "slack = 'https://a'", "slack = 'a'"),
            ("recommendations", rate, "product = 'p'\nunit = 'kg'\nrate = '1'"),
            ("mappings", "kind = 'probes'", "topic = 'a'"),
            (
                "scenes.searches",
                "url = 'https://a'\ncollection = 'c'",
                "url = 'a'\ncollection = 'c'",
            ),
        ] {
            let is_named = !["mappings", "scenes.searches"].contains(&list);
            let entry = |name: &str, body: &str| {
                let name = if is_named { format!("name = '{name}'") } else { String::new() };
                format!("\n# a comment\n[[{list}]]\n{name}\n{body}\n")
            };
            let start = format!("[[alerts]]\nname = 'z'\n{rule}\n{}", entry("a", good));
            let line = format!("line {}: ", start.lines().count() + 3);
            let twice = is_named.then(|| entry("a", good));
            for second in [entry("b", bad)].into_iter().chain(twice) {
                let message = super::parse(&format!("{start}{second}{}", entry("c", good)));
                assert!(message.as_ref().unwrap_err().starts_with(&line), "{line}{message:?}");
            }
        }
    }
}
