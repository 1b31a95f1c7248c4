//! Lines through an alias of each of two packets, and the aliases that they pick from all packets.
//!
//! There are thousands of guesses, so each lane takes one. Single precision is enough, because a
//! line is fitted afresh to the aliases that its guess picks.

use soilflow_numeric::simd::{Isa, LANES, Number, Singles};

use super::observation::Observation;

/// The χ² beyond which a packet is off a line: 1 in 1,000 on two degrees of freedom.
pub(super) const OUTLIER_GATE: f64 = 13.8;
/// A line may break Snell's law by this many standard errors.
const SNELL_SIGMAS: f32 = 4.0;

/// The number of a packet's candidate, or `MISSED`.
pub(super) type Pick = u16;
pub(super) const MISSED: Pick = Pick::MAX;

type Vectors<S> = [Singles<S>; 3];

/// The numbers of one candidate of each of two packets.
pub(super) type Guess = [Pick; 2];

/// Two packets, through whose aliases lines are drawn.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a>(pub &'a Observation, pub &'a Observation);

/// One guess's line in each lane.
pub(super) struct Lines<S: Isa> {
    isa: S,
    up: Vectors<S>,
    centre: Vectors<S>,
    up_variance: Singles<S>,
    centre_variance: f64,
    /// The prior less √ε, at the first packet.
    prior_bias: Singles<S>,
}

impl Pair<'_> {
    /// The variance of the step between their waves.
    fn variance(self) -> f64 {
        self.0.aliases.sigma.powi(2) + self.1.aliases.sigma.powi(2)
    }

    /// Lists the guesses that Snell's law does not rule out.
    #[inline(always)]
    pub fn guess<S: Isa>(self, isa: S, guesses: &mut Vec<Guess>) {
        let leeway = SNELL_SIGMAS * self.variance().sqrt() as f32;
        guesses.clear();
        for (group, ends) in self.1.rounded.chunks(LANES).enumerate() {
            let mut parts = [[0.0; LANES]; 3];
            for (lane, end) in ends.iter().enumerate() {
                [parts[0][lane], parts[1][lane], parts[2][lane], _] = *end;
            }
            let to = load(isa, parts);
            for (first, &[x, y, z, length]) in self.0.rounded.iter().enumerate() {
                let from = load(isa, [[x; LANES], [y; LANES], [z; LANES]]);
                let (step, moment) = (less(to, from), cross(from, to));
                // The line passes the origin at |moment| / |step|.
                let limit = dot(step, step).root() + Singles::all(isa, leeway * length);
                for lane in dot(moment, moment).below(limit * limit) {
                    if lane < ends.len() {
                        guesses.push([first as Pick, (group * LANES + lane) as Pick]);
                    }
                }
            }
        }
    }

    /// The lines of one to eight guesses. Spare lanes repeat the last.
    #[inline(always)]
    pub fn lines<S: Isa>(self, isa: S, guesses: &[Guess]) -> Lines<S> {
        let (mut lows, mut highs, mut biases) =
            ([[0.0; LANES]; 3], [[0.0; LANES]; 3], [0.0; LANES]);
        for (lane, bias) in biases.iter_mut().enumerate() {
            let [from, to] = guesses[lane.min(guesses.len() - 1)];
            let (from, to) = (&self.0.rounded[usize::from(from)], &self.1.rounded[usize::from(to)]);
            *bias = self.0.prior.map_or(0.0, |prior| prior.sqrt_permittivity.0 as f32 - from[3]);
            // Up is the way in which √ε grows.
            let ends = [from, to];
            let is_falling = usize::from(to[3] < from[3]);
            [lows[0][lane], lows[1][lane], lows[2][lane], _] = *ends[is_falling];
            [highs[0][lane], highs[1][lane], highs[2][lane], _] = *ends[1 - is_falling];
        }
        let (low, high) = (load(isa, lows), load(isa, highs));
        let step @ [x, y, z] = less(high, low);
        let scale = x.like(1.0) / dot(step, step).root();
        Lines {
            isa,
            up: [x * scale, y * scale, z * scale],
            centre: less_scaled(high, step, x.like(0.5)),
            up_variance: scale * scale * x.like(self.variance()),
            centre_variance: self.variance() / 4.0,
            prior_bias: Singles::new(isa, biases),
        }
    }
}

