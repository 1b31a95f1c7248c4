//! From a statement to a stream of rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::execution::context::SQLOptions;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::physical_plan::execute_stream;
use datafusion::sql::parser;
use datafusion::sql::sqlparser::ast::Statement;

use crate::guard::{self, Budget};
use crate::refusal::Refusal;
use crate::{statement, wording};

/// The only way from a statement to a plan, and so the one place that keeps SQL read-only.
pub(crate) async fn logical(
    state: &SessionState,
    statement: Statement,
) -> Result<LogicalPlan, Refusal> {
    statement::admit(&statement)?;
    let planned = state.statement_to_plan(parser::Statement::Statement(statement.clone().into()));
    let plan = planned.await.map_err(|error| {
        let call = wording::call_at_fault(&error, &statement);
        let Refusal { code, message } = error.into();
        Refusal::new(code, call.map(|call| format!("in {call}: ")).unwrap_or_default() + &message)
    })?;
    // `SELECT INTO` looks like a read until it is planned.
    let read_only =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(|_| Refusal::read_only())?;
    Ok(plan)
}

/// Each parameter, with the type that its place calls for if that is known.
pub(crate) fn parameters(plan: &LogicalPlan) -> Result<HashMap<String, Option<FieldRef>>, Refusal> {
    let mut parameters = plan.get_parameter_fields()?;
    let mut infer = |expr: &Expr, wanted: &DataType| {
        if let Expr::Placeholder(parameter) = expr {
            let known = parameters.entry(parameter.id.clone()).or_default();
            known.get_or_insert_with(|| Field::new("", wanted.clone(), true).into());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    // DataFusion infers nothing from `LIMIT $1`, a cast or `= ANY($1)`.
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| match node {
            LogicalPlan::Limit(_) => infer(expr, &DataType::Int64),
            _ => expr.apply(|part| match part {
                Expr::Cast(cast) => infer(&cast.expr, cast.field.data_type()),
                Expr::ScalarFunction(call) if call.name() == "array_has" => {
                    let columns = merge_schema(&node.inputs());
                    match call.args.get(1).map(|item| item.get_type(&columns)) {
                        Some(Ok(item)) => infer(&call.args[0], &DataType::new_list(item, true)),
                        _ => Ok(TreeNodeRecursion::Continue),
                    }
                }
                _ => Ok(TreeNodeRecursion::Continue),
            }),
        })
    })?;
    Ok(parameters)
}

/// Gives the parameters their values.
pub(crate) fn bind(plan: LogicalPlan, values: Vec<ScalarValue>) -> Result<LogicalPlan, Refusal> {
    let types = parameters(&plan)?;
    if types.is_empty() {
        return Ok(plan);
    }
    let fitted = (1..).zip(values).map(|(number, value)| match types.get(&format!("${number}")) {
        Some(Some(wanted)) => fit(value, wanted.data_type()),
        _ => Ok(value),
    });
    let values = ParamValues::from(fitted.collect::<Result<Vec<_>, _>>()?);
    Ok(plan.replace_params_with_values(&values)?)
}

/// Text is read as the type that its place calls for. Other values change type only without loss,
/// so that `count < $1` does not round 2.5.
fn fit(value: ScalarValue, wanted: &DataType) -> Result<ScalarValue, Refusal> {
    match value.cast_to(wanted) {
        _ if wanted.is_null() => Ok(value),
        cast if value.data_type() == DataType::Utf8 => Ok(cast?),
        Ok(cast) if cast.cast_to(&value.data_type()).is_ok_and(|back| back == value) => Ok(cast),
        _ => Ok(value),
    }
}

/// Optimises a plan and starts it, within the budget.
pub(crate) async fn execute(
    state: &SessionState,
    plan: &LogicalPlan,
    budget: &Arc<Budget>,
) -> Result<SendableRecordBatchStream, Refusal> {
    guard::refuse_unbounded(plan, budget)?;
    let plan = guard::check_windows(guard::check_joins(state.optimize(plan)?)?)?;
    guard::refuse_wide_constants(&plan, budget)?;
    let physical = state.query_planner().create_physical_plan(&plan, state).await?;

    let mut environment = state.runtime_env().as_ref().clone();
    environment.memory_pool = budget.clone();
    let context = TaskContext::from(state).with_runtime(Arc::new(environment));
    Ok(execute_stream(guard::add_checkpoints(physical, budget)?, Arc::new(context))?)
}
