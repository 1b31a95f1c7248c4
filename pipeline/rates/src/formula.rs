//! A rate's SQL expression, which DataFusion checks and evaluates.
//!
//! It is planned in a session that has no catalog and only the functions of [`functions`], so it
//! can read its inputs and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{
    ArrayRef, AsArray, Float64Array, RecordBatch, RecordBatchOptions, StringArray,
};
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError, ScalarValue};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::functions::{core, math, string};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, ScalarUDF, cast, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::sql::sqlparser::ast::{self, Visit, Visitor};

/// Planning recurses over the expression, so this bounds the stack that it needs.
const MOST_DEPTH: usize = 40;
const MOST_BYTES: usize = 10_000;
const ONLY_CALCULATES: &str =
    "it may only calculate with a zone's values and its field's attributes";

static SESSION: LazyLock<SessionState> =
    LazyLock::new(|| SessionStateBuilder::new().with_scalar_functions(functions()).build());

fn functions() -> Vec<Arc<ScalarUDF>> {
    let mut functions = math::functions();
    functions.retain(|function| function.name() != "random");
    functions.extend([core::greatest(), core::least(), core::coalesce(), core::nullif()]);
    functions.push(string::lower());
    functions
}

/// A name that an expression uses.
#[derive(Clone)]
pub(crate) struct Input {
    pub name: String,
    /// Whether it is compared with text.
    pub is_text: bool,
    /// Whether each use of it is the first argument of a `coalesce`.
    pub has_default: bool,
}

/// One input's values in the rows that are evaluated.
#[derive(Clone)]
pub(crate) enum Values {
    /// The same in every row.
    Text(Option<String>),
    /// The same in every row.
    Number(Option<f64>),
    /// One for each row.
    Numbers(Vec<f64>),
}

/// An expression that is ready to be evaluated.
pub(crate) struct Formula {
    /// By name.
    pub inputs: Vec<Input>,
    /// The numbers in it, at which it may jump or turn.
    pub constants: Vec<f64>,
    schema: SchemaRef,
    plan: Arc<dyn PhysicalExpr>,
}

impl Formula {
    /// Plans an expression, or says what is wrong with it.
    pub fn new(sql: &str) -> Result<Formula, String> {
        if sql.len() > MOST_BYTES {
            return Err(format!("it is longer than {MOST_BYTES} characters"));
        }
        let parsed = SESSION.sql_to_expr_with_alias(sql, &Default::default()).map_err(plainly)?;
        let mut syntax = Syntax::default();
        if let ControlFlow::Break(cause) = parsed.expr.visit(&mut syntax) {
            return Err(cause);
        }
        // Which names are text shows only once it is planned.
        let untyped = schema(syntax.names.iter().map(|name| (name.as_str(), false)))?;
        let expression =
            SESSION.create_logical_expr_from_sql_expr(parsed, &untyped).map_err(plainly)?;
        let mut uses = Uses::default();
        uses.add(&expression)?;

        let input = |(name, count): (&String, &usize)| Input {
            name: name.clone(),
            is_text: uses.texts.contains(name),
            has_default: uses.defaulted.get(name) == Some(count),
        };
        let inputs: Vec<_> = uses.counts.iter().map(input).collect();
        let typed = Arc::new(schema(inputs.iter().map(|input| (&*input.name, input.is_text)))?);
        let context = SimplifyContext::builder().with_schema(typed.clone()).build();
        let simplifier = ExprSimplifier::new(context);
        let expression = expression.transform_up(|node| Ok(as_meant(node))).map_err(plainly)?.data;
        let expression = simplifier.coerce(expression, &typed).map_err(plainly)?;
        if !expression.get_type(&*typed).map_err(plainly)?.is_numeric() {
            return Err("its result is not a number".into());
        }
        let expression =
            simplifier.simplify(cast(expression, DataType::Float64)).map_err(plainly)?;
        let plan = SESSION.create_physical_expr(expression, &typed).map_err(plainly)?;
        Ok(Formula { inputs, constants: uses.constants, schema: typed.inner().clone(), plan })
    }

    /// Its result in each of so many rows, given the values of its inputs. `None` where that is
    /// NULL or not finite.
    pub fn evaluate(&self, values: &[Values], rows: usize) -> Result<Vec<Option<f64>>, String> {
        let column = |values: &Values| -> ArrayRef {
            match values {
                Values::Text(text) => {
                    let text = text.as_deref().map(|text| text.trim().to_lowercase());
                    Arc::new(StringArray::from(vec![text.as_deref(); rows]))
                }
                Values::Number(number) => Arc::new(Float64Array::from(vec![*number; rows])),
                Values::Numbers(numbers) => Arc::new(Float64Array::from(numbers.clone())),
            }
        };
        let (columns, options) = (
            values.iter().map(column).collect(),
            RecordBatchOptions::new().with_row_count(Some(rows)),
        );
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
            .map_err(|error| error.to_string())?;
        let results =
            self.plan.evaluate(&batch).and_then(|it| it.into_array(rows)).map_err(plainly)?;
        let results = results.as_primitive::<Float64Type>().iter();
        Ok(results.map(|result| result.filter(|number| number.is_finite())).collect())
    }
}

