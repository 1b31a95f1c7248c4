//! One recommendation's rates in one field, and their total.

use std::collections::BTreeMap;

use geo::MultiPolygon;
use soilflow_records::{Field, Real, Shared, real, record};
use soilflow_settings::Recommendation;
use soilflow_tables::{EARLIER_ZONES, ZONE_SAMPLES, ZoneEstimate};
use soilflow_zoning::FieldSoil;

use crate::formula::{Formula, Values};
use crate::inputs::{Found, Name, weakness};
use crate::range::range;
use crate::{Rate, RateTotal};

/// A recommendation whose formula is planned.
pub(crate) struct Calculator {
    recommendation: Recommendation,
    pub formula: Formula,
    /// In the order of the formula's inputs.
    pub names: Vec<Name>,
}

record! {
    /// What rates by cell must know of a zone.
    pub(crate) struct ZoneLand {
        /// `None` for land without a zone.
        pub outline: Option<Shared<MultiPolygon>>,
        /// Whether one of its values is from samples that outrank a map.
        pub is_sampled: bool,
    }

    /// What one recommendation gives one field.
    pub(crate) struct FieldRates {
        pub recommendation: Recommendation,
        pub field: Field,
        pub zones: Vec<(Rate, ZoneLand)>,
        /// The formula's names that are no analyte and have no default, and whether the field has each.
        pub attributes: BTreeMap<String, bool>,
        /// With rates by cell, their mean, and the share of the field that has one.
        pub by_cell: Option<(Real, Real)>,
    }
}

/// Without the noise of binary fractions, so that 7 × (6.7 − 6.2) rounds as 3.5 does.
fn tidy(number: f64) -> f64 {
    format!("{number:.9e}").parse().unwrap_or(number)
}

impl Calculator {
    /// An error says what is wrong with the formula.
    pub fn new(recommendation: &Recommendation) -> Result<Calculator, String> {
        let formula = Formula::new(&recommendation.rate)?;
        let is_used = |name: &&String| formula.inputs.iter().any(|input| input.name == **name);
        if let Some(name) = recommendation.methods.keys().find(|name| !is_used(name)) {
            return Err(format!("methods names {name}, which the formula does not use"));
        }
        let names = formula.inputs.iter().map(|input| Name::new(input.clone(), recommendation));
        let names = names.collect::<Result<_, _>>()?;
        Ok(Calculator { recommendation: recommendation.clone(), formula, names })
    }

    /// The product's rate for a result of the formula, before its least and greatest.
    fn unbounded(&self, result: f64) -> f64 {
        let Recommendation { nutrient_percent, round_to, .. } = self.recommendation;
        let rate = nutrient_percent.map_or(result, |percent| result * 100.0 / percent.0);
        let rate = round_to.map_or(rate, |step| tidy(rate / step.0).round() * step.0);
        if rate > 0.0 { tidy(rate) } else { 0.0 }
    }

    /// The product's rate for a result of the formula. It never falls as that rises.
    pub fn product_rate(&self, result: f64) -> Real {
        let Recommendation { min_rate, max_rate, .. } = self.recommendation;
        let rate = real(self.unbounded(result)).max(min_rate.unwrap_or_default());
        max_rate.map_or(rate, |most| rate.min(most))
    }

    /// Fills in a zone's row, or says why it has no rate.
    fn fill(&self, row: &mut Rate, field: &Field, soil: &[ZoneEstimate]) -> Result<(), String> {
        let found: Vec<_> = self.names.iter().map(|name| name.find(field, soil)).collect();
        let lacks: Vec<_> = found.iter().filter_map(|it| it.as_ref().err().cloned()).collect();
        if !lacks.is_empty() {
            return Err(lacks.join("; "));
        }
        let (mut values, mut intervals, mut words) = (Vec::new(), Vec::new(), Vec::new());
        let (mut bases, mut only_bounded) = (Vec::new(), None);
        for (index, (found, name)) in found.iter().flatten().zip(&self.names).enumerate() {
            let name = &name.input.name;
            words.push(found.in_words(name));
            values.push(match *found {
                Found::Text(text) => Values::Text(text.map(String::from)),
                Found::Number(number) => Values::Number(number),
                Found::Soil(soil) => {
                    let interval = soil.low.zip(soil.high).map(|(low, high)| [low.0, high.0]);
                    intervals.extend(interval.map(|interval| (index, interval)));
                    bases.push(soil);
                    let beyond = || format!("{name} is beyond the range of the lab's method");
                    only_bounded = only_bounded.or(soil.value.is_none().then(beyond));
                    Values::Number(Some(
                        soil.value
                            .or(soil.low.filter(|_| interval.is_some()))
                            .ok_or_else(beyond)?
                            .0,
                    ))
                }
            });
        }
        row.basis =
            bases.into_iter().max_by_key(|it| weakness(it)).map(|it| it.rests_on.to_string());
        row.inputs = Some(words.join("; ")).filter(|words| !words.is_empty());

        let result = self
            .formula
            .evaluate(&values, 1)
            .map_err(|cause| format!("the formula fails: {cause}"))?[0];
        let result = result.filter(|result| self.unbounded(*result).is_finite());
        let result = result
            .ok_or_else(|| format!("the formula gives no number for {}", words.join("; ")))?;
        let rate = self.product_rate(result);
        let ends = range(&self.formula, &values, &intervals)
            .map(|ends| ends.map(|end| self.product_rate(end)));
        // A bound is enough where all values within it give one rate.
        if let Some(cause) = only_bounded.filter(|_| ends != Some([rate; 2])) {
            return Err(cause);
        }
        row.rate = Some(rate);
        (row.low, row.high) = ends.map(|[low, high]| (low.min(rate), high.max(rate))).unzip();
        let wanted = self.unbounded(result);
        row.note = if ends.is_none() && !intervals.is_empty() {
            Some(
                "it has no range, since the formula gives no number in part of the soil's interval"
                    .into(),
            )
        } else if rate.0 != wanted {
            let limit = if rate.0 < wanted { "cut to max_rate" } else { "raised to min_rate" };
            Some(format!("{limit} from {wanted:.1} {}", row.unit))
        } else {
            None
        };
        Ok(())
    }
}

