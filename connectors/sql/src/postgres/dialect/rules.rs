//! The rewrites that depend on types.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Between, BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, binary_expr, cast, lit, when,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::casts::{self, INTERVAL, LOCAL, instant_type, is_instant, is_local, is_span};
use super::functions::Operation;
use super::{Zone, unsupported};

/// PostgreSQL refuses an argument for which these have no finite value.
const PARTIAL_FUNCTIONS: [&str; 9] =
    ["sqrt", "ln", "log", "log10", "exp", "power", "asin", "acos", "acosh"];

#[derive(Debug)]
pub(super) struct Rules(pub Zone);

/// What changes an operator's type, and so must be known while the statement is planned.
impl ExprPlanner for Rules {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Divide, Minus, Multiply, Plus, StringConcat};
        let (Ok(a), Ok(b)) = (expr.left.get_type(schema), expr.right.get_type(schema)) else {
            return Ok(PlannerResult::Original(expr));
        };
        let RawBinaryExpr { op, left, right } = expr;
        let scale = |op, span, factor| {
            Ok(PlannerResult::Planned(Operation::Scale(op).call(self.0, vec![span, factor])))
        };
        match op {
            Multiply if is_span(&a) && b.is_numeric() => {
                return scale(Operator::Multiply, left, right);
            }
            Multiply if a.is_numeric() && is_span(&b) => {
                return scale(Operator::Multiply, right, left);
            }
            Divide if is_span(&a) && b.is_numeric() => return scale(Operator::Divide, left, right),
            _ => {}
        }
        let fitted = |operand: Expr, own: &DataType, other: &DataType| match own {
            _ if op == StringConcat => operand,
            // Arrow would drop the hours that are added to a date.
            DataType::Date32 if is_span(other) && matches!(op, Plus | Minus) => {
                cast(operand, LOCAL)
            }
            DataType::Float32 if other.is_integer() => cast(operand, DataType::Float64),
            _ if is_local(own) && is_instant(other) => cast(operand, instant_type()),
            _ if own.is_string() && (is_span(other) || op == Plus && other.is_temporal()) => {
                cast(operand, INTERVAL)
            }
            _ => operand,
        };
        let (left, right) = (fitted(left, &a, &b), fitted(right, &b, &a));
        Ok(PlannerResult::Original(RawBinaryExpr { op, left, right }))
    }
}

/// What keeps its type. This comes after DataFusion's coercion, so every implied cast is there to see.
impl AnalyzerRule for Rules {
    fn name(&self) -> &str {
        "postgres_semantics"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite = |node: LogicalPlan| {
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let is_sort = matches!(node, LogicalPlan::Sort(_));
            let is_projection = matches!(node, LogicalPlan::Projection(_));
            let rewritten = node.map_expressions(|mut expr| {
                if is_projection && drops_zone(&expr, &schema) {
                    return Err(unsupported("a column of times with and without a zone").into());
                }
                if is_sort && is_interval(&expr, &schema) {
                    expr = Operation::Length.call(self.0, vec![expr]);
                }
                let name = names.save(&expr);
                let rewritten = expr.transform_up(|part| {
                    Ok(match self.rewritten(&part, &schema)? {
                        Some(new) => Transformed::yes(new),
                        None => Transformed::no(part),
                    })
                })?;
                Ok(rewritten.update_data(|expr| name.restore(expr)))
            })?;
            rewritten.map_data(LogicalPlan::recompute_schema)
        };
        Ok(plan.transform_up_with_subqueries(rewrite)?.data)
    }
}

/// The difference of two times is not one of these, and Arrow orders it rightly.
fn is_interval(expr: &Expr, schema: &DFSchema) -> bool {
    matches!(expr.get_type(schema), Ok(DataType::Interval(_)))
}

fn picks_an_extreme(expr: &Expr) -> bool {
    match expr {
        Expr::ScalarFunction(call) => matches!(call.name(), "greatest" | "least"),
        Expr::AggregateFunction(call) => matches!(call.func.name(), "min" | "max"),
        _ => false,
    }
}

