//! Which columns of a `probes` or `vnir` table hold what.

use serde_json::Value;
use soilflow_records::Kind;
use soilflow_settings::Zone;

use super::lacking::Lacking;
use super::layers::{self, Layer};
use super::sensors::Sensor;
use super::vendors::{Calibration, WORDS, has_daily_rows, hints_at};
use crate::advice::Setting;
use crate::columns::{Columns, Source};
use crate::header::Header;
use crate::input::quoted;
use crate::measure::Measure;
use crate::role::{DEPTH, REVISION, Role, role};
use crate::table::{Cell, Layout, Preamble};
use crate::times::{FOREIGN, TimeColumns, is_time};
use crate::units::Quantity;

pub(crate) const NODE_ID: Role = role(
    "node_id",
    "nodeid node nodename deviceid device devicename deveui probeid sensorid loggerid stationid \
     station stationname probe sensor logger siteid site",
);
pub(crate) const MOISTURE: Role = role(
    "moisture",
    "moisture soilmoisture vwc soilvwc volumetricwatercontent watercontent soilwatercontent swc \
     theta soilmoist moist sm",
);
pub(crate) const PERMITTIVITY: Role = role(
    "permittivity",
    "permittivity dielectricpermittivity relativepermittivity dielectricconstant dielectric \
     epsilon ka",
);
pub(crate) const VOLTS: [Role; 7] = [
    role("vnir_460", "vnir460 vnir460nm 460nm"),
    role("vnir_620", "vnir620 vnir620nm 620nm"),
    role("vnir_1200", "vnir1200 vnir1200nm 1200nm"),
    role("vnir_1300", "vnir1300 vnir1300nm 1300nm"),
    role("vnir_1450", "vnir1450 vnir1450nm 1450nm"),
    role("vnir_1550", "vnir1550 vnir1550nm 1550nm"),
    role("vnir_1650", "vnir1650 vnir1650nm 1650nm"),
];
pub(super) const TEMPERATURE: Role = role(
    "soil_temperature",
    "soiltemperature soiltemp tempsoil temperaturesoil tsoil soilt temperature temp",
);
const BULK_EC: Role = role("bulk_ec", "bulkec");
const TENSION: Role = role("tension", "tension");
/// Of the columns that are not read, how many are compared from row to row.
const MOST_UNREAD: usize = 64;
const ISMN_FLAGS: Role = role("frost", "ismnflag");
const MOISTURE_UNIT: Role = role("moisture_unit", "moistureunit moistureunits vwcunit unit units");

/// That of one of [`Quantity::OF_PROBES`].
pub(crate) fn role_of(quantity: Quantity) -> Role {
    match quantity {
        Quantity::Tension => TENSION,
        Quantity::Conductivity => BULK_EC,
        Quantity::Temperature => TEMPERATURE,
        _ => MOISTURE,
    }
}

/// Asks for the unit of one of [`Quantity::OF_PROBES`].
pub(crate) fn ask_unit(quantity: Quantity) -> Setting {
    let units = quantity.units();
    let setting = Setting::entry("units", role_of(quantity).name, units[0]);
    setting.ask(format!("its unit: one of {}", units.join(", ")))
}

/// Whether a header is one of those in a `probes` or `vnir` table.
pub(super) fn knows(header: &Header) -> bool {
    NODE_ID.is_named_by(header)
        || is_time(header)
        || FOREIGN.iter().any(|role| role.is_named_by(header))
        || Sensor::of(0, header).is_some_and(|own| own.is_plain || own.depth_cm().is_some())
        || DEPTH.is_measured_by(header, Quantity::Length)
        || PERMITTIVITY.is_measured_by(header, Quantity::Ratio)
        || VOLTS.iter().any(|volts| volts.is_measured_by(header, Quantity::Voltage))
}

