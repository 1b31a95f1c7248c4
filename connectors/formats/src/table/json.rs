//! JSON objects as rows. A nested value's header is its path, such as `data.moisture`.

use std::rc::Rc;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use soilflow_records::Kind;

use super::delimited::{is_line_end, lines};
use super::{Cell, Row, Syntax, tidy};
use crate::input::Input;
use crate::limits::{
    Held, LARGEST_UPLINK, LONGEST_HEADER, MOST_CELLS, MOST_JSON_VALUES, at_most, check_columns,
    check_json,
};
use crate::uplinks::envelope;

/// Which kind of JSON the bytes start as, if any.
pub(super) fn syntax(bytes: &[u8]) -> Option<Syntax> {
    let mut bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    // JSON under a comment is still JSON, if only to be reported as broken.
    while bytes.starts_with(b"//") || bytes.starts_with(b"#") || bytes.starts_with(b"```") {
        bytes = bytes[bytes.iter().position(is_line_end)?..].trim_ascii_start();
    }
    if let Some(rest) = bytes.strip_prefix(b"[") {
        // A title in brackets is not an array.
        let is_title = rest.first().is_some_and(u8::is_ascii_alphabetic);
        return (!is_title).then_some(Syntax::JsonDocument);
    }
    let mut lines = lines(bytes).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let is_object = |line: &[u8]| line.starts_with(b"{") && line.ends_with(b"}");
    let first = lines.next()?;
    match first {
        [b'{'] | [b'{', .., b'{' | b'['] => Some(Syntax::JsonDocument),
        _ if is_object(first) || lines.clone().take(2).any(is_object) => Some(Syntax::JsonLines),
        [b'{', .., b','] => Some(Syntax::JsonDocument),
        [b'{', ..] if lines.next().is_none() => Some(Syntax::JsonLines),
        [b'{', ..] => Some(Syntax::JsonDocument),
        _ => None,
    }
}

/// The rows of one trimmed line. `headers` are those of the row before, and are shared if they recur.
pub(super) fn line(text: &str, number: u64, headers: &mut Rc<[String]>, input: Input) -> Vec<Row> {
    if text.starts_with('#') || text.starts_with("//") {
        return Vec::new();
    }
    let mut rows = Rows::new(Some(number), headers, input);
    let read = check_json(text, MOST_JSON_VALUES).and_then(|()| {
        let mut values = serde_json::Deserializer::from_str(text.trim_end_matches(',')).into_iter();
        values.try_for_each(|value| match value {
            Ok(value) => rows.add(value),
            Err(error) => rows.push(Err(broken(error).replace("line 1 column", "column")), false),
        })
    });
    match read {
        Ok(()) => rows.rows,
        Err(reason) => vec![Row::new(number, headers, Err(reason))],
    }
}

/// The rows of an array, or of objects that span lines.
pub(super) fn document(text: &str, input: Input) -> Result<Vec<Row>, String> {
    check_json(text, MOST_CELLS)?;
    let mut headers: Rc<[String]> = Rc::new([]);
    let mut rows = Rows::new(None, &mut headers, input);
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        // A tree takes many times the memory of its text, so only one item at a time becomes one.
        let value = value.map_err(broken)?;
        let items = match value.get().starts_with('[') {
            true => serde_json::from_str(value.get()).map_err(broken)?,
            false => vec![value],
        };
        for item in items {
            check_json(item.get(), MOST_JSON_VALUES)?;
            match serde_json::from_str(item.get()) {
                Ok(item) => rows.add(item)?,
                Err(error) => rows.push(Err(broken(error)), false)?,
            }
        }
    }
    Ok(rows.rows)
}

fn broken(error: serde_json::Error) -> String {
    format!("broken JSON: {error}")
}

/// The rows of one line or document so far. Adding one fails only at a limit on them all.
struct Rows<'a> {
    rows: Vec<Row>,
    line: Option<u64>,
    headers: &'a mut Rc<[String]>,
    held: Held,
    takes_uplinks: bool,
}

impl<'a> Rows<'a> {
    fn new(line: Option<u64>, headers: &'a mut Rc<[String]>, input: Input) -> Self {
        let takes_uplinks = input.kind == Some(Kind::Probes);
        Rows { rows: Vec::new(), line, headers, held: Held::new(input), takes_uplinks }
    }

    fn uplink<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        envelope(value).filter(|_| self.takes_uplinks)
    }

    /// An array's items, or those of an object's one list of objects, each with the object's fields.
    fn add(&mut self, value: Value) -> Result<(), String> {
        let is_uplink = self.uplink(&value).is_some();
        let mut object = match value {
            Value::Array(values) => {
                return values.into_iter().try_for_each(|value| self.add(value));
            }
            Value::Object(object) if !is_uplink => object,
            other => return self.add_one(other),
        };
        let is_list = |value: &Value| value.get(0).is_some_and(Value::is_object);
        let mut lists = object.iter().filter(|(_, value)| is_list(value));
        let only = lists.next().filter(|_| lists.next().is_none()).map(|(name, _)| name.clone());
        let Some(Value::Array(list)) = only.and_then(|name| object.remove(&name)) else {
            return self.add_one(Value::Object(object));
        };
        list.into_iter().try_for_each(|mut item| {
            if let (None, Value::Object(own)) = (self.uplink(&item).map(drop), &mut item) {
                for (name, value) in &object {
                    own.entry(name).or_insert_with(|| value.clone());
                }
            }
            self.add_one(item)
        })
    }

    fn add_one(&mut self, item: Value) -> Result<(), String> {
        if let Some(message) = self.uplink(&item) {
            let text = message.to_string();
            self.held.add(0, 1, text.len())?;
            let size = at_most(text.len(), LARGEST_UPLINK, "the uplink", "bytes");
            return self.push(size.map(|()| vec![Cell { text, typed: false }]), true);
        }
        let Value::Object(object) = item else {
            return self
                .push(Err("this JSON value is not an object with named fields".into()), false);
        };
        let (mut names, mut cells) = (Vec::new(), Vec::new());
        self.flatten(&object, "", &mut names, &mut cells)?;
        if **self.headers != *names {
            self.held.add(0, 0, names.iter().map(String::len).sum())?;
            *self.headers = names.into();
        }
        self.push(Ok(cells), false)
    }

    fn push(&mut self, cells: Result<Vec<Cell>, String>, is_uplink: bool) -> Result<(), String> {
        let number = self.line.unwrap_or(self.rows.len() as u64 + 1);
        self.rows.push(Row { is_uplink, ..Row::new(number, self.headers, cells) });
        self.held.add(1, 0, 0)
    }

    fn flatten(
        &mut self,
        object: &Map<String, Value>,
        path: &str,
        names: &mut Vec<String>,
        cells: &mut Vec<Cell>,
    ) -> Result<(), String> {
        for (name, value) in object {
            let name = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            at_most(name.len(), LONGEST_HEADER, "a JSON field's path", "bytes")?;
            if let Value::Object(inner) = value {
                self.held.add(0, 1, 0)?;
                self.flatten(inner, &name, names, cells)?;
                continue;
            }
            let cell = Cell::from(value);
            self.held.add(0, 1, cell.text.len())?;
            cells.push(cell);
            names.push(name);
            check_columns(names.len())?;
        }
        Ok(())
    }
}

impl From<&Value> for Cell {
    fn from(value: &Value) -> Cell {
        match value {
            Value::Null => Cell::default(),
            Value::String(text) => Cell { text: tidy(text).into(), typed: false },
            other => Cell { text: other.to_string(), typed: other.is_number() },
        }
    }
}
