//! What a file's dates together show: whether the day or the month comes first.

use serde::{Deserialize, Serialize};
use soilflow_settings::DateOrder;

use crate::advice::Setting;
use crate::date::{self, Date, Spelled};
use crate::input::{Input, quoted};
use crate::instant::ambiguous;
use crate::number::CLEAR_MAJORITY;
use crate::table::{Cell, Place};
use crate::times::TimeColumns;

/// Fewer dates than this that go one way may be slips.
const ENOUGH_DATES: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dates {
    day_first: u64,
    month_first: u64,
    /// The first date that depends on the order, and its row.
    ambiguous: Option<(u64, String)>,
    last: [u32; 3],
    /// A two-digit last number stepped while the others stood still, as in 26/05/01, 26/05/02.
    year_may_lead: bool,
    /// The last number is the year for certain.
    #[serde(default)]
    year_is_last: bool,
    /// A date that shows the order came within a day of the one before it, so it is no slip.
    #[serde(default)]
    is_confirmed: bool,
    /// Since the order became final: how many dates went against it, and the row where they were enough.
    #[serde(default)]
    contrary: (u64, Option<u64>),
    #[serde(default = "Legibility::some")]
    legibility: Legibility,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Legibility {
    #[default]
    NoTimes,
    /// Not one time has a usual spelling.
    Illegible {
        first: (u64, String),
        count: u64,
    },
    Legible,
}

impl Legibility {
    fn some() -> Legibility {
        Legibility::Legible
    }
}

impl Dates {
    pub fn observe(&mut self, columns: &TimeColumns, number: u64, row: &[Cell], input: Input) {
        self.take(columns, number, row, input, false);
    }

    /// The same for a file that may grow, whose order stays once it is final.
    pub fn observe_growing(
        &mut self,
        columns: &TimeColumns,
        number: u64,
        row: &[Cell],
        input: Input,
    ) {
        self.take(columns, number, row, input, true);
    }

    fn take(
        &mut self,
        columns: &TimeColumns,
        number: u64,
        row: &[Cell],
        input: Input,
        grows: bool,
    ) {
        let Some(text) = columns.text(row, input).filter(|_| input.mapping.time_format.is_none())
        else {
            return;
        };
        match &mut self.legibility {
            Legibility::Legible => {}
            own if date::spelled(&text).is_some() => *own = Legibility::Legible,
            Legibility::Illegible { count, .. } => *count += 1,
            own => *own = Legibility::Illegible { first: (number, text.to_string()), count: 1 },
        }
        if columns.order.is_some() || text.bytes().take(4).all(|byte| byte.is_ascii_digit()) {
            return;
        }
        let Some(Spelled::Local { date: date @ Date::Numbers(numbers), .. }) = date::spelled(&text)
        else {
            return;
        };
        let (last, is_same_day) = (self.last, numbers[..2] == self.last[..2]);
        self.last = numbers;
        self.year_is_last |=
            date.in_order(DateOrder::Ymd).is_none() || (numbers[2] == last[2] && !is_same_day);
        let (day_first, month_first) =
            (date.in_order(DateOrder::Dmy), date.in_order(DateOrder::Mdy));
        if let Some(order) = self.final_order().filter(|_| grows) {
            if date.in_order(order).is_none() && day_first.or(month_first).is_some() {
                self.contrary.0 += 1;
                self.contrary.1 =
                    self.contrary.1.or((self.contrary.0 >= ENOUGH_DATES).then_some(number));
            }
            return;
        }
        let steps = numbers[2] < 32 && is_same_day && numbers[2] == last[2] + 1;
        self.year_may_lead |= steps && !self.year_is_last;
        let (votes, order, day) = match (day_first, month_first) {
            (Some(day), None) if !steps => (&mut self.day_first, DateOrder::Dmy, day),
            (None, Some(day)) if !steps => (&mut self.month_first, DateOrder::Mdy, day),
            (one, other) => {
                if steps || one != other {
                    self.ambiguous.get_or_insert_with(|| (number, text.into_owned()));
                }
                return;
            }
        };
        *votes += 1;
        let before = Date::Numbers(last).in_order(order);
        self.is_confirmed |= before.is_some_and(|before| (day - before).num_days().abs() <= 1);
    }

    /// The order that most dates have shown.
    pub fn order(&self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            _ if self.year_may_lead => None,
            (day, month) if day > month * CLEAR_MAJORITY => Some(DateOrder::Dmy),
            (day, month) if month > day * CLEAR_MAJORITY => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    fn final_order(&self) -> Option<DateOrder> {
        let is_enough = self.is_confirmed || self.day_first.max(self.month_first) >= ENOUGH_DATES;
        self.order().filter(|_| is_enough && self.year_is_last)
    }

    /// Whether later dates may yet show that those so far were misread.
    pub fn may_change(&self) -> bool {
        self.final_order().is_none()
            && self.order().is_some()
            && (self.ambiguous.is_some() || !self.year_is_last)
    }

    /// Whether by some row the file has changed its order, as logs that are joined end to end can.
    pub fn has_changed_by(&self, number: u64) -> bool {
        self.contrary.1.is_some_and(|row| row < number)
    }

    /// The file's order: `None` where no date depends on it.
    pub fn settle(&self, place: Place, input: Input) -> Result<Option<DateOrder>, String> {
        if let Legibility::Illegible { first: (number, text), count } = &self.legibility {
            let days = text.replace(',', ".").parse();
            let setting = match days.is_ok_and(|days: f64| (2e4..8e4).contains(&days)) {
                true => Some(
                    Setting::key("time_format", "excel")
                        .ask("if they are a spreadsheet's day numbers"),
                ),
                // One time alone is more likely mistyped.
                false => (*count > 1).then(|| {
                    Setting::key("time_format", "%d.%m.%Y %H:%M").ask("how the times are written")
                }),
            };
            if let Some(setting) = setting {
                let problem =
                    format!("{} is not a valid date or time, nor is any other", quoted(text));
                return Err(place.blame(*number, &input.need(&problem, [setting])));
            }
        }
        let order = self.order();
        match (order, &self.ambiguous) {
            (None, Some((number, text))) => {
                return Err(place.blame(*number, &ambiguous(text, input)));
            }
            (Some(DateOrder::Dmy), _) => input.infer("dates have the day first"),
            (Some(DateOrder::Mdy), _) => input.infer("dates have the month first"),
            _ => {}
        }
        Ok(order)
    }
}
