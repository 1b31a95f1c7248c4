//! The pieces that the set-up forms are made of.

use maud::{Markup, html};
use serde_json::{Value, json};
use soilflow_records::{Installation, LonLat};
use soilflow_settings::Severity;
use soilflow_setup::Version;

use crate::FarmView;

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } } div.stack { (body) } } }
}

/// A form that the script posts. Its outcome shows in it, and what was typed stays.
pub fn form(inputs: Markup, buttons: Markup) -> Markup {
    html! {
        form.form method="post" action="setup/save" autocomplete="off" {
            (inputs)
            p.note.whole role="alert" data-outcome {}
            div.actions.whole { (buttons) }
        }
    }
}

pub fn primary(what: &str, label: &str) -> Markup {
    html! { button.primary name="do" value=(what) { (label) } }
}

/// A button that asks before it acts.
pub fn danger(what: &str, label: &str, question: &str) -> Markup {
    html! { button.danger name="do" value=(what) data-confirm=(question) formnovalidate { (label) } }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// Says which thing a form changes, and how the page showed it.
pub fn subject(name: &str, version: &Version) -> Markup {
    html! { (hidden("subject", name)) (hidden("version", &version.0)) }
}

pub fn labelled(label: &str, hint: &str, control: Markup) -> Markup {
    html! { label { span { (label) } (control) @if !hint.is_empty() { small { (hint) } } } }
}

pub fn text(label: &str, name: &str, value: &str, hint: &str) -> Markup {
    labelled(label, hint, html! { input name=(name) value=(value) autocapitalize="none"; })
}

pub fn required(label: &str, name: &str, value: &str, hint: &str) -> Markup {
    labelled(label, hint, html! { input name=(name) value=(value) autocapitalize="none" required; })
}

/// Each option is its value and its label.
pub fn options<V: AsRef<str>, L: AsRef<str>>(
    all: impl IntoIterator<Item = (V, L)>,
    chosen: &str,
) -> Markup {
    html! {
        @for (value, label) in all {
            option value=(value.as_ref()) selected[value.as_ref() == chosen] { (label.as_ref()) }
        }
    }
}

pub fn select(label: &str, name: &str, hint: &str, options: Markup) -> Markup {
    labelled(label, hint, html! { select name=(name) { (options) } })
}

pub fn severity(label: &str, names: [&str; 3], chosen: Severity) -> Markup {
    let all = ["info", "warning", "critical"].into_iter().zip(names);
    select(label, "severity", "", options(all, &chosen.to_string()))
}

pub fn check(label: &str, name: &str, value: &str, is_checked: bool) -> Markup {
    html! { label.check { input type="checkbox" name=(name) value=(value) checked[is_checked]; (label) } }
}

/// Where files are dropped or chosen. The script uploads them, and notes the upload's id.
pub fn drop_zone(label: &str, hint: &str) -> Markup {
    html! {
        label.drop.whole { span { (label) } input type="file" multiple; small { (hint) } }
        (hidden("upload", ""))
    }
}

/// A list of links, each with a line about it.
pub fn links(rows: impl IntoIterator<Item = (String, String, String)>) -> Markup {
    html! {
        ul.rows.listed {
            @for (address, name, about) in rows {
                li { a href=(address) { b { (name) } } " " span.muted { (about) } }
            }
        }
    }
}

/// A map on which a click fills in the control of a name, and that shows what is typed there.
pub fn map(view: &FarmView, nodes: &[Installation], control: &str) -> Markup {
    let outline = |field: &soilflow_records::Field| {
        let geometry = serde_json::from_str::<Value>(&soilflow_places::geojson(&field.boundary));
        json!({ "name": field.field_id, "geometry": geometry.unwrap_or_default() })
    };
    let point = |stay: &Installation| {
        let LonLat { lon, lat } = stay.position.filter(|_| stay.covers(view.now))?;
        Some(json!({ "name": stay.node_id, "place": [lat.0, lon.0] }))
    };
    let spec = json!({
        "fields": Vec::from_iter(view.fields.iter().map(outline)),
        "nodes": Vec::from_iter(nodes.iter().filter_map(point)),
        "control": control,
    });
    html! {
        div.stack.whole {
            div.finder {
                label { span { "Show a place" } input data-find placeholder="latitude, longitude"; }
                button type="button" data-find { "Show" }
                button type="button" data-locate { "Where I am" }
            }
            setup-map.map-frame data-spec=(spec.to_string()) role="application"
                aria-label="Map. The arrow keys move it, and Enter picks its centre" {}
        }
    }
}