/// Whether DataFusion has made instants fit dates, as in a union. No cast that is written has nanoseconds.
fn drops_zone(expr: &Expr, schema: &DFSchema) -> bool {
    match expr {
        Expr::Alias(alias) => drops_zone(&alias.expr, schema),
        Expr::Case(case) => {
            let results = case.when_then_expr.iter().map(|(_, then)| then);
            results.chain(&case.else_expr).any(|result| drops_zone(result, schema))
        }
        Expr::ScalarFunction(call) if matches!(call.name(), "coalesce" | "greatest" | "least") => {
            call.args.iter().any(|argument| drops_zone(argument, schema))
        }
        Expr::Cast(cast) => {
            *cast.field.data_type() == DataType::Timestamp(TimeUnit::Nanosecond, None)
                && cast.expr.get_type(schema).is_ok_and(|from| is_instant(&from))
        }
        _ => false,
    }
}

impl Rules {
    fn rewritten(&self, expr: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
        let zone = self.0;
        let call = |operation: Operation, arguments: &[&Expr]| {
            operation.call(zone, arguments.iter().map(|argument| (*argument).clone()).collect())
        };
        let length = |span: &Expr| Box::new(call(Operation::Length, &[span]));
        Ok(match expr {
            Expr::Cast(cast) => {
                let (from, to) = (cast.expr.get_type(schema)?, cast.field.data_type());
                if let (DataType::List(from), DataType::List(to)) = (&from, to)
                    && casts::differs(from.data_type(), to.data_type(), zone)
                {
                    return Err(unsupported("this cast of an array").into());
                }
                casts::differs(&from, to, zone)
                    .then(|| call(Operation::Cast(to.clone()), &[&cast.expr]))
            }
            Expr::Between(Between { expr, negated, low, high }) if is_interval(expr, schema) => {
                Some(Expr::Between(Between::new(length(expr), *negated, length(low), length(high))))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                use Operator::{
                    Divide, Eq, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, NotEq, Plus,
                };
                if op.is_logic_operator() {
                    return Ok(None);
                }
                let (a, b) = (left.get_type(schema)?, right.get_type(schema)?);
                let is_zoned = zone != Zone::UTC;
                match op {
                    Plus | Minus | Multiply if a.is_integer() && a == b => {
                        Some(call(Operation::Checked(*op), &[left, right]))
                    }
                    Divide | Modulo if a == DataType::Float64 => {
                        Some(call(Operation::Finite, &[expr]))
                    }
                    Plus | Minus if is_zoned && is_instant(&a) && is_span(&b) => {
                        Some(call(Operation::Shift(*op), &[left, right]))
                    }
                    Plus if is_zoned && is_span(&a) && is_instant(&b) => {
                        Some(call(Operation::Shift(*op), &[right, left]))
                    }
                    Eq | NotEq | Lt | LtEq | Gt | GtEq if is_interval(left, schema) => {
                        Some(binary_expr(*length(left), *op, *length(right)))
                    }
                    _ => None,
                }
            }
            _ if picks_an_extreme(expr) && is_interval(expr, schema) => {
                return Err(unsupported("the least or greatest of such intervals").into());
            }
            Expr::ScalarFunction(function) if PARTIAL_FUNCTIONS.contains(&function.name()) => {
                (expr.get_type(schema)? == DataType::Float64)
                    .then(|| call(Operation::Finite, &[expr]))
            }
            Expr::ScalarFunction(function) if function.name().starts_with("concat") => {
                let mut function = function.clone();
                for argument in &mut function.args {
                    // These write a boolean as a result does, and not as a cast to text does.
                    if let Expr::Cast(to_text) = argument
                        && to_text.expr.get_type(schema)? == DataType::Boolean
                    {
                        let truth = (*to_text.expr).clone();
                        *to_text.expr =
                            when(truth.clone(), lit("t")).when(!truth, lit("f")).end()?;
                    }
                }
                Some(Expr::ScalarFunction(function))
            }
            _ => None,
        })
    }
}
