//! `soilflow export sampling-plan`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use serde_json::json;
use soilflow_records::{LonLat, real, unit_of};
use soilflow_runtime::{Farm, OpenCell};
use soilflow_sql::{Engine, Param};

use crate::console;

#[derive(clap::Args)]
pub struct Export {
    /// How many places
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    count: u16,
    /// A mapped property. Its first alert rule gives the limit
    #[arg(long, default_value = "pb")]
    property: String,
    /// Writes this name with .geojson, and with .csv
    #[arg(long, value_name = "FILE", default_value = "sampling-plan")]
    out: PathBuf,
}

impl Export {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let Export { count, property, out } = self;
        let property = property.to_lowercase();
        let plan = soilflow_runtime::sampling_plan(
            farm,
            &property,
            &sampled(farm, &property)?,
            count.into(),
        )?;
        let plan = plan.with_context(|| {
            format!(
                "a plan needs a published map of {property} and an alert rule on it. \
                 `SELECT status, note FROM models WHERE kind = 'map'` says what a map lacks"
            )
        })?;
        let has_format = out.extension().is_some_and(|ending| {
            ["csv", "geojson", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        });
        let stem = if has_format { out.with_extension("") } else { out };
        let (geojson, csv) =
            (stem.with_added_extension("geojson"), stem.with_added_extension("csv"));
        super::write(&geojson, as_geojson(&plan, &property))?;
        super::write(&csv, as_csv(&plan, &property)?)?;
        console::say(&format!(
            "Wrote {} places, best first, to {} and {}.",
            plan.len(),
            geojson.display(),
            csv.display()
        ));
        Ok(())
    }
}

/// The places that have a topsoil result for a property.
fn sampled(farm: &Farm, property: &str) -> Result<Vec<LonLat>> {
    let query = "SELECT lon, lat FROM samples WHERE lon IS NOT NULL AND property = $1 AND coalesce(depth_from_cm, 0) <= $2 ORDER BY 1, 2";
    let params =
        vec![Param::Text(property.into()), Param::Number(soilflow_graph::soil::TOPSOIL_FROM_CM)];
    let storage = farm.storage()?;
    let engine = Engine::new(&storage, None)?;
    let mut rows = storage.block_on(engine.rows(query, params))?;
    let mut places = Vec::new();
    while let Some(batch) = storage.block_on(rows.next()).transpose()? {
        let degrees = |column: usize, row| {
            real(batch.column(column).as_primitive::<Float64Type>().value(row))
        };
        places.extend(
            (0..batch.num_rows()).map(|row| LonLat { lon: degrees(0, row), lat: degrees(1, row) }),
        );
    }
    Ok(places)
}

/// A place's longitude, latitude, estimate and probability, to the digits that mean something.
fn figures(cell: &OpenCell) -> (f64, f64, Option<f64>, Option<f64>) {
    let round =
        |value: f64, decimals| (value * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals);
    let (estimate, chance) = cell
        .known
        .map(|(estimate, chance, _)| (round(estimate.into(), 3), round(chance.into(), 2)))
        .unzip();
    (round(cell.place.lon.0, 6), round(cell.place.lat.0, 6), estimate, chance)
}

fn as_geojson(plan: &[OpenCell], property: &str) -> Vec<u8> {
    let feature = |(rank, cell): (usize, &OpenCell)| {
        let (lon, lat, estimate, probability) = figures(cell);
        let properties = json!({
            "rank": rank, "field_id": cell.field_id, "estimate": estimate, "unit": unit_of(property), "probability": probability,
        });
        json!({"type": "Feature", "properties": properties, "geometry": {"type": "Point", "coordinates": [lon, lat]}})
    };
    json!({"type": "FeatureCollection", "features": (1..).zip(plan).map(feature).collect::<Vec<_>>()}).to_string().into_bytes()
}

fn as_csv(plan: &[OpenCell], property: &str) -> Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["rank", "lon", "lat", "field_id", "estimate", "unit", "probability"])?;
    for (rank, cell) in (1..).zip(plan) {
        let (lon, lat, estimate, probability) = figures(cell);
        let field_id =
            cell.field_id.as_ref().map(|name| soilflow_sql::spreadsheet_text(name.to_string()));
        table.serialize((rank, lon, lat, field_id, estimate, unit_of(property), probability))?;
    }
    Ok(table.into_inner()?)
}
