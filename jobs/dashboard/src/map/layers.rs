//! The layers that are made of shapes: status, newest values, zones and photos.

use std::collections::BTreeSet;

use anyhow::Result;
use maud::html;
use soilflow_rates::Rate;
use soilflow_records::LonLat;
use soilflow_tables::{Latest, PhotoRow, ZoneRow};

use super::limits::limit;
use super::scale::{self, RateColours, Scale};
use super::{Drawing, MapView, Series, Shape};
use crate::farm::status::Place;
use crate::farm::{Rows, is_moisture, is_sensed};
use crate::numbers::{Amount, Unit, as_given, hectares, percent};
use crate::pages::{parts, zones};
use crate::{App, link_to, tables, words};

/// Beyond this many photos or samples, the newest are drawn.
pub const MAX_SPOTS: usize = 2000;

impl<'a> MapView<'a> {
    /// The fields, as a frame for what lies on them.
    pub fn outlines(&self) -> Vec<Shape> {
        let outline = |(place, boundary): &(Place, &geo::MultiPolygon)| Shape {
            class: "outline",
            label: vec![place.name.into()],
            ..Shape::area("field", boundary)
        };
        self.fields.iter().map(outline).collect()
    }

    pub fn status(&self) -> Drawing {
        let mut seen = BTreeSet::new();
        let mut tell = |place: &Place, shape: Shape| {
            seen.insert(place.status);
            let findings = place.findings.iter().take(3).map(|finding| finding.text.clone());
            let title = format!("{}: {}", place.name, place.status.label());
            let tip = std::iter::once(title).chain(findings).collect();
            Shape { class: parts::class(place.status), tip, ..shape }
        };
        let mut shapes = Vec::new();
        for (place, boundary) in &self.fields {
            let label = vec![place.name.into()];
            let link = self.link_to_field(place.name);
            shapes.push(tell(place, Shape { label, link, ..Shape::area("field", boundary) }));
        }
        for node in &self.nodes {
            let place = self.farm.node(node);
            let link = Some(place.link.clone());
            shapes.extend(
                node.position.map(|at| tell(&place, Shape { link, ..Shape::point("node", at) })),
            );
        }
        let legend = html! {
            ul.swatches {
                @for &status in seen.iter().rev() { li { (parts::mark(status)) (status.label()) } }
                @if !self.nodes.is_empty() { li.muted { "Dots are nodes" } }
            }
        };
        Drawing { shapes, legend, ..Drawing::default() }
    }

    pub fn values(&self, series: &Series) -> Drawing {
        let farm = self.farm;
        let is_wanted =
            |row: &&Latest| *row.property == *series.property && Series::of(row) == *series;
        let is_water = is_moisture(&series.property);
        let (mut found, mut limit_sets) = (Vec::new(), BTreeSet::new());
        let mut value_of = |rows: &'a Rows| {
            let row = rows.values.iter().find(is_wanted)?;
            // The limits on what nodes read are set at the nodes, and none on their field's mean.
            if row.node_id.is_some() || !is_sensed(&row.property) {
                let bearing = rows.limits.iter().filter(|limit| limit.bears_on(row));
                let own = bearing.filter_map(|row| Some(limit(&row.direction, row.threshold?)));
                limit_sets.insert(BTreeSet::from_iter(own));
            }
            Some(row)
        };
        for (place, boundary) in &self.fields {
            let row = value_of(farm.rows_of(place.name));
            let is_stale =
                is_sensed(&series.property) && row.is_some_and(|row| place.is_stale(row, farm));
            let shape =
                Shape { link: self.link_to_field(place.name), ..Shape::area("field", boundary) };
            found.push((place.name, shape, row, is_stale));
        }
        for &node in &self.nodes {
            let (Some(at), Some(row)) = (node.position, value_of(&node.rows)) else {
                continue;
            };
            let shape =
                Shape { link: Some(link_to(Some(&node.id), None)), ..Shape::point("node", at) };
            found.push((&*node.id, shape, Some(row), node.is_stale(row.time, farm.now)));
        }
        let unit = found.iter().find_map(|(.., row, _)| *row).map_or("", |row| &row.unit);
        let values = found.iter().filter_map(|(.., row, _)| Some((*row)?.value?.0));
        let scale = if is_water { Scale::moisture() } else { Scale::over(values, scale::AMOUNT) };
        // Only if all have the same, since a colour must not call a place past another's limit.
        let shared = limit_sets.first().filter(|_| limit_sets.len() == 1);
        let scale = scale.broken_at(&Vec::from_iter(shared.into_iter().flatten().copied()));

