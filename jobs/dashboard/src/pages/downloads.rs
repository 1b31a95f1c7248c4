//! The files that a field's page offers.

use maud::{Markup, html};

use crate::command::command;
use crate::export::land::{FieldLand, Land};
use crate::link;

pub fn section(land: &Land, field: &FieldLand) -> Markup {
    let id = ("field", &*field.row.field_id);
    let file = |file, label, about| html! { li { a href=(link("download", [id, ("file", file)])) { (label) } p.muted.small { (about) } } };
    let layers = land.layers();
    html! {
        section #downloads .card {
            header { h2 { "Downloads" } }
            ul.downloads {
                (file("report", "Report", "One HTML file, to print or to send"))
                @if let Some(zone) = field.zones.first() {
                    (file("zones", "Zones", "GeoJSON, for a GIS"))
                    @if zone.locked { (file("sampling-plan", "Sampling plan and lab sheet", "Each zone’s cores for a GPS, and a sheet with the ids filled in")) }
                    @else { li.muted { "Sampling plan and lab sheet" p.small { "Lock the zones first, with " (command(&land.root, &["zones", "lock", &format!("--field={}", id.1)])) } } }
                }
                @if !field.rates.is_empty() { (file("rate-sheet", "Rate sheet", "CSV, filled in, for changing rates by hand")) }
                @if field.rates.iter().any(|row| row.rate.is_some()) {
                    (file("isoxml", "ISOXML prescription", "Unzip it onto the terminal’s USB stick"))
                    (file("shapefile", "Shapefile prescription", "Zipped, for other terminals"))
                }
            }
            @if !layers.is_empty() {
                details #map-files {
                    summary { "Maps, as a picture or for a GIS" }
                    ul.downloads {
                        @for layer in &layers {
                            @let address = |file| link("download", [id, ("file", file), ("layer", &layer.name)]);
                            li { (layer.title) p.small { a href=(address("png")) { "PNG" } " · " a href=(address("tif")) { "GeoTIFF" } } }
                        }
                    }
                }
            }
        }
    }
}