impl<S: Isa> Lines<S> {
    /// For each line, the packet's alias that is on it and least surprising.
    ///
    /// The misfit is that of [`super::Orientation::misfit`].
    #[inline(always)]
    pub fn pick(&self, observation: &Observation) -> [Pick; LANES] {
        let isa = self.isa;
        let (zero, never) = (Singles::all(isa, 0.0), Singles::all(isa, f32::INFINITY));
        let variance = zero.like(observation.aliases.sigma.powi(2) + self.centre_variance);
        let lowest = zero - dot(self.centre, self.up);
        let (expected, weight) =
            observation.prior.map_or((0.0, 0.0), |p| (p.sqrt_permittivity.0, p.sigma.powi(-2)));
        let (expected, weight) = (zero.like(expected) - self.prior_bias, zero.like(weight));

        let (mut least, mut picks, mut number) = (never, zero.like(MISSED.into()), zero);
        for &[x, y, z, length] in &observation.rounded {
            let index = [Singles::all(isa, x), Singles::all(isa, y), Singles::all(isa, z)];
            let offset = less(index, self.centre);
            let height = dot(offset, self.up);
            let aside = less_scaled(offset, self.up, height);
            let misfit =
                dot(aside, aside) / variance.add_product(height * height, self.up_variance);
            let score = if observation.prior.is_some() {
                let surprise = expected - Singles::all(isa, length);
                misfit.add_product(surprise * surprise, weight)
            } else {
                misfit + dot(offset, offset)
            };
            let excess = (misfit - zero.like(OUTLIER_GATE)).max(lowest - height);
            let score = excess.if_below(zero, score, never);
            picks = score.if_below(least, number, picks);
            least = score.min(least);
            number = number + zero.like(1.0);
        }
        let mut numbers = [MISSED; LANES];
        for (number, pick) in numbers.iter_mut().zip(picks.values()) {
            *number = pick as Pick;
        }
        numbers
    }
}

#[inline(always)]
fn load<S: Isa>(isa: S, [x, y, z]: [[f32; LANES]; 3]) -> Vectors<S> {
    [Singles::new(isa, x), Singles::new(isa, y), Singles::new(isa, z)]
}

#[inline(always)]
fn less<T: Number>([a, b, c]: [T; 3], [x, y, z]: [T; 3]) -> [T; 3] {
    [a - x, b - y, c - z]
}

#[inline(always)]
fn less_scaled<T: Number>([a, b, c]: [T; 3], [x, y, z]: [T; 3], scale: T) -> [T; 3] {
    [a.sub_product(x, scale), b.sub_product(y, scale), c.sub_product(z, scale)]
}

#[inline(always)]
fn dot<T: Number>([a, b, c]: [T; 3], [x, y, z]: [T; 3]) -> T {
    (a * x).add_product(b, y).add_product(c, z)
}

#[inline(always)]
fn cross<T: Number>([a, b, c]: [T; 3], [x, y, z]: [T; 3]) -> [T; 3] {
    [(b * z).sub_product(c, y), (c * x).sub_product(a, z), (a * y).sub_product(b, x)]
}

#[cfg(test)]
mod tests {
    use soilflow_numeric::vectorised;
    use soilflow_records::{Phases, real};

    use super::*;
    use crate::synth::Burial;
    use crate::{Orientation, Packet, Prior};

    /// One guess's pick in double precision.
    fn plain_pick(pair: Pair, [from, to]: Guess, observation: &Observation) -> Pick {
        let (from, to) = (pair.0.candidates[usize::from(from)], pair.1.candidates[usize::from(to)]);
        let (step, sigma) = (to - from, pair.variance().sqrt());
        assert!(from.cross(to).length() < step.length() + 4.001 * sigma * from.length());
        let line = Orientation {
            up: (step.unit() * step.dot(from + to).signum()).stored(),
            centre: ((from + to) * 0.5).stored(),
            up_sigma_rad: real(sigma / step.length()),
            centre_sigma: real(sigma / 2.0),
        };
        let bias = pair.0.prior.map_or(0.0, |prior| prior.sqrt_permittivity.0 - from.length());
        let scores = (0..).zip(&observation.candidates).filter_map(|(number, &index)| {
            let misfit = line.misfit(index, observation.aliases.sigma);
            let surprise =
                observation.prior.map_or((index - line.centre.into()).length(), |prior| {
                    (prior.sqrt_permittivity.0 - bias - index.length()) / prior.sigma.0
                });
            (misfit < OUTLIER_GATE).then_some((real(misfit + surprise.powi(2)), number))
        });
        scores.min().map_or(MISSED, |(_, number)| number)
    }

    #[test]
    fn picks_match_a_plain_search() {
        let (mut hits, mut differences) = (0, 0);
        for seed in 0..20 {
            let observe = |index: f64, has_prior: bool| {
                let phases = Phases {
                    radians: Burial::random(seed).phases(index * index, 0.132, 915e6).map(real),
                    sigma_rad: real(0.03),
                    snr_db: real(0.0),
                    carrier_hz: real(915e6),
                    carrier_offset_hz: real(0.0),
                };
                let prior = Prior { sqrt_permittivity: real(index + 0.1), sigma: real(0.3) };
                Observation::of(&Packet { phases, prior: has_prior.then_some(prior) }, 0.132)
                    .unwrap()
            };
            let (a, b) = (observe(3.6, true), observe(3.3 + 0.07 * seed as f64, true));
            let (pair, third, mut guesses) =
                (Pair(&a, &b), observe(4.1, seed % 2 == 0), Vec::new());
            vectorised!(|isa| pair.guess(isa, &mut guesses));
            for group in guesses.chunks(LANES) {
                let chosen = vectorised!(|isa| pair.lines(isa, group).pick(&third));
                let portable = pair.lines(soilflow_numeric::simd::Portable, group).pick(&third);
                for (lane, &guess) in group.iter().enumerate() {
                    let expected = plain_pick(pair, guess, &third);
                    hits += u32::from(expected != MISSED);
                    differences += u32::from([chosen[lane], portable[lane]] != [expected; 2]);
                }
            }
        }
        assert!(hits > 100 && differences <= 1, "{hits} {differences}");
    }
}
