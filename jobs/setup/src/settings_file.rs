//! Edits to `farm.toml` that leave the rest of its text as it is.
//!
//! toml_edit takes the comments above a table or key for part of it. So it writes values and finds
//! places, while whole lines are added and removed here.

use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use soilflow_engine::{Farm, FarmFile};
use soilflow_settings::Settings;
use toml_edit::{Document, DocumentMut, Item, Table, TableLike, Value};

use crate::files::{Original, Step};
use crate::text::{self, Spelling};
use crate::{Editor, check_not_lost};

/// One step of the way to a table.
#[derive(Clone, Copy)]
pub enum At<'a> {
    Key(&'a str),
    Index(usize),
}

pub struct SettingsFile {
    original: Original,
    spelling: Spelling,
    line_end: &'static str,
    text: String,
    /// As they were when it was opened.
    pub settings: Settings,
}

impl SettingsFile {
    pub fn open(editor: &Editor) -> Result<SettingsFile> {
        let original = Original::read(editor.farm.settings_file())?;
        let (text, spelling) = text::decode(original.bytes(), encoding_rs::UTF_8);
        let settings = Farm::read_settings(&text).context("farm.toml must be mended first")?;
        let is_default = *editor.in_force.settings == Settings::default();
        check_not_lost(FarmFile::Settings, text.trim().is_empty(), is_default)?;
        let (line_end, text) = (text::line_end(&text), text.replace("\r\n", "\n"));
        Ok(SettingsFile { original, spelling, line_end, text, settings })
    }

    /// The settings with the edits so far.
    pub fn edited(&self) -> Result<Settings> {
        Farm::read_settings(&self.text).context("farm.toml would not be valid")
    }

    pub fn finish(self) -> Result<Step> {
        let bytes = self.spelling.encode(&self.text.replace('\n', self.line_end))?;
        let written = Farm::read_settings(&encoding_rs::UTF_8.decode(&bytes).0);
        written.context("farm.toml would not be valid")?;
        Ok(self.original.replace(bytes))
    }

    fn document(&self) -> Result<Document<String>> {
        // The error's own text quotes a line, which may hold a password.
        Document::parse(self.text.clone())
            .map_err(|error| anyhow!("farm.toml: {}", error.message()))
    }

    /// A copy of each table in a list such as `notify.to`.
    pub fn entries(&self, list: &[At]) -> Result<Vec<Table>> {
        let document = self.document()?.into_mut();
        let entry =
            |index: usize| find(document.as_item(), list)?.get(index)?.clone().into_table().ok();
        Ok((0..).map_while(entry).collect())
    }

    /// The entry that has a name, with its place in the list.
    pub fn named(&self, list: &[At], name: &str) -> Result<Option<(usize, Table)>> {
        let mut entries = self.entries(list)?.into_iter().enumerate();
        Ok(entries.find(|(_, entry)| entry.get("name").and_then(Item::as_str) == Some(name)))
    }

    /// Changes the item at the end of a path, if there is one.
    pub fn edit(&mut self, path: &[At], change: impl FnOnce(&mut Item)) -> Result<()> {
        let mut document = self.document()?.into_mut();
        // Asked first, since `get_mut` makes the keys that are missing.
        let exists = find(document.as_item(), path).is_some();
        let item = path.iter().try_fold(document.as_item_mut(), |item, at| match *at {
            At::Key(key) => item.get_mut(key),
            At::Index(index) => item.get_mut(index),
        });
        if let Some(item) = item.filter(|_| exists) {
            change(item);
            self.text = document.to_string();
        }
        Ok(())
    }

    /// Sets or removes a key of a table.
    pub fn set(&mut self, table: &[At], key: &str, value: Option<Value>) -> Result<()> {
        let Some(value) = value else { return self.remove(table, At::Key(key)) };
        self.edit(table, |item| {
            if let Some(table) = item.as_table_like_mut() {
                put(table, key, value);
            }
        })
    }

