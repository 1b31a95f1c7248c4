//! One field: its map, what its nodes read, its water, soil, zones, rates, downloads and nodes.

use anyhow::Result;
use maud::{Markup, html};
use soilflow_records::{PROBE_PROPERTIES, unit_of};
use soilflow_tables::{Forecast, ROOT_ZONE};

use super::{Asked, Content, downloads, ndvi, nodes, parts, rates, soil, standing, water, zones};
use crate::chart::Chart;
use crate::export::land::Land;
use crate::farm::status::Place;
use crate::farm::{Farm, is_moisture};
use crate::history::{self, Bin, RANGES, Series, Window};
use crate::numbers::Amount;
use crate::{App, map, words};

/// `readings` is stored by day and node, so a field's history reads that of the whole farm. A
/// range is offered if it holds at most this many sensor-days.
const MAX_SENSOR_DAYS: u64 = 32_000;

pub async fn content(app: &App, farm: &Farm, asked: &Asked) -> Result<Option<Content>> {
    let field = farm.fields.iter().find(|field| Some(&*field.field_id) == asked.get("id"));
    let Some(field) = field else { return Ok(None) };
    let (place, id) = (farm.field(field), &*field.field_id);
    let sensors: usize = farm.nodes.values().map(|node| node.rows.main_sensors().count()).sum();
    let ranges = RANGES.into_iter().filter(|range| {
        let days = range.length.as_secs() / 86_400;
        (1..=7).contains(&days) || (days > 7 && days * sensors as u64 <= MAX_SENSOR_DAYS)
    });
    let newest = place.nodes.iter().filter_map(|node| node.newest()).max();
    let window = Window::new(asked, ranges.collect(), newest, farm.now);
    let is_read = |property: &&str| {
        place
            .nodes
            .iter()
            .flat_map(|node| node.rows.sensors())
            .any(|row| *row.property == **property)
    };
    let properties: Vec<_> = PROBE_PROPERTIES.into_iter().filter(is_read).collect();
    let chosen = properties.iter().find(|property| Some(**property) == asked.get("reading"));
    let property = *chosen.or(properties.first()).unwrap_or(&"moisture");
    let has_root_zone = property == "moisture" && !place.root_zones().is_empty();
    let drawn = Vec::from_iter([property].into_iter().chain(has_root_zone.then_some(ROOT_ZONE)));
    let (map, bins, water, ndvi, soil, land, estimates, totals) = tokio::try_join!(
        map::panel(app, farm, Some(id), asked),
        window.of_field(app, id, &drawn),
        water::section(app, farm, id),
        ndvi::section(app, id, asked),
        soil::section(app, farm, id, asked),
        Land::load(&app.tables, Some(id)),
        zones::estimates(&app.tables, Some(id)),
        rates::totals(&app.tables, Some(id)),
    )?;
    let about =
        words::dotted([Some("Field".into()), Some(place.about.clone()), field.texture.clone()]);
    let mut sections =
        vec![("water", "Water", water), ("ndvi", "NDVI", ndvi), ("soil", "Soil", soil)];
    for field in &land.fields {
        let zones = html! {
            @if !field.zones.is_empty() { section #zones .card { header { h2 { "Management zones" } (zones::lock(&field.zones)) } (zones::table(&field.zones, estimates.of(id), farm.rows_of(id))) } }
        };
        let rates = html! {
            @if !field.rates.is_empty() {
                section #rates .card { header { h2 { "Rates" } } @for rows in rates::each(field) { (rates::table(rows, &field.zones, totals.of(id))) } }
            }
        };
        sections.extend([("zones", "Zones", zones), ("rates", "Rates", rates)]);
        sections.push(("downloads", "Downloads", downloads::section(&land, field)));
    }
    sections.push(("nodes", "Nodes", its_nodes(&place, farm, asked)));
    sections.retain(|(.., section)| !section.0.is_empty());
    let has_had_nodes = !place.nodes.is_empty()
        || !bins.is_empty()
        || farm.reasons_in(id).iter().any(|reason| reason.node_id.is_some());
    let body = html! {
        (standing::heading(&place, html! { (about) }, farm, asked))
        nav #jumps .jumps aria-label="On this page" {
            @if !map.0.is_empty() { a href="#map-panel" { "Map" } }
            @for (anchor, name, _) in &sections { a href={ "#" (anchor) } { (name) } }
        }
        div #now .beside-map {
            @if has_had_nodes {
                section #history .card {
                    header { h2 { (words::property(property)) } (window.controls(asked)) }
                    @if properties.len() > 1 {
                        nav.segments.properties aria-label="Property" {
                            @for other in &properties { a href=(asked.with("reading", Some(other))) aria-current=[(*other == property).then_some("true")] { (words::property(other)) } }
                        }
                    }
                    (means(&place, property, farm))
                    (window.remark(&bins))
                    (charts(&place, &bins, &window, asked))
                }
            }
            (map)
        }
        @for (.., section) in &sections { (section) }
    };
    Ok(Some(Content::new(id, body)))
}

fn its_nodes(place: &Place, farm: &Farm, asked: &Asked) -> Markup {
    let gone = farm.reasons_in(place.name).iter().filter(|reason| reason.until.is_some());
    let gone = Vec::from_iter(gone.filter_map(|reason| farm.finding(reason)));
    html! {
        @if !place.nodes.is_empty() || !gone.is_empty() {
            section #nodes .card {
                header { h2 { "Nodes" } }
                @if !place.nodes.is_empty() { (nodes::table(farm, &place.nodes, asked, false)) }
                @if !gone.is_empty() { h3 { "Earlier nodes" } (standing::reasons(&gone, place.noun, farm)) }
            }
        }
    }
}

fn means(place: &Place, property: &str, farm: &Farm) -> Markup {
    let rows = farm.rows_of(place.name);
    let is_current = |forecast: &&Forecast| {
        is_moisture(property)
            && place.nodes.iter().any(|node| !node.is_stale(Some(forecast.time), farm.now))
    };
    html! {
        ul.means {
            @if let Some(root_zone) = standing::worst(&place.root_zones(), farm).filter(|_| is_moisture(property)) { li { (root_zone) } }
            @for row in rows.values.iter().filter(|row| *row.property == *property) {
                @let is_stale = place.is_stale(row, farm);
                li.stale[is_stale] {
                    p.figure { (parts::amount(Amount::of(row))) }
                    p.muted.small {
                        "Mean of its nodes" @if let Some(depth) = words::depth(None, row.depth_cm) { " at " (depth) } ", " (parts::ago(row.time, farm.now))
                        @if is_stale { ". " b { "Stale" } }
                    }
                }
            }
        }
        @for text in rows.forecasts.iter().filter(is_current).map(|row| words::forecast(row, farm.now)) {
            @if place.findings.iter().all(|finding| finding.text != text) { p { (text) "." } }
        }
    }
}

fn charts(place: &Place, bins: &[Bin], window: &Window, asked: &Asked) -> Markup {
    html! {
        @for series in Series::all(bins) {
            (Chart {
                key: format!("{series:?} {}", window.key(asked)),
                title: series.title(),
                unit: unit_of(series.property),
                span: window.span(bins),
                traces: history::traces(
                    bins.iter().filter(|bin| Series::of(bin) == series),
                    ["Mean of nodes", "Lowest to highest", "Failed a check"],
                ),
                limits: place.nodes.iter().flat_map(|node| series.limits(&node.rows)).collect(),
                episodes: Vec::new(),
            }.render())
        }
    }
}
