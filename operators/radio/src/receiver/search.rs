//! Finding a preamble to within about a chip and a frequency bin.
//!
//! With a carrier offset of c bins and a delay of τ chips, up-chirps peak in bin c − τ and
//! down-chirps in bin c + τ. The two together give both.

use super::samples::Samples;
use super::spectrum::{Analyser, Peak, Sweep, centred};

/// How many windows are summed: the shortest preamble that radios send.
const SUMMED_WINDOWS: usize = 6;
/// Noise gives such a sum a mean of 12, and reaches this in about one bin of ten million.
const PREAMBLE_FLOOR: f32 = 36.0;
/// For the two down-chirps, noise has a mean of 4.
const DOWN_CHIRP_FLOOR: f32 = 12.0;

/// Consecutive sums of windows that peak in one bin. Each is named by its first window.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub first: usize,
    pub strongest: usize,
    pub last: usize,
    pub height: f32,
    /// The bin at the run's end.
    bin: f64,
}

/// A rough place and frequency for a packet.
#[derive(Clone, Copy)]
pub(super) struct Fix {
    /// Where the first down-chirp starts.
    pub down_chirp_chip: f64,
    pub offset_bins: f64,
}

/// The buffers of the search.
#[derive(Default)]
pub(super) struct Search {
    /// The latest windows' spectra.
    recent: Vec<f32>,
    total: Vec<f32>,
    peaks: Vec<Option<Peak>>,
}

impl Run {
    /// Whether the sync word and down-chirps would reach the end of a recording.
    pub fn reaches(&self, windows: usize) -> bool {
        self.last + SUMMED_WINDOWS + 2 > windows
    }
}

impl Search {
    /// Looks for up-chirps in every window of a recording.
    pub fn scan(&mut self, chips: &Samples, analyser: &mut Analyser) {
        let size = analyser.size();
        self.peaks.clear();
        for (buffer, windows) in [(&mut self.recent, SUMMED_WINDOWS), (&mut self.total, 1)] {
            buffer.clear();
            buffer.resize(windows * size, 0.0);
        }
        for window in 0..chips.len() / size {
            let slot = &mut self.recent[window % SUMMED_WINDOWS * size..][..size];
            self.total.iter_mut().zip(&*slot).for_each(|(total, old)| *total -= old);
            analyser.analyse(chips, (window * size) as isize, Sweep::Up, slot);
            self.total.iter_mut().zip(&*slot).for_each(|(total, new)| *total += new);
            if window + 1 >= SUMMED_WINDOWS {
                self.peaks.push(Peak::above(PREAMBLE_FLOOR, &self.total));
            }
        }
    }

    /// Takes the strongest run that is left of the scan.
    pub fn next_run(&mut self) -> Option<Run> {
        let found = self.peaks.iter().enumerate().filter_map(|(at, peak)| Some((at, (*peak)?)));
        let (strongest, top) = found.max_by(|a, b| a.1.height.total_cmp(&b.1.height))?;
        let follow = |step: isize| {
            let (mut at, mut bin) = (strongest, top.bin);
            while let Some(Some(next)) = self.peaks.get(at.wrapping_add_signed(step))
                && next.height > top.height * 0.55
                && centred(next.bin - bin, self.total.len()).abs() < 2.0
            {
                (at, bin) = (at.wrapping_add_signed(step), next.bin);
            }
            (at, bin)
        };
        let ((first, _), (last, bin)) = (follow(-1), follow(1));
        let end = (last + SUMMED_WINDOWS).min(self.peaks.len());
        self.peaks[first.saturating_sub(SUMMED_WINDOWS)..end].fill(None);
        Some(Run { first, strongest, last, height: top.height, bin })
    }

    /// Finds the down-chirps after a run.
    ///
    /// They fit two fixes, half a chirp and half the bandwidth apart. The one with the smaller
    /// carrier offset comes first.
    pub fn fixes(
        &mut self,
        run: Run,
        chips: &Samples,
        analyser: &mut Analyser,
    ) -> Option<[Fix; 2]> {
        let size = analyser.size();
        let (up_bin, shift) = (run.bin - run.bin.round(), centred(-run.bin.round(), size) as isize);
        let first = (run.strongest + 4).max(run.last);
        let last = (run.last + SUMMED_WINDOWS + 5).min(chips.len() / size);
        let starts = (first..=last).map(|window| (window * size) as isize + shift);
        let (start, peak) = self.best_pair(starts, chips, analyser)?;
        let down_bin = centred(peak.bin, size);
        Some([down_bin, down_bin - (size as f64).copysign(down_bin)].map(|down_bin| Fix {
            down_chirp_chip: start as f64 + (down_bin - up_bin) / 2.0,
            offset_bins: (down_bin + up_bin) / 2.0,
        }))
    }

    /// Moves a fix by a whole chirp, if windows that line up with the chirps fit better there.
    pub fn realign(&mut self, fix: Fix, chips: &Samples, analyser: &mut Analyser) -> Fix {
        let (size, start) = (analyser.size() as isize, fix.down_chirp_chip.round() as isize);
        let starts = (-1..3).map(|chirp| start + chirp * size);
        let slip = self.best_pair(starts, chips, analyser).map_or(0, |(best, _)| best - start);
        Fix { down_chirp_chip: fix.down_chirp_chip + slip as f64, ..fix }
    }

    /// The start of the two consecutive windows that most look like down-chirps.
    fn best_pair(
        &mut self,
        starts: impl Iterator<Item = isize>,
        chips: &Samples,
        analyser: &mut Analyser,
    ) -> Option<(isize, Peak)> {
        let size = analyser.size();
        let (mut earlier, mut later) = self.recent[..2 * size].split_at_mut(size);
        let mut best: Option<(isize, Peak)> = None;
        for (count, start) in starts.enumerate() {
            analyser.analyse(chips, start, Sweep::Down, later);
            if count > 0 {
                earlier.iter_mut().zip(&*later).for_each(|(sum, power)| *sum += power);
                let floor = best.map_or(DOWN_CHIRP_FLOOR, |(_, peak)| peak.height);
                best =
                    Peak::above(floor, earlier).map(|peak| (start - size as isize, peak)).or(best);
            }
            std::mem::swap(&mut earlier, &mut later);
        }
        best
    }

    /// The bin, between bins, in which the up-chirp that starts at a chip peaks.
    pub fn up_chirp_bin(&mut self, chip: f64, chips: &Samples, analyser: &mut Analyser) -> f64 {
        analyser.analyse(chips, chip.round() as isize, Sweep::Up, &mut self.total);
        Peak::above(0.0, &self.total).unwrap_or_default().bin + chip - chip.round()
    }
}
