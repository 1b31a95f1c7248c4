//! Times that are written without seconds, such as `'2026-05-01 06:00'`, which Arrow cannot read.

use arrow::datatypes::DataType::Timestamp;
use chrono::NaiveDateTime;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, TryCast};
use datafusion::optimizer::AnalyzerRule;

/// Adds the seconds to each constant that is read as a time. It follows DataFusion's coercion, so
/// every implied cast is there to see, and text that stays text is left alone.
#[derive(Debug)]
pub(crate) struct AddSeconds;

impl AnalyzerRule for AddSeconds {
    fn name(&self) -> &str {
        "add_seconds"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite = |node: LogicalPlan| {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                if expr.try_as_col().is_some() {
                    return Ok(Transformed::no(expr));
                }
                let name = names.save(&expr);
                let rewritten = expr.transform_up(|mut part| {
                    let is_changed = read_as_time(&mut part).and_then(add_seconds).is_some();
                    Ok(Transformed::new_transformed(part, is_changed))
                })?;
                Ok(rewritten.update_data(|expr| name.restore(expr)))
            })
        };
        Ok(plan.transform_up_with_subqueries(rewrite)?.data)
    }
}

/// The part of an expression that it reads as a time, in no format of the user's.
fn read_as_time(expr: &mut Expr) -> Option<&mut Expr> {
    match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => {
            matches!(field.data_type(), Timestamp(..)).then_some(&mut **expr)
        }
        Expr::ScalarFunction(call) => {
            let parses = call.name().starts_with("to_timestamp") || call.name() == "to_unixtime";
            if parses && call.args.len() == 1 { call.args.first_mut() } else { None }
        }
        _ => None,
    }
}

/// `None` if the expression is no time that lacks them.
fn add_seconds(expr: &mut Expr) -> Option<()> {
    let Expr::Literal(ScalarValue::Utf8(Some(text)) | ScalarValue::Utf8View(Some(text)), _) = expr
    else {
        return None;
    };
    let read = |format| NaiveDateTime::parse_and_remainder(text, format).ok();
    let (time, zone) = read("%Y-%m-%d %H:%M").or_else(|| read("%Y-%m-%dT%H:%M"))?;
    // With fewer digits, `12-05-26` would be of the year 12.
    let has_year = text.get(..4).is_some_and(|year| year.parse::<u16>().is_ok());
    if !has_year || zone.starts_with(':') {
        return None;
    }
    *text = format!("{time}{zone}");
    Some(())
}
