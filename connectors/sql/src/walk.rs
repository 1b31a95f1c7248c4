//! Walking a statement's tree.
//!
//! sqlparser compiles its whole walk again for each type of visitor, and that is most of a megabyte
//! each time. Here it sees one type that reads and one that edits.

use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{
    Expr, ObjectName, Query, Select, Statement, TableFactor, ValueWithSpan, Visit, VisitMut,
    Visitor, VisitorMut,
};

use crate::refusal::Refusal;

struct Reader<'a>(&'a mut dyn Visitor<Break = Refusal>);
struct Editor<'a>(&'a mut dyn VisitorMut<Break = Refusal>);

macro_rules! pass_on {
    ($($before:ident $after:ident $part:ty),+) => {
        impl Visitor for Reader<'_> {
            type Break = Refusal;
            $(pass_on!(@hooks $before $after &$part);)+
        }

        impl VisitorMut for Editor<'_> {
            type Break = Refusal;
            $(pass_on!(@hooks $before $after &mut $part);)+
        }
    };
    (@hooks $before:ident $after:ident $part:ty) => {
        fn $before(&mut self, part: $part) -> ControlFlow<Refusal> {
            self.0.$before(part)
        }

        fn $after(&mut self, part: $part) -> ControlFlow<Refusal> {
            self.0.$after(part)
        }
    };
}

pass_on! {
    pre_visit_statement post_visit_statement Statement,
    pre_visit_query post_visit_query Query,
    pre_visit_select post_visit_select Select,
    pre_visit_table_factor post_visit_table_factor TableFactor,
    pre_visit_relation post_visit_relation ObjectName,
    pre_visit_expr post_visit_expr Expr,
    pre_visit_value post_visit_value ValueWithSpan
}

/// Shows a visitor each part, until it refuses one.
pub(crate) fn read(
    tree: &impl Visit,
    visitor: &mut dyn Visitor<Break = Refusal>,
) -> Result<(), Refusal> {
    tree.visit(&mut Reader(visitor)).break_value().map_or(Ok(()), Err)
}

/// As [`read`], for a visitor that changes them.
pub(crate) fn edit(
    tree: &mut impl VisitMut,
    visitor: &mut dyn VisitorMut<Break = Refusal>,
) -> Result<(), Refusal> {
    tree.visit(&mut Editor(visitor)).break_value().map_or(Ok(()), Err)
}

/// An outcome as a visitor returns it.
pub(crate) fn flow(outcome: Result<(), Refusal>) -> ControlFlow<Refusal> {
    outcome.map_or_else(Break, Continue)
}

/// Shows each expression.
pub(crate) fn expressions(tree: &impl Visit, each: impl FnMut(&Expr)) {
    struct Each<F>(F);

    impl<F: FnMut(&Expr)> Visitor for Each<F> {
        type Break = Refusal;

        fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Refusal> {
            self.0(expr);
            Continue(())
        }
    }

    _ = read(tree, &mut Each(each));
}

/// Whether an expression passes a test.
pub(crate) fn any_expression(tree: &impl Visit, test: impl Fn(&Expr) -> bool) -> bool {
    let mut is_found = false;
    expressions(tree, |expr| is_found = is_found || test(expr));
    is_found
}

/// The name of each table that it reads.
pub(crate) fn relations(statement: &Statement) -> Vec<ObjectName> {
    struct Names(Vec<ObjectName>);

    impl Visitor for Names {
        type Break = Refusal;

        fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Refusal> {
            self.0.push(name.clone());
            Continue(())
        }
    }

    let mut names = Names(Vec::new());
    _ = read(statement, &mut names);
    names.0
}

/// Replaces each expression for which there is a new one, the innermost first.
pub(crate) fn replace(
    tree: &mut impl VisitMut,
    new: impl FnMut(&Expr) -> Result<Option<Expr>, Refusal>,
) -> Result<(), Refusal> {
    struct Replacer<F>(F);

    impl<F: FnMut(&Expr) -> Result<Option<Expr>, Refusal>> VisitorMut for Replacer<F> {
        type Break = Refusal;

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Refusal> {
            flow(self.0(expr).map(|new| new.into_iter().for_each(|new| *expr = new)))
        }
    }

    edit(tree, &mut Replacer(new))
}
