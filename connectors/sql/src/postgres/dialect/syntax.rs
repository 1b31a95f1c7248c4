//! The rewrites that a statement's text decides, and what is refused for having another meaning.

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, CharacterLength, DataType, ExactNumberInfo, Expr,
    Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Interval, ObjectName,
    Statement, Subscript, TimezoneInfo, UnaryOperator, Value,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::numbers::{Class, Classes, arguments, is_arithmetic, is_mean};
use super::{Zone, clauses, to_char, unsupported};
use crate::refusal::Refusal;
use crate::statement::{self, bare_name};
use crate::walk;

/// A rounded number is shown with its decimals up to here, and a `numeric` has at most 38 digits.
const MOST_DECIMALS: u8 = 15;

/// Rewrites a statement for [`super::session`].
pub(crate) fn rewrite(
    statement: &mut Statement,
    columns: &Classes,
    zone: Zone,
) -> Result<(), Refusal> {
    // Rewriting copies what it wraps, which takes long where that is nested too deeply.
    statement::admit(statement)?;
    clauses::rewrite(statement, zone)?;
    let rewriter = Rewriter { classes: columns.in_statement(statement) };
    walk::replace(statement, |expr| rewriter.rewritten(expr))
}

/// An expression, with one of the parts in place of each `_`.
pub(super) fn fill(template: &str, parts: &[&Expr]) -> Result<Option<Expr>, Refusal> {
    let parser = Parser::new(&PostgreSqlDialect {}).try_with_sql(template);
    let mut filled = parser.and_then(|mut it| it.parse_expr()).map_err(Refusal::internal)?;
    let mut parts = parts.iter();
    walk::replace(&mut filled, |expr| match expr {
        Expr::Identifier(name) if name.value == "_" => Ok(parts.next().copied().cloned()),
        _ => Ok(None),
    })?;
    Ok(Some(filled))
}

fn text_of(expr: &Expr) -> Option<String> {
    let Expr::Value(value) = expr else { return None };
    value.clone().into_string()
}

fn quoted(text: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_string()))
}

/// The parts that an expression turns into text.
fn written_as_text(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Cast { expr, data_type: DataType::Text | DataType::Varchar(_), .. } => vec![&**expr],
        Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => vec![&**left, &**right],
        Expr::Function(call) if bare_name(&call.name).starts_with("concat") => arguments(call),
        _ => Vec::new(),
    }
}

fn is_negative(access: &AccessExpr) -> bool {
    matches!(access, AccessExpr::Subscript(Subscript::Index { index: Expr::UnaryOp { .. } }))
}

struct Rewriter {
    classes: Classes,
}

