//! How an upload would be read, as `soilflow inspect` shows it, and the form that corrects that.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::{Markup, html};
use serde_json::{Value, json};
use soilflow_records::Kind;
use soilflow_setup::{Choices, ColumnChoice, ColumnUse, Inspection, Review, Setting};
use soilflow_tables::InputColumn;

use super::form::Posted;
use super::inputs::{self, card, hidden, labelled, options, primary};
use crate::pages::parts;
use crate::words;

/// Starts the name of a control that sets one key, such as `set.units.moisture`.
const SET: &str = "set.";
const IGNORE: &str = "(ignore)";
const PIECES_SHOWN: usize = 20;
const RECORDS_SHOWN: usize = 5;

/// The keys that most tables can use.
const USUAL_KEYS: [(&str, &str, &str); 7] = [
    ("time_zone", "Time zone", "If not the farm’s. Such as America/Chicago, or -06:00"),
    ("date_order", "Order of dates", ""),
    ("decimal", "Decimal mark", ""),
    ("time_format", "Format of times", "Such as %d.%m.%Y %H:%M"),
    ("crs", "Coordinate system", "Such as EPSG:32614"),
    ("sheet", "Sheet", "Of a workbook."),
    ("encoding", "Encoding", "Such as windows-1252"),
];

fn label(name: &str) -> String {
    match name {
        "lon" => "Longitude".into(),
        "lat" => "Latitude".into(),
        other => {
            words::property(other.trim_end_matches("_id").trim_end_matches("_cm")).replace('_', " ")
        }
    }
}

pub fn choices(form: &Posted) -> Result<Choices> {
    let column = |index: usize| {
        let name = |part: &str| format!("{part}.{index}");
        let used = match form.text(&name("use")) {
            None => ColumnUse::Unchanged(form.owned(&name("read_as"))),
            Some(IGNORE) => ColumnUse::Ignored,
            Some(own) => ColumnUse::As(own.into()),
        };
        let (depth_cm, read_depth_cm) =
            (form.number(&name("depth"))?, form.number(&name("read_depth"))?);
        anyhow::Ok(ColumnChoice {
            column: form.exact(&name("column")).into(),
            used,
            depth_cm,
            read_depth_cm,
        })
    };
    let count = form.filled().filter(|(name, _)| name.starts_with("column.")).count();
    let was_set = form.all("was_set");
    let cleared = was_set.iter().map(|name| (name.as_str(), Value::Null));
    let filled = form.filled().map(|(name, value)| (name, Value::from(value)));
    let setting = |(name, value): (&str, Value)| {
        let path = name.strip_prefix(SET)?;
        Some(path.split_once('.').map_or(Setting::key(path, value.clone()), |(key, own)| {
            Setting::entry(key, own, value)
        }))
    };
    Ok(Choices {
        columns: (0..count).map(column).collect::<Result<_>>()?,
        settings: cleared.chain(filled).filter_map(setting).collect(),
        more: form.exact("more").into(),
        files: form.owned("files"),
    })
}

fn outcome(piece: &Inspection) -> String {
    let (records, rejects) = (
        words::counted(piece.record_count, "record"),
        words::counted(piece.reject_count, "reject"),
    );
    format!("{} gives {records} and {rejects}", piece.name)
}

pub fn section(review: &Review, kind: Kind, posted: &Posted) -> Markup {
    let body = html! {
        (hidden("upload", posted.exact("upload"))) (hidden("kind", kind.name())) (hidden("version", &review.version.0))
        div.stack.whole {
            @if review.has_namesake { p.note { "The inbox has another file of this name. Both are kept, and where they differ about the same thing, this one counts." } }
            @if let [piece] = &review.pieces[..] {
                (reading(piece))
                (corrections(review, piece, kind, posted))
            } @else {
                ul.rows { @for piece in review.pieces.iter().take(PIECES_SHOWN) { li { (outcome(piece)) (rejects(piece)) } } }
                p.muted { "To correct how one is read, choose it alone." }
            }
            @if let Some(entry) = &review.new_entry { h3 { "To be saved in farm.toml" } pre.advice { (entry) } }
        }
    };
    let buttons = html! {
        button data-inspect hidden[review.pieces.len() > 1] { "Read it again" }
        @if review.record_count() > 0 { (primary("take-in", "Take it in")) }
    };
    let title = match &review.pieces[..] {
        [piece] => outcome(piece),
        all => {
            format!("{} files give {}", all.len(), words::counted(review.record_count(), "record"))
        }
    };
    card(&title, inputs::form(body, buttons))
}

