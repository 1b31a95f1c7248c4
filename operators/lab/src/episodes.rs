//! The spells in which a field's results were past a limit.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use soilflow_records::{Censored, Limit, Real, Sample, Time};

use crate::campaigns::{MOST_COVERED, addresses};
use crate::land::zone_key;
use crate::spots::{SAME_SPOT_M, point};
use crate::{History, Land, Mean, mean, newest};

/// A spell in which a field had results past a limit.
pub struct Episode<'a> {
    /// The date of its first such sample. `None` if one is undated.
    pub started_at: Option<Time>,
    /// The date by which later samples had cleared them all.
    pub resolved_at: Option<Time>,
    /// The result that is furthest past its limit.
    pub worst: &'a Sample,
    /// How many results were past their limit.
    pub samples: usize,
}

/// The sides of a limit: the one that fires, and the other.
fn sides(limit: Limit) -> (Censored, Censored) {
    match limit {
        Limit::Below(_) => (Censored::Below, Censored::Above),
        Limit::Above(_) => (Censored::Above, Censored::Below),
    }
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

fn is_past(sample: &Sample, limit: Limit) -> bool {
    is_surely(sample, sides(limit).0, limit.value(), false)
}

/// Whether a censored result could lie on either side of a limit.
pub fn is_undecided(sample: &Sample, limit: Limit) -> bool {
    !is_past(sample, limit) && !is_surely(sample, sides(limit).1, limit.value(), true)
}

/// A rule, as it applies to one field.
struct Judge<'a> {
    limit_of: &'a dyn Fn(&Sample) -> Limit,
    clear_at: Option<Real>,
    land: &'a Land<'a>,
}

/// A result past its limit, and when it was cleared.
type Spell<'a> = (&'a Sample, Option<Time>);

impl Judge<'_> {
    /// When a later sample first found the spot of a result sound.
    fn cleared_at(&self, past: &Sample, series: &[&Sample]) -> Option<Time> {
        let is_sound = |later: &Sample| {
            let limit = (self.limit_of)(later);
            is_surely(later, sides(limit).1, self.clear_at.unwrap_or(limit.value()), true)
        };
        let since = Some(past.time?);
        let later = &series[series.partition_point(|sample| sample.time <= since)..];
        let is_same_spot = |one: &Sample| match (point(one), point(past)) {
            (Some(a), Some(b)) => a.distance_m(b) <= SAME_SPOT_M,
            (None, None) if zone_key(one).is_some() => {
                let mut zones = later.to_vec();
                zones.retain(|it| it.time <= one.time && zone_key(it).is_some() && is_sound(it));
                self.land.share_in_zones(past, &zones) > MOST_COVERED
            }
            // A field's composite dilutes one zone's excess, as it does a hot spot.
            (None, None) => zone_key(past).is_none(),
            _ => false,
        };
        later.iter().find(|later| is_sound(later) && is_same_spot(later))?.time
    }

    /// A clean sample elsewhere says nothing of a hot spot.
    fn excesses<'s>(&self, series: &[&'s Sample]) -> Vec<Spell<'s>> {
        let past = series.iter().filter(|sample| is_past(sample, (self.limit_of)(sample)));
        past.map(|sample| (*sample, self.cleared_at(sample, series))).collect()
    }

    /// While the field's mean is short, its low results stand, and they end when it recovers. A low
    /// spot in a sound field stands until its land is sampled again.
    fn shortages<'s>(&self, series: &[&'s Sample], limit: Limit) -> Vec<Spell<'s>> {
        let rounds = History::new(series, self.land).rounds;
        let clear_at = self.clear_at.unwrap_or(limit.value());
        // Entry n says whether the field was short before round n.
        let mut is_short = vec![false];
        for (number, round) in rounds.iter().enumerate() {
            let Mean { value, low, high } = mean(&round.counting, self.land);
            is_short.push(match value {
                _ if is_short[number] => value.or(low).is_none_or(|least| least < clear_at),
                Some(value) => value < limit.value(),
                None => high.is_some_and(|most| most <= limit.value()),
            });
        }
        let counting: Vec<_> = rounds.iter().map(|round| addresses(&round.counting)).collect();
        let ends: Vec<_> = rounds.iter().map(|round| newest(&round.taken)).collect();

        let mut spells = Vec::new();
        for (own, round) in rounds.iter().enumerate() {
            let is_recovery = is_short[own] && !is_short[own + 1];
            for &sample in round.taken.iter().filter(|it| !is_recovery && is_past(it, limit)) {
                let cleared_at = LazyCell::new(|| self.cleared_at(sample, series));
                let end = |number: usize| match number {
                    _ if is_short[number + 1] => None,
                    _ if is_short[number] => ends[number],
                    _ if cleared_at.is_some() && *cleared_at <= ends[number] => *cleared_at,
                    _ => ends[number].filter(|_| !counting[number].contains(&(sample as *const _))),
                };
                // Nothing shows that another sample is later than an undated one.
                spells.push((sample, sample.time.and((own..rounds.len()).find_map(end))));
            }
        }
        spells
    }
}

/// The episodes in one field's results for one property. Each layer and method is judged apart.
///
/// `limit_of` gives each result's limit, and `clear_at` the value that clears it, if that is another.
pub fn episodes<'a>(
    samples: &[&'a Sample],
    land: &Land,
    limit_of: &dyn Fn(&Sample) -> Limit,
    clear_at: Option<Real>,
) -> Vec<Episode<'a>> {
    let mut all: BTreeMap<_, Vec<&Sample>> = BTreeMap::new();
    for sample in samples {
        all.entry((sample.depth, &sample.method, &sample.unit)).or_default().push(sample);
    }
    let (judge, mut spells) = (Judge { limit_of, clear_at, land }, Vec::new());
    all.retain(|_, series| series.iter().any(|sample| is_past(sample, limit_of(sample))));
    for mut series in all.into_values() {
        series.sort_by_key(|sample| sample.time);
        spells.extend(match limit_of(series[0]) {
            Limit::Above(_) => judge.excesses(&series),
            limit @ Limit::Below(_) => judge.shortages(&series, limit),
        });
    }
    spells.sort_by_key(|(sample, _)| (sample.time, *sample));

    let excess = |sample: &Sample| match limit_of(sample) {
        Limit::Above(limit) => sample.value.map(|value| value - limit),
        Limit::Below(limit) => sample.value.map(|value| limit - value),
    };
    let mut episodes: Vec<Episode> = Vec::new();
    for (worst, resolved_at) in spells {
        let is_open =
            |last: &&mut Episode| last.resolved_at.is_none() || last.resolved_at >= worst.time;
        match episodes.last_mut().filter(is_open) {
            Some(last) => {
                last.resolved_at = last.resolved_at.zip(resolved_at).map(|(a, b)| a.max(b));
                last.samples += 1;
                if excess(worst) > excess(last.worst) {
                    last.worst = worst;
                }
            }
            None => {
                episodes.push(Episode { started_at: worst.time, resolved_at, worst, samples: 1 })
            }
        }
    }
    episodes
}
