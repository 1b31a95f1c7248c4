//! `pg_catalog`, and the queries with which clients look at it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::DataType;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::sql::sqlparser::ast::{Expr, ObjectName, SelectItem, Statement};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_pg_catalog::pg_catalog::setup_pg_catalog;
use datafusion_pg_catalog::sql::PostgresCompatibilityParser;

use super::dialect::{self, Zone};
use super::session::VERSION;
use crate::engine::CATALOG;
use crate::refusal::Refusal;
use crate::statement::{self, bare_name};
use crate::{Engine, walk};

/// Parts of pgJDBC's queries that this catalogue cannot answer, and what they come to.
const EQUIVALENTS: [(&str, &str); 3] = [
    // Functions are held by name.
    ("'pg_catalog.array_in'::regproc", "'array_in'"),
    // No table has a row type.
    ("(SELECT c.relkind = 'c' FROM pg_catalog.pg_class c WHERE c.oid = t.typrelid)", "false"),
    (
        "setting FROM pg_catalog.pg_settings WHERE name='max_index_keys'",
        "'32' AS setting FROM pg_catalog.pg_settings LIMIT 1",
    ),
];

/// So many zones' sessions are kept.
const MOST_ZONES: usize = 32;

/// The engine's tables, with the catalogue beside them.
pub(super) struct Catalog {
    /// For looking at the catalogue.
    pub state: Arc<SessionState>,
    /// For all other queries.
    in_zones: Mutex<HashMap<Zone, Arc<SessionState>>>,
    compatibility: PostgresCompatibilityParser,
    farm_tables: HashSet<&'static str>,
    pub columns: dialect::Classes,
}

impl Catalog {
    pub fn new(engine: &Engine) -> anyhow::Result<Catalog> {
        let context = engine.new_context()?;
        setup_pg_catalog(&context, CATALOG, EmptyContextProvider)?;
        let version = format!("PostgreSQL {VERSION} (soilflow {})", env!("CARGO_PKG_VERSION"));
        let version = move |_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(version.clone().into()));
        let (text, stable) = (DataType::Utf8, Volatility::Stable);
        context.register_udf(create_udf("version", Vec::new(), text, stable, Arc::new(version)));
        Ok(Catalog {
            state: Arc::new(context.state()),
            in_zones: Mutex::default(),
            compatibility: PostgresCompatibilityParser::new(),
            farm_tables: engine.layouts().map(|table| table.name).collect(),
            columns: dialect::Classes::of_tables(engine.layouts()),
        })
    }

    /// The session that answers as PostgreSQL does in a zone.
    pub fn state_in(&self, zone: Zone) -> Result<Arc<SessionState>, Refusal> {
        let mut states = self.in_zones.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(state) = states.get(&zone) {
            return Ok(state.clone());
        }
        if states.len() == MOST_ZONES {
            states.clear();
        }
        let state = Arc::new(dialect::session(&self.state, zone)?);
        states.insert(zone, state.clone());
        Ok(state)
    }

    /// Parses any number of statements.
    ///
    /// The rules for compatibility replace what DataFusion cannot plan, such as a correlated
    /// subquery, with NULL. That serves a look at the catalogue, and must never touch a farm's rows.
    pub fn parse(&self, sql: &str) -> Result<Vec<Statement>, Refusal> {
        let mut statements = statement::parse(&PostgreSqlDialect {}, sql)?;
        if !statements.iter().any(|statement| self.is_about_the_catalogue(statement)) {
            return Ok(statements);
        }
        let sql = EQUIVALENTS.iter().fold(sql.to_string(), |sql, (from, to)| sql.replace(from, to));
        let compatible = self.compatibility.parse(&sql).map_err(|e| Refusal::new("42601", e))?;
        for (statement, compatible) in statements.iter_mut().zip(compatible) {
            if self.is_about_the_catalogue(statement) {
                *statement = no_keys(statement).unwrap_or(compatible);
            }
        }
        Ok(statements)
    }

    pub fn is_about_the_catalogue(&self, statement: &Statement) -> bool {
        let names = walk::relations(statement);
        let is_the_farms =
            |name| !is_in_catalogue(name) && self.farm_tables.contains(&*bare_name(name));
        names.iter().any(is_in_catalogue) && !names.iter().any(is_the_farms)
    }
}

fn is_in_catalogue(name: &ObjectName) -> bool {
    let mut parts = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase()));
    parts.any(|part| part.starts_with("pg_") || part == "information_schema")
}

/// The empty answer to a query that lists the columns of keys or indexes, of which there are none.
fn no_keys(statement: &Statement) -> Option<Statement> {
    let Statement::Query(query) = statement else { return None };
    let lists_keys = walk::any_expression(statement, |expr| match expr {
        Expr::CompoundFieldAccess { .. } => expr.to_string().contains("conkey["),
        Expr::Function(call) => bare_name(&call.name) == "_pg_expandarray",
        _ => false,
    });
    if !lists_keys {
        return None;
    }
    let columns = query.body.as_select()?.projection.iter().map(|item| match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(format!("NULL AS {alias}")),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(path)) => {
            Some(format!("NULL AS {}", path.last()?))
        }
        _ => None,
    });
    let empty = format!("SELECT {} WHERE false", columns.collect::<Option<Vec<_>>>()?.join(", "));
    statement::parse(&PostgreSqlDialect {}, &empty).ok()?.pop()
}
