//! Alerts about a field: its limit, and how likely an estimate is past it.

use soilflow_records::{Estimate, Limit, Real, real};
use soilflow_settings::Threshold;

/// GB 15618-2018, tables 1 and 3, for lead in mg/kg: the upper pH of each band, then the screening
/// values for paddy and for other farmland, and the intervention value.
const GB15618_LEAD: [(f64, f64, f64, f64); 4] = [
    (5.5, 80.0, 70.0, 400.0),
    (6.5, 100.0, 90.0, 500.0),
    (7.5, 140.0, 120.0, 700.0),
    (f64::INFINITY, 240.0, 170.0, 1000.0),
];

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
