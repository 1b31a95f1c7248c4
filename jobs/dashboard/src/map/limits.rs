//! The limits at which a map's colours break.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use soilflow_records::{Limit, Real};
use soilflow_tables::Map;

use super::overlay;
use crate::numbers::Unit;
use crate::{FarmTables, tables};

/// The limits on soil properties, in one field or in all.
pub struct SoilLimits(Vec<Row>);

#[derive(Deserialize)]
struct Row {
    field_id: Option<String>,
    property: String,
    direction: String,
    threshold: Real,
}

impl SoilLimits {
    pub async fn load(tables: &FarmTables, field_id: Option<&str>) -> Result<SoilLimits> {
        let (in_field, params) = tables::in_field(field_id);
        let select = |from| {
            format!(
                "SELECT DISTINCT field_id, property, direction, threshold FROM {from} AND node_id IS NULL"
            )
        };
        let of_fields = select(format!("limits WHERE {in_field} AND threshold IS NOT NULL"));
        let mut rows: Vec<Row> = tables.select(&of_fields, params).await?;
        if rows.is_empty() && field_id.is_none() {
            // A farm with no fields has no rows in `limits`, but its samples' alerts name theirs.
            let of_samples = select("alerts WHERE field_id IS NULL AND resolved_at IS NULL".into());
            rows = tables.select(&of_samples, Vec::new()).await?;
        }
        Ok(SoilLimits(rows))
    }

    /// The distinct ones that bear on a map, in one of the fields or in any.
    pub fn on(&self, map: &Map, field_id: Option<&str>) -> Vec<Limit> {
        let bears = |row: &&Row| {
            row.property == map.property
                && (field_id.is_none() || row.field_id.as_deref() == field_id)
        };
        let limits = self.0.iter().filter(bears).map(|row| limit(&row.direction, row.threshold));
        BTreeSet::from_iter(limits).into_iter().collect()
    }

    /// A caution for a map of several fields, if they do not all have the same limits.
    pub fn caution<'a>(
        &self,
        map: &Map,
        field_ids: impl Iterator<Item = &'a str>,
    ) -> Option<&'static str> {
        let sets = BTreeSet::from_iter(field_ids.map(|id| self.on(map, Some(id))));
        (sets.len() > 1 && overlay::holds_values(map))
            .then_some("Not every field has the same limit, so a colour may be past one that does not apply there.")
    }
}

/// From the columns `direction` and `threshold`.
pub fn limit(direction: &str, threshold: Real) -> Limit {
    if direction == "below" { Limit::Below(threshold) } else { Limit::Above(threshold) }
}

/// Such as `Limit: at most 120 mg/kg`.
pub fn in_words(limits: &[Limit], unit: Unit) -> Option<String> {
    let each = limits.iter().map(|limit| match limit {
        Limit::Below(least) => format!("at least {}", unit.exact(least.0)),
        Limit::Above(most) => format!("at most {}", unit.exact(most.0)),
    });
    let noun = if limits.len() > 1 { "Limits" } else { "Limit" };
    (!limits.is_empty()).then(|| format!("{noun}: {}", Vec::from_iter(each).join(", ")))
}
