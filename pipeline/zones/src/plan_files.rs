//! A sampling plan as files: for a GIS, a spreadsheet and a GPS, and the sheet for the lab.

use anyhow::Result;
use csv::{QuoteStyle, WriterBuilder};
use serde::Serialize;
use serde_json::json;
use soilflow_formats::{sheet_id, sheet_text, write_sheet};
use soilflow_records::Time;

use crate::{PlannedSample, SamplingPlan};

/// The lab sheet's own columns, and then some usual results for the lab to fill in or add to.
const LAB_COLUMNS: [&str; 12] = [
    "sample_id",
    "field_id",
    "zone",
    "zoning_id",
    "date",
    "depth (cm)",
    "cores",
    "pH",
    "P (mg/kg)",
    "K (mg/kg)",
    "Mg (mg/kg)",
    "OM (%)",
];

/// One place, with its figures to the digits that mean something.
#[derive(Clone, Serialize)]
struct Row<'a> {
    rank: usize,
    lon: f64,
    lat: f64,
    field_id: Option<String>,
    estimate: Option<f64>,
    unit: Option<&'a str>,
    probability: Option<f64>,
    stop: usize,
    sample_id: String,
    zone: Option<i64>,
    pair: Option<usize>,
    /// What a GPS calls it. The cores of a composite share their `sample_id`.
    #[serde(skip)]
    waypoint: String,
}

impl SamplingPlan {
    /// The places in walking order, as GeoJSON, CSV and GPX, each with its file's ending.
    pub fn files(&self) -> Result<[(&'static str, Vec<u8>); 3]> {
        let rows = Vec::from_iter((1..).zip(&self.samples).map(|(stop, it)| self.row(stop, it)));
        Ok([
            ("geojson", as_geojson(&rows).into()),
            ("csv", as_csv(&rows)?),
            ("gpx", as_gpx(&rows).into()),
        ])
    }

    /// A row for each composite, dated so that it follows the field's earlier samples.
    pub fn lab_sheet(&self, today: Time) -> Vec<u8> {
        let rows = self.composites.iter().map(|it| {
            let (zone, zoning_id) = it
                .zone
                .as_ref()
                .map(|(zone, id)| (sheet_text(&zone.label()), sheet_id(id)))
                .unzip();
            let mut row = vec![
                sheet_text(&it.sample_id),
                sheet_text(&it.field_id),
                zone.unwrap_or_default(),
                zoning_id.unwrap_or_default(),
                today.to_utc().date_naive().to_string(),
                String::new(),
                it.cores.to_string(),
            ];
            row.resize(LAB_COLUMNS.len(), String::new());
            row
        });
        write_sheet(&LAB_COLUMNS, &Vec::from_iter(rows))
    }

    fn row(&self, stop: usize, sample: &PlannedSample) -> Row<'_> {
        let PlannedSample { cell, rank, zone, pair, composite } = sample.clone();
        let round =
            |value: f64, decimals| (value * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals);
        let (estimate, probability) = cell
            .known
            .map(|(estimate, chance, _)| (round(estimate.into(), 3), round(chance.into(), 2)))
            .unzip();
        let bag = composite.map(|index| &*self.composites[index].sample_id);
        let waypoint =
            format!("{}-{stop:03}", bag.or(cell.field_id.as_deref()).unwrap_or("sample"));
        Row {
            rank: rank.unwrap_or(stop),
            lon: round(cell.place.lon.0, 6),
            lat: round(cell.place.lat.0, 6),
            field_id: cell.field_id.as_deref().map(String::from),
            estimate,
            unit: self.map_unit.as_deref(),
            probability,
            stop,
            sample_id: bag.unwrap_or(&waypoint).into(),
            zone,
            pair,
            waypoint,
        }
    }
}

fn as_geojson(rows: &[Row]) -> String {
    let feature = |row: &Row| {
        let point = json!({"type": "Point", "coordinates": [row.lon, row.lat]});
        json!({"type": "Feature", "properties": row, "geometry": point})
    };
    let features: Vec<_> = rows.iter().map(feature).collect();
    json!({"type": "FeatureCollection", "features": features}).to_string()
}

fn as_csv(rows: &[Row]) -> Result<Vec<u8>> {
    let text = |name: String| {
        if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { sheet_text(&name) } else { name }
    };
    // Where spreadsheets split at semicolons, what follows one could else be a formula.
    let may_split = rows.iter().any(|row| row.sample_id.contains([';', '\t']));
    let quotes = if may_split { QuoteStyle::NonNumeric } else { QuoteStyle::Necessary };
    let mut table = WriterBuilder::new().quote_style(quotes).from_writer(Vec::new());
    for row in rows.iter().cloned() {
        let (field_id, sample_id) = (row.field_id.map(text), text(row.sample_id));
        table.serialize(Row { field_id, sample_id, ..row })?;
    }
    Ok(table.into_inner()?)
}

/// GPX 1.1, with each place as a waypoint, and a route through them.
fn as_gpx(rows: &[Row]) -> String {
    let points = |tag: &str| -> String {
        let point = |Row { lat, lon, waypoint, .. }: &Row| {
            // XML cannot hold control characters, even escaped.
            let name = quick_xml::escape::escape(waypoint.replace(char::is_control, " "));
            format!("  <{tag} lat=\"{lat}\" lon=\"{lon}\"><name>{name}</name></{tag}>\n")
        };
        rows.iter().map(point).collect()
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <gpx version=\"1.1\" creator=\"soilflow\" xmlns=\"http://www.topografix.com/GPX/1/1\">\n\
         {}<rte><name>Sampling plan</name>\n{}</rte>\n</gpx>\n",
        points("wpt"),
        points("rtept")
    )
}
