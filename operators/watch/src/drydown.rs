//! The last days of one series' moisture, and when its drying will reach a limit.
//!
//! The constants were chosen on the stations of `tests/suite/replay.rs` other than Cook farm's.

use soilflow_records::{Real, Time, real, record};

use crate::CURRENT;

const MICROS_PER_MINUTE: i64 = 60_000_000;
const MINUTES_PER_DAY: f64 = 1440.0;
/// Readings are averaged in slots, so that the state and the fit are alike at any cadence.
const SLOT_MINUTES: i64 = 6 * 60;
const KEPT_MINUTES: i64 = 4 * 24 * 60;
/// Stored means count in these, in m³/m³.
const UNIT: f64 = 1e-4;

/// A rise of more than this, in m³/m³, starts a new dry-down.
const WETTING: f64 = 0.01;
/// Over less than a day, drying cannot be told from the daily cycle.
const SHORTEST_DAYS: f64 = 1.0;
const FEWEST_MEANS: usize = 3;
/// The age at which a mean's weight in the fit has fallen to 1/e.
const WEIGHT_DAYS: f64 = 1.0;
/// The rate of drying may decay by 0 to 0.3 a day, in these steps.
const DECAY_STEP_PER_DAY: f64 = 0.02;
const DECAY_STEPS: u8 = 15;
/// Far more than rounding can move the R² of a dry-down that is fast enough to count.
const R_SQUARED_ROUNDING: f64 = 1e-6;
/// In m³/m³ a day. Slower than this is a sensor's drift.
const SLOWEST_RATE: f64 = 5e-4;
/// The share of the variance that the curve must explain.
const LEAST_R_SQUARED: f64 = 0.5;
/// A few days say little about the floor, and a late forecast costs more than an early one. So
/// the limit is taken to lie at most this share of the way down to the floor.
const SHARE_TO_FLOOR: f64 = 0.5;
const FURTHEST_HOURS: f64 = 14.0 * 24.0;

/// The interval starts at this share of the forecast, times R² cubed.
const LOW_FACTOR: f64 = 0.55;
/// It ends at this multiple of the forecast, and a day.
const HIGH_FACTOR: f64 = 5.0;
/// The greatest `hours_high` of a forecast. It means this long or longer, and perhaps never.
pub const OPEN_ENDED_HOURS: f64 = 28.0 * 24.0;

record! {
    pub(crate) struct Drydown {
        newest: (Time, Real),
        /// The count of the values in the newest one's slot, and the sums of their minutes into it
        /// and of themselves.
        open: (u32, Real, Real),
        /// For each slot before that, newest first, its mean minutes before the open one, and its mean.
        closed: Vec<(u16, u16)>,
    }
}

/// An exponential approach to a floor, θ(t) = θ₀ − r·(1 − e^(−kt))/k, which is a line at k = 0.
pub(crate) struct Curve {
    time: Time,
    moisture: Real,
    rate_per_day: f64,
    decay_per_day: f64,
    r_squared: f64,
}

/// When a limit will be reached.
pub(crate) struct Outlook {
    pub time: Time,
    pub moisture: Real,
    pub hours: f64,
    pub hours_low: f64,
    pub hours_high: f64,
}

/// The minute at which a time's slot starts, and the minutes since.
fn slot_of(time: Time) -> (i64, f64) {
    let minute = time.0.div_euclid(MICROS_PER_MINUTE);
    let within = minute.rem_euclid(SLOT_MINUTES);
    (minute - within, within as f64)
}

impl Drydown {
    /// Adds a series' next value.
    pub fn record(series: &mut Option<Drydown>, time: Time, moisture: Real) {
        let (newest, empty) = ((time, moisture), (0, real(0.0), real(0.0)));
        let this =
            series.get_or_insert_with(|| Drydown { newest, open: empty, closed: Vec::new() });
        let (start, within) = slot_of(time);
        let passed = start - slot_of(this.newest.0).0;
        if passed > 0 {
            let (minutes, mean) = this.open_mean();
            this.closed.retain_mut(|(age, _)| {
                let older = i64::from(*age) + passed;
                *age = older.min(KEPT_MINUTES) as u16;
                older <= KEPT_MINUTES
            });
            let age = passed - minutes.round() as i64;
            if age <= KEPT_MINUTES {
                this.closed.insert(0, (age as u16, (mean / UNIT).round() as u16));
            }
            this.open = empty;
        }
        this.open = (this.open.0 + 1, this.open.1 + within, this.open.2 + moisture);
        this.newest = newest;
    }

    /// Lets a series age that gets no values.
    pub fn forget(series: &mut Option<Drydown>, now: Time) {
        let Some(this) = series else { return };
        let passed = slot_of(now).0 - slot_of(this.newest.0).0;
        this.closed.retain(|&(age, _)| i64::from(age) + passed <= KEPT_MINUTES);
        series.take_if(|_| passed > KEPT_MINUTES);
    }

    fn open_mean(&self) -> (f64, f64) {
        let (count, minutes, sum) = self.open;
        (minutes.0 / f64::from(count), sum.0 / f64::from(count))
    }

    /// The age in days and the mean of each slot since the soil was last wetted, newest first.
    fn since_wetting(&self) -> Vec<(f64, f64)> {
        let (newest_minute, (open_minute, open_mean)) =
            (slot_of(self.newest.0).1, self.open_mean());
        let closed = self.closed.iter().map(|&(age, mean)| (age.into(), f64::from(mean) * UNIT));
        let mut means = Vec::with_capacity(self.closed.len() + 1);
        let (mut wettest, mut count) = (self.newest.1.0, 0);
        for (age, mean) in std::iter::once((-open_minute, open_mean)).chain(closed) {
            if mean < wettest - WETTING {
                break;
            }
            means.push(((age + newest_minute) / MINUTES_PER_DAY, mean));
            if mean > wettest {
                (wettest, count) = (mean, means.len());
            }
        }
        means.truncate(count);
        means
    }

