//! Finds photos that are one photo flipped, turned, rescaled, brightened or compressed again.

use rayon::prelude::*;
use soilflow_numeric::DisjointSets;
use soilflow_records::Rgb;

use crate::picture::Picture;

/// A fingerprint has this many cells each way.
const SIDE: usize = 32;
const WORDS: usize = SIDE * SIDE / 64;
/// One step of an 8-bit colour.
const LEVEL: f32 = 1.0 / 255.0;
/// A cell within a quarter of a grey level of its surroundings is neither lighter nor darker.
const LEAST_CONTRAST: f32 = 0.25 * LEVEL;
/// Unrelated photos correlate by about ±0.04, and copies by 0.6 or more.
const LEAST_CORRELATION: f32 = 0.3;
/// With fewer marked cells than this, chance could reach that correlation.
const LEAST_MARKED: u32 = 256;

/// One bit for each cell, two rows to a word.
type Cells = [u64; WORDS];
const WHOLE: Cells = [u64::MAX; WORDS];
/// The middle quarter, which must match too: photos of different soils may share a frame or a dish.
const MIDDLE: Cells = {
    let rows = 0x00ff_ff00_00ff_ff00;
    [0, 0, 0, 0, rows, rows, rows, rows, rows, rows, rows, rows, 0, 0, 0, 0]
};

/// Which cells differ from their surroundings, and which of those are lighter. Keeping only the
/// sign stops a few strong edges, such as a horizon, from outweighing the soil.
#[derive(Default)]
struct Marks {
    marked: Cells,
    lighter: Cells,
}

impl Marks {
    /// How many cells of a region are marked.
    fn count(&self, region: &Cells) -> u32 {
        self.marked.iter().zip(region).map(|(marked, inside)| (marked & inside).count_ones()).sum()
    }

    /// Cells of a region that agree, less those that disagree.
    fn agreement(&self, other: &Marks, region: &Cells) -> f32 {
        let word = |at: usize| {
            let both = self.marked[at] & other.marked[at] & region[at];
            let differing = both & (self.lighter[at] ^ other.lighter[at]);
            both.count_ones() as i32 - 2 * differing.count_ones() as i32
        };
        (0..WORDS).map(word).sum::<i32>() as f32
    }
}

struct Fingerprint {
    /// In each of the square's eight orientations.
    turns: [Marks; 8],
    marked: u32,
    marked_in_middle: u32,
    colour: Vec<f32>,
}

impl Fingerprint {
    fn of(image: &Rgb) -> Fingerprint {
        let picture = Picture::of(image, SIDE + 2);
        let luma = picture.luma();
        let mut turns: [Marks; 8] = Default::default();
        for (y, x) in (0..SIDE * SIDE).map(|at| (at / SIDE, at % SIDE)) {
            let around = |at: usize| luma[(y + at / 3) * picture.side + x + at % 3];
            let contrast = around(4) - (0..9).map(around).sum::<f32>() / 9.0;
            for (turn, marks) in turns.iter_mut().enumerate() {
                let flip = |at, bit| if turn & bit == 0 { at } else { SIDE - 1 - at };
                let (y, x) = (flip(y, 1), flip(x, 2));
                let cell = if turn & 4 == 0 { y * SIDE + x } else { x * SIDE + y };
                marks.marked[cell / 64] |=
                    u64::from(contrast.abs() > LEAST_CONTRAST) << (cell % 64);
                marks.lighter[cell / 64] |= u64::from(contrast > 0.0) << (cell % 64);
            }
        }
        let [marked, marked_in_middle] = [WHOLE, MIDDLE].map(|region| turns[0].count(&region));
        Fingerprint { turns, marked, marked_in_middle, colour: picture.colour() }
    }

    fn matches(&self, other: &Fingerprint) -> bool {
        let is_blank = self.marked.max(other.marked) < LEAST_MARKED;
        if is_blank && self.colour.iter().zip(&other.colour).all(|(a, b)| (a - b).abs() < LEVEL) {
            return true;
        }
        let most = ((self.marked * other.marked) as f32).sqrt().max(LEAST_MARKED as f32);
        let most_in_middle = ((self.marked_in_middle * other.marked_in_middle) as f32).sqrt();
        let is_alike = |turn| {
            self.turns[0].agreement(turn, &WHOLE) >= LEAST_CORRELATION * most
                && self.turns[0].agreement(turn, &MIDDLE) >= LEAST_CORRELATION * most_in_middle
        };
        other.turns.iter().any(is_alike)
    }
}

/// For each image, the position of the first one that it is a near-copy of, directly or through
/// others; its own position if there is none before it.
pub fn near_copies(images: &[&Rgb]) -> Vec<usize> {
    let prints: Vec<Fingerprint> = images.par_iter().map(|image| Fingerprint::of(image)).collect();
    let mut sets = DisjointSets::new(images.len());
    for (at, print) in prints.iter().enumerate() {
        let earlier = prints[..at].par_iter().with_min_len(256);
        let matches: Vec<usize> = earlier.positions(|other| print.matches(other)).collect();
        matches.into_iter().for_each(|other| sets.join(at, other));
    }
    sets.firsts()
}
