//! How much likelier the packets are under a line than as random phases.

use std::f64::consts::{PI, TAU};

use soilflow_records::Placement;

use super::line::Line;
use super::observation::Observation;
use crate::array::INDEX_RANGE;
use crate::permittivity::TILT_SIGMA_RAD;
use crate::vector::Vector;

/// The chance that a packet's phases are false.
const OUTLIER_RATE: f64 = 0.1;
/// The chance that a node listed as upright is not.
const FALSE_CLAIM_RATE: f64 = 0.01;
/// How far a prior moves for each unit of √ε, as equally likely values. Wet soil saturates VNIR.
const GAINS: [f64; 5] = [0.25, 0.55, 0.85, 1.15, 1.45];
/// The spread about each of those.
const GAIN_SIGMA: f64 = 0.13;
/// The part of a prior's error that is new in each packet, as equally likely fractions of its sigma.
const SCATTERS: [f64; 4] = [0.17, 0.4, 0.9, 2.0];
/// The part that all of a node's packets share is usually within its sigma. With the chance given
/// second, the soil is unlike the training soil, and it has this standard deviation in √ε.
const STRANGE_SOIL: (f64, f64) = (0.7, 0.15);
/// A line whose √ε is further than this from the priors, on average and in sigmas, never settles.
const MOST_BIAS: f64 = 4.0;

/// The log Bayes factors of the lines that are within `reach` of the best one, and of chance.
///
/// Some that are further behind come with them.
pub(super) fn contenders<'a>(
    lines: &'a [Line],
    observations: &[Observation],
    placement: Placement,
    reach: f64,
) -> Vec<(f64, &'a Line)> {
    // The most that each packet can add: on the line exactly, and at its prior exactly.
    let peaks: Vec<[f64; 2]> = observations.iter().map(peak_log_densities).collect();
    let mut hopes: Vec<(f64, f64, &Line)> = Vec::with_capacity(lines.len());
    for line in lines {
        let mut sums = peaks.iter().fold([0.0; 2], |[a, b], [c, d]| [a + c, b + d]);
        for missed in line.misses() {
            sums = [sums[0] - peaks[missed][0] + OUTLIER_RATE.ln(), sums[1] - peaks[missed][1]];
        }
        let geometry = sums[0] + geometry(line, observations, placement);
        if geometry + sums[1] > -reach {
            hopes.push((geometry + sums[1], geometry, line));
        }
    }
    hopes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut best, mut weighed) = (0.0, Vec::new());
    for (hope, geometry, line) in hopes {
        if hope < best - reach {
            break;
        }
        let log_odds = geometry + heights(line, observations);
        best = log_odds.max(best);
        weighed.push((log_odds, line));
    }
    weighed
}

/// The highest log density of a packet across a line, over that of random phases, and along it.
fn peak_log_densities(observation: &Observation) -> [f64; 2] {
    let across = observation.aliases.cell_volume() / (TAU * observation.aliases.sigma.powi(2));
    let width = observation.prior.map_or(INDEX_RANGE.end() - INDEX_RANGE.start(), |prior| {
        SCATTERS[0] * prior.sigma.0 * TAU.sqrt()
    });
    [across.ln(), -width.ln()]
}

/// What the line's place adds to its log odds, by Laplace's approximation over its four parameters.
fn geometry(line: &Line, observations: &[Observation], placement: Placement) -> f64 {
    let fitted = &line.orientation;
    let (up, centre) = (Vector::from(fitted.up), Vector::from(fitted.centre));
    let (up_variance, centre_variance) = (fitted.up_sigma_rad.powi(2), fitted.centre_sigma.powi(2));

    let misfit: f64 = line
        .points(observations)
        .map(|(observation, index)| {
            let aside = (index - centre).across(up);
            aside.dot(aside) / observation.aliases.sigma.powi(2)
        })
        .sum();

    let anywhere = 1.0 / (4.0 * PI);
    let up_density = match placement {
        Placement::Any => anywhere,
        Placement::Upright => {
            let variance = up_variance + TILT_SIGMA_RAD.powi(2);
            let near_apex =
                (-fitted.tilt_rad().powi(2) / (2.0 * variance)).exp() / (TAU * variance);
            (1.0 - FALSE_CLAIM_RATE) * near_apex + FALSE_CLAIM_RATE * anywhere
        }
    };
    // The horizontal part lies in the unit disc, whose edge the fit's own error blurs.
    let blur = centre_variance + up_variance * centre.dot(centre);
    let excess = (centre.across(up).length() - 1.0).max(0.0);
    let snell_area = PI * (1.0 + 2.0 * blur);
    let occam = (TAU * up_variance * up_density) * (TAU * centre_variance);

    (occam / snell_area).ln() - (misfit + excess.powi(2) / blur) / 2.0
}

