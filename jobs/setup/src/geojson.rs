//! A GeoJSON collection as pieces of its own text, so that what is not changed stays as it is.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use soilflow_records::Field;

pub const EMPTY: &str = "{\"type\": \"FeatureCollection\", \"features\": []}\n";

#[derive(Clone)]
pub struct Collection {
    head: String,
    pub features: Vec<String>,
    between: String,
    tail: String,
}

#[derive(Deserialize)]
struct Members<'a> {
    #[serde(borrow)]
    features: &'a RawValue,
    #[serde(default)]
    crs: Value,
}

/// Where a value that was borrowed from a text lies in it.
fn span(text: &str, value: &RawValue) -> Range<usize> {
    let start = value.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + value.get().len()
}

impl Collection {
    /// `None` unless it is a collection in degrees.
    pub fn parse(text: &str) -> Option<Collection> {
        let Members { features: list, crs } = serde_json::from_str(text).ok()?;
        let system = crs["properties"]["name"].as_str();
        if system.is_some_and(|name| !name.ends_with("CRS84") && !name.ends_with(":4326")) {
            return None;
        }
        let features: Vec<&RawValue> = serde_json::from_str(list.get()).ok()?;
        let spans: Vec<_> = features.into_iter().map(|own| span(text, own)).collect();
        let (head, tail) = match spans.first().zip(spans.last()) {
            Some((first, last)) => (text[..first.start].into(), text[last.end..].into()),
            None => {
                let Range { start, end } = span(text, list);
                (format!("{}[\n", &text[..start]), format!("\n]{}", &text[end..]))
            }
        };
        let between = spans.get(1).map_or(",\n", |next| &text[spans[0].end..next.start]).into();
        let features = spans.into_iter().map(|own| text[own].into()).collect();
        Some(Collection { head, features, between, tail })
    }

    pub fn text(&self) -> String {
        format!("{}{}{}", self.head, self.features.join(&self.between), self.tail)
    }

    /// Adds a field, with its attributes.
    pub fn push(&mut self, field: &Field) {
        let mut properties = BTreeMap::clone(&field.attributes);
        properties.insert("field_id".into(), field.field_id.to_string());
        self.features.push(format!(
            "{{\"type\": \"Feature\", \"properties\": {}, \"geometry\": {}}}",
            serde_json::json!(properties),
            soilflow_places::geojson(&field.boundary)
        ));
    }

    /// Sets a feature's property, under the spelling that it has. `None` is null.
    pub fn set_property(&mut self, feature: usize, key: &str, value: Option<&str>) -> Result<()> {
        let text = &self.features[feature];
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
        let old = members.get("properties").map(|own| own.get()).filter(|own| own.starts_with('{'));
        let new = with_member(old.unwrap_or("{}"), key, &Value::from(value).to_string())?;
        self.features[feature] = with_member(text, "properties", &new)?;
        Ok(())
    }

    /// Gives a feature a field's outline.
    pub fn set_outline(&mut self, feature: usize, field: &Field) -> Result<()> {
        let outline = soilflow_places::geojson(&field.boundary);
        self.features[feature] = with_member(&self.features[feature], "geometry", &outline)?;
        Ok(())
    }
}

/// An object with a member set to some JSON.
fn with_member(object: &str, key: &str, json: &str) -> Result<String> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(object)?;
    let alike = || members.iter().find(|(name, _)| Field::attribute_key(name) == key);
    let mut text = object.to_string();
    match members.get(key).or_else(|| alike().map(|(_, own)| own)) {
        Some(old) => text.replace_range(span(object, old), json),
        None => {
            let last = members.values().map(|own| span(object, own).end).max();
            let comma = if last.is_some() { ", " } else { "" };
            text.insert_str(last.unwrap_or(1), &format!("{comma}{}: {json}", Value::from(key)));
        }
    }
    Ok(text)
}
