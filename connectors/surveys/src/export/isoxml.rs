//! Prescriptions as ISO 11783-10 task data, version 3.3: one task with a grid of rates per field.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use geo::{GeodesicArea, LineString, Orient, orient::Direction};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, Event};

use super::destination::{Draft, failed, write_file, zipped};
use super::rate_grid::RateGrid;
use super::{Prescription, ZonedField};
use crate::error::{Result, refuse};

const FOLDER: &str = "TASKDATA";
const MOST_NAME_LETTERS: usize = 32;

/// Writes into a folder named TASKDATA: `out` itself, or a new one in it.
pub(super) fn write_folder(prescriptions: &[Prescription], out: &Path) -> Result<Vec<PathBuf>> {
    let is_named = out.file_name().is_some_and(|name| name.eq_ignore_ascii_case(FOLDER));
    let folder = if is_named { out.to_owned() } else { out.join(FOLDER) };
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        refuse!(
            "{} is not empty, and may hold a terminal's logs; move it away, or choose another folder",
            folder.display()
        );
    }
    let (files, draft) = (files(prescriptions)?, Draft::beside(&folder)?);
    let write = || {
        fs::create_dir(draft.path(FOLDER))?;
        files.iter().try_for_each(|(name, bytes)| {
            let mut file = File::create(draft.path(FOLDER).join(name))?;
            file.write_all(bytes).and_then(|()| file.sync_all())
        })
    };
    write().map_err(|error| failed(&folder, error))?;
    draft.publish(FOLDER, &folder)?;
    Ok(files.iter().map(|(name, _)| folder.join(name)).collect())
}

pub(super) fn write_zip(prescriptions: &[Prescription], out: &Path) -> Result<Vec<PathBuf>> {
    let files = files(prescriptions)?.into_iter();
    write_file(out, &zipped(files.map(|(name, bytes)| (format!("{FOLDER}/{name}"), bytes)))?)
}

/// Elements whose attributes are named by letters, as all but the root's are.
struct Xml {
    writer: Writer<Vec<u8>>,
    /// The tag and values of each element that others refer to.
    declared: Vec<(&'static str, Vec<String>)>,
}

impl Xml {
    /// `letters` names the values in turn. An empty value is left out.
    fn start<'a>(tag: &'a str, letters: &str, values: &[&str]) -> BytesStart<'a> {
        let attributes = letters.split(' ').zip(values.iter().copied());
        BytesStart::new(tag).with_attributes(attributes.filter(|(_, value)| !value.is_empty()))
    }

    fn empty(&mut self, tag: &str, letters: &str, values: &[&str]) -> io::Result<()> {
        self.writer.write_event(Event::Empty(Xml::start(tag, letters, values)))
    }

    /// The id of an element with these values after its id. It is written when first asked for.
    fn id(&mut self, tag: &'static str, letters: &str, values: &[&str]) -> io::Result<String> {
        let earlier = Vec::from_iter(self.declared.iter().filter(|(own, _)| *own == tag));
        let known = earlier.iter().position(|(_, own)| own == values);
        let id = format!("{tag}{}", known.unwrap_or(earlier.len()) + 1);
        if known.is_none() {
            self.declared.push((tag, values.iter().map(ToString::to_string).collect()));
            self.empty(tag, &format!("A {letters}"), &[&[&*id], values].concat())?;
        }
        Ok(id)
    }

    fn open(&mut self, tag: &str, letters: &str, values: &[&str]) -> io::Result<()> {
        self.writer.write_event(Event::Start(Xml::start(tag, letters, values)))
    }

    fn close(&mut self, tag: &str) -> io::Result<()> {
        self.writer.write_event(Event::End(BytesEnd::new(tag)))
    }

    /// `kind` is 1 for an outer ring and 2 for a hole.
    fn ring(&mut self, kind: &str, ring: &LineString) -> io::Result<()> {
        self.open("LSG", "A", &[kind])?;
        for point in ring {
            self.empty("PNT", "A C D", &["2", &degrees(point.y), &degrees(point.x)])?;
        }
        self.close("LSG")
    }
}

fn degrees(angle: f64) -> String {
    format!("{angle:.9}")
}

/// A name that the standard allows. A long one keeps its end, where similar names tend to differ.
fn designator(name: &str) -> String {
    let letters: Vec<char> = name.chars().filter(|letter| !letter.is_control()).collect();
    if letters.len() <= MOST_NAME_LETTERS {
        return letters.iter().collect();
    }
    let half = MOST_NAME_LETTERS / 2;
    letters[..half - 1].iter().chain(&['~']).chain(&letters[letters.len() - half..]).collect()
}