pub(super) struct Plan {
    pub node_id: Option<Source>,
    /// The node of rows that name none, from above the header.
    pub station: Option<String>,
    pub time: TimeColumns,
    /// A row may leave its time of day blank, and is then for the whole day.
    pub has_daily_rows: bool,
    /// Columns that are not read and may hold the time of day, each with the setting that reads it.
    pub unread_clocks: Vec<(usize, Setting)>,
    /// The columns that are neither read nor ignored, each with its name in a mapping.
    pub unread: Vec<(usize, Value)>,
    pub revision: Option<Source>,
    pub values: Values,
}

pub(super) enum Values {
    Probes(Probes),
    Vnir(Light),
}

pub(super) struct Probes {
    pub layers: Vec<Layer>,
    /// The column of depths, where each row holds one layer.
    pub depth: Option<Measure>,
    pub unit: Option<Source>,
    /// The columns are per depth, so a blank one is no fault.
    pub wide: bool,
    /// So it is in a logger's own export, which has rows for gaps and events.
    pub has_gaps: bool,
    /// A column that is not read and may name several sensors of a node, and its name in a mapping.
    pub unread_sensor: Option<(usize, Value)>,
    /// The quality flags of an ISMN file.
    pub ismn_flags: Option<Source>,
    /// Where the moisture columns hold a TOMST logger's counts.
    pub calibration: Option<Calibration>,
}

pub(super) struct Light {
    pub volts: Vec<Option<Measure>>,
    pub permittivity: Option<Measure>,
    pub temperature: Option<Measure>,
}

impl Plan {
    /// `row` is one of the table's, which only advice depends on.
    pub fn new(
        kind: Kind,
        columns: &Columns,
        preamble: &Preamble,
        row: &[Cell],
    ) -> Result<Plan, String> {
        let (node_id, mut time) = (columns.find(NODE_ID)?, TimeColumns::find(columns)?);
        if let (Some(time), Some(_)) = (&mut time, preamble.layout) {
            time.zone = time.zone.or(Some(Zone::Fixed(0)));
        }
        let taken = time.as_ref().map(TimeColumns::indices).unwrap_or_default();
        let values = match kind {
            Kind::Vnir => light(columns)?.map(Values::Vnir),
            _ => probes(columns, preamble, &taken)?.map(Values::Probes),
        };
        let is_named = node_id.is_some()
            || columns.input.context.key.is_some()
            || matches!(&values, Some(Values::Probes(own)) if own.layers.iter().all(|own| own.node_id.is_some()));
        let station = preamble.station.clone().filter(|_| !is_named);
        station
            .iter()
            .for_each(|name| columns.input.infer(format!("the node is {}", quoted(name))));
        let lacking = Lacking {
            node: !is_named && station.is_none(),
            time: time.is_none(),
            values: values.is_none(),
        };
        let (Some(time), Some(values), false) = (time, values, lacking.node) else {
            return Err(lacking.advice(kind, columns, row));
        };
        let may_be_clock = |(index, header): &(usize, &Header)| {
            !taken.contains(index) && hints_at(header, "clock") && !hints_at(header, "statistic")
        };
        let clock =
            |(index, _)| (index, Setting::entry("columns", "time", columns.reference(index)));
        let revision = columns.find(REVISION)?;
        let mut sources: Vec<&Source> = node_id.iter().chain(&revision).collect();
        let mut read = Vec::new();
        if let Values::Probes(probes) = &values {
            read.extend(probes.layers.iter().flat_map(Layer::columns));
            sources.extend(probes.depth.iter().map(|measure| &measure.source));
            sources.extend(probes.unit.iter().chain(&probes.ismn_flags));
        }
        read.extend(sources.into_iter().filter_map(Source::index));
        let unread = columns.free().map(|(index, _)| index);
        let unread = unread.filter(|index| !taken.contains(index) && !read.contains(index));
        let unread =
            unread.take(MOST_UNREAD).map(|index| (index, columns.reference(index))).collect();
        Ok(Plan {
            node_id,
            station,
            time,
            has_daily_rows: columns.headers.iter().any(has_daily_rows),
            unread_clocks: columns.free().filter(may_be_clock).map(clock).collect(),
            unread,
            revision,
            values,
        })
    }

