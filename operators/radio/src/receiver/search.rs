//! Finding a preamble to within about a chip and a frequency bin.
//!
//! With a carrier offset of c bins and a delay of τ chips, up-chirps peak in bin c − τ and
//! down-chirps in bin c + τ. The two together give both.

use soilflow_numeric::simd::Number;

use super::aligned::Aligned;
use super::samples::Recording;
use super::spectrum::{Analyser, Peak, Sweep, centred};

/// How many windows are summed: the shortest preamble that radios send.
const SUMMED_WINDOWS: usize = 6;
/// Noise gives such a sum a mean of 12, and reaches this in about one bin of ten million.
const PREAMBLE_FLOOR: f32 = 36.0;
/// For the two down-chirps, noise has a mean of 4.
const DOWN_CHIRP_FLOOR: f32 = 12.0;
/// For one window, noise has a mean of 2, and reaches this in less than one bin of 10¹².
const CLEAR_HEIGHT: f32 = 32.0;
/// A window with this part of another's peak holds more than half a chirp.
const WHOLE_CHIRP_SHARE: f32 = 0.3;
/// A switch and the clock offset together move the preamble's peak by less than this.
const MOST_DISAGREEMENT_BINS: f64 = 3.0;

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
    recent: Aligned<f32>,
    total: Aligned<f32>,
    peaks: Vec<Option<Peak>>,
}

impl Run {
    /// Whether the sync word and down-chirps would reach the end of a recording.
    pub fn reaches(&self, windows: usize) -> bool {
        self.last + SUMMED_WINDOWS + 2 > windows
    }
}

impl Fix {
    /// From the peaks in windows whose first down-chirp is the one at `start`.
    fn of(start: isize, up_bin: f64, down_bin: f64) -> Fix {
        Fix {
            down_chirp_chip: start as f64 + (down_bin - up_bin) / 2.0,
            offset_bins: (down_bin + up_bin) / 2.0,
        }
    }
}

impl Search {
    /// Finds a packet from a few windows, if it is strong enough to stand out in each alone.
    ///
    /// Every other window is enough to meet the preamble, and one of the two down-chirps.
    pub fn glance(&mut self, recording: &mut Recording, analyser: &mut Analyser) -> Option<Fix> {
        let (size, chip_count) = (analyser.size(), recording.chip_count() as isize);
        let chirp = size as isize;
        let every_other = |from: isize, to: isize| (from..to).step_by(2 * size);
        let mut peak = |start: isize, sweep: Sweep| self.peak(start, sweep, recording, analyser);

        let (found, up) = every_other(3 * chirp, chip_count - 6 * chirp)
            .map(|start| (start, peak(start, Sweep::Up)))
            .find(|(_, up)| up.height > CLEAR_HEIGHT)?;
        let (rough_bin, shift) = line_up(up.bin, size);
        let floor = CLEAR_HEIGHT.max(WHOLE_CHIRP_SHARE * up.height);
        let (mut start, down) = every_other(found + 5 * chirp + shift, chip_count - chirp / 2)
            .map(|start| (start, peak(start, Sweep::Down)))
            .find(|(_, down)| down.height > floor)?;
        let down_bin = centred(down.bin, size);
        // Windows that are this much later lie on the chirps.
        let delay = ((down_bin - rough_bin) / 2.0).rounded() as isize;
        if peak(start + delay - chirp, Sweep::Down).height > WHOLE_CHIRP_SHARE * down.height {
            start -= chirp;
        }
        // An antenna switch moves a peak, and the last chirp of the preamble seldom holds one.
        let last = peak(start + delay - 3 * chirp, Sweep::Up);
        let up_bin = centred(last.bin - delay as f64, size);
        let agrees =
            last.height > CLEAR_HEIGHT && (up_bin - rough_bin).abs() < MOST_DISAGREEMENT_BINS;
        agrees.then(|| Fix::of(start, up_bin, down_bin))
    }

    /// Looks for up-chirps in every window of a recording.
    pub fn scan(&mut self, recording: &mut Recording, analyser: &mut Analyser) {
        let size = analyser.size();
        self.peaks.clear();
        for (buffer, windows) in [(&mut self.recent, SUMMED_WINDOWS), (&mut self.total, 1)] {
            buffer.reuse(windows * size);
            buffer.fill(0.0);
        }
        for window in 0..recording.chip_count() / size {
            let slot = &mut self.recent[window % SUMMED_WINDOWS * size..][..size];
            self.total.iter_mut().zip(&*slot).for_each(|(total, old)| *total -= old);
            analyser.analyse(recording, (window * size) as isize, Sweep::Up, slot);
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
        recording: &mut Recording,
        analyser: &mut Analyser,
    ) -> Option<[Fix; 2]> {
        let size = analyser.size();
        let (up_bin, shift) = line_up(run.bin, size);
        let first = (run.strongest + 4).max(run.last);
        let last = (run.last + SUMMED_WINDOWS + 5).min(recording.chip_count() / size);
        let starts = (first..=last).map(|window| (window * size) as isize + shift);
        let (start, peak) = self.best_pair(starts, recording, analyser)?;
        let down_bin = centred(peak.bin, size);
        let down_bins = [down_bin, down_bin - (size as f64).copysign(down_bin)];
        Some(down_bins.map(|down_bin| Fix::of(start, up_bin, down_bin)))
    }

    /// Moves a fix by a whole chirp, if windows that line up with the chirps fit better there.
    pub fn realign(&mut self, fix: Fix, recording: &mut Recording, analyser: &mut Analyser) -> Fix {
        let (size, start) = (analyser.size() as isize, fix.down_chirp_chip.rounded() as isize);
        let starts = (-1..3).map(|chirp| start + chirp * size);
        let slip = self.best_pair(starts, recording, analyser).map_or(0, |(best, _)| best - start);
        Fix { down_chirp_chip: fix.down_chirp_chip + slip as f64, ..fix }
    }

    /// The start of the two consecutive windows that most look like down-chirps.
    fn best_pair(
        &mut self,
        starts: impl Iterator<Item = isize>,
        recording: &mut Recording,
        analyser: &mut Analyser,
    ) -> Option<(isize, Peak)> {
        let size = analyser.size();
        let (mut earlier, mut later) = self.recent[..2 * size].split_at_mut(size);
        let mut best: Option<(isize, Peak)> = None;
        for (count, start) in starts.enumerate() {
            analyser.analyse(recording, start, Sweep::Down, later);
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
    pub fn up_chirp_bin(
        &mut self,
        chip: f64,
        recording: &mut Recording,
        analyser: &mut Analyser,
    ) -> f64 {
        let peak = self.peak(chip.rounded() as isize, Sweep::Up, recording, analyser);
        peak.bin + chip - chip.rounded()
    }

    /// The peak of one window.
    fn peak(
        &mut self,
        start: isize,
        sweep: Sweep,
        recording: &mut Recording,
        analyser: &mut Analyser,
    ) -> Peak {
        self.total.reuse(analyser.size());
        analyser.analyse(recording, start, sweep, &mut self.total);
        Peak::above(0.0, &self.total).unwrap_or_default()
    }
}

/// Moving the windows can bring a peak near bin zero. Gives that bin, and the move in chips.
fn line_up(bin: f64, size: usize) -> (f64, isize) {
    (bin - bin.rounded(), centred(-bin.rounded(), size) as isize)
}
