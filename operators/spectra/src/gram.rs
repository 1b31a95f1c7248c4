//! The largest eigenvalues of an image's Gram matrix, which are its singular values squared.
//!
//! Householder reflections make the matrix tridiagonal, a row at a time (Golub and Van Loan,
//! Matrix Computations, section 8.3). The largest eigenvalues show in the first rows, so the
//! reduction stops once it is proved that the rest cannot change them.

use std::ops::Range;

use soilflow_numeric::simd::{Isa, Number, Quad};

use crate::footprint::{Footprint, hull, overlap};
use crate::tridiagonal::{NEGLIGIBLE_SQUARE, RANKS, Tridiagonal};

/// Lines are multiplied this many pixels at a time, which stay in the cache.
const STRIP: usize = 96;
/// No proof is tried with fewer rows reduced, when it would fail, or left, when it would not pay.
const FEW_ROWS: usize = 12;

/// Room for the work on four bands at a time, one in each lane.
pub(crate) struct Gram<'a, S: Isa> {
    footprint: &'a Footprint,
    zero: Quad<S>,
    /// The lower triangle. Rows go in pairs, each up to the end of its 2 × 2 block on the diagonal.
    entries: Vec<[Quad<S>; 2]>,
    terms: Vec<Terms<S>>,
    reduced: Tridiagonal<S>,
}

/// One row's part in two reflections. The last has yet to subtract vwᵀ + wvᵀ from the matrix G;
/// the next is I − uuᵀ, and needs p = Gu. One sweep over the matrix does both.
#[derive(Clone, Copy)]
struct Terms<S: Isa> {
    v: Quad<S>,
    w: Quad<S>,
    u: Quad<S>,
    p: Quad<S>,
}

impl<S: Isa> Terms<S> {
    #[inline(always)]
    fn none(zero: Quad<S>) -> Self {
        Terms { v: zero, w: zero, u: zero, p: zero }
    }

    /// The entry of this row in another's column, after the last reflection.
    #[inline(always)]
    fn update(&self, entry: Quad<S>, column: &Self) -> Quad<S> {
        entry.sub_product(self.v, column.w).sub_product(self.w, column.v)
    }
}

/// Where a pair of rows lies among the entries.
#[inline(always)]
fn rows(pair: usize) -> Range<usize> {
    pair * (pair + 1)..(pair + 1) * (pair + 2)
}

impl<'a, S: Isa> Gram<'a, S> {
    #[inline(always)]
    pub fn new(zero: Quad<S>, footprint: &'a Footprint) -> Self {
        let pairs = footprint.spans.len();
        let entries = vec![[zero; 2]; rows(pairs).start];
        let terms = vec![Terms::none(zero); 2 * pairs];
        Gram { footprint, zero, entries, terms, reduced: Tridiagonal::new(zero) }
    }

    /// In falling order. Those that are lost in the rounding of the largest are zero.
    #[inline(always)]
    pub fn largest_eigenvalues(&mut self, image: &[Quad<S>]) -> [Quad<S>; RANKS] {
        self.multiply(image);
        let mut trace = self.zero;
        for row in 0..self.footprint.lines {
            trace = trace + self.entries[rows(row / 2).start + row][row % 2];
        }
        let mut values = [self.zero; RANKS];
        if self.footprint.lines == 1 {
            values[0] = trace;
            return values;
        }
        // Only an image of zeros has a trace below the square of every `f32`.
        let shares = self.reduce(trace.like(1.0) / trace.max(trace.like(1e-100)));
        for (value, share) in values.iter_mut().zip(shares) {
            *value = share * trace;
        }
        values
    }

    /// Fills in the products of the image's lines, four lines by two at a time.
    #[inline(always)]
    fn multiply(&mut self, image: &[Quad<S>]) {
        let Footprint { spans, line_step, .. } = self.footprint;
        self.entries.fill([self.zero; 2]);
        for start in (0..*line_step).step_by(STRIP) {
            for upper in (0..spans.len()).step_by(2) {
                let strip =
                    overlap(&hull(&spans[upper], &spans[upper + 1]), &(start..start + STRIP));
                for (other, span) in spans[..upper + 2].iter().enumerate() {
                    let span = overlap(&strip, span);
                    if span.is_empty() {
                        continue;
                    }
                    let line = |line: usize| &image[line * line_step + span.start..][..span.len()];
                    let top = 2 * upper;
                    let four = [line(top), line(top + 1), line(top + 2), line(top + 3)];
                    let sums = products(four, [line(2 * other), line(2 * other + 1)]);
                    for (pair, sums) in [(upper, &sums[..2]), (upper + 1, &sums[2..])] {
                        if other <= pair {
                            let block = &mut self.entries[rows(pair).start + 2 * other..][..2];
                            for (column, entry) in block.iter_mut().enumerate() {
                                *entry = [entry[0] + sums[0][column], entry[1] + sums[1][column]];
                            }
                        }
                    }
                }
            }
        }
    }

