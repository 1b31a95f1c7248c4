//! Choosing alert rules. Moisture is in percent here, and a fraction in the file.

use anyhow::{Context, Result, bail, ensure};
use maud::{Markup, html};
use soilflow_records::{PROBE_PROPERTIES, unit_of};
use soilflow_settings::Severity;
use soilflow_setup::{Editor, Rule, Version, Watch};

use super::endpoints::Done;
use super::form::Posted;
use super::inputs::{
    self, card, check, danger, form, hidden, options, primary, required, select, text,
};
use super::{Facts, Step};
use crate::numbers::Unit;
use crate::pages::Asked;
use crate::words;

const SPAN_HINT: &str = "Such as 90m, 6h or 2d.";

/// The rules to start from, each with its label.
fn presets() -> [(&'static str, Rule); 10] {
    let rule = |name: &str, watch, span: Option<&str>| Rule {
        name: name.into(),
        severity: Severity::Warning,
        fields: Vec::new(),
        nodes: Vec::new(),
        depths_cm: Vec::new(),
        watch,
        span: span.map(String::from),
    };
    let level = |own: &str, is_below, limit| Watch::Level {
        property: own.into(),
        is_below,
        limit,
        clear_at: None,
    };
    let standard =
        |own: &str, name: &str| Watch::Standard { property: own.into(), name: name.into() };
    [
        ("Dry soil", rule("dry", level("moisture", true, 0.18), None)),
        ("Dry root zone", rule("root-zone", standard("moisture", "FAO-56"), None)),
        ("Water due", rule("water-due", Watch::Irrigation, Some("2d"))),
        ("Tension", rule("tension", level("tension", false, 60.0), None)),
        ("Salinity", rule("salinity", level("bulk_ec", false, 2.0), None)),
        ("Frost", rule("frost", level("soil_temperature", true, 0.0), None)),
        ("Lab result", rule("low-potassium", level("k", true, 120.0), None)),
        ("Lead", rule("lead", standard("pb", "GB15618"), None)),
        ("Silent node", rule("silent", Watch::Silence, Some("36h"))),
        ("Stuck sensor", rule("stuck", Watch::Stuck, Some("5d"))),
    ]
}

/// Whether a rule says when a field is too dry.
pub fn watches_water(rule: &Rule) -> bool {
    match &rule.watch {
        Watch::Level { property, .. } | Watch::Standard { property, .. } => {
            ["moisture", "tension"].contains(&property.as_str())
        }
        other => *other == Watch::Irrigation,
    }
}

/// Moves the decimal point, so that 18.1% is 0.181 and no neighbour of it.
fn shifted(value: f64, places: i32) -> f64 {
    format!("{value}e{places}").parse().unwrap_or(value)
}

/// How far the page's decimal point is from the file's.
fn places(property: &str) -> i32 {
    if property.eq_ignore_ascii_case("moisture") { 2 } else { 0 }
}

fn describe(rule: &Rule) -> String {
    let span = rule.span.as_deref().unwrap_or_default();
    let lasting = rule.span.iter().map(|span| format!(" for {span}")).collect::<String>();
    let what = match &rule.watch {
        Watch::Level { property, is_below, limit, .. } => {
            let (side, limit) = (
                if *is_below { "below" } else { "above" },
                Unit::of(unit_of(property)).exact(*limit),
            );
            format!("{} {side} {limit}{lasting}", words::property(property))
        }
        Watch::Standard { property, name } => {
            format!("{} past the limit of {name}{lasting}", words::property(property))
        }
        Watch::Irrigation => format!("Water due within {span}"),
        Watch::Silence => format!("No reading for {span}"),
        Watch::Stuck => format!("The same reading for {span}"),
    };
    let places = [&rule.fields[..], &rule.nodes[..]].concat().join(", ");
    let depths = (!rule.depths_cm.is_empty()).then(|| format!("at {}\u{a0}cm", depths(rule)));
    words::dotted([
        Some(what),
        depths,
        (!places.is_empty()).then_some(places),
        Some(rule.severity.to_string()),
    ])
}

fn depths(rule: &Rule) -> String {
    rule.depths_cm.iter().map(f64::to_string).collect::<Vec<_>>().join(", ")
}

pub fn page(facts: &Facts, asked: &Asked) -> Markup {
    if let Some(rule) = facts.rules.iter().find(|own| Some(own.name.as_str()) == asked.get("rule"))
    {
        let question = format!("Remove the rule {}? Its open alerts will be withdrawn.", rule.name);
        let buttons = html! { (primary("save-rule", "Save")) (danger("remove-rule", "Remove the rule", &question)) };
        let own =
            html! { (inputs::subject(&rule.name, &Version::of(rule))) (controls(facts, rule)) };
        return html! {
            (card(&format!("The rule {}", rule.name), form(own, buttons)))
            p { a href=(Step::Rules.address()) { "‹ All rules" } }
        };
    }
    let presets = presets();
    let chosen = presets.iter().find(|(_, own)| Some(own.name.as_str()) == asked.get("new"));
    let chosen = &chosen.unwrap_or(&presets[0]).1;
    let numbered = (2..).map(|number| format!("{}-{number}", chosen.name));
    let is_free = |name: &String| facts.rules.iter().all(|own| own.name != *name);
    let name = [chosen.name.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
    let new = Rule { name, ..chosen.clone() };
    let row =
        |rule: &Rule| (Step::Rules.about("rule", &rule.name), rule.name.clone(), describe(rule));
    html! {
        @if !facts.rules.is_empty() { (card(&words::counted(facts.rules.len(), "rule"), inputs::links(facts.rules.iter().map(row)))) }
        div #new { (card("Add a rule", html! {
            nav.segments aria-label="What to watch" {
                @for (label, own) in &presets {
                    a href={ (Step::Rules.about("new", &own.name)) "#new" } aria-current=[(own == chosen).then_some("true")] { (label) }
                }
            }
            (form(controls(facts, &new), primary("save-rule", "Add this rule")))
        })) }
    }
}

