//! Makes window functions stop when told to.
//!
//! DataFusion works through a batch or a whole partition without a pause, and may read the whole
//! frame for each row. So the check is put where it asks a function for each row's value.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{
    AccumulatorArgs, ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs,
};
use datafusion::logical_expr::window_state::WindowAggState;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, LogicalPlan, PartitionEvaluator,
    ReversedUDAF, ReversedUDWF, Signature, WindowFunctionDefinition, WindowUDF, WindowUDFImpl,
};
use datafusion::physical_plan::PhysicalExpr;

use super::Budget;

/// The functions that search their frame, under `IGNORE NULLS`. Aggregates are the others that do.
const SEARCHING: [&str; 3] = ["first_value", "last_value", "nth_value"];

/// For a plan that is optimised already, since the optimiser knows functions by their types.
pub(crate) fn check_windows(plan: LogicalPlan) -> Result<LogicalPlan> {
    let check = |expr| {
        let Expr::WindowFunction(mut window) = expr else { return Ok(Transformed::no(expr)) };
        window.fun = match window.fun {
            WindowFunctionDefinition::AggregateUDF(inner) => aggregate(inner).into(),
            WindowFunctionDefinition::WindowUDF(inner) if SEARCHING.contains(&inner.name()) => {
                search(inner).into()
            }
            other => other,
        };
        Ok(Transformed::yes(Expr::WindowFunction(window)))
    };
    let check_node = |node: LogicalPlan| match node {
        LogicalPlan::Window(_) => node.map_expressions(|expr| expr.transform_up(check)),
        _ => Ok(Transformed::no(node)),
    };
    Ok(plan.transform_up_with_subqueries(check_node)?.data)
}

/// A function that is the same, but that what it makes is [`Checked`].
#[derive(Debug, PartialEq, Eq, Hash)]
struct Stoppable<F>(Arc<F>);

fn aggregate(function: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    Arc::new(Stoppable(function).into())
}

fn search(function: Arc<WindowUDF>) -> Arc<WindowUDF> {
    Arc::new(Stoppable(function).into())
}

/// Gives no value once its query has been stopped.
#[derive(Debug)]
struct Checked<T: ?Sized>(Box<T>, Arc<Budget>);

fn checked<T: ?Sized>(inner: Box<T>) -> Result<Box<Checked<T>>> {
    Ok(Box::new(Checked(inner, Budget::of_this_thread()?)))
}

impl AggregateUDFImpl for Stoppable<AggregateUDF> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.inner().coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.0.return_field(fields)
    }

    fn is_nullable(&self) -> bool {
        self.0.is_nullable()
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.0.default_value(data_type)
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        match self.0.reverse_udf() {
            ReversedUDAF::Reversed(reversed) => ReversedUDAF::Reversed(aggregate(reversed)),
            other => other,
        }
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(checked(self.0.accumulator(args)?)?)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(checked(self.0.create_sliding_accumulator(args)?)?)
    }
}

impl Accumulator for Checked<dyn Accumulator> {
    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.1.go_on()?;
        self.0.evaluate()
    }

    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.0.supports_retract_batch()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states)
    }
}

impl WindowUDFImpl for Stoppable<WindowUDF> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn expressions(&self, args: ExpressionArgs) -> Vec<Arc<dyn PhysicalExpr>> {
        self.0.expressions(args)
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.0.field(args)
    }

    fn reverse_expr(&self) -> ReversedUDWF {
        match self.0.reverse_expr() {
            ReversedUDWF::Reversed(reversed) => ReversedUDWF::Reversed(search(reversed)),
            other => other,
        }
    }

    fn partition_evaluator(
        &self,
        args: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(checked(self.0.partition_evaluator_factory(args)?)?)
    }
}

impl PartitionEvaluator for Checked<dyn PartitionEvaluator> {
    fn evaluate(&mut self, values: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        self.1.go_on()?;
        self.0.evaluate(values, frame)
    }

    fn memoize(&mut self, state: &mut WindowAggState) -> Result<()> {
        self.0.memoize(state)
    }

    fn supports_bounded_execution(&self) -> bool {
        self.0.supports_bounded_execution()
    }

    fn uses_window_frame(&self) -> bool {
        self.0.uses_window_frame()
    }
}
