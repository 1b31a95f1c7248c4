//! From a recording to the phases of its antennas.

mod aligned;
mod checks;
mod dechirp;
mod elimination;
mod fit;
mod lock;
mod offsets;
mod phasor;
mod samples;
mod search;
mod spectrum;
mod switching;
mod totals;
mod track;
mod wander;

use std::ops::RangeInclusive;

use soilflow_numeric::vectorised;
use soilflow_records::{Capture, Phases, real};

use crate::RadioError;
use checks::Powers;
use dechirp::Bend;
use fit::Fitter;
use samples::Recording;
use search::{Fix, Run, Search};
use spectrum::{Analyser, Sweep};
use switching::Scheduler;
use totals::Totals;
use track::{BLOCKS_PER_CHIRP, Chirp, Slip, Track, remove_slip};

const SPREADING_FACTORS: RangeInclusive<u8> = 7..=12;
/// The shortest preamble, the sync word and two down-chirps.
const LEAST_CHIRPS: f64 = 10.0;
/// The longest preamble that is followed to its start.
const MOST_CHIRPS: isize = 1024;
/// How many runs of up-chirps are tried.
const MOST_RUNS: usize = 3;
/// Beyond this standard error, a phase's errors are no longer Gaussian.
const MOST_SIGMA_RAD: f64 = 0.4;
/// Buffers that a longer recording than this has grown are given back.
const MOST_KEPT_SAMPLES: usize = 1 << 21;

/// Measures recordings. It keeps FFT plans and buffers between them, and nothing else.
#[derive(Default)]
pub struct Receiver {
    analysers: [Option<Analyser>; 6],
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    recording: Recording,
    search: Search,
    bend: Bend,
    /// The last two are the down-chirps.
    chirps: Vec<Chirp>,
    totals: Totals,
    differences: Vec<[f64; BLOCKS_PER_CHIRP]>,
    tones: Vec<lock::Tone>,
    scheduler: Scheduler,
    fitter: Fitter,
}

impl Receiver {
    /// Finds the preamble, and measures antennas 2, 3 and 4 against antenna 1.
    pub fn measure(&mut self, capture: &Capture) -> Result<Phases, RadioError> {
        self.measure_samples(capture, &capture.iq)
    }

    /// [`Receiver::measure`] for samples that lie elsewhere. It reads `iq` in place of the capture's.
    pub fn measure_samples(&mut self, capture: &Capture, iq: &[u8]) -> Result<Phases, RadioError> {
        check_parameters(capture, iq)?;
        let decoded =
            self.buffers.recording.decode(iq, capture.sample_type, samples_per_chip(capture));
        let result = decoded.and_then(|()| self.receive(capture));
        if self.buffers.recording.len() > MOST_KEPT_SAMPLES {
            self.buffers = Buffers::default();
        }
        result
    }

    fn receive(&mut self, capture: &Capture) -> Result<Phases, RadioError> {
        let buffers = &mut self.buffers;
        let declared = capture.spreading_factor;
        let analyser = analyser_for(&mut self.analysers, declared);
        let chirps = buffers.recording.chip_count() as f64 / analyser.size() as f64;
        // With room for two packets, only the scan can tell which is the stronger.
        if (LEAST_CHIRPS..2.0 * LEAST_CHIRPS).contains(&chirps)
            && let Some(fix) = buffers.search.glance(&mut buffers.recording, analyser)
            && let Ok(phases) = buffers.measure_fix(capture, 0, fix, analyser)
        {
            return Ok(phases);
        }
        buffers.search.scan(&mut buffers.recording, analyser);

        let mut strongest = None;
        for _ in 0..MOST_RUNS {
            let Some(run) = buffers.search.next_run() else { break };
            match buffers.measure_run(capture, run, analyser) {
                Ok(phases) => return Ok(phases),
                Err(error) => strongest.get_or_insert((run.height, error)),
            };
        }
        let (height, error) = strongest.unwrap_or((0.0, RadioError::NoPreamble));
        if matches!(error, RadioError::NoPreamble | RadioError::Misfit | RadioError::Truncated) {
            for found in SPREADING_FACTORS.filter(|&other| other != declared) {
                buffers
                    .search
                    .scan(&mut buffers.recording, analyser_for(&mut self.analysers, found));
                if buffers.search.next_run().is_some_and(|run| run.height > 2.0 * height.max(30.0))
                {
                    return Err(RadioError::WrongSpreadingFactor { declared, found });
                }
            }
        }
        Err(if chirps < LEAST_CHIRPS { RadioError::Truncated } else { error })
    }
}