fn rejects(piece: &Inspection) -> Markup {
    html! {
        @for (position, cause) in piece.causes() { p.note.bad { b { (words::capital(position)) ": " } (cause) } }
        @if piece.reject_count > piece.rejects.len() { p.muted { "And " (piece.reject_count - piece.rejects.len()) " more." } }
    }
}

fn reading(piece: &Inspection) -> Markup {
    let tables = piece.records.chunk_by(|one, other| one[0].0 == other[0].0).map(|rows| {
        let is_filled = |index: &usize| rows.iter().any(|row| !row[*index].1.is_empty());
        let shown: Vec<_> = (0..rows[0].len()).filter(is_filled).collect();
        let headings: Vec<_> = shown.iter().map(|index| rows[0][*index].0).collect();
        let cells =
            html! { @for row in rows.iter().take(RECORDS_SHOWN) { tr { @for index in &shown { td { (row[*index].1) } } } } };
        parts::table("The first records", &headings, cells)
    });
    html! {
        (rejects(piece))
        @if !piece.records.is_empty() {
            h3 { "As it would be stored" }
            p.muted.small { "Times are in UTC here, and a moisture of 18% is 0.18." }
            @for table in tables { (table) }
        }
        @if !piece.inferred.is_empty() { p.muted { "Taken from the file itself: " (piece.inferred.join("; ")) "." } }
    }
}

fn column_row(
    index: usize,
    column: &InputColumn,
    all: &[InputColumn],
    kind: Kind,
    posted: &Posted,
) -> Markup {
    let name = |part: &str| format!("{part}.{index}");
    let is_unique = all.iter().filter(|own| own.label == column.label).count() == 1;
    let is_plain = is_unique && !column.label.trim().is_empty() && !column.label.ends_with('*');
    let reference = if is_plain { column.label.clone() } else { format!("#{}", column.position) };
    let depth = column.depth_cm.map(|own| own.to_string()).unwrap_or_default();
    let read_as = match &column.read_as {
        Some(own) => words::dotted([
            Some(label(own)),
            column.unit.clone(),
            column.depth_cm.map(|_| format!("{depth}\u{a0}cm")),
        ]),
        None if column.ignored => "Left out".into(),
        None => "Not read".into(),
    };
    let uses = [("", "Leave as it is".into()), (IGNORE, "Leave out".into())].into_iter();
    let uses = uses.chain(kind.columns().map(|own| (own, label(own))));
    html! {
        li.column {
            p {
                b { @if column.label.is_empty() { "Column " (column.position) } @else { (column.label) } } br;
                span.error[column.needs_mapping].muted[!column.needs_mapping] { (read_as) }
            }
            (hidden(&name("column"), &reference))
            (hidden(&name("read_as"), column.read_as.as_deref().unwrap_or_default()))
            (hidden(&name("read_depth"), &depth))
            select name=(name("use")) aria-label={ "Read " (column.label) " as" } { (options(uses, posted.exact(&name("use")))) }
            @if kind == Kind::Probes && column.holds == "numbers" {
                input name=(name("depth")) value=(posted.exact(&name("depth"))) placeholder="Depth, cm" inputmode="decimal" aria-label={ "Depth of " (column.label) ", in cm" };
            }
        }
    }
}

