//! The names of a result's columns.
//!
//! PostgreSQL calls `avg(moisture)` just `avg`, and lets columns share a name. DataFusion needs
//! distinct names, so a column's place follows its name until the client is told of it.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{
    DataType, Expr, Ident, OrderByExpr, OrderByKind, Select, SelectItem, SetExpr, Statement,
    TimezoneInfo, TrimWhereField,
};

use crate::statement::bare_name;
use crate::walk;

const BEFORE_PLACE: char = '\u{1f}';

/// A column's name without what [`name_columns`] added.
pub(crate) fn shown_name(name: &str) -> &str {
    name.split_once(BEFORE_PLACE).map_or(name, |(name, _)| name)
}

pub(crate) fn name_columns(statement: &mut Statement) {
    let Statement::Query(query) = statement else { return };
    let Some(select) = first_select(&mut query.body) else { return };
    let keys: &mut [OrderByExpr] = match query.order_by.as_mut().map(|it| &mut it.kind) {
        Some(OrderByKind::Expressions(keys)) => keys,
        _ => &mut [],
    };
    let (mut seen, mut given) = (HashSet::new(), Vec::new());
    for (place, item) in (1..).zip(&mut select.projection) {
        let (expr, name, is_own) = match &*item {
            SelectItem::ExprWithAlias { expr, alias } => {
                // Inside a sort key's formula, a name means the table's column, which this one would hide.
                let name = folded(alias);
                let mut formulas =
                    keys.iter().filter(|key| !matches!(key.expr, Expr::Identifier(_)));
                let hides = mentions(expr, &name) && formulas.any(|key| mentions(&key.expr, &name));
                (expr, name, !hides)
            }
            SelectItem::UnnamedExpr(expr) => {
                let name = name_of(expr).or_else(|| weak_name_of(expr).map(String::from));
                let is_column = matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
                (expr, name.unwrap_or("?column?".into()), is_column)
            }
            _ => continue,
        };
        let is_first = seen.insert(name.clone());
        if !is_own || !is_first {
            let alias = Ident::with_quote('"', format!("{name}{BEFORE_PLACE}{place}"));
            given.extend(is_first.then(|| (name, alias.clone())));
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
        }
    }
    // There, a bare name means the result's column before the table's.
    for key in keys {
        if let Expr::Identifier(word) = &mut key.expr
            && let Some((_, alias)) = given.iter().find(|(name, _)| *name == folded(word))
        {
            *word = alias.clone();
        }
    }
}

fn mentions(expr: &Expr, name: &str) -> bool {
    walk::any_expression(
        expr,
        |part| matches!(part, Expr::Identifier(word) if folded(word) == name),
    )
}

fn first_select(body: &mut SetExpr) -> Option<&mut Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

fn folded(word: &Ident) -> String {
    if word.quote_style.is_some() { word.value.clone() } else { word.value.to_lowercase() }
}

fn name_of(expr: &Expr) -> Option<String> {
    let name = match expr {
        Expr::Identifier(word) => return Some(folded(word)),
        Expr::CompoundIdentifier(path) => return path.last().map(folded),
        Expr::Function(call) => return Some(bare_name(&call.name)),
        Expr::Nested(inner)
        | Expr::Cast { expr: inner, .. }
        | Expr::CompoundFieldAccess { root: inner, .. }
        | Expr::Case { else_result: Some(inner), .. } => return name_of(inner),
        Expr::Subquery(query) => {
            return match query.body.as_select()?.projection.first()? {
                SelectItem::ExprWithAlias { alias, .. } => Some(folded(alias)),
                SelectItem::UnnamedExpr(expr) => name_of(expr),
                _ => None,
            };
        }
        Expr::Extract { .. } => "extract",
        Expr::AtTimeZone { .. } => "timezone",
        Expr::Floor { .. } => "floor",
        Expr::Ceil { .. } => "ceil",
        Expr::Position { .. } => "position",
        Expr::Substring { shorthand: true, .. } => "substr",
        Expr::Substring { .. } => "substring",
        Expr::Trim { trim_where: Some(TrimWhereField::Leading), .. } => "ltrim",
        Expr::Trim { trim_where: Some(TrimWhereField::Trailing), .. } => "rtrim",
        Expr::Trim { .. } => "btrim",
        Expr::Overlay { .. } => "overlay",
        Expr::Exists { .. } => "exists",
        Expr::Array(_) => "array",
        _ => return None,
    };
    Some(name.into())
}

/// The name of an expression that has no column or function to be named after.
fn weak_name_of(expr: &Expr) -> Option<&'static str> {
    let to = match expr {
        Expr::Nested(inner) => return weak_name_of(inner),
        Expr::Case { .. } => return Some("case"),
        Expr::Interval(_) => return Some("interval"),
        Expr::Cast { data_type, .. } => data_type,
        Expr::TypedString(typed) => &typed.data_type,
        _ => return None,
    };
    Some(match to {
        DataType::SmallInt(_) | DataType::Int2(_) => "int2",
        DataType::Int(_) | DataType::Integer(_) | DataType::Int4(_) => "int4",
        DataType::BigInt(_) | DataType::Int8(_) => "int8",
        DataType::Real | DataType::Float4 => "float4",
        DataType::Float(_) | DataType::Float8 | DataType::DoublePrecision => "float8",
        DataType::Numeric(_) | DataType::Decimal(_) => "numeric",
        DataType::Bool | DataType::Boolean => "bool",
        DataType::Text => "text",
        DataType::Varchar(_) => "varchar",
        DataType::Date => "date",
        DataType::Time(..) => "time",
        DataType::Timestamp(_, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => "timestamptz",
        DataType::Timestamp(..) => "timestamp",
        DataType::Interval { .. } => "interval",
        _ => return None,
    })
}