/// Of some names, each with whether it is text.
fn schema<'a>(names: impl Iterator<Item = (&'a str, bool)>) -> Result<DFSchema, String> {
    let field = |(name, is_text)| {
        Field::new(name, if is_text { DataType::Utf8 } else { DataType::Float64 }, true)
    };
    DFSchema::try_from(Schema::new(names.map(field).collect::<Vec<_>>())).map_err(plainly)
}

fn plainly(error: DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::SQL(cause, _) => cause.to_string(),
        DataFusionError::SchemaError(..) => {
            "it has a name that is not one word in lower case. Text goes in single quotes".into()
        }
        cause => cause.message().lines().collect::<Vec<_>>().join(" "),
    }
}

/// Text matches in any letter case, and `7 / 2` is 3.5, where SQL would make it 3.
fn as_meant(node: Expr) -> Transformed<Expr> {
    match node {
        Expr::Literal(ScalarValue::Utf8(Some(text)), _) => {
            Transformed::yes(lit(text.to_lowercase()))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) => {
            Transformed::yes(cast(*left, DataType::Float64) / cast(*right, DataType::Float64))
        }
        other => Transformed::no(other),
    }
}

/// Collects the names in a parsed expression, and stops at one that must not be planned.
#[derive(Default)]
struct Syntax {
    names: BTreeSet<String>,
    depth: usize,
}

impl Visitor for Syntax {
    type Break = String;

    fn pre_visit_query(&mut self, _: &ast::Query) -> ControlFlow<String> {
        ControlFlow::Break(ONLY_CALCULATES.into())
    }

    fn pre_visit_expr(&mut self, node: &ast::Expr) -> ControlFlow<String> {
        if let ast::Expr::Identifier(name) = node {
            self.names.insert(name.value.to_ascii_lowercase());
        }
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return ControlFlow::Break(format!("it is nested more than {MOST_DEPTH} deep"));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<String> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

/// What an expression does with its names.
#[derive(Default)]
struct Uses {
    counts: BTreeMap<String, usize>,
    defaulted: BTreeMap<String, usize>,
    texts: BTreeSet<String>,
    constants: Vec<f64>,
}

impl Uses {
    /// Takes in an expression, unless it is more than a calculation.
    fn add(&mut self, node: &Expr) -> Result<(), String> {
        let mut children = Vec::new();
        let collect = |child| {
            children.push(child);
            Ok(TreeNodeRecursion::Continue)
        };
        node.apply_children(collect).map_err(plainly)?;
        match node {
            Expr::Column(column) => *self.counts.entry(column.name.clone()).or_default() += 1,
            Expr::Literal(ScalarValue::Float64(number), _) => self.constants.extend(*number),
            Expr::Literal(ScalarValue::Int64(number), _) => {
                self.constants.extend(number.map(|number| number as f64))
            }
            Expr::Case(case) => {
                let whens = case.when_then_expr.iter().map(|(when, _)| &**when);
                self.compare(
                    &case.expr.as_deref().into_iter().chain(whens).collect::<Vec<_>>(),
                    false,
                )
            }
            Expr::ScalarFunction(call) => {
                if let ("coalesce", [Expr::Column(first), _, ..]) = (call.name(), &call.args[..]) {
                    *self.defaulted.entry(first.name.clone()).or_default() += 1;
                }
                self.compare(&children, call.name() == "lower")
            }
            Expr::BinaryExpr(_) | Expr::InList(_) | Expr::Like(_) => self.compare(&children, false),
            Expr::Literal(..)
            | Expr::Between(_)
            | Expr::Cast(_)
            | Expr::Not(_)
            | Expr::Negative(_)
            | Expr::IsNull(_)
            | Expr::IsNotNull(_) => {}
            Expr::Alias(alias) => {
                return Err(format!("an operator is missing before {}", alias.name));
            }
            _ => return Err(ONLY_CALCULATES.into()),
        }
        children.into_iter().try_for_each(|child| self.add(child))
    }

    /// Names that stand beside text are text.
    fn compare(&mut self, operands: &[&Expr], are_text: bool) {
        let is_text = |operand: &&Expr| matches!(operand, Expr::Literal(ScalarValue::Utf8(_), _));
        if are_text || operands.iter().any(is_text) {
            self.texts.extend(operands.iter().filter_map(|it| Some(it.try_as_col()?.name.clone())));
        }
    }
}
