//! `nodes.csv`: where each node lies, and since when.

use soilflow_records::{Curve, Installation, MoistureCurve, Placement, real};
use soilflow_settings::DateOrder;

use crate::advice::Setting;
use crate::columns::{self, Columns, Source};
use crate::header::{Header, squash};
use crate::input::{Context, Input, quoted};
use crate::measure::Measure;
use crate::node_rows::plan::NODE_ID;
use crate::number::Numbers;
use crate::place::{PlaceColumns, is_coordinate};
use crate::role::{DEPTH, Role, role};
use crate::table::{Cell, Place, Table};
use crate::times::{Dates, TimeColumns};
use crate::units::{Quantity, Scale};

const ID: Role = role("node_id", "id name");
const PLACEMENT: Role = role("placement", "placement orientation");
const SINCE: Role = role("since", "since from start startdate installed installedat installdate");
const UNTIL: Role = role("until", "until to end enddate removed removedat");
const SPACING: Role = role("antenna_spacing_cm", "antennaspacing spacing");
const CURVE: Role = role("curve", "curve moisturecurve");
const OFFSET: Role = role("moisture_offset", "moistureoffset offset");

fn knows(header: &Header) -> bool {
    [NODE_ID, ID, PLACEMENT, SINCE, UNTIL, CURVE].iter().any(|role| role.is_named_by(header))
        || is_coordinate(header)
        || [DEPTH, SPACING].iter().any(|role| role.is_measured_by(header, Quantity::Length))
        || OFFSET.is_measured_by(header, Quantity::Moisture)
}

/// Reads `nodes.csv`, sorted by node and time. Any bad row fails the whole file.
///
/// A stay with no `until` ends when the node's next one starts.
pub fn installations(bytes: &[u8], context: &Context) -> Result<Vec<Installation>, String> {
    Input::new(context, None).gather(|input| read(bytes, input))
}

fn read(bytes: &[u8], input: Input) -> Result<Vec<Installation>, String> {
    let mut table = Table::open(bytes, None, &knows, input)?.whole()?;
    // People edit this file by hand, and comment rows out.
    let commented =
        |cells: &Vec<Cell>| cells.first().is_some_and(|cell| cell.text.starts_with('#'));
    table.rows.retain(|(_, cells)| !cells.as_ref().is_ok_and(commented));
    if table.rows.is_empty() {
        return Ok(Vec::new());
    }
    let plan = Plan::new(&Columns { headers: &table.headers, input, sparse: false })?;
    let mut dates = Dates::default();
    for (number, row) in table.sound_rows() {
        plan.stay.iter().flatten().for_each(|time| dates.observe(time, number, row, input));
    }
    let order = dates.settle(table.place, input)?;
    let stays = table.read_all(|row| plan.read(row, order, &table.numbers))?;
    in_sequence(stays.into_iter().zip(table.rows.iter().map(|row| row.0)).collect(), table.place)
}

fn in_sequence(
    mut stays: Vec<(Installation, u64)>,
    place: Place,
) -> Result<Vec<Installation>, String> {
    stays.sort_by(|(a, _), (b, _)| (&a.node_id, a.since).cmp(&(&b.node_id, b.since)));
    stays.dedup_by(|(a, _), (b, _)| a == b);
    for index in 1..stays.len() {
        let (before, after) = stays.split_at_mut(index);
        let ((earlier, first), (later, second)) = (&mut before[index - 1], &after[0]);
        if earlier.node_id != later.node_id {
            continue;
        }
        if earlier.since == later.since || earlier.until > later.since {
            return Err(format!(
                "{} and {}: two stays of node {} overlap. Give the later one a since, and the earlier one no until after it",
                place.of(*first),
                place.of(*second),
                quoted(&later.node_id)
            ));
        }
        earlier.until = earlier.until.or(later.since);
    }
    Ok(stays.into_iter().map(|(stay, _)| stay).collect())
}

struct Plan {
    node_id: Source,
    position: Option<PlaceColumns>,
    /// `since` and `until`.
    stay: [Option<TimeColumns>; 2],
    placement: Option<Source>,
    curve: Option<Source>,
    depth: Option<Measure>,
    spacing: Option<Measure>,
    offset: Option<Measure>,
}

