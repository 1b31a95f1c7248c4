//! The report for a client: one HTML file that needs no other, and prints on A4 and Letter.

mod field;
mod summary;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;
use soilflow_rates::RateTotal;
use soilflow_records::Time;
use soilflow_tables::{FieldChange, FieldEstimate, ZoneEstimate};

use crate::export::land::{FieldLand, Land};
use crate::export::layer::{OpenLayer, Subject};
use crate::export::svg;
use crate::farm::Farm;
use crate::map::overlay::{is_outdated, is_same_series};
use crate::pages::{parts, rates, zones};
use crate::tables::ByField;
use crate::{FarmTables, FarmView, words};

const STYLE: &str = include_str!("../../assets/report.css");
/// Nothing in the file may run, or reach a network.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

const MAP_MEANS: &str =
    "(SELECT * FROM field_estimates WHERE validated AND mapped_share IS NOT NULL)";
const NEWEST_CHANGES: &str = "(SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY field_id, property, method, depth_from_cm, depth_cm ORDER BY time DESC) AS age
    FROM field_changes) WHERE age = 1)";

const SAMPLINGS: &str = "(SELECT field_id, max(time) AS newest, count(*) AS samples
    FROM (SELECT DISTINCT field_id, sample_id, time, depth_cm, lon, lat FROM samples WHERE field_id IS NOT NULL)
    GROUP BY field_id)";

/// All the lab samples that one field has had.
#[derive(Deserialize)]
struct Sampling {
    field_id: Arc<str>,
    newest: Option<Time>,
    samples: usize,
}

impl Sampling {
    fn date(&self) -> Markup {
        self.newest.map_or(html! { "undated" }, parts::date)
    }
}

/// Where a sample that a map was made from was taken.
#[derive(Deserialize)]
struct SamplePlace {
    field_id: Arc<str>,
    property: String,
    lon: f64,
    lat: f64,
}

/// All that a report shows. Each table is read once, however many fields there are.
struct Report {
    farm: Farm,
    client: Option<String>,
    land: Land,
    map_means: ByField<FieldEstimate>,
    changes: ByField<FieldChange>,
    zone_values: ByField<ZoneEstimate>,
    totals: ByField<RateTotal>,
    samples: ByField<SamplePlace>,
    samplings: ByField<Sampling>,
    problems: usize,
}

impl FarmTables {
    /// The report on one field or on all.
    pub async fn report(&self, view: FarmView, field_id: Option<&str>) -> Result<String> {
        let samples = format!(
            "(SELECT DISTINCT s.field_id, s.property, s.lon, s.lat FROM samples s LEFT SEMI JOIN maps m ON {}
              LEFT ANTI JOIN latest l ON {} WHERE s.lon IS NOT NULL AND s.field_id IS NOT NULL)",
            is_same_series("m"),
            is_outdated()
        );
        let (farm, land, map_means, changes, zone_values, totals, samples, samplings, problems) = tokio::try_join!(
            Farm::load(self, &view),
            Land::load(self, field_id),
            self.by_field(MAP_MEANS, field_id, "time DESC, model_id", |row: &FieldEstimate| &row
                .field_id),
            self.by_field(
                NEWEST_CHANGES,
                field_id,
                "property, depth_cm, method",
                |row: &FieldChange| &row.field_id
            ),
            zones::estimates(self, field_id),
            rates::totals(self, field_id),
            self.by_field(&samples, field_id, "lon, lat", |row: &SamplePlace| &row.field_id),
            self.by_field(SAMPLINGS, field_id, "field_id", |row: &Sampling| &row.field_id),
            self.count("problems", vec![]),
        )?;
        let land = land.found()?;
        ensure!(
            !land.fields.is_empty(),
            "the tables hold no field to report on; put the boundaries in fields.geojson, and run `soilflow run --once`"
        );
        let client = client_of(&land, view.client);
        let report = Report {
            farm,
            client,
            land,
            map_means,
            changes,
            zone_values,
            totals,
            samples,
            samplings,
            problems,
        };
        tokio::task::spawn_blocking(move || Ok(report.document()?.into_string())).await?
    }
}

/// The client of all the fields, if they have the same. A field's own attribute wins over the farm's setting.
fn client_of(land: &Land, setting: Option<String>) -> Option<String> {
    let client = |field: &FieldLand| {
        let mut attributes: HashMap<String, String> =
            serde_json::from_str(&field.row.attributes).unwrap_or_default();
        let own =
            ["client", "client_name", "grower"].into_iter().find_map(|key| attributes.remove(key));
        own.or_else(|| setting.clone())
    };
    land.fields
        .iter()
        .map(client)
        .reduce(|one, other| one.filter(|one| Some(one) == other.as_ref()))?
}

impl Report {
    fn document(&self) -> Result<Markup> {
        let layers = self.land.layers().into_iter().filter(|layer| match layer.subject {
            Subject::Cells(files) => ["estimate", "probability"].contains(&&*files[0].layer),
            _ => true,
        });
        let layers: Vec<OpenLayer> =
            layers.map(|layer| layer.open(&self.land)).collect::<Result<_>>()?;
        Ok(html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="content-security-policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "Soil report · " (self.farm.name) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    (svg::definitions())
                    header.cover {
                        p.kind { "Soil report" }
                        h1 { (self.farm.name) }
                        p.muted { (words::dotted([self.client.as_ref().map(|client| format!("For {client}")), Some(self.date())])) }
                    }
                    main {
                        @if self.land.fields.len() > 1 { (self.summary()?) }
                        @for (number, field) in self.land.fields.iter().enumerate() { (self.field(number, field, &layers)?) }
                        (self.methods())
                    }
                }
            }
        })
    }

    fn date(&self) -> String {
        self.farm.date(self.farm.now).format("%-d %B %Y").to_string()
    }
}
