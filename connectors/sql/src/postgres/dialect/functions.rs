//! The functions that rewritten statements and plans call.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Float64Type, TimestampMicrosecondType};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

use super::casts::{self, INTERVAL, LOCAL, floats, instant_type};
use super::numbers::{at_decimals, percentile, significant};
use super::{Zone, times, to_char, unsupported};
use crate::refusal::Refusal;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Cast(DataType),
    /// Arithmetic on integers that fails where it would wrap around.
    Checked(Operator),
    /// Its argument, unless that is infinite or no number.
    Finite,
    /// An instant plus or minus an interval.
    Shift(Operator),
    /// An interval times or over a number.
    Scale(Operator),
    Length,
    /// A number as a `numeric`. Times and intervals stay as they are.
    Numeric,
    Round,
    RoundEven,
    Trunc,
    /// Of a list of values.
    Percentile,
    FromEpoch,
    DateTrunc,
    DatePart,
    AtTimeZone,
    ToChar {
        is_numeric: bool,
    },
}

/// Those that `syntax` calls by name.
pub(super) fn named(zone: Zone) -> impl Iterator<Item = ScalarUDF> {
    [
        ("pg_numeric", Operation::Numeric),
        ("pg_round", Operation::Round),
        ("pg_round_even", Operation::RoundEven),
        ("pg_trunc", Operation::Trunc),
        ("pg_percentile", Operation::Percentile),
        ("pg_to_timestamp", Operation::FromEpoch),
        ("pg_date_trunc", Operation::DateTrunc),
        ("pg_date_part", Operation::DatePart),
        ("pg_extract", Operation::DatePart),
        ("pg_timezone", Operation::AtTimeZone),
        ("pg_to_char", Operation::ToChar { is_numeric: false }),
        ("pg_numeric_to_char", Operation::ToChar { is_numeric: true }),
    ]
    .into_iter()
    .map(move |(name, operation)| operation.function(name.into(), zone))
}

impl Operation {
    fn function(self, name: String, zone: Zone) -> ScalarUDF {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Function { name, operation: self, zone, signature }.into()
    }

    pub fn call(self, zone: Zone, arguments: Vec<Expr>) -> Expr {
        let name = format!("{self:?}");
        self.function(name, zone).call(arguments)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    name: String,
    operation: Operation,
    zone: Zone,
    signature: Signature,
}

impl Function {
    fn misused(&self) -> Refusal {
        unsupported(format!("{} with these arguments", self.name.trim_start_matches("pg_")))
    }