impl Buffers {
    fn measure_run(
        &mut self,
        capture: &Capture,
        run: Run,
        analyser: &mut Analyser,
    ) -> Result<Phases, RadioError> {
        let fixes = self.search.fixes(run, &mut self.recording, analyser);
        let mut measure = |fix| {
            let fix = self.search.realign(fix, &mut self.recording, analyser);
            self.measure_fix(capture, run.first, fix, analyser)
        };
        let result = match fixes {
            None => Err(RadioError::Misfit),
            Some([near, far]) => measure(near).or_else(|error| measure(far).or(Err(error))),
        };
        match result {
            Err(RadioError::Misfit)
                if run.reaches(self.recording.chip_count() / analyser.size()) =>
            {
                Err(RadioError::Truncated)
            }
            result => result,
        }
    }

    /// `first_window` is the earliest in which the preamble may have shown.
    fn measure_fix(
        &mut self,
        capture: &Capture,
        first_window: usize,
        fix: Fix,
        analyser: &mut Analyser,
    ) -> Result<Phases, RadioError> {
        let (size, ratio) = (analyser.size() as f64, samples_per_chip(capture));
        let mut track = Track {
            chips_per_chirp: size,
            origin_sample: (fix.down_chirp_chip + 0.5) * ratio - 0.5,
            samples_per_chip: ratio,
            turns_per_sample: fix.offset_bins / (size * ratio),
        };
        if track.sample_at(1.9) > self.recording.len() as f64 {
            return Err(RadioError::Truncated);
        }
        // Weak first antennas hide the run's start, so the blocks begin well before it.
        let earliest = (first_window as f64 - 3.0 * capture.chirps_per_antenna.0 - 1.0).max(-0.99);
        let first_chirp = (earliest - fix.down_chirp_chip / size).ceil() as isize;
        if !(-MOST_CHIRPS..-3).contains(&first_chirp) {
            return Err(RadioError::Misfit);
        }
        self.lock(&mut track, first_chirp)?;
        self.read_sync_word(track, ratio, analyser);
        self.measure_blocks(capture, track)
    }

    /// Fills the blocks, all but the sync word's, and corrects the track until they fit it.
    fn lock(&mut self, track: &mut Track, first_chirp: isize) -> Result<(), RadioError> {
        for _ in 0..4 {
            let dechirper = self.bend.dechirper(*track);
            self.chirps.clear();
            for chirp in first_chirp..2 {
                self.chirps.push(match chirp {
                    ..-2 => dechirper.chirp(&self.recording, chirp, Sweep::Up, 0.0),
                    0.. => dechirper.chirp(&self.recording, chirp, Sweep::Down, 0.0),
                    _ => Chirp::default(),
                });
            }
            let slip = lock::slip(&self.chirps, track.chips_per_chirp, &mut self.tones)
                .ok_or(RadioError::Misfit)?;
            // The corrected track counts the carrier's phase from its new origin.
            let moved_turns = track.turns_per_sample * slip.delay_chips * track.samples_per_chip;
            track.correct(slip);
            let far_delay_chips =
                slip.delay_chips + slip.delay_chips_per_chirp * first_chirp as f64;
            let delay_chips = slip.delay_chips.abs().max(far_delay_chips.abs());
            if slip.turns_per_chirp.abs() + delay_chips < 0.75 {
                vectorised!(|isa| remove_slip(isa, &mut self.chirps, slip, -moved_turns));
                return Ok(());
            }
        }
        Err(RadioError::Misfit)
    }

    /// Fills the blocks of the two sync symbols, whatever they are.
    fn read_sync_word(&mut self, track: Track, ratio: f64, analyser: &mut Analyser) {
        let dechirper = self.bend.dechirper(track);
        let offset_bins = track.turns_per_sample * track.samples_per_chirp();
        let slots = self.chirps.iter_mut().rev().skip(2);
        for (chirp, slot) in [-1, -2].into_iter().zip(slots) {
            let chip = (track.sample_at(chirp as f64) + 0.5) / ratio - 0.5;
            let bin = self.search.up_chirp_bin(chip, &mut self.recording, analyser) - offset_bins;
            *slot = dechirper.symbol_near(&self.recording, chirp, bin);
        }
    }