/// A control for the key or entry at a path such as `units.moisture`.
fn control(path: &str, question: Option<&str>, review: &Review, posted: &Posted) -> Markup {
    let (name, mapping) = (format!("{SET}{path}"), json!(review.mapping));
    let (title, hint) = match (path.split_once('.'), USUAL_KEYS.iter().find(|own| own.0 == path)) {
        (Some(("units", own)), _) => {
            (format!("Unit of {}", label(own).to_lowercase()), "If it is not as shown above.")
        }
        (Some((_, own)), _) => (format!("{} of all rows", label(own)), "If no column gives it."),
        (None, Some((_, title, hint))) => (title.to_string(), *hint),
        (None, None) => (label(path), ""),
    };
    let choices: &[(&str, &str)] = match path {
        "date_order" => {
            &[("dmy", "Day, month, year"), ("mdy", "Month, day, year"), ("ymd", "Year, month, day")]
        }
        "decimal" => &[(".", "Point"), (",", "Comma")],
        "units.moisture" => &[("%", "Percent"), ("m3/m3", "A fraction, in m³/m³")],
        _ => &[],
    };
    let current =
        mapping.pointer(&format!("/{}", path.replace('.', "/"))).and_then(|own| own.as_str());
    let value = posted.text(&name).or(current).unwrap_or_default();
    let control = match choices {
        [] => inputs::text(&title, &name, value, question.unwrap_or(hint)),
        _ => inputs::select(
            &title,
            &name,
            question.map_or("", |_| "Only you can know this."),
            html! { option value="" { "Not said" } (options(choices.iter().copied(), value)) },
        ),
    };
    // So that blanking it takes the key out of the mapping.
    let was_set = !value.is_empty() || posted.all("was_set").contains(&name);
    html! { (control) @if was_set { (hidden("was_set", &name)) } }
}

fn corrections(review: &Review, piece: &Inspection, kind: Kind, posted: &Posted) -> Markup {
    // Those that are asked for or set come first, and the rest are folded away.
    let mut open: BTreeMap<String, Option<String>> = BTreeMap::new();
    let typed = posted.filled().filter_map(|(name, _)| name.strip_prefix(SET)).map(String::from);
    let constants = review.mapping.constants.keys().map(|name| format!("constants.{name}"));
    open.extend(typed.chain(constants).map(|path| (path, None)));
    for own in piece.needs.iter().flat_map(|need| &need.settings) {
        if let (Some(question), false) =
            (&own.question, ["columns", "ignore", "depths"].contains(&own.key.as_str()))
        {
            let path = [own.key.as_str()]
                .into_iter()
                .chain(own.name.as_deref())
                .collect::<Vec<_>>()
                .join(".");
            open.insert(path, Some(format!("Such as {}: {question}.", own.value)));
        }
    }
    let measured = piece
        .columns
        .iter()
        .filter(|own| own.unit.is_some())
        .filter_map(|own| own.read_as.as_deref());
    let mut folded: Vec<_> = measured
        .filter(|own| !["lon", "lat"].contains(own))
        .map(|own| format!("units.{own}"))
        .collect();
    folded.sort();
    folded.dedup();
    let wholes = kind
        .columns()
        .filter(|own| ["node_id", "field_id", "station_id", "depth_cm"].contains(own));
    folded.extend(
        wholes.map(|own| format!("constants.{own}")).chain(USUAL_KEYS.map(|own| own.0.to_string())),
    );
    folded.retain(|path| !open.contains_key(path));
    let doubts = piece
        .needs
        .iter()
        .filter(|need| piece.rejects.iter().all(|own| !own.1.contains(&need.problem)));
    html! {
        @if !piece.columns.is_empty() {
            h3 { "Its columns" }
            ul.rows { @for (index, column) in piece.columns.iter().enumerate() { (column_row(index, column, &piece.columns, kind, posted)) } }
        }
        @for need in doubts { p.note { (words::capital(&need.problem)) "." } }
        @if !open.is_empty() { div.grid { @for (path, question) in &open { (control(path, question.as_deref(), review, posted)) } } }
        details open[posted.text("files").or(posted.text("more")).is_some()] {
            summary { "Units, times and other settings" }
            div.grid {
                @for path in &folded { (control(path, None, review, posted)) }
                (inputs::text("Use this for all files named", "files", posted.exact("files"), "A pattern such as logger-*.csv. It holds for those in the inbox too."))
                (labelled("Any other keys of a mapping", "As in farm.toml, such as missing = [-1]", html! { textarea name="more" rows="2" { (posted.exact("more")) } }))
            }
        }
    }
}
