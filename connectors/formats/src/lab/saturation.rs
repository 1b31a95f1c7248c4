//! Cations in percent, which are shares of the exchange capacity on most sheets, and of the soil's
//! mass on some.

use super::analyte::Standing;
use super::results::median;
use super::series::Series;
use super::vocabulary::{factor, unit};
use crate::number::Numbers;
use crate::table::Cell;

/// Each cation, and a percentage of a soil's mass that it does not reach. Calcite is 40% calcium,
/// dolomite 13% magnesium, and the feldspars in granite come to under 6% of potassium or sodium.
const CATIONS: [(&str, f64); 5] = [("ca", 40.0), ("mg", 13.0), ("k", 6.0), ("na", 6.0), ("h", 6.0)];
/// Methods that measure all of an element.
const TOTALS: [&str; 3] = ["total", "xrf", "aqua-regia"];
/// Below this sum, calcium and the rest may be the contents of an ordinary soil.
const SURELY_SHARES: f64 = 20.0;

/// Renames the series that are saturations. Gives the indices of those that could be either.
pub(super) fn set_apart(all: &mut [Series], rows: &[&[Cell]], numbers: &Numbers) -> Vec<usize> {
    let is_percent = |own: &Series| own.analyte.unit.as_deref().and_then(unit) == Some("%");
    let middle = |own: &Series| median(own.values(rows, numbers));
    let (mut group, mut sum, mut is_certain) = (Vec::new(), 0.0, false);
    for (index, own) in all.iter().enumerate().filter(|(_, own)| is_percent(own) && !own.mapped) {
        let (property, method) = (&own.analyte.property, own.analyte.method.as_deref());
        let Some((_, most)) = CATIONS.iter().find(|(name, _)| name == property) else { continue };
        if method.is_some_and(|method| TOTALS.iter().any(|total| method.contains(total))) {
            continue;
        }
        let Some(percent) = middle(own) else { continue };
        // For each other column of the element: whether it gives the same result in another unit.
        let twins =
            all.iter().filter(|twin| twin.analyte.property == *property && !is_percent(twin));
        let agreements: Vec<bool> = (twins.filter_map(|twin| Some((twin, middle(twin)?))))
            .map(|(twin, value)| {
                let factor = factor(property, twin.analyte.unit.as_deref().unwrap_or("mg/kg"));
                factor.is_some_and(|factor| (value * factor / 1e4 - percent).abs() <= 0.1 * percent)
            })
            .collect();
        if !agreements.contains(&true) {
            is_certain |= percent > *most || !agreements.is_empty();
            sum += percent;
            group.push(index);
        }
    }
    let has = |test: &dyn Fn(&str) -> bool| all.iter().any(|own| test(&own.analyte.property));
    if !is_certain && !has(&|name| name == "cec" || name.ends_with("_saturation")) {
        // Only a limy soil has so much of several.
        return if group.len() > 1 && sum >= SURELY_SHARES { group } else { Vec::new() };
    }
    let has_calcium = group.iter().any(|index| all[*index].analyte.property == "ca");
    if !is_certain && has_calcium && sum < SURELY_SHARES {
        return group;
    }
    for index in group {
        let Series { label, analyte, .. } = &mut all[index];
        numbers.input.infer(format!("{label:?} is a share of the exchange capacity"));
        analyte.property += "_saturation";
        (analyte.standing, analyte.method) = (Standing::Known, None);
    }
    Vec::new()
}
