//! Uploading, drawing and describing fields.

use anyhow::{Result, ensure};
use maud::{Markup, html};
use soilflow_records::{Crop, Field, LonLat, Texture, real};
use soilflow_setup::{Editor, FieldDetails};

use super::endpoints::Done;
use super::form::{Posted, typed};
use super::inputs::{
    self, card, check, danger, form, labelled, options, primary, required, select,
};
use super::{Facts, Step};
use crate::numbers::hectares;
use crate::pages::Asked;
use crate::words;

/// An outline with more is redrawn in the program that made it.
const MOST_TYPED_CORNERS: usize = 200;

pub fn page(facts: &Facts, asked: &Asked) -> Markup {
    let fields = &facts.view.fields;
    if let Some(field) = asked.get("field").and_then(|name| Field::named(fields.iter(), name)) {
        return of_field(facts, field);
    }
    let row = |field: &Field| {
        let details = FieldDetails::of(field, &facts.settings);
        let about = words::dotted([
            Some(hectares(field.area_ha())),
            Some(details.crop.unwrap_or("no crop set".into())),
            date(details.planted).map(|date| format!("planted {date}")),
        ]);
        (Step::Fields.about("field", &details.name), details.name, about)
    };
    let upload = html! {
        (inputs::drop_zone("Drop or choose a file of boundaries", "GeoJSON, KML, KMZ, GeoPackage, or a Shapefile: zipped, or with all its parts."))
        @if !fields.is_empty() {
            div.whole { (check("Replace the outlines of fields that have the same name", "reshape", "yes", false)) }
        }
    };
    let drawing = html! { (required("Name of the field", "name", "", "")) (outline(facts, "")) };
    html! {
        @if !fields.is_empty() {
            (card(&words::counted(fields.len(), "field"), html! {
                p.muted { "Choose one to set its crop and planting date, or to rename, redraw or remove it." }
                (inputs::links(fields.iter().map(row)))
            }))
        }
        (card("Upload boundaries", form(upload, primary("import-fields", "Add these fields"))))
        (card("Draw a field", form(drawing, html! { (primary("draw-field", "Add this field")) (undo()) })))
        p.muted.small { "Fields are saved in fields.geojson. A fields file of another format is turned into that at the first change, and kept in the folder originals." }
    }
}

fn date(day: Option<soilflow_records::Day>) -> Option<String> {
    day.map(|day| day.start().to_utc().format("%F").to_string())
}

fn undo() -> Markup {
    html! { button type="button" data-undo { "Undo a corner" } }
}

fn outline(facts: &Facts, corners: &str) -> Markup {
    html! {
        @if facts.settings.base_map.is_none() {
            p.muted.whole {
                "The map is blank until you " a href=(Step::Farm.address()) { "turn on a base map" }
                ". Without one, copy each corner from a map app, or stand on it and press “Where I am”."
            }
        }
        (inputs::map(&facts.view, facts.listed(), "corners"))
        div.whole {
            (labelled("Corners", "In order around the field. Tap the map, or type a latitude and a longitude on each line.", html! {
                textarea name="corners" rows="4" required placeholder="39.1012, -96.6105" { (corners) }
            }))
        }
    }
}

/// The names to choose from, with the one that a file gives among them.
fn names(known: impl Iterator<Item = &'static str>, own: Option<&str>) -> Markup {
    let mut all: Vec<&str> = known.collect();
    all.extend(own.filter(|own| !all.contains(own)));
    all.sort_by_key(|name| name.to_lowercase());
    let all = all.into_iter().map(|name| (name, words::capital(name)));
    html! { option value="" { "Not set" } (options(all, own.unwrap_or_default())) }
}

fn of_field(facts: &Facts, field: &Field) -> Markup {
    let FieldDetails { name, crop, planted, texture } = FieldDetails::of(field, &facts.settings);
    let subject = inputs::subject(&name, &FieldDetails::version(field, &facts.settings));
    let details = html! {
        (subject)
        (required("Name", "name", &name, ""))
        (select("Crop", "crop", "", names(Crop::names(), crop.as_deref())))
        (labelled("Planted on", "Or when a perennial starts to grow.", html! { input type="date" name="planted" value=[date(planted)]; }))
        (select("Soil texture", "texture", "With the crop, it sets how dry the root zone may get.", names(Texture::names(), texture.as_deref())))
    };
    let question = format!("Remove the field {name}? Its nodes and samples will lie in no field.");
    let buttons = html! { (primary("change-field", "Save")) (danger("remove-field", "Remove the field", &question)) };
    let corners = match &field.boundary.0[..] {
        [one] if one.interiors().is_empty() && one.exterior().0.len() <= MOST_TYPED_CORNERS => {
            let ring = one.exterior().0.split_last().map_or(&[][..], |(_, open)| open);
            let lines =
                ring.iter().map(|at| typed(LonLat { lon: real(at.x), lat: real(at.y) }) + "\n");
            Some(lines.collect::<String>())
        }
        _ => None,
    };
    html! {
        (card(&format!("{name}, {}", hectares(field.area_ha())), form(details, buttons)))
        (card("Outline", html! {
            @if let Some(corners) = &corners {
                (form(html! { (subject) (outline(facts, corners)) }, html! { (primary("reshape-field", "Save the outline")) (undo()) }))
            } @else {
                p.muted { "It has several parts, holes or very many corners. To change it, upload a file that has a field of this name." }
            }
        }))
        p { a href=(Step::Fields.address()) { "‹ All fields" } }
    }
}

pub fn import(editor: &Editor, form: &Posted) -> Result<Done> {
    let upload = form.required("upload", "a file of boundaries")?;
    let (count, left_out) = editor.import_fields(upload, form.text("reshape").is_some())?;
    let mut message = format!("Saved {}.", words::counted(count, "field"));
    message.extend(left_out.iter().map(|cause| format!(" Left out {cause}.")));
    Done::then(message, Step::Fields.address())
}

pub fn draw(editor: &Editor, form: &Posted) -> Result<Done> {
    let field = editor.draw_field(form.exact("name"), &form.places("corners")?)?;
    let (name, area) = (&field.field_id, hectares(field.area_ha()));
    Done::then(
        format!("Added the field {name}, of {area}. Now say what grows on it."),
        Step::Fields.about("field", name),
    )
}

/// `held_by` is what stands in the way of its new name.
pub fn change(editor: &Editor, form: &Posted, held_by: &[String]) -> Result<Done> {
    ensure!(
        held_by.is_empty(),
        "these know the field by its name, and would count for no field under another: {}. \
     Keep the name, or first retract those files and unlock the zones",
        held_by.join("; ")
    );
    let details = FieldDetails {
        name: form.required("name", "the field a name")?.into(),
        crop: form.owned("crop"),
        planted: form.day("planted")?,
        texture: form.owned("texture"),
    };
    editor.change_field(form.exact("subject"), &form.version(), &details)?;
    Done::then(format!("Saved the field {}.", details.name), Step::Fields.address())
}

pub fn reshape(editor: &Editor, form: &Posted) -> Result<Done> {
    let name = form.exact("subject");
    editor.reshape_field(name, &form.version(), Some(&form.places("corners")?))?;
    Done::then("Saved the outline.", Step::Fields.about("field", name))
}

pub fn remove(editor: &Editor, form: &Posted) -> Result<Done> {
    let name = form.exact("subject");
    editor.reshape_field(name, &form.version(), None)?;
    Done::then(format!("Removed the field {name}."), Step::Fields.address())
}
