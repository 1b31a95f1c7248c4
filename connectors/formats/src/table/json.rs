//! JSON objects as rows. A nested value's header is its path, such as `data.moisture`.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::delimited::is_line_end;
use super::{Cell, Row, Syntax};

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
    let lines = bytes.split(is_line_end).map(<[u8]>::trim_ascii);
    let lines: Vec<&[u8]> = lines.filter(|line| !line.is_empty()).take(3).collect();
    let is_object = |line: &&[u8]| line.starts_with(b"{") && line.ends_with(b"}");
    match lines.first()? {
        [b'{'] | [b'{', .., b'{' | b'['] => Some(Syntax::JsonDocument),
        _ if lines.iter().any(is_object) => Some(Syntax::JsonLines),
        [b'{', .., b','] => Some(Syntax::JsonDocument),
        [b'{', ..] if lines.len() == 1 => Some(Syntax::JsonLines),
        [b'{', ..] => Some(Syntax::JsonDocument),
        _ => None,
    }
}

/// The rows of one line. `headers` are those of the row before, and are shared if they recur.
pub(super) fn line(text: &str, number: u64, headers: &mut Rc<[String]>) -> Vec<Row> {
    let (text, mut rows) = (text.trim(), Vec::new());
    if text.starts_with('#') || text.starts_with("//") {
        return rows;
    }
    for value in serde_json::Deserializer::from_str(text.trim_end_matches(',')).into_iter() {
        match value {
            Ok(value) => {
                rows.extend(items(value).into_iter().map(|item| row(item, number, headers)))
            }
            Err(error) => {
                let cells = Err(format!("broken JSON: {error}").replace("line 1 column", "column"));
                rows.push(Row { number, headers: Rc::clone(headers), cells });
                break;
            }
        }
    }
    rows
}

/// The rows of an array, or of objects that span lines.
pub(super) fn document(text: &str) -> Result<Vec<Row>, String> {
    let (mut rows, mut headers): (_, Rc<[String]>) = (Vec::new(), Rc::new([]));
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        for item in items(value.map_err(|error| format!("broken JSON: {error}"))?) {
            rows.push(row(item, rows.len() as u64 + 1, &mut headers));
        }
    }
    Ok(rows)
}

/// An array's items, or those of an object's one list of objects, each with the object's fields.
fn items(value: Value) -> Vec<Value> {
    let mut object = match value {
        Value::Array(values) => return values.into_iter().flat_map(items).collect(),
        Value::Object(object) => object,
        other => return vec![other],
    };
    let is_list = |value: &Value| value.get(0).is_some_and(Value::is_object);
    let mut lists = object.iter().filter(|(_, value)| is_list(value)).map(|(name, _)| name.clone());
    let only = lists.next().filter(|_| lists.next().is_none());
    let Some(Value::Array(mut list)) = only.and_then(|name| object.remove(&name)) else {
        return vec![Value::Object(object)];
    };
    for item in list.iter_mut().filter_map(Value::as_object_mut) {
        for (name, value) in &object {
            item.entry(name).or_insert_with(|| value.clone());
        }
    }
    list
}

fn row(item: Value, number: u64, headers: &mut Rc<[String]>) -> Row {
    let Value::Object(object) = item else {
        let cells = Err("this JSON value is not an object with named fields".into());
        return Row { number, headers: Rc::clone(headers), cells };
    };
    let (mut names, mut cells) = (Vec::new(), Vec::new());
    flatten(object, "", &mut names, &mut cells);
    if **headers != *names {
        *headers = names.into();
    }
    Row { number, headers: Rc::clone(headers), cells: Ok(cells) }
}

fn flatten(object: Map<String, Value>, path: &str, names: &mut Vec<String>, cells: &mut Vec<Cell>) {
    for (name, value) in object {
        let name = if path.is_empty() { name } else { format!("{path}.{name}") };
        cells.push(match value {
            Value::Object(inner) => {
                flatten(inner, &name, names, cells);
                continue;
            }
            Value::Null => Cell::default(),
            Value::String(text) => Cell { text: text.trim().into(), typed: false },
            other => Cell { text: other.to_string(), typed: other.is_number() },
        });
        names.push(name);
    }
}