    /// Adds a table to a list: at the end of the file, or above the entry `before`.
    pub fn add(&mut self, list: &[At], entry: Table, before: Option<usize>) -> Result<()> {
        let document = self.document()?;
        let entries = find(document.as_item(), list);
        if entries.is_some_and(Item::is_array) {
            return self.edit(list, |item| {
                if let Some(all) = item.as_array_mut() {
                    all.insert(before.unwrap_or(all.len()), entry.into_inline_table());
                }
            });
        }
        let keys =
            list.iter().filter_map(|at| if let At::Key(key) = at { Some(*key) } else { None });
        let section =
            format!("[[{}]]\n{}", Vec::from_iter(keys).join("."), DocumentMut::from(entry));
        match before.and_then(|index| entries?.get(index)?.span()) {
            None => self.append(&section),
            Some(header) => {
                let start = self.whole_lines(header).start;
                let above = self.text[..start].split_inclusive('\n').rev();
                let comments = above.take_while(|line| line.trim_start().starts_with('#'));
                let start = start - comments.map(str::len).sum::<usize>();
                self.text.insert_str(start, &format!("{section}\n"));
            }
        }
        Ok(())
    }

    /// Adds lines at the end, after a blank one.
    pub fn append(&mut self, lines: &str) {
        while !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self.text += lines;
    }

    /// Removes a key or an entry. Lines that hold only a comment stay.
    pub fn remove(&mut self, parent: &[At], child: At) -> Result<()> {
        let document = self.document()?;
        let Some(holder) = find(document.as_item(), parent) else { return Ok(()) };
        let Some(item) = find(holder, &[child]) else { return Ok(()) };
        if holder.is_value() {
            return self.edit(parent, |holder| match child {
                At::Key(key) => drop(holder.as_table_like_mut().map(|own| own.remove(key))),
                At::Index(index) => drop(holder.as_array_mut().map(|own| own.remove(index))),
            });
        }
        let mut lines: Vec<_> = spans(item).into_iter().map(|own| self.whole_lines(own)).collect();
        lines.sort_by_key(|own| (own.start, std::cmp::Reverse(own.end)));
        lines.dedup_by_key(|own| own.start);
        for own in lines.into_iter().rev() {
            let (before, after) = (&self.text[..own.start], &self.text[own.end..]);
            let leaves_gap =
                before.ends_with("\n\n") && (after.is_empty() || after.starts_with('\n'));
            self.text.replace_range(own.start - usize::from(leaves_gap)..own.end, "");
        }
        Ok(())
    }

    fn whole_lines(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        start..self.text[end..].find('\n').map_or(self.text.len(), |at| end + at + 1)
    }
}

fn find<'a>(item: &'a Item, path: &[At]) -> Option<&'a Item> {
    path.iter().try_fold(item, |item, at| match *at {
        At::Key(key) => item.get(key),
        At::Index(index) => item.get(index),
    })
}

/// Where an item's headers and values are in the text.
fn spans(item: &Item) -> Vec<Range<usize>> {
    let of_table = |table: &Table| -> Vec<_> {
        let header = table.span().filter(|_| !table.is_implicit() && !table.is_dotted());
        header.into_iter().chain(table.iter().flat_map(|(_, own)| spans(own))).collect()
    };
    match item {
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().flat_map(of_table).collect(),
        value => Vec::from_iter(value.span()),
    }
}

/// Sets a key, and keeps the comment after its value.
fn put(table: &mut dyn TableLike, key: &str, value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => overwrite(old, value),
        None => drop(table.insert(key, Item::Value(value))),
    }
}

pub fn overwrite(old: &mut Value, mut new: Value) {
    if old.as_str().is_none() || old.as_str() != new.as_str() {
        *new.decor_mut() = old.decor().clone();
        *old = new;
    }
}

/// A table of the keys that have a value.
pub fn table<'a>(keys: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> Table {
    keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// The texts of a key that holds one, or a list of them.
pub fn texts(item: Option<&Item>) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::String(text) => text.value().clone(),
        other => other.clone().decorated("", "").to_string(),
    };
    match item.and_then(Item::as_value) {
        Some(Value::Array(all)) => all.iter().map(text).collect(),
        one => one.map(text).into_iter().collect(),
    }
}
