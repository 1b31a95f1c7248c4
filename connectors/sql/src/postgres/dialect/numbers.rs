//! PostgreSQL's `numeric`, which is computed here in doubles.
//!
//! Its halves round away from zero, where a double's round to even, and its division keeps the
//! remainder. DataFusion has one type for both, so which a value is, is read from the statement.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::DataType as Arrow;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    Query, Select, SelectItem, SetExpr, Statement, TableAlias, TableFactor, Value, Visitor,
};
use soilflow_tables::Layout;

use crate::refusal::Refusal;
use crate::statement::bare_name;
use crate::walk;

/// Rounds to the 15 digits that a double holds for sure, so that 0.1 + 0.2 is 0.3. A number of
/// seconds since 1970 keeps its microseconds.
pub(super) fn significant(number: f64) -> f64 {
    if number.fract() == 0.0 || !(1e-8..9e9).contains(&number.abs()) {
        return number;
    }
    let scale = 10_f64.powi((14 - number.abs().log10().floor() as i32).max(6));
    (number * scale).round() / scale
}

/// Applies `round` or `trunc` at a decimal place, to the number as it is written.
pub(super) fn at_decimals(number: f64, decimals: i32, whole: fn(f64) -> f64) -> f64 {
    let scale = 10_f64.powi(decimals.abs().min(300));
    // Adding zero takes the sign from a negative zero, which `numeric` does not have.
    match decimals {
        ..0 => whole(significant(number / scale)) * scale + 0.0,
        _ if (number * scale).abs() > 1e15 => number,
        _ => whole(significant(number * scale)) / scale + 0.0,
    }
}

/// `percentile_cont` of some values, between the two nearest. `None` if there are none.
pub(super) fn percentile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let place = share * values.len().checked_sub(1)? as f64;
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    Some(below + place.fract() * (above - below))
}

/// A number's type in PostgreSQL. Arithmetic on two gives the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// An `int`, or no number.
    Other,
    Bigint,
    Numeric,
    Float,
}

/// The classes of the tables' columns, and of those that a statement's subqueries name.
#[derive(Clone)]
pub(crate) struct Classes {
    stored: Arc<HashMap<String, Class>>,
    named: HashMap<String, Class>,
}

/// The plain arguments of a call.
pub(super) fn arguments(call: &Function) -> Vec<&Expr> {
    let FunctionArguments::List(list) = &call.args else { return Vec::new() };
    let plain = list.args.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    plain.collect()
}

