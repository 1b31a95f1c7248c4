//! Tables of timed rows whose columns a decoder in another crate names, such as weather.
//!
//! Layouts, spellings, mappings, the account and growing files are dealt with as for probes.

use std::rc::Rc;

use soilflow_records::{Kind, Time};
use soilflow_settings::DateOrder;

use super::batches::{self, Planned, RowBatch, RowFormat, Rows};
use super::row::Past;
use super::survey::Survey;
use crate::advice::Setting;
use crate::columns::{self, Columns, Source};
use crate::date::{self, Spelled};
use crate::header::{Header, squash};
use crate::input::{Context, Input};
use crate::instant::{Moment, plausible};
use crate::number::{Numbers, Size};
use crate::parts::{Lexicon, SAMPLING};
use crate::role::REVISION;
use crate::table::{Cell, Memory, Row, Table};
use crate::times::{TimeColumns, is_time};

const ROW_NAMES: &str = "time date year month day hour minute time_zone revision";

/// A kind of table. A value of the type says what one list of headers means.
pub trait Series: Sized {
    /// The kind of input.
    const KIND: Kind;
    /// The names of its columns besides the time and `revision`, with spaces between them.
    const NAMES: &str;
    /// Those of them that hold a second time.
    const TIMES: &[&str] = &[];
    /// What a row gives.
    type Record;

    /// Whether some words of a header are a unit of any of its columns.
    fn is_unit(text: &str) -> bool;

    /// The name of a column that no mapping names, with its rank. Of several, the least is read.
    fn name_of(header: &HeaderParts) -> Option<(&'static str, usize)>;

    /// Checks the columns and their units. `station` is the name above a logger's header.
    /// [`Context::need`] words an error that a mapping cures.
    fn plan(
        columns: &[SeriesColumn],
        station: Option<&str>,
        context: &Context,
    ) -> Result<Self, String>;

    /// Reads a row. An error rejects it.
    fn read(&self, row: &mut SeriesRow) -> Result<Option<Self::Record>, String>;
}

/// What a header says.
#[derive(Clone, Debug, Default)]
pub struct HeaderParts {
    /// All of it, with a row of units in brackets.
    pub text: String,
    /// Its name without unit, height or `avg`, in lower case and without spaces or punctuation.
    pub key: String,
    /// As written: in brackets, or its first or last words.
    pub unit: Option<String>,
    /// A height or depth, as in `wind_2m`.
    pub height_cm: Option<f64>,
    /// What else is in brackets. It may be a unit that [`Series::is_unit`] does not know.
    pub notes: Vec<String>,
}

/// A column that is read, or a constant of the mapping.
#[derive(Clone, Debug)]
pub struct SeriesColumn {
    /// One of [`Series::NAMES`].
    pub name: &'static str,
    /// A unit that the mapping gives stands in place of the header's unit and notes.
    pub header: HeaderParts,
    source: Source,
}

/// Reads the next rows of a table. See [`super::node_rows`].
pub fn series_rows<S: Series>(
    batch: RowBatch,
    context: &Context,
) -> Result<Rows<S::Record>, String> {
    batches::with_advice(batch, Input::new(context, Some(S::KIND)), |batch, input| {
        input.mapping.only_names(&[ROW_NAMES, S::NAMES])?;
        batches::read(Format::<S>(std::marker::PhantomData), batch, &mut Memory::default(), input)
    })
}

struct Format<S>(std::marker::PhantomData<S>);

struct Layout {
    columns: Vec<SeriesColumn>,
    time: TimeColumns,
    other_times: Vec<(&'static str, TimeColumns)>,
    revision: Option<Source>,
}

fn parts<S: Series>(header: &Header) -> HeaderParts {
    let method = &|text: &str| Some(squash(text)).filter(|word| SAMPLING.contains(&word.as_str()));
    let parts = header.parts(Lexicon { is_unit: &S::is_unit, method });
    let (text, key) = (header.text.clone(), parts.key());
    let height_cm = parts.depth_cm.map(|(top, bottom)| (top + bottom) / 2.0);
    HeaderParts { text, key, unit: parts.unit, height_cm, notes: parts.notes }
}

fn layout<S: Series>(columns: &Columns) -> Result<Layout, String> {
    let Some(time) = TimeColumns::find(columns)? else {
        let setting =
            Setting::entry("columns", "time", "ITS HEADER").ask("which column holds time");
        return Err(columns.needs("time", [setting]));
    };
    let (mapping, taken) = (columns.input.mapping, time.indices());
    let free = columns.free().filter(|(index, _)| !taken.contains(index));
    let named =
        Vec::from_iter(free.map(|(index, header)| (index, S::name_of(&parts::<S>(header)))));
    let (mut found, mut other_times) = (Vec::new(), Vec::new());
    for name in S::NAMES.split_whitespace() {
        let rank = |own: &Option<(&str, usize)>| own.filter(|own| own.0 == name).map(|own| own.1);
        let ranks = named.iter().map(|(index, own)| (*index, rank(own)));
        let Some(source) = columns.ranked(name, ranks)? else { continue };
        let mut header = match source.index() {
            Some(index) => parts::<S>(&columns.headers[index]),
            None => HeaderParts { text: name.into(), key: squash(name), ..HeaderParts::default() },
        };
        if let Some(unit) = mapping.units.get(name) {
            (header.unit, header.notes) = (Some(unit.clone()), Vec::new());
        }
        source.index().into_iter().for_each(|at| columns.read_as(at, name, header.unit.as_deref()));
        if S::TIMES.contains(&name) {
            other_times.push((name, TimeColumns::single(source.clone(), columns)?));
        }
        found.push(SeriesColumn { name, header, source });
    }
    Ok(Layout { columns: found, time, other_times, revision: columns.find(REVISION)? })
}

impl<S: Series> RowFormat for Format<S> {
    type Plan = (Layout, S);
    type Record = S::Record;

