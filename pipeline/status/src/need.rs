//! How soon a field needs water, as of today.

use chrono_tz::Tz;
use soilflow_records::Time;
use soilflow_water::IrrigationAdvice;

/// How far `irrigation_advice` looks ahead.
const HORIZON_DAYS: i64 = 14;
/// Advice from older weather and readings than this is out of date.
const CURRENT_DAYS: i64 = 3;

/// From the most pressing to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// In so many days. Less than 0 is overdue.
    Due(i64),
    /// Its newest weather or reading is so many days old.
    OutOfDate(i64),
    /// It will reach its refill line, but the forecast rain leaves nothing to apply.
    RainWillDo,
    /// Not in so many days.
    NotWithin(i64),
    /// There is no advice.
    FactMissing,
}

impl Need {
    /// Days are those of the farm's time zone.
    pub fn of(row: &IrrigationAdvice, now: Time, zone: Tz) -> Need {
        let date = |time: Time| time.to_utc().with_timezone(&zone).date_naive();
        let days_to = |time| (date(time) - date(now)).num_days();
        match row.time.filter(|_| row.missing.is_none()).map(|time| -days_to(time)) {
            None => Need::FactMissing,
            Some(age) if age > CURRENT_DAYS => Need::OutOfDate(age),
            Some(_) if row.amount_mm.is_some_and(|mm| mm.0 == 0.0) => Need::RainWillDo,
            Some(age) => {
                row.due.map_or(Need::NotWithin(HORIZON_DAYS - age), |due| Need::Due(days_to(due)))
            }
        }
    }
}
