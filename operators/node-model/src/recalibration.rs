//! Checks one 3CL output against a farm's own lab samples, and maps it onto them.

use soilflow_numeric::mean;
use soilflow_records::{Estimate, Real, real, record};

use crate::figures::{Figures, LEAST_GROUPS, Outcome};
use crate::linear::{Line, Span};
use crate::model::bounded;

/// With fewer lab results, chance alone too often gives a convincing line.
const LEAST_SAMPLES: usize = 12;
/// Of the bootstrap lower bound on R². It is strict because each new sample is another try.
const CONFIDENCE: f64 = 0.99;
/// How far beyond the fitted raw values an estimate stays validated, as a share of their range.
const MARGIN: f64 = 0.1;

record! {
    /// A lab result beside a node, and what the node model said there.
    #[derive(Copy)]
    pub struct Pair {
        /// Tells one installation from another.
        pub site: u32,
        /// The raw 3CL value.
        pub raw: Real,
        /// The lab's value.
        pub lab: Real,
    }

    /// A line from one property's raw 3CL value to its lab value, with its held-out figures.
    pub struct Recalibration {
        line: Line,
        half_width: Real,
        least_raw: Real,
        greatest_raw: Real,
        /// How many pairs it was fitted to.
        pub rows: usize,
        /// The mean absolute error.
        pub mae: Real,
        /// That of always giving the mean of the other folds.
        pub baseline_mae: Real,
        /// The share of variance explained, or 0 if the lab values do not vary.
        pub r2: Real,
        /// The share of pairs inside a 90% interval sized on the other folds.
        pub coverage: Real,
        /// Whether R² is clearly above zero.
        pub validated: bool,
    }
}

impl Recalibration {
    /// Fits the line, or says how many more pairs it needs. Their order changes nothing.
    ///
    /// It is judged leaving out one site at a time or, with fewer than five sites, one lab result.
    /// Pairs with the same site and lab value may be one sample beside several readings: they count
    /// as one, and are left out together. Pairs that are not finite do not count.
    pub fn fit(pairs: &[Pair]) -> Result<Recalibration, usize> {
        let finite = |pair: &&Pair| pair.raw.is_finite() && pair.lab.is_finite();
        let mut pairs: Vec<Pair> = pairs.iter().filter(finite).copied().collect();
        pairs.sort_by_key(|pair| (pair.site, pair.lab, pair.raw));
        let samples: Vec<_> = pairs.chunk_by(|a, b| (a.site, a.lab) == (b.site, b.lab)).collect();
        if samples.len() < LEAST_SAMPLES {
            return Err(LEAST_SAMPLES - samples.len());
        }
        let sites: Vec<_> = pairs.chunk_by(|a, b| a.site == b.site).collect();
        let folds = if sites.len() < LEAST_GROUPS { &samples } else { &sites };
        let figures = Figures::measure(&held_out(folds), CONFIDENCE);
        let raw = Span::of(pairs.iter().map(|pair| pair.raw.0));
        Ok(Recalibration {
            line: Line::fit(pairs.iter().map(point)),
            half_width: real(figures.half_width),
            least_raw: real(raw.low - MARGIN * raw.width()),
            greatest_raw: real(raw.high + MARGIN * raw.width()),
            rows: figures.rows,
            mae: real(figures.mae),
            baseline_mae: real(figures.baseline_mae),
            r2: real(figures.r2),
            coverage: real(figures.coverage),
            validated: figures.validated,
        })
    }

    /// The lab value to expect, which is never negative. `None` if it is not finite.
    pub fn apply(&self, raw: f64) -> Option<Estimate> {
        let familiar = (self.least_raw.0..=self.greatest_raw.0).contains(&raw);
        bounded(self.line.at(raw), self.half_width.0, f64::INFINITY, self.validated && familiar)
    }
}

/// Predicts each fold from the others.
fn held_out(folds: &[&[Pair]]) -> Vec<Outcome> {
    let predict = |(group, fold): (usize, &&[Pair])| {
        let rest = folds[..group].iter().chain(&folds[group + 1..]).copied().flatten().map(point);
        let (line, baseline) = (Line::fit(rest.clone()), mean(rest.map(|(_, lab)| lab)));
        let outcome = |(raw, observed)| Outcome {
            group,
            observed,
            predicted: line.at(raw).max(0.0),
            baseline,
        };
        fold.iter().map(point).map(outcome).collect::<Vec<_>>()
    };
    folds.iter().enumerate().flat_map(predict).collect()
}

fn point(pair: &Pair) -> (f64, f64) {
    (pair.raw.0, pair.lab.0)
}