    fn apply(&self, given: &[ColumnarValue]) -> Result<ArrayRef, Refusal> {
        // A unit, a pattern or a zone is the same for all rows.
        let constant = |index: usize| match &given[index] {
            ColumnarValue::Scalar(text) => {
                text.try_as_str().flatten().ok_or_else(|| self.misused())
            }
            ColumnarValue::Array(_) => Err(self.misused()),
        };
        let is_constant = |index: usize| match self.operation {
            Operation::DateTrunc | Operation::DatePart | Operation::AtTimeZone => index != 1,
            Operation::ToChar { .. } => index != 0,
            _ => false,
        };
        let varying = given.iter().enumerate().filter(|(index, _)| !is_constant(*index));
        let values =
            ColumnarValue::values_to_arrays(&Vec::from_iter(varying.map(|it| it.1.clone())))?;
        let zone = self.zone;
        let each = |apply: fn(f64) -> f64| -> Result<ArrayRef, Refusal> {
            Ok(Arc::new(floats(&values[0])?.unary::<_, Float64Type>(apply)))
        };
        Ok(match (&self.operation, given.len()) {
            (Operation::Cast(to), 1) => casts::cast(&values[0], to, zone)?,
            (Operation::Checked(Operator::Plus), 2) => numeric::add(&values[0], &values[1])?,
            (Operation::Checked(Operator::Minus), 2) => numeric::sub(&values[0], &values[1])?,
            (Operation::Checked(_), 2) => numeric::mul(&values[0], &values[1])?,
            (Operation::Finite, 1) => {
                let numbers = values[0].as_primitive::<Float64Type>();
                if numbers.iter().flatten().any(|number| !number.is_finite()) {
                    let message = "division by zero, or an argument outside a function's range";
                    return Err(Refusal::new("22012", message));
                }
                values[0].clone()
            }
            (Operation::Shift(op), 2) => {
                let sign = if *op == Operator::Minus { -1 } else { 1 };
                casts::plain(
                    &times::shift(&values[0], &values[1], sign, zone)?,
                    values[0].data_type(),
                )?
            }
            (Operation::Scale(Operator::Divide), 2) => {
                times::scale(&values[0], &values[1], |a, b| a / b)?
            }
            (Operation::Scale(_), 2) => times::scale(&values[0], &values[1], |a, b| a * b)?,
            (Operation::Length, 1) => times::length(&values[0])?,
            (Operation::Numeric, 1) if values[0].data_type().is_temporal() => values[0].clone(),
            (Operation::Numeric, 1) => each(|number| significant(number) + 0.0)?,
            (Operation::RoundEven, 1) => each(f64::round_ties_even)?,
            (Operation::Round, 1) => each(|number| at_decimals(number, 0, f64::round))?,
            (Operation::Trunc, 1) => each(|number| at_decimals(number, 0, f64::trunc))?,
            (operation @ (Operation::Round | Operation::Trunc), 2) => {
                let whole = if *operation == Operation::Round { f64::round } else { f64::trunc };
                let (numbers, decimals) = (floats(&values[0])?, floats(&values[1])?);
                let rounded = numbers
                    .iter()
                    .zip(&decimals)
                    .map(|(number, decimals)| Some(at_decimals(number?, decimals? as i32, whole)));
                Arc::new(rounded.collect::<Float64Array>())
            }
            (Operation::Percentile, 2) => {
                let lists =
                    values[0].as_list_opt::<i32>().filter(|it| it.value_type().is_numeric());
                let (lists, shares) = (lists.ok_or_else(|| self.misused())?, floats(&values[1])?);
                let mut found = Vec::new();
                for pair in lists.iter().zip(&shares) {
                    found.push(match pair {
                        (Some(list), Some(share @ 0.0..=1.0)) => {
                            percentile(floats(&list)?.iter().flatten().collect(), share)
                        }
                        (Some(_), Some(_)) => return Err(self.misused()),
                        _ => None,
                    });
                }
                Arc::new(Float64Array::from(found))
            }
            (Operation::FromEpoch, 1) => {
                let micros = |seconds: f64| (seconds * 1e6).round_ties_even() as i64;
                let times = floats(&values[0])?.unary::<_, TimestampMicrosecondType>(micros);
                Arc::new(times.with_timezone("UTC"))
            }
            (Operation::DateTrunc, 2) => Arc::new(times::truncate(constant(0)?, &values[0], zone)?),
            (Operation::DateTrunc, 3) => {
                let (instants, there) =
                    (casts::instants(&values[0], zone)?, Zone::of_argument(constant(2)?)?);
                Arc::new(times::truncate(constant(0)?, &instants, there)?)
            }
            (Operation::DatePart, 2) => Arc::new(times::part(constant(0)?, &values[0], zone)?),
            (Operation::AtTimeZone, 2) => {
                Arc::new(times::at_zone(&values[0], Zone::of_argument(constant(0)?)?, zone)?)
            }
            (Operation::ToChar { is_numeric }, 2) => {
                to_char::to_char(&values[0], constant(1)?, *is_numeric, zone)?
            }
            _ => return Err(self.misused()),
        })
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(match (&self.operation, types) {
            (Operation::Cast(to), _) => to.clone(),
            (Operation::Checked(_) | Operation::Shift(_), [first, _]) => first.clone(),
            (Operation::Scale(_), _) => INTERVAL,
            (Operation::Length, _) => DataType::Int64,
            (Operation::Numeric, [own]) if own.is_temporal() => own.clone(),
            (Operation::DateTrunc, [_, DataType::Timestamp(_, None)]) => LOCAL,
            (Operation::DateTrunc | Operation::FromEpoch, _) => instant_type(),
            (Operation::AtTimeZone, [_, DataType::Timestamp(_, None)]) => instant_type(),
            (Operation::AtTimeZone, _) => LOCAL,
            (Operation::ToChar { .. }, _) => DataType::Utf8,
            _ => DataType::Float64,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let result = self.apply(&call.args)?;
        Ok(match call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
            false => ColumnarValue::Array(result),
        })
    }
}
