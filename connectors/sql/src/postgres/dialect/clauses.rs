//! The clauses that DataFusion would read with another meaning: mended, or else refused.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Join,
    JoinConstraint, JoinOperator, NamedWindowDefinition, NamedWindowExpr, Query, Select, SetExpr,
    SetOperator, SetQuantifier, Statement, TableFactor, VisitorMut, WindowFrameBound,
    WindowFrameUnits, WindowSpec, WindowType,
};

use super::syntax::fill;
use super::{Zone, unsupported};
use crate::refusal::Refusal;
use crate::statement::bare_name;
use crate::walk::{self, flow};

const LOSES_KEYS: &str = "a RIGHT or FULL JOIN with USING, unlike one with ON,";

pub(super) fn rewrite(statement: &mut Statement, zone: Zone) -> Result<(), Refusal> {
    let mut clauses =
        Clauses { zone, windows: Vec::new(), queries: 0, has_inner_order: false, has_list: false };
    walk::edit(statement, &mut clauses)?;
    // DataFusion drops the sort beneath an aggregate.
    match clauses.has_inner_order && clauses.has_list {
        true => {
            Err(unsupported("beside a sorted subquery, array_agg or string_agg with no ORDER BY"))
        }
        false => Ok(()),
    }
}

struct Clauses {
    zone: Zone,
    /// The named windows of each `SELECT` that is being visited, the outermost first.
    windows: Vec<Vec<NamedWindowDefinition>>,
    /// How many queries have been met, of which the first is the outermost.
    queries: usize,
    has_inner_order: bool,
    /// Whether an aggregate lists values in the order in which they come.
    has_list: bool,
}

impl Clauses {
    fn mend_window(
        &self,
        window: &mut WindowSpec,
        named: &[NamedWindowDefinition],
    ) -> Result<(), Refusal> {
        // DataFusion ignores the `w` in `OVER (w ROWS …)`.
        if let Some(name) = window.window_name.take() {
            let base = named.iter().find(|known| known.0.value.eq_ignore_ascii_case(&name.value));
            let Some(NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(base))) = base else {
                return Err(unsupported(format!("the window {name} here")));
            };
            window.partition_by.clone_from(&base.partition_by);
            if window.order_by.is_empty() {
                window.order_by.clone_from(&base.order_by);
            }
        }
        // It counts a frame's days in UTC.
        let frame = window.window_frame.iter().filter(|it| it.units == WindowFrameUnits::Range);
        let mut bounds =
            frame.flat_map(|it| [Some(&it.start_bound), it.end_bound.as_ref()]).flatten();
        let is_of_days = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(Some(span)) | WindowFrameBound::Following(Some(span)) => {
                let span = span.to_string().to_lowercase().replace("second", "");
                ["d", "w", "mon", "y"].iter().any(|unit| span.contains(unit))
            }
            _ => false,
        };
        match self.zone != Zone::UTC && bounds.any(is_of_days) {
            true => Err(unsupported("outside UTC, a RANGE of days, unlike one of hours,")),
            false => Ok(()),
        }
    }

    /// The arguments of `generate_series`, which are computed before any rule sees them.
    fn mend_series(&self, arguments: &mut [FunctionArg]) -> Result<(), Refusal> {
        for argument in arguments {
            let FunctionArg::Unnamed(FunctionArgExpr::Expr(bound)) = argument else { continue };
            if self.zone != Zone::UTC && bound.to_string().contains('\'') {
                return Err(unsupported("outside UTC, a series of times"));
            }
            if is_date(bound)
                && let Some(instant) = fill("_::timestamptz", &[&*bound])?
            {
                *bound = instant;
            }
        }
        Ok(())
    }
}

fn is_date(expr: &Expr) -> bool {
    match expr {
        Expr::Cast { data_type, .. } => *data_type == DataType::Date,
        Expr::TypedString(typed) => typed.data_type == DataType::Date,
        Expr::Function(call) => call.to_string().eq_ignore_ascii_case("current_date"),
        Expr::BinaryOp { left, right, .. } => is_date(left) && matches!(**right, Expr::Value(_)),
        _ => false,
    }
}

/// DataFusion takes a shared column from the left, where it is NULL for a row of the right alone.
fn loses_keys(join: &Join) -> bool {
    use JoinOperator::{FullOuter, Right, RightOuter};
    let (Right(by) | RightOuter(by) | FullOuter(by)) = &join.join_operator else { return false };
    matches!(by, JoinConstraint::Using(_) | JoinConstraint::Natural)
}

/// DataFusion keeps or drops all copies of a row, where these count them.
fn counts_copies(body: &SetExpr) -> bool {
    let SetExpr::SetOperation { left, op, set_quantifier, right } = body else { return false };
    *op != SetOperator::Union && *set_quantifier == SetQuantifier::All
        || counts_copies(left)
        || counts_copies(right)
}

impl VisitorMut for Clauses {
    type Break = Refusal;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Refusal> {
        self.queries += 1;
        self.has_inner_order |= self.queries > 1 && query.order_by.is_some();
        match counts_copies(&query.body) {
            true => ControlFlow::Break(unsupported("EXCEPT ALL or INTERSECT ALL")),
            false => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Refusal> {
        if select.from.iter().any(|from| from.joins.iter().any(loses_keys)) {
            return ControlFlow::Break(unsupported(LOSES_KEYS));
        }
        let mut named = Vec::new();
        for definition in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = &mut definition.1 {
                flow(self.mend_window(window, &named))?;
            }
            named.push(definition.clone());
        }
        self.windows.push(named);
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<Refusal> {
        self.windows.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Refusal> {
        flow(match table {
            TableFactor::Table { sample: Some(_), .. } => Err(unsupported("TABLESAMPLE")),
            TableFactor::Table { with_ordinality: true, .. } => Err(unsupported("WITH ORDINALITY")),
            TableFactor::NestedJoin { table_with_joins, .. }
                if table_with_joins.joins.iter().any(loses_keys) =>
            {
                Err(unsupported(LOSES_KEYS))
            }
            TableFactor::Table { args: Some(given), .. } => self.mend_series(&mut given.args),
            _ => Ok(()),
        })
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Refusal> {
        if let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = &*expr {
            let is_list = matches!(bare_name(name).as_str(), "array_agg" | "string_agg");
            self.has_list |= is_list && list.clauses.is_empty();
        }
        let Expr::Function(Function { over: Some(WindowType::WindowSpec(window)), .. }) = expr
        else {
            return ControlFlow::Continue(());
        };
        let named = self.windows.last().map(Vec::as_slice).unwrap_or_default();
        flow(self.mend_window(window, named))
    }
}