/// TASKDATA.XML and each field's grid.
fn files(prescriptions: &[Prescription]) -> Result<Vec<(String, Vec<u8>)>> {
    let writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    let (mut xml, mut files) = (Xml { writer, declared: Vec::new() }, Vec::new());
    xml.writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.open(
        "ISO11783_TaskData",
        "VersionMajor VersionMinor ManagementSoftwareManufacturer ManagementSoftwareVersion DataTransferOrigin",
        &["3", "3", "soilflow", env!("CARGO_PKG_VERSION"), "1"],
    )?;
    for (number, prescription) in (1..).zip(prescriptions) {
        let field = prescription.field;
        let client = xml.id("CTR", "B", &[&designator(&field.client)])?;
        let farm = xml.id("FRM", "B I", &[&designator(&field.farm), &client])?;
        let (ids, name) = ([&*client, &farm, &format!("PFD{number}")], &field.first().field_id);
        partfield(&mut xml, ids, field)?;
        let grid = task(&mut xml, number, ids, prescription);
        files.push(grid.map_err(|cause| format!("field {name:?}: {cause}"))?);
    }
    xml.close("ISO11783_TaskData")?;
    files.insert(0, (format!("{FOLDER}.XML"), xml.writer.into_inner()));
    Ok(files)
}

/// The ids of a client, its farm, and a field of that.
type Ids<'a> = [&'a str; 3];

fn partfield(xml: &mut Xml, [client, farm, id]: Ids, field: &ZonedField) -> io::Result<()> {
    let boundary = field.boundary.orient(Direction::Default);
    let area_m2 = format!("{:.0}", boundary.geodesic_area_unsigned());
    xml.open(
        "PFD",
        "A C D E F",
        &[id, &designator(&field.first().field_id), &area_m2, client, farm],
    )?;
    // Version 3 gives a field one polygon, which may have several outer rings.
    xml.open("PLN", "A", &["1"])?;
    for part in &boundary {
        xml.ring("1", part.exterior())?;
        part.interiors().iter().try_for_each(|hole| xml.ring("2", hole))?;
    }
    xml.close("PLN")?;
    xml.close("PFD")
}

/// Writes a planned task with its products and units, and gives the file of its grid.
fn task(
    xml: &mut Xml,
    number: usize,
    [client, farm, field]: Ids,
    prescription: &Prescription,
) -> Result<(String, Vec<u8>)> {
    let RateGrid { south_west, cell, columns, rows, bytes, means } = RateGrid::of(prescription)?;
    let (mut name, mut variables) = (prescription.field.first().field_id.to_string(), Vec::new());
    let applications = &prescription.applications;
    for application in applications {
        let (unit, greatest) =
            (application.unit, application.rates.iter().copied().fold(0.0, f64::max));
        // Three figures of the greatest rate, at least.
        let decimals = (2.0 - greatest.log10().floor()).clamp(0.0, 4.0).to_string();
        let scale = format!("{:.9}", unit.steps.recip());
        let shown = xml.id("VPN", "B C D E", &["0", &scale, &decimals, unit.name])?;
        // A terminal tells a task's rates apart by their products alone.
        let sharing = applications.iter().filter(|other| other.product == application.product);
        let product = match &application.product {
            Some(product) if sharing.count() > 1 => format!("{product} {}", application.label()),
            product => product.as_deref().unwrap_or(application.label()).into(),
        };
        let mut product_id = String::new();
        if !product.is_empty() {
            product_id = xml.id("PDT", "B", &[&designator(&product)])?;
            name = format!("{name} {product}");
        }
        variables.push([format!("{:04X}", unit.ddi), product_id, shown]);
    }
    // G: planned. H, I and J: the treatment zones by default, without a position, and outside the field.
    xml.open(
        "TSK",
        "A B C D E G H I J",
        &[&format!("TSK{number}"), &designator(&name), client, farm, field, "1", "1", "1", "2"],
    )?;
    let zeros = vec![0; means.len()];
    for (code, name, setpoints) in
        [("0", "Grid", &zeros), ("1", "Mean rate", &means), ("2", "Out of field", &zeros)]
    {
        xml.open("TZN", "A B", &[code, name])?;
        for ([ddi, product_id, shown], setpoint) in variables.iter().zip(setpoints) {
            xml.empty("PDV", "A B C E", &[ddi, &setpoint.to_string(), product_id, shown])?;
        }
        xml.close("TZN")?;
    }
    let [south, west, north_step, east_step] =
        [south_west.y, south_west.x, cell.y, cell.x].map(degrees);
    let ([columns, rows, size], file) =
        ([columns, rows, bytes.len()].map(|count| count.to_string()), format!("GRD{number:05}"));
    // I: a grid of type 2, whose cells hold the values of treatment zone J.
    xml.empty(
        "GRD",
        "A B C D E F G H I J",
        &[&south, &west, &north_step, &east_step, &columns, &rows, &file, &size, "2", "0"],
    )?;
    xml.close("TSK")?;
    Ok((format!("{file}.BIN"), bytes))
}
