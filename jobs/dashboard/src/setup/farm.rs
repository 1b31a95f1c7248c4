//! The farm's name, its time zone and its base map.

use anyhow::{Context, Result};
use chrono_tz::{TZ_VARIANTS, Tz};
use maud::{Markup, html};
use soilflow_settings::{BaseMap, Settings};
use soilflow_setup::{Editor, Version};

use super::endpoints::Done;
use super::form::Posted;
use super::inputs::{card, form, hidden, options, primary, required, select, text};
use super::{Facts, Step};

const USUAL_MAX_ZOOM: u8 = 19;

pub fn page(facts: &Facts) -> Markup {
    let Settings { name, time_zone, base_map, .. } = &facts.settings;
    let zones = options(TZ_VARIANTS.map(|zone| (zone.name(), zone.name())), facts.zone().name());
    let about = html! {
        (hidden("version", &Version::of(&(name, time_zone)).0))
        (text("Name of the farm", "name", name.as_deref().unwrap_or_default(), "On the dashboard, and in notices."))
        (select("Time zone", "time_zone", "Of times that name none. Files in the inbox are read again if it changes.", zones))
    };
    let buttons =
        html! { (primary("describe-farm", "Save")) button type="button" data-own-zone hidden {} };
    let tiles = html! {
        (hidden("version", &Version::of(base_map).0))
        div.whole { (required("Address of the tiles", "url", base_map.as_ref().map_or("", |own| own.url.as_str()), "With {z}, {x} and {y}, as their provider gives it. Every viewer can read it.")) }
        (required("Credit", "attribution", base_map.as_ref().map_or("", |own| own.attribution.as_str()), "The words that the provider asks for."))
        (required("Deepest zoom", "max_zoom", &base_map.as_ref().map_or(USUAL_MAX_ZOOM, |own| own.max_zoom).to_string(), ""))
    };
    let switches = html! {
        @if base_map.is_some() {
            (primary("base-map-on", "Save the base map"))
            button name="do" value="base-map-off" formnovalidate { "Turn it off" }
        } @else {
            (primary("base-map-on", "Turn it on"))
            button type="button" data-fill=r#"{"url": "https://tile.openstreetmap.org/{z}/{x}/{y}.png", "attribution": "© OpenStreetMap contributors"}"# { "Fill in OpenStreetMap" }
        }
    };
    html! {
        (card("This farm", form(about, buttons)))
        (card(if base_map.is_some() { "Base map: on" } else { "Base map: off" }, html! {
            p.muted { "Roads or aerial pictures under the maps help you to draw fields. Each viewer’s browser then fetches them from the provider, who so learns where the farm is." }
            (form(tiles, switches))
        }))
    }
}

pub fn describe(editor: &Editor, form: &Posted) -> Result<Done> {
    let zone = form.exact("time_zone").parse::<Tz>().ok().context("choose a time zone")?;
    editor.describe_farm(&form.version(), form.text("name"), zone)?;
    Done::then(format!("Saved. The farm’s time zone is {zone}."), Step::Farm.address())
}

pub fn set_base_map(editor: &Editor, form: &Posted, is_on: bool) -> Result<Done> {
    let read = || {
        anyhow::Ok(BaseMap {
            url: form.required("url", "the address of the tiles")?.into(),
            attribution: form.required("attribution", "the provider’s credit")?.into(),
            max_zoom: form
                .exact("max_zoom")
                .trim()
                .parse()
                .ok()
                .context("the deepest zoom is from 1 to 22")?,
        })
    };
    editor.set_base_map(&form.version(), is_on.then(read).transpose()?.as_ref())?;
    Done::then(
        if is_on { "The base map is on." } else { "The base map is off." },
        Step::Farm.address(),
    )
}