    fn knows(header: &Header) -> bool {
        is_time(header) || S::name_of(&parts::<S>(header)).is_some()
    }

    fn plan(&mut self, row: &Row, table: &Table, input: Input) -> Planned<Self::Plan> {
        let headers: Vec<_> = row.headers.iter().map(|text| Header::new(text)).collect();
        let layout = layout::<S>(&Columns { headers: &headers, input, sparse: table.is_json() })?;
        let own = S::plan(&layout.columns, table.preamble().station.as_deref(), input.context)?;
        Ok(Rc::new((layout, own)))
    }

    fn records_per_row(_: &Self::Plan) -> usize {
        1
    }

    fn observe(
        plan: &Self::Plan,
        (number, cells): (u64, &[Cell]),
        numbers: &Numbers,
        survey: &mut Survey,
        _: bool,
    ) {
        survey.dates.observe_growing(&plan.0.time, number, cells, numbers.input);
        survey.settle_units();
    }

    fn read(
        &mut self,
        plan: Option<&Self::Plan>,
        cells: &[Cell],
        (numbers, order): (&Numbers, Option<DateOrder>),
        past: &mut Past,
        add: impl FnMut(S::Record),
    ) -> Vec<String> {
        let Some((layout, own)) = plan else { return Vec::new() };
        let mut row = SeriesRow { layout, cells, numbers, order, past, faults: Vec::new() };
        match own.read(&mut row) {
            Ok(record) => record.into_iter().for_each(add),
            Err(reason) => row.faults.push(reason),
        }
        row.faults
    }
}

/// One row of a [`Series`].
pub struct SeriesRow<'a> {
    layout: &'a Layout,
    cells: &'a [Cell],
    numbers: &'a Numbers<'a>,
    order: Option<DateOrder>,
    past: &'a mut Past,
    /// What costs only a part of the row. It is listed as rejected, and its record is kept.
    pub faults: Vec<String>,
}

impl<'a> SeriesRow<'a> {
    /// Its input's.
    pub fn context(&self) -> &'a Context<'a> {
        self.numbers.input.context
    }

    fn column(&self, name: &str) -> Option<&'a SeriesColumn> {
        self.layout.columns.iter().find(|column| column.name == name)
    }

    /// A name, such as a station's. `None` if it is missing, or has no column.
    pub fn text(&self, name: &str) -> Result<Option<&'a str>, String> {
        columns::name(self.column(name).map(|own| &own.source), self.cells, self.numbers.input)
    }

    /// A number, and the unit that follows it in its cell, which is usually empty.
    ///
    /// Unless it `may_be_thousands`, `1,234` is 1.234 in a file that does not show its decimal mark.
    pub fn number(
        &self,
        name: &str,
        may_be_thousands: bool,
    ) -> Result<Option<(f64, &'a str)>, String> {
        let Some(SeriesColumn { header, source, .. }) = self.column(name) else { return Ok(None) };
        let size = if may_be_thousands { Size::Any } else { Size::Small };
        let read = self.numbers.read(source.cell(self.cells), size);
        read.map_err(|reason| format!("{}: {reason}", header.text))
    }

    /// Its `revision`.
    pub fn revision(&self) -> Result<Option<i64>, String> {
        let cell = self.layout.revision.as_ref().map(|source| source.cell(self.cells));
        cell.map_or(Ok(None), |cell| self.numbers.revision(cell))
    }

    /// Its time, and whether that is a date alone, which stands for its first instant in its zone.
    ///
    /// The rows of one `series`, such as a station, tell the two runs of a repeated hour apart.
    pub fn time(&mut self, series: &str) -> Result<(Time, bool), String> {
        let (columns, input) = (&self.layout.time, self.numbers.input);
        let moment = columns.moment(self.cells, self.order, input)?.ok_or("the time is missing")?;
        let time = match moment {
            Moment::One(time) => {
                self.past.clock.saw(time);
                time
            }
            Moment::Repeated { earlier, later, .. } => {
                let chosen = self.past.clock.choose(series.into(), earlier, later);
                chosen.map_or_else(|| moment.only(input), Ok)?
            }
        };
        let text = columns.text(self.cells, input).unwrap_or_default();
        let is_date = match (input.mapping.time_format.as_deref(), date::spelled(&text)) {
            (Some("excel"), _) => !text.contains(['.', ',']),
            (Some(format), _) => {
                !["%H", "%I", "%k", "%l", "%T", "%R", "%s", "%+", "%c", "%X", "%r"]
                    .iter()
                    .any(|clock| format.contains(clock))
            }
            (None, Some(Spelled::Local { since_midnight, .. })) => {
                // A compact time of day has no colon: 202605010000.
                let digits = text.bytes().filter(u8::is_ascii_digit).count();
                since_midnight.is_zero() && !text.contains(':') && digits <= 8
            }
            (None, _) => false,
        };
        Ok((time, is_date))
    }

    /// One of [`Series::TIMES`].
    pub fn other_time(&self, name: &str) -> Result<Option<Time>, String> {
        let columns = self.layout.other_times.iter().find(|(own, _)| *own == name);
        columns.map_or(Ok(None), |(_, own)| own.read(self.cells, self.order, self.numbers.input))
    }

    /// Refuses a time from before a year, or from the future. Then the row is read again in due time.
    pub fn check_past(&self, time: Time, first_year: i32) -> Result<Time, String> {
        plausible(time, first_year, self.numbers.input)
    }
}