        let shapes = found.into_iter().map(|(name, shape, row, is_stale): (&str, Shape, _, _)| {
            let fresh = row.filter(|_| !is_stale);
            let absent = if is_stale { "stale" } else { "no value" };
            let brief = fresh.map_or(absent.into(), |row| Amount::of(row).with_unit());
            let detail = row.map_or(absent.into(), |row| {
                let age = row.time.map(|time| words::ago(time, farm.now));
                words::dotted([Some(Amount::of(row).to_string()), Some(row.basis.to_string()), age])
            });
            let label = if shape.kind == "field" { vec![name.into(), brief] } else { Vec::new() };
            let colour = fresh.and_then(|row| Some(scale.colour(row.value?.0)));
            Shape { label, tip: vec![name.into(), detail], ..shape.filled(colour) }
        });
        let legend = html! {
            (scale.legend(Unit::of(unit)))
            p.muted {
                "Each field shows its average, which can hide a "
                (if is_water { "dry corner" } else { "hot spot" }) ". Dashed: no current value."
            }
        };
        Drawing { shapes: shapes.collect(), legend, ..Drawing::default() }
    }

    pub async fn zones(&self, app: &App) -> Result<Drawing> {
        let zones: Vec<ZoneRow> =
            app.tables.of_fields("zones", self.field_id, "field_id, zone").await?;
        let estimates = zones::estimates(&app.tables, self.field_id).await?;
        let mut shapes = self.outlines();
        for zone in &zones {
            let name = words::zone(zone.zone, std::slice::from_ref(zone));
            let title = format!("{name} of {}", zone.field_id);
            let nodes = zone.nodes.as_ref().map(|nodes| format!("Nodes: {nodes}"));
            let about = words::dotted([Some(hectares(zone.area_ha)), nodes]);
            let values = estimates.of(&zone.field_id).iter().filter(|row| row.zone == zone.zone);
            let values = values.map(|row| zones::in_words(row, self.farm.rows_of(&zone.field_id)));
            let shape = Shape {
                kind: "zone",
                geometry: serde_json::from_str(&zone.outline)?,
                tip: [title, about].into_iter().chain(values).collect(),
                link: self.link_to_field(&zone.field_id),
                ..Shape::default()
            };
            shapes.push(shape.filled(Some(scale::zone(zone.zone))));
        }

        let legend = html! {
            (scale::swatches(scale::zone_key(zones.iter().map(|zone| zone.zone))))
            p.muted { "Each field is zoned by itself: zone 1 of two fields need not be alike. Tap a zone for its soil." }
        };
        Ok(Drawing { shapes, legend, ..Drawing::default() })
    }

    pub async fn rates(&self, app: &App, name: &str, rates: &[Rate]) -> Result<Drawing> {
        let zones = app
            .tables
            .by_field("zones", self.field_id, "zone", |row: &ZoneRow| &row.field_id)
            .await?;
        let rates: Vec<_> = rates.iter().filter(|row| *row.name == *name).collect();
        let colours = RateColours::of(rates.iter().filter_map(|row| Some(row.rate?.0)));
        let mut shapes = self.outlines();
        for row in &rates {
            let zones = zones.of(&row.field_id);
            let field = self.fields.iter().find(|(place, _)| *place.name == *row.field_id);
            let shape = match (zones.iter().find(|zone| zone.zone == row.zone), field) {
                (Some(zone), _) => Shape {
                    kind: "zone",
                    geometry: serde_json::from_str(&zone.outline)?,
                    ..Shape::default()
                },
                (None, Some((_, boundary))) if zones.is_empty() => Shape::area("zone", boundary),
                _ => continue,
            };
            let rate = row.rate.map(|rate| Unit::of(&row.unit).after(&as_given(rate.0)));
            let title = format!("{}: {}", row.field_id, words::zone(row.zone, zones));
            let lines =
                [rate.or(row.reason.clone()), Some(hectares(row.area_ha)), row.inputs.clone()];
            let tip = [title].into_iter().chain(lines.into_iter().flatten()).collect();
            let link = self.link_to_field(&row.field_id);
            shapes.push(
                Shape { tip, link, ..shape }.filled(row.rate.map(|rate| colours.colour(rate.0))),
            );
        }
        let legend = html! {
            (scale::swatches(colours.key(rates.first().map_or("", |row| &row.unit))))
            p.muted { "Land with no colour has no rate, or no zone." }
        };
        Ok(Drawing { shapes, legend, ..Drawing::default() })
    }

    pub async fn photos(&self, app: &App) -> Result<Drawing> {
        let (in_field, params) = tables::in_field(self.field_id);
        let sql = format!(
            "SELECT * FROM photos WHERE {in_field} AND lon IS NOT NULL ORDER BY time DESC NULLS LAST, photo_id LIMIT {MAX_SPOTS}"
        );
        let photos: Vec<PhotoRow> = app.tables.select(&sql, params).await?;
        let class = |photo: &PhotoRow| photo.class.clone().filter(|_| photo.validated);
        let classes = Vec::from_iter(photos.iter().filter_map(class).collect::<BTreeSet<_>>());
        let mut shapes = self.outlines();
        for photo in &photos {
            let Some((lon, lat)) = photo.lon.zip(photo.lat) else { continue };
            let index = class(photo).and_then(|class| classes.binary_search(&class).ok());
            let verdict = match (class(photo), photo.confidence) {
                (Some(class), Some(chance)) => format!("{class}, {} likely", percent(chance.0)),
                (Some(class), None) => class,
                (None, _) => "No validated class".into(),
            };
            let tip = [photo.photo_id.clone(), verdict].into_iter().chain(photo.note.clone());
            let shape = Shape { tip: tip.collect(), ..Shape::point("spot", LonLat { lon, lat }) };
            shapes.push(shape.filled(index.map(scale::category)));
        }
        let named =
            classes.into_iter().enumerate().map(|(index, class)| (scale::category(index), class));
        let legend = html! {
            (scale::swatches(named))
            p.muted {
                "A hollow dot is a photo with no validated class."
                @if photos.len() == MAX_SPOTS { " These are the newest " (MAX_SPOTS) "." }
            }
        };
        Ok(Drawing { shapes, legend, ..Drawing::default() })
    }
}
