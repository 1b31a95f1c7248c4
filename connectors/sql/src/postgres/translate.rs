//! From what a PostgreSQL client sends to what DataFusion plans.

use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Statement, Value,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion_pg_catalog::sql::rules::{
    CurrentUserVariableToSessionUserFunctionCall, FixArrayLiteral, SqlStatementRewriteRule,
    StripCallableQualifier,
};

use super::catalog::Catalog;
use super::dialect::{self, Zone};
use super::session::{Command, Settings};
use crate::refusal::Refusal;
use crate::statement::{self, bare_name};
use crate::walk;

/// One statement, ready to be answered.
pub(super) enum Request {
    Command(Command),
    Query(Query),
}

/// A statement that gives rows.
pub(super) struct Query {
    pub statement: Box<Statement>,
    /// What plans it.
    pub state: Arc<SessionState>,
    /// That of its times.
    pub zone: Zone,
}

/// What a statement asks for, given the connection's settings now.
pub(super) fn request(
    statement: Statement,
    catalog: &Catalog,
    settings: &Settings,
) -> Result<Request, Refusal> {
    if let Some(command) = Command::of(&statement)? {
        return Ok(Request::Command(command));
    }
    let statement = match statement {
        Statement::ShowVariable { variable } => show(&variable)?,
        other => other,
    };
    let exact: [&dyn SqlStatementRewriteRule; 3] =
        [&StripCallableQualifier, &FixArrayLiteral, &CurrentUserVariableToSessionUserFunctionCall];
    let mut statement = exact.iter().fold(statement, |statement, rule| rule.rewrite(statement));
    dialect::name_columns(&mut statement);
    walk::replace(&mut statement, |expr| {
        let value = setting_read_by(expr).map(|name| settings.get(&name)).transpose()?;
        Ok(value.map(|value| Expr::value(Value::SingleQuotedString(value.into()))))
    })?;
    let zone = settings.zone();
    let state = if catalog.is_about_the_catalogue(&statement) {
        catalog.state.clone()
    } else {
        dialect::rewrite(&mut statement, &catalog.columns, zone)?;
        catalog.state_in(zone)?
    };
    Ok(Request::Query(Query { statement: Box::new(statement), state, zone }))
}

/// `SHOW name` as a query.
fn show(words: &[Ident]) -> Result<Statement, Refusal> {
    let words: Vec<_> = words.iter().map(|word| word.value.to_lowercase()).collect();
    let name = match &*words.join(" ") {
        "transaction isolation level" => "transaction_isolation".to_string(),
        "time zone" => "timezone".to_string(),
        name => name.replace(['\'', '"'], ""),
    };
    let heading = super::session::spelled(&name);
    let query = format!("SELECT current_setting('{name}') AS \"{heading}\"");
    let statement = statement::parse(&PostgreSqlDialect {}, &query)?.pop();
    statement.ok_or_else(|| Refusal::new("42601", "SHOW needs the name of a setting"))
}

/// The name in `current_setting('name')`.
fn setting_read_by(expr: &Expr) -> Option<String> {
    let Expr::Function(function) = expr else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    match list.args.first().filter(|_| bare_name(&function.name) == "current_setting")? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(name))) => {
            name.clone().into_string()
        }
        _ => None,
    }
}
