//! DataFusion's errors, in the words of those who write the queries.
//!
//! It gives these causes only as text, so `tests/sql/mistakes.rs` tries one of each.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::ast::{Expr, Statement};
use regex::Regex;

use crate::statement::bare_name;
use crate::walk;

/// What stands before the call, in the error for a function's arguments.
const NO_SIGNATURE: &str = "No function matches the given name and argument types '";

/// Each pattern and its replacement, in the order in which they are applied.
const SENTENCES: [(&str, &str); 11] = [
    ("^(Cast|Parser|Compute|Invalid argument) error: ", ""),
    ("^Divide by zero error", "division by zero"),
    (
        "^Error parsing timestamp from ('.*'): .*",
        "cannot read $1 as a time: write it as '2026-05-01' or '2026-05-01 06:00'",
    ),
    ("^Cannot cast string ('.*') to value of (.*) type", "cannot read $1 as a value of type $2"),
    ("^Cannot coerce arithmetic expression (.*) to valid types", "cannot calculate $1"),
    ("^Cannot infer common argument type for comparison operation (.*)", "cannot compare $1"),
    ("^Cannot infer common argument type for [a-z ]* operation (.*)", "cannot work out $1"),
    (
        "^There isn't a common type to coerce (.*) in (I?LIKE) expression",
        "$2 compares text with text, and not $1",
    ),
    (
        "^Cannot create filter with non-boolean predicate ('.*') returning (.*)",
        "a condition must be true or false, but $1 is of type $2",
    ),
    (
        "^Column in .* must be in GROUP BY .* column \"(.*?)\" must appear.*",
        "$1 must be in GROUP BY, or inside an aggregate function such as max()",
    ),
    (
        "^table 'soilflow.public.(.*)' not found",
        "the table \"$1\" was not found: SHOW TABLES lists them",
    ),
];

const TYPE_NAMES: [(&str, &str); 7] = [
    (r#"Timestamp\([a-zµ]+(, "[^"]*")?\)|Timestamp\b"#, "timestamp"),
    (r"\b(Utf8View|LargeUtf8|Utf8|String)\b", "text"),
    (r"\b(Float[0-9]*|Decimal[0-9]*|Numeric)\b(\([0-9, ]*\))?", "number"),
    (r"\b(U?Int[0-9]+|Integer)\b", "integer"),
    (r"\b(Duration|Interval)\b(\([A-Za-zµ]*\))?", "interval"),
    (r"\bDate(32|64)\b", "date"),
    (r"\bBoolean\b", "boolean"),
];

type Patterns = LazyLock<Vec<(Regex, &'static str)>>;

fn compiled(replacements: &[(&str, &'static str)]) -> Vec<(Regex, &'static str)> {
    let compile = |pattern| Regex::new(pattern).expect("the tests compile each pattern");
    replacements.iter().map(|&(pattern, words)| (compile(pattern), words)).collect()
}

fn replaced(text: &str, patterns: &Patterns) -> String {
    let replace = |text: String, (pattern, words): &(Regex, &str)| {
        pattern.replace_all(&text, *words).into_owned()
    };
    patterns.iter().fold(text.to_owned(), replace)
}

/// What stands in single quotes is the user's own, and stays.
fn reworded(message: &str) -> String {
    static WHOLE: Patterns = LazyLock::new(|| compiled(&SENTENCES));
    static TYPES: Patterns = LazyLock::new(|| compiled(&TYPE_NAMES));
    let message = replaced(message, &WHOLE);
    let parts = message.split('\'').enumerate().map(|(index, part)| match index % 2 {
        0 => replaced(part, &TYPES),
        _ => part.to_owned(),
    });
    Vec::from_iter(parts).join("'")
}

/// The cause alone, without the steps of planning in which it was met.
pub(crate) fn cause(error: &DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::Internal(cause) => {
            format!("the SQL engine cannot run this query: {}", reworded(cause))
        }
        DataFusionError::NotImplemented(what) => format!("this is not supported: {what}"),
        DataFusionError::SchemaError(cause, _) => cause.to_string(),
        root @ (DataFusionError::Plan(_)
        | DataFusionError::ArrowError(..)
        | DataFusionError::Execution(_)) => {
            let message = root.message();
            misuse(&message).unwrap_or_else(|| reworded(&message))
        }
        root => root.strip_backtrace(),
    }
}

/// The function that was given the wrong arguments, their types, and the rest of the message.
fn misused(message: &str) -> Option<(&str, &str, &str)> {
    let (call, rest) = message.split_once(NO_SIGNATURE)?.1.split_once(")'")?;
    call.split_once('(').map(|(function, given)| (function, given, rest))
}

fn misuse(message: &str) -> Option<String> {
    let (function, given, rest) = misused(message)?;
    let cause = match given {
        "" => format!("{function} needs an argument"),
        _ => format!("{function} cannot take {}", reworded(given).replace(", ", " and ")),
    };
    // The other forms are names of DataFusion's own.
    let is_plain = |form: &String| !form.contains(char::is_uppercase);
    let forms = rest.lines().map(str::trim).filter(|line| line.starts_with(function));
    let forms = Vec::from_iter(forms.map(reworded).filter(is_plain).collect::<BTreeSet<_>>());
    Some(match forms.is_empty() {
        true => cause,
        false => format!("{cause}. Its forms are {}", forms.join(", ")),
    })
}

/// The call that an error is about, if the statement has only one of that function.
pub(crate) fn call_at_fault(error: &DataFusionError, statement: &Statement) -> Option<String> {
    let message = error.find_root().message();
    let (function, ..) = misused(&message)?;
    let mut calls = BTreeSet::new();
    walk::expressions(statement, |expr| {
        if matches!(expr, Expr::Function(call) if bare_name(&call.name) == function) {
            calls.insert(expr.to_string());
        }
    });
    calls.pop_first().filter(|_| calls.is_empty())
}
