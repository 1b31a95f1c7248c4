//! The `[[recommendations]]` sections.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use soilflow_records::Real;

/// The hectares in an acre.
const ACRE_HA: f64 = 0.404_685_642_24;

soilflow_records::record! {
    /// How much of one product to apply.
    #[serde(deny_unknown_fields)]
    pub struct Recommendation {
        /// Unique on the farm.
        pub name: String,
        /// What is spread.
        pub product: String,
        /// Of its rates: any amount per `ha`, `ac` or `m2`.
        pub unit: String,
        /// A SQL expression over soil properties and the field's attributes, in that unit. A result
        /// below 0 is 0.
        pub rate: String,
        /// The nutrient's share of the product, where `rate` gives the nutrient. The table `rates`
        /// always has the product's rate.
        pub nutrient_percent: Option<Real>,
        /// The least rate of the product, after rounding, also where the formula gives 0.
        pub min_rate: Option<Real>,
        /// The greatest rate of the product, after rounding.
        pub max_rate: Option<Real>,
        /// The product's rate goes to the nearest multiple of this.
        pub round_to: Option<Real>,
        /// The lab methods that the formula holds for: `{ p = "olsen", ph = ["h2o", "unstated"] }`.
        /// Default: any.
        #[serde(default, deserialize_with = "methods")]
        pub methods: BTreeMap<String, Vec<String>>,
        /// The fields that it is for. Default: all.
        #[serde(default, deserialize_with = "names")]
        pub fields: Vec<String>,
        /// Whether a field with validated maps gets a rate for each cell. Default: `false`.
        #[serde(default)]
        pub by_cell: bool,
    }
}

/// In `farm.toml`, one name needs no brackets. Between workers it is always a list.
fn names<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    if from.is_human_readable() { crate::one_or_more(from) } else { Vec::deserialize(from) }
}

fn methods<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Names(#[serde(deserialize_with = "names")] Vec<String>);
    let given = BTreeMap::<String, Names>::deserialize(from)?;
    Ok(given.into_iter().map(|(property, names)| (property.to_lowercase(), names.0)).collect())
}

impl Recommendation {
    /// The unit of an amount of the product, and the hectares that a rate is for: `("lb", 0.405)`.
    pub fn amount_per_area(&self) -> Option<(&str, f64)> {
        let (amount, area) = self.unit.rsplit_once('/')?;
        let hectares = match area.trim().to_lowercase().as_str() {
            "ha" => 1.0,
            "ac" | "acre" => ACRE_HA,
            "m2" | "m²" => 1e-4,
            _ => return None,
        };
        Some((amount.trim(), hectares)).filter(|(amount, _)| !amount.is_empty())
    }

    /// Whether it is for a field.
    pub fn covers(&self, field_id: &str) -> bool {
        let is_named = |name: &String| name.to_lowercase() == field_id.to_lowercase();
        self.fields.is_empty() || self.fields.iter().any(is_named)
    }

    pub(crate) fn check_all(all: &[Recommendation]) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for own in all {
            if !names.insert(own.name.to_lowercase()) {
                return Err(format!("two recommendations are named {:?}", own.name));
            }
            own.check().map_err(|cause| format!("recommendation {:?}: {cause}", own.name))?;
        }
        Ok(())
    }

    fn check(&self) -> Result<(), &'static str> {
        let holds = |value: Option<Real>, test: fn(f64) -> bool| {
            value.is_none_or(|value| value.is_finite() && test(value.0))
        };
        let checks = [
            (!self.name.trim().is_empty(), "it needs a name"),
            (!self.product.trim().is_empty(), "it needs a product"),
            (
                self.amount_per_area().is_some(),
                "unit must be an amount per ha, ac or m2, such as \"kg/ha\" or \"lb/ac\"",
            ),
            (
                holds(self.nutrient_percent, |percent| percent > 0.0 && percent <= 200.0),
                "nutrient_percent must be above 0 and at most 200, such as 46 for urea",
            ),
            (holds(self.min_rate, |rate| rate >= 0.0), "min_rate must be 0 or more"),
            (holds(self.max_rate, |rate| rate > 0.0), "max_rate must be above 0"),
            (holds(self.round_to, |step| step > 0.0), "round_to must be above 0"),
            (
                self.min_rate.zip(self.max_rate).is_none_or(|(min, max)| min <= max),
                "min_rate is above max_rate",
            ),
            (self.methods.values().all(|names| !names.is_empty()), "a list in methods is empty"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, cause)| Err(cause))
    }
}
