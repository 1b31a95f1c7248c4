//! Survey layers as rows: a table of points, or the attributes of a vector file's features.

mod classes;
mod flow;
mod layouts;
mod measured;
mod names;
mod units;

use std::rc::Rc;

use soilflow_records::{LonLat, UnusableRows};

use crate::columns::Columns;
use crate::header::Header;
use crate::input::Input;
use crate::number::{Marks, Numbers};
use crate::place::{PlaceColumns, is_coordinate, place_questions};
use crate::table::{Cell, Knows, Table};

pub use classes::{SoilClass, soil_classes};
pub use measured::{SurveyColumn, survey_bands, survey_values};
pub use units::Conversion;

/// A file's decimal mark is told from this many rows, so that no more are held at once.
const MARK_ROWS: usize = 5000;

/// One attribute of a feature.
pub enum Attribute {
    /// Stored as a number.
    Number(f64),
    /// Stored as text. An attribute that is not set is empty text.
    Text(String),
}

/// A feature's shape or why it has none, and its attributes.
pub type SurveyFeature<Shape> = (Result<Shape, String>, Vec<Attribute>);

/// The rows of a survey, each with a shape.
pub enum SurveyRows<'a, Shape> {
    /// CSV, JSON or a workbook, with a position in each row.
    Table(&'a [u8]),
    /// The names of the attributes, and the features.
    Features(Vec<String>, &'a mut dyn Iterator<Item = SurveyFeature<Shape>>),
}

/// What a survey's rows hold.
pub struct Surveyed<Shape, Value> {
    /// The usable rows.
    pub rows: Vec<(Shape, Value)>,
    /// Which columns were read and in which units, in words.
    pub columns: String,
    /// The other rows.
    pub unusable: UnusableRows,
}

/// The columns of one kind of survey, and how to read a row of them.
trait Plan: Sized + PartialEq {
    type Value;

    /// `None` for a row that leaves its values blank.
    fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<Self::Value>, String>;
}

/// Rows as they are read. Logs that are joined end to end may need several plans.
struct Tally<Shape, P: Plan> {
    plans: Vec<P>,
    rows: Vec<(Shape, P::Value)>,
    blank: usize,
    faulty: usize,
    first_fault: Option<String>,
}

impl<Shape: From<LonLat>, P: Plan> Tally<Shape, P> {
    fn of(
        rows: SurveyRows<Shape>,
        knows: Knows,
        input: Input,
        plan: impl Fn(&Columns) -> Result<P, String>,
    ) -> Result<Self, String> {
        let mut tally =
            Tally { plans: Vec::new(), rows: Vec::new(), blank: 0, faulty: 0, first_fault: None };
        match rows {
            SurveyRows::Table(bytes) => tally.read_table(bytes, knows, input, plan)?,
            SurveyRows::Features(names, features) => {
                let mut watch = input.watch(&names, &names);
                tally.plans.push(plan(&Columns {
                    headers: &headers(&names),
                    input,
                    sparse: false,
                })?);
                let numbers = Numbers::new(input, Marks::default(), true);
                for (index, (shape, attributes)) in features.enumerate() {
                    let cells: Vec<Cell> = attributes.into_iter().map(cell).collect();
                    watch.row(&cells);
                    let value = tally.plans[0].read(&cells, &numbers);
                    tally.add(shape, value, || format!("feature {}", index + 1))?;
                }
            }
        }
        let (usable, all) = (tally.rows.len(), tally.rows.len() + tally.blank + tally.faulty);
        match &tally.first_fault {
            Some(fault) if tally.faulty > usable => Err(format!(
                "{} of its {all} rows are unusable. The first is {fault}",
                tally.faulty
            )),
            _ if all == 0 => Err("it has no rows".into()),
            _ if usable == 0 => Err(format!("none of its {all} rows has a value")),
            _ => Ok(tally),
        }
    }

    fn read_table(
        &mut self,
        bytes: &[u8],
        knows: Knows,
        input: Input,
        plan: impl Fn(&Columns) -> Result<P, String>,
    ) -> Result<(), String> {
        let knows = |header: &Header| is_coordinate(header) || knows(header);
        let mut table = Table::open(bytes, None, &knows, input)?;
        let (head, mut marks): (Vec<_>, _) =
            (table.by_ref().take(MARK_ROWS).collect(), Marks::default());
        head.iter().flat_map(|row| &row.cells).for_each(|cells| marks.observe(cells));
        let (numbers, place) = (table.numbers(marks), table.place());
        let mut current: Option<(Rc<[String]>, PlaceColumns, usize)> = None;
        for row in head.into_iter().chain(table) {
            let position = || place.of(row.number);
            let cells = match row.cells {
                Ok(cells) => cells,
                Err(fault) => {
                    self.add(Err(fault), Ok(None), position)?;
                    continue;
                }
            };
            let (_, coordinates, index) = match &mut current {
                Some(known) if Rc::ptr_eq(&known.0, &row.headers) => known,
                other => {
                    let columns = Columns { headers: &headers(&row.headers), input, sparse: false };
                    let known = layouts::mapping(&columns, &cells);
                    let input = Input { mapping: known.as_ref().unwrap_or(input.mapping), ..input };
                    let columns = Columns { input, ..columns };
                    let (coordinates, plan) = both(&columns, plan(&columns))?;
                    let index = self.plans.iter().position(|known| *known == plan);
                    let index = index.unwrap_or_else(|| {
                        self.plans.push(plan);
                        self.plans.len() - 1
                    });
                    other.insert((row.headers, coordinates, index))
                }
            };
            let point = coordinates.read(&cells, &numbers);
            let point = point.and_then(|point| point.ok_or("the position is missing".into()));
            let value = self.plans[*index].read(&cells, &numbers);
            self.add(point.map(Shape::from), value, position)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        shape: Result<Shape, String>,
        value: Result<Option<P::Value>, String>,
        position: impl Fn() -> String,
    ) -> Result<(), String> {
        match (shape, value) {
            // Leaving out the values that need a mapping, such as 1,234, would bias the rest.
            (_, Err(fault)) if fault.contains("[[mappings]]") => {
                return Err(format!("{}: {fault}", position()));
            }
            (Ok(shape), Ok(Some(value))) => self.rows.push((shape, value)),
            (Ok(_), Ok(None)) => self.blank += 1,
            (Err(fault), _) | (_, Err(fault)) => {
                self.faulty += 1;
                self.first_fault.get_or_insert_with(|| format!("{}: {fault}", position()));
            }
        }
        Ok(())
    }

    fn finish(self, columns: String) -> Surveyed<Shape, P::Value> {
        // The advice after a cause holds the file's name, which is no part of its content.
        let first_fault = self.first_fault.map(|fault| {
            let cause = [". Add to farm.toml", ". Set this in"]
                .iter()
                .find_map(|advice| fault.split_once(advice));
            cause.map_or(&*fault, |(cause, _)| cause).to_string()
        });
        let unusable = UnusableRows { blank: self.blank, faulty: self.faulty, first_fault };
        Surveyed { rows: self.rows, columns, unusable }
    }
}

/// A table's position and plan. If it lacks both, one message gives the mapping for both.
fn both<P>(columns: &Columns, plan: Result<P, String>) -> Result<(PlaceColumns, P), String> {
    match (PlaceColumns::find(columns)?, plan) {
        (Some(coordinates), plan) => Ok((coordinates, plan?)),
        (None, Ok(_)) => Err(columns.needs("lon and lat", place_questions())),
        (None, Err(_)) => {
            columns.input.need("no column holds lon and lat", place_questions());
            Err(columns.input.message(&columns.input.needs()))
        }
    }
}

/// Reads rows so that a table's one message gives all that it needs. Features can be read only once.
fn gathered<Shape, T>(
    rows: SurveyRows<Shape>,
    input: Input,
    read: impl Fn(SurveyRows<Shape>, Input) -> Result<T, String>,
) -> Result<T, String> {
    match rows {
        SurveyRows::Table(bytes) => input.gather(|input| read(SurveyRows::Table(bytes), input)),
        features => read(features, input),
    }
}

fn headers(names: &[String]) -> Vec<Header> {
    names.iter().map(|name| Header::new(name)).collect()
}

fn cell(attribute: Attribute) -> Cell {
    match attribute {
        Attribute::Number(number) => Cell { text: number.to_string(), typed: true },
        Attribute::Text(text) => Cell { text: text.trim().into(), typed: false },
    }
}