impl Plan {
    fn new(columns: &Columns) -> Result<Plan, String> {
        let ask =
            |name| Setting::entry("columns", name, "ITS HEADER").ask("their headers or positions");
        let node_id = columns.find(NODE_ID).transpose().or_else(|| columns.find(ID).transpose());
        let node_id = node_id.ok_or_else(|| columns.needs("node_id", [ask("node_id")]))??;
        let position = PlaceColumns::find(columns)?;
        // A file may leave positions out, but not hold them under names that are passed over.
        let may_be_position = |(index, header): (usize, &Header)| {
            node_id != Source::Column(index) && (is_coordinate(header) || !knows(header))
        };
        if position.is_none() && columns.free().any(may_be_position) {
            return Err(columns.needs("lon or lat", [ask("lon"), ask("lat")]));
        }
        let time = |role| {
            columns.find(role)?.map(|source| TimeColumns::single(source, columns)).transpose()
        };
        Ok(Plan {
            node_id,
            position,
            stay: [time(SINCE)?, time(UNTIL)?],
            placement: columns.find(PLACEMENT)?,
            curve: columns.find(CURVE)?,
            depth: columns.measure(DEPTH, Quantity::Length)?,
            spacing: columns.measure(SPACING, Quantity::Length)?,
            offset: columns.measure(OFFSET, Quantity::Moisture)?,
        })
    }

    fn read(
        &self,
        row: &[Cell],
        order: Option<DateOrder>,
        numbers: &Numbers,
    ) -> Result<Installation, String> {
        let input = numbers.input;
        let node_id =
            columns::name(Some(&self.node_id), row, input)?.ok_or("node_id is missing")?;
        let mut stay = Installation::unlisted(node_id.into());
        if let Some(position) = &self.position {
            stay.position = position.read(row, numbers)?;
        }
        let [since, until] = self
            .stay
            .each_ref()
            .map(|time| time.as_ref().map_or(Ok(None), |time| time.read(row, order, input)));
        (stay.since, stay.until) = (since?, until?);
        if let Some((since, until)) =
            stay.since.zip(stay.until).filter(|(since, until)| since >= until)
        {
            return Err(format!("until, {until}, is not after since, {since}"));
        }
        let placements = [("any", Placement::Any), ("upright", Placement::Upright)];
        stay.placement =
            choice(PLACEMENT, &placements, columns::name(self.placement.as_ref(), row, input)?)?
                .unwrap_or_default();
        let curves = [("lab", Curve::Lab), ("topp", Curve::Topp), ("soilx", Curve::Soilx)];
        let curve = choice(CURVE, &curves, columns::name(self.curve.as_ref(), row, input)?)?;
        let read =
            |measure: &Option<Measure>| measure.as_ref().map_or(Ok(None), |m| m.read(row, numbers));
        let offset = read(&self.offset)?.unwrap_or_default();
        if offset.abs() >= 0.5 {
            return Err(format!(
                "moisture_offset {offset} is too large: it is in m3/m3, so 2 points are 0.02"
            ));
        }
        stay.moisture_curve = MoistureCurve { curve, offset: real(offset) };
        if let Some(spacing_cm) = read(&self.spacing)? {
            if !(1.0..=100.0).contains(&spacing_cm) {
                return Err(format!("antenna_spacing_cm {spacing_cm} is outside 1 to 100 cm"));
            }
            stay.antenna_spacing_m = real(Scale::times(0.01).apply(spacing_cm));
        }
        if let Some(depth) = &self.depth {
            stay.depth_cm = depth.read_depth(row, numbers)?.map(real);
        }
        Ok(stay)
    }
}

fn choice<T: Copy>(
    role: Role,
    choices: &[(&str, T)],
    text: Option<&str>,
) -> Result<Option<T>, String> {
    let Some(text) = text else { return Ok(None) };
    let found = choices.iter().find(|(name, _)| *name == squash(text));
    found.map(|(_, value)| Some(*value)).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        format!("{} {} is none of {}", role.name, quoted(text), names.join(", "))
    })
}