impl Classes {
    pub fn of_tables<'a>(layouts: impl Iterator<Item = &'a Layout>) -> Classes {
        let fields = layouts.flat_map(|layout| layout.schema.fields().iter());
        let classes = fields.filter_map(|field| match field.data_type() {
            Arrow::Int64 => Some((field.name().clone(), Class::Bigint)),
            Arrow::Float64 | Arrow::List(_) => Some((field.name().clone(), Class::Float)),
            _ => None,
        });
        // Where tables differ in a name, the floats come last and count.
        let mut classes: Vec<_> = classes.collect();
        classes.sort_by_key(|(_, class)| *class);
        Classes { stored: Arc::new(classes.into_iter().collect()), named: HashMap::new() }
    }

    pub(super) fn in_statement(&self, statement: &Statement) -> Classes {
        let mut finder = Finder { classes: self.clone(), depth: 0 };
        _ = walk::read(statement, &mut finder);
        finder.classes
    }

    fn of_name(&self, name: &str) -> Class {
        let name = name.to_lowercase();
        self.named.get(&name).or(self.stored.get(&name)).copied().unwrap_or(Class::Other)
    }

    fn of_all<'a>(&self, parts: impl IntoIterator<Item = &'a Expr>) -> Class {
        parts.into_iter().map(|part| self.of(part)).max().unwrap_or(Class::Other)
    }

    /// Of an expression, before or after it is rewritten.
    pub(super) fn of(&self, expr: &Expr) -> Class {
        match expr {
            Expr::Identifier(name) => self.of_name(&name.value),
            Expr::CompoundIdentifier(path) => {
                path.last().map_or(Class::Other, |it| self.of_name(&it.value))
            }
            Expr::Value(value) => match &value.value {
                Value::Number(digits, _) if digits.parse::<i32>().is_ok() => Class::Other,
                Value::Number(digits, _) if digits.parse::<i64>().is_ok() => Class::Bigint,
                Value::Number(..) => Class::Numeric,
                _ => Class::Other,
            },
            Expr::Nested(inner)
            | Expr::UnaryOp { expr: inner, .. }
            | Expr::CompoundFieldAccess { root: inner, .. } => self.of(inner),
            Expr::Floor { expr: inner, .. } | Expr::Ceil { expr: inner, .. } => {
                fractional(self.of(inner))
            }
            Expr::BinaryOp { left, op: BinaryOperator::PGExp, right } => {
                fractional(self.of(left).max(self.of(right)))
            }
            Expr::BinaryOp { left, op, right } if is_arithmetic(op) => {
                self.of(left).max(self.of(right))
            }
            Expr::Case { conditions, else_result, .. } => self
                .of_all(conditions.iter().map(|when| &when.result).chain(else_result.as_deref())),
            Expr::Extract { .. } => Class::Numeric,
            Expr::Cast { data_type, .. } => match data_type {
                DataType::BigInt(_) | DataType::Int8(_) => Class::Bigint,
                DataType::Numeric(_) | DataType::Decimal(_) => Class::Numeric,
                DataType::Float(_) | DataType::Float4 | DataType::Float8 => Class::Float,
                DataType::Real | DataType::DoublePrecision => Class::Float,
                _ => Class::Other,
            },
            Expr::Subquery(query) => self.of_column(query, 0),
            Expr::Function(call) => self.of_call(call),
            _ => Class::Other,
        }
    }

    fn of_column(&self, query: &Query, place: usize) -> Class {
        match query.body.as_select().and_then(|select| select.projection.get(place)) {
            Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) => {
                self.of(expr)
            }
            _ => Class::Other,
        }
    }

    fn of_call(&self, call: &Function) -> Class {
        let first = || self.of_all(arguments(call).into_iter().take(1));
        match &*bare_name(&call.name) {
            "count" | "row_number" | "rank" | "dense_rank" => Class::Bigint,
            "pg_numeric" | "pg_extract" => Class::Numeric,
            "sum" => match first() {
                Class::Other => Class::Bigint,
                wider => wider.max(Class::Numeric),
            },
            name if is_mean(name) => first().max(Class::Numeric),
            "round" | "trunc" | "pg_round" | "pg_trunc" if arguments(call).len() == 2 => {
                first().max(Class::Numeric)
            }
            "round" | "trunc" | "pg_round" | "pg_trunc" | "ceiling" | "sign" | "signum"
            | "sqrt" | "exp" | "ln" | "log" | "power" | "pow" => {
                fractional(self.of_all(arguments(call)))
            }
            "min" | "max" | "abs" | "nullif" | "lag" | "lead" | "first_value" | "last_value"
            | "nth_value" | "unnest" => first(),
            "coalesce" | "greatest" | "least" | "mod" => self.of_all(arguments(call)),
            "date_part" | "pg_date_part" | "pg_round_even" | "pg_percentile"
            | "percentile_cont" | "percent_rank" | "cume_dist" | "corr" | "covar_pop"
            | "covar_samp" | "random" | "pi" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan"
            | "atan2" | "degrees" | "radians" | "cbrt" => Class::Float,
            name if name.starts_with("regr_") => Class::Float,
            _ => Class::Other,
        }
    }
}

/// Of a function that has no form for integers.
fn fractional(argument: Class) -> Class {
    if argument == Class::Numeric { argument } else { Class::Float }
}

pub(super) fn is_arithmetic(op: &BinaryOperator) -> bool {
    use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus};
    matches!(op, Plus | Minus | Multiply | Divide | Modulo)
}

/// Whether an aggregate divides.
pub(super) fn is_mean(name: &str) -> bool {
    name == "avg" || name.starts_with("stddev") || name.starts_with("var")
}

struct Finder {
    classes: Classes,
    depth: usize,
}

impl Finder {
    /// Notes the names that follow a query's own, as in `(VALUES (2.5)) AS given (rate)`.
    fn rename(&mut self, query: &Query, alias: &TableAlias) {
        for (place, column) in alias.columns.iter().enumerate() {
            let class = match &*query.body {
                SetExpr::Values(values) => {
                    self.classes.of_all(values.rows.iter().filter_map(|row| row.get(place)))
                }
                _ => self.classes.of_column(query, place),
            };
            self.classes.named.insert(column.name.value.to_lowercase(), class);
        }
    }
}

impl Visitor for Finder {
    type Break = Refusal;

    fn post_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Refusal> {
        if let TableFactor::Derived { subquery, alias: Some(alias), .. } = table {
            self.rename(subquery, alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Refusal> {
        for named in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.rename(&named.query, &named.alias);
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Refusal> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    /// The queries that it reads from have been visited by now.
    fn post_visit_select(&mut self, select: &Select) -> ControlFlow<Refusal> {
        for item in select.projection.iter().filter(|_| self.depth > 1) {
            if let SelectItem::ExprWithAlias { expr, alias } = item {
                let class = self.classes.of(expr);
                self.classes.named.insert(alias.value.to_lowercase(), class);
            }
        }
        ControlFlow::Continue(())
    }
}
