//! Making a GeoJSON document safe to hand to GDAL.

use serde_json::{Map, Value};

use crate::crs::Projection;
use crate::fields::is_name;

/// A change to the members of a feature.
pub(crate) type Edit = fn(&mut Map<String, Value>);

/// The document with its CRS checked and each feature edited.
///
/// GDAL would fetch a linked CRS and take an unknown one for WGS 84.
pub(crate) fn prepared(text: &str, edit: Edit) -> Result<String, String> {
    let mut document: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("not valid JSON: {error}"))?;
    prepare(&mut document, edit)?;
    Ok(document.to_string())
}

fn prepare(value: &mut Value, edit: Edit) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| prepare(item, edit)),
        Value::Object(members) => {
            if members.get("type").is_some_and(|kind| kind == "Feature") {
                edit(members);
            }
            members.iter_mut().try_for_each(|(key, member)| match key.to_lowercase().as_str() {
                "crs" if member.is_object() => check_crs(member),
                "properties" => Ok(()),
                _ => prepare(member, edit),
            })
        }
        _ => Ok(()),
    }
}

fn check_crs(crs: &Value) -> Result<(), String> {
    let name = crs["properties"]["name"].as_str().filter(|_| crs["type"] == "name");
    Projection::named(name.ok_or("`crs` must give a name, such as EPSG:32633")?).map(drop)
}

/// Makes a feature's names plain text. GDAL makes a numeric `id` the feature's key, which it
/// invents where there is none and alters where two are equal.
pub(crate) fn name_feature(feature: &mut Map<String, Value>) {
    let text = |value: &Value| match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|it| it.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    };
    let given = feature.get("properties").and_then(Value::as_object).into_iter().flatten();
    let mut properties: Map<String, Value> =
        given.filter_map(|(key, value)| Some((key.to_lowercase(), text(value)?.into()))).collect();
    // Many programs put a row number beside the properties, which must not hide a name.
    if let Some(id) = feature.remove("id").as_ref().and_then(text)
        && (id.parse::<u64>().is_err() || !properties.keys().any(|key| is_name(key)))
    {
        properties.entry("id").or_insert(id.into());
    }
    feature.insert("properties".into(), properties.into());
}