    /// The most records that a row can give.
    pub fn records_per_row(&self) -> usize {
        match &self.values {
            Values::Probes(probes) => probes.layers.len(),
            Values::Vnir(_) => 1,
        }
    }
}

fn probes(
    columns: &Columns,
    preamble: &Preamble,
    taken: &[usize],
) -> Result<Option<Probes>, String> {
    let (input, mapping) = (columns.input, columns.input.mapping);
    let (mut layers, wide) = layers::find(columns, taken)?;
    if layers.is_empty() {
        return Ok(None);
    }
    let mut depth = None;
    if !wide || layers.iter().any(|layer| layer.depth_cm.is_none()) {
        depth = columns.measure(DEPTH, Quantity::Length)?;
    }
    for layer in &mut layers {
        layer.depth_cm = layer.depth_cm.or(preamble.depth_cm);
    }
    let has_depth_column = depth.as_ref().is_some_and(|depth| depth.source.index().is_some());
    let mut unread_sensor = None;
    if !has_depth_column && layers.iter().any(|layer| layer.depth_cm.is_none()) {
        check_no_depth(columns, &layers)?;
        let node_id = columns.peek(NODE_ID)?.and_then(|source| source.index());
        let names_sensor = |(index, header): &(usize, &Header)| {
            Some(*index) != node_id && WORDS.meaning("sensors", &header.key) == Some("name")
        };
        unread_sensor =
            columns.free().find(names_sensor).map(|(index, _)| (index, columns.reference(index)));
    }
    let mut calibration = None;
    if preamble.layout == Some(Layout::Tomst) {
        calibration = Some(Calibration::of(input)?);
        let counts = layers.iter().filter_map(|layer| layer.moisture.as_ref()?.source.index());
        counts.for_each(|index| columns.read_as(index, MOISTURE.name, Some("counts")));
    }
    let unit = if mapping.units.contains_key(MOISTURE.name)
        || layers.iter().all(|own| own.moisture.is_none())
    {
        None
    } else {
        columns.find(MOISTURE_UNIT)?
    };
    let ismn_flags = columns.find(ISMN_FLAGS)?;
    let has_gaps = preamble.station.is_some();
    Ok(Some(Probes { layers, depth, unit, wide, has_gaps, unread_sensor, ismn_flags, calibration }))
}

/// Fails if a column that is not read may tell the depths of rows apart.
fn check_no_depth(columns: &Columns, layers: &[Layer]) -> Result<(), String> {
    let may_be_depth = |(index, header): &(usize, &Header)| {
        // In a message, a port or a channel is the radio's.
        let names_sensor =
            !columns.sparse && WORDS.meaning("sensors", &header.key) == Some("sensor");
        let is_read = layers.iter().flat_map(Layer::columns).any(|own| own == *index);
        let names_depth = hints_at(header, "depth")
            && !hints_at(header, "not_depth")
            && header.parts_of(Quantity::Length).depth_cm.is_none();
        !is_read && (names_sensor || names_depth)
    };
    let Some((index, header)) = columns.free().find(may_be_depth) else { return Ok(()) };
    let problem = format!(
        "{} is not read, and may tell the rows of several depths or sensors apart",
        quoted(&header.text)
    );
    let column = columns.reference(index);
    let settings = [
        Setting::entry("columns", DEPTH.name, column.clone())
            .ask("if it holds depths; if it names sensors, make it node_id"),
        Setting::key("ignore", vec![column]).ask("or else this"),
    ];
    Err(columns.input.need(&problem, settings))
}

fn light(columns: &Columns) -> Result<Option<Light>, String> {
    let volts = VOLTS.iter().map(|volts| columns.measure(*volts, Quantity::Voltage));
    let light = Light {
        volts: volts.collect::<Result<_, _>>()?,
        permittivity: columns.measure(PERMITTIVITY, Quantity::Ratio)?,
        temperature: columns.measure(TEMPERATURE, Quantity::Temperature)?,
    };
    Ok((light.permittivity.is_some() || light.volts.iter().all(Option::is_some)).then_some(light))
}