    /// The largest eigenvalues of the matrix times `scale`, which makes its trace one.
    #[inline(always)]
    fn reduce(&mut self, scale: Quad<S>) -> [Quad<S>; RANKS] {
        let (zero, size) = (self.zero, self.footprint.lines);
        self.terms.fill(Terms::none(zero));
        self.reduced.clear();
        let mut coupling = zero;
        for row in (0..size).rev() {
            let own = std::mem::replace(&mut self.terms[row], Terms::none(zero));
            let entries = &self.entries[rows(row / 2)];
            self.reduced.push(own.update(entries[row][row % 2], &own) * scale, coupling);
            if row == 0 {
                break;
            }
            let mut square = zero;
            for (column, entry) in self.terms[..row].iter_mut().zip(entries) {
                column.u = own.update(entry[row % 2], column);
                square = square.add_product(column.u, column.u);
            }
            coupling = square * scale * scale;
            self.reflect(row, square, coupling);
            if row % 4 == 0 && row.min(size - row) >= FEW_ROWS {
                let rest = self.norm(row) * scale;
                if let Some(values) = self.reduced.largest_despite(rest, coupling) {
                    return values;
                }
            }
        }
        self.reduced.largest()
    }

    /// Reflects the first `size` rows and columns so that the vector in `u`, whose squared length
    /// is `square`, keeps only its last entry.
    #[inline(always)]
    fn reflect(&mut self, size: usize, square: Quad<S>, scaled_square: Quad<S>) {
        let (zero, one) = (self.zero, self.zero.like(1.0));
        let last = self.terms[size - 1].u;
        let length = square.root() * last.agreement(one);
        self.terms[size - 1].u = last + length;
        let factor = one / square.add_product(last, length).root();
        let factor = zero.like(NEGLIGIBLE_SQUARE).if_below(scaled_square, factor, zero);
        for terms in &mut self.terms[..size] {
            terms.u = terms.u * factor;
        }
        for pair in 0..size.div_ceil(2) {
            sweep(&mut self.entries[rows(pair)], &mut self.terms[..2 * pair + 2]);
        }
        let mut along = zero;
        for terms in &self.terms[..size] {
            along = along.add_product(terms.u, terms.p);
        }
        let half = along * zero.like(0.5);
        for terms in &mut self.terms[..size] {
            (terms.v, terms.w) = (terms.u, terms.p.sub_product(half, terms.u));
        }
    }

    /// The Frobenius norm of the first rows and columns, an even number. None of their
    /// eigenvalues exceeds it, and the reflection that they still await does not change it.
    #[inline(always)]
    fn norm(&self, size: usize) -> Quad<S> {
        let (mut below, mut diagonal) = ([self.zero; 4], self.zero);
        for pair in 0..size / 2 {
            let (blocks, _) = self.entries[rows(pair)].as_flattened().as_chunks::<4>();
            for block in &blocks[..pair] {
                for (sum, &entry) in below.iter_mut().zip(block) {
                    *sum = sum.add_product(entry, entry);
                }
            }
            for entry in blocks[pair] {
                diagonal = diagonal.add_product(entry, entry);
            }
        }
        let below = below[0] + below[1] + below[2] + below[3];
        (below + below + diagonal).root()
    }
}

/// The dot product of each of four lines with each of two. All have one length, above zero.
#[inline(always)]
fn products<S: Isa>(four: [&[Quad<S>]; 4], two: [&[Quad<S>]; 2]) -> [[Quad<S>; 2]; 4] {
    let mut sums = [[two[0][0].like(0.0); 2]; 4];
    for (at, (&first, &second)) in two[0].iter().zip(two[1]).enumerate() {
        for (sums, line) in sums.iter_mut().zip(&four) {
            *sums = [sums[0].add_product(line[at], first), sums[1].add_product(line[at], second)];
        }
    }
    sums
}

/// Applies the last reflection to a pair of rows, and adds them, and the columns that mirror
/// them, to the product for the next. The pair's own terms are the last two.
#[inline(always)]
fn sweep<S: Isa>(entries: &mut [[Quad<S>; 2]], terms: &mut [Terms<S>]) {
    let (columns, own) = terms.split_at_mut(terms.len() - 2);
    let (entries, diagonal) = entries.split_at_mut(columns.len());
    let (upper, lower) = (own[0], own[1]);
    let mut sums = [upper.u.like(0.0); 2];
    for (entry, column) in entries.iter_mut().zip(columns) {
        let (a, b) = (upper.update(entry[0], column), lower.update(entry[1], column));
        sums = [sums[0].add_product(a, column.u), sums[1].add_product(b, column.u)];
        column.p = column.p.add_product(a, upper.u).add_product(b, lower.u);
        *entry = [a, b];
    }
    for (entry, column) in diagonal.iter_mut().zip(&*own) {
        let (a, b) = (upper.update(entry[0], column), lower.update(entry[1], column));
        sums = [sums[0].add_product(a, column.u), sums[1].add_product(b, column.u)];
        *entry = [a, b];
    }
    (own[0].p, own[1].p) = (sums[0], sums[1]);
}