/// Whether the line's √ε is near the priors on average.
pub(super) fn fits_priors(line: &Line, observations: &[Observation]) -> bool {
    let errors = prior_errors(line, observations);
    errors.iter().map(|error| error.sigmas).sum::<f64>().abs() <= MOST_BIAS * errors.len() as f64
}

struct PriorError {
    /// The prior less the line's √ε, over `sigma`.
    sigmas: f64,
    /// The line's √ε less that at its centre, over `sigma`.
    lever: f64,
    sigma: f64,
}

fn prior_errors(line: &Line, observations: &[Observation]) -> Vec<PriorError> {
    let middle = Vector::from(line.orientation.centre).length();
    line.points(observations)
        .filter_map(|(observation, index)| {
            let prior = observation.prior?;
            Some(PriorError {
                sigmas: (prior.sqrt_permittivity.0 - index.length()) / prior.sigma.0,
                lever: (index.length() - middle) / prior.sigma.0,
                sigma: prior.sigma.0,
            })
        })
        .collect()
}

/// The log density of the packets' places along the line.
///
/// A prior's error is a bias, a wrong gain and scatter. Many packets therefore do not average the
/// bias away, yet they do show whether the soil got wetter or drier, which tells up from down.
fn heights(line: &Line, observations: &[Observation]) -> f64 {
    let errors = prior_errors(line, observations);
    let without_prior = line.points(observations).count() - errors.len();
    let sum = |term: fn(&PriorError) -> f64| errors.iter().map(term).sum::<f64>();
    let count = errors.len() as f64;
    let (e, ee) = (sum(|p| p.sigmas), sum(|p| p.sigmas * p.sigmas));
    let (l, ll, le) = (sum(|p| p.lever), sum(|p| p.lever * p.lever), sum(|p| p.lever * p.sigmas));

    let sigma = errors.first().map_or(1.0, |error| error.sigma);
    let biases = [(1.0, 1.0 - STRANGE_SOIL.1), ((STRANGE_SOIL.0 / sigma).max(1.0), STRANGE_SOIL.1)];

    let mut density = 0.0;
    for scatter in SCATTERS {
        for (bias, chance) in biases {
            // The marginal likelihood of a ridge regression of the error on 1 and the lever.
            let ridges = [(scatter / bias).powi(2), (scatter / GAIN_SIGMA).powi(2)];
            let (a, d) = (count + ridges[0], ll + ridges[1]);
            let determinant = a * d - l * l;
            let log_scale = count * (scatter * TAU.sqrt()).ln()
                + (determinant / (ridges[0] * ridges[1])).ln() / 2.0;
            for slope in GAINS.map(|gain| gain - 1.0) {
                let ee = ee - 2.0 * slope * le + slope * slope * ll;
                let (e, le) = (e - slope * l, le - slope * ll);
                let explained = (d * e * e - 2.0 * l * e * le + a * le * le) / determinant;
                density +=
                    chance * (-(ee - explained) / (2.0 * scatter * scatter) - log_scale).exp();
            }
        }
    }
    (density / (SCATTERS.len() * GAINS.len()) as f64).ln()
        - sum(|p| p.sigma.ln())
        - without_prior as f64 * (INDEX_RANGE.end() - INDEX_RANGE.start()).ln()
}