impl Rewriter {
    /// What an expression becomes, once its parts have been rewritten. `None` if it stays.
    fn rewritten(&self, expr: &Expr) -> Result<Option<Expr>, Refusal> {
        if written_as_text(expr).into_iter().any(|number| self.has_unknown_decimals(number)) {
            return Err(unsupported("the text of a numeric that is not rounded to some decimals"));
        }
        match expr {
            Expr::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, ..
            } => self.cast(expr, data_type),
            Expr::TypedString(typed) => {
                self.cast(&Expr::Value(typed.value.clone()), &typed.data_type)
            }
            Expr::AtTimeZone { timestamp, time_zone } => {
                fill("pg_timezone(_, _)", &[time_zone, timestamp])
            }
            Expr::Extract { field, expr, .. } => fill("pg_extract(_, _)", &[&quoted(field), expr]),
            Expr::BinaryOp { left, op, right }
                if is_arithmetic(op) && self.classes.of(expr) == Class::Numeric =>
            {
                match op {
                    // Neither as integers, nor to the few decimals that Arrow would keep.
                    BinaryOperator::Divide => fill("pg_numeric(pg_numeric(_) / _)", &[left, right]),
                    _ => fill("pg_numeric(_)", &[expr]),
                }
            }
            // A sign binds more tightly than a power, but is parsed as if it did not.
            Expr::UnaryOp { op: UnaryOperator::Minus, expr: inner } => match &**inner {
                Expr::BinaryOp { left, op: BinaryOperator::PGExp, right } => {
                    fill("power(-_, _)", &[left, right])
                }
                _ => Ok(None),
            },
            // DataFusion's gives false where a NULL in the array makes it unknown.
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => Ok(match &**right {
                Expr::Array(array) if !array.elem.is_empty() => Some(Expr::InList {
                    expr: left.clone(),
                    list: array.elem.clone(),
                    negated: false,
                }),
                _ => None,
            }),
            // It takes NULLs in them for equal.
            Expr::InList { expr: row, .. } | Expr::BinaryOp { left: row, .. }
                if matches!(**row, Expr::Tuple(_)) =>
            {
                Err(unsupported("a comparison of rows, unlike one of each column,"))
            }
            Expr::CompoundFieldAccess { access_chain, .. }
                if access_chain.iter().any(is_negative) =>
            {
                Err(unsupported("a negative subscript"))
            }
            Expr::Interval(Interval { value, leading_field: Some(_), .. })
                if value.to_string().contains('.') =>
            {
                Err(unsupported(expr))
            }
            Expr::SimilarTo { .. } => Err(unsupported("SIMILAR TO, unlike LIKE and ~,")),
            Expr::Function(call) => self.call(call, expr),
            _ => Ok(None),
        }
    }

    /// Whether PostgreSQL would write zeros at the end of a rewritten number, which a double lacks.
    fn has_unknown_decimals(&self, number: &Expr) -> bool {
        match number {
            Expr::Nested(inner) => self.has_unknown_decimals(inner),
            Expr::Value(value) => {
                matches!(&value.value, Value::Number(digits, _) if digits.contains('.') && digits.ends_with('0'))
            }
            Expr::Function(call) => match (bare_name(&call.name).as_str(), arguments(call).first())
            {
                ("pg_numeric", Some(Expr::BinaryOp { .. })) => true,
                ("pg_extract", Some(part)) => {
                    let part = part.to_string().to_lowercase();
                    part.contains("epoch") || part.contains("second")
                }
                (name, _) => is_mean(name) && self.classes.of(number) == Class::Numeric,
            },
            _ => false,
        }
    }

    fn cast(&self, value: &Expr, to: &DataType) -> Result<Option<Expr>, Refusal> {
        let template = match to {
            DataType::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..)) => {
                "_::float8".into()
            }
            DataType::Numeric(ExactNumberInfo::None) | DataType::Decimal(ExactNumberInfo::None) => {
                "pg_numeric(_::float8)".into()
            }
            DataType::SmallInt(_)
            | DataType::Int(_)
            | DataType::Integer(_)
            | DataType::BigInt(_)
            | DataType::Int2(_)
            | DataType::Int4(_)
            | DataType::Int8(_)
                if self.classes.of(value) == Class::Numeric =>
            {
                format!("pg_round(_)::{to}")
            }
            DataType::Timestamp(precision, zone) => {
                let is_instant = matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone);
                let exact = if is_instant { "_::timestamptz(6)" } else { "_::timestamp(6)" };
                match precision {
                    None | Some(6..) => exact.into(),
                    Some(0) => {
                        format!("pg_date_trunc('second', {exact} + interval '500 milliseconds')")
                    }
                    Some(3) => format!(
                        "pg_date_trunc('millisecond', {exact} + interval '500 microseconds')"
                    ),
                    Some(_) => return Err(unsupported(to)),
                }
            }
            DataType::Varchar(Some(CharacterLength::IntegerLength { length, .. })) => {
                format!("left(_::text, {length})")
            }
            DataType::Char(_) => return Err(unsupported("a cast to char, unlike one to text,")),
            // A bare number is of seconds, and not of months as in Arrow's cast.
            DataType::Interval { fields: None, .. }
                if text_of(value).is_some_and(|text| text.trim().parse::<f64>().is_ok()) =>
            {
                "_::float8 * interval '1 second'".into()
            }
            _ => return Ok(None),
        };
        fill(&template, &[value])
    }

    fn call(&self, call: &Function, whole: &Expr) -> Result<Option<Expr>, Refusal> {
        let (name, given) = (bare_name(&call.name), arguments(call));
        let is_numeric =
            given.first().is_some_and(|first| self.classes.of(first) == Class::Numeric);
        let renamed = |name: &str| {
            let name = ObjectName::from(vec![Ident::new(name)]);
            Ok(Some(Expr::Function(Function { name, ..call.clone() })))
        };
        match (name.as_str(), given.as_slice()) {
            ("date_trunc" | "date_part" | "timezone", _) => renamed(&format!("pg_{name}")),
            ("to_char", _) => renamed(if is_numeric { "pg_numeric_to_char" } else { "pg_to_char" }),
            ("now" | "current_timestamp" | "transaction_timestamp", []) => {
                fill("now()::timestamptz(6)", &[])
            }
            ("current_date" | "today", []) => fill("now()::timestamptz(6)::date", &[]),
            ("localtimestamp", []) => fill("now()::timestamptz(6)::timestamp(6)", &[]),
            ("date", [time]) => fill("_::date", &[time]),
            ("to_timestamp", [_]) => renamed("pg_to_timestamp"),
            ("to_date" | "to_timestamp", [text, pattern]) => {
                let format = text_of(pattern).as_deref().and_then(to_char::reading_format);
                let format = format.ok_or_else(|| unsupported(format!("{name} with {pattern}")))?;
                let template = match name.as_str() {
                    "to_date" => "to_date(_, _)",
                    _ => "pg_timezone('UTC', to_timestamp(_, _))::timestamptz(6)",
                };
                fill(template, &[text, &quoted(format)])
            }
            ("round", [_]) => renamed(if is_numeric { "pg_round" } else { "pg_round_even" }),
            ("round" | "trunc", [number, decimals]) => {
                let rounded = format!("pg_{name}(_, _)");
                let shown =
                    decimals.to_string().parse::<u8>().ok().filter(|it| *it <= MOST_DECIMALS);
                match shown.filter(|_| self.classes.of(number) != Class::Float) {
                    Some(shown) => {
                        fill(&format!("{rounded}::numeric(38, {shown})"), &[number, decimals])
                    }
                    None => fill(&rounded, &[number, decimals]),
                }
            }
            ("trunc", [_]) if is_numeric => renamed("pg_trunc"),
            ("ceiling", [number]) => fill("ceil(_)", &[number]),
            ("sign", [_]) => renamed("signum"),
            // DataFusion's cuts the weight between two values to six digits.
            ("percentile_cont", [share]) if call.over.is_none() && call.within_group.len() == 1 => {
                let key = &call.within_group[0];
                let at = if key.options.asc == Some(false) { "1 - _" } else { "_" };
                let always = Expr::value(Value::Boolean(true));
                let template = format!("pg_percentile(array_agg(_) FILTER (WHERE _), {at})");
                fill(&template, &[&key.expr, call.filter.as_deref().unwrap_or(&always), share])
            }
            ("array_length", _) => fill("nullif(_::int, 0)", &[whole]),
            ("mod", [a, b]) => fill("_ % _", &[a, b]),
            // DataFusion's are unsigned, and their quotients would have decimals.
            ("row_number" | "rank" | "dense_rank", _) => fill("_::bigint", &[whole]),
            ("ntile" | "cardinality" | "array_position", _) => fill("_::int", &[whole]),
            ("current_time" | "generate_series", _) => Err(unsupported(format!("{name} here"))),
            (mean, [number]) if is_mean(mean) && (is_numeric || mean == "variance") => {
                let mut call = call.clone();
                if mean == "variance" {
                    call.name = ObjectName::from(vec![Ident::new("var_samp")]);
                }
                // Arrow's mean of decimals has only four more of them.
                if let (FunctionArguments::List(list), true) = (&mut call.args, is_numeric) {
                    let double = fill("pg_numeric(_)", &[number])?.map(FunctionArgExpr::Expr);
                    list.args = double.map(FunctionArg::Unnamed).into_iter().collect();
                }
                Ok(Some(Expr::Function(call)))
            }
            _ => Ok(None),
        }
    }
}
