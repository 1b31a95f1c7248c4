//! The least and the greatest result of a formula while its inputs vary within their intervals.
//!
//! A formula need not rise or fall throughout, so the ends of the intervals are not enough. It is
//! evaluated on a grid that includes both sides of each of its constants, and then on finer grids
//! around the best points.

use crate::formula::{Formula, Values};

/// About how many points a grid has, at most.
const MOST_POINTS: f64 = 1_000.0;
/// Along one input.
const MOST_STEPS: usize = 128;
const REFINEMENTS: usize = 2;
/// How far beside a constant its two sides are, as a share of the interval.
const BESIDE: f64 = 1e-9;
/// With more uncertain inputs than this, even their corners are too many.
const MOST_INPUTS: usize = 12;

/// An input's place among a formula's, and the low and high end of its interval.
pub(crate) type Interval = (usize, [f64; 2]);

/// `None` if the formula has no result somewhere within the intervals.
pub(crate) fn range(
    formula: &Formula,
    values: &[Values],
    intervals: &[Interval],
) -> Option<[f64; 2]> {
    if intervals.is_empty() || intervals.len() > MOST_INPUTS {
        return None;
    }
    let steps = (MOST_POINTS.powf(1.0 / intervals.len() as f64) as usize - 1).clamp(1, MOST_STEPS);
    let whole = Grid::evaluate(formula, values, intervals, steps)?;
    let extreme = |sign: f64| {
        let (mut best, mut around) = whole.best(sign, intervals);
        for _ in 0..REFINEMENTS {
            let (found, next) =
                Grid::evaluate(formula, values, &around, steps)?.best(sign, &around);
            (best, around) = (best.max(found), next);
        }
        Some(sign * best)
    };
    Some([extreme(-1.0)?, extreme(1.0)?])
}

/// A formula's results at all combinations of some points of each interval.
struct Grid {
    axes: Vec<Vec<f64>>,
    /// The first axis varies fastest.
    results: Vec<f64>,
}

impl Grid {
    fn evaluate(
        formula: &Formula,
        values: &[Values],
        intervals: &[Interval],
        steps: usize,
    ) -> Option<Grid> {
        let axis = |&(_, [low, high]): &Interval| {
            let even = (0..steps).map(|step| low + (high - low) * step as f64 / steps as f64);
            let beside =
                |constant: &f64| [-BESIDE, 0.0, BESIDE].map(|side| constant + side * (high - low));
            let turns =
                formula.constants.iter().flat_map(beside).filter(|it| (low..high).contains(it));
            // Among many inputs, these would multiply beyond bounds.
            let turns = turns.filter(|_| intervals.len() <= 3);
            let mut points: Vec<f64> = even.chain(turns).chain([high]).collect();
            points.sort_by(f64::total_cmp);
            points.dedup();
            points
        };
        let axes: Vec<_> = intervals.iter().map(axis).collect();
        let rows = axes.iter().map(Vec::len).product();
        let (mut values, mut stride) = (values.to_vec(), 1);
        for ((input, _), axis) in intervals.iter().zip(&axes) {
            values[*input] =
                Values::Numbers((0..rows).map(|row| axis[row / stride % axis.len()]).collect());
            stride *= axis.len();
        }
        let results = formula.evaluate(&values, rows).ok()?.into_iter().collect::<Option<_>>()?;
        Some(Grid { axes, results })
    }

    /// The greatest result times a sign, and the intervals between the neighbours of its point.
    fn best(&self, sign: f64, intervals: &[Interval]) -> (f64, Vec<Interval>) {
        let signed = self.results.iter().map(|result| sign * result).enumerate();
        let (mut row, best) = signed.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let around = |((input, _), axis): (&Interval, &Vec<f64>)| {
            let at = row % axis.len();
            row /= axis.len();
            (*input, [axis[at.saturating_sub(1)], axis[(at + 1).min(axis.len() - 1)]])
        };
        (best, intervals.iter().zip(&self.axes).map(around).collect())
    }
}
