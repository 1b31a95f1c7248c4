//! The casts that Arrow does otherwise than PostgreSQL, whether a query asks for them or implies them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, StringBuilder};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType::{self, Date32, Duration, Float32, Float64, Interval, Timestamp};
use arrow::datatypes::TimeUnit::Microsecond;
use arrow::datatypes::{
    ArrowPrimitiveType, DurationMicrosecondType, Float32Type, Float64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType, IntervalUnit, Time64MicrosecondType, TimestampMicrosecondType,
};

use super::numbers::at_decimals;
use super::zone::DAY_MICROS;
use super::{Zone, text, unsupported};
use crate::refusal::Refusal;

/// PostgreSQL's `timestamp`.
pub(crate) const LOCAL: DataType = Timestamp(Microsecond, None);
pub(crate) const INTERVAL: DataType = Interval(IntervalUnit::MonthDayNano);

/// PostgreSQL's `timestamptz`, as the tables have it.
pub(crate) fn instant_type() -> DataType {
    Timestamp(Microsecond, Some("UTC".into()))
}

pub(super) type Micros = PrimitiveArray<TimestampMicrosecondType>;

pub(super) fn is_instant(of: &DataType) -> bool {
    matches!(of, Timestamp(_, Some(_)))
}

pub(super) fn is_local(of: &DataType) -> bool {
    matches!(of, Timestamp(_, None) | Date32 | DataType::Date64)
}

pub(super) fn is_span(of: &DataType) -> bool {
    matches!(of, Interval(_) | Duration(_))
}

fn is_clock(of: &DataType) -> bool {
    matches!(of, DataType::Time32(_) | DataType::Time64(_))
}

/// Whether [`cast`] does more than Arrow's cast, which DataFusion can optimise.
pub(super) fn differs(from: &DataType, to: &DataType, zone: Zone) -> bool {
    match (from, to) {
        _ if from.is_floating() => to.is_integer() || to.is_decimal() || to.is_string(),
        _ if from.is_string() => is_instant(to) || is_local(to),
        _ if to.is_string() => from.is_temporal() && *from != Date32 || from.is_nested(),
        (Duration(_), Interval(_)) => true,
        _ if is_instant(from) => zone != Zone::UTC && (is_local(to) || is_clock(to)),
        _ => zone != Zone::UTC && is_local(from) && is_instant(to),
    }
}

/// Arrow's cast, with an error for what does not fit.
pub(super) fn plain(values: &dyn Array, to: &DataType) -> Result<ArrayRef, Refusal> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

pub(super) fn floats(values: &dyn Array) -> Result<PrimitiveArray<Float64Type>, Refusal> {
    Ok(plain(values, &Float64)?.as_primitive().clone())
}

pub(super) fn intervals(
    values: &dyn Array,
) -> Result<PrimitiveArray<IntervalMonthDayNanoType>, Refusal> {
    if !matches!(values.data_type(), Duration(_)) {
        return Ok(plain(values, &INTERVAL)?.as_primitive().clone());
    }
    // The difference of two times has whole days, and no months.
    let spans = plain(values, &Duration(Microsecond))?;
    Ok(spans.as_primitive::<DurationMicrosecondType>().unary(|micros| {
        IntervalMonthDayNano::new(0, (micros / DAY_MICROS) as i32, micros % DAY_MICROS * 1000)
    }))
}

/// Times, dates or texts as instants.
pub(super) fn instants(values: &dyn Array, zone: Zone) -> Result<Micros, Refusal> {
    let times: Micros = match values.data_type() {
        from if from.is_string() => {
            parsed(values, |local, own| own.unwrap_or(zone).instant(local))?
        }
        from if is_local(from) => locals(values, zone)?.try_unary(|local| zone.instant(local))?,
        Timestamp(..) | DataType::Null => plain(values, &instant_type())?.as_primitive().clone(),
        other => return Err(unsupported(format!("{other} in place of a time"))),
    };
    Ok(times.with_timezone("UTC"))
}

/// Times, dates or texts as local times. The zone that a text names is then ignored.
pub(super) fn locals(values: &dyn Array, zone: Zone) -> Result<Micros, Refusal> {
    match values.data_type() {
        from if from.is_string() => parsed(values, |local, _| Ok(local)),
        from if is_local(from) => Ok(plain(values, &LOCAL)?.as_primitive().clone()),
        _ => instants(values, zone)?.try_unary(|instant| zone.local(instant)),
    }
}

fn parsed(
    texts: &dyn Array,
    resolve: impl Fn(i64, Option<Zone>) -> Result<i64, Refusal>,
) -> Result<Micros, Refusal> {
    let texts = plain(texts, &DataType::Utf8)?;
    let parse = |text: &str| text::parse_time(text).and_then(|(local, zone)| resolve(local, zone));
    texts.as_string::<i32>().iter().map(|text| text.map(&parse).transpose()).collect()
}

/// The text that `push` adds for each value.
pub(super) fn texts<T: ArrowPrimitiveType>(
    values: &PrimitiveArray<T>,
    push: impl Fn(T::Native, &mut String) -> Result<(), Refusal>,
) -> Result<ArrayRef, Refusal> {
    let (mut texts, mut text) = (StringBuilder::new(), String::new());
    for value in values {
        text.clear();
        let pushed = value.map(|value| push(value, &mut text)).transpose()?;
        texts.append_option(pushed.map(|()| &text));
    }
    Ok(Arc::new(texts.finish()))
}

fn as_text(values: &dyn Array, zone: Zone) -> Result<ArrayRef, Refusal> {
    match values.data_type() {
        Float64 => texts(values.as_primitive::<Float64Type>(), |number, out| {
            text::push_float(number, out);
            Ok(())
        }),
        Float32 => texts(values.as_primitive::<Float32Type>(), |number, out| {
            text::push_float(number.to_string().parse().unwrap_or(f64::NAN), out);
            Ok(())
        }),
        from if is_span(from) => texts(&intervals(values)?, |interval, out| {
            text::push_interval(interval, out);
            Ok(())
        }),
        from if is_clock(from) => {
            let times = plain(values, &DataType::Time64(Microsecond))?;
            texts(times.as_primitive::<Time64MicrosecondType>(), |micros, out| {
                text::push_clock(micros, out);
                Ok(())
            })
        }
        Timestamp(_, None) => {
            texts(&locals(values, zone)?, |at, out| text::push_time(at, None, out))
        }
        Timestamp(..) => {
            texts(&instants(values, zone)?, |at, out| text::push_time(at, Some(zone), out))
        }
        other => Err(unsupported(format!("a cast of {other} to text"))),
    }
}

/// Casts as PostgreSQL does.
pub(crate) fn cast(values: &dyn Array, to: &DataType, zone: Zone) -> Result<ArrayRef, Refusal> {
    let near: ArrayRef = match to {
        _ if !differs(values.data_type(), to, zone) => return plain(values, to),
        _ if to.is_string() => as_text(values, zone)?,
        _ if to.is_integer() => {
            Arc::new(floats(values)?.unary::<_, Float64Type>(f64::round_ties_even))
        }
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => {
            let round = |number| at_decimals(number, i32::from(*scale), f64::round);
            Arc::new(floats(values)?.unary::<_, Float64Type>(round))
        }
        _ if to.is_decimal() => return plain(values, to),
        Interval(_) => Arc::new(intervals(values)?),
        _ if is_instant(to) => Arc::new(instants(values, zone)?),
        _ => Arc::new(locals(values, zone)?),
    };
    plain(&near, to)
}