fn level(property: &str, is_below: bool, limit: f64, clear_at: Option<f64>) -> Markup {
    let shown = |value: f64| shifted(value, places(property)).to_string();
    let is_probed = PROBE_PROPERTIES.contains(&property);
    let unit = if is_probed {
        format!(" in {}", Unit::of(unit_of(property)).label)
    } else {
        String::new()
    };
    let (subject, hint) = match is_probed {
        true => (
            words::property(property),
            "This is only a start: the right limit depends on your soil and crop.",
        ),
        false => ("The result".into(), "In mg/kg, but pH as it is, and organic matter in %."),
    };
    html! {
        (hidden("watch", "level"))
        @if is_probed { (hidden("property", property)) }
        @else { (required("Property", "property", property, "As on a lab sheet, such as pH, K or Lead.")) }
        (select(&format!("{subject} is"), "side", "", options([("below", "Below the limit"), ("above", "Above the limit")], if is_below { "below" } else { "above" })))
        (required(&format!("Limit{unit}"), "limit", &shown(limit), hint))
        (text(&format!("Safe again at{}", unit.replacen(" in", ", in", 1)), "clear_at", &clear_at.map(shown).unwrap_or_default(), "Optional. A little on the safe side keeps an alert from coming and going."))
    }
}

fn controls(facts: &Facts, rule: &Rule) -> Markup {
    let span = rule.span.as_deref().unwrap_or_default();
    let is_probed = match &rule.watch {
        Watch::Level { property, .. } | Watch::Standard { property, .. } => {
            PROBE_PROPERTIES.contains(&property.as_str())
        }
        _ => false,
    };
    let has_depths =
        (is_probed && matches!(rule.watch, Watch::Level { .. })) || !rule.depths_cm.is_empty();
    let hold = html! {
        @if is_probed || rule.span.is_some() { (text("For at least", "span", span, &format!("Optional. {SPAN_HINT}"))) }
    };
    let is_chosen =
        |name: &str| rule.fields.iter().any(|own| own.to_lowercase() == name.to_lowercase());
    let others =
        facts.view.fields.iter().map(|field| &*field.field_id).filter(|name| !is_chosen(name));
    html! {
        @match &rule.watch {
            Watch::Level { property, is_below, limit, clear_at } => { (level(property, *is_below, *limit, *clear_at)) (hold) }
            Watch::Standard { property, name } => {
                (hidden("watch", "standard")) (hidden("property", property)) (hidden("standard", name))
                p.whole {
                    @if is_probed { "The limit follows each field’s crop and soil texture, by FAO-56. Set both under Fields." }
                    @else { "The limit follows each field’s pH and land use, by China’s GB 15618. For a limit of your own, choose Lab result." }
                }
                (hold)
            }
            Watch::Irrigation => { (hidden("watch", "irrigation")) (required("Water is due within", "span", span, "Such as 2d. It needs the weather, and each field’s crop, planting date and texture.")) }
            Watch::Silence => { (hidden("watch", "silence")) (required("A node sends nothing for", "span", span, SPAN_HINT)) }
            Watch::Stuck => { (hidden("watch", "stuck")) (required("A sensor reads the same for", "span", span, SPAN_HINT)) }
        }
        @if has_depths { (text("Only at these depths, in cm", "depths", &depths(rule), "Optional, such as 10, 30.")) }
        (inputs::severity("Severity", ["Notice", "Warning", "Critical"], rule.severity))
        (required("Name of the rule", "name", &rule.name, "Alerts and notices show it."))
        @if !facts.view.fields.is_empty() || !rule.fields.is_empty() || !rule.nodes.is_empty() {
            details.whole open[!rule.fields.is_empty() || !rule.nodes.is_empty()] {
                summary { "Only in some fields" }
                div.choices {
                    @for name in &rule.fields { (check(name, "fields", name, true)) }
                    @for name in &rule.nodes { (check(&format!("Node {name}"), "nodes", name, true)) }
                    @for name in others { (check(name, "fields", name, false)) }
                }
            }
        }
    }
}

