//! The errors that one series' forecasts have made, and the intervals that follow from them.

use serde::{Deserialize, Serialize};

use crate::layer::Path;

/// The days ahead at which errors are kept. Intervals between them are interpolated.
pub const LEADS: [usize; 3] = [1, 3, 7];

/// The share of outcomes that may fall beyond each end of an interval.
const TAIL: f32 = 0.05;
/// The weight that a day's error keeps from one day to the next, in [`Skill`] and in the trust.
const SKILL_MEMORY: f32 = 1.0 - 1.0 / 60.0;
const TRUST_MEMORY: f32 = 0.995;

/// The reach of the low and the high end at each lead: in points, and for each point lost and gained.
/// They are typical of the stations and years that the constants of `layer.rs` were chosen on.
type Reach = [[f32; 3]; 2];
const REACH_GIVEN_RAIN: [Reach; 3] = [
    [[0.2, 0.45, 0.7], [0.2, 0.45, 1.15]],
    [[0.5, 0.32, 0.45], [0.5, 0.35, 0.6]],
    [[1.0, 0.2, 0.23], [0.9, 0.25, 0.32]],
];
const REACH_USUAL_RAIN: [Reach; 3] = [
    [[0.2, 0.6, 0.75], [0.55, 0.65, 1.6]],
    [[0.45, 0.5, 0.65], [2.0, 0.65, 1.0]],
    [[0.8, 0.42, 0.55], [3.0, 0.45, 0.55]],
];

/// The recent errors at one lead, in m³/m³.
#[derive(Clone, Copy, Debug)]
pub struct Skill {
    /// How many forecasts have been scored. The last two months' weigh most.
    pub count: u32,
    /// Their mean absolute error.
    pub mae: f64,
    /// That of the last reading.
    pub baseline_mae: f64,
    /// The share of outcomes inside their interval.
    pub coverage: f64,
}

/// The record of the forecasts of one lead, with one kind of weather.
#[derive(Clone, Serialize, Deserialize)]
struct Score {
    reach: Reach,
    /// The sums of forecast change times real change, and times itself.
    trust: [f32; 2],
    /// The sums of weights, errors, the last reading's errors, and hits.
    sums: [f32; 4],
    count: u32,
}

impl Score {
    /// How much of a forecast change has tended to come about. At 0 the last reading is the forecast.
    fn trust(&self, lead: usize) -> f32 {
        let prior = 10.0 * lead as f32;
        ((self.trust[0] + prior) / (self.trust[1] + prior)).clamp(0.0, 1.0)
    }

    fn parts(&self, side: usize, path: &Path) -> [f32; 3] {
        let [plain, by_loss, by_gain] = self.reach[side];
        [plain, by_loss * path.lost, by_gain * path.gained]
    }

    fn add(&mut self, lead: usize, start: f32, path: &Path, outcome: f32) {
        let change = path.moisture - start;
        let error = outcome - (start + self.trust(lead) * change);
        // Quantile tracking: an end moves out at each miss, and back in slowly. The step shrinks with age.
        let step = 0.06 + 1.0 / (2.0 + 0.1 * self.count as f32);
        let mut is_inside = true;
        for (side, beyond) in [-error, error].into_iter().enumerate() {
            let parts = self.parts(side, path);
            let total: f32 = parts.iter().sum();
            is_inside &= beyond <= total;
            let push = step * (f32::from(beyond > total) - TAIL) / total;
            for (reach, part) in self.reach[side].iter_mut().zip(parts) {
                *reach = (*reach * (1.0 + push * part)).clamp(0.02, 30.0);
            }
        }
        for (sum, new) in self.trust.iter_mut().zip([outcome - start, change]) {
            *sum = *sum * TRUST_MEMORY + change * new;
        }
        let new = [1.0, error.abs(), (outcome - start).abs(), f32::from(is_inside)];
        for (sum, new) in self.sums.iter_mut().zip(new) {
            *sum = *sum * SKILL_MEMORY + new;
        }
        self.count += 1;
    }
}

/// A forecast's moisture, and how far its interval reaches down and up, in points.
#[derive(Clone, Copy)]
pub(crate) struct Band {
    pub moisture: f32,
    pub reach: [f32; 2],
}

/// The record at each of [`LEADS`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record([Score; 3]);

impl Record {
    fn new(reaches: [Reach; 3]) -> Record {
        Record(reaches.map(|reach| Score { reach, trust: [0.0; 2], sums: [0.0; 4], count: 0 }))
    }

    /// Scores a path of `LEADS[index]` days from `start`.
    pub fn add(&mut self, index: usize, start: f32, path: &Path, outcome: f32) {
        self.0[index].add(LEADS[index], start, path, outcome);
    }

    pub fn band(&self, lead: usize, start: f32, path: &Path) -> Band {
        let before = usize::from(lead > LEADS[1]);
        let (first, last) = (LEADS[before], LEADS[before + 1]);
        let share = ((lead - first) as f32 / (last - first) as f32).min(1.0);
        let between = |of: &dyn Fn(&Score, usize) -> f32| {
            (1.0 - share) * of(&self.0[before], first) + share * of(&self.0[before + 1], last)
        };
        let beyond = (lead as f32 / last as f32).max(1.0).sqrt();
        let reach = |side| beyond * between(&|score, _| score.parts(side, path).iter().sum());
        let moisture = start + between(&Score::trust) * (path.moisture - start);
        Band { moisture, reach: [0, 1].map(reach) }
    }

    pub fn skill(&self, index: usize) -> Option<Skill> {
        let Score { sums, count, .. } = self.0[index];
        let mean = |index: usize| f64::from(sums[index] / sums[0]);
        (count > 0).then(|| Skill {
            count,
            mae: mean(1) / 100.0,
            baseline_mae: mean(2) / 100.0,
            coverage: mean(3),
        })
    }
}

/// One series' errors, when the rain that followed was known and when it was not.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Errors {
    pub given_rain: Record,
    pub usual_rain: Record,
}

impl Default for Errors {
    fn default() -> Errors {
        Errors {
            given_rain: Record::new(REACH_GIVEN_RAIN),
            usual_rain: Record::new(REACH_USUAL_RAIN),
        }
    }
}

/// What was forecast for today, some days ago.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trial {
    pub start: f32,
    pub outcome: f32,
    /// With the weather that followed, if its rain is known.
    pub given_rain: Option<Path>,
    pub usual_rain: Path,
}

impl Errors {
    pub fn add(&mut self, index: usize, trial: &Trial) {
        if let Some(path) = &trial.given_rain {
            self.given_rain.add(index, trial.start, path, trial.outcome);
        }
        self.usual_rain.add(index, trial.start, &trial.usual_rain, trial.outcome);
    }
}
