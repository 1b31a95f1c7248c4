//! The largest eigenvalues of a symmetric tridiagonal matrix, by bisection with Sturm sequences
//! (Golub and Van Loan, Matrix Computations, section 8.4). They must lie between 0 and 1.

use soilflow_numeric::simd::{Isa, Number, Quad};

/// How many eigenvalues are found.
pub(crate) const RANKS: usize = 5;
/// An entry with a smaller square moves no eigenvalue that counts.
pub(crate) const NEGLIGIBLE_SQUARE: f64 = 1e-42;
/// Smaller eigenvalues are mostly rounding, and count as zero.
const SMALLEST: f64 = 1e-12;
/// Halvings of the logarithm's range, which leave a bracket finer than single precision.
const HALVINGS: usize = 30;
/// A Sturm sequence cannot underflow within this many rows.
const ROWS_PER_RESCALING: usize = 6;

pub(crate) struct Tridiagonal<S: Isa> {
    zero: Quad<S>,
    /// The diagonal entry, and the square of the one that couples it to the row before.
    rows: Vec<(Quad<S>, Quad<S>)>,
}

/// Each eigenvalue lies between its `lows` and `ratio` times that, or below [`SMALLEST`].
struct Brackets<S: Isa> {
    lows: [Quad<S>; RANKS],
    ratio: f64,
}

impl<S: Isa> Brackets<S> {
    #[inline(always)]
    fn lows_times(&self, factor: f64) -> [Quad<S>; RANKS] {
        let mut values = self.lows;
        for value in &mut values {
            *value = *value * value.like(factor);
        }
        values
    }

    #[inline(always)]
    fn middles(&self) -> [Quad<S>; RANKS] {
        let mut values = self.lows_times(self.ratio.sqrt());
        for (value, low) in values.iter_mut().zip(self.lows) {
            *value = low.like(SMALLEST).if_below(low, *value, low.like(0.0));
        }
        values
    }
}

impl<S: Isa> Tridiagonal<S> {
    #[inline(always)]
    pub fn new(zero: Quad<S>) -> Self {
        Tridiagonal { zero, rows: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }

    /// Adds a row. `coupling` is the square of its entry beside the diagonal.
    #[inline(always)]
    pub fn push(&mut self, diagonal: Quad<S>, coupling: Quad<S>) {
        // Without any coupling, a sequence that touched zero would stay there.
        self.rows.push((diagonal, coupling.max(coupling.like(NEGLIGIBLE_SQUARE))));
    }

    /// In falling order.
    #[inline(always)]
    pub fn largest(&self) -> [Quad<S>; RANKS] {
        self.bisect().middles()
    }

    /// The largest eigenvalues of a matrix that begins with this one, if they are certain in every
    /// lane. Its remaining block has no eigenvalue above `rest`, and is joined on by `coupling`.
    ///
    /// They are at least this matrix's (Cauchy's interlacing theorem), and at most those with
    /// `rest` times the identity in place of that block (Weyl's inequality).
    #[inline(always)]
    pub fn largest_despite(
        &mut self,
        rest: Quad<S>,
        coupling: Quad<S>,
    ) -> Option<[Quad<S>; RANKS]> {
        let [clear_of_rest] = self.count_above([rest.max(rest.like(SMALLEST))]);
        let missing = rest.like(RANKS as f64) - clear_of_rest;
        if rest.like(SMALLEST).if_below(rest, missing, self.zero).largest() > 0.5 {
            return None;
        }
        let brackets = self.bisect();
        self.push(rest, coupling);
        let counts = self.count_above(brackets.lows_times(brackets.ratio.powi(2)));
        self.rows.pop();
        for (rank, count) in counts.into_iter().enumerate() {
            if count.largest() > rank as f64 + 0.5 {
                return None;
            }
        }
        Some(brackets.middles())
    }

    #[inline(always)]
    fn bisect(&self) -> Brackets<S> {
        let mut brackets =
            Brackets { lows: [self.zero.like(SMALLEST); RANKS], ratio: 2.0 / SMALLEST };
        for _ in 0..HALVINGS {
            brackets.ratio = brackets.ratio.sqrt();
            let probes = brackets.lows_times(brackets.ratio);
            let counts = self.count_above(probes);
            for (rank, low) in brackets.lows.iter_mut().enumerate() {
                *low = low.like(rank as f64 + 0.5).if_below(counts[rank], probes[rank], *low);
            }
        }
        brackets
    }

    /// How many eigenvalues exceed each probe x: as many as there are changes of sign among the
    /// leading minors of xI − T.
    #[inline(always)]
    fn count_above<const N: usize>(&self, probes: [Quad<S>; N]) -> [Quad<S>; N] {
        let one = self.zero.like(1.0);
        let (mut minors, mut agreements) = ([(self.zero, one); N], [self.zero; N]);
        for rows in self.rows.chunks(ROWS_PER_RESCALING) {
            for &(diagonal, coupling) in rows {
                for (at, (before, minor)) in minors.iter_mut().enumerate() {
                    let next = ((probes[at] - diagonal) * *minor).sub_product(coupling, *before);
                    agreements[at] = agreements[at] + next.agreement(*minor);
                    (*before, *minor) = (*minor, next);
                }
            }
            for (before, minor) in &mut minors {
                let factor = one / (before.abs() + minor.abs());
                (*before, *minor) = (*before * factor, *minor * factor);
            }
        }
        for sum in &mut agreements {
            *sum = (one.like(self.rows.len() as f64) - *sum) * one.like(0.5);
        }
        agreements
    }
}
