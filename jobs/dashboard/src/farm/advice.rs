//! A field's irrigation advice, as of today.

use chrono::NaiveDate;
use soilflow_records::Time;
pub use soilflow_status::Need;
use soilflow_water::IrrigationAdvice;

use super::Farm;
use crate::numbers::Amount;
use crate::words;

#[derive(Clone, Copy)]
pub struct Advice<'a> {
    pub row: &'a IrrigationAdvice,
    pub need: Need,
    farm: &'a Farm,
}

impl Farm {
    /// The farm's own day that holds an instant.
    pub fn date(&self, time: Time) -> NaiveDate {
        time.to_utc().with_timezone(&self.time_zone).date_naive()
    }

    pub fn advice(&self, field_id: &str) -> Option<Advice<'_>> {
        let row = self.advice.get(field_id)?;
        Some(Advice { row, need: Need::of(row, self.now, self.time_zone), farm: self })
    }
}

impl Advice<'_> {
    pub fn day(&self, time: Time) -> String {
        self.farm.date(time).format("%a\u{a0}%-d\u{a0}%b").to_string()
    }

    pub fn headline(&self) -> String {
        let days = |count: i64| words::counted(count as usize, "day");
        match self.need {
            Need::Due(..=0) => "Needs water now".into(),
            Need::Due(1) => "Needs water tomorrow".into(),
            Need::Due(count) => format!("Needs water in {}", days(count)),
            Need::OutOfDate(age) => {
                format!("No advice: its weather and readings are {} old", days(age))
            }
            Need::NotWithin(count) => format!("Not expected to need water for {}", days(count)),
            Need::RainWillDo => "Needs no water if the forecast rain comes".into(),
            Need::FactMissing => "No advice yet".into(),
        }
    }

    /// The day that it is due, and that day's interval.
    pub fn when(&self) -> Option<String> {
        let [due, earliest, latest] = [self.row.due, self.row.due_earliest, self.row.due_latest]
            .map(|time| time.map(|time| self.day(time)));
        Some(match (self.need, due, earliest?, latest) {
            (Need::Due(..=0), ..) => return None,
            (Need::Due(_), Some(due), earliest, Some(latest)) if earliest == latest => due,
            (Need::Due(_), Some(due), earliest, Some(latest)) => {
                format!("{due} ({earliest} to {latest})")
            }
            (Need::Due(_), Some(due), earliest, None) => {
                format!("{due} ({earliest} at the soonest)")
            }
            (Need::NotWithin(_), _, earliest, _) => format!("{earliest} at the soonest"),
            _ => return None,
        })
    }

    /// What to apply, as a depth and as a volume.
    pub fn amounts(&self) -> Option<[Amount<'static>; 2]> {
        let row = self.row;
        (matches!(self.need, Need::Due(_)) && row.amount_mm.is_some()).then(|| {
            [
                Amount::new(row.amount_mm, row.amount_low_mm, row.amount_high_mm, "mm")
                    .with_digits(2),
                Amount::new(row.volume_m3, row.volume_low_m3, row.volume_high_m3, "m³")
                    .with_digits(2),
            ]
        })
    }

    /// What it rests on.
    pub fn basis(&self) -> Option<&'static str> {
        Some(match self.row.basis.as_deref()? {
            "probes" => "Probes and weather",
            "partial" => "Weather, and probes in part of the root zone",
            _ => "Weather alone, with no current probe",
        })
    }
}