fn read_level(form: &Posted, property: String) -> Result<Watch> {
    let (limit, clear_at) =
        (form.number("limit")?.context("give a limit")?, form.number("clear_at")?);
    let is_below = form.exact("side") == "below";
    for value in [limit].into_iter().chain(clear_at).filter(|_| places(&property) > 0) {
        ensure!(
            (1.0..=100.0).contains(&value),
            "moisture is in percent here, from 1 to 100: write 18 for 0.18"
        );
    }
    if let Some(end) = clear_at.filter(|end| if is_below { *end < limit } else { *end > limit }) {
        bail!(
            "at {end} the alert would not be over yet. Choose a value on the safe side of {limit}"
        );
    }
    let stored = |value: f64| shifted(value, -places(&property));
    let (limit, clear_at) = (stored(limit), clear_at.map(stored));
    Ok(Watch::Level { property, is_below, limit, clear_at })
}

pub fn save(editor: &Editor, form: &Posted) -> Result<Done> {
    let property = || form.required("property", "a property").map(str::to_lowercase);
    let watch = match form.exact("watch") {
        "level" => read_level(form, property()?)?,
        "standard" => {
            Watch::Standard { property: property()?, name: form.exact("standard").into() }
        }
        "irrigation" => Watch::Irrigation,
        "silence" => Watch::Silence,
        "stuck" => Watch::Stuck,
        _ => bail!("choose what to watch"),
    };
    let depths = form
        .exact("depths")
        .split([';', ' '])
        .map(|own| own.trim_end_matches(','))
        .filter(|own| !own.is_empty());
    let depth = |text: &str| {
        text.parse()
            .ok()
            .filter(|own: &f64| (0.0..f64::INFINITY).contains(own))
            .with_context(|| format!("{text:?} is not a depth in cm, such as 7.5"))
    };
    let rule = Rule {
        name: form.required("name", "the rule a name")?.into(),
        severity: form.severity(),
        fields: form.all("fields"),
        nodes: form.all("nodes"),
        depths_cm: depths.map(depth).collect::<Result<_>>()?,
        watch,
        span: form.owned("span"),
    };
    match form.exact("subject") {
        "" => editor.add_rule(&rule)?,
        name => editor.change_rule(name, &form.version(), Some(&rule))?,
    }
    Done::then(format!("Saved the rule {}: {}.", rule.name, describe(&rule)), Step::Rules.address())
}

pub fn remove(editor: &Editor, form: &Posted) -> Result<Done> {
    let name = form.exact("subject");
    editor.change_rule(name, &form.version(), None)?;
    Done::then(format!("Removed the rule {name}."), Step::Rules.address())
}
