//! The fields with their zones and rates, and the farm's maps: one query for each table.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use geo::{LineString, MultiPolygon, Polygon};
use serde::Deserialize;
use soilflow_rates::Rate;
use soilflow_tables::{FieldRow, Map, Model, ZoneRow};

use crate::FarmTables;
use crate::map::limits::SoilLimits;
use crate::map::overlay;

pub struct Land {
    pub root: PathBuf,
    /// By name.
    pub fields: Vec<FieldLand>,
    /// The one field that was asked for, in place of the farm.
    pub field_id: Option<String>,
    pub maps: Vec<Map>,
    /// Those that the maps come from.
    pub models: Vec<Model>,
    pub limits: SoilLimits,
}

pub struct FieldLand {
    pub row: FieldRow,
    pub outline: MultiPolygon,
    pub zones: Vec<ZoneRow>,
    pub rates: Vec<Rate>,
}

impl Land {
    pub async fn load(tables: &FarmTables, field_id: Option<&str>) -> Result<Land> {
        let models = "SELECT * FROM models WHERE model_id IN (SELECT model_id FROM maps) ORDER BY property, model_id";
        let (fields, mut zones, mut rates, maps, models, limits) = tokio::try_join!(
            tables.of_fields::<FieldRow>("fields", field_id, "field_id"),
            tables.by_field("zones", field_id, "zone", |row: &ZoneRow| &row.field_id),
            tables.by_field("rates", field_id, "name, zone", |row: &Rate| &row.field_id),
            overlay::list(tables),
            tables.select(models, vec![]),
            SoilLimits::load(tables, field_id),
        )?;

        let field = |row: FieldRow| {
            let (zones, rates) = (zones.take(&row.field_id), rates.take(&row.field_id));
            Ok(FieldLand { outline: outline(&row.outline)?, zones, rates, row })
        };
        let fields = fields.into_iter().map(field).collect::<Result<_>>()?;
        let (root, field_id) = (tables.root.clone(), field_id.map(String::from));
        Ok(Land { root, fields, field_id, maps, models, limits })
    }

    /// An error if the field that was asked for is not in the tables.
    pub fn found(self) -> Result<Land> {
        if let Some(name) = &self.field_id {
            ensure!(
                !self.fields.is_empty(),
                "there is no field {name:?}; the table fields lists them"
            );
        }
        Ok(self)
    }

    /// What a map of it covers.
    pub fn title(&self) -> String {
        match &self.fields[..] {
            [field] => format!("Field {}", field.row.field_id),
            _ => "The whole farm".into(),
        }
    }
}

/// Reads a column `outline`, which is a GeoJSON MultiPolygon.
pub fn outline(geojson: &str) -> Result<MultiPolygon> {
    #[derive(Deserialize)]
    struct Geometry {
        coordinates: Vec<Vec<Vec<[f64; 2]>>>,
    }
    let part = |rings: Vec<Vec<[f64; 2]>>| {
        let mut rings = rings.into_iter().map(LineString::from);
        Some(Polygon::new(rings.next()?, rings.collect()))
    };
    let Geometry { coordinates } = serde_json::from_str(geojson)?;
    Ok(coordinates.into_iter().filter_map(part).collect())
}