    fn measure_blocks(
        &mut self,
        capture: &Capture,
        mut track: Track,
    ) -> Result<Phases, RadioError> {
        let dwell = capture.chirps_per_antenna.0 * BLOCKS_PER_CHIRP as f64;
        let (schedule, slip) =
            self.scheduler.find(&self.chirps, dwell).ok_or(RadioError::Misfit)?;
        vectorised!(|isa| remove_slip(isa, &mut self.chirps, slip, 0.0));
        track.correct(slip);

        let Buffers { chirps, totals, differences, .. } = self;
        totals.fill(chirps);
        let turns = schedule.turns(totals.len());
        let noise_power =
            vectorised!(|isa| lock::noise_power(isa, chirps, turns[0].start, differences));
        let noise_power = noise_power.ok_or(RadioError::Misfit)?;
        if switching::misses_start(totals, schedule.start) {
            let is_packet = checks::has_down_chirps(totals, turns[4].clone(), noise_power);
            return Err(if is_packet { RadioError::StartsLate } else { RadioError::Misfit });
        }
        let estimate =
            self.fitter.fit(chirps, totals, &turns, noise_power, track.chips_per_chirp)?;
        if !checks::has_down_chirps(totals, turns[4].clone(), noise_power) {
            return Err(RadioError::Misfit);
        }
        let in_turn = self.scheduler.check_turns(totals, schedule, noise_power, estimate.wanders);
        let blocks = turns.iter().map(|turn| turn.len()).sum();
        let turns = turns.map(|turn| totals.of(turn));
        let powers = Powers::of(&turns, blocks);
        if !powers.is_noise(noise_power, track.samples_per_chirp() / BLOCKS_PER_CHIRP as f64) {
            return in_turn.and(Err(RadioError::Misfit));
        }
        checks::antennas(&turns, noise_power)?;
        if !checks::is_switched(&estimate) {
            return Err(RadioError::NoSwitching);
        }
        in_turn?;
        switching::check_start(totals, schedule, noise_power)?;
        if !estimate.rest_matches {
            return Err(RadioError::WrongSwitching);
        }

        let variance = (0..3).map(|i| estimate.covariance[i][i]).sum::<f64>() / 3.0;
        if variance.sqrt() > MOST_SIGMA_RAD {
            return Err(RadioError::Misfit);
        }
        // Removing the mean takes a little of the chirps with it.
        let floor_rad = 0.5 / track.chips_per_chirp;
        track.correct(Slip { turns_per_chirp: estimate.turns_per_chirp, ..Slip::default() });
        Ok(Phases {
            radians: estimate.radians.map(real),
            sigma_rad: real((variance * powers.residual / noise_power).sqrt().hypot(floor_rad)),
            snr_db: real(10.0 * (powers.signal * track.samples_per_chip / powers.residual).log10()),
            carrier_hz: capture.carrier_hz,
            carrier_offset_hz: capture.sample_rate_hz * track.turns_per_sample,
        })
    }
}

fn analyser_for(analysers: &mut [Option<Analyser>; 6], spreading_factor: u8) -> &mut Analyser {
    analysers[usize::from(spreading_factor - SPREADING_FACTORS.start())]
        .get_or_insert_with(|| Analyser::new(spreading_factor))
}

fn samples_per_chip(capture: &Capture) -> f64 {
    capture.sample_rate_hz.0 / capture.bandwidth_hz.0
}

fn check_parameters(capture: &Capture, iq: &[u8]) -> Result<(), RadioError> {
    let Capture { spreading_factor, bandwidth_hz, sample_rate_hz, carrier_hz, .. } = capture;
    let dwell = capture.chirps_per_antenna;
    let problem = if !SPREADING_FACTORS.contains(spreading_factor) {
        format!("the spreading factor is {spreading_factor}, not 7 to 12")
    } else if !(1e3..=1e8).contains(&bandwidth_hz.0) {
        format!("the bandwidth is {bandwidth_hz} Hz, not 1 kHz to 100 MHz")
    } else if !(1.0..=1e5).contains(&samples_per_chip(capture)) {
        format!(
            "the sample rate is {sample_rate_hz} Hz, not 1 to 100,000 times the bandwidth of \
             {bandwidth_hz} Hz"
        )
    } else if !(1e6..=1e11).contains(&carrier_hz.0) {
        format!("the carrier is {carrier_hz} Hz, not 1 MHz to 100 GHz")
    } else if !(0.5..=8.0).contains(&dwell.0) {
        format!("each antenna sends {dwell} chirps, not 0.5 to 8")
    } else if !iq.len().is_multiple_of(capture.sample_type.bytes_per_sample()) {
        return Err(RadioError::Truncated);
    } else {
        return Ok(());
    };
    Err(RadioError::ImpossibleParameters(problem))
}
