//! From text to statements, and which of them may be planned.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query, Select, Statement, Visitor};
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::refusal::Refusal;
use crate::walk;

const MOST_BYTES: usize = 256 << 10;
/// Each word or operator can nest a statement one level deeper, and planning recurses.
const MOST_WORDS: usize = 4000;
/// Enough for [`MOST_WORDS`] levels in a debug build. Only the pages in use take memory.
pub(crate) const STACK_BYTES: usize = 256 << 20;
/// Planning cannot be stopped, and its time grows much faster than these do.
const MOST_EXPRESSION_DEPTH: usize = 200;
const MOST_TABLE_READS: usize = 256;
/// A cube is planned as every subset of its columns.
const MOST_CUBE_COLUMNS: usize = 8;

/// Parses any number of statements. Needs a stack of [`STACK_BYTES`].
pub(crate) fn parse(dialect: &dyn Dialect, sql: &str) -> Result<Vec<Statement>, Refusal> {
    let syntax = |error: &dyn std::fmt::Display| Refusal::new("42601", error);
    if sql.len() > MOST_BYTES {
        let most = MOST_BYTES >> 10;
        return Err(Refusal::too_large(format!("the statement is longer than {most} KiB")));
    }
    let tokens = Tokenizer::new(dialect, sql).tokenize_with_location().map_err(|e| syntax(&e))?;
    let words = || tokens.iter().map(|token| &token.token).filter(|token| is_word(token));
    if words().count() > MOST_WORDS {
        let message = format!("the statement has more than {MOST_WORDS} words and operators");
        return Err(Refusal::too_large(message));
    }
    // This parser does not know all of DataFusion's forms of these, and "syntax" would mislead.
    let writes = matches!(words().next(), Some(Token::Word(word)) if matches!(word.keyword, Keyword::COPY | Keyword::CREATE));
    let parsed = Parser::new(dialect).with_tokens_with_locations(tokens).parse_statements();
    parsed.map_err(|error| if writes { Refusal::read_only() } else { syntax(&error) })
}

/// Lists of values are flat, however long.
fn is_word(token: &Token) -> bool {
    !matches!(
        token,
        Token::Whitespace(_)
            | Token::Comma
            | Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::Placeholder(_)
            | Token::RParen
    )
}

/// Refuses a statement that is not a plain read, or whose plan would be enormous.
pub(crate) fn admit(statement: &Statement) -> Result<(), Refusal> {
    walk::read(statement, &mut Inspector::default())
}

/// The last part of a name, in lower case.
pub(crate) fn bare_name(name: &ObjectName) -> String {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.map(|ident| ident.value.to_lowercase()).unwrap_or_default()
}

/// Counts reads of tables as the planner will, which copies a `WITH` query at each use.
#[derive(Default)]
struct Inspector {
    /// Of each query that is being visited, the outermost first.
    reads: Vec<usize>,
    with_names: HashMap<*const Query, String>,
    with_reads: HashMap<String, usize>,
    expression_depth: usize,
}

impl Inspector {
    fn count(&mut self, more: usize) -> ControlFlow<Refusal> {
        let Some(reads) = self.reads.last_mut() else { return ControlFlow::Continue(()) };
        *reads += more;
        if *reads > MOST_TABLE_READS {
            let message = format!("the query reads tables more than {MOST_TABLE_READS} times");
            return ControlFlow::Break(Refusal::too_large(message));
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for Inspector {
    type Break = Refusal;

    /// Also sees the statements inside `EXPLAIN` and `WITH`.
    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Refusal> {
        match statement {
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowColumns { .. }
            | Statement::ShowFunctions { .. } => ControlFlow::Continue(()),
            _ => ControlFlow::Break(Refusal::read_only()),
        }
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Refusal> {
        for named in query.with.iter().flat_map(|with| &with.cte_tables) {
            let name = named.alias.name.value.to_lowercase();
            self.with_names.insert(std::ptr::from_ref(named.query.as_ref()), name);
        }
        self.reads.push(0);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Refusal> {
        let reads = self.reads.pop().unwrap_or_default().max(1);
        let Some(name) = self.with_names.remove(&std::ptr::from_ref(query)) else {
            return self.count(reads);
        };
        let most = self.with_reads.entry(name).or_default();
        *most = reads.max(*most);
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Refusal> {
        self.count(usize::from(select.from.is_empty()))
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Refusal> {
        self.count(self.with_reads.get(&bare_name(name)).copied().unwrap_or(1))
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Refusal> {
        self.expression_depth += 1;
        match expr {
            _ if self.expression_depth > MOST_EXPRESSION_DEPTH => {
                ControlFlow::Break(Refusal::too_large(format!(
                    "an expression chains more than {MOST_EXPRESSION_DEPTH} operators: IN may help"
                )))
            }
            Expr::Cube(columns) if columns.len() > MOST_CUBE_COLUMNS => ControlFlow::Break(
                Refusal::too_large(format!("a CUBE may have {MOST_CUBE_COLUMNS} columns")),
            ),
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Refusal> {
        self.expression_depth -= 1;
        ControlFlow::Continue(())
    }
}
