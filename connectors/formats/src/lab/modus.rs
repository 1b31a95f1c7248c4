//! Results in AgGateway's Modus: its XML, and the two forms of JSON in github.com/oats-center/modus.
//!
//! They become a table with a row per result, which is then read as any other is.

use encoding_rs::{Encoding, UTF_8};
use serde_json::{Map, Value};

use super::analyte::is_ratio;
use super::origin::which_field;
use super::vocabulary::method;
use crate::header::squash;
use crate::input::Input;
use crate::limits::{LARGEST_DOCUMENT, MOST_CELLS, check_bytes, check_json};

/// Modus nests less than half as deep.
const DEEPEST: usize = 32;

/// A Modus document.
pub(super) struct Report {
    /// A JSON array with an object per result.
    pub rows: String,
    /// Asks for the field of samples that have no place.
    pub question: Option<String>,
}

/// An element or an attribute of XML, or a value of JSON.
#[derive(Default)]
struct Node {
    name: String,
    text: String,
    children: Vec<Node>,
}

/// `None` if the bytes are neither XML nor Modus JSON.
pub(super) fn report(bytes: &[u8], input: Input) -> Result<Option<Report>, String> {
    let named = input.mapping.encoding.as_ref().and_then(|own| Encoding::for_label(own.as_bytes()));
    let decode = |bytes| named.unwrap_or(UTF_8).decode(bytes).0;
    let root = match decode(&bytes[..bytes.len().min(256)]).trim_start().chars().next() {
        Some('<') => xml(&decode(bytes))?,
        Some('{' | '[') => match json(&decode(bytes))? {
            Some(root) => root,
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    let mut rows = Vec::new();
    for event in root.all("Event") {
        event.all("SoilSample").into_iter().for_each(|sample| add_sample(event, sample, &mut rows));
    }
    let documents = std::iter::once(&root).chain(&root.children);
    for document in documents.filter(|own| own.text_at("_type").contains("modus.slim")) {
        add_slim(document, &mut rows);
    }
    rows.retain(|row| row.iter().any(|(name, text)| *name == "Value" && !text.is_empty()));
    if rows.is_empty() {
        return Err("this Modus document holds no results for soil".into());
    }
    Ok(Some(table(rows, input)))
}

/// A result's cells, by their headers.
type Row = Vec<(&'static str, String)>;

fn table(mut rows: Vec<Row>, input: Input) -> Report {
    let is_placed = |row: &Row| {
        row.iter().any(|(name, text)| ["Field", "lon"].contains(name) && !text.is_empty())
    };
    let mut question = None;
    if input.mapping.constant("field_id").is_none() && !rows.iter().all(is_placed) {
        // No field has such a name, so the results are kept and pooled with no others.
        let name = input.context.name.rsplit('/').next().unwrap_or_default();
        rows.iter_mut()
            .filter(|row| !is_placed(row))
            .for_each(|row| row.push(("Field", name.into())));
        let problem = format!(
            "the Modus XML or JSON gives samples no field or position, so they are kept under the \
             field {name:?}"
        );
        question = Some(input.need(&problem, [which_field()]));
    }
    let object = |row: Row| {
        let cells = row.into_iter().filter(|(_, text)| !text.is_empty());
        Value::Object(Map::from_iter(cells.map(|(name, text)| (name.into(), text.into()))))
    };
    Report { rows: Value::from_iter(rows.into_iter().map(object)).to_string(), question }
}

fn xml(text: &str) -> Result<Node, String> {
    check_bytes(text.len(), LARGEST_DOCUMENT, "the XML")?;
    let options =
        roxmltree::ParsingOptions { nodes_limit: MOST_CELLS as u32, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(text.trim_start(), options);
    let document = document.map_err(|error| format!("broken XML: {error}"))?;
    match document.root_element().tag_name().name() {
        "ModusResult" => Ok(Node::of_xml(document.root_element(), DEEPEST)),
        other => Err(format!("this is XML of a {other}, and only that of a ModusResult is read")),
    }
}

fn json(text: &str) -> Result<Option<Node>, String> {
    if !text.contains("\"EventSamples\"") && !text.contains("vnd.modus.slim") {
        return Ok(None);
    }
    check_json(text, MOST_CELLS)?;
    let value = serde_json::from_str(text).map_err(|error| format!("broken JSON: {error}"))?;
    Ok(Some(Node::of_json("", &value)))
}

fn add_sample(event: &Node, sample: &Node, rows: &mut Vec<Row>) {
    let first = |node: &Node, names: &[&str]| {
        let found = names.iter().flat_map(|name| node.all(name)).map(Node::label);
        found.map(String::from).find(|text| !text.is_empty()).unwrap_or_default()
    };
    // Only these parts of an event are searched, since it holds all its samples too.
    let about = |part: &str, name: &str| {
        event.child(part).map(|part| first(part, &[name])).unwrap_or_default()
    };
    let own_field = first(sample, &["Field"]);
    let [lon, lat] = point(&first(sample, &["wkt", "Geometry"]));
    let origin = [
        ("SampleNumber", first(sample, &["FMISSampleID", "SampleNumber", "SampleContainerID"])),
        ("Field", if own_field.is_empty() { about("FMISMetaData", "Field") } else { own_field }),
        ("EventDate", about("EventMetaData", "EventDate")),
        ("ReceivedDate", about("LabMetaData", "ReceivedDate")),
        ("lon", lon),
        ("lat", lat),
    ];
    let soil = event.child("EventSamples").and_then(|samples| samples.child("Soil"));
    let references =
        soil.and_then(|soil| soil.child("DepthRefs")).map_or(&[][..], |own| &own.children);
    let depths = Some(sample.all("Depth")).filter(|depths| !depths.is_empty());
    for depth in depths.unwrap_or_else(|| vec![sample]) {
        let id = depth.text_at("DepthID");
        let layer = match references {
            [only] if id.is_empty() => only,
            _ => references.iter().find(|own| own.text_at("DepthID") == id).unwrap_or(depth),
        };
        let layer = ["StartingDepth", "EndingDepth", "DepthUnit"]
            .map(|name| (name, layer.text_at(name).to_string()));
        let mut add = |result| rows.push([&origin[..], &layer, &cells(result)].concat());
        for result in depth.all("NutrientResult") {
            add(["Element", "Value", "ValueUnit", "ModusTestID"].map(|name| result.text_at(name)));
        }
        for grain in ["Sand", "Silt", "Clay"] {
            let shares = depth.all(&format!("Percent{grain}"));
            shares.into_iter().for_each(|share| add([grain, share.text.as_str(), "%", ""]));
        }
    }
}

/// In the slim form, what a sample leaves out is as the document has it.
fn add_slim(document: &Node, rows: &mut Vec<Row>) {
    if !["soil", ""].contains(&document.text_at("type")) {
        return;
    }
    for sample in document.child("samples").iter().flat_map(|samples| &samples.children) {
        let at = |paths: &[&str]| {
            let texts =
                paths.iter().flat_map(|path| [sample, document].map(|own| own.text_at(path)));
            texts.map(String::from).find(|text| !text.is_empty()).unwrap_or_default()
        };
        let id = at(&["source/sampleid", "lab/sampleid"]);
        let origin = [
            ("SampleNumber", if id.is_empty() { sample.name.clone() } else { id }),
            ("Field", at(&["source/field/name", "source/field/id"])),
            ("EventDate", at(&["date"])),
            ("lon", at(&["geolocation/lon"])),
            ("lat", at(&["geolocation/lat"])),
            ("StartingDepth", at(&["depth/top"])),
            ("EndingDepth", at(&["depth/bottom"])),
            ("DepthUnit", at(&["depth/units"])),
        ];
        for result in sample.child("results").iter().flat_map(|results| &results.children) {
            let result =
                ["analyte", "value", "units", "modusTestID"].map(|own| result.text_at(own));
            rows.push([&origin[..], &cells(result)].concat());
        }
    }
}

fn cells([element, value, unit, test]: [&str; 4]) -> [(&'static str, String); 4] {
    [
        ("Element", element.into()),
        ("Value", value.into()),
        ("ValueUnit", unit.into()),
        ("Method", method_of(test)),
    ]
}

/// The extraction in a test's id: `S-P-B1-1:10.01.03` is soil, phosphorus, Bray 1 at 1:10, and the
/// codes of how the extract was measured.
fn method_of(test: &str) -> String {
    let words: Vec<&str> = test.split('.').next().unwrap_or(test).split('-').skip(2).collect();
    let words = if test.starts_with("S-BS-") { &[][..] } else { &words };
    let known = words.iter().find_map(|word| method(&squash(word)));
    let ratio = || words.iter().copied().find(|word| is_ratio(word));
    known.or_else(ratio).map_or_else(|| words.join("-").to_lowercase(), String::from)
}

/// The two numbers of `POINT(-122.38 37.26)`. Any other shape has none.
fn point(wkt: &str) -> [String; 2] {
    let inside = wkt.split_once('(').filter(|(shape, _)| squash(shape).starts_with("point"));
    let mut numbers = inside.map_or("", |(_, rest)| rest.trim_end_matches(')')).split_whitespace();
    [(); 2].map(|()| numbers.next().unwrap_or_default().into())
}

impl Node {
    fn of_xml(element: roxmltree::Node, levels_left: usize) -> Node {
        let attributes = element.attributes().map(|own| Node::leaf(own.name(), own.value()));
        let inner = element.children().filter(|child| child.is_element() && levels_left > 0);
        Node {
            children: attributes
                .chain(inner.map(|own| Node::of_xml(own, levels_left - 1)))
                .collect(),
            ..Node::leaf(element.tag_name().name(), element.text().unwrap_or_default())
        }
    }

    /// The items of a list such as `Events` are named as XML names them: `Event`.
    fn of_json(name: &str, value: &Value) -> Node {
        let children = match value {
            Value::Object(fields) => {
                fields.iter().map(|(name, own)| Node::of_json(name, own)).collect()
            }
            Value::Array(items) => {
                let item = name.strip_suffix('s').unwrap_or_default();
                items.iter().map(|own| Node::of_json(item, own)).collect()
            }
            Value::Null => Vec::new(),
            Value::String(text) => return Node::leaf(name, text),
            other => return Node::leaf(name, &other.to_string()),
        };
        Node { name: name.into(), children, ..Node::default() }
    }

    fn leaf(name: &str, text: &str) -> Node {
        Node { name: name.into(), text: text.trim().into(), children: Vec::new() }
    }

    fn child(&self, name: &str) -> Option<&Node> {
        self.children.iter().find(|child| child.name == name)
    }

    /// The text at a path such as `depth/top`, or none.
    fn text_at(&self, path: &str) -> &str {
        path.split('/').try_fold(self, Node::child).map_or("", |node| &node.text)
    }

    /// Its text, or else its id: labs write a field's name in either.
    fn label(&self) -> &str {
        if self.text.is_empty() { self.text_at("ID") } else { &self.text }
    }

    /// The nodes of a name below this one, but not those inside each other.
    fn all(&self, name: &str) -> Vec<&Node> {
        let found = self.children.iter();
        found.flat_map(|own| if own.name == name { vec![own] } else { own.all(name) }).collect()
    }
}