    /// The present dry-down, if the series is current and in one.
    pub fn curve(&self, now: Time) -> Option<Curve> {
        let (time, moisture) = self.newest;
        let means = self.since_wetting();
        if time + CURRENT < now || means.len() < FEWEST_MEANS || means.last()?.0 < SHORTEST_DAYS {
            return None;
        }
        let points = weighted(&means);
        let curves = likely_decays(&points).map(|decay_per_day| {
            let (rate_per_day, r_squared) = fit_at(&points, decay_per_day);
            Curve { time, moisture, rate_per_day, decay_per_day, r_squared }
        });
        (curves.max_by(|a, b| a.r_squared.total_cmp(&b.r_squared)))
            .filter(|best| best.rate_per_day >= SLOWEST_RATE && best.r_squared >= LEAST_R_SQUARED)
    }
}

/// A slot's mean, as the fit takes it.
struct Point {
    age_days: f64,
    mean: f64,
    weight: f64,
}

fn weighted(means: &[(f64, f64)]) -> Vec<Point> {
    let point = |&(age_days, mean): &(f64, f64)| Point {
        age_days,
        mean,
        weight: libm::exp(-age_days / WEIGHT_DAYS),
    };
    means.iter().map(point).collect()
}

/// The rates of decay that fit best, to within rounding: most often one.
///
/// R² ignores the scale of x, so e^(kt) − 1 serves, and each step's follows from the last by a
/// multiplication in place of an exponential.
fn likely_decays(points: &[Point]) -> impl Iterator<Item = f64> {
    let one_step = |point: &Point| (libm::expm1(DECAY_STEP_PER_DAY * point.age_days), 0.0);
    let mut growths: Vec<(f64, f64)> = points.iter().map(one_step).collect();
    let mut r_squared = [fit_at(points, 0.0).1; DECAY_STEPS as usize + 1];
    for r_squared in &mut r_squared[1..] {
        let grown = growths.iter_mut().map(|(step, growth)| {
            *growth += *step * (1.0 + *growth);
            *growth
        });
        *r_squared = fit(points, grown).1;
    }
    let least = r_squared.into_iter().fold(f64::MIN, f64::max) - R_SQUARED_ROUNDING;
    let steps = (0..=DECAY_STEPS).filter(move |&step| r_squared[usize::from(step)] >= least);
    steps.map(|step| f64::from(step) * DECAY_STEP_PER_DAY)
}

/// The present rate of drying and the R², at one rate of decay.
fn fit_at(points: &[Point], decay_per_day: f64) -> (f64, f64) {
    let days = |point: &Point| match decay_per_day {
        0.0 => point.age_days,
        decay => libm::expm1(decay * point.age_days) / decay,
    };
    fit(points, points.iter().map(days))
}

/// The slope of the means on `days` and its R², by weighted least squares.
fn fit(points: &[Point], days: impl Iterator<Item = f64>) -> (f64, f64) {
    let [mut total, mut x, mut y, mut xx, mut xy, mut yy] = [0.0; 6];
    for (&Point { mean, weight, .. }, days) in points.iter().zip(days) {
        total += weight;
        x += weight * days;
        y += weight * mean;
        xx += weight * days * days;
        xy += weight * days * mean;
        yy += weight * mean * mean;
    }
    let (xx, xy, yy) = (xx - x * x / total, xy - x * y / total, yy - y * y / total);
    (xy / xx, (xy * xy / (xx * yy)).min(1.0))
}

impl Curve {
    /// `None` if the limit is past, or too far off.
    pub fn outlook(&self, limit: Real) -> Option<Outlook> {
        let straight_days = (self.moisture - limit).0 / self.rate_per_day;
        let share = (self.decay_per_day * straight_days).min(SHARE_TO_FLOOR);
        let slowing = if share > 0.0 { -libm::log1p(-share) / share } else { 1.0 };
        let hours = 24.0 * straight_days * slowing;
        (self.moisture > limit && hours <= FURTHEST_HOURS).then(|| Outlook {
            time: self.time,
            moisture: self.moisture,
            hours,
            hours_low: hours * LOW_FACTOR * self.r_squared * self.r_squared * self.r_squared,
            hours_high: (hours * HIGH_FACTOR + 24.0).min(OPEN_ENDED_HOURS),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likely_decays_hold_the_best_of_all() {
        let mut tried = 0;
        for case in 0..3000 {
            let (rate, decay) =
                (SLOWEST_RATE * f64::from(1 + case % 31), f64::from(case % 41) / 100.0);
            let mean = |slot: u32| {
                let age_days = 0.1 + f64::from(slot) / 4.0;
                let noise =
                    f64::from(case % 5) * UNIT * libm::sin(f64::from(case * 17 + slot * slot));
                (age_days, 0.2 + rate * age_days * libm::exp(decay * age_days / 2.0) + noise)
            };
            let points = weighted(&(0..5 + case % 13).map(mean).collect::<Vec<_>>());
            let all = (0..=DECAY_STEPS).map(|step| f64::from(step) * DECAY_STEP_PER_DAY);
            let best = all.max_by_key(|&decay| real(fit_at(&points, decay).1)).unwrap();
            let likely: Vec<f64> = likely_decays(&points).collect();
            assert!(likely.contains(&best), "case {case}: {best} is not in {likely:?}");
            tried += likely.len();
        }
        assert!(tried < 2 * 3000, "{tried}");
    }
}
