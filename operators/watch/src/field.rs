//! Alerts about a field: its limit, the episodes in its lab results, and how likely an estimate is past it.

use std::time::Duration;

use soilflow_records::{Censored, Estimate, Limit, Place, Real, Sample, Time, real};
use soilflow_settings::{FieldRule, Threshold};

/// GB 15618-2018, tables 1 and 3, for lead in mg/kg: the upper pH of each band, then the screening
/// values for paddy and for other farmland, and the intervention value.
const GB15618_LEAD: [(f64, f64, f64, f64); 4] = [
    (5.5, 80.0, 70.0, 400.0),
    (6.5, 100.0, 90.0, 500.0),
    (7.5, 140.0, 120.0, 700.0),
    (f64::INFINITY, 240.0, 170.0, 1000.0),
];

/// How near an earlier sample a later one must be taken to speak for its spot.
const SAME_SPOT_M: f64 = 30.0;
/// Samples this close in time are one round of sampling.
pub const ONE_ROUND: Duration = Duration::from_secs(30 * 24 * 3600);
/// A 90% interval reaches this many standard deviations.
const Z_90: f64 = 1.644_853_6;

/// The limit for land of some pH and use. What is not known is taken at its strictest.
pub fn limit_for(threshold: Threshold, ph: Option<Real>, land_use: Option<&str>) -> Limit {
    // Labs report pH to two decimals at most, and a mean of 6.5s must not fall into the next band.
    let ph = ph.map_or(0.0, |ph| (ph.0 * 100.0).round() / 100.0);
    let (_, paddy, other, intervention) =
        GB15618_LEAD.into_iter().find(|band| ph <= band.0).unwrap_or(GB15618_LEAD[0]);
    let is_paddy = land_use.is_some_and(|name| {
        ["paddy", "paddy field", "rice paddy", "水田"]
            .contains(&name.trim().to_lowercase().as_str())
    });
    match threshold {
        Threshold::Fixed(limit) => limit,
        Threshold::Gb15618Screening => Limit::Above(real(if is_paddy { paddy } else { other })),
        Threshold::Gb15618Intervention => Limit::Above(real(intervention)),
    }
}

/// The chance that the truth is past a limit, with each side of the interval read as half a normal curve.
pub fn chance_of_crossing(estimate: Estimate, limit: Limit) -> f64 {
    let distance = limit.value().0 - estimate.value.0;
    let reach =
        if distance > 0.0 { estimate.high - estimate.value } else { estimate.value - estimate.low };
    let below = 0.5
        * libm::erfc(-distance * Z_90 / reach.0.max(f64::MIN_POSITIVE) / std::f64::consts::SQRT_2);
    if matches!(limit, Limit::Below(_)) { below } else { 1.0 - below }
}

/// A spell in which a field had a lab result past a limit.
pub struct LabEpisode<'a> {
    /// The date of its first such sample. `None` if one is undated.
    pub started_at: Option<Time>,
    /// The date by which later samples had cleared them all.
    pub resolved_at: Option<Time>,
    /// The result that is furthest past the limit.
    pub worst: &'a Sample,
}

/// Whether a result is surely under a value, or surely over it. A censored one may be neither.
fn is_surely(sample: &Sample, side: Censored, bound: Real, or_equal: bool) -> bool {
    let Some(value) = sample.value.filter(|_| sample.censored.is_none_or(|own| own == side)) else {
        // A non-detect whose limit is not stated is taken to be under any limit worth an alert.
        return side == Censored::Below && sample.censored == Some(Censored::Below) && or_equal;
    };
    let is_past = if side == Censored::Below { value < bound } else { value > bound };
    is_past || value == bound && (or_equal || sample.censored.is_some())
}

/// The episodes in one field's results for one property.
///
/// A result stands until a later sample of its spot and layer clears it: a clean sample elsewhere
/// says nothing of a hot spot. A shortage is also cleared by a later round that finds none.
pub fn lab_episodes<'a>(
    samples: &[&'a Sample],
    rule: &FieldRule,
    limit: Limit,
) -> Vec<LabEpisode<'a>> {
    let (bad, good) = match limit {
        Limit::Below(_) => (Censored::Below, Censored::Above),
        Limit::Above(_) => (Censored::Above, Censored::Below),
    };
    let clears = |later: &Sample, past: &Sample| {
        let is_same_spot = match (&later.place, &past.place) {
            (Place::Point(a), Place::Point(b)) => a.distance_m(*b) <= SAME_SPOT_M,
            (a, b) => matches!((a, b), (Place::Field(_), Place::Field(_))),
        };
        let is_later = |gap| past.time.is_some_and(|time| later.time > Some(time + gap));
        let speaks_for_it = is_same_spot && is_later(Duration::ZERO)
            || bad == Censored::Below && is_later(ONE_ROUND);
        speaks_for_it
            && later.depth == past.depth
            && is_surely(later, good, rule.clear_at.unwrap_or(limit.value()), true)
    };
    let mut crossing: Vec<&Sample> = samples
        .iter()
        .copied()
        .filter(|sample| is_surely(sample, bad, limit.value(), false))
        .collect();
    crossing.sort_by_key(|sample| sample.time);

    let mut episodes: Vec<LabEpisode> = Vec::new();
    for sample in crossing {
        let resolved_at = samples
            .iter()
            .filter(|later| clears(later, sample))
            .filter_map(|later| later.time)
            .min();
        match episodes
            .last_mut()
            .filter(|last| last.resolved_at.is_none() || last.resolved_at >= sample.time)
        {
            Some(last) => {
                last.resolved_at = last.resolved_at.zip(resolved_at).map(|(a, b)| a.max(b));
                if sample.value != last.worst.value
                    && (sample.value < last.worst.value) == (bad == Censored::Below)
                {
                    last.worst = sample;
                }
            }
            None => {
                episodes.push(LabEpisode { started_at: sample.time, resolved_at, worst: sample })
            }
        }
    }
    episodes
}
