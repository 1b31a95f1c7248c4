//! PostgreSQL's meaning for SQL that DataFusion reads too, but answers otherwise.
//!
//! Each answer is to be PostgreSQL's, or an error. `clauses` and `syntax` rewrite what the text alone
//! shows, and `rules` what depends on types, into the calls of `functions`. Instants are held in UTC
//! throughout: only those functions, and the text of a result, know the connection's [`Zone`].

mod casts;
mod clauses;
mod functions;
mod names;
mod numbers;
mod rules;
mod syntax;
mod text;
mod times;
mod to_char;
mod zone;

use std::sync::Arc;

use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::ExprPlanner;

pub(super) use casts::{INTERVAL, LOCAL, cast, instant_type};
pub(super) use names::{name_columns, shown_name};
pub(super) use numbers::Classes;
pub(super) use syntax::rewrite;
pub(super) use zone::Zone;

use crate::refusal::Refusal;

/// A session that plans rewritten statements for a connection in some zone.
pub(super) fn session(plain: &SessionState, zone: Zone) -> Result<SessionState, Refusal> {
    let rules = Arc::new(rules::Rules(zone));
    let mut planners: Vec<Arc<dyn ExprPlanner>> = vec![rules.clone()];
    planners.extend(plain.expr_planners().iter().cloned());
    let builder = SessionStateBuilder::new_from_existing(plain.clone());
    let mut state = builder.with_expr_planners(planners).build();
    // SQL does not promise a subquery's order, but PostgreSQL keeps it, and its users rely on that.
    state.config_mut().options_mut().sql_parser.enable_subquery_sort_elimination = false;
    state.add_analyzer_rule(rules);
    for function in functions::named(zone) {
        state.register_udf(Arc::new(function))?;
    }
    Ok(state)
}

fn unsupported(what: impl std::fmt::Display) -> Refusal {
    Refusal::new("0A000", format!("{what} is not supported"))
}

fn out_of_range() -> Refusal {
    Refusal::new("22008", "a time or an interval is out of range")
}