impl FieldRates {
    pub fn new(
        recommendation: &Recommendation,
        calculator: Result<&Calculator, &String>,
        field: &Field,
        soil: &FieldSoil,
    ) -> FieldRates {
        let zones = soil.zones.iter().map(|zone| {
            let mut row = Rate {
                field_id: field.field_id.clone(),
                zone: zone.zone,
                name: recommendation.name.clone(),
                rate: None,
                unit: recommendation.unit.clone(),
                low: None,
                high: None,
                product: recommendation.product.clone(),
                reason: None,
                basis: None,
                inputs: None,
                note: None,
                area_ha: zone.area_ha,
                zoning_id: soil.zoning_id.clone(),
                cell_rates: None,
            };
            row.reason = match calculator {
                Ok(calculator) => calculator.fill(&mut row, field, &zone.values).err(),
                Err(cause) => Some(format!("the formula is faulty: {cause}")),
            };
            let mut names = calculator.iter().flat_map(|calculator| &calculator.names);
            let is_sampled = names.any(|name| match name.find(field, &zone.values) {
                Ok(Found::Soil(value)) => [ZONE_SAMPLES, EARLIER_ZONES].contains(&&*value.rests_on),
                _ => false,
            });
            (row, ZoneLand { outline: zone.outline.clone(), is_sampled })
        });
        let names = calculator.iter().flat_map(|calculator| &calculator.names);
        let attributes =
            names.filter(|name| !name.is_analyte && !name.input.has_default).map(|name| {
                let is_found = soil.zones.iter().any(|zone| name.find(field, &zone.values).is_ok());
                (name.input.name.clone(), is_found || field.attribute(&name.input.name).is_some())
            });
        FieldRates {
            recommendation: recommendation.clone(),
            field: field.clone(),
            zones: zones.collect(),
            attributes: attributes.collect(),
            by_cell: None,
        }
    }

    pub fn total(&self) -> Option<RateTotal> {
        let (unit, per_ha) = self.recommendation.amount_per_area()?;
        let rows = || self.zones.iter().map(|(row, _)| row);
        let sum = |pick: fn(&Rate) -> Option<Real>| {
            let amounts = rows().filter_map(|row| Some(pick(row).or(row.rate)?.0 * row.area_ha.0));
            rows().any(|row| pick(row).is_some()).then(|| real(tidy(amounts.sum::<f64>() / per_ha)))
        };
        let area = |has_rate: bool| {
            let zones = rows().filter(|row| row.rate.is_some() == has_rate);
            zones.fold(real(0.0), |sum, row| sum + row.area_ha)
        };
        let (amount, area_ha, area_without_rate_ha) = match self.by_cell {
            Some((mean, share)) => {
                let whole = area(true) + area(false);
                (Some(mean * share * whole / per_ha), share * whole, whole - share * whole)
            }
            None => (sum(|row| row.rate), area(true), area(false)),
        };
        Some(RateTotal {
            field_id: self.field.field_id.clone(),
            name: self.recommendation.name.clone(),
            product: self.recommendation.product.clone(),
            amount,
            low: sum(|row| row.low).min(amount),
            high: sum(|row| row.high).and_then(|high| amount.max(Some(high))),
            unit: unit.into(),
            area_ha,
            area_without_rate_ha,
        })
    }
}
