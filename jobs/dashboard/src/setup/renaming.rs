//! What would be cut off from a field if it got another name.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use soilflow_setup::IRRIGATION_LOG;
use soilflow_sql::Param;

use crate::{App, words};

#[derive(Deserialize)]
struct Entry {
    source: Option<String>,
    body: String,
}

/// The stored things that know a field by its name alone, and that set-up cannot rewrite.
pub async fn held_by(app: &App, field_id: &str) -> Result<Vec<String>> {
    let field = || vec![Param::Text(field_id.into())];
    let samples = "(SELECT DISTINCT sample_id FROM samples WHERE field_id = $1 AND lon IS NULL)";
    let samples = app.tables.count(samples, field()).await?;
    let locks = app.tables.count("zones WHERE field_id = $1 AND locked", field()).await?;
    let logs = logs_naming(app, field_id).await?.into_iter();
    Ok((samples > 0)
        .then(|| words::counted(samples, "lab sample") + " with no position")
        .into_iter()
        .chain((locks > 0).then(|| "its locked zones".into()))
        .chain(logs.map(|log| format!("the irrigations in {log}")))
        .collect())
}

/// Irrigations have no table of their own, so this goes through their entries in the journal.
async fn logs_naming(app: &App, field_id: &str) -> Result<BTreeSet<String>> {
    let sql =
        "SELECT source, body FROM observations WHERE section = 'irrigation' ORDER BY sequence";
    let (subject, mut standing) = (format!("field {}", field_id.to_lowercase()), BTreeSet::new());
    for Entry { source, body } in app.tables.select(sql, Vec::new()).await? {
        let claim: Value = serde_json::from_str(&body)?;
        if claim["key"]["subject"] != subject {
            continue;
        }
        let own = (claim["key"]["time"].as_i64(), source.unwrap_or_default());
        match claim["change"].as_str() {
            Some("withdraw") => drop(standing.remove(&own)),
            Some(_) => standing.retain(|(time, _)| *time != own.0),
            None => drop(standing.insert(own)),
        }
    }
    let own_log = format!("inbox/irrigation/{IRRIGATION_LOG}");
    Ok(standing.into_iter().map(|(_, source)| source).filter(|own| *own != own_log).collect())
}
