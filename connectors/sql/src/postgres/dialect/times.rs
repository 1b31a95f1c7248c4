//! Parts of times, and arithmetic with intervals.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array};
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::casts::{Micros, floats, instants, intervals, is_local, is_span, locals};
use super::numbers::significant;
use super::zone::{DAY_MICROS, SECOND_MICROS, civil, micros};
use super::{Zone, out_of_range, unsupported};
use crate::refusal::Refusal;

/// Where a month is counted in days, it has so many.
const MONTH_DAYS: i64 = 30;

/// From a day to the first of its week, month or the like.
type FirstDay = fn(NaiveDate) -> Option<NaiveDate>;

/// In the singular and in lower case.
fn unit_name(unit: &str) -> String {
    let unit = unit.trim_matches(['\'', '"']).to_lowercase();
    unit.strip_suffix('s').map_or(unit.clone(), String::from)
}

/// `date_trunc`. A `timestamp` stays one, and a date becomes an instant.
pub(super) fn truncate(unit: &str, values: &dyn Array, zone: Zone) -> Result<Micros, Refusal> {
    fn first_of(year: i32, month: u32) -> Option<NaiveDate> {
        NaiveDate::from_ymd_opt(year, month, 1)
    }
    let (step, first_day): (i64, Option<FirstDay>) = match &*unit_name(unit) {
        "microsecond" => (1, None),
        "millisecond" => (1000, None),
        "second" => (SECOND_MICROS, None),
        "minute" => (60 * SECOND_MICROS, None),
        "hour" => (3600 * SECOND_MICROS, None),
        "day" => (DAY_MICROS, None),
        "week" => {
            let monday = |day: NaiveDate| {
                day.checked_sub_days(Days::new(day.weekday().num_days_from_monday().into()))
            };
            (DAY_MICROS, Some(monday))
        }
        "month" => (DAY_MICROS, Some(|day| day.with_day(1))),
        "quarter" => (DAY_MICROS, Some(|day| first_of(day.year(), day.month0() / 3 * 3 + 1))),
        "year" => (DAY_MICROS, Some(|day| first_of(day.year(), 1))),
        _ => return Err(unsupported(format!("date_trunc to {unit:?}"))),
    };
    let start = |local: i64| match first_day {
        Some(first_day) => {
            let day = first_day(civil(local)?.date()).ok_or_else(out_of_range)?;
            Ok(micros(day.and_time(NaiveTime::MIN)))
        }
        None => local.checked_sub(local.rem_euclid(step)).ok_or_else(out_of_range),
    };
    if matches!(values.data_type(), DataType::Timestamp(_, None)) {
        return locals(values, zone)?.try_unary(start);
    }
    let starts: Micros = instants(values, zone)?.try_unary(|instant| {
        let local = zone.local(instant)?;
        // Within a day the offset is kept, so an hour that comes twice stays two hours.
        if step < DAY_MICROS {
            Ok(instant - (local - start(local)?))
        } else {
            zone.instant(start(local)?)
        }
    })?;
    Ok(starts.with_timezone("UTC"))
}

/// `extract` and `date_part`.
pub(super) fn part(unit: &str, values: &dyn Array, zone: Zone) -> Result<Float64Array, Refusal> {
    let (unit, from) = (unit_name(unit), values.data_type());
    let unknown = || unsupported(format!("the part {unit:?} of {from}"));
    if is_span(from) {
        let part = interval_part(&unit).ok_or_else(unknown)?;
        return Ok(intervals(values)?.unary(part));
    }
    match &*unit {
        "epoch" if is_local(from) => Ok(locals(values, zone)?.unary(|at| at as f64 / 1e6)),
        "epoch" => Ok(instants(values, zone)?.unary(|at| at as f64 / 1e6)),
        "timezone" if !is_local(from) => {
            instants(values, zone)?.try_unary(|at| zone.offset_s(at).map(f64::from))
        }
        _ => {
            let part = time_part(&unit).ok_or_else(unknown)?;
            locals(values, zone)?.try_unary(|at| civil(at).map(part))
        }
    }
}

fn time_part(unit: &str) -> Option<fn(NaiveDateTime) -> f64> {
    fn in_minute(at: NaiveDateTime) -> f64 {
        f64::from(at.second() * 1_000_000 + at.nanosecond() / 1000)
    }
    Some(match unit {
        "year" => |at| at.year().into(),
        "isoyear" => |at| at.iso_week().year().into(),
        "quarter" => |at| (at.month0() / 3 + 1).into(),
        "month" => |at| at.month().into(),
        "week" => |at| at.iso_week().week().into(),
        "day" => |at| at.day().into(),
        "doy" => |at| at.ordinal().into(),
        "dow" => |at| at.weekday().num_days_from_sunday().into(),
        "isodow" => |at| at.weekday().number_from_monday().into(),
        "hour" => |at| at.hour().into(),
        "minute" => |at| at.minute().into(),
        "second" => |at| in_minute(at) / 1e6,
        "millisecond" => |at| in_minute(at) / 1e3,
        "microsecond" => in_minute,
        _ => return None,
    })
}

fn interval_part(unit: &str) -> Option<fn(IntervalMonthDayNano) -> f64> {
    const MINUTE_NANOS: i64 = 60_000_000_000;
    Some(match unit {
        "year" => |span| (span.months / 12).into(),
        "month" => |span| (span.months % 12).into(),
        "day" => |span| span.days.into(),
        "hour" => |span| (span.nanoseconds / MINUTE_NANOS / 60) as f64,
        "minute" => |span| (span.nanoseconds / MINUTE_NANOS % 60) as f64,
        "second" => |span| (span.nanoseconds % MINUTE_NANOS) as f64 / 1e9,
        "epoch" => |span| {
            let (years, months) = (f64::from(span.months / 12), f64::from(span.months % 12));
            let days = 365.25 * years + MONTH_DAYS as f64 * months + f64::from(span.days);
            86_400.0 * days + (span.nanoseconds / 1000) as f64 / 1e6
        },
        _ => return None,
    })
}

/// `AT TIME ZONE`: the instant at which it is a local time in a zone, or the reverse.
pub(super) fn at_zone(values: &dyn Array, there: Zone, here: Zone) -> Result<Micros, Refusal> {
    match values.data_type() {
        DataType::Timestamp(_, None) => instants(values, there),
        _ => locals(&instants(values, here)?, there),
    }
}

/// Adds intervals, `sign` times. Months and days are the zone's, so a day may have 23 hours.
pub(super) fn shift(
    times: &dyn Array,
    spans: &dyn Array,
    sign: i32,
    zone: Zone,
) -> Result<Micros, Refusal> {
    let by_calendar = |local: NaiveDateTime, months: i32, days: i32| {
        let count = Months::new(months.unsigned_abs());
        let local = if months < 0 {
            local.checked_sub_months(count)
        } else {
            local.checked_add_months(count)
        };
        local?.checked_add_signed(TimeDelta::try_days(days.into())?)
    };
    let add = |(mut instant, span): (i64, IntervalMonthDayNano)| {
        if (span.months, span.days) != (0, 0) {
            let (months, days) = (span.months.saturating_mul(sign), span.days.saturating_mul(sign));
            let local = by_calendar(civil(zone.local(instant)?)?, months, days);
            instant = zone.instant(micros(local.ok_or_else(out_of_range)?))?;
        }
        instant.checked_add(span.nanoseconds / 1000 * i64::from(sign)).ok_or_else(out_of_range)
    };
    let (times, spans) = (instants(times, zone)?, intervals(spans)?);
    let sums = times.iter().zip(&spans).map(|(time, span)| time.zip(span).map(add).transpose());
    Ok(sums.collect::<Result<Micros, _>>()?.with_timezone("UTC"))
}

/// Multiplies or divides intervals. A part of a month becomes days, and of a day hours.
pub(super) fn scale(
    spans: &dyn Array,
    factors: &dyn Array,
    apply: fn(f64, f64) -> f64,
) -> Result<ArrayRef, Refusal> {
    let scaled = |(span, factor): (IntervalMonthDayNano, f64)| {
        let months = significant(apply(span.months.into(), factor));
        let days = significant(apply(span.days.into(), factor));
        let carried = significant(months.fract() * MONTH_DAYS as f64);
        let rest = days.fract() + carried.fract();
        let micros =
            apply((span.nanoseconds / 1000) as f64, factor) + rest.fract() * DAY_MICROS as f64;
        let days = days.trunc() + carried.trunc() + rest.trunc();
        let fits = months.abs() < 2e9 && days.abs() < 2e9 && micros.abs() < 9e15;
        fits.then(|| {
            IntervalMonthDayNano::new(months as i32, days as i32, micros.round() as i64 * 1000)
        })
        .ok_or_else(out_of_range)
    };
    let (spans, factors) = (intervals(spans)?, floats(factors)?);
    let pairs =
        spans.iter().zip(&factors).map(|(span, factor)| span.zip(factor).map(scaled).transpose());
    Ok(Arc::new(
        pairs.collect::<Result<arrow::array::PrimitiveArray<IntervalMonthDayNanoType>, _>>()?,
    ))
}

/// What intervals are compared by. Arrow would find a day longer than any number of hours.
pub(super) fn length(spans: &dyn Array) -> Result<ArrayRef, Refusal> {
    Ok(Arc::new(intervals(spans)?.unary::<_, Int64Type>(|span| {
        let days = MONTH_DAYS * i64::from(span.months) + i64::from(span.days);
        days.saturating_mul(DAY_MICROS).saturating_add(span.nanoseconds / 1000)
    })))
}
